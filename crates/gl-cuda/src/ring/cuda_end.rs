//! The end of a ring that can go to another thread.

use super::{
    Direction, GlProduces, Shared, Ticket, ToGl,
    channel::{End, Want},
    frames::{CudaFrame, CudaSlot},
    no_timeout, optional,
    schedule::{Blocked, Payload, Place},
};
use crate::{
    Error, Resources, Result, Views,
    cuda::{Context, Stream},
    deadline::Deadline,
    error::log_failure,
    gl::CurrentContext,
    mapping::Cursor,
    side::{Lanes, Members},
};
use cudarc::driver::{CudaContext, CudaStream};
use std::{marker::PhantomData, sync::Arc, time::Duration};

/// The CUDA end of a ring that runs in direction `D`, with slots `S` and values `V`.
///
/// It is `Send`, and needs no GL context. If you use it on the GL thread and then move it, frames
/// of Registered objects that were queued for it by then arrive at the GL end's next call.
pub struct CudaEnd<D: Direction, S: Resources, V = ()> {
    pub(super) held: Option<Ticket<V>>,
    members: Members,
    pub(super) lanes: Lanes,
    gl_context: CurrentContext,
    waker: Option<Box<dyn Fn() + Send>>,
    channel: Shared<V>,
    _types: PhantomData<fn() -> (D, S)>,
}

impl<D: Direction, S: Resources, V> CudaEnd<D, S, V> {
    pub(super) fn new(
        context: &Arc<Context>,
        gl_context: CurrentContext,
        channel: Shared<V>,
    ) -> Result<Self> {
        let (members, lanes) = (Members::default(), Lanes::new(context)?);
        Ok(Self {
            held: None,
            members,
            lanes,
            gl_context,
            waker: None,
            channel,
            _types: PhantomData,
        })
    }

    /// The CUDA context, for a worker's streams and modules.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.lanes.context.cudarc()
    }

    /// Frames that are published, and have neither been received at their destination nor dropped.
    pub fn in_flight(&self) -> usize {
        self.channel.look(|state| state.schedule.in_flight())
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.channel.look(|state| state.schedule.dropped)
    }

    /// Calls `wake` each time that this end passes a slot on, and when it drops: to wake an event
    /// loop. Under `Latest` the frame may not have finished yet, so keep drawing while
    /// [`GlEnd::in_flight`](super::GlEnd::in_flight) is not 0.
    pub fn set_waker(&mut self, wake: impl Fn() + Send + 'static) {
        self.waker = Some(Box::new(wake));
    }

    pub(super) fn views(&mut self) -> Views<'_, S> {
        S::views(&mut Cursor::new(&self.members, &self.lanes))
    }

    /// Returns whether it took a slot.
    fn take(
        &mut self,
        stream: &Arc<CudaStream>,
        want: Want,
        timeout: Option<Duration>,
    ) -> Result<bool> {
        let (context, rules) = (self.lanes.context.clone(), self.channel.rules);
        let _current = context.enter()?;
        self.finish(None)?;
        let main = Stream::for_hand_over(&context, stream)?;
        let is_local = self.gl_context.is_current();
        let deadline = Deadline::after(timeout);
        let taken = self.channel.wait(End::Cuda, timeout, |state| {
            state.cuda_is_local = is_local;
            let direct = is_local && state.is_open(End::Gl);
            let taken = state.take(End::Cuda, want, |cargo| direct || !cargo.needs_gl_thread())?;
            Ok(taken.map(|ticket| (ticket, direct)))
        });
        let Some((mut ticket, direct)) = optional(taken)? else { return Ok(false) };
        let (cargo, members) = (&mut ticket.payload, &mut self.members);
        // A stream that waits for another keeps the GPU for a whole time slice, 2 ms, even if that
        // one is waiting for GL. So the host does the waiting, as far as it may.
        if cargo.is_busy_elsewhere(main) {
            let arrived = |_: &mut _| Ok(cargo.is_finished().then_some(()).ok_or(Blocked::Gpu));
            _ = self.channel.wait(End::Cuda, deadline.left(), arrived);
        }
        let begun = (|| {
            // Under `Latest` most frames are never shown, and a mirror spares them the map.
            match direct && !(rules.latest && rules.cuda_produces) {
                true => cargo.drop_mirrors()?,
                false => cargo.mirrored = true,
            }
            cargo.unload(members, main)?;
            cargo.follow_users(stream)?;
            if let Some(baton) = &mut cargo.baton {
                baton.cuda_takes(main)?;
            }
            members.map(main)
        })();
        if let Err(error) = begun {
            self.members.clear();
            // The semaphore's wait may be on this stream, and the next try on another.
            log_failure("giving a slot back", ticket.payload.mark(main));
            let place = if want == Want::Slot { Place::Free } else { Place::Queued };
            self.channel.update(|state| state.schedule.put(ticket, place));
            return Err(error);
        }
        self.lanes.begin(stream);
        self.held = Some(ticket);
        Ok(true)
    }

    /// Passes on the slot that is held, as a frame if there is a `value`, and returns its sequence
    /// number. After an error the slot stays held, and the next call passes it on with no frame.
    pub(super) fn finish(&mut self, value: Option<V>) -> Result<u64> {
        let (rules, Some(ticket)) = (self.channel.rules, &mut self.held) else { return Ok(0) };
        let (context, cargo) = (self.lanes.context.clone(), &mut ticket.payload);
        let _current = context.enter()?;
        let stream = self.lanes.join()?;
        self.members.unmap(stream)?;
        let is_for_gl = !rules.cuda_produces || value.is_some() && !rules.latest;
        if let Some(baton) = cargo.baton.as_mut().filter(|_| is_for_gl) {
            baton.cuda_gives(stream)?;
        }
        cargo.mark_users(self.lanes.stream(), stream)?;
        self.members.clear();
        self.lanes.end();
        let Some(mut ticket) = self.held.take() else { return Ok(0) };
        let (publishes, sequence) = (value.is_some(), ticket.sequence);
        if publishes {
            ticket.payload.value = value;
        }
        let passed = self.channel.update(|state| match publishes {
            true if state.is_open(End::Gl) => Ok(state.schedule.publish(ticket)),
            _ => {
                state
                    .schedule
                    .put(ticket, if rules.round_trip { Place::Returned } else { Place::Free });
                if publishes { Err(Error::Disconnected) } else { Ok(sequence) }
            }
        });
        self.waker.iter().for_each(|wake| wake());
        passed
    }
}

