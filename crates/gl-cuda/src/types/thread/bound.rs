//! Values that only one thread may use, and that any thread may drop.
//!
//! A value that is dropped on another thread waits for its owner's next call. Once the owner has
//! ended, any thread may drop it instead.

use super::WatchedThread;
use crate::types::{Error, Result};
use parking_lot::{Mutex, MutexGuard};
use std::{
    any::Any,
    mem::ManuallyDrop,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// A value with the thread that it belongs to.
struct WithOwner<T> {
    value: T,
    owner: Arc<WatchedThread>,
}

/// The values that were dropped on the wrong thread.
struct Returned {
    values: Vec<WithOwner<Box<dyn Any>>>,
    /// Whether some thread is dropping the values of ended ones. They can share an `Rc`, so only
    /// one thread may do that at a time.
    is_being_cleared: bool,
}

// SAFETY: other threads only move a value. It is dropped by its owner, or by one thread at a time
// once the owner has ended. The values are the library's own, and use no thread-local state.
unsafe impl Send for Returned {}

static RETURNED: Mutex<Returned> =
    Mutex::new(Returned { values: Vec::new(), is_being_cleared: false });
/// The list's length, so that a call with nothing to drop takes no lock.
static RETURNED_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Drops the values of the owners that `is_chosen` accepts.
fn drop_values_of(returned: &mut MutexGuard<Returned>, is_chosen: impl Fn(&WatchedThread) -> bool) {
    let chosen: Vec<_> = returned.values.extract_if(.., |it| is_chosen(&it.owner)).collect();
    returned.values.shrink_to_fit();
    RETURNED_COUNT.store(returned.values.len(), Ordering::Relaxed);
    // A value's drop may come back here, so it runs without the lock.
    MutexGuard::unlocked(returned, || drop(chosen));
}

/// Drops the values whose owners have ended. If another thread is doing that already, this returns
/// at once, and that thread's loop finds the new values too.
fn drop_values_of_ended_threads(mut returned: MutexGuard<Returned>) {
    if returned.is_being_cleared {
        return;
    }
    returned.is_being_cleared = true;
    while returned.values.iter().any(|it| it.owner.has_ended()) {
        drop_values_of(&mut returned, WatchedThread::has_ended);
    }
    returned.is_being_cleared = false;
}

/// Drops what other threads have sent back to this one, or to one that has ended.
pub(crate) fn drop_returned_values() {
    if RETURNED_COUNT.load(Ordering::Relaxed) == 0 {
        return;
    }
    let mut returned = RETURNED.lock();
    drop_values_of(&mut returned, |owner| owner.id.is_current());
    drop_values_of_ended_threads(returned);
}

fn send_back<T: 'static>(WithOwner { value, owner }: WithOwner<T>) {
    let mut returned = RETURNED.lock();
    returned.values.push(WithOwner { value: Box::new(value), owner });
    RETURNED_COUNT.store(returned.values.len(), Ordering::Relaxed);
    drop_values_of_ended_threads(returned);
}

/// Makes a value `Send` and `Sync`, by refusing every thread but the one that wrapped it.
pub(crate) struct ThreadBound<T: 'static>(ManuallyDrop<WithOwner<T>>);

// SAFETY: only the owner reaches the value, and no later thread has its identity. `Returned` says
// who drops it.
unsafe impl<T> Send for ThreadBound<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for ThreadBound<T> {}

impl<T> ThreadBound<T> {
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(WithOwner { value, owner: WatchedThread::current() }))
    }

    /// Makes another value from this one, bound to the same thread. Unlike `new`, it takes no lock.
    pub fn derive<U>(&self, make: impl FnOnce(&T) -> U) -> Result<ThreadBound<U>> {
        let value = make(self.get()?);
        Ok(ThreadBound(ManuallyDrop::new(WithOwner { value, owner: self.0.owner.clone() })))
    }

    fn is_on_owner(&self) -> bool {
        self.0.owner.id.is_current()
    }

    pub fn get(&self) -> Result<&T> {
        if self.is_on_owner() { Ok(&self.0.value) } else { Err(Error::WrongThread) }
    }

    pub fn get_mut(&mut self) -> Result<&mut T> {
        if self.is_on_owner() { Ok(&mut self.0.value) } else { Err(Error::WrongThread) }
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        let is_on_owner = self.is_on_owner();
        // SAFETY: the field is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.0) };
        if !is_on_owner {
            send_back(value);
        }
    }
}
