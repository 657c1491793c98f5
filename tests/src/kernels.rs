//! Launches the kernels of `kernels.cu`. Each wrapper passes what its kernel takes, with a count
//! that is the view's own, which is the safety argument for all of them.

use crate::Result;
use cudarc::{
    driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg},
    nvrtc::Ptx,
};
use gl_cuda::{Access, BufferView, ImageView, Target, TextureObject, Writable, format::FormatType};
use std::sync::Arc;

/// The loaded kernels.
#[derive(Clone)]
pub struct Kernels([CudaFunction; 7]);

macro_rules! launch {
    ($stream:expr, $function:expr, $threads:expr $(, $argument:expr)*) => {{
        let threads = $threads as u32;
        let config = LaunchConfig { grid_dim: (threads.div_ceil(128), 1, 1), block_dim: (threads.min(128), 1, 1), shared_mem_bytes: 0 };
        // SAFETY: see the module.
        unsafe { $stream.launch_builder($function)$(.arg($argument))*.launch(config) }.map(drop).map_err(gl_cuda::Error::from)
    }};
}

impl Kernels {
    /// Loads them into a context.
    pub fn load(context: &Arc<CudaContext>) -> Result<Self> {
        let module = context.load_module(Ptx::from_src(include_str!("kernels.ptx")))?;
        let names = ["add", "fill", "check", "sleep", "trap", "exchange", "sample"];
        Ok(Self(names.map(|name| module.load_function(&format!("test_{name}")).unwrap())))
    }

    /// Adds `value` to each word.
    pub fn add<A: Writable, S>(
        &self,
        stream: &CudaStream,
        words: &mut BufferView<u32, A, S>,
        value: u32,
    ) -> gl_cuda::Result<()> {
        let count = words.len() as u32;
        launch!(stream, &self.0[0], count, words, &count, &value)
    }

    /// Writes `pattern::words`.
    pub fn fill<A: Writable, S>(
        &self,
        stream: &CudaStream,
        words: &mut BufferView<u32, A, S>,
        seed: u32,
    ) -> gl_cuda::Result<()> {
        let count = words.len() as u32;
        launch!(stream, &self.0[1], count, words, &count, &seed)
    }

    /// Counts in `wrong` the words that are not `pattern::words`.
    pub fn check<A: Access, S>(
        &self,
        stream: &CudaStream,
        words: &BufferView<u32, A, S>,
        seed: u32,
        wrong: &mut CudaSlice<u32>,
    ) -> gl_cuda::Result<()> {
        let count = words.len() as u32;
        launch!(stream, &self.0[2], count, words, &count, &seed, wrong)
    }

    /// Keeps the stream busy.
    pub fn sleep(&self, stream: &CudaStream, microseconds: u32) -> gl_cuda::Result<()> {
        launch!(stream, &self.0[3], 1, &microseconds)
    }

    /// Faults.
    pub fn trap(&self, stream: &CudaStream) -> gl_cuda::Result<()> {
        launch!(stream, &self.0[4], 1)
    }

    /// Writes `texels` to a level through its surface, and returns what was there.
    pub fn exchange<F: FormatType, A: Writable>(
        &self,
        stream: &Arc<CudaStream>,
        image: &ImageView<F, A>,
        target: Target,
        level: u32,
        texels: &[u8],
    ) -> gl_cuda::Result<Vec<u8>> {
        let kind = [Target::Tex3d, Target::Tex2dArray, Target::Cube]
            .iter()
            .position(|&it| it == target)
            .map_or(0, |it| it as u32 + 1);
        let size = image.level_size(level)?;
        let texel = image.format().texel_bytes() as u32;
        assert_eq!(texels.len(), size.texels() * texel as usize);
        let mut linear = stream.clone_htod(texels)?;
        let sides = <[u32; 3]>::from(size);
        let surface = image.surface(level)?;
        launch!(stream, &self.0[5], size.texels(), &surface, &kind, &sides, &texel, &mut linear)?;
        Ok(stream.clone_dtoh(&linear)?)
    }

    /// Reads a texture of floats. See `test_sample` for `at`.
    pub fn sample(
        &self,
        stream: &Arc<CudaStream>,
        texture: TextureObject,
        at: [f32; 3],
    ) -> Result<Vec<f32>> {
        let mut out = stream.alloc_zeros::<f32>(4)?;
        launch!(stream, &self.0[6], 1, &texture, &at, &mut out)?;
        Ok(stream.clone_dtoh(&out)?)
    }
}
