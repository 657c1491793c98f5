//! How the user names what a pixel buffer reads or writes.

use crate::types::{GlName, Region};

/// An image that a [`PixelBuffer`](crate::PixelBuffer) reads or writes.
///
/// A reference to a `Texture` (its base level) or to a `Renderbuffer` converts to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GlImage {
    /// Level 0 of a texture, with all its layers. Of the multisampled ones, it takes only 2D.
    Texture(GlName),
    /// The given level of such a texture.
    TextureLevel(GlName, u32),
    /// A renderbuffer.
    Renderbuffer(GlName),
    /// A framebuffer, or the window's for `None`: its read buffer, its first draw buffer, or its
    /// depth or stencil buffer if the pixel buffer has such a format.
    Framebuffer(Option<GlName>),
}

impl GlImage {
    /// Only this level, layer or rectangle of the image.
    pub fn region(self, region: Region) -> GlRegion {
        GlRegion { region, ..self.into() }
    }

    /// See [`GlRegion::buffer_layer`].
    pub fn buffer_layer(self, layer: u32) -> GlRegion {
        GlRegion::from(self).buffer_layer(layer)
    }
}

/// A part of a [`GlImage`], and the layers of a pixel buffer that it is copied to or from.
///
/// An image converts to it, and then stands for all of itself and all of the buffer.
///
/// ```no_run
/// use gl_cuda::{GlImage, Region, format::Rgba8};
/// # fn example(interop: &gl_cuda::Interop, atlas: GlImage) -> gl_cuda::Result<()> {
/// // Four cameras of 256x256 stand side by side, and each fills one layer.
/// let mut batch = interop.create_pixel_buffer(Rgba8, [256, 256, 4])?;
/// for camera in 0..4 {
///     let tile = Region::ALL.at([256 * camera, 0]).size([256, 256]);
///     batch.read_from(atlas.region(tile).buffer_layer(camera))?;
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct GlRegion {
    pub(crate) image: GlImage,
    pub(crate) region: Region,
    pub(crate) buffer_layer: Option<u32>,
}

impl GlRegion {
    /// Uses the buffer from this layer on, for as many layers as the region has. The others stay
    /// as they are.
    pub fn buffer_layer(self, layer: u32) -> Self {
        Self { buffer_layer: Some(layer), ..self }
    }
}

impl<T: Into<GlImage>> From<T> for GlRegion {
    fn from(image: T) -> Self {
        Self { image: image.into(), region: Region::ALL, buffer_layer: None }
    }
}
