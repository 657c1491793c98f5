//! The ring's promises, one at a time. `stress` has them all at once.

use gl_cuda::{
    Buffer, BufferOptions, Layout, ReadOnly, Region, Transport, WriteDiscard, bytemuck,
    format::R32Ui,
    ring::{
        CudaEnd, Delivery, Direction, Ends, GlEnd, GlFrame, GlProduces, GlReceives, RoundTrip,
        ToCuda, ToGl,
    },
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Test, assert_error, gl_objects::Level, observe, on, pattern, simulator,
};
use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[
    on!(each, fifo_to_gl_delivers_every_frame_with_its_value),
    on!(each, round_trip_of_depth_n_is_n_minus_1_frames_late),
    on!(each, gl_keeps_its_frame_until_the_next),
    on!(each, waits_that_could_never_end_are_errors),
    on!(each, unpublished_and_forgotten_slots_come_back),
    on!(each, latest_gives_the_newest_and_counts_the_rest),
    on!([Shared, Registered], latest_never_waits_for_a_slow_kernel),
    on!([Shared], latest_signals_only_for_the_frame_that_is_taken),
    on!(each, resize_loses_no_frame),
    on!(each, dropped_end_gives_its_frames_and_then_an_error),
    on!(each, blocked_end_wakes_when_the_other_drops),
    on!(each, cuda_end_can_move_to_a_thread_after_use),
    on!([Shared, Staged], slot_follows_its_last_work_on_any_stream),
    on!(each, drain_waits_for_the_consumer_and_the_waker_is_called),
    on!(default, slot_mixes_kinds_and_transports_on_a_worker),
    on!([Registered], one_thread_pays_one_map_for_each_frame),
    on!(each, steady_state_frame_allocates_nothing),
];

const WORDS: usize = 100;

pub fn buffers(rig: &Rig, depth: usize, words: usize) -> gl_cuda::Result<Vec<Buffer<u32>>> {
    (0..depth).map(|_| rig.interop.create_buffer(words)).collect()
}

fn ring<D: Direction>(
    rig: &Rig,
    direction: D,
    delivery: Delivery,
    depth: usize,
) -> gl_cuda::Result<Ends<D, Buffer<u32>, u32>> {
    rig.interop.create_ring(direction, delivery, buffers(rig, depth, WORDS)?)
}

fn cuda_publishes(
    rig: &Rig,
    end: &mut CudaEnd<ToGl, Buffer<u32>, u32>,
    seed: u32,
) -> gl_cuda::Result<u64> {
    let mut slot = end.acquire(&rig.stream)?;
    rig.kernels.fill(&rig.stream, &mut slot.get(), seed)?;
    slot.publish(seed)
}

fn gl_publishes<D: GlProduces>(
    rig: &Rig,
    end: &mut GlEnd<D, Buffer<u32>, u32>,
    seed: u32,
) -> gl_cuda::Result<u64> {
    let slot = end.acquire()?;
    rig.write_buffer(slot.name(), &pattern::words(slot.len(), seed));
    slot.publish(seed)
}

#[track_caller]
fn assert_holds(rig: &Rig, frame: &GlFrame<impl GlReceives, Buffer<u32>, u32>, seed: u32) {
    assert_eq!(
        (*frame.value(), rig.read_buffer::<u32>(frame.name())),
        (seed, pattern::words(frame.len(), seed))
    );
}

fn fifo_to_gl_delivers_every_frame_with_its_value(rig: &Rig) -> Result<()> {
    for depth in 1..=4 {
        let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Fifo, depth)?;
        for first in [0, depth as u32, 2 * depth as u32] {
            for frame in first..first + depth as u32 {
                assert_eq!(cuda_publishes(rig, &mut cuda_end, frame * 10)?, u64::from(frame));
            }
            assert!(cuda_end.try_acquire(&rig.stream)?.is_none() && gl_end.in_flight() == depth);
            for expected in first..first + depth as u32 {
                let frame = gl_end.receive()?;
                assert_holds(rig, &frame, expected * 10);
                assert_eq!(frame.sequence(), u64::from(expected));
            }
            gl_end.release()?;
        }
        assert_eq!(gl_end.dropped(), 0);
    }
    Ok(())
}

