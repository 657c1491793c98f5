//! CUDA's work in a cell. It is only queued, so that it is still pending at the hand-back.
//!
//! What CUDA finds in an object is copied to a log in device memory, and is compared with what it
//! should have found once the last frame is over.

use super::report::compare_texels;
use cudarc::{
    driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg},
    nvrtc::Ptx,
};
use gl_cuda::{Access, BufferView, Format, ImageView, Layout, Region, Target, Writable, bytemuck};
use gl_cuda_tests::{Result, Rig};
use std::{ops::Range, sync::Arc};

const LOG_BYTES: usize = 1 << 16;

/// A part of the log, and what it should hold.
pub struct Snapshot {
    range: Range<usize>,
    format: Format,
    expected: Vec<u8>,
}

impl Snapshot {
    pub fn check(&self, log: &[u8]) -> Result<()> {
        compare_texels(self.format, &log[self.range.clone()], &self.expected)
    }
}

/// The log, and the suite's kernels for images. Their usual wrapper would wait for them.
pub struct Device {
    stream: Arc<CudaStream>,
    add: CudaFunction,
    fill: CudaFunction,
    exchange: CudaFunction,
    log: CudaSlice<u8>,
    used: usize,
}

fn threads(count: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (count, 1, 1), shared_mem_bytes: 0 }
}

impl Device {
    pub fn new(rig: &Rig) -> Result<Self> {
        let ptx = Ptx::from_src(include_str!("../../src/kernels.ptx"));
        let module = rig.interop.cuda().load_module(ptx)?;
        Ok(Self {
            stream: rig.stream.clone(),
            add: module.load_function("test_add")?,
            fill: module.load_function("test_fill")?,
            exchange: module.load_function("test_exchange")?,
            log: rig.stream.alloc_zeros(LOG_BYTES)?,
            used: 0,
        })
    }

    fn reserve(&mut self, bytes: usize) -> Range<usize> {
        let start = self.used;
        self.used += bytes.next_multiple_of(16);
        start..start + bytes
    }

    /// Waits for CUDA, and empties the log.
    pub fn take_log(&mut self) -> Result<Vec<u8>> {
        let used = std::mem::take(&mut self.used);
        let log = self.stream.clone_dtoh(&self.log.slice(..used.max(1)))?;
        self.stream.synchronize()?;
        Ok(log)
    }

    pub fn snapshot_buffer<T: bytemuck::Pod, A: Access, S>(
        &mut self,
        view: &BufferView<T, A, S>,
        format: Format,
        expected: &[T],
    ) -> Result<Snapshot> {
        let range = self.reserve(size_of_val(expected));
        let bytes = view.slice(..)?.cast::<u8>()?;
        self.stream.memcpy_dtod(&bytes, &mut self.log.slice_mut(range.clone()))?;
        Ok(Snapshot { range, format, expected: bytemuck::cast_slice(expected).to_vec() })
    }

    pub fn snapshot_level<A: Access>(
        &mut self,
        view: &ImageView<Format, A>,
        level: u32,
        expected: &[u32],
    ) -> Result<Snapshot> {
        let range = self.reserve(size_of_val(expected));
        view.copy_to(Region::level(level), &mut self.log.slice_mut(range.clone()), Layout::PACKED)?;
        let expected = bytemuck::cast_slice(expected).to_vec();
        Ok(Snapshot { range, format: view.format(), expected })
    }

    /// Adds `value` to each texel of a level that should hold `expected`.
    pub fn add_to_level<A: Writable>(
        &mut self,
        view: &ImageView<Format, A>,
        target: Target,
        level: u32,
        expected: &[u32],
        value: u32,
    ) -> Result<Snapshot> {
        let snapshot = self.snapshot_level(view, level, expected)?;
        self.launch_on_log(&self.add.clone(), snapshot.range.clone(), value)?;
        // The sums go to the image, and its old texels come back to the log to be checked.
        self.swap_with_log(view, target, level, snapshot.range.clone())?;
        Ok(snapshot)
    }

    /// Overwrites a level with `pattern::words`.
    pub fn fill_level<A: Writable>(
        &mut self,
        view: &ImageView<Format, A>,
        target: Target,
        level: u32,
        seed: u32,
    ) -> Result<()> {
        let range = self.reserve(view.level_size(level)?.texels() * 4);
        self.launch_on_log(&self.fill.clone(), range.clone(), seed)?;
        self.swap_with_log(view, target, level, range)
    }

    fn launch_on_log(
        &mut self,
        kernel: &CudaFunction,
        range: Range<usize>,
        value: u32,
    ) -> Result<()> {
        let count = range.len() as u32 / 4;
        let mut words = self.log.slice_mut(range);
        let mut launch = self.stream.launch_builder(kernel);
        launch.arg(&mut words).arg(&count).arg(&value);
        unsafe { launch.launch(threads(count)) }?;
        Ok(())
    }

    fn swap_with_log<A: Writable>(
        &mut self,
        view: &ImageView<Format, A>,
        target: Target,
        level: u32,
        range: Range<usize>,
    ) -> Result<()> {
        // The numbers are those of `test_exchange` in kernels.cu.
        let kind: u32 = match target {
            Target::Tex3d => 1,
            Target::Tex2dArray => 2,
            Target::Cube => 3,
            _ => 0,
        };
        let surface = view.surface(level)?;
        let size = view.level_size(level)?;
        let sides = <[u32; 3]>::from(size);
        let texel_bytes = view.format().texel_bytes() as u32;
        let mut texels = self.log.slice_mut(range);
        let mut launch = self.stream.launch_builder(&self.exchange);
        launch.arg(&surface).arg(&kind).arg(&sides).arg(&texel_bytes).arg(&mut texels);
        unsafe { launch.launch(threads(size.texels() as u32)) }?;
        Ok(())
    }
}
