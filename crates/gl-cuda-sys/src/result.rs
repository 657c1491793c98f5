//! The driver's result code.

use std::fmt;

/// A result code. It is an open integer, so a code from a newer driver is no undefined behaviour.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
#[must_use]
pub struct CUresult(pub u32);

macro_rules! codes {
    ($($name:ident = $value:literal,)*) => {
        impl CUresult {
            $(
                #[doc = concat!("Code ", $value, ".")]
                pub const $name: Self = Self($value);
            )*

            /// The name without its `CUDA_` prefix, if this crate has a constant for the code.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    SUCCESS = 0,
    ERROR_INVALID_VALUE = 1,
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_NOT_INITIALIZED = 3,
    ERROR_DEINITIALIZED = 4,
    ERROR_STUB_LIBRARY = 34,
    ERROR_NO_DEVICE = 100,
    ERROR_INVALID_DEVICE = 101,
    ERROR_INVALID_CONTEXT = 201,
    ERROR_MAP_FAILED = 205,
    ERROR_UNMAP_FAILED = 206,
    ERROR_ALREADY_MAPPED = 208,
    ERROR_NOT_MAPPED = 211,
    ERROR_NOT_MAPPED_AS_ARRAY = 212,
    ERROR_NOT_MAPPED_AS_POINTER = 213,
    ERROR_ECC_UNCORRECTABLE = 214,
    ERROR_INVALID_GRAPHICS_CONTEXT = 219,
    ERROR_CONTAINED = 226,
    ERROR_OPERATING_SYSTEM = 304,
    ERROR_INVALID_HANDLE = 400,
    ERROR_ILLEGAL_STATE = 401,
    ERROR_NOT_FOUND = 500,
    ERROR_NOT_READY = 600,
    ERROR_ILLEGAL_ADDRESS = 700,
    ERROR_LAUNCH_TIMEOUT = 702,
    ERROR_CONTEXT_IS_DESTROYED = 709,
    ERROR_ASSERT = 710,
    ERROR_HARDWARE_STACK_ERROR = 714,
    ERROR_ILLEGAL_INSTRUCTION = 715,
    ERROR_MISALIGNED_ADDRESS = 716,
    ERROR_INVALID_ADDRESS_SPACE = 717,
    ERROR_INVALID_PC = 718,
    ERROR_LAUNCH_FAILED = 719,
    ERROR_TENSOR_MEMORY_LEAK = 721,
    ERROR_NOT_SUPPORTED = 801,
    ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    ERROR_MPS_CLIENT_TERMINATED = 810,
    ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    ERROR_EXTERNAL_DEVICE = 911,
    ERROR_UNKNOWN = 999,
}

impl CUresult {
    /// `Ok` for [`SUCCESS`](Self::SUCCESS).
    ///
    /// # Errors
    /// Any other code, as it is.
    pub fn result(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for CUresult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "CUDA_{name} ({})", self.0),
            None => write!(f, "CUDA error {}", self.0),
        }
    }
}

impl std::error::Error for CUresult {}
