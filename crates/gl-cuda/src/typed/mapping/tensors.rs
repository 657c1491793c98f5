//! Conversions between tensors and the views of images and pixel buffers.

use super::{Access, BufferView, ImageView, Writable};
use crate::{
    hand_over::View,
    types::format::FormatType,
    types::{Conversion, Extent, RawTensor, Result, TensorElement, TensorShape, Transfer},
};
use bytemuck::Pod;
use cudarc::driver::{DevicePtr, DevicePtrMut};

fn read<E: TensorElement>(
    view: View,
    out: &mut impl DevicePtrMut<E>,
    shape: TensorShape,
    conversion: Conversion,
) -> Result<()> {
    view.check_owner(out.stream().context(), shape)?;
    let _current = view.enter_for_copy()?;
    let capacity = out.len();
    let (address, _order) = out.device_ptr_mut(view.stream());
    let tensor = RawTensor::new(address, E::TYPE, shape);
    // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
    unsafe { view.convert(tensor, Some(capacity), &conversion, Transfer::Read) }
}

fn write<E: TensorElement>(
    view: View,
    data: &impl DevicePtr<E>,
    shape: TensorShape,
    conversion: Conversion,
) -> Result<()> {
    view.check_owner(data.stream().context(), shape)?;
    let _current = view.enter_for_copy()?;
    let (address, _order) = data.device_ptr(view.stream());
    let tensor = RawTensor::new(address, E::TYPE, shape);
    // SAFETY: cudarc's guard orders the memory's other uses, and its release, after this.
    unsafe { view.convert(tensor, Some(data.len()), &conversion, Transfer::Write) }
}

macro_rules! conversions {
    ([$($generics:tt)*] $view:ty) => {
        impl<$($generics)*, A: Access> $view {
            /// Queues a [`Conversion`] of the picture into a tensor, such as a `CudaSlice`.
            ///
            /// # Errors
            /// If the shape does not fit the picture or the memory, its elements overlap, the
            /// conversion does not suit the format, or the memory is another CUDA context's.
            pub fn read_tensor<E: TensorElement>(
                &self,
                out: &mut impl DevicePtrMut<E>,
                shape: impl Into<TensorShape>,
                conversion: Conversion,
            ) -> Result<()> {
                read(self.view, out, shape.into(), conversion)
            }

            /// As [`read_tensor`](Self::read_tensor), into memory that another library owns.
            ///
            /// # Safety
            /// The memory holds the tensor, and is ours until the stream has passed the conversion.
            ///
            /// # Errors
            /// As there, or if the address is not aligned, or not on this GPU.
            pub unsafe fn read_tensor_raw(&self, out: RawTensor, conversion: Conversion) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe { self.view.convert(out, None, &conversion, Transfer::Read) }
            }

            /// Queues a [`Conversion`] of a tensor, such as a `CudaSlice`, into the picture.
            ///
            /// # Errors
            /// If the shape does not fit the picture or the memory, the conversion does not suit the
            /// format, or the memory is another CUDA context's.
            pub fn write_tensor<E: TensorElement>(
                &mut self,
                data: &impl DevicePtr<E>,
                shape: impl Into<TensorShape>,
                conversion: Conversion,
            ) -> Result<()>
            where
                A: Writable,
            {
                write(self.view, data, shape.into(), conversion)
            }

            /// As [`write_tensor`](Self::write_tensor), from memory that another library owns.
            ///
            /// # Safety
            /// The memory holds the tensor, and stays so until the stream has passed the conversion.
            ///
            /// # Errors
            /// As there, or if the address is not aligned, or not on this GPU.
            pub unsafe fn write_tensor_raw(&mut self, data: RawTensor, conversion: Conversion) -> Result<()>
            where
                A: Writable,
            {
                // SAFETY: the caller's promise.
                unsafe { self.view.convert(data, None, &conversion, Transfer::Write) }
            }
        }
    };
}

conversions!([F: FormatType] ImageView<'_, F, A>);
conversions!([T: Pod] BufferView<'_, T, A, Extent>);
