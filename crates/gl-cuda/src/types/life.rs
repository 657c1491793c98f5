//! The one place that knows how an `Interop`'s CUDA context has ended, and whether the process is
//! exiting. Every call and every release asks here before it reaches a driver.

use super::{Error, Result};
use std::{
    mem::DropGuard,
    sync::{
        Once, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

#[derive(Default)]
pub(crate) struct Life {
    /// The fault that has made the context useless. Its handles can still be released.
    fault: OnceLock<Error>,
    /// Somebody has reset the context, so each of its handles would crash the driver.
    was_reset: AtomicBool,
    /// GL has been made to wait for CUDA in a way that nothing can break.
    has_unmapped: AtomicBool,
}

impl Life {
    /// Fails with the reason why CUDA can do no more work.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.check_handles()?;
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Fails if the context's handles must be forgotten, and never passed to the driver again.
    #[inline]
    pub fn check_handles(&self) -> Result<()> {
        if IS_EXITING.load(Ordering::Relaxed) {
            Err(Error::ShuttingDown)
        } else if self.was_reset.load(Ordering::Relaxed) {
            Err(Error::CudaReset)
        } else {
            Ok(())
        }
    }

    /// Fails if any call into GL could block for ever, or crash.
    pub fn check_gl(&self) -> Result<()> {
        if IS_EXITING.load(Ordering::Relaxed) {
            return Err(Error::ShuttingDown);
        }
        match self.fault.get() {
            Some(fault) if self.has_unmapped.load(Ordering::Relaxed) => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    /// Says that GL now waits for CUDA inside the driver, as it does for a Registered object.
    pub fn note_unmap(&self) {
        self.has_unmapped.store(true, Ordering::Relaxed);
    }

    /// Remembers an error that ends the context, and returns the error to report. After an ending
    /// the driver fails in other ways too, and the ending is the cause.
    #[cold]
    pub fn record(&self, error: Error) -> Error {
        match error {
            // The program may be blocked in GL by now, so the log may be the only report.
            Error::KernelFault { .. } if self.fault.set(error.clone()).is_ok() => {
                if self.check_gl().is_err() {
                    IS_ANY_GL_STUCK.store(true, Ordering::Relaxed);
                }
                log::error!("{error}");
            }
            Error::CudaReset => self.was_reset.store(true, Ordering::Relaxed),
            Error::ShuttingDown => IS_EXITING.store(true, Ordering::SeqCst),
            _ => {}
        }
        self.check().err().unwrap_or(error)
    }
}

static IS_ANY_GL_STUCK: AtomicBool = AtomicBool::new(false);

/// Whether some GL context of the process may wait for a faulted CUDA context for ever. Destroying
/// either kind of context would then wait too.
pub(crate) fn is_any_gl_stuck() -> bool {
    IS_ANY_GL_STUCK.load(Ordering::Relaxed)
}

/// How long GL is given to get past its waits after an ending, while the watchdog signals them.
pub(crate) const RESCUE_TIME: Duration = Duration::from_secs(2);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The calls in progress that would crash if their driver went away under them.
static GUARDED_CALLS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn is_exiting() -> bool {
    IS_EXITING.load(Ordering::SeqCst)
}

/// Runs `work` unless the process is exiting. An exit that begins meanwhile waits for it.
pub(crate) fn unless_exiting<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    GUARDED_CALLS.fetch_add(1, Ordering::SeqCst);
    let _counted = DropGuard::new(&GUARDED_CALLS, |calls| {
        calls.fetch_sub(1, Ordering::SeqCst);
    });
    if is_exiting() { Err(Error::ShuttingDown) } else { work() }
}

/// Call this after a driver has started, with a `Once` for that driver. Exit handlers run in
/// reverse, so ours then runs before the driver's own.
#[cfg(unix)]
pub(crate) fn watch_for_exit(once: &Once) {
    extern "C" fn begin_exit() {
        IS_EXITING.store(true, Ordering::SeqCst);
        let deadline = super::Deadline::after(Some(Duration::from_secs(2)));
        while GUARDED_CALLS.load(Ordering::SeqCst) > 0 && !deadline.has_passed() {
            std::thread::yield_now();
        }
    }
    // SAFETY: the handler only touches atomics. If we are a plug-in, unloading runs and removes it.
    once.call_once(|| _ = unsafe { libc::atexit(begin_exit) });
}

/// Windows ends all other threads before it unloads a driver, so nothing can run into that.
#[cfg(windows)]
pub(crate) fn watch_for_exit(_once: &Once) {}
