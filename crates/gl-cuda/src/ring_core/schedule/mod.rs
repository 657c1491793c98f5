//! Which slot goes to whom. This is the ring's whole policy.
//!
//! It has no lock, calls no driver and reads no clock. Its caller passes the time in, and reports
//! which work the GPU has finished, so the same calls always give the same answers.

mod latest;
#[cfg(test)]
mod tests;

pub use latest::BURST_STEP;

use std::time::Instant;

/// Which frames the consumer gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// Every frame, in order. The producer waits when all slots are full.
    Fifo,
    /// The newest finished frame. Older ones are dropped, so neither end waits for the other. It
    /// needs three slots or more.
    ///
    /// The producer stays at most two frames ahead of the GPU. While its frames take only
    /// microseconds, that would leave the GPU idle, and it may be up to 32 ahead.
    Latest,
}

impl Delivery {
    pub(crate) fn fewest_slots(self) -> usize {
        match self {
            Self::Fifo => 1,
            Self::Latest => 3,
        }
    }
}

/// The way that frames travel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// CUDA produces and GL shows.
    ToGl,
    /// GL renders and CUDA consumes.
    ToCuda,
    /// GL renders, CUDA works on the frame, and GL gets it back.
    RoundTrip,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    pub flow: Flow,
    pub delivery: Delivery,
}

impl Rules {
    pub fn is_latest(self) -> bool {
        self.delivery == Delivery::Latest
    }

    pub fn cuda_produces(self) -> bool {
        self.flow == Flow::ToGl
    }

