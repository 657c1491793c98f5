//! `call/*`: every other public call, beside its raw equivalent.

use crate::{
    Case,
    gpu::Gpu,
    measure::{self, Timing, timed},
    pingpong::{pack, unpack},
    raw::{self, Object, Registered},
};
use anyhow::Result;
use gl_cuda::{
    Extent, Format, GlImage, Layout, Region, Sampler, Target,
    cudarc::driver::{DevicePtr, result, sys as cu},
    format::Rgba8,
    glow::{self, HasContext, PixelPackData, PixelUnpackData},
    sys,
    target::Tex2d,
};

const ALL: &[&str] = &["raw", "registered", "shared"];
const ADOPTED: &[&str] = &["raw", "registered"];
const BYTES: [(&str, usize); 4] =
    [("64B", 64), ("100003B", 100_003), ("8MiB", 8 << 20), ("1GiB", 1 << 30)];
const IMAGES: [(&str, Target, [u32; 3]); 5] = [
    ("4x4", Target::Tex2d, [4, 4, 1]),
    ("333x77", Target::Tex2d, [333, 77, 1]),
    ("4k", Target::Tex2d, [3840, 2160, 1]),
    ("3d-129", Target::Tex3d, [129; 3]),
    ("array-512x9", Target::Tex2dArray, [512, 512, 9]),
];

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::new("call/start", ADOPTED, start),
        Case::new("call/surface", ALL, |gpu, it| objects(gpu, it, false)),
    ];
    cases.push(Case::new("call/texture-object", ALL, |gpu, it| objects(gpu, it, true)));
    for (name, bytes) in BYTES {
        for what in ["create", "drop", "resize"] {
            cases.push(Case::new(format!("call/{what}/{name}"), ALL, move |gpu, it| {
                life(gpu, it, what, Err(bytes))
            }));
        }
        cases.push(Case::new(format!("call/adopt/{name}"), ADOPTED, move |gpu, it| {
            life(gpu, it, "adopt", Err(bytes))
        }));
        cases.push(Case::new(format!("call/write-read/{name}"), ALL, move |gpu, it| {
            copy_buffer(gpu, it, bytes)
        }));
    }
    for (name, target, size) in IMAGES {
        for (what, variants) in [("create", ALL), ("drop", ALL), ("adopt", ADOPTED)] {
            cases.push(Case::new(format!("call/{what}/{name}"), variants, move |gpu, it| {
                life(gpu, it, what, Ok((target, size)))
            }));
        }
        for (what, on_host) in [("write-read", true), ("copy", false)] {
            cases.push(Case::new(format!("call/{what}/{name}"), ALL, move |gpu, it| {
                copy_image(gpu, it, target, size.into(), on_host)
            }));
        }
    }
    for &format in Format::ALL {
        cases.push(Case::new(
            format!("call/pixels/{format}"),
            &["raw", "shared"],
            move |gpu, it| pixels(gpu, it, format, [1920, 1080]),
        ));
    }
    for size in [[4, 4], [333, 77]] {
        cases.push(Case::new(
            format!("call/pixels/{}x{}", size[0], size[1]),
            &["raw", "shared"],
            move |gpu, it| pixels(gpu, it, Format::Rgba8, size),
        ));
    }
    for others in [0, 10_000] {
        cases.push(Case::new(format!("call/map-among/{others}"), ALL, move |gpu, it| {
            map_among(gpu, it, others)
        }));
    }
    cases.push(Case::new("call/map-mutable/1080p", ADOPTED, map_mutable));
    cases
}

fn start(gpu: &Gpu, variant: &str) -> Result<Timing> {
    let mut found = None;
    let timing = measure::calls(gpu, || {
        let (ordinal, time) = timed(|| {
            if variant != "raw" {
                return Ok(gpu.context.interop()?.cuda().ordinal());
            }
            let (_gl, mut device) = (gpu.context.glow()?, 0);
            unsafe {
                (sys::Driver::load()?.gl.cuGLGetDevices)(
                    &mut 0,
                    &mut device,
                    1,
                    sys::CU_GL_DEVICE_LIST_ALL,
                )
            }
            .result()?;
            Ok(gl_cuda::cudarc::driver::CudaContext::new(device as usize)?
                .new_stream()?
                .context()
                .ordinal())
        })?;
        found = Some(ordinal);
        Ok(time)
    })?;
    Ok(timing.verified(found == Some(gpu.cuda.ordinal())))
}

