//! A mapped texture or renderbuffer: surface objects, texture objects and copies.

use super::{Access, Cursor, ReadWrite, Writable};
use crate::{
    cuda::Sampler,
    hand_over::{Linear, View},
    storage::StreamSet,
    types::format::FormatType,
    types::{
        Extent, Format, ImageShape, Layout, Region, Result, Transfer, check_element_type,
        zeroed_vec,
    },
};
use bytemuck::Pod;
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceRepr};
use std::{marker::PhantomData, ops::Range};

macro_rules! kernel_objects {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<'v>(u64, PhantomData<&'v StreamSet>);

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
///
/// ```no_run
/// use gl_cuda::cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
/// use gl_cuda::{ImageView, Region, format::Rgba8};
///
/// /// Lets a kernel paint the image, and returns its first pixel.
/// fn paint(image: ImageView<Rgba8>, stream: &CudaStream, kernel: &CudaFunction) -> gl_cuda::Result<[u8; 4]> {
///     let size = image.size();
///     let config = LaunchConfig { grid_dim: (size.width, size.height, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
///     let surface = image.surface(0)?;
///     // SAFETY: the kernel takes a `cudaSurfaceObject_t`, and writes one pixel for each block.
///     unsafe { stream.launch_builder(kernel).arg(&surface).launch(config) }?;
///     Ok(image.read(Region::ALL.size([1, 1]))?[0])
/// }
/// ```
pub struct ImageView<'m, F, A = ReadWrite> {
    pub(super) view: View<'m>,
    _types: PhantomData<(F, A)>,
}

impl<'m, F: FormatType, A: Access> ImageView<'m, F, A> {
    pub(crate) fn next(cursor: &mut Cursor<'m>) -> Self {
        Self { view: cursor.next(), _types: PhantomData }
    }

    fn shape(&self) -> &ImageShape {
        self.view.shape().image()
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
        Ok(SurfaceObject(self.view.surface(level)?, PhantomData))
    }

    /// A texture object. It is cached, and needs no destroying.
    ///
    /// # Errors
    /// If the sampler does not suit the image, or CUDA fails.
    pub fn texture(&self, sampler: Sampler) -> Result<TextureObject<'_>> {
        Ok(TextureObject(self.view.texture(sampler)?, PhantomData))
    }

    /// Copies a region to the host, tightly packed.
    ///
    /// # Errors
    /// If the region is out of bounds, or CUDA fails.
    pub fn read(&self, region: Region) -> Result<Vec<F::Texel>> {
        let size = region.resolve(self.shape())?.size;
        let bytes = size.texels() * self.format().texel_bytes();
        let mut texels = zeroed_vec(bytes / size_of::<F::Texel>())?;
        self.read_into(region, &mut texels, Layout::PACKED)?;
        Ok(texels)
    }

    /// Copies a region into host memory.
    ///
    /// # Errors
    /// If either end is out of bounds, or CUDA fails.
    pub fn read_into(&self, region: Region, out: &mut [F::Texel], layout: Layout) -> Result<()> {
        let linear = Linear::host(std::ptr::from_mut(out));
        // SAFETY: the slice is ours to write, and is borrowed past the wait.
        unsafe { self.view.copy_region(region, linear, layout, Transfer::Read) }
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
        let _current = self.view.enter_for_copy()?;
        let capacity = out.num_bytes();
        let (start, _order) = out.device_ptr_mut(self.view.stream());
        let linear = Linear::Device { start, capacity };
        // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
        unsafe { self.view.copy_region(region, linear, layout, Transfer::Read) }
    }

    /// Queues a copy of a region to a raw device pointer, as an encoder gives.
    ///
    /// # Safety
    /// The memory holds the region in this layout, and is ours until the stream has passed the copy.
    ///
    /// # Errors
    /// If the region is out of bounds, or CUDA fails.
    pub unsafe fn copy_to_raw(&self, region: Region, address: u64, layout: Layout) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.view.copy_region(region, Linear::unchecked(address), layout, Transfer::Read) }
    }
}

impl<F: FormatType, A: Writable> ImageView<'_, F, A> {
    /// Copies host memory into a region.
    ///
    /// # Errors
    /// If either end is out of bounds, or CUDA fails.
    pub fn write(&mut self, region: Region, data: &[F::Texel], layout: Layout) -> Result<()> {
        // SAFETY: the slice is only read, and is borrowed past the wait.
        unsafe { self.view.copy_region(region, Linear::host(data), layout, Transfer::Write) }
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
        let _current = self.view.enter_for_copy()?;
        let capacity = data.num_bytes();
        let (start, _order) = data.device_ptr(self.view.stream());
        let linear = Linear::Device { start, capacity };
        // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
        unsafe { self.view.copy_region(region, linear, layout, Transfer::Write) }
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
        // SAFETY: the caller's promise.
        unsafe {
            self.view.copy_region(region, Linear::unchecked(address), layout, Transfer::Write)
        }
    }
}

impl<F, A> std::fmt::Debug for ImageView<'_, F, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ImageView({})", self.view.shape())
    }
}
