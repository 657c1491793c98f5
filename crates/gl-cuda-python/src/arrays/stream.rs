//! Another library's CUDA stream.

use super::libraries;
use crate::errors::Result;
use gl_cuda::dynamic;
use pyo3::{intern, prelude::*};
use std::sync::Arc;

/// The default is CUDA's legacy default stream.
#[derive(Clone, Default)]
pub struct Stream {
    handle: usize,
    /// The Python object whose collection would destroy it.
    _owner: Option<Arc<Py<PyAny>>>,
}

impl Stream {
    /// `CU_STREAM_LEGACY`, which is how the array protocols write the null stream.
    const LEGACY: usize = 1;
    /// `CU_STREAM_PER_THREAD`, which is another stream on each thread.
    const PER_THREAD: usize = 2;

    /// # Safety
    /// `handle` is a `CUstream` that is alive for as long as this value is used, given that `owner` is.
    pub unsafe fn new(handle: usize, owner: Option<Py<PyAny>>) -> Self {
        let handle = if handle == Self::LEGACY { 0 } else { handle };
        Self { handle, _owner: owner.map(Arc::new) }
    }

    /// The stream that PyTorch or CuPy is using now, for a call that has no array to ask.
    pub fn current(py: Python<'_>, device: usize) -> Result<Self> {
        let found = libraries(py)?.call_method1(intern!(py, "current_stream"), (device,))?;
        let (handle, owner) = found.extract()?;
        // SAFETY: the library has just named it, and this is its object.
        Ok(unsafe { Self::new(handle, owner) })
    }

    /// What tells it from other streams, unless that depends on the thread.
    pub fn identity(&self) -> Option<usize> {
        Some(self.handle).filter(|&handle| handle != Self::PER_THREAD)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.handle == other.handle
    }

    /// Its number in DLPack and the CUDA array interface.
    pub fn protocol_number(&self) -> usize {
        self.handle.max(Self::LEGACY)
    }

    /// Whoever gives the result to a mapping or a ring keeps `self` until that has ended.
    pub fn raw(&self) -> dynamic::Stream {
        // SAFETY: the promise of `new`.
        unsafe { dynamic::Stream::from_raw(std::ptr::with_exposed_provenance_mut(self.handle)) }
    }
}