/// Times one step of an object's life, until the GPU has done its part. `Err` is a buffer's size.
fn life(
    gpu: &Gpu,
    variant: &str,
    what: &str,
    shape: Result<(Target, [u32; 3]), usize>,
) -> Result<Timing> {
    let interop = gpu.interop_for(variant)?;
    let own = || {
        shape.map_or_else(
            |bytes| Object::buffer(gpu, bytes),
            |(target, size)| Object::texture(gpu, target, Format::Rgba8, size),
        )
    };
    let adopted = (what == "adopt").then(own).transpose()?;
    let make = || -> Result<Box<dyn Alive + '_>> {
        let made: Box<dyn Alive> = match (variant, &adopted, shape) {
            ("raw", Some(object), _) => Box::new(Registered::new(gpu, [(object, 0)])?),
            ("raw", None, _) => Box::new(
                own().and_then(|object| Ok((Registered::new(gpu, [(&object, 0)])?, object)))?,
            ),
            (_, Some(object), Err(_)) => Box::new(interop.adopt_buffer::<u8>(object.name)?),
            (_, Some(object), Ok(_)) => {
                Box::new(interop.adopt_texture::<Target, Rgba8>(object.name)?)
            }
            (_, None, Err(bytes)) => Box::new(interop.create_buffer::<u8>(bytes)?),
            (_, None, Ok((target, size))) => Box::new(interop.create_texture(target, Rgba8, size)?),
        };
        gpu.finish().map(|()| made)
    };
    let mut resized = shape
        .err()
        .filter(|_| what == "resize" && variant != "raw")
        .map(|bytes| interop.create_buffer::<u8>(bytes))
        .transpose()?;
    let timing = measure::calls(gpu, || {
        if let Some(buffer) = &mut resized {
            return Ok(timed(|| {
                buffer.resize(buffer.len()).map_err(Into::into).and_then(|()| gpu.finish())
            })?
            .1);
        }
        let (made, making) = timed(make)?;
        let dropping = timed(|| {
            drop(made);
            Ok(())
        })?
        .1;
        Ok(match what {
            "drop" => dropping,
            "resize" => making + dropping,
            _ => making,
        })
    })?;
    Ok(timing.verified(
        interop.registry().len() == usize::from(resized.is_some()) && gpu.check_errors().is_ok(),
    ))
}

trait Alive {}
impl<T> Alive for T {}

/// The usual code makes an object at each map and destroys it. We look one up.
fn objects(gpu: &Gpu, variant: &str, samples: bool) -> Result<Timing> {
    let (interop, own, mut object) =
        (gpu.interop_for(variant)?, Object::picture(gpu, [64, 64])?, 0);
    let (mut registered, mut texture) =
        (Registered::new(gpu, [(&own, 0)])?, interop.create_texture(Tex2d, Rgba8, [64, 64])?);
    let timing = measure::calls(gpu, || {
        let time;
        if variant == "raw" {
            registered.map()?;
            (object, time) = timed(|| unsafe {
                let (array, mut texture) = (registered.array(0)?, 0);
                if !samples {
                    return raw::surface_of(array)
                        .inspect(|&surface| _ = cu::cuSurfObjectDestroy(surface));
                }
                cu::cuTexObjectCreate(
                    &mut texture,
                    &raw::describe(array),
                    &std::mem::zeroed(),
                    std::ptr::null(),
                )
                .result()?;
                Ok(cu::cuTexObjectDestroy(texture).result().map(|()| texture)?)
            })?;
            registered.unmap()?;
        } else {
            let mut mapping = interop.map(&gpu.stream, &mut texture)?;
            (object, time) = timed(|| {
                Ok(if samples {
                    mapping.get().texture(Sampler::new())?.raw()
                } else {
                    mapping.get().surface(0)?.raw()
                })
            })?;
        }
        gpu.finish().map(|()| time)
    })?;
    Ok(timing.verified(object != 0))
}

/// Times `there_and_back(data, out)`, which must leave `data` in `out`.
fn copies(
    gpu: &Gpu,
    bytes: usize,
    mut there_and_back: impl FnMut(&[u8], &mut [u8]) -> Result<()>,
) -> Result<Timing> {
    let (data, mut out) =
        ((0..bytes).map(|index| (index % 251) as u8).collect::<Vec<_>>(), vec![0; bytes]);
    let timing = measure::calls(gpu, || Ok(timed(|| there_and_back(&data, &mut out))?.1))?;
    Ok(timing.verified(out == data))
}

