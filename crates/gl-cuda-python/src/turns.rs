//! Notices that the GL side of a presenter or a capture is waiting for its own thread.
//!
//! gl-cuda does that only in a wait with no time-out, which Ctrl-C could not end.

use crate::errors::Result;
use parking_lot::Mutex;
use std::{
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

/// The CUDA side may just have been handed to a worker.
const GRACE: Duration = Duration::from_secs(2);

/// The thread that last used the CUDA side.
#[derive(Default)]
pub struct LastUser(Mutex<Option<ThreadId>>);

impl LastUser {
    pub fn note(&self) {
        *self.0.lock() = Some(thread::current().id());
    }

    /// Fails if a wait for the CUDA side, which began at `start`, has no hope.
    pub fn check(&self, start: Instant) -> Result<()> {
        if start.elapsed() > GRACE && *self.0.lock() == Some(thread::current().id()) {
            return Err(gl_cuda::Error::WouldDeadlock.into());
        }
        Ok(())
    }
}
