//! What a Python object owns until it is closed or collected.

use crate::{
    calls::call,
    errors::{Error, Result},
    process::{self, ProcessBound},
};
use parking_lot::Mutex;
use pyo3::Python;
use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

pub trait Close: Send + Sync {
    /// This may wait, so call it without the GIL.
    fn close(&self);
}

struct Slot<T> {
    value: Mutex<Option<T>>,
    /// Can be asked while a wait holds the lock.
    is_closed: AtomicBool,
}

impl<T> Slot<T> {
    fn take(&self) -> Option<T> {
        self.is_closed.store(true, Ordering::Relaxed);
        self.value.lock().take()
    }
}

impl<T: Send> Close for Slot<T> {
    fn close(&self) {
        drop(self.take());
    }
}

pub struct Resource<T: Send + 'static> {
    /// The owner's class, for errors.
    class: &'static str,
    slot: ProcessBound<Arc<Slot<T>>>,
}

impl<T: Send + 'static> Resource<T> {
    pub fn new(class: &'static str, value: T) -> Self {
        let slot = Slot { value: Mutex::new(Some(value)), is_closed: AtomicBool::new(false) };
        Self { class, slot: ProcessBound::new(Arc::new(slot)) }
    }

    /// Runs `work` under the lock. Call it without the GIL.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        // A waiting thread locks again at once, so it must give way to the one that is closing.
        if self.is_closed() {
            return Err(Error::closed(self.class));
        }
        work(self.slot.value.lock().as_mut().ok_or_else(|| Error::closed(self.class))?)
    }

    /// As `with`, but `None` if it is closed or another thread is using it.
    pub fn if_idle<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.slot.value.try_lock()?.as_mut().map(work)
    }

    /// Closes it, and gives the caller the value to end. Call it without the GIL.
    pub fn take(&self) -> Option<T> {
        self.slot.take()
    }

    pub fn is_closed(&self) -> bool {
        self.slot.is_closed.load(Ordering::Relaxed)
    }

    /// In a forked process it does nothing, since the value is the parent's.
    pub fn close(&self, py: Python<'_>) {
        _ = call(py, || {
            self.slot.close();
            Ok(())
        });
    }

    pub fn downgrade(&self) -> Weak<dyn Close> {
        Arc::<Slot<T>>::downgrade(&self.slot)
    }
}

impl<T: Send + Sync + 'static> Resource<Arc<T>> {
    /// A shared value is never used under the lock, so the holder of the GIL may ask for it.
    pub fn get(&self) -> Result<Arc<T>> {
        process::check()?;
        self.with(|value| Ok(value.clone()))
    }
}

impl<T: Send + 'static> Drop for Resource<T> {
    fn drop(&mut self) {
        if process::may_release() && !self.is_closed() {
            Python::try_attach(|py| py.detach(|| self.slot.close()));
        }
    }
}
