//! The kinds of image in the matrix, and the GL objects that belong to one.
//!
//! Every image has four channels of 8 bits, so a texel is one word. A *layer* is also a cube's face or a 3D slice.

use super::tools::{Tools, new_framebuffer};
use gl_cuda::{
    Access, AdoptOptions, Extent, Format, GlName, ImageOptions, ImageView, ObjectId, OpenGl,
    Resources, Target, glow::*,
};
use gl_cuda_tests::{Result, Rig, gl_objects::Level};
use std::{cell::RefCell, collections::HashMap};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ImageKind {
    Created,
    /// Adopted, with storage from `glTexImage`.
    Mutable,
    /// The same, with the internal format `GL_RGBA`.
    Unsized,
    /// The same, in sRGB.
    Srgb,
    /// The same in RGBA8, and registered as it is.
    Locked,
    /// Adopted, with storage from `glTexStorage`.
    Immutable,
    CreatedRenderbuffer,
    /// Adopted.
    Renderbuffer,
}

impl ImageKind {
    fn is_created(self) -> bool {
        matches!(self, Self::Created | Self::CreatedRenderbuffer)
    }

    pub fn is_texture(self) -> bool {
        !matches!(self, Self::CreatedRenderbuffer | Self::Renderbuffer)
    }

    /// Whether GL lets the user's shaders bind it as an image.
    pub fn is_image(self) -> bool {
        self.is_texture() && !matches!(self, Self::Unsized | Self::Srgb)
    }

    /// A renderbuffer counts as 2D.
    pub fn targets(self) -> &'static [Target] {
        match self.is_texture() {
            true => &[Target::Tex2d, Target::Tex2dArray, Target::Cube, Target::Tex3d],
            false => &[Target::Tex2d],
        }
    }

    /// The size and the number of levels. A texture has all its levels.
    fn shape(self, target: Target) -> (Extent, u32) {
        match target {
            _ if !self.is_texture() => ([4, 4].into(), 1),
            Target::Tex2dArray => ([2, 2, 3].into(), 2),
            Target::Cube => ([2, 2, 6].into(), 2),
            Target::Tex3d => ([2, 2, 2].into(), 2),
            _ => ([4, 4].into(), 3),
        }
    }
}

pub type TextureHandle = gl_cuda::Texture<Target, Format>;
pub type RenderbufferHandle = gl_cuda::Renderbuffer<Format>;

/// Lets one piece of code serve textures and renderbuffers.
pub trait ImageHandle: Resources<Api = OpenGl> + Sized {
    fn create(tools: &Tools, target: Target, size: Extent, levels: u32) -> gl_cuda::Result<Self>;
    fn adopt(tools: &Tools, name: GlName, options: AdoptOptions) -> gl_cuda::Result<Self>;
    fn gl_name(&self) -> GlName;
    /// Tells the compiler that the handle's view is an `ImageView`.
    fn image_view<'m, A: Access>(view: Self::Views<'m, A>) -> ImageView<'m, Format, A>;
}

impl ImageHandle for TextureHandle {
    fn create(tools: &Tools, target: Target, size: Extent, levels: u32) -> gl_cuda::Result<Self> {
        let options = ImageOptions::new().levels(levels);
        tools.rig.interop.create_texture_with(target, Format::Rgba8, size, options)
    }

    fn adopt(tools: &Tools, name: GlName, options: AdoptOptions) -> gl_cuda::Result<Self> {
        tools.rig.interop.adopt_texture_with(name, options)
    }

    fn gl_name(&self) -> GlName {
        self.name()
    }

    fn image_view<'m, A: Access>(view: Self::Views<'m, A>) -> ImageView<'m, Format, A> {
        view
    }
}

impl ImageHandle for RenderbufferHandle {
    fn create(tools: &Tools, _: Target, size: Extent, _: u32) -> gl_cuda::Result<Self> {
        tools.rig.interop.create_renderbuffer(Format::Rgba8, size)
    }

    fn adopt(tools: &Tools, name: GlName, options: AdoptOptions) -> gl_cuda::Result<Self> {
        tools.rig.interop.adopt_renderbuffer_with(name, options)
    }

    fn gl_name(&self) -> GlName {
        self.name()
    }

    fn image_view<'m, A: Access>(view: Self::Views<'m, A>) -> ImageView<'m, Format, A> {
        view
    }
}

/// The texels of each level, layer after layer.
pub type Contents = Vec<Vec<u32>>;

/// GL's side of an image under test. It must outlive the image's handle.
pub struct ImageObject<'t> {
    pub tools: &'t Tools<'t>,
    pub target: Target,
    pub levels: Vec<Level>,
    pub kind: ImageKind,
    /// By level and layer.
    framebuffers: RefCell<HashMap<(u32, i32), Framebuffer>>,
}

