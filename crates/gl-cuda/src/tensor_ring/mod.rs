//! A ring and a conversion behind a few calls: tensors to a texture, and framebuffers to tensors.
//!
//! These are the dynamic API's types. The typed API wraps them.

mod capture;
mod options;
mod presenter;
mod pusher;
mod reader;
mod spill;

pub use capture::{Capture, GrabSource, RenderTargets};
pub use options::{CaptureOptions, PresenterOptions};
pub use presenter::{PresentedFrame, Presenter};
pub use pusher::TensorPusher;
pub(crate) use reader::Attachment;
pub use reader::{CapturedInfo, TensorReader};
