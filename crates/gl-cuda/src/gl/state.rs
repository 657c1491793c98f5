//! Guards that change a piece of GL's state, and put the user's value back when they drop.

use super::{Gl, GlObject};
use crate::types::{GlName, ObjectId};
use glow::{HasContext, NativeBuffer, NativeFramebuffer, NativeRenderbuffer, NativeTexture};
use std::mem::DropGuard;

/// Where we bind a buffer to work on it. It has no effect on drawing.
pub(super) const BUFFER: u32 = glow::COPY_WRITE_BUFFER;

/// The buffer targets that we bind.
const BUFFER_TARGETS: [u32; 6] = [
    glow::COPY_READ_BUFFER,
    glow::COPY_WRITE_BUFFER,
    glow::PIXEL_PACK_BUFFER,
    glow::PIXEL_UNPACK_BUFFER,
    glow::UNIFORM_BUFFER,
    glow::SHADER_STORAGE_BUFFER,
];

/// Every texture target, with the query for its binding.
pub(super) const TEXTURE_TARGETS: [(u32, u32); 11] = [
    (glow::TEXTURE_2D, glow::TEXTURE_BINDING_2D),
    (glow::TEXTURE_CUBE_MAP, glow::TEXTURE_BINDING_CUBE_MAP),
    (glow::TEXTURE_3D, glow::TEXTURE_BINDING_3D),
    (glow::TEXTURE_2D_ARRAY, glow::TEXTURE_BINDING_2D_ARRAY),
    (glow::TEXTURE_2D_MULTISAMPLE, glow::TEXTURE_BINDING_2D_MULTISAMPLE),
    (glow::TEXTURE_RECTANGLE, glow::TEXTURE_BINDING_RECTANGLE),
    (glow::TEXTURE_2D_MULTISAMPLE_ARRAY, glow::TEXTURE_BINDING_2D_MULTISAMPLE_ARRAY),
    (glow::TEXTURE_CUBE_MAP_ARRAY, glow::TEXTURE_BINDING_CUBE_MAP_ARRAY),
    (glow::TEXTURE_1D, glow::TEXTURE_BINDING_1D),
    (glow::TEXTURE_1D_ARRAY, glow::TEXTURE_BINDING_1D_ARRAY),
    (glow::TEXTURE_BUFFER, glow::TEXTURE_BINDING_BUFFER),
];

/// Alignment first. GLES has the first four for packing, and the first six for unpacking.
const PACK: [u32; 7] = [
    glow::PACK_ALIGNMENT,
    glow::PACK_ROW_LENGTH,
    glow::PACK_SKIP_PIXELS,
    glow::PACK_SKIP_ROWS,
    glow::PACK_IMAGE_HEIGHT,
    glow::PACK_SKIP_IMAGES,
    glow::PACK_SWAP_BYTES,
];
const UNPACK: [u32; 7] = [
    glow::UNPACK_ALIGNMENT,
    glow::UNPACK_ROW_LENGTH,
    glow::UNPACK_SKIP_PIXELS,
    glow::UNPACK_SKIP_ROWS,
    glow::UNPACK_IMAGE_HEIGHT,
    glow::UNPACK_SKIP_IMAGES,
    glow::UNPACK_SWAP_BYTES,
];

const PACK_INVERT_MESA: u32 = 0x8758;
const SCISSOR_TEST_EXCLUSIVE_NV: u32 = 0x9555;
const EXCLUSIVE_EXT: u32 = 0x8F11;
const WINDOW_RECTANGLE_EXT: u32 = 0x8F12;
const WINDOW_RECTANGLE_MODE_EXT: u32 = 0x8F13;
const NUM_WINDOW_RECTANGLES_EXT: u32 = 0x8F15;

/// Sets a value if it differs, and sets the old one again on drop.
pub(super) fn swap<T: PartialEq + Copy>(old: T, new: T, set: impl Fn(T)) -> impl Sized {
    (old != new).then(|| {
        set(new);
        DropGuard::new(old, set)
    })
}

impl Gl {
    pub(super) fn bound(&self, target: u32) -> Option<GlName> {
        let binding = match target {
            glow::PIXEL_PACK_BUFFER => glow::PIXEL_PACK_BUFFER_BINDING,
            glow::PIXEL_UNPACK_BUFFER => glow::PIXEL_UNPACK_BUFFER_BINDING,
            glow::SHADER_STORAGE_BUFFER => glow::SHADER_STORAGE_BUFFER_BINDING,
            glow::UNIFORM_BUFFER => glow::UNIFORM_BUFFER_BINDING,
            glow::READ_FRAMEBUFFER => glow::READ_FRAMEBUFFER_BINDING,
            glow::DRAW_FRAMEBUFFER => glow::DRAW_FRAMEBUFFER_BINDING,
            glow::RENDERBUFFER => glow::RENDERBUFFER_BINDING,
            // The two copy targets are their own queries.
            _ => TEXTURE_TARGETS
                .iter()
                .find(|&&(known, _)| known == target)
                .map_or(target, |&(_, query)| query),
        };
        GlName::new(self.integer(binding) as u32)
    }

    pub(super) fn rebind(&self, target: u32, name: Option<GlName>) {
        // SAFETY: the context is current.
        unsafe {
            match target {
                _ if BUFFER_TARGETS.contains(&target) => {
                    self.glow.bind_buffer(target, name.map(NativeBuffer))
                }
                glow::READ_FRAMEBUFFER | glow::DRAW_FRAMEBUFFER => {
                    self.glow.bind_framebuffer(target, name.map(NativeFramebuffer))
                }
                glow::RENDERBUFFER => {
                    self.glow.bind_renderbuffer(target, name.map(NativeRenderbuffer))
                }
                _ => self.glow.bind_texture(target, name.map(NativeTexture)),
            }
        }
    }

