//! One level of a texture, a renderbuffer or a framebuffer, as GL describes it.

use super::{Gl, GlObject};
use crate::{
    types::format::Class,
    types::{Error, Extent, Format, GlName, ImageShape, ObjectId, Result, Slab, Target, Transfer},
};
use glow::HasContext;

/// A 2D image that a [`PixelBuffer`](crate::PixelBuffer) reads or writes.
///
/// A reference to a `Texture` (its base level) or to a `Renderbuffer` converts to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GlImage {
    /// Level 0 of a 2D, rectangle or 2D multisample texture.
    Texture(GlName),
    /// The given level of such a texture.
    TextureLevel(GlName, u32),
    /// A renderbuffer.
    Renderbuffer(GlName),
    /// A framebuffer, or the window's for `None`: its read buffer, its first draw buffer, or its
    /// depth or stencil buffer if the pixel buffer has such a format.
    Framebuffer(Option<GlName>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Plane {
    /// A texture, a renderbuffer, or the window's framebuffer.
    pub object: ObjectId,
    pub(super) target: u32,
    pub level: u32,
    /// The layer or face that a framebuffer has attached.
    pub(super) layer: u32,
    pub size: Extent,
    pub(super) internal: u32,
    pub format: Option<Format>,
    pub(super) has_depth: bool,
    pub(super) has_stencil: bool,
    pub(super) compressed: bool,
    pub multisampled: bool,
    /// Set for a format from before GL 3, which has no red channel.
    pub(super) legacy: Option<Legacy>,
}

/// The channels of an ALPHA, LUMINANCE, LUMINANCE_ALPHA or INTENSITY format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Legacy {
    Alpha,
    /// Or intensity, which GL packs and unpacks in the same way.
    Luminance,
    LuminanceAlpha,
    /// Any of them with integers, for which GL has other layouts.
    Integer,
}

const TEXTURE_LUMINANCE_SIZE: u32 = 0x8060;
/// The formats of `EXT_texture_integer`. Those that GL 3 took over are in our table.
const INTEGER_FORMATS: std::ops::RangeInclusive<u32> = 0x8D70..=0x8D93;

impl Plane {
    /// A level of an image whose shape is known.
    pub fn of(image: GlObject, shape: &ImageShape, level: u32) -> Self {
        let plane =
            Self::known(image.id(), image.gl_target(), shape.format, shape.level_size(level));
        Self { level, ..plane }
    }

    pub(super) fn known(object: ObjectId, target: u32, format: Format, size: Extent) -> Self {
        Self {
            object,
            target,
            level: 0,
            layer: 0,
            size,
            internal: format.row().gl,
            format: Some(format),
            has_depth: format.row().class == Class::Depth,
            has_stencil: format.row().class == Class::Stencil,
            compressed: false,
            multisampled: false,
            legacy: None,
        }
    }

    pub(super) fn slab(&self) -> Slab {
        Slab { level: self.level, row: 0, layer: self.layer, size: self.size }
    }

    pub(super) fn name(&self) -> Option<GlName> {
        self.object.gl_name()
    }

    pub(super) fn format_name(&self) -> String {
        match (self.format, self.internal) {
            (Some(format), _) => format.to_string(),
            (_, glow::RGB16F) => "RGB16F".into(),
            (_, glow::DEPTH_COMPONENT24) => "DEPTH_COMPONENT24".into(),
            (_, glow::DEPTH24_STENCIL8) => "DEPTH24_STENCIL8".into(),
            (_, glow::DEPTH32F_STENCIL8) => "DEPTH32F_STENCIL8".into(),
            _ if self.legacy == Some(Legacy::Alpha) => "ALPHA".into(),
            _ if self.legacy == Some(Legacy::Luminance) => "LUMINANCE or INTENSITY".into(),
            _ if self.legacy == Some(Legacy::LuminanceAlpha) => "LUMINANCE_ALPHA".into(),
            (_, internal) => format!("{internal:#06x}"),
        }
    }

    /// The `format` and `type` under which GL moves this plane's texels as those of `format`.
    /// `None` if it would lose a channel or make one up.
    pub(super) fn layout_as(&self, format: Format) -> Option<(u32, u32)> {
        let (layout, ty) = format.row().pack;
        let layout = match (self.legacy, layout) {
            (None, _) => layout,
            (Some(Legacy::Integer), _) => return None,
            // A blit or a read through a framebuffer knows only red, green, blue and alpha.
            _ if !matches!(self.object, ObjectId::Texture(_)) => return None,
            (Some(Legacy::Alpha), glow::RED) => glow::ALPHA,
            (Some(Legacy::Luminance), glow::RED) => glow::RED,
            (Some(Legacy::LuminanceAlpha), glow::RG) => glow::LUMINANCE_ALPHA,
            (Some(_), glow::RGBA) if !format.is_padded() => glow::RGBA,
            (Some(_), _) => return None,
        };
        Some((layout, ty))
    }

