//! Which transport an object gets: the first that the user allows and that works here.

use super::{OpenGl, shared::SharedTransport};
use crate::{
    gl::External,
    types::{Error, Result, Transport},
};
use gl_cuda_sys::CUresult;
use std::{
    cell::{OnceCell, RefCell},
    time::Instant,
};

const REMEDY: &str = if cfg!(windows) {
    "On a laptop, put gl_cuda::prefer_nvidia_gpu!() in the program, or choose the NVIDIA GPU for it \
     in Windows' graphics settings. Remote Desktop may also hide the GPU"
} else {
    "On a laptop, run with __NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia. In a \
     container, add graphics to NVIDIA_DRIVER_CAPABILITIES. WSL has no faster way"
};

/// What the user asked the builder for.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Policy {
    pub forced: Option<Transport>,
    pub forbid_staged: bool,
}

impl OpenGl {
    /// The transports to try, in order, for an object that can go no faster than `fastest`. Its
    /// own wish goes before the builder's.
    pub(super) fn candidates(
        &self,
        fastest: Transport,
        wish: Option<Transport>,
    ) -> &'static [Transport] {
        let first = fastest as usize;
        match wish.or(self.policy.forced) {
            Some(forced) => std::slice::from_ref(&Transport::ALL[first.max(forced as usize)]),
            None if self.policy.forbid_staged => &Transport::ALL[first..Transport::Staged as usize],
            None => &Transport::ALL[first..],
        }
    }

    /// Runs `attempt` on each of the candidates that works here, until one can serve the object.
    pub(super) fn choose<T>(
        &self,
        candidates: &[Transport],
        mut attempt: impl FnMut(Transport) -> Result<T>,
    ) -> Result<T> {
        let mut attempt = |transport| self.check(transport).and_then(|()| attempt(transport));
        let mut outcome = attempt(candidates[0]);
        for &slower in &candidates[1..] {
            let Err(Error::TransportUnavailable { transport, reason }) = outcome else { break };
            log::debug!("the {transport} transport is not available: {reason}");
            outcome = attempt(slower);
            if slower == Transport::Staged
                && outcome.is_ok()
                && !self.has_warned_of_staged.replace(true)
            {
                log::warn!("copying through host memory, which is slow: {reason}");
            }
        }
        outcome
    }

    /// Fails at once if the builder's choice could serve no object.
    pub(super) fn check_policy(&self) -> Result<()> {
        let slowest = self.candidates(Transport::Shared, None).last();
        slowest.map_or(Ok(()), |&transport| self.check(transport))
    }

    /// Whether a transport works on this machine at all. For Shared this starts Vulkan.
    pub(super) fn check(&self, transport: Transport) -> Result<()> {
        let renderer = &self.gl.renderer;
        let reason = match (transport, &self.drawing) {
            (Transport::Staged, _) if self.policy.forbid_staged => "the builder forbids it".into(),
            (Transport::Staged, _) => return Ok(()),
            // Shared makes none of CUDA's GL calls, so it can do without their consent.
            (Transport::Shared, Err(_)) if self.is_second_window_system() => {
                return self.shared()?.prove_buffers(self);
            }
            (_, Err(code)) if self.is_second_window_system() => format!(
                "CUDA refuses this context (cuGLGetDevices: {code}), as it does when a process \
                 mixes EGL and GLX; use one of the two"
            ),
            (_, Err(code)) => format!(
                "OpenGL runs on '{renderer}', which is not an NVIDIA GPU that CUDA sees \
                 (cuGLGetDevices: {code}). {REMEDY}"
            ),
            (_, Ok(device)) if *device != self.cuda.device => {
                format!("OpenGL runs on {device}, and CUDA on {}", self.cuda.device)
            }
            (Transport::Registered, _) => return Ok(()),
            (Transport::Shared, _) => return self.shared()?.prove_buffers(self),
        };
        Err(transport.unavailable(reason))
    }

    /// Whether GL draws on CUDA's GPU, and CUDA refuses the context all the same. It serves only
    /// the first of EGL and GLX that a process shows it.
    fn is_second_window_system(&self) -> bool {
        let is_refused = self.drawing == Err(CUresult::ERROR_INVALID_GRAPHICS_CONTEXT);
        let has_cudas_uuid = |external: &External| external.uuids().0 == self.cuda.uuid;
        is_refused && self.gl.external.as_ref().is_ok_and(has_cudas_uuid)
    }

    pub(super) fn shared(&self) -> Result<&SharedTransport> {
        self.shared.get_or_try(|| SharedTransport::start(self))
    }
}

/// The outcome of a costly attempt at a part of the Shared transport.
///
/// A driver's plain no stands for good. Any other failure may pass, as when the GPU was busy or
/// full, so it stands only for a while.
pub(super) struct Verdict<T> {
    success: OnceCell<T>,
    failure: RefCell<Option<Failure>>,
}

struct Failure {
    reason: String,
    /// `None` for never.
    retry_at: Option<Instant>,
}

/// A repeated failure stands this many times as long as it took, so that retrying takes a bounded
/// share of the time.
const BACK_OFF: u32 = 4;

impl<T> Default for Verdict<T> {
    fn default() -> Self {
        Self { success: OnceCell::new(), failure: RefCell::new(None) }
    }
}

impl<T> Verdict<T> {
    pub fn is_untried(&self) -> bool {
        self.success.get().is_none() && self.failure.borrow().is_none()
    }

    pub fn get_or_try(&self, attempt: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(success) = self.success.get() {
            return Ok(success);
        }
        let start = Instant::now();
        if let Some(failure) = &*self.failure.borrow()
            && failure.retry_at.is_none_or(|retry_at| start < retry_at)
        {
            return Err(Transport::Shared.unavailable(&failure.reason));
        }
        let failure = match attempt() {
            Ok(success) => return Ok(self.success.get_or_init(|| success)),
            // No other transport would do better.
            Err(error @ Error::OutOfMemory { .. }) => return Err(error),
            Err(error) if error.is_ending() => return Err(error),
            Err(Error::TransportUnavailable { reason, .. }) => Failure { reason, retry_at: None },
            Err(error) => {
                let back_off = if self.is_untried() { 0 } else { BACK_OFF };
                let retry_at = Instant::now() + start.elapsed() * back_off;
                Failure { reason: error.to_string(), retry_at: Some(retry_at) }
            }
        };
        let error = Transport::Shared.unavailable(&failure.reason);
        self.failure.replace(Some(failure));
        Err(error)
    }
}
