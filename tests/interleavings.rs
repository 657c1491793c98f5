//! The ring's cross-thread logic under shuttle, which picks the interleavings. The library's own
//! files are compiled here against shuttle's lock, with a GPU that finishes when it likes.

#![cfg(unix)]

#[allow(dead_code)]
#[path = "../crates/gl-cuda/src/types/deadline.rs"]
mod deadline;
#[allow(dead_code)]
#[path = "../crates/gl-cuda/src/ring_core/monitor.rs"]
mod monitor;
#[allow(dead_code)]
#[path = "../crates/gl-cuda/src/ring_core/schedule/mod.rs"]
mod schedule;

use deadline::{Deadline, POLL_PERIOD};
use gl_cuda::Result;
use monitor::{End, Monitor, Stop, Want};
use schedule::{Delivery, Flow, Rules, SlotState, Ticket};
use shuttle::{rand::Rng, thread::yield_now};
use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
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
    polls_left: Arc<AtomicU32>,
}

impl monitor::Polled for Frame {
    type Work = Arc<AtomicU32>;

    fn work(&self) -> Self::Work {
        self.polls_left.clone()
    }

    fn is_finished(polls_left: &Self::Work) -> bool {
        let left = polls_left.load(Ordering::Relaxed).saturating_sub(1);
        polls_left.store(left, Ordering::Relaxed);
        // The slot may change hands before this answer is reported.
        yield_now();
        left == 0
    }
}

const FRAMES: u64 = 6;

fn take(monitor: &Monitor<Frame>, end: End, want: Want) -> Result<Ticket<Frame>, Stop> {
    let ticket = monitor.wait(end, Deadline::NEVER, |state| state.take(end, want, |_| true))?;
    if end == End::Cuda {
        ticket
            .payload
            .polls_left
            .store(shuttle::rand::thread_rng().gen_range(0..5), Ordering::Relaxed);
    } else {
        assert!(
            !monitor.rules.is_latest() || ticket.payload.polls_left.load(Ordering::Relaxed) == 0,
            "GL would wait for a kernel"
        );
    }
    Ok(ticket)
}

fn publish(monitor: &Monitor<Frame>, end: End, content: u64) {
    let mut ticket = take(monitor, end, Want::Slot).unwrap();
    ticket.payload.content = content;
    assert_eq!(monitor.update(|state| state.schedule.publish(ticket, Instant::now())), content);
}

/// Takes one frame, checks that it is whole and in order, and passes its slot on to `place`.
fn receive(
    monitor: &Monitor<Frame>,
    end: End,
    place: SlotState,
    seen: &mut Vec<u64>,
) -> Result<(), Stop> {
    let ticket = take(monitor, end, Want::Frame)?;
    assert!(ticket.payload.content == ticket.sequence && seen.last() < Some(&ticket.sequence));
    seen.push(ticket.sequence);
    monitor.update(|state| state.schedule.put(ticket, place));
    Ok(())
}

fn ring(rules: Rules, depth: u64) {
    let monitor = Arc::new(Monitor::new(rules));
    let slots = |first: u64| (first..first + depth).map(|id| (id, Frame::default())).collect();
    monitor.update(|state| state.schedule.replace(slots(0), Instant::now()));
    let (producer, consumer) =
        if rules.cuda_produces() { (End::Cuda, End::Gl) } else { (End::Gl, End::Cuda) };
    let theirs = monitor.clone();
    let other = shuttle::thread::spawn(move || {
        let mut seen = Vec::new();
        let place = if rules.is_round_trip() { SlotState::Returned } else { SlotState::Free };
        while receive(&theirs, consumer, place, &mut seen) != Err(Stop::Disconnected) {}
        seen
    });
    let in_flight = || monitor.in_flight() as u64;
    let mut back = Vec::new();
    for frame in 0..FRAMES {
        if frame == 3 {
            monitor.update(|state| state.schedule.replace(slots(depth), Instant::now()));
        }
        publish(&monitor, producer, frame);
        while rules.is_round_trip() && in_flight() >= if frame + 1 == FRAMES { 1 } else { depth } {
            receive(&monitor, End::Gl, SlotState::Free, &mut back).unwrap();
        }
    }
    monitor.close(producer);
    let consumed = other.join().unwrap();
    let (seen, dropped) = (if rules.is_round_trip() { back } else { consumed }, monitor.dropped());
    assert_eq!((seen.len() as u64 + dropped, seen.last()), (FRAMES, Some(&(FRAMES - 1))));
    assert!(rules.is_latest() || dropped == 0);
}

#[test]
fn no_interleaving_loses_a_wake_up_or_a_frame() {
    use Delivery::{Fifo, Latest};
    for flow in [Flow::ToGl, Flow::ToCuda, Flow::RoundTrip] {
        for (delivery, depth) in [(Fifo, 1), (Fifo, 3), (Latest, 3), (Latest, 4)] {
            shuttle::check_random_with_seed(move || ring(Rules { flow, delivery }, depth), 1, 2000);
        }
    }
}