fn round_trip_of_depth_n_is_n_minus_1_frames_late(rig: &Rig) -> Result<()> {
    for depth in 1..=4 {
        let (mut gl_end, mut cuda_end) = ring(rig, RoundTrip, Delivery::Fifo, depth)?;
        for frame in 0..10 {
            gl_publishes(rig, &mut gl_end, frame)?;
            let mut received = cuda_end.receive(&rig.stream)?;
            rig.kernels.add(&rig.stream, &mut received.get(), 1000)?;
            *received.value_mut() += 1000;
            received.release()?;
            if gl_end.in_flight() == gl_end.depth() {
                assert_holds(rig, &gl_end.receive()?, 1000 + frame - (depth as u32 - 1));
            }
        }
        assert_eq!(gl_end.in_flight(), depth - 1);
        (11 - depth as u32..10).try_for_each(|frame| {
            gl_end.receive().map(|it| assert_holds(rig, &it, 1000 + frame))
        })?;
    }
    Ok(())
}

fn gl_keeps_its_frame_until_the_next(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Fifo, 2)?;
    assert!(gl_end.current().is_none() && gl_end.try_receive()?.is_none());
    cuda_publishes(rig, &mut cuda_end, 1)?;
    gl_end.receive()?;
    let start = Instant::now();
    assert!(
        gl_end.receive_timeout(Duration::from_millis(20))?.is_none()
            && start.elapsed() >= Duration::from_millis(20)
    );
    cuda_publishes(rig, &mut cuda_end, 2)?;
    assert!(cuda_end.acquire_timeout(&rig.stream, Duration::from_millis(1))?.is_none());
    assert_holds(rig, &gl_end.current().unwrap(), 1);
    assert!(gl_end.current().unwrap().age() >= Duration::from_millis(20));
    assert_holds(rig, &gl_end.receive_timeout(Duration::MAX)?.unwrap(), 2);
    Ok(())
}

fn waits_that_could_never_end_are_errors(rig: &Rig) -> Result<()> {
    assert_error!(ring(rig, ToGl, Delivery::Fifo, 0), InvalidRing, "at least one");
    assert_error!(ring(rig, ToGl, Delivery::Latest, 2), InvalidRing, "three slots");
    let (mut gl_end, mut cuda_end) = ring(rig, RoundTrip, Delivery::Fifo, 1)?;
    assert_error!(gl_end.receive(), InvalidRing, "publish one");
    assert_error!(cuda_end.receive(&rig.stream), WouldDeadlock);
    gl_publishes(rig, &mut gl_end, 1)?;
    assert_error!(gl_end.acquire(), InvalidRing, "must receive");
    assert_error!(gl_end.receive(), WouldDeadlock);
    cuda_end.receive(&rig.stream)?.release()?;
    assert_holds(rig, &gl_end.receive()?, 1);
    Ok(())
}

fn unpublished_and_forgotten_slots_come_back(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Fifo, 1)?;
    drop(cuda_end.acquire(&rig.stream)?);
    std::mem::forget(cuda_end.acquire(&rig.stream)?);
    assert_eq!(cuda_publishes(rig, &mut cuda_end, 5)?, 0);
    assert_holds(rig, &gl_end.receive()?, 5);
    gl_end.release()?;
    std::mem::forget(cuda_end.acquire(&rig.stream)?);

    let (mut gl_end, mut cuda_end) = ring(rig, ToCuda, Delivery::Fifo, 1)?;
    let _ = gl_end.acquire()?;
    assert_eq!(gl_publishes(rig, &mut gl_end, 6)?, 0);
    std::mem::forget(cuda_end.receive(&rig.stream)?);
    assert!(cuda_end.try_receive(&rig.stream)?.is_none());
    gl_publishes(rig, &mut gl_end, 7)?;
    assert_eq!(cuda_end.receive(&rig.stream)?.get().read()?, pattern::words(WORDS, 7));
    Ok(())
}

