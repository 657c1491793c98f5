//! `staged/*`: CUDA has each frame in linear memory, and GL must end up with it in a texture.

use crate::{
    Case,
    frames::Frames,
    gpu::Gpu,
    measure::{self, Timing},
    raw::{Object, RGBA8, unpack},
};
use anyhow::Result;
use gl_cuda::{
    Layout, Region, WriteDiscard, cudarc::driver::DevicePtr, format::Rgba8, glow::PixelUnpackData,
    target::Tex2d,
};

pub fn cases() -> Vec<Case> {
    Case::pictures("staged", &["raw", "staged"], staged)
}

fn staged(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let (frames, words, stream) = (Frames::new(gpu, size)?, size[0] * size[1], &gpu.stream);
    let device = stream.clone_htod(&(0..words).collect::<Vec<_>>())?;
    let address = device.device_ptr(stream).0;
    let advance = || gpu.kernels.add(stream, address, address, words);
    // Where GL is a software renderer, checking every frame would take longer than moving it.
    let (interop, own) = (gpu.interop_for("staged")?, Object::picture(gpu, size)?);
    let (mut texture, mut host) =
        (interop.create_texture(Tex2d, Rgba8, size)?, vec![0; words as usize]);
    let (timing, count) = measure::frames(gpu, |_| {
        advance()?;
        if variant == "raw" {
            stream.memcpy_dtoh(&device, &mut host)?;
            unpack(
                gpu,
                own.name,
                size,
                None,
                RGBA8,
                PixelUnpackData::Slice(Some(gl_cuda::bytemuck::cast_slice(&host))),
            );
            return Ok(());
        }
        let mut mapping = interop.map(stream, WriteDiscard(&mut texture))?;
        mapping.get().copy_from(Region::ALL, &device, Layout::PACKED)?;
        Ok(mapping.unmap()?)
    })?;
    frames.check(if variant == "raw" { own.name } else { texture.name() }, count);
    Ok(timing.verified(frames.all_right(1)))
}
