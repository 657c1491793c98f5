//! CUDA arrays, their limits, and the surface and texture objects on them.

use super::{Context, CopyEnd, DeviceMemory, Raw, Stream, copy_box};
use crate::{
    types::format::Channel,
    types::{Error, Extent, ImageShape, Result, Shape, Slab, Target},
};
use cudarc::driver::sys::{self, CUarray_format::*, CUdevice_attribute::*, CUresourcetype::*};
use std::sync::Arc;

/// One level, with all its layers. Its [`Pyramid`] owns it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Array(pub(super) Raw<sys::CUarray_st>);

/// All levels of an image, owned by a [`MipmappedArray`] or by a mapped resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pyramid(pub(super) Raw<sys::CUmipmappedArray_st>);

impl Pyramid {
    /// # Safety
    /// Its owner is alive.
    pub unsafe fn level(self, context: &Context, index: u32) -> Result<Array> {
        let mut raw = Raw::NULL;
        // SAFETY: the caller's promise; the pointer is valid.
        unsafe { cu!(context, cuMipmappedArrayGetLevel(&mut raw.0, self.0.0, index)) }?;
        Ok(Array(raw))
    }
}

pub(crate) struct MipmappedArray {
    pub(super) context: Arc<Context>,
    pub pyramid: Pyramid,
}

impl MipmappedArray {
    /// It waits for `stream`, on which it writes the zeroes.
    pub fn zeroed(
        context: &Arc<Context>,
        shape: &ImageShape,
        gather: bool,
        stream: Stream,
    ) -> Result<Self> {
        let descriptor = descriptor(shape, gather);
        let mut raw = Raw::NULL;
        // SAFETY: both pointers are valid.
        unsafe {
            cu_beside_captures!(
                context,
                cuMipmappedArrayCreate(&mut raw.0, &descriptor, shape.level_count)
            )
        }?;
        let array = Self { context: context.clone(), pyramid: Pyramid(raw) };
        let mut slabs = Slab::split(shape, 16 << 20);
        let largest = slabs.clone().map(|slab| slab.bytes(shape.format)).max().unwrap_or(1);
        let zeroes = DeviceMemory::zeroed(context, largest, stream)?;
        // SAFETY: each slab lies in both, and both outlive the wait below.
        let copied = slabs.try_for_each(|slab| unsafe {
            let level = array.pyramid.level(context, slab.level - shape.base_level)?;
            let to = CopyEnd::Array { array: level, origin: slab.origin };
            copy_box(
                CopyEnd::device(zeroes.address),
                to,
                slab.size,
                shape.format.texel_bytes(),
                stream,
            )
        });
        // Wait even if a copy failed, since the earlier ones still read `zeroes`.
        stream.synchronize()?;
        copied?;
        Ok(array)
    }

    /// Refuses an image that is larger than the device's surfaces can be, or that it cannot gather from.
    pub fn check_limits(context: &Context, shape: &Shape, gather: bool) -> Result<()> {
        let Shape::Image(shape) = shape else { return Ok(()) };
        if gather && shape.target.has_layers() {
            return Err(Error::InvalidSize {
                what: format!("a {shape} for gather"),
                rule: "CUDA gathers only from 2D images".into(),
            });
        }
        let (width, height, depth) = match shape.target {
            Target::Tex1d | Target::Tex2d | Target::Rectangle => (
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT,
                None,
            ),
            Target::Cube => (
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH,
                None,
            ),
            Target::Tex3d => (
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT,
                Some(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH),
            ),
            Target::Tex2dArray => (
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
                Some(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS),
            ),
        };
        let depth = match depth {
            Some(attribute) => context.attribute(attribute)?,
            None => shape.size.depth,
        };
        let limit = Extent::from([context.attribute(width)?, context.attribute(height)?, depth]);
        if !shape.size.fits_in(limit) {
            return Err(Error::InvalidSize {
                what: format!("a {shape}"),
                rule: format!("CUDA's limit is {limit}"),
            });
        }
        Ok(())
    }
}

