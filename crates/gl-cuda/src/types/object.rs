//! How objects are named in errors, and how the registry lists them.

use super::{Extent, Format, Target, Transport};
use std::fmt;

/// The name of a GL object, as `glGenTextures` and its kin give it.
///
/// It is the `.0` of any glow version's `NativeTexture`, `NativeBuffer` or `NativeRenderbuffer`.
pub type GlName = std::num::NonZeroU32;

/// Names an object in errors and in the registry's listing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ObjectId {
    /// A GL buffer.
    Buffer(GlName),
    /// A GL texture.
    Texture(GlName),
    /// A GL renderbuffer.
    Renderbuffer(GlName),
    /// A GL framebuffer, or the window's for `None`.
    Framebuffer(Option<GlName>),
    /// A Direct3D 9 resource, by the address of its interface.
    Direct3d9(usize),
}

impl ObjectId {
    pub(crate) fn gl_name(self) -> Option<GlName> {
        match self {
            Self::Buffer(name) | Self::Texture(name) | Self::Renderbuffer(name) => Some(name),
            Self::Framebuffer(name) => name,
            Self::Direct3d9(_) => None,
        }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(name) => write!(f, "buffer {name}"),
            Self::Texture(name) => write!(f, "texture {name}"),
            Self::Renderbuffer(name) => write!(f, "renderbuffer {name}"),
            Self::Framebuffer(Some(name)) => write!(f, "framebuffer {name}"),
            Self::Framebuffer(None) => write!(f, "the window's framebuffer"),
            Self::Direct3d9(address) => write!(f, "Direct3D resource {address:#x}"),
        }
    }
}

/// Who may use an object now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ObjectState {
    /// OpenGL, or Direct3D.
    Graphics,
    /// CUDA, through a mapping or a ring.
    Cuda,
    /// Nobody: its handle was dropped, and it goes at the next call that can release it.
    Dropped,
}

/// One line of [`Interop::registry`](crate::Interop::registry).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ObjectInfo {
    /// Its kind and name.
    pub id: ObjectId,
    /// Its KHR_debug label, or else the one that it was created with.
    pub label: String,
    /// An image's target. A renderbuffer's is `Tex2d`.
    pub target: Option<Target>,
    /// An image's or a pixel buffer's format.
    pub format: Option<Format>,
    /// An image's or a pixel buffer's size.
    pub size: Option<Extent>,
    /// The bytes that CUDA sees, in all levels.
    pub bytes: usize,
    /// How it reaches CUDA.
    pub transport: Transport,
    /// Who may use it now.
    pub state: ObjectState,
    /// How often it was handed to CUDA.
    pub hand_overs: u64,
}

impl fmt::Display for ObjectInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, label, bytes, transport, state, hand_overs, .. } = self;
        if label.is_empty() {
            write!(f, "{id}: ")?;
        } else {
            write!(f, "{id} {label:?}: ")?;
        }
        if let Some((format, size)) = self.format.zip(self.size) {
            write!(f, "{format} {size}, ")?;
        }
        let state = match (state, id) {
            (ObjectState::Graphics, ObjectId::Direct3d9(_)) => "held by Direct3D",
            (ObjectState::Graphics, _) => "held by GL",
            (ObjectState::Cuda, _) => "held by CUDA",
            (ObjectState::Dropped, _) => "dropped",
        };
        write!(f, "{bytes} bytes, {transport}, {state}, hand-overs: {hand_overs}")
    }
}
