//! The entry point: one GL context joined to one CUDA context.

mod builder;
mod report;

pub use builder::InteropBuilder;
pub use report::Report;

use crate::{Mapping, ObjectInfo, OpenGl, Resources, Result, registry::Registry};
use cudarc::driver::{CudaContext, CudaStream};
use std::{
    ffi::{CStr, c_void},
    rc::Rc,
    sync::Arc,
};

/// Shares the objects of one GL context with CUDA.
///
/// Every call needs that context current, and leaves GL's state and the thread's current CUDA
/// context as it found them. Handles keep what they need alive, so things may drop in any order.
///
/// Neither it nor its handles can go to another thread, as a GL context is current on only one. To
/// run CUDA on a worker, give it the CUDA end of a [ring](crate::ring).
///
/// ```no_run
/// # fn example(get_proc_address: impl Fn(&std::ffi::CStr) -> *const std::ffi::c_void) -> gl_cuda::Result<()> {
/// // SAFETY: a GL context is current, and this is its loader.
/// let interop = unsafe { gl_cuda::Interop::from_loader(get_proc_address) }?;
/// println!("{}", interop.report());
/// # Ok(()) }
/// ```
pub struct Interop {
    pub(crate) registry: Rc<Registry<OpenGl>>,
}

impl Interop {
    /// For a CUDA context of your own, or a choice of transport.
    pub fn builder() -> InteropBuilder {
        InteropBuilder::default()
    }

    /// Joins the current GL context to the primary CUDA context of the GPU that draws it.
    ///
    /// # Safety
    /// `loader` returns null, or the address of the named function for the current context.
    ///
    /// # Errors
    /// If no GL context is current, it is too old, or CUDA does not start.
    pub unsafe fn from_loader(loader: impl FnMut(&CStr) -> *const c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::builder().build_from_loader(loader) }
    }

    /// As [`from_loader`](Self::from_loader), with glutin's loader.
    ///
    /// # Errors
    /// As there.
    #[cfg(feature = "glutin")]
    pub fn from_glutin(display: &impl glutin::display::GlDisplay) -> Result<Self> {
        Self::builder().build_from_glutin(display)
    }

    /// The CUDA context, for streams, modules and memory.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.registry.cuda.cudarc()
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
        Mapping::new(&self.registry, stream, resources)
    }

    /// Lists every object, by kind and name.
    pub fn registry(&self) -> Vec<ObjectInfo> {
        self.registry.list()
    }
}

impl std::fmt::Debug for Interop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Interop({:?}, {})",
            self.registry.graphics.gl.renderer, self.registry.cuda.device
        )
    }
}
