//! What Rust users call. It adds types to the core, which turn misuse into compile errors, and
//! holds no protocol.

mod builder;
mod capture;
#[macro_use]
mod handles;
#[cfg(all(windows, feature = "d3d9"))]
pub mod d3d9;
mod interop;
mod mapping;
mod presenter;
pub mod ring;

pub use builder::InteropBuilder;
pub use capture::{Capture, CapturedFrame, TensorReader};
pub use handles::{Buffer, PixelBuffer, Renderbuffer, Texture, VideoFrame, VideoView};
pub use interop::Interop;
pub use mapping::{
    Access, BufferView, ImageView, Mapping, PixelView, ReadOnly, ReadWrite, Resources,
    SurfaceObject, TextureObject, ViewIter, Views, Writable, WriteDiscard,
};
pub use presenter::{Presenter, TensorPusher};
