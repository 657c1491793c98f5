//! The entry point: one GL context joined to one CUDA context.

use super::{InteropBuilder, Mapping, Resources};
use crate::{
    backend::opengl::{OpenGl, Report},
    cuda::UserStream,
    hand_over::Mapper,
    registry::Registry,
    types::{ObjectInfo, Result},
};
use cudarc::driver::{CudaContext, CudaStream};
use std::{
    ffi::{CStr, c_void},
    rc::Rc,
    sync::Arc,
};

/// Shares the objects of one GL context, and of all contexts that share with it, with CUDA.
///
/// Every call needs one of those contexts current, and leaves GL's state and the thread's current CUDA
/// context as it found them. Handles keep what they need alive, so things may drop in any order.
///
/// Neither it nor its handles can go to another thread, as a GL context is current on only one. To
/// run CUDA on a worker, give it the CUDA end of a [ring](crate::ring).
///
/// ```no_run
/// # fn example() -> gl_cuda::Result<()> {
/// // With your GL context current:
/// let interop = gl_cuda::Interop::from_current()?;
/// println!("{}", interop.report());
/// # Ok(()) }
/// ```
pub struct Interop {
    mapper: Mapper<OpenGl>,
}

impl Interop {
    pub(super) fn new(backend: OpenGl) -> Self {
        Self { mapper: Mapper::new(Registry::new(backend)) }
    }

    pub(super) fn registry_core(&self) -> &Rc<Registry<OpenGl>> {
        &self.mapper.registry
    }

    /// For a CUDA context of your own, or a choice of transport.
    pub fn builder() -> InteropBuilder {
        InteropBuilder::default()
    }

    /// Joins the current GL context to the primary CUDA context of the GPU that draws it. It finds
    /// GL's functions through the context's own window system: EGL, GLX or WGL.
    ///
    /// # Errors
    /// If no GL context is current, it is too old, or CUDA does not start.
    pub fn from_current() -> Result<Self> {
        Self::builder().build_from_current()
    }

    /// As [`from_current`](Self::from_current), with a loader of your own.
    ///
    /// # Safety
    /// `loader` returns null, or the address of the named function for the current context.
    ///
    /// # Errors
    /// As there.
    pub unsafe fn from_loader(loader: impl FnMut(&CStr) -> *const c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::builder().build_from_loader(loader) }
    }

    /// As [`from_current`](Self::from_current), with glutin's loader.
    ///
    /// # Errors
    /// As there.
    #[cfg(feature = "glutin")]
    pub fn from_glutin(display: &impl glutin::display::GlDisplay) -> Result<Self> {
        Self::builder().build_from_glutin(display)
    }

    /// The CUDA context, for streams, modules and memory.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.registry_core().cuda().cudarc()
    }

    /// Hands objects to CUDA, in one hand-over however many they are.
    ///
    /// Work on `stream` follows all that GL was told to do so far. The host does not wait (except
    /// on Staged). `resources` is `&mut handle`, or a tuple, array or slice of those.
    ///
    /// # Errors
    /// If an adopted object was deleted or no longer fits its handle, a handle or the stream is of
    /// another context, the stream is capturing, or a kernel has faulted. GL then keeps the objects.
    pub fn map<R: Resources<Api = OpenGl>>(
        &self,
        stream: &Arc<CudaStream>,
        resources: R,
    ) -> Result<Mapping<'_, R>> {
        Mapping::new(&self.mapper, stream.into(), resources)
    }

    /// As [`map`](Self::map), on a `CUstream` or a `cudaStream_t` of another library. Null and
    /// CUDA's other special handles work too.
    ///
    /// # Safety
    /// The stream is alive until the objects have been handed back, and for as long as any clone of
    /// a view's cudarc stream is in use.
    ///
    /// # Errors
    /// As there.
    pub unsafe fn map_raw<R: Resources<Api = OpenGl>>(
        &self,
        stream: *mut c_void,
        resources: R,
    ) -> Result<Mapping<'_, R>> {
        // SAFETY: the caller's promise.
        Mapping::new(&self.mapper, unsafe { UserStream::from_raw(stream) }, resources)
    }

    /// Says what was chosen, and why the others were not. It tries each transport, so the first
    /// call can take as long as starting Vulkan does.
    pub fn report(&self) -> Report {
        self.registry_core().backend.report()
    }

    /// The [dynamic API](crate::dynamic) for the same contexts, with the same registry.
    pub fn dynamic(&self) -> crate::dynamic::Interop {
        crate::dynamic::Interop::new(self.registry_core().clone())
    }

    /// Lists every object, by kind and name.
    pub fn registry(&self) -> Vec<ObjectInfo> {
        self.registry_core().list()
    }
}

impl std::fmt::Debug for Interop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let registry = self.registry_core();
        write!(f, "Interop({:?}, {})", registry.backend.gl.renderer, registry.cuda().device)
    }
}
