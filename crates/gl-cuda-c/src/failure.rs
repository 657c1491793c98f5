//! An error on its way to C.

use crate::status::glcuda_status::{self, *};
use std::borrow::Cow;

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

pub(crate) struct Failure {
    pub status: glcuda_status,
    pub message: Cow<'static, str>,
}

impl Failure {
    pub fn new(status: glcuda_status, message: impl Into<Cow<'static, str>>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn null(argument: &str) -> Self {
        Self::new(GLCUDA_ERROR_NULL_POINTER, format!("`{argument}` is null"))
    }

    pub fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(GLCUDA_ERROR_INVALID_ARGUMENT, message)
    }

    pub fn timeout() -> Self {
        Self::new(GLCUDA_TIMEOUT, "no slot or frame came before the time-out")
    }
}

impl From<gl_cuda::Error> for Failure {
    fn from(error: gl_cuda::Error) -> Self {
        Self::new(error.kind().into(), error.to_string())
    }
}

/// For the calls that answer whether they got a slot in time.
pub(crate) fn in_time(has_slot: bool) -> Result {
    if has_slot { Ok(()) } else { Err(Failure::timeout()) }
}
