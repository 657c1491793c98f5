//! The GL end of a ring whose direction is known at run time.

use super::{AccessMode, Direction, Object};
use crate::{
    backend::opengl::OpenGl,
    hand_over::Batch,
    registry::Registry,
    ring_core::{BoundGlEnd, Frame, GlEndCore, Handles},
    types::{Error, Result},
};
use std::time::{Duration, Instant};

/// The objects of one slot, each with what CUDA does with it.
pub type Slot = Vec<(Object, AccessMode)>;

impl Handles for Slot {
    fn collect(&self, registry: &Registry<OpenGl>, into: &mut Batch<OpenGl>) -> Result<()> {
        self.iter().try_for_each(|(object, access)| object.collect(registry, *access, into))
    }
}

/// What came with a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameInfo {
    /// Counts published frames from 0. A gap means dropped frames.
    pub sequence: u64,
    /// When it was published.
    pub published: Instant,
    /// The number that it was published with.
    pub value: u64,
}

/// The GL end of a ring. It holds one slot at most: the one that it is filling, or the frame that it
/// received last.
///
/// Its calls work and fail as those of the [typed end](crate::ring::GlEnd) do. A `timeout` of
/// `None` waits as long as it takes, and zero does not wait. A call that the ring's direction does
/// not have is the error [`InvalidRing`](crate::Error::InvalidRing).
pub struct GlEnd {
    core: BoundGlEnd<GlEndCore<Slot, u64>, u64>,
}

impl GlEnd {
    pub(super) fn new(core: GlEndCore<Slot, u64>) -> Self {
        Self { core: BoundGlEnd::new(core.ring.clone(), core) }
    }

    /// The core, for a call that a ring in the direction `wrong` does not have.
    fn core_unless(
        &mut self,
        wrong: Direction,
        reason: &'static str,
    ) -> Result<&mut GlEndCore<Slot, u64>> {
        if self.core.ring.monitor.rules.flow == wrong {
            return Err(Error::InvalidRing { reason });
        }
        self.core.get_mut()
    }

    fn producer(&mut self) -> Result<&mut GlEndCore<Slot, u64>> {
        self.core_unless(Direction::ToGl, "its frames come from CUDA, so its GL end only receives")
    }

    fn consumer(&mut self) -> Result<&mut GlEndCore<Slot, u64>> {
        self.core_unless(
            Direction::ToCuda,
            "its frames end with CUDA, so its GL end only publishes",
        )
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

    /// Replaces the slots while the ring runs. Frames in the old ones are still delivered.
    pub fn replace_slots(&mut self, slots: Vec<Slot>) -> Result<()> {
        self.core.get_mut()?.replace_slots(slots)
    }

    /// Waits for a slot to fill, and returns whether it got one.
    pub fn acquire(&mut self, timeout: Option<Duration>) -> Result<bool> {
        self.producer()?.acquire(timeout)
    }

    /// Sends the slot that is being filled to CUDA, and returns the frame's sequence number.
    pub fn publish(&mut self, value: u64) -> Result<u64> {
        self.producer()?.publish(value)
    }

    /// Waits until the CUDA end has received, or `Latest` has dropped, every published frame.
    pub fn drain(&mut self) -> Result<()> {
        self.producer()?.drain()
    }

    /// Waits for the next frame, and gives up the current one. With `None`, the current one stays.
    pub fn receive(&mut self, timeout: Option<Duration>) -> Result<Option<FrameInfo>> {
        if self.consumer()?.receive(timeout)? { self.current() } else { Ok(None) }
    }

    /// The frame that was last received, if this end still holds it.
    pub fn current(&mut self) -> Result<Option<FrameInfo>> {
        let frame = self.consumer()?.current();
        Ok(frame.map(|Frame { sequence, published, value, .. }| FrameInfo {
            sequence,
            published,
            value: *value,
        }))
    }

    /// The objects of the slot that this end holds.
    pub fn slot(&mut self) -> Result<&mut Slot> {
        let core = self.core.get_mut()?;
        let slot = if core.filling().is_some() {
            core.filling_mut()
        } else {
            core.current().map(|frame| frame.handles)
        };
        slot.ok_or(HOLDS_NO_SLOT)
    }

    /// Gives up the slot that this end holds, if any. One that was being filled is not published.
    pub fn release(&mut self) -> Result<()> {
        self.core.get_mut()?.release()
    }
}

pub(super) const HOLDS_NO_SLOT: Error =
    Error::InvalidRing { reason: "this end holds no slot; acquire or receive one first" };

impl std::fmt::Debug for GlEnd {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GlEnd({} of {} slots in flight)", self.in_flight(), self.depth())
    }
}
