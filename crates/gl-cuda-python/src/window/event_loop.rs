//! The thread that owns every window. winit allows a process one event loop, once.

use super::{status::Status, viewer::Viewer};
use crate::errors::{Error, Result};
use gl_cuda::{Extent, Transport, dynamic};
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::Ordering::SeqCst,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};
use winit::{
    application::ApplicationHandler,
    event::WindowEvent,
    event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy},
    window::WindowId,
};

#[cfg(windows)]
use winit::platform::windows::EventLoopBuilderExtWindows as _;
// This setting serves Wayland too.
#[cfg(not(windows))]
use winit::platform::x11::EventLoopBuilderExtX11 as _;

/// How long an exit waits for the windows, which wait for the queued kernels.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Request {
    pub title: String,
    pub size: Extent,
    pub device: Option<usize>,
    pub transport: Option<Transport>,
}

pub struct Opened {
    pub pusher: dynamic::TensorPusher,
    pub device: dynamic::Device,
    pub remote: Remote,
    pub status: Arc<Status>,
}

/// Closes its window when it drops.
pub struct Remote {
    id: WindowId,
    proxy: EventLoopProxy<Command>,
}

impl Drop for Remote {
    fn drop(&mut self) {
        _ = self.proxy.send_event(Command::Close(self.id));
    }
}

enum Command {
    Open(Request, Sender<Result<Opened>>),
    Pushed(WindowId),
    Close(WindowId),
    /// The sender is dropped once they have gone.
    CloseAll(Sender<()>),
}

/// The running loop, or why it could not start.
static EVENT_LOOP: Mutex<Option<std::result::Result<EventLoopProxy<Command>, String>>> =
    Mutex::new(None);

pub fn ended() -> Error {
    Error::unavailable("the windows' thread has ended, so this process can open no more")
}

fn no_display(reason: &str) -> Error {
    Error::unavailable(format!(
        "there is no display to open a window on: {reason}. Interop.headless() needs none"
    ))
}

/// Asks for a window. Call it without the GIL.
pub fn open(request: Request) -> Result<Receiver<Result<Opened>>> {
    if crate::process::is_exiting() {
        return Err(gl_cuda::Error::ShuttingDown.into());
    }
    let mut event_loop = EVENT_LOOP.lock();
    // Even a failed start uses up winit's one loop, so the usual cause is found first.
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_display =
        cfg!(windows) || ["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"].into_iter().any(is_set);
    if event_loop.is_none() && !has_display {
        return Err(no_display("neither DISPLAY nor WAYLAND_DISPLAY is set"));
    }
    let proxy =
        event_loop.get_or_insert_with(start).as_ref().map_err(|reason| no_display(reason))?;
    let (sender, receiver) = mpsc::channel();
    proxy.send_event(Command::Open(request, sender)).map_err(|_| ended())?;
    Ok(receiver)
}

/// Call it without the GIL.
pub fn close_all() {
    let (sender, receiver) = mpsc::channel();
    let Some(Ok(proxy)) = EVENT_LOOP.lock().clone() else { return };
    if proxy.send_event(Command::CloseAll(sender)).is_ok() {
        _ = receiver.recv_timeout(EXIT_PATIENCE);
    }
}

fn start() -> std::result::Result<EventLoopProxy<Command>, String> {
    let (sender, receiver) = mpsc::channel();
    let run = move || match EventLoop::with_user_event().with_any_thread(true).build() {
        Ok(events) => {
            let proxy = events.create_proxy();
            _ = sender.send(Ok(proxy.clone()));
            if let Err(error) = events.run_app(&mut Windows { viewers: HashMap::new(), proxy }) {
                log::warn!("the windows have lost their display: {error}");
            }
        }
        Err(error) => {
            // winit puts a line of its own source in front of the cause.
            let text = error.to_string();
            let cause = text.split_once(": ").map_or(text.as_str(), |(_, cause)| cause);
            _ = sender.send(Err(format!("{cause}; check DISPLAY or WAYLAND_DISPLAY")));
        }
    };
    let thread = std::thread::Builder::new().name("gl-cuda windows".into()).spawn(run);
    thread.map_err(|error| error.to_string())?;
    receiver.recv().unwrap_or_else(|_| Err("a library of the window system is missing".into()))
}

struct Windows {
    viewers: HashMap<WindowId, Viewer>,
    proxy: EventLoopProxy<Command>,
}

impl Windows {
    fn open(&mut self, events: &ActiveEventLoop, request: &Request) -> Result<Opened> {
        let (viewer, mut pusher, device) = Viewer::open(events, request)?;
        let id = viewer.id();
        let status = viewer.status.0.clone();
        self.viewers.insert(id, viewer);
        let (watched, proxy) = (status.clone(), self.proxy.clone());
        pusher.set_waker(move || {
            if !watched.is_watched.swap(true, SeqCst) {
                _ = proxy.send_event(Command::Pushed(id));
            }
        });
        Ok(Opened { pusher, device, remote: Remote { id, proxy: self.proxy.clone() }, status })
    }

    fn tell(&mut self, id: WindowId, news: fn(&mut Viewer)) {
        if let Some(viewer) = self.viewers.get_mut(&id) {
            news(viewer);
        }
    }
}

impl ApplicationHandler<Command> for Windows {
    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn user_event(&mut self, events: &ActiveEventLoop, command: Command) {
        match command {
            Command::Open(request, reply) => _ = reply.send(self.open(events, &request)),
            Command::Pushed(id) => self.tell(id, Viewer::note_push),
            Command::Close(id) => _ = self.viewers.remove(&id),
            Command::CloseAll(_done) => self.viewers.clear(),
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => _ = self.viewers.remove(&id),
            WindowEvent::Resized(_) | WindowEvent::RedrawRequested => {
                self.tell(id, Viewer::note_damage);
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let now = Instant::now();
        self.viewers.retain(|_, viewer| {
            let is_due = viewer.next_look().is_some_and(|time| time <= now);
            let looked = if is_due { viewer.look() } else { Ok(()) };
            looked.map_err(|error| viewer.status.0.note_failure(error)).is_ok()
        });
        let next = self.viewers.values().filter_map(Viewer::next_look).min();
        events.set_control_flow(next.map_or(ControlFlow::Wait, ControlFlow::WaitUntil));
    }
}
