//! Thin wrappers over OpenGL. Only this module knows how desktop GL, GLES and the window systems
//! differ.
//!
//! Two rules hold throughout. Callers have checked that the context is current, which is the
//! whole safety argument for a call that takes no pointer. And every function restores the state
//! that it changes, through the guards in `state`.

mod blit;
mod bytes;
mod claim;
mod compute;
mod conditional;
mod context;
mod current;
mod describe;
mod errors;
mod external;
mod functions;
mod label;
mod object;
mod pixel_transfer;
mod pixels;
mod plane;
mod plane_query;
mod program;
mod state;
mod touch;
mod witness;

pub(crate) use claim::NameClaim;
pub(crate) use context::Gl;
pub(crate) use current::{ContextHandle, ContextIdentity};
pub(crate) use describe::GlStorage;
pub(crate) use external::{Barriers, External};
pub(crate) use object::{Fence, GlObject, Owned};
pub(crate) use pixels::Pixels;
pub use plane::GlImage;
pub(crate) use plane::Plane;
