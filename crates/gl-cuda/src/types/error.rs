//! Every way in which a call can fail. Each message says what to do about it.

use super::{Extent, Format, ObjectId, Target, Transport};
use gl_cuda_sys::{CUresult, LoadError};
use std::{fmt, ops::Range};

/// The result of a call into gl-cuda.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Printing one never calls the driver, so it is safe where there is none.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields are")]
pub enum Error {
    /// NVIDIA's driver could not be loaded.
    #[error("no NVIDIA driver: {0}. Install it, or give the container access to the GPU")]
    NoDriver(LoadError),

    /// The driver is there, but is too old or has no GPU.
    #[error("the NVIDIA driver is installed, but CUDA does not start: {reason}")]
    CudaUnavailable { reason: String },

    /// No GL context is current.
    #[error("no OpenGL context is current on this thread; make one current before this call")]
    NoGlContext,

    /// The current GL context is outside the `Interop`'s share group.
    #[error(
        "the current OpenGL context shares no objects with the one that this Interop was made \
         for; make a context of that share group current, or make an Interop for each group"
    )]
    WrongGlContext,

    /// A value of the [dynamic API](crate::dynamic) was used away from its GL thread.
    #[error("this call needs GL, so it must be made on the thread that made the Interop")]
    WrongThread,

    /// This version of GL lacks something that the call needs.
    #[error("this OpenGL context ({version}) cannot {needed}")]
    UnsupportedGl { version: String, needed: String },

    /// The Direct3D device is not one that CUDA takes.
    #[error("CUDA cannot use this Direct3D device: {reason}")]
    UnsupportedDirect3d { reason: String },

    /// No context could be made without a window.
    #[error("no headless OpenGL context could be made: {reason}")]
    Headless { reason: String },

    /// Your CUDA context is on another GPU than the one that draws.
    #[error(
        "the CUDA context is on {cuda}, but {graphics} draws; use a context on the GPU that \
         draws, or let gl-cuda choose it"
    )]
    WrongDevice { cuda: String, graphics: String },

    /// The transport that was forced, or the last that is allowed, cannot serve.
    #[error("the {transport} transport is not available: {reason}")]
    TransportUnavailable { transport: Transport, reason: String },

    /// GL has no object of that name.
    #[error("{object} does not exist in this context: it was deleted, or never bound")]
    NoSuchObject { object: ObjectId },

    /// The object, or its level, has no size.
    #[error("{object} has no storage; give it some first, and check that the call succeeds")]
    NoStorage { object: ObjectId },

    /// A texture's target is not the one in its handle's type.
    #[error("{object} is a {actual}, but a {expected} was expected")]
    WrongTarget { object: ObjectId, expected: Target, actual: Target },

    /// An image's format is not its handle's, or does not convert to a pixel buffer's.
    #[error("{object} has the format {actual}, but {expected} was expected")]
    WrongFormat { object: ObjectId, expected: String, actual: String },

    /// An image and a pixel buffer differ in size.
    #[error("{object} is {actual}, but {expected} was expected; resize one of the two")]
    WrongSize { object: ObjectId, expected: Extent, actual: Extent },

    /// A buffer or a view does not divide into the elements.
    #[error("{bytes} bytes are no whole number of `{element}`, which has {size} bytes")]
    WrongElementSize { element: &'static str, size: usize, bytes: usize },

    /// Device memory holds another type than the image that it was to be copied to or from.
    #[error(
        "the memory holds `{element}`, but {format} has texels of `{}`, and a copy converts \
         nothing; use read_tensor or write_tensor, or pass the memory as `u8` to copy its bytes",
        format.texel_type()
    )]
    WrongElementType { element: &'static str, format: Format },

    /// A range or a view starts where the element cannot.
    #[error("`{element}` is aligned to {align} bytes, and cannot start at byte {offset}")]
    Misaligned { element: &'static str, align: usize, offset: usize },

    /// The element type has no size, or is aligned too strictly.
    #[error("a buffer cannot hold `{element}`: {reason}")]
    UnsupportedElement { element: &'static str, reason: &'static str },

    /// An existing object is of a kind, or in a state, that the call cannot take.
    #[error("{object} cannot be used for this: {reason}")]
    Unsupported { object: ObjectId, reason: String },

    /// A new object's size, levels or options break a rule or a limit.
    #[error("{what} cannot be made: {rule}")]
    InvalidSize { what: String, rule: String },

    /// The object has a handle already.
    #[error(
        "{object} already has a handle; use that one, which works in every context of the share \
         group, or drop it first"
    )]
    AlreadyAdopted { object: ObjectId },

    /// An adopted object's name now means another object.
    #[error(
        "{object} is not the object that was adopted: it was deleted and its name reused, or its \
         label was replaced. Call refresh() to adopt what has the name now"
    )]
    Replaced { object: ObjectId },

    /// An adopted object has changed, and this GL cannot tell whether it is the same one.
    #[error(
        "{object} was a {before} and is now a {now}. Without KHR_debug that could be a new object \
         under the old name; call refresh() to accept it"
    )]
    Changed { object: ObjectId, before: String, now: String },

    /// The handle is another `Interop`'s.
    #[error("{object} belongs to another Interop; use it with the one that made its handle")]
    ForeignHandle { object: ObjectId },

    /// GL was to use an object that is mapped, or at a ring's CUDA end.
    #[error("{object} is with CUDA; end its mapping, or take its slot from the ring, first")]
    HeldByCuda { object: ObjectId },

    /// A view of the [dynamic API](crate::dynamic) has outlived its mapping or its slot.
    #[error("{object} has been handed back since this view was taken; take a new view")]
    StaleView { object: ObjectId },

    /// An object of the [dynamic API](crate::dynamic) is not of the kind that the call needs.
    #[error("{object} is not {expected}")]
    WrongKind { object: ObjectId, expected: &'static str },

    /// A view of the [dynamic API](crate::dynamic) is read-only, and was to be written.
    #[error("{object} was handed over read-only; give it another access mode to write it")]
    NotWritable { object: ObjectId },

    /// The stream is another CUDA context's.
    #[error(
        "the stream belongs to another CUDA context; make it on the interop's device and context, \
         in Rust with interop.cuda().new_stream()"
    )]
    ForeignStream,

    /// A stream is capturing a graph.
    #[error(
        "the stream is capturing a CUDA graph, and a hand-over cannot be captured; map before the \
         capture begins, and unmap after it ends"
    )]
    Capturing,

    /// A graph was to capture a copy of an object whose memory moves at each hand-over.
    #[error(
        "a CUDA graph cannot capture a Registered object, whose memory moves at each hand-over; \
         let gl-cuda create the object, or copy outside the capture"
    )]
    NotCapturable,

    /// CUDA sees no such level of the image.
    #[error("level {level} is not one of the image's levels, {levels:?}")]
    NoSuchLevel { level: u32, levels: Range<u32> },

    /// A range, region, layout or slice does not fit its buffer, image or memory.
    #[error("{what} is out of bounds: {bound}")]
    OutOfBounds { what: String, bound: String },

    /// A [`Sampler`](crate::Sampler) does not suit the image.
    #[error("no texture object can be made with this sampler: {reason}")]
    InvalidSampler { reason: &'static str },

    /// A tensor does not suit the picture that it was to be converted to or from.
    #[error("a tensor of {shape} cannot be converted: {reason}")]
    InvalidTensor { shape: String, reason: String },

    /// A [`Conversion`](crate::Conversion) does not suit the picture or the tensor.
    #[error("the conversion's options cannot be used: {reason}")]
    InvalidConversion { reason: String },

    /// A ring has too few slots, or a round trip's calls are out of turn.
    #[error("the ring cannot do this: {reason}")]
    InvalidRing { reason: &'static str },

    /// A ring's other end is gone, and has left no frame. This is also how a finite stream ends.
    #[error("the other end of the ring was dropped; if it was on a thread, join that to see why")]
    Disconnected,

    /// A ring's end would wait for the other, which is on the same thread.
    #[error(
        "waiting would never end, because the other end of the ring is on this thread; let it \
         take its turn first, or do not wait: use a try_ call, or a time-out of zero"
    )]
    WouldDeadlock,

    /// The GPU or the host has no room.
    #[error("out of memory in {call}; free some GPU memory, or ask for less")]
    OutOfMemory { call: &'static str },

    /// A kernel has faulted. Every later call gives this too.
    #[error(
        "a CUDA kernel has faulted with {code}, and its context is lost until the process ends; \
         compute-sanitizer finds the kernel"
    )]
    KernelFault { code: CUresult },

    /// Other code has reset the CUDA context. Every later call gives this too.
    #[error(
        "the CUDA context was reset, as by cudaDeviceReset, and has taken CUDA's side of every \
         object with it; make a new Interop, and new handles and streams"
    )]
    CudaReset,

    /// Another thread has called `exit`, or `main` has returned.
    #[error("the process is exiting, and the drivers are shutting down")]
    ShuttingDown,

    /// Any other failure of CUDA.
    #[error("{call} failed with {code}")]
    Cuda { call: &'static str, code: CUresult },

    /// Any other failure of GL.
    #[error("{call} failed with GL error {code:#06x}")]
    Gl { call: &'static str, code: u32 },

    /// A failure of Vulkan, Direct3D, the loader or the operating system.
    #[error("{call} failed: {reason}")]
    System { call: &'static str, reason: String },
}

/// Shows the message, since this is what Rust prints when `main` returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Lets `?` mix cudarc's calls with ours.
impl From<cudarc::driver::DriverError> for Error {
    fn from(error: cudarc::driver::DriverError) -> Self {
        Self::from_code("a cudarc call", CUresult(error.0 as u32))
    }
}

impl Error {
    #[cold]
    pub(crate) fn from_code(call: &'static str, code: CUresult) -> Self {
        match code {
            CUresult::ERROR_OUT_OF_MEMORY => Self::OutOfMemory { call },
            CUresult::ERROR_STREAM_CAPTURE_UNSUPPORTED => Self::Capturing,
            CUresult::ERROR_CONTEXT_IS_DESTROYED => Self::CudaReset,
            CUresult::ERROR_DEINITIALIZED => Self::ShuttingDown,
            // The codes that cuda.h describes as leaving the context unusable.
            CUresult::ERROR_ECC_UNCORRECTABLE
            | CUresult::ERROR_CONTAINED
            | CUresult::ERROR_ILLEGAL_ADDRESS
            | CUresult::ERROR_LAUNCH_TIMEOUT
            | CUresult::ERROR_ASSERT
            | CUresult::ERROR_HARDWARE_STACK_ERROR
            | CUresult::ERROR_ILLEGAL_INSTRUCTION
            | CUresult::ERROR_MISALIGNED_ADDRESS
            | CUresult::ERROR_INVALID_ADDRESS_SPACE
            | CUresult::ERROR_INVALID_PC
            | CUresult::ERROR_LAUNCH_FAILED
            | CUresult::ERROR_TENSOR_MEMORY_LEAK
            | CUresult::ERROR_MPS_CLIENT_TERMINATED
            | CUresult::ERROR_EXTERNAL_DEVICE => Self::KernelFault { code },
            _ => Self::Cuda { call, code },
        }
    }

    /// Whether CUDA can do no more work in this context, so that nothing is left to wait for.
    pub(crate) fn is_ending(&self) -> bool {
        matches!(self, Self::KernelFault { .. } | Self::CudaReset | Self::ShuttingDown)
    }
}

/// For `Drop`, which cannot return an error. It is quiet about the end of the context.
pub(crate) fn log_failure<T>(doing: &str, result: Result<T>) {
    match result {
        Err(error) if !error.is_ending() => log::warn!("while {doing}: {error}"),
        _ => {}
    }
}
