//! Registration and the map family. A map copies the object out of GL, and an unmap copies it back.

use crate::{
    array::{Layout, Pyramid},
    gl::{self, Gl, Info, Object},
    memory::Bytes,
    state::{Handle, Outcome, Sim, crash, ensure},
};
use cudarc::driver::sys::{CUDA_ARRAY3D_DESCRIPTOR, CUDA_ARRAY3D_SURFACE_LDST};
use gl_cuda_sys::{self as sys, CUresult};
use std::rc::Rc;

const INVALID: CUresult = CUresult::ERROR_INVALID_VALUE;

/// An object of a graphics API.
pub trait Source {
    /// Whether this thread can reach it.
    fn check(&self) -> Outcome;
    /// Whether its storage can be mapped.
    fn check_storage(&self) -> Outcome {
        Ok(())
    }
    /// Copies all of it to `memory`, or from it.
    fn transfer(&self, memory: &Bytes, from_graphics: bool);
}

pub struct Resource {
    source: Box<dyn Source>,
    /// As it was at registration.
    info: Info,
    flags: u32,
    /// The memory, and its address or its pyramid.
    mapped: Option<(Rc<Bytes>, u64)>,
    /// The last map's memory, kept so that the next cannot have its address.
    previous: Option<Rc<Bytes>>,
    layers: Vec<Handle>,
}

struct GlSource {
    context: usize,
    object: Object,
    bytes: usize,
    usage: i64,
}

impl Source for GlSource {
    fn check(&self) -> Outcome {
        gl::current_context().map(drop).ok_or(CUresult::ERROR_INVALID_GRAPHICS_CONTEXT)
    }

    /// A new usage hint can move a buffer to host memory, where the real driver fails to map it.
    fn check_storage(&self) -> Outcome {
        let gl = Gl::current().filter(|_| gl::current_context() == Some(self.context));
        let usage = gl.map_or(0, |gl| gl.usage(self.object));
        ensure(usage == 0 || usage == self.usage, CUresult::ERROR_OUT_OF_MEMORY)
    }

    /// An object that was resized, deleted or is out of reach still maps, and carries nothing. Nor
    /// does a view of a later layer, for which the real driver reaches layer 0.
    fn transfer(&self, memory: &Bytes, from_graphics: bool) {
        if let Some(gl) = Gl::current().filter(|_| gl::current_context() == Some(self.context))
            && let Some(info) = gl.describe(self.object).filter(|now| now.bytes() == self.bytes)
            && !gl.skips_layers(self.object)
        {
            // SAFETY: the object was just described, and the memory has its size.
            unsafe { gl.transfer(self.object, &info, memory.start, from_graphics) }
        }
    }
}

