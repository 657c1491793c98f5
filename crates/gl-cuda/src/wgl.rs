//! `WGL_NV_gpu_affinity`: which GPUs WGL knows, and which CUDA device each of them is.

use crate::{
    cuda::{CudaDevice, Driver},
    gl::WindowSystem,
    types::{Error, Result},
};
use std::ffi::{CStr, c_void};

/// A GPU that an affinity context can be made for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gpu {
    /// Its `HGPUNV`, for `wglCreateAffinityDCNV`.
    pub handle: *mut c_void,
    /// `None` if CUDA does not see it, as when `CUDA_VISIBLE_DEVICES` hides it.
    pub device: Option<CudaDevice>,
}

/// Lists the GPUs. It gives `None` where the extension is absent, as on every GeForce.
///
/// # Errors
/// If no GL context is current, or CUDA does not start.
pub fn gpus() -> Result<Option<Vec<Gpu>>> {
    let context = WindowSystem::current()?;
    // SAFETY: this is the current context's own loader.
    unsafe { gpus_from_loader(|name| context.function(name)) }
}

/// [`gpus`], with a loader of your own.
///
/// # Safety
/// `loader` returns null, or the address of the named function for the current context.
///
/// # Errors
/// As there.
pub unsafe fn gpus_from_loader(
    loader: impl FnOnce(&CStr) -> *const c_void,
) -> Result<Option<Vec<Gpu>>> {
    type Enumerate = Option<unsafe extern "system" fn(u32, *mut *mut c_void) -> i32>;
    WindowSystem::current()?;
    // SAFETY: the caller's promise; the signature is the extension's.
    let found =
        unsafe { std::mem::transmute::<*const c_void, Enumerate>(loader(c"wglEnumGpusNV")) };
    let Some(enumerate) = found else { return Ok(None) };
    let driver = Driver::start()?;
    let wgl = driver
        .sys
        .wgl
        .ok_or(Error::NoDriver(gl_cuda_sys::LoadError::MissingFunction("cuWGLGetDevice")))?;
    let gpu = |index| {
        let (mut handle, mut device) = (std::ptr::null_mut(), 0);
        // SAFETY: the pointers are valid, and the handle is the one that WGL has just given.
        unsafe {
            if enumerate(index, &mut handle) == 0 {
                return None;
            }
            let is_known = (wgl.cuWGLGetDevice)(&mut device, handle).result().is_ok();
            let device = if is_known { driver.device(device).cloned() } else { None };
            Some(Gpu { handle, device })
        }
    };
    Ok(Some((0..).map_while(gpu).collect()))
}
