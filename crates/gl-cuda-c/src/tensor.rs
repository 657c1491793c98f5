//! Tensors, and their conversions to and from a view.

use crate::{
    arguments::{Choice, Growing, apply_if, choose, is_set, read_struct},
    border::call,
    copy::device_address,
    failure::{Failure, Result},
    geometry::glcuda_region,
    handles,
    status::glcuda_status,
    view::glcuda_view,
};
use gl_cuda::{Conversion, ElementType, RawTensor, TensorLayout, TensorShape};
use std::{ffi::c_void, mem::MaybeUninit};

/// The type of a tensor's elements. `U32` and `I32` are for integer formats only.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_element {
    GLCUDA_ELEMENT_U8 = 1,
    GLCUDA_ELEMENT_U16 = 2,
    GLCUDA_ELEMENT_U32 = 3,
    GLCUDA_ELEMENT_I32 = 4,
    GLCUDA_ELEMENT_F16 = 5,
    GLCUDA_ELEMENT_BF16 = 6,
    GLCUDA_ELEMENT_F32 = 7,
}

impl Choice for glcuda_element {
    type Meaning = ElementType;
    const VALUES: &[(Self, ElementType)] = &[
        (Self::GLCUDA_ELEMENT_U8, ElementType::U8),
        (Self::GLCUDA_ELEMENT_U16, ElementType::U16),
        (Self::GLCUDA_ELEMENT_U32, ElementType::U32),
        (Self::GLCUDA_ELEMENT_I32, ElementType::I32),
        (Self::GLCUDA_ELEMENT_F16, ElementType::F16),
        (Self::GLCUDA_ELEMENT_BF16, ElementType::Bf16),
        (Self::GLCUDA_ELEMENT_F32, ElementType::F32),
    ];
}

/// The order of a tensor's axes. Each may have one more axis in front, for a picture's layers.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_layout {
    /// The only one that fits.
    GLCUDA_LAYOUT_AUTO = 0,
    GLCUDA_LAYOUT_HW = 1,
    GLCUDA_LAYOUT_HWC = 2,
    GLCUDA_LAYOUT_CHW = 3,
}

impl Choice for glcuda_layout {
    type Meaning = Option<TensorLayout>;
    const VALUES: &[(Self, Self::Meaning)] = &[
        (Self::GLCUDA_LAYOUT_AUTO, None),
        (Self::GLCUDA_LAYOUT_HW, Some(TensorLayout::Hw)),
        (Self::GLCUDA_LAYOUT_HWC, Some(TensorLayout::Hwc)),
        (Self::GLCUDA_LAYOUT_CHW, Some(TensorLayout::Chw)),
    ];
}

/// An array in device memory. The memory must last until the stream has passed the conversion.
#[repr(C)]
pub struct glcuda_tensor {
    struct_size: usize,
    /// The element whose indices are all 0.
    data: *mut c_void,
    element: MaybeUninit<glcuda_element>,
    /// The number of axes, from 2 to 4.
    rank: u32,
    shape: [usize; 4],
    /// In elements, not bytes. If all are 0 there are no gaps, and the last axis varies fastest.
    strides: [isize; 4],
    layout: MaybeUninit<glcuda_layout>,
}

/// Whether colours pass through the sRGB curve on the way. A picture's format never causes that.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum glcuda_srgb {
    GLCUDA_SRGB_KEEP = 0,
    /// The source holds linear light, and the destination gets sRGB.
    GLCUDA_SRGB_ENCODE = 1,
    /// The source holds sRGB, and the destination gets linear light.
    GLCUDA_SRGB_DECODE = 2,
}

impl Choice for glcuda_srgb {
    type Meaning = Self;
    const VALUES: &[(Self, Self)] = &[
        (Self::GLCUDA_SRGB_KEEP, Self::GLCUDA_SRGB_KEEP),
        (Self::GLCUDA_SRGB_ENCODE, Self::GLCUDA_SRGB_ENCODE),
        (Self::GLCUDA_SRGB_DECODE, Self::GLCUDA_SRGB_DECODE),
    ];
}

