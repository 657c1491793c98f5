//! The end of a ring that stays with the GL context.

use super::{
    End, Handles, Payload, Ring, SlotTicket,
    gl_slots::GlSlots,
    monitor::{Attempt, State, Stop, Want, Whereabouts},
    optional,
    schedule::{Blocked, SlotState},
};
use crate::{
    backend::opengl::OpenGl,
    cuda::Current,
    gl::Fence,
    hand_over::{Contents, GlHalf, Reach},
    registry::Registry,
    types::{Deadline, Error, Result, log_failure},
};
use std::{
    ops::ControlFlow,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

/// A frame that GL has received.
pub(crate) struct Frame<'r, H, V> {
    pub handles: &'r mut H,
    pub value: &'r mut V,
    pub sequence: u64,
    pub published: Instant,
}

pub(crate) struct GlEndCore<H, V> {
    slots: GlSlots<H, V>,
    /// The slot that is being filled, or the frame that was last received.
    held: Option<(SlotTicket<V>, Want)>,
    /// Under `Latest`, these follow the last two frames that GL published, the older first.
    published: [Option<Fence>; 2],
    pub ring: Arc<Ring<V>>,
    registry: Rc<Registry<OpenGl>>,
}

impl<H: Handles, V> GlEndCore<H, V> {
    pub(super) fn new(registry: Rc<Registry<OpenGl>>, ring: Arc<Ring<V>>) -> Self {
        let slots = GlSlots::new(registry.clone(), ring.clone());
        Self { slots, held: None, published: [None, None], ring, registry }
    }

    fn enter(&mut self) -> Result<Current> {
        // A value of the user's may own the GL context, so none is dropped in the middle of a call.
        self.slots.drop_spent_values();
        self.registry.enter()
    }

    pub fn replace_slots(&mut self, slots: Vec<H>) -> Result<()> {
        let _current = self.enter()?;
        if slots.is_empty() {
            return Err(Error::InvalidRing { reason: "it needs at least one slot" });
        }
        if slots.len() < self.ring.monitor.rules.delivery.fewest_slots() {
            return Err(Error::InvalidRing { reason: "Latest needs three slots or more" });
        }
        let payloads = self.slots.add(slots)?;
        self.ring.monitor.update(|state| state.schedule.replace(payloads, Instant::now()));
        self.slots.tidy();
        Ok(())
    }

    /// Gives up what GL holds. A slot that was being filled is not published.
    pub fn release(&mut self) -> Result<()> {
        let _current = self.enter()?;
        self.let_go()
    }

    fn let_go(&mut self) -> Result<()> {
        let Some((mut ticket, want)) = self.held.take() else { return Ok(()) };
        let is_draining = match self.slots.give_empty(&mut ticket) {
            Ok(is_draining) => is_draining,
            Err(error) => {
                self.held = Some((ticket, want));
                return Err(error);
            }
        };
        self.ring.monitor.update(|state| {
            state.schedule.set_draining(ticket.id, is_draining);
            state.schedule.put(ticket, SlotState::Free);
        });
        Ok(())
    }

    /// Takes a slot to fill, and returns whether it had one in time.
    pub fn acquire(&mut self, timeout: Option<Duration>) -> Result<bool> {
        let _current = self.enter()?;
        let rules = self.ring.monitor.rules;
        let deadline = Deadline::after(timeout);
        self.slots.tidy();
        if let Some(fence) = &self.published[0]
            && !fence.wait(deadline)?
        {
            return Ok(false);
        }
        let must_let_go = match self.held {
            Some((_, Want::Slot)) => true,
            Some((_, Want::Frame)) => !self.has_free_slot(),
            None => false,
        };
        if must_let_go {
            self.let_go()?;
        }
        let taken =
            self.wait(deadline, |state| match state.take(End::Gl, Want::Slot, |_| true)? {
                Err(Blocked::OtherEnd) if rules.is_round_trip() && timeout.is_none() => {
                    Err(Stop::Hopeless)
                }
                taken => Ok(taken),
            })?;
        let Some(mut ticket) = taken else { return Ok(false) };
        if let Err(error) =
            self.let_go().and_then(|()| self.slots.take(&mut ticket, Contents::Stay))
        {
            self.ring.monitor.update(|state| state.schedule.put(ticket, SlotState::Free));
            return Err(error);
        }
        self.held = Some((ticket, Want::Slot));
        Ok(true)
    }

    fn has_free_slot(&self) -> bool {
        let monitor = &self.ring.monitor;
        if monitor.rules.is_latest() {
            monitor.poll_all();
        }
        monitor.look(|state| state.schedule.has_free())
    }

    /// The handles of the slot that is being filled.
    pub fn filling(&self) -> Option<&H> {
        let (ticket, Want::Slot) = self.held.as_ref()? else { return None };
        Some(self.slots.handles(ticket.id))
    }

    pub fn filling_mut(&mut self) -> Option<&mut H> {
        let (ticket, Want::Slot) = self.held.as_ref()? else { return None };
        Some(self.slots.handles_mut(ticket.id))
    }

