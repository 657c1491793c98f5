//! The schedule behind a lock: waiting, waking, and the two ends going away.

use super::{
    Condvar, Mutex,
    schedule::{Blocked, Payload, Place, Rules, Schedule, Ticket},
};
use std::time::{Duration, Instant};

/// The GPU wakes nobody, so it is polled: without a pause for this long, and then this often.
const POLL: Duration = Duration::from_micros(200);

/// How long GL waits for a CUDA end that it last saw on its own thread. It may just have moved.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Gl,
    Cuda,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Want {
    /// A slot to fill.
    Slot,
    Frame,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    TimedOut,
    Disconnected,
    Deadlock,
    /// Only the caller could bring about what it waits for.
    Hopeless,
}

pub struct State<P> {
    pub schedule: Schedule<P>,
    gl_is_open: bool,
    cuda_is_open: bool,
    /// The CUDA end's last call came from the GL thread.
    pub cuda_is_local: bool,
}

impl<P: Payload> State<P> {
    pub fn is_open(&self, end: End) -> bool {
        if end == End::Gl { self.gl_is_open } else { self.cuda_is_open }
    }

    /// One try at taking a slot. A consumer still gets what was published before the producer left.
    pub fn take(
        &mut self,
        end: End,
        want: Want,
        is_ready: impl FnOnce(&P) -> bool,
    ) -> Result<Result<Ticket<P>, Blocked>, Stop> {
        let other_is_open = self.is_open(if end == End::Gl { End::Cuda } else { End::Gl });
        let taken = match (want, end) {
            (Want::Slot, _) if !other_is_open => return Err(Stop::Disconnected),
            (Want::Slot, _) => self.schedule.acquire(),
            (Want::Frame, End::Gl) => self.schedule.receive_on_gl(),
            (Want::Frame, End::Cuda) => self.schedule.receive_on_cuda(is_ready),
        };
        match taken {
            Err(Blocked::OtherEnd) if !other_is_open => Err(Stop::Disconnected),
            taken => Ok(taken),
        }
    }

    /// One look at whether the consumer has taken or dropped every published frame.
    pub fn drained(&self) -> Result<Result<(), Blocked>, Stop> {
        match self.schedule.count(Place::Queued) {
            0 => Ok(Ok(())),
            _ if self.gl_is_open && self.cuda_is_open => Ok(Err(Blocked::OtherEnd)),
            _ => Err(Stop::Disconnected),
        }
    }
}

pub struct Channel<P> {
    pub rules: Rules,
    state: Mutex<State<P>>,
    changed: Condvar,
}

impl<P: Payload> Channel<P> {
    pub fn new(rules: Rules) -> Self {
        let schedule = Schedule::new(rules);
        let state = State { schedule, gl_is_open: true, cuda_is_open: true, cuda_is_local: false };
        Self { rules, state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn look<T>(&self, look: impl FnOnce(&State<P>) -> T) -> T {
        look(&self.state.lock())
    }

    /// Changes the state, and wakes the other end.
    pub fn update<T>(&self, update: impl FnOnce(&mut State<P>) -> T) -> T {
        let result = update(&mut self.state.lock());
        self.wake();
        result
    }

    pub fn wake(&self) {
        self.changed.notify_all();
    }

    pub fn close(&self, end: End) {
        self.update(|state| match end {
            End::Gl => state.gl_is_open = false,
            End::Cuda => state.cuda_is_open = false,
        });
    }

    /// Repeats `attempt` until it succeeds or stops, or `timeout` has passed.
    pub fn wait<T>(
        &self,
        end: End,
        timeout: Option<Duration>,
        mut attempt: impl FnMut(&mut State<P>) -> Result<Result<T, Blocked>, Stop>,
    ) -> Result<T, Stop> {
        let (mut start, mut state) = (None, self.state.lock());
        loop {
            let outcome = attempt(&mut state);
            // A first attempt says where the CUDA end is, and a last one can end a drain.
            if start.is_none() || !matches!(outcome, Ok(Err(_))) {
                self.wake();
            }
            let blocked = match outcome? {
                Ok(done) => return Ok(done),
                Err(blocked) => blocked,
            };
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            let left = match timeout {
                Some(timeout) if waited >= timeout => return Err(Stop::TimedOut),
                Some(timeout) => Some(timeout - waited),
                None if blocked == Blocked::Gpu || !state.cuda_is_local => None,
                None if end == End::Cuda || waited >= GRACE => return Err(Stop::Deadlock),
                None => Some(GRACE - waited),
            };
            match (blocked, left) {
                (Blocked::Gpu, _) if waited < POLL => {
                    drop(state);
                    super::yield_now();
                    state = self.state.lock();
                }
                (Blocked::Gpu, _) => _ = self.changed.wait_for(&mut state, POLL),
                (Blocked::OtherEnd, Some(left)) => _ = self.changed.wait_for(&mut state, left),
                (Blocked::OtherEnd, None) => self.changed.wait(&mut state),
            }
        }
    }
}
