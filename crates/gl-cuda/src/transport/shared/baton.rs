//! The binary semaphores of a hand-over, for both directions.
//!
//! Every signal gets exactly one wait, submitted after it: the baton remembers the signal that
//! has none yet, and whoever touches it next waits for that first.
//!
//! A side that takes back its own signal must have done so *on the GPU* before the other side
//! waits on that semaphore again. Otherwise the other's wait can take the old signal. For the same
//! reason, each of CUDA's waits follows the one before, which may be on another stream.

use super::watchdog::{Watch, Watchdog};
use crate::{
    Result,
    cuda::{Event, ExternalSemaphore, OwnedStream, Stream},
    error::log_failure,
    gl::{Barriers, Gl, Owned},
    transport::OpenGl,
    vulkan::Semaphore,
};
use std::{rc::Rc, sync::Arc};

/// The other semaphores all go to CUDA.
const TO_GL: usize = 0;

/// Under `Latest`, GL takes back the signal of each dropped frame, and is at most two frames ahead
/// of the GPU. With three semaphores in turn, it never has to stop for that.
const ROTATION: usize = 3;

/// GL's imports of the semaphores.
pub(crate) struct GlSemaphores {
    names: Vec<Owned<u32>>,
    gl: Rc<Gl>,
}

/// CUDA's imports of them, and their state. Its owner waits for CUDA's work before it drops.
pub(crate) struct Baton {
    semaphores: Vec<ExternalSemaphore>,
    /// The semaphore that has a signal and no wait.
    signalled: Option<usize>,
    /// The one that GL signals next.
    to_cuda: usize,
    /// Follows CUDA's last wait.
    taken: Event,
    watch: Watch,
    originals: Vec<Semaphore>,
}

impl Baton {
    pub(super) fn new(
        graphics: &OpenGl,
        watchdog: &Arc<Watchdog>,
        rotates: bool,
    ) -> Result<(GlSemaphores, Self)> {
        let (mut originals, mut names, mut semaphores) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..1 + if rotates { ROTATION } else { 1 } {
            let (original, [for_gl, for_cuda]) = Semaphore::new(&watchdog.device)?;
            originals.push(original);
            names.push(graphics.gl.import_semaphore(for_gl)?);
            semaphores.push(ExternalSemaphore::import(&graphics.cuda, for_cuda)?);
        }
        let watch = watchdog.watch(OwnedStream::new(&graphics.cuda)?, originals.remove(TO_GL));
        let taken = Event::new(&graphics.cuda)?;
        let baton = Self { semaphores, signalled: None, to_cuda: 1, taken, watch, originals };
        Ok((GlSemaphores { names, gl: graphics.gl.clone() }, baton))
    }

    pub fn gl_takes(&mut self, own: &GlSemaphores, barriers: &Barriers) {
        let Some(which) = self.signalled.take() else { return };
        own.gl.wait(own.names[which].raw, barriers);
        if which == TO_GL {
            self.watch.gl_waits();
        } else if self.originals.len() == ROTATION {
            self.to_cuda = which % ROTATION + 1;
        } else {
            own.gl.finish();
        }
    }

    pub fn gl_gives(&mut self, own: &GlSemaphores, barriers: &Barriers) {
        self.gl_takes(own, barriers);
        own.gl.signal(own.names[self.to_cuda].raw, barriers);
        self.signalled = Some(self.to_cuda);
    }

    pub fn cuda_takes(&mut self, stream: Stream) -> Result<()> {
        let Some(which) = self.signalled else { return Ok(()) };
        stream.wait(&self.taken)?;
        self.semaphores[which].wait(stream)?;
        self.signalled = None;
        self.taken.record_or_wait(stream)?;
        if which == TO_GL { stream.synchronize() } else { Ok(()) }
    }

    pub fn cuda_gives(&mut self, stream: Stream) -> Result<()> {
        self.cuda_takes(stream)?;
        self.semaphores[TO_GL].signal(stream)?;
        self.signalled = Some(TO_GL);
        Ok(())
    }

    /// Frees both sides from waits that have timed out.
    pub(super) fn break_waits(&self) {
        log_failure("freeing CUDA from a semaphore", self.originals[self.to_cuda - 1].signal());
        self.watch.free_gl();
    }
}

impl Drop for Baton {
    fn drop(&mut self) {
        if let Some(which) = self.signalled {
            let stream = self.watch.stream();
            stream.context.release(|| {
                self.semaphores[which].wait(stream)?;
                stream.synchronize()
            });
        }
    }
}