    /// Sends the slot that is being filled, and returns its sequence number.
    pub fn publish(&mut self, value: V) -> Result<u64> {
        let _current = self.enter()?;
        let (is_open, cuda_end) =
            self.ring.monitor.look(|state| (state.is_open(End::Cuda), state.cuda_end));
        if !is_open {
            return Err(Error::Disconnected);
        }
        if self.ring.monitor.rules.is_latest() {
            self.published[0] = Some(self.registry.backend.gl.fence()?);
            self.published.rotate_left(1);
        }
        let Some((mut ticket, want)) = self.held.take_if(|(_, want)| *want == Want::Slot) else {
            return Err(Error::InvalidRing { reason: "acquire a slot before you publish" });
        };
        let reach =
            if cuda_end == Whereabouts::GlThread { Reach::GlThread } else { Reach::AnyThread };
        if let Err(error) = self.slots.give_frame(&mut ticket, reach) {
            self.held = Some((ticket, want));
            return Err(error);
        }
        // The user's value may own the GL context, so it drops last.
        let _old_value = ticket.payload.value.replace(value);
        let sequence =
            self.ring.monitor.update(|state| state.schedule.publish(ticket, Instant::now()));
        // The CUDA end may have moved while the frame was being given.
        while let Some(ticket) = self.ring.monitor.update(unreachable_frame) {
            self.make_reachable(ticket)?;
        }
        Ok(sequence)
    }

    /// Waits until the CUDA end has received, or `Latest` has dropped, every published frame.
    pub fn drain(&mut self) -> Result<()> {
        let _current = self.enter()?;
        self.wait(Deadline::NEVER, |state| state.drained()).map(drop)
    }

    /// Takes the next frame in place of the current one, and returns whether it had one in time.
    pub fn receive(&mut self, timeout: Option<Duration>) -> Result<bool> {
        let _current = self.enter()?;
        let rules = self.ring.monitor.rules;
        self.slots.tidy();
        if rules.cuda_produces() && self.slots.len() == 1 {
            self.let_go()?;
        }
        let is_hopeless = |state: &SlotsState<V>| {
            rules.is_round_trip() && timeout.is_none() && state.schedule.in_flight() == 0
        };
        let taken = self.wait(Deadline::after(timeout), |state| {
            match state.take(End::Gl, Want::Frame, |_| true)? {
                Err(_) if is_hopeless(state) => Err(Stop::Hopeless),
                taken => Ok(taken),
            }
        })?;
        let Some(mut ticket) = taken else { return Ok(false) };
        // The old frame's signal must come before the new one's wait, or CUDA would lose a slot.
        if let Err(error) =
            self.let_go().and_then(|()| self.slots.take(&mut ticket, Contents::Travel))
        {
            self.ring.monitor.update(|state| state.schedule.put_back(ticket));
            return Err(error);
        }
        self.held = Some((ticket, Want::Frame));
        Ok(true)
    }

    pub fn current(&mut self) -> Option<Frame<'_, H, V>> {
        let (ticket, Want::Frame) = self.held.as_mut()? else { return None };
        Some(Frame {
            handles: self.slots.handles_mut(ticket.id),
            value: ticket.payload.value.as_mut()?,
            sequence: ticket.sequence,
            published: ticket.published,
        })
    }

    /// Waits as `Monitor::wait` does, and meanwhile serves a CUDA end that has left this thread.
    fn wait<T>(
        &self,
        deadline: Deadline,
        mut attempt: impl FnMut(&mut SlotsState<V>) -> Attempt<T>,
    ) -> Result<Option<T>> {
        let gl_produces = !self.ring.monitor.rules.cuda_produces();
        loop {
            let outcome = self.ring.monitor.wait(End::Gl, deadline, |state| {
                if gl_produces && let Some(ticket) = unreachable_frame(state) {
                    return Ok(Ok(ControlFlow::Continue(ticket)));
                }
                Ok(attempt(state)?.map(ControlFlow::Break))
            });
            match optional(outcome)? {
                Some(ControlFlow::Continue(ticket)) => self.make_reachable(ticket)?,
                Some(ControlFlow::Break(done)) => return Ok(Some(done)),
                None => return Ok(None),
            }
        }
    }
}

impl<H, V> GlEndCore<H, V> {
    fn make_reachable(&self, mut ticket: SlotTicket<V>) -> Result<()> {
        let made = GlHalf::reach_any_thread(&self.registry.backend, &mut ticket.payload.cuda);
        self.ring.monitor.update(|state| state.schedule.put(ticket, SlotState::Queued));
        made
    }

    /// The CUDA end still gets what was published, but our objects go with us.
    fn leave_frames_behind(&self) -> Result<()> {
        let monitor = &self.ring.monitor;
        if monitor.rules.cuda_produces() || !monitor.look(|state| state.is_open(End::Cuda)) {
            return Ok(());
        }
        let Ok(_current) = self.registry.enter() else { return Ok(()) };
        while let Some(ticket) = monitor.update(frame_for_gl_thread) {
            self.make_reachable(ticket)?;
        }
        Ok(())
    }
}

type SlotsState<V> = State<Box<Payload<V>>>;

/// Borrows a frame of GL's that only the GL thread could receive.
fn frame_for_gl_thread<V>(state: &mut SlotsState<V>) -> Option<SlotTicket<V>> {
    state.schedule.borrow_queued(|payload| payload.cuda.needs_gl_thread())
}

/// The same, if the CUDA end is somewhere else.
fn unreachable_frame<V>(state: &mut SlotsState<V>) -> Option<SlotTicket<V>> {
    if state.cuda_end == Whereabouts::GlThread { None } else { frame_for_gl_thread(state) }
}

impl<H, V> Drop for GlEndCore<H, V> {
    fn drop(&mut self) {
        log_failure("dropping a ring", self.leave_frames_behind());
        self.ring.monitor.close(End::Gl);
    }
}
