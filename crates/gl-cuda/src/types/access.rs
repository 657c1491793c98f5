//! What CUDA does with an object, and so which way its contents must travel.

/// What CUDA does with an object while it holds it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessMode {
    /// CUDA sees GL's contents, and GL sees CUDA's changes.
    #[default]
    ReadWrite,
    /// CUDA only reads it, so nothing has to travel back.
    ReadOnly,
    /// CUDA overwrites it whole, so nothing has to travel to CUDA. What it does not write is
    /// unspecified afterwards.
    WriteDiscard,
}

/// The way that a hand-over goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Toward {
    Cuda,
    Graphics,
}

impl AccessMode {
    /// Whether the object's contents must make this trip. Every transport asks here.
    pub(crate) fn travels(self, toward: Toward) -> bool {
        match toward {
            Toward::Cuda => self != Self::WriteDiscard,
            Toward::Graphics => self != Self::ReadOnly,
        }
    }
}

impl Toward {
    /// Puts the two ends of a copy in the order source, destination.
    pub fn order<T>(self, graphics_end: T, cuda_end: T) -> (T, T) {
        Transfer::from(self).order(graphics_end, cuda_end)
    }
}

/// The direction of a copy, as seen from the object: it is read, or it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Read,
    Write,
}

/// As seen from the graphics API's object.
impl From<Toward> for Transfer {
    fn from(toward: Toward) -> Self {
        match toward {
            Toward::Cuda => Self::Read,
            Toward::Graphics => Self::Write,
        }
    }
}

impl Transfer {
    /// Puts the two ends of a copy in the order source, destination.
    pub fn order<T>(self, object: T, other: T) -> (T, T) {
        match self {
            Self::Read => (object, other),
            Self::Write => (other, object),
        }
    }
}
