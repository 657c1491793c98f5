//! The rules of `Latest`: which frames are dropped, and how far CUDA may run ahead of the GPU.
//!
//! The plain rule is that the newest finished frame is kept for GL, and that CUDA is at most two
//! frames ahead. Two exceptions keep the GPU busy when frames take only microseconds:
//! - In a *burst*, CUDA publishes several frames without asking the GPU about any.
//! - A young frame that has a successor may be overwritten before that has finished. If GL then
//!   finds no finished frame, the overwriting stops until it has had one.

use super::{Blocked, Schedule, Slot, SlotState};
use std::{
    cmp::Reverse,
    time::{Duration, Instant},
};

/// A frame is young for this long. It is also the longest that GL waits for one.
pub(super) const YOUNG: Duration = Duration::from_micros(200);

/// The lag at which bursts stop. A frame's *lag* is the time from its publishing until the GPU has
/// finished it. GL finds no frame once the lag exceeds `YOUNG`, so this leaves a margin.
const MOST_LAG: Duration = Duration::from_micros(100);

/// How far CUDA may be ahead of the GPU outside a burst.
const AHEAD: usize = 2;

/// Staying strictly two ahead would leave the GPU idle for a third of a 4 µs frame's time.
const LONGEST_BURST: usize = 30;

/// A burst goes on for this many more frames whenever the GPU is seen to be less than that behind.
pub const BURST_STEP: usize = LONGEST_BURST / 2;

#[derive(Default)]
pub(super) struct LatestState {
    /// One past the newest frame that GL has received.
    pub shown: u64,
    /// A young frame was overwritten since then.
    has_overwritten: bool,
    /// GL has found nothing because of that.
    is_gl_starved: bool,
    /// The lag of the last frame that the producer waited for.
    lag: Option<Duration>,
    burst_length: usize,
    burst_left: usize,
}

impl<P> Schedule<P> {
    /// As `report_finished`, for work that a CUDA producer was waiting for. It learns the pace from it.
    pub fn report_awaited(&mut self, turn: u64, now: Instant) {
        if let Some(published) = self.report_finished(turn) {
            self.latest.lag = Some(now - published);
        }
    }

    pub fn is_in_longest_burst(&self) -> bool {
        self.latest.burst_left > 0 && self.latest.burst_length == LONGEST_BURST
    }

    /// Reports that the GPU is at most `BURST_STEP` frames behind, and at most `lag` in time. That
    /// spares a producer that is no faster than the GPU the wait at the end of its burst.
    pub fn report_keeping_up(&mut self, lag: Duration) {
        if self.is_in_longest_burst() && lag < MOST_LAG {
            self.latest.burst_left = self.latest.burst_left.max(BURST_STEP + 1);
        }
    }

    fn busy_count(&self) -> usize {
        self.slots.iter().filter(|slot| slot.is_busy).count()
    }

    /// Leaving GL two idle slots is what keeps it from ever waiting.
    pub(super) fn is_cuda_too_far_behind(&self) -> bool {
        self.busy_count() >= AHEAD.min(self.depth() - 2)
    }

    pub(super) fn slot_for_cuda(&mut self, now: Instant) -> Result<usize, Blocked> {
        if self.latest.burst_left > 0
            && let Some(index) = self.free_or_expendable(now)
        {
            self.latest.burst_left -= 1;
            return Ok(index);
        }
        self.latest.burst_left = 0;
        let busy_count = self.busy_count();
        let found = if busy_count < AHEAD { self.free_or_expendable(now) } else { None };
        let Some(index) = found else {
            return Err(if busy_count > 0 { Blocked::Gpu } else { Blocked::OtherEnd });
        };
        let latest = &mut self.latest;
        if let Some(lag) = latest.lag.take() {
            latest.burst_length = next_burst_length(latest.burst_length, lag);
            latest.burst_left = latest.burst_length;
        }
        Ok(index)
    }

    fn free_or_expendable(&mut self, now: Instant) -> Option<usize> {
        let finished = self.keep_newest_finished(SlotState::Queued);
        // With two slots of its own, the producer can go on without one that GL is still reading.
        let is_own = |slot: &&Slot<P>| {
            !slot.is_retired && !slot.is_draining && slot.state != SlotState::Consuming
        };
        let can_spare_draining = self.slots.iter().filter(is_own).count() >= 2;
        if let Some(free) = self.free_slot()
            && !(self.slots[free].is_draining && can_spare_draining)
        {
            return Some(free);
        }
        let old =
            if self.latest.burst_left > 0 { self.oldest(SlotState::Queued)? } else { finished? };
        if self.latest.is_gl_starved || !self.may_overwrite(&self.slots[old], now) {
            return None;
        }
        self.latest.has_overwritten = true;
        self.dropped += 1;
        Some(old)
    }

    fn may_overwrite(&self, frame: &Slot<P>, now: Instant) -> bool {
        let is_successor =
            |slot: &Slot<P>| slot.state == SlotState::Queued && slot.sequence > frame.sequence;
        !frame.is_retired && now - frame.published < YOUNG && self.slots.iter().any(is_successor)
    }

    pub(super) fn slot_for_gl(&mut self) -> Result<usize, Blocked> {
        self.keep_newest_finished(SlotState::Returned);
        if let Some(free) = self.free_slot() {
            return Ok(free);
        }
        let unread = self
            .find(|slot| slot.state == SlotState::Queued && !slot.is_retired)
            .ok_or(Blocked::Gpu)?;
        self.dropped += 1;
        Ok(unread)
    }

    pub(super) fn frame_for_gl(
        &mut self,
        waiting: SlotState,
        now: Instant,
    ) -> Result<usize, Blocked> {
        let Some(index) = self.keep_newest_finished(waiting) else {
            let next = self.oldest(waiting).ok_or(Blocked::OtherEnd)?;
            self.latest.is_gl_starved = self.latest.has_overwritten;
            let is_about_to_finish =
                self.latest.has_overwritten && now - self.slots[next].published < YOUNG;
            return Err(if is_about_to_finish { Blocked::Briefly } else { Blocked::Gpu });
        };
        let sequence = self.slots[index].sequence;
        self.latest.shown = sequence + 1;
        self.latest.has_overwritten = false;
        self.latest.is_gl_starved = false;
        // One that another stream has overtaken will never be shown, so nobody may wait for it.
        self.drop_frames(|slot| slot.state == SlotState::Returned && slot.sequence < sequence);
        Ok(index)
    }

    /// Drops the finished frames in `state` but the newest, and returns that.
    fn keep_newest_finished(&mut self, state: SlotState) -> Option<usize> {
        let shown = self.latest.shown;
        let is_finished = |slot: &Slot<P>| slot.state == state && !slot.is_busy;
        if !self.slots.iter().any(is_finished) {
            return None;
        }
        let newest = self.least(|slot| {
            (is_finished(slot) && slot.sequence >= shown).then_some(Reverse(slot.sequence))
        });
        let kept = newest.map_or(shown, |index| self.slots[index].sequence);
        self.drop_frames(|slot| is_finished(slot) && slot.sequence < kept);
        newest
    }
}

/// How long a burst may be, after one of `length` frames has ended with this lag.
fn next_burst_length(length: usize, lag: Duration) -> usize {
    if lag >= MOST_LAG {
        0
    } else if lag >= MOST_LAG / 2 {
        // A burst of twice the length could have twice the lag.
        length
    } else {
        LONGEST_BURST.min(2 * length + 1)
    }
}
