//! A mapped buffer, as cudarc's kernels, copies and libraries take it.

use super::{Access, Cursor, ReadOnly, ReadWrite, Writable};
use crate::{
    Error, Extent, Result,
    cuda::{self, Place},
    format::FormatType,
    shape::Element,
    side::{CudaSide, Lanes},
};
use bytemuck::Pod;
use cudarc::driver::{
    CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, DriverError, LaunchArgs, PushKernelArg,
    SyncOnDrop, sys,
};
use std::{
    marker::PhantomData,
    ops::{Bound, RangeBounds},
    sync::Arc,
};

/// Elements of a buffer that CUDA holds.
///
/// Pass `&view` or `&mut view` to a launch for a `const T*` or a `T*`, or to any cudarc call that
/// takes a `DevicePtr` or a `DevicePtrMut`. Such a call is ordered against the hand-over on any
/// stream. On a stream that the mapping was not told of with `also_on`, it also waits until it has
/// finished.
pub struct BufferView<'m, T, A = ReadWrite, Size = ()> {
    address: u64,
    len: usize,
    side: &'m Arc<CudaSide>,
    lanes: &'m Lanes,
    size: Size,
    _types: PhantomData<(T, A)>,
}

/// The texels of a pixel buffer that CUDA holds: tightly packed rows, from GL's row 0 on.
pub type PixelView<'m, F, A = ReadWrite> = BufferView<'m, <F as FormatType>::Texel, A, Extent>;

impl<'m, T: Pod, A: Access> BufferView<'m, T, A> {
    pub(crate) fn next(cursor: &mut Cursor<'m>) -> Self {
        let (member, lanes) = cursor.next();
        let len = member.side.shape.bytes() / size_of::<T>();
        Self {
            address: member.address,
            len,
            side: &member.side,
            lanes,
            size: (),
            _types: PhantomData,
        }
    }
}

impl<'m, T: Pod, A: Access> BufferView<'m, T, A, Extent> {
    pub(crate) fn next_picture(cursor: &mut Cursor<'m>) -> Self {
        let size = cursor.clone().next().0.side.shape.image().size;
        let BufferView { address, len, side, lanes, .. } = BufferView::<T, A>::next(cursor);
        Self { address, len, side, lanes, size, _types: PhantomData }
    }

    /// The picture's width and height.
    pub fn size(&self) -> Extent {
        self.size
    }
}

