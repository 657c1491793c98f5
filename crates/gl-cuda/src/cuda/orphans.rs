//! Registrations that were dropped where CUDA could not reach GL.
//!
//! The driver needs a GL context to undo one. With none it fails halfway, and the object's GPU
//! memory then stays for good. Any GL context on the same GPU will do, so the registration waits
//! here for the next call that has one.

use super::{Context, Raw, graphics::unregister};
use crate::types::is_any_gl_stuck;
use parking_lot::Mutex;
use std::{
    cell::Cell,
    ffi::c_void,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
};

/// The CUDA context of a registration.
enum OrphanContext {
    /// It is kept alive. Destroying it would leave the object's GPU memory with no way to free it.
    Kept(Arc<Context>),
    /// The user may destroy it by now. Only a call with the same context shows that it is alive.
    Borrowed { context: Weak<Context>, id: Option<u64> },
}

impl OrphanContext {
    fn new(context: &Arc<Context>) -> Self {
        if context.is_borrowed {
            Self::Borrowed { context: Arc::downgrade(context), id: context.id() }
        } else {
            Self::Kept(context.clone())
        }
    }

    /// The context, if it is known to be alive during a call in the context `caller`.
    fn get<'a>(&'a self, caller: &'a Context) -> Option<&'a Context> {
        match self {
            Self::Kept(context) => Some(context),
            Self::Borrowed { context, id } => {
                let is_callers = match id {
                    Some(_) => *id == caller.id(),
                    // A driver from before CUDA 12 has no ids.
                    None => std::ptr::eq(context.as_ptr(), caller),
                };
                is_callers.then_some(caller)
            }
        }
    }
}

struct Orphan {
    raw: Raw<c_void>,
    is_mapped: bool,
    context: OrphanContext,
}

static ORPHANS: Mutex<Vec<Orphan>> = Mutex::new(Vec::new());
/// How many there have ever been, so that a call with no new one to try takes no lock.
static ADDED: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// `raw` is a resource of `context`, and is not used again.
pub(super) unsafe fn add(context: &Arc<Context>, raw: Raw<c_void>, is_mapped: bool) {
    let mut orphans = ORPHANS.lock();
    orphans.push(Orphan { raw, is_mapped, context: OrphanContext::new(context) });
    ADDED.fetch_add(1, Ordering::Relaxed);
}

/// Releases orphans for one `Interop`. Its GPU never changes, so it tries only when there are new ones.
#[derive(Default)]
pub(crate) struct OrphanCollector {
    last_added: Cell<usize>,
}

impl OrphanCollector {
    /// Call this while a GL context is current, with the `Interop`'s CUDA context.
    #[inline]
    pub fn collect(&self, caller: &Context) {
        let added = ADDED.load(Ordering::Relaxed);
        if self.last_added.replace(added) != added {
            release_reachable(caller);
        }
    }
}

#[cold]
fn release_reachable(caller: &Context) {
    if ORPHANS.lock().is_empty() || is_any_gl_stuck() {
        return;
    }
    caller.release(|| {
        let devices = caller.gl_devices()?;
        let is_reachable = |orphan: &mut Orphan| {
            orphan.context.get(caller).is_some_and(|context| devices.contains(&context.device))
        };
        let mut orphans = ORPHANS.lock();
        let reachable: Vec<_> = orphans.extract_if(.., is_reachable).collect();
        orphans.shrink_to_fit();
        // Unregistering waits for queued kernels, and other threads' drops must not wait with it.
        drop(orphans);

        for orphan in reachable {
            let context = orphan.context.get(caller).expect("it is reachable");
            // SAFETY: the promise of `add`, and it has left the list.
            context.release(|| unsafe { unregister(context, orphan.raw, orphan.is_mapped) });
        }
        Ok(())
    });
}
