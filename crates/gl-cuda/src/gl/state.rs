//! Guards that change a piece of GL's state, and put the user's value back when they drop.

use super::{Gl, GlName, GlObject};
use glow::{HasContext, NativeBuffer, NativeFramebuffer, NativeRenderbuffer, NativeTexture};
use scopeguard::guard;

/// Where we bind a buffer to work on it. It has no effect on drawing.
pub(super) const BUFFER: u32 = glow::COPY_WRITE_BUFFER;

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

/// The compatibility profile's `glPixelTransfer` state, with its neutral values: colour and
/// stencil maps, index shift and offset, then scale and bias for red, green, blue, alpha and depth.
const PIXEL_TRANSFER: [(u32, f32); 14] = [
    (0x0D10, 0.0),
    (0x0D11, 0.0),
    (0x0D12, 0.0),
    (0x0D13, 0.0),
    (0x0D14, 1.0),
    (0x0D15, 0.0),
    (0x0D18, 1.0),
    (0x0D19, 0.0),
    (0x0D1A, 1.0),
    (0x0D1B, 0.0),
    (0x0D1C, 1.0),
    (0x0D1D, 0.0),
    (0x0D1E, 1.0),
    (0x0D1F, 0.0),
];

/// Sets a value if it differs, and sets the old one again on drop.
pub(super) fn swap<T: PartialEq + Copy>(old: T, new: T, set: impl Fn(T)) -> impl Sized {
    (old != new).then(|| {
        set(new);
        guard(old, set)
    })
}

impl Gl {
    pub(super) fn bound(&self, target: u32) -> Option<GlName> {
        let binding = match target {
            glow::PIXEL_PACK_BUFFER => glow::PIXEL_PACK_BUFFER_BINDING,
            glow::PIXEL_UNPACK_BUFFER => glow::PIXEL_UNPACK_BUFFER_BINDING,
            glow::SHADER_STORAGE_BUFFER => glow::SHADER_STORAGE_BUFFER_BINDING,
            glow::READ_FRAMEBUFFER => glow::READ_FRAMEBUFFER_BINDING,
            glow::DRAW_FRAMEBUFFER => glow::DRAW_FRAMEBUFFER_BINDING,
            glow::RENDERBUFFER => glow::RENDERBUFFER_BINDING,
            // The two copy targets are their own queries.
            _ => TEXTURE_TARGETS.iter().find(|known| known.0 == target).map_or(target, |it| it.1),
        };
        GlName::new(self.integer(binding) as u32)
    }

    pub(super) fn rebind(&self, target: u32, name: Option<GlName>) {
        // SAFETY: the context is current.
        unsafe {
            match target {
                glow::COPY_READ_BUFFER
                | glow::COPY_WRITE_BUFFER
                | glow::PIXEL_PACK_BUFFER
                | glow::PIXEL_UNPACK_BUFFER
                | glow::SHADER_STORAGE_BUFFER => {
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
    pub(super) fn bind(&self, target: u32, name: Option<GlName>) -> impl Sized {
        swap(self.bound(target), name, move |name| self.rebind(target, name))
    }

    pub(super) fn bind_object(&self, object: GlObject) -> impl Sized {
        self.bind(object.gl_target(), Some(object.name()))
    }

    fn disable(&self, capability: u32) -> impl Sized {
        // SAFETY: the context is current.
        unsafe {
            swap(self.glow.is_enabled(capability), false, move |on| match on {
                true => self.glow.enable(capability),
                false => self.glow.disable(capability),
            })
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
        (desktop, self.disable(glow::SCISSOR_TEST), self.disable(glow::RASTERIZER_DISCARD))
    }

    /// Makes pixels go tightly packed and unchanged to or from `buffer`, or the host for `None`.
    pub(super) fn plain_pixels(&self, target: u32, buffer: Option<GlName>) -> impl Sized {
        let (names, on_es) =
            if target == glow::PIXEL_PACK_BUFFER { (PACK, 4) } else { (UNPACK, 6) };
        let store: [_; 7] = std::array::from_fn(|index| {
            let name = names[index];
            // SAFETY: the context is current.
            let set = move |value| unsafe { self.glow.pixel_store_i32(name, value) };
            (index < on_es || !self.is_es())
                .then(|| swap(self.integer(name), i32::from(index == 0), set))
        });
        let transfer = self.compatibility.as_ref().map(|functions| {
            // SAFETY: the context is current, and each name has one value.
            PIXEL_TRANSFER.map(|(name, neutral)| unsafe {
                let set = move |value| (functions.PixelTransferf)(name, value);
                swap(self.glow.get_parameter_f32(name), neutral, set)
            })
        });
        (store, transfer, self.bind(target, buffer))
    }
}
