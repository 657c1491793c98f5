//! Asks GL for the [`Plane`] behind a texture, a renderbuffer or a framebuffer.

use super::{
    Gl, GlImage, Plane,
    plane::{Legacy, face_target},
};
use crate::{
    types::format::Class,
    types::{Error, Extent, Format, GlName, ImageShape, ObjectId, Result, Transfer},
};
use glow::HasContext;

const TEXTURE_LUMINANCE_SIZE: u32 = 0x8060;
/// The formats of `EXT_texture_integer`. Those that GL 3 took over are in our table.
const INTEGER_FORMATS: std::ops::RangeInclusive<u32> = 0x8D70..=0x8D93;

/// The image that a framebuffer has attached.
struct Attachment {
    object: ObjectId,
    level: u32,
    /// The layer, or a cube map's face.
    layer: u32,
}

impl Gl {
    pub(super) fn level_parameter(&self, target: u32, face: u32, level: u32, name: u32) -> u32 {
        // SAFETY: the context is current, and callers ask for single values.
        unsafe {
            self.glow.get_tex_level_parameter_i32(face_target(target, face), level as i32, name)
                as u32
        }
    }

    /// Describes the texture or renderbuffer that is bound to `target`.
    pub(super) fn bound_plane(
        &self,
        object: ObjectId,
        target: u32,
        level: u32,
        layer: u32,
    ) -> Result<Plane> {
        if level != 0 && level > self.last_possible_level(target) {
            return Err(Error::NoStorage { object });
        }
        let is_texture = target != glow::RENDERBUFFER;
        // Takes a parameter's name for each kind of image, with 0 for a kind that is never asked.
        let get = |of_texture, of_renderbuffer| {
            if is_texture {
                return self.level_parameter(target, layer, level, of_texture);
            }
            // SAFETY: the context is current, and each answer is one integer.
            unsafe { self.glow.get_renderbuffer_parameter_i32(target, of_renderbuffer) as u32 }
        };
        let size = Extent {
            width: get(glow::TEXTURE_WIDTH, glow::RENDERBUFFER_WIDTH),
            height: get(glow::TEXTURE_HEIGHT, glow::RENDERBUFFER_HEIGHT),
            depth: match target {
                glow::TEXTURE_CUBE_MAP => 6,
                glow::RENDERBUFFER | glow::TEXTURE_2D => 1,
                _ => get(glow::TEXTURE_DEPTH, 0),
            },
        };
        if size.texels() == 0 {
            return Err(Error::NoStorage { object });
        }
        let internal = get(glow::TEXTURE_INTERNAL_FORMAT, glow::RENDERBUFFER_INTERNAL_FORMAT);
        let format = Format::from_gl(internal).or_else(|| {
            let is_float = is_texture && get(glow::TEXTURE_RED_TYPE, 0) == glow::FLOAT;
            let bits = get(glow::TEXTURE_RED_SIZE, glow::RENDERBUFFER_RED_SIZE);
            sized_format(internal, bits, is_float)
        });
        let multisampled = match target {
            glow::RENDERBUFFER => get(0, glow::RENDERBUFFER_SAMPLES) != 0,
            glow::TEXTURE_2D_MULTISAMPLE | glow::TEXTURE_2D_MULTISAMPLE_ARRAY => true,
            _ => false,
        };
        let known = Plane::known(object, target, format.unwrap_or(Format::Rgba8), size);
        let mut plane = Plane { level, layer, internal, format, multisampled, ..known };
        if format.is_none() {
            self.describe_unlisted_format(&mut plane, get);
        }
        Ok(plane)
    }

