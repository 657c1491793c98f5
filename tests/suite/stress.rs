//! Self-checking frames through each ring mode and direction, across threads, with random delays.
//!
//! Both ends write and check on the GPU, so that no read-back hides a missing wait.

use crate::ring::buffers;
use gl_cuda::{
    Buffer, Error, GlName,
    glow::{self, HasContext, NativeBuffer},
    ring::{CudaEnd, Delivery, GlEnd, GlProduces, GlReceives, RoundTrip, ToCuda, ToGl},
};
use gl_cuda_tests::{Result, Rig, Test, gl_objects::compute_program, on};
use std::{
    thread,
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[
    on!(each, no_frame_is_torn_stale_lost_or_reordered),
    on!(each, no_frame_of_100_000_is_torn_stale_lost_or_reordered).long(),
];

const WORDS: usize = 1024;
/// What CUDA adds on a round trip.
const MARK: u32 = 1 << 30;

fn no_frame_is_torn_stale_lost_or_reordered(rig: &Rig) -> Result<()> {
    every_mode(rig, 1000)
}

fn no_frame_of_100_000_is_torn_stale_lost_or_reordered(rig: &Rig) -> Result<()> {
    every_mode(rig, 100_000)
}

fn every_mode(rig: &Rig, frames: u32) -> Result<()> {
    for delivery in [Delivery::Fifo, Delivery::Latest] {
        for (direction, run) in
            [("ToGl", to_gl as fn(_, _, _) -> _), ("ToCuda", to_cuda), ("RoundTrip", round_trip)]
        {
            let start = Instant::now();
            let shown = run(rig, delivery, frames)?;
            println!(
                "{delivery:?} {direction}: {shown} of {frames} frames in {:?}",
                start.elapsed()
            );
            assert!(shown == frames || delivery == Delivery::Latest && shown > 1);
        }
    }
    Ok(())
}

/// Counts the frames that an end gets, checks their order, and dawdles now and then.
struct Tally {
    delivery: Delivery,
    random: fastrand::Rng,
    next: u64,
    count: u32,
}

impl Tally {
    fn new(delivery: Delivery, seed: u64) -> Self {
        Self { delivery, random: fastrand::Rng::with_seed(seed), next: 0, count: 0 }
    }

    fn dawdle(&mut self) {
        match self.random.u32(..200) {
            0 => thread::sleep(Duration::from_micros(self.random.u64(..1500))),
            1..20 => thread::yield_now(),
            _ => {}
        }
    }

    fn got(&mut self, sequence: u64, value: u32) {
        assert!(
            sequence == self.next || self.delivery == Delivery::Latest && sequence > self.next,
            "{sequence} after {}",
            self.next
        );
        assert_eq!(u64::from(value), sequence);
        (self.next, self.count) = (sequence + 1, self.count + 1);
        self.dawdle();
    }

    /// Sometimes new slots, of another number and size.
    fn maybe_resize<D: gl_cuda::ring::Direction>(
        &mut self,
        rig: &Rig,
        end: &mut GlEnd<D, Buffer<u32>, u32>,
    ) -> Result<()> {
        if self.random.u32(..700) == 0 {
            end.replace_slots(buffers(
                rig,
                self.random.usize(3..6),
                64 * self.random.usize(8..32),
            )?)?;
        }
        Ok(())
    }
}

/// GL's half of the work.
struct Shader<'a> {
    gl: &'a glow::Context,
    program: glow::Program,
    wrong: GlName,
}

impl Shader<'_> {
    /// Lends it to `work`, and asserts that it found no wrong word.
    fn with<T>(rig: &Rig, work: impl FnOnce(&Shader) -> Result<T>) -> Result<T> {
        let source = "layout(std430, binding = 0) buffer Frame { uint words[]; };
            layout(std430, binding = 1) buffer Wrong { uint wrong; };
            layout(location = 0) uniform uvec2 job;
            void main() {
                uint i = gl_GlobalInvocationID.x;
                if (job.y == 1u) words[i] = job.x + i;
                else if (words[i] != job.x + i) atomicAdd(wrong, 1u);
            }";
        let wrong = rig.new_buffer(&[0u32]);
        let result =
            rig.gl(|gl| work(&Shader { gl, program: compute_program(gl, source), wrong }))?;
        assert_eq!(rig.read_buffer::<u32>(wrong), [0], "words that GL found wrong");
        Ok(result)
    }

    fn run(&self, buffer: &Buffer<u32>, seed: u32, writes: bool) {
        let gl = self.gl;
        unsafe {
            gl.use_program(Some(self.program));
            gl.uniform_2_u32(Some(&glow::NativeUniformLocation(0)), seed, writes.into());
            gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 0, Some(NativeBuffer(buffer.name())));
            gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 1, Some(NativeBuffer(self.wrong)));
            gl.dispatch_compute(buffer.len() as u32 / 64, 1, 1);
            gl.memory_barrier(glow::ALL_BARRIER_BITS);
        }
    }

    fn publish<D: GlProduces>(
        &self,
        end: &mut GlEnd<D, Buffer<u32>, u32>,
        seed: u32,
    ) -> Result<()> {
        let slot = end.acquire()?;
        self.run(&slot, seed, true);
        Ok(slot.publish(seed).map(drop)?)
    }

    /// Returns whether there was a frame.
    fn show<D: GlReceives>(
        &self,
        end: &mut GlEnd<D, Buffer<u32>, u32>,
        wait: Duration,
        mark: u32,
        tally: &mut Tally,
    ) -> gl_cuda::Result<bool> {
        let Some(frame) = end.receive_timeout(wait)? else { return Ok(false) };
        self.run(&frame, frame.value() + mark, false);
        tally.got(frame.sequence(), *frame.value());
        Ok(true)
    }
}

