//! Typed textures.

use crate::{
    backend::opengl::{AdoptOptions, Expectation, ImageOptions, OpenGl},
    gl::GlImage,
    registry::Handle,
    typed::{ImageView, Interop},
    types::format::FormatType,
    types::target::TargetType,
    types::{Extent, GlName, ObjectId, Result, Target},
};
use std::{marker::PhantomData, ops::Range};

/// A GL texture of target `T` and format `F`.
///
/// `Texture<Target, Format>` is one whose target and format are known only at run time.
///
/// ```no_run
/// use gl_cuda::{Layout, Region, format::Rgba8, target::Tex2d};
/// # fn example(interop: &gl_cuda::Interop) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let mut picture = interop.create_texture(Tex2d, Rgba8, [2, 1])?;
///
/// let mut mapping = interop.map(&stream, &mut picture)?;
/// mapping.get().write(Region::ALL, &[[255, 0, 0, 255], [0, 0, 255, 255]], Layout::PACKED)?;
/// mapping.unmap()?;
/// # Ok(()) }
/// ```
pub struct Texture<T: TargetType, F: FormatType> {
    pub(super) handle: Handle<OpenGl>,
    _types: PhantomData<(T, F)>,
}

gl_handle!([T: TargetType, F: FormatType] Texture<T, F>, ImageView<'m, F, A>, next);
picture_handle!([T: TargetType, F: FormatType] Texture<T, F>);

impl<T: TargetType, F: FormatType> Texture<T, F> {
    /// The target.
    pub fn target(&self) -> Target {
        self.handle.object().shape().image().target
    }

    /// The levels that CUDA sees: from the base level on, as far as the chain is complete.
    pub fn levels(&self) -> Range<u32> {
        self.handle.object().shape().image().levels()
    }

    /// Runs GL calls of yours that give an adopted texture new storage or other levels, and takes
    /// on the result. NVIDIA's driver refuses such calls at other times if the texture is
    /// [locked](AdoptOptions::locked). It waits for CUDA's work on the texture.
    ///
    /// ```no_run
    /// use gl_cuda::{AdoptOptions, format::Rgba8, target::Tex2d};
    /// # fn example(interop: &gl_cuda::Interop, name: gl_cuda::GlName, resize: impl Fn()) -> gl_cuda::Result<()> {
    /// let mut picture = interop.adopt_texture_with::<Tex2d, Rgba8>(name, AdoptOptions::new().locked())?;
    /// // `resize` is your own code, which calls glTexImage2D.
    /// picture.respecify(|| resize())?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If it is created, and `change` has then not run. Otherwise as for adopting what `change` has
    /// left. The texture stays unlocked until it fits its handle again.
    pub fn respecify<R>(&mut self, change: impl FnOnce() -> R) -> Result<R> {
        self.handle.respecify(change)
    }

    /// Replaces a created texture with a zeroed one of this size, under a new name.
    ///
    /// # Errors
    /// If it is adopted, or as for creating one. It is then unchanged.
    pub fn resize(&mut self, size: impl Into<Extent>) -> Result<()> {
        self.handle = self.handle.resized_picture(size.into())?;
        Ok(())
    }
}

impl<T: TargetType, F: FormatType> From<&Texture<T, F>> for GlImage {
    fn from(texture: &Texture<T, F>) -> Self {
        Self::TextureLevel(texture.name(), texture.levels().start)
    }
}

impl Interop {
    /// Creates a zeroed texture with one level. GL's shaders read it clamped to the edge, and
    /// filtered linearly if its format allows that. `glTexParameter` changes this until a resize.
    ///
    /// # Errors
    /// If the size does not suit the target or is past a limit, or no transport works.
    pub fn create_texture<T: TargetType, F: FormatType>(
        &self,
        target: T,
        format: F,
        size: impl Into<Extent>,
    ) -> Result<Texture<T, F>> {
        self.create_texture_with(target, format, size, ImageOptions::new())
    }

    /// [`create_texture`](Self::create_texture) with options.
    ///
    /// # Errors
    /// As there.
    pub fn create_texture_with<T: TargetType, F: FormatType>(
        &self,
        target: T,
        format: F,
        size: impl Into<Extent>,
        options: ImageOptions,
    ) -> Result<Texture<T, F>> {
        let shape = options.0.image(target.into(), format.into(), size.into())?;
        Ok(Texture { handle: self.registry_core().create(shape, options.0)?, _types: PhantomData })
    }

    /// Adopts a texture of yours, with all its levels. It stays yours to resize and delete.
    ///
    /// # Errors
    /// If there is no such texture, it has another target or format, it has no storage or a handle
    /// already, or its format or target is none of ours. The message then names the way that works.
    pub fn adopt_texture<T: TargetType, F: FormatType>(
        &self,
        name: GlName,
    ) -> Result<Texture<T, F>> {
        self.adopt_texture_with(name, AdoptOptions::new())
    }

    /// [`adopt_texture`](Self::adopt_texture), for kernels that call `tex2Dgather` on it.
    ///
    /// # Errors
    /// As there, or if it is no 2D image.
    pub fn adopt_texture_for_gather<T: TargetType, F: FormatType>(
        &self,
        name: GlName,
    ) -> Result<Texture<T, F>> {
        self.adopt_texture_with(name, AdoptOptions::new().gather())
    }

    /// [`adopt_texture`](Self::adopt_texture) with options.
    ///
    /// # Errors
    /// As there, or if it lacks one of the levels, or is no 2D image and is for gather.
    pub fn adopt_texture_with<T: TargetType, F: FormatType>(
        &self,
        name: GlName,
        options: AdoptOptions,
    ) -> Result<Texture<T, F>> {
        let expectation = Expectation::Image { target: T::TARGET, format: F::FORMAT, options };
        Ok(Texture {
            handle: self.registry_core().adopt(ObjectId::Texture(name), expectation)?,
            _types: PhantomData,
        })
    }
}
