//! The options of a presenter and of a capture.

use crate::{
    ring_core::Delivery,
    types::{Error, Format, Result, format::Class},
};

/// No program gains from more, and a mistyped number must not fill the GPU's memory.
const MOST_FRAMES: usize = 64;

/// How many frames may be in flight, and which of them arrive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Pacing {
    depth: usize,
    pub delivery: Delivery,
}

impl Pacing {
    const DEFAULT: Self = Self { depth: 1, delivery: Delivery::Fifo };

    /// The ring's slots, if the consumer keeps `kept` frames beside those in flight.
    pub fn slots(self, kept: usize) -> Result<usize> {
        if !(1..=MOST_FRAMES).contains(&self.depth) {
            return Err(Error::InvalidRing { reason: "its depth must be 1 to 64" });
        }
        Ok((self.depth + kept).max(self.delivery.fewest_slots()))
    }
}

/// Options for a [`Presenter`](crate::Presenter).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct PresenterOptions {
    pub(super) format: Format,
    pub(super) pacing: Pacing,
}

impl Default for PresenterOptions {
    fn default() -> Self {
        Self { format: Format::Rgba8, pacing: Pacing::DEFAULT }
    }
}

impl PresenterOptions {
    /// The defaults: `Rgba8` textures, and every frame, with one in flight.
    pub fn new() -> Self {
        Self::default()
    }

    /// The textures' format.
    pub fn format(self, format: impl Into<Format>) -> Self {
        Self { format: format.into(), ..self }
    }

    /// How many frames can wait behind the one that GL shows, from 1 to 64. There is one more
    /// texture than that, and until GL has taken a frame, that one can be pushed to as well.
    pub fn depth(self, depth: usize) -> Self {
        Self { pacing: Pacing { depth, ..self.pacing }, ..self }
    }

    /// Whether GL gets every frame, or the newest that has finished.
    pub fn delivery(self, delivery: Delivery) -> Self {
        Self { pacing: Pacing { delivery, ..self.pacing }, ..self }
    }
}

/// Options for a [`Capture`](crate::Capture).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct CaptureOptions {
    pub(super) cameras: u32,
    color: Option<Format>,
    has_depth_buffer: bool,
    pub(super) pacing: Pacing,
}

impl Default for CaptureOptions {
    fn default() -> Self {
        Self {
            cameras: 1,
            color: Some(Format::Rgba8),
            has_depth_buffer: false,
            pacing: Pacing::DEFAULT,
        }
    }
}

impl CaptureOptions {
    /// The defaults: one camera, `Rgba8` colours, no depth buffer, and every frame, with one in flight.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many pictures a frame has. They become a tensor's batch.
    pub fn cameras(self, cameras: u32) -> Self {
        Self { cameras, ..self }
    }

    /// The format in which colours travel, or `None` for no colours. GL converts a source that has
    /// another, which is slower and may round.
    #[doc(alias = "colour")]
    pub fn color(self, format: Option<Format>) -> Self {
        Self { color: format, ..self }
    }

    /// Whether a frame has depths. They travel as floats, whatever the source has.
    pub fn depth_buffer(self, has_depth_buffer: bool) -> Self {
        Self { has_depth_buffer, ..self }
    }

    /// How many frames can be grabbed before the first is released, from 1 to 64.
    pub fn depth(self, depth: usize) -> Self {
        Self { pacing: Pacing { depth, ..self.pacing }, ..self }
    }

    /// Whether the reader gets every frame, or the newest.
    pub fn delivery(self, delivery: Delivery) -> Self {
        Self { pacing: Pacing { delivery, ..self.pacing }, ..self }
    }

    /// The formats of a frame's colours and of its depths, where it has them.
    pub(super) fn formats(self) -> Result<[Option<Format>; 2]> {
        let is_color =
            |format: Format| !matches!(format.row().class, Class::Depth | Class::Stencil);
        let reason = match self.color {
            None if !self.has_depth_buffer => "a capture needs colours, a depth buffer, or both",
            Some(format) if !is_color(format) => {
                "a capture's colours need a colour format; for depths, turn on its depth buffer"
            }
            _ => return Ok([self.color, self.has_depth_buffer.then_some(Format::Depth32F)]),
        };
        Err(Error::InvalidRing { reason })
    }
}
