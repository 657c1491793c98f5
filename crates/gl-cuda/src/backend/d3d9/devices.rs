//! From Direct3D's adapters and devices to CUDA's, and back.

use crate::{
    cuda::{CudaDevice, Current, Driver},
    types::{Error, Result},
};
use cudarc::driver::CudaContext;
use gl_cuda_sys::{self as sys, CUresult, LoadError};
use std::ffi::CStr;
use windows::{
    Win32::Graphics::Direct3D9::{IDirect3DDevice9, IDirect3DDevice9Ex},
    core::Interface,
};

/// Which GPUs of an SLI group are meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Frames {
    /// All that the device uses.
    All,
    /// Those that draw the current frame.
    Current,
    /// Those that will draw the next frame.
    Next,
}

pub(super) fn functions(driver: &Driver) -> Result<sys::D3d9> {
    driver.sys.d3d9.ok_or(Error::NoDriver(LoadError::MissingFunction("cuD3D9GetDevices")))
}

fn not_nvidia(code: CUresult) -> Error {
    let reason = format!(
        "Direct3D runs on no GPU that CUDA sees ({code}). Choose NVIDIA's adapter, and on a laptop \
         put gl_cuda::prefer_nvidia_gpu!() in the program"
    );
    Error::UnsupportedDirect3d { reason }
}

/// Adds the remedy to the driver's refusal of a plain device, or of one of its resources.
///
/// CUDA's guide names only Direct3D 9Ex, but not the code with which a plain device fails. So any
/// failure with no clearer cause gets the advice.
pub(super) fn suggest_ex(device: &IDirect3DDevice9, error: Error) -> Error {
    if device.cast::<IDirect3DDevice9Ex>().is_ok() {
        return error;
    }
    let refusal = match error {
        Error::UnsupportedDirect3d { reason } => reason,
        Error::Cuda { .. } => error.to_string(),
        _ => return error,
    };
    let reason = format!(
        "it is a plain device, and CUDA promises only Direct3D 9Ex; make it with \
         Direct3DCreate9Ex and CreateDeviceEx. If that does not help: {refusal}"
    );
    Error::UnsupportedDirect3d { reason }
}

/// The CUDA device of an adapter, by the `DeviceName` of its `D3DADAPTER_IDENTIFIER9`.
///
/// # Errors
/// If CUDA does not start, or the adapter is not a CUDA device.
pub fn adapter_device(name: &CStr) -> Result<CudaDevice> {
    let driver = Driver::start()?;
    let mut device = 0;
    // SAFETY: both pointers are valid.
    unsafe { (functions(&driver)?.cuD3D9GetDevice)(&mut device, name.as_ptr()) }
        .result()
        .map_err(not_nvidia)?;
    driver.device(device).cloned().ok_or_else(|| not_nvidia(CUresult::ERROR_NO_DEVICE))
}

/// The CUDA devices that a Direct3D device draws on: at least one.
///
/// # Errors
/// If CUDA does not start, none of them is a CUDA device, or the driver refuses a device that is
/// not Direct3D 9Ex.
pub fn devices(device: &IDirect3DDevice9, frames: Frames) -> Result<Vec<CudaDevice>> {
    list(&Driver::start()?, device, frames)
}

pub(super) fn list(
    driver: &Driver,
    device: &IDirect3DDevice9,
    frames: Frames,
) -> Result<Vec<CudaDevice>> {
    let get = functions(driver)?.cuD3D9GetDevices;
    let which = match frames {
        Frames::All => sys::CU_D3D9_DEVICE_LIST_ALL,
        Frames::Current => sys::CU_D3D9_DEVICE_LIST_CURRENT_FRAME,
        Frames::Next => sys::CU_D3D9_DEVICE_LIST_NEXT_FRAME,
    };
    // SAFETY: `list` gives valid pointers and the capacity of the second, and the device is alive.
    driver
        .list(|count, found, capacity| unsafe {
            get(count, found, capacity, device.as_raw(), which)
        })
        .map_err(|code| suggest_ex(device, not_nvidia(code)))
}

/// The Direct3D device that a context was made for by `cuD3D9CtxCreate`, or `None` for any other.
///
/// # Errors
/// If CUDA fails.
pub fn direct3d_device(context: &CudaContext) -> Result<Option<IDirect3DDevice9>> {
    let driver = Driver::start()?;
    let get = functions(&driver)?.cuD3D9GetDirect3DDevice;
    // SAFETY: the borrow keeps the context alive.
    let _current = unsafe { Current::push(&driver, context.cu_ctx()) }?;
    let mut raw = std::ptr::null_mut();
    // SAFETY: the pointer is valid. The context holds a reference to its device, and we add our own.
    unsafe {
        match get(&mut raw) {
            CUresult::SUCCESS => Ok(IDirect3DDevice9::from_raw_borrowed(&raw).cloned()),
            CUresult::ERROR_INVALID_GRAPHICS_CONTEXT => Ok(None),
            code => Err(Error::from_code("cuD3D9GetDirect3DDevice", code)),
        }
    }
}
