//! Start-up, devices and contexts.

use crate::state::{CURRENT, Handle, Outcome, PUSHED_DOWN, Sim, crash, ensure};
use cudarc::driver::sys::CUdevice_attribute::*;
use gl_cuda_sys::CUresult;
use std::{ffi::c_char, time::Instant};

#[derive(Clone, Copy)]
pub struct Fault {
    pub code: CUresult,
    /// When the kernels before it will have ended. Until then, more work can be queued behind it.
    pub shows_at: Option<Instant>,
}

#[derive(Default)]
pub struct Context {
    pub device: i32,
    /// 0 unless it is a primary context.
    retained: usize,
    pub fault: Option<Fault>,
    /// An unmap is queued behind the fault, and GL waits for it for as long as the context lasts.
    pub blocks_gl: bool,
    /// It was reset, and has not been retained since.
    pub is_reset: bool,
    resets: u64,
    /// The `IDirect3DDevice9` that it was made for.
    #[cfg(windows)]
    pub direct3d: usize,
}

pub fn uuid(device: i32) -> [u8; 16] {
    [(0xA0 + device) as u8; 16]
}

fn pop() -> Handle {
    let mut below = PUSHED_DOWN.get();
    let top = CURRENT.replace(std::mem::take(&mut below[0]));
    below.rotate_left(1);
    PUSHED_DOWN.set(below);
    top
}

impl Sim {
    fn check_device(&self, device: i32) -> Outcome {
        ensure((0..self.settings.devices).contains(&device), CUresult::ERROR_INVALID_DEVICE)
    }

    fn primary(&self, device: i32) -> Option<Handle> {
        self.contexts
            .0
            .iter()
            .find(|(_, it)| it.device == device && it.retained > 0)
            .map(|it| *it.0)
    }

    /// A new context, made current.
    pub fn create_context(&mut self, device: i32) -> Outcome<Handle> {
        self.check_device(device)?;
        CURRENT.set(self.contexts.add(Context { device, ..Context::default() }));
        Ok(CURRENT.get())
    }

    fn destroy_context(&mut self, context: Handle) -> Outcome {
        self.streams.0.retain(|_, stream| stream.context != context || stream.is_owned());
        self.contexts.remove(context).map(drop)
    }
}

