//! A mapped texture or renderbuffer: surface objects, texture objects and copies.

use super::{Access, Cursor, Layout, ReadWrite, Region, Sampler, Writable, check_element_type};
use crate::{
    Error, Extent, Format, Result,
    cuda::{self, Place, Stream},
    format::FormatType,
    shape::ImageShape,
    side::{CudaSide, Lanes, Reader},
};
use bytemuck::Pod;
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceRepr};
use std::{marker::PhantomData, ops::Range, sync::Arc};

macro_rules! kernel_objects {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<'v>(u64, PhantomData<&'v Lanes>);

        impl $name<'_> {
            /// The driver's handle, for code that does not use cudarc. It is valid until the
            /// hand-back, and is not yours to destroy.
            pub fn raw(self) -> u64 {
                self.0
            }
        }

        // SAFETY: it is the 64-bit handle that a kernel takes.
        unsafe impl DeviceRepr for $name<'_> {}
    )*};
}

kernel_objects! {
    /// Pass `&surface` to a launch for a `cudaSurfaceObject_t`.
    SurfaceObject
    /// Pass `&texture` to a launch for a `cudaTextureObject_t`.
    TextureObject
}

/// An image that CUDA holds. Levels have GL's numbers, and row 0 is GL's row 0.
///
/// An image has no device pointer, as its texels do not lie in rows. Copy it, or give a kernel a
/// surface or a texture object. Copies run on the mapping's stream, and those with the host wait.
///
/// A host slice with [`Layout::PACKED`] must have exactly the region's size. Device memory may be
/// larger. A copy converts nothing, so that memory's elements must be the image's texels, their
/// channels, or plain `u8`.
pub struct ImageView<'m, F, A = ReadWrite> {
    side: &'m Arc<CudaSide>,
    lanes: &'m Lanes,
    _types: PhantomData<(F, A)>,
}

/// The linear end of a copy.
#[derive(Clone, Copy)]
enum Linear {
    Host(*mut u8),
    Device(u64),
}

impl<'m, F: FormatType, A: Access> ImageView<'m, F, A> {
    pub(crate) fn next(cursor: &mut Cursor<'m>) -> Self {
        let (member, lanes) = cursor.next();
        Self { side: &member.side, lanes, _types: PhantomData }
    }

