//! The CUDA context of an `Interop`: making it current and restoring the user's, and
//! remembering a kernel's fault.

use super::{CudaDevice, Driver, Raw, driver::check};
use crate::{Error, Result, error::log_failure};
use cudarc::driver::{CudaContext, sys};
use gl_cuda_sys::{CUdevice, CUresult};
use std::{
    mem::ManuallyDrop,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

/// Where the context comes from.
#[derive(Debug, Clone, Default)]
pub(crate) enum Source {
    #[default]
    Primary,
    Cudarc(Arc<CudaContext>),
    /// The address of a `CUcontext` that the user keeps alive.
    Borrowed(usize),
}

impl Source {
    /// The device that the user's context is on.
    fn device(&self, driver: &Driver) -> Result<Option<CUdevice>> {
        Ok(match *self {
            Self::Primary => None,
            Self::Cudarc(ref context) => Some(context.cu_device()),
            Self::Borrowed(address) => {
                let _restore = Current::save(driver)?;
                let functions = &driver.functions;
                let mut device = 0;
                // SAFETY: the user has promised that the context is alive; the pointer is valid.
                unsafe {
                    check("cuCtxSetCurrent", (functions.cuCtxSetCurrent)(address as _))?;
                    check("cuCtxGetDevice", (functions.cuCtxGetDevice)(&mut device))?;
                }
                Some(device)
            }
        })
    }
}

/// Restores the thread's current CUDA context when it drops.
#[must_use]
pub(crate) struct Current {
    /// `None` if there is nothing to restore.
    previous: Option<sys::CUcontext>,
    set: unsafe extern "system" fn(sys::CUcontext) -> CUresult,
}

impl Current {
    /// For calls into cudarc, which make their context current and leave it so.
    pub fn save(driver: &Driver) -> Result<Self> {
        let mut previous = std::ptr::null_mut();
        // SAFETY: the pointer is valid.
        check("cuCtxGetCurrent", unsafe { (driver.functions.cuCtxGetCurrent)(&mut previous) })?;
        Ok(Self { previous: Some(previous), set: driver.functions.cuCtxSetCurrent })
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // SAFETY: it was current a moment ago, or is null.
            let code = unsafe { (self.set)(previous) };
            log_failure("restoring the CUDA context", check("cuCtxSetCurrent", code));
        }
    }
}

pub(crate) struct Context {
    pub driver: Driver,
    pub device: CudaDevice,
    pub total_memory: usize,
    pub uuid: [u8; 16],
    cudarc: ManuallyDrop<Arc<CudaContext>>,
    raw: Raw<sys::CUctx_st>,
    borrowed: bool,
    /// The code of a kernel's fault, or 0.
    fault: AtomicU32,
}

impl Context {
    /// A context on one of the devices that draw, or wherever the user's is if `any_device`.
    pub fn new(
        driver: Driver,
        source: Source,
        drawing: &[CudaDevice],
        any_device: bool,
    ) -> Result<Arc<Self>> {
        let device = match source.device(&driver)?.and_then(|raw| driver.device(raw)) {
            None => drawing[0].clone(),
            Some(own) if any_device || drawing.contains(own) => own.clone(),
            Some(own) => {
                return Err(Error::WrongDevice {
                    cuda: own.to_string(),
                    graphics: drawing[0].to_string(),
                });
            }
        };
        let functions = &driver.functions;
        let mut total_memory = 0;
        // SAFETY: the driver listed the device, and the pointer is valid.
        let code = unsafe { (functions.cuDeviceTotalMem_v2)(&mut total_memory, device.raw) };
        check("cuDeviceTotalMem", code)?;
        let mut uuid = [0; 16];
        // SAFETY: as above.
        check("cuDeviceGetUuid", unsafe { (functions.cuDeviceGetUuid_v2)(&mut uuid, device.raw) })?;
        let _restore = Current::save(&driver)?;
        let borrowed = matches!(source, Source::Borrowed(_));
        let cudarc = match source {
            Source::Primary => CudaContext::new(device.ordinal)?,
            Source::Cudarc(context) => context,
            // SAFETY: the context is alive and on `device`. cudarc would destroy it on drop, which
            // our own `Drop` prevents. Its constructor drops it only if making it current fails,
            // which it cannot once we have done that ourselves.
            Source::Borrowed(address) => unsafe {
                check("cuCtxSetCurrent", (functions.cuCtxSetCurrent)(address as _))?;
                CudaContext::from_raw_context(device.ordinal, device.raw, address as _)?
            },
        };
        let (raw, cudarc) = (Raw(cudarc.cu_ctx()), ManuallyDrop::new(cudarc));
        Ok(Arc::new(Self {
            driver,
            device,
            total_memory,
            uuid,
            cudarc,
            raw,
            borrowed,
            fault: AtomicU32::new(0),
        }))
    }

