//! Registrations that were dropped where CUDA could not reach GL.
//!
//! The driver needs a GL context to undo one. With none it fails halfway, and the object's GPU
//! memory then stays for good. Any GL context on the same GPU will do, so
//! the registration waits here for the next call that has one.

use super::{Context, Raw};
use parking_lot::Mutex;
use std::{
    ffi::c_void,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
};

/// It does not keep its CUDA context alive. If that goes, nothing can free the memory any more.
pub(super) struct Orphan {
    pub raw: Raw<c_void>,
    pub is_mapped: bool,
    context: Weak<Context>,
    context_handle: usize,
    context_id: Option<u64>,
}

impl Orphan {
    /// A driver from before CUDA 12 has no ids. Only the same `Context` is then known to be right.
    fn belongs_to(&self, context: &Arc<Context>) -> bool {
        match self.context_id {
            Some(id) => context.id() == Some(id),
            None => std::ptr::eq(self.context.as_ptr(), Arc::as_ptr(context)),
        }
    }

    /// Whether its CUDA context has gone, and the live `context` has the handle now.
    fn is_outlived_by(&self, context: &Arc<Context>) -> bool {
        self.context_handle == context.raw.0.addr()
            && self.context.strong_count() == 0
            && !self.belongs_to(context)
    }
}

static ORPHANS: Mutex<Vec<Orphan>> = Mutex::new(Vec::new());
/// The list's length, so that a call with nothing to release takes no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

pub(super) fn add(context: &Arc<Context>, raw: Raw<c_void>, is_mapped: bool) {
    let mut orphans = ORPHANS.lock();
    orphans.push(Orphan {
        raw,
        is_mapped,
        context: Arc::downgrade(context),
        context_handle: context.raw.0.addr(),
        context_id: context.id(),
    });
    COUNT.store(orphans.len(), Ordering::Relaxed);
}

#[inline]
pub(super) fn exist() -> bool {
    COUNT.load(Ordering::Relaxed) > 0
}

/// Takes the orphans of a context that is alive, if this thread can release them.
pub(super) fn take(context: &Arc<Context>) -> Vec<Orphan> {
    let mut orphans = ORPHANS.lock();
    orphans.retain(|orphan| !orphan.is_outlived_by(context));
    let mut own = Vec::new();
    if orphans.iter().any(|orphan| orphan.belongs_to(context)) && context.reaches_gl() == Ok(true) {
        own.extend(orphans.extract_if(.., |orphan| orphan.belongs_to(context)));
    }
    orphans.shrink_to_fit();
    COUNT.store(orphans.len(), Ordering::Relaxed);
    own
}
