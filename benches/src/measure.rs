//! The stopwatches.

use crate::gpu::Gpu;
use anyhow::Result;
use gl_cuda::{
    cudarc::driver::{CudaSlice, PushKernelArg},
    glow::{self, HasContext},
};
use std::{
    cell::RefCell,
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

fn percentile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

impl Timing {
    pub fn of(mut samples: Vec<f64>, mut host: Vec<f64>) -> Self {
        let (median, p99) = (percentile(&mut samples, 0.5), percentile(&mut samples, 0.99));
        Self { median, p99, host: percentile(&mut host, 0.5), ..Self::default() }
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
    let (mut fences, mut samples, mut host) = (VecDeque::new(), Vec::new(), Vec::new());
    let (start, mut last, mut count) = (Instant::now(), Instant::now(), 0);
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
    let (start, mut samples) = (Instant::now(), vec![micros(call()?)]);
    while !gpu.smoke
        && (samples.len() < 6
            || samples.len() < 2000 && start.elapsed() < Duration::from_millis(80))
    {
        samples.push(micros(call()?));
    }
    samples.drain(..samples.len() / 6);
    gpu.finish()?;
    Ok(Timing::of(samples.clone(), samples))
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    work().map(|result| (result, start.elapsed()))
}

#[derive(Clone, Copy)]
pub enum Side {
    Gl,
    Cuda,
}

/// Stamps frames with the GPU's clock. It is off while throughput is measured.
#[derive(Default)]
pub struct Ages(RefCell<Option<Stamps>>);

struct Stamps {
    /// The frame, whether this is its end, and the query if the stamp is GL's.
    taken: Vec<(u32, bool, Option<glow::Query>)>,
    cuda: CudaSlice<u64>,
}

impl Ages {
    const FRAMES: u32 = 5 * GROUP;

    pub fn born(&self, gpu: &Gpu, side: Side, frame: u32) -> Result<()> {
        self.stamp(gpu, side, frame, false)
    }

    pub fn done(&self, gpu: &Gpu, side: Side, frame: u32) -> Result<()> {
        self.stamp(gpu, side, frame, true)
    }

    fn stamp(&self, gpu: &Gpu, side: Side, frame: u32, is_end: bool) -> Result<()> {
        let Some(Stamps { taken, cuda }) = &mut *self.0.borrow_mut() else { return Ok(()) };
        let query = match side {
            Side::Gl => Some(gpu.timestamp()?),
            Side::Cuda => {
                let mut out = cuda.slice_mut(taken.len()..);
                unsafe {
                    gpu.stream
                        .launch_builder(&gpu.kernels.stamp)
                        .arg(&mut out)
                        .launch(crate::gpu::ONE_THREAD)
                }?;
                None
            }
        };
        taken.push((frame, is_end, query));
        Ok(())
    }

    /// As `frames`, and then some more frames for their median age.
    pub fn measure(
        &self,
        gpu: &Gpu,
        mut frame: impl FnMut(u32) -> Result<()>,
    ) -> Result<(Timing, u32)> {
        let (timing, count) = frames(gpu, &mut frame)?;
        if gpu.smoke {
            return Ok((timing, count));
        }
        self.0.replace(Some(Stamps {
            taken: Vec::new(),
            cuda: gpu.stream.alloc_zeros(4 * Self::FRAMES as usize)?,
        }));
        (count..count + Self::FRAMES).try_for_each(frame)?;
        gpu.finish()?;
        let Stamps { taken, cuda } = self.0.take().expect("set above");
        let cuda = gpu.stream.clone_dtoh(&cuda)?;
        let time = |(stamp, &cuda): (&(u32, bool, Option<glow::Query>), &u64)| {
            ((stamp.0, stamp.1), stamp.2.map_or(cuda, |it| gpu.read_timestamp(it)))
        };
        let times: std::collections::BTreeMap<_, _> = taken.iter().zip(&cuda).map(time).collect();
        let age = |frame| {
            Some(
                times.get(&(frame, true))?.wrapping_sub(*times.get(&(frame, false))?) as i64 as f64
                    / 1e3,
            )
        };
        let mut ages: Vec<_> = (count + 2 * GROUP..count + Self::FRAMES).filter_map(age).collect();
        // An absurd age means that the two clocks are not one.
        let age = Some(percentile(&mut ages, 0.5)).filter(|age| (0.0..1e7).contains(age));
        Ok((Timing { age, ..timing }, count + Self::FRAMES))
    }
}
