//! Frames in one direction: `stream/*`, `capture/*`, `latest/*` and `staged/*`.

use crate::{
    Case, PICTURES,
    frames::Frames,
    gpu::Gpu,
    measure::{self, Ages, Side, Timing, micros},
    pingpong::{RGBA8, unpack},
    raw::{Object, Registered},
};
use anyhow::{Result, anyhow};
use gl_cuda::{
    Error, Interop, Layout, ReadOnly, Region, Texture, WriteDiscard,
    cudarc::driver::DevicePtr,
    format::Rgba8,
    glow::{HasContext, PixelUnpackData},
    ring::{Delivery, ToCuda, ToGl},
    sys::{
        CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY as READ_ONLY,
        CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD as DISCARD,
    },
    target::Tex2d,
};
use std::time::{Duration, Instant};

type Run = fn(&Gpu, &str, [u32; 2]) -> Result<Timing>;

pub fn cases() -> Vec<Case> {
    let kinds: [(_, &[_], Run, _); 4] = [
        ("stream", &["raw", "raw-batched", "depth2", "depth3", "registered"], stream, 2),
        ("capture", &["raw", "depth3", "registered"], capture, 2),
        ("latest", &["alone", "raw", "latest", "depth5", "registered"], latest, 2),
        ("staged", &["raw", "staged"], staged, 2),
    ];
    let sized = |(kind, variants, run, sizes): (&'static str, _, Run, usize)| {
        PICTURES[..sizes].iter().map(move |&(name, size)| {
            Case::new(format!("{kind}/{name}"), variants, move |gpu, it| run(gpu, it, size))
        })
    };
    kinds.into_iter().flat_map(sized).collect()
}

/// As many as the variant's name says, or else three.
fn textures(
    interop: &Interop,
    variant: &str,
    size: [u32; 2],
) -> Result<impl Iterator<Item = Texture<Tex2d, Rgba8>> + use<>> {
    let depth = variant.strip_prefix("depth").map_or(Ok(3), str::parse)?;
    Ok((0..depth)
        .map(|_| interop.create_texture(Tex2d, Rgba8, size))
        .collect::<Result<Vec<_>, _>>()?
        .into_iter())
}

fn stream(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let (frames, ages) = (Frames::new(gpu, size)?, Ages::default());
    let paint = |surface, frame| {
        ages.born(gpu, Side::Cuda, frame)
            .and_then(|()| gpu.kernels.paint(&gpu.stream, surface, size, frame))
    };
    let show = |texture, frame| {
        frames.check(texture, frame);
        ages.done(gpu, Side::Gl, frame)
    };
    let (timing, count) = if variant.starts_with("raw") {
        let batch = if variant == "raw" { 1 } else { 3 };
        let textures =
            (0..batch).map(|_| Object::picture(gpu, size)).collect::<Result<Vec<_>>>()?;
        let mut all = Registered::new(gpu, textures.iter().map(|it| (it, DISCARD)))?;
        ages.measure(gpu, |frame| {
            if frame % batch == 0 {
                all.map()?;
                (0..batch)
                    .try_for_each(|index| paint(all.surface(index as usize)?, frame + index))?;
                all.unmap()?;
            }
            show(textures[(frame % batch) as usize].name, frame)
        })?
    } else {
        let interop = gpu.interop_for(variant)?;
        let (mut gl_end, mut cuda_end) = interop.create_ring(
            ToGl,
            Delivery::Fifo,
            textures(&interop, variant, size)?.map(WriteDiscard),
        )?;
        ages.measure(gpu, |frame| {
            let mut slot = cuda_end.acquire(&gpu.stream)?;
            paint(slot.get().surface(0)?.raw(), frame)?;
            slot.publish(frame)?;
            let received = gl_end.receive()?;
            show(received.name(), *received.value())
        })?
    };
    Ok(timing.verified(frames.all_right(count)))
}

