//! Asks the window system which GL context is current.

use libloading::Library;
use std::{ffi::c_void, sync::Arc};

type GetCurrent = unsafe extern "system" fn() -> *const c_void;

const WINDOW_SYSTEMS: &[(&str, &str)] = if cfg!(windows) {
    &[("opengl32.dll", "wglGetCurrentContext"), ("libEGL.dll", "eglGetCurrentContext")]
} else {
    &[
        ("libEGL.so.1", "eglGetCurrentContext"),
        ("libGLX.so.0", "glXGetCurrentContext"),
        ("libGL.so.1", "glXGetCurrentContext"),
    ]
};

/// Tells this thread from the others that are alive. Unlike `thread::current`, it leaves no
/// destructor behind on the thread of a plug-in's host.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// The context that was current when this was made. Any other thread gets a quick no.
#[derive(Clone)]
pub(crate) struct CurrentContext {
    get: GetCurrent,
    handle: usize,
    thread: usize,
    /// Keeps `get`, and GL's own functions, loaded if the application unloads its window system.
    _library: Arc<Library>,
}

impl CurrentContext {
    pub fn find() -> Option<Self> {
        WINDOW_SYSTEMS.iter().find_map(|&(file, function)| {
            let library = already_loaded(file)?;
            // SAFETY: all of these functions take nothing and return a handle.
            let (get, handle) = unsafe {
                let get = *library.get::<GetCurrent>(function).ok()?;
                (get, get() as usize)
            };
            (handle != 0).then(|| Self {
                get,
                handle,
                thread: this_thread(),
                _library: Arc::new(library),
            })
        })
    }

    pub fn is_current(&self) -> bool {
        // SAFETY: the library is loaded, and the function has no preconditions.
        self.thread == this_thread() && unsafe { (self.get)() as usize == self.handle }
    }
}

#[cfg(unix)]
fn already_loaded(file: &str) -> Option<Library> {
    let flags = libc::RTLD_NOLOAD | libc::RTLD_LAZY;
    // SAFETY: with RTLD_NOLOAD no initialiser runs.
    unsafe { libloading::os::unix::Library::open(Some(file), flags) }.ok().map(Library::from)
}

#[cfg(windows)]
fn already_loaded(file: &str) -> Option<Library> {
    libloading::os::windows::Library::open_already_loaded(file).ok().map(Library::from)
}
