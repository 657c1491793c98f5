//! The drivers shut down during `exit`, while the program's other threads still run.
//!
//! Each registers a handler when it starts, so a handler that is registered later runs before it.
//! Only Unix has this: Windows ends the other threads first.

use std::{
    sync::{
        Once,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

/// How long CUDA takes to shut down, so that other threads meet a dead driver. Vulkan, which usually
/// goes first, takes a tenth of that.
pub static SHUTDOWN_MILLISECONDS: AtomicU64 = AtomicU64::new(0);

pub static CUDA: Lifetime = Lifetime::new(end_cuda);
pub static VULKAN: Lifetime = Lifetime::new(end_vulkan);

extern "C" fn end_cuda() {
    CUDA.end(shutdown_time());
}

extern "C" fn end_vulkan() {
    VULKAN.end(shutdown_time() / 10);
}

fn shutdown_time() -> Duration {
    Duration::from_millis(SHUTDOWN_MILLISECONDS.load(Ordering::Relaxed))
}

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> i32;
}

pub struct Lifetime {
    handler: extern "C" fn(),
    registration: Once,
    has_ended: AtomicBool,
}

impl Lifetime {
    const fn new(handler: extern "C" fn()) -> Self {
        Self { handler, registration: Once::new(), has_ended: AtomicBool::new(false) }
    }

    pub fn start(&self) {
        if cfg!(unix) {
            // SAFETY: if this library is unloaded first, the C library runs the handler then.
            self.registration.call_once(|| _ = unsafe { atexit(self.handler) });
        }
    }

    fn end(&self, takes: Duration) {
        self.has_ended.store(true, Ordering::SeqCst);
        std::thread::sleep(takes);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }
}
