//! The filters, and the launch of their kernels.

use anyhow::Result;
use gl_cuda::{
    PixelView, ReadOnly, WriteDiscard,
    cudarc::{
        driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    format::Rgba8,
};
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Filter {
    None,
    Invert,
    Blur,
    Edges,
}

impl Filter {
    pub const ALL: [Self; 4] = [Self::None, Self::Invert, Self::Blur, Self::Edges];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub struct Kernels(Vec<CudaFunction>);

impl Kernels {
    pub fn load(context: &Arc<CudaContext>) -> Result<Self> {
        let module = context.load_module(Ptx::from_src(include_str!("filters.ptx")))?;
        let functions = Filter::ALL
            .iter()
            .map(|filter| module.load_function(&format!("filter_{}", filter.name())));
        Ok(Self(functions.collect::<Result<_, _>>()?))
    }

    pub fn launch(
        &self,
        stream: &CudaStream,
        filter: Filter,
        input: &PixelView<Rgba8, ReadOnly>,
        output: &mut PixelView<Rgba8, WriteDiscard>,
    ) -> Result<()> {
        let gl_cuda::Extent { width, height, .. } = input.size();
        assert_eq!(input.size(), output.size());
        let config = LaunchConfig {
            grid_dim: (width.div_ceil(32), height.div_ceil(8), 1),
            block_dim: (32, 8, 1),
            shared_mem_bytes: 0,
        };
        let mut launch = stream.launch_builder(&self.0[filter as usize]);
        // SAFETY: these are the kernel's parameters, and both views have width × height pixels.
        unsafe { launch.arg(input).arg(output).arg(&width).arg(&height).launch(config) }?;
        Ok(())
    }
}
