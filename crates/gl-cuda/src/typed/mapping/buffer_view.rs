//! A mapped buffer, as cudarc's kernels, copies and libraries take it.

use super::{Access, Cursor, ReadOnly, ReadWrite, Writable};
use crate::{
    hand_over::View,
    types::format::FormatType,
    types::{Element, Error, Extent, Result, Transfer, zeroed_vec},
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
    pub(super) view: View<'m>,
    size: Size,
    _types: PhantomData<(T, A)>,
}

/// The texels of a pixel buffer that CUDA holds: tightly packed rows, from GL's row 0 on.
pub type PixelView<'m, F, A = ReadWrite> = BufferView<'m, <F as FormatType>::Texel, A, Extent>;

impl<'m, T: Pod, A: Access> BufferView<'m, T, A> {
    pub(crate) fn next(cursor: &mut Cursor<'m>) -> Self {
        let view = cursor.next();
        let len = view.shape().bytes() / size_of::<T>();
        Self { address: view.member.address(), len, view, size: (), _types: PhantomData }
    }
}

impl<'m, T: Pod, A: Access> BufferView<'m, T, A, Extent> {
    pub(crate) fn next_picture(cursor: &mut Cursor<'m>) -> Self {
        let BufferView { address, len, view, .. } = BufferView::<T, A>::next(cursor);
        Self { address, len, view, size: view.shape().image().size, _types: PhantomData }
    }

    /// The picture's width and height, and its number of layers.
    pub fn size(&self) -> Extent {
        self.size
    }
}

impl<'m, T: Pod, A: Access, Size> BufferView<'m, T, A, Size> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements. Its address may then be null.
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
        Ok(BufferView { address, len: end - start, view: self.view, size: (), _types: PhantomData })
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
        let Self { address, view, .. } = self;
        let bytes = self.len * size_of::<T>();
        Element::of::<U>()?.fits(address as usize % Element::MAX_ALIGN, bytes)?;
        Ok(BufferView { address, len: bytes / size_of::<U>(), view, size: (), _types: PhantomData })
    }

    /// Copies all elements to the host, after the work queued so far, and waits for that.
    ///
    /// # Errors
    /// If the host has no room for them, or CUDA fails.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut elements = zeroed_vec(self.len)?;
        self.read_into(&mut elements)?;
        Ok(elements)
    }

    /// As [`read`](Self::read), into a slice of the same length.
    ///
    /// # Errors
    /// If the lengths differ, or CUDA fails.
    pub fn read_into(&self, out: &mut [T]) -> Result<()> {
        self.check_len(out.len())?;
        let host: *mut [u8] = bytemuck::cast_slice_mut(out);
        // SAFETY: the lengths agree, and the slice is ours to write.
        unsafe { self.view.copy_bytes(self.address, host, Transfer::Read) }
    }

    /// Copies a slice of the same length from the host, and waits for that.
    ///
    /// # Errors
    /// If the lengths differ, or CUDA fails.
    pub fn write(&mut self, data: &[T]) -> Result<()>
    where
        A: Writable,
    {
        self.check_len(data.len())?;
        // SAFETY: the lengths agree.
        unsafe {
            self.view.copy_bytes(self.address, bytemuck::cast_slice::<T, u8>(data), Transfer::Write)
        }
    }

    fn check_len(&self, len: usize) -> Result<()> {
        if len != self.len {
            let bound = format!("the view has {}; slice one of the two", self.len);
            return Err(Error::OutOfBounds { what: format!("a slice of {len} elements"), bound });
        }
        Ok(())
    }

    /// The address for a cudarc call on `stream`, with the guard that orders the call against the
    /// hand-over. cudarc's traits cannot fail, so an error surfaces at the stream's next call.
    fn address_on<'a>(&self, stream: &'a CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        match self.view.order_call(stream) {
            Ok(guard) => (self.address, guard),
            Err(error) => {
                log::error!("while passing a view to cudarc: {error}");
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
        self.view.stream()
    }
}

impl<T: Pod, A: Access, Size> DevicePtr<T> for BufferView<'_, T, A, Size> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        self.address_on(stream)
    }
}

impl<T: Pod, A: Writable, Size> DevicePtrMut<T> for BufferView<'_, T, A, Size> {
    fn device_ptr_mut<'a>(
        &'a mut self,
        stream: &'a CudaStream,
    ) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        self.address_on(stream)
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
