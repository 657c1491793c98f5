//! Values that only one thread may use, and that any thread may drop.

use super::{Error, Result};
use parking_lot::Mutex;
use std::{
    any::Any,
    mem::ManuallyDrop,
    sync::atomic::{AtomicUsize, Ordering},
};

/// Tells a thread from the others that are alive. Unlike `thread::current`, it leaves no
/// destructor behind on the thread of a plug-in's host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Thread(usize);

impl Thread {
    pub fn current() -> Self {
        thread_local!(static MARK: u8 = const { 0 });
        Self(MARK.with(|mark| std::ptr::from_ref(mark).addr()))
    }

    pub fn is_current(self) -> bool {
        self == Self::current()
    }

    fn send_back(self, value: Box<dyn Any>) {
        let mut returned = RETURNED.lock();
        returned.push(Returned { owner: self, _value: value });
        RETURNED_COUNT.store(returned.len(), Ordering::Relaxed);
    }
}

/// A value that was dropped on the wrong thread, and waits for its own.
struct Returned {
    owner: Thread,
    _value: Box<dyn Any>,
}

// SAFETY: other threads only move the box. Only its owner drops the value.
unsafe impl Send for Returned {}

static RETURNED: Mutex<Vec<Returned>> = Mutex::new(Vec::new());
/// The list's length, so that a call with nothing to drop takes no lock.
static RETURNED_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Drops what other threads have sent back to this one.
pub(crate) fn drop_returned_values() {
    if RETURNED_COUNT.load(Ordering::Relaxed) == 0 {
        return;
    }
    let mut returned = RETURNED.lock();
    let own: Vec<_> = returned.extract_if(.., |value| value.owner.is_current()).collect();
    returned.shrink_to_fit();
    RETURNED_COUNT.store(returned.len(), Ordering::Relaxed);
    // A value's drop may come back here, so the lock goes first.
    drop(returned);
    drop(own);
}

/// Makes any value `Send` and `Sync`, by refusing every thread but the one that wrapped it.
pub(crate) struct ThreadBound<T: 'static> {
    owner: Thread,
    value: ManuallyDrop<T>,
}

// SAFETY: only the owner reaches the value or drops it. A new thread can get a dead owner's
// identity, but the dead one can no longer race with it.
unsafe impl<T> Send for ThreadBound<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for ThreadBound<T> {}

impl<T> ThreadBound<T> {
    pub fn new(value: T) -> Self {
        Self { owner: Thread::current(), value: ManuallyDrop::new(value) }
    }

    pub fn get(&self) -> Result<&T> {
        if self.owner.is_current() { Ok(&self.value) } else { Err(Error::WrongThread) }
    }

    pub fn get_mut(&mut self) -> Result<&mut T> {
        if self.owner.is_current() { Ok(&mut self.value) } else { Err(Error::WrongThread) }
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.value) };
        if !self.owner.is_current() {
            self.owner.send_back(Box::new(value));
        }
    }
}
