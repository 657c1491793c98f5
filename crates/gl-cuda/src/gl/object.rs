//! Makes and deletes GL objects.

use super::{Gl, state::BUFFER};
use crate::{
    types::format::{Channel, Class},
    types::{Deadline, Error, Extent, Format, GlName, ImageShape, ObjectId, Result, Shape, Target},
};
use glow::{HasContext, NativeBuffer, NativeRenderbuffer, NativeTexture};
use std::{ptr::null, rc::Rc, time::Duration};

pub(super) const PERSISTENT_MAP: u32 =
    glow::MAP_READ_BIT | glow::MAP_WRITE_BIT | glow::MAP_PERSISTENT_BIT | glow::MAP_COHERENT_BIT;

/// An object that holds data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GlObject {
    Buffer(GlName),
    Texture(GlName, Target),
    Renderbuffer(GlName),
}

impl GlObject {
    pub fn name(self) -> GlName {
        let (Self::Buffer(name) | Self::Texture(name, _) | Self::Renderbuffer(name)) = self;
        name
    }

    pub fn id(self) -> ObjectId {
        match self {
            Self::Buffer(name) => ObjectId::Buffer(name),
            Self::Texture(name, _) => ObjectId::Texture(name),
            Self::Renderbuffer(name) => ObjectId::Renderbuffer(name),
        }
    }

    pub fn gl_target(self) -> u32 {
        match self {
            Self::Buffer(_) => BUFFER,
            Self::Texture(_, target) => target.gl_target(),
            Self::Renderbuffer(_) => glow::RENDERBUFFER,
        }
    }
}

/// Anything that [`Gl::delete`] can delete.
#[derive(Clone, Copy)]
pub(super) enum Garbage {
    Object(GlObject),
    Memory(u32),
    Semaphore(u32),
    Fence(glow::Fence),
}

/// Deletes a GL object when it drops, or as soon after as the context is current.
pub(crate) struct Owned<T> {
    gl: Rc<Gl>,
    pub raw: T,
    garbage: Option<Garbage>,
}

impl<T> Owned<T> {
    pub(super) fn new(gl: &Rc<Gl>, raw: T, garbage: Garbage) -> Self {
        Self { gl: gl.clone(), raw, garbage: Some(garbage) }
    }

    /// Leaves the object to the user.
    pub fn disown(mut self) {
        self.garbage = None;
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        let Some(garbage) = self.garbage else { return };
        if self.gl.identity.is_usable() {
            self.gl.delete(garbage);
        } else {
            self.gl.garbage.borrow_mut().push(garbage);
        }
    }
}

pub(crate) type Fence = Owned<glow::Fence>;

impl Fence {
    /// Whether GL passed the fence within `timeout`. A lost context has passed every fence.
    pub fn passed(&self, timeout: Duration) -> bool {
        let nanoseconds = timeout.as_nanos().try_into().unwrap_or(i32::MAX);
        let flush = glow::SYNC_FLUSH_COMMANDS_BIT;
        // SAFETY: the context is current, and the fence is alive.
        unsafe {
            self.gl.glow.client_wait_sync(self.raw, flush, nanoseconds) != glow::TIMEOUT_EXPIRED
        }
    }

    /// Whether GL passed the fence before `deadline`. GL may be waiting for CUDA, so this gives up
    /// with an error when CUDA's context ends.
    pub fn wait(&self, deadline: Deadline) -> Result<bool> {
        const SLICE: Duration = Duration::from_millis(20);
        loop {
            let left = deadline.left().unwrap_or(SLICE);
            if self.passed(left.min(SLICE)) {
                return Ok(true);
            }
            self.gl.identity.life.check()?;
            if left.is_zero() {
                return Ok(false);
            }
        }
    }
}

/// The error for a `glGen*` call, or its kin, that gave no name.
pub(super) fn no_name(reason: String) -> Error {
    Error::System { call: "making a GL object", reason }
}

