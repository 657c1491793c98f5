//! `latest/*`: a worker publishes every step, and GL shows the newest at 60 Hz.

use crate::{
    Case,
    frames::Frames,
    gpu::Gpu,
    measure::{Timing, micros, percentile},
    raw::{DISCARD, Object, Registered},
    streams::textures,
};
use anyhow::{Result, anyhow};
use gl_cuda::{
    Error, WriteDiscard,
    glow::HasContext,
    ring::{Delivery, ToGl},
};
use std::time::{Duration, Instant};

pub fn cases() -> Vec<Case> {
    Case::pictures("latest", &["alone", "raw", "latest", "depth5", "registered"], latest)
}

/// Runs `step(n)` for a while, and samples the time for a step over spans longer than a displayed
/// frame, so that each pays for its share of GL's turns.
fn steps(smoke: bool, mut step: impl FnMut(u32) -> Result<()>) -> Result<(Timing, u32)> {
    let span = Duration::from_millis(if smoke { 1 } else { 50 });
    let mut samples = Vec::new();
    let mut count = 0;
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
    let frames = Frames::new(gpu, size)?;
    if let "alone" | "raw" = variant {
        let mut shown = 0;
        let texture = Object::picture(gpu, size)?;
        let mut registered = Registered::new(gpu, [(&texture, DISCARD)])?;
        let mut due = Instant::now();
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
            Ok(slot.publish(step).map(drop)?)
        })
    });
    let start = Instant::now();
    let mut ages = Vec::new();
    let mut refreshes = 0;
    loop {
        refreshes += 1;
        std::thread::sleep((REFRESH * refreshes).saturating_sub(start.elapsed()));
        let frame = match gl_end.try_receive() {
            Err(Error::Disconnected) => break,
            frame => frame?,
        };
        if let Some(frame) = frame {
            frames.check(frame.name(), *frame.value());
            unsafe { gpu.gl.finish() };
            ages.push(micros(frame.age()));
        }
    }
    let timing = worker.join().map_err(|_| anyhow!("the worker panicked"))??.0;
    // A producer that is fast because the display gets nothing would be no result.
    let shown = ages.len() as u32;
    let expected = refreshes - 1;
    let keeps_up = gpu.smoke || shown * 10 >= expected * 9;
    if !keeps_up {
        println!("{variant}: GL had a new frame at only {shown} of {expected} refreshes");
    }
    let verified = keeps_up && frames.all_right(shown);
    Ok(Timing { age: Some(percentile(&mut ages, 0.5)), ..timing }.verified(verified))
}
