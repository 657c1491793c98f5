//! Streams: the user's, our own, and a borrowed form of either.

use super::{Context, Event, Raw};
use crate::types::{Error, Result};
use cudarc::driver::{CudaStream, sys};
use gl_cuda_sys::CUresult;
use std::{
    ffi::c_void,
    sync::{Arc, Weak},
};

/// `CU_STREAM_PER_THREAD`, which is another stream on each thread.
const PER_THREAD: sys::CUstream = std::ptr::without_provenance_mut(2);

/// A CUDA stream of yours: one of cudarc's, or a raw `CUstream` of any other library.
///
/// The default is CUDA's legacy default stream.
#[derive(Clone)]
pub struct UserStream {
    raw: Raw<sys::CUstream_st>,
    keep_alive: Option<Arc<CudaStream>>,
}

impl UserStream {
    /// Takes a `CUstream` or a `cudaStream_t`. Null and CUDA's other special handles work too.
    ///
    /// # Safety
    /// The stream is alive until each mapping and slot that it is passed to has ended.
    pub unsafe fn from_raw(stream: *mut c_void) -> Self {
        Self { raw: Raw(stream.cast()), keep_alive: None }
    }

    /// The `CUstream`.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.0.cast()
    }

    pub(crate) fn get<'a>(&'a self, context: &'a Context) -> Stream<'a> {
        Stream { context, raw: self.raw.0 }
    }

    /// The stream, if a hand-over can take place on it.
    #[inline]
    pub(crate) fn checked<'a>(&'a self, context: &'a Context) -> Result<Stream<'a>> {
        let stream = self.get(context);
        let mut owner = std::ptr::null_mut();
        match &self.keep_alive {
            Some(cudarc) => owner = cudarc.context().cu_ctx(),
            // SAFETY: the promise of `from_raw`; the pointer is valid.
            None => unsafe { cu!(context, cuStreamGetCtx(stream.raw, &mut owner)) }?,
        }
        if owner != context.raw.0 {
            return Err(Error::ForeignStream);
        }
        if stream.is_capturing()? { Err(Error::Capturing) } else { Ok(stream) }
    }

    pub(crate) fn cudarc(&self) -> Option<&Arc<CudaStream>> {
        self.keep_alive.as_ref()
    }

    pub(crate) fn identity(&self) -> StreamIdentity {
        let cudarc = self.cudarc().filter(|_| self.raw.0 != PER_THREAD);
        StreamIdentity { handle: self.raw.0.addr(), cudarc: cudarc.map(Arc::downgrade) }
    }
}

impl Default for UserStream {
    fn default() -> Self {
        Self { raw: Raw::NULL, keep_alive: None }
    }
}

impl From<&Arc<CudaStream>> for UserStream {
    fn from(stream: &Arc<CudaStream>) -> Self {
        Self { raw: Raw(stream.cu_stream()), keep_alive: Some(stream.clone()) }
    }
}

impl std::fmt::Debug for UserStream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stream({:p})", self.raw.0)
    }
}

/// Remembers a stream without keeping it alive.
pub(crate) struct StreamIdentity {
    handle: usize,
    cudarc: Option<Weak<CudaStream>>,
}

impl StreamIdentity {
    /// Handles are reused, so this is only good enough to choose the faster of two ways.
    pub fn is_probably(&self, stream: &UserStream) -> bool {
        self.handle == stream.raw.0.addr()
    }

    #[inline]
    pub fn is_surely(&self, stream: &UserStream) -> bool {
        let both = self.cudarc.as_ref().zip(stream.cudarc());
        both.is_some_and(|(known, given)| known.as_ptr() == Arc::as_ptr(given))
    }
}

/// A live stream, borrowed from a [`UserStream`], from cudarc or from an [`OwnedStream`].
#[derive(Clone, Copy)]
pub(crate) struct Stream<'a> {
    pub context: &'a Context,
    pub(super) raw: sys::CUstream,
}

impl<'a> Stream<'a> {
    pub fn of_cudarc(context: &'a Context, stream: &'a CudaStream) -> Self {
        Self { context, raw: stream.cu_stream() }
    }

    /// This thread's default stream. It has no handle that a reset could make stale.
    pub fn per_thread(context: &'a Context) -> Self {
        Self { context, raw: PER_THREAD }
    }

    pub fn is_per_thread(self) -> bool {
        self.raw == PER_THREAD
    }

    pub fn is(self, other: Stream) -> bool {
        self.raw == other.raw
    }

    pub fn identity(self) -> StreamIdentity {
        StreamIdentity { handle: self.raw.addr(), cudarc: None }
    }

    #[inline]
    pub fn is_capturing(self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive, and the pointer valid.
        unsafe { cu!(self.context, cuStreamIsCapturing(self.raw, &mut status)) }?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as u32)
    }

    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { cu_beside_captures!(self.context, cuStreamSynchronize(self.raw)) }
    }

    pub fn is_idle(self) -> Result<bool> {
        // SAFETY: the stream is alive.
        is_ready(unsafe { cu_beside_captures!(self.context, cuStreamQuery(self.raw)) })
    }

    pub fn wait(self, event: &Event) -> Result<()> {
        if event.is_known_finished() {
            return Ok(());
        }
        // SAFETY: both are alive.
        unsafe { cu!(self.context, cuStreamWaitEvent(self.raw, event.raw.0, 0)) }
    }
}

pub(super) fn is_ready(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(Error::Cuda { code: CUresult::ERROR_NOT_READY, .. }) => Ok(false),
        answer => answer.map(|()| true),
    }
}

/// A stream of our own. Making one through cudarc would change how it tracks the user's memory.
pub(crate) struct OwnedStream {
    context: Arc<Context>,
    raw: Raw<sys::CUstream_st>,
}

impl OwnedStream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut raw = Raw::NULL;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the pointer is valid.
        unsafe { cu_beside_captures!(context, cuStreamCreate(&mut raw.0, flags)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn get(&self) -> Stream<'_> {
        Stream { context: &self.context, raw: self.raw.0 }
    }

    /// The stream, for a mapping of our own.
    ///
    /// # Safety
    /// It is alive until that mapping has ended.
    pub unsafe fn as_users(&self) -> UserStream {
        UserStream { raw: self.raw, keep_alive: None }
    }
}

impl Drop for OwnedStream {
    fn drop(&mut self) {
        // SAFETY: we own it, and the driver lets queued work finish.
        self.context.release(|| unsafe {
            cu_beside_captures!(self.context, cuStreamDestroy_v2(self.raw.0))
        });
    }
}
