//! Chooses the CUDA context and the transports.

use super::Interop;
use crate::{
    OpenGl, Result, Transport,
    cuda::{Context, Driver, Source},
    gl::Gl,
    registry::Registry,
    transport::Policy,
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
    source: Source,
    transport: Option<Transport>,
    forbid_staged: bool,
}

impl InteropBuilder {
    /// Uses your cudarc context. It must be on the GPU that draws, unless Staged is forced.
    ///
    /// cudarc orders the memory of one `CudaContext` value only against that value's streams, so
    /// pass yours if you have one.
    pub fn cuda_context(self, context: Arc<CudaContext>) -> Self {
        Self { source: Source::Cudarc(context), ..self }
    }

    /// Borrows a raw `CUcontext`, such as FFmpeg's, and never destroys it.
    ///
    /// # Safety
    /// The context outlives this builder, the `Interop`, and all that is made from either: handles,
    /// rings, and streams and memory from [`Interop::cuda`].
    pub unsafe fn borrow_cuda_context(self, context: *mut c_void) -> Self {
        Self { source: Source::Borrowed(context as usize), ..self }
    }

    /// Uses this transport or fails. Adopted objects cannot be Shared, and are then Registered.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport: Some(transport), ..self }
    }

    /// Fails where the only way would be through host memory.
    pub fn forbid_staged(self) -> Self {
        Self { forbid_staged: true, ..self }
    }

    /// See [`Interop::from_loader`].
    ///
    /// # Safety
    /// As there.
    ///
    /// # Errors
    /// As there, or if your CUDA context is on another GPU, or your choice of transport cannot work.
    pub unsafe fn build_from_loader(
        self,
        mut loader: impl FnMut(&CStr) -> *const c_void,
    ) -> Result<Interop> {
        // SAFETY: the caller's promise.
        let gl = unsafe { Gl::load(&mut loader) }?;
        let driver = Driver::start()?;
        let drawing = driver.gl_devices();
        let any_device = self.transport == Some(Transport::Staged);
        let candidates = drawing.as_deref().unwrap_or(&driver.devices).to_vec();
        let cuda = Context::new(driver, self.source, &candidates, any_device)?;
        let _current = cuda.enter()?;
        let drawing =
            drawing.map(|all| all.iter().find(|&it| *it == cuda.device).unwrap_or(&all[0]).clone());
        let policy = Policy { forced: self.transport, forbid_staged: self.forbid_staged, drawing };
        let graphics = OpenGl::new(gl, cuda.clone(), policy)?;
        let needed = self.transport.or(self.forbid_staged.then_some(Transport::Registered));
        needed.map_or(Ok(()), |transport| graphics.check(transport))?;
        Ok(Interop { registry: Registry::new(graphics, cuda) })
    }

    /// See [`Interop::from_glutin`].
    ///
    /// # Errors
    /// As for [`build_from_loader`](Self::build_from_loader).
    #[cfg(feature = "glutin")]
    pub fn build_from_glutin(self, display: &impl glutin::display::GlDisplay) -> Result<Interop> {
        // SAFETY: `GlDisplay` is sealed, and each of glutin's asks the window system.
        unsafe { self.build_from_loader(|name| display.get_proc_address(name)) }
    }
}