impl<S: Resources, V> CudaEnd<ToGl, S, V> {
    /// Waits for a slot to fill on `stream`. What it holds is unspecified: some older frame.
    ///
    /// # Errors
    /// If the GL end is [gone](crate::Error::Disconnected), the wait could never end, the stream is
    /// of another context or is capturing, or a kernel has faulted.
    pub fn acquire(&mut self, stream: &Arc<CudaStream>) -> Result<CudaSlot<'_, ToGl, S, V>> {
        self.acquire_within(stream, None).map(no_timeout)
    }

    /// As [`acquire`](Self::acquire), but `None` if there is no slot now.
    ///
    /// # Errors
    /// As there.
    pub fn try_acquire(
        &mut self,
        stream: &Arc<CudaStream>,
    ) -> Result<Option<CudaSlot<'_, ToGl, S, V>>> {
        self.acquire_within(stream, Some(Duration::ZERO))
    }

    /// As [`acquire`](Self::acquire), but `None` after `timeout`.
    ///
    /// # Errors
    /// As there.
    pub fn acquire_timeout(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Duration,
    ) -> Result<Option<CudaSlot<'_, ToGl, S, V>>> {
        self.acquire_within(stream, Some(timeout))
    }

    fn acquire_within(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Option<Duration>,
    ) -> Result<Option<CudaSlot<'_, ToGl, S, V>>> {
        Ok(self.take(stream, Want::Slot, timeout)?.then(|| CudaSlot::new(self)))
    }

    /// Waits until the GL end has received, or `Latest` has dropped, every published frame.
    ///
    /// # Errors
    /// If the GL end goes away first, or is on this thread.
    pub fn drain(&mut self) -> Result<()> {
        let is_local = self.gl_context.is_current();
        let drained = self.channel.wait(End::Cuda, None, |state| {
            state.cuda_is_local = is_local;
            state.drained()
        });
        optional(drained).map(no_timeout)
    }
}

impl<D: GlProduces, S: Resources, V> CudaEnd<D, S, V> {
    /// Waits for the next frame. Work on `stream` follows GL's work on it.
    ///
    /// # Errors
    /// If the GL end is [gone](crate::Error::Disconnected) and has left no frame, the wait could
    /// never end, the stream is of another context or is capturing, or a kernel has faulted.
    pub fn receive(&mut self, stream: &Arc<CudaStream>) -> Result<CudaFrame<'_, D, S, V>> {
        self.receive_within(stream, None).map(no_timeout)
    }

    /// As [`receive`](Self::receive), but `None` if there is no frame now.
    ///
    /// # Errors
    /// As there.
    pub fn try_receive(
        &mut self,
        stream: &Arc<CudaStream>,
    ) -> Result<Option<CudaFrame<'_, D, S, V>>> {
        self.receive_within(stream, Some(Duration::ZERO))
    }

    /// As [`receive`](Self::receive), but `None` after `timeout`.
    ///
    /// # Errors
    /// As there.
    pub fn receive_timeout(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Duration,
    ) -> Result<Option<CudaFrame<'_, D, S, V>>> {
        self.receive_within(stream, Some(timeout))
    }

    fn receive_within(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Option<Duration>,
    ) -> Result<Option<CudaFrame<'_, D, S, V>>> {
        Ok(self.take(stream, Want::Frame, timeout)?.then(|| CudaFrame::new(self)))
    }
}

impl<D: Direction, S: Resources, V> Drop for CudaEnd<D, S, V> {
    fn drop(&mut self) {
        log_failure("dropping a ring", self.finish(None));
        if self.held.is_some() {
            // Its work has no mark to wait for, and its memory is about to go.
            self.lanes.context.release(|| self.lanes.context.synchronize());
        }
        self.channel.close(End::Cuda);
        self.waker.iter().for_each(|wake| wake());
    }
}

impl<D: Direction, S: Resources, V> std::fmt::Debug for CudaEnd<D, S, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CudaEnd({} in flight)", self.in_flight())
    }
}