impl Sim {
    /// The GL of a context that "NVIDIA's driver" draws.
    fn own_gl(&self, without_context: CUresult) -> Outcome<&'static Gl> {
        gl::current_context().ok_or(without_context)?;
        ensure(!self.settings.refuse_gl, CUresult::ERROR_INVALID_GRAPHICS_CONTEXT)?;
        Gl::current()
            .filter(|_| self.settings.gl_device >= 0)
            .ok_or(CUresult::ERROR_OPERATING_SYSTEM)
    }

    pub fn add_resource(
        &mut self,
        source: Box<dyn Source>,
        mut info: Info,
        flags: u32,
    ) -> Outcome<Handle> {
        let surface = flags & sys::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST != 0;
        match &mut info {
            Info::Buffer(_) => ensure(!surface, INVALID)?,
            Info::Image(image) if surface => {
                image.layout.descriptor.Flags |= CUDA_ARRAY3D_SURFACE_LDST
            }
            Info::Image(_) => {}
        }
        Ok(self.resources.add(Resource {
            source,
            info,
            flags: flags & 3,
            mapped: None,
            previous: None,
            layers: Vec::new(),
        }))
    }

    fn register(&mut self, object: Object, name: u32, flags: u32) -> Outcome<Handle> {
        let gl = self.own_gl(INVALID)?;
        ensure(name != 0, INVALID)?;
        ensure(gl.exists(object), CUresult::ERROR_INVALID_HANDLE)?;
        let info = match (gl.describe(object), object) {
            (Some(Info::Image(image)), _) if !image.registers => Err(INVALID),
            (Some(info), _) => Ok(info),
            (None, Object::Buffer(_)) => Err(CUresult::ERROR_OUT_OF_MEMORY),
            (None, _) => Err(INVALID),
        }?;
        let context = gl::current_context().unwrap_or_default();
        let source = GlSource { context, object, bytes: info.bytes(), usage: gl.usage(object) };
        self.add_resource(Box::new(source), info, flags)
    }

    /// Checks that each resource of a batch is listed once, and is `mapped` or not.
    fn check_batch(&mut self, batch: &[Handle], mapped: bool, otherwise: CUresult) -> Outcome {
        ensure(!batch.is_empty(), INVALID)?;
        let mut seen = std::collections::BTreeSet::new();
        batch.iter().try_for_each(|&handle| {
            let resource = self.resources.get(handle)?;
            ensure(resource.mapped.is_some() == mapped && seen.insert(handle), otherwise)?;
            resource.source.check()
        })
    }

    fn map(&mut self, handle: Handle) -> Outcome {
        let resource = self.resources.get(handle)?;
        let memory = Bytes::poisoned(resource.info.bytes())?;
        if resource.flags != sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD {
            resource.source.transfer(&memory, true);
        }
        let reach = match resource.info {
            Info::Buffer(_) => self.expose(memory.clone()),
            Info::Image(image) => self.pyramids.add(Pyramid {
                layout: image.layout,
                memory: memory.clone(),
                offset: 0,
            }) as u64,
        };
        self.resources.get(handle).map(|resource| resource.mapped = Some((memory, reach)))
    }

    fn unmap(&mut self, handle: Handle, keep_changes: bool) -> Outcome {
        let resource = self.resources.get(handle)?;
        let Some((memory, reach)) = resource.mapped.take() else { return Ok(()) };
        if keep_changes && resource.flags != sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY {
            resource.source.transfer(&memory, false);
        }
        resource.previous = Some(memory);
        resource.layers.drain(..).for_each(|layer| drop(self.pyramids.remove(layer)));
        match resource.info {
            Info::Buffer(_) => drop(self.allocations.remove(&reach)),
            Info::Image(_) => drop(self.pyramids.remove(reach as Handle)?),
        }
        Ok(())
    }

    /// An array of one layer, which lasts until the unmap.
    fn layer(
        &mut self,
        resource: Handle,
        pyramid: Handle,
        layer: usize,
        level: usize,
    ) -> Outcome<Handle> {
        let Pyramid { layout, memory, .. } = self.pyramids.get(pyramid)?;
        let [Width, Height, layers] = layout.size(level);
        let flat = Layout {
            descriptor: CUDA_ARRAY3D_DESCRIPTOR {
                Width,
                Height,
                Depth: 0,
                Flags: 0,
                ..layout.descriptor
            },
            levels: 1,
        };
        let part = Pyramid {
            layout: flat,
            memory: memory.clone(),
            offset: layout.offset(level) + layer * flat.bytes(),
        };
        ensure(layer < layers, INVALID)?;
        let part = self.pyramids.add(part);
        self.resources.get(resource)?.layers.push(part);
        self.level_handle(part, 0)
    }

    fn mapped(&mut self, handle: Handle) -> Outcome<(Info, u64)> {
        let resource = self.resources.get(handle)?;
        Ok((resource.info, resource.mapped.as_ref().ok_or(CUresult::ERROR_NOT_MAPPED)?.1))
    }

    /// Answers `cuGLGetDevices` and its Direct3D twin.
    ///
    /// # Safety
    /// The pointers are valid, the second for `capacity` devices.
    pub unsafe fn list_drawing_device(&self, count: *mut u32, devices: *mut i32, capacity: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            *count = 1;
            if capacity > 0 {
                *devices = self.settings.gl_device;
            }
        }
    }
}

