//! Helper objects of our own. All of them can be used from any context of the share group.

use super::{
    Gl, GlObject, Plane,
    object::{Garbage, signed},
    state::BUFFER,
};
use crate::types::{Error, Extent, Format, GlName, ObjectId, Result, Target};
use glow::{HasContext, PixelUnpackData};
use std::{
    cell::{Cell, RefCell},
    mem::DropGuard,
    ops::Deref,
};

/// Enough for a frame that moves colour and depth in both directions.
const MOST_IMAGES: usize = 4;

/// Each is made at its first use, and kept from frame to frame.
#[derive(Default)]
pub(super) struct Scratch {
    /// At most one for each format, the least recently used first.
    images: RefCell<Vec<(GlObject, Plane)>>,
    /// With its size.
    buffer: Cell<Option<(GlName, usize)>>,
    sampler: Cell<Option<glow::Sampler>>,
    /// The error that tells that conditional rendering is not active, if this driver has one.
    pub refusal_when_unconditional: Cell<Option<u32>>,
    /// Whether a texture with an unsized format works in an image unit, once that has been tried.
    pub binds_unsized: Cell<Option<bool>>,
}

impl Scratch {
    pub fn delete(&self, gl: &Gl) {
        let images = self.images.take().into_iter().map(|(object, _)| object);
        for object in images.chain(self.buffer.take().map(|(name, _)| GlObject::Buffer(name))) {
            gl.delete(Garbage::Object(object));
        }
        if let Some(sampler) = self.sampler.take() {
            // SAFETY: the context is current.
            unsafe { gl.glow.delete_sampler(sampler) }
        }
    }
}

impl Gl {
    /// A 2D texture of this format, and of at least this size.
    pub(super) fn scratch_texture(&self, format: Format, size: Extent) -> Result<Plane> {
        let like = Plane::known(ObjectId::Framebuffer(None), glow::TEXTURE_2D, format, size);
        self.scratch_image(&like, |_| self.generate_texture(Target::Tex2d))
    }

    /// A renderbuffer with one sample, the internal format of `like`, and at least this size.
    pub(super) fn scratch_renderbuffer(&self, like: &Plane, size: Extent) -> Result<Plane> {
        let like = Plane { target: glow::RENDERBUFFER, size, multisampled: false, ..*like };
        self.scratch_image(&like, Self::generate_renderbuffer)
    }

    fn scratch_image(
        &self,
        like: &Plane,
        generate: impl FnOnce(&Self) -> Result<GlObject>,
    ) -> Result<Plane> {
        let mut images = self.scratch.images.borrow_mut();
        let is_like =
            |(_, kept): &(_, Plane)| (kept.target, kept.internal) == (like.target, like.internal);
        let oldest = (images.len() == MOST_IMAGES).then_some(0);
        let mut image =
            images.iter().position(is_like).or(oldest).map(|index| images.remove(index));
        let is_useless = |old: &mut (_, Plane)| !is_like(old) || !like.size.fits_in(old.1.size);
        if let Some((object, _)) = image.take_if(is_useless) {
            self.delete(Garbage::Object(object));
        }
        let (object, plane) = match image {
            Some(image) => image,
            None => {
                let object = generate(self)?;
                (object, self.allocate_like(object, like)?)
            }
        };
        images.push((object, plane));
        Ok(plane)
    }

    /// A 2D texture that lives as long as the guard.
    pub(super) fn temporary_texture(
        &self,
        format: Format,
        size: Extent,
    ) -> Result<impl Deref<Target = Plane>> {
        let object = self.generate_texture(Target::Tex2d)?;
        let plane = self.allocate_like(object, &Plane::own(object, format, size))?;
        Ok(DropGuard::new(plane, move |_| self.delete(Garbage::Object(object))))
    }

