//! `gl_cuda.Capture`.

use crate::{
    arguments::{self, count, gl_image},
    calls::{call, wait},
    errors::{Error, Result},
    reader::{Attachment, Reader},
    resource::Resource,
    session::Session,
};
use gl_cuda::{CaptureOptions, CapturedInfo, Extent, Format, GrabSource, dynamic};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};
use std::{sync::Arc, time::Instant};

/// What `Interop.capture` was asked for, beside gl-cuda's options.
#[derive(Clone, Copy)]
pub struct Settings {
    pub format: Option<Format>,
    pub is_batch: bool,
}

/// Turns what GL has drawn into arrays, with several frames in flight. `Interop.capture` makes one.
///
/// The GL thread grabs the frames, and any thread may read them.
#[pyclass(frozen, weakref, module = "gl_cuda")]
pub struct Capture {
    reader: Reader,
    gl_side: Resource<(dynamic::Capture, Arc<Session>)>,
}

impl Capture {
    pub fn new(
        py: Python<'_>,
        session: Arc<Session>,
        size: Extent,
        options: CaptureOptions,
        settings: Settings,
    ) -> Result<Self> {
        let (capture, end) = call(py, || {
            session.interop.create_capture(size, options).map_err(Error::from_options)
        })?;
        Ok(Self {
            gl_side: session.child("Capture", (capture, session.clone())),
            reader: Reader::new(&session, end, settings),
        })
    }

    /// Waits for room for a frame, and runs `fill`. It is `None` after a time-out.
    fn with_slot<T: Send>(
        &self,
        py: Python<'_>,
        timeout: Option<f64>,
        fill: impl Fn(&mut dynamic::Capture) -> gl_cuda::Result<T> + Sync,
    ) -> Result<Option<T>> {
        let start = Instant::now();
        wait(py, arguments::timeout(timeout)?, |slice| {
            self.gl_side.with(|(capture, _)| {
                if capture.wait_for_slot(Some(slice))? {
                    return Ok(Some(fill(capture)?));
                }
                if timeout.is_none() {
                    capture.check_for_deadlock(start.elapsed())?;
                }
                Ok(None)
            })
        })
    }

    /// Asks whichever side is not in a wait.
    fn ask<T>(
        &self,
        gl: fn(&dynamic::Capture) -> T,
        cuda: fn(&dynamic::TensorReader) -> T,
    ) -> Result<T> {
        let answer = self.gl_side.if_idle(|(capture, _)| gl(capture));
        answer.map_or_else(|| self.reader.ask(cuda), Ok)
    }
}

#[pymethods]
impl Capture {
    /// Copies what GL has drawn into the next frame, and returns False after `timeout` seconds.
    ///
    /// `source` is a framebuffer, a texture or a renderbuffer; a bare name needs its `kind`. It has
    /// all cameras, as layers, or as tiles from left to right and then upwards. With `camera`, it has
    /// only that one, and the frame is sent once each has been grabbed. The depths come from
    /// `depth_source`, or else from the framebuffer. It waits while `depth` frames are in flight.
    #[pyo3(signature = (source, /, *, camera=None, depth_source=None, kind=None, timeout=None))]
    fn grab(
        &self,
        source: &Bound<'_, PyAny>,
        camera: Option<i64>,
        depth_source: Option<&Bound<'_, PyAny>>,
        kind: Option<&str>,
        timeout: Option<f64>,
    ) -> Result<bool> {
        let color = gl_image(source, kind)?;
        let depth = depth_source.map_or(Ok(color), |source| gl_image(source, kind))?;
        let images = GrabSource::separate(color, depth);
        let camera = camera.map(|camera| count("camera", camera)).transpose()?;
        let grabbed = self.with_slot(source.py(), timeout, |capture| match camera {
            Some(camera) => capture.grab_camera(camera, images).map(drop),
            None => capture.grab(images).map(drop),
        })?;
        Ok(grabbed.is_some())
    }

