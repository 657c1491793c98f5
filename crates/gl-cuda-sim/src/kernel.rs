//! Runs the host builds of the project's kernels, found by the names in a module's PTX.

use crate::state::{Handle, Outcome, Sim, ensure};
use gl_cuda_sys::CUresult;
use std::{
    ffi::{CStr, c_char},
    time::{Duration, Instant},
};

/// These two mirror `host/cuda_on_host.h`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Launch {
    grid: [u32; 3],
    block: [u32; 3],
    trapped: u32,
    slept_ns: u64,
}

#[repr(C)]
struct Kernel {
    name: *const c_char,
    run: Option<unsafe extern "C" fn(*mut Launch, *const *const u8)>,
    count: u32,
    sizes: [u32; 16],
    pointers: [bool; 16],
}

unsafe extern "C" {
    /// The table ends with a null name.
    fn sim_kernels() -> *const Kernel;
}

/// Its PTX.
pub struct Module(String);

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
            ensure(is_image || self.range(address, 0).is_ok(), CUresult::ERROR_ILLEGAL_ADDRESS)?;
        }
        let pointers: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr()).collect();
        // SAFETY: there is an argument of the right size for each parameter, and the pointers among
        // them lead to live memory. Staying within that is the kernel's job, as on a GPU.
        unsafe { kernel.run.ok_or(CUresult::ERROR_LAUNCH_FAILED)?(&mut launch, pointers.as_ptr()) };
        if launch.slept_ns > 0 {
            let busy_until = &mut self.streams.get(stream)?.busy_until;
            *busy_until = (*busy_until)
                .max(Some(Instant::now()))
                .map(|it| it + Duration::from_nanos(launch.slept_ns));
        }
        ensure(launch.trapped == 0, CUresult::ERROR_LAUNCH_FAILED)
    }
}

driver! { sim;
    Context fn cuModuleLoadData(out: *mut Handle, ptx: *const c_char) {
        *out = sim.modules.add(Module(CStr::from_ptr(ptx).to_string_lossy().into()));
        Ok(())
    }
    Release fn cuModuleUnload(module: Handle) {
        sim.modules.remove(module).map(drop)
    }
    Nothing fn cuModuleGetFunction(out: *mut *const Kernel, module: Handle, name: *const c_char) {
        let name = CStr::from_ptr(name);
        let entry = format!(".entry {}(", name.to_string_lossy());
        ensure(sim.modules.get(module)?.0.contains(&entry), CUresult::ERROR_NOT_FOUND)?;
        let mut all = (0..).map(|index| sim_kernels().add(index)).take_while(|&it| !(*it).name.is_null());
        all.find(|&it| CStr::from_ptr((*it).name) == name).map(|it| *out = it).ok_or(CUresult::ERROR_NOT_FOUND)
    }
    Context fn cuLaunchKernel(kernel: *const Kernel, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
                              _shared: u32, stream: Handle, parameters: *const *const u8, _extra: usize) {
        let (kernel, launch) = (&*kernel, Launch { grid: [gx, gy, gz], block: [bx, by, bz], trapped: 0, slept_ns: 0 });
        ensure(!launch.grid.contains(&0) && (1..=1024).contains(&(bx * by * bz)), CUresult::ERROR_INVALID_VALUE)?;
        let copy = |index: usize| std::slice::from_raw_parts(*parameters.add(index), kernel.sizes[index] as usize).to_vec();
        let arguments: Vec<_> = (0..kernel.count as usize).map(copy).collect();
        sim.queue(stream, move |sim, stream| sim.run(kernel, launch, &arguments, stream)).map(drop)
    }
}
