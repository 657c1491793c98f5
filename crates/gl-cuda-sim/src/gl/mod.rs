//! Reads and writes GL's objects through direct state access, which changes no binding.
//!
//! Every GL call here is sound because `Gl::current` has found a context, and the pointers are
//! locals or have the size of the object that was just described.

mod describe;
mod transfer;

#[cfg(windows)]
pub use describe::ImageInfo;
pub use describe::{Info, Object, TARGETS};

use libloading::Library;
use parking_lot::Mutex;
use std::{
    ffi::{CStr, c_char, c_void},
    sync::{LazyLock, OnceLock},
};

/// The file, and the functions for the current context and for addresses.
const WINDOW_SYSTEMS: &[[&str; 3]] = if cfg!(windows) {
    &[["opengl32.dll", "wglGetCurrentContext", "wglGetProcAddress"]]
} else {
    &[
        ["libEGL.so.1", "eglGetCurrentContext", "eglGetProcAddress"],
        ["libGL.so.1", "glXGetCurrentContext", "glXGetProcAddress"],
    ]
};

struct WindowSystem {
    current: unsafe extern "system" fn() -> usize,
    address: unsafe extern "system" fn(*const c_char) -> *const c_void,
    library: Library,
}

static LOADED: LazyLock<Vec<WindowSystem>> = LazyLock::new(|| {
    // SAFETY: these are the system's GL libraries, and the types are their functions'.
    let load = |&[file, current, address]: &[&str; 3]| unsafe {
        let library = Library::new(file).ok()?;
        Some(WindowSystem {
            current: *library.get(current).ok()?,
            address: *library.get(address).ok()?,
            library,
        })
    };
    WINDOW_SYSTEMS.iter().filter_map(load).collect()
});

/// The current context's handle, and its window system.
fn context() -> Option<(usize, &'static WindowSystem)> {
    // SAFETY: it has no preconditions.
    LOADED.iter().map(|system| (unsafe { (system.current)() }, system)).find(|it| it.0 != 0)
}

/// The contexts that a test has said are in one share group, which GL cannot be asked about.
static SHARE_GROUP: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub fn join_share_group() {
    SHARE_GROUP.lock().extend(context().map(|it| it.0));
}

/// The current context's handle. The first context of a share group stands for all of them.
pub fn current_context() -> Option<usize> {
    let own = context()?.0;
    let group = SHARE_GROUP.lock();
    Some(if group.contains(&own) { group[0] } else { own })
}

macro_rules! functions {
    ($($name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Gl {
            $(pub $name: unsafe extern "system" fn($($type),*) $(-> $result)?,)*
        }

        impl Gl {
            fn load(system: &WindowSystem) -> Option<Self> {
                Some(Self {$($name: {
                    type Function = Option<unsafe extern "system" fn($($type),*) $(-> $result)?>;
                    let name = concat!("gl", stringify!($name), "\0");
                    // SAFETY: the signature is the specification's. WGL exports the oldest functions.
                    unsafe {
                        let found = std::mem::transmute::<*const c_void, Function>((system.address)(name.as_ptr().cast()));
                        found.or_else(|| *system.library.get::<Function>(name).ok()?)?
                    }
                },)*})
            }
        }
    };
}

functions! {
    GetString(u32) -> *const c_char;
    GetStringi(u32, u32) -> *const c_char;
    GetIntegerv(u32, *mut i32);
    PixelStorei(u32, i32);
    PixelTransferf(u32, f32);
    Flush();
    Finish();
    BindBuffer(u32, u32);
    BindTexture(u32, u32);
    BindTextures(u32, i32, *const u32);
    IsBuffer(u32) -> u8;
    IsTexture(u32) -> u8;
    IsRenderbuffer(u32) -> u8;
    CreateBuffers(i32, *mut u32);
    DeleteBuffers(i32, *const u32);
    BufferStorage(u32, isize, *const u8, u32);
    NamedBufferData(u32, isize, *const u8, u32);
    CopyNamedBufferSubData(u32, u32, isize, isize, isize);
    GetNamedBufferSubData(u32, isize, isize, *mut u8);
    GetNamedBufferParameteri64v(u32, u32, *mut i64);
    CreateTextures(u32, i32, *mut u32);
    DeleteTextures(i32, *const u32);
    TexParameteri(u32, u32, i32);
    TexStorage2D(u32, i32, u32, i32, i32);
    TexStorage3D(u32, i32, u32, i32, i32, i32);
    TextureStorage2D(u32, i32, u32, i32, i32);
    TextureParameteri(u32, u32, i32);
    GetTextureParameteriv(u32, u32, *mut i32);
    GetTextureLevelParameteriv(u32, i32, u32, *mut i32);
    GetNamedRenderbufferParameteriv(u32, u32, *mut i32);
    GetTextureImage(u32, i32, u32, u32, i32, *mut u8);
    TextureSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const u8);
    TextureSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, *const u8);
    CopyImageSubData(u32, u32, i32, i32, i32, i32, u32, u32, i32, i32, i32, i32, i32, i32, i32);
    MemoryBarrier(u32);
    GetIntegeri_v(u32, u32, *mut i32);
    DispatchCompute(u32, u32, u32);
    CopyBufferSubData(u32, u32, isize, isize, isize);
    DrawArrays(u32, i32, i32);
    FramebufferTexture(u32, u32, u32, i32);
    FramebufferTexture2D(u32, u32, u32, u32, i32);
    FramebufferTextureLayer(u32, u32, u32, i32, i32);
}

fn ask<T: Default>(query: impl FnOnce(*mut T)) -> T {
    let mut value = T::default();
    query(&mut value);
    value
}

impl Gl {
    /// `None` with no context, and for GLES, which has no direct state access.
    pub fn current() -> Option<&'static Self> {
        static FUNCTIONS: OnceLock<Option<Gl>> = OnceLock::new();
        let system = context()?.1;
        let gl = FUNCTIONS.get_or_init(|| Self::load(system)).as_ref()?;
        // SAFETY: a context is current, so it has a version.
        let version = unsafe { CStr::from_ptr((gl.GetString)(glow::VERSION)) };
        (!version.to_bytes().starts_with(b"OpenGL ES")).then_some(gl)
    }

    pub fn integer(&self, name: u32) -> i32 {
        // SAFETY: see the module.
        ask(|out| unsafe { (self.GetIntegerv)(name, out) })
    }
}
