//! Conversions between tensors and the views of images and pixel buffers.

use super::{Access, BufferView, ImageView, Writable};
use crate::{
    types::format::FormatType,
    types::{Conversion, Extent, RawTensor, Result, TensorElement, TensorShape, Transfer},
};
use bytemuck::Pod;
use cudarc::driver::{DevicePtr, DevicePtrMut};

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
                self.view.read_tensor(out, shape.into(), conversion)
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
                self.view.write_tensor(data, shape.into(), conversion)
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
