//! Errors as plain numbers, for bindings.

use super::Error;

macro_rules! kinds {
    ($($name:ident = $number:literal,)*) => {
        /// Which variant an [`Error`] is, without its details. A kind keeps its number, `kind as
        /// u32`, in every release. None is 0, which a binding can use for success.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(u32)]
        pub enum ErrorKind {$(
            #[doc = concat!("See [`Error::", stringify!($name), "`].")]
            $name = $number,
        )*}

        impl ErrorKind {
            /// Every kind, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        impl Error {
            /// Which variant this is.
            pub fn kind(&self) -> ErrorKind {
                match self {$(Self::$name { .. } => ErrorKind::$name,)*}
            }
        }
    };
}

// A new kind goes at the end.
kinds! {
    NoDriver = 1,
    CudaUnavailable = 2,
    NoGlContext = 3,
    WrongGlContext = 4,
    WrongThread = 5,
    UnsupportedGl = 6,
    UnsupportedDirect3d = 7,
    Headless = 8,
    WrongDevice = 9,
    TransportUnavailable = 10,
    NoSuchObject = 11,
    NoStorage = 12,
    WrongTarget = 13,
    WrongFormat = 14,
    WrongSize = 15,
    WrongElementSize = 16,
    WrongElementType = 17,
    Misaligned = 18,
    UnsupportedElement = 19,
    Unsupported = 20,
    InvalidSize = 21,
    AlreadyAdopted = 22,
    Replaced = 23,
    Changed = 24,
    ForeignHandle = 25,
    HeldByCuda = 26,
    StaleView = 27,
    WrongKind = 28,
    NotWritable = 29,
    ForeignStream = 30,
    Capturing = 31,
    NotCapturable = 32,
    NoSuchLevel = 33,
    OutOfBounds = 34,
    InvalidSampler = 35,
    InvalidRing = 36,
    Disconnected = 37,
    WouldDeadlock = 38,
    OutOfMemory = 39,
    KernelFault = 40,
    CudaReset = 41,
    ShuttingDown = 42,
    Cuda = 43,
    Gl = 44,
    System = 45,
    InvalidTensor = 46,
    InvalidConversion = 47,
}
