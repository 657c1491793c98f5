//! What a graph capture forbids on other threads, and the objects that a graph keeps alive.

use crate::state::{Handle, Outcome, Sim, ensure};
use gl_cuda_sys::CUresult;
use std::{cell::Cell, ffi::c_void, rc::Rc};

pub const GLOBAL_MODE: u32 = 0;

thread_local! {
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const"))]
    static MODE: Cell<u32> = const { Cell::new(GLOBAL_MODE) };
}

/// Calls the application back when the last reference to it goes.
pub struct UserObject {
    pointer: *mut c_void,
    destroy: unsafe extern "system" fn(*mut c_void),
}

impl Drop for UserObject {
    fn drop(&mut self) {
        // SAFETY: this is what the application asked for, and the callback must not call CUDA.
        unsafe { (self.destroy)(self.pointer) }
    }
}

impl Sim {
    /// For a call that allocates, frees, waits or polls. Unless its thread has left the global
    /// mode, it fails during any capture in that mode, and spoils the capture.
    pub fn disturb_captures(&mut self) -> Outcome {
        let mut outcome = Ok(());
        let captures = self.streams.0.values_mut().filter_map(|stream| stream.capture.as_mut());
        for capture in captures.filter(|it| it.mode == GLOBAL_MODE && MODE.get() == GLOBAL_MODE) {
            capture.is_spoilt = true;
            outcome = Err(CUresult::ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
        outcome
    }
}

driver! { sim;
    Never fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) {
        *mode = MODE.replace(*mode);
        Ok(())
    }
    // The graph that is being captured goes by its stream's handle.
    Context fn cuStreamGetCaptureInfo_v2(stream: Handle, status: *mut u32, _id: usize, graph: *mut Handle, _nodes: usize, _count: usize) {
        *graph = sim.stream(stream)?;
        *status = sim.streams.get(*graph)?.capture.is_some().into();
        Ok(())
    }
    Context fn cuUserObjectCreate(out: *mut Handle, pointer: *mut c_void, destroy: unsafe extern "system" fn(*mut c_void), count: u32, flags: u32) {
        ensure((count, flags) == (1, 1), CUresult::ERROR_INVALID_VALUE)?;
        *out = sim.user_objects.add(Rc::new(UserObject { pointer, destroy }));
        Ok(())
    }
    Release fn cuUserObjectRelease(object: Handle, _count: u32) {
        sim.user_objects.remove(object).map(drop)
    }
    // A step that does nothing but hold the object goes wherever the graph goes.
    Context fn cuGraphRetainUserObject(graph: Handle, object: Handle, _count: u32, _flags: u32) {
        let object = sim.user_objects.get(object)?.clone();
        sim.queue(graph, move |_, _| {
            let _held = &object;
            Ok(())
        })?;
        Ok(())
    }
}
