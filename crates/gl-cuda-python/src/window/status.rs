//! What a window's thread and its Python object both know.

use crate::errors::{Error, Result};
use parking_lot::{Condvar, Mutex};
use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

#[derive(Default)]
pub struct Status {
    /// The window's thread will look for a frame, so a push need not wake it.
    pub is_watched: AtomicBool,
    is_closed: AtomicBool,
    /// Why it closed, if that was an error.
    failure: Mutex<Option<Error>>,
    /// All that it held has been released.
    is_gone: Mutex<bool>,
    has_gone: Condvar,
}

impl Status {
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    pub fn note_closed(&self) {
        self.is_closed.store(true, SeqCst);
    }

    pub fn note_failure(&self, failure: Error) {
        *self.failure.lock() = Some(failure);
    }

    pub fn take_failure(&self) -> Result<()> {
        self.failure.lock().take().map_or(Ok(()), Err)
    }

    pub fn note_gone(&self) {
        *self.is_gone.lock() = true;
        self.has_gone.notify_all();
    }

    pub fn wait_until_gone(&self, timeout: Duration) -> bool {
        let mut is_gone = self.is_gone.lock();
        self.has_gone.wait_while_for(&mut is_gone, |is_gone| !*is_gone, timeout);
        *is_gone
    }
}
