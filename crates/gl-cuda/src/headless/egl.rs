//! Headless contexts on EGL's devices.

use super::{Profile, failed};
use crate::types::Result;
use glutin::{
    api::egl::{self, device::Device},
    config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder},
    display::Display,
    prelude::*,
};

pub const NO_GL: &str = "EGL lists no device; install libegl1 and a GL driver";

const GLX_IN_THE_WAY: &str = "EGL cannot make it current, as happens while another thread uses GLX; \
                              start the program with __GLVND_DISALLOW_PATCHING=1";

pub struct Context {
    pub context: egl::context::PossiblyCurrentContext,
    pub display: Display,
}

impl Context {
    pub fn make_current(&self) -> glutin::error::Result<()> {
        self.context.make_current_surfaceless()
    }
}

/// A current context on each device in turn.
pub fn candidates(profile: Profile) -> Result<impl Iterator<Item = Result<Context>>> {
    let devices = Device::query_devices().map_err(|error| failed(format!("{NO_GL} ({error})")))?;
    Ok(devices.map(move |device| open(&device, profile)))
}

fn open(device: &Device, profile: Profile) -> Result<Context> {
    let api = if profile == Profile::Es { Api::GLES3 } else { Api::OPENGL };
    let template =
        ConfigTemplateBuilder::new().with_api(api).with_surface_type(ConfigSurfaceTypes::empty());
    // SAFETY: no native display or window is involved, so there is no handle to keep valid.
    unsafe {
        let display = egl::display::Display::with_device(device, None).map_err(failed)?;
        let config = display.find_configs(template.build()).map_err(failed)?.next();
        let config = config.ok_or_else(|| failed("EGL has no configuration for it"))?;
        let context = profile
            .requests()
            .find_map(|request| display.create_context(&config, &request.build(None)).ok());
        let context =
            context.ok_or_else(|| failed(format!("the driver has no {profile:?} profile")))?;
        let context = context.make_current_surfaceless().map_err(failed)?;
        // libglvnd sets no error when it refuses, so glutin takes that for success.
        if !context.is_current() {
            return Err(failed(GLX_IN_THE_WAY));
        }
        Ok(Context { context, display: Display::Egl(display) })
    }
}
