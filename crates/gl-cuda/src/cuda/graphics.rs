//! Registered graphics resources.

use super::{Array, Context, Pyramid, Raw, Stream, orphans};
use crate::types::{Result, Thread};
use gl_cuda_sys::{self as sys, CUgraphicsResource, CUresult};
use std::{ffi::c_void, sync::Arc};

pub(crate) struct Resource {
    context: Arc<Context>,
    raw: Raw<c_void>,
    map_flags: u32,
    /// Whoever maps or unmaps the resource updates this, so that `drop` knows whether to unmap.
    pub is_mapped: bool,
    /// The thread that registered it, if it is an object of GL's.
    gl_thread: Option<Thread>,
}

impl Resource {
    /// # Safety
    /// On success, `register` has written a new resource of `context`.
    pub unsafe fn register(
        context: &Arc<Context>,
        call: &'static str,
        register: impl FnOnce(*mut CUgraphicsResource) -> CUresult,
    ) -> Result<Self> {
        let _relaxed = context.relax_capture_mode();
        let mut raw = Raw::NULL;
        context.check(call, register(&mut raw.0))?;
        let map_flags = sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE;
        Ok(Self { context: context.clone(), raw, map_flags, is_mapped: false, gl_thread: None })
    }

    /// # Safety
    /// As for `register`.
    unsafe fn register_gl(
        context: &Arc<Context>,
        call: &'static str,
        register: impl FnOnce(*mut CUgraphicsResource) -> CUresult,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let mut resource = unsafe { Self::register(context, call, register) }?;
        resource.gl_thread = Some(Thread::current());
        Ok(resource)
    }

    pub fn gl_buffer(context: &Arc<Context>, name: u32) -> Result<Self> {
        let register = context.driver.sys.gl.cuGraphicsGLRegisterBuffer;
        // SAFETY: the pointer is valid, and the driver checks the name.
        unsafe {
            Self::register_gl(context, "cuGraphicsGLRegisterBuffer", |out| register(out, name, 0))
        }
    }

    pub fn gl_image(context: &Arc<Context>, name: u32, target: u32, gather: bool) -> Result<Self> {
        let register = context.driver.sys.gl.cuGraphicsGLRegisterImage;
        let gather = if gather { sys::CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER } else { 0 };
        let flags = sys::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST | gather;
        // SAFETY: the pointer is valid, and the driver checks the name.
        unsafe {
            Self::register_gl(context, "cuGraphicsGLRegisterImage", |out| {
                register(out, name, target, flags)
            })
        }
    }

    fn functions(&self) -> &sys::Graphics {
        &self.context.driver.sys.graphics
    }

    /// Whether this thread has the GL context that a release needs, if it needs one.
    fn can_release(&self) -> Result<bool> {
        match self.gl_thread {
            None => Ok(true),
            Some(thread) if thread.is_current() => {
                Ok(self.context.gl_devices()?.contains(&self.context.device))
            }
            // A worker must not ask, since GL's driver may be shutting down for an exit.
            Some(_) => Ok(false),
        }
    }

    pub fn set_map_flags(&mut self, flags: u32) -> Result<()> {
        if self.map_flags != flags {
            // SAFETY: the resource is alive.
            let code =
                unsafe { (self.functions().cuGraphicsResourceSetMapFlags)(self.raw.0, flags) };
            self.context.check("cuGraphicsResourceSetMapFlags", code)?;
            self.map_flags = flags;
        }
        Ok(())
    }

    /// The address and size of a mapped buffer.
    pub fn pointer(&self) -> Result<(u64, usize)> {
        let (mut address, mut size) = (0, 0);
        let get = self.functions().cuGraphicsResourceGetMappedPointer;
        // SAFETY: the resource is alive, and the pointers valid.
        let code = unsafe { get(&mut address, &mut size, self.raw.0) };
        self.context.check("cuGraphicsResourceGetMappedPointer", code)?;
        Ok((address, size))
    }

