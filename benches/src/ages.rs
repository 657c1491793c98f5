//! The age of frames, by the GPU's clock.

use crate::{
    gpu::{Gpu, Kernels},
    measure::{GROUP, Timing, frames, percentile},
};
use anyhow::Result;
use gl_cuda::{
    cudarc::driver::{CudaSlice, CudaStream, DevicePtr},
    glow,
};
use parking_lot::Mutex;
use std::collections::BTreeMap;

const FRAMES: u32 = 5 * GROUP;

/// Who takes a stamp.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Gl(&'a Gpu),
    Cuda(&'a Kernels, &'a CudaStream),
}

/// Stamps frames. It is off while throughput is measured.
#[derive(Default)]
pub struct Ages(Mutex<Option<Stamps>>);

struct Stamps {
    /// The frame, whether this is its end, and the query if the stamp is GL's.
    taken: Vec<(u32, bool, Option<glow::Query>)>,
    /// Where CUDA's stamps go. cudarc would order the streams that are given the slice itself.
    address: u64,
}

impl Ages {
    pub fn born(&self, side: Side, frame: u32) -> Result<()> {
        self.stamp(side, frame, false)
    }

    pub fn done(&self, side: Side, frame: u32) -> Result<()> {
        self.stamp(side, frame, true)
    }

    fn stamp(&self, side: Side, frame: u32, is_end: bool) -> Result<()> {
        let Some(Stamps { taken, address }) = &mut *self.0.lock() else { return Ok(()) };
        let query = match side {
            Side::Gl(gpu) => Some(gpu.timestamp()?),
            Side::Cuda(kernels, stream) => {
                kernels.stamp(stream, *address + 8 * taken.len() as u64).map(|()| None)?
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
        let cuda: CudaSlice<u64> = gpu.stream.alloc_zeros(4 * FRAMES as usize)?;
        gpu.finish()?;
        *self.0.lock() =
            Some(Stamps { taken: Vec::new(), address: cuda.device_ptr(&gpu.stream).0 });
        (count..count + FRAMES).try_for_each(&mut frame)?;
        gpu.finish()?;
        let Stamps { taken, .. } = self.0.lock().take().expect("set above");
        gpu.cuda.synchronize()?;
        let time = |(&(frame, is_end, query), cuda): (&(_, _, Option<_>), u64)| {
            ((frame, is_end), query.map_or(cuda, |it| gpu.read_timestamp(it)))
        };
        let times: BTreeMap<_, _> =
            taken.iter().zip(gpu.stream.clone_dtoh(&cuda)?).map(time).collect();
        let age = |frame| {
            let born = times.get(&(frame, false))?;
            let done = times.get(&(frame, true))?;
            Some(done.wrapping_sub(*born) as i64 as f64 / 1e3)
        };
        let mut ages: Vec<_> = (count + 2 * GROUP..count + FRAMES).filter_map(age).collect();
        // An absurd age means that the two clocks are not one.
        let age = Some(percentile(&mut ages, 0.5)).filter(|age| (0.0..1e7).contains(age));
        Ok((Timing { age, ..timing }, count + FRAMES))
    }
}
