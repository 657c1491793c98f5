//! A pair of binary semaphores, one for each direction.
//!
//! Every signal gets exactly one wait, submitted after it: the baton remembers the signal that
//! has none yet, and whoever touches it next waits for that first.

use super::watchdog::{Watch, Watchdog};
use crate::{
    Result,
    cuda::{ExternalSemaphore, OwnedStream, Stream},
    error::log_failure,
    gl::{Barriers, Gl, Owned},
    transport::OpenGl,
    vulkan::Semaphore,
};
use std::{rc::Rc, sync::Arc};

const TO_CUDA: usize = 0;
const TO_GL: usize = 1;

/// GL's imports of the pair.
pub(crate) struct GlPair {
    semaphores: [Owned<u32>; 2],
    gl: Rc<Gl>,
}

/// CUDA's imports of the pair, and its state. Its owner waits for CUDA's work before it drops.
pub(crate) struct Baton {
    semaphores: [ExternalSemaphore; 2],
    /// The semaphore that has a signal and no wait.
    signalled: Option<usize>,
    watch: Watch,
    to_cuda: Semaphore,
}

impl Baton {
    pub(super) fn new(graphics: &OpenGl, watchdog: &Arc<Watchdog>) -> Result<(GlPair, Self)> {
        let import = || -> Result<_> {
            let (vulkan, [for_gl, for_cuda]) = Semaphore::new(&watchdog.device)?;
            let gl = graphics.gl.import_semaphore(for_gl)?;
            Ok((vulkan, gl, ExternalSemaphore::import(&graphics.cuda, for_cuda)?))
        };
        let (to_cuda, to_gl) = (import()?, import()?);
        let watch = watchdog.watch(OwnedStream::new(&graphics.cuda)?, to_gl.0);
        let pair = GlPair { semaphores: [to_cuda.1, to_gl.1], gl: graphics.gl.clone() };
        Ok((
            pair,
            Self { semaphores: [to_cuda.2, to_gl.2], signalled: None, watch, to_cuda: to_cuda.0 },
        ))
    }

    pub fn gl_takes(&mut self, pair: &GlPair, barriers: &Barriers) {
        if let Some(which) = self.signalled.take() {
            pair.gl.wait(pair.semaphores[which].raw, barriers);
            self.watch.gl_waits();
        }
    }

    pub fn gl_gives(&mut self, pair: &GlPair, barriers: &Barriers) {
        self.gl_takes(pair, barriers);
        pair.gl.signal(pair.semaphores[TO_CUDA].raw, barriers);
        self.signalled = Some(TO_CUDA);
    }

    pub fn cuda_takes(&mut self, stream: Stream) -> Result<()> {
        if let Some(which) = self.signalled {
            self.semaphores[which].wait(stream)?;
            self.signalled = None;
        }
        Ok(())
    }

    pub fn cuda_gives(&mut self, stream: Stream) -> Result<()> {
        self.cuda_takes(stream)?;
        self.semaphores[TO_GL].signal(stream)?;
        self.signalled = Some(TO_GL);
        Ok(())
    }

    /// Frees both sides from waits that have timed out.
    pub(super) fn break_waits(&self) {
        log_failure("freeing CUDA from a semaphore", self.to_cuda.signal());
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
