//! Keeps a `Fifo` ring's host from running far ahead of the GPU.
//!
//! A slot is free as soon as its work is *queued*, so the slots alone would not do that. An event
//! for each frame would cost a quick one too much, so frames are counted in groups.

use crate::{
    cuda::{Context, Event, Stream},
    types::{Deadline, Result},
};
use std::sync::Arc;

/// The host is between two and three groups ahead, which is enough to keep the GPU busy.
const GROUPS: usize = 3;
const SHORTEST_GROUP: usize = 4;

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