impl<'m, T: Pod, A: Access, Size> BufferView<'m, T, A, Size> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Only a slice of a view can be empty.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device address, for code that does not use cudarc. It is valid until the hand-back, for
    /// work on the mapping's streams.
    pub fn address(&self) -> u64 {
        self.address
    }

    fn part<B>(&self, range: impl RangeBounds<usize>) -> Result<BufferView<'m, T, B>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let bound = format!("the view has {} elements", self.len);
            return Err(Error::OutOfBounds { what: format!("the range {start}..{end}"), bound });
        }
        let address = self.address + (start * size_of::<T>()) as u64;
        Ok(BufferView {
            address,
            len: end - start,
            side: self.side,
            lanes: self.lanes,
            size: (),
            _types: PhantomData,
        })
    }

    /// A range of the elements, to read.
    ///
    /// # Errors
    /// If the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<BufferView<'_, T, ReadOnly>> {
        self.part(range)
    }

    /// A range of the elements, with this view's access.
    ///
    /// # Errors
    /// If the range is out of bounds.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<BufferView<'_, T, A>> {
        self.part(range)
    }

    /// The elements before `middle`, and the rest.
    ///
    /// # Errors
    /// If `middle` is out of bounds.
    pub fn split_at(self, middle: usize) -> Result<[BufferView<'m, T, A>; 2]> {
        Ok([self.part(..middle)?, self.part(middle..)?])
    }

    /// The same bytes as elements of another type, such as the `f32` that cuBLAS wants.
    ///
    /// # Errors
    /// If the bytes are no whole number of aligned `U`.
    pub fn cast<U: Pod>(self) -> Result<BufferView<'m, U, A>> {
        let (Self { address, side, lanes, .. }, bytes) = (&self, self.len * size_of::<T>());
        Element::of::<U>()?.fits(*address as usize % Element::MAX_ALIGN, bytes)?;
        let len = bytes / size_of::<U>();
        Ok(BufferView { address: *address, len, side, lanes, size: (), _types: PhantomData })
    }

    /// Copies all elements to the host, after the work queued so far, and waits for that.
    ///
    /// # Errors
    /// If the host has no room for them, or CUDA fails.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut elements = super::region::zeroed(self.len)?;
        self.read_into(&mut elements).map(|()| elements)
    }

    /// As [`read`](Self::read), into a slice of the same length.
    ///
    /// # Errors
    /// If the lengths differ, or CUDA fails.
    pub fn read_into(&self, out: &mut [T]) -> Result<()> {
        self.copy(Place::device(self.address), Place::host(out.as_mut_ptr().cast()), out.len())
    }

    /// Copies a slice of the same length from the host, and waits for that.
    ///
    /// # Errors
    /// If the lengths differ, or CUDA fails.
    pub fn write(&mut self, data: &[T]) -> Result<()>
    where
        A: Writable,
    {
        self.copy(
            Place::host(data.as_ptr().cast_mut().cast()),
            Place::device(self.address),
            data.len(),
        )
    }

    fn copy(&self, from: Place, to: Place, len: usize) -> Result<()> {
        if len != self.len {
            let bound = format!("the view has {}; slice one of the two", self.len);
            return Err(Error::OutOfBounds { what: format!("a slice of {len} elements"), bound });
        }
        // SAFETY: both ends have `len` elements, and the caller borrows the host's past the wait.
        self.lanes.run_and_wait(|stream| unsafe {
            cuda::copy_bytes(from, to, len * size_of::<T>(), stream)
        })
    }

    /// cudarc gives this no way to fail, so a failure surfaces at the stream's next call.
    fn ordered<'a>(&self, stream: &'a CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        match self.lanes.order(self.side, stream) {
            Ok(guard) => (self.address, guard),
            Err(error) => {
                log::error!("while passing a view to cudarc: {error}");
                if error == Error::NotCapturable {
                    cuda::Stream::new(&self.lanes.context, stream).spoil_capture();
                }
                let failure = DriverError(sys::CUresult::CUDA_ERROR_UNKNOWN);
                stream.context().record_err::<()>(Err(failure));
                // With a null address, the call cannot reach the memory out of turn.
                (0, SyncOnDrop::Sync(None))
            }
        }
    }
}

impl<T, A, Size> std::fmt::Debug for BufferView<'_, T, A, Size> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "BufferView({} elements at {:#x})", self.len, self.address)
    }
}

impl<T, A, Size> DeviceSlice<T> for BufferView<'_, T, A, Size> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.lanes.stream()
    }
}

impl<T: Pod, A: Access, Size> DevicePtr<T> for BufferView<'_, T, A, Size> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        self.ordered(stream)
    }
}

impl<T: Pod, A: Writable, Size> DevicePtrMut<T> for BufferView<'_, T, A, Size> {
    fn device_ptr_mut<'a>(
        &'a mut self,
        stream: &'a CudaStream,
    ) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        self.ordered(stream)
    }
}

// SAFETY: the argument is one device pointer, and the borrow keeps it in place until the launch.
unsafe impl<'a, 'b: 'a, T, A, Size> PushKernelArg<&'b BufferView<'_, T, A, Size>>
    for LaunchArgs<'a>
{
    fn arg(&mut self, view: &'b BufferView<'_, T, A, Size>) -> &mut Self {
        self.arg(&view.address)
    }
}

// SAFETY: as above.
unsafe impl<'a, 'b: 'a, T, A: Writable, Size> PushKernelArg<&'b mut BufferView<'_, T, A, Size>>
    for LaunchArgs<'a>
{
    fn arg(&mut self, view: &'b mut BufferView<'_, T, A, Size>) -> &mut Self {
        self.arg(&view.address)
    }
}
