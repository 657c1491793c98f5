//! The stopwatches, and the data that they time.

use crate::gpu::Gpu;
use anyhow::Result;
use gl_cuda::{
    Format,
    glow::{self, HasContext},
};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// Microseconds for each frame or call.
#[derive(Default)]
pub struct Timing {
    pub median: f64,
    pub p99: f64,
    pub host: f64,
    /// From the start of a frame's first work on the GPU to the end of its last.
    pub age: Option<f64>,
    pub verified: bool,
}

pub fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

pub fn percentile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

impl Timing {
    pub fn of(mut samples: Vec<f64>, mut host: Vec<f64>) -> Self {
        let (median, p99) = (percentile(&mut samples, 0.5), percentile(&mut samples, 0.99));
        Self { median, p99, host: percentile(&mut host, 0.5), ..Self::default() }
    }

    /// The one with the middle median, verified if all are.
    pub fn middle(mut all: Vec<Self>) -> Option<Self> {
        all.sort_by(|a, b| a.median.total_cmp(&b.median));
        let (middle, verified) = (all.len() / 2, all.iter().all(|it| it.verified));
        Some(all.into_iter().nth(middle)?.verified(verified))
    }

    pub fn verified(self, verified: bool) -> Self {
        Self { verified, ..self }
    }
}

/// A multiple of every depth, since frames in flight arrive in bursts.
pub const GROUP: u32 = 12;

/// Runs `frame(n)` for n from 0 on, back to back, and returns the timing and the number of frames.
///
/// A sample is the time from one group of frames to the next on the GPU, by GL's fences. The host
/// stays two groups ahead, so the pipeline never drains. `host` is the time spent in `frame`.
pub fn frames(gpu: &Gpu, mut frame: impl FnMut(u32) -> Result<()>) -> Result<(Timing, u32)> {
    let mut fences = VecDeque::new();
    let mut samples = Vec::new();
    let mut host = Vec::new();
    let start = Instant::now();
    let mut last = Instant::now();
    let mut count = 0;
    let (warm_up, least) = if gpu.smoke { (0, 1) } else { (3, 8) };
    while samples.len() < warm_up + least
        || !gpu.smoke && start.elapsed() < Duration::from_millis(700)
    {
        let group = Instant::now();
        (count..count + GROUP).try_for_each(&mut frame)?;
        count += GROUP;
        host.push(micros(group.elapsed()) / f64::from(GROUP));
        fences.push_back(
            unsafe { gpu.gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) }
                .map_err(anyhow::Error::msg)?,
        );
        if let Some(fence) = (gpu.smoke || fences.len() > 2).then(|| fences.pop_front()).flatten() {
            while unsafe { gpu.gl.client_wait_sync(fence, glow::SYNC_FLUSH_COMMANDS_BIT, i32::MAX) }
                == glow::TIMEOUT_EXPIRED
            {}
            unsafe { gpu.gl.delete_sync(fence) };
            samples.push(
                micros(std::mem::replace(&mut last, Instant::now()).elapsed()) / f64::from(GROUP),
            );
        }
    }
    fences.into_iter().for_each(|fence| unsafe { gpu.gl.delete_sync(fence) });
    gpu.finish()?;
    Ok((Timing::of(samples.split_off(warm_up), host.split_off(warm_up)), count))
}

/// Times calls one by one. `call` returns the part of its time that counts.
pub fn calls(gpu: &Gpu, mut call: impl FnMut() -> Result<Duration>) -> Result<Timing> {
    let start = Instant::now();
    let mut samples = vec![micros(call()?)];
    while !gpu.smoke
        && (samples.len() < 3
            || samples.len() < 2000 && start.elapsed() < Duration::from_millis(25))
    {
        samples.push(micros(call()?));
    }
    samples.drain(..(samples.len() + 3) / 6);
    gpu.finish()?;
    Ok(Timing::of(samples.clone(), samples))
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    work().map(|result| (result, start.elapsed()))
}

/// Bytes to check a result by. Their period is a prime, so that a shifted row shows.
pub fn pattern(bytes: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..251).collect();
    let mut pattern = period.repeat(bytes.div_ceil(period.len()));
    pattern.truncate(bytes);
    pattern
}

/// A texel that every GL stores exactly, for a `byte` of 0x11, 0x22 or 0x33.
pub fn texel(format: Format, byte: u8) -> Vec<u8> {
    match format {
        // These are floats to CUDA, and 24 bits would round such a small one to 0.
        Format::Depth24 | Format::Depth24Stencil8 => f32::from(byte % 2).to_ne_bytes().to_vec(),
        _ => vec![byte; format.texel_bytes()],
    }
}

/// Whether `seen` holds only that texel, but for the padding, which GL does not store.
pub fn is_filled_with(seen: &[u8], format: Format, byte: u8) -> bool {
    let texel = texel(format, byte);
    let kept = if format.is_padded() { texel.len() / 4 * 3 } else { texel.len() };
    seen.chunks(texel.len()).all(|it| it[..kept] == texel[..kept])
}
