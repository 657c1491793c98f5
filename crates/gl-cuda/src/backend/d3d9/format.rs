//! The Direct3D 9 formats that CUDA takes. A texel has its channels in the order of memory, so
//! `A8R8G8B8` is `[blue, green, red, alpha]`.

use crate::types::format as gl;
use crate::{
    types::format::FormatType,
    types::{Format, Sealed},
};
use windows::Win32::Graphics::Direct3D9::*;

/// A Direct3D format as a type: one of this module's markers, or [`AnyFormat`].
pub trait D3dFormat: Sealed + 'static {
    /// The format of gl-cuda's own table that has the same texels. Views are typed by it.
    type Layout: FormatType;
    /// The format that a resource must have, or `None` if any will do.
    const FORMAT: Option<D3DFORMAT>;
}

/// Accepts any of the formats. Its views count in bytes.
#[derive(Debug, Clone, Copy)]
pub struct AnyFormat;

impl Sealed for AnyFormat {}

impl D3dFormat for AnyFormat {
    type Layout = Format;
    const FORMAT: Option<D3DFORMAT> = None;
}

macro_rules! formats {
    ($($name:ident: $constant:ident, $layout:ident;)*) => {
        /// Every format, with its name and its layout.
        pub const ALL: &[(D3DFORMAT, &str, Format)] = &[$(($constant, stringify!($name), Format::$layout)),*];

        $(
            #[doc = concat!("`", stringify!($constant), "`, with the texels of [`", stringify!($layout), "`](crate::format::", stringify!($layout), ").")]
            #[derive(Debug, Clone, Copy)]
            pub struct $name;

            impl Sealed for $name {}

            impl D3dFormat for $name {
                type Layout = gl::$layout;
                const FORMAT: Option<D3DFORMAT> = Some($constant);
            }
        )*
    };
}

formats! {
    L8: D3DFMT_L8, R8;
    L16: D3DFMT_L16, R16;
    A8: D3DFMT_A8, R8;
    A8L8: D3DFMT_A8L8, Rg8;
    A8R8G8B8: D3DFMT_A8R8G8B8, Rgba8;
    X8R8G8B8: D3DFMT_X8R8G8B8, Rgb8;
    A8B8G8R8: D3DFMT_A8B8G8R8, Rgba8;
    G16R16: D3DFMT_G16R16, Rg16;
    Q8W8V8U8: D3DFMT_Q8W8V8U8, Rgba8Snorm;
    V16U16: D3DFMT_V16U16, Rg16Snorm;
    A16B16G16R16: D3DFMT_A16B16G16R16, Rgba16;
    R16F: D3DFMT_R16F, R16F;
    G16R16F: D3DFMT_G16R16F, Rg16F;
    A16B16G16R16F: D3DFMT_A16B16G16R16F, Rgba16F;
    R32F: D3DFMT_R32F, R32F;
    G32R32F: D3DFMT_G32R32F, Rg32F;
    A32B32G32R32F: D3DFMT_A32B32G32R32F, Rgba32F;
}

pub(crate) fn name(format: D3DFORMAT) -> String {
    match ALL.iter().find(|&&(known, ..)| known == format) {
        Some(&(_, name, _)) => name.into(),
        None if format == D3DFMT_INDEX16 => "INDEX16".into(),
        None if format == D3DFMT_INDEX32 => "INDEX32".into(),
        None => format!("D3DFORMAT {}", format.0),
    }
}
