//! What a ring lets pile up is bounded, and clearing it away does not stall the GL thread.

use crate::ring::buffers;
use cudarc::driver::CudaEvent;
use gl_cuda::{
    Buffer, Error, Resources, Texture,
    format::Rgba8,
    ring::{CudaEnd, Delivery, ToCuda, ToGl},
    target::Tex2d,
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, observe::Usage, on, simulator};
use std::{
    sync::mpsc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[
    on!([Shared], replacing_slots_does_not_wait_for_a_running_kernel),
    on!([Shared], slots_replaced_beside_slow_kernels_are_freed),
    on!(each, replacing_slots_at_every_frame_bounds_a_fast_worker),
    on!(each, replacing_slots_at_every_frame_bounds_a_fast_gl_producer),
    on!(each, fifo_consumer_stays_close_to_the_gpu),
    on!(each, fifo_producer_stays_close_to_the_gpu),
];

const MIB: isize = 1 << 20;
const WORDS_IN_A_MIB: usize = 1 << 18;

type Slot = (Buffer<u32>, Texture<Tex2d, Rgba8>);

/// Two MiB.
fn create_slot(rig: &Rig) -> gl_cuda::Result<Slot> {
    let buffer = rig.interop.create_buffer(WORDS_IN_A_MIB)?;
    let texture = rig.interop.create_texture(Tex2d, Rgba8, [512, 512])?;
    Ok((buffer, texture))
}

fn four_slots(rig: &Rig) -> gl_cuda::Result<Vec<Slot>> {
    (0..4).map(|_| create_slot(rig)).collect()
}

fn has_finished(event: &CudaEvent) -> bool {
    // The simulator says no to the first question about queued work.
    event.is_complete() || event.is_complete()
}

/// Starts a worker that publishes frames until the GL end drops. `work` is each frame's.
fn start_producer<S: Resources + 'static>(
    rig: &Rig,
    mut end: CudaEnd<ToGl, S>,
    mut work: impl FnMut() -> gl_cuda::Result<()> + Send + 'static,
) -> JoinHandle<gl_cuda::Result<()>> {
    let stream = rig.stream.clone();
    thread::spawn(move || {
        loop {
            let slot = end.acquire(&stream)?;
            work()?;
            slot.publish(())?;
        }
    })
}

fn replacing_slots_does_not_wait_for_a_running_kernel(rig: &Rig) -> Result<()> {
    let (mut gl_end, cuda_end) =
        rig.interop.create_ring(ToGl, Delivery::Latest, four_slots(rig)?)?;
    let (ask_for_kernel, asked) = mpsc::channel();
    let (announce, announced) = mpsc::channel();
    let stream = rig.stream.clone();
    let kernels = rig.kernels.clone();
    let worker = start_producer(rig, cuda_end, move || {
        kernels.sleep(&stream, 1000)?;
        if asked.try_recv().is_ok() {
            kernels.sleep(&stream, 1_500_000)?;
            announce.send(stream.record_event(None)?).unwrap();
        }
        Ok(())
    });
    for _ in 0..8 {
        gl_end.receive()?;
    }
    ask_for_kernel.send(())?;
    let long_kernel = announced.recv()?;

    let stalled_frees = || simulator::is_loaded().then(|| simulator::control("stalled-frees", 0));
    let before = stalled_frees();
    for _ in 0..3 {
        gl_end.replace_slots(four_slots(rig)?)?;
        for _ in 0..3 {
            gl_end.try_receive()?;
            thread::sleep(Duration::from_millis(5));
        }
    }
    assert!(!has_finished(&long_kernel), "a call waited for the kernel");
    assert_eq!(stalled_frees(), before, "a free waits for the kernel, and blocks other threads");
    drop(gl_end);
    assert_error!(worker.join().unwrap(), Disconnected);
    Ok(())
}

#[derive(Default)]
struct SlowestCall {
    time: Duration,
    name: &'static str,
}

impl SlowestCall {
    fn time<T>(&mut self, name: &'static str, call: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = call();
        if start.elapsed() > self.time {
            *self = Self { time: start.elapsed(), name };
        }
        result
    }
}

fn slots_replaced_beside_slow_kernels_are_freed(rig: &Rig) -> Result<()> {
    const ROUNDS: isize = 40;
    let (mut gl_end, cuda_end) =
        rig.interop.create_ring(ToGl, Delivery::Latest, four_slots(rig)?)?;
    let free_bytes = || rig.interop.cuda().mem_get_info().map(|(free, _)| free as isize);
    let free_before = free_bytes()?;
    let stream = rig.stream.clone();
    let kernels = rig.kernels.clone();
    let worker = start_producer(rig, cuda_end, move || kernels.sleep(&stream, 50_000));

    let mut slowest = SlowestCall::default();
    for _ in 0..ROUNDS {
        let slots = (0..4).map(|_| slowest.time("creating a slot", || create_slot(rig)));
        let slots = slots.collect::<gl_cuda::Result<Vec<_>>>()?;
        slowest.time("replace_slots", || gl_end.replace_slots(slots))?;
        while !slowest.time("try_receive", || gl_end.try_receive().map(|it| it.is_some()))? {
            thread::sleep(Duration::from_millis(2));
        }
    }
    println!("beside 50 ms kernels, the slowest call was {}: {:?}", slowest.name, slowest.time);
    // The kernels are still running, so nothing has had an idle GPU to wait for.
    let kept = free_before - free_bytes()?;
    let retired = ROUNDS * 8 * MIB;
    assert!(kept < retired / 2, "{} of {} retired MiB are in use", kept / MIB, retired / MIB);
    drop(gl_end);
    assert_error!(worker.join().unwrap(), Disconnected);
    Ok(())
}

