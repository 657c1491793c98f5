//! The CUDA end of a ring whose direction is known at run time.

use super::{FrameInfo, Stream, View, gl_end::HOLDS_NO_SLOT, view::ViewSource};
use crate::{
    cuda::Context,
    hand_over::CudaHalf,
    ring_core::{CudaEndCore, Ring},
    types::{Error, Result},
};
use cudarc::driver::CudaContext;
use parking_lot::Mutex;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

/// The part of a CUDA end that its views reach.
pub(super) struct SharedCudaEnd {
    core: Mutex<CudaEndCore<u64>>,
    /// Of the slot that is held, or 0. The lock is held through a wait for the next slot, and with
    /// this a stale view need not wait for it.
    serial: AtomicU64,
}

impl SharedCudaEnd {
    pub fn with_held<T>(
        &self,
        serial: u64,
        work: impl FnOnce(&CudaHalf) -> Option<T>,
    ) -> Option<T> {
        if self.serial.load(Ordering::Relaxed) != serial {
            return None;
        }
        work(&self.core.lock().held()?.payload.cuda)
    }

    /// Runs a call that may change which slot is held.
    fn update<T>(&self, call: impl FnOnce(&mut CudaEndCore<u64>) -> T) -> T {
        self.serial.store(0, Ordering::Relaxed);
        let mut core = self.core.lock();
        let outcome = call(&mut core);
        let serial = core.held().and_then(|ticket| ticket.payload.cuda.serial());
        self.serial.store(serial.unwrap_or(0), Ordering::Relaxed);
        outcome
    }
}

/// The CUDA end of a ring. It holds one slot at most, from `acquire` or `receive` until `publish` or
/// `release`.
///
/// Its calls work and fail as those of the [typed end](crate::ring::CudaEnd) do. A `timeout` of
/// `None` waits as long as it takes, and zero does not wait. A call that the ring's direction does
/// not have, or that is out of turn, is the error [`InvalidRing`](crate::Error::InvalidRing).
pub struct CudaEnd {
    shared: Arc<SharedCudaEnd>,
    ring: Arc<Ring<u64>>,
    context: Arc<Context>,
}

impl CudaEnd {
    pub(super) fn new(core: CudaEndCore<u64>) -> Self {
        let ring = core.ring.clone();
        let context = core.context.clone();
        let shared = Arc::new(SharedCudaEnd { core: Mutex::new(core), serial: AtomicU64::new(0) });
        Self { shared, ring, context }
    }

    fn require_producer(&self) -> Result<()> {
        let reason = "its frames come from GL, so its CUDA end only receives";
        if self.ring.monitor.rules.cuda_produces() {
            Ok(())
        } else {
            Err(Error::InvalidRing { reason })
        }
    }

    fn require_consumer(&self) -> Result<()> {
        let reason = "its frames end with GL, so its CUDA end only publishes";
        if self.ring.monitor.rules.cuda_produces() {
            Err(Error::InvalidRing { reason })
        } else {
            Ok(())
        }
    }

    fn take(&mut self, stream: &Stream, timeout: Option<Duration>) -> Result<bool> {
        self.shared.update(|core| {
            if core.held().is_some() {
                return Err(Error::InvalidRing {
                    reason: "this end holds a slot already; publish or release it first",
                });
            }
            core.take(stream.clone(), timeout)
        })
    }

    /// The CUDA context. Its `cu_ctx()` is the raw `CUcontext`.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.context.cudarc()
    }

    /// Frames that are published, and have neither been received at their destination nor dropped.
    pub fn in_flight(&self) -> usize {
        self.ring.monitor.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.ring.monitor.dropped()
    }

    /// Calls `wake` each time that this end passes a slot on, and when it drops: to wake an event loop.
    pub fn set_waker(&mut self, wake: impl Fn() + Send + 'static) {
        self.shared.core.lock().set_waker(wake);
    }

    /// Waits for a slot to fill on `stream`, and returns whether it got one.
    pub fn acquire(&mut self, stream: &Stream, timeout: Option<Duration>) -> Result<bool> {
        self.require_producer()?;
        self.take(stream, timeout)
    }

    /// Sends the slot to GL, after the work queued on its streams. Returns its sequence number.
    pub fn publish(&mut self, value: u64) -> Result<u64> {
        self.require_producer()?;
        self.shared.update(|core| {
            core.held().ok_or(HOLDS_NO_SLOT)?;
            core.finish(Some(value))
        })
    }

    /// Waits until the GL end has received, or `Latest` has dropped, every published frame.
    pub fn drain(&mut self) -> Result<()> {
        self.require_producer()?;
        self.shared.update(CudaEndCore::drain)
    }

    /// Waits for the next frame. Work on `stream` follows GL's work on it.
    pub fn receive(
        &mut self,
        stream: &Stream,
        timeout: Option<Duration>,
    ) -> Result<Option<FrameInfo>> {
        self.require_consumer()?;
        self.take(stream, timeout)?;
        let core = self.shared.core.lock();
        Ok(core.held().and_then(|ticket| {
            Some(FrameInfo {
                sequence: ticket.sequence,
                published: ticket.published,
                value: ticket.payload.value?,
            })
        }))
    }

    /// Gives the slot back, if this end holds one. A slot that was being filled is not published.
    pub fn release(&mut self) -> Result<()> {
        self.shared.update(|core| core.finish(None)).map(drop)
    }

    /// A view of the object at this index of the slot that this end holds.
    pub fn view(&self, index: usize) -> Result<View> {
        let core = self.shared.core.lock();
        let half = &core.held().ok_or(HOLDS_NO_SLOT)?.payload.cuda;
        View::new(ViewSource::Ring(Arc::downgrade(&self.shared)), half, index)
    }

    /// See [`Mapping::also_on`](crate::Mapping::also_on).
    pub fn also_on(&self, stream: &Stream) -> Result<()> {
        self.shared.core.lock().held_mut().ok_or(HOLDS_NO_SLOT)?.cuda.also_on(stream.clone())
    }
}

impl std::fmt::Debug for CudaEnd {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CudaEnd({} in flight)", self.in_flight())
    }
}
