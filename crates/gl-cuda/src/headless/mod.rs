//! A GL context with no window, on the GPU of a CUDA device.

#[cfg_attr(unix, path = "egl.rs")]
#[cfg_attr(windows, path = "wgl.rs")]
mod platform;

use crate::{
    cuda::Driver,
    typed::Interop,
    types::{Error, Result, is_any_gl_stuck, log_failure},
};
use glutin::{
    context::{ContextApi, ContextAttributesBuilder, GlProfile, Version},
    display::Display,
    prelude::*,
};
use std::mem::ManuallyDrop;

/// The kind of GL to ask for. The driver gives the newest version that is compatible with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Desktop GL, core profile: 4.5 if there is one, and at least 3.3.
    #[default]
    Core,
    /// Desktop GL, compatibility profile, likewise.
    Compatibility,
    /// GLES 3.1.
    Es,
}

impl Profile {
    /// What to ask for, best first.
    fn requests(self) -> impl Iterator<Item = ContextAttributesBuilder> {
        let versions: &[_] = if self == Self::Es { &[(3, 1)] } else { &[(4, 5), (3, 3)] };
        versions.iter().map(move |&(major, minor)| {
            let builder = ContextAttributesBuilder::new();
            let version = Some(Version::new(major, minor));
            let desktop = |profile| {
                builder.clone().with_context_api(ContextApi::OpenGl(version)).with_profile(profile)
            };
            match self {
                Self::Core => desktop(GlProfile::Core),
                Self::Compatibility => desktop(GlProfile::Compatibility),
                Self::Es => builder.clone().with_context_api(ContextApi::Gles(version)),
            }
        })
    }
}

/// A GL context with no window. It is current on this thread when it has been made.
///
/// ```no_run
/// let context = gl_cuda::headless::Headless::new()?;
/// let (gl, interop) = (context.glow()?, context.interop()?);
/// # Ok::<(), gl_cuda::Error>(())
/// ```
pub struct Headless(ManuallyDrop<platform::Context>);

fn failed(reason: impl ToString) -> Error {
    Error::Headless { reason: reason.to_string() }
}

impl Headless {
    /// A core context on the first CUDA device that can draw, or else on any GL.
    ///
    /// # Errors
    /// If CUDA does not start, or there is no GL.
    pub fn new() -> Result<Self> {
        Self::with(Profile::Core, None)
    }

    /// A context of this profile. With `ordinal`, it is on the GPU of that CUDA device: the driver
    /// is asked which GPU draws, since GL and CUDA number them differently.
    ///
    /// # Errors
    /// If CUDA does not start, there is no such GL, or that device does not draw.
    pub fn with(profile: Profile, ordinal: Option<usize>) -> Result<Self> {
        let driver = Driver::start()?;
        // The fallback is the context on the lowest CUDA device, or else the first that opened.
        let mut fallback = None;
        let mut last_failure = failed(platform::NO_GL);
        for candidate in platform::candidates(profile)? {
            let context = match candidate {
                Ok(context) => Self(ManuallyDrop::new(context)),
                Err(error) => {
                    last_failure = error;
                    continue;
                }
            };
            let draws_on = driver.gl_devices().ok().map(|devices| devices[0].ordinal);
            if draws_on == Some(ordinal.unwrap_or(0)) {
                return Ok(context);
            }
            let rank = draws_on.unwrap_or(usize::MAX);
            if fallback.as_ref().is_none_or(|&(_, lowest)| rank < lowest) {
                fallback = Some((context, rank));
            }
        }
        match (fallback, ordinal) {
            (None, _) => Err(last_failure),
            (Some(_), Some(ordinal)) => Err(failed(format!(
                "GL runs on no GPU that is CUDA device {ordinal}, of the {} that CUDA sees; check \
                 that NVIDIA's GL driver is installed",
                driver.devices.len()
            ))),
            (Some((context, _)), None) => {
                context.make_current()?;
                Ok(context)
            }
        }
    }

    /// Makes it current on this thread again.
    ///
    /// # Errors
    /// If the window system refuses.
    pub fn make_current(&self) -> Result<()> {
        self.0.make_current().map_err(failed)
    }

    /// Leaves this thread with no current context, if this one was.
    ///
    /// # Errors
    /// If the window system refuses.
    pub fn make_not_current(&self) -> Result<()> {
        // glutin would release whichever context is current.
        if self.0.context.is_current() {
            self.0.context.make_not_current_in_place().map_err(failed)?;
        }
        Ok(())
    }

    /// glutin's display, for a GL loader or for [`InteropBuilder::build_from_glutin`](crate::InteropBuilder::build_from_glutin).
    pub fn display(&self) -> &Display {
        &self.0.display
    }

    /// Makes it current, and loads GL's functions.
    ///
    /// # Errors
    /// As for [`make_current`](Self::make_current).
    pub fn glow(&self) -> Result<glow::Context> {
        self.make_current()?;
        // SAFETY: the context is current, and this is its loader.
        Ok(unsafe {
            glow::Context::from_loader_function_cstr(|name| self.display().get_proc_address(name))
        })
    }

    /// Makes it current, and joins it to CUDA.
    ///
    /// # Errors
    /// As for [`Interop::from_glutin`].
    pub fn interop(&self) -> Result<Interop> {
        self.make_current()?;
        Interop::from_glutin(self.display())
    }
}

impl Drop for Headless {
    fn drop(&mut self) {
        if is_any_gl_stuck() {
            return;
        }
        // A context that is current is not really destroyed.
        log_failure("dropping a headless context", self.make_not_current());
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}

impl std::fmt::Debug for Headless {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Headless({})", self.display().version_string())
    }
}
