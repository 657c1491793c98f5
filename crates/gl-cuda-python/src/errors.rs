//! Turns gl-cuda's errors into the exceptions of `gl_cuda/_errors.py`.

use gl_cuda::ErrorKind as Kind;
use pyo3::{PyErr, Python, exceptions::PyTypeError, import_exception};

import_exception!(gl_cuda._errors, ArgumentError);
import_exception!(gl_cuda._errors, ClosedError);
import_exception!(gl_cuda._errors, ContextError);
import_exception!(gl_cuda._errors, DriverError);
import_exception!(gl_cuda._errors, OutOfMemoryError);
import_exception!(gl_cuda._errors, StateError);
import_exception!(gl_cuda._errors, UnavailableError);

pub type Result<T> = std::result::Result<T, Error>;

/// An exception that `?` can make from Python's errors and from gl-cuda's. It needs no GIL.
pub struct Error(PyErr);

impl Error {
    pub fn argument(message: impl Into<String>) -> Self {
        Self(ArgumentError::new_err(message.into()))
    }

    /// For the making of a presenter or a capture, where nothing can be out of turn yet.
    pub fn from_options(error: gl_cuda::Error) -> Self {
        match error {
            gl_cuda::Error::InvalidRing { reason } => {
                Self::argument(format!("these options cannot be used: {reason}"))
            }
            other => other.into(),
        }
    }

    pub fn wrong_type(message: impl Into<String>) -> Self {
        Self(PyTypeError::new_err(message.into()))
    }

    pub fn closed(what: &str) -> Self {
        Self(ClosedError::new_err(format!("this {what} is closed")))
    }

    pub fn is_closed(&self, py: Python<'_>) -> bool {
        self.0.is_instance_of::<ClosedError>(py)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self(UnavailableError::new_err(message.into()))
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<gl_cuda::Error> for Error {
    fn from(error: gl_cuda::Error) -> Self {
        let raise: fn(String) -> PyErr = match error.kind() {
            Kind::NoDriver
            | Kind::CudaUnavailable
            | Kind::UnsupportedGl
            | Kind::Headless
            | Kind::TransportUnavailable => UnavailableError::new_err,
            Kind::NoGlContext | Kind::WrongGlContext | Kind::WrongThread => ContextError::new_err,
            Kind::AlreadyAdopted
            | Kind::Replaced
            | Kind::Changed
            | Kind::HeldByCuda
            | Kind::Capturing
            | Kind::InvalidRing
            | Kind::WouldDeadlock => StateError::new_err,
            Kind::StaleView | Kind::Disconnected => ClosedError::new_err,
            Kind::OutOfMemory => OutOfMemoryError::new_err,
            Kind::KernelFault
            | Kind::CudaReset
            | Kind::ShuttingDown
            | Kind::Cuda
            | Kind::Gl
            | Kind::System => DriverError::new_err,
            _ => ArgumentError::new_err,
        };
        Self(raise(message(&error)))
    }
}

/// gl-cuda's own message, unless its advice names a call that only Rust has.
fn message(error: &gl_cuda::Error) -> String {
    use gl_cuda::Error::*;
    match error {
        Replaced { object } | Changed { object, .. } => {
            format!("{object} may not be the object that was adopted; close it, and adopt it again")
        }
        ForeignStream => "the array's stream is on another GPU, or in another CUDA context".into(),
        WouldDeadlock => "waiting would never end, because this thread also serves the other \
                          side; let that side take its turn first, or pass timeout=0"
            .into(),
        Disconnected => "the other side was closed".into(),
        other => other.to_string(),
    }
}
