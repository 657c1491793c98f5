//! Loads modules, and runs the host builds of their kernels.
//!
//! PTX itself never runs. It only says which host build is meant: see `lookup`.

mod lookup;
mod ptx;

use crate::state::{Handle, Outcome, Sim, ensure};
use gl_cuda_sys::CUresult;
use parking_lot::Mutex;
use std::{
    collections::BTreeSet,
    ffi::{CStr, c_char},
    io::Write,
    time::{Duration, Instant},
};

/// Mirrors `Launch` in `host/cuda_on_host.h`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Launch {
    grid: [u32; 3],
    block: [u32; 3],
    trapped: bool,
    sampled_unknown_format: bool,
    slept_ns: u64,
}

/// Mirrors `Kernel` in `host/cuda_on_host.h`.
#[repr(C)]
struct Kernel {
    name: *const c_char,
    /// A CRC in hexadecimal: of its own PTX for a kernel of the project, and of the source for a user's.
    origin: *const c_char,
    run: Option<unsafe extern "C" fn(*mut Launch, *const *const u8)>,
    count: u32,
    sizes: [u32; 64],
    pointers: [bool; 64],
}

// SAFETY: a kernel is a constant, and its pointers lead to string literals.
unsafe impl Sync for Kernel {}

impl Kernel {
    fn name(&self) -> &str {
        // SAFETY: only the entry that ends a table has no name, and `lookup` never hands that out.
        unsafe { CStr::from_ptr(self.name) }.to_str().unwrap_or_default()
    }

    fn origin(&self) -> &str {
        // SAFETY: every kernel with a name has an origin.
        unsafe { CStr::from_ptr(self.origin) }.to_str().unwrap_or_default()
    }

    fn parameter_sizes(&self) -> &[u32] {
        &self.sizes[..self.count as usize]
    }
}

const FILE_NOT_FOUND: CUresult =
    CUresult(cudarc::driver::sys::CUresult::CUDA_ERROR_FILE_NOT_FOUND as _);

/// Its PTX.
pub struct Module(String);

/// Tells the user what a result code cannot, once however often the program tries.
fn say_once(message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().insert(message.clone()) {
        // A closed stderr must not panic inside a driver call.
        let _ = writeln!(std::io::stderr(), "gl-cuda simulator: {message}");
    }
}

impl Sim {
    fn run(
        &mut self,
        kernel: &Kernel,
        mut launch: Launch,
        arguments: &[Vec<u8>],
        stream: Handle,
    ) -> Outcome {
        for (argument, _) in arguments.iter().zip(kernel.pointers).filter(|it| it.1) {
            let address =
                u64::from_ne_bytes(argument[..].try_into().or(Err(CUresult::ERROR_LAUNCH_FAILED))?);
            let is_image = self
                .images
                .get(&address)
                .is_some_and(|image| self.pyramids.0.contains_key(&image.1));
            // A user's kernel may take an optional pointer. None of the project's does.
            let is_absent = address == 0 && lookup::is_users(kernel);
            let is_valid = is_image || is_absent || self.range(address, 0).is_ok();
            ensure(is_valid, CUresult::ERROR_ILLEGAL_ADDRESS)?;
        }
        let pointers: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr()).collect();
        // SAFETY: there is an argument of the right size for each parameter, and the pointers among
        // them are null or lead to live memory. Staying within that is the kernel's job, as on a GPU.
        unsafe { kernel.run.ok_or(CUresult::ERROR_LAUNCH_FAILED)?(&mut launch, pointers.as_ptr()) };
        if launch.slept_ns > 0 {
            let busy_until = &mut self.streams.get(stream)?.busy_until;
            *busy_until = (*busy_until)
                .max(Some(Instant::now()))
                .map(|it| it + Duration::from_nanos(launch.slept_ns));
        }
        if launch.sampled_unknown_format {
            say_once(format!(
                "the kernel `{}` samples a texture that needs a GPU. Only 32-bit float channels, \
                 and 8-bit unsigned ones read as floats, can be sampled here.",
                kernel.name()
            ));
        }
        ensure(!launch.trapped && !launch.sampled_unknown_format, CUresult::ERROR_LAUNCH_FAILED)
    }
}

driver! { sim;
    Context fn cuModuleLoadData(out: *mut Handle, ptx: *const c_char) {
        *out = sim.modules.add(Module(CStr::from_ptr(ptx).to_string_lossy().into()));
        Ok(())
    }
    Context fn cuModuleLoad(out: *mut Handle, file: *const c_char) {
        let file = CStr::from_ptr(file).to_string_lossy();
        let ptx = std::fs::read(&*file).or(Err(FILE_NOT_FOUND))?;
        *out = sim.modules.add(Module(String::from_utf8_lossy(&ptx).into()));
        Ok(())
    }
    Release fn cuModuleUnload(module: Handle) {
        sim.modules.remove(module).map(drop)
    }
    Nothing fn cuModuleGetFunction(out: *mut *const Kernel, module: Handle, name: *const c_char) {
        let name = CStr::from_ptr(name).to_string_lossy();
        *out = lookup::find(&sim.modules.get(module)?.0, &name)?;
        Ok(())
    }
    Context fn cuLaunchKernel(kernel: *const Kernel, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
                              _shared: u32, stream: Handle, parameters: *const *const u8, _extra: usize) {
        let kernel = &*kernel;
        let launch = Launch { grid: [gx, gy, gz], block: [bx, by, bz], ..Launch::default() };
        ensure(!launch.grid.contains(&0) && (1..=1024).contains(&(bx * by * bz)), CUresult::ERROR_INVALID_VALUE)?;
        let copy = |index: usize| std::slice::from_raw_parts(*parameters.add(index), kernel.sizes[index] as usize).to_vec();
        let arguments: Vec<_> = (0..kernel.count as usize).map(copy).collect();
        sim.queue(stream, move |sim, stream| sim.run(kernel, launch, &arguments, stream)).map(drop)
    }
}
