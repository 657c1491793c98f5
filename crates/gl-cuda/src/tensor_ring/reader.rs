//! The CUDA end of a capture.

use crate::{
    cuda::{Context, UserStream},
    hand_over::View,
    ring_core::{CudaEndCore, Ring},
    types::{Conversion, Error, Extent, RawTensor, Result, Transfer},
};
use cudarc::driver::CudaContext;
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

/// What a reader knows of the frame that it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct CapturedInfo {
    /// A camera's width and height. The depth is the number of cameras.
    pub size: Extent,
    /// Counts sent frames from 0. A gap means dropped frames.
    pub sequence: u64,
}

/// One of a frame's two pictures.
#[derive(Clone, Copy)]
pub(crate) enum Attachment {
    Color,
    Depth,
}

/// Reads the frames of its [`Capture`](super::Capture) as tensors, on any thread. It holds one frame
/// at most, from `receive` until `release` or the next `receive`.
///
/// Its calls work and fail as those of the [typed reader](crate::TensorReader) do.
pub struct TensorReader {
    /// The lock only makes this `Sync`.
    end: Mutex<CudaEndCore<()>>,
    ring: Arc<Ring<()>>,
    context: Arc<Context>,
    has_color: bool,
    has_depth: bool,
}

impl TensorReader {
    pub(super) fn new(mut end: CudaEndCore<()>, [has_color, has_depth]: [bool; 2]) -> Self {
        end.refuse_futile_timeouts();
        let ring = end.ring.clone();
        let context = end.context.clone();
        Self { end: Mutex::new(end), ring, context, has_color, has_depth }
    }

    /// Waits for the next frame, and gives `None` after `timeout`, if there is one. The frame's
    /// conversions are queued on `stream`.
    pub fn receive(
        &mut self,
        stream: &UserStream,
        timeout: Option<Duration>,
    ) -> Result<Option<CapturedInfo>> {
        let end = self.end.get_mut();
        end.take(stream.clone(), timeout)?;
        Ok(end.held().and_then(|ticket| {
            let size = ticket.payload.cuda.view(0)?.shape().image().size;
            Some(CapturedInfo { size, sequence: ticket.sequence })
        }))
    }

    /// Queues a conversion of the frame's colours into a tensor. After an error the frame is still
    /// held.
    ///
    /// # Safety
    /// The memory holds the tensor, and is ours until the stream has passed the conversion.
    pub unsafe fn read_color(&mut self, out: RawTensor, conversion: Conversion) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.view(Attachment::Color)?.convert(out, None, &conversion, Transfer::Read) }
    }

    /// As [`read_color`](Self::read_color), for the frame's depths.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn read_depth(&mut self, out: RawTensor, conversion: Conversion) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.view(Attachment::Depth)?.convert(out, None, &conversion, Transfer::Read) }
    }

    pub(crate) fn view(&mut self, attachment: Attachment) -> Result<View<'_>> {
        let index = match attachment {
            Attachment::Color if self.has_color => Ok(0),
            Attachment::Depth if self.has_depth => Ok(usize::from(self.has_color)),
            Attachment::Color => Err("this capture has no colours; give its options a format"),
            Attachment::Depth => Err("this capture has no depths; turn on its depth buffer"),
        };
        let held = self.end.get_mut().held();
        let view = index.and_then(|index| {
            let view = held.and_then(|ticket| ticket.payload.cuda.view(index));
            view.ok_or("this reader holds no frame; receive one first")
        });
        view.map_err(|reason| Error::InvalidRing { reason })
    }

    /// Gives the frame back, if this holds one, so that GL can fill its slot again.
    pub fn release(&mut self) -> Result<()> {
        self.end.get_mut().finish(None).map(drop)
    }

    /// The CUDA context. Its `cu_ctx()` is the raw `CUcontext`.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.context.cudarc()
    }

    /// Frames that are sent, and have neither been received nor dropped.
    pub fn in_flight(&self) -> usize {
        self.ring.monitor.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.ring.monitor.dropped()
    }
}

impl std::fmt::Debug for TensorReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "TensorReader({} in flight)", self.in_flight())
    }
}
