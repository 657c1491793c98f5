//! An owned mapping.

use super::{Stream, View, view::ViewSource};
use crate::{
    backend::opengl::OpenGl,
    cuda::Context,
    hand_over::{CudaHalf, Mapper, MappingState, Signal},
    types::{Result, ThreadBound, log_failure},
};
use parking_lot::Mutex;
use std::{rc::Rc, sync::Arc};

/// The GL side of a mapping. Dropping it hands the objects back.
struct HandBack {
    /// `None` once it has ended.
    state: Option<Rc<MappingState<OpenGl>>>,
    mapper: Rc<Mapper<OpenGl>>,
}

impl HandBack {
    fn run(&mut self) -> Result<()> {
        self.state.take().map_or(Ok(()), |state| self.mapper.registry.end_loan(state))
    }
}

impl Drop for HandBack {
    fn drop(&mut self) {
        // Another thread drops this only after the GL thread has ended. Nobody waits for the objects.
        if self.mapper.registry.backend.gl.identity.thread().is_current() {
            log_failure("dropping a mapping", self.run());
        }
    }
}

/// Objects that CUDA holds, from [`Interop::map`](super::Interop::map) until this is unmapped or
/// dropped. GL must not use them meanwhile.
///
/// If it is dropped away from the GL thread, CUDA's part ends there and then, and GL gets the
/// objects back at that thread's next call into gl-cuda.
#[must_use = "dropping a mapping hands its objects straight back"]
pub struct Mapping {
    cuda: Arc<Mutex<CudaHalf>>,
    context: Arc<Context>,
    hand_back: ThreadBound<HandBack>,
}

impl Mapping {
    pub(super) fn new(
        mapper: &ThreadBound<Rc<Mapper<OpenGl>>>,
        state: Rc<MappingState<OpenGl>>,
        context: Arc<Context>,
    ) -> Result<Self> {
        let cuda = state.cuda.clone();
        let hand_back =
            mapper.derive(|mapper| HandBack { state: Some(state), mapper: mapper.clone() })?;
        Ok(Self { cuda, context, hand_back })
    }

    /// A view of the object at this index of the list that was mapped.
    ///
    /// # Errors
    /// If there is no such index.
    pub fn view(&self, index: usize) -> Result<View> {
        View::new(ViewSource::Mapping(self.cuda.clone()), &self.cuda.lock(), index)
    }

    /// See [`crate::Mapping::also_on`].
    ///
    /// # Errors
    /// As there.
    pub fn also_on(&self, stream: &Stream) -> Result<()> {
        self.cuda.lock().also_on(stream.clone())
    }

    /// Hands the objects back. GL's next commands follow CUDA's work.
    ///
    /// # Errors
    /// As for [`crate::Mapping::unmap`]. Away from the GL thread it is
    /// [`WrongThread`](crate::Error::WrongThread), and the mapping ends as if it were dropped.
    pub fn unmap(mut self) -> Result<()> {
        self.hand_back.get_mut()?.run()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // The stream may be gone by the time that the GL thread gets to this.
        if self.hand_back.get().is_err() {
            let ended = self.context.enter().and_then(|_current| self.cuda.lock().end(Signal::Now));
            log_failure("dropping a mapping", ended);
        }
    }
}

impl std::fmt::Debug for Mapping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mapping").finish_non_exhaustive()
    }
}