    /// Asks which channels a plane has, when our table does not list its format. `get` asks for a
    /// parameter by its names for a texture and for a renderbuffer.
    fn describe_unlisted_format(&self, plane: &mut Plane, get: impl Fn(u32, u32) -> u32) {
        let is_texture = plane.target != glow::RENDERBUFFER;
        plane.has_depth = get(glow::TEXTURE_DEPTH_SIZE, glow::RENDERBUFFER_DEPTH_SIZE) != 0;
        plane.has_stencil = get(glow::TEXTURE_STENCIL_SIZE, glow::RENDERBUFFER_STENCIL_SIZE) != 0;
        plane.compressed = is_texture && get(glow::TEXTURE_COMPRESSED, 0) != 0;
        let is_colour = !plane.has_depth && !plane.has_stencil;
        if !is_colour || get(glow::TEXTURE_RED_SIZE, glow::RENDERBUFFER_RED_SIZE) != 0 {
            return;
        }
        let has_alpha = get(glow::TEXTURE_ALPHA_SIZE, glow::RENDERBUFFER_ALPHA_SIZE) != 0;
        let has_luminance = || {
            if is_texture && self.compatibility.is_some() {
                get(TEXTURE_LUMINANCE_SIZE, 0) != 0
            } else {
                plane.internal == glow::LUMINANCE_ALPHA
            }
        };
        let legacy = if INTEGER_FORMATS.contains(&plane.internal) {
            Legacy::Integer
        } else if !has_alpha {
            Legacy::Luminance
        } else if has_luminance() {
            Legacy::LuminanceAlpha
        } else {
            Legacy::Alpha
        };
        plane.legacy = Some(legacy);
    }

    /// Asking about a higher level is a GL error.
    fn last_possible_level(&self, target: u32) -> u32 {
        let limit = match target {
            glow::TEXTURE_2D | glow::TEXTURE_2D_ARRAY => glow::MAX_TEXTURE_SIZE,
            glow::TEXTURE_CUBE_MAP | glow::TEXTURE_CUBE_MAP_ARRAY => {
                glow::MAX_CUBE_MAP_TEXTURE_SIZE
            }
            glow::TEXTURE_3D => glow::MAX_3D_TEXTURE_SIZE,
            _ => return 0,
        };
        self.integer(limit).max(1).ilog2()
    }

    /// Finds the plane behind `image`. `picture` is what will be read from it or written to it.
    /// `known_target` spares us asking GL for the target of a texture that the caller knows.
    pub fn plane(
        &self,
        image: GlImage,
        picture: &ImageShape,
        transfer: Transfer,
        known_target: impl FnOnce(ObjectId) -> Option<u32>,
    ) -> Result<Plane> {
        let (object, level, layer) = match image {
            GlImage::Texture(name) => (ObjectId::Texture(name), 0, None),
            GlImage::TextureLevel(name, level) => (ObjectId::Texture(name), level, None),
            GlImage::Renderbuffer(name) => (ObjectId::Renderbuffer(name), 0, None),
            GlImage::Framebuffer(name) => match self.attachment(name, picture.format, transfer)? {
                Some(Attachment { object, level, layer }) => (object, level, Some(layer)),
                None => {
                    // GL cannot be asked for the window's size, and converts from its format.
                    let window = ObjectId::Framebuffer(None);
                    let plane =
                        Plane::known(window, glow::FRAMEBUFFER, picture.format, picture.size);
                    return Ok(Plane { format: None, internal: glow::RGBA8, ..plane });
                }
            },
        };
        self.require(object)?;
        let target = match (object, known_target(object)) {
            (_, Some(target)) => target,
            (ObjectId::Texture(name), _) => self.raw_target(name)?,
            _ => glow::RENDERBUFFER,
        };
        match (target, layer) {
            (glow::TEXTURE_2D | glow::TEXTURE_RECTANGLE | glow::TEXTURE_2D_MULTISAMPLE, _)
            | (glow::RENDERBUFFER, _)
            | (glow::TEXTURE_CUBE_MAP | glow::TEXTURE_3D | glow::TEXTURE_2D_ARRAY, Some(_))
            | (glow::TEXTURE_CUBE_MAP_ARRAY | glow::TEXTURE_2D_MULTISAMPLE_ARRAY, Some(_)) => {}
            _ => {
                let reason = "it is no 2D image; attach one layer or face to a framebuffer".into();
                return Err(Error::Unsupported { object, reason });
            }
        }
        let _bound = self.bind(target, object.gl_name());
        // NVIDIA's driver describes levels of a view's parent that the view does not have.
        let is_past_view = level != 0
            && self.texture_parameter(target, glow::TEXTURE_IMMUTABLE_FORMAT) != 0
            && level > self.top_level(target);
        if is_past_view {
            return Err(Error::NoStorage { object });
        }
        let plane = self.bound_plane(object, target, level, layer.unwrap_or(0))?;
        Ok(Plane { size: Extent { depth: 1, ..plane.size }, ..plane })
    }

