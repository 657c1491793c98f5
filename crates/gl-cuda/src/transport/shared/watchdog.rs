//! Frees GL from a semaphore that a faulted CUDA context will never signal.
//!
//! GL's thread may be blocked by then, so this takes a thread of its own: one for each GPU, shared
//! by all `Interop`s on it, and joined when the last of them drops.

use crate::{
    Error, Result,
    cuda::{OwnedStream, Stream},
    error::log_failure,
    vulkan::{Device, Semaphore},
};
use parking_lot::Mutex;
use std::{
    sync::{
        Arc, Condvar, PoisonError, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
    time::Duration,
};

const PERIOD: Duration = Duration::from_millis(50);

static RUNNING: Mutex<Vec<Weak<Watchdog>>> = Mutex::new(Vec::new());

struct Watched {
    /// Idle, so that asking about it tells only whether the context has faulted.
    stream: OwnedStream,
    to_gl: Semaphore,
    /// GL has submitted a wait since it was last freed.
    waiting: AtomicBool,
}

impl Watched {
    fn check(&self) {
        if !self.waiting.load(Ordering::Acquire) {
            return;
        }
        let stream = self.stream.get();
        match stream.context.enter().and_then(|_current| stream.is_idle()) {
            Err(Error::KernelFault { .. }) => self.free_gl(),
            health => log_failure("watching for a fault", health),
        }
    }

    fn free_gl(&self) {
        if self.waiting.swap(false, Ordering::AcqRel) {
            log_failure("freeing GL from a semaphore", self.to_gl.signal());
        }
    }
}

/// `None` tells the thread to stop. These are std's locks, since parking_lot's would leave a table
/// behind at each unload of a plug-in.
type List = Arc<(std::sync::Mutex<Option<Vec<Arc<Watched>>>>, Condvar)>;

pub(super) struct Watchdog {
    pub device: Arc<Device>,
    list: List,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    pub fn of_device(uuid: [u8; 16], driver_uuid: [u8; 16]) -> Result<Arc<Self>> {
        let mut running = RUNNING.lock();
        let all: Vec<_> = running.iter().filter_map(Weak::upgrade).collect();
        let found = all.iter().find(|watchdog| watchdog.device.uuid == uuid).cloned();
        let watchdog = found.map_or_else(
            || {
                let started = Arc::new(Self::start(Device::open(uuid, driver_uuid)?)?);
                running.push(Arc::downgrade(&started));
                Ok(started)
            },
            Ok,
        );
        // One of `all` may be the last reference by now, and its drop takes the lock.
        drop(running);
        watchdog
    }

    fn start(device: Device) -> Result<Self> {
        let list: List = Arc::new((Some(Vec::new()).into(), Condvar::new()));
        let shared = list.clone();
        let thread = std::thread::Builder::new().name("gl-cuda watchdog".into()).spawn(move || {
            let mut guard = shared.0.lock().unwrap_or_else(PoisonError::into_inner);
            while let Some(list) = &*guard {
                for watched in list {
                    watched.check();
                }
                guard =
                    shared.1.wait_timeout(guard, PERIOD).unwrap_or_else(PoisonError::into_inner).0;
            }
        });
        let failed = |error: std::io::Error| Error::System {
            call: "starting a thread",
            reason: error.to_string(),
        };
        Ok(Self { device: Arc::new(device), list, thread: Some(thread.map_err(failed)?) })
    }

    fn edit(&self, edit: impl FnOnce(&mut Option<Vec<Arc<Watched>>>)) {
        edit(&mut self.list.0.lock().unwrap_or_else(PoisonError::into_inner));
    }

    pub fn watch(self: &Arc<Self>, stream: OwnedStream, to_gl: Semaphore) -> Watch {
        let watched = Arc::new(Watched { stream, to_gl, waiting: false.into() });
        self.edit(|list| list.iter_mut().for_each(|list| list.push(watched.clone())));
        Watch { watched, watchdog: self.clone() }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.edit(|list| *list = None);
        self.list.1.notify_one();
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            log::error!("the watchdog thread panicked");
        }
        let mut running = RUNNING.lock();
        running.retain(|watchdog| watchdog.strong_count() > 0);
        running.shrink_to_fit();
    }
}

/// Keeps a semaphore under watch.
pub(super) struct Watch {
    watched: Arc<Watched>,
    watchdog: Arc<Watchdog>,
}

impl Watch {
    pub fn gl_waits(&self) {
        self.watched.waiting.store(true, Ordering::Release);
    }

    pub fn free_gl(&self) {
        self.watched.free_gl();
    }

    pub fn stream(&self) -> Stream<'_> {
        self.watched.stream.get()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let is_other = |other: &Arc<Watched>| !Arc::ptr_eq(other, &self.watched);
        self.watchdog.edit(|list| list.iter_mut().for_each(|list| list.retain(is_other)));
        // A fault since the last round would otherwise leave GL waiting for good.
        self.watched.check();
    }
}
