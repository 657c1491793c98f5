//! The CUDA context of an `Interop`. Every call and every release enters it here, which is where
//! a fault or a reset is noticed.

use super::{CudaDevice, Current, Driver, Raw, convert::LoadedKernel, driver::check};
use crate::types::{Error, Life, Result, is_any_gl_stuck, log_failure};
use cudarc::driver::{CudaContext, sys};
use gl_cuda_sys::{CUdevice, CUresult};
use parking_lot::Mutex;
use std::{
    mem::{DropGuard, ManuallyDrop},
    sync::Arc,
};

/// Where the context comes from.
#[derive(Debug, Clone, Default)]
pub(crate) enum ContextSource {
    #[default]
    Primary,
    Cudarc(Arc<CudaContext>),
    /// The address of a `CUcontext` that the user keeps alive.
    Borrowed(usize),
}

impl ContextSource {
    /// The device that the user's context is on.
    fn device(&self, driver: &Driver) -> Result<Option<CUdevice>> {
        match *self {
            Self::Primary => Ok(None),
            Self::Cudarc(ref context) => Ok(Some(context.cu_device())),
            // SAFETY: the user has promised that the context is alive; the pointer is valid.
            Self::Borrowed(address) => unsafe {
                let _current = Current::push(driver, address as _)?;
                let mut device = 0;
                check("cuCtxGetDevice", (driver.functions.cuCtxGetDevice)(&mut device))?;
                Ok(Some(device))
            },
        }
    }

    /// cudarc makes a new context current and leaves it so. Here it finds it current already.
    fn open(self, driver: &Driver, device: &CudaDevice) -> Result<Arc<CudaContext>> {
        let functions = &driver.functions;
        match self {
            Self::Cudarc(context) => Ok(context),
            // SAFETY: the driver listed the device, and the context is retained while it is pushed.
            Self::Primary => unsafe {
                let mut primary = std::ptr::null_mut();
                let code = (functions.cuDevicePrimaryCtxRetain)(&mut primary, device.raw);
                check("cuDevicePrimaryCtxRetain", code)?;
                let _retained = DropGuard::new(device.raw, |device| {
                    _ = (functions.cuDevicePrimaryCtxRelease_v2)(device);
                });
                let _current = Current::push(driver, primary)?;
                Ok(CudaContext::new(device.ordinal)?)
            },
            // SAFETY: the context is alive and on `device`. cudarc would destroy it on drop, which
            // our own `Drop` prevents. Its constructor drops it only if making it current fails,
            // which it cannot once we have done that ourselves.
            Self::Borrowed(address) => unsafe {
                let _current = Current::push(driver, address as _)?;
                Ok(CudaContext::from_raw_context(device.ordinal, device.raw, address as _)?)
            },
        }
    }
}

pub(crate) struct Context {
    pub driver: Driver,
    pub device: CudaDevice,
    pub total_memory: usize,
    pub uuid: [u8; 16],
    pub life: Arc<Life>,
    cudarc: ManuallyDrop<Arc<CudaContext>>,
    pub(super) raw: Raw<sys::CUctx_st>,
    /// A primary context keeps its handle through a reset, and gets a new id.
    id: u64,
    pub(super) is_borrowed: bool,
    /// Those that conversions have needed so far.
    pub(super) kernels: Mutex<Vec<LoadedKernel>>,
}

impl Context {
    /// The user's context, or else the primary one of the first device. It must be on one of
    /// `allowed`, of which there is at least one.
    pub fn new(
        driver: Driver,
        source: ContextSource,
        allowed: &[CudaDevice],
        life: Arc<Life>,
    ) -> Result<Arc<Self>> {
        let device = match source.device(&driver)?.and_then(|raw| driver.device(raw)) {
            None => allowed[0].clone(),
            Some(own) if allowed.contains(own) => own.clone(),
            Some(own) => {
                let (cuda, graphics) = (own.to_string(), allowed[0].to_string());
                return Err(Error::WrongDevice { cuda, graphics });
            }
        };
        let functions = &driver.functions;
        let mut total_memory = 0;
        let mut uuid = [0; 16];
        // SAFETY: the driver listed the device, and the pointers are valid.
        unsafe {
            let code = (functions.cuDeviceTotalMem_v2)(&mut total_memory, device.raw);
            check("cuDeviceTotalMem", code)?;
            check("cuDeviceGetUuid", (functions.cuDeviceGetUuid_v2)(&mut uuid, device.raw))?;
        }
        let is_borrowed = matches!(source, ContextSource::Borrowed(_));
        let cudarc = ManuallyDrop::new(source.open(&driver, &device)?);
        let raw = Raw(cudarc.cu_ctx());
        let mut context = Self {
            driver,
            device,
            total_memory,
            uuid,
            life,
            cudarc,
            raw,
            id: 0,
            is_borrowed,
            kernels: Mutex::default(),
        };
        context.id = context.ask_id()?;
        Ok(Arc::new(context))
    }

