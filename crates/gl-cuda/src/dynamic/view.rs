//! An owned view, which checks at each call that CUDA still holds its object.

use super::{AccessMode, cuda_end::SharedCudaEnd};
use crate::hand_over::View as BorrowedView;
use crate::{
    cuda::Sampler,
    hand_over::{CudaHalf, Linear},
    storage::Storage,
    types::{
        Conversion, Error, Extent, Format, ImageShape, Layout, ObjectId, RawTensor, Region, Result,
        Shape, Target, Transfer,
    },
};
use parking_lot::Mutex;
use std::{
    ops::Range,
    sync::{Arc, Weak},
};

/// Where a view finds its hand-over.
#[derive(Clone)]
pub(super) enum ViewSource {
    Mapping(Arc<Mutex<CudaHalf>>),
    /// Weak, so that a view does not keep the ring connected.
    Ring(Weak<SharedCudaEnd>),
}

/// One object of a [`Mapping`](super::Mapping), or of the slot that a [`CudaEnd`](super::CudaEnd)
/// holds.
///
/// Once the object has been handed back, each call that can fail is the error
/// [`StaleView`](crate::Error::StaleView). The calls also fail if they do not suit the object's
/// [kind](crate::Error::WrongKind) or its [access](crate::Error::NotWritable), and as those of
/// [`BufferView`](crate::BufferView) and [`ImageView`](crate::ImageView) do.
///
/// A view keeps CUDA's memory of a Shared or Staged object alive, even after the object is dropped.
#[derive(Clone)]
pub struct View {
    source: ViewSource,
    serial: u64,
    index: usize,
    id: ObjectId,
    access: AccessMode,
    storage: Arc<Storage>,
}

impl View {
    pub(super) fn new(source: ViewSource, half: &CudaHalf, index: usize) -> Result<Self> {
        let Some(BorrowedView { member, .. }) = half.view(index) else {
            let bound = format!("the hand-over has {} objects", half.object_count());
            return Err(Error::OutOfBounds { what: format!("object {index}"), bound });
        };
        let serial = half.serial().ok_or(Error::StaleView { object: member.id })?;
        Ok(Self {
            source,
            serial,
            index,
            id: member.id,
            access: member.access,
            storage: member.storage().clone(),
        })
    }

    /// Runs `work` on the object, if CUDA still holds it. The hand-over cannot end meanwhile.
    fn with<T>(&self, work: impl FnOnce(BorrowedView) -> Result<T>) -> Result<T> {
        let run = |half: &CudaHalf| {
            let view = half.view(self.index)?;
            (half.serial() == Some(self.serial)).then(|| work(view))
        };
        let outcome = match &self.source {
            ViewSource::Mapping(half) => run(&half.lock()),
            ViewSource::Ring(end) => end.upgrade().and_then(|end| end.with_held(self.serial, run)),
        };
        outcome.unwrap_or(Err(Error::StaleView { object: self.id }))
    }

    fn with_image<T>(&self, work: impl FnOnce(BorrowedView) -> Result<T>) -> Result<T> {
        self.image()?;
        self.with(work)
    }

    fn image(&self) -> Result<&ImageShape> {
        match &self.storage.shape {
            Shape::Image(image) => Ok(image),
            Shape::Buffer(_) => Err(Error::WrongKind { object: self.id, expected: "an image" }),
        }
    }

    fn require_buffer(&self) -> Result<()> {
        match self.storage.shape {
            Shape::Buffer(_) => Ok(()),
            Shape::Image(_) => Err(Error::WrongKind { object: self.id, expected: "a buffer" }),
        }
    }

    fn require_writable(&self) -> Result<()> {
        if self.access == AccessMode::ReadOnly {
            Err(Error::NotWritable { object: self.id })
        } else {
            Ok(())
        }
    }

    /// The object's kind and name.
    pub fn id(&self) -> ObjectId {
        self.id
    }

    /// What CUDA may do with it.
    pub fn access(&self) -> AccessMode {
        self.access
    }

    /// The bytes that CUDA sees, in all levels.
    pub fn bytes(&self) -> usize {
        self.storage.shape.bytes()
    }

    /// An image's or a pixel buffer's format.
    pub fn format(&self) -> Option<Format> {
        self.storage.shape.picture().map(|picture| picture.format)
    }

    /// The size of an image's base level, or of a pixel buffer.
    pub fn size(&self) -> Option<Extent> {
        self.storage.shape.picture().map(|picture| picture.size)
    }

    /// An image's target. A renderbuffer's is `Tex2d`.
    pub fn target(&self) -> Option<Target> {
        self.image().ok().map(|image| image.target)
    }

    /// The levels of an image that CUDA sees.
    pub fn levels(&self) -> Option<Range<u32>> {
        self.image().ok().map(ImageShape::levels)
    }

    /// The device address of a buffer or a pixel buffer. It is valid until the hand-back, for work
    /// on the hand-over's streams.
    pub fn address(&self) -> Result<u64> {
        self.require_buffer()?;
        self.with(|view| Ok(view.member.address()))
    }

