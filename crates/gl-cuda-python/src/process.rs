//! The two states of a process in which the drivers must be left alone: after a fork, and at exit.

use crate::errors::{ContextError, Result};
use std::{
    mem::ManuallyDrop,
    ops::Deref,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

/// The process that started the drivers, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Call this before anything that starts a driver.
pub fn claim() -> Result<()> {
    _ = OWNER.compare_exchange(0, std::process::id(), Relaxed, Relaxed);
    check()
}

pub fn is_forked() -> bool {
    let owner = OWNER.load(Relaxed);
    owner != 0 && owner != std::process::id()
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
