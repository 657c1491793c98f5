//! The one table of texel formats. Types, checks, docs and tests all come from it.
//!
//! Each format is a marker type, for handles whose format is known at compile time, and a variant
//! of [`Format`], for handles whose format is known only at run time.

use super::Sealed;
use ash::vk;
use bytemuck::Pod;
use half::f16;
use std::fmt;

/// A format as a type: a marker such as [`Rgba8`], or [`Format`] itself.
pub trait FormatType: Sealed + Copy + Into<Format> + Send + Sync + 'static {
    /// One texel as CUDA sees it. For [`Format`] it is a byte, of which a texel has several.
    type Texel: Pod;
    /// The format that a handle must have, or `None` if any will do.
    const FORMAT: Option<Format>;
}

impl Sealed for Format {}

impl FormatType for Format {
    type Texel = u8;
    const FORMAT: Option<Format> = None;
}

/// What a texel's bits mean to GL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Unorm,
    Srgb,
    Snorm,
    Float,
    Uint,
    Sint,
    Depth,
    Stencil,
}

/// One channel as CUDA sees it. A packed format has a single `U32` channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Channel {
    U8,
    U16,
    U32,
    I8,
    I16,
    I32,
    F16,
    F32,
}

impl Channel {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }
}

/// A row of the table.
pub(crate) struct Row {
    pub gl: u32,
    /// The format and type under which GL packs the bytes that CUDA sees.
    pub pack: (u32, u32),
    pub vulkan: vk::Format,
    pub class: Class,
    pub channel: Channel,
    texel_bytes: usize,
    texel_type: &'static str,
    gl_name: &'static str,
    flags: u8,
}

/// The driver registers it.
const REGISTERS: u8 = 1;
/// GLSL can bind it as an image.
const IMAGE: u8 = 2;
/// GL has three channels where CUDA sees four.
const PADDED: u8 = 4;
/// GL stores other bits than CUDA is to see, so the two cannot share its memory.
const CONVERTED: u8 = 8;
/// GL has a stencil value beside each depth. CUDA does not see it.
const STENCIL: u8 = 16;
const PLAIN: u8 = REGISTERS | IMAGE;
const RGB: u8 = REGISTERS | PADDED;

macro_rules! formats {
    ($($name:ident: $gl:ident, $format:ident, $type:ident, $vulkan:ident,
       $class:ident, $channel:ident, $texel:ty, $flags:expr;)*) => {
        /// A format known at run time. As a handle's type parameter, it accepts any format.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {$(
            #[doc = concat!("`GL_", stringify!($gl), "`")]
            $name,
        )*}

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub(crate) fn row(self) -> &'static Row {
                match self {$(
                    Self::$name => &Row {
                        gl: glow::$gl,
                        pack: (glow::$format, glow::$type),
                        vulkan: vk::Format::$vulkan,
                        class: Class::$class,
                        channel: Channel::$channel,
                        texel_bytes: const { size_of::<$texel>() },
                        texel_type: stringify!($texel),
                        gl_name: stringify!($gl),
                        flags: $flags,
                    },
                )*}
            }

            /// The format with this sized GL internal format, if there is one.
            pub fn from_gl(internal_format: u32) -> Option<Self> {
                match internal_format {
                    $(glow::$gl => Some(Self::$name),)*
                    _ => None,
                }
            }
        }

        $(
            #[doc = concat!("`GL_", stringify!($gl), "`, with texels of `", stringify!($texel), "`.")]
            #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
            pub struct $name;

            impl Sealed for $name {}

            impl FormatType for $name {
                type Texel = $texel;
                const FORMAT: Option<Format> = Some(Format::$name);
            }

            impl From<$name> for Format {
                fn from(_: $name) -> Self {
                    Self::$name
                }
            }
        )*
    };
}

