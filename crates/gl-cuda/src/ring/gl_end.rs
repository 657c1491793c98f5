//! The end of a ring that stays with the GL context.

use super::{
    Direction, GlProduces, GlReceives, Shared, Ticket,
    cargo::Cargo,
    channel::{End, State, Stop, Want},
    frames::{GlFrame, GlSlot},
    gl_half::GlHalf,
    no_timeout, optional,
    schedule::{Blocked, Place},
};
use crate::{
    Error, OpenGl, Resources, Result, deadline::Deadline, error::log_failure, gl::Fence,
    registry::Registry,
};
use std::{marker::PhantomData, rc::Rc, time::Duration};

/// The GL end of a ring that runs in direction `D`, with slots `S` and values `V`.
///
/// It owns the slots' handles, and needs the GL context current, as its `Interop` does.
pub struct GlEnd<D: Direction, S: Resources<Api = OpenGl>, V = ()> {
    slots: Vec<GlHalf<S>>,
    /// The slot that is being filled, or the frame that was last received.
    held: Option<(Ticket<V>, Want)>,
    /// Under `Latest`, these follow the last two frames that GL published, the older first.
    published: [Option<Fence>; 2],
    next_id: u64,
    channel: Shared<V>,
    registry: Rc<Registry<OpenGl>>,
    _direction: PhantomData<D>,
}

fn find<S>(slots: &mut [GlHalf<S>], id: u64) -> &mut GlHalf<S> {
    slots.iter_mut().find(|slot| slot.id == id).expect("both halves of a slot are removed together")
}

/// Lets a CUDA end that has moved to another thread reach the frames that are queued for it.
fn mirror_queued<S: Resources<Api = OpenGl>, V>(
    slots: &mut [GlHalf<S>],
    graphics: &OpenGl,
    state: &mut State<Box<Cargo<V>>>,
) -> Result<()> {
    state
        .schedule
        .queued()
        .try_for_each(|(id, cargo)| find(slots, id).fill_mirrors(graphics, cargo))
}

impl<D: Direction, S: Resources<Api = OpenGl>, V> GlEnd<D, S, V> {
    pub(super) fn new(registry: Rc<Registry<OpenGl>>, channel: Shared<V>) -> Self {
        let (slots, held, published, next_id) = Default::default();
        Self { slots, held, published, next_id, channel, registry, _direction: PhantomData }
    }

    /// The number of slots.
    pub fn depth(&self) -> usize {
        self.channel.look(|state| state.schedule.depth())
    }

    /// Frames that are published, and have neither been received at their destination nor dropped.
    pub fn in_flight(&self) -> usize {
        self.channel.look(|state| state.schedule.in_flight())
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.channel.look(|state| state.schedule.dropped)
    }

    /// Replaces the slots, for another size or depth, while the ring runs.
    ///
    /// It does not wait, and loses no frame: those in the old slots are still delivered, at their
    /// old size, and each old slot is dropped when it falls free.
    ///
    /// # Errors
    /// As for [`Interop::create_ring`](crate::Interop::create_ring). The ring is then unchanged.
    #[doc(alias = "resize")]
    pub fn replace_slots(&mut self, slots: impl IntoIterator<Item = S>) -> Result<()> {
        let slots: Vec<_> =
            slots.into_iter().zip(self.next_id..).map(|(it, id)| GlHalf::new(id, it)).collect();
        let (mut slots, rules, _current) = (slots, self.channel.rules, self.registry.enter()?);
        match slots.len() {
            0 => return Err(Error::InvalidRing { reason: "it needs at least one slot" }),
            1 | 2 if rules.latest => {
                return Err(Error::InvalidRing { reason: "Latest needs three slots or more" });
            }
            count => self.next_id += count as u64,
        }
        let start = |slot: &mut GlHalf<S>| {
            let mut cargo = Cargo::new(&self.registry.cuda)?;
            match rules.cuda_produces {
                true => slot.give(&self.registry, &mut cargo, rules, false),
                false => slot.check(&self.registry, &mut cargo, rules),
            }?;
            Ok((slot.id, cargo))
        };
        let cargos = slots.iter_mut().map(start).collect::<Result<Vec<_>>>()?;
        self.slots.append(&mut slots);
        self.channel.update(|state| state.schedule.replace(cargos));
        self.tidy();
        Ok(())
    }

    /// Drops retired slots, and tells the producer which ones GL has finished reading.
    fn tidy(&mut self) {
        for slot in &mut self.slots {
            if slot.draining.take_if(|fence| fence.passed(Duration::ZERO)).is_some() {
                self.channel.update(|state| state.schedule.set_draining(slot.id, false));
            }
        }
        while self.slots.len() > self.depth() {
            let Some((id, cargo)) = self.channel.update(|state| state.schedule.take_retired())
            else {
                break;
            };
            drop(cargo);
            self.slots.retain(|slot| slot.id != id);
        }
    }