    /// Binds a buffer, texture, renderbuffer or framebuffer.
    ///
    /// It does so even if that name is bound already. Another context of the share group may have
    /// changed the object since, or deleted it and given its name to a new one.
    pub(super) fn bind(&self, target: u32, name: Option<GlName>) -> impl Sized {
        let users = self.restorable(target, self.bound(target));
        self.rebind(target, name);
        (users != name).then(|| DropGuard::new(users, move |users| self.rebind(target, users)))
    }

    /// An object stays bound here when another context deletes it, but cannot be bound again.
    pub(super) fn restorable(&self, target: u32, bound: Option<GlName>) -> Option<GlName> {
        bound.filter(|&name| match target {
            glow::READ_FRAMEBUFFER | glow::DRAW_FRAMEBUFFER => true,
            glow::RENDERBUFFER => self.exists(ObjectId::Renderbuffer(name)),
            _ if BUFFER_TARGETS.contains(&target) => self.exists(ObjectId::Buffer(name)),
            _ => self.exists(ObjectId::Texture(name)),
        })
    }

    pub(super) fn bind_object(&self, object: GlObject) -> impl Sized {
        self.bind(object.gl_target(), Some(object.name()))
    }

    pub(super) fn active_unit(&self) -> u32 {
        self.integer(glow::ACTIVE_TEXTURE) as u32 - glow::TEXTURE0
    }

    pub(super) fn disable(&self, capability: u32) -> impl Sized {
        self.switch(capability, false)
    }

    pub(super) fn switch(&self, capability: u32, is_on: bool) -> impl Sized {
        // SAFETY: the context is current.
        unsafe {
            swap(self.glow.is_enabled(capability), is_on, move |on| {
                if on { self.glow.enable(capability) } else { self.glow.disable(capability) }
            })
        }
    }

    /// Blits use the scissor tests of viewport 0. `glDisable` would change those of every viewport.
    fn disable_in_first_viewport(&self, test: u32) -> impl Sized {
        // SAFETY: the context is current.
        unsafe {
            swap(self.glow.is_enabled(test), false, move |on| match (&self.viewports, on) {
                (Some(viewports), true) => (viewports.Enablei)(test, 0),
                (Some(viewports), false) => (viewports.Disablei)(test, 0),
                (None, true) => self.glow.enable(test),
                (None, false) => self.glow.disable(test),
            })
        }
    }

    /// `EXT_window_rectangles` clips blits too.
    fn no_window_rectangles(&self) -> impl Sized {
        let functions = self.window_rectangles.as_ref()?;
        let mode = self.integer(WINDOW_RECTANGLE_MODE_EXT) as u32;
        let count = self.integer(NUM_WINDOW_RECTANGLES_EXT);
        if (mode, count) == (EXCLUSIVE_EXT, 0) {
            return None;
        }
        let mut rectangles = vec![[0; 4]; count as usize];
        // SAFETY: the context is current, and there are `count` rectangles of four values.
        unsafe {
            for (index, rectangle) in (0..).zip(&mut rectangles) {
                (functions.GetIntegeri_v)(WINDOW_RECTANGLE_EXT, index, rectangle.as_mut_ptr());
            }
            (functions.WindowRectanglesEXT)(EXCLUSIVE_EXT, 0, std::ptr::null());
            Some(DropGuard::new(rectangles, move |rectangles| {
                (functions.WindowRectanglesEXT)(mode, count, rectangles.as_ptr().cast())
            }))
        }
    }

    /// Makes blits and reads copy every pixel as it is.
    pub(super) fn plain_framebuffer(&self) -> impl Sized {
        let desktop = self.desktop.as_ref().map(|desktop| {
            let clamp = self.integer(glow::CLAMP_READ_COLOR) as u32;
            // SAFETY: the context is current.
            let set = |clamp| unsafe { (desktop.ClampColor)(glow::CLAMP_READ_COLOR, clamp) };
            (swap(clamp, 0, set), self.disable(glow::FRAMEBUFFER_SRGB))
        });
        let scissor = self.disable_in_first_viewport(glow::SCISSOR_TEST);
        let exclusive_scissor = self
            .has_extension("GL_NV_scissor_exclusive")
            .then(|| self.disable_in_first_viewport(SCISSOR_TEST_EXCLUSIVE_NV));
        let discard = self.disable(glow::RASTERIZER_DISCARD);
        (desktop, scissor, exclusive_scissor, discard, self.no_window_rectangles())
    }

    /// Makes pixels go tightly packed and unchanged to or from `buffer`, or the host for `None`.
    pub(super) fn plain_pixels(&self, target: u32, buffer: Option<GlName>) -> impl Sized {
        let (names, count_on_es) =
            if target == glow::PIXEL_PACK_BUFFER { (PACK, 4) } else { (UNPACK, 6) };
        let set = move |name, value| {
            // SAFETY: the context is current.
            let set = move |value| unsafe { self.glow.pixel_store_i32(name, value) };
            swap(self.integer(name), value, set)
        };
        let store: [_; 7] = std::array::from_fn(|index| {
            let exists = index < count_on_es || !self.is_es();
            // Tight packing is an alignment of 1, and 0 for everything else.
            let value = if index == 0 { 1 } else { 0 };
            exists.then(|| set(names[index], value))
        });
        let upright = self.has_extension("GL_MESA_pack_invert").then(|| set(PACK_INVERT_MESA, 0));
        (store, upright, self.no_pixel_transfer(), self.bind(target, buffer))
    }
}