impl Gl {
    pub fn fence(self: &Rc<Self>) -> Result<Fence> {
        // SAFETY: the context is current.
        let fence = unsafe { self.glow.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) };
        let fence = fence.map_err(no_name)?;
        Ok(Owned::new(self, fence, Garbage::Fence(fence)))
    }

    /// As `finish`, but it gives up with an error when CUDA's context ends.
    pub fn wait_until_idle(self: &Rc<Self>) -> Result<()> {
        self.fence()?.wait(Deadline::NEVER)?;
        Ok(())
    }

    /// A name with no storage yet.
    pub fn generate(self: &Rc<Self>, shape: &Shape, renderbuffer: bool) -> Result<Owned<GlObject>> {
        let object = match shape {
            Shape::Buffer(_) => self.generate_buffer()?,
            Shape::Image(_) if renderbuffer => self.generate_renderbuffer()?,
            Shape::Image(image) => self.generate_texture(image.target)?,
        };
        Ok(self.own(object))
    }

    pub(super) fn own(self: &Rc<Self>, object: GlObject) -> Owned<GlObject> {
        Owned::new(self, object, Garbage::Object(object))
    }

    pub(super) fn generate_buffer(&self) -> Result<GlObject> {
        // SAFETY: the context is current.
        let buffer = unsafe { self.glow.create_buffer() }.map_err(no_name)?;
        Ok(GlObject::Buffer(buffer.0))
    }

    pub(super) fn generate_texture(&self, target: Target) -> Result<GlObject> {
        // SAFETY: the context is current.
        let texture = unsafe { self.glow.create_texture() }.map_err(no_name)?;
        Ok(GlObject::Texture(texture.0, target))
    }

    pub(super) fn generate_renderbuffer(&self) -> Result<GlObject> {
        // SAFETY: the context is current.
        let renderbuffer = unsafe { self.glow.create_renderbuffer() }.map_err(no_name)?;
        Ok(GlObject::Renderbuffer(renderbuffer.0))
    }

    /// Gives a new object storage of GL's own, which is immutable if GL has such storage.
    pub fn allocate(&self, object: GlObject, shape: &Shape, mappable: bool) {
        let _bound = self.bind_object(object);
        let target = object.gl_target();
        // SAFETY: the context is current, and null means no initial data.
        unsafe {
            let Shape::Image(image) = shape else {
                let bytes = shape.bytes() as isize;
                let flags = glow::DYNAMIC_STORAGE_BIT | if mappable { PERSISTENT_MAP } else { 0 };
                // Immutable storage cannot be empty.
                return match self.buffer_storage.as_ref().filter(|_| bytes > 0) {
                    Some(storage) => (storage.BufferStorage)(target, bytes, null(), flags),
                    None => (self.core.BufferData)(target, bytes, null(), glow::DYNAMIC_COPY),
                };
            };
            let format = image.format.row().gl;
            let levels = image.level_count as i32;
            let [width, height, depth] = signed(image.size);
            if target == glow::RENDERBUFFER {
                self.glow.renderbuffer_storage(target, format, width, height);
            } else if image.target == Target::Tex1d {
                self.glow.tex_storage_1d(target, levels, format, width);
            } else if image.target.has_depth() {
                self.glow.tex_storage_3d(target, levels, format, width, height, depth);
            } else {
                self.glow.tex_storage_2d(target, levels, format, width, height);
            }
        }
    }

    /// Sets a new texture's filters and wrapping. With GL's defaults its opposite edges bleed into
    /// each other, and a format that cannot be filtered reads as black.
    pub fn set_sampling(&self, object: GlObject, shape: &Shape) {
        let GlObject::Texture(..) = object else { return };
        let _bound = self.bind_object(object);
        let image = shape.image();
        let (filter, mipmap_filter) = if self.can_filter(image.format) {
            (glow::LINEAR, glow::LINEAR_MIPMAP_LINEAR)
        } else {
            (glow::NEAREST, glow::NEAREST_MIPMAP_NEAREST)
        };
        for (name, value) in [
            (glow::TEXTURE_MIN_FILTER, if image.level_count > 1 { mipmap_filter } else { filter }),
            (glow::TEXTURE_MAG_FILTER, filter),
            (glow::TEXTURE_WRAP_S, glow::CLAMP_TO_EDGE),
            (glow::TEXTURE_WRAP_T, glow::CLAMP_TO_EDGE),
            (glow::TEXTURE_WRAP_R, glow::CLAMP_TO_EDGE),
        ] {
            // SAFETY: the context is current.
            unsafe { self.glow.tex_parameter_i32(object.gl_target(), name, value as i32) }
        }
    }

    pub(super) fn can_filter(&self, format: Format) -> bool {
        match (format.row().class, format.row().channel) {
            (Class::Uint | Class::Sint | Class::Stencil, _) => false,
            (Class::Depth, _) | (_, Channel::F32) => !self.is_es(),
            _ => true,
        }
    }

    /// Refuses an image that this context cannot make.
    pub fn check_limits(&self, shape: &ImageShape, renderbuffer: bool) -> Result<()> {
        let get = |name| self.integer(name) as u32;
        let side = get(match shape.target {
            _ if renderbuffer => glow::MAX_RENDERBUFFER_SIZE,
            Target::Rectangle if self.is_es() => return Err(self.lacks("make rectangle textures")),
            Target::Tex1d if self.is_es() => return Err(self.lacks("make 1D textures")),
            Target::Rectangle => glow::MAX_RECTANGLE_TEXTURE_SIZE,
            Target::Cube => glow::MAX_CUBE_MAP_TEXTURE_SIZE,
            Target::Tex3d => glow::MAX_3D_TEXTURE_SIZE,
            Target::Tex1d | Target::Tex2d | Target::Tex2dArray => glow::MAX_TEXTURE_SIZE,
        });
        let depth = match shape.target {
            Target::Tex3d => side,
            Target::Tex2dArray => get(glow::MAX_ARRAY_TEXTURE_LAYERS),
            _ => shape.size.depth,
        };
        let limit = Extent::from([side, side, depth]);
        let depth_like = matches!(shape.format.row().class, Class::Depth | Class::Stencil);
        let rule = match shape.target {
            Target::Tex3d if depth_like => "GL has no 3D depth or stencil textures".into(),
            _ if !shape.size.fits_in(limit) => format!("GL's limit is {limit}"),
            _ => return Ok(()),
        };
        Err(Error::InvalidSize { what: format!("a {shape}"), rule })
    }

    pub fn longest_texture_side(&self) -> u32 {
        self.integer(glow::MAX_TEXTURE_SIZE) as u32
    }

    /// The error for something that this GL cannot do. `needed` starts with a verb.
    pub fn lacks(&self, needed: impl Into<String>) -> Error {
        Error::UnsupportedGl { version: self.version.clone(), needed: needed.into() }
    }

    pub(super) fn delete(&self, garbage: Garbage) {
        let gl = &self.glow;
        // SAFETY: the context is current, and each object is deleted once.
        unsafe {
            match garbage {
                Garbage::Object(GlObject::Buffer(name)) => gl.delete_buffer(NativeBuffer(name)),
                Garbage::Object(GlObject::Texture(name, _)) => {
                    gl.delete_texture(NativeTexture(name))
                }
                Garbage::Object(GlObject::Renderbuffer(name)) => {
                    gl.delete_renderbuffer(NativeRenderbuffer(name))
                }
                Garbage::Fence(fence) => gl.delete_sync(fence),
                Garbage::Memory(name) => {
                    if let Ok(external) = &self.external {
                        external.delete_memory(name);
                    }
                }
                Garbage::Semaphore(name) => {
                    if let Ok(external) = &self.external {
                        external.delete_semaphore(name);
                    }
                }
            }
        }
    }
}

/// A size as GL takes it. It fits, as sizes have been checked against GL's limits or come from GL.
pub(super) fn signed(size: Extent) -> [i32; 3] {
    <[u32; 3]>::from(size).map(|side| side as i32)
}