    /// Waits as `Channel::wait` does, and serves a CUDA end that has moved meanwhile.
    fn wait<T>(
        &mut self,
        timeout: Option<Duration>,
        mut attempt: impl FnMut(&mut State<Box<Cargo<V>>>) -> Result<Result<T, Blocked>, Stop>,
    ) -> Result<Option<T>> {
        let (slots, graphics, mut failure) = (&mut self.slots, &self.registry.graphics, Ok(()));
        let (channel, gl_produces) = (&self.channel, !self.channel.rules.cuda_produces);
        let outcome = channel.wait(End::Gl, timeout, |state| {
            if gl_produces
                && !state.cuda_is_local
                && state.schedule.queued().any(|it| it.1.needs_gl_thread())
            {
                failure = mirror_queued(slots, graphics, state);
                failure.as_ref().map_err(|_| Stop::TimedOut)?;
                channel.wake();
            }
            attempt(state)
        });
        failure.and_then(|()| optional(outcome))
    }

    /// Gives up what GL holds. A slot that was being filled is not published.
    fn let_go(&mut self) -> Result<()> {
        let (rules, Some((ticket, _))) = (self.channel.rules, &mut self.held) else {
            return Ok(());
        };
        let slot = find(&mut self.slots, ticket.id);
        if rules.cuda_produces {
            slot.give(&self.registry, &mut ticket.payload, rules, false)?;
        }
        if let Some((ticket, _)) = self.held.take() {
            self.channel.update(|state| {
                state.schedule.set_draining(ticket.id, slot.draining.is_some());
                state.schedule.put(ticket, Place::Free);
            });
        }
        Ok(())
    }

    pub(super) fn filling(&self) -> &S {
        let id = self.held.as_ref().map(|held| held.0.id);
        &self.slots.iter().find(|slot| Some(slot.id) == id).expect("a guard holds a slot").resources
    }

    pub(super) fn filling_mut(&mut self) -> &mut S {
        let id = self.held.as_ref().expect("a guard holds a slot").0.id;
        &mut find(&mut self.slots, id).resources
    }

    pub(super) fn publish(&mut self, value: V) -> Result<u64> {
        let (_current, rules) = (self.registry.enter()?, self.channel.rules);
        let (is_open, is_local) =
            self.channel.look(|state| (state.is_open(End::Cuda), state.cuda_is_local));
        is_open.then_some(()).ok_or(Error::Disconnected)?;
        if rules.latest {
            self.published = [self.published[1].take(), Some(self.registry.graphics.gl.fence()?)];
        }
        let (mut ticket, want) = self.held.take().expect("a guard holds a slot");
        if let Err(error) = find(&mut self.slots, ticket.id).give(
            &self.registry,
            &mut ticket.payload,
            rules,
            !is_local,
        ) {
            self.held = Some((ticket, want));
            return Err(error);
        }
        ticket.payload.value = Some(value);
        let sequence = self.channel.update(|state| state.schedule.publish(ticket));
        // The CUDA end may have moved while the frame was being given.
        self.wait(None, |_| Ok(Ok(()))).map(|_| sequence)
    }
}

impl<D: GlProduces, S: Resources<Api = OpenGl>, V> GlEnd<D, S, V> {
    /// Waits for a slot to fill. On a round trip this may be the slot of the current frame.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected), or the wait could never end.
    pub fn acquire(&mut self) -> Result<GlSlot<'_, D, S, V>> {
        self.acquire_within(None).map(no_timeout)
    }

    /// As [`acquire`](Self::acquire), but `None` if there is no slot now.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected).
    pub fn try_acquire(&mut self) -> Result<Option<GlSlot<'_, D, S, V>>> {
        self.acquire_within(Some(Duration::ZERO))
    }

    /// As [`acquire`](Self::acquire), but `None` after `timeout`.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected).
    pub fn acquire_timeout(&mut self, timeout: Duration) -> Result<Option<GlSlot<'_, D, S, V>>> {
        self.acquire_within(Some(timeout))
    }

    fn acquire_within(&mut self, timeout: Option<Duration>) -> Result<Option<GlSlot<'_, D, S, V>>> {
        let (_current, rules) = (self.registry.enter()?, self.channel.rules);
        self.tidy();
        let deadline = Deadline::after(timeout);
        if let Some(fence) = &self.published[0]
            && !self.registry.graphics.wait_for(fence, deadline)?
        {
            return Ok(None);
        }
        let was_filling = matches!(self.held, Some((_, Want::Slot)));
        if was_filling
            || self.held.is_some() && !self.channel.update(|state| state.schedule.has_free())
        {
            self.let_go()?;
        }
        let taken = self.wait(deadline.left(), |state| {
            match state.take(End::Gl, Want::Slot, |_| true)? {
                Err(Blocked::OtherEnd) if rules.round_trip && timeout.is_none() => {
                    Err(Stop::Hopeless)
                }
                taken => Ok(taken),
            }
        })?;
        let Some(mut ticket) = taken else { return Ok(None) };
        self.let_go()?;
        let arrived = find(&mut self.slots, ticket.id).take(
            &self.registry.graphics,
            &mut ticket.payload,
            rules,
            false,
        );
        self.held = Some((ticket, Want::Slot));
        arrived.map(|()| Some(GlSlot(self)))
    }

    /// Waits until the CUDA end has received, or `Latest` has dropped, every published frame.
    ///
    /// # Errors
    /// If the CUDA end goes away first, or is on this thread.
    pub fn drain(&mut self) -> Result<()> {
        let _current = self.registry.enter()?;
        self.wait(None, |state| state.drained()).map(no_timeout)
    }
}

