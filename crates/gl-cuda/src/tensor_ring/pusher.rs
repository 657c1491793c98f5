//! The CUDA end of a presenter.

use super::spill::{FrameValue, Spill};
use crate::{
    cuda::{Context, UserStream},
    hand_over::View,
    ring_core::{CudaEndCore, Payload, Ring},
    types::{Conversion, Error, Extent, RawTensor, Region, Result, Shape, TensorShape, Transfer},
};
use cudarc::driver::CudaContext;
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

/// Sends tensors to its [`Presenter`](super::Presenter), from any thread.
///
/// Its calls work and fail as those of the [typed pusher](crate::TensorPusher) do.
pub struct TensorPusher {
    /// The lock only makes this `Sync`.
    end: Mutex<CudaEndCore<FrameValue>>,
    ring: Arc<Ring<FrameValue>>,
    context: Arc<Context>,
    /// The last frame's size, which settles a layout that the shape alone leaves open.
    size: Extent,
    longest_side: u32,
}

impl TensorPusher {
    pub(super) fn new(mut end: CudaEndCore<FrameValue>, size: Extent, longest_side: u32) -> Self {
        end.refuse_futile_timeouts();
        let ring = end.ring.clone();
        let context = end.context.clone();
        Self { end: Mutex::new(end), ring, context, size, longest_side }
    }

    /// Queues a conversion of `tensor` into the next frame, and returns its sequence number. It
    /// gives `None` if there is no room after `timeout`, if there is one.
    ///
    /// # Safety
    /// The memory holds the tensor, and stays so until the stream has passed the conversion.
    pub unsafe fn push(
        &mut self,
        stream: &UserStream,
        tensor: RawTensor,
        conversion: Conversion,
        timeout: Option<Duration>,
    ) -> Result<Option<u64>> {
        // SAFETY: the caller's promise.
        let write =
            |view: View| unsafe { view.convert(tensor, None, &conversion, Transfer::Write) };
        self.push_with(stream.clone(), tensor.shape, conversion.region, timeout, write)
    }

    /// `write` converts a tensor of `shape` into `region` of a picture.
    pub(crate) fn push_with(
        &mut self,
        stream: UserStream,
        shape: TensorShape,
        region: Region,
        timeout: Option<Duration>,
        write: impl FnOnce(View) -> Result<()>,
    ) -> Result<Option<u64>> {
        if region != Region::ALL {
            let reason = "a pushed frame is a whole picture, so it takes no region".into();
            return Err(Error::InvalidConversion { reason });
        }
        let size = self.picture_size(shape)?;
        let end = self.end.get_mut();
        if !end.take(stream, timeout)? {
            return Ok(None);
        }
        let slot = end.held_mut().expect("a slot has just been taken");
        match fill(slot, size, &self.ring, write) {
            Ok(spill) => {
                self.size = size;
                end.finish(Some(spill)).map(Some)
            }
            Err(error) => end.finish(None).and(Err(error)),
        }
    }

    fn picture_size(&self, shape: TensorShape) -> Result<Extent> {
        if shape.fit(self.size).is_ok() {
            return Ok(self.size);
        }
        let size = shape.flat_size()?;
        if size.width.max(size.height) > self.longest_side {
            let reason = format!("it is {size}, and GL's longest side is {}", self.longest_side);
            return Err(shape.refusal(reason));
        }
        Ok(size)
    }

    /// Calls `wake` after each push, and when this drops: to wake an event loop.
    pub fn set_waker(&mut self, wake: impl Fn() + Send + 'static) {
        self.end.get_mut().set_waker(wake);
    }

    /// The CUDA context. Its `cu_ctx()` is the raw `CUcontext`.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.context.cudarc()
    }

    /// Frames that are pushed, and have neither been shown nor dropped.
    pub fn in_flight(&self) -> usize {
        self.ring.monitor.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.ring.monitor.dropped()
    }
}

/// Writes a frame of `size` to the slot's texture if it fits, and otherwise beside it.
fn fill(
    slot: &mut Payload<FrameValue>,
    size: Extent,
    ring: &Ring<FrameValue>,
    write: impl FnOnce(View) -> Result<()>,
) -> Result<Option<Spill>> {
    let texture = slot.cuda.view(0).expect("a slot has a texture");
    let picture = texture.shape().image();
    // A frame that `Latest` has dropped may have left its memory here.
    let mut left_over = slot.value.take().flatten();
    if let Some(useless) = left_over.take_if(|spill| spill.size() != size) {
        useless.retire(ring);
    }
    if picture.size == size {
        return write(texture).map(|()| None);
    }
    let spill = match left_over {
        Some(spill) => spill,
        None => Spill::new(Shape::pixel_buffer(picture.format, size)?, &slot.cuda)?,
    };
    write(spill.view(&slot.cuda))?;
    Ok(Some(spill))
}

impl std::fmt::Debug for TensorPusher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "TensorPusher({} in flight)", self.in_flight())
    }
}
