//! Thin wrappers over OpenGL. Only this module knows how desktop GL, GLES and the window systems
//! differ.
//!
//! Two rules hold throughout. Callers have checked that a context is current, which is the
//! whole safety argument for a call that takes no pointer. And every function restores the state
//! that it changes, through the guards in `state`.

mod blit;
mod bytes;
mod claim;
mod conditional;
mod context;
mod copier;
mod current;
mod depth24;
mod depth_draw;
mod describe;
mod dispatch;
mod errors;
mod external;
mod functions;
mod image_units;
mod label;
mod object;
mod pixel_transfer;
mod pixels;
mod plane;
mod plane_format;
mod plane_query;
mod program;
mod region;
mod scratch;
mod shaders;
mod state;
mod texture_state;
mod touch;
mod witness;

pub(crate) use claim::NameClaim;
pub(crate) use context::Gl;
pub(crate) use copier::Copier;
pub(crate) use current::{ContextIdentity, WindowSystem};
pub(crate) use describe::GlStorage;
pub(crate) use external::{Barriers, External};
pub(crate) use object::{Fence, GlObject, Owned};
pub(crate) use pixels::Pixels;
pub(crate) use plane::Plane;
pub use region::{GlImage, GlRegion};