    pub fn is_round_trip(self) -> bool {
        self.flow == Flow::RoundTrip
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotState {
    Free,
    Filling,
    /// Published, and waiting for the consumer.
    Queued,
    Consuming,
    /// Back from CUDA on a round trip, and waiting for GL.
    Returned,
    /// With GL at the end of a round trip.
    Showing,
}

/// What an attempt to take a slot is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blocked {
    OtherEnd,
    Gpu,
    /// The GPU, for so short a time that even a call that must not wait does.
    Briefly,
}

/// A slot in the hands of one end.
pub struct Ticket<P> {
    pub id: u64,
    pub sequence: u64,
    pub published: Instant,
    pub payload: P,
}

struct Slot<P> {
    id: u64,
    state: SlotState,
    sequence: u64,
    published: Instant,
    /// When it last changed hands. Free slots are used in this order.
    turn: u64,
    /// CUDA's work on it is not known to have finished.
    is_busy: bool,
    /// GL may still be reading it, so CUDA would have to wait for that.
    is_draining: bool,
    /// It has been replaced, and it leaves once it is free.
    is_retired: bool,
    /// How many slots the ring had when this one came.
    depth: usize,
    /// `None` while an end holds it.
    payload: Option<P>,
}

pub struct Schedule<P> {
    rules: Rules,
    slots: Vec<Slot<P>>,
    turns: u64,
    next_sequence: u64,
    dropped: u64,
    latest: latest::LatestState,
}

impl<P> Schedule<P> {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            slots: Vec::new(),
            turns: 0,
            next_sequence: 0,
            dropped: 0,
            latest: Default::default(),
        }
    }

    /// Retires all slots, and adds these. Frames in the old ones are still delivered.
    pub fn replace(&mut self, slots: Vec<(u64, P)>, now: Instant) {
        self.slots.iter_mut().for_each(|slot| slot.is_retired = true);
        let depth = slots.len();
        for (id, payload) in slots {
            let turn = self.next_turn();
            self.slots.push(Slot {
                id,
                state: SlotState::Free,
                sequence: 0,
                published: now,
                turn,
                is_busy: false,
                is_draining: false,
                is_retired: false,
                depth,
                payload: Some(payload),
            });
        }
    }

    /// Removes a retired slot that nothing uses any more.
    pub fn take_retired(&mut self) -> Option<(u64, P)> {
        let index =
            self.find(|slot| slot.is_retired && slot.state == SlotState::Free && !slot.is_busy)?;
        let slot = self.slots.remove(index);
        Some((slot.id, slot.payload?))
    }

    pub fn depth(&self) -> usize {
        self.slots.last().map_or(0, |newest| newest.depth)
    }

    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    pub fn count(&self, state: SlotState) -> usize {
        self.slots.iter().filter(|slot| slot.state == state).count()
    }

    /// Frames that are published, and have neither reached their destination nor been dropped.
    pub fn in_flight(&self) -> usize {
        let queued = self.count(SlotState::Queued);
        if !self.rules.is_round_trip() {
            return queued;
        }
        queued + self.count(SlotState::Consuming) + self.count(SlotState::Returned)
    }

    /// The oldest work that is not known to have finished, among that of turns after `after`. Its
    /// turn names it to `report_finished`.
    pub fn unfinished(&self, after: u64) -> Option<(u64, &P)> {
        let slot = &self.slots
            [self.least(|slot| (slot.is_busy && slot.turn > after).then_some(slot.turn))?];
        Some((slot.turn, slot.payload.as_ref()?))
    }

    pub fn last_turn(&self) -> u64 {
        self.turns
    }

    /// Returns when its frame was published. A report is ignored if the slot has changed hands since.
    pub fn report_finished(&mut self, turn: u64) -> Option<Instant> {
        let slot = self.slots.iter_mut().find(|slot| slot.turn == turn)?;
        slot.is_busy = false;
        Some(slot.published)
    }

    pub fn set_draining(&mut self, id: u64, is_draining: bool) {
        if let Some(index) = self.find(|slot| slot.id == id) {
            self.slots[index].is_draining = is_draining;
        }
    }

    /// Whether the producer can have a slot without giving up a frame.
    pub fn has_free(&self) -> bool {
        self.free_slot().is_some()
    }

    /// A slot for the producer to fill.
    pub fn acquire(&mut self, now: Instant) -> Result<Ticket<P>, Blocked> {
        let index = match (self.rules.delivery, self.rules.flow) {
            (Delivery::Fifo, _) if self.is_backlog_full() => return Err(Blocked::OtherEnd),
            (Delivery::Fifo, _) => self.free_slot().ok_or(Blocked::OtherEnd)?,
            (Delivery::Latest, Flow::ToGl) => self.slot_for_cuda(now)?,
            (Delivery::Latest, _) => self.slot_for_gl()?,
        };
        Ok(self.take(index, SlotState::Filling))
    }

    /// Each `replace` brings free slots, so without this a producer could run ahead without end.
    fn is_backlog_full(&self) -> bool {
        let old_depth =
            self.slots.iter().filter(|slot| slot.is_retired).map(|slot| slot.depth).max();
        old_depth.is_some_and(|old_depth| self.in_flight() >= old_depth + self.depth())
    }

    /// Returns the frame's sequence number.
    pub fn publish(&mut self, mut ticket: Ticket<P>, now: Instant) -> u64 {
        if self.rules.is_latest() && !self.rules.cuda_produces() {
            // CUDA's wait is on the GPU, so a frame of GL's counts as finished at once.
            self.drop_frames(|slot| slot.state == SlotState::Queued);
        }
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        ticket.sequence = sequence;
        ticket.published = now;
        self.set_draining(ticket.id, false);
        self.put(ticket, SlotState::Queued);
        sequence
    }

    /// The next frame for CUDA, if `is_reachable` says that CUDA can get at it.
    pub fn receive_on_cuda(
        &mut self,
        is_reachable: impl FnOnce(&P) -> bool,
    ) -> Result<Ticket<P>, Blocked> {
        let index = self.oldest(SlotState::Queued).ok_or(Blocked::OtherEnd)?;
        if self.rules.is_latest() && self.is_cuda_too_far_behind() {
            return Err(Blocked::Gpu);
        }
        if !self.slots[index].payload.as_ref().is_some_and(is_reachable) {
            return Err(Blocked::OtherEnd);
        }
        Ok(self.take(index, SlotState::Consuming))
    }

    /// Where frames wait for GL, and where they are while it has them.
    fn gl_states(&self) -> (SlotState, SlotState) {
        if self.rules.is_round_trip() {
            (SlotState::Returned, SlotState::Showing)
        } else {
            (SlotState::Queued, SlotState::Consuming)
        }
    }

    /// The next frame for GL.
    pub fn receive_on_gl(&mut self, now: Instant) -> Result<Ticket<P>, Blocked> {
        let (waiting, held) = self.gl_states();
        let index = match self.rules.delivery {
            Delivery::Fifo => self.oldest(waiting).ok_or(Blocked::OtherEnd)?,
            Delivery::Latest => self.frame_for_gl(waiting, now)?,
        };
        Ok(self.take(index, held))
    }

    /// Undoes `receive_on_gl`.
    pub fn put_back(&mut self, ticket: Ticket<P>) {
        self.latest.shown = ticket.sequence;
        self.put(ticket, self.gl_states().0);
    }

    /// Lends out a queued frame that `needs_work`. It keeps its place, and `put` returns it.
    pub fn borrow_queued(&mut self, needs_work: impl Fn(&P) -> bool) -> Option<Ticket<P>> {
        let is_wanted = |slot: &Slot<P>| {
            slot.state == SlotState::Queued && slot.payload.as_ref().is_some_and(&needs_work)
        };
        let index = self.find(is_wanted)?;
        Some(self.take(index, SlotState::Queued))
    }

    pub fn put(&mut self, ticket: Ticket<P>, state: SlotState) {
        let turn = self.next_turn();
        let slot = self.slots.iter_mut().find(|slot| slot.id == ticket.id);
        let slot = slot.expect("a slot that an end holds is never removed");
        // Under `Latest`, counting the copies that GL's frames may need would keep CUDA from ever
        // getting one.
        let is_from_gl = !self.rules.cuda_produces() && slot.state != SlotState::Consuming;
        slot.is_busy = !(self.rules.is_latest() && is_from_gl);
        slot.state = state;
        slot.turn = turn;
        slot.sequence = ticket.sequence;
        slot.published = ticket.published;
        slot.payload = Some(ticket.payload);
    }

    fn take(&mut self, index: usize, state: SlotState) -> Ticket<P> {
        let slot = &mut self.slots[index];
        slot.state = state;
        slot.is_busy = false;
        let payload = slot.payload.take().expect("only a slot that no end holds is chosen");
        Ticket { id: slot.id, sequence: slot.sequence, published: slot.published, payload }
    }

    fn drop_frames(&mut self, is_dropped: impl Fn(&Slot<P>) -> bool) {
        while let Some(index) = self.find(&is_dropped) {
            self.dropped += 1;
            self.slots[index].state = SlotState::Free;
            self.slots[index].turn = self.next_turn();
        }
    }

    fn free_slot(&self) -> Option<usize> {
        // Under `Latest`, GL must not queue up behind a slow kernel.
        let must_be_idle = self.rules.is_latest() && !self.rules.cuda_produces();
        self.least(|slot| {
            let is_usable = slot.state == SlotState::Free
                && !slot.is_retired
                && !(must_be_idle && slot.is_busy);
            is_usable.then_some((slot.is_draining, slot.turn))
        })
    }

    fn oldest(&self, state: SlotState) -> Option<usize> {
        self.least(|slot| (slot.state == state).then_some(slot.sequence))
    }

    /// The index of the slot with the least key, among those that have one.
    fn least<K: Ord>(&self, key: impl Fn(&Slot<P>) -> Option<K>) -> Option<usize> {
        let keyed =
            self.slots.iter().enumerate().filter_map(|(index, slot)| Some((key(slot)?, index)));
        keyed.min().map(|(_, index)| index)
    }

    fn find(&self, is_wanted: impl Fn(&Slot<P>) -> bool) -> Option<usize> {
        self.slots.iter().position(is_wanted)
    }

    fn next_turn(&mut self) -> u64 {
        self.turns += 1;
        self.turns
    }
}
