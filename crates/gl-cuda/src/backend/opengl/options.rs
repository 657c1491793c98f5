//! The options of created and of adopted objects.

use crate::types::{Error, Extent, Format, ImageShape, Result, Shape, Target, Transport};
use std::ops::Range;

/// All that decides a created object but its shape, kept for a resize.
#[derive(Debug, Clone, Default)]
pub(crate) struct Recipe {
    pub label: String,
    pub transport: Option<Transport>,
    pub renderbuffer: bool,
    pub gather: bool,
    pub gl_mappable: bool,
    pub user_owned: bool,
    levels: Levels,
}

#[derive(Debug, Clone, Copy, Default)]
enum Levels {
    #[default]
    One,
    Count(u32),
    All,
}

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default)]
        #[must_use]
        pub struct $name(pub(crate) Recipe);

        impl $name {
            /// The defaults.
            pub fn new() -> Self {
                Self::default()
            }

            /// Names the object in the registry's listing, and in GL debuggers.
            pub fn label(self, label: impl Into<String>) -> Self {
                Self(Recipe { label: label.into(), ..self.0 })
            }

            /// Uses this transport or fails, whatever the `Interop` would choose.
            pub fn transport(self, transport: Transport) -> Self {
                Self(Recipe { transport: Some(transport), ..self.0 })
            }

            /// Leaves deleting the GL object to you, as egui insists on for a texture. After a
            /// resize, both the old name and the new are yours.
            pub fn user_owned(self) -> Self {
                Self(Recipe { user_owned: true, ..self.0 })
            }
        }
    )*};
}

options! {
    /// Options for a created buffer or pixel buffer.
    BufferOptions
    /// Options for a created texture or renderbuffer.
    ImageOptions
}

impl BufferOptions {
    /// Lets `glMapBufferRange` map it, persistently too. CUDA then works on a twin, as it does
    /// for an adopted buffer of that kind.
    pub fn gl_mappable(self) -> Self {
        Self(Recipe { gl_mappable: true, ..self.0 })
    }
}

impl ImageOptions {
    /// Gives a texture this many mip levels, where the default is one.
    pub fn levels(self, count: u32) -> Self {
        Self(Recipe { levels: Levels::Count(count), ..self.0 })
    }

    /// Gives a texture all levels down to one texel, also after a resize.
    pub fn all_levels(self) -> Self {
        Self(Recipe { levels: Levels::All, ..self.0 })
    }

    /// Lets kernels call `tex2Dgather` on a 2D image.
    pub fn gather(self) -> Self {
        Self(Recipe { gather: true, ..self.0 })
    }
}

/// Options for an adopted texture or renderbuffer.
///
/// ```no_run
/// use gl_cuda::{AdoptOptions, format::Rgba8, target::Tex2d};
/// # fn example(interop: &gl_cuda::Interop, name: gl_cuda::GlName) -> gl_cuda::Result<()> {
/// // CUDA writes level 0, and GL makes the mipmaps from it, so they need not travel.
/// let options = AdoptOptions::new().levels(0..1);
/// let picture = interop.adopt_texture_with::<Tex2d, Rgba8>(name, options)?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct AdoptOptions {
    pub(super) gather: bool,
    pub(super) levels: Option<Range<u32>>,
    pub(super) is_locked: bool,
}

impl AdoptOptions {
    /// The defaults, under which you can do anything with the object between hand-overs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets kernels call `tex2Dgather` on a 2D image.
    pub fn gather(self) -> Self {
        Self { gather: true, ..self }
    }

    /// Gives CUDA only these levels, by GL's numbers. The others are never copied or changed.
    pub fn levels(self, levels: Range<u32>) -> Self {
        Self { levels: Some(levels), ..self }
    }

    /// Registers a texture from `glTexImage` as it is, so that a hand-over copies nothing and costs
    /// what the driver's own calls do.
    ///
    /// NVIDIA's driver then refuses whatever would give the texture new storage or other levels,
    /// with a GL error. Make such calls inside [`Texture::respecify`](crate::Texture::respecify).
    /// A texture that CUDA cannot register keeps its twin, and is not locked.
    pub fn locked(self) -> Self {
        Self { is_locked: true, ..self }
    }
}

impl Recipe {
    pub fn for_renderbuffer(self) -> Self {
        Self { renderbuffer: true, ..self }
    }

    pub fn with_gather(gather: bool) -> Self {
        Self { gather, ..Self::default() }
    }

    pub fn image(&self, target: Target, format: Format, size: Extent) -> Result<Shape> {
        let levels = match self.levels {
            Levels::One => 1,
            Levels::Count(count) => count,
            Levels::All => ImageShape::new(target, format, size, 1)?.full_chain(),
        };
        if self.renderbuffer && levels != 1 {
            let what = format!("a renderbuffer with {levels} levels");
            return Err(Error::InvalidSize { what, rule: "only textures have levels".into() });
        }
        ImageShape::new(target, format, size, levels).map(Shape::Image)
    }
}
