//! Asks the window system which GL context is current, and for that context's functions.

use super::{functions::SamplerQueries, witness::Witness};
use crate::types::{Error, Life, Result, Thread};
use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_void},
    sync::Arc,
};

type GetCurrent = unsafe extern "system" fn() -> *const c_void;
type GetFunction = unsafe extern "system" fn(*const c_char) -> *const c_void;

/// Each with its file, its function for the current context, and its loader.
const WINDOW_SYSTEMS: &[(&str, &str, &str)] = if cfg!(windows) {
    &[
        ("opengl32.dll", "wglGetCurrentContext", "wglGetProcAddress"),
        ("libEGL.dll", "eglGetCurrentContext", "eglGetProcAddress"),
    ]
} else {
    &[
        ("libEGL.so.1", "eglGetCurrentContext", "eglGetProcAddress"),
        ("libGLX.so.0", "glXGetCurrentContext", "glXGetProcAddressARB"),
        ("libGL.so.1", "glXGetCurrentContext", "glXGetProcAddressARB"),
    ]
};

const MARKED_FUNCTION: &CStr = c"glIsSampler";

/// The window system, the thread and the driver of the context that was current when this was made.
#[derive(Clone)]
pub(crate) struct WindowSystem {
    get_current: GetCurrent,
    get_function: GetFunction,
    /// The address of one of its functions, which tells its driver.
    driver_mark: usize,
    is_egl: bool,
    thread: Thread,
    /// Keeps these functions, and GL's own, loaded if the application unloads its window system.
    library: Arc<Library>,
}

impl WindowSystem {
    pub fn current() -> Result<Self> {
        let found = WINDOW_SYSTEMS.iter().find_map(|&(file, get_current, get_function)| {
            let library = Arc::new(already_loaded(file)?);
            // SAFETY: these are the signatures in each window system, with no preconditions.
            unsafe {
                let get_current = *library.get::<GetCurrent>(get_current).ok()?;
                let get_function = *library.get::<GetFunction>(get_function).ok()?;
                if get_current().is_null() {
                    return None;
                }
                let driver_mark = get_function(MARKED_FUNCTION.as_ptr()).addr();
                let thread = Thread::current();
                let is_egl = file.starts_with("libEGL");
                Some(Self { get_current, get_function, driver_mark, is_egl, thread, library })
            }
        });
        found.ok_or(Error::NoGlContext)
    }

    /// The address of one of the context's functions, or null.
    pub fn function(&self, name: &CStr) -> *const c_void {
        // SAFETY: the library is loaded, and the name is a C string.
        let address = unsafe { (self.get_function)(name.as_ptr()) };
        // WGL's loader lacks the functions of GL 1.1, and some drivers answer with a small number.
        if !(-1..=3).contains(&(address as isize)) {
            return address;
        }
        // SAFETY: the symbol is taken only as an address.
        let symbol = unsafe { self.library.get::<*const c_void>(name) };
        symbol.map_or(std::ptr::null(), |address| *address)
    }

    /// Whether this is its thread, and has a context current that our GL functions can be used on.
    #[inline]
    fn has_context(&self) -> bool {
        // WGL has other functions for each driver. EGL's and GLX's serve every context.
        let has_our_driver =
            || !cfg!(windows) || self.function(MARKED_FUNCTION).addr() == self.driver_mark;
        // SAFETY: the library is loaded, and the function has no preconditions.
        self.thread.is_current() && !unsafe { (self.get_current)() }.is_null() && has_our_driver()
    }
}

/// Tells whether a context of an `Interop`'s share group is current. Any thread may ask. On any but
/// the GL thread the answer is no, and GL is not called.
#[derive(Clone)]
pub(crate) struct ContextIdentity {
    pub(super) window_system: WindowSystem,
    pub(super) witness: Witness,
    pub(super) queries: SamplerQueries,
    pub(super) life: Arc<Life>,
}

impl ContextIdentity {
    pub fn thread(&self) -> Thread {
        self.window_system.thread
    }

    pub fn is_egl(&self) -> bool {
        self.window_system.is_egl
    }

    /// Whether GL may be called now.
    #[inline]
    pub fn is_usable(&self) -> bool {
        self.life.check_gl().is_ok()
            && self.window_system.has_context()
            && self.witness.is_seen(&self.queries)
    }

    /// Fails with the reason why GL may not be called now.
    pub fn check(&self) -> Result<()> {
        if self.is_usable() {
            return Ok(());
        }
        self.life.check_gl()?;
        // This fails with `NoGlContext` if no context at all is current.
        WindowSystem::current()?;
        Err(Error::WrongGlContext)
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