    /// Copies a buffer's bytes from `offset` on to the host, and waits for that.
    pub fn read_bytes(&self, offset: usize, out: &mut [u8]) -> Result<()> {
        // SAFETY: the slice is ours to write.
        unsafe { self.copy_bytes(offset, std::ptr::from_mut(out), Transfer::Read) }
    }

    /// Copies bytes from the host into a buffer from `offset` on, and waits for that.
    pub fn write_bytes(&self, offset: usize, data: &[u8]) -> Result<()> {
        self.require_writable()?;
        // SAFETY: the slice is only read.
        unsafe { self.copy_bytes(offset, data, Transfer::Write) }
    }

    /// # Safety
    /// `host` is valid, and can be written if the buffer is read.
    unsafe fn copy_bytes(
        &self,
        offset: usize,
        host: *const [u8],
        transfer: Transfer,
    ) -> Result<()> {
        self.require_buffer()?;
        if offset.checked_add(host.len()).is_none_or(|end| end > self.bytes()) {
            let what = format!("a range of {} bytes from byte {offset}", host.len());
            return Err(Error::OutOfBounds {
                what,
                bound: format!("the view has {}", self.bytes()),
            });
        }
        // SAFETY: the caller's promise, and the range has just been checked.
        self.with(|view| unsafe {
            view.copy_bytes(view.member.address() + offset as u64, host, transfer)
        })
    }

    /// A `CUsurfObject` over all layers or faces of an image's level. It is valid until the
    /// hand-back, and is not yours to destroy.
    pub fn surface(&self, level: u32) -> Result<u64> {
        self.require_writable()?;
        self.surface_for_reading(level)
    }

    /// As [`surface`](Self::surface), for a kernel that only reads it.
    pub fn surface_for_reading(&self, level: u32) -> Result<u64> {
        self.with_image(|view| view.surface(level))
    }

    /// A `CUtexObject` of an image. It is valid until the hand-back, and is not yours to destroy.
    pub fn texture(&self, sampler: Sampler) -> Result<u64> {
        self.with_image(|view| view.texture(sampler))
    }

    /// Copies a region of an image to the host, and waits for that.
    pub fn read_region(&self, region: Region, out: &mut [u8], layout: Layout) -> Result<()> {
        let linear = Linear::host(std::ptr::from_mut(out));
        // SAFETY: the slice is ours to write, and is borrowed past the wait.
        self.with_image(|view| unsafe { view.copy_region(region, linear, layout, Transfer::Read) })
    }

    /// Copies host memory into a region of an image, and waits for that.
    pub fn write_region(&self, region: Region, data: &[u8], layout: Layout) -> Result<()> {
        self.require_writable()?;
        // SAFETY: the slice is only read, and is borrowed past the wait.
        self.with_image(|view| unsafe {
            view.copy_region(region, Linear::host(data), layout, Transfer::Write)
        })
    }

    /// Queues a copy of a region of an image to device memory.
    ///
    /// # Safety
    /// The memory holds the region in this layout, and is ours until the stream has passed the copy.
    pub unsafe fn copy_to_raw(&self, region: Region, address: u64, layout: Layout) -> Result<()> {
        // SAFETY: the caller's promise.
        self.with_image(|view| unsafe {
            view.copy_region(region, Linear::unchecked(address), layout, Transfer::Read)
        })
    }

    /// Queues a copy from device memory into a region of an image.
    ///
    /// # Safety
    /// The memory holds the region in this layout, and stays so until the stream has passed the copy.
    pub unsafe fn copy_from_raw(&self, region: Region, address: u64, layout: Layout) -> Result<()> {
        self.require_writable()?;
        // SAFETY: the caller's promise.
        self.with_image(|view| unsafe {
            view.copy_region(region, Linear::unchecked(address), layout, Transfer::Write)
        })
    }

    /// Queues a conversion of an image or a pixel buffer into a tensor.
    ///
    /// # Safety
    /// The memory holds the tensor, and is ours until the stream has passed the conversion.
    pub unsafe fn read_tensor_raw(&self, out: RawTensor, conversion: Conversion) -> Result<()> {
        // SAFETY: the caller's promise.
        self.with(|view| unsafe { view.convert(out, None, &conversion, Transfer::Read) })
    }

    /// Queues a conversion of a tensor into an image or a pixel buffer.
    ///
    /// # Safety
    /// The memory holds the tensor, and stays so until the stream has passed the conversion.
    pub unsafe fn write_tensor_raw(&self, data: RawTensor, conversion: Conversion) -> Result<()> {
        self.require_writable()?;
        // SAFETY: the caller's promise.
        self.with(|view| unsafe { view.convert(data, None, &conversion, Transfer::Write) })
    }
}

impl std::fmt::Debug for View {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "View({}: {})", self.id, self.storage.shape)
    }
}
