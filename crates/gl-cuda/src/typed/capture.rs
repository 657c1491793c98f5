//! Framebuffers to tensors.

use super::{Interop, ring::no_timeout};
use crate::{
    tensor_ring::{self, Attachment, CaptureOptions, CapturedInfo, GrabSource, RenderTargets},
    types::{Conversion, Extent, Result, TensorElement, TensorShape, log_failure},
};
use cudarc::driver::{CudaContext, CudaStream, DevicePtrMut};
use std::{marker::PhantomData, sync::Arc, time::Duration};

/// Takes frames of one camera or many from GL, for its [`TensorReader`] to read as tensors.
///
/// It needs the GL context current, as its `Interop` does. Under `Fifo`, the first call for each
/// frame waits while the capture is full.
///
/// ```no_run
/// use gl_cuda::{CaptureOptions, Conversion, GlImage};
/// # fn example(interop: &gl_cuda::Interop) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let mut colours = stream.alloc_zeros::<f32>(3 * 480 * 640)?;
/// let mut metres = stream.alloc_zeros::<f32>(480 * 640)?;
/// let options = CaptureOptions::new().depth_buffer(true);
/// let (mut capture, mut reader) = interop.create_capture([640, 480], options)?;
///
/// // After drawing to the window:
/// capture.grab(GlImage::Framebuffer(None))?;
///
/// // On any thread:
/// let mut frame = reader.receive(&stream)?;
/// frame.read_color(&mut colours, [3, 480, 640], Conversion::new())?;
/// frame.read_depth(&mut metres, [480, 640], Conversion::new().metres(0.1, 100.0))?;
/// frame.release()
/// # }
/// ```
#[derive(Debug)]
pub struct Capture {
    inner: tensor_ring::Capture,
    _not_send: PhantomData<*const ()>,
}

impl Capture {
    /// Copies all cameras on the GPU, sends the frame, and returns its sequence number. You can draw
    /// to the source again at once.
    ///
    /// The cameras are the layers of an array texture, or else tiles that fill an image from left to
    /// right, and from the bottom row up. GL cannot be asked for the window's size, so give a window
    /// of tiles a [region](crate::GlImage::region) with that size.
    ///
    /// # Errors
    /// If the reader is [gone](crate::Error::Disconnected), the wait could never end, or as for
    /// [`PixelBuffer::read_from`](crate::PixelBuffer::read_from). Nothing is then sent.
    pub fn grab(&mut self, source: impl Into<GrabSource>) -> Result<u64> {
        self.inner.grab(source)
    }

    /// Copies one camera, for programs that draw each to the same framebuffer in turn. Once every
    /// camera has been grabbed, it sends the frame and returns its sequence number.
    ///
    /// # Errors
    /// If there is no such camera, or as for [`grab`](Self::grab).
    pub fn grab_camera(
        &mut self,
        camera: u32,
        source: impl Into<GrabSource>,
    ) -> Result<Option<u64>> {
        self.inner.grab_camera(camera, source)
    }

    /// The textures of the next frame, which spare you the copy. They differ from frame to frame, so
    /// attach them each time, draw, and [`publish`](Self::publish).
    ///
    /// # Errors
    /// If the reader is [gone](crate::Error::Disconnected), the wait could never end, or some
    /// cameras of this frame have been grabbed.
    pub fn render_targets(&mut self) -> Result<RenderTargets> {
        self.inner.render_targets()
    }

    /// Sends the frame that was rendered, and returns its sequence number.
    ///
    /// # Errors
    /// If the reader is [gone](crate::Error::Disconnected), or no frame is being rendered.
    pub fn publish(&mut self) -> Result<u64> {
        self.inner.publish()
    }

    /// Waits up to `timeout`, which may be zero, and returns whether there is room for the next
    /// frame. The calls that fill it then do not wait.
    ///
    /// # Errors
    /// If the reader is [gone](crate::Error::Disconnected).
    pub fn wait_for_slot(&mut self, timeout: Duration) -> Result<bool> {
        self.inner.wait_for_slot(Some(timeout))
    }

    /// Gives each camera this size from the next frame on. Frames that were sent keep theirs, and
    /// one that was begun starts again.
    ///
    /// # Errors
    /// If a side is 0, or a frame's colours or depths would have 2 GiB or more.
    pub fn resize(&mut self, size: impl Into<Extent>) -> Result<()> {
        self.inner.resize(size.into())
    }