fn latest_gives_the_newest_and_counts_the_rest(rig: &Rig) -> Result<()> {
    for depth in 3..=5 {
        let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Latest, depth)?;
        for round in 1..=3 {
            (round * 10 - 9..=round * 10)
                .try_for_each(|seed| cuda_publishes(rig, &mut cuda_end, seed).map(drop))?;
            rig.stream.synchronize()?;
            assert_holds(rig, &gl_end.try_receive()?.unwrap(), round * 10);
            assert!(gl_end.try_receive()?.is_none());
            assert_eq!((gl_end.dropped(), cuda_end.in_flight()), (u64::from(round) * 9, 0));
        }
        let (mut gl_end, mut cuda_end) = ring(rig, ToCuda, Delivery::Latest, depth)?;
        for round in 1..=3 {
            (round * 10 - 9..=round * 10)
                .try_for_each(|seed| gl_publishes(rig, &mut gl_end, seed).map(drop))?;
            assert_eq!(
                cuda_end.receive(&rig.stream)?.get().read()?,
                pattern::words(WORDS, round * 10)
            );
            assert_eq!(cuda_end.dropped(), u64::from(round) * 9);
        }
    }
    Ok(())
}

fn latest_never_waits_for_a_slow_kernel(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Latest, 4)?;
    cuda_publishes(rig, &mut cuda_end, 1)?;
    rig.stream.synchronize()?;
    assert_holds(rig, &gl_end.receive()?, 1);
    rig.kernels.sleep(&rig.stream, 1_000_000)?;
    cuda_publishes(rig, &mut cuda_end, 2)?;
    cuda_publishes(rig, &mut cuda_end, 3)?;
    assert!(cuda_end.try_acquire(&rig.stream)?.is_none(), "it is two frames ahead of the GPU");
    assert!(
        gl_end.try_receive()?.is_none() && gl_end.try_receive()?.is_none(),
        "no new frame has finished"
    );
    assert_holds(rig, &gl_end.current().unwrap(), 1);
    assert!(gl_end.receive()?.sequence() >= 1);
    Ok(())
}

fn latest_signals_only_for_the_frame_that_is_taken(rig: &Rig) -> Result<()> {
    simulator::require()?;
    let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Latest, 3)?;
    let before = simulator::control("signals", 0);
    (0..50).try_for_each(|seed| cuda_publishes(rig, &mut cuda_end, seed).map(drop))?;
    gl_end.receive()?;
    assert_eq!(simulator::control("signals", 0), before + 1);
    Ok(())
}

fn resize_loses_no_frame(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Fifo, 3)?;
    cuda_publishes(rig, &mut cuda_end, 1)?;
    let mut held = cuda_end.acquire(&rig.stream)?;
    assert_error!(gl_end.replace_slots([]), InvalidRing);
    gl_end.replace_slots(buffers(rig, 2, 7)?)?;
    rig.kernels.fill(&rig.stream, &mut held.get(), 2)?;
    held.publish(2)?;
    cuda_publishes(rig, &mut cuda_end, 3)?;
    for (seed, words) in [(1, WORDS), (2, WORDS), (3, 7)] {
        let frame = gl_end.receive()?;
        assert_holds(rig, &frame, seed);
        assert_eq!(frame.len(), words);
    }
    rig.finish()?;
    gl_end.try_receive()?;
    assert_eq!((gl_end.depth(), rig.interop.registry().len()), (2, 2));

    // A slot in hand can also be resized by itself.
    gl_end.current().unwrap().resize(9)?;
    gl_end.release()?;
    (4..6).try_for_each(|seed| cuda_publishes(rig, &mut cuda_end, seed).map(drop))?;
    assert_eq!([gl_end.receive()?.len(), gl_end.receive()?.len()], [7, 9]);
    assert_holds(rig, &gl_end.current().unwrap(), 5);
    Ok(())
}

