//! Use the same buffers and images from OpenGL and from CUDA: typed, validated, and faster than
//! the usual map and unmap loop.
//!
//! 1. Make an [`Interop`] for the current GL context.
//! 2. Create or adopt handles with it: [`Buffer`], [`Texture`], [`Renderbuffer`], [`PixelBuffer`].
//! 3. Hand them to CUDA with [`Interop::map`], and pass the views to [`cudarc`]. For frames, use a
//!    [`ring`], which keeps several in flight and lets CUDA run on another thread.
//!
//! ```no_run
//! use gl_cuda::cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg};
//! use gl_cuda::{GlName, Interop, ReadOnly, Sampler, format::Rgba8, target::Tex2d};
//!
//! fn step(interop: &Interop, advect: &CudaFunction, wind: GlName) -> gl_cuda::Result<()> {
//!     let stream = interop.cuda().new_stream()?;
//!     let mut particles = interop.create_buffer::<[f32; 4]>(1 << 20)?;
//!     let mut wind = interop.adopt_texture::<Tex2d, Rgba8>(wind)?;
//!
//!     let mut mapping = interop.map(&stream, (&mut particles, ReadOnly(&mut wind)))?;
//!     let (mut particles, wind) = mapping.get();
//!     let (wind, config) = (wind.texture(Sampler::new())?, LaunchConfig::for_num_elems(1 << 20));
//!     // SAFETY: the kernel takes a `float4*` with an element for each thread, and a texture.
//!     unsafe { stream.launch_builder(advect).arg(&mut particles).arg(&wind).launch(config) }?;
//!     mapping.unmap()
//! }
//! ```
//!
//! # Features
//! - `glutin`: `Interop::from_glutin`, and the `headless` module.
//! - `d3d9`: the `d3d9` module, on Windows.

// `Resources` is sealed, and its hidden methods name the registry's types.
#![allow(private_interfaces, private_bounds)]

mod cuda;
mod deadline;
mod error;
pub mod format;
mod gl;
#[macro_use]
mod handles;
#[cfg(all(windows, feature = "d3d9"))]
pub mod d3d9;
#[cfg(feature = "glutin")]
pub mod headless;
mod interop;
mod mapping;
mod os_handle;
mod registry;
pub mod ring;
mod shape;
mod side;
pub mod target;
mod transport;
mod vulkan;
#[cfg(windows)]
pub mod wgl;

mod sealed {
    pub trait Sealed {}
}

pub use {bytemuck, cudarc, gl_cuda_sys as sys, glow, half};

pub use cuda::CudaDevice;
pub use error::{Error, Result};
pub use format::Format;
pub use gl::{GlImage, GlName};
pub use handles::{
    Buffer, BufferOptions, ImageOptions, PixelBuffer, Renderbuffer, Texture, VideoFrame, VideoView,
};
pub use interop::{Interop, InteropBuilder, Report};
pub use mapping::{
    Access, AddressMode, BufferView, Filter, ImageView, Layout, Mapping, PixelView, ReadOnly,
    ReadWrite, Region, Resources, Sampler, SurfaceObject, TextureObject, ViewIter, Views, Writable,
    WriteDiscard,
};
pub use registry::{ObjectId, ObjectInfo, ObjectState};
pub use shape::Extent;
pub use target::Target;
pub use transport::{OpenGl, Transport};

/// Asks a Windows laptop with two GPUs to run this program's OpenGL and Direct3D on NVIDIA's.
///
/// Put it once in the program's own crate: the driver looks for it in the `.exe`, never in a DLL.
/// On other systems it does nothing.
///
/// ```
/// gl_cuda::prefer_nvidia_gpu!();
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! prefer_nvidia_gpu {
    () => {
        #[cfg(windows)]
        const _: () = {
            #[unsafe(no_mangle)]
            #[used]
            static NvOptimusEnablement: u32 = 1;

            // A program exports nothing unless its linker is told to, which this section does.
            #[unsafe(link_section = ".drectve")]
            #[used]
            static EXPORT: [u8; 34] = *match cfg!(target_env = "msvc") {
                true => b" /EXPORT:NvOptimusEnablement,DATA ",
                false => b" -export:NvOptimusEnablement,data ",
            };
        };
    };
}
