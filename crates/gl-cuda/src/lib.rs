//! Use the same buffers and images from OpenGL and from CUDA: typed, validated, and faster than
//! the usual map and unmap loop.
//!
//! 1. Make an [`Interop`] for the current GL context.
//! 2. Create or adopt handles with it: [`Buffer`], [`Texture`], [`Renderbuffer`], [`PixelBuffer`].
//! 3. Hand them to CUDA with [`Interop::map`], and pass the views to [`cudarc`]. For frames, use a
//!    [`ring`], which keeps several in flight and lets CUDA run on another thread.
//!
//! If your pictures are tensors, a [`Presenter`] shows them and a [`Capture`] makes them, with no
//! kernel to write.
//!
//! For bindings and plug-ins, [`dynamic`] has the same as owned values that are typed at run time.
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

// The layers, from the bottom up. Each imports only from those before it: see docs/architecture.md.
mod types;

mod cuda;
mod gl;
mod vulkan;

mod storage;

mod backend;

mod registry;

mod hand_over;

mod ring_core;

mod tensor_ring;

pub mod dynamic;

mod typed;

#[cfg(feature = "glutin")]
pub mod headless;
#[cfg(windows)]
pub mod wgl;

pub use {bytemuck, cudarc, gl_cuda_sys as sys, glow, half};

pub use backend::opengl::{AdoptOptions, BufferOptions, ImageOptions, OpenGl, Report};
pub use cuda::{AddressMode, CudaDevice, Filter, Sampler};
pub use gl::{GlImage, GlRegion};
pub use tensor_ring::{
    CaptureOptions, CapturedInfo, GrabSource, PresentedFrame, PresenterOptions, RenderTargets,
};
#[cfg(all(windows, feature = "d3d9"))]
pub use typed::d3d9;
pub use typed::{
    Access, Buffer, BufferView, Capture, CapturedFrame, ImageView, Interop, InteropBuilder,
    Mapping, PixelBuffer, PixelView, Presenter, ReadOnly, ReadWrite, Renderbuffer, Resources,
    SurfaceObject, TensorPusher, TensorReader, Texture, TextureObject, VideoFrame, VideoView,
    ViewIter, Views, Writable, WriteDiscard, ring,
};
pub use types::{
    Conversion, ElementType, Error, ErrorKind, Extent, Format, GlName, Layout, ObjectId,
    ObjectInfo, ObjectState, RawTensor, Region, Result, Target, TensorElement, TensorLayout,
    TensorShape, Transport, format, target,
};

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
