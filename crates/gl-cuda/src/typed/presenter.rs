//! Tensors to a texture.

use super::{Interop, ring::no_timeout};
use crate::{
    hand_over::View,
    tensor_ring::{self, PresentedFrame, PresenterOptions},
    types::{Conversion, Extent, Result, TensorElement, TensorShape},
};
use cudarc::driver::{CudaContext, CudaStream, DevicePtr};
use std::{marker::PhantomData, sync::Arc, time::Duration};

/// Gives the GL thread a texture for each tensor that its [`TensorPusher`] pushes.
///
/// It follows the tensors' size, and needs the GL context current, as its `Interop` does.
///
/// ```no_run
/// use gl_cuda::{Conversion, PresenterOptions};
/// # fn example(interop: &gl_cuda::Interop, draw: fn(gl_cuda::GlName)) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let image = stream.alloc_zeros::<f32>(3 * 480 * 640)?;
/// let (mut presenter, mut pusher) = interop.create_presenter([640, 480], PresenterOptions::new())?;
///
/// // On any thread:
/// pusher.push(&stream, &image, [3, 480, 640], Conversion::new())?;
///
/// // Each time the window is drawn:
/// if let Some(texture) = presenter.texture()? {
///     draw(texture.name);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Presenter {
    inner: tensor_ring::Presenter,
    _not_send: PhantomData<*const ()>,
}

impl Presenter {
    /// The texture to draw now. It moves on to the next frame if there is one, and otherwise gives
    /// the last again, even after the pusher has gone. Before the first frame it gives `None`.
    ///
    /// It does not wait for a push. Under `Latest`, a frame counts once the GPU has finished it.
    ///
    /// # Errors
    /// If the context is not current, a kernel has faulted, or there is no memory for a new size.
    pub fn texture(&mut self) -> Result<Option<PresentedFrame>> {
        self.inner.texture()
    }

    /// Waits for a new frame, as a program that must see each one does.
    ///
    /// # Errors
    /// If the pusher is [gone](crate::Error::Disconnected) and has left no frame, the wait could
    /// never end, or as for [`texture`](Self::texture).
    pub fn next_texture(&mut self) -> Result<PresentedFrame> {
        self.inner.next_texture(None).map(no_timeout)
    }

    /// As [`next_texture`](Self::next_texture), but `None` after `timeout`. The last frame then stays.
    ///
    /// # Errors
    /// As there.
    pub fn next_texture_timeout(&mut self, timeout: Duration) -> Result<Option<PresentedFrame>> {
        self.inner.next_texture(Some(timeout))
    }

    /// Frames that are pushed, and have neither been shown nor dropped.
    pub fn in_flight(&self) -> usize {
        self.inner.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.inner.dropped()
    }
}

/// Sends tensors to its [`Presenter`]. It is `Send`, and needs no GL context.
#[derive(Debug)]
pub struct TensorPusher(tensor_ring::TensorPusher);

impl TensorPusher {
    /// Queues a [`Conversion`] of a tensor into the next frame, and returns its sequence number. The
    /// frame has the size that the shape says.
    ///
    /// Under `Fifo` it waits while the presenter is full. Work that is queued on `stream` afterwards
    /// may overwrite the tensor.
    ///
    /// # Errors
    /// If the presenter is [gone](crate::Error::Disconnected), is full and on this thread, or as for
    /// [`write_tensor`](crate::ImageView::write_tensor). Nothing is then pushed.
    pub fn push<E: TensorElement>(
        &mut self,
        stream: &Arc<CudaStream>,
        data: &impl DevicePtr<E>,
        shape: impl Into<TensorShape>,
        conversion: Conversion,
    ) -> Result<u64> {
        self.push_within(stream, data, shape.into(), conversion, None).map(no_timeout)
    }

    /// As [`push`](Self::push), but `None` if there is no room after `timeout`, which may be zero.
    ///
    /// # Errors
    /// As there.
    pub fn push_timeout<E: TensorElement>(
        &mut self,
        stream: &Arc<CudaStream>,
        data: &impl DevicePtr<E>,
        shape: impl Into<TensorShape>,
        conversion: Conversion,
        timeout: Duration,
    ) -> Result<Option<u64>> {
        self.push_within(stream, data, shape.into(), conversion, Some(timeout))
    }

    fn push_within<E: TensorElement>(
        &mut self,
        stream: &Arc<CudaStream>,
        data: &impl DevicePtr<E>,
        shape: TensorShape,
        conversion: Conversion,
        timeout: Option<Duration>,
    ) -> Result<Option<u64>> {
        let write = |view: View| view.write_tensor(data, shape, conversion);
        self.0.push_with(stream.into(), shape, conversion.region, timeout, write)
    }

    /// Calls `wake` after each push, and when this drops: to wake an event loop. Under `Latest` the
    /// frame may not have finished yet, so keep drawing while [`Presenter::in_flight`] is not 0.
    pub fn set_waker(&mut self, wake: impl Fn() + Send + 'static) {
        self.0.set_waker(wake);
    }

    /// The CUDA context, for a worker's streams and memory.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.0.cuda()
    }

    /// Frames that are pushed, and have neither been shown nor dropped.
    pub fn in_flight(&self) -> usize {
        self.0.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.0.dropped()
    }
}

impl Interop {
    /// Makes a [`Presenter`], and the end that pushes to it. Its textures start with `size`.
    ///
    /// # Errors
    /// If the depth is not 1 to 64, or as for [`create_texture`](Self::create_texture).
    pub fn create_presenter(
        &self,
        size: impl Into<Extent>,
        options: PresenterOptions,
    ) -> Result<(Presenter, TensorPusher)> {
        let (inner, pusher) =
            tensor_ring::Presenter::new(self.registry_core(), size.into(), options)?;
        Ok((Presenter { inner, _not_send: PhantomData }, TensorPusher(pusher)))
    }
}
