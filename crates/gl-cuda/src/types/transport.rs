//! The three ways between GL and CUDA.

use super::Error;
use std::fmt;

/// A way for an object to get from GL to CUDA and back. The API is the same on all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// GL and CUDA import the same memory, and a hand-over is one semaphore each way. It serves
    /// created objects and the hidden twins of some adopted ones, and is the one on which a ring
    /// has several frames in flight.
    Shared,
    /// The object is registered with CUDA, and a hand-over is one batched map and unmap.
    Registered,
    /// The object is copied through host memory. It works wherever GL runs.
    Staged,
}

impl Transport {
    /// Every transport, fastest first.
    pub const ALL: &[Self] = &[Self::Shared, Self::Registered, Self::Staged];

    pub(crate) fn unavailable(self, reason: impl Into<String>) -> Error {
        Error::TransportUnavailable { transport: self, reason: reason.into() }
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}
