//! Notices when a CUDA context ends, and frees GL from the signals that will then never come.
//!
//! GL's thread may be blocked by then, so this takes a thread of its own. All `Interop`s share it,
//! and the last of them joins it.

use crate::{
    cuda::{Context, Stream},
    types::{Error, POLL_PERIOD, RESCUE_TIME, Result, is_exiting, log_failure, unless_exiting},
    vulkan::Semaphore,
};
use parking_lot::Mutex;
use std::{
    sync::{Arc, Condvar, OnceLock, PoisonError, Weak},
    thread::JoinHandle,
    time::{Duration, Instant},
};

const PERIOD: Duration = Duration::from_millis(50);

struct Watched {
    context: Arc<Context>,
    /// Those on which GL waits for this context.
    semaphores: Mutex<Vec<Weak<Semaphore>>>,
    ended_at: OnceLock<Instant>,
}

impl Watched {
    /// Returns how soon to check again.
    fn check(&self) -> Duration {
        let ask = || {
            let _current = self.context.enter()?;
            Stream::per_thread(&self.context).is_idle()
        };
        match unless_exiting(ask) {
            Err(Error::KernelFault { .. } | Error::CudaReset) => {}
            health => {
                log_failure("watching for a fault", health);
                return PERIOD;
            }
        }
        let semaphores = self.semaphores.lock();
        for semaphore in semaphores.iter().filter_map(Weak::upgrade) {
            log_failure("freeing GL from a semaphore", semaphore.signal());
        }
        // A signal frees one wait, and we cannot see how many GL has queued. So at first they follow
        // each other with hardly a pause.
        let is_recent = self.ended_at.get_or_init(Instant::now).elapsed() < RESCUE_TIME;
        if is_recent && !semaphores.is_empty() { POLL_PERIOD } else { PERIOD }
    }
}

/// These are std's locks, since parking_lot's leave a table behind once a thread has waited on one,
/// which a plug-in would leak at each unload.
#[derive(Default)]
struct WatchList {
    state: std::sync::Mutex<ListState>,
    stopped: Condvar,
}

#[derive(Default)]
struct ListState {
    watched: Vec<Arc<Watched>>,
    is_stopped: bool,
}

impl WatchList {
    fn lock(&self) -> std::sync::MutexGuard<'_, ListState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self) {
        let mut state = self.lock();
        while !state.is_stopped {
            let pause = state.watched.iter().map(|watched| watched.check()).min();
            let woken = self.stopped.wait_timeout(state, pause.unwrap_or(PERIOD));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

struct Watchdog {
    list: Arc<WatchList>,
    thread: Option<JoinHandle<()>>,
}

static RUNNING: Mutex<Weak<Watchdog>> = Mutex::new(Weak::new());

impl Watchdog {
    fn get() -> Result<Arc<Self>> {
        let mut running = RUNNING.lock();
        if let Some(watchdog) = running.upgrade() {
            return Ok(watchdog);
        }
        let list = Arc::new(WatchList::default());
        let threads_list = list.clone();
        let builder = std::thread::Builder::new().name("gl-cuda watchdog".into());
        let thread = builder.spawn(move || threads_list.run()).map_err(|error| Error::System {
            call: "starting a thread",
            reason: error.to_string(),
        })?;
        let watchdog = Arc::new(Self { list, thread: Some(thread) });
        *running = Arc::downgrade(&watchdog);
        Ok(watchdog)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.list.lock().is_stopped = true;
        self.list.stopped.notify_one();
        // An exiting process may have ended the thread already, or be about to.
        if !is_exiting()
            && let Some(thread) = self.thread.take()
            && thread.join().is_err()
        {
            log::error!("the watchdog thread panicked");
        }
        let mut running = RUNNING.lock();
        if running.strong_count() == 0 {
            *running = Weak::new();
        }
    }
}

/// Keeps a context under watch.
pub(super) struct Watch {
    watched: Arc<Watched>,
    watchdog: Arc<Watchdog>,
}

impl Watch {
    pub fn start(context: &Arc<Context>) -> Result<Self> {
        let watchdog = Watchdog::get()?;
        let watched = Arc::new(Watched {
            context: context.clone(),
            semaphores: Mutex::default(),
            ended_at: OnceLock::new(),
        });
        watchdog.list.lock().watched.push(watched.clone());
        Ok(Self { watched, watchdog })
    }

    /// The semaphore is watched for as long as it lives.
    pub fn add(&self, semaphore: &Arc<Semaphore>) {
        let mut semaphores = self.watched.semaphores.lock();
        semaphores.retain(|known| known.strong_count() > 0);
        semaphores.push(Arc::downgrade(semaphore));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.watchdog.list.lock().watched.retain(|other| !Arc::ptr_eq(other, &self.watched));
    }
}
