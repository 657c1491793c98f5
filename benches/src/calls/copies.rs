//! Copies: with the host, on the device, and through pixel buffers.

use super::{ALL, SHAPES, Shape};
use crate::{
    Case,
    gpu::Gpu,
    measure::{self, Timing, timed},
    raw::{self, Object, Registered, pack, unpack},
};
use anyhow::Result;
use gl_cuda::{
    Extent, Format, GlImage, Layout, Region, Target,
    cudarc::driver::{DevicePtr, result},
    glow::{PixelPackData, PixelUnpackData},
};

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, shape) in SHAPES {
        cases.push(Case::new(format!("call/write-read/{name}"), ALL, move |gpu, it| match shape {
            Shape::Buffer(bytes) => copy_buffer(gpu, it, bytes),
            Shape::Image(target, size) => copy_image(gpu, it, target, size.into(), true),
        }));
        if let Shape::Image(target, size) = shape {
            cases.push(Case::new(format!("call/copy/{name}"), ALL, move |gpu, it| {
                copy_image(gpu, it, target, size.into(), false)
            }));
        }
    }
    let formats = Format::ALL.iter().map(|&format| (format.to_string(), format, [1920, 1080]));
    let sizes =
        [[4, 4], [333, 77]].map(|size| (Extent::from(size).to_string(), Format::Rgba8, size));
    for (name, format, size) in formats.chain(sizes) {
        cases.push(Case::new(
            format!("call/pixels/{name}"),
            &["raw", "default"],
            move |gpu, it| pixels(gpu, it, format, size),
        ));
    }
    cases
}

/// Times `there_and_back(data, out)`, which must leave `data` in `out`.
fn copies(
    gpu: &Gpu,
    bytes: usize,
    mut there_and_back: impl FnMut(&[u8], &mut [u8]) -> Result<()>,
) -> Result<Timing> {
    let data = measure::pattern(bytes);
    let mut out = vec![0; bytes];
    let timing = measure::calls(gpu, || Ok(timed(|| there_and_back(&data, &mut out))?.1))?;
    Ok(timing.verified(out == data))
}

fn copy_buffer(gpu: &Gpu, variant: &str, bytes: usize) -> Result<Timing> {
    if variant == "raw" {
        let buffer = Object::buffer(gpu, bytes)?;
        let stream = gpu.stream.cu_stream();
        let mut registered = Registered::new(gpu, [(&buffer, 0)])?;
        let address = registered.map().and_then(|()| registered.address(0))?;
        let timing = copies(gpu, bytes, |data, out| unsafe {
            result::memcpy_htod_async(address, data, stream).and(gpu.stream.synchronize())?;
            Ok(result::memcpy_dtoh_async(out, address, stream).and(gpu.stream.synchronize())?)
        });
        return registered.unmap().and(timing);
    }
    let interop = gpu.interop_for(variant)?;
    let mut mapping = interop.map(&gpu.stream, interop.create_buffer::<u8>(bytes)?)?;
    copies(gpu, bytes, |data, out| {
        Ok(mapping.get().write(data).and(mapping.get().read_into(out))?)
    })
}

fn copy_image(
    gpu: &Gpu,
    variant: &str,
    target: Target,
    size: Extent,
    on_host: bool,
) -> Result<Timing> {
    let interop = gpu.interop_for(variant)?;
    let own = Object::texture(gpu, target, Format::Rgba8, size)?;
    let stream = &gpu.stream;
    let bytes = size.texels() * 4;
    let mut registered = Registered::new(gpu, [(&own, 0)])?;
    let mut mapping = interop.map(stream, interop.create_texture(target, Format::Rgba8, size)?)?;
    let array = registered.map().and_then(|()| registered.array(0))?;
    let timing = if on_host {
        copies(gpu, bytes, |data, out| match variant {
            "raw" => [(data.as_ptr(), true), (out.as_mut_ptr().cast_const(), false)]
                .into_iter()
                .try_for_each(|(host, to_array)| {
                    raw::copy_array(gpu, array, size, (host as u64, true), to_array)
                        .and_then(|()| Ok(stream.synchronize()?))
                }),
            _ => Ok(mapping
                .get()
                .write(Region::ALL, data, Layout::PACKED)
                .and(mapping.get().read_into(Region::ALL, out, Layout::PACKED))?),
        })?
    } else {
        let data = stream.clone_htod(&vec![7u8; bytes])?;
        let mut out = stream.alloc_zeros::<u8>(bytes)?;
        let mut once = || -> Result<()> {
            if variant == "raw" {
                raw::copy_array(gpu, array, size, (data.device_ptr(stream).0, false), true)?;
                raw::copy_array(gpu, array, size, (out.device_ptr(stream).0, false), false)?;
            } else {
                mapping.get().copy_from(Region::ALL, &data, Layout::PACKED)?;
                mapping.get().copy_to(Region::ALL, &mut out, Layout::PACKED)?;
            }
            Ok(stream.synchronize()?)
        };
        measure::calls(gpu, || Ok(timed(&mut once)?.1))?
            .verified(stream.clone_dtoh(&out)? == vec![7; bytes])
    };
    registered.unmap().map(|()| timing)
}

/// A buffer goes to a texture and from there to another buffer, eight times for each wait.
fn pixels(gpu: &Gpu, variant: &str, format: Format, size: [u32; 2]) -> Result<Timing> {
    // An odd byte gives 24-bit depths of 1, which a zeroed buffer does not hold already.
    const BYTE: u8 = 0x11;
    let interop = &gpu.interop;
    let texture = Object::texture(gpu, Target::Tex2d, format, size)?;
    let layout = format.gl_format_and_type();
    let mut from = interop.create_pixel_buffer(format, size)?;
    let mut to = interop.create_pixel_buffer(format, size)?;
    let bytes = from.info().bytes;
    let texel = measure::texel(format, BYTE);
    interop.map(&gpu.stream, &mut from)?.get().write(&texel.repeat(bytes / texel.len()))?;
    let mut once = || -> Result<()> {
        if variant == "raw" {
            unpack(
                gpu,
                texture.name,
                size,
                Some(from.name()),
                layout,
                PixelUnpackData::BufferOffset(0),
            );
            pack(gpu, texture.name, Some(to.name()), layout, PixelPackData::BufferOffset(0));
            return Ok(());
        }
        Ok(from
            .write_to(GlImage::Texture(texture.name))
            .and(to.read_from(GlImage::Texture(texture.name)))?)
    };
    let timing = measure::calls(gpu, || {
        Ok(timed(|| (0..8).try_for_each(|_| once()).and_then(|()| gpu.finish()))?.1 / 8)
    })?;
    let seen = interop.map(&gpu.stream, &mut to)?.get().read()?;
    Ok(timing.verified(measure::is_filled_with(&seen, format, BYTE)))
}
