//! A kernel that paints a texture, for the examples whose subject is the window around it.

use gl_cuda::{
    Extent, Interop, Result, Texture, WriteDiscard,
    cudarc::{
        driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    format::Rgba8,
    target::Tex2d,
};
use std::{sync::Arc, time::Instant};

/// The colour of the picture's outermost four pixels.
pub const FRAME: [u8; 4] = [255; 4];

/// The loaded kernel.
pub struct Plasma {
    stream: Arc<CudaStream>,
    kernel: CudaFunction,
    started: Instant,
}

impl Plasma {
    /// Loads it.
    pub fn new(interop: &Interop) -> Result<Self> {
        let kernel = interop
            .cuda()
            .load_module(Ptx::from_src(include_str!("plasma.ptx")))?
            .load_function("plasma_paint")?;
        Ok(Self { stream: interop.cuda().new_stream()?, kernel, started: Instant::now() })
    }

    /// Hands the texture to CUDA, paints it, and hands it back.
    pub fn paint(&self, interop: &Interop, texture: &mut Texture<Tex2d, Rgba8>) -> Result<()> {
        let mut mapping = interop.map(&self.stream, WriteDiscard(texture))?;
        let (image, time) = (mapping.get(), self.started.elapsed().as_secs_f32());
        let Extent { width, height, .. } = image.size();
        let config = LaunchConfig {
            grid_dim: (width.div_ceil(16), height.div_ceil(16), 1),
            block_dim: (16, 16, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: these are the kernel's parameters, and the size is the surface's.
        unsafe {
            self.stream
                .launch_builder(&self.kernel)
                .arg(&image.surface(0)?)
                .arg(&width)
                .arg(&height)
                .arg(&time)
                .launch(config)
        }?;
        mapping.unmap()
    }
}
