//! What can be done with one object while CUDA holds it. Typed and dynamic views both stand on this.

use crate::{
    cuda::{CopyEnd, Current, Sampler, Stream, copy_box, copy_bytes},
    storage::{Member, Reader, Storage, StreamSet},
    types::{Error, Extent, Layout, Region, Result, Shape, Slab, Transfer, Transport},
};
use cudarc::driver::{CudaStream, SyncOnDrop};
use std::sync::Arc;

/// The linear end of an image copy, with its capacity in bytes.
#[derive(Clone, Copy)]
pub(crate) enum Linear {
    Host { start: *mut u8, capacity: usize },
    Device { start: u64, capacity: usize },
}

impl Linear {
    pub fn host<T>(slice: *const [T]) -> Self {
        Self::Host { start: slice.cast_mut().cast(), capacity: slice.len() * size_of::<T>() }
    }

    /// Device memory whose size only the caller knows.
    pub fn unchecked(start: u64) -> Self {
        Self::Device { start, capacity: usize::MAX }
    }

    /// The end of a copy of `size` texels in this layout, if the memory has room for them.
    fn resolve(self, layout: Layout, size: Extent, texel_bytes: usize) -> Result<CopyEnd> {
        let (Self::Host { capacity, .. } | Self::Device { capacity, .. }) = self;
        let (pitch, rows) = layout.resolve("region", size, texel_bytes, capacity)?;
        let packed = size.texels() * texel_bytes;
        match self {
            // A forgotten pitch would shear the picture in silence.
            Self::Host { .. } if layout == Layout::PACKED && capacity != packed => {
                Err(Error::OutOfBounds {
                    what: format!("a packed slice of {capacity} bytes"),
                    bound: format!(
                        "a region of {size} has {packed}; give the slice's pitch, or cut it"
                    ),
                })
            }
            Self::Host { start, .. } => {
                Ok(CopyEnd::Host { address: start.wrapping_add(layout.offset), pitch, rows })
            }
            Self::Device { start, .. } => Ok(CopyEnd::Device {
                address: start.wrapping_add(layout.offset as u64),
                pitch,
                rows,
            }),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct View<'m> {
    pub member: &'m Member,
    pub(super) streams: &'m StreamSet,
}

impl<'m> View<'m> {
    pub fn new(member: &'m Member, streams: &'m StreamSet) -> Self {
        Self { member, streams }
    }

    #[inline]
    pub(super) fn storage(self) -> &'m Arc<Storage> {
        self.member.storage()
    }

    #[inline]
    pub fn shape(self) -> &'m Shape {
        &self.storage().shape
    }

    /// Begins a copy whose other end is cudarc's. It refuses before that end is touched.
    pub fn enter_for_copy(self) -> Result<Current> {
        let current = self.streams.context().enter()?;
        if self.storage().transport == Transport::Registered
            && self.streams.main().is_capturing()?
        {
            return Err(Error::NotCapturable);
        }
        Ok(current)
    }

    pub fn stream(self) -> &'m Arc<CudaStream> {
        self.streams.main_for_cudarc()
    }

    /// Orders one of cudarc's safe calls on the object, which may be on any stream.
    pub fn order_call(self, stream: &CudaStream) -> Result<SyncOnDrop<'_>> {
        self.streams.order_call(self.storage(), stream).inspect_err(|error| {
            if *error == Error::NotCapturable {
                Stream::of_cudarc(self.streams.context(), stream).spoil_capture();
            }
        })
    }

    /// Copies bytes of a buffer to the host or from it, and waits for that.
    ///
    /// # Safety
    /// The bytes from `address` on lie in the buffer, and `host` can be written if the buffer is read.
    pub unsafe fn copy_bytes(
        self,
        address: u64,
        host: *const [u8],
        transfer: Transfer,
    ) -> Result<()> {
        let (from, to) =
            transfer.order(CopyEnd::device(address), CopyEnd::host(host.cast_mut().cast()));
        // SAFETY: the caller's promise, and the copy is waited for.
        self.streams.run_and_wait(self.storage(), |stream| unsafe {
            copy_bytes(from, to, host.len(), stream)
        })
    }

    pub fn surface(self, level: u32) -> Result<u64> {
        self.shape().image().checked_level_size(level)?;
        self.storage().kernel_object(Reader::Surface { level }, self.streams)
    }

    pub fn texture(self, sampler: Sampler) -> Result<u64> {
        sampler.check(self.shape().image())?;
        self.storage().kernel_object(Reader::Texture(sampler), self.streams)
    }

    /// Copies a region of an image to linear memory or from it. A copy with the host is waited for.
    ///
    /// # Safety
    /// `linear` is valid until the stream has passed the copy, and can be written if the image is read.
    pub unsafe fn copy_region(
        self,
        region: Region,
        linear: Linear,
        layout: Layout,
        transfer: Transfer,
    ) -> Result<()> {
        let image = self.shape().image();
        let texel_bytes = image.format.texel_bytes();
        let Slab { level, origin, size } = region.resolve(image)?;
        let linear_end = linear.resolve(layout, size, texel_bytes)?;
        let copy = |stream: Stream| {
            let image_end = self.storage().texel(stream.context, level, origin)?;
            let (from, to) = transfer.order(image_end, linear_end);
            // SAFETY: the caller's promise; both ends have been checked.
            unsafe { copy_box(from, to, size, texel_bytes, stream) }
        };
        match linear {
            Linear::Host { .. } => self.streams.run_and_wait(self.storage(), copy),
            Linear::Device { .. } => self.streams.run(self.storage(), copy),
        }
    }
}
