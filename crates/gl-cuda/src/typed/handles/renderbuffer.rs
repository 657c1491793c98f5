//! Typed renderbuffers.

use crate::{
    backend::opengl::{AdoptOptions, Expectation, ImageOptions, OpenGl},
    gl::GlImage,
    registry::Handle,
    typed::{ImageView, Interop},
    types::format::FormatType,
    types::{Extent, GlName, ObjectId, Result, Target},
};
use std::marker::PhantomData;

/// A GL renderbuffer of format `F`. It never lies in shared memory, so prefer a texture for speed.
///
/// ```no_run
/// use gl_cuda::{ReadOnly, Region, format::Rgba8};
/// # fn example(interop: &gl_cuda::Interop, name: gl_cuda::GlName) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let mut colour = interop.adopt_renderbuffer::<Rgba8>(name)?;
/// let pixels = interop.map(&stream, ReadOnly(&mut colour))?.get().read(Region::ALL)?;
/// # Ok(()) }
/// ```
pub struct Renderbuffer<F: FormatType> {
    handle: Handle<OpenGl>,
    _format: PhantomData<F>,
}

gl_handle!([F: FormatType] Renderbuffer<F>, ImageView<'m, F, A>, next);
picture_handle!([F: FormatType] Renderbuffer<F>);

impl<F: FormatType> Renderbuffer<F> {
    /// Replaces a created renderbuffer with a zeroed one of this size, under a new name.
    ///
    /// # Errors
    /// If it is adopted, or as for creating one. It is then unchanged.
    pub fn resize(&mut self, size: impl Into<Extent>) -> Result<()> {
        self.handle = self.handle.resized_picture(size.into())?;
        Ok(())
    }
}

impl<F: FormatType> From<&Renderbuffer<F>> for GlImage {
    fn from(renderbuffer: &Renderbuffer<F>) -> Self {
        Self::Renderbuffer(renderbuffer.name())
    }
}

impl Interop {
    /// Creates a zeroed renderbuffer.
    ///
    /// # Errors
    /// If a side is 0 or past a limit, GL cannot render to the format, or no transport works.
    pub fn create_renderbuffer<F: FormatType>(
        &self,
        format: F,
        size: impl Into<Extent>,
    ) -> Result<Renderbuffer<F>> {
        self.create_renderbuffer_with(format, size, ImageOptions::new())
    }

    /// [`create_renderbuffer`](Self::create_renderbuffer) with options.
    ///
    /// # Errors
    /// As there.
    pub fn create_renderbuffer_with<F: FormatType>(
        &self,
        format: F,
        size: impl Into<Extent>,
        options: ImageOptions,
    ) -> Result<Renderbuffer<F>> {
        let recipe = options.0.for_renderbuffer();
        let shape = recipe.image(Target::Tex2d, format.into(), size.into())?;
        Ok(Renderbuffer {
            handle: self.registry_core().create(shape, recipe)?,
            _format: PhantomData,
        })
    }

    /// Adopts a renderbuffer of yours. It stays yours to resize and delete.
    ///
    /// # Errors
    /// As for [`adopt_texture`](Self::adopt_texture).
    pub fn adopt_renderbuffer<F: FormatType>(&self, name: GlName) -> Result<Renderbuffer<F>> {
        self.adopt_renderbuffer_with(name, AdoptOptions::new())
    }

    /// [`adopt_renderbuffer`](Self::adopt_renderbuffer) with options.
    ///
    /// # Errors
    /// As there.
    pub fn adopt_renderbuffer_with<F: FormatType>(
        &self,
        name: GlName,
        options: AdoptOptions,
    ) -> Result<Renderbuffer<F>> {
        let expectation = Expectation::Image { target: None, format: F::FORMAT, options };
        let handle = self.registry_core().adopt(ObjectId::Renderbuffer(name), expectation)?;
        Ok(Renderbuffer { handle, _format: PhantomData })
    }
}
