#![allow(unused)]

use gl_cuda::{cudarc::driver::*, format::Rgba8, target::Tex2d, *};
use std::sync::Arc;

fn wrong(interop: &Interop, stream: &Arc<CudaStream>, mut texture: Texture<Tex2d, Rgba8>) -> Result<()> {
    let mut mapping = interop.map(stream, &mut texture)?;
    let view = mapping.get();
    let surface = view.surface(0)?;
    mapping.unmap()?;
    Ok(_ = surface.raw())
}

fn main() {}
