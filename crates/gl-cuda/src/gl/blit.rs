//! Framebuffers of our own, for images that GL can only blit or read through one.

use super::{
    Gl, GlObject, Plane,
    object::{Garbage, no_name, signed},
    plane::{face_target, is_layered},
};
use crate::{
    types::format::Class,
    types::{Extent, Format, GlName, ImageShape, Result, Shape},
};
use glow::{DRAW_FRAMEBUFFER, HasContext, NativeRenderbuffer, NativeTexture, READ_FRAMEBUFFER};
use scopeguard::guard;
use std::cell::Cell;

/// An image of ours, with its internal format and its size.
type ScratchImage = Cell<Option<(GlObject, u32, Extent)>>;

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
    /// A framebuffer that has nothing attached between calls.
    framebuffer: Cell<Option<glow::Framebuffer>>,
}

impl Scratch {
    pub fn delete(&self, gl: &Gl) {
        let images = [&self.upload, &self.resolve, &self.blit_test];
        let images = images.into_iter().filter_map(|image| Some(image.take()?.0));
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
    /// The caller detaches whatever it attaches.
    pub(super) fn bind_empty_framebuffer(&self, side: u32) -> Result<impl Sized> {
        let framebuffer = match self.scratch.framebuffer.get() {
            Some(framebuffer) => framebuffer,
            // SAFETY: the context is current.
            None => unsafe { self.glow.create_framebuffer() }.map_err(no_name)?,
        };
        self.scratch.framebuffer.set(Some(framebuffer));
        Ok(self.bind(side, Some(framebuffer.0)))
    }

    /// A texture with the size and format of `like`.
    pub(super) fn scratch_texture(&self, kept: &ScratchImage, like: &Plane) -> Result<Plane> {
        self.scratch_image(kept, like, false)
    }

    /// A single-sampled renderbuffer with the size and format of `like`.
    pub(super) fn scratch_renderbuffer(&self, kept: &ScratchImage, like: &Plane) -> Result<Plane> {
        self.scratch_image(kept, like, true)
    }

    fn scratch_image(
        &self,
        kept: &ScratchImage,
        like: &Plane,
        renderbuffer: bool,
    ) -> Result<Plane> {
        let object = match kept.get() {
            Some((object, internal, size)) if (internal, size) == (like.internal, like.size) => {
                object
            }
            _ => {
                kept.take().into_iter().for_each(|old| self.delete(Garbage::Object(old.0)));
                let shape = Shape::Image(ImageShape::flat(Format::Rgba8, like.size));
                let object = self.generate_unowned(&shape, renderbuffer)?;
                let (_bound, target) = (self.bind_object(object), object.gl_target());
                let [width, height, _] = signed(like.size);
                // SAFETY: the context is current.
                unsafe {
                    match renderbuffer {
                        true => {
                            self.glow.renderbuffer_storage(target, like.internal, width, height)
                        }
                        false => self.glow.tex_storage_2d(target, 1, like.internal, width, height),
                    }
                }
                kept.set(Some((object, like.internal, like.size)));
                object
            }
        };
        let (target, object) = (object.gl_target(), object.id());
        Ok(Plane { object, target, level: 0, layer: 0, multisampled: false, ..*like })
    }

    /// Copies a layer's first rows to `to`, from its row `row` on.
    pub(super) fn blit(
        &self,
        from: (&Plane, u32),
        to: &Plane,
        format: Format,
        size: Extent,
        row: u32,
    ) -> Result<()> {
        self.require_blits(if from.0.multisampled { from.0.object } else { to.object })?;
        self.blit_unchecked(from, to, format, size, row)
    }

    /// As `blit`, but conditional rendering may discard it.
    pub(super) fn blit_unchecked(
        &self,
        from: (&Plane, u32),
        to: &Plane,
        format: Format,
        size: Extent,
        row: u32,
    ) -> Result<()> {
        let _plain = self.plain_framebuffer();
        let _source = self.attach(READ_FRAMEBUFFER, from.0, from.1, format)?;
        let _destination = self.attach(DRAW_FRAMEBUFFER, to, 0, format)?;
        if to.name().is_none() && self.is_es() && self.integer(glow::SAMPLE_BUFFERS) != 0 {
            return Err(self.lacks("write to a multisampled window; draw a texture instead"));
        }
        let ([width, height, _], y, mask) = (signed(size), row as i32, blit_mask(format));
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
        side: u32,
        plane: &Plane,
        layer: u32,
        format: Format,
    ) -> Result<impl Sized> {
        let gl = &self.glow;
        let Some(name) = plane.name() else { return Ok((self.bind(side, None), None)) };
        let (point, level) = (attachment_point(format), plane.level as i32);
        // SAFETY: the context is current.
        let guards = unsafe {
            let framebuffer = gl.create_framebuffer().map_err(no_name)?;
            let owner = guard(framebuffer, |framebuffer| gl.delete_framebuffer(framebuffer));
            let guards = (self.bind(side, Some(framebuffer.0)), Some(owner));
            let texture = Some(NativeTexture(name));
            match face_target(plane.target, layer) {
                target @ glow::RENDERBUFFER => {
                    gl.framebuffer_renderbuffer(side, point, target, Some(NativeRenderbuffer(name)))
                }
                target if is_layered(target) => {
                    gl.framebuffer_texture_layer(side, point, texture, level, layer as i32)
                }
                target => gl.framebuffer_texture_2d(side, point, target, texture, level),
            }
            if point != glow::COLOR_ATTACHMENT0 {
                // Before GL 4.1, a framebuffer that selects a missing buffer is incomplete.
                let name = Some(framebuffer.0);
                let _both = (self.bind(READ_FRAMEBUFFER, name), self.bind(DRAW_FRAMEBUFFER, name));
                gl.read_buffer(glow::NONE);
                gl.draw_buffers(&[glow::NONE]);
            }
            guards
        };
        match self.is_complete(side) {
            true => Ok(guards),
            false => Err(self.lacks(format!(
                "render to {}, so {} cannot be copied; use a format with 1, 2 or 4 channels that it \
                 can render to",
                plane.format_name(),
                plane.object
            ))),
        }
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