fn copy_buffer(gpu: &Gpu, variant: &str, bytes: usize) -> Result<Timing> {
    if variant == "raw" {
        let (buffer, stream) = (Object::buffer(gpu, bytes)?, gpu.stream.cu_stream());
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
    let (interop, own, stream, bytes) = (
        gpu.interop_for(variant)?,
        Object::texture(gpu, target, Format::Rgba8, size)?,
        &gpu.stream,
        size.texels() * 4,
    );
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
        let (data, mut out) =
            (stream.clone_htod(&vec![7u8; bytes])?, stream.alloc_zeros::<u8>(bytes)?);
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
    let (interop, texture, layout) = (
        gpu.interop_for("shared")?,
        Object::texture(gpu, Target::Tex2d, format, size)?,
        format.gl_format_and_type(),
    );
    let (mut from, mut to) =
        (interop.create_pixel_buffer(format, size)?, interop.create_pixel_buffer(format, size)?);
    let bytes = from.info().bytes;
    interop.map(&gpu.stream, &mut from)?.get().write(&vec![0x22; bytes])?;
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
    Ok(timing.verified(seen.chunks(format.texel_bytes()).all(|texel| texel[0] == 0x22)))
}

fn map_among(gpu: &Gpu, variant: &str, others: usize) -> Result<Timing> {
    let (interop, own) = (gpu.interop_for(variant)?, Object::buffer(gpu, 64)?);
    let _others = (0..others)
        .filter(|_| variant != "raw")
        .map(|_| interop.create_buffer::<u8>(64))
        .collect::<Result<Vec<_>, _>>()?;
    let raw_others = (0..others)
        .filter(|_| variant == "raw")
        .map(|_| Object::buffer(gpu, 64))
        .collect::<Result<Vec<_>>>()?;
    let _registered = Registered::new(gpu, raw_others.iter().map(|it| (it, 0)))?;
    let (mut registered, mut buffer) =
        (Registered::new(gpu, [(&own, 0)])?, interop.create_buffer::<u8>(64)?);
    let mut address = 0;
    let timing = measure::calls(gpu, || {
        let time;
        (address, time) = timed(|| match variant {
            "raw" => registered
                .map()
                .and_then(|()| registered.address(0))
                .and_then(|it| registered.unmap().map(|()| it)),
            _ => Ok(interop.map(&gpu.stream, &mut buffer)?.get().address()),
        })?;
        gpu.finish().map(|()| time)
    })?;
    Ok(timing.verified(address != 0))
}

/// A texture from `glTexImage2D`, which has a stand-in so that it stays free to resize.
fn map_mutable(gpu: &Gpu, variant: &str) -> Result<Timing> {
    let (size, gl, interop) = ([1920, 1080], &gpu.gl, gpu.interop_for("registered")?);
    let (frames, fixed) = (crate::frames::Frames::new(gpu, size)?, Object::picture(gpu, size)?);
    let mutable = unsafe {
        let texture = gl.create_texture().map_err(anyhow::Error::msg)?;
        gl.bind_texture(glow::TEXTURE_2D, Some(texture));
        gl.tex_image_2d(
            glow::TEXTURE_2D,
            0,
            glow::RGBA8 as i32,
            1920,
            1080,
            0,
            glow::RGBA,
            glow::UNSIGNED_BYTE,
            PixelUnpackData::Slice(None),
        );
        gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::LINEAR as i32);
        texture.0
    };
    let (mut registered, mut texture) =
        (Registered::new(gpu, [(&fixed, 0)])?, interop.adopt_texture::<Tex2d, Rgba8>(mutable)?);
    let (timing, count) = measure::frames(gpu, |frame| {
        if variant == "raw" {
            registered.map()?;
            gpu.kernels.paint(&gpu.stream, registered.surface(0)?, size, frame)?;
            registered.unmap()?;
        } else {
            gpu.kernels.paint(
                &gpu.stream,
                interop.map(&gpu.stream, &mut texture)?.get().surface(0)?.raw(),
                size,
                frame,
            )?;
        }
        frames.check(if variant == "raw" { fixed.name } else { mutable }, frame);
        Ok(())
    })?;
    Ok(timing.verified(frames.all_right(count)))
}
