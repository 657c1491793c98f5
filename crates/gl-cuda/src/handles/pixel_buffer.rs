//! Pixel buffer objects with a size and a format.

use super::BufferOptions;
use crate::{
    Error, Extent, Format, GlImage, GlName, Interop, ObjectId, OpenGl, PixelView, Result, Target,
    format::FormatType,
    registry::{Graphics, Handle},
    shape::{BufferShape, ImageShape, Shape},
    transport::Claim,
};
use std::marker::PhantomData;

/// A pixel buffer object: a picture in tightly packed rows, which kernels reach by pointer.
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

fn picture(format: Format, size: Extent) -> Result<ImageShape> {
    let picture = ImageShape::new(Target::Tex2d, format, size, 1)?;
    i32::try_from(picture.bytes()).map(|_| picture).map_err(|_| Error::InvalidSize {
        what: format!("a pixel buffer of {size} in {format}"),
        rule: "GL packs less than 2 GiB at once; use a texture".into(),
    })
}

fn shape(format: Format, size: Extent) -> Result<Shape> {
    let picture = picture(format, size)?;
    Ok(Shape::Buffer(BufferShape { picture: Some(picture), ..BufferShape::whole(picture.bytes()) }))
}

impl<F: FormatType> PixelBuffer<F> {
    /// Copies an image of the same size into the buffer, on the GPU.
    ///
    /// The bytes are those of the driver's pack, whatever GL's state. A multisampled image is
    /// resolved, and GL converts between formats of one family: integer, depth, or other colour.
    ///
    /// # Errors
    /// If the image does not exist, differs in size or family, or is with CUDA.
    pub fn read_from(&mut self, source: impl Into<GlImage>) -> Result<()> {
        self.transfer(source.into(), false)
    }

    /// Copies the buffer to an image of the same size, on the GPU.
    ///
    /// # Errors
    /// As for [`read_from`](Self::read_from), or if the image is multisampled or compressed.
    pub fn write_to(&self, destination: impl Into<GlImage>) -> Result<()> {
        self.transfer(destination.into(), true)
    }

    fn transfer(&self, image: GlImage, writes: bool) -> Result<()> {
        let (_current, registry) = (self.handle.enter()?, &self.handle.registry);
        registry.graphics.verify(self.handle.object())?;
        let (gl, picture) = (&registry.graphics.gl, *self.handle.object().shape().image());
        let known_target = |id| registry.find(id)?.native.target_if_created();
        let plane = gl.plane(image, &picture, writes, known_target)?;
        registry.require_with_graphics(plane.object)?;
        gl.copy_plane(&plane, &picture, self.name(), writes)
    }

    /// Replaces a created pixel buffer with a zeroed one of this size, under a new name.
    ///
    /// # Errors
    /// If it is adopted, or as for creating one. It is then unchanged.
    pub fn resize(&mut self, size: impl Into<Extent>) -> Result<()> {
        self.handle.remade(|_| shape(self.format(), size.into())).map(|handle| self.handle = handle)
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
        let handle = self.registry.create(shape(format.into(), size.into())?, options.0)?;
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
        let claim = Claim::Picture(picture(format.into(), size.into())?);
        let handle = self.registry.adopt(ObjectId::Buffer(name), claim, false)?;
        Ok(PixelBuffer { handle, _format: PhantomData })
    }
}
