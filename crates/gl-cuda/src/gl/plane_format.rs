//! Works out what CUDA can see of an image whose internal format is not in our table.

use super::{Gl, Plane};
use crate::types::{Format, Legacy, StoredAs, format::Class};
use glow::HasContext;
use std::ops::RangeInclusive;

/// The size and the type of a channel that only the compatibility profile has.
const TEXTURE_LUMINANCE: [u32; 2] = [0x8060, 0x8C14];
const TEXTURE_INTENSITY: [u32; 2] = [0x8061, 0x8C15];
/// `SLUMINANCE_ALPHA` to `SLUMINANCE8`.
const SRGB_LUMINANCE: RangeInclusive<u32> = 0x8C44..=0x8C47;

impl Gl {
    /// Fills in a plane's format and channels. `get` asks for a parameter by its names for a
    /// texture and for a renderbuffer.
    pub(super) fn describe_unlisted(&self, plane: &mut Plane, get: impl Fn(u32, u32) -> u32) {
        let is_texture = plane.is_texture();
        let depth_bits = get(glow::TEXTURE_DEPTH_SIZE, glow::RENDERBUFFER_DEPTH_SIZE);
        let red_bits = get(glow::TEXTURE_RED_SIZE, glow::RENDERBUFFER_RED_SIZE);
        let is_float = |type_name| is_texture && get(type_name, 0) == glow::FLOAT;
        plane.has_depth = depth_bits != 0;
        plane.has_stencil = get(glow::TEXTURE_STENCIL_SIZE, glow::RENDERBUFFER_STENCIL_SIZE) != 0;
        plane.compressed = is_texture && get(glow::TEXTURE_COMPRESSED, 0) != 0;
        plane.stored_as = StoredAs::Unsized;
        plane.format = if plane.has_depth || plane.has_stencil {
            depth_format(depth_bits, is_float(glow::TEXTURE_DEPTH_TYPE), plane.has_stencil)
        } else if red_bits != 0 {
            sized_format(plane.internal, red_bits, is_float(glow::TEXTURE_RED_TYPE))
        } else {
            let (legacy, format) = self.describe_legacy(plane, get);
            plane.stored_as = StoredAs::Legacy(legacy);
            format.filter(|_| is_texture && !plane.compressed)
        };
    }

    /// A plane with no red channel: ALPHA, LUMINANCE, LUMINANCE_ALPHA or INTENSITY.
    fn describe_legacy(
        &self,
        plane: &Plane,
        get: impl Fn(u32, u32) -> u32,
    ) -> (Legacy, Option<Format>) {
        if !plane.is_texture() || self.compatibility().is_none() {
            // GLES has only these three, with 8 bits, and no query for luminance.
            return match plane.internal {
                glow::ALPHA => (Legacy::Alpha, Some(Format::R8)),
                glow::LUMINANCE => (Legacy::Luminance, Some(Format::R8)),
                glow::LUMINANCE_ALPHA => (Legacy::LuminanceAlpha, Some(Format::Rg8)),
                _ => (Legacy::Luminance, None),
            };
        }
        let alpha = [glow::TEXTURE_ALPHA_SIZE, glow::TEXTURE_ALPHA_TYPE];
        let bits = |[size, _]: [u32; 2]| get(size, 0);
        let (legacy, first, count) = if bits(TEXTURE_INTENSITY) != 0 {
            (Legacy::Luminance, TEXTURE_INTENSITY, 1)
        } else if bits(TEXTURE_LUMINANCE) == 0 {
            (Legacy::Alpha, alpha, 1)
        } else if bits(alpha) == 0 {
            (Legacy::Luminance, TEXTURE_LUMINANCE, 1)
        } else {
            (Legacy::LuminanceAlpha, TEXTURE_LUMINANCE, 2)
        };
        let class = match get(first[1], 0) {
            glow::FLOAT => Class::Float,
            glow::INT => Class::Sint,
            glow::UNSIGNED_INT => Class::Uint,
            glow::SIGNED_NORMALIZED => Class::Snorm,
            _ => Class::Unorm,
        };
        // A sampler would decode these, and our table has no sRGB format of one or two channels.
        let is_srgb = SRGB_LUMINANCE.contains(&plane.internal);
        let format = Format::with_channels(class, bits(first).div_ceil(8) as usize, count);
        (legacy, format.filter(|_| !is_srgb))
    }

    /// The format of one of the window's buffers, if it is one of ours. Its framebuffer is bound to
    /// `side`.
    pub(super) fn window_format(&self, side: u32, buffer: u32) -> Option<Format> {
        // SAFETY: the context is current, and each answer is one integer.
        let get = |buffer, name| unsafe {
            self.glow.get_framebuffer_attachment_parameter_i32(side, buffer, name) as u32
        };
        let exists = |buffer| get(buffer, glow::FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) != glow::NONE;
        let is_float =
            |buffer| get(buffer, glow::FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE) == glow::FLOAT;
        if buffer == glow::DEPTH {
            let bits = get(buffer, glow::FRAMEBUFFER_ATTACHMENT_DEPTH_SIZE);
            return depth_format(bits, is_float(buffer), exists(glow::STENCIL));
        }
        let buffer = match buffer {
            glow::BACK if self.is_es() => glow::BACK,
            glow::BACK | glow::BACK_LEFT => glow::BACK_LEFT,
            glow::FRONT | glow::FRONT_LEFT if !self.is_es() => glow::FRONT_LEFT,
            _ => return None,
        };
        // GLES decodes sRGB in a blit, whatever its state.
        let is_decoded =
            self.is_es() && get(buffer, glow::FRAMEBUFFER_ATTACHMENT_COLOR_ENCODING) == glow::SRGB;
        if !exists(buffer) || is_decoded {
            return None;
        }
        let bits = get(buffer, glow::FRAMEBUFFER_ATTACHMENT_RED_SIZE);
        sized_format(glow::RGBA, bits, is_float(buffer))
    }
}

fn depth_format(bits: u32, is_float: bool, has_stencil: bool) -> Option<Format> {
    match (bits, is_float, has_stencil) {
        (16, false, false) => Some(Format::Depth16),
        (24, false, false) => Some(Format::Depth24),
        (24, false, true) => Some(Format::Depth24Stencil8),
        (32, true, false) => Some(Format::Depth32F),
        (32, true, true) => Some(Format::Depth32FStencil8),
        _ => None,
    }
}

/// The format that GL chose for an unsized one. Old programs also give a count of channels.
fn sized_format(internal: u32, bits: u32, is_float: bool) -> Option<Format> {
    use Format::*;
    let choices = match internal {
        glow::RED => [R8, R16, R16F, R32F].map(Some),
        glow::RG => [Rg8, Rg16, Rg16F, Rg32F].map(Some),
        glow::RGB | 3 => [Rgb8, Rgb16, Rgb16F, Rgb32F].map(Some),
        glow::RGBA | 4 => [Rgba8, Rgba16, Rgba16F, Rgba32F].map(Some),
        glow::SRGB => [Some(Srgb8), None, None, None],
        glow::SRGB_ALPHA => [Some(Srgb8Alpha8), None, None, None],
        _ => return None,
    };
    let sizes = [(8, false), (16, false), (16, true), (32, true)];
    choices[sizes.iter().position(|&size| size == (bits, is_float))?]
}
