#![allow(unused)]

use gl_cuda::{cudarc::driver::*, format::Rgba8, target::Tex2d, *};
use std::sync::Arc;

fn wrong(interop: &Interop, stream: &Arc<CudaStream>, mut buffer: Buffer<u32>) -> Result<()> {
    let mut mapping = interop.map(stream, &mut buffer)?;
    let view = mapping.get();
    mapping.unmap()?;
    view.read().map(drop)
}

fn main() {}
