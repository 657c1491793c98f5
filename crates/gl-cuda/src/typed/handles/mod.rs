//! Typed handles, and the calls that create and adopt them.

/// Implements `Resources`, `info` and `Debug` for a type with a `handle` field. Its view has the
/// type `$view`, and `$view::$next` makes one from a cursor.
macro_rules! resource {
    ([$($generics:tt)*] $type:ty, $api:ty, $view:ty, $next:ident) => {
        impl<$($generics)*> $crate::types::Sealed for $type {}

        impl<$($generics)*> $crate::typed::Resources for $type {
            type Api = $api;
            type Views<'m, A: $crate::typed::Access> = $view;

            fn collect(
                &self,
                access: $crate::types::AccessMode,
                registry: &$crate::registry::Registry<$api>,
                into: &mut $crate::hand_over::Batch<$api>,
            ) -> $crate::types::Result<()> {
                into.push(registry, &self.handle, access)
            }

            fn views<'m, A: $crate::typed::Access>(cursor: &mut $crate::typed::mapping::Cursor<'m>) -> $view {
                <$view>::$next(cursor)
            }
        }

        impl<$($generics)*> $type {
            /// Its line in the registry.
            pub fn info(&self) -> $crate::types::ObjectInfo {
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
        resource!([$($generics)*] $type, $crate::backend::opengl::OpenGl, $view, $next);

        impl<$($generics)*> $type {
            /// The GL name. A created object gets a new one when it is resized.
            pub fn name(&self) -> $crate::types::GlName {
                self.handle.name()
            }

            /// How it reaches CUDA.
            pub fn transport(&self) -> $crate::types::Transport {
                self.handle.object().transport()
            }

            /// Takes on whatever GL has under an adopted object's name now.
            ///
            /// A hand-over follows a resize by itself. This is for a name that you have reused on
            /// purpose, for a label that you have replaced, and for GL without KHR_debug.
            ///
            /// # Errors
            /// As for adopting the object.
            pub fn refresh(&mut self) -> $crate::types::Result<()> {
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
            pub fn size(&self) -> $crate::types::Extent {
                self.handle.object().shape().image().size
            }

            /// The format.
            pub fn format(&self) -> $crate::types::Format {
                self.handle.object().shape().image().format
            }
        }
    };
}

mod buffer;
mod pixel_buffer;
mod renderbuffer;
mod texture;
mod video;

pub use buffer::Buffer;
pub use pixel_buffer::PixelBuffer;
pub use renderbuffer::Renderbuffer;
pub use texture::Texture;
pub use video::{VideoFrame, VideoView};