    pub fn cudarc(&self) -> &Arc<CudaContext> {
        &self.cudarc
    }

    pub fn is(&self, other: &CudaContext) -> bool {
        other.cu_ctx() == self.raw.0
    }

    /// Makes the context current until the guard drops. It works after a fault too.
    pub fn bind(&self) -> Result<Current> {
        let mut guard = Current::save(&self.driver)?;
        if guard.previous == Some(self.raw.0) {
            guard.previous = None;
        } else {
            // SAFETY: `self` keeps the context alive.
            unsafe { cu!(self, cuCtxSetCurrent(self.raw.0)) }?;
        }
        Ok(guard)
    }

    /// [`bind`](Self::bind), for work that makes no sense after a fault.
    pub fn enter(&self) -> Result<Current> {
        self.healthy()?;
        self.bind()
    }

    pub fn healthy(&self) -> Result<()> {
        match self.fault.load(Ordering::Relaxed) {
            0 => Ok(()),
            code => Err(Error::KernelFault { code: CUresult(code) }),
        }
    }

    pub fn check(&self, call: &'static str, code: CUresult) -> Result<()> {
        code.result().map_err(|code| {
            let error = Error::from_code(call, code);
            if matches!(error, Error::KernelFault { .. }) {
                self.fault.store(code.0, Ordering::Relaxed);
            }
            // After a fault the driver fails in other ways too, and the fault is the cause.
            self.healthy().err().unwrap_or(error)
        })
    }

    /// Runs a release from `Drop`, on whichever thread that is.
    pub fn release(&self, release: impl FnOnce() -> Result<()>) {
        log_failure("releasing a CUDA object", self.bind().and_then(|_current| release()));
    }

    /// Waits for all work in the context.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it has no preconditions.
        unsafe { cu_beside_captures!(self, cuCtxSynchronize()) }
    }

    pub fn attribute(&self, attribute: sys::CUdevice_attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the driver listed the device, and the pointer is valid.
        unsafe { cu!(self, cuDeviceGetAttribute(&mut value, attribute, self.device.raw)) }?;
        Ok(value as u32)
    }

    /// Until the guard drops, this thread's calls leave a graph capture on another thread alone.
    pub(super) fn relax_capture_mode(&self) -> impl Sized + use<> {
        let exchange = self.driver.functions.cuThreadExchangeStreamCaptureMode;
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
        // SAFETY: the pointer is valid. If this fails, the call that follows fails and says why.
        let is_relaxed = unsafe { exchange(&mut mode) } == CUresult::SUCCESS;
        // SAFETY: the pointer is valid, and the mode came from the driver.
        let restore = move |mut mode| _ = unsafe { exchange(&mut mode) };
        is_relaxed.then(|| scopeguard::guard(mode, restore))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _restore = Current::save(&self.driver);
        // SAFETY: the field is not used again.
        let cudarc = unsafe { ManuallyDrop::take(&mut self.cudarc) };
        if self.borrowed {
            // cudarc's `Drop` must never run. If the user still has streams, its few bytes leak.
            std::mem::forget(Arc::try_unwrap(cudarc));
        }
    }
}
