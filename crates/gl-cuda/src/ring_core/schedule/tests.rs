//! The schedule with a clock and a GPU that move only when the test says so.

use super::{BURST_STEP, Blocked, Delivery, Flow, Rules, Schedule, SlotState, latest::YOUNG};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

const QUICK_FRAME: Duration = Duration::from_micros(4);
const SLOW_FRAME: Duration = Duration::from_millis(5);

struct Ring {
    schedule: Schedule<()>,
    now: Instant,
    next_id: u64,
}

impl Ring {
    fn new(flow: Flow, delivery: Delivery, depth: u64) -> Self {
        let schedule = Schedule::new(Rules { flow, delivery });
        let mut ring = Self { schedule, now: Instant::now(), next_id: 0 };
        ring.replace(depth);
        ring
    }

    fn replace(&mut self, depth: u64) {
        let ids = self.next_id..self.next_id + depth;
        self.next_id = ids.end;
        self.schedule.replace(ids.map(|id| (id, ())).collect(), self.now);
    }

    fn publish(&mut self) -> Result<u64, Blocked> {
        let ticket = self.schedule.acquire(self.now)?;
        Ok(self.schedule.publish(ticket, self.now))
    }

    /// Publishes while the GPU finishes nothing, and returns how many frames that was.
    fn publish_until_blocked(&mut self) -> usize {
        (0..1000).map_while(|_| self.publish().ok()).count()
    }

    /// Publishes `count` frames, and waits for the GPU whenever the schedule says so.
    fn produce(&mut self, count: usize, frame_time: Duration) {
        for _ in 0..count {
            while self.publish() == Err(Blocked::Gpu) {
                let (turn, ()) = self.schedule.unfinished(0).expect("something to wait for");
                self.now += frame_time;
                self.schedule.report_awaited(turn, self.now);
            }
        }
    }

    /// Publishes frames that take the host `launch_time` and the GPU `frame_time`, and returns for
    /// each when it was published and when the GPU finished it.
    fn produce_timed(&mut self, launch_time: Duration, frame_time: Duration) -> Vec<[Instant; 2]> {
        let mut frames: Vec<[Instant; 2]> = Vec::new();
        let mut finish_by_turn = HashMap::new();
        let mut gpu_idle_at = self.now;
        for frame in 0..500 {
            // This stands in for `BurstGauge`, which needs a driver.
            if frame % BURST_STEP == 0
                && let Some(&[published, finished]) = frames.iter().nth_back(BURST_STEP - 1)
                && finished <= self.now
            {
                self.schedule.report_keeping_up(self.now - published);
            }
            self.now += launch_time;
            while self.publish() == Err(Blocked::Gpu) {
                let (turn, ()) = self.schedule.unfinished(0).expect("something to wait for");
                self.now = self.now.max(finish_by_turn[&turn]);
                self.schedule.report_awaited(turn, self.now);
            }
            gpu_idle_at = gpu_idle_at.max(self.now) + frame_time;
            finish_by_turn.insert(self.schedule.last_turn(), gpu_idle_at);
            frames.push([self.now, gpu_idle_at]);
        }
        frames
    }

    fn finish_all(&mut self) {
        while let Some((turn, ())) = self.schedule.unfinished(0) {
            self.schedule.report_finished(turn);
        }
    }

    /// GL receives a frame, and gives its slot straight back.
    fn show(&mut self) -> Result<u64, Blocked> {
        let ticket = self.schedule.receive_on_gl(self.now)?;
        let sequence = ticket.sequence;
        self.schedule.put(ticket, SlotState::Free);
        Ok(sequence)
    }
}

#[test]
fn fifo_delivers_every_frame_in_order_and_blocks_when_full() {
    let mut ring = Ring::new(Flow::ToGl, Delivery::Fifo, 3);
    assert_eq!(ring.publish_until_blocked(), 3);
    assert_eq!(ring.publish(), Err(Blocked::OtherEnd));
    assert_eq!([(); 4].map(|()| ring.show()), [Ok(0), Ok(1), Ok(2), Err(Blocked::OtherEnd)]);
    assert_eq!(ring.schedule.dropped(), 0);
}

#[test]
fn replacing_slots_keeps_at_most_twice_the_depth_in_flight() {
    let mut ring = Ring::new(Flow::ToGl, Delivery::Fifo, 3);
    for frame in 0..100 {
        ring.publish_until_blocked();
        assert!(ring.schedule.in_flight() <= 6);
        assert_eq!(ring.show(), Ok(frame));
        ring.replace(3);
    }
}

#[test]
fn retired_slot_leaves_only_when_it_is_free_and_idle() {
    let mut ring = Ring::new(Flow::ToGl, Delivery::Fifo, 1);
    assert_eq!(ring.publish(), Ok(0));
    ring.replace(2);
    assert_eq!(ring.schedule.take_retired(), None);
    assert_eq!(ring.show(), Ok(0));
    assert_eq!(ring.schedule.take_retired(), None);
    ring.finish_all();
    assert_eq!(ring.schedule.take_retired(), Some((0, ())));
    assert_eq!(ring.schedule.depth(), 2);
}

#[test]
fn latest_gives_gl_the_newest_finished_frame() {
    let mut ring = Ring::new(Flow::ToGl, Delivery::Latest, 4);
    assert_eq!(ring.publish_until_blocked(), 2);
    assert_eq!(ring.show(), Err(Blocked::Gpu));
    ring.finish_all();
    assert_eq!(ring.publish(), Ok(2));
    assert_eq!(ring.show(), Ok(1));
    assert_eq!(ring.schedule.dropped(), 1);
}

