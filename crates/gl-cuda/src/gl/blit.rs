//! Framebuffers of our own, for images that GL can only blit or read through one.

use super::{
    Gl, GlObject, Plane,
    object::{Garbage, no_name, signed},
    plane::{face_target, is_layered},
};
use crate::{
    types::format::Class,
    types::{Error, Extent, Format, GlName, Result, Target},
};
use glow::{DRAW_FRAMEBUFFER, HasContext, NativeRenderbuffer, NativeTexture, READ_FRAMEBUFFER};
use scopeguard::guard;
use std::cell::Cell;

/// An image of ours, which is used again while its format and size suit.
#[derive(Clone, Copy)]
pub(super) struct KeptImage {
    object: GlObject,
    internal: u32,
    size: Extent,
}

type ScratchImage = Cell<Option<KeptImage>>;

#[derive(Clone, Copy)]
enum ImageKind {
    Texture,
    Renderbuffer,
}

/// Small helper objects, each made at its first use and kept from frame to frame.
#[derive(Default)]
pub(super) struct Scratch {
    /// Stands between a buffer and an image that GL can only blit to.
    pub upload: ScratchImage,
    /// Takes the resolved texels of a multisampled image.
    pub resolve: ScratchImage,
    /// Shows whether blits arrive.
    pub blit_test: ScratchImage,
    /// A buffer of one byte.
    pub byte: Cell<Option<GlName>>,
    /// An occlusion query that has ended.
    pub query: Cell<Option<glow::Query>>,
    /// The error that tells that conditional rendering is not active, if this driver has one.
    pub refusal_when_unconditional: Cell<Option<u32>>,
    /// A framebuffer that has nothing attached between calls.
    framebuffer: Cell<Option<glow::Framebuffer>>,
}

impl Scratch {
    pub fn delete(&self, gl: &Gl) {
        let images = [&self.upload, &self.resolve, &self.blit_test];
        let images = images.into_iter().filter_map(|image| Some(image.take()?.object));
        for object in images.chain(self.byte.take().map(GlObject::Buffer)) {
            gl.delete(Garbage::Object(object));
        }
        // SAFETY: the context is current.
        unsafe {
            if let Some(query) = self.query.take() {
                gl.glow.delete_query(query);
            }
            if let Some(framebuffer) = self.framebuffer.take() {
                gl.glow.delete_framebuffer(framebuffer);
            }
        }
    }
}

impl Gl {
    /// Binds our framebuffer until the guard drops. The caller detaches whatever it attaches.
    pub(super) fn bind_empty_framebuffer(&self, binding: u32) -> Result<impl Sized> {
        let framebuffer = match self.scratch.framebuffer.get() {
            Some(framebuffer) => framebuffer,
            // SAFETY: the context is current.
            None => unsafe { self.glow.create_framebuffer() }.map_err(no_name)?,
        };
        self.scratch.framebuffer.set(Some(framebuffer));
        Ok(self.bind(binding, Some(framebuffer.0)))
    }

    /// A texture with the size and format of `like`.
    pub(super) fn scratch_texture(&self, kept: &ScratchImage, like: &Plane) -> Result<Plane> {
        self.scratch_image(kept, like, ImageKind::Texture)
    }

    /// A single-sampled renderbuffer with the size and format of `like`.
    pub(super) fn scratch_renderbuffer(&self, kept: &ScratchImage, like: &Plane) -> Result<Plane> {
        self.scratch_image(kept, like, ImageKind::Renderbuffer)
    }

    fn scratch_image(&self, kept: &ScratchImage, like: &Plane, kind: ImageKind) -> Result<Plane> {
        let image = match kept.get() {
            Some(image) if image.internal == like.internal && image.size == like.size => image,
            _ => {
                if let Some(old) = kept.take() {
                    self.delete(Garbage::Object(old.object));
                }
                self.create_scratch_image(like, kind)?
            }
        };
        kept.set(Some(image));
        Ok(Plane {
            object: image.object.id(),
            target: image.object.gl_target(),
            level: 0,
            layer: 0,
            multisampled: false,
            ..*like
        })
    }

    fn create_scratch_image(&self, like: &Plane, kind: ImageKind) -> Result<KeptImage> {
        let object = match kind {
            ImageKind::Texture => self.generate_texture(Target::Tex2d)?,
            ImageKind::Renderbuffer => self.generate_renderbuffer()?,
        };
        let _bound = self.bind_object(object);
        let target = object.gl_target();
        let Plane { internal, size, .. } = *like;
        let [width, height, _] = signed(size);
        // SAFETY: the context is current.
        let allocate = || unsafe {
            match kind {
                ImageKind::Texture => self.glow.tex_storage_2d(target, 1, internal, width, height),
                ImageKind::Renderbuffer => {
                    self.glow.renderbuffer_storage(target, internal, width, height)
                }
            }
            Ok(())
        };
        let _users_error = self.keep_users_error();
        // An image with no storage must not be kept, or every later copy would fail too.
        if let Err(error @ Error::OutOfMemory { .. }) =
            self.checked("making a scratch image", allocate)
        {
            self.delete(Garbage::Object(object));
            return Err(error);
        }
        Ok(KeptImage { object, internal, size })
    }