fn capture(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let (frames, ages, tally) =
        (Frames::new(gpu, size)?, Ages::default(), gpu.stream.alloc_zeros::<u32>(2)?);
    let address = tally.device_ptr(&gpu.stream).0;
    let draw =
        |texture, frame| ages.born(gpu, Side::Gl, frame).map(|()| frames.draw(texture, frame));
    let inspect = |surface, frame| {
        gpu.kernels
            .inspect(&gpu.stream, surface, size, frame, address)
            .and_then(|()| ages.done(gpu, Side::Cuda, frame))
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
        let (mut gl_end, mut cuda_end) = interop.create_ring(
            ToCuda,
            Delivery::Fifo,
            textures(&interop, variant, size)?.map(ReadOnly),
        )?;
        ages.measure(gpu, |frame| {
            let slot = gl_end.acquire()?;
            draw(slot.name(), frame)?;
            slot.publish(frame)?;
            let mut received = cuda_end.receive(&gpu.stream)?;
            inspect(received.get().surface_for_reading(0)?.raw(), frame)?;
            Ok(received.release()?)
        })?
    };
    Ok(timing.verified(gpu.stream.clone_dtoh(&tally)? == [0, count]))
}

/// Runs `step(n)` for a while, and samples the time for a step over spans longer than a displayed
/// frame, so that each pays for its share of GL's turns.
fn steps(smoke: bool, mut step: impl FnMut(u32) -> Result<()>) -> Result<(Timing, u32)> {
    let (span, mut samples, mut count) =
        (Duration::from_millis(if smoke { 1 } else { 50 }), Vec::new(), 0);
    for _ in 0..if smoke { 2 } else { 21 } {
        let (start, first) = (Instant::now(), count);
        while start.elapsed() < span {
            step(count)?;
            count += 1;
        }
        samples.push(micros(start.elapsed()) / f64::from(count - first));
    }
    Ok((Timing::of(samples[1..].into(), samples[1..].into()), count))
}

fn latest(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    const REFRESH: Duration = Duration::from_micros(16_667);
    let (frames, mut shown) = (Frames::new(gpu, size)?, 0);
    if let "alone" | "raw" = variant {
        let texture = Object::picture(gpu, size)?;
        let (mut registered, mut due) =
            (Registered::new(gpu, [(&texture, DISCARD)])?, Instant::now());
        registered.map()?;
        let surface = registered.surface(0)?;
        let (timing, count) = steps(gpu.smoke, |step| {
            if variant == "alone" {
                return gpu.kernels.paint(&gpu.stream, surface, size, step);
            }
            gpu.kernels.paint(&gpu.stream, registered.surface(0)?, size, step)?;
            registered.unmap()?;
            if Instant::now() >= due {
                frames.check(texture.name, step);
                (shown, due) = (shown + 1, due + REFRESH);
            }
            // The driver's queue would otherwise hold more than a span of these.
            if step % 24 == 0 {
                gpu.stream.synchronize()?;
            }
            registered.map()
        })?;
        gpu.kernels.paint(&gpu.stream, registered.surface(0)?, size, count)?;
        registered.unmap()?;
        frames.check(texture.name, count);
        return Ok(timing.verified(frames.all_right(shown + 1)));
    }
    let interop = gpu.interop_for(variant)?;
    let (mut gl_end, mut cuda_end) = interop.create_ring(
        ToGl,
        Delivery::Latest,
        textures(&interop, variant, size)?.map(WriteDiscard),
    )?;
    let (kernels, stream, smoke) = (gpu.kernels.clone(), gpu.stream.clone(), gpu.smoke);
    let worker = std::thread::spawn(move || {
        steps(smoke, |step| {
            let mut slot = cuda_end.acquire(&stream)?;
            kernels.paint(&stream, slot.get().surface(0)?.raw(), size, step)?;
            Ok(slot.publish((step, Instant::now())).map(drop)?)
        })
    });
    let (start, mut ages, mut refreshes) = (Instant::now(), Vec::new(), 0);
    loop {
        refreshes += 1;
        std::thread::sleep((REFRESH * refreshes).saturating_sub(start.elapsed()));
        let frame = match gl_end.try_receive() {
            Err(Error::Disconnected) => break,
            frame => frame?,
        };
        if let Some(frame) = frame {
            frames.check(frame.name(), frame.value().0);
            unsafe { gpu.gl.finish() };
            ages.push(micros(frame.value().1.elapsed()));
        }
    }
    let timing = worker.join().map_err(|_| anyhow!("the worker panicked"))??.0;
    // A producer that is fast because the display gets nothing would be no result.
    let keeps_up = gpu.smoke || ages.len() as u32 * 10 >= (refreshes - 1) * 9;
    let verified = keeps_up && frames.all_right(ages.len() as u32);
    Ok(Timing { age: Some(Timing::of(ages.clone(), ages).median), ..timing }.verified(verified))
}

/// CUDA has each frame in linear memory, and GL must end up with it in a texture.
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
