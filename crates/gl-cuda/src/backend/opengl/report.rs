//! What the drivers are, and which transports work.

use super::OpenGl;
use crate::{
    cuda::CudaDevice,
    types::{Error, Result, Transport},
};
use std::fmt;

/// The answer of [`Interop::report`](crate::Interop::report). Print it for a bug report.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// `GL_VENDOR`.
    pub gl_vendor: String,
    /// `GL_RENDERER`.
    pub gl_renderer: String,
    /// `GL_VERSION`.
    pub gl_version: String,
    /// The newest CUDA that the driver supports, as major and minor.
    pub cuda_version: (u32, u32),
    /// Every CUDA device.
    pub devices: Vec<CudaDevice>,
    /// The device that CUDA runs on.
    pub device: CudaDevice,
    /// The device that draws, if GL runs on one.
    pub drawing_device: Option<CudaDevice>,
    /// Each transport, fastest first, with the reason and the remedy if it does not work.
    pub transports: Vec<(Transport, Result<()>)>,
    /// The transport that a created buffer gets.
    pub chosen: Option<Transport>,
}

impl OpenGl {
    pub(crate) fn report(&self) -> Report {
        let check = |transport| {
            self.gl.enter()?;
            let _current = self.cuda.enter()?;
            self.check(transport)
        };
        let transports: Vec<_> =
            Transport::ALL.iter().map(|&transport| (transport, check(transport))).collect();
        let mut candidates = self.candidates(Transport::Shared, None).iter().copied();
        let version = self.cuda.driver.version as u32;
        Report {
            gl_vendor: self.gl.vendor.clone(),
            gl_renderer: self.gl.renderer.clone(),
            gl_version: self.gl.version.clone(),
            cuda_version: (version / 1000, version % 1000 / 10),
            devices: self.cuda.driver.devices.clone(),
            device: self.cuda.device.clone(),
            drawing_device: self.drawing.clone().ok(),
            chosen: candidates.find(|&transport| transports.contains(&(transport, Ok(())))),
            transports,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "gl-cuda      {} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS)?;
        writeln!(f, "GL renderer  {} ({})", self.gl_renderer, self.gl_vendor)?;
        writeln!(f, "GL version   {}", self.gl_version)?;
        writeln!(f, "CUDA driver  {}.{}", self.cuda_version.0, self.cuda_version.1)?;
        for device in &self.devices {
            writeln!(
                f,
                "GPU          {device}{}",
                if *device == self.device { ", in use" } else { "" }
            )?;
        }
        match &self.drawing_device {
            Some(device) => write!(f, "GL draws on  {device}")?,
            None => write!(f, "GL draws on  no CUDA device")?,
        }
        self.transports.iter().try_for_each(|(transport, works)| match works {
            Ok(()) if self.chosen == Some(*transport) => {
                write!(f, "\n{transport:12} works, chosen")
            }
            Ok(()) => write!(f, "\n{transport:12} works"),
            Err(Error::TransportUnavailable { reason, .. }) => {
                write!(f, "\n{transport:12} no: {reason}")
            }
            Err(error) => write!(f, "\n{transport:12} no: {error}"),
        })
    }
}
