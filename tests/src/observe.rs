//! Watches the process from the side: its log, its heap, and what the system has given it.

use crate::{Result, Rig};
use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    sync::{
        Mutex,
        atomic::{AtomicIsize, Ordering},
    },
};

static WARNINGS: Mutex<Vec<(log::Level, String)>> = Mutex::new(Vec::new());

struct Recorder;

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        if record.target().starts_with("gl_cuda") {
            WARNINGS.lock().unwrap().push((record.level(), record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

/// Starts to record the log. The runner does so for each test, but not for a test's own process.
pub fn start_log() {
    log::set_logger(&Recorder).unwrap();
    log::set_max_level(log::LevelFilter::Info);
}

/// What the library has logged since the last call. A test that expects a message must take it.
pub fn take_warnings() -> Vec<String> {
    take_log().into_iter().map(|(_, message)| message).collect()
}

/// As [`take_warnings`], with each message's level.
pub fn take_log() -> Vec<(log::Level, String)> {
    std::mem::take(&mut WARNINGS.lock().unwrap())
}

pub(crate) fn assert_silent() {
    assert_eq!(take_warnings(), [""; 0], "the library is not silent");
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static HEAP: AtomicIsize = AtomicIsize::new(0);
thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HEAP.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

/// How often this thread has allocated.
pub fn allocations() -> usize {
    ALLOCATIONS.get()
}

/// What the process holds. What the system cannot tell is 0.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    /// Bytes in use on the GPU.
    pub gpu: isize,
    /// Bytes on Rust's heap.
    pub heap: isize,
    /// Bytes of the host's memory, the drivers' too.
    pub resident: isize,
    /// Open file descriptors.
    pub files: isize,
    /// Threads.
    pub threads: isize,
}

impl Usage {
    /// Measures, once GL and CUDA are idle.
    pub fn now(rig: &Rig) -> Result<Self> {
        rig.finish()?;
        let (free, total) = rig.interop.cuda().mem_get_info()?;
        // Under Wine, /proc/self is the server that all programs share.
        let own = |name| cfg!(unix).then(|| format!("/proc/self/{name}"));
        let count = |name| {
            own(name)
                .and_then(|it| std::fs::read_dir(it).ok())
                .map_or(0, |entries| entries.count() as isize)
        };
        let pages = own("statm")
            .and_then(|it| std::fs::read_to_string(it).ok()?.split(' ').nth(1)?.parse().ok());
        Ok(Self {
            gpu: (total - free) as isize,
            heap: HEAP.load(Ordering::Relaxed),
            resident: pages.unwrap_or(0) * 4096,
            files: count("fd"),
            threads: count("task"),
        })
    }

    /// Runs `work` for a fifth of `rounds` to warm up, and asserts that the rest adds nothing.
    pub fn assert_flat(
        rig: &Rig,
        rounds: usize,
        mut work: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        (0..rounds / 5).try_for_each(&mut work)?;
        let before = Self::now(rig)?;
        (rounds / 5..rounds).try_for_each(&mut work)?;
        let after = Self::now(rig)?;
        // A sanitiser keeps freed memory in quarantine.
        let resident =
            if std::env::var_os("ASAN_OPTIONS").is_some() { isize::MAX } else { 24 << 20 };
        let is_flat = after.gpu - before.gpu <= 8 << 20
            && after.heap - before.heap <= 4096
            && after.resident - before.resident <= resident
            && after.files <= before.files
            && after.threads <= before.threads;
        anyhow::ensure!(is_flat, "{rounds} rounds grew {before:?} to {after:?}");
        Ok(())
    }
}
