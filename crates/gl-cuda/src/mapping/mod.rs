//! A hand-over to CUDA, and the views that it gives.

mod access;
mod buffer_view;
mod element_type;
mod image_view;
mod region;
mod resources;
mod sampler;

pub use access::{Access, ReadOnly, ReadWrite, Writable, WriteDiscard};
pub use buffer_view::{BufferView, PixelView};
pub(crate) use element_type::check_element_type;
pub use image_view::{ImageView, SurfaceObject, TextureObject};
pub use region::{Layout, Region};
pub(crate) use resources::Cursor;
pub use resources::{Resources, ViewIter, Views};
pub use sampler::{AddressMode, Filter, Sampler};

use crate::{
    Result,
    error::log_failure,
    registry::{HandOver, Registry},
};
use cudarc::driver::CudaStream;
use std::sync::Arc;

/// Objects that CUDA holds, from [`Interop::map`](crate::Interop::map) until it is unmapped or
/// dropped. GL must not use them meanwhile.
///
/// Forgetting it is safe: the objects go back when one of their handles is next used or dropped.
#[must_use = "dropping a mapping hands its objects straight back"]
pub struct Mapping<'a, R: Resources> {
    registry: &'a Registry<R::Api>,
    /// `None` once it has ended.
    index: Option<usize>,
    state: *mut HandOver<R::Api>,
    _resources: R,
}

impl<'a, R: Resources> Mapping<'a, R> {
    pub(crate) fn new(
        registry: &'a Registry<R::Api>,
        stream: &Arc<CudaStream>,
        resources: R,
    ) -> Result<Self> {
        let index = registry.begin(stream, &resources)?;
        Ok(Self {
            registry,
            index: Some(index),
            state: registry.hand_over(index),
            _resources: resources,
        })
    }

    fn state(&mut self) -> &mut HandOver<R::Api> {
        // SAFETY: the registry keeps it alive, and leaves it alone while we hold its handles.
        unsafe { &mut *self.state }
    }

    /// A view of each object, arranged as the handles were.
    pub fn get(&mut self) -> Views<'_, R> {
        let state = self.state();
        R::views(&mut Cursor::new(&state.batch.members, &state.lanes))
    }

    /// Lets kernels on another stream use the objects. That stream waits for the hand-over and for
    /// the work queued so far, and the hand-back waits for it.
    ///
    /// # Errors
    /// If the stream is of another CUDA context, or a stream is capturing a graph.
    pub fn also_on(&mut self, stream: &Arc<CudaStream>) -> Result<()> {
        self.state().lanes.also_on(stream)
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
        self.index.take().map_or(Ok(()), |index| self.registry.end(index))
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