    fn stream(&self) -> &'m cudarc::driver::CudaStream {
        self.lanes.stream()
    }

    fn shape(&self) -> &ImageShape {
        self.side.shape.image()
    }

    /// The format.
    pub fn format(&self) -> Format {
        self.shape().format
    }

    /// The size of the base level.
    pub fn size(&self) -> Extent {
        self.shape().size
    }

    /// The levels that CUDA sees.
    pub fn levels(&self) -> Range<u32> {
        self.shape().levels()
    }

    /// The size of a level.
    ///
    /// # Errors
    /// If there is no such level.
    pub fn level_size(&self, level: u32) -> Result<Extent> {
        self.shape().checked_level_size(level)
    }

    /// A surface over all layers or faces of a level. It is cached, and needs no destroying.
    ///
    /// # Errors
    /// If there is no such level, or CUDA fails.
    pub fn surface(&self, level: u32) -> Result<SurfaceObject<'_>>
    where
        A: Writable,
    {
        self.surface_for_reading(level)
    }

    /// As [`surface`](Self::surface), for a kernel that only reads it.
    ///
    /// # Errors
    /// If there is no such level, or CUDA fails.
    pub fn surface_for_reading(&self, level: u32) -> Result<SurfaceObject<'_>> {
        self.level_size(level)?;
        Ok(SurfaceObject(self.side.object(Reader::Surface { level }, self.lanes)?, PhantomData))
    }

    /// A texture object. It is cached, and needs no destroying.
    ///
    /// # Errors
    /// If the sampler does not suit the image, or CUDA fails.
    pub fn texture(&self, sampler: Sampler) -> Result<TextureObject<'_>> {
        sampler.check(self.shape())?;
        Ok(TextureObject(self.side.object(Reader::Texture(sampler), self.lanes)?, PhantomData))
    }

    /// Copies a region to the host, tightly packed.
    ///
    /// # Errors
    /// If the region is out of bounds, or CUDA fails.
    pub fn read(&self, region: Region) -> Result<Vec<F::Texel>> {
        let bytes = region.resolve(self.shape())?.2.texels() * self.format().texel_bytes();
        let mut texels = super::region::zeroed(bytes / size_of::<F::Texel>())?;
        self.read_into(region, &mut texels, Layout::PACKED).map(|()| texels)
    }

    /// Copies a region into host memory.
    ///
    /// # Errors
    /// If either end is out of bounds, or CUDA fails.
    pub fn read_into(&self, region: Region, out: &mut [F::Texel], layout: Layout) -> Result<()> {
        let linear = (Linear::Host(out.as_mut_ptr().cast()), size_of_val(out));
        // SAFETY: the slice is borrowed past the wait.
        self.lanes
            .run_and_wait(|stream| unsafe { self.copy(region, linear, layout, false, stream) })
    }

    /// Queues a copy of a region to device memory, such as a `CudaSlice` or a mapped buffer.
    ///
    /// # Errors
    /// If either end is out of bounds, `T` does not suit the format, or CUDA fails.
    pub fn copy_to<T: Pod>(
        &self,
        region: Region,
        out: &mut impl DevicePtrMut<T>,
        layout: Layout,
    ) -> Result<()> {
        check_element_type::<T>(self.format())?;
        self.lanes.run(self.side, |stream| {
            let bytes = out.num_bytes();
            let (address, _order) = out.device_ptr_mut(self.stream());
            // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
            unsafe { self.copy(region, (Linear::Device(address), bytes), layout, false, stream) }
        })
    }

    /// Queues a copy of a region to a raw device pointer, as an encoder gives.
    ///
    /// # Safety
    /// The memory holds the region in this layout, and is ours until the stream has passed the copy.
    ///
    /// # Errors
    /// If the region is out of bounds, or CUDA fails.
    pub unsafe fn copy_to_raw(&self, region: Region, address: u64, layout: Layout) -> Result<()> {
        let linear = (Linear::Device(address), usize::MAX);
        // SAFETY: the caller's promise.
        self.lanes
            .run(self.side, |stream| unsafe { self.copy(region, linear, layout, false, stream) })
    }

    /// # Safety
    /// `linear` is an address and its capacity in bytes, valid until the stream has passed the copy.
    unsafe fn copy(
        &self,
        region: Region,
        (linear, capacity): (Linear, usize),
        layout: Layout,
        into_image: bool,
        stream: Stream,
    ) -> Result<()> {
        let ((level, origin, size), texel) =
            (region.resolve(self.shape())?, self.format().texel_bytes());
        let (pitch, rows) = layout.resolve("region", size, texel, capacity)?;
        let packed = size.texels() * texel;
        // A forgotten pitch would shear the picture in silence.
        if matches!(linear, Linear::Host(_)) && layout == Layout::PACKED && capacity != packed {
            let bound =
                format!("a region of {size} has {packed}; give the slice's pitch, or cut it");
            return Err(Error::OutOfBounds {
                what: format!("a packed slice of {capacity} bytes"),
                bound,
            });
        }
        let linear = match linear {
            Linear::Host(start) => {
                Place::Host { address: start.wrapping_add(layout.offset), pitch, rows }
            }
            Linear::Device(start) => {
                Place::Device { address: start.wrapping_add(layout.offset as u64), pitch, rows }
            }
        };
        let image = self.side.place(stream.context, level, origin)?;
        let (from, to) = if into_image { (linear, image) } else { (image, linear) };
        // SAFETY: the caller's promise; both ends have just been checked.
        unsafe { cuda::copy_box(from, to, size, texel, stream) }
    }
}

impl<F: FormatType, A: Writable> ImageView<'_, F, A> {
    /// Copies host memory into a region.
    ///
    /// # Errors
    /// If either end is out of bounds, or CUDA fails.
    pub fn write(&mut self, region: Region, data: &[F::Texel], layout: Layout) -> Result<()> {
        let linear = (Linear::Host(data.as_ptr().cast_mut().cast()), size_of_val(data));
        // SAFETY: the slice is only read, and is borrowed past the wait.
        self.lanes.run_and_wait(|stream| unsafe { self.copy(region, linear, layout, true, stream) })
    }

    /// Queues a copy from device memory, such as a `CudaSlice` or a mapped buffer, into a region.
    ///
    /// # Errors
    /// If either end is out of bounds, `T` does not suit the format, or CUDA fails.
    pub fn copy_from<T: Pod>(
        &mut self,
        region: Region,
        data: &impl DevicePtr<T>,
        layout: Layout,
    ) -> Result<()> {
        check_element_type::<T>(self.format())?;
        self.lanes.run(self.side, |stream| {
            let (address, _order) = data.device_ptr(self.stream());
            let linear = (Linear::Device(address), data.num_bytes());
            // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
            unsafe { self.copy(region, linear, layout, true, stream) }
        })
    }

    /// Queues a copy from a raw device pointer, as a decoder gives, into a region.
    ///
    /// # Safety
    /// The memory holds the region in this layout, and stays so until the stream has passed the copy.
    ///
    /// # Errors
    /// If the region is out of bounds, or CUDA fails.
    pub unsafe fn copy_from_raw(
        &mut self,
        region: Region,
        address: u64,
        layout: Layout,
    ) -> Result<()> {
        let linear = (Linear::Device(address), usize::MAX);
        // SAFETY: the caller's promise.
        self.lanes
            .run(self.side, |stream| unsafe { self.copy(region, linear, layout, true, stream) })
    }
}

impl<F, A> std::fmt::Debug for ImageView<'_, F, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ImageView({})", self.side.shape)
    }
}
