//! Plain values that every other layer speaks in. Nothing here calls a driver.

mod access;
mod deadline;
mod element_type;
mod error;
mod error_kind;
pub mod format;
mod life;
mod object;
mod os_handle;
mod region;
mod shape;
mod slab;
pub mod target;
mod tensor;
mod thread;
mod transport;

pub use access::AccessMode;
pub(crate) use access::{Toward, Transfer};
pub(crate) use deadline::{Deadline, POLL_PERIOD};
pub(crate) use element_type::check_element_type;
pub(crate) use error::log_failure;
pub use error::{Error, Result};
pub use error_kind::ErrorKind;
pub use format::Format;
pub(crate) use life::{
    Life, RESCUE_TIME, is_any_gl_stuck, is_exiting, unless_exiting, watch_for_exit,
};
pub use object::{GlName, ObjectId, ObjectInfo, ObjectState};
pub(crate) use os_handle::{OsHandle, RawOsHandle};
pub(crate) use region::zeroed_vec;
pub use region::{Layout, Region};
pub use shape::Extent;
pub(crate) use shape::{BufferShape, Element, ImageShape, Legacy, Shape, StoredAs};
pub(crate) use slab::Slab;
pub use target::Target;
pub(crate) use tensor::{Axes, Scaling, Tone};
pub use tensor::{Conversion, ElementType, RawTensor, TensorElement, TensorLayout, TensorShape};
pub(crate) use thread::{Thread, ThreadBound, drop_returned_values};
pub use transport::Transport;

/// Keeps other crates from implementing our public traits.
pub trait Sealed {}
