//! Frames through host memory. CUDA has them in linear memory, and GL in a texture: `staged/*` goes
//! to GL, and `staged-capture/*` to CUDA.

use crate::{
    Case,
    frames::Frames,
    gpu::Gpu,
    measure::{self, Timing},
    raw::{Object, RGBA8, pack, unpack},
};
use anyhow::Result;
use gl_cuda::{
    Layout, ReadOnly, Region, WriteDiscard, bytemuck,
    cudarc::driver::DevicePtr,
    format::Rgba8,
    glow::{PixelPackData, PixelUnpackData},
    target::Tex2d,
};

pub fn cases() -> Vec<Case> {
    let variants = &["raw", "staged"];
    Case::pictures("staged", variants, staged)
        .into_iter()
        .chain(Case::pictures("staged-capture", variants, capture))
        .collect()
}

fn staged(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let frames = Frames::new(gpu, size)?;
    let words = size[0] * size[1];
    let stream = &gpu.stream;
    let device = stream.clone_htod(&(0..words).collect::<Vec<_>>())?;
    let address = device.device_ptr(stream).0;
    let advance = || gpu.kernels.add(stream, address, address, words);
    // Where GL is a software renderer, checking every frame would take longer than moving it.
    let interop = gpu.interop_for("staged")?;
    let own = Object::picture(gpu, size)?;
    let mut texture = interop.create_texture(Tex2d, Rgba8, size)?;
    let mut host = vec![0; words as usize];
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
                PixelUnpackData::Slice(Some(bytemuck::cast_slice(&host))),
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

fn capture(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let frames = Frames::new(gpu, size)?;
    let words = size[0] * size[1];
    let stream = &gpu.stream;
    let interop = gpu.interop_for("staged")?;
    let own = Object::picture(gpu, size)?;
    let mut texture = interop.create_texture(Tex2d, Rgba8, size)?;
    let mut device = stream.alloc_zeros::<u32>(words as usize)?;
    let mut host = vec![0; words as usize];
    let name = if variant == "raw" { own.name } else { texture.name() };
    let mut fetch = || -> Result<()> {
        if variant == "raw" {
            pack(
                gpu,
                name,
                None,
                RGBA8,
                PixelPackData::Slice(Some(bytemuck::cast_slice_mut(&mut host))),
            );
            return Ok(stream.memcpy_htod(&host, &mut device)?);
        }
        let mut mapping = interop.map(stream, ReadOnly(&mut texture))?;
        mapping.get().copy_to(Region::ALL, &mut device, Layout::PACKED)?;
        Ok(mapping.unmap()?)
    };
    // As above, drawing every frame could take longer than moving it.
    frames.draw(name, 0);
    let (timing, count) = measure::frames(gpu, |_| fetch())?;
    frames.draw(name, count);
    fetch()?;
    Ok(timing.verified(stream.clone_dtoh(&device)?.into_iter().eq(count..count + words)))
}
