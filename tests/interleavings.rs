//! The ring's cross-thread logic under shuttle, which picks the interleavings. The library's own
//! two files are compiled here against shuttle's lock, with a GPU that finishes when it likes.

#![cfg(unix)]

#[allow(dead_code)]
#[path = "../crates/gl-cuda/src/ring/channel.rs"]
mod channel;
#[allow(dead_code)]
#[path = "../crates/gl-cuda/src/ring/schedule.rs"]
mod schedule;

use channel::{Channel, End, Stop, Want};
use schedule::{Blocked, Place, Rules, Schedule, Ticket};
use shuttle::{rand::Rng, thread::yield_now};
use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

/// parking_lot's interface, on shuttle's lock.
struct Mutex<T>(shuttle::sync::Mutex<T>);
struct Guard<'a, T>(Option<shuttle::sync::MutexGuard<'a, T>>, &'a Mutex<T>);
struct Condvar(shuttle::sync::Condvar);

impl<T> Mutex<T> {
    fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    fn lock(&self) -> Guard<'_, T> {
        Guard(self.0.lock().ok(), self)
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl Condvar {
    fn new() -> Self {
        Self(shuttle::sync::Condvar::new())
    }

    fn notify_all(&self) {
        self.0.notify_all();
    }

    /// A lost wake-up leaves this waiting, which shuttle reports as a deadlock.
    fn wait<T>(&self, guard: &mut Guard<T>) {
        guard.0 = self.0.wait(guard.0.take().unwrap()).ok();
    }

    fn wait_for<T>(&self, guard: &mut Guard<T>, _: Duration) -> bool {
        guard.0 = None;
        yield_now();
        *guard = guard.1.lock();
        true
    }
}

#[derive(Default)]
struct Frame {
    content: u64,
    polls_left: u32,
}

impl schedule::Payload for Frame {
    fn is_finished(&mut self) -> bool {
        self.polls_left = self.polls_left.saturating_sub(1);
        self.polls_left == 0
    }
}

const FRAMES: u64 = 6;

fn take(channel: &Channel<Frame>, end: End, want: Want) -> Result<Ticket<Frame>, Stop> {
    let mut ticket = channel.wait(end, None, |state| state.take(end, want, |_| true))?;
    if end == End::Cuda {
        ticket.payload.polls_left = shuttle::rand::thread_rng().gen_range(0..5);
    } else {
        assert!(
            !channel.rules.latest || ticket.payload.polls_left == 0,
            "GL would wait for a kernel"
        );
    }
    Ok(ticket)
}

fn publish(channel: &Channel<Frame>, end: End, content: u64) {
    let mut ticket = take(channel, end, Want::Slot).unwrap();
    ticket.payload.content = content;
    assert_eq!(channel.update(|state| state.schedule.publish(ticket)), content);
}

/// Takes one frame, checks that it is whole and in order, and passes its slot on to `place`.
fn receive(
    channel: &Channel<Frame>,
    end: End,
    place: Place,
    seen: &mut Vec<u64>,
) -> Result<(), Stop> {
    let ticket = take(channel, end, Want::Frame)?;
    assert!(ticket.payload.content == ticket.sequence && seen.last() < Some(&ticket.sequence));
    seen.push(ticket.sequence);
    channel.update(|state| state.schedule.put(ticket, place));
    Ok(())
}

fn ring(rules: Rules, depth: u64) {
    let channel = Arc::new(Channel::new(rules));
    let slots = |first: u64| (first..first + depth).map(|id| (id, Frame::default()));
    channel.update(|state| state.schedule.replace(slots(0)));
    let (producer, consumer) =
        if rules.cuda_produces { (End::Cuda, End::Gl) } else { (End::Gl, End::Cuda) };
    let theirs = channel.clone();
    let other = shuttle::thread::spawn(move || {
        let (mut seen, place) =
            (Vec::new(), if rules.round_trip { Place::Returned } else { Place::Free });
        while receive(&theirs, consumer, place, &mut seen) != Err(Stop::Disconnected) {}
        seen
    });
    let (in_flight, mut back) =
        (|| channel.look(|state| state.schedule.in_flight()) as u64, Vec::new());
    for frame in 0..FRAMES {
        if frame == 3 {
            channel.update(|state| state.schedule.replace(slots(depth)));
        }
        publish(&channel, producer, frame);
        while rules.round_trip && in_flight() >= if frame + 1 == FRAMES { 1 } else { depth } {
            receive(&channel, End::Gl, Place::Free, &mut back).unwrap();
        }
    }
    channel.close(producer);
    let consumed = other.join().unwrap();
    let (seen, dropped) = (
        if rules.round_trip { back } else { consumed },
        channel.look(|state| state.schedule.dropped),
    );
    assert_eq!((seen.len() as u64 + dropped, seen.last()), (FRAMES, Some(&(FRAMES - 1))));
    assert!(rules.latest || dropped == 0);
}

#[test]
fn no_interleaving_loses_a_wake_up_or_a_frame() {
    for (cuda_produces, round_trip) in [(true, false), (false, false), (false, true)] {
        for (latest, depth) in [(false, 1), (false, 3), (true, 3), (true, 4)] {
            shuttle::check_random_with_seed(
                move || ring(Rules { latest, cuda_produces, round_trip }, depth),
                1,
                2000,
            );
        }
    }
}

fn latest(cuda_produces: bool, depth: u64) -> Schedule<Frame> {
    let mut schedule = Schedule::new(Rules { latest: true, cuda_produces, round_trip: false });
    schedule.replace((0..depth).map(|id| (id, Frame::default())));
    schedule
}

/// Publishes up to `count` frames that finish after so many polls, and returns how many it could.
fn publish_until_blocked(schedule: &mut Schedule<Frame>, count: usize, polls_left: u32) -> usize {
    let publish = |_| {
        let mut ticket = schedule.acquire().ok()?;
        ticket.payload.polls_left = polls_left;
        Some(schedule.publish(ticket))
    };
    (0..count).map_while(publish).count()
}

#[test]
fn cuda_runs_more_than_two_frames_ahead_only_after_quick_ones() {
    for depth in 3..=5 {
        assert_eq!(publish_until_blocked(&mut latest(true, depth), 100, u32::MAX), 2);
        let ahead_after = |quick| {
            let mut schedule = latest(true, depth);
            assert_eq!(publish_until_blocked(&mut schedule, quick, 0), quick);
            let ahead = publish_until_blocked(&mut schedule, 100, u32::MAX);
            assert_eq!(schedule.acquire().err(), Some(Blocked::Gpu));
            ahead
        };
        let most = (0..1000).map(ahead_after).max().unwrap();
        assert!((3..=32).contains(&most), "{most} frames ahead");
    }
}

#[test]
fn cuda_gets_gls_newest_frame_while_its_copy_is_still_queued() {
    let mut schedule = latest(false, 3);
    assert_eq!(publish_until_blocked(&mut schedule, 10, u32::MAX), 10);
    assert_eq!(schedule.receive_on_cuda(|_| true).map(|ticket| ticket.sequence), Ok(9));
}

/// Many quick steps and then a slow one, over and over. GL nearly always looks during a slow one.
#[test]
fn slow_frames_among_quick_ones_do_not_starve_gl() {
    for (depth, quick) in (3..=5).flat_map(|depth| (40..60).map(move |quick| (depth, quick))) {
        let (mut schedule, mut shown) = (latest(true, depth), None);
        let mut round = || {
            schedule.queued().for_each(|(_, frame)| frame.polls_left = 0);
            publish_until_blocked(&mut schedule, quick, 0);
            publish_until_blocked(&mut schedule, 100, u32::MAX);
            let Ok(frame) = schedule.receive_on_gl() else { return false };
            shown.replace(frame).into_iter().for_each(|old| schedule.put(old, Place::Free));
            true
        };
        let got = [(); 6].map(|()| round());
        assert!(!got.windows(2).any(|pair| pair == [false; 2]), "depth {depth}: {got:?}");
    }
}
