//! Events.

use super::{Context, Raw, Stream, stream::is_ready};
use crate::types::{Deadline, Result};
use cudarc::driver::sys;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

/// An event. It counts as finished until it is first recorded.
///
/// Asking the GPU takes a good part of a quick frame's time, so a yes is remembered.
pub(crate) struct Event {
    context: Arc<Context>,
    pub(super) raw: Raw<sys::CUevent_st>,
    /// How often it was recorded, and how many of those times are known to have finished.
    recorded: AtomicU64,
    finished: AtomicU64,
}

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut raw = Raw::NULL;
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the pointer is valid.
        unsafe { cu!(context, cuEventCreate(&mut raw.0, flags)) }?;
        Ok(Self { context: context.clone(), raw, recorded: 0.into(), finished: 0.into() })
    }

    #[inline]
    pub fn record(&self, stream: Stream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { cu!(self.context, cuEventRecord(self.raw.0, stream.raw)) }?;
        self.recorded.fetch_add(1, Ordering::Release);
        Ok(())
    }

    /// If recording fails, this waits for the work that the event would have stood for.
    #[inline]
    pub fn record_or_wait(&self, stream: Stream) -> Result<()> {
        self.record(stream).inspect_err(|_| drop(stream.synchronize()))
    }

    pub fn is_known_finished(&self) -> bool {
        self.finished.load(Ordering::Acquire) >= self.recorded.load(Ordering::Acquire)
    }

    pub fn is_finished(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        is_ready(
            self.ask(|| unsafe { cu_beside_captures!(self.context, cuEventQuery(self.raw.0)) }),
        )
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        self.ask(|| unsafe { cu_beside_captures!(self.context, cuEventSynchronize(self.raw.0)) })
    }

    /// `question` succeeds only if the event has finished. Another thread may record it meanwhile.
    fn ask(&self, question: impl FnOnce() -> Result<()>) -> Result<()> {
        let recorded = self.recorded.load(Ordering::Acquire);
        if self.finished.load(Ordering::Acquire) < recorded {
            // A caller may have slept since it entered the context.
            self.context.life.check_handles()?;
            question()?;
            self.finished.fetch_max(recorded, Ordering::Release);
        }
        Ok(())
    }

    /// Waits on the host, and returns whether the event finished before `deadline`.
    pub fn finishes_by(&self, deadline: Deadline) -> Result<bool> {
        if deadline.left().is_none() {
            return self.synchronize().map(|()| true);
        }
        deadline.poll(|| self.is_finished())
    }

    /// For a release, which needs no current context, and has nothing to wait for after an ending.
    pub fn synchronize_to_release(&self) {
        if !self.is_known_finished() {
            self.context.release(|| self.synchronize());
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: we own it, and the driver lets queued waits finish.
        self.context.release(|| unsafe { cu!(self.context, cuEventDestroy_v2(self.raw.0)) });
    }
}