impl<D: GlReceives, S: Resources<Api = OpenGl>, V> GlEnd<D, S, V> {
    /// Waits for the next frame, and gives up the current one. GL's next commands follow CUDA's
    /// work on it. A ring of one slot gives up its frame even if no other comes.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected) and has left no frame, or the wait
    /// could never end.
    pub fn receive(&mut self) -> Result<GlFrame<'_, D, S, V>> {
        self.receive_within(None).map(no_timeout)
    }

    /// As [`receive`](Self::receive), but `None` if there is no new frame now. The current frame
    /// then stays.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected) and has left no frame.
    pub fn try_receive(&mut self) -> Result<Option<GlFrame<'_, D, S, V>>> {
        self.receive_within(Some(Duration::ZERO))
    }

    /// As [`try_receive`](Self::try_receive), after waiting up to `timeout`.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected) and has left no frame.
    pub fn receive_timeout(&mut self, timeout: Duration) -> Result<Option<GlFrame<'_, D, S, V>>> {
        self.receive_within(Some(timeout))
    }

    /// The frame that was last received, to draw again.
    pub fn current(&mut self) -> Option<GlFrame<'_, D, S, V>> {
        let (ticket, Want::Frame) = self.held.as_mut()? else { return None };
        Some(GlFrame {
            resources: &mut find(&mut self.slots, ticket.id).resources,
            value: ticket.payload.value.as_mut()?,
            sequence: ticket.sequence,
            published: ticket.published,
            _direction: PhantomData,
        })
    }

    /// Gives up the current frame now, so that its slot can be filled sooner.
    ///
    /// # Errors
    /// If the context is not current, or an adopted object of the slot is gone.
    pub fn release(&mut self) -> Result<()> {
        let _current = self.registry.enter()?;
        self.let_go()
    }

    fn receive_within(
        &mut self,
        timeout: Option<Duration>,
    ) -> Result<Option<GlFrame<'_, D, S, V>>> {
        let (_current, rules) = (self.registry.enter()?, self.channel.rules);
        self.tidy();
        if rules.cuda_produces && self.slots.len() == 1 {
            self.let_go()?;
        }
        let taken =
            self.wait(timeout, |state| match state.take(End::Gl, Want::Frame, |_| true)? {
                Err(_)
                    if rules.round_trip && timeout.is_none() && state.schedule.in_flight() == 0 =>
                {
                    Err(Stop::Hopeless)
                }
                taken => Ok(taken),
            })?;
        let Some(mut ticket) = taken else { return Ok(None) };
        // The old frame's signal must come before the new one's wait, or CUDA would lose a slot.
        let arrived = self.let_go().and_then(|()| {
            find(&mut self.slots, ticket.id).take(
                &self.registry.graphics,
                &mut ticket.payload,
                rules,
                true,
            )
        });
        if let Err(error) = arrived {
            self.channel.update(|state| state.schedule.put_back(ticket));
            return Err(error);
        }
        self.held = Some((ticket, Want::Frame));
        Ok(self.current())
    }
}

impl<D: Direction, S: Resources<Api = OpenGl>, V> Drop for GlEnd<D, S, V> {
    fn drop(&mut self) {
        // The CUDA end still gets what was published, but the registered objects go with us.
        if !self.channel.rules.cuda_produces
            && let Ok(_current) = self.registry.enter()
        {
            let (slots, graphics) = (&mut self.slots, &self.registry.graphics);
            let mirrored = self.channel.update(|state| match state.is_open(End::Cuda) {
                true => mirror_queued(slots, graphics, state),
                false => Ok(()),
            });
            log_failure("dropping a ring", mirrored);
        }
        self.channel.close(End::Gl);
    }
}

impl<D: Direction, S: Resources<Api = OpenGl>, V> std::fmt::Debug for GlEnd<D, S, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GlEnd({} of {} slots in flight)", self.in_flight(), self.depth())
    }
}