// Type: GL internal format, pack format, pack type, Vulkan format, class, channel, texel, flags.
formats! {
    R8: R8, RED, UNSIGNED_BYTE, R8_UNORM, Unorm, U8, u8, PLAIN;
    Rg8: RG8, RG, UNSIGNED_BYTE, R8G8_UNORM, Unorm, U8, [u8; 2], PLAIN;
    Rgb8: RGB8, RGBA, UNSIGNED_BYTE, R8G8B8A8_UNORM, Unorm, U8, [u8; 4], RGB;
    Rgba8: RGBA8, RGBA, UNSIGNED_BYTE, R8G8B8A8_UNORM, Unorm, U8, [u8; 4], PLAIN;
    R16: R16, RED, UNSIGNED_SHORT, R16_UNORM, Unorm, U16, u16, PLAIN;
    Rg16: RG16, RG, UNSIGNED_SHORT, R16G16_UNORM, Unorm, U16, [u16; 2], PLAIN;
    Rgb16: RGB16, RGBA, UNSIGNED_SHORT, R16G16B16A16_UNORM, Unorm, U16, [u16; 4], RGB;
    Rgba16: RGBA16, RGBA, UNSIGNED_SHORT, R16G16B16A16_UNORM, Unorm, U16, [u16; 4], PLAIN;
    R16F: R16F, RED, HALF_FLOAT, R16_SFLOAT, Float, F16, f16, PLAIN;
    Rg16F: RG16F, RG, HALF_FLOAT, R16G16_SFLOAT, Float, F16, [f16; 2], PLAIN;
    Rgba16F: RGBA16F, RGBA, HALF_FLOAT, R16G16B16A16_SFLOAT, Float, F16, [f16; 4], PLAIN;
    R32F: R32F, RED, FLOAT, R32_SFLOAT, Float, F32, f32, PLAIN;
    Rg32F: RG32F, RG, FLOAT, R32G32_SFLOAT, Float, F32, [f32; 2], PLAIN;
    Rgb32F: RGB32F, RGBA, FLOAT, R32G32B32A32_SFLOAT, Float, F32, [f32; 4], RGB;
    Rgba32F: RGBA32F, RGBA, FLOAT, R32G32B32A32_SFLOAT, Float, F32, [f32; 4], PLAIN;
    R8Ui: R8UI, RED_INTEGER, UNSIGNED_BYTE, R8_UINT, Uint, U8, u8, PLAIN;
    Rg8Ui: RG8UI, RG_INTEGER, UNSIGNED_BYTE, R8G8_UINT, Uint, U8, [u8; 2], PLAIN;
    Rgb8Ui: RGB8UI, RGBA_INTEGER, UNSIGNED_BYTE, R8G8B8A8_UINT, Uint, U8, [u8; 4], RGB;
    Rgba8Ui: RGBA8UI, RGBA_INTEGER, UNSIGNED_BYTE, R8G8B8A8_UINT, Uint, U8, [u8; 4], PLAIN;
    R16Ui: R16UI, RED_INTEGER, UNSIGNED_SHORT, R16_UINT, Uint, U16, u16, PLAIN;
    Rg16Ui: RG16UI, RG_INTEGER, UNSIGNED_SHORT, R16G16_UINT, Uint, U16, [u16; 2], PLAIN;
    Rgb16Ui: RGB16UI, RGBA_INTEGER, UNSIGNED_SHORT, R16G16B16A16_UINT, Uint, U16, [u16; 4], RGB;
    Rgba16Ui: RGBA16UI, RGBA_INTEGER, UNSIGNED_SHORT, R16G16B16A16_UINT, Uint, U16, [u16; 4], PLAIN;
    R32Ui: R32UI, RED_INTEGER, UNSIGNED_INT, R32_UINT, Uint, U32, u32, PLAIN;
    Rg32Ui: RG32UI, RG_INTEGER, UNSIGNED_INT, R32G32_UINT, Uint, U32, [u32; 2], PLAIN;
    Rgb32Ui: RGB32UI, RGBA_INTEGER, UNSIGNED_INT, R32G32B32A32_UINT, Uint, U32, [u32; 4], RGB;
    Rgba32Ui: RGBA32UI, RGBA_INTEGER, UNSIGNED_INT, R32G32B32A32_UINT, Uint, U32, [u32; 4], PLAIN;
    R8I: R8I, RED_INTEGER, BYTE, R8_SINT, Sint, I8, i8, PLAIN;
    Rg8I: RG8I, RG_INTEGER, BYTE, R8G8_SINT, Sint, I8, [i8; 2], PLAIN;
    Rgb8I: RGB8I, RGBA_INTEGER, BYTE, R8G8B8A8_SINT, Sint, I8, [i8; 4], RGB;
    Rgba8I: RGBA8I, RGBA_INTEGER, BYTE, R8G8B8A8_SINT, Sint, I8, [i8; 4], PLAIN;
    R16I: R16I, RED_INTEGER, SHORT, R16_SINT, Sint, I16, i16, PLAIN;
    Rg16I: RG16I, RG_INTEGER, SHORT, R16G16_SINT, Sint, I16, [i16; 2], PLAIN;
    Rgb16I: RGB16I, RGBA_INTEGER, SHORT, R16G16B16A16_SINT, Sint, I16, [i16; 4], RGB;
    Rgba16I: RGBA16I, RGBA_INTEGER, SHORT, R16G16B16A16_SINT, Sint, I16, [i16; 4], PLAIN;
    R32I: R32I, RED_INTEGER, INT, R32_SINT, Sint, I32, i32, PLAIN;
    Rg32I: RG32I, RG_INTEGER, INT, R32G32_SINT, Sint, I32, [i32; 2], PLAIN;
    Rgb32I: RGB32I, RGBA_INTEGER, INT, R32G32B32A32_SINT, Sint, I32, [i32; 4], RGB;
    Rgba32I: RGBA32I, RGBA_INTEGER, INT, R32G32B32A32_SINT, Sint, I32, [i32; 4], PLAIN;
    R8Snorm: R8_SNORM, RED, BYTE, R8_SNORM, Snorm, I8, i8, IMAGE;
    Rg8Snorm: RG8_SNORM, RG, BYTE, R8G8_SNORM, Snorm, I8, [i8; 2], IMAGE;
    Rgba8Snorm: RGBA8_SNORM, RGBA, BYTE, R8G8B8A8_SNORM, Snorm, I8, [i8; 4], IMAGE;
    R16Snorm: R16_SNORM, RED, SHORT, R16_SNORM, Snorm, I16, i16, IMAGE;
    Rg16Snorm: RG16_SNORM, RG, SHORT, R16G16_SNORM, Snorm, I16, [i16; 2], IMAGE;
    Rgba16Snorm: RGBA16_SNORM, RGBA, SHORT, R16G16B16A16_SNORM, Snorm, I16, [i16; 4], IMAGE;
    Srgb8: SRGB8, RGBA, UNSIGNED_BYTE, R8G8B8A8_SRGB, Srgb, U8, [u8; 4], RGB;
    Srgb8Alpha8: SRGB8_ALPHA8, RGBA, UNSIGNED_BYTE, R8G8B8A8_SRGB, Srgb, U8, [u8; 4], REGISTERS;
    Rgba4: RGBA4, RGBA, UNSIGNED_BYTE, R8G8B8A8_UNORM, Unorm, U8, [u8; 4], REGISTERS;
    Rgb10A2: RGB10_A2, RGBA, UNSIGNED_INT_2_10_10_10_REV, A2B10G10R10_UNORM_PACK32, Unorm, U32, u32, IMAGE;
    Rgb10A2Ui: RGB10_A2UI, RGBA_INTEGER, UNSIGNED_INT_2_10_10_10_REV, A2B10G10R10_UINT_PACK32, Uint, U32, u32, IMAGE;
    R11G11B10F: R11F_G11F_B10F, RGB, UNSIGNED_INT_10F_11F_11F_REV, B10G11R11_UFLOAT_PACK32, Float, U32, u32, IMAGE;
    Depth16: DEPTH_COMPONENT16, DEPTH_COMPONENT, UNSIGNED_SHORT, D16_UNORM, Depth, U16, u16, 0;
    Depth32F: DEPTH_COMPONENT32F, DEPTH_COMPONENT, FLOAT, D32_SFLOAT, Depth, F32, f32, 0;
    Stencil8: STENCIL_INDEX8, STENCIL_INDEX, UNSIGNED_BYTE, S8_UINT, Stencil, U8, u8, REGISTERS;
    Depth24: DEPTH_COMPONENT24, DEPTH_COMPONENT, FLOAT, UNDEFINED, Depth, F32, f32, CONVERTED;
    Depth24Stencil8: DEPTH24_STENCIL8, DEPTH_COMPONENT, FLOAT, UNDEFINED, Depth, F32, f32, CONVERTED | STENCIL;
    Depth32FStencil8: DEPTH32F_STENCIL8, DEPTH_COMPONENT, FLOAT, UNDEFINED, Depth, F32, f32, CONVERTED | STENCIL;
    Rgb16F: RGB16F, RGBA, HALF_FLOAT, UNDEFINED, Float, F16, [f16; 4], CONVERTED | PADDED;
}

