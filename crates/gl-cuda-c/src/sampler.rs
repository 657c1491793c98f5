//! Texture objects.

use crate::{
    arguments::{Choice, Growing, apply_if, choose, is_set, output, read_struct},
    border::call,
    failure::{Failure, Result},
    handles,
    status::glcuda_status,
    view::glcuda_view,
};
use gl_cuda::{AddressMode, Filter, Sampler};
use std::{ffi::c_ulonglong, mem::MaybeUninit};

/// How texels, or levels, are blended.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_filter {
    GLCUDA_FILTER_NEAREST = 0,
    GLCUDA_FILTER_LINEAR = 1,
}

impl Choice for glcuda_filter {
    type Meaning = Filter;
    const VALUES: &[(Self, Filter)] = &[
        (Self::GLCUDA_FILTER_NEAREST, Filter::Nearest),
        (Self::GLCUDA_FILTER_LINEAR, Filter::Linear),
    ];
}

/// What lies outside an image. The last two need normalised coordinates.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_address_mode {
    GLCUDA_ADDRESS_CLAMP = 0,
    GLCUDA_ADDRESS_BORDER = 1,
    GLCUDA_ADDRESS_WRAP = 2,
    GLCUDA_ADDRESS_MIRROR = 3,
}

impl Choice for glcuda_address_mode {
    type Meaning = AddressMode;
    const VALUES: &[(Self, AddressMode)] = &[
        (Self::GLCUDA_ADDRESS_CLAMP, AddressMode::Clamp),
        (Self::GLCUDA_ADDRESS_BORDER, AddressMode::Border),
        (Self::GLCUDA_ADDRESS_WRAP, AddressMode::Wrap),
        (Self::GLCUDA_ADDRESS_MIRROR, AddressMode::Mirror),
    ];
}

/// The settings of a texture object. By default it reads the nearest texel of the base level, at
/// coordinates in texels, with the values that GLSL's `texture` gives.
#[repr(C)]
pub struct glcuda_sampler {
    struct_size: usize,
    filter: MaybeUninit<glcuda_filter>,
    /// For x, y and z.
    address: [MaybeUninit<glcuda_address_mode>; 3],
    border_color: [f32; 4],
    /// Reads this one level, by GL's number. 0 is the base level.
    level: u32,
    /// The filter between levels, if `mipmaps` is set.
    mipmap_filter: MaybeUninit<glcuda_filter>,
    /// Reads all levels, for `tex2DLod` and its kin. It implies normalised coordinates.
    mipmaps: MaybeUninit<bool>,
    /// Coordinates run from 0 to 1.
    normalized_coordinates: MaybeUninit<bool>,
    /// Reads normalised and sRGB formats as the integers that are stored.
    raw_values: MaybeUninit<bool>,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_sampler {}

impl glcuda_sampler {
    fn to_sampler(&self) -> Result<Sampler> {
        let [x, y, z] = self.address.map(choose);
        let mut sampler = Sampler::new()
            .filter(choose(self.filter)?)
            .address_per_axis([x?, y?, z?])
            .border_color(self.border_color);
        sampler = apply_if(self.normalized_coordinates, sampler, Sampler::normalized_coordinates);
        sampler = apply_if(self.raw_values, sampler, Sampler::raw_values);
        let between_levels = choose(self.mipmap_filter)?;
        match (is_set(self.mipmaps), self.level) {
            (false, 0) => Ok(sampler),
            (false, level) => Ok(sampler.level(level)),
            (true, 0) => Ok(sampler.mipmaps(between_levels)),
            (true, _) => {
                Err(Failure::invalid("a sampler reads one `level` or `mipmaps`, not both"))
            }
        }
    }
}

/// A `cudaTextureObject_t` of an image. Do not destroy it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_texture(
    view: *const glcuda_view,
    sampler: *const glcuda_sampler,
    texture: Option<&mut MaybeUninit<c_ulonglong>>,
) -> glcuda_status {
    call(|| {
        let texture = output(texture, "texture")?;
        // SAFETY: the rule for pointers.
        let sampler = unsafe { read_struct(sampler) }?.to_sampler()?;
        texture.write(handles::get(view)?.0.texture(sampler)?);
        Ok(())
    })
}
