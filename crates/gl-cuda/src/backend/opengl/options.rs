//! The options of created objects.

use crate::types::{Error, Extent, Format, ImageShape, Result, Shape, Target, Transport};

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
    /// Lets `glMapBufferRange` map it, persistently too. That rules out the Shared transport.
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
