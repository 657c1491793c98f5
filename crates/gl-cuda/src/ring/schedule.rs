//! Which slot goes to whom. This is the ring's whole policy, with no lock and no driver call.

use std::time::{Duration, Instant};

/// Frames that finish sooner than this may be overwritten before a newer one has finished, which
/// keeps the GPU busy with only three slots. The consumer then waits at most this long for the next.
const QUICK: Duration = Duration::from_micros(200);

/// How far CUDA may be ahead of the GPU under `Latest`.
const AHEAD: usize = 2;

/// How many more frames it may publish without asking the GPU, once frames have proved quick.
/// Staying strictly two ahead would leave the GPU idle for a third of a 4 µs frame's time.
const LONGEST_BURST: usize = 30;

/// What travels with a slot.
pub trait Payload {
    /// Whether the GPU has finished CUDA's work on it.
    fn is_finished(&mut self) -> bool;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    pub latest: bool,
    pub cuda_produces: bool,
    pub round_trip: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Free,
    Filling,
    /// Published, and waiting for the consumer.
    Queued,
    Consuming,
    /// Back from CUDA on a round trip, and waiting for GL.
    Returned,
    Showing,
}

/// What an attempt to take a slot is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blocked {
    OtherEnd,
    Gpu,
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
    place: Place,
    sequence: u64,
    published: Instant,
    /// Free slots are used in the order of this.
    turn: u64,
    /// CUDA's work on it had not finished at the last poll.
    busy: bool,
    /// GL may still be reading it, so CUDA would have to wait for that.
    draining: bool,
    /// It has been replaced, and it leaves once it is free.
    retired: bool,
    /// `None` while an end holds it.
    payload: Option<P>,
}

impl<P: Payload> Slot<P> {
    /// Asking the GPU takes a good part of a quick frame's time, so the answer is kept.
    fn poll(&mut self) {
        self.busy =
            self.busy && self.payload.as_mut().is_some_and(|payload| !payload.is_finished());
    }
}

pub struct Schedule<P> {
    rules: Rules,
    slots: Vec<Slot<P>>,
    turns: u64,
    next_sequence: u64,
    /// One past the newest frame that GL has received.
    shown: u64,
    /// A frame was overwritten under the `QUICK` rule since then.
    hasty: bool,
    /// GL has found nothing because of that, so a finished frame is kept for it from now on.
    starved: bool,
    /// The length of the last burst, and what is left of it.
    burst: usize,
    burst_left: usize,
    pub dropped: u64,
}

