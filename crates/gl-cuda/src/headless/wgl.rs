//! A headless context on WGL, which needs a window all the same: a hidden one.

use super::{Profile, failed};
use crate::types::Result;
use glutin::{
    config::ConfigTemplateBuilder,
    context::PossiblyCurrentContext,
    display::{Display, DisplayApiPreference},
    prelude::*,
    surface::{Surface, SurfaceAttributesBuilder, WindowSurface},
};
use raw_window_handle::{RawWindowHandle, Win32WindowHandle, WindowsDisplayHandle};
use std::num::{NonZeroIsize, NonZeroU32};
use windows::{
    Win32::{
        Foundation::HWND,
        System::LibraryLoader::GetModuleHandleW,
        UI::WindowsAndMessaging::{CreateWindowExW, DestroyWindow, WS_POPUP},
    },
    core::w,
};

pub const NO_GL: &str = "Windows has no OpenGL driver; install the GPU's";

struct HiddenWindow(HWND);

impl Drop for HiddenWindow {
    fn drop(&mut self) {
        // SAFETY: this thread made the window, and what drew to it is gone.
        let _ = unsafe { DestroyWindow(self.0) };
    }
}

pub struct Context {
    pub context: PossiblyCurrentContext,
    surface: Surface<WindowSurface>,
    pub display: Display,
    _window: HiddenWindow,
}

impl Context {
    pub fn make_current(&self) -> glutin::error::Result<()> {
        self.context.make_current(&self.surface)
    }
}

/// Windows chooses the GPU, so there is one candidate.
pub fn candidates(profile: Profile) -> Result<impl Iterator<Item = Result<Context>>> {
    Ok(std::iter::once(open(profile)))
}

fn open(profile: Profile) -> Result<Context> {
    // SAFETY: the window is new, and outlives all that is made for it.
    unsafe {
        let made = CreateWindowExW(
            Default::default(),
            w!("STATIC"),
            w!("gl-cuda"),
            WS_POPUP,
            0,
            0,
            1,
            1,
            None,
            None,
            None,
            None,
        );
        let window = HiddenWindow(made.map_err(failed)?);
        let address = NonZeroIsize::new(window.0.0 as isize).ok_or_else(|| failed("no window"))?;
        let mut handle = Win32WindowHandle::new(address);
        // glutin panics without it.
        handle.hinstance = NonZeroIsize::new(GetModuleHandleW(None).map_err(failed)?.0 as isize);
        let handle = RawWindowHandle::Win32(handle);
        let display = Display::new(
            WindowsDisplayHandle::new().into(),
            DisplayApiPreference::Wgl(Some(handle)),
        )
        .map_err(failed)?;
        let template = ConfigTemplateBuilder::new().compatible_with_native_window(handle).build();
        let config =
            display.find_configs(template).map_err(failed)?.next().ok_or_else(|| failed(NO_GL))?;
        let attributes = SurfaceAttributesBuilder::<WindowSurface>::new().build(
            handle,
            NonZeroU32::MIN,
            NonZeroU32::MIN,
        );
        let surface = display.create_window_surface(&config, &attributes).map_err(failed)?;
        let context = profile
            .requests()
            .find_map(|request| display.create_context(&config, &request.build(Some(handle))).ok());
        let context =
            context.ok_or_else(|| failed(format!("the driver has no {profile:?} profile")))?;
        Ok(Context {
            context: context.make_current(&surface).map_err(failed)?,
            surface,
            display,
            _window: window,
        })
    }
}
