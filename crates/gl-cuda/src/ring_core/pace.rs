//! Tells how far the host is ahead of the GPU, by events that follow groups of frames.
//!
//! The slots alone cannot tell: each is used again as soon as its work is *queued*. And one more
//! event for each frame would cost a quick one too much.

use super::schedule::BURST_STEP;
use crate::{
    cuda::{Context, Event, Stream},
    types::{Deadline, Result},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// The host is between two and three groups ahead, which is enough to keep the GPU busy.
const GROUPS: usize = 3;
const SHORTEST_GROUP: usize = 4;

/// Keeps a `Fifo` ring's host from running far ahead.
pub(super) struct Pace {
    /// Each follows one group, the oldest first.
    markers: [Event; GROUPS],
    frames_in_group: usize,
    group_length: usize,
}

impl Pace {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let markers = [Event::new(context)?, Event::new(context)?, Event::new(context)?];
        Ok(Self { markers, frames_in_group: 0, group_length: SHORTEST_GROUP })
    }

    /// Returns whether another frame may begin on `stream` by the deadline.
    pub fn wait(&mut self, stream: Stream, deadline: Deadline) -> Result<bool> {
        if self.frames_in_group >= self.group_length {
            self.markers[0].record(stream)?;
            self.markers.rotate_left(1);
            self.frames_in_group = 0;
        }
        self.markers[0].finishes_by(deadline)
    }

    pub fn count_frame(&mut self, depth: usize) {
        self.frames_in_group += 1;
        self.group_length = depth.max(SHORTEST_GROUP);
    }
}

/// Tells a `Latest` producer in a burst whether the GPU keeps up with it.
pub(super) struct BurstGauge {
    marker: Event,
    marked_at: Instant,
    /// The frames that have followed the marker. `None` if it is not of this burst.
    frames: Option<usize>,
}

impl BurstGauge {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self { marker: Event::new(context)?, marked_at: Instant::now(), frames: None })
    }

    /// Counts a frame that begins on `stream`. Once in `BURST_STEP` frames, if the GPU is at most
    /// that many behind, it returns the time that they took to publish.
    #[inline]
    pub fn count_frame(&mut self, stream: Stream, is_in_burst: bool) -> Result<Option<Duration>> {
        self.frames = self.frames.filter(|_| is_in_burst).map(|frames| frames + 1);
        if !is_in_burst || self.frames.is_some_and(|frames| frames < BURST_STEP) {
            return Ok(None);
        }
        let keeps_up = self.frames.is_some() && self.marker.is_finished()?;
        self.marker.record(stream)?;
        self.frames = Some(0);
        let marked_before = std::mem::replace(&mut self.marked_at, Instant::now());
        Ok(keeps_up.then(|| self.marked_at - marked_before))
    }
}