driver! { sim;
    Nothing fn cuGLGetDevices_v2(count: *mut u32, devices: *mut i32, capacity: u32, _list: u32) {
        sim.own_gl(CUresult::ERROR_INVALID_GRAPHICS_CONTEXT).map(|_| sim.list_drawing_device(count, devices, capacity))
    }
    Context fn cuGraphicsGLRegisterBuffer(out: *mut Handle, name: u32, flags: u32) {
        sim.register(Object::Buffer(name), name, flags).map(|resource| *out = resource)
    }
    Context fn cuGraphicsGLRegisterImage(out: *mut Handle, name: u32, target: u32, flags: u32) {
        let object = if target == glow::RENDERBUFFER { Object::Renderbuffer(name) } else { Object::Texture(name) };
        sim.register(object, name, flags).map(|resource| *out = resource)
    }
    Release fn cuGraphicsUnregisterResource(handle: Handle) {
        let resource = sim.resources.get(handle)?;
        let allowed = ensure(resource.mapped.is_none(), CUresult::ERROR_ALREADY_MAPPED).and(resource.source.check());
        // The real driver frees the handle even when it refuses. What stood behind it leaks.
        sim.abandoned += usize::from(allowed.is_err());
        sim.unmap(handle, false)?;
        sim.resources.remove(handle).and(allowed)
    }
    Context fn cuGraphicsResourceSetMapFlags_v2(handle: Handle, flags: u32) {
        let resource = sim.resources.get(handle)?;
        ensure(resource.mapped.is_none(), CUresult::ERROR_ALREADY_MAPPED).map(|()| resource.flags = flags)
    }
    Context fn cuGraphicsMapResources(count: u32, list: *const Handle, stream: Handle) {
        let batch = std::slice::from_raw_parts(list, count as usize);
        sim.live_stream(stream)?;
        sim.check_batch(batch, false, CUresult::ERROR_ALREADY_MAPPED)?;
        batch.iter().try_for_each(|&handle| sim.resources.get(handle)?.source.check_storage())?;
        sim.maps += 1;
        batch.iter().try_for_each(|&handle| sim.map(handle))
    }
    Context fn cuGraphicsUnmapResources(count: u32, list: *const Handle, stream: Handle) {
        let batch = std::slice::from_raw_parts(list, count as usize);
        let stream = sim.live_stream(stream)?;
        let checked = sim.check_batch(batch, true, CUresult::ERROR_NOT_MAPPED);
        if checked == Err(CUresult::ERROR_INVALID_GRAPHICS_CONTEXT) {
            crash("an unmap with no GL context current, which makes a later context hang");
        }
        checked?;
        sim.run_to((stream, u64::MAX));
        let context = sim.context()?;
        context.blocks_gl |= context.fault.is_some();
        batch.iter().try_for_each(|&handle| sim.unmap(handle, true))
    }
    Context fn cuGraphicsResourceGetMappedPointer_v2(address: *mut u64, size: *mut usize, handle: Handle) {
        let (Info::Buffer(bytes), start) = sim.mapped(handle)? else { return Err(CUresult::ERROR_NOT_MAPPED_AS_POINTER) };
        (*address, *size) = (start, bytes);
        Ok(())
    }
    Context fn cuGraphicsResourceGetMappedMipmappedArray(out: *mut Handle, handle: Handle) {
        let (Info::Image(_), pyramid) = sim.mapped(handle)? else { return Err(CUresult::ERROR_NOT_MAPPED_AS_ARRAY) };
        *out = pyramid as Handle;
        Ok(())
    }
    Context fn cuGraphicsSubResourceGetMappedArray(out: *mut Handle, handle: Handle, layer: u32, level: u32) {
        let (Info::Image(image), pyramid) = sim.mapped(handle)? else { return Err(CUresult::ERROR_NOT_MAPPED_AS_ARRAY) };
        let index = (level as usize).checked_sub(image.base_level).filter(|&it| it < image.layout.levels).ok_or(INVALID)?;
        if image.layout.is_layered() {
            return sim.layer(handle, pyramid as Handle, layer as usize, index).map(|array| *out = array);
        }
        ensure(layer == 0, INVALID)?;
        sim.level_handle(pyramid as Handle, index).map(|array| *out = array)
    }
}
