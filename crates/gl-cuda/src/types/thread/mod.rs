//! The identity of a thread, whether it has ended, and values that belong to one.
//!
//! Nothing here has a thread-local destructor, which would keep a plug-in loaded for as long as its
//! host's thread runs. The system tells us instead.

mod bound;
#[cfg_attr(unix, path = "sentinel_unix.rs")]
#[cfg_attr(windows, path = "sentinel_windows.rs")]
mod sentinel;

pub(crate) use bound::{ThreadBound, drop_returned_values};

use parking_lot::Mutex;
use sentinel::Sentinel;
use std::{
    cell::Cell,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

/// Tells a thread from all others, also from those that have ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Thread(u64);

impl Thread {
    #[inline]
    pub fn current() -> Self {
        const UNNUMBERED: u64 = 0;
        static NEXT: AtomicU64 = AtomicU64::new(1);
        thread_local!(static NUMBER: Cell<u64> = const { Cell::new(UNNUMBERED) });
        if NUMBER.get() == UNNUMBERED {
            NUMBER.set(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        Self(NUMBER.get())
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self == Self::current()
    }
}

/// A thread whose end other threads can notice.
struct WatchedThread {
    id: Thread,
    sentinel: Sentinel,
}

/// So that a thread needs only one sentinel, however many values it owns.
static WATCHED: Mutex<Vec<(Thread, Weak<WatchedThread>)>> = Mutex::new(Vec::new());

impl WatchedThread {
    fn current() -> Arc<Self> {
        let id = Thread::current();
        let mut watched = WATCHED.lock();
        let mut own = watched.iter().filter(|(thread, _)| *thread == id);
        own.find_map(|(_, known)| known.upgrade()).unwrap_or_else(|| {
            let new = Arc::new(Self { id, sentinel: Sentinel::new() });
            watched.push((id, Arc::downgrade(&new)));
            new
        })
    }

    /// It is true by the time that a `join` of the thread returns.
    fn has_ended(&self) -> bool {
        self.sentinel.has_ended()
    }
}

impl Drop for WatchedThread {
    fn drop(&mut self) {
        let mut watched = WATCHED.lock();
        watched.retain(|(_, known)| known.strong_count() > 0);
        watched.shrink_to_fit();
    }
}
