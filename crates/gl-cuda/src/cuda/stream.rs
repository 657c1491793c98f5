//! Streams and events.

use super::{Context, Raw};
use crate::{Error, Result};
use cudarc::driver::{CudaStream, sys};
use gl_cuda_sys::CUresult;
use std::sync::Arc;

/// A live stream, borrowed from cudarc or from an [`OwnedStream`].
#[derive(Clone, Copy)]
pub(crate) struct Stream<'a> {
    pub context: &'a Context,
    pub(super) raw: sys::CUstream,
}

impl<'a> Stream<'a> {
    /// A user's stream on which a hand-over can take place.
    pub fn for_hand_over(context: &'a Context, stream: &'a CudaStream) -> Result<Self> {
        if !context.is(stream.context()) {
            return Err(Error::ForeignStream);
        }
        let stream = Self::new(context, stream);
        if stream.is_capturing()? { Err(Error::Capturing) } else { Ok(stream) }
    }

    pub fn new(context: &'a Context, stream: &'a CudaStream) -> Self {
        Self { context, raw: stream.cu_stream() }
    }

    pub fn handle(self) -> usize {
        self.raw as usize
    }

    /// `CU_STREAM_PER_THREAD`, which is another stream on each thread.
    pub fn is_per_thread(self) -> bool {
        self.handle() == 2
    }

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
        // SAFETY: both are alive.
        unsafe { cu!(self.context, cuStreamWaitEvent(self.raw, event.raw.0, 0)) }
    }
}

fn is_ready(answer: Result<()>) -> Result<bool> {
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
        let (mut raw, flags) = (Raw::NULL, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is valid.
        unsafe { cu_beside_captures!(context, cuStreamCreate(&mut raw.0, flags)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn get(&self) -> Stream<'_> {
        Stream { context: &self.context, raw: self.raw.0 }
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

/// An event. It counts as finished until it is first recorded.
pub(crate) struct Event {
    context: Arc<Context>,
    raw: Raw<sys::CUevent_st>,
}

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let (mut raw, flags) = (Raw::NULL, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: the pointer is valid.
        unsafe { cu!(context, cuEventCreate(&mut raw.0, flags)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn record(&self, stream: Stream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { cu!(self.context, cuEventRecord(self.raw.0, stream.raw)) }
    }

    /// If recording fails, this waits for the work that the event would have stood for.
    pub fn record_or_wait(&self, stream: Stream) -> Result<()> {
        self.record(stream).inspect_err(|_| drop(stream.synchronize()))
    }

    pub fn is_finished(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        is_ready(unsafe { cu_beside_captures!(self.context, cuEventQuery(self.raw.0)) })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { cu_beside_captures!(self.context, cuEventSynchronize(self.raw.0)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: we own it, and the driver lets queued waits finish.
        self.context.release(|| unsafe { cu!(self.context, cuEventDestroy_v2(self.raw.0)) });
    }
}
