//! Which element types device memory may have, when it is copied to or from an image.

use super::{Error, Format, Result, format::Channel};
use bytemuck::Pod;
use half::{bf16, f16};
use std::any::{TypeId, type_name};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unsigned,
    Signed,
    Float,
    /// `bf16`, which no format holds.
    BrainFloat,
}

/// A number, or an array of up to four.
#[derive(Clone, Copy)]
struct Numbers {
    kind: Kind,
    bytes_each: usize,
    count: usize,
}

impl Numbers {
    /// `None` for any other type, such as a structure of the user's.
    fn of<T: 'static>() -> Option<Self> {
        /// `Some` if `T` is `N`, or an array of up to four of them.
        fn made_of<T: 'static, N: 'static>(kind: Kind) -> Option<Numbers> {
            let arrays = [
                TypeId::of::<N>(),
                TypeId::of::<[N; 1]>(),
                TypeId::of::<[N; 2]>(),
                TypeId::of::<[N; 3]>(),
                TypeId::of::<[N; 4]>(),
            ];
            let bytes_each = size_of::<N>();
            let numbers = Numbers { kind, bytes_each, count: size_of::<T>() / bytes_each };
            arrays.contains(&TypeId::of::<T>()).then_some(numbers)
        }
        macro_rules! first_of {
            ($($kind:ident: $($number:ty),*;)*) => {
                None$($(.or_else(|| made_of::<T, $number>(Kind::$kind)))*)*
            };
        }
        first_of! {
            Unsigned: u8, u16, u32, u64;
            Signed: i8, i16, i32, i64;
            Float: f16, f32, f64;
            BrainFloat: bf16;
        }
    }

    fn are_channels_of(self, format: Format) -> bool {
        let row = format.row();
        let kind = match row.channel {
            Channel::U8 | Channel::U16 | Channel::U32 => Kind::Unsigned,
            Channel::I8 | Channel::I16 | Channel::I32 => Kind::Signed,
            Channel::F16 | Channel::F32 => Kind::Float,
        };
        // Integer formats take either sign: labels and masks have the same bits in both.
        let has_kind = self.kind == kind || format.is_integer() && self.is_integer();
        let has_count = self.count == 1 || self.count == format.channels();
        has_kind && has_count && self.bytes_each == row.channel.bytes()
    }

    /// One integer for all channels, as in `0xAABBGGRR`.
    fn are_a_packed_texel_of(self, format: Format) -> bool {
        let is_whole_texel = self.count == 1 && self.bytes_each == format.texel_bytes();
        self.is_integer() && is_whole_texel && format.channels() > 1
    }

    fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Unsigned | Kind::Signed)
    }
}

/// A copy converts nothing, so `T` must be plain bytes, a channel, or a whole texel of `format`.
pub(crate) fn check_element_type<T: Pod>(format: Format) -> Result<()> {
    let fits = match Numbers::of::<T>() {
        _ if TypeId::of::<T>() == TypeId::of::<u8>() => true,
        Some(numbers) => numbers.are_channels_of(format) || numbers.are_a_packed_texel_of(format),
        None => size_of::<T>() == format.texel_bytes(),
    };
    if fits { Ok(()) } else { Err(Error::WrongElementType { element: type_name::<T>(), format }) }
}
