//! A ring: the schedule, the waiting, and the two ends that run hand-overs by it. The typed and the
//! dynamic rings are thin layers on this, and it knows no transport.

mod bound_end;
mod cuda_end;
mod gl_end;
mod gl_slots;
mod monitor;
mod pace;
mod retired;
mod schedule;

pub(crate) use bound_end::BoundGlEnd;
pub(crate) use cuda_end::CudaEndCore;
pub(crate) use gl_end::{Frame, GlEndCore};
pub(crate) use gl_slots::Handles;
pub use schedule::{Delivery, Flow};

use crate::{
    backend::opengl::OpenGl,
    cuda::Event,
    hand_over::CudaHalf,
    registry::Registry,
    ring_core::monitor::{End, Monitor, Polled, Stop},
    ring_core::retired::RetiredMemory,
    ring_core::schedule::{Rules, Ticket},
    storage::Storage,
    types::{Error, Result, log_failure},
};

// `monitor` takes these from here, so that a test can give it a lock whose interleavings it picks.
#[rustfmt::skip]
use crate::types::{Deadline, POLL_PERIOD};
use parking_lot::{Condvar, Mutex};
use std::{rc::Rc, sync::Arc, thread::yield_now, time::Duration};

/// What passes between the two ends with a slot.
pub(crate) struct Payload<V> {
    pub cuda: CudaHalf,
    pub value: Option<V>,
}

impl<V> Polled for Box<Payload<V>> {
    type Work = Arc<Event>;

    fn work(&self) -> Arc<Event> {
        self.cuda.done().clone()
    }

    fn is_finished(work: &Arc<Event>) -> bool {
        work.is_finished().unwrap_or_else(|error| {
            // If it cannot be asked, it is waited for. After an ending nothing more will run, and
            // the next call reports that.
            log_failure("polling a frame", Err::<(), _>(error));
            work.synchronize().err().is_none_or(|error| error.is_ending())
        })
    }
}

pub(crate) type SlotTicket<V> = Ticket<Box<Payload<V>>>;

/// What the two ends have in common.
pub(crate) struct Ring<V> {
    pub monitor: Monitor<Box<Payload<V>>>,
    retired: RetiredMemory,
}

impl<V> Ring<V> {
    /// Takes memory that a frame has used, and frees it when that causes no stall.
    pub fn retire(&self, storage: Arc<Storage>) {
        self.retired.add(storage);
    }

    /// Fails if GL would give up a wait for the CUDA end that has taken this long.
    pub fn check_for_deadlock(&self, waited: Duration) -> Result<()> {
        optional(self.monitor.look(|state| state.patience(waited))).map(drop)
    }
}

pub(crate) fn create_ring<H: Handles, V>(
    registry: &Rc<Registry<OpenGl>>,
    flow: Flow,
    delivery: Delivery,
    slots: Vec<H>,
) -> Result<(GlEndCore<H, V>, CudaEndCore<V>)> {
    let _current = registry.enter()?;
    let ring = Arc::new(Ring {
        monitor: Monitor::new(Rules { flow, delivery }),
        retired: RetiredMemory::new(registry.cuda()),
    });
    let cuda_end = CudaEndCore::new(&registry.backend, ring.clone())?;
    let mut gl_end = GlEndCore::new(registry.clone(), ring);
    gl_end.replace_slots(slots)?;
    Ok((gl_end, cuda_end))
}

/// `None` for a time-out.
fn optional<T>(outcome: Result<T, Stop>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Stop::TimedOut) => Ok(None),
        Err(Stop::Disconnected) => Err(Error::Disconnected),
        Err(Stop::Deadlock) => Err(Error::WouldDeadlock),
        Err(Stop::Hopeless) => Err(Error::InvalidRing {
            reason: "a round trip must receive a frame when all its slots are in flight, and \
                     publish one when none is; compare in_flight() with depth()",
        }),
    }
}