impl Format {
    /// The sized GL internal format.
    pub fn gl_internal_format(self) -> u32 {
        self.row().gl
    }

    /// The `format` and `type` with which `glTexSubImage*` takes texels as CUDA sees them.
    pub fn gl_format_and_type(self) -> (u32, u32) {
        self.row().pack
    }

    /// The size of a texel as CUDA sees it.
    pub fn texel_bytes(self) -> usize {
        self.row().texel_bytes
    }

    /// The Rust type of a texel, such as `[u8; 4]`.
    pub fn texel_type(self) -> &'static str {
        self.row().texel_type
    }

    /// The number of channels that CUDA sees: 1, 2 or 4.
    pub fn channels(self) -> usize {
        self.texel_bytes() / self.row().channel.bytes()
    }

    /// Whether an existing GL image of this format can be adopted. That is so for every format.
    pub fn is_adoptable(self) -> bool {
        true
    }

    /// Whether CUDA sees a fourth channel that GL does not have. Its value is unspecified.
    pub fn is_padded(self) -> bool {
        self.row().flags & PADDED != 0
    }

    pub(crate) fn is_glsl_image(self) -> bool {
        self.row().flags & IMAGE != 0
    }

    pub(crate) fn is_registrable(self) -> bool {
        self.row().flags & REGISTERS != 0
    }

    pub(crate) fn is_converted(self) -> bool {
        self.row().flags & CONVERTED != 0
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.row().class, Class::Uint | Class::Sint | Class::Stencil)
    }

    /// Whether its channels are packed into one integer.
    pub(crate) fn is_packed(self) -> bool {
        self.row().channel == Channel::U32 && self.row().pack.1 != glow::UNSIGNED_INT
    }

    /// Whether its texels become those of `other` with no conversion but a sampler's own.
    pub(crate) fn copies_as(self, other: Self) -> bool {
        let is_depth_as_float =
            self.row().class == Class::Depth && other.row().pack == Self::Depth32F.row().pack;
        self.row().pack == other.row().pack || is_depth_as_float
    }

    pub(crate) fn is_24_bit(self) -> bool {
        matches!(self, Self::Depth24 | Self::Depth24Stencil8)
    }

    pub(crate) fn has_stencil(self) -> bool {
        self.row().class == Class::Stencil || self.row().flags & STENCIL != 0
    }

    /// The format with these channels, if there is one that is neither padded nor packed.
    pub(crate) fn with_channels(class: Class, channel_bytes: usize, count: usize) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| {
            let row = format.row();
            let is_same = row.class == class && row.channel.bytes() == channel_bytes;
            is_same && format.channels() == count && format.is_glsl_image()
        })
    }

    /// The format of a twin: CUDA sees the same texels, every transport takes it, and a shader can
    /// write it.
    pub(crate) fn of_twin(self) -> Self {
        let channel = self.row().channel;
        let class = match channel {
            Channel::F16 | Channel::F32 => Class::Float,
            Channel::I8 | Channel::I16 | Channel::I32 => Class::Sint,
            Channel::U8 | Channel::U16 if !self.is_integer() => Class::Unorm,
            Channel::U8 | Channel::U16 | Channel::U32 => Class::Uint,
        };
        Self::with_channels(class, channel.bytes(), self.channels())
            .expect("the table has each kind of channel once, twice and four times")
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.row().gl_name)
    }
}

/// The format of a [`VideoFrame`](crate::VideoFrame): 4:2:0, with a plane of luma, and a plane of
/// interleaved Cb and Cr at half the size.
pub trait VideoFormat: Sealed + Copy + 'static {
    /// The luma texture's format.
    type Luma: FormatType + Default;
    /// The chroma texture's format.
    type Chroma: FormatType + Default;
}

/// Video with 8 bits a sample, in an `R8` and an `Rg8` texture.
#[derive(Debug, Clone, Copy)]
pub struct Nv12;

/// Video with 10 bits a sample, in the high bits of an `R16` and an `Rg16` texture. P016
/// has the same layout.
#[derive(Debug, Clone, Copy)]
pub struct P010;

impl Sealed for Nv12 {}
impl Sealed for P010 {}

impl VideoFormat for Nv12 {
    type Luma = R8;
    type Chroma = Rg8;
}

impl VideoFormat for P010 {
    type Luma = R16;
    type Chroma = Rg16;
}
