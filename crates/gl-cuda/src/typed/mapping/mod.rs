//! A hand-over to CUDA, and the views that it gives.

mod access;
mod buffer_view;
mod image_view;
mod resources;
mod tensors;

pub use access::{Access, ReadOnly, ReadWrite, Writable, WriteDiscard};
pub use buffer_view::{BufferView, PixelView};
pub use image_view::{ImageView, SurfaceObject, TextureObject};
pub(crate) use resources::Cursor;
pub use resources::{Resources, ViewIter, Views};

use crate::{
    cuda::UserStream,
    hand_over::{CudaHalf, Mapper, MappingState},
    types::{AccessMode, Result, log_failure},
};
use cudarc::driver::CudaStream;
use std::{rc::Rc, sync::Arc};

/// Objects that CUDA holds, from [`Interop::map`](crate::Interop::map) until it is unmapped or
/// dropped. GL must not use them meanwhile.
///
/// Forgetting it is safe: the objects go back when one of their handles is next used or dropped.
///
/// ```no_run
/// use gl_cuda::{Buffer, Interop, ReadOnly};
///
/// /// Copies one buffer to another, after GL's earlier commands and before its next.
/// fn copy(interop: &Interop, from: &mut Buffer<f32>, to: &mut Buffer<f32>) -> gl_cuda::Result<()> {
///     let stream = interop.cuda().default_stream();
///     let mut mapping = interop.map(&stream, (ReadOnly(from), to))?;
///     let (from, mut to) = mapping.get();
///     stream.memcpy_dtod(&from, &mut to)?;
///     mapping.unmap()
/// }
/// ```
#[must_use = "dropping a mapping hands its objects straight back"]
pub struct Mapping<'a, R: Resources> {
    mapper: &'a Mapper<R::Api>,
    /// `None` once it has ended.
    state: Option<&'a MappingState<R::Api>>,
    _resources: R,
}

impl<'a, R: Resources> Mapping<'a, R> {
    pub(super) fn new(
        mapper: &'a Mapper<R::Api>,
        stream: UserStream,
        resources: R,
    ) -> Result<Self> {
        let registry = &*mapper.registry;
        let state = mapper
            .map(stream, |batch| resources.collect(AccessMode::ReadWrite, registry, batch))?;
        state.allow_reclaiming();
        // SAFETY: the mapper keeps its states until it drops.
        let state = unsafe { &*Rc::as_ptr(&state) };
        Ok(Self { mapper, state: Some(state), _resources: resources })
    }

    fn cuda(&mut self) -> &mut CudaHalf {
        let state = self.state.expect("only ending a mapping takes its state");
        // A lock's guard would not do here, as a forgotten mapping would never release it.
        // SAFETY: a typed `Interop`'s states never leave its thread. On that thread, the only other
        // use of this state is to end the mapping. That needs one of the handles, which we hold, or
        // the `Interop`, which we borrow.
        unsafe { &mut *state.cuda.data_ptr() }
    }

    /// A view of each object, arranged as the handles were.
    pub fn get(&mut self) -> Views<'_, R> {
        R::views(&mut Cursor::new(self.cuda()))
    }

    /// Lets kernels on another stream use the objects. That stream waits for the hand-over and for
    /// the work queued so far, and the hand-back waits for it.
    ///
    /// # Errors
    /// If the stream is of another CUDA context, or a stream is capturing a graph.
    pub fn also_on(&mut self, stream: &Arc<CudaStream>) -> Result<()> {
        self.cuda().also_on(stream.into())
    }

    /// Hands the objects back. GL's next commands follow CUDA's work, and the host does not wait
    /// (except on Staged).
    ///
    /// # Errors
    /// If a kernel has faulted, the context is not current, or a stream is capturing. Except after
    /// a fault, the next call that can hand the objects back does so.
    pub fn unmap(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        let Some(state) = self.state.take() else { return Ok(()) };
        self.mapper.end(state)
    }
}

impl<R: Resources> Drop for Mapping<'_, R> {
    fn drop(&mut self) {
        log_failure("dropping a mapping", self.end());
    }
}

impl<R: Resources> std::fmt::Debug for Mapping<'_, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mapping").finish_non_exhaustive()
    }
}
