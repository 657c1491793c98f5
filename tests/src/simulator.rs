//! A test's line to the simulator, when that is what stands in for the driver.

use crate::{Result, skip};
use libloading::Library;
use std::{
    ffi::{CStr, CString, c_char, c_void},
    sync::LazyLock,
};

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    let file = std::env::var_os(xtask::simulator::STAGED_FILE)?;
    if cfg!(windows) {
        // Windows looks in System32 before PATH, but first among the modules that are loaded.
        // SAFETY: as below.
        std::mem::forget(unsafe {
            Library::new(std::path::Path::new(&file).with_file_name("vulkan-1.dll"))
        });
    }
    // SAFETY: it is our own library, and has no initialisers.
    Some(unsafe { Library::new(file) }.expect("the staged simulator loads"))
});

/// Whether this process runs on the simulator.
pub fn is_loaded() -> bool {
    LIBRARY.is_some()
}

/// Skips a test that only the simulator can run.
pub fn require() -> Result<()> {
    if is_loaded() { Ok(()) } else { skip("it needs the simulator") }
}

/// Skips a test that only a GPU can run.
pub fn require_gpu() -> Result<()> {
    if is_loaded() { skip("it needs a GPU") } else { Ok(()) }
}

/// Sends one of the commands of the simulator's `control.rs`.
pub fn control(command: &str, value: i64) -> i64 {
    let library = LIBRARY.as_ref().expect("the simulator");
    let command = CString::new(command).unwrap();
    // SAFETY: this is its signature.
    let answer = unsafe {
        library.get::<unsafe extern "C" fn(*const c_char, i64) -> i64>("glCudaSimControl").unwrap()(
            command.as_ptr(),
            value,
        )
    };
    assert!(answer >= 0, "the simulator does not know {command:?}");
    answer
}

/// The simulator's stand-in for a GL function, if it has one.
pub fn gl_function(name: &CStr) -> Option<*const c_void> {
    // SAFETY: this is its signature.
    let found = unsafe {
        LIBRARY
            .as_ref()?
            .get::<unsafe extern "C" fn(*const c_char) -> *const c_void>("glCudaSimGlFunction")
            .unwrap()(name.as_ptr())
    };
    (!found.is_null()).then_some(found)
}

/// Forgives what a test has leaked on purpose, as by destroying its GL context first.
pub fn expect_leftovers() {
    LEFTOVERS.set(true);
}

thread_local!(static LEFTOVERS: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// After every test: nothing is left, and each signal has had exactly one wait.
pub(crate) fn assert_clean() {
    if is_loaded() && !LEFTOVERS.get() {
        assert_eq!(control("live-objects", 0), 0, "driver objects have leaked");
        assert_eq!(control("live-contexts", 0), 0, "a CUDA context has leaked");
        assert_eq!(control("unpaired-signals", 0), 0, "signals and waits do not pair up");
    }
}