    /// Frames that are sent, and have neither been received nor dropped.
    pub fn in_flight(&self) -> usize {
        self.inner.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.inner.dropped()
    }
}

/// Reads the frames of its [`Capture`] as tensors. It is `Send`, and needs no GL context.
#[derive(Debug)]
pub struct TensorReader(tensor_ring::TensorReader);

impl TensorReader {
    /// Waits for the next frame. Its conversions are queued on `stream`.
    ///
    /// # Errors
    /// If the capture is [gone](crate::Error::Disconnected) and has left no frame, is empty and on
    /// this thread, the stream is of another context or is capturing, or a kernel has faulted.
    pub fn receive(&mut self, stream: &Arc<CudaStream>) -> Result<CapturedFrame<'_>> {
        self.receive_within(stream, None).map(no_timeout)
    }

    /// As [`receive`](Self::receive), but `None` after `timeout`, which may be zero.
    ///
    /// # Errors
    /// As there.
    pub fn receive_timeout(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Duration,
    ) -> Result<Option<CapturedFrame<'_>>> {
        self.receive_within(stream, Some(timeout))
    }

    fn receive_within(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Option<Duration>,
    ) -> Result<Option<CapturedFrame<'_>>> {
        let info = self.0.receive(&stream.into(), timeout)?;
        Ok(info.map(|info| CapturedFrame { reader: &mut self.0, info, _not_send: PhantomData }))
    }

    /// The CUDA context, for a worker's streams and memory.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.0.cuda()
    }

    /// Frames that are sent, and have neither been received nor dropped.
    pub fn in_flight(&self) -> usize {
        self.0.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.0.dropped()
    }
}

/// A frame that a [`TensorReader`] has received. Dropping it releases it.
#[derive(Debug)]
#[must_use = "dropping a frame releases it"]
pub struct CapturedFrame<'r> {
    reader: &'r mut tensor_ring::TensorReader,
    info: CapturedInfo,
    /// A map must end on the thread that began it.
    _not_send: PhantomData<*const ()>,
}

impl CapturedFrame<'_> {
    /// A camera's width and height. The depth is the number of cameras.
    pub fn size(&self) -> Extent {
        self.info.size
    }

    /// Counts sent frames from 0. A gap means dropped frames.
    pub fn sequence(&self) -> u64 {
        self.info.sequence
    }

    /// Queues a [`Conversion`] of the colours into a tensor, whose first axis counts the cameras if
    /// there are several.
    ///
    /// # Errors
    /// If the capture has no colours, or as for [`read_tensor`](crate::ImageView::read_tensor).
    #[doc(alias = "read_colour")]
    pub fn read_color<E: TensorElement>(
        &mut self,
        out: &mut impl DevicePtrMut<E>,
        shape: impl Into<TensorShape>,
        conversion: Conversion,
    ) -> Result<()> {
        self.reader.view(Attachment::Color)?.read_tensor(out, shape.into(), conversion)
    }

    /// As [`read_color`](Self::read_color), for the depths. They run from 0 to 1, unless the
    /// conversion asks for [metres](Conversion::metres).
    ///
    /// # Errors
    /// If the capture has no depth buffer, or as there.
    pub fn read_depth<E: TensorElement>(
        &mut self,
        out: &mut impl DevicePtrMut<E>,
        shape: impl Into<TensorShape>,
        conversion: Conversion,
    ) -> Result<()> {
        self.reader.view(Attachment::Depth)?.read_tensor(out, shape.into(), conversion)
    }

    /// Gives the frame back, as dropping it does, and reports an error.
    ///
    /// # Errors
    /// If the stream is capturing, or a kernel has faulted.
    pub fn release(self) -> Result<()> {
        self.reader.release()
    }
}

impl Drop for CapturedFrame<'_> {
    fn drop(&mut self) {
        log_failure("dropping a captured frame", self.reader.release());
    }
}

impl Interop {
    /// Makes a [`Capture`], and the end that reads from it. `size` is one camera's.
    ///
    /// # Errors
    /// If the depth is not 1 to 64, there is nothing to capture, or as for
    /// [`create_pixel_buffer`](Self::create_pixel_buffer).
    pub fn create_capture(
        &self,
        size: impl Into<Extent>,
        options: CaptureOptions,
    ) -> Result<(Capture, TensorReader)> {
        let (inner, reader) =
            tensor_ring::Capture::new(self.registry_core(), size.into(), options)?;
        Ok((Capture { inner, _not_send: PhantomData }, TensorReader(reader)))
    }
}
