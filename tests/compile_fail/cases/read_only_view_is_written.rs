#![allow(unused)]

use gl_cuda::{cudarc::driver::*, format::Rgba8, target::Tex2d, *};
use std::sync::Arc;

fn wrong(interop: &Interop, stream: &Arc<CudaStream>, mut buffer: Buffer<u32>) -> Result<()> {
    interop.map(stream, ReadOnly(&mut buffer))?.get().write(&[1])
}

fn main() {}
