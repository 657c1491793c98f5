//! Registered graphics resources.

use super::{Array, Context, Pyramid, Raw, Stream};
use crate::types::Result;
use gl_cuda_sys::{self as sys, CUgraphicsResource, CUresult};
use std::{ffi::c_void, sync::Arc};

pub(crate) struct Resource {
    context: Arc<Context>,
    raw: Raw<c_void>,
    map_flags: u32,
    /// Whoever maps or unmaps the resource updates this, so that `drop` knows whether to unmap.
    pub is_mapped: bool,
    /// False after `leave_mapped`.
    may_unmap: bool,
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
        Ok(Self { context: context.clone(), raw, map_flags, is_mapped: false, may_unmap: true })
    }

    pub fn gl_buffer(context: &Arc<Context>, name: u32) -> Result<Self> {
        let register = context.driver.sys.gl.cuGraphicsGLRegisterBuffer;
        // SAFETY: the pointer is valid, and the driver checks the name.
        unsafe {
            Self::register(context, "cuGraphicsGLRegisterBuffer", |out| register(out, name, 0))
        }
    }

    pub fn gl_image(context: &Arc<Context>, name: u32, target: u32, gather: bool) -> Result<Self> {
        let register = context.driver.sys.gl.cuGraphicsGLRegisterImage;
        let gather = if gather { sys::CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER } else { 0 };
        let flags = sys::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST | gather;
        // SAFETY: the pointer is valid, and the driver checks the name.
        unsafe {
            Self::register(context, "cuGraphicsGLRegisterImage", |out| {
                register(out, name, target, flags)
            })
        }
    }

    fn functions(&self) -> &sys::Graphics {
        &self.context.driver.sys.graphics
    }

    /// Keeps `drop` from unmapping it. If it is mapped, its registration then cannot be undone.
    pub fn leave_mapped(&mut self) {
        self.may_unmap = false;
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
        // A fault leaves the resource registered, so it is released then too.
        self.context.release(|| {
            let _relaxed = self.context.relax_capture_mode();
            if self.is_mapped && self.may_unmap {
                let default_stream = std::ptr::null_mut();
                // SAFETY: we own it. If this fails, unregistering does too, and reports that.
                _ = unsafe {
                    (self.functions().cuGraphicsUnmapResources)(
                        1,
                        &mut { self.raw.0 },
                        default_stream,
                    )
                };
            }
            // SAFETY: we own it.
            match unsafe { (self.functions().cuGraphicsUnregisterResource)(self.raw.0) } {
                // The GL context is gone, and has taken the object with it.
                CUresult::ERROR_INVALID_GRAPHICS_CONTEXT => Ok(()),
                // The driver frees the handle all the same.
                CUresult::ERROR_ALREADY_MAPPED if !self.may_unmap => Ok(()),
                code => self.context.check("cuGraphicsUnregisterResource", code),
            }
        });
    }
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
