//! The binary semaphores of a Shared hand-over: one to GL, and one or three to CUDA.
//!
//! Every signal gets exactly one wait, which is submitted after it. A side may also take back its
//! own signal. It must then have done so *on the GPU* before the other side waits on that
//! semaphore again, or the other's wait could take the old signal.

use super::OpenGl;
use crate::{
    backend::watchdog::Watch,
    cuda::{Context, Event, ExternalSemaphore, Stream},
    gl::{Barriers, Gl, Owned},
    types::{Deadline, RESCUE_TIME, Result, log_failure},
    vulkan::Semaphore,
};
use std::{rc::Rc, sync::Arc, time::Duration};

/// The other semaphores all go to CUDA.
const TO_GL: usize = 0;

/// More waits than a ring, or a window's swap, lets GL queue on one semaphore.
const LIKELY_WAITS: usize = 16;

/// How many semaphores go to CUDA.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Rotation {
    #[default]
    One = 1,
    /// Under `Latest`, GL takes back the signal of each dropped frame, and is at most two frames
    /// ahead of the GPU. With three semaphores in turn, it never has to stop for that.
    Three = 3,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Gl,
    Cuda,
    /// This semaphore has a signal, and no wait yet.
    Signalled(usize),
}

/// CUDA's imports of the semaphores. They travel with the turn, so they also say whose it is.
pub(crate) struct CudaSemaphores {
    imports: Vec<ExternalSemaphore>,
    turn: Turn,
}

impl CudaSemaphores {
    /// The stream already follows CUDA's earlier waits, which could otherwise take this signal.
    pub fn wait(&mut self, stream: Stream) -> Result<()> {
        let Turn::Signalled(index) = self.turn else { return Ok(()) };
        self.imports[index].wait(stream)?;
        self.turn = Turn::Cuda;
        if index == TO_GL { stream.synchronize() } else { Ok(()) }
    }

    /// It does nothing the second time, so a hand-back that failed later can be tried again.
    pub fn signal(&mut self, stream: Stream) -> Result<()> {
        if self.is_cudas_turn() {
            self.imports[TO_GL].signal(stream)?;
            self.turn = Turn::Signalled(TO_GL);
        }
        Ok(())
    }

    pub fn is_cudas_turn(&self) -> bool {
        self.turn == Turn::Cuda
    }

    pub fn has_signal(&self) -> bool {
        matches!(self.turn, Turn::Signalled(_))
    }

    /// Takes any signal that is left. Once `stream` has passed this, they are as good as new.
    pub fn reset(&mut self, stream: Stream) -> Result<()> {
        self.wait(stream)?;
        self.turn = Turn::Gl;
        Ok(())
    }
}

/// GL's imports of the semaphores.
pub(crate) struct GlSemaphores {
    imports: Vec<Owned<u32>>,
    originals: Vec<Arc<Semaphore>>,
    /// The one that GL signals next.
    to_cuda: usize,
    /// How often GL has waited for CUDA.
    waits: usize,
    /// Follows CUDA's last signal.
    cuda_done: Arc<Event>,
    /// Keeps the watchdog running for as long as GL may wait.
    _watch: Rc<Watch>,
    cuda: Arc<Context>,
    gl: Rc<Gl>,
}

impl GlSemaphores {
    pub fn new(
        backend: &OpenGl,
        rotation: Rotation,
        cuda_done: Arc<Event>,
    ) -> Result<(Self, CudaSemaphores)> {
        let device = &backend.shared()?.device;
        let watch = backend.watch()?;
        let mut originals = Vec::new();
        let mut gl_imports = Vec::new();
        let mut cuda_imports = Vec::new();
        for _ in 0..=rotation as usize {
            let (original, [for_gl, for_cuda]) = Semaphore::new(device)?;
            originals.push(Arc::new(original));
            gl_imports.push(backend.gl.import_semaphore(for_gl)?);
            cuda_imports.push(ExternalSemaphore::import(&backend.cuda, for_cuda)?);
        }
        watch.add(&originals[TO_GL]);
        let own = Self {
            imports: gl_imports,
            originals,
            to_cuda: 1,
            waits: 0,
            cuda_done,
            _watch: watch.clone(),
            cuda: backend.cuda.clone(),
            gl: backend.gl.clone(),
        };
        Ok((own, CudaSemaphores { imports: cuda_imports, turn: Turn::Gl }))
    }

    /// It is GL's turn.
    pub fn signal(&self, cuda: &mut CudaSemaphores, barriers: &Barriers) {
        self.gl.signal(self.imports[self.to_cuda].raw, barriers);
        cuda.turn = Turn::Signalled(self.to_cuda);
    }

    /// Waits for CUDA's signal, or takes back GL's own if CUDA never waited for it.
    pub fn wait(&mut self, cuda: &mut CudaSemaphores, barriers: &Barriers) -> Result<()> {
        let Turn::Signalled(index) = cuda.turn else { return Ok(()) };
        self.gl.wait(self.imports[index].raw, barriers);
        cuda.turn = Turn::Gl;
        if index == TO_GL {
            self.waits += 1;
            return Ok(());
        }
        self.to_cuda = index % (self.imports.len() - 1) + 1;
        if self.to_cuda == index { self.gl.wait_until_idle() } else { Ok(()) }
    }

    /// Frees both sides from waits that have timed out.
    pub(super) fn break_waits(&self) {
        for index in [self.to_cuda, TO_GL] {
            log_failure("freeing a semaphore", self.originals[index].signal());
        }
    }

    /// Returns once GL has passed its waits, or has had every chance to.
    fn outlast_waits(&self) -> Result<()> {
        // Both waits return early if CUDA's context ends.
        self.cuda_done.synchronize_to_release();
        let fence = self.gl.identity.is_usable().then(|| self.gl.fence()).transpose()?;
        if let Some(fence) = &fence {
            _ = fence.wait(Deadline::NEVER);
        }
        let has_ended = self.cuda.enter().is_err();
        if !has_ended || self.cuda.life.check_gl().is_err() {
            return Ok(());
        }
        // We may have no GL context to ask, so the last waits get their signals in any case.
        let mut owed = self.waits.min(LIKELY_WAITS);
        let signal_and_look = || {
            self.originals[TO_GL].signal()?;
            owed = owed.saturating_sub(1);
            Ok(owed == 0 && fence.as_ref().is_none_or(|fence| fence.passed(Duration::ZERO)))
        };
        Deadline::after(Some(RESCUE_TIME)).poll(signal_and_look).map(drop)
    }
}

impl Drop for GlSemaphores {
    fn drop(&mut self) {
        // Once the semaphore is gone, nothing could free GL from it.
        log_failure("dropping semaphores", self.outlast_waits());
    }
}