/// Runs the frames of a window drag on a ring of three. `frame` returns how many were in flight.
fn assert_drag_is_bounded(rig: &Rig, mut frame: impl FnMut(u64) -> Result<usize>) -> Result<()> {
    let mut early = 0;
    for sequence in 0..100 {
        let in_flight = frame(sequence)?;
        assert!(in_flight <= 6, "{in_flight} frames are in flight at frame {sequence}");
        if sequence == 30 {
            early = Usage::now(rig)?.gpu;
        }
    }
    // The frames since then have retired 207 MiB.
    let grown = Usage::now(rig)?.gpu - early;
    assert!(grown <= 64 * MIB, "memory grew by {} MiB", grown / MIB);
    Ok(())
}

fn replacing_slots_at_every_frame_bounds_a_fast_worker(rig: &Rig) -> Result<()> {
    let slots = || buffers(rig, 3, WORDS_IN_A_MIB);
    let (mut gl_end, cuda_end) = rig.interop.create_ring(ToGl, Delivery::Fifo, slots()?)?;
    let worker = start_producer(rig, cuda_end, || Ok(()));
    assert_drag_is_bounded(rig, |sequence| {
        gl_end.replace_slots(slots()?)?;
        // This gives the worker the time to fill all that it may.
        thread::sleep(Duration::from_millis(2));
        let in_flight = gl_end.in_flight();
        assert_eq!(gl_end.receive()?.sequence(), sequence);
        Ok(in_flight)
    })?;
    drop(gl_end);
    assert_error!(worker.join().unwrap(), Disconnected);
    Ok(())
}

fn replacing_slots_at_every_frame_bounds_a_fast_gl_producer(rig: &Rig) -> Result<()> {
    let slots = || buffers(rig, 3, WORDS_IN_A_MIB);
    let (mut gl_end, mut cuda_end) = rig.interop.create_ring(ToCuda, Delivery::Fifo, slots()?)?;
    assert_drag_is_bounded(rig, |sequence| {
        gl_end.replace_slots(slots()?)?;
        while let Some(slot) = gl_end.try_acquire()? {
            slot.publish(())?;
        }
        let in_flight = gl_end.in_flight();
        assert_eq!(cuda_end.receive(&rig.stream)?.sequence(), sequence);
        Ok(in_flight)
    })
}

/// Runs frames of a 5 ms kernel. `frame` calls its argument while the CUDA end holds the frame.
fn assert_stays_close(
    rig: &Rig,
    depth: usize,
    mut frame: impl FnMut(&mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error>,
) -> Result<()> {
    let most_ahead = 12.max(3 * depth);
    let mut events = Vec::new();
    for number in 0..3 * most_ahead {
        frame(&mut || {
            rig.kernels.sleep(&rig.stream, 5000)?;
            events.push(rig.stream.record_event(None)?);
            Ok(())
        })?;
        if let Some(old) = number.checked_sub(most_ahead) {
            assert!(has_finished(&events[old]), "frame {number} is queued, and {old} still runs");
        }
    }
    Ok(())
}

fn fifo_consumer_stays_close_to_the_gpu(rig: &Rig) -> Result<()> {
    for depth in [3, 6] {
        let slots = buffers(rig, depth, 4)?;
        let (mut gl_end, mut cuda_end) = rig.interop.create_ring(ToCuda, Delivery::Fifo, slots)?;
        assert_stays_close(rig, depth, |work| {
            gl_end.acquire()?.publish(())?;
            let frame = cuda_end.receive(&rig.stream)?;
            work()?;
            frame.release()
        })?;
    }
    Ok(())
}

fn fifo_producer_stays_close_to_the_gpu(rig: &Rig) -> Result<()> {
    for depth in [3, 6] {
        let slots = buffers(rig, depth, 4)?;
        let (mut gl_end, mut cuda_end) = rig.interop.create_ring(ToGl, Delivery::Fifo, slots)?;
        assert_stays_close(rig, depth, |work| {
            let slot = cuda_end.acquire(&rig.stream)?;
            work()?;
            slot.publish(())?;
            gl_end.receive().map(drop)
        })?;
    }
    Ok(())
}
