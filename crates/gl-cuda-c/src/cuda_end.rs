//! The CUDA end of a ring.

use crate::{
    arguments::{output, timeout, write_optional},
    border::call,
    failure::{Failure, Result, in_time},
    handles::{self, Lent, Opaque},
    mapping::{glcuda_stream, stream_of},
    object::glcuda_callback,
    ring::{count, glcuda_counts, glcuda_frame, waker},
    status::glcuda_status,
    view::glcuda_view,
};
use gl_cuda::dynamic::CudaEnd;
use std::{ffi::c_void, mem::MaybeUninit};

/// The CUDA end of a ring, for any thread. It holds one slot at most, from an acquire or a receive
/// until a publish or a release.
pub struct glcuda_cuda_end {
    views: Lent<glcuda_view>,
    inner: CudaEnd,
}

impl Opaque for glcuda_cuda_end {
    const NAME: &str = "cuda_end";
}

impl glcuda_cuda_end {
    pub(crate) fn new(inner: CudaEnd) -> Self {
        Self { views: Lent::default(), inner }
    }
}

/// Runs a call after which the end holds another slot, or none.
fn change_slot(
    end: *mut glcuda_cuda_end,
    step: impl FnOnce(&mut CudaEnd) -> Result,
) -> glcuda_status {
    call(|| {
        let mut end = handles::get_mut(end)?;
        step(&mut end.inner)?;
        end.views.recall();
        Ok(())
    })
}

/// Destroys the end. The other gets what was published, and then `GLCUDA_ERROR_DISCONNECTED`.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_cuda_end_destroy(cuda_end: *mut glcuda_cuda_end) -> glcuda_status {
    call(|| handles::destroy(cuda_end))
}

/// Waits for a slot to fill on `stream`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_cuda_end_acquire(
    cuda_end: *mut glcuda_cuda_end,
    stream: glcuda_stream,
    timeout_ns: u64,
) -> glcuda_status {
    // SAFETY: the header's rule for streams.
    let stream = unsafe { stream_of(stream) };
    change_slot(cuda_end, |end| in_time(end.acquire(&stream, timeout(timeout_ns))?))
}

/// Sends the slot to GL, after the work on its streams, with a number of yours. `sequence` may be
/// null.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_cuda_end_publish(
    cuda_end: *mut glcuda_cuda_end,
    value: u64,
    sequence: Option<&mut MaybeUninit<u64>>,
) -> glcuda_status {
    change_slot(cuda_end, |end| {
        write_optional(sequence, end.publish(value)?);
        Ok(())
    })
}

/// Waits for the next frame. Work on `stream` then follows GL's work on it. `frame` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_cuda_end_receive(
    cuda_end: *mut glcuda_cuda_end,
    stream: glcuda_stream,
    timeout_ns: u64,
    frame: Option<&mut MaybeUninit<glcuda_frame>>,
) -> glcuda_status {
    // SAFETY: the header's rule for streams.
    let stream = unsafe { stream_of(stream) };
    change_slot(cuda_end, |end| {
        let received = end.receive(&stream, timeout(timeout_ns))?.ok_or_else(Failure::timeout)?;
        write_optional(frame, received.into());
        Ok(())
    })
}

/// Gives back the slot that the end holds, if any. On a round trip, GL then gets the frame. A slot
/// that was being filled is not published.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_cuda_end_release(cuda_end: *mut glcuda_cuda_end) -> glcuda_status {
    change_slot(cuda_end, |end| Ok(end.release()?))
}

/// Lends a view of the object at `index` of the slot that the end holds, until it passes that on.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_cuda_end_view(
    cuda_end: *const glcuda_cuda_end,
    index: usize,
    view: Option<&mut MaybeUninit<*const glcuda_view>>,
) -> glcuda_status {
    call(|| {
        let view = output(view, "view")?;
        let end = handles::get(cuda_end)?;
        view.write(end.views.lend(index, glcuda_view(end.inner.view(index)?)));
        Ok(())
    })
}

/// Lets work on one more stream use the slot that the end holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_cuda_end_also_on(
    cuda_end: *const glcuda_cuda_end,
    stream: glcuda_stream,
) -> glcuda_status {
    // SAFETY: the header's rule for streams.
    call(|| Ok(handles::get(cuda_end)?.inner.also_on(&unsafe { stream_of(stream) })?))
}

/// Waits until the GL end has received every published frame that is not dropped.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_cuda_end_drain(cuda_end: *mut glcuda_cuda_end) -> glcuda_status {
    call(|| Ok(handles::get_mut(cuda_end)?.inner.drain()?))
}

/// Has `wake` called each time that the end passes a slot on, and when it is destroyed, on the
/// thread that does so. Null stops that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_cuda_end_set_waker(
    cuda_end: *mut glcuda_cuda_end,
    wake: glcuda_callback,
    user_data: *mut c_void,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers, under which a callback lasts as long as it may be called.
        handles::get_mut(cuda_end)?.inner.set_waker(unsafe { waker(wake, user_data) });
        Ok(())
    })
}

/// The ring's frames in flight, and its dropped ones.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_cuda_end_counts(
    cuda_end: *const glcuda_cuda_end,
    counts: Option<&mut MaybeUninit<glcuda_counts>>,
) -> glcuda_status {
    count(cuda_end, counts, |end| (end.inner.in_flight(), end.inner.dropped()))
}
