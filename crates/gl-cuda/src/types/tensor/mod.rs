//! How a tensor is described, and what a conversion between it and a picture is to do.

mod conversion;
mod shape;

pub use conversion::Conversion;
pub(crate) use conversion::{Scaling, Tone};
pub(crate) use shape::Axes;
pub use shape::{TensorLayout, TensorShape};

use super::Sealed;
use half::{bf16, f16};
use std::fmt;

/// A Rust type that a tensor's elements can have.
pub trait TensorElement: Sealed {
    /// The same type as a value.
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($name:ident: $type:ident,)*) => {
        /// The type of a tensor's elements. `U32` and `I32` are for integer formats only.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {$(
            #[doc = concat!("`", stringify!($type), "`")]
            $name,
        )*}

        impl ElementType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The size of an element.
            pub fn bytes(self) -> usize {
                match self {$(Self::$name => size_of::<$type>(),)*}
            }

            pub(crate) fn name(self) -> &'static str {
                match self {$(Self::$name => stringify!($type),)*}
            }
        }

        $(
            impl Sealed for $type {}

            impl TensorElement for $type {
                const TYPE: ElementType = ElementType::$name;
            }
        )*
    };
}

elements! {
    U8: u8,
    U16: u16,
    U32: u32,
    I32: i32,
    F16: f16,
    Bf16: bf16,
    F32: f32,
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A tensor in device memory that another library owns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RawTensor {
    pub(crate) address: u64,
    pub(crate) element: ElementType,
    pub(crate) shape: TensorShape,
}

impl RawTensor {
    /// `address` is that of the first element, unless the shape has an [offset](TensorShape::offset).
    pub fn new(address: u64, element: ElementType, shape: impl Into<TensorShape>) -> Self {
        Self { address, element, shape: shape.into() }
    }
}

/// A number for each axis or channel. A longer list keeps its count, so that it can be refused later.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct UpToFour<T> {
    values: [T; 4],
    count: usize,
}

impl<T: Copy + Default> UpToFour<T> {
    fn new(given: &[T]) -> Self {
        let values = std::array::from_fn(|index| given.get(index).copied().unwrap_or_default());
        Self { values, count: given.len() }
    }

    fn list(&self) -> &[T] {
        &self.values[..self.count.min(self.values.len())]
    }
}
