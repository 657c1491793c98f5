//! Pixel buffer objects with a size and a format.

use crate::{
    backend::opengl::{BufferOptions, Expectation, OpenGl},
    gl::GlRegion,
    registry::Handle,
    typed::{Interop, PixelView},
    types::format::FormatType,
    types::{Extent, GlName, ObjectId, Result, Shape, Transfer},
};
use std::marker::PhantomData;

/// A pixel buffer object: a picture in tightly packed rows, which kernels reach by pointer.
///
/// With a size of `[width, height, layers]` it holds a batch of pictures, one after another. A
/// [`GlRegion`] fills one of them, or copies only a part of an image.
///
/// ```no_run
/// use gl_cuda::{GlImage, ReadOnly, format::Depth32F};
/// # fn example(interop: &gl_cuda::Interop) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let mut depth = interop.create_pixel_buffer(Depth32F, [640, 480])?;
///
/// depth.read_from(GlImage::Framebuffer(None))?;
/// let depths: Vec<f32> = interop.map(&stream, ReadOnly(&mut depth))?.get().read()?;
/// # Ok(()) }
/// ```
pub struct PixelBuffer<F: FormatType> {
    handle: Handle<OpenGl>,
    _format: PhantomData<F>,
}

gl_handle!([F: FormatType] PixelBuffer<F>, PixelView<'m, F, A>, next_picture);
picture_handle!([F: FormatType] PixelBuffer<F>);

impl<F: FormatType> PixelBuffer<F> {
    /// Copies an image, or a [part of one](GlRegion), of the same size into the buffer, on the GPU.
    ///
    /// The bytes are those of the driver's pack, whatever GL's state. A multisampled image is
    /// resolved, and GL converts between formats of one family: integer, depth, or other colour.
    ///
    /// # Errors
    /// If the image does not exist, differs in size or family, or is with CUDA.
    pub fn read_from(&mut self, source: impl Into<GlRegion>) -> Result<()> {
        self.handle.transfer_pixels(source.into(), Transfer::Read)
    }

    /// Copies the buffer to an image, or a [part of one](GlRegion), of the same size, on the GPU.
    /// Depths leave the stencil values beside them alone.
    ///
    /// # Errors
    /// As for [`read_from`](Self::read_from), or if the image is multisampled or compressed.
    pub fn write_to(&self, destination: impl Into<GlRegion>) -> Result<()> {
        self.handle.transfer_pixels(destination.into(), Transfer::Write)
    }

    /// Replaces a created pixel buffer with a zeroed one of this size, under a new name.
    ///
    /// # Errors
    /// If it is adopted, or as for creating one. It is then unchanged.
    pub fn resize(&mut self, size: impl Into<Extent>) -> Result<()> {
        self.handle = self.handle.resized_picture(size.into())?;
        Ok(())
    }
}

impl Interop {
    /// Creates a zeroed pixel buffer.
    ///
    /// # Errors
    /// If a side is 0, it would have 2 GiB or more, or no transport works.
    pub fn create_pixel_buffer<F: FormatType>(
        &self,
        format: F,
        size: impl Into<Extent>,
    ) -> Result<PixelBuffer<F>> {
        self.create_pixel_buffer_with(format, size, BufferOptions::new())
    }

    /// [`create_pixel_buffer`](Self::create_pixel_buffer) with options.
    ///
    /// # Errors
    /// As there.
    pub fn create_pixel_buffer_with<F: FormatType>(
        &self,
        format: F,
        size: impl Into<Extent>,
        options: BufferOptions,
    ) -> Result<PixelBuffer<F>> {
        let handle = self
            .registry_core()
            .create(Shape::pixel_buffer(format.into(), size.into())?, options.0)?;
        Ok(PixelBuffer { handle, _format: PhantomData })
    }

    /// Adopts a buffer of yours whose first bytes hold a picture in tightly packed rows.
    ///
    /// # Errors
    /// As for [`adopt_buffer`](Self::adopt_buffer), or if it is too small for the picture.
    pub fn adopt_pixel_buffer<F: FormatType>(
        &self,
        name: GlName,
        format: F,
        size: impl Into<Extent>,
    ) -> Result<PixelBuffer<F>> {
        let expectation =
            Expectation::Picture(*Shape::pixel_buffer(format.into(), size.into())?.image());
        let handle = self.registry_core().adopt(ObjectId::Buffer(name), expectation)?;
        Ok(PixelBuffer { handle, _format: PhantomData })
    }
}