    pub fn cudarc(&self) -> &Arc<CudaContext> {
        &self.cudarc
    }

    /// No other context of the process has this id. A driver from before CUDA 12 has none.
    pub(super) fn id(&self) -> Option<u64> {
        self.driver.get_context_id.map(|_| self.id)
    }

    /// The devices that draw this thread's current GL context, if CUDA works with that.
    pub(super) fn gl_devices(&self) -> Result<Vec<CudaDevice>> {
        match self.driver.gl_devices() {
            Ok(devices) => Ok(devices),
            // These say that there is no context, or only one of another driver.
            Err(
                CUresult::ERROR_INVALID_GRAPHICS_CONTEXT
                | CUresult::ERROR_OPERATING_SYSTEM
                | CUresult::ERROR_NO_DEVICE,
            ) => Ok(Vec::new()),
            Err(code) => self.check("cuGLGetDevices", code).map(|()| Vec::new()),
        }
    }

    /// A driver from before CUDA 12 has no ids. It shows a reset only through its error codes.
    #[inline]
    fn ask_id(&self) -> Result<u64> {
        let mut id = 0;
        if let Some(get_id) = self.driver.get_context_id {
            // SAFETY: the handle outlives a reset, and the pointer is valid.
            match unsafe { get_id(self.raw.0, &mut id) } {
                code @ (CUresult::ERROR_CONTEXT_IS_DESTROYED | CUresult::ERROR_DEINITIALIZED) => {
                    self.check("cuCtxGetId", code)?
                }
                CUresult::SUCCESS => {}
                // A context that has faulted is still the same context.
                _ => id = self.id,
            }
        }
        Ok(id)
    }

    /// Makes the context current until the guard drops, if its handles are still valid.
    #[inline]
    fn enter_to_release(&self) -> Result<Current> {
        self.life.check_handles()?;
        if self.ask_id()? != self.id {
            return Err(self.life.record(Error::CudaReset));
        }
        // SAFETY: `self` keeps the context alive.
        unsafe { Current::push(&self.driver, self.raw.0) }.map_err(|error| self.life.record(error))
    }

    /// Makes the context current until the guard drops, if it can still do work.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
        let current = self.enter_to_release()?;
        self.life.check()?;
        Ok(current)
    }

    #[inline]
    pub fn check(&self, call: &'static str, code: CUresult) -> Result<()> {
        code.result().map_err(|code| self.life.record(Error::from_code(call, code)))
    }

    /// Runs a release from `Drop`, on whichever thread that is. Once the context is gone, so are
    /// its objects, and `release` does not run.
    pub fn release(&self, release: impl FnOnce() -> Result<()>) {
        let released = self.enter_to_release().and_then(|_current| release());
        log_failure("releasing a CUDA object", released);
    }

    /// Drops one of cudarc's values, whose `Drop` uses its handle and changes the current context.
    pub fn release_cudarc<T>(&self, value: T) {
        let value = ManuallyDrop::new(value);
        self.release(|| {
            drop(ManuallyDrop::into_inner(value));
            Ok(())
        });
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
        is_relaxed.then(|| DropGuard::new(mode, restore))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !is_any_gl_stuck() {
            for kernel in std::mem::take(self.kernels.get_mut()) {
                // SAFETY: only a holder of the context could launch it.
                self.release(|| unsafe { kernel.unload(self) });
            }
        }
        // SAFETY: the field is not used again.
        let cudarc = unsafe { ManuallyDrop::take(&mut self.cudarc) };
        if self.is_borrowed {
            // cudarc's `Drop` must never run. If the user still has streams, its few bytes leak.
            std::mem::forget(Arc::try_unwrap(cudarc));
        } else if is_any_gl_stuck() {
            // This reference also keeps the user's own drops from destroying the context.
            std::mem::forget(cudarc);
        } else {
            self.release_cudarc(cudarc);
        }
    }
}