#[test]
fn report_of_earlier_work_does_not_finish_a_slots_next_frame() {
    let mut ring = Ring::new(Flow::ToGl, Delivery::Fifo, 1);
    assert_eq!(ring.publish(), Ok(0));
    let (old_turn, ()) = ring.schedule.unfinished(0).expect("a busy slot");
    assert_eq!(ring.show(), Ok(0));
    assert_eq!(ring.publish(), Ok(1));
    assert_eq!(ring.schedule.report_finished(old_turn), None);
    assert!(ring.schedule.unfinished(0).is_some());
}

#[test]
fn cuda_runs_more_than_two_frames_ahead_only_after_quick_ones() {
    for depth in 3..=5 {
        let most_ahead_after = |frame_time| {
            let ahead_after = |count| {
                let mut ring = Ring::new(Flow::ToGl, Delivery::Latest, depth);
                ring.produce(count, frame_time);
                ring.finish_all();
                let ahead = ring.publish_until_blocked();
                assert_eq!(ring.publish(), Err(Blocked::Gpu));
                ahead
            };
            (0..1000).map(ahead_after).max().unwrap()
        };
        assert_eq!(most_ahead_after(SLOW_FRAME), 2);
        assert!((3..=32).contains(&most_ahead_after(QUICK_FRAME)));
    }
}

#[test]
fn cuda_gets_gls_newest_frame_while_its_copy_is_still_queued() {
    let mut ring = Ring::new(Flow::ToCuda, Delivery::Latest, 3);
    for frame in 0..10 {
        assert_eq!(ring.publish(), Ok(frame));
    }
    assert_eq!(ring.schedule.receive_on_cuda(|()| true).map(|ticket| ticket.sequence), Ok(9));
}

#[test]
fn borrowed_frame_keeps_its_place() {
    let mut ring = Ring::new(Flow::ToCuda, Delivery::Fifo, 2);
    assert_eq!(ring.publish_until_blocked(), 2);
    let first = ring.schedule.borrow_queued(|()| true).expect("a queued frame");
    assert_eq!(ring.schedule.receive_on_cuda(|()| true).err(), Some(Blocked::OtherEnd));
    ring.schedule.put(first, SlotState::Queued);
    assert_eq!(ring.schedule.receive_on_cuda(|()| true).map(|ticket| ticket.sequence), Ok(0));
}

/// Many quick steps and then a slow one, over and over. GL always looks during a slow one.
#[test]
fn slow_frames_among_quick_ones_do_not_starve_gl() {
    for depth in 3..=5 {
        for quick_frames in 40..60 {
            let mut ring = Ring::new(Flow::ToGl, Delivery::Latest, depth);
            let mut shown = None;
            let round = |()| {
                ring.finish_all();
                ring.produce(quick_frames, QUICK_FRAME);
                ring.publish_until_blocked();
                ring.now += SLOW_FRAME;
                let Ok(frame) = ring.schedule.receive_on_gl(ring.now) else { return false };
                if let Some(old) = shown.replace(frame) {
                    ring.schedule.put(old, SlotState::Free);
                }
                true
            };
            let got_a_frame = [(); 6].map(round);
            assert!(!got_a_frame.windows(2).any(|pair| pair == [false; 2]), "depth {depth}");
        }
    }
}

#[test]
fn gl_waits_only_briefly_for_the_successor_of_an_overwritten_frame() {
    let mut ring = Ring::new(Flow::ToGl, Delivery::Latest, 3);
    ring.produce(200, QUICK_FRAME);
    ring.publish_until_blocked();
    assert_eq!(ring.show(), Err(Blocked::Briefly));
    ring.now += SLOW_FRAME;
    assert_eq!(ring.show(), Err(Blocked::Gpu));
}

#[test]
fn burst_goes_on_only_while_the_gpu_keeps_up() {
    let mut ring = Ring::new(Flow::ToGl, Delivery::Latest, 3);
    ring.produce(200, QUICK_FRAME);
    while !ring.schedule.is_in_longest_burst() {
        ring.produce(1, QUICK_FRAME);
    }
    for _ in 0..10 {
        ring.schedule.report_keeping_up(QUICK_FRAME);
        assert!((0..BURST_STEP).all(|_| ring.publish().is_ok()));
    }
    ring.schedule.report_keeping_up(QUICK_FRAME);
    assert_eq!(ring.publish_until_blocked(), BURST_STEP + 1);
    ring.schedule.report_keeping_up(QUICK_FRAME);
    assert_eq!(ring.publish(), Err(Blocked::Gpu));
}

/// A burst overwrites the finished frames, so GL has to wait for the next. If that one comes too
/// late, GL shows its old frame for another refresh.
#[test]
fn steady_frames_finish_within_the_time_that_gl_waits() {
    for launch_micros in 1..=30 {
        for frame_micros in 1..=60 {
            let [launch_time, frame_time] =
                [launch_micros, frame_micros].map(Duration::from_micros);
            let mut ring = Ring::new(Flow::ToGl, Delivery::Latest, 3);
            let frames = ring.produce_timed(launch_time, frame_time);
            let lags = frames.iter().map(|&[published, finished]| finished - published);
            let worst = lags.max().unwrap();
            assert!(worst < YOUNG, "{worst:?} behind, at {launch_time:?} and {frame_time:?}");
        }
    }
}
