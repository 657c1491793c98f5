//! Every way in which a call can fail. Each message says what to do about it.

use crate::{Extent, ObjectId, Target, Transport};
use gl_cuda_sys::{CUresult, LoadError};
use std::ops::Range;

/// The result of a call into gl-cuda.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Printing one never calls the driver, so it is safe where there is none.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it and its fields")]
pub enum Error {
    #[error("no NVIDIA driver: {0}. Install it, or give the container access to the GPU")]
    NoDriver(LoadError),

    #[error("the NVIDIA driver is installed, but CUDA does not start: {reason}")]
    CudaUnavailable { reason: String },

    #[error("no OpenGL context is current on this thread; make one current before this call")]
    NoGlContext,

    #[error(
        "another OpenGL context is current than the one that this Interop was made for; \
         make that one current again, or make an Interop for each context"
    )]
    WrongGlContext,

    #[error("this OpenGL context ({version}) cannot {needed}")]
    UnsupportedGl { version: String, needed: String },

    #[error("CUDA cannot use this Direct3D device: {reason}")]
    UnsupportedDirect3d { reason: String },

    #[error("no headless OpenGL context could be made: {reason}")]
    Headless { reason: String },

    #[error(
        "the CUDA context is on {cuda}, but {graphics} draws; use a context on the GPU that \
         draws, or let gl-cuda choose it"
    )]
    WrongDevice { cuda: String, graphics: String },

    #[error("the {transport} transport is not available: {reason}")]
    TransportUnavailable { transport: Transport, reason: String },

    #[error("{object} does not exist in this context: it was deleted, or never bound")]
    NoSuchObject { object: ObjectId },

    #[error("{object} has no storage; give it some first, and check that the call succeeds")]
    NoStorage { object: ObjectId },

    #[error("{object} is a {actual}, but a {expected} was expected")]
    WrongTarget { object: ObjectId, expected: Target, actual: Target },

    #[error("{object} has the format {actual}, but {expected} was expected")]
    WrongFormat { object: ObjectId, expected: String, actual: String },

    #[error("{object} is {actual}, but {expected} was expected; resize one of the two")]
    WrongSize { object: ObjectId, expected: Extent, actual: Extent },

    #[error("{bytes} bytes are no whole number of `{element}`, which has {size} bytes")]
    WrongElementSize { element: &'static str, size: usize, bytes: usize },

    #[error("`{element}` is aligned to {align} bytes, and cannot start at byte {offset}")]
    Misaligned { element: &'static str, align: usize, offset: usize },

    #[error("a buffer cannot hold `{element}`: {reason}")]
    UnsupportedElement { element: &'static str, reason: &'static str },

    #[error("{object} cannot be used: {reason}")]
    Unsupported { object: ObjectId, reason: String },

    #[error("{what} cannot be made: {rule}")]
    InvalidSize { what: String, rule: String },

    #[error("{object} already has a handle; use that one, or drop it first")]
    AlreadyAdopted { object: ObjectId },

    #[error(
        "{object} is not the object that was adopted: it was deleted and its name reused, or its \
         label was replaced. Call refresh() to adopt what has the name now"
    )]
    Replaced { object: ObjectId },

    #[error(
        "{object} was a {before} and is now a {now}. Without KHR_debug that could be a new object \
         under the old name; call refresh() to accept it"
    )]
    Changed { object: ObjectId, before: String, now: String },

    #[error("{object} belongs to another Interop; use it with the one that made its handle")]
    ForeignHandle { object: ObjectId },

    #[error("{object} is with CUDA; end its mapping, or take its slot from the ring, first")]
    HeldByCuda { object: ObjectId },

    #[error("the stream belongs to another CUDA context; make it with interop.cuda().new_stream()")]
    ForeignStream,

    #[error(
        "the stream is capturing a CUDA graph, and a hand-over cannot be captured; map before the \
         capture begins, and unmap after it ends"
    )]
    Capturing,

    #[error("level {level} is not one of the image's levels, {levels:?}")]
    NoSuchLevel { level: u32, levels: Range<u32> },

    #[error("{what} is out of bounds: {bound}")]
    OutOfBounds { what: String, bound: String },

    #[error("no texture object can be made with this sampler: {reason}")]
    InvalidSampler { reason: &'static str },

    #[error("the ring cannot do this: {reason}")]
    InvalidRing { reason: &'static str },

    #[error("the other end of the ring was dropped")]
    Disconnected,

    #[error(
        "waiting would never end, because the other end of the ring is on this thread; let it \
         take its turn first, or use the try_ call"
    )]
    WouldDeadlock,

    #[error("out of memory in {call}; free some GPU memory, or ask for less")]
    OutOfMemory { call: &'static str },

    #[error(
        "a CUDA kernel has faulted with {code}, and its context is lost until the process ends; \
         compute-sanitizer finds the kernel"
    )]
    KernelFault { code: CUresult },

    #[error("{call} failed with {code}")]
    Cuda { call: &'static str, code: CUresult },

    #[error("{call} failed with GL error {code:#06x}")]
    Gl { call: &'static str, code: u32 },

    #[error("{call} failed: {reason}")]
    System { call: &'static str, reason: String },
}

/// Lets `?` mix cudarc's calls with ours.
impl From<cudarc::driver::DriverError> for Error {
    fn from(error: cudarc::driver::DriverError) -> Self {
        Self::from_code("a cudarc call", CUresult(error.0 as u32))
    }
}

impl Error {
    pub(crate) fn from_code(call: &'static str, code: CUresult) -> Self {
        match code {
            CUresult::ERROR_OUT_OF_MEMORY => Self::OutOfMemory { call },
            CUresult::ERROR_STREAM_CAPTURE_UNSUPPORTED => Self::Capturing,
            // The codes that cuda.h describes as leaving the context unusable.
            CUresult::ERROR_ECC_UNCORRECTABLE
            | CUresult::ERROR_ILLEGAL_ADDRESS
            | CUresult::ERROR_LAUNCH_TIMEOUT
            | CUresult::ERROR_ASSERT
            | CUresult::ERROR_HARDWARE_STACK_ERROR
            | CUresult::ERROR_ILLEGAL_INSTRUCTION
            | CUresult::ERROR_MISALIGNED_ADDRESS
            | CUresult::ERROR_INVALID_ADDRESS_SPACE
            | CUresult::ERROR_INVALID_PC
            | CUresult::ERROR_LAUNCH_FAILED => Self::KernelFault { code },
            _ => Self::Cuda { call, code },
        }
    }
}

/// For `Drop`, which cannot return an error. A kernel's fault has been reported already.
pub(crate) fn log_failure<T>(doing: &str, result: Result<T>) {
    match result {
        Ok(_) | Err(Error::KernelFault { .. }) => {}
        Err(error) => log::warn!("while {doing}: {error}"),
    }
}