    /// Copies `size` texels from the origin of a layer of `from`, to `to` at row `row`.
    pub(super) fn blit(
        &self,
        (from, layer): (&Plane, u32),
        to: &Plane,
        format: Format,
        size: Extent,
        row: u32,
    ) -> Result<()> {
        self.require_blits(if from.multisampled { from.object } else { to.object })?;
        self.blit_unchecked((from, layer), to, format, size, row)
    }

    /// As `blit`, but conditional rendering may discard it.
    pub(super) fn blit_unchecked(
        &self,
        (from, layer): (&Plane, u32),
        to: &Plane,
        format: Format,
        size: Extent,
        row: u32,
    ) -> Result<()> {
        let _plain = self.plain_framebuffer();
        let _source = self.attach(READ_FRAMEBUFFER, from, layer, format)?;
        let _destination = self.attach(DRAW_FRAMEBUFFER, to, 0, format)?;
        if to.name().is_none() && self.is_es() && self.integer(glow::SAMPLE_BUFFERS) != 0 {
            return Err(self.lacks("write to a multisampled window; draw a texture instead"));
        }
        let [width, height, _] = signed(size);
        let y = row as i32;
        let mask = blit_mask(format);
        // SAFETY: the context is current.
        unsafe {
            self.glow.blit_framebuffer(
                0,
                0,
                width,
                height,
                0,
                y,
                width,
                y + height,
                mask,
                glow::NEAREST,
            )
        };
        Ok(())
    }

    /// Binds a framebuffer that shows one layer of `plane`, and lives as long as the guard.
    pub(super) fn attach(
        &self,
        binding: u32,
        plane: &Plane,
        layer: u32,
        format: Format,
    ) -> Result<impl Sized> {
        let gl = &self.glow;
        let Some(name) = plane.name() else { return Ok((self.bind(binding, None), None)) };
        let point = attachment_point(format);
        let level = plane.level as i32;
        // SAFETY: the context is current.
        let guards = unsafe {
            let framebuffer = gl.create_framebuffer().map_err(no_name)?;
            let owner = guard(framebuffer, |framebuffer| gl.delete_framebuffer(framebuffer));
            // A tuple drops from the left, so the framebuffer is unbound before it is deleted.
            let guards = (self.bind(binding, Some(framebuffer.0)), Some(owner));
            let texture = Some(NativeTexture(name));
            match face_target(plane.target, layer) {
                target @ glow::RENDERBUFFER => gl.framebuffer_renderbuffer(
                    binding,
                    point,
                    target,
                    Some(NativeRenderbuffer(name)),
                ),
                target if is_layered(target) => {
                    gl.framebuffer_texture_layer(binding, point, texture, level, layer as i32)
                }
                target => gl.framebuffer_texture_2d(binding, point, target, texture, level),
            }
            if point != glow::COLOR_ATTACHMENT0 {
                // Before GL 4.1, a framebuffer that selects a missing buffer is incomplete.
                let read = self.bind(READ_FRAMEBUFFER, Some(framebuffer.0));
                let draw = self.bind(DRAW_FRAMEBUFFER, Some(framebuffer.0));
                gl.read_buffer(glow::NONE);
                gl.draw_buffers(&[glow::NONE]);
                drop(read);
                drop(draw);
            }
            guards
        };
        if !self.is_complete(binding) {
            return Err(self.lacks(format!(
                "render to {}, so {} cannot be copied; use a format with 1, 2 or 4 channels that it \
                 can render to",
                plane.format_name(),
                plane.object
            )));
        }
        Ok(guards)
    }
}

pub(super) fn attachment_point(format: Format) -> u32 {
    match format.row().class {
        Class::Depth => glow::DEPTH_ATTACHMENT,
        Class::Stencil => glow::STENCIL_ATTACHMENT,
        _ => glow::COLOR_ATTACHMENT0,
    }
}

fn blit_mask(format: Format) -> u32 {
    match format.row().class {
        Class::Depth => glow::DEPTH_BUFFER_BIT,
        Class::Stencil => glow::STENCIL_BUFFER_BIT,
        _ => glow::COLOR_BUFFER_BIT,
    }
}
