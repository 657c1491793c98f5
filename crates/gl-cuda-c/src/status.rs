//! The numbers that calls return.

use gl_cuda::ErrorKind;
use std::{ffi::c_char, mem::MaybeUninit};

/// What a call returns. After any but `GLCUDA_OK`, `glcuda_last_error` says more.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(suffix = "\0")]
pub enum glcuda_status {
    /// The call has worked.
    GLCUDA_OK = 0,
    /// NVIDIA's driver could not be loaded.
    GLCUDA_ERROR_NO_DRIVER = 1,
    /// The driver is too old, or has no GPU.
    GLCUDA_ERROR_CUDA_UNAVAILABLE = 2,
    /// No GL context is current.
    GLCUDA_ERROR_NO_GL_CONTEXT = 3,
    /// The current GL context is outside the interop's share group.
    GLCUDA_ERROR_WRONG_GL_CONTEXT = 4,
    /// The call must be made on the GL thread.
    GLCUDA_ERROR_WRONG_THREAD = 5,
    /// This version of GL lacks something that the call needs.
    GLCUDA_ERROR_UNSUPPORTED_GL = 6,
    /// Only the Rust API gives this.
    GLCUDA_ERROR_UNSUPPORTED_DIRECT3D = 7,
    /// Only the Rust API gives this.
    GLCUDA_ERROR_HEADLESS = 8,
    /// Your CUDA context is on another GPU than the one that draws.
    GLCUDA_ERROR_WRONG_DEVICE = 9,
    /// The transport that was forced, or the last that is allowed, cannot serve.
    GLCUDA_ERROR_TRANSPORT_UNAVAILABLE = 10,
    /// GL has no object of that name.
    GLCUDA_ERROR_NO_SUCH_OBJECT = 11,
    /// The GL object has no storage yet.
    GLCUDA_ERROR_NO_STORAGE = 12,
    /// A texture has another target than the call needs.
    GLCUDA_ERROR_WRONG_TARGET = 13,
    /// An image has another format than the call needs.
    GLCUDA_ERROR_WRONG_FORMAT = 14,
    /// An image has another size than the call needs.
    GLCUDA_ERROR_WRONG_SIZE = 15,
    /// A size is no whole number of elements.
    GLCUDA_ERROR_WRONG_ELEMENT_SIZE = 16,
    /// Only the Rust API gives this.
    GLCUDA_ERROR_WRONG_ELEMENT_TYPE = 17,
    /// An offset does not suit the elements' alignment.
    GLCUDA_ERROR_MISALIGNED = 18,
    /// Only the Rust API gives this.
    GLCUDA_ERROR_UNSUPPORTED_ELEMENT = 19,
    /// The object is of a kind, or in a state, that the call cannot take.
    GLCUDA_ERROR_UNSUPPORTED = 20,
    /// A new object's size or levels break a rule or a limit.
    GLCUDA_ERROR_INVALID_SIZE = 21,
    /// The GL object has a handle already.
    GLCUDA_ERROR_ALREADY_ADOPTED = 22,
    /// An adopted object's name now means another object.
    GLCUDA_ERROR_REPLACED = 23,
    /// An adopted object has changed, and this GL cannot tell whether it is the same one.
    GLCUDA_ERROR_CHANGED = 24,
    /// The object belongs to another interop.
    GLCUDA_ERROR_FOREIGN_HANDLE = 25,
    /// The object is mapped, or at a ring's CUDA end.
    GLCUDA_ERROR_HELD_BY_CUDA = 26,
    /// The view's object has been handed back.
    GLCUDA_ERROR_STALE_VIEW = 27,
    /// The call does not suit this kind of object.
    GLCUDA_ERROR_WRONG_KIND = 28,
    /// The object was handed over read-only.
    GLCUDA_ERROR_NOT_WRITABLE = 29,
    /// The stream belongs to another CUDA context.
    GLCUDA_ERROR_FOREIGN_STREAM = 30,
    /// The stream is capturing a CUDA graph.
    GLCUDA_ERROR_CAPTURING = 31,
    /// A CUDA graph cannot capture a copy of a Registered object.
    GLCUDA_ERROR_NOT_CAPTURABLE = 32,
    /// CUDA sees no such level of the image.
    GLCUDA_ERROR_NO_SUCH_LEVEL = 33,
    /// An index, a range or a region does not fit.
    GLCUDA_ERROR_OUT_OF_BOUNDS = 34,
    /// The sampler does not suit the image.
    GLCUDA_ERROR_INVALID_SAMPLER = 35,
    /// A ring has too few slots, or the call is out of turn.
    GLCUDA_ERROR_INVALID_RING = 36,
    /// The other end is gone, and has left no frame.
    GLCUDA_ERROR_DISCONNECTED = 37,
    /// The call would wait for the other end, which is on the same thread.
    GLCUDA_ERROR_WOULD_DEADLOCK = 38,
    /// The GPU or the host has no room.
    GLCUDA_ERROR_OUT_OF_MEMORY = 39,
    /// A kernel has faulted. Every later call gives this too.
    GLCUDA_ERROR_KERNEL_FAULT = 40,
    /// The CUDA context was reset. Every later call gives this too.
    GLCUDA_ERROR_CUDA_RESET = 41,
    /// The process is exiting.
    GLCUDA_ERROR_SHUTTING_DOWN = 42,
    /// Any other failure of CUDA.
    GLCUDA_ERROR_CUDA = 43,
    /// Any other failure of GL.
    GLCUDA_ERROR_GL = 44,
    /// A failure of Vulkan, the loader or the operating system.
    GLCUDA_ERROR_SYSTEM = 45,
    /// The tensor does not suit the picture.
    GLCUDA_ERROR_INVALID_TENSOR = 46,
    /// The conversion does not suit the picture or the tensor.
    GLCUDA_ERROR_INVALID_CONVERSION = 47,
    /// No slot or frame came in time. The call can be repeated.
    GLCUDA_TIMEOUT = 1000,
    /// A pointer or a handle is null.
    GLCUDA_ERROR_NULL_POINTER = 1001,
    /// An enum, a size or a combination of options has no meaning.
    GLCUDA_ERROR_INVALID_ARGUMENT = 1002,
    /// A handle has been destroyed, is of another type, or is not yours to destroy.
    GLCUDA_ERROR_INVALID_HANDLE = 1003,
    /// Another thread is in a call on the same handle, or the call was made from a callback.
    GLCUDA_ERROR_BUSY = 1004,
    /// A bug in gl-cuda. Please report it, with the message.
    GLCUDA_ERROR_INTERNAL = 1005,
}

impl From<ErrorKind> for glcuda_status {
    fn from(kind: ErrorKind) -> Self {
        Self::from_repr(kind as usize).unwrap_or(Self::GLCUDA_ERROR_INTERNAL)
    }
}

/// The status's name, such as "GLCUDA_ERROR_WRONG_THREAD". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_status_name(status: MaybeUninit<glcuda_status>) -> *const c_char {
    let known = glcuda_status::from_repr(crate::arguments::number_of(status) as usize);
    known.map_or("unknown status\0", <&str>::from).as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_error_has_a_status_of_its_name() {
        for &kind in ErrorKind::ALL {
            let status = format!("{:?}", glcuda_status::from(kind)).replace('_', "");
            assert_eq!(status, format!("GLCUDAERROR{kind:?}").to_uppercase());
        }
    }
}
