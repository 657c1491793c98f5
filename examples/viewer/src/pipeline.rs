//! The frame loop: GL draws, a CUDA kernel filters, and GL gets the result back.

use crate::filter::{Filter, Kernels};
use anyhow::Result;
use gl_cuda::{
    GlImage, Interop, PixelBuffer, ReadOnly, WriteDiscard,
    cudarc::driver::CudaStream,
    format::Rgba8,
    ring::{CudaEnd, Delivery, GlEnd, GlFrame, RoundTrip},
};
use std::sync::Arc;

/// The kernel's input and its output.
pub type Slot = (ReadOnly<PixelBuffer<Rgba8>>, WriteDiscard<PixelBuffer<Rgba8>>);

/// When a frame that is in flight should come back.
#[derive(Clone, Copy)]
pub enum Due {
    /// Once every slot is in flight. With depth N, that is N−1 frames after it was submitted.
    WhenFull,
    /// At once, as before a resize or the end.
    Now,
}

pub struct Pipeline {
    gl_end: GlEnd<RoundTrip, Slot, Filter>,
    cuda_end: CudaEnd<RoundTrip, Slot, Filter>,
    stream: Arc<CudaStream>,
    kernels: Kernels,
}

fn slots(interop: &Interop, size: [u32; 2], depth: usize) -> Result<Vec<Slot>> {
    let pixels = || interop.create_pixel_buffer(Rgba8, size);
    (0..depth).map(|_| Ok((ReadOnly(pixels()?), WriteDiscard(pixels()?)))).collect()
}

impl Pipeline {
    pub fn new(interop: &Interop, size: [u32; 2], depth: usize) -> Result<Self> {
        let (gl_end, cuda_end) =
            interop.create_ring(RoundTrip, Delivery::Fifo, slots(interop, size, depth)?)?;
        Ok(Self {
            gl_end,
            cuda_end,
            stream: interop.cuda().new_stream()?,
            kernels: Kernels::load(interop.cuda())?,
        })
    }

    pub fn depth(&self) -> usize {
        self.gl_end.depth()
    }

    pub fn resize(&mut self, interop: &Interop, size: [u32; 2], depth: usize) -> Result<()> {
        Ok(self.gl_end.replace_slots(slots(interop, size, depth)?)?)
    }

    /// Sends what GL has drawn into `scene` through the filter. Nothing here waits for the GPU.
    pub fn submit(&mut self, scene: GlImage, filter: Filter) -> Result<()> {
        let mut slot = self.gl_end.acquire()?;
        slot.0.read_from(scene)?;
        slot.publish(filter)?;

        let mut frame = self.cuda_end.receive(&self.stream)?;
        let (input, mut output) = frame.get();
        self.kernels.launch(&self.stream, filter, &input, &mut output)?;
        Ok(frame.release()?)
    }

    /// Receives the oldest frame, if it is `due`.
    pub fn next(&mut self, due: Due) -> Result<Option<GlFrame<'_, RoundTrip, Slot, Filter>>> {
        let needed = match due {
            Due::WhenFull => self.gl_end.depth(),
            Due::Now => 1,
        };
        if self.gl_end.in_flight() < needed {
            return Ok(None);
        }
        Ok(Some(self.gl_end.receive()?))
    }
}
