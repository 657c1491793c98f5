//! Which transports work here, from what the drivers answer, and why the others do not.

use super::{OpenGl, Shared, Transport};
use crate::{Error, Result, cuda::CudaDevice, shape::Shape};
use gl_cuda_sys::CUresult;

const REMEDY: &str = if cfg!(windows) {
    "On a laptop, put gl_cuda::prefer_nvidia_gpu!() in the program, or choose the NVIDIA GPU for it \
     in Windows' graphics settings. Remote Desktop may also hide the GPU"
} else {
    "On a laptop, run with __NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia. In a \
     container, add graphics to NVIDIA_DRIVER_CAPABILITIES. WSL has no faster way"
};

/// What the user asked for, and what the driver said about the GL context.
pub(crate) struct Policy {
    pub forced: Option<Transport>,
    pub forbid_staged: bool,
    /// The CUDA device that draws.
    pub drawing: Result<CudaDevice, CUresult>,
}

pub(super) fn unavailable<T>(transport: Transport, reason: impl Into<String>) -> Result<T> {
    Err(Error::TransportUnavailable { transport, reason: reason.into() })
}

impl OpenGl {
    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Whether a transport works on this machine at all. For Shared this starts Vulkan.
    pub(crate) fn check(&self, transport: Transport) -> Result<()> {
        let renderer = &self.gl.renderer;
        let reason = match (transport, &self.policy.drawing) {
            (Transport::Staged, _) if self.policy.forbid_staged => "the builder forbids it".into(),
            (Transport::Staged, _) => return Ok(()),
            (_, Err(code)) => format!(
                "OpenGL runs on '{renderer}', which is not an NVIDIA GPU that CUDA sees \
                 (cuGLGetDevices: {code}). {REMEDY}"
            ),
            (_, Ok(device)) if *device != self.cuda.device => {
                format!("OpenGL runs on {device}, and CUDA on {}", self.cuda.device)
            }
            (Transport::Registered, _) => return Ok(()),
            (Transport::Shared, _) => return self.shared()?.prove(self, None, false),
        };
        unavailable(transport, reason)
    }

    pub(super) fn shared(&self) -> Result<&Shared> {
        let started = match self.shared.get() {
            Some(started) => started,
            None => {
                let started = verdict(Shared::start(self))?;
                self.shared.get_or_init(|| started)
            }
        };
        started.as_ref().or_else(|reason| unavailable(Transport::Shared, reason))
    }

    /// Readies GL for a buffer with storage of its own. NVIDIA's driver runs uploads to those beside
    /// its queue, where they overtake the wait for CUDA, but only until Vulkan has started.
    pub(super) fn keep_uploads_in_order(&self, shape: &Shape) {
        let is_nvidias = self.check(Transport::Registered).is_ok() && self.gl.external.is_ok();
        let is_due = is_nvidias && matches!(shape, Shape::Buffer(_)) && self.shared.get().is_none();
        if is_due && let Err(error) = self.shared() {
            log::info!("each hand-back of a buffer costs one more GL call, since {error}");
        }
    }

    /// Runs `attempt` on each transport that works, until one can serve the object.
    ///
    /// `wanted` is the object's own wish, which goes before the builder's.
    pub(crate) fn choose<T>(
        &self,
        wanted: Option<Transport>,
        mut attempt: impl FnMut(Transport) -> Result<T>,
    ) -> Result<T> {
        let mut attempt = |transport| self.check(transport).and_then(|()| attempt(transport));
        if let Some(forced) = wanted.or(self.policy.forced) {
            return attempt(forced);
        }
        let faster = match attempt(Transport::Shared) {
            Err(skipped @ Error::TransportUnavailable { .. }) => {
                log::debug!("{skipped}");
                attempt(Transport::Registered)
            }
            done => done,
        };
        self.or_staged(faster, || attempt(Transport::Staged))
    }

    /// Falls back to `staged` if `faster` was refused, with one warning for each `Interop`.
    pub(super) fn or_staged<T>(
        &self,
        faster: Result<T>,
        staged: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match faster {
            Err(Error::TransportUnavailable { reason, .. }) if !self.policy.forbid_staged => {
                let staged = staged()?;
                if !self.warned.replace(true) {
                    log::warn!("copying through host memory, which is slow: {reason}");
                }
                Ok(staged)
            }
            done => done,
        }
    }
}

/// Separates what will always fail, as a reason to remember, from what says nothing about that.
pub(super) fn verdict<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(passing @ (Error::OutOfMemory { .. } | Error::KernelFault { .. })) => Err(passing),
        Err(Error::TransportUnavailable { reason, .. }) => Ok(Err(reason)),
        Err(error) => Ok(Err(error.to_string())),
    }
}
