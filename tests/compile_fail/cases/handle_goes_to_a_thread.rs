#![allow(unused)]

use gl_cuda::{cudarc::driver::*, format::Rgba8, target::Tex2d, *};
use std::sync::Arc;

fn wrong(interop: &Interop, stream: &Arc<CudaStream>, mut buffer: Buffer<u32>) -> Result<()> {
    fn spawn(_: impl Send) {}
    spawn(&mut buffer);
    Ok(())
}

fn main() {}
