#![allow(unused)]

use gl_cuda::{cudarc::driver::*, format::Rgba8, target::Tex2d, *};
use std::sync::Arc;

fn wrong(interop: &Interop, stream: &Arc<CudaStream>, mut texture: Texture<Tex2d, Rgba8>) -> Result<()> {
    Ok(_ = interop.map(stream, &mut texture)?.get().address())
}

fn main() {}
