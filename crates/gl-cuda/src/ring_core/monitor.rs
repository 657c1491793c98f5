//! The schedule behind a lock: waiting, waking, polling the GPU, and the two ends going away.
//!
//! No driver is called under the lock.

use super::{
    Condvar, Deadline, Mutex, POLL_PERIOD,
    schedule::{Blocked, Rules, Schedule, SlotState, Ticket},
    yield_now,
};
use std::time::{Duration, Instant};

/// How long GL waits for a CUDA end that it last saw on its own thread. It may just have moved.
const GRACE: Duration = Duration::from_secs(2);

/// A payload whose work on the GPU can be asked about while another thread holds the payload.
pub trait Polled {
    type Work;

    fn work(&self) -> Self::Work;
    fn is_finished(work: &Self::Work) -> bool;
}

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

/// Why a wait has ended without success.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    TimedOut,
    Disconnected,
    Deadlock,
    /// Only the caller could bring about what it waits for.
    Hopeless,
}

/// Where the CUDA end made its last call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Whereabouts {
    Unknown,
    GlThread,
    Worker,
}

/// One try at something that may have to be waited for.
pub type Attempt<T> = Result<Result<T, Blocked>, Stop>;

pub struct State<P> {
    pub schedule: Schedule<P>,
    pub cuda_end: Whereabouts,
    is_gl_open: bool,
    is_cuda_open: bool,
}

impl<P> State<P> {
    pub fn is_open(&self, end: End) -> bool {
        match end {
            End::Gl => self.is_gl_open,
            End::Cuda => self.is_cuda_open,
        }
    }

    /// A consumer still gets what was published before the producer left.
    pub fn take(
        &mut self,
        end: End,
        want: Want,
        is_reachable: impl FnOnce(&P) -> bool,
    ) -> Attempt<Ticket<P>> {
        let is_connected = self.is_gl_open && self.is_cuda_open;
        let taken = match (want, end) {
            (Want::Slot, _) if !is_connected => return Err(Stop::Disconnected),
            (Want::Slot, _) => self.schedule.acquire(Instant::now()),
            (Want::Frame, End::Gl) => self.schedule.receive_on_gl(Instant::now()),
            (Want::Frame, End::Cuda) => self.schedule.receive_on_cuda(is_reachable),
        };
        match taken {
            Err(Blocked::OtherEnd) if !is_connected => Err(Stop::Disconnected),
            taken => Ok(taken),
        }
    }

    /// How much longer a wait for the other end may go on, if there is a limit. There is one while
    /// both ends seem to be on one thread.
    pub fn patience(&self, waited: Duration) -> Result<Option<Duration>, Stop> {
        match self.cuda_end {
            Whereabouts::GlThread if waited >= GRACE => Err(Stop::Deadlock),
            Whereabouts::GlThread => Ok(Some(GRACE - waited)),
            Whereabouts::Unknown | Whereabouts::Worker => Ok(None),
        }
    }

    /// Succeeds once the consumer has taken or dropped every published frame.
    pub fn drained(&self) -> Attempt<()> {
        match self.schedule.count(SlotState::Queued) {
            0 => Ok(Ok(())),
            _ if self.is_gl_open && self.is_cuda_open => Ok(Err(Blocked::OtherEnd)),
            _ => Err(Stop::Disconnected),
        }
    }
}

pub struct Monitor<P> {
    pub rules: Rules,
    state: Mutex<State<P>>,
    changed: Condvar,
}

impl<P: Polled> Monitor<P> {
    pub fn new(rules: Rules) -> Self {
        let state = State {
            schedule: Schedule::new(rules),
            cuda_end: Whereabouts::Unknown,
            is_gl_open: true,
            is_cuda_open: true,
        };
        Self { rules, state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn look<T>(&self, look: impl FnOnce(&State<P>) -> T) -> T {
        look(&self.state.lock())
    }

    /// Changes the state, and wakes the other end.
    pub fn update<T>(&self, update: impl FnOnce(&mut State<P>) -> T) -> T {
        let result = update(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    pub fn depth(&self) -> usize {
        self.look(|state| state.schedule.depth())
    }

    pub fn in_flight(&self) -> usize {
        self.look(|state| state.schedule.in_flight())
    }

    pub fn dropped(&self) -> u64 {
        self.look(|state| state.schedule.dropped())
    }

    pub fn close(&self, end: End) {
        self.update(|state| match end {
            End::Gl => state.is_gl_open = false,
            End::Cuda => state.is_cuda_open = false,
        });
    }

    /// Asks the GPU once about each slot's work, and returns whether all of it has finished.
    pub fn poll_all(&self) -> bool {
        let mut state = self.state.lock();
        // The other end may keep queuing more, which is left for the next time.
        let last_turn = state.schedule.last_turn();
        let mut polled_turn = 0;
        while let Some((turn, payload)) = state.schedule.unfinished(polled_turn)
            && turn <= last_turn
        {
            let work = payload.work();
            drop(state);
            let is_finished = P::is_finished(&work);
            state = self.state.lock();
            if is_finished {
                state.schedule.report_finished(turn);
            }
            polled_turn = turn;
        }
        state.schedule.unfinished(0).is_none()
    }

    /// Repeats `attempt` until it succeeds or stops, or the deadline has passed.
    pub fn wait<T>(
        &self,
        end: End,
        deadline: Deadline,
        mut attempt: impl FnMut(&mut State<P>) -> Attempt<T>,
    ) -> Result<T, Stop> {
        // A quick producer cannot afford to ask about more than the one frame that holds it up.
        let polls_sparingly = end == End::Cuda && self.rules.cuda_produces();
        let mut blocked_since = None;
        loop {
            if self.rules.is_latest() && !polls_sparingly {
                self.poll_all();
            }
            let mut state = self.state.lock();
            let outcome = attempt(&mut state);
            // A first attempt says where the CUDA end is, and a last one can end a drain.
            if blocked_since.is_none() || !matches!(outcome, Ok(Err(_))) {
                self.changed.notify_all();
            }
            let blocked = match outcome? {
                Ok(done) => return Ok(done),
                Err(Blocked::Briefly) => continue,
                Err(blocked) => blocked,
            };
            if blocked == Blocked::Gpu
                && polls_sparingly
                && let Some((turn, payload)) = state.schedule.unfinished(0)
            {
                let work = payload.work();
                drop(state);
                let is_finished = P::is_finished(&work);
                state = self.state.lock();
                if is_finished {
                    state.schedule.report_awaited(turn, Instant::now());
                    continue;
                }
            }
            let waited = blocked_since.get_or_insert_with(Instant::now).elapsed();
            let limit = match deadline.left() {
                Some(Duration::ZERO) => return Err(Stop::TimedOut),
                Some(left) => Some(left),
                None if blocked == Blocked::Gpu => None,
                None => state.patience(waited)?,
            };
            match (blocked, limit) {
                (Blocked::OtherEnd, Some(limit)) => _ = self.changed.wait_for(&mut state, limit),
                (Blocked::OtherEnd, None) => self.changed.wait(&mut state),
                // A short pause at first, since the GPU is often away for only one turn of GL's.
                _ if waited >= POLL_PERIOD => {
                    _ = self.changed.wait_for(&mut state, POLL_PERIOD.min(waited / 8))
                }
                _ => {
                    drop(state);
                    yield_now();
                }
            }
        }
    }
}
