//! The GL end of a ring.

use crate::{
    arguments::{output, timeout, write_optional},
    border::call,
    failure::{Failure, Result, in_time},
    handles::{self, Lent, Opaque},
    mapping::glcuda_resource,
    object::glcuda_object,
    ring::{count, glcuda_counts, glcuda_frame, read_slots},
    status::glcuda_status,
};
use gl_cuda::{Error, dynamic::GlEnd};
use std::mem::MaybeUninit;

/// The GL end of a ring. It holds one slot at most: the one that it is filling, or the frame that
/// it received last.
pub struct glcuda_gl_end {
    objects: Lent<glcuda_object>,
    inner: GlEnd,
}

impl Opaque for glcuda_gl_end {
    const NAME: &str = "gl_end";
}

impl glcuda_gl_end {
    pub(crate) fn new(inner: GlEnd) -> Self {
        Self { objects: Lent::default(), inner }
    }
}

/// Runs a call after which the end holds another slot, or none.
fn change_slot(end: *mut glcuda_gl_end, step: impl FnOnce(&mut GlEnd) -> Result) -> glcuda_status {
    call(|| {
        let mut end = handles::get_mut(end)?;
        step(&mut end.inner)?;
        end.objects.recall();
        Ok(())
    })
}

/// Destroys the end. The other gets what was published, and then `GLCUDA_ERROR_DISCONNECTED`.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_destroy(gl_end: *mut glcuda_gl_end) -> glcuda_status {
    call(|| handles::destroy(gl_end))
}

/// Waits for a slot to fill.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_acquire(
    gl_end: *mut glcuda_gl_end,
    timeout_ns: u64,
) -> glcuda_status {
    change_slot(gl_end, |end| in_time(end.acquire(timeout(timeout_ns))?))
}

/// Sends the slot to CUDA, with a number of yours. `sequence` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_publish(
    gl_end: *mut glcuda_gl_end,
    value: u64,
    sequence: Option<&mut MaybeUninit<u64>>,
) -> glcuda_status {
    change_slot(gl_end, |end| {
        write_optional(sequence, end.publish(value)?);
        Ok(())
    })
}

/// Waits for the next frame, and gives up the one before. After a time-out that one stays, unless
/// the ring has no other slot. `frame` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_receive(
    gl_end: *mut glcuda_gl_end,
    timeout_ns: u64,
    frame: Option<&mut MaybeUninit<glcuda_frame>>,
) -> glcuda_status {
    change_slot(gl_end, |end| {
        let received = end.receive(timeout(timeout_ns))?.ok_or_else(Failure::timeout)?;
        write_optional(frame, received.into());
        Ok(())
    })
}

/// Gives up the slot that the end holds, if any. One that was being filled is not published.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_release(gl_end: *mut glcuda_gl_end) -> glcuda_status {
    change_slot(gl_end, |end| Ok(end.release()?))
}

/// Lends a handle for the object at `index` of the slot that the end holds, until it leaves that
/// slot. Do not destroy it.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_object(
    gl_end: *mut glcuda_gl_end,
    index: usize,
    object: Option<&mut MaybeUninit<*const glcuda_object>>,
) -> glcuda_status {
    call(|| {
        let object = output(object, "object")?;
        let end = &mut *handles::get_mut(gl_end)?;
        let slot = end.inner.slot()?;
        let (found, _access) = slot.get(index).ok_or_else(|| Error::OutOfBounds {
            what: format!("object {index}"),
            bound: format!("the slot has {} objects", slot.len()),
        })?;
        object.write(end.objects.lend(index, glcuda_object(found.try_clone()?)));
        Ok(())
    })
}

/// Waits until the CUDA end has received every published frame that is not dropped.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_drain(gl_end: *mut glcuda_gl_end) -> glcuda_status {
    call(|| Ok(handles::get_mut(gl_end)?.inner.drain()?))
}

/// Gives a running ring new slots, listed as for `glcuda_create_ring`. Frames in the old ones are
/// still delivered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_gl_end_replace_slots(
    gl_end: *mut glcuda_gl_end,
    resources: *const glcuda_resource,
    depth: usize,
    per_slot: usize,
) -> glcuda_status {
    call(|| {
        let mut end = handles::get_mut(gl_end)?;
        // SAFETY: the rule for pointers.
        let slots = unsafe { read_slots(resources, depth, per_slot) }?;
        Ok(end.inner.replace_slots(slots)?)
    })
}

/// The ring's frames in flight, and its dropped ones.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_gl_end_counts(
    gl_end: *const glcuda_gl_end,
    counts: Option<&mut MaybeUninit<glcuda_counts>>,
) -> glcuda_status {
    count(gl_end, counts, |end| (end.inner.in_flight(), end.inner.dropped()))
}
