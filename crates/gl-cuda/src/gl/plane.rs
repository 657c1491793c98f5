//! A plane: one level of a texture, a renderbuffer or a framebuffer.
//! `plane_query` asks GL about one.

use super::GlObject;
use crate::{
    types::format::Class,
    types::{Extent, Format, GlName, ImageShape, ObjectId, Slab, Target},
};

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

/// One level of an image, as GL describes it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Plane {
    /// A texture, a renderbuffer, or the window's framebuffer.
    pub object: ObjectId,
    pub(super) target: u32,
    pub level: u32,
    /// The layer or face that a framebuffer has attached.
    pub(super) layer: u32,
    pub size: Extent,
    /// GL's internal format.
    pub(super) internal: u32,
    /// `None` if our table of formats does not have it.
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
    /// Luminance or intensity, which GL packs and unpacks in the same way.
    Luminance,
    LuminanceAlpha,
    /// Any of them with integers, for which GL has other layouts.
    Integer,
}

impl Plane {
    /// A level of an image whose shape is known.
    pub fn of(image: GlObject, shape: &ImageShape, level: u32) -> Self {
        let plane =
            Self::known(image.id(), image.gl_target(), shape.format, shape.level_size(level));
        Self { level, ..plane }
    }

    /// A single-sampled level 0, described without asking GL.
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

/// Most calls name a cube map's face in place of its target.
pub(super) fn face_target(target: u32, face: u32) -> u32 {
    if target == glow::TEXTURE_CUBE_MAP { glow::TEXTURE_CUBE_MAP_POSITIVE_X + face } else { target }
}

pub(super) fn is_layered(target: u32) -> bool {
    Target::from_gl(target).is_some_and(Target::has_depth)
        || matches!(target, glow::TEXTURE_CUBE_MAP_ARRAY | glow::TEXTURE_2D_MULTISAMPLE_ARRAY)
}
