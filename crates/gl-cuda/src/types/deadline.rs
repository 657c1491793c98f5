//! One time-out for a call that waits more than once.

use super::Result;
use std::time::{Duration, Instant};

/// The GPU wakes nobody, so it is polled: without a pause for this long, and then this often.
pub(crate) const POLL_PERIOD: Duration = Duration::from_micros(200);

/// A start and a time-out, since their sum can overflow.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<(Instant, Duration)>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    #[inline]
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

    /// Asks `is_done` at least once, and until it says yes or the time is up.
    pub fn poll(self, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
        let start = Instant::now();
        loop {
            // The last look comes after the deadline, so that nothing that was in time is missed.
            let is_last_look = self.has_passed();
            if is_done()? {
                return Ok(true);
            } else if is_last_look {
                return Ok(false);
            } else if start.elapsed() < POLL_PERIOD {
                std::thread::yield_now();
            } else {
                std::thread::sleep(POLL_PERIOD);
            }
        }
    }
}
