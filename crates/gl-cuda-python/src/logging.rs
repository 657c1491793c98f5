//! Passes gl-cuda's log to Python's `logging`.
//!
//! A record is made under locks, or on a thread that the holder of the GIL is waiting for. So it is
//! queued, and delivered when a call returns.

use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};

/// Bounds the queue of a program that makes no more calls.
const MOST_RECORDS: usize = 1000;

static QUEUE: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());
/// Saves each call the lock.
static HAS_RECORDS: AtomicBool = AtomicBool::new(false);

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("gl_cuda")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let mut queue = QUEUE.lock();
        if queue.len() < MOST_RECORDS {
            queue.push((record.level(), record.args().to_string()));
        }
        HAS_RECORDS.store(true, Ordering::Release);
        // After a kernel's fault the program may be blocked in GL, and never call again.
        if record.level() == Level::Error {
            _ = std::thread::Builder::new().spawn(|| Python::try_attach(flush));
        }
    }

    fn flush(&self) {}
}

pub fn install() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

pub fn flush(py: Python<'_>) {
    if !HAS_RECORDS.swap(false, Ordering::Acquire) {
        return;
    }
    let records = std::mem::take(&mut *QUEUE.lock());
    for (level, message) in records {
        if let Err(error) = deliver(py, level, &message) {
            error.write_unraisable(py, None);
        }
    }
}

fn deliver(py: Python<'_>, level: Level, message: &str) -> PyResult<()> {
    let method = match level {
        Level::Error => "error",
        Level::Warn => "warning",
        Level::Info => "info",
        Level::Debug | Level::Trace => "debug",
    };
    let logger = py.import("logging")?.call_method1("getLogger", ("gl_cuda",))?;
    logger.call_method1(method, (message,)).map(drop)
}