driver! { sim;
    Nothing fn cuInit(_flags: u32) {
        crate::exit::CUDA.start();
        ensure(sim.settings.devices > 0, CUresult::ERROR_NO_DEVICE)
    }
    Nothing fn cuDriverGetVersion(version: *mut i32) {
        *version = 13000;
        Ok(())
    }
    Never fn cuGetErrorName(_code: CUresult, name: *mut *const c_char) {
        *name = c"CUDA_ERROR".as_ptr();
        Ok(())
    }
    Never fn cuGetErrorString(_code: CUresult, text: *mut *const c_char) {
        *text = c"an error in the simulator".as_ptr();
        Ok(())
    }
    Nothing fn cuDeviceGetCount(count: *mut i32) {
        *count = sim.settings.devices;
        Ok(())
    }
    Nothing fn cuDeviceGet(device: *mut i32, ordinal: i32) {
        sim.check_device(ordinal).map(|()| *device = ordinal)
    }
    Nothing fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) {
        let text = format!("Simulated GPU {device}\0");
        ensure(text.len() <= capacity as usize, CUresult::ERROR_INVALID_VALUE)?;
        name.copy_from(text.as_ptr(), text.len());
        Ok(())
    }
    Nothing fn cuDeviceTotalMem_v2(bytes: *mut usize, device: i32) {
        sim.check_device(device).map(|()| *bytes = crate::memory::CAPACITY)
    }
    Nothing fn cuDeviceGetUuid(out: *mut [u8; 16], device: i32) {
        sim.check_device(device).map(|()| *out = uuid(device))
    }
    Nothing fn cuDeviceGetUuid_v2(out: *mut [u8; 16], device: i32) {
        sim.check_device(device).map(|()| *out = uuid(device))
    }
    // cudarc leaks its reference to the primary context if this fails.
    Never fn cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32) {
        let surfaces = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH as u32
            ..=CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH as u32;
        *value = match attribute {
            // Less than Mesa's 2048, so that CUDA's limit can be the one that is met.
            _ if attribute == CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS as u32 => 1024,
            _ if surfaces.contains(&attribute) => 16384,
            _ => 0,
        };
        sim.check_device(device)
    }
    Nothing fn cuDevicePrimaryCtxRetain(out: *mut Handle, device: i32) {
        sim.check_device(device)?;
        *out = sim.primary(device).unwrap_or_else(|| sim.contexts.add(Context { device, ..Context::default() }));
        let context = sim.contexts.get(*out)?;
        context.retained += 1;
        context.is_reset = false;
        Ok(())
    }
    Nothing fn cuDevicePrimaryCtxReset_v2(device: i32) {
        sim.check_device(device)?;
        let Some(primary) = sim.primary(device) else { return Ok(()) };
        sim.reset_objects();
        let context = sim.contexts.get(primary)?;
        context.fault = None;
        context.blocks_gl = false;
        context.is_reset = true;
        context.resets += 1;
        Ok(())
    }
    Never fn cuDevicePrimaryCtxRelease_v2(device: i32) {
        let primary = sim.primary(device).ok_or(CUresult::ERROR_INVALID_CONTEXT)?;
        sim.contexts.get(primary)?.retained -= 1;
        if sim.contexts.get(primary)?.retained == 0 { sim.destroy_context(primary) } else { Ok(()) }
    }
    Nothing fn cuGLCtxCreate_v2(out: *mut Handle, _flags: u32, device: i32) {
        sim.create_context(device).map(|context| *out = context)
    }
    Nothing fn cuCtxDestroy_v2(context: Handle) {
        if CURRENT.get() == context {
            pop();
        }
        sim.destroyed_contexts.insert(context);
        sim.destroy_context(context)
    }
    // These only touch the thread's own state, and releasing anything depends on them.
    Never fn cuCtxGetCurrent(out: *mut Handle) {
        *out = CURRENT.get();
        Ok(())
    }
    Never fn cuCtxSetCurrent(context: Handle) {
        if sim.destroyed_contexts.contains(&context) {
            crash("cuCtxSetCurrent was given a destroyed context");
        }
        CURRENT.set(context);
        Ok(())
    }
    Never fn cuCtxPushCurrent_v2(context: Handle) {
        let mut below = PUSHED_DOWN.get();
        below.rotate_right(1);
        assert_eq!(below[0], 0, "contexts are pushed and never popped");
        below[0] = CURRENT.replace(context);
        PUSHED_DOWN.set(below);
        Ok(())
    }
    Never fn cuCtxPopCurrent_v2(out: *mut Handle) {
        ensure(CURRENT.get() != 0, CUresult::ERROR_INVALID_CONTEXT)?;
        *out = pop();
        Ok(())
    }
    Never fn cuCtxGetId(context: Handle, id: *mut u64) {
        let found = sim.contexts.get(context).or(Err(CUresult::ERROR_CONTEXT_IS_DESTROYED))?;
        ensure(!found.is_reset, CUresult::ERROR_CONTEXT_IS_DESTROYED)?;
        *id = (found.resets << 48) + context as u64;
        Ok(())
    }
    Context fn cuStreamGetCtx(stream: Handle, out: *mut Handle) {
        *out = if stream <= 2 { CURRENT.get() } else { sim.streams.get(stream)?.context };
        Ok(())
    }
    Context fn cuCtxGetDevice(device: *mut i32) {
        sim.context().map(|context| *device = context.device)
    }
    Release fn cuCtxSynchronize() {
        sim.run_all();
        Ok(())
    }
}
