//! A window with a current GL context, and its event loop.

use anyhow::{Context as _, Result, anyhow};
use gl_cuda::glow;
use glutin::{
    config::ConfigTemplateBuilder,
    context::{ContextApi, ContextAttributesBuilder, PossiblyCurrentContext, Version},
    display::{Display, GetGlDisplay},
    prelude::*,
    surface::{Surface, SwapInterval, WindowSurface},
};
use glutin_winit::{ApiPreference, DisplayBuilder, GlWindow};
use std::{num::NonZeroU32, rc::Rc};
use winit::{
    application::ApplicationHandler,
    dpi::PhysicalSize,
    event::WindowEvent,
    event_loop::{ActiveEventLoop, EventLoop},
    keyboard::{Key, NamedKey},
    raw_window_handle::HasWindowHandle,
    window::WindowId,
};

/// A window. Its GL context is current for as long as it lives.
pub struct Window {
    /// GL's functions.
    pub gl: Rc<glow::Context>,
    /// For `Interop::from_glutin`.
    pub display: Display,
    context: PossiblyCurrentContext,
    surface: Surface<WindowSurface>,
    /// winit's window.
    pub native: winit::window::Window,
}

/// What a window shows.
pub trait App {
    /// Draws a frame of this size, and returns whether there are more to come.
    fn draw(&mut self, window: &Window, size: [u32; 2]) -> Result<bool>;

    /// A key was pressed, other than Escape and Q, which close the window.
    fn key(&mut self, _text: &str) {}

    /// The window is about to close.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Window {
    fn open(events: &ActiveEventLoop, title: &str, [width, height]: [u32; 2]) -> Result<Self> {
        let attributes = winit::window::Window::default_attributes()
            .with_title(title)
            .with_inner_size(PhysicalSize::new(width, height));
        let api = if std::env::var_os("GL_CUDA_PREFER_EGL").is_some() {
            ApiPreference::PreferEgl
        } else {
            ApiPreference::FallbackEgl
        };
        let builder =
            DisplayBuilder::new().with_preference(api).with_window_attributes(Some(attributes));
        // glutin fails before it would call this with no configuration.
        let plainest = |all: Box<dyn Iterator<Item = glutin::config::Config> + '_>| {
            all.min_by_key(|it| (it.num_samples(), it.color_buffer_type() != Some(RGB8)))
                .expect("a configuration")
        };
        let built =
            builder.build(events, ConfigTemplateBuilder::new().with_alpha_size(0), plainest);
        let (native, config) =
            built.map_err(|error| anyhow!("no OpenGL window could be opened: {error}"))?;
        let native = native.context("no window could be opened")?;
        let display = config.display();
        let request = ContextAttributesBuilder::new()
            .with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))));
        // SAFETY: the window outlives the context and the surface, and the context is current when GL loads.
        unsafe {
            let context = display
                .create_context(&config, &request.build(Some(native.window_handle()?.as_raw())))?;
            let surface = display.create_window_surface(
                &config,
                &native.build_surface_attributes(Default::default())?,
            )?;
            let context = context.make_current(&surface)?;
            // Not every display has a refresh rate to wait for.
            let _ = surface.set_swap_interval(&context, SwapInterval::Wait(NonZeroU32::MIN));
            let gl = Rc::new(glow::Context::from_loader_function_cstr(|name| {
                display.get_proc_address(name)
            }));
            Ok(Self { gl, display, context, surface, native })
        }
    }
}

const RGB8: glutin::config::ColorBufferType =
    glutin::config::ColorBufferType::Rgb { r_size: 8, g_size: 8, b_size: 8 };

struct Runner<'a, A, F> {
    title: &'a str,
    size: [u32; 2],
    start: Option<F>,
    /// The app first, so that it drops while its context is there.
    running: Option<(A, Window)>,
    outcome: Result<()>,
}

impl<A: App, F: FnOnce(&Window) -> Result<A>> Runner<'_, A, F> {
    /// Returns whether to go on.
    fn handle(&mut self, event: WindowEvent) -> Result<bool> {
        let Some((app, window)) = &mut self.running else { return Ok(true) };
        match event {
            WindowEvent::CloseRequested => return Ok(false),
            WindowEvent::KeyboardInput { event, .. } if event.state.is_pressed() => {
                match event.logical_key.as_ref() {
                    Key::Named(NamedKey::Escape) | Key::Character("q") => return Ok(false),
                    _ => app.key(event.logical_key.to_text().unwrap_or_default()),
                }
            }
            WindowEvent::Resized(_) => {
                window.native.resize_surface(&window.surface, &window.context);
                window.native.request_redraw();
            }
            WindowEvent::RedrawRequested => {
                let size: [u32; 2] = window.native.inner_size().into();
                // A minimised window has no size, and is resized when it comes back.
                if !size.contains(&0) {
                    let goes_on = app.draw(window, size)?;
                    window.surface.swap_buffers(&window.context)?;
                    window.native.request_redraw();
                    return Ok(goes_on);
                }
            }
            _ => {}
        }
        Ok(true)
    }
}

impl<A: App, F: FnOnce(&Window) -> Result<A>> ApplicationHandler for Runner<'_, A, F> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let Some(start) = self.start.take() else { return };
        let started = Window::open(events, self.title, self.size)
            .and_then(|window| Ok((start(&window)?, window)));
        match started {
            Ok((app, window)) => {
                window.native.request_redraw();
                self.running = Some((app, window));
            }
            Err(error) => {
                self.outcome = Err(error);
                events.exit();
            }
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let goes_on = self.handle(event);
        if !matches!(goes_on, Ok(true)) {
            let running = self.running.take();
            self.outcome =
                goes_on.and_then(|_| running.map_or(Ok(()), |mut running| running.0.close()));
            events.exit();
        }
    }
}

/// Opens a window, and draws the app that `start` makes until either ends.
pub fn run<A: App>(
    title: &str,
    size: [u32; 2],
    start: impl FnOnce(&Window) -> Result<A>,
) -> Result<()> {
    let events = EventLoop::new().map_err(|_| {
        anyhow!("there is no display to open a window on; check DISPLAY or WAYLAND_DISPLAY")
    })?;
    let mut runner = Runner { title, size, start: Some(start), running: None, outcome: Ok(()) };
    events.run_app(&mut runner)?;
    runner.outcome
}