    /// One level of one face of a mapped cube map.
    pub fn face(&self, face: u32, level: u32) -> Result<Array> {
        let mut raw = std::ptr::null_mut();
        let get = self.functions().cuGraphicsSubResourceGetMappedArray;
        // SAFETY: the resource is alive, and the pointer valid.
        let code = unsafe { get(&mut raw, self.raw.0, face, level) };
        self.context.check("cuGraphicsSubResourceGetMappedArray", code)?;
        Ok(Array(Raw(raw.cast())))
    }

    /// The levels of a mapped image.
    pub fn pyramid(&self) -> Result<Pyramid> {
        let mut raw = std::ptr::null_mut();
        let get = self.functions().cuGraphicsResourceGetMappedMipmappedArray;
        // SAFETY: the resource is alive, and the pointer valid.
        let code = unsafe { get(&mut raw, self.raw.0) };
        self.context.check("cuGraphicsResourceGetMappedMipmappedArray", code)?;
        Ok(Pyramid(Raw(raw.cast())))
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        // Unregistering calls into GL, which a fault may have blocked for good.
        if self.gl_thread.is_some() && self.context.life.check_gl().is_err() {
            return;
        }
        // Any other fault leaves the resource registered, so it is released then too.
        self.context.release(|| match self.can_release() {
            // SAFETY: we own it, and it is not used again.
            Ok(true) => unsafe { unregister(&self.context, self.raw, self.is_mapped) },
            // An orphan would keep the context alive, and no later call could release it.
            Err(error) if error.is_ending() => Err(error),
            // There is no GL context, or asking for one has failed. A later call tries again.
            no_or_error => {
                // SAFETY: we own it, and it is not used again.
                unsafe { orphans::add(&self.context, self.raw, self.is_mapped) };
                no_or_error.map(drop)
            }
        });
    }
}

/// # Safety
/// `raw` is a resource of `context`, and is not used again, even if this fails.
pub(super) unsafe fn unregister(
    context: &Context,
    mut raw: Raw<c_void>,
    is_mapped: bool,
) -> Result<()> {
    let functions = &context.driver.sys.graphics;
    let _relaxed = context.relax_capture_mode();
    if is_mapped {
        let default_stream = std::ptr::null_mut();
        // SAFETY: the caller's promise. If this fails, unregistering does too, and reports that.
        _ = unsafe { (functions.cuGraphicsUnmapResources)(1, &mut raw.0, default_stream) };
    }
    // SAFETY: the caller's promise.
    let code = unsafe { (functions.cuGraphicsUnregisterResource)(raw.0) };
    context.check("cuGraphicsUnregisterResource", code)
}

/// The resources of one batched map. It keeps its capacity from one use to the next.
#[derive(Default)]
pub(crate) struct ResourceList(Vec<Raw<c_void>>);

type BatchCall = unsafe extern "system" fn(u32, *mut CUgraphicsResource, sys::CUstream) -> CUresult;

impl ResourceList {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// # Safety
    /// The resource is alive at each `map` and `unmap` until the next `clear`.
    pub unsafe fn push(&mut self, resource: &Resource) {
        self.0.push(resource.raw);
    }

    pub fn map(&mut self, stream: Stream) -> Result<()> {
        let map = stream.context.driver.sys.graphics.cuGraphicsMapResources;
        self.call("cuGraphicsMapResources", map, stream)
    }

    pub fn unmap(&mut self, stream: Stream) -> Result<()> {
        let unmap = stream.context.driver.sys.graphics.cuGraphicsUnmapResources;
        self.call("cuGraphicsUnmapResources", unmap, stream)?;
        stream.context.life.note_unmap();
        Ok(())
    }

    fn call(&mut self, name: &'static str, function: BatchCall, stream: Stream) -> Result<()> {
        let _relaxed = stream.context.relax_capture_mode();
        let count = self.0.len() as u32;
        // SAFETY: the promise of `push`, and `Raw` is a plain pointer.
        let code = unsafe { function(count, self.0.as_mut_ptr().cast(), stream.raw.cast()) };
        stream.context.check(name, code)
    }
}