    /// The GL names of the next frame's (colour, depth) textures, to draw to with no copy.
    ///
    /// They are 2D textures, or arrays for several cameras. `publish` sends the frame. It waits as
    /// `grab` does, and returns None after `timeout` seconds.
    #[pyo3(signature = (timeout=None))]
    fn render_targets(
        &self,
        py: Python<'_>,
        timeout: Option<f64>,
    ) -> Result<Option<(Option<u32>, Option<u32>)>> {
        let targets = self.with_slot(py, timeout, dynamic::Capture::render_targets)?;
        Ok(targets.map(|it| (it.color.map(Into::into), it.depth.map(Into::into))))
    }

    /// Sends the frame that was drawn to `render_targets`.
    fn publish(&self, py: Python<'_>) -> Result<()> {
        call(py, || self.gl_side.with(|(capture, _)| Ok(capture.publish().map(drop)?)))
    }

    /// Gives each camera this (width, height), from the next frame on.
    fn resize(&self, py: Python<'_>, size: Vec<i64>) -> Result<()> {
        let size = arguments::size(&size)?;
        call(py, || self.gl_side.with(|(capture, _)| Ok(capture.resize(size)?)))
    }

    /// Waits for the next frame, and reads its colours as `Texture.read` does.
    ///
    /// It returns None after `timeout` seconds. After an error, the next call gets the same frame.
    #[pyo3(signature = (out=None, *, timeout=None, **options))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        out: Option<&Bound<'py, PyAny>>,
        timeout: Option<f64>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        self.reader.read_next(py, out, arguments::timeout(timeout)?, options)
    }

    /// Waits for the next frame, to read its depths or its sequence number, in a `with` block.
    ///
    /// It returns None after `timeout` seconds. The frame before is released.
    #[pyo3(signature = (timeout=None))]
    fn receive(this: &Bound<'_, Self>, timeout: Option<f64>) -> Result<Option<CapturedFrame>> {
        let info = this.get().reader.lend_next(this.py(), arguments::timeout(timeout)?)?;
        Ok(info.map(|info| CapturedFrame { capture: this.clone().unbind(), info }))
    }

    /// The number of frames that are sent, and have neither been received nor dropped.
    #[getter]
    fn in_flight(&self, py: Python<'_>) -> Result<usize> {
        call(py, || self.ask(dynamic::Capture::in_flight, dynamic::TensorReader::in_flight))
    }

    /// The number of frames that "latest" has dropped for newer ones.
    #[getter]
    fn dropped(&self, py: Python<'_>) -> Result<u64> {
        call(py, || self.ask(dynamic::Capture::dropped, dynamic::TensorReader::dropped))
    }

    /// Deletes its frames. A thread that is waiting in it gets a ClosedError.
    fn close(&self, py: Python<'_>) {
        self.reader.close(py);
        self.gl_side.close(py);
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) {
        self.close(py);
    }
}

/// A frame that a Capture holds, until it is released or the next is received.
#[pyclass(frozen, module = "gl_cuda")]
pub struct CapturedFrame {
    capture: Py<Capture>,
    info: CapturedInfo,
}

impl CapturedFrame {
    fn reader(&self) -> &Reader {
        &self.capture.get().reader
    }
}

#[pymethods]
impl CapturedFrame {
    /// Reads its colours, as `Texture.read` does.
    #[pyo3(signature = (out=None, **options))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        out: Option<&Bound<'py, PyAny>>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        self.reader().read_held(py, self.info, Attachment::Color, out, options)
    }

    /// Reads its depths, from 0 to 1. With `planes=(near, far)` they are distances.
    #[pyo3(signature = (out=None, **options))]
    fn read_depth<'py>(
        &self,
        py: Python<'py>,
        out: Option<&Bound<'py, PyAny>>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        self.reader().read_held(py, self.info, Attachment::Depth, out, options)
    }

    /// Counts sent frames from 0. A gap means dropped frames.
    #[getter]
    fn sequence(&self) -> u64 {
        self.info.sequence
    }

    /// The (width, height) of one camera.
    #[getter]
    fn size(&self) -> (u32, u32) {
        (self.info.size.width, self.info.size.height)
    }

    /// Lets GL fill its place again. The arrays that were read stay valid.
    fn release(&self, py: Python<'_>) -> Result<()> {
        match self.reader().release(py, self.info) {
            Err(error) if error.is_closed(py) => Ok(()),
            released => released,
        }
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> Result<()> {
        self.release(py)
    }
}
