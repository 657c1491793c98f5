//! How a texture object reads its image.

use crate::{
    types::format::{Channel, Class},
    types::{Error, ImageShape, Result, Target},
};
use cudarc::driver::sys::{self, CUaddress_mode::*, CUfilter_mode::*};

/// How texels, or levels, are blended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Filter {
    /// The nearest one.
    #[default]
    Nearest,
    /// A weighted mean of the neighbours.
    Linear,
}

/// What lies outside the image.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AddressMode {
    /// The texel at the edge.
    #[default]
    Clamp,
    /// The border colour.
    Border,
    /// The image again. It needs normalised coordinates.
    Wrap,
    /// The image, mirrored. It needs normalised coordinates.
    Mirror,
}

/// The settings of a texture object.
///
/// By default it reads the nearest texel of the base level, at coordinates in texels, clamped to
/// the edge. Values come as GLSL's `texture` gives them: normalised formats as floats, and sRGB
/// decoded. A packed format comes as one `unsigned`.
///
/// ```no_run
/// use gl_cuda::{AddressMode, Filter, ImageView, ReadOnly, Sampler, format::Rgba8};
/// # fn example(image: ImageView<Rgba8, ReadOnly>) -> gl_cuda::Result<()> {
/// // A kernel's `tex2D<float4>(tiles, 2.5f, 0.5f)` then blends the texels in the image's middle.
/// let sampler = Sampler::new().filter(Filter::Linear).normalized_coordinates().address(AddressMode::Wrap);
/// let tiles = image.texture(sampler)?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Sampler {
    filter: Filter,
    address: [AddressMode; 3],
    /// As bits, so that a NaN equals itself in the cache.
    border: [u32; 4],
    normalized: bool,
    raw: bool,
    level: Option<u32>,
    mipmaps: Option<Filter>,
}

impl Sampler {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the filter within a level.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Sets what lies outside, on every axis.
    pub fn address(self, address: AddressMode) -> Self {
        self.address_per_axis([address; 3])
    }

    /// Sets what lies outside, for x, y and z.
    pub fn address_per_axis(self, address: [AddressMode; 3]) -> Self {
        Self { address, ..self }
    }

    /// Sets the colour of [`AddressMode::Border`], which is otherwise zero.
    pub fn border_color(self, color: [f32; 4]) -> Self {
        Self { border: color.map(f32::to_bits), ..self }
    }

    /// Makes coordinates run from 0 to 1.
    pub fn normalized_coordinates(self) -> Self {
        Self { normalized: true, ..self }
    }

    /// Reads normalised and sRGB formats as the integers that are stored.
    pub fn raw_values(self) -> Self {
        Self { raw: true, ..self }
    }

    /// Reads this one level, by GL's number.
    pub fn level(self, level: u32) -> Self {
        Self { level: Some(level), mipmaps: None, ..self }
    }

    /// Reads all levels, for `tex2DLod` and its kin, where 0 is the base level. It implies
    /// normalised coordinates.
    pub fn mipmaps(self, between_levels: Filter) -> Self {
        Self { level: None, mipmaps: Some(between_levels), normalized: true, ..self }
    }

    pub(crate) fn single_level(&self, image: &ImageShape) -> Option<u32> {
        self.mipmaps.is_none().then(|| self.level.unwrap_or(image.base_level))
    }

    fn reads_integers(&self, image: &ImageShape) -> bool {
        match image.format.row().channel {
            Channel::F16 | Channel::F32 => false,
            Channel::U32 | Channel::I32 => true,
            _ => self.raw || image.format.is_integer(),
        }
    }

    /// Refuses what the driver would refuse with a bare code, or change in silence.
    pub(crate) fn check(&self, image: &ImageShape) -> Result<()> {
        if let Some(level) = self.single_level(image) {
            image.checked_level_size(level)?;
        }
        let blends = self.filter == Filter::Linear || self.mipmaps == Some(Filter::Linear);
        let repeats =
            self.address.iter().any(|mode| matches!(mode, AddressMode::Wrap | AddressMode::Mirror));
        let reason = if blends && self.reads_integers(image) {
            "integers cannot be filtered linearly; use Filter::Nearest"
        } else if repeats && !self.normalized {
            "Wrap and Mirror need normalized_coordinates()"
        } else {
            return Ok(());
        };
        Err(Error::InvalidSampler { reason })
    }

    pub(crate) fn describe(&self, image: &ImageShape) -> sys::CUDA_TEXTURE_DESC {
        let mode = |filter| match filter {
            Filter::Nearest => CU_TR_FILTER_MODE_POINT,
            Filter::Linear => CU_TR_FILTER_MODE_LINEAR,
        };
        let mut flags = 0;
        if self.reads_integers(image) {
            flags |= sys::CU_TRSF_READ_AS_INTEGER;
        }
        if self.normalized || image.target == Target::Cube {
            flags |= sys::CU_TRSF_NORMALIZED_COORDINATES;
        }
        if !self.raw && image.format.row().class == Class::Srgb {
            flags |= sys::CU_TRSF_SRGB;
        }
        sys::CUDA_TEXTURE_DESC {
            addressMode: self.address.map(|address| match address {
                AddressMode::Clamp => CU_TR_ADDRESS_MODE_CLAMP,
                AddressMode::Border => CU_TR_ADDRESS_MODE_BORDER,
                AddressMode::Wrap => CU_TR_ADDRESS_MODE_WRAP,
                AddressMode::Mirror => CU_TR_ADDRESS_MODE_MIRROR,
            }),
            filterMode: mode(self.filter),
            flags,
            maxAnisotropy: 1,
            mipmapFilterMode: mode(self.mipmaps.unwrap_or_default()),
            mipmapLevelBias: 0.0,
            minMipmapLevelClamp: 0.0,
            maxMipmapLevelClamp: self.mipmaps.map_or(0.0, |_| (image.level_count - 1) as f32),
            borderColor: self.border.map(f32::from_bits),
            reserved: [0; 12],
        }
    }
}
