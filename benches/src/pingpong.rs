//! `pingpong/*`: the viewer's loop. GL draws, a PBO goes through a kernel into another, GL checks.

use crate::{
    Case,
    ages::{Ages, Side},
    frames::Frames,
    gpu::Gpu,
    measure::Timing,
    raw::{DISCARD, Object, READ_ONLY, RGBA8, Registered, pack, unpack},
};
use anyhow::Result;
use gl_cuda::{
    GlImage, ReadOnly, WriteDiscard,
    cudarc::driver::DevicePtr,
    format::Rgba8,
    glow::{PixelPackData, PixelUnpackData},
    ring::{Delivery, RoundTrip},
};

pub fn cases() -> Vec<Case> {
    let variants = &["host-copy", "raw", "raw-compute", "depth1", "depth3", "registered"];
    Case::pictures("pingpong", variants, run)
}

fn run(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let frames = Frames::new(gpu, size)?;
    let ages = Ages::default();
    let words = size[0] * size[1];
    let scene = Object::picture(gpu, size)?;
    let screen = Object::picture(gpu, size)?;
    let stream = &gpu.stream;
    let draw = |frame| ages.born(Side::Gl(gpu), frame).map(|()| frames.draw(scene.name, frame));
    let show = |frame| {
        frames.check(screen.name, frame + 1);
        ages.done(Side::Gl(gpu), frame)
    };
    let depth = if variant == "depth3" { 3 } else { 1 };
    let (timing, count) = match variant {
        "host-copy" => {
            let mut host = vec![0u8; words as usize * 4];
            let mut device = stream.alloc_zeros::<u8>(words as usize * 4)?;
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
            let input = Object::buffer(gpu, words as usize * 4)?;
            let output = Object::buffer(gpu, words as usize * 4)?;
            let mut both = Registered::new(gpu, [(&input, READ_ONLY), (&output, DISCARD)])?;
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
