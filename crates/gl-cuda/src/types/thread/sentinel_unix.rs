//! Notices the end of a thread on Linux.

use super::Thread;

/// A robust mutex that its thread keeps locked. The kernel marks it when that thread ends.
pub(super) struct Sentinel {
    /// It must not move, since the thread has a list of the robust mutexes that it holds.
    mutex: *mut libc::pthread_mutex_t,
    holder: Thread,
}

// SAFETY: the mutex is made to be used by several threads.
unsafe impl Send for Sentinel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Sentinel {}

impl Sentinel {
    pub fn new() -> Self {
        let mutex = Box::into_raw(Box::new(libc::PTHREAD_MUTEX_INITIALIZER));
        let mut attributes = std::mem::MaybeUninit::uninit();
        // SAFETY: the pointers are valid, and the attributes are initialised first. If the system
        // has no robust mutexes, this stays a plain one, and the thread never seems to end.
        unsafe {
            libc::pthread_mutexattr_init(attributes.as_mut_ptr());
            libc::pthread_mutexattr_setrobust(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutex_init(mutex, attributes.as_ptr());
            libc::pthread_mutexattr_destroy(attributes.as_mut_ptr());
            libc::pthread_mutex_lock(mutex);
        }
        Self { mutex, holder: Thread::current() }
    }

    pub fn has_ended(&self) -> bool {
        // SAFETY: the mutex is alive, and is unlocked only if this call has locked it.
        unsafe {
            match libc::pthread_mutex_trylock(self.mutex) {
                libc::EOWNERDEAD => _ = libc::pthread_mutex_consistent(self.mutex),
                // An earlier call has seen the end, and unlocked it.
                0 => {}
                _ => return false,
            }
            libc::pthread_mutex_unlock(self.mutex);
        }
        true
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        if self.holder.is_current() {
            // SAFETY: this thread has locked it.
            unsafe { libc::pthread_mutex_unlock(self.mutex) };
        } else if !self.has_ended() {
            // The holder's list still leads here.
            return;
        }
        // SAFETY: it came from a box, and nobody holds it.
        unsafe {
            libc::pthread_mutex_destroy(self.mutex);
            drop(Box::from_raw(self.mutex));
        }
    }
}