impl<P: Payload> Schedule<P> {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            slots: Vec::new(),
            turns: 0,
            next_sequence: 0,
            shown: 0,
            hasty: false,
            starved: false,
            burst: 0,
            burst_left: 0,
            dropped: 0,
        }
    }

    /// Retires all slots, and adds these. Frames in the old ones are still delivered.
    pub fn replace(&mut self, slots: impl IntoIterator<Item = (u64, P)>) {
        self.slots.iter_mut().for_each(|slot| slot.retired = true);
        for (id, payload) in slots {
            self.turns += 1;
            self.slots.push(Slot {
                id,
                place: Place::Free,
                sequence: 0,
                published: Instant::now(),
                turn: self.turns,
                busy: false,
                draining: false,
                retired: false,
                payload: Some(payload),
            });
        }
    }

    /// Removes a retired slot that nothing uses any more.
    pub fn take_retired(&mut self) -> Option<(u64, P)> {
        self.slots.iter_mut().filter(|slot| slot.retired).for_each(Slot::poll);
        let is_done = |slot: &mut Slot<P>| slot.retired && slot.place == Place::Free && !slot.busy;
        let index = self.slots.iter_mut().position(is_done)?;
        let slot = self.slots.remove(index);
        slot.payload.map(|payload| (slot.id, payload))
    }

    pub fn depth(&self) -> usize {
        self.slots.iter().filter(|slot| !slot.retired).count()
    }

    pub fn count(&self, place: Place) -> usize {
        self.slots.iter().filter(|slot| slot.place == place).count()
    }

    /// Frames that are published, and have neither reached their destination nor been dropped.
    pub fn in_flight(&self) -> usize {
        let on_the_way_back = self.count(Place::Consuming) + self.count(Place::Returned);
        self.count(Place::Queued) + if self.rules.round_trip { on_the_way_back } else { 0 }
    }

    pub fn queued(&mut self) -> impl Iterator<Item = (u64, &mut P)> {
        let queued = self.slots.iter_mut().filter(|slot| slot.place == Place::Queued);
        queued.filter_map(|slot| Some((slot.id, slot.payload.as_mut()?)))
    }

    pub fn set_draining(&mut self, id: u64, draining: bool) {
        self.slots
            .iter_mut()
            .filter(|slot| slot.id == id)
            .for_each(|slot| slot.draining = draining);
    }

    /// The index of the slot with the least key.
    fn least<K: Ord>(&mut self, mut key: impl FnMut(&mut Slot<P>) -> Option<K>) -> Option<usize> {
        let keyed =
            self.slots.iter_mut().enumerate().filter_map(|(index, slot)| Some((key(slot)?, index)));
        keyed.min().map(|(_, index)| index)
    }

    fn take(&mut self, index: usize, place: Place) -> Ticket<P> {
        let slot = &mut self.slots[index];
        (slot.place, slot.busy) = (place, false);
        let payload = slot.payload.take().expect("only a slot that no end holds is chosen");
        Ticket { id: slot.id, sequence: slot.sequence, published: slot.published, payload }
    }

    fn drop_frame(&mut self, index: usize) {
        self.turns += 1;
        self.dropped += 1;
        (self.slots[index].place, self.slots[index].turn) = (Place::Free, self.turns);
    }

    /// Drops the finished frames at `place` but the newest, and returns that.
    fn newest_finished(&mut self, place: Place) -> Option<usize> {
        let shown = self.shown;
        let is_ready = |slot: &mut Slot<P>| slot.place == place && !slot.busy;
        let newest =
            self.least(|slot| (is_ready(slot) && slot.sequence >= shown).then_some(!slot.sequence));
        let kept = newest.map_or(shown, |index| self.slots[index].sequence);
        while let Some(older) =
            self.least(|slot| (slot.sequence < kept && is_ready(slot)).then_some(()))
        {
            self.drop_frame(older);
        }
        newest
    }

    fn busy(&self) -> usize {
        self.slots.iter().filter(|slot| slot.busy).count()
    }

    /// Only `Latest` looks at the GPU.
    fn poll(&mut self) {
        if self.rules.latest {
            self.slots.iter_mut().for_each(Slot::poll);
        }
    }

    /// Whether the producer can have a slot without giving up a frame.
    pub fn has_free(&mut self) -> bool {
        self.poll();
        self.free_slot().is_some()
    }

    fn free_slot(&mut self) -> Option<usize> {
        // Under `Latest`, GL must not queue up behind a slow kernel.
        let must_be_idle = self.rules.latest && !self.rules.cuda_produces;
        self.least(|slot| {
            let usable = slot.place == Place::Free && !slot.retired && !(must_be_idle && slot.busy);
            usable.then_some((slot.draining, slot.turn))
        })
    }

    /// A slot for the producer to fill.
    pub fn acquire(&mut self) -> Result<Ticket<P>, Blocked> {
        let index = match self.rules {
            Rules { latest: false, .. } => self.free_slot().ok_or(Blocked::OtherEnd)?,
            Rules { cuda_produces: true, .. } => self.latest_for_cuda()?,
            Rules { cuda_produces: false, .. } => self.latest_for_gl()?,
        };
        Ok(self.take(index, Place::Filling))
    }

    fn latest_for_cuda(&mut self) -> Result<usize, Blocked> {
        if self.burst_left > 0
            && let Some(index) = self.choose_for_cuda()
        {
            self.burst_left -= 1;
            return Ok(index);
        }
        self.burst_left = 0;
        let mut was_quick = None;
        // The oldest first, and no further than is needed.
        loop {
            if self.busy() < AHEAD
                && let Some(index) = self.choose_for_cuda()
            {
                if let Some(quick) = was_quick {
                    self.burst = if quick { LONGEST_BURST.min(self.burst + 1) } else { 0 };
                    self.burst_left = self.burst;
                }
                return Ok(index);
            }
            let oldest = self.least(|slot| slot.busy.then_some(slot.turn));
            let oldest = &mut self.slots[oldest.ok_or(Blocked::OtherEnd)?];
            oldest.poll();
            if oldest.busy {
                return Err(Blocked::Gpu);
            }
            was_quick = Some(oldest.published.elapsed() < QUICK / 2);
        }
    }

    fn choose_for_cuda(&mut self) -> Option<usize> {
        let finished = self.newest_finished(Place::Queued);
        let expendable = if self.burst_left > 0 { self.oldest(Place::Queued) } else { finished };
        // With two slots of its own, the producer can go on without one that GL is still reading.
        let is_own =
            |slot: &&Slot<P>| !slot.retired && !slot.draining && slot.place != Place::Consuming;
        let can_spare_draining = self.slots.iter().filter(is_own).count() >= 2;
        match (self.free_slot(), expendable) {
            (Some(free), _) if !(self.slots[free].draining && can_spare_draining) => Some(free),
            (_, Some(old)) if !self.starved && self.is_quick_and_followed(old) => {
                self.hasty = true;
                self.dropped += 1;
                Some(old)
            }
            _ => None,
        }
    }

    fn is_quick_and_followed(&self, index: usize) -> bool {
        let frame = &self.slots[index];
        let follows =
            |slot: &Slot<P>| slot.place == Place::Queued && slot.sequence > frame.sequence;
        !frame.retired && frame.published.elapsed() < QUICK && self.slots.iter().any(follows)
    }

    fn latest_for_gl(&mut self) -> Result<usize, Blocked> {
        self.poll();
        self.newest_finished(Place::Returned);
        if let Some(free) = self.free_slot() {
            return Ok(free);
        }
        let unread =
            self.least(|slot| (slot.place == Place::Queued && !slot.retired).then_some(()));
        self.dropped += u64::from(unread.is_some());
        unread.ok_or(Blocked::Gpu)
    }

    /// Returns the frame's sequence number.
    pub fn publish(&mut self, mut ticket: Ticket<P>) -> u64 {
        if self.rules.latest && !self.rules.cuda_produces {
            // CUDA's wait is on the GPU, so a frame of GL's counts as finished at once.
            while let Some(older) = self.least(|slot| (slot.place == Place::Queued).then_some(())) {
                self.drop_frame(older);
            }
        }
        (ticket.sequence, ticket.published) = (self.next_sequence, Instant::now());
        self.next_sequence += 1;
        self.set_draining(ticket.id, false);
        self.put(ticket, Place::Queued);
        self.next_sequence - 1
    }

    /// The next frame for CUDA, if `is_ready` says that CUDA can reach it.
    pub fn receive_on_cuda(
        &mut self,
        is_ready: impl FnOnce(&P) -> bool,
    ) -> Result<Ticket<P>, Blocked> {
        let index = self.oldest(Place::Queued).ok_or(Blocked::OtherEnd)?;
        self.poll();
        // Leaving GL two idle slots is what keeps it from ever waiting.
        if self.rules.latest && self.busy() >= AHEAD.min(self.depth() - 2) {
            return Err(Blocked::Gpu);
        }
        match self.slots[index].payload.as_ref().is_some_and(is_ready) {
            true => Ok(self.take(index, Place::Consuming)),
            false => Err(Blocked::OtherEnd),
        }
    }

    /// Where frames wait for GL, and where they are while it has them.
    pub fn gl_places(&self) -> (Place, Place) {
        match self.rules.round_trip {
            true => (Place::Returned, Place::Showing),
            false => (Place::Queued, Place::Consuming),
        }
    }

    /// The next frame for GL.
    pub fn receive_on_gl(&mut self) -> Result<Ticket<P>, Blocked> {
        let (from, to) = self.gl_places();
        let index = loop {
            self.poll();
            let found =
                if self.rules.latest { self.newest_finished(from) } else { self.oldest(from) };
            match (found, self.oldest(from)) {
                (Some(index), _) => break index,
                (None, None) => return Err(Blocked::OtherEnd),
                // Once it is older than this, the producer leaves it alone.
                (None, Some(next))
                    if self.hasty && self.slots[next].published.elapsed() < QUICK => {}
                (None, Some(_)) => {
                    self.starved = self.hasty;
                    return Err(Blocked::Gpu);
                }
            }
        };
        let sequence = self.slots[index].sequence;
        (self.shown, self.hasty, self.starved) = (sequence + 1, false, false);
        // One that another stream has overtaken will never be shown, so nobody may wait for it.
        let is_overtaken =
            |slot: &mut Slot<P>| slot.place == Place::Returned && slot.sequence < sequence;
        while let Some(overtaken) = self.least(|slot| is_overtaken(slot).then_some(())) {
            self.drop_frame(overtaken);
        }
        Ok(self.take(index, to))
    }

    fn oldest(&mut self, place: Place) -> Option<usize> {
        self.least(|slot| (slot.place == place).then_some(slot.sequence))
    }

    /// Undoes `receive_on_gl`.
    pub fn put_back(&mut self, ticket: Ticket<P>) {
        self.shown = ticket.sequence;
        self.put(ticket, self.gl_places().0);
    }

    pub fn put(&mut self, ticket: Ticket<P>, place: Place) {
        self.turns += 1;
        let slot = self.slots.iter_mut().find(|slot| slot.id == ticket.id);
        let slot = slot.expect("a slot that an end holds is never removed");
        // Counting the copies that GL's frames may need would keep CUDA from ever getting one.
        slot.busy =
            self.rules.cuda_produces || !self.rules.latest || slot.place == Place::Consuming;
        (slot.place, slot.turn, slot.payload) = (place, self.turns, Some(ticket.payload));
        (slot.sequence, slot.published) = (ticket.sequence, ticket.published);
    }
}