impl<'t> ImageObject<'t> {
    pub fn new<H: ImageHandle>(
        tools: &'t Tools,
        kind: ImageKind,
        target: Target,
    ) -> Result<(Self, H)> {
        let rig = tools.rig;
        let format = Format::Rgba8;
        let (size, level_count) = kind.shape(target);
        let texture_target = kind.is_texture().then_some(target);
        let around = |name| {
            let base = Level { name, target: texture_target, format, level: 0, size };
            let levels = (0..level_count).map(|level| base.mip(level)).collect();
            Self { tools, target, levels, kind, framebuffers: RefCell::default() }
        };
        if kind.is_created() {
            let handle = H::create(tools, target, size, level_count)?;
            return Ok((around(handle.gl_name()), handle));
        }
        let mutable = |internal| new_mutable_texture(rig, target, size, level_count, internal);
        let name = match kind {
            ImageKind::Immutable => rig.new_fixed_texture(target, format, size, level_count).name,
            ImageKind::Mutable | ImageKind::Locked => mutable(RGBA8),
            ImageKind::Unsized => mutable(RGBA),
            ImageKind::Srgb => mutable(SRGB8_ALPHA8),
            _ => rig.new_image(None, format, size, 1).name,
        };
        let object = around(name);
        let options = AdoptOptions::new();
        let options = if kind == ImageKind::Locked { options.locked() } else { options };
        Ok((object, H::adopt(tools, name, options)?))
    }

    /// Contents of the right size, all zero.
    pub fn blank_contents(&self) -> Contents {
        self.levels.iter().map(|level| vec![0; level.size.texels()]).collect()
    }

    /// Its name, as glow's calls take it. `glCopyImageSubData` takes a renderbuffer's so too.
    pub fn texture(&self) -> Texture {
        NativeTexture(self.levels[0].name)
    }

    pub fn gl_target(&self) -> u32 {
        if self.kind.is_texture() { self.target.gl_target() } else { RENDERBUFFER }
    }

    /// The framebuffer of one layer of a level. Like a user's, it is set up once: doing so again
    /// could make the driver drop what it has cached.
    pub fn framebuffer(&self, level: Level, layer: i32) -> Framebuffer {
        let mut framebuffers = self.framebuffers.borrow_mut();
        let new = || new_framebuffer(self.tools.gl, level, layer);
        *framebuffers.entry((level.level, layer)).or_insert_with(new)
    }
}

impl Drop for ImageObject<'_> {
    fn drop(&mut self) {
        for framebuffer in self.framebuffers.take().into_values() {
            unsafe { self.tools.gl.delete_framebuffer(framebuffer) };
        }
        let name = self.levels[0].name;
        match self.kind {
            ImageKind::Created | ImageKind::CreatedRenderbuffer => {}
            ImageKind::Renderbuffer => self.tools.rig.delete(&[ObjectId::Renderbuffer(name)]),
            _ => self.tools.rig.delete(&[ObjectId::Texture(name)]),
        }
    }
}

fn new_mutable_texture(
    rig: &Rig,
    target: Target,
    size: Extent,
    levels: u32,
    internal: u32,
) -> GlName {
    let name = rig.new_texture(target.gl_target());
    let base = Level { name, target: Some(target), format: Format::Rgba8, level: 0, size };
    // The filter comes first, so that Mesa allocates all levels together. Otherwise Mesa 22 finds
    // an array's framebuffers unsupported, and leaves a 2D texture's stale after an image store.
    rig.set_parameter(base, TEXTURE_MIN_FILTER, LINEAR_MIPMAP_LINEAR);
    (0..levels).for_each(|level| rig.respecify(base.mip(level), internal));
    name
}

/// Width, height and layers, as GL's calls take them.
pub fn sides(level: Level) -> [i32; 3] {
    <[u32; 3]>::from(level.size).map(|side| side as i32)
}

/// How GLSL's image and sampler types for a target end, and the coordinates of the texel `at`.
pub fn glsl_suffix_and_coordinates(target: Target) -> (&'static str, &'static str) {
    match target {
        Target::Tex2dArray => ("2DArray", "at"),
        Target::Cube => ("Cube", "at"),
        Target::Tex3d => ("3D", "at"),
        _ => ("2D", "at.xy"),
    }
}

/// GLSL for a dispatch with a group for each texel: the texel `at`, and its `index` when packed.
pub const GLSL_TEXEL: &str = "
    ivec3 at = ivec3(gl_WorkGroupID), size = ivec3(gl_NumWorkGroups);
    int index = (at.z * size.y + at.y) * size.x + at.x;";
