//! A plane: one level of a texture, a renderbuffer or a framebuffer.
//! `plane_query` asks GL about one.

use super::GlObject;
use crate::types::{
    Extent, Format, GlName, ImageShape, Legacy, ObjectId, StoredAs, Target, format::Class,
};

/// The layouts of `EXT_texture_integer` that GL 3 did not take over.
const ALPHA_INTEGER: u32 = 0x8D97;
const LUMINANCE_ALPHA_INTEGER: u32 = 0x8D9D;

/// An image as GL describes it, with the size of one of its levels.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Plane {
    /// A texture, a renderbuffer, or the window's framebuffer.
    pub object: ObjectId,
    pub(super) target: u32,
    pub(super) level: u32,
    /// The layer or face that a framebuffer has attached.
    pub(super) layer: u32,
    pub(super) size: Extent,
    /// GL's internal format.
    pub(super) internal: u32,
    /// What CUDA would see. `None` if our table of formats has nothing like it.
    pub(super) format: Option<Format>,
    pub(super) stored_as: StoredAs,
    pub(super) has_depth: bool,
    pub(super) has_stencil: bool,
    pub(super) compressed: bool,
    pub(super) multisampled: bool,
    /// All its faces, and all the levels that will be copied, are known to match.
    pub(super) is_complete: bool,
}

impl Plane {
    /// The base level of an image whose shape is known.
    pub(super) fn of(image: GlObject, shape: &ImageShape) -> Self {
        let plane = Self::own(image, shape.format, shape.size);
        Self { level: shape.base_level, stored_as: shape.stored_as, ..plane }
    }

    /// Level 0 of an image that we have made.
    pub(super) fn own(image: GlObject, format: Format, size: Extent) -> Self {
        Self { is_complete: true, ..Self::known(image.id(), image.gl_target(), format, size) }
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
            stored_as: StoredAs::Sized,
            has_depth: format.row().class == Class::Depth,
            has_stencil: format.has_stencil(),
            compressed: false,
            multisampled: false,
            is_complete: false,
        }
    }

    pub(super) fn name(&self) -> Option<GlName> {
        self.object.gl_name()
    }

    pub(super) fn is_texture(&self) -> bool {
        matches!(self.object, ObjectId::Texture(_))
    }

    pub(super) fn legacy(&self) -> Option<Legacy> {
        if let StoredAs::Legacy(legacy) = self.stored_as { Some(legacy) } else { None }
    }

    pub(super) fn format_name(&self) -> String {
        match (self.legacy(), self.format) {
            (Some(Legacy::Alpha), _) => "ALPHA".into(),
            (Some(Legacy::Luminance), _) => "LUMINANCE or INTENSITY".into(),
            (Some(Legacy::LuminanceAlpha), _) => "LUMINANCE_ALPHA".into(),
            (None, Some(format)) => format.to_string(),
            (None, None) => format!("{:#06x}", self.internal),
        }
    }

    /// The `format` and `type` under which GL moves this plane's texels as those of `format`.
    /// `None` if it would lose a channel or make one up.
    pub(super) fn layout_as(&self, format: Format) -> Option<(u32, u32)> {
        let (layout, ty) = format.row().pack;
        let Some(legacy) = self.legacy() else { return Some((layout, ty)) };
        let layout = match (legacy, layout) {
            // A blit or a read through a framebuffer knows only red, green, blue and alpha.
            _ if !self.is_texture() => return None,
            (Legacy::Alpha, glow::RED) => glow::ALPHA,
            (Legacy::Alpha, glow::RED_INTEGER) => ALPHA_INTEGER,
            (Legacy::Luminance, glow::RED | glow::RED_INTEGER) => layout,
            (Legacy::LuminanceAlpha, glow::RG) => glow::LUMINANCE_ALPHA,
            (Legacy::LuminanceAlpha, glow::RG_INTEGER) => LUMINANCE_ALPHA_INTEGER,
            (_, glow::RGBA | glow::RGBA_INTEGER) if !format.is_padded() => layout,
            _ => return None,
        };
        Some((layout, ty))
    }

    /// Why an image with none of our formats cannot be adopted, and what works instead.
    pub(super) fn refusal(&self) -> String {
        let name = self.format_name();
        if self.compressed {
            return format!("its format {name} is compressed; draw it into an RGBA8 texture first");
        }
        format!(
            "CUDA has no texels like those of its format {name}; convert it with \
             PixelBuffer::read_from, or give it a format from gl_cuda::format"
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
