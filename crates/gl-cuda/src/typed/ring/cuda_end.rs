//! The end of a ring that can go to another thread.

use super::{CudaFrame, CudaSlot, Direction, GlProduces, ToGl, no_timeout};
use crate::{ring_core::CudaEndCore, typed::Resources, types::Result};
use cudarc::driver::{CudaContext, CudaStream};
use std::{marker::PhantomData, sync::Arc, time::Duration};

/// The CUDA end of a ring that runs in direction `D`, with slots `S` and values `V`.
///
/// It is `Send`, and needs no GL context. If you use it on the GL thread and then move it, frames
/// of Registered objects that were queued for it by then arrive at the GL end's next call.
pub struct CudaEnd<D: Direction, S: Resources, V = ()> {
    pub(super) core: CudaEndCore<V>,
    _types: PhantomData<fn() -> (D, S)>,
}

impl<D: Direction, S: Resources, V> CudaEnd<D, S, V> {
    pub(super) fn new(core: CudaEndCore<V>) -> Self {
        Self { core, _types: PhantomData }
    }

    /// The CUDA context, for a worker's streams and modules.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.core.context.cudarc()
    }

    /// Frames that are published, and have neither been received at their destination nor dropped.
    pub fn in_flight(&self) -> usize {
        self.core.ring.monitor.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.core.ring.monitor.dropped()
    }

    /// Calls `wake` each time that this end passes a slot on, and when it drops: to wake an event
    /// loop. Under `Latest` the frame may not have finished yet, so keep drawing while
    /// [`GlEnd::in_flight`](super::GlEnd::in_flight) is not 0.
    pub fn set_waker(&mut self, wake: impl Fn() + Send + 'static) {
        self.core.set_waker(wake);
    }
}

impl<S: Resources, V> CudaEnd<ToGl, S, V> {
    /// Waits for a slot to fill on `stream`. What it holds is unspecified: some older frame.
    ///
    /// # Errors
    /// If the GL end is [gone](crate::Error::Disconnected), the wait could never end, the stream is
    /// of another context or is capturing, or a kernel has faulted.
    pub fn acquire(&mut self, stream: &Arc<CudaStream>) -> Result<CudaSlot<'_, ToGl, S, V>> {
        self.acquire_within(stream, None).map(no_timeout)
    }

    /// As [`acquire`](Self::acquire), but `None` if there is no slot now.
    ///
    /// # Errors
    /// As there.
    pub fn try_acquire(
        &mut self,
        stream: &Arc<CudaStream>,
    ) -> Result<Option<CudaSlot<'_, ToGl, S, V>>> {
        self.acquire_within(stream, Some(Duration::ZERO))
    }

    /// As [`acquire`](Self::acquire), but `None` after `timeout`.
    ///
    /// # Errors
    /// As there.
    pub fn acquire_timeout(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Duration,
    ) -> Result<Option<CudaSlot<'_, ToGl, S, V>>> {
        self.acquire_within(stream, Some(timeout))
    }

    fn acquire_within(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Option<Duration>,
    ) -> Result<Option<CudaSlot<'_, ToGl, S, V>>> {
        Ok(self.core.take(stream.into(), timeout)?.then(|| CudaSlot::new(self)))
    }

    /// Waits until the GL end has received, or `Latest` has dropped, every published frame.
    ///
    /// # Errors
    /// If the GL end goes away first, or is on this thread.
    pub fn drain(&mut self) -> Result<()> {
        self.core.drain()
    }
}

impl<D: GlProduces, S: Resources, V> CudaEnd<D, S, V> {
    /// Waits for the next frame. Work on `stream` follows GL's work on it.
    ///
    /// # Errors
    /// If the GL end is [gone](crate::Error::Disconnected) and has left no frame, the wait could
    /// never end, the stream is of another context or is capturing, or a kernel has faulted.
    pub fn receive(&mut self, stream: &Arc<CudaStream>) -> Result<CudaFrame<'_, D, S, V>> {
        self.receive_within(stream, None).map(no_timeout)
    }

    /// As [`receive`](Self::receive), but `None` if there is no frame now.
    ///
    /// # Errors
    /// As there.
    pub fn try_receive(
        &mut self,
        stream: &Arc<CudaStream>,
    ) -> Result<Option<CudaFrame<'_, D, S, V>>> {
        self.receive_within(stream, Some(Duration::ZERO))
    }

    /// As [`receive`](Self::receive), but `None` after `timeout`.
    ///
    /// # Errors
    /// As there.
    pub fn receive_timeout(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Duration,
    ) -> Result<Option<CudaFrame<'_, D, S, V>>> {
        self.receive_within(stream, Some(timeout))
    }

    fn receive_within(
        &mut self,
        stream: &Arc<CudaStream>,
        timeout: Option<Duration>,
    ) -> Result<Option<CudaFrame<'_, D, S, V>>> {
        Ok(self.core.take(stream.into(), timeout)?.then(|| CudaFrame::new(self)))
    }
}

impl<D: Direction, S: Resources, V> std::fmt::Debug for CudaEnd<D, S, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CudaEnd({} in flight)", self.in_flight())
    }
}
