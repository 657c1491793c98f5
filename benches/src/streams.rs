//! Every frame, in one direction: `stream/*` from CUDA to GL, and `capture/*` from GL to CUDA.

use crate::{
    Case,
    ages::{Ages, Side},
    frames::Frames,
    gpu::{Gpu, depth_of},
    measure::Timing,
    raw::{DISCARD, Object, READ_ONLY, Registered},
};
use anyhow::{Result, anyhow};
use gl_cuda::{
    Error, ImageOptions, Interop, ReadOnly, Texture, WriteDiscard,
    cudarc::driver::{CudaStream, DevicePtr},
    dynamic,
    format::Rgba8,
    ring::{Delivery, ToCuda, ToGl},
    target::Tex2d,
};

pub fn cases() -> Vec<Case> {
    let to_gl = &[
        "raw",
        "raw-batched",
        "depth2",
        "depth3",
        "dynamic",
        "two-streams",
        "worker",
        "registered",
        "worker-registered",
    ];
    let to_cuda = &["raw", "depth3", "worker", "registered", "worker-registered"];
    Case::pictures("stream", to_gl, stream)
        .into_iter()
        .chain(Case::pictures("capture", to_cuda, capture))
        .collect()
}

/// As many as the variant's depth.
pub fn textures(
    interop: &Interop,
    variant: &str,
    size: [u32; 2],
) -> Result<impl Iterator<Item = Texture<Tex2d, Rgba8>> + use<>> {
    Ok((0..depth_of(variant)?)
        .map(|_| interop.create_texture(Tex2d, Rgba8, size))
        .collect::<Result<Vec<_>, _>>()?
        .into_iter())
}

/// Three textures that CUDA fills.
fn dynamic_ring(interop: &Interop, size: [u32; 2]) -> Result<(dynamic::GlEnd, dynamic::CudaEnd)> {
    let interop = interop.dynamic();
    let slot = |_| {
        let texture =
            interop.create_texture(Tex2d.into(), Rgba8.into(), size.into(), ImageOptions::new())?;
        Ok(vec![(texture, dynamic::AccessMode::WriteDiscard)])
    };
    let slots = (0..3).map(slot).collect::<Result<_>>()?;
    Ok(interop.create_ring(dynamic::Direction::ToGl, Delivery::Fifo, slots)?)
}

/// Times `gl_turn`, which owns its end of a ring, while a worker runs `cuda_turn` until that drops.
pub fn with_worker(
    gpu: &Gpu,
    ages: &Ages,
    gl_turn: impl FnMut(u32) -> Result<()>,
    cuda_turn: impl FnMut(u32) -> Result<()> + Send,
) -> Result<(Timing, u32)> {
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| (0..).try_for_each(cuda_turn));
        let measured = ages.measure(gpu, gl_turn);
        match worker.join().map_err(|_| anyhow!("the worker panicked"))? {
            Err(error) if error.downcast_ref() != Some(&Error::Disconnected) => Err(error),
            _ => measured,
        }
    })
}

