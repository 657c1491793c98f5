//! `gl_cuda.Presenter`.

use crate::{
    arguments,
    arrays::{Gpu, Input},
    calls::{call, wait},
    conversion::Options,
    errors::{Error, Result},
    resource::Resource,
    session::Session,
};
use gl_cuda::{Extent, PresenterOptions, dynamic};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// The CUDA side of a presenter, which a window has too.
pub struct Pusher {
    pub end: Resource<dynamic::TensorPusher>,
    pub gpu: Arc<Gpu>,
}

impl Pusher {
    pub fn push(
        &self,
        array: &Bound<'_, PyAny>,
        timeout: Option<Duration>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> Result<Option<u64>> {
        let options = Options::for_writing(options)?;
        Input::picture(array, &self.gpu)?.read(|tensor, stream| {
            let tensor = options.describe(tensor)?;
            wait(array.py(), timeout, |slice| {
                // SAFETY: the input holds the tensor until the stream has passed this.
                self.end.with(|end| unsafe {
                    Ok(end.push(&stream.raw(), tensor, options.conversion, Some(slice))?)
                })
            })
        })
    }
}

/// Turns arrays into textures, with several frames in flight. `Interop.presenter` makes one.
///
/// Any thread may push, and the GL thread takes the textures. They follow the arrays' size.
#[pyclass(frozen, weakref, module = "gl_cuda")]
pub struct Presenter {
    pusher: Pusher,
    gl_side: Resource<(dynamic::Presenter, Arc<Session>)>,
}

/// The texture that a Presenter is showing. It holds this frame until the Presenter gives another.
#[pyclass(frozen, get_all, module = "gl_cuda")]
pub struct PresentedFrame {
    /// The name of a GL_TEXTURE_2D, which is not yours to delete.
    name: u32,
    /// Its (width, height).
    size: (u32, u32),
    /// Counts pushed frames from 0. A gap means dropped frames.
    sequence: u64,
}

impl From<gl_cuda::PresentedFrame> for PresentedFrame {
    fn from(gl_cuda::PresentedFrame { name, size, sequence, .. }: gl_cuda::PresentedFrame) -> Self {
        Self { name: name.get(), size: (size.width, size.height), sequence }
    }
}

#[pymethods]
impl PresentedFrame {
    fn __repr__(&self) -> String {
        let Self { name, size: (width, height), sequence } = self;
        format!("<gl_cuda.PresentedFrame {sequence}, {width}x{height} in texture {name}>")
    }
}

impl Presenter {
    pub fn new(
        py: Python<'_>,
        session: Arc<Session>,
        size: Extent,
        options: PresenterOptions,
    ) -> Result<Self> {
        let (presenter, end) = call(py, || {
            session.interop.create_presenter(size, options).map_err(Error::from_options)
        })?;
        Ok(Self {
            gl_side: session.child("Presenter", (presenter, session.clone())),
            pusher: Pusher { end: session.child("Presenter", end), gpu: session.gpu.clone() },
        })
    }
}

#[pymethods]
impl Presenter {
    /// Queues a picture, on the array's current stream, and returns its sequence number.
    ///
    /// It waits while `depth` frames are in flight, and returns None after `timeout` seconds. The
    /// array and the options are as for `Texture.write`.
    #[pyo3(signature = (array, /, *, timeout=None, **options))]
    fn push(
        &self,
        array: &Bound<'_, PyAny>,
        timeout: Option<f64>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> Result<Option<u64>> {
        self.pusher.push(array, arguments::timeout(timeout)?, options)
    }

    /// The frame to draw now: the next if there is one, or else the last again. It does not wait.
    ///
    /// Before the first frame it is None.
    fn texture(&self, py: Python<'_>) -> Result<Option<PresentedFrame>> {
        let frame = call(py, || self.gl_side.with(|(presenter, _)| Ok(presenter.texture()?)))?;
        Ok(frame.map(Into::into))
    }

    /// Waits for a new frame, and returns None after `timeout` seconds.
    #[pyo3(signature = (timeout=None))]
    fn next_texture(&self, py: Python<'_>, timeout: Option<f64>) -> Result<Option<PresentedFrame>> {
        let start = Instant::now();
        let frame = wait(py, arguments::timeout(timeout)?, |slice| {
            self.gl_side.with(|(presenter, _)| {
                let frame = presenter.next_texture(Some(slice))?;
                if frame.is_none() && timeout.is_none() {
                    presenter.check_for_deadlock(start.elapsed())?;
                }
                Ok(frame)
            })
        })?;
        Ok(frame.map(Into::into))
    }

    /// The number of frames that are pushed, and have neither been shown nor dropped.
    #[getter]
    fn in_flight(&self, py: Python<'_>) -> Result<usize> {
        call(py, || self.ask(dynamic::Presenter::in_flight, dynamic::TensorPusher::in_flight))
    }

    /// The number of frames that "latest" has dropped for newer ones.
    #[getter]
    fn dropped(&self, py: Python<'_>) -> Result<u64> {
        call(py, || self.ask(dynamic::Presenter::dropped, dynamic::TensorPusher::dropped))
    }

    /// Deletes its textures. A thread that is waiting in it gets a ClosedError.
    fn close(&self, py: Python<'_>) {
        self.pusher.end.close(py);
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

impl Presenter {
    /// Asks whichever side is not in a wait.
    fn ask<T>(
        &self,
        gl: fn(&dynamic::Presenter) -> T,
        cuda: fn(&dynamic::TensorPusher) -> T,
    ) -> Result<T> {
        let answer = self.gl_side.if_idle(|(presenter, _)| gl(presenter));
        answer.map_or_else(|| self.pusher.end.with(|end| Ok(cuda(end))), Ok)
    }
}
