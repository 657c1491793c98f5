//! Sizes, regions, formats and GL's names, as C has them.

use crate::{
    arguments::{Choice, choose},
    failure::{Failure, Result},
};
use gl_cuda::{Extent, Format, GlImage, GlName, GlRegion, Region, Target};
use std::mem::MaybeUninit;

/// A size in texels.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct glcuda_extent {
    width: u32,
    height: u32,
    /// Slices, layers or faces. 0 counts as 1.
    depth: u32,
}

impl From<glcuda_extent> for Extent {
    fn from(size: glcuda_extent) -> Self {
        Self { width: size.width, height: size.height, depth: size.depth.max(1) }
    }
}

impl From<Extent> for glcuda_extent {
    fn from(Extent { width, height, depth }: Extent) -> Self {
        Self { width, height, depth }
    }
}

/// A box of texels in one level of an image. Zeroed, it is the whole base level.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct glcuda_region {
    /// By GL's number. 0 is the base level.
    level: u32,
    x: u32,
    /// Row 0 is the bottom of a rendered picture.
    y: u32,
    /// The first slice, layer or face.
    z: u32,
    /// Zeroed, it reaches to the far corner.
    size: glcuda_extent,
}

impl From<glcuda_region> for Region {
    fn from(glcuda_region { level, x, y, z, size }: glcuda_region) -> Self {
        let whole = if level == 0 { Self::ALL } else { Self::level(level) };
        let rest = whole.at([x, y, z]);
        if size == glcuda_extent::default() { rest } else { rest.size(size) }
    }
}

/// The kinds of GL object. A pixel buffer is a buffer.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum glcuda_kind {
    GLCUDA_KIND_BUFFER = 1,
    GLCUDA_KIND_TEXTURE = 2,
    GLCUDA_KIND_RENDERBUFFER = 3,
    GLCUDA_KIND_FRAMEBUFFER = 4,
}

impl Choice for glcuda_kind {
    type Meaning = Self;
    const VALUES: &[(Self, Self)] = &[
        (Self::GLCUDA_KIND_BUFFER, Self::GLCUDA_KIND_BUFFER),
        (Self::GLCUDA_KIND_TEXTURE, Self::GLCUDA_KIND_TEXTURE),
        (Self::GLCUDA_KIND_RENDERBUFFER, Self::GLCUDA_KIND_RENDERBUFFER),
        (Self::GLCUDA_KIND_FRAMEBUFFER, Self::GLCUDA_KIND_FRAMEBUFFER),
    ];
}

/// Any texture, renderbuffer or framebuffer of GL's. It need not be adopted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct glcuda_gl_image {
    kind: MaybeUninit<glcuda_kind>,
    /// Framebuffer 0 is the window's.
    name: u32,
}

impl glcuda_gl_image {
    pub(crate) fn is_zeroed(self) -> bool {
        crate::arguments::number_of(self.kind) == 0 && self.name == 0
    }

    pub(crate) fn region(self, region: glcuda_region) -> Result<GlRegion> {
        let image = match choose(self.kind)? {
            glcuda_kind::GLCUDA_KIND_TEXTURE => GlImage::Texture(gl_name(self.name)?),
            glcuda_kind::GLCUDA_KIND_RENDERBUFFER => GlImage::Renderbuffer(gl_name(self.name)?),
            glcuda_kind::GLCUDA_KIND_FRAMEBUFFER => GlImage::Framebuffer(GlName::new(self.name)),
            glcuda_kind::GLCUDA_KIND_BUFFER => {
                return Err(Failure::invalid("a glcuda_gl_image cannot be a buffer"));
            }
        };
        Ok(image.region(region.into()))
    }
}

pub(crate) fn gl_name(name: u32) -> Result<GlName> {
    GlName::new(name).ok_or_else(|| Failure::invalid("0 is not the name of a GL object"))
}

pub(crate) fn format_of(internal_format: u32) -> Result<Format> {
    Format::from_gl(internal_format).ok_or_else(|| {
        Failure::invalid(format!(
            "{internal_format:#06x} is not a format that gl-cuda knows; give a sized internal \
             format, such as GL_RGBA8"
        ))
    })
}

pub(crate) fn target_of(target: u32) -> Result<Target> {
    Target::from_gl(target).ok_or_else(|| {
        let known: Vec<_> = Target::ALL.iter().map(|target| format!("GL_{target}")).collect();
        Failure::invalid(format!("{target:#06x} is none of the targets {}", known.join(", ")))
    })
}
