//! One open window, which shows its presenter's newest frame at the screen's rate.

use super::{canvas::Canvas, event_loop::Request, status::Status};
use crate::{errors::Result, session::join};
use gl_cuda::{PresenterOptions, dynamic};
use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};
use winit::{event_loop::ActiveEventLoop, window::WindowId};

/// With the frame that is shown, that is five textures, so CUDA never waits for GL.
const DEPTH: usize = 4;

/// For a screen that names no rate.
const USUAL_MILLIHERTZ: u32 = 60_000;

/// Its fields drop in this order, each before those that it stands on.
pub struct Viewer {
    presenter: dynamic::Presenter,
    canvas: Canvas,
    pub status: StatusGuard,
    /// The sequence number of the frame on the screen.
    shown: Option<u64>,
    needs_drawing: bool,
    period: Duration,
    last_look: Instant,
    /// Something may have changed since the last look.
    is_due: bool,
}

/// Tells Python that the window has gone, even if this thread panics.
pub struct StatusGuard(pub Arc<Status>);

impl Drop for StatusGuard {
    fn drop(&mut self) {
        self.0.note_gone();
    }
}

impl Viewer {
    pub fn open(
        events: &ActiveEventLoop,
        request: &Request,
    ) -> Result<(Self, dynamic::TensorPusher, dynamic::Device)> {
        let canvas = Canvas::open(events, &request.title, request.size)?;
        let build = |builder: gl_cuda::InteropBuilder| builder.build_from_glutin(&canvas.display);
        let interop = join(request.device, request.transport, build)?;
        let options = PresenterOptions::new().depth(DEPTH).delivery(dynamic::Delivery::Latest);
        let (presenter, pusher) = interop.create_presenter([1, 1].into(), options)?;
        let rate = canvas.window.current_monitor().and_then(|it| it.refresh_rate_millihertz());
        let rate = rate.filter(|&rate| rate > 0).unwrap_or(USUAL_MILLIHERTZ);
        let viewer = Self {
            presenter,
            canvas,
            status: StatusGuard(Arc::default()),
            shown: None,
            needs_drawing: true,
            period: Duration::from_secs(1000) / rate,
            last_look: Instant::now(),
            is_due: true,
        };
        Ok((viewer, pusher, interop.device()))
    }

    pub fn id(&self) -> WindowId {
        self.canvas.window.id()
    }

    pub fn note_push(&mut self) {
        self.is_due = true;
    }

    pub fn note_damage(&mut self) {
        self.needs_drawing = true;
        self.is_due = true;
    }

    /// When `look` is to be called. Each look takes the GPU from CUDA, so they keep their distance.
    pub fn next_look(&self) -> Option<Instant> {
        self.is_due.then(|| self.last_look + self.period)
    }

    pub fn look(&mut self) -> Result<()> {
        self.last_look = Instant::now();
        // From here on a push wakes us, so none can be missed.
        self.status.0.is_watched.store(false, SeqCst);
        self.canvas.make_current()?;
        let frame = self.presenter.texture()?;
        // Nothing wakes us when the GPU finishes a frame.
        self.is_due = self.presenter.in_flight() > 0;
        let sequence = frame.map(|frame| frame.sequence);
        if std::mem::take(&mut self.needs_drawing) || sequence != self.shown {
            self.canvas.draw(frame)?;
            self.shown = sequence;
        }
        Ok(())
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.status.0.note_closed();
        // Releasing the textures waits for the queued kernels, which the user need not watch.
        self.canvas.window.set_visible(false);
        _ = self.canvas.make_current();
    }
}