impl Drop for MipmappedArray {
    fn drop(&mut self) {
        let raw = self.pyramid.0.0;
        // SAFETY: we own it.
        self.context
            .release(|| unsafe { cu_beside_captures!(self.context, cuMipmappedArrayDestroy(raw)) });
    }
}

pub(super) fn descriptor(shape: &ImageShape, gather: bool) -> sys::CUDA_ARRAY3D_DESCRIPTOR {
    let (depth, layering) = match shape.target {
        Target::Tex1d | Target::Tex2d | Target::Rectangle => (0, 0),
        Target::Tex3d => (shape.size.depth, 0),
        Target::Cube => (6, sys::CUDA_ARRAY3D_CUBEMAP),
        Target::Tex2dArray => (shape.size.depth, sys::CUDA_ARRAY3D_LAYERED),
    };
    let gather = if gather { sys::CUDA_ARRAY3D_TEXTURE_GATHER } else { 0 };
    sys::CUDA_ARRAY3D_DESCRIPTOR {
        Width: shape.size.width as usize,
        Height: shape.size.height as usize,
        Depth: depth as usize,
        Format: match shape.format.row().channel {
            Channel::U8 => CU_AD_FORMAT_UNSIGNED_INT8,
            Channel::U16 => CU_AD_FORMAT_UNSIGNED_INT16,
            Channel::U32 => CU_AD_FORMAT_UNSIGNED_INT32,
            Channel::I8 => CU_AD_FORMAT_SIGNED_INT8,
            Channel::I16 => CU_AD_FORMAT_SIGNED_INT16,
            Channel::I32 => CU_AD_FORMAT_SIGNED_INT32,
            Channel::F16 => CU_AD_FORMAT_HALF,
            Channel::F32 => CU_AD_FORMAT_FLOAT,
        },
        NumChannels: shape.format.channels() as u32,
        Flags: sys::CUDA_ARRAY3D_SURFACE_LDST | layering | gather,
    }
}

/// What a surface or texture object reads.
#[derive(Clone, Copy)]
pub(crate) enum TextureSource {
    Level(Array),
    AllLevels(Pyramid),
}

impl TextureSource {
    /// Makes a texture object if there is a `sampling`, and otherwise a surface object.
    ///
    /// # Safety
    /// The array's owner is alive.
    pub unsafe fn create(
        self,
        context: &Context,
        sampling: Option<&sys::CUDA_TEXTURE_DESC>,
    ) -> Result<u64> {
        // SAFETY: all zeroes is a valid description, of a null array.
        let mut resource: sys::CUDA_RESOURCE_DESC = unsafe { std::mem::zeroed() };
        match self {
            Self::Level(array) => resource.res.array.hArray = array.0.0,
            Self::AllLevels(pyramid) => {
                resource.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
                resource.res.mipmap.hMipmappedArray = pyramid.0.0;
            }
        }
        let mut object = 0;
        let no_view = std::ptr::null();
        // SAFETY: the caller's promise; the pointers are valid.
        unsafe {
            match sampling {
                Some(sampling) => cu_beside_captures!(
                    context,
                    cuTexObjectCreate(&mut object, &resource, sampling, no_view)
                ),
                None => cu_beside_captures!(context, cuSurfObjectCreate(&mut object, &resource)),
            }
        }?;
        Ok(object)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum ObjectKind {
    Surface,
    Texture,
}

impl ObjectKind {
    /// # Safety
    /// The caller owns `object`, it is of this kind, and no queued kernel uses it.
    pub unsafe fn destroy(self, context: &Context, object: u64) {
        // SAFETY: the caller's promise.
        context.release(|| unsafe {
            match self {
                Self::Surface => cu_beside_captures!(context, cuSurfObjectDestroy(object)),
                Self::Texture => cu_beside_captures!(context, cuTexObjectDestroy(object)),
            }
        });
    }
}
