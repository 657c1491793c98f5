//! The end of a ring that stays with the GL context.

use super::{Direction, GlFrame, GlProduces, GlReceives, GlSlot, TypedSlot, no_timeout};
use crate::{
    backend::opengl::OpenGl,
    ring_core::{Frame, GlEndCore},
    typed::Resources,
    types::Result,
};
use std::{marker::PhantomData, time::Duration};

/// The GL end of a ring that runs in direction `D`, with slots `S` and values `V`.
///
/// It owns the slots' handles, and needs the GL context current, as its `Interop` does.
pub struct GlEnd<D: Direction, S: Resources<Api = OpenGl>, V = ()> {
    pub(super) core: GlEndCore<TypedSlot<S>, V>,
    _direction: PhantomData<D>,
}

impl<D: Direction, S: Resources<Api = OpenGl>, V> GlEnd<D, S, V> {
    pub(super) fn new(core: GlEndCore<TypedSlot<S>, V>) -> Self {
        Self { core, _direction: PhantomData }
    }

    /// The number of slots.
    pub fn depth(&self) -> usize {
        self.core.ring.monitor.depth()
    }

    /// Frames that are published, and have neither been received at their destination nor dropped.
    pub fn in_flight(&self) -> usize {
        self.core.ring.monitor.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.core.ring.monitor.dropped()
    }

    /// Replaces the slots, for another size or depth, while the ring runs.
    ///
    /// It does not wait, and loses no frame: those in the old slots are still delivered, at their
    /// old size, and each old slot is dropped when it falls free.
    ///
    /// # Errors
    /// As for [`Interop::create_ring`](crate::Interop::create_ring). The ring is then unchanged.
    #[doc(alias = "resize")]
    pub fn replace_slots(&mut self, slots: impl IntoIterator<Item = S>) -> Result<()> {
        self.core.replace_slots(slots.into_iter().map(TypedSlot).collect())
    }
}

impl<D: GlProduces, S: Resources<Api = OpenGl>, V> GlEnd<D, S, V> {
    /// Waits for a slot to fill. On a round trip this may be the slot of the current frame.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected), or the wait could never end.
    pub fn acquire(&mut self) -> Result<GlSlot<'_, D, S, V>> {
        self.acquire_within(None).map(no_timeout)
    }

    /// As [`acquire`](Self::acquire), but `None` if there is no slot now.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected).
    pub fn try_acquire(&mut self) -> Result<Option<GlSlot<'_, D, S, V>>> {
        self.acquire_within(Some(Duration::ZERO))
    }

    /// As [`acquire`](Self::acquire), but `None` after `timeout`.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected).
    pub fn acquire_timeout(&mut self, timeout: Duration) -> Result<Option<GlSlot<'_, D, S, V>>> {
        self.acquire_within(Some(timeout))
    }

    fn acquire_within(&mut self, timeout: Option<Duration>) -> Result<Option<GlSlot<'_, D, S, V>>> {
        Ok(self.core.acquire(timeout)?.then_some(GlSlot(self)))
    }

    /// Waits until the CUDA end has received, or `Latest` has dropped, every published frame.
    ///
    /// # Errors
    /// If the CUDA end goes away first, or is on this thread.
    pub fn drain(&mut self) -> Result<()> {
        self.core.drain()
    }
}

impl<D: GlReceives, S: Resources<Api = OpenGl>, V> GlEnd<D, S, V> {
    /// Waits for the next frame, and gives up the current one. GL's next commands follow CUDA's
    /// work on it. A ring of one slot gives up its frame even if no other comes.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected) and has left no frame, or the wait
    /// could never end.
    pub fn receive(&mut self) -> Result<GlFrame<'_, D, S, V>> {
        self.receive_within(None).map(no_timeout)
    }

    /// As [`receive`](Self::receive), but `None` if there is no new frame now. The current frame
    /// then stays.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected) and has left no frame.
    pub fn try_receive(&mut self) -> Result<Option<GlFrame<'_, D, S, V>>> {
        self.receive_within(Some(Duration::ZERO))
    }

    /// As [`try_receive`](Self::try_receive), after waiting up to `timeout`.
    ///
    /// # Errors
    /// If the CUDA end is [gone](crate::Error::Disconnected) and has left no frame.
    pub fn receive_timeout(&mut self, timeout: Duration) -> Result<Option<GlFrame<'_, D, S, V>>> {
        self.receive_within(Some(timeout))
    }

    /// The frame that was last received, to draw again.
    pub fn current(&mut self) -> Option<GlFrame<'_, D, S, V>> {
        let Frame { handles, value, sequence, published } = self.core.current()?;
        Some(GlFrame {
            resources: &mut handles.0,
            value,
            sequence,
            published,
            _direction: PhantomData,
        })
    }

    /// Gives up the current frame now, so that its slot can be filled sooner.
    ///
    /// # Errors
    /// If the context is not current, or an adopted object of the slot is gone.
    pub fn release(&mut self) -> Result<()> {
        self.core.release()
    }

    fn receive_within(
        &mut self,
        timeout: Option<Duration>,
    ) -> Result<Option<GlFrame<'_, D, S, V>>> {
        let has_new_frame = self.core.receive(timeout)?;
        Ok(self.current().filter(|_| has_new_frame))
    }
}

impl<D: Direction, S: Resources<Api = OpenGl>, V> std::fmt::Debug for GlEnd<D, S, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GlEnd({} of {} slots in flight)", self.in_flight(), self.depth())
    }
}
