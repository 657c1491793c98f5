//! Typed handles, and the calls that create and adopt them.

/// Makes a type with a `handle` field a set of one, whose view is `$view`, made by `$next`.
macro_rules! resource {
    ([$($generics:tt)*] $type:ty, $api:ty, $view:ty, $next:ident) => {
        impl<$($generics)*> $crate::sealed::Sealed for $type {}

        impl<$($generics)*> $crate::Resources for $type {
            type Api = $api;
            type Views<'m, A: $crate::Access> = $view;

            fn collect(
                &self,
                mode: $crate::side::Mode,
                registry: &$crate::registry::Registry<$api>,
                into: &mut $crate::registry::Batch<$api>,
            ) -> $crate::Result<()> {
                into.push(registry, &self.handle, mode)
            }

            fn views<'m, A: $crate::Access>(cursor: &mut $crate::mapping::Cursor<'m>) -> $view {
                <$view>::$next(cursor)
            }
        }

        impl<$($generics)*> $type {
            /// Its line in the registry.
            pub fn info(&self) -> $crate::ObjectInfo {
                self.handle.info()
            }
        }

        impl<$($generics)*> std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.info(), f)
            }
        }
    };
}

/// What every GL handle has.
macro_rules! gl_handle {
    ([$($generics:tt)*] $type:ty, $view:ty, $next:ident) => {
        resource!([$($generics)*] $type, $crate::OpenGl, $view, $next);

        impl<$($generics)*> $type {
            /// The GL name. A created object gets a new one when it is resized.
            pub fn name(&self) -> $crate::GlName {
                self.handle.object().native.object.name()
            }

            /// How it reaches CUDA.
            pub fn transport(&self) -> $crate::Transport {
                self.handle.object().transport()
            }

            /// Takes on whatever GL has under an adopted object's name now.
            ///
            /// A hand-over follows a resize by itself. This is for a name that you have reused on
            /// purpose, for a label that you have replaced, and for GL without KHR_debug.
            ///
            /// # Errors
            /// As for adopting the object.
            pub fn refresh(&mut self) -> $crate::Result<()> {
                self.handle.refresh()
            }
        }
    };
}

/// What every handle of a picture has.
macro_rules! picture_handle {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> $type {
            /// The size, of the base level if it has levels, as of the last hand-over or refresh.
            pub fn size(&self) -> $crate::Extent {
                self.handle.object().shape().image().size
            }

            /// The format.
            pub fn format(&self) -> $crate::Format {
                self.handle.object().shape().image().format
            }
        }
    };
}

mod buffer;
mod options;
mod pixel_buffer;
mod renderbuffer;
mod texture;
mod video;

pub use buffer::Buffer;
pub use options::{BufferOptions, ImageOptions};
pub use pixel_buffer::PixelBuffer;
pub use renderbuffer::Renderbuffer;
pub use texture::Texture;
pub use video::{VideoFrame, VideoView};

use crate::{Error, OpenGl, Result, registry::Handle, shape::Shape, transport::Recipe};

impl Handle<OpenGl> {
    /// A new object, made as this one was but for its shape. This one is untouched.
    fn remade(&self, shape: impl FnOnce(&Recipe) -> Result<Shape>) -> Result<Self> {
        let object = self.object();
        let Some(recipe) = &object.native.recipe else {
            let reason = "it is adopted; resize it with GL, and the next hand-over follows".into();
            return Err(Error::Unsupported { object: object.id, reason });
        };
        self.registry.create(shape(recipe)?, recipe.clone())
    }
}
