//! Chooses the CUDA context and the transports.

use super::Interop;
use crate::{
    backend::opengl::{OpenGl, Policy},
    cuda::ContextSource,
    gl::WindowSystem,
    types::{Result, Transport},
};
use cudarc::driver::CudaContext;
use std::{
    ffi::{CStr, c_void},
    sync::Arc,
};

/// Makes an [`Interop`] with other than the defaults.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct InteropBuilder {
    source: ContextSource,
    policy: Policy,
}

impl InteropBuilder {
    /// Uses your cudarc context. It must be on the GPU that draws, unless Staged is forced.
    ///
    /// cudarc orders the memory of one `CudaContext` value only against that value's streams, so
    /// pass yours if you have one.
    pub fn cuda_context(self, context: Arc<CudaContext>) -> Self {
        Self { source: ContextSource::Cudarc(context), ..self }
    }

    /// Borrows a raw `CUcontext`, such as FFmpeg's, and never destroys it.
    ///
    /// # Safety
    /// The context outlives this builder, the `Interop`, and all that is made from either: handles,
    /// rings, and streams and memory from [`Interop::cuda`].
    pub unsafe fn borrow_cuda_context(self, context: *mut c_void) -> Self {
        Self { source: ContextSource::Borrowed(context as usize), ..self }
    }

    /// Uses this transport or fails. An adopted object that CUDA can register as it is has no need
    /// of Shared, and is then Registered.
    pub fn transport(self, transport: Transport) -> Self {
        Self { policy: Policy { forced: Some(transport), ..self.policy }, ..self }
    }

    /// Fails where the only way would be through host memory.
    pub fn forbid_staged(self) -> Self {
        Self { policy: Policy { forbid_staged: true, ..self.policy }, ..self }
    }

    /// See [`Interop::from_current`].
    ///
    /// # Errors
    /// As there, or if your CUDA context is on another GPU, or your choice of transport cannot work.
    pub fn build_from_current(self) -> Result<Interop> {
        let window_system = WindowSystem::current()?;
        // SAFETY: this is the current context's own loader.
        unsafe { self.build_from_loader(|name| window_system.function(name)) }
    }

    /// See [`Interop::from_loader`].
    ///
    /// # Safety
    /// As there.
    ///
    /// # Errors
    /// As for [`build_from_current`](Self::build_from_current).
    pub unsafe fn build_from_loader(
        self,
        mut loader: impl FnMut(&CStr) -> *const c_void,
    ) -> Result<Interop> {
        // SAFETY: the caller's promise.
        unsafe { OpenGl::new(&mut loader, self.source, self.policy) }.map(Interop::new)
    }

    /// See [`Interop::from_glutin`].
    ///
    /// # Errors
    /// As for [`build_from_current`](Self::build_from_current).
    #[cfg(feature = "glutin")]
    pub fn build_from_glutin(self, display: &impl glutin::display::GlDisplay) -> Result<Interop> {
        // SAFETY: `GlDisplay` is sealed, and each of glutin's asks the window system.
        unsafe { self.build_from_loader(|name| display.get_proc_address(name)) }
    }
}
