//! Texture targets, as marker types and as the run-time [`Target`].

use super::Sealed;
use std::fmt;

/// A target as a type: a marker such as [`Tex2d`], or [`Target`] itself.
pub trait TargetType: Sealed + Copy + Into<Target> + 'static {
    /// The target that a texture must have, or `None` if any will do.
    const TARGET: Option<Target>;
}

impl Sealed for Target {}

impl TargetType for Target {
    const TARGET: Option<Target> = None;
}

macro_rules! targets {
    ($($(#[$doc:meta])* $name:ident: $gl:ident;)*) => {
        /// A target known at run time. As a texture's type parameter, it accepts any target.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Target {$($(#[$doc])* $name,)*}

        impl Target {
            /// Every target.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The constant for `glBindTexture`.
            pub fn gl_target(self) -> u32 {
                match self {$(Self::$name => glow::$gl,)*}
            }
        }

        impl fmt::Display for Target {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {$(Self::$name => stringify!($gl),)*})
            }
        }

        $(
            $(#[$doc])*
            #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
            pub struct $name;

            impl Sealed for $name {}

            impl TargetType for $name {
                const TARGET: Option<Target> = Some(Target::$name);
            }

            impl From<$name> for Target {
                fn from(_: $name) -> Self {
                    Self::$name
                }
            }
        )*
    };
}

targets! {
    /// A 2D texture.
    Tex2d: TEXTURE_2D;
    /// A rectangle texture. It has one level.
    Rectangle: TEXTURE_RECTANGLE;
    /// A cube map. Its six faces are layers, in the order +X, −X, +Y, −Y, +Z, −Z.
    Cube: TEXTURE_CUBE_MAP;
    /// A 3D texture.
    Tex3d: TEXTURE_3D;
    /// An array of 2D layers.
    Tex2dArray: TEXTURE_2D_ARRAY;
    /// A 1D texture, of the size `[width, 1]`. CUDA sees a 2D image with one row.
    Tex1d: TEXTURE_1D;
}

impl Target {
    /// The target with this GL constant, if gl-cuda can take it.
    pub fn from_gl(target: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.gl_target() == target)
    }

    /// Whether GL's calls for it take a third coordinate.
    pub(crate) fn has_depth(self) -> bool {
        matches!(self, Self::Tex3d | Self::Tex2dArray)
    }

    /// Whether its levels can have more than one slice, layer or face.
    pub(crate) fn has_layers(self) -> bool {
        self.has_depth() || self == Self::Cube
    }
}
