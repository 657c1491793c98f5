//! One time-out for a call that waits more than once.

use std::time::{Duration, Instant};

/// A start and a time-out, since their sum can overflow.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<(Instant, Duration)>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.map(|timeout| (Instant::now(), timeout)))
    }

    /// `None` if there is no time-out.
    pub fn left(self) -> Option<Duration> {
        self.0.map(|(start, timeout)| timeout.saturating_sub(start.elapsed()))
    }

    pub fn has_passed(self) -> bool {
        self.left() == Some(Duration::ZERO)
    }
}
