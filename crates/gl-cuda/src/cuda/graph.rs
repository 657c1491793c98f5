//! Ties the life of our memory to a CUDA graph that has captured a copy of it.

use super::Stream;
use crate::types::Result;
use std::{ffi::c_void, ptr::null_mut, sync::Arc};

/// `CU_USER_OBJECT_NO_DESTRUCTOR_SYNC`, which is the only valid value.
const NO_DESTRUCTOR_SYNC: u32 = 1;

impl Stream<'_> {
    /// Makes the capture that this stream is in fail, so that no graph comes of it.
    pub fn spoil_capture(self) {
        // CUDA invalidates a capture when its stream is queried. The query's error is expected.
        if let Ok(_current) = self.context.enter() {
            _ = self.is_idle();
        }
    }

    /// Keeps `value` alive for as long as the graph that this stream is capturing, any executable
    /// graph that is made from it, or any launch of one.
    pub fn keep_alive_in_graph<T: Send + Sync + 'static>(self, value: &Arc<T>) -> Result<()> {
        let (mut status, mut graph, mut owner) = (0, null_mut(), null_mut());
        let (no_id, no_nodes, no_count) = (null_mut(), null_mut(), null_mut());
        let context = self.context;
        // SAFETY: the stream is alive, and the answers are optional or go to locals. The driver
        // calls `release` once with the pointer, which owns one reference to the value.
        unsafe {
            cu!(
                context,
                cuStreamGetCaptureInfo_v2(
                    self.raw,
                    &mut status,
                    no_id,
                    &mut graph,
                    no_nodes,
                    no_count
                )
            )?;
            let pointer = Arc::into_raw(value.clone()).cast_mut();
            cu!(
                context,
                cuUserObjectCreate(&mut owner, pointer.cast(), release::<T>, 1, NO_DESTRUCTOR_SYNC)
            )
            .inspect_err(|_| drop(Arc::from_raw(pointer)))?;
            let retained = cu!(context, cuGraphRetainUserObject(graph, owner, 1, 0));
            // Give up our own reference even if the graph took none.
            let released = cu!(context, cuUserObjectRelease(owner, 1));
            retained.and(released)
        }
    }
}

/// # Safety
/// `pointer` came from `Arc::<T>::into_raw`, and is not used again.
unsafe extern "system" fn release<T: Send + Sync + 'static>(pointer: *mut c_void) {
    // SAFETY: the caller's promise.
    let value = unsafe { Arc::from_raw(pointer.cast::<T>()) };
    // This runs on a thread of the driver's, which must not call CUDA.
    if let Some(last) = Arc::into_inner(value) {
        let last = std::mem::ManuallyDrop::new(last);
        let free = move || drop(std::mem::ManuallyDrop::into_inner(last));
        if let Err(error) = std::thread::Builder::new().spawn(free) {
            log::warn!("memory that a CUDA graph used has leaked, as no thread started: {error}");
        }
    }
}