/// What a conversion does beside changing types and layouts. By default a picture that is upright
/// in a window is upright in the tensor, and its 0 to 1 is 0 to 1 in floats and 0 to 255 in bytes.
#[repr(C)]
pub struct glcuda_conversion {
    struct_size: usize,
    /// The part of the picture.
    region: glcuda_region,
    /// Unless both are 0, the picture's 0 is `low` in the tensor, and its 1 is `high`.
    low: f32,
    high: f32,
    /// Unless it is 0, the tensor holds `(value - mean) / deviation`. It is the number of means and
    /// of deviations: one for all channels, or one for each.
    mean_count: u32,
    mean: [f32; 4],
    deviation: [f32; 4],
    /// Unless both are 0, the picture holds a perspective projection's depths, and the tensor
    /// distances. These are the distances at depth 0 and at depth 1.
    near_plane: f32,
    far_plane: f32,
    srgb: MaybeUninit<glcuda_srgb>,
    /// The tensor's row 0 is GL's row 0, the bottom.
    no_flip: MaybeUninit<bool>,
    /// The tensor has blue first.
    bgr: MaybeUninit<bool>,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_tensor {}
// SAFETY: as above.
unsafe impl Growing for glcuda_conversion {}

impl glcuda_tensor {
    fn to_raw(&self) -> Result<RawTensor> {
        let rank = self.rank as usize;
        let Some(sizes) = self.shape.get(..rank) else {
            return Err(Failure::invalid(format!("a tensor has 2 to 4 axes, not {rank}")));
        };
        let mut shape = TensorShape::new(sizes);
        if self.strides != [0; 4] {
            shape = shape.strides(&self.strides[..rank]);
        }
        if let Some(layout) = choose(self.layout)? {
            shape = shape.layout(layout);
        }
        Ok(RawTensor::new(device_address(self.data, "tensor.data")?, choose(self.element)?, shape))
    }
}

impl glcuda_conversion {
    fn to_conversion(&self) -> Result<Conversion> {
        let plain = Conversion::new().region(self.region.into()).flip(!is_set(self.no_flip));
        let ordered = apply_if(self.bgr, plain, Conversion::bgr);
        self.add_curve(self.add_scaling(ordered)?)
    }

    fn add_scaling(&self, conversion: Conversion) -> Result<Conversion> {
        let has_range = [self.low, self.high] != [0.0; 2];
        let has_means = [self.mean, self.deviation] != [[0.0; 4]; 2];
        match self.mean_count as usize {
            0 if has_means => Err(Failure::invalid("`mean` and `deviation` need a `mean_count`")),
            0 if has_range => Ok(conversion.range(self.low, self.high)),
            0 => Ok(conversion),
            _ if has_range => Err(Failure::invalid("a conversion has a range or means, not both")),
            count @ 1..=4 => {
                Ok(conversion.normalize(&self.mean[..count], &self.deviation[..count]))
            }
            count => {
                Err(Failure::invalid(format!("`mean_count` is {count}, and can be 4 at most")))
            }
        }
    }

    fn add_curve(&self, conversion: Conversion) -> Result<Conversion> {
        use glcuda_srgb::*;
        let has_planes = [self.near_plane, self.far_plane] != [0.0; 2];
        match choose(self.srgb)? {
            GLCUDA_SRGB_KEEP if has_planes => {
                Ok(conversion.metres(self.near_plane, self.far_plane))
            }
            GLCUDA_SRGB_KEEP => Ok(conversion),
            _ if has_planes => Err(Failure::invalid("a conversion has sRGB or planes, not both")),
            GLCUDA_SRGB_ENCODE => Ok(conversion.encode_srgb()),
            GLCUDA_SRGB_DECODE => Ok(conversion.decode_srgb()),
        }
    }
}

/// The two arguments of every conversion.
///
/// # Safety
/// The rule for pointers.
pub(crate) unsafe fn read_conversion(
    tensor: *const glcuda_tensor,
    conversion: *const glcuda_conversion,
) -> Result<(RawTensor, Conversion)> {
    if tensor.is_null() {
        return Err(Failure::null("tensor"));
    }
    // SAFETY: the caller's promise.
    unsafe { Ok((read_struct(tensor)?.to_raw()?, read_struct(conversion)?.to_conversion()?)) }
}

/// Queues a conversion of an image or a pixel buffer into a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_read_tensor(
    view: *const glcuda_view,
    tensor: *const glcuda_tensor,
    conversion: *const glcuda_conversion,
) -> glcuda_status {
    // SAFETY: the rule for pointers, under which the tensor lasts until the conversion has run.
    call(|| unsafe {
        let (tensor, conversion) = read_conversion(tensor, conversion)?;
        Ok(handles::get(view)?.0.read_tensor_raw(tensor, conversion)?)
    })
}

/// Queues a conversion of a tensor into an image or a pixel buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_write_tensor(
    view: *const glcuda_view,
    tensor: *const glcuda_tensor,
    conversion: *const glcuda_conversion,
) -> glcuda_status {
    // SAFETY: the rule for pointers, under which the tensor lasts until the conversion has run.
    call(|| unsafe {
        let (tensor, conversion) = read_conversion(tensor, conversion)?;
        Ok(handles::get(view)?.0.write_tensor_raw(tensor, conversion)?)
    })
}