    /// The image that a framebuffer uses for `format`. `None` means one of the window's buffers.
    fn attachment(
        &self,
        framebuffer: Option<GlName>,
        format: Format,
        transfer: Transfer,
    ) -> Result<Option<Attachment>> {
        let object = ObjectId::Framebuffer(framebuffer);
        self.require(object)?;
        let (target, selected_buffer) = match transfer {
            Transfer::Read => (glow::READ_FRAMEBUFFER, glow::READ_BUFFER),
            Transfer::Write => (glow::DRAW_FRAMEBUFFER, glow::DRAW_BUFFER0),
        };
        let _bound = self.bind(target, framebuffer);
        let missing = || Error::Unsupported {
            object,
            reason: format!("it is incomplete, or has no buffer selected that can hold {format}"),
        };
        let colour = self.integer(selected_buffer) as u32;
        let point = match (format.row().class, framebuffer) {
            (Class::Depth, None) => glow::DEPTH,
            (Class::Depth, _) => glow::DEPTH_ATTACHMENT,
            (Class::Stencil, None) => glow::STENCIL,
            (Class::Stencil, _) => glow::STENCIL_ATTACHMENT,
            _ => colour,
        };
        if point == glow::NONE || !self.is_complete(target) {
            return Err(missing());
        }
        if framebuffer.is_none() && point == colour {
            return Ok(None);
        }
        // SAFETY: the context is current, and each answer is one integer.
        let get = |name| unsafe {
            self.glow.get_framebuffer_attachment_parameter_i32(target, point, name) as u32
        };
        let name =
            || GlName::new(get(glow::FRAMEBUFFER_ATTACHMENT_OBJECT_NAME)).ok_or_else(missing);
        match get(glow::FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) {
            glow::FRAMEBUFFER_DEFAULT => Ok(None),
            glow::RENDERBUFFER => {
                Ok(Some(Attachment { object: ObjectId::Renderbuffer(name()?), level: 0, layer: 0 }))
            }
            glow::TEXTURE => {
                let face = get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE)
                    .checked_sub(glow::TEXTURE_CUBE_MAP_POSITIVE_X);
                let layer = face.unwrap_or_else(|| get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER));
                let level = get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
                Ok(Some(Attachment { object: ObjectId::Texture(name()?), level, layer }))
            }
            _ => Err(missing()),
        }
    }

    pub(super) fn is_complete(&self, target: u32) -> bool {
        // SAFETY: the context is current.
        unsafe { self.glow.check_framebuffer_status(target) == glow::FRAMEBUFFER_COMPLETE }
    }
}

/// The format that GL chose for an unsized one. Old programs also give a count of channels.
fn sized_format(internal: u32, bits: u32, is_float: bool) -> Option<Format> {
    use Format::*;
    let choices = match internal {
        glow::RED => [R8, R16, R16F, R32F].map(Some),
        glow::RG => [Rg8, Rg16, Rg16F, Rg32F].map(Some),
        glow::RGB | 3 => [Some(Rgb8), Some(Rgb16), None, Some(Rgb32F)],
        glow::RGBA | 4 => [Rgba8, Rgba16, Rgba16F, Rgba32F].map(Some),
        glow::SRGB => [Some(Srgb8), None, None, None],
        glow::SRGB_ALPHA => [Some(Srgb8Alpha8), None, None, None],
        _ => return None,
    };
    let sizes = [(8, false), (16, false), (16, true), (32, true)];
    choices[sizes.iter().position(|&size| size == (bits, is_float))?]
}