fn stream(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let frames = Frames::new(gpu, size)?;
    let ages = Ages::default();
    let kernels = &gpu.kernels;
    let paint = |stream: &CudaStream, surface, frame| {
        ages.born(Side::Cuda(kernels, stream), frame)?;
        kernels.paint(stream, surface, size, frame)
    };
    let show = |texture, frame| {
        frames.check(texture, frame);
        ages.done(Side::Gl(gpu), frame)
    };
    let (timing, count) = if variant.starts_with("raw") {
        let batch = if variant == "raw" { 1 } else { 3 };
        let textures =
            (0..batch).map(|_| Object::picture(gpu, size)).collect::<Result<Vec<_>>>()?;
        let mut all = Registered::new(gpu, textures.iter().map(|it| (it, DISCARD)))?;
        ages.measure(gpu, |frame| {
            if frame % batch == 0 {
                all.map()?;
                for index in 0..batch {
                    paint(&gpu.stream, all.surface(index as usize)?, frame + index)?;
                }
                all.unmap()?;
            }
            show(textures[(frame % batch) as usize].name, frame)
        })?
    } else if variant == "dynamic" {
        let (mut gl_end, mut cuda_end) = dynamic_ring(&gpu.interop_for(variant)?, size)?;
        let stream = unsafe { dynamic::Stream::from_raw(gpu.stream.cu_stream().cast()) };
        ages.measure(gpu, |frame| {
            cuda_end.acquire(&stream, None)?;
            paint(&gpu.stream, cuda_end.view(0)?.surface(0)?, frame)?;
            cuda_end.publish(0)?;
            gl_end.receive(None)?;
            show(gl_end.slot()?[0].0.name(), frame)
        })?
    } else {
        let interop = gpu.interop_for(variant)?;
        let slots = textures(&interop, variant, size)?;
        let (mut gl_end, mut cuda_end) =
            interop.create_ring(ToGl, Delivery::Fifo, slots.map(WriteDiscard))?;
        let other =
            if variant == "two-streams" { gpu.cuda.new_stream()? } else { gpu.stream.clone() };
        let streams = [gpu.stream.clone(), other];
        let mut cuda_turn = move |frame| -> Result<()> {
            let stream = &streams[frame as usize % 2];
            let mut slot = cuda_end.acquire(stream)?;
            paint(stream, slot.get().surface(0)?.raw(), frame)?;
            Ok(slot.publish(()).map(drop)?)
        };
        let mut gl_turn = move |frame| show(gl_end.receive()?.name(), frame);
        match variant.starts_with("worker") {
            true => with_worker(gpu, &ages, gl_turn, cuda_turn),
            false => ages.measure(gpu, |frame| cuda_turn(frame).and_then(|()| gl_turn(frame))),
        }?
    };
    Ok(timing.verified(frames.all_right(count)))
}

fn capture(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let frames = Frames::new(gpu, size)?;
    let ages = Ages::default();
    let kernels = &gpu.kernels;
    let stream = &gpu.stream;
    let tally = gpu.stream.alloc_zeros::<u32>(2)?;
    let address = tally.device_ptr(stream).0;
    let draw =
        |texture, frame| ages.born(Side::Gl(gpu), frame).map(|()| frames.draw(texture, frame));
    let inspect = |surface, frame| {
        kernels.inspect(stream, surface, size, frame, address)?;
        ages.done(Side::Cuda(kernels, stream), frame)
    };
    let (timing, count) = if variant == "raw" {
        let texture = Object::picture(gpu, size)?;
        let mut registered = Registered::new(gpu, [(&texture, READ_ONLY)])?;
        ages.measure(gpu, |frame| {
            draw(texture.name, frame)?;
            registered.map()?;
            inspect(registered.surface(0)?, frame)?;
            registered.unmap()
        })?
    } else {
        let interop = gpu.interop_for(variant)?;
        let slots = textures(&interop, variant, size)?;
        let (mut gl_end, mut cuda_end) =
            interop.create_ring(ToCuda, Delivery::Fifo, slots.map(ReadOnly))?;
        let mut gl_turn = move |frame| -> Result<()> {
            let slot = gl_end.acquire()?;
            draw(slot.name(), frame)?;
            Ok(slot.publish(()).map(drop)?)
        };
        let mut cuda_turn = move |frame| -> Result<()> {
            let mut received = cuda_end.receive(stream)?;
            inspect(received.get().surface_for_reading(0)?.raw(), frame)?;
            Ok(received.release()?)
        };
        match variant.starts_with("worker") {
            true => with_worker(gpu, &ages, gl_turn, cuda_turn),
            false => ages.measure(gpu, |frame| gl_turn(frame).and_then(|()| cuda_turn(frame))),
        }?
    };
    Ok(timing.verified(stream.clone_dtoh(&tally)? == [0, count]))
}
