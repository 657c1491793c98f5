//! The two states of a process in which the drivers must be left alone: after a fork, and at exit.

use crate::errors::{ContextError, Result};
use pyo3::prelude::*;
use std::{
    mem::ManuallyDrop,
    ops::Deref,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

/// This is the child of a process that had started the drivers.
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Call this before anything that starts a driver.
pub fn claim(py: Python<'_>) -> Result<()> {
    check()?;
    if cfg!(target_os = "linux") {
        allow_egl_beside_glx(py)?;
    }
    #[cfg(unix)]
    {
        extern "C" fn note_fork() {
            IS_FORKED.store(true, Relaxed);
        }
        static HANDLER: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only sets an atomic, and Python never unloads a module.
        HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(note_fork)) });
    }
    Ok(())
}

/// NVIDIA's GLX has libglvnd rewrite GL's entry points. While a window then has its context current,
/// no other thread can make an EGL context current. libglvnd reads this at the first context.
fn allow_egl_beside_glx(py: Python<'_>) -> PyResult<()> {
    let environment = py.import("os")?.getattr("environ")?;
    environment.call_method1("setdefault", ("__GLVND_DISALLOW_PATCHING", "1")).map(drop)
}

pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// Lets a forked child finish Python's shutdown, and then end before the C library's exit handlers.
/// NVIDIA's are among those, and hang or crash without the parent's threads.
pub fn skip_exit_handlers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::{
            ffi::{c_int, c_void},
            ptr::null_mut,
        };

        unsafe extern "C" {
            /// As `atexit`, but the handler gets the exit status.
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        }
        extern "C" fn leave(status: c_int, _: *mut c_void) {
            // SAFETY: null stands for all streams, and `_exit` has no preconditions.
            unsafe {
                libc::fflush(null_mut());
                libc::_exit(status)
            }
        }
        // SAFETY: this is glibc's signature. The last handler to be added runs first.
        unsafe { on_exit(leave, null_mut()) };
    }
}

/// Call this before taking any lock, since a fork leaves other threads' locks held for ever.
pub fn check() -> Result<()> {
    if !is_forked() {
        return Ok(());
    }
    let message = "CUDA and OpenGL do not survive a fork; start this process with \
                   multiprocessing's \"spawn\" method, or fork before the first use of gl_cuda";
    Err(ContextError::new_err(message).into())
}

pub fn note_exit() {
    IS_EXITING.store(true, Relaxed);
}

pub fn is_exiting() -> bool {
    IS_EXITING.load(Relaxed)
}

/// Python ends its modules in any order, so at exit the operating system is left to clean up.
pub fn may_release() -> bool {
    !is_forked() && !is_exiting()
}

/// A value that is leaked where dropping it would reach a driver that must be left alone.
pub struct ProcessBound<T>(ManuallyDrop<T>);

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for ProcessBound<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if may_release() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}