fn dropped_end_gives_its_frames_and_then_an_error(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Fifo, 3)?;
    cuda_publishes(rig, &mut cuda_end, 1)?;
    drop(cuda_end);
    assert_holds(rig, &gl_end.receive()?, 1);
    assert_error!(gl_end.try_receive(), Disconnected);
    assert_holds(rig, &gl_end.current().unwrap(), 1);

    let (mut gl_end, mut cuda_end) = ring(rig, ToCuda, Delivery::Fifo, 3)?;
    assert!(cuda_end.try_receive(&rig.stream)?.is_none());
    (1..3).try_for_each(|seed| gl_publishes(rig, &mut gl_end, seed).map(drop))?;
    let mut first = cuda_end.receive(&rig.stream)?;
    drop(gl_end);
    assert_eq!(first.get().read()?, pattern::words(WORDS, 1));
    first.release()?;
    assert_eq!(cuda_end.receive(&rig.stream)?.get().read()?, pattern::words(WORDS, 2));
    assert_error!(cuda_end.receive(&rig.stream), Disconnected);
    Ok(())
}

fn blocked_end_wakes_when_the_other_drops(rig: &Rig) -> Result<()> {
    let pause = || thread::sleep(Duration::from_millis(30));
    let (gl_end, mut cuda_end) = ring(rig, ToCuda, Delivery::Fifo, 2)?;
    let stream = rig.stream.clone();
    let worker = thread::spawn(move || cuda_end.receive(&stream).map(drop));
    pause();
    drop(gl_end);
    assert_error!(worker.join().unwrap(), Disconnected);

    let (mut gl_end, cuda_end) = ring(rig, ToGl, Delivery::Latest, 3)?;
    let worker = thread::spawn(move || drop((pause(), cuda_end)));
    assert_error!(gl_end.receive(), Disconnected);
    worker.join().unwrap();
    Ok(())
}

fn cuda_end_can_move_to_a_thread_after_use(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) = ring(rig, ToCuda, Delivery::Fifo, 2)?;
    let stream = rig.stream.clone();
    gl_publishes(rig, &mut gl_end, 1)?;
    cuda_end.receive(&stream)?.release()?;
    gl_publishes(rig, &mut gl_end, 2)?;
    let worker = thread::spawn(move || {
        (0..3).map(|_| cuda_end.receive(&stream)?.get().read()).collect::<gl_cuda::Result<Vec<_>>>()
    });
    (3..5).try_for_each(|seed| gl_publishes(rig, &mut gl_end, seed).map(drop))?;
    assert_eq!(worker.join().unwrap()?, [2, 3, 4].map(|seed| pattern::words(WORDS, seed)));
    Ok(())
}

/// The second kernel builds on the first, whose slot was dropped, to show the order between them.
fn slot_follows_its_last_work_on_any_stream(rig: &Rig) -> Result<()> {
    let (cuda, kernels) = (rig.interop.cuda(), &rig.kernels);
    let per_thread = cuda.per_thread_stream();
    for [first, second] in
        [[cuda.new_stream()?, cuda.new_stream()?], [per_thread.clone(), per_thread]]
    {
        let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Fifo, 1)?;
        let mut abandoned = cuda_end.acquire(&first)?;
        kernels.sleep(&first, 20_000)?;
        kernels.fill(&first, &mut abandoned.get(), 1)?;
        drop(abandoned);
        let publish = || -> Result<u64> {
            let mut slot = cuda_end.try_acquire(&second)?.unwrap();
            kernels.add(&second, &mut slot.get(), 4)?;
            Ok(slot.publish(5)?)
        };
        thread::scope(|scope| scope.spawn(publish).join().unwrap())?;
        assert_holds(rig, &gl_end.receive()?, 5);
    }
    Ok(())
}

