//! `pingpong/*`: the viewer's loop. GL draws, a PBO goes through a kernel into another, GL checks.

use crate::{
    Case, PICTURES,
    frames::Frames,
    gpu::Gpu,
    measure::{Ages, Side, Timing},
    raw::{Object, Registered},
};
use anyhow::Result;
use gl_cuda::{
    GlImage, GlName, ReadOnly, WriteDiscard,
    cudarc::driver::DevicePtr,
    format::Rgba8,
    glow::{self, HasContext, PixelPackData, PixelUnpackData},
    ring::{Delivery, RoundTrip},
    sys,
};

pub fn cases() -> Vec<Case> {
    let variants = &["host-copy", "raw", "raw-compute", "depth1", "depth3", "registered"];
    PICTURES
        .map(|(name, size)| {
            Case::new(format!("pingpong/{name}"), variants, move |gpu, variant| {
                run(gpu, variant, size)
            })
        })
        .into()
}

pub fn pack(
    gpu: &Gpu,
    texture: GlName,
    buffer: Option<GlName>,
    (format, ty): (u32, u32),
    data: PixelPackData,
) {
    let gl = &gpu.gl;
    unsafe {
        gl.bind_buffer(glow::PIXEL_PACK_BUFFER, buffer.map(glow::NativeBuffer));
        gl.bind_texture(glow::TEXTURE_2D, Some(glow::NativeTexture(texture)));
        gl.get_tex_image(glow::TEXTURE_2D, 0, format, ty, data);
        gl.bind_buffer(glow::PIXEL_PACK_BUFFER, None);
    }
}

pub fn unpack(
    gpu: &Gpu,
    texture: GlName,
    size: [u32; 2],
    buffer: Option<GlName>,
    (format, ty): (u32, u32),
    data: PixelUnpackData,
) {
    let gl = &gpu.gl;
    unsafe {
        gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, buffer.map(glow::NativeBuffer));
        gl.texture_sub_image_2d(
            glow::NativeTexture(texture),
            0,
            0,
            0,
            size[0] as i32,
            size[1] as i32,
            format,
            ty,
            data,
        );
        gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, None);
    }
}

pub const RGBA8: (u32, u32) = (glow::RGBA, glow::UNSIGNED_BYTE);

fn run(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let (frames, ages, words) = (Frames::new(gpu, size)?, Ages::default(), size[0] * size[1]);
    let (scene, screen, stream) =
        (Object::picture(gpu, size)?, Object::picture(gpu, size)?, &gpu.stream);
    let draw = |frame| ages.born(gpu, Side::Gl, frame).map(|()| frames.draw(scene.name, frame));
    let show = |frame| {
        frames.check(screen.name, frame + 1);
        ages.done(gpu, Side::Gl, frame)
    };
    let depth = if variant == "depth3" { 3 } else { 1 };
    let (timing, count) = match variant {
        "host-copy" => {
            let (mut host, mut device) =
                (vec![0u8; words as usize * 4], stream.alloc_zeros::<u8>(words as usize * 4)?);
            ages.measure(gpu, |frame| {
                draw(frame)?;
                pack(gpu, scene.name, None, RGBA8, PixelPackData::Slice(Some(&mut host)));
                stream.memcpy_htod(&host, &mut device)?;
                let address = device.device_ptr(stream).0;
                gpu.kernels.add(stream, address, address, words)?;
                stream.memcpy_dtoh(&device, &mut host)?;
                unpack(gpu, screen.name, size, None, RGBA8, PixelUnpackData::Slice(Some(&host)));
                show(frame)
            })?
        }
        "raw" | "raw-compute" => {
            let (input, output) = (
                Object::buffer(gpu, words as usize * 4)?,
                Object::buffer(gpu, words as usize * 4)?,
            );
            let flags = [
                sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY,
                sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD,
            ];
            let mut both = Registered::new(gpu, [&input, &output].into_iter().zip(flags))?;
            ages.measure(gpu, |frame| {
                draw(frame)?;
                match variant {
                    "raw" => pack(
                        gpu,
                        scene.name,
                        Some(input.name),
                        RGBA8,
                        PixelPackData::BufferOffset(0),
                    ),
                    _ => frames.pack(scene.name, input.name),
                }
                both.map()?;
                gpu.kernels.add(stream, both.address(0)?, both.address(1)?, words)?;
                both.unmap()?;
                match variant {
                    "raw" => unpack(
                        gpu,
                        screen.name,
                        size,
                        Some(output.name),
                        RGBA8,
                        PixelUnpackData::BufferOffset(0),
                    ),
                    _ => frames.unpack(output.name, screen.name),
                }
                show(frame)
            })?
        }
        _ => {
            let interop = gpu.interop_for(variant)?;
            let pixels = || interop.create_pixel_buffer(Rgba8, size);
            let slots = (0..depth)
                .map(|_| Ok((ReadOnly(pixels()?), WriteDiscard(pixels()?))))
                .collect::<Result<Vec<_>>>()?;
            let (mut gl_end, mut cuda_end) =
                interop.create_ring(RoundTrip, Delivery::Fifo, slots)?;
            ages.measure(gpu, |frame| {
                let mut slot = gl_end.acquire()?;
                draw(frame)?;
                slot.0.read_from(GlImage::Texture(scene.name))?;
                slot.publish(frame)?;

                let mut received = cuda_end.receive(stream)?;
                let (input, output) = received.get();
                gpu.kernels.add(stream, input.address(), output.address(), words)?;
                received.release()?;

                if gl_end.in_flight() == gl_end.depth() {
                    let result = gl_end.receive()?;
                    result.1.write_to(GlImage::Texture(screen.name))?;
                    show(*result.value())?;
                }
                Ok(())
            })?
        }
    };
    Ok(timing.verified(frames.all_right(count - (depth - 1))))
}
