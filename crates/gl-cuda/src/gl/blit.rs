//! The driver's copies from one image to another, and the framebuffers that a blit needs.

use super::{
    Gl, Plane,
    object::{no_name, signed},
    plane::{face_target, is_layered},
};
use crate::types::{Format, Result, Slab, format::Class};
use glow::{DRAW_FRAMEBUFFER, HasContext, NativeRenderbuffer, NativeTexture, READ_FRAMEBUFFER};
use std::mem::DropGuard;

/// Some texels of an image.
pub(super) type Part<'a> = (&'a Plane, Slab);

impl Gl {
    /// Copies the bits of one slab to another of its size. Returns false, with nothing done, if GL
    /// refuses: the formats must have one size, and a texture must be complete.
    pub(super) fn copy_bits(&self, from: Part, to: Part) -> bool {
        let (Some(functions), Some(from_name), Some(to_name)) =
            (&self.copy_image, from.0.name(), to.0.name())
        else {
            return false;
        };
        let [from_x, from_y, from_z] = from.1.origin.map(|at| at as i32);
        let [to_x, to_y, to_z] = to.1.origin.map(|at| at as i32);
        let [width, height, depth] = signed(from.1.size);
        // SAFETY: the context is current.
        let copy = || unsafe {
            (functions.CopyImageSubData)(
                from_name.get(),
                from.0.target,
                from.1.level as i32,
                from_x,
                from_y,
                from_z,
                to_name.get(),
                to.0.target,
                to.1.level as i32,
                to_x,
                to_y,
                to_z,
                width,
                height,
                depth,
            )
        };
        self.accepts(copy) == Some(true)
    }

    /// Blits one slab to another of its size. `format` says whether its colours, its depths or its
    /// stencil values are meant.
    pub(super) fn blit(&self, from: Part, to: Part, format: Format) -> Result<()> {
        self.require_blits(if from.0.multisampled { from.0.object } else { to.0.object })?;
        self.blit_unchecked(from, to, format)
    }

    /// As `blit`, but conditional rendering may discard it.
    pub(super) fn blit_unchecked(&self, from: Part, to: Part, format: Format) -> Result<()> {
        let _plain = self.plain_framebuffer();
        for (from_layer, to_layer) in from.1.layers().zip(to.1.layers()) {
            let _source = self.attach(READ_FRAMEBUFFER, from.0, from_layer, format)?;
            let _destination = self.attach(DRAW_FRAMEBUFFER, to.0, to_layer, format)?;
            if to.0.name().is_none() && self.is_es() && self.integer(glow::SAMPLE_BUFFERS) != 0 {
                return Err(self.lacks("write to a multisampled window; draw a texture instead"));
            }
            let [x0, y0, x1, y1] = corners(from_layer);
            let [u0, v0, u1, v1] = corners(to_layer);
            let mask = blit_mask(format);
            // SAFETY: the context is current.
            unsafe {
                self.glow.blit_framebuffer(x0, y0, x1, y1, u0, v0, u1, v1, mask, glow::NEAREST)
            };
        }
        Ok(())
    }

    /// Binds a new framebuffer, which lives as long as the guard. None is kept between calls, since
    /// a framebuffer belongs to one context.
    pub(super) fn bind_empty_framebuffer(&self, binding: u32) -> Result<impl Sized + use<'_>> {
        let gl = &self.glow;
        // SAFETY: the context is current.
        unsafe {
            let framebuffer = gl.create_framebuffer().map_err(no_name)?;
            let owner =
                DropGuard::new(framebuffer, |framebuffer| gl.delete_framebuffer(framebuffer));
            // A tuple drops from the left, so the framebuffer is unbound before it is deleted.
            Ok((self.bind(binding, Some(framebuffer.0)), owner))
        }
    }

    /// Binds a framebuffer that shows the first layer of `slab`, and lives as long as the guard.
    pub(super) fn attach(
        &self,
        binding: u32,
        plane: &Plane,
        slab: Slab,
        format: Format,
    ) -> Result<impl Sized + use<'_>> {
        let gl = &self.glow;
        let Some(name) = plane.name() else { return Ok((Some(self.bind(binding, None)), None)) };
        let framebuffer = self.bind_empty_framebuffer(binding)?;
        let point = attachment_point(format);
        let (level, layer) = (slab.level as i32, slab.layer());
        let texture = Some(NativeTexture(name));
        // SAFETY: the context is current.
        unsafe {
            match face_target(plane.target, layer) {
                target @ glow::RENDERBUFFER => {
                    let renderbuffer = Some(NativeRenderbuffer(name));
                    gl.framebuffer_renderbuffer(binding, point, target, renderbuffer)
                }
                glow::TEXTURE_1D => gl.framebuffer_texture(binding, point, texture, level),
                target if is_layered(target) => {
                    gl.framebuffer_texture_layer(binding, point, texture, level, layer as i32)
                }
                target => gl.framebuffer_texture_2d(binding, point, target, texture, level),
            }
            if point != glow::COLOR_ATTACHMENT0 {
                // Before GL 4.1, a framebuffer that selects a missing buffer is incomplete.
                let own = self.bound(binding);
                let _read = self.bind(READ_FRAMEBUFFER, own);
                let _draw = self.bind(DRAW_FRAMEBUFFER, own);
                gl.read_buffer(glow::NONE);
                gl.draw_buffers(&[glow::NONE]);
            }
        }
        if !self.is_complete(binding) {
            return Err(self.lacks(format!(
                "render to {}, so {} cannot be copied; use a format with 1, 2 or 4 channels that it \
                 can render to",
                plane.format_name(),
                plane.object
            )));
        }
        Ok((None, Some(framebuffer)))
    }
}

fn corners(slab: Slab) -> [i32; 4] {
    let [x, y, _] = slab.origin;
    [x, y, x + slab.size.width, y + slab.size.height].map(|at| at as i32)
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