fn drain_waits_for_the_consumer_and_the_waker_is_called(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) = ring(rig, ToGl, Delivery::Fifo, 4)?;
    let stream = rig.stream.clone();
    let (wake, woken) = mpsc::channel();
    cuda_end.set_waker(move || _ = wake.send(()));
    let worker = thread::spawn(move || {
        (0..3).try_for_each(|seed| cuda_end.acquire(&stream)?.publish(seed).map(drop))?;
        cuda_end.drain().map(|()| cuda_end.in_flight())
    });
    for seed in 0..3 {
        woken.recv()?;
        assert!(!worker.is_finished());
        assert_eq!(*gl_end.try_receive()?.unwrap().value(), seed);
    }
    assert_eq!(worker.join().unwrap()?, 0);
    assert_eq!(woken.iter().count(), 1, "dropping the end wakes too");
    Ok(())
}

fn slot_mixes_kinds_and_transports_on_a_worker(rig: &Rig) -> Result<()> {
    let slot = |_| {
        let input = rig.interop.adopt_texture::<Tex2d, R32Ui>(
            rig.new_image(Some(gl_cuda::Target::Tex2d), R32Ui.into(), [10, 10], 1).name,
        )?;
        let output = |&transport| {
            rig.interop.create_buffer_with::<u32>(WORDS, BufferOptions::new().transport(transport))
        };
        Ok((
            ReadOnly(input),
            WriteDiscard(Transport::ALL.iter().map(output).collect::<gl_cuda::Result<Vec<_>>>()?),
        ))
    };
    let (mut gl_end, mut cuda_end) = rig.interop.create_ring(
        RoundTrip,
        Delivery::Fifo,
        (0..2).map(slot).collect::<Result<Vec<_>>>()?,
    )?;
    let worker = thread::spawn(move || -> gl_cuda::Result<()> {
        let stream = cuda_end.cuda().per_thread_stream();
        loop {
            let mut frame = cuda_end.receive(&stream)?;
            let (input, mut outputs) = frame.get();
            outputs.try_for_each(|mut output| {
                input.copy_to(Region::ALL, &mut output, Layout::PACKED)
            })?;
        }
    });
    for seed in 0..8 {
        let slot = gl_end.acquire()?;
        rig.write_image(
            Level::flat(slot.0.name(), R32Ui.into(), [10, 10]),
            bytemuck::cast_slice(&pattern::words(WORDS, seed)),
        );
        slot.publish(seed)?;
        if gl_end.in_flight() == 2 {
            let frame = gl_end.receive()?;
            frame.1.iter().for_each(|it| {
                assert_eq!(
                    rig.read_buffer::<u32>(it.name()),
                    pattern::words(WORDS, seed - 1),
                    "{it:?}"
                )
            });
        }
    }
    drop(gl_end);
    assert_error!(worker.join().unwrap(), Disconnected);
    Ok(())
}

fn one_thread_pays_one_map_for_each_frame(rig: &Rig) -> Result<()> {
    simulator::require()?;
    let (mut gl_end, mut cuda_end) = ring(rig, RoundTrip, Delivery::Fifo, 1)?;
    let mut frame = |seed| -> Result<i64> {
        gl_publishes(rig, &mut gl_end, seed)?;
        cuda_end.receive(&rig.stream)?.release()?;
        assert_holds(rig, &gl_end.receive()?, seed);
        Ok(simulator::control("maps", 0))
    };
    let first = frame(0)?;
    assert_eq!([frame(1)?, frame(2)?], [first + 1, first + 2]);
    Ok(())
}

fn steady_state_frame_allocates_nothing(rig: &Rig) -> Result<()> {
    let mut round_trip = ring(rig, RoundTrip, Delivery::Fifo, 3)?;
    let mut latest = ring(rig, ToGl, Delivery::Latest, 3)?;
    let mut frame = |seed| -> Result<()> {
        round_trip.0.acquire()?.publish(seed)?;
        assert_eq!(round_trip.1.receive(&rig.stream)?.get().len(), WORDS);
        if round_trip.0.in_flight() == 3 {
            round_trip.0.receive()?;
        }
        latest.1.acquire(&rig.stream)?.publish(seed)?;
        Ok(latest.0.receive().map(drop)?)
    };
    (0..30).try_for_each(&mut frame)?;
    let before = observe::allocations();
    (30..100).try_for_each(&mut frame)?;
    assert_eq!(observe::allocations(), before);
    Ok(())
}
