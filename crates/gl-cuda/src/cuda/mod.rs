//! Thin owners of CUDA driver objects. They hold no policy, and call nothing above them.
//!
//! Every function here expects its [`Context`] to be current, except `Drop`, which sees to that.

/// Calls a driver function, and turns its code into our error.
macro_rules! cu {
    ($context:expr, $function:ident($($argument:expr),*)) => {
        $context.check(stringify!($function), ($context.driver.functions.$function)($($argument),*))
    };
}

/// As `cu!`, for a function that allocates, frees, waits or polls. CUDA would refuse those, and
/// spoil the graph, while another thread captures one in the global mode.
macro_rules! cu_beside_captures {
    ($context:expr, $function:ident($($argument:expr),*)) => {{
        let _relaxed = $context.relax_capture_mode();
        cu!($context, $function($($argument),*))
    }};
}

mod array;
mod context;
pub(crate) mod convert;
mod copy;
mod current;
mod driver;
mod event;
mod external;
mod functions;
mod graph;
mod graphics;
mod memory;
mod orphans;
mod sampler;
mod stream;

pub(crate) use array::{Array, MipmappedArray, ObjectKind, Pyramid, TextureSource};
pub(crate) use context::{Context, ContextSource};
pub(crate) use copy::{CopyEnd, copy_box, copy_bytes};
pub(crate) use current::Current;
pub use driver::CudaDevice;
pub(crate) use driver::Driver;
pub(crate) use event::Event;
pub(crate) use external::{ExternalMemory, ExternalSemaphore};
pub(crate) use graphics::{Resource, ResourceList};
pub(crate) use memory::{DeviceMemory, PinnedMemory};
pub(crate) use orphans::OrphanCollector;
pub use sampler::{AddressMode, Filter, Sampler};
pub use stream::UserStream;
pub(crate) use stream::{OwnedStream, Stream, StreamIdentity};

/// A driver handle. The driver lets any thread use one.
#[repr(transparent)]
struct Raw<T>(*mut T);

impl<T> PartialEq for Raw<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Raw<T> {}

impl<T> Clone for Raw<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Raw<T> {}

// SAFETY: we never dereference a handle, and the driver's functions are thread-safe.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Raw<T> {}

impl<T> Raw<T> {
    const NULL: Self = Self(std::ptr::null_mut());
}
