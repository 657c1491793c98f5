//! How every call reaches gl-cuda: without the GIL, and in waits that Ctrl-C can end.

use crate::{errors::Result, logging, process};
use pyo3::Python;
use std::time::{Duration, Instant};

/// How long Ctrl-C can go unnoticed.
const SLICE: Duration = Duration::from_millis(50);

/// Runs `work` without the GIL.
pub fn call<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    process::check()?;
    let outcome = py.detach(work);
    logging::flush(py);
    outcome
}

/// Repeats `attempt`, which may wait for the time that it is given, until it has a result.
pub fn wait<T: Send>(
    py: Python<'_>,
    timeout: Option<Duration>,
    mut attempt: impl FnMut(Duration) -> Result<Option<T>> + Send,
) -> Result<Option<T>> {
    let start = Instant::now();
    let mut left = timeout.unwrap_or(Duration::MAX);
    loop {
        let outcome = call(py, || attempt(left.min(SLICE)))?;
        if outcome.is_some() || left <= SLICE {
            return Ok(outcome);
        }
        py.check_signals()?;
        left = timeout.map_or(left, |timeout| timeout.saturating_sub(start.elapsed()));
    }
}

/// As [`wait`], with no time-out.
pub fn wait_for<T: Send>(
    py: Python<'_>,
    attempt: impl FnMut(Duration) -> Result<Option<T>> + Send,
) -> Result<T> {
    Ok(wait(py, None, attempt)?.expect("only a time-out ends a wait with no result"))
}
