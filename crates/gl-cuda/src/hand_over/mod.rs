//! The one protocol by which objects go to CUDA and come back:
//!
//! ```text
//! GlHalf::give  ->  CudaHalf::begin  ->  the user's work  ->  CudaHalf::end  ->  GlHalf::take
//! ```
//!
//! A mapping runs the four steps back to back. A ring puts a queue after `give`, and another after
//! `end`. Nothing above this module knows the transports.

mod batch;
mod conversion;
mod cuda_half;
mod gl_half;
mod mapping;
mod tensors;
mod view;

pub(crate) use batch::Batch;
pub(crate) use cuda_half::{CudaHalf, Signal};
pub(crate) use gl_half::GlHalf;
pub(crate) use mapping::{GraphicsApi, Mapper, MappingState};
pub(crate) use view::{Linear, View};

/// Whether a step carries the objects' contents, as far as their access needs them. A ring carries
/// them only in its own direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Travel,
    Stay,
}

/// Where the CUDA half must be able to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    GlThread,
    /// Registered objects then go through mirrors.
    AnyThread,
}
