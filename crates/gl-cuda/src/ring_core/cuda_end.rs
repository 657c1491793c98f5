//! The end of a ring that can go to another thread.

use super::{
    End, Payload, Ring, SlotTicket,
    monitor::{Attempt, Stop, Want, Whereabouts},
    optional,
    pace::{BurstGauge, Pace},
    schedule::{Blocked, SlotState},
};
use crate::{
    backend::Backend,
    backend::opengl::OpenGl,
    cuda::{Context, UserStream},
    gl::ContextIdentity,
    hand_over::{CudaHalf, Reach, Signal},
    types::{Deadline, Error, Result, log_failure},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub(crate) struct CudaEndCore<V> {
    held: Option<SlotTicket<V>>,
    /// `None` under `Latest`, where the schedule sets the pace.
    pace: Option<Pace>,
    gauge: BurstGauge,
    /// As of the last slot that was taken.
    is_in_burst: bool,
    waker: Option<Box<dyn Fn() + Send>>,
    gl_context: ContextIdentity,
    refuses_futile_timeouts: bool,
    pub ring: Arc<Ring<V>>,
    pub context: Arc<Context>,
}

impl<V> CudaEndCore<V> {
    pub(super) fn new(backend: &OpenGl, ring: Arc<Ring<V>>) -> Result<Self> {
        let context = backend.cuda().clone();
        let pace = if ring.monitor.rules.is_latest() { None } else { Some(Pace::new(&context)?) };
        let gl_context = backend.gl.identity.clone();
        Ok(Self {
            held: None,
            pace,
            gauge: BurstGauge::new(&context)?,
            is_in_burst: false,
            waker: None,
            gl_context,
            refuses_futile_timeouts: false,
            ring,
            context,
        })
    }

    pub fn set_waker(&mut self, wake: impl Fn() + Send + 'static) {
        self.waker = Some(Box::new(wake));
    }

    /// Makes a wait for this thread's own GL end an error even if it has a time-out. A binding waits
    /// in short steps, so that it can be interrupted, and would otherwise never learn of a deadlock.
    pub fn refuse_futile_timeouts(&mut self) {
        self.refuses_futile_timeouts = true;
    }

    fn wake(&self) {
        if let Some(wake) = &self.waker {
            wake();
        }
    }

    pub fn held(&self) -> Option<&SlotTicket<V>> {
        self.held.as_ref()
    }

    pub fn held_mut(&mut self) -> Option<&mut Payload<V>> {
        self.held.as_mut().map(|ticket| &mut *ticket.payload)
    }

    fn whereabouts(&self) -> Whereabouts {
        if self.gl_context.is_usable() { Whereabouts::GlThread } else { Whereabouts::Worker }
    }

    /// The GL end cannot leave its thread, so a wait for it there would never end.
    fn unless_deadlocked<T>(&self, attempt: Attempt<T>) -> Attempt<T> {
        match attempt {
            Ok(Err(Blocked::OtherEnd)) if self.gl_context.thread().is_current() => {
                Err(Stop::Deadlock)
            }
            other => other,
        }
    }

    /// Takes a slot or a frame, whichever this end gets, and returns whether it had one in time.
    pub fn take(&mut self, stream: UserStream, timeout: Option<Duration>) -> Result<bool> {
        // This runs the user's code, which could end the GL context, so it comes before any check.
        if self.held.is_some() {
            self.finish(None)?;
        }
        let _current = self.context.enter()?;
        let monitor = &self.ring.monitor;
        let rules = monitor.rules;
        let deadline = Deadline::after(timeout);
        let checked = stream.checked(&self.context)?;
        let whereabouts = self.whereabouts();
        self.free_retired(whereabouts, deadline)?;
        if let Some(pace) = &mut self.pace
            && !pace.wait(checked, deadline)?
        {
            return Ok(false);
        }
        let lag = self.gauge.count_frame(checked, self.is_in_burst)?;

        let want = if rules.cuda_produces() { Want::Slot } else { Want::Frame };
        let may_refuse = timeout.is_none_or(|time| self.refuses_futile_timeouts && !time.is_zero());
        let mut reach = Reach::AnyThread;
        let mut depth = 0;
        let mut is_in_burst = false;
        if let Some(lag) = lag {
            monitor.update(|state| state.schedule.report_keeping_up(lag));
        }
        let taken = monitor.wait(End::Cuda, deadline, |state| {
            state.cuda_end = whereabouts;
            depth = state.schedule.depth();
            let is_beside_gl = whereabouts == Whereabouts::GlThread && state.is_open(End::Gl);
            // Most frames of a `Latest` producer are never shown, so they must not involve GL.
            let involves_gl = is_beside_gl && !(rules.is_latest() && rules.cuda_produces());
            reach = if involves_gl { Reach::GlThread } else { Reach::AnyThread };
            let is_reachable =
                |payload: &Payload<V>| involves_gl || !payload.cuda.needs_gl_thread();
            let attempt = state.take(End::Cuda, want, |payload| is_reachable(payload));
            is_in_burst = state.schedule.is_in_longest_burst();
            if may_refuse { self.unless_deadlocked(attempt) } else { attempt }
        });
        self.is_in_burst = is_in_burst;
        let Some(mut ticket) = optional(taken)? else { return Ok(false) };

        if let Err(error) = begin(&mut ticket.payload.cuda, &self.context, stream, reach, deadline)
        {
            let state = if want == Want::Slot { SlotState::Free } else { SlotState::Queued };
            monitor.update(|shared| shared.schedule.put(ticket, state));
            return Err(error);
        }
        if let Some(pace) = &mut self.pace {
            pace.count_frame(depth);
        }
        self.held = Some(ticket);
        Ok(true)
    }

    /// Lets the ring's queued work run out, and frees the memory of replaced slots in the gap.
    fn free_retired(&self, whereabouts: Whereabouts, deadline: Deadline) -> Result<()> {
        let Ring { monitor, retired } = &*self.ring;
        if retired.is_empty() {
            return Ok(());
        }
        // Under `Latest` the GL thread never waits for a kernel.
        let must_not_wait = whereabouts == Whereabouts::GlThread && monitor.rules.is_latest();
        let patience = if must_not_wait { Deadline::after(Some(Duration::ZERO)) } else { deadline };
        if patience.poll(|| Ok(monitor.poll_all()))? {
            retired.free();
        }
        Ok(())
    }

    /// Passes on the slot that is held, as a frame if there is a `value`, and returns its sequence
    /// number. After an error the slot stays held, and the next call passes it on with no frame.
    pub fn finish(&mut self, value: Option<V>) -> Result<u64> {
        let rules = self.ring.monitor.rules;
        let publishes = value.is_some();
        let Some(mut ticket) = self.held.take() else { return Ok(0) };
        let is_sure_to_reach_gl = !rules.cuda_produces() || publishes && !rules.is_latest();
        let signal = if is_sure_to_reach_gl { Signal::Now } else { Signal::WhenTaken };
        let ended = self.context.enter().and_then(|_current| ticket.payload.cuda.end(signal));
        if let Err(error) = ended {
            self.held = Some(ticket);
            return Err(error);
        }
        // The user's value may own anything, so it drops last.
        let _old_value = value.and_then(|value| ticket.payload.value.replace(value));
        let sequence = ticket.sequence;
        let passed = self.ring.monitor.update(|state| {
            if publishes && state.is_open(End::Gl) {
                return Ok(state.schedule.publish(ticket, Instant::now()));
            }
            let next = if rules.is_round_trip() { SlotState::Returned } else { SlotState::Free };
            state.schedule.put(ticket, next);
            if publishes { Err(Error::Disconnected) } else { Ok(sequence) }
        });
        self.wake();
        passed
    }

    /// Waits until the GL end has received, or `Latest` has dropped, every published frame.
    pub fn drain(&mut self) -> Result<()> {
        let whereabouts = self.whereabouts();
        let drained = self.ring.monitor.wait(End::Cuda, Deadline::NEVER, |state| {
            state.cuda_end = whereabouts;
            self.unless_deadlocked(state.drained())
        });
        optional(drained).map(drop)
    }
}

fn begin(
    cuda: &mut CudaHalf,
    context: &Arc<Context>,
    stream: UserStream,
    reach: Reach,
    deadline: Deadline,
) -> Result<()> {
    // A stream that waits for another keeps the GPU for a whole time slice, 2 ms, even if that one
    // is waiting for GL. So the host does the waiting, as far as it may.
    if !cuda.was_last_on(&stream) {
        cuda.done().finishes_by(deadline)?;
    }
    cuda.begin(context, stream, reach)
}

impl<V> Drop for CudaEndCore<V> {
    fn drop(&mut self) {
        log_failure("dropping a ring", self.finish(None));
        self.ring.monitor.close(End::Cuda);
        self.wake();
    }
}