    /// One texel of zeroes in a mutable `GL_RGBA` texture, described as if it were RGBA8. It lives as
    /// long as the guard.
    pub(super) fn unsized_texel(&self) -> Result<impl Deref<Target = Plane>> {
        let object = self.generate_texture(Target::Tex2d)?;
        let _bound = self.bind_object(object);
        let _pixels = self.plain_pixels(glow::PIXEL_UNPACK_BUFFER, None);
        let (target, format, ty) = (object.gl_target(), glow::RGBA, glow::UNSIGNED_BYTE);
        let zeroes = PixelUnpackData::Slice(Some(&[0; 4]));
        // SAFETY: the context is current, and the texel fills the slice exactly.
        unsafe { self.glow.tex_image_2d(target, 0, format as i32, 1, 1, 0, format, ty, zeroes) };
        let plane = Plane::own(object, Format::Rgba8, [1, 1].into());
        Ok(DropGuard::new(plane, move |_| self.delete(Garbage::Object(object))))
    }

    /// Gives a new image its storage, or deletes it if there is no room.
    fn allocate_like(&self, object: GlObject, like: &Plane) -> Result<Plane> {
        let owner = DropGuard::new(object, |object| self.delete(Garbage::Object(object)));
        let _bound = self.bind_object(object);
        let Plane { target, internal, size, .. } = *like;
        let [width, height, _] = signed(size);
        let gl = &self.glow;
        // SAFETY: the context is current.
        let allocate = || unsafe {
            if target == glow::RENDERBUFFER {
                return gl.renderbuffer_storage(target, internal, width, height);
            }
            gl.tex_storage_2d(target, 1, internal, width, height);
            for filter in [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER] {
                gl.tex_parameter_i32(target, filter, glow::NEAREST as i32);
            }
        };
        self.unless_out_of_memory("making a scratch image", allocate)?;
        DropGuard::dismiss(owner);
        Ok(Plane { object: object.id(), level: 0, layer: 0, ..*like })
    }

    /// A buffer of at least this size.
    pub(super) fn scratch_buffer(&self, bytes: usize) -> Result<GlName> {
        let name = match self.scratch.buffer.get() {
            Some((name, size)) if size >= bytes => return Ok(name),
            Some((name, _)) => name,
            None => self.generate_buffer()?.name(),
        };
        self.scratch.buffer.set(Some((name, 0)));
        let _bound = self.bind(BUFFER, Some(name));
        // SAFETY: the context is current, and null means no initial data.
        self.unless_out_of_memory("making a scratch buffer", || unsafe {
            (self.core.BufferData)(BUFFER, bytes as isize, std::ptr::null(), glow::DYNAMIC_COPY)
        })?;
        self.scratch.buffer.set(Some((name, bytes)));
        Ok(name)
    }

    /// An object with no storage must not be kept, or every later copy would fail too.
    fn unless_out_of_memory(&self, call: &'static str, allocate: impl FnOnce()) -> Result<()> {
        let _users_error = self.keep_users_error();
        let allocated = self.checked(call, || {
            allocate();
            Ok(())
        });
        if matches!(allocated, Err(Error::OutOfMemory { .. })) { allocated } else { Ok(()) }
    }

    /// A sampler that reads the nearest texel, with this minifying filter.
    pub(super) fn scratch_sampler(&self, min_filter: u32) -> Option<glow::Sampler> {
        let gl = &self.glow;
        // SAFETY: the context is current.
        unsafe {
            let set = |sampler, name, value| gl.sampler_parameter_i32(sampler, name, value as i32);
            let sampler = self.scratch.sampler.get().or_else(|| {
                let sampler = gl.create_sampler().ok()?;
                set(sampler, glow::TEXTURE_MAG_FILTER, glow::NEAREST);
                // A rectangle texture is incomplete under the default, which repeats.
                set(sampler, glow::TEXTURE_WRAP_S, glow::CLAMP_TO_EDGE);
                set(sampler, glow::TEXTURE_WRAP_T, glow::CLAMP_TO_EDGE);
                Some(sampler)
            })?;
            self.scratch.sampler.set(Some(sampler));
            set(sampler, glow::TEXTURE_MIN_FILTER, min_filter);
            Some(sampler)
        }
    }
}