pub fn to_gl(rig: &Rig, delivery: Delivery, frames: u32) -> Result<u32> {
    let (mut gl_end, mut cuda_end) =
        rig.interop.create_ring(ToGl, delivery, buffers(rig, 3, WORDS)?)?;
    let kernels = rig.kernels.clone();
    let worker = thread::spawn(move || -> Result<()> {
        let streams = [cuda_end.cuda().new_stream()?, cuda_end.cuda().new_stream()?];
        let mut tally = Tally::new(delivery, 1);
        for seed in 0..frames {
            let stream = &streams[seed as usize / 50 % 2];
            let mut slot = cuda_end.acquire(stream)?;
            if tally.random.u32(..100) == 0 {
                kernels.sleep(stream, 200)?;
            }
            kernels.fill(stream, &mut slot.get(), seed)?;
            slot.publish(seed)?;
            tally.dawdle();
        }
        Ok(())
    });
    let mut tally = Tally::new(delivery, 2);
    Shader::with(rig, |shader| {
        loop {
            match shader.show(
                &mut gl_end,
                Duration::from_millis(tally.random.u64(..2)),
                0,
                &mut tally,
            ) {
                Err(Error::Disconnected) => return Ok(()),
                Ok(true) => tally.maybe_resize(rig, &mut gl_end)?,
                other => drop(other?),
            }
        }
    })?;
    worker.join().unwrap()?;
    assert_eq!(
        (tally.next, u64::from(tally.count) + gl_end.dropped()),
        (frames.into(), frames.into())
    );
    Ok(tally.count)
}

/// Checks each frame, and adds the mark.
fn consume<D: GlProduces + Send>(
    rig: &Rig,
    mut end: CudaEnd<D, Buffer<u32>, u32>,
    delivery: Delivery,
) -> thread::JoinHandle<Result<Tally>> {
    let kernels = rig.kernels.clone();
    thread::spawn(move || {
        let stream = end.cuda().new_stream()?;
        let mut tally = Tally::new(delivery, 3);
        let mut wrong = stream.alloc_zeros(1)?;
        loop {
            let mut frame = match end.receive(&stream) {
                Err(Error::Disconnected) => break,
                frame => frame?,
            };
            let seed = *frame.value();
            if tally.random.u32(..100) == 0 {
                kernels.sleep(&stream, 200)?;
            }
            kernels.check(&stream, &frame.get(), seed, &mut wrong)?;
            kernels.add(&stream, &mut frame.get(), MARK)?;
            tally.got(frame.sequence(), seed);
            frame.release()?;
        }
        assert_eq!(stream.clone_dtoh(&wrong)?, [0], "words that CUDA found wrong");
        Ok(tally)
    })
}

fn to_cuda(rig: &Rig, delivery: Delivery, frames: u32) -> Result<u32> {
    let (mut gl_end, cuda_end) =
        rig.interop.create_ring(ToCuda, delivery, buffers(rig, 3, WORDS)?)?;
    let worker = consume(rig, cuda_end, delivery);
    let mut own = Tally::new(delivery, 4);
    Shader::with(rig, |shader| {
        (0..frames).try_for_each(|seed| {
            own.dawdle();
            shader.publish(&mut gl_end, seed).and_then(|()| own.maybe_resize(rig, &mut gl_end))
        })
    })?;
    gl_end.drain()?;
    let dropped = gl_end.dropped();
    drop(gl_end);
    let tally = worker.join().unwrap()?;
    assert_eq!((tally.next, u64::from(tally.count) + dropped), (frames.into(), frames.into()));
    Ok(tally.count)
}

fn round_trip(rig: &Rig, delivery: Delivery, frames: u32) -> Result<u32> {
    let (mut gl_end, cuda_end) =
        rig.interop.create_ring(RoundTrip, delivery, buffers(rig, 3, WORDS)?)?;
    let worker = consume(rig, cuda_end, delivery);
    let mut tally = Tally::new(delivery, 5);
    Shader::with(rig, |shader| {
        for seed in 0..frames {
            tally.maybe_resize(rig, &mut gl_end)?;
            while delivery == Delivery::Fifo && gl_end.in_flight() >= gl_end.depth() {
                shader.show(&mut gl_end, Duration::MAX, MARK, &mut tally)?;
            }
            shader.publish(&mut gl_end, seed)?;
            if delivery == Delivery::Latest {
                shader.show(&mut gl_end, Duration::ZERO, MARK, &mut tally)?;
            }
        }
        while gl_end.in_flight() > 0 {
            shader.show(&mut gl_end, Duration::from_millis(5), MARK, &mut tally)?;
        }
        Ok(())
    })?;
    assert_eq!(
        (tally.next, u64::from(tally.count) + gl_end.dropped()),
        (frames.into(), frames.into())
    );
    drop(gl_end);
    worker.join().unwrap()?;
    Ok(tally.count)
}