    /// Why CUDA cannot adopt an image of this format, and what works instead.
    pub fn refusal(&self) -> String {
        let name = self.format_name();
        if self.compressed {
            return format!("its format {name} is compressed; draw it into an RGBA8 texture first");
        }
        if self.legacy.is_some() {
            return format!(
                "its format {name} has no red channel; copy it with PixelBuffer::read_from, to a \
                 format with as many channels"
            );
        }
        let what = if self.has_depth { "the depth format" } else { "the format" };
        let created = match self.format {
            Some(_) => "this format",
            None if self.has_depth => "the format Depth32F",
            None => "a format from gl_cuda::format",
        };
        format!(
            "CUDA does not register {what} {name}; copy it with PixelBuffer::read_from, or let \
             gl-cuda create a texture of {created}"
        )
    }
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
        let get = |of_texture, of_renderbuffer| match is_texture {
            true => self.level_parameter(target, layer, level, of_texture),
            // SAFETY: the context is current, and each answer is one integer.
            false => unsafe {
                self.glow.get_renderbuffer_parameter_i32(target, of_renderbuffer) as u32
            },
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
            sized(internal, get(glow::TEXTURE_RED_SIZE, glow::RENDERBUFFER_RED_SIZE), is_float)
        });
        let multisampled = match target {
            glow::RENDERBUFFER => get(0, glow::RENDERBUFFER_SAMPLES) != 0,
            glow::TEXTURE_2D_MULTISAMPLE | glow::TEXTURE_2D_MULTISAMPLE_ARRAY => true,
            _ => false,
        };
        let known = Plane::known(object, target, format.unwrap_or(Format::Rgba8), size);
        let mut plane = Plane { level, layer, internal, format, multisampled, ..known };
        if format.is_none() {
            plane.has_depth = get(glow::TEXTURE_DEPTH_SIZE, glow::RENDERBUFFER_DEPTH_SIZE) != 0;
            plane.has_stencil =
                get(glow::TEXTURE_STENCIL_SIZE, glow::RENDERBUFFER_STENCIL_SIZE) != 0;
            plane.compressed = is_texture && get(glow::TEXTURE_COMPRESSED, 0) != 0;
            let is_colour = !plane.has_depth && !plane.has_stencil;
            if is_colour && get(glow::TEXTURE_RED_SIZE, glow::RENDERBUFFER_RED_SIZE) == 0 {
                let has_alpha = get(glow::TEXTURE_ALPHA_SIZE, glow::RENDERBUFFER_ALPHA_SIZE) != 0;
                let has_luminance = || match is_texture && self.compatibility.is_some() {
                    true => get(TEXTURE_LUMINANCE_SIZE, 0) != 0,
                    false => internal == glow::LUMINANCE_ALPHA,
                };
                plane.legacy = Some(match has_alpha {
                    _ if INTEGER_FORMATS.contains(&internal) => Legacy::Integer,
                    true if has_luminance() => Legacy::LuminanceAlpha,
                    true => Legacy::Alpha,
                    false => Legacy::Luminance,
                });
            }
        }
        Ok(plane)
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
                Some((object, level, layer)) => (object, level, Some(layer)),
                None => {
                    // GL cannot be asked for the window's size, and converts from its format.
                    let (window, target) = (ObjectId::Framebuffer(None), glow::FRAMEBUFFER);
                    let plane = Plane::known(window, target, picture.format, picture.size);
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

    /// The object, level and layer that a framebuffer has for `format`; `None` for the window's.
    fn attachment(
        &self,
        framebuffer: Option<GlName>,
        format: Format,
        transfer: Transfer,
    ) -> Result<Option<(ObjectId, u32, u32)>> {
        let object = ObjectId::Framebuffer(framebuffer);
        self.require(object)?;
        let writes = transfer == Transfer::Write;
        let side = if writes { glow::DRAW_FRAMEBUFFER } else { glow::READ_FRAMEBUFFER };
        let _bound = self.bind(side, framebuffer);
        let missing = || Error::Unsupported {
            object,
            reason: format!("it is incomplete, or has no buffer selected that can hold {format}"),
        };
        let colour =
            self.integer(if writes { glow::DRAW_BUFFER0 } else { glow::READ_BUFFER }) as u32;
        let point = match (format.row().class, framebuffer) {
            (Class::Depth, None) => glow::DEPTH,
            (Class::Depth, _) => glow::DEPTH_ATTACHMENT,
            (Class::Stencil, None) => glow::STENCIL,
            (Class::Stencil, _) => glow::STENCIL_ATTACHMENT,
            _ => colour,
        };
        if point == glow::NONE || !self.is_complete(side) {
            return Err(missing());
        }
        if framebuffer.is_none() && point == colour {
            return Ok(None);
        }
        // SAFETY: the context is current, and each answer is one integer.
        let get = |name| unsafe {
            self.glow.get_framebuffer_attachment_parameter_i32(side, point, name) as u32
        };
        let name =
            || GlName::new(get(glow::FRAMEBUFFER_ATTACHMENT_OBJECT_NAME)).ok_or_else(missing);
        match get(glow::FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) {
            glow::FRAMEBUFFER_DEFAULT => Ok(None),
            glow::RENDERBUFFER => Ok(Some((ObjectId::Renderbuffer(name()?), 0, 0))),
            glow::TEXTURE => {
                let face = get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE)
                    .checked_sub(glow::TEXTURE_CUBE_MAP_POSITIVE_X);
                let layer = face.unwrap_or_else(|| get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER));
                let level = get(glow::FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
                Ok(Some((ObjectId::Texture(name()?), level, layer)))
            }
            _ => Err(missing()),
        }
    }

    pub(super) fn is_complete(&self, side: u32) -> bool {
        // SAFETY: the context is current.
        unsafe { self.glow.check_framebuffer_status(side) == glow::FRAMEBUFFER_COMPLETE }
    }
}

/// Most calls name a cube map's face in place of its target.
pub(super) fn face_target(target: u32, face: u32) -> u32 {
    if target == glow::TEXTURE_CUBE_MAP { glow::TEXTURE_CUBE_MAP_POSITIVE_X + face } else { target }
}

/// The format that GL chose for an unsized one. Old programs also give a count of channels.
fn sized(internal: u32, bits: u32, is_float: bool) -> Option<Format> {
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

pub(super) fn is_layered(target: u32) -> bool {
    Target::from_gl(target).is_some_and(Target::has_depth)
        || matches!(target, glow::TEXTURE_CUBE_MAP_ARRAY | glow::TEXTURE_2D_MULTISAMPLE_ARRAY)
}
