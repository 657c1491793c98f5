//! A native window with a GL context, which draws one texture.

use crate::errors::{Error, Result};
use gl_cuda::{
    Extent, PresentedFrame,
    glow::{self, HasContext},
};
use glutin::{
    config::{ColorBufferType, Config, ConfigTemplateBuilder},
    context::{ContextApi, ContextAttributesBuilder, PossiblyCurrentContext, Version},
    display::{Display, GetGlDisplay},
    prelude::*,
    surface::{Surface, SwapInterval, WindowSurface},
};
use glutin_winit::{DisplayBuilder, GlWindow};
use std::fmt;
use winit::{
    dpi::PhysicalSize, event_loop::ActiveEventLoop, raw_window_handle::HasWindowHandle,
    window::Window,
};

/// Its fields drop in this order, each before those that it stands on.
pub struct Canvas {
    gl: glow::Context,
    framebuffer: glow::Framebuffer,
    context: PossiblyCurrentContext,
    surface: Surface<WindowSurface>,
    pub display: Display,
    pub window: Window,
}

fn failed(reason: impl fmt::Display) -> Error {
    Error::unavailable(format!("the window system gives no OpenGL window: {reason}"))
}

/// glutin fails before it would call this with no configuration.
fn plainest(configs: Box<dyn Iterator<Item = Config> + '_>) -> Config {
    let bytes = Some(ColorBufferType::Rgb { r_size: 8, g_size: 8, b_size: 8 });
    let extras = |it: &Config| {
        (it.num_samples(), it.color_buffer_type() != bytes, it.alpha_size(), it.depth_size())
    };
    configs.min_by_key(extras).expect("a configuration")
}

impl Canvas {
    /// Leaves its context current.
    pub fn open(events: &ActiveEventLoop, title: &str, size: Extent) -> Result<Self> {
        let attributes = Window::default_attributes()
            .with_title(title)
            .with_inner_size(PhysicalSize::new(size.width, size.height));
        let builder = DisplayBuilder::new().with_window_attributes(Some(attributes));
        let template = ConfigTemplateBuilder::new().with_alpha_size(0);
        let (window, config) = builder.build(events, template, plainest).map_err(failed)?;
        let window = window.ok_or_else(|| failed("it made none"))?;
        let display = config.display();
        let request = ContextAttributesBuilder::new()
            .with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))))
            .build(Some(window.window_handle().map_err(failed)?.as_raw()));
        let drawable = window.build_surface_attributes(Default::default()).map_err(failed)?;
        // SAFETY: the window outlives the context and the surface, and the context is current when
        // GL is loaded and called.
        unsafe {
            let context = display.create_context(&config, &request).map_err(failed)?;
            let surface = display.create_window_surface(&config, &drawable).map_err(failed)?;
            let context = context.make_current(&surface).map_err(failed)?;
            // One thread serves all windows, so none may hold it up. The viewer sets the pace.
            _ = surface.set_swap_interval(&context, SwapInterval::DontWait);
            let gl =
                glow::Context::from_loader_function_cstr(|name| display.get_proc_address(name));
            let framebuffer = gl.create_framebuffer().map_err(failed)?;
            Ok(Self { gl, framebuffer, context, surface, display, window })
        }
    }

    pub fn make_current(&self) -> Result<()> {
        if self.context.is_current() {
            return Ok(());
        }
        self.context.make_current(&self.surface).map_err(failed)
    }

    /// Draws the frame as large as fits, on black. The context must be current.
    pub fn draw(&self, frame: Option<PresentedFrame>) -> Result<()> {
        let room = self.window.inner_size();
        // A minimised window has no size.
        if room.width == 0 || room.height == 0 {
            return Ok(());
        }
        self.window.resize_surface(&self.surface, &self.context);
        // SAFETY: the context is current, and the texture is the presenter's.
        unsafe {
            self.gl.clear_color(0.0, 0.0, 0.0, 1.0);
            self.gl.clear(glow::COLOR_BUFFER_BIT);
            if let Some(frame) = frame {
                self.blit(frame, room);
            }
        }
        self.surface.swap_buffers(&self.context).map_err(failed)
    }

    /// # Safety
    /// The context is current, and has the frame's texture.
    unsafe fn blit(&self, frame: PresentedFrame, room: PhysicalSize<u32>) {
        let Extent { width, height, .. } = frame.size;
        let ratio = |room: u32, side: u32| f64::from(room) / f64::from(side);
        let scale = ratio(room.width, width).min(ratio(room.height, height));
        let centred = |room: u32, side: u32| {
            let drawn = (f64::from(side) * scale).round().max(1.0) as i32;
            let start = (room as i32 - drawn) / 2;
            (start, start + drawn)
        };
        let (left, right) = centred(room.width, width);
        let (bottom, top) = centred(room.height, height);
        // A small picture shows its pixels. Near its own size, they would be visibly uneven.
        let filter = if scale >= 2.0 { glow::NEAREST } else { glow::LINEAR };
        let gl = &self.gl;
        // SAFETY: the caller's promise.
        unsafe {
            let attach = |texture| {
                let (target, point) = (glow::READ_FRAMEBUFFER, glow::COLOR_ATTACHMENT0);
                gl.framebuffer_texture_2d(target, point, glow::TEXTURE_2D, texture, 0);
            };
            gl.bind_framebuffer(glow::READ_FRAMEBUFFER, Some(self.framebuffer));
            attach(Some(glow::NativeTexture(frame.name)));
            let (width, height, mask) = (width as i32, height as i32, glow::COLOR_BUFFER_BIT);
            gl.blit_framebuffer(0, 0, width, height, left, bottom, right, top, mask, filter);
            // GL would keep the texture alive after the presenter has replaced it.
            attach(None);
        }
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        // A context that is current is not really destroyed.
        _ = self.context.make_not_current_in_place();
    }
}
