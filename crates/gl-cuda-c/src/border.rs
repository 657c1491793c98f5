//! The border between the languages: calls that come from C, and callbacks that go to it.

use crate::{
    failure::{Failure, Result},
    status::glcuda_status::{self, *},
};
use std::{
    any::Any,
    cell::{Cell, RefCell},
    ffi::{CString, c_char, c_void},
    mem::DropGuard,
    panic::{AssertUnwindSafe, catch_unwind},
};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs the body of an exported function, and turns its error or its panic into a status.
pub(crate) fn call(body: impl FnOnce() -> Result) -> glcuda_status {
    let outcome = if IS_IN_CALLBACK.get() {
        // The library may hold any of its locks while a callback runs.
        Err(Failure::new(GLCUDA_ERROR_BUSY, "a callback must not call gl-cuda"))
    } else {
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(describe_panic(&*panic)))
    };
    let Err(failure) = outcome else { return GLCUDA_OK };
    // A destructor of the program's can call us after the thread's variables are gone.
    _ = LAST_ERROR.try_with(|last| last.replace(c_string(&failure.message)));
    failure.status
}

fn describe_panic(panic: &(dyn Any + Send)) -> Failure {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let text = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Failure::new(GLCUDA_ERROR_INTERNAL, format!("gl-cuda has panicked: {text}"))
}

/// Runs one of the user's callbacks.
pub(crate) fn call_back<T>(callback: impl FnOnce() -> T) -> T {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let _restore = DropGuard::new(was_in_callback, |was| IS_IN_CALLBACK.set(was));
    callback()
}

/// The pointer that a callback is given.
#[derive(Clone, Copy)]
pub(crate) struct UserData(*mut c_void);

// SAFETY: we only pass it on, and the header says on which threads each callback runs.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

impl UserData {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub fn get(self) -> *mut c_void {
        self.0
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// The message of the last call on this thread that did not return `GLCUDA_OK`, or "". It is UTF-8,
/// and valid until the thread's next such call.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panic_becomes_a_status_with_its_message() {
        let slot = 7;
        assert_eq!(call(|| panic!("slot {slot} is missing")), GLCUDA_ERROR_INTERNAL);
        let message = LAST_ERROR.take();
        assert_eq!(message.as_c_str(), c"gl-cuda has panicked: slot 7 is missing");
        assert_eq!(call(|| Ok(())), GLCUDA_OK);
    }
}
