//! The same library as owned values that are typed at run time, for bindings and plug-ins.
//!
//! Nothing here has a lifetime or a type parameter, and everything is `Send` and `Sync`. What the
//! typed API refuses to compile is an error here.
//!
//! | value | is used on | may be dropped on |
//! |---|---|---|
//! | [`Interop`], [`Object`], [`GlEnd`], [`Presenter`], [`Capture`] | the GL thread | any thread |
//! | [`Mapping`], [`CudaEnd`], [`TensorPusher`], [`TensorReader`] | any thread | any thread |
//! | [`View`] | any thread, or the GL thread if its object is mapped through Registered | any thread |
//!
//! What a drop needs GL for is done at the GL thread's next call into gl-cuda. If that thread
//! has ended, the drop frees CUDA's side, and leaves GL's objects to their context. A Registered
//! object's memory waits for the next call that has a GL context.
//!
//! ```no_run
//! use gl_cuda::dynamic::{AccessMode, Stream};
//! use gl_cuda::{BufferOptions, Format, ImageOptions, Layout, Region, Target};
//! # fn example(their_stream: *mut std::ffi::c_void) -> gl_cuda::Result<()> {
//! let interop = gl_cuda::Interop::from_current()?.dynamic();
//! let pixels = interop.create_buffer(64 * 64 * 4, BufferOptions::new())?;
//! let picture = interop.create_texture(Target::Tex2d, Format::Rgba8, [64, 64].into(), ImageOptions::new())?;
//!
//! // SAFETY: the other library keeps its stream alive until the mapping has ended.
//! let stream = unsafe { Stream::from_raw(their_stream) };
//! let mapping = interop.map(&stream, &[(&pixels, AccessMode::ReadOnly), (&picture, AccessMode::WriteDiscard)])?;
//! let address = mapping.view(0)?.address()?;
//! // SAFETY: the buffer holds one whole picture, and is mapped until after the copy.
//! unsafe { mapping.view(1)?.copy_from_raw(Region::ALL, address, Layout::PACKED) }?;
//! mapping.unmap()
//! # }
//! ```

mod cuda_end;
mod device;
mod gl_end;
mod interop;
mod mapping;
mod object;
mod view;

pub use crate::{
    cuda::UserStream as Stream,
    ring_core::{Delivery, Flow as Direction},
    tensor_ring::{Capture, Presenter, TensorPusher, TensorReader},
    types::AccessMode,
};
pub use cuda_end::CudaEnd;
pub use device::{Device, DeviceMemory, Event};
pub use gl_end::{FrameInfo, GlEnd, Slot};
pub use interop::Interop;
pub use mapping::Mapping;
pub use object::Object;
pub use view::View;
