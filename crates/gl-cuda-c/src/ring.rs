//! Makes a ring, and holds what its two ends have in common.

use crate::{
    arguments::{Choice, array, choose, output},
    border::{UserData, call, call_back},
    cuda_end::glcuda_cuda_end,
    failure::{Failure, Result},
    gl_end::glcuda_gl_end,
    handles::{self, Opaque},
    interop::glcuda_interop,
    mapping::glcuda_resource,
    object::glcuda_callback,
    status::glcuda_status,
};
use gl_cuda::dynamic::{Delivery, Direction, FrameInfo, Slot};
use std::{collections::HashSet, ffi::c_void, mem::MaybeUninit};

/// The way that a ring's frames travel.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_direction {
    /// CUDA produces, and GL shows.
    GLCUDA_DIRECTION_TO_GL = 1,
    /// GL renders, and CUDA consumes.
    GLCUDA_DIRECTION_TO_CUDA = 2,
    /// GL renders, CUDA works on the frame, and GL gets it back.
    GLCUDA_DIRECTION_ROUND_TRIP = 3,
}

impl Choice for glcuda_direction {
    type Meaning = Direction;
    const VALUES: &[(Self, Direction)] = &[
        (Self::GLCUDA_DIRECTION_TO_GL, Direction::ToGl),
        (Self::GLCUDA_DIRECTION_TO_CUDA, Direction::ToCuda),
        (Self::GLCUDA_DIRECTION_ROUND_TRIP, Direction::RoundTrip),
    ];
}

/// Which frames the consumer gets.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_delivery {
    /// Every frame, in order. The producer waits when all slots are full.
    GLCUDA_DELIVERY_FIFO = 0,
    /// The newest finished frame. Older ones are dropped. A ring needs 3 slots or more for it.
    GLCUDA_DELIVERY_LATEST = 1,
}

impl Choice for glcuda_delivery {
    type Meaning = Delivery;
    const VALUES: &[(Self, Delivery)] = &[
        (Self::GLCUDA_DELIVERY_FIFO, Delivery::Fifo),
        (Self::GLCUDA_DELIVERY_LATEST, Delivery::Latest),
    ];
}

/// What came with a ring's frame.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct glcuda_frame {
    /// Counts published frames from 0. A gap means dropped frames.
    sequence: u64,
    /// The number that it was published with.
    value: u64,
}

impl From<FrameInfo> for glcuda_frame {
    fn from(FrameInfo { sequence, value, .. }: FrameInfo) -> Self {
        Self { sequence, value }
    }
}

/// How many frames a ring, a presenter or a capture has on their way, and has skipped.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct glcuda_counts {
    /// Published, and neither received at their destination nor dropped.
    pub(crate) in_flight: usize,
    /// Skipped for newer ones, under `GLCUDA_DELIVERY_LATEST`.
    pub(crate) dropped: u64,
}

/// The body of each end's `counts`. `ask` gives the frames in flight and the dropped ones.
pub(crate) fn count<T: Opaque>(
    end: *const T,
    counts: Option<&mut MaybeUninit<glcuda_counts>>,
    ask: impl FnOnce(&T) -> (usize, u64),
) -> glcuda_status {
    call(|| {
        let counts = output(counts, "counts")?;
        let (in_flight, dropped) = ask(&*handles::get(end)?);
        counts.write(glcuda_counts { in_flight, dropped });
        Ok(())
    })
}

/// # Safety
/// `wake` can be called with `user_data` on any thread, for as long as the result lives.
pub(crate) unsafe fn waker(wake: glcuda_callback, user_data: *mut c_void) -> impl Fn() + Send {
    let user_data = UserData::new(user_data);
    move || {
        if let Some(wake) = wake {
            // SAFETY: the caller's promise.
            call_back(|| unsafe { wake(user_data.get()) });
        }
    }
}

/// The ring gets its own reference to each object, so the caller loses nothing if it fails.
///
/// # Safety
/// The rule for pointers.
pub(crate) unsafe fn read_slots(
    resources: *const glcuda_resource,
    depth: usize,
    per_slot: usize,
) -> Result<Vec<Slot>> {
    if per_slot == 0 {
        return Err(Failure::invalid("`per_slot` is 0, and a slot needs an object"));
    }
    // SAFETY: the caller's promise.
    let resources = unsafe { &*array(resources, depth.saturating_mul(per_slot), "resources")? };
    let mut listed = HashSet::new();
    if let Some(repeated) = resources.iter().find(|resource| !listed.insert(resource.object)) {
        let object = handles::get(repeated.object)?.0.id();
        let message = format!("{object} is listed twice; each slot needs objects of its own");
        return Err(Failure::invalid(message));
    }
    let share =
        |it: &glcuda_resource| Ok((handles::get(it.object)?.0.try_clone()?, choose(it.access)?));
    resources.chunks(per_slot).map(|slot| slot.iter().map(share).collect()).collect()
}

/// Makes a ring of `depth` slots with `per_slot` objects each. `resources` lists them slot by slot.
///
/// The ring keeps the objects alive, so you may destroy your handles. Use an object from GL only
/// while the GL end holds its slot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_create_ring(
    interop: *const glcuda_interop,
    direction: MaybeUninit<glcuda_direction>,
    delivery: MaybeUninit<glcuda_delivery>,
    resources: *const glcuda_resource,
    depth: usize,
    per_slot: usize,
    gl_end: Option<&mut MaybeUninit<*mut glcuda_gl_end>>,
    cuda_end: Option<&mut MaybeUninit<*mut glcuda_cuda_end>>,
) -> glcuda_status {
    call(|| {
        let gl_end = output(gl_end, "gl_end")?;
        let cuda_end = output(cuda_end, "cuda_end")?;
        let interop = handles::get(interop)?;
        // SAFETY: the rule for pointers.
        let slots = unsafe { read_slots(resources, depth, per_slot) }?;
        let (gl, cuda) = interop.inner.create_ring(choose(direction)?, choose(delivery)?, slots)?;
        gl_end.write(handles::insert(glcuda_gl_end::new(gl)));
        cuda_end.write(handles::insert(glcuda_cuda_end::new(cuda)));
        Ok(())
    })
}
