//! `gl_cuda.Window`, and the thread that draws all windows.

mod canvas;
mod event_loop;
mod status;
mod viewer;

pub use event_loop::close_all;

use crate::{
    arguments,
    arrays::Gpu,
    calls::{call, wait, wait_for},
    errors::{Error, Result},
    presenter::Pusher,
    process,
    resource::Resource,
};
use event_loop::{Opened, Remote, Request};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};
use status::Status;
use std::sync::{Arc, mpsc::RecvTimeoutError};

/// X11 counts a window's sides in 16 bits, and no screen needs more.
const LONGEST_SIDE: u32 = 16384;

/// A window that shows arrays as pictures. It needs no GL code, and draws on a thread of its own.
///
/// `size` is its first (width, height). `device` is the CUDA device of the arrays, by default the
/// one that draws. `transport` forces "shared", "registered" or "staged".
#[pyclass(frozen, weakref, module = "gl_cuda")]
pub struct Window {
    pusher: Pusher,
    remote: Resource<Remote>,
    status: Arc<Status>,
}

#[pymethods]
impl Window {
    #[new]
    #[pyo3(signature = (title="gl_cuda", size=None, *, device=None, transport=None))]
    fn new(
        py: Python<'_>,
        title: &str,
        size: Option<Vec<i64>>,
        device: Option<i64>,
        transport: Option<&str>,
    ) -> Result<Self> {
        let size = arguments::size(size.as_deref().unwrap_or(&[800, 600]))?;
        if [size.width, size.height].iter().any(|side| !(1..=LONGEST_SIDE).contains(side)) {
            let rule = format!("a window's sides are 1 to {LONGEST_SIDE}");
            return Err(Error::argument(format!("{rule}, and this is {size}")));
        }
        if title.contains('\0') {
            return Err(Error::argument("a title cannot hold a null character"));
        }
        let request = Request {
            title: title.into(),
            size,
            device: arguments::device(device)?,
            transport: arguments::transport(transport)?,
        };
        process::claim(py)?;
        let reply = call(py, || event_loop::open(request))?;
        let opened = wait_for(py, move |slice| match reply.recv_timeout(slice) {
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(event_loop::ended()),
            Ok(opened) => opened.map(Some),
        });
        let Opened { pusher, device, remote, status } = opened?;
        Ok(Self {
            pusher: Pusher { end: Resource::new("Window", pusher), gpu: Gpu::new(device) },
            remote: Resource::new("Window", remote),
            status,
        })
    }

    /// Shows an array, and returns whether the window is still open.
    ///
    /// It queues one conversion on the array's current stream, and the window draws the newest
    /// picture that has finished. The array and the options are as for `Texture.write`.
    #[pyo3(signature = (array, /, **options))]
    fn show(&self, array: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> Result<bool> {
        process::check()?;
        if self.remote.is_closed() {
            return Err(Error::closed("Window"));
        }
        if !self.status.is_closed() {
            match self.pusher.push(array, None, options) {
                Err(error) if error.is_closed(array.py()) && self.status.is_closed() => {}
                pushed => return pushed.map(|_| true),
            }
        }
        self.status.take_failure().map(|()| false)
    }

    /// Whether it has been closed, by its user or by `close`.
    #[getter]
    fn closed(&self) -> bool {
        process::is_forked() || self.status.is_closed()
    }

    /// Waits until it has been closed, and returns False after `timeout` seconds.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> Result<bool> {
        let is_gone = |slice| Ok(self.status.wait_until_gone(slice).then_some(()));
        let gone = wait(py, arguments::timeout(timeout)?, is_gone)?;
        self.status.take_failure().map(|()| gone.is_some())
    }

    /// Closes it.
    fn close(&self, py: Python<'_>) -> Result<()> {
        if process::is_forked() {
            return Ok(());
        }
        self.pusher.end.close(py);
        self.remote.close(py);
        self.wait(py, None).map(drop)
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> Result<()> {
        self.close(py)
    }
}
