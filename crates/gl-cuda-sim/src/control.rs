//! What a test can set and ask, through `glCudaSimControl`.

use crate::state::{Outcome, SIM, thread};
use gl_cuda_sys::CUresult;
use std::{
    ffi::{CStr, c_char},
    sync::atomic::Ordering,
};

pub struct Settings {
    pub devices: i32,
    /// The device that draws, or a negative number if GL is not NVIDIA's.
    pub gl_device: i32,
    /// CUDA's GL calls refuse the context, as they do the second window system of a process.
    pub refuse_gl: bool,
    /// CUDA never sees GL's signals.
    pub lose_signals: bool,
    /// Nothing can be allocated on the device, and Vulkan cannot open it.
    pub memory_is_full: bool,
    /// GL names no profile, as NVIDIA's does in a context that was made with no version.
    pub name_no_profile: bool,
    /// What Vulkan says that it can do with the memory of an object, as `VkExternalMemoryFeatureFlags`.
    pub memory_features: u32,
    /// Vulkan says that it can export semaphores.
    pub exports_semaphores: bool,
    /// Only Direct3D 9Ex devices are taken, which is all that CUDA's guide promises.
    #[cfg(windows)]
    pub refuse_plain_direct3d: bool,
    /// The thread whose calls are counted down, and how many of them still succeed.
    failure: Option<(usize, i64)>,
    failure_code: CUresult,
}

impl Default for Settings {
    fn default() -> Self {
        let variable = |name, default| {
            std::env::var(name).ok().and_then(|it| it.parse().ok()).unwrap_or(default)
        };
        Self {
            devices: variable("GL_CUDA_SIM_DEVICES", 1),
            gl_device: variable("GL_CUDA_SIM_GL_DEVICE", 0),
            refuse_gl: false,
            lose_signals: false,
            memory_is_full: false,
            name_no_profile: false,
            memory_features: ash::vk::ExternalMemoryFeatureFlags::EXPORTABLE.as_raw(),
            exports_semaphores: true,
            #[cfg(windows)]
            refuse_plain_direct3d: false,
            failure: None,
            failure_code: CUresult::ERROR_UNKNOWN,
        }
    }
}

impl Settings {
    pub fn count_call(&mut self) -> Outcome {
        match &mut self.failure {
            Some((counted, 0)) if *counted == thread() => {
                self.failure = None;
                return Err(self.failure_code);
            }
            Some((counted, left)) if *counted == thread() => *left -= 1,
            _ => {}
        }
        Ok(())
    }
}

/// Returns -1 for a command that it does not know.
///
/// # Safety
/// `command` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn glCudaSimControl(command: *const c_char, value: i64) -> i64 {
    let sim = &mut *SIM.lock();
    // SAFETY: the caller's promise.
    match unsafe { CStr::from_ptr(command) }.to_bytes() {
        b"devices" => sim.settings.devices = value as i32,
        b"gl-device" => sim.settings.gl_device = value as i32,
        b"refuse-gl" => sim.settings.refuse_gl = value != 0,
        b"lose-signals" => sim.settings.lose_signals = value != 0,
        #[cfg(windows)]
        b"refuse-plain-direct3d" => sim.settings.refuse_plain_direct3d = value != 0,
        b"memory-features" => sim.settings.memory_features = value as u32,
        b"exports-semaphores" => sim.settings.exports_semaphores = value != 0,
        b"name-no-profile" => sim.settings.name_no_profile = value != 0,
        b"fail-with" => sim.settings.failure_code = CUresult(value as u32),
        b"fail-after" => sim.settings.failure = Some((thread(), value)),
        b"cancel-failure" => return sim.settings.failure.take().is_some().into(),
        b"live-objects" => return sim.live_objects() as i64,
        b"end-other-gl-contexts" => sim.shared.end_other_gl_contexts(),
        b"join-share-group" => crate::gl::join_share_group(),
        b"live-contexts" => return sim.contexts.0.len() as i64,
        b"unpaired-signals" => return sim.shared.unpaired as i64,
        b"signals" => return sim.shared.signals as i64,
        b"maps" => return sim.maps as i64,
        b"gl-is-blocked" => {
            let waits_for_an_unmap = sim.contexts.0.values().any(|context| context.blocks_gl);
            return (waits_for_an_unmap || sim.shared.gl_is_blocked()).into();
        }
        b"gl-calls" => return sim.shared.gl_calls as i64,
        b"calls-without-gl" => return sim.calls_without_gl as i64,
        b"stalled-frees" => return sim.stalled_frees as i64,
        b"memory-is-full" => sim.settings.memory_is_full = value != 0,
        b"shutdown-milliseconds" => {
            crate::exit::SHUTDOWN_MILLISECONDS.store(value as u64, Ordering::Relaxed);
        }
        _ => return -1,
    }
    0
}
