//! Makes a CUDA context current for a while, and leaves the thread's own as it was.

use super::{Driver, driver::check};
use crate::types::{Result, log_failure};
use cudarc::driver::sys::CUcontext;
use gl_cuda_sys::CUresult;

/// Pops its context when it drops.
///
/// Setting the user's context back instead would crash if another thread had destroyed it.
#[must_use]
pub(crate) struct Current {
    /// `None` if the context was current already.
    pushed: Option<CUcontext>,
    get: unsafe extern "system" fn(*mut CUcontext) -> CUresult,
    pop: unsafe extern "system" fn(*mut CUcontext) -> CUresult,
}

impl Current {
    /// # Safety
    /// `context` is alive.
    #[inline]
    pub unsafe fn push(driver: &Driver, context: CUcontext) -> Result<Self> {
        let functions = &driver.functions;
        let mut guard = Self {
            pushed: None,
            get: functions.cuCtxGetCurrent,
            pop: functions.cuCtxPopCurrent_v2,
        };
        if guard.current()? != context {
            // SAFETY: the caller's promise.
            check("cuCtxPushCurrent", unsafe { (functions.cuCtxPushCurrent_v2)(context) })?;
            guard.pushed = Some(context);
        }
        Ok(guard)
    }

    #[inline]
    fn current(&self) -> Result<CUcontext> {
        let mut context = std::ptr::null_mut();
        // SAFETY: the pointer is valid.
        check("cuCtxGetCurrent", unsafe { (self.get)(&mut context) })?;
        Ok(context)
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        // Destroying the current context pops it, and a second pop would take the user's.
        if let Some(mut context) = self.pushed
            && self.current() == Ok(context)
        {
            // SAFETY: the pointer is valid.
            let code = unsafe { (self.pop)(&mut context) };
            log_failure("restoring the CUDA context", check("cuCtxPopCurrent", code));
        }
    }
}
