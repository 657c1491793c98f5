//! Starts the driver, and asks it about devices. cudarc panics without a driver, so nothing
//! reaches cudarc before [`Driver::start`] has succeeded.

use super::functions::{Functions, GetContextId, load_get_context_id};
use crate::types::{Error, Result, watch_for_exit};
use gl_cuda_sys::{self as sys, CUdevice, CUresult};
use std::{ffi::CStr, fmt, sync::Once};

/// The oldest driver that has every function that we call.
const MIN_VERSION: i32 = 11040;

/// A CUDA device.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CudaDevice {
    /// The number that cudarc's `CudaContext::new` takes.
    pub ordinal: usize,
    /// The product name.
    pub name: String,
    pub(crate) raw: CUdevice,
}

impl fmt::Display for CudaDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA device {} ({})", self.ordinal, self.name)
    }
}

pub(crate) struct Driver {
    pub sys: sys::Driver,
    pub(super) functions: Functions,
    pub(super) get_context_id: Option<GetContextId>,
    /// 1000 × major + 10 × minor.
    pub version: i32,
    /// Never empty.
    pub devices: Vec<CudaDevice>,
}

impl Driver {
    pub fn start() -> Result<Self> {
        let sys = sys::Driver::load().map_err(Error::NoDriver)?;
        let unavailable = |reason: String| Error::CudaUnavailable { reason };
        // SAFETY: 0 is the only valid value of the flags.
        unsafe { (sys.core.cuInit)(0) }.result().map_err(|code| unavailable(explain(code)))?;
        static EXIT_HANDLER: Once = Once::new();
        watch_for_exit(&EXIT_HANDLER);
        let mut version = 0;
        // SAFETY: the pointer is valid.
        check("cuDriverGetVersion", unsafe { (sys.core.cuDriverGetVersion)(&mut version) })?;
        if version < MIN_VERSION {
            return Err(unavailable("it is older than CUDA 11.4; update it".into()));
        }
        let functions = Functions::load()?;
        let mut count = 0;
        // SAFETY: the pointer is valid.
        check("cuDeviceGetCount", unsafe { (functions.cuDeviceGetCount)(&mut count) })?;
        let devices = (0..count).map(|ordinal| describe(&functions, ordinal));
        let devices = devices.collect::<Result<Vec<_>>>()?;
        if devices.is_empty() {
            return Err(unavailable(explain(CUresult::ERROR_NO_DEVICE)));
        }
        Ok(Self { sys, functions, get_context_id: load_get_context_id(), version, devices })
    }

    pub fn device(&self, raw: CUdevice) -> Option<&CudaDevice> {
        self.devices.iter().find(|device| device.raw == raw)
    }

    /// The devices that `query(count, devices, capacity)` lists.
    pub fn list(
        &self,
        query: impl FnOnce(*mut u32, *mut CUdevice, u32) -> CUresult,
    ) -> Result<Vec<CudaDevice>, CUresult> {
        let mut count = 0;
        let mut found = vec![0; self.devices.len()];
        query(&mut count, found.as_mut_ptr(), found.len() as u32).result()?;
        found.truncate(count as usize);
        let found: Vec<_> = found.into_iter().filter_map(|raw| self.device(raw).cloned()).collect();
        if found.is_empty() { Err(CUresult::ERROR_NO_DEVICE) } else { Ok(found) }
    }

    /// The devices that draw the current GL context: at least one.
    pub fn gl_devices(&self) -> Result<Vec<CudaDevice>, CUresult> {
        // SAFETY: `list` gives valid pointers, and the capacity of the second.
        self.list(|count, devices, capacity| unsafe {
            (self.sys.gl.cuGLGetDevices)(count, devices, capacity, sys::CU_GL_DEVICE_LIST_ALL)
        })
    }
}

/// For calls that are made before there is a context to remember a fault.
#[inline]
pub(super) fn check(call: &'static str, code: CUresult) -> Result<()> {
    code.result().map_err(|code| Error::from_code(call, code))
}

fn describe(functions: &Functions, ordinal: i32) -> Result<CudaDevice> {
    let mut raw = 0;
    let mut name = [0u8; 256];
    // SAFETY: the pointers are valid, and the name has room for the length that is given.
    unsafe {
        check("cuDeviceGet", (functions.cuDeviceGet)(&mut raw, ordinal))?;
        check("cuDeviceGetName", (functions.cuDeviceGetName)(name.as_mut_ptr().cast(), 255, raw))?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
    Ok(CudaDevice { ordinal: ordinal as usize, name, raw })
}

fn explain(code: CUresult) -> String {
    let remedy = match code {
        CUresult::ERROR_NO_DEVICE => "it sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
        CUresult::ERROR_STUB_LIBRARY => {
            "the toolkit's stub was loaded; take its stubs folder off the library path"
        }
        CUresult::ERROR_SYSTEM_DRIVER_MISMATCH => {
            "the library and the kernel module differ in version; restart after a driver update"
        }
        _ => "check that nvidia-smi works",
    };
    format!("{code}: {remedy}")
}
