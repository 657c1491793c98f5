//! Memory and semaphores imported from Vulkan.

use super::{Context, DeviceMemory, MipmappedArray, Pyramid, Raw, Stream, array::descriptor};
use crate::{
    types::format::Class,
    types::{ImageShape, OsHandle, Result},
};
use cudarc::driver::sys::{self, CUexternalMemoryHandleType::*, CUexternalSemaphoreHandleType::*};
use std::{mem::zeroed, sync::Arc};

/// Puts a handle into either descriptor's union.
macro_rules! handle_union {
    ($union:ty, $raw:expr) => {{
        // SAFETY: the union holds integers and pointers, for which zeroes are valid.
        let mut handle: $union = unsafe { zeroed() };
        #[cfg(unix)]
        let () = handle.fd = $raw;
        #[cfg(windows)]
        let () = handle.win32.handle = $raw;
        handle
    }};
}

/// Its mappings must be dropped before it.
pub(crate) struct ExternalMemory {
    context: Arc<Context>,
    raw: Raw<sys::CUextMemory_st>,
}

impl ExternalMemory {
    pub fn import(
        context: &Arc<Context>,
        handle: OsHandle,
        size: u64,
        dedicated: bool,
    ) -> Result<Self> {
        let mut raw = Raw::NULL;
        handle.import(|handle| {
            let descriptor = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
                type_: if cfg!(windows) {
                    CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32
                } else {
                    CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD
                },
                handle: handle_union!(
                    sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st__bindgen_ty_1,
                    handle
                ),
                size,
                flags: if dedicated { sys::CUDA_EXTERNAL_MEMORY_DEDICATED } else { 0 },
                reserved: [0; 16],
            };
            // SAFETY: the pointers are valid, and the handle is open.
            unsafe { cu_beside_captures!(context, cuImportExternalMemory(&mut raw.0, &descriptor)) }
        })?;
        Ok(Self { context: context.clone(), raw })
    }

    /// Maps the first `size` bytes.
    pub fn map_buffer(&self, size: u64) -> Result<DeviceMemory> {
        let context = self.context.clone();
        let mut address = 0;
        let range =
            sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset: 0, size, flags: 0, reserved: [0; 16] };
        // SAFETY: the pointers are valid, and the driver checks the range.
        unsafe {
            cu_beside_captures!(
                context,
                cuExternalMemoryGetMappedBuffer(&mut address, self.raw.0, &range)
            )
        }?;
        Ok(DeviceMemory { context, address })
    }

    pub fn map_image(
        &self,
        offset: u64,
        shape: &ImageShape,
        gather: bool,
    ) -> Result<MipmappedArray> {
        let mut image = sys::CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
            offset,
            arrayDesc: descriptor(shape, gather),
            numLevels: shape.level_count,
            reserved: [0; 16],
        };
        if !matches!(shape.format.row().class, Class::Depth | Class::Stencil) {
            image.arrayDesc.Flags |= sys::CUDA_ARRAY3D_COLOR_ATTACHMENT;
        }
        let context = self.context.clone();
        let mut raw = Raw::NULL;
        // SAFETY: the pointers are valid, and the driver checks the range.
        unsafe {
            cu_beside_captures!(
                context,
                cuExternalMemoryGetMappedMipmappedArray(&mut raw.0, self.raw.0, &image)
            )
        }?;
        Ok(MipmappedArray { context, pyramid: Pyramid(raw) })
    }
}

impl Drop for ExternalMemory {
    fn drop(&mut self) {
        // SAFETY: we own it.
        self.context.release(|| unsafe {
            cu_beside_captures!(self.context, cuDestroyExternalMemory(self.raw.0))
        });
    }
}

/// A binary semaphore. Its signals and waits must have finished before it drops.
pub(crate) struct ExternalSemaphore {
    context: Arc<Context>,
    raw: Raw<sys::CUextSemaphore_st>,
}

impl ExternalSemaphore {
    pub fn import(context: &Arc<Context>, handle: OsHandle) -> Result<Self> {
        let mut raw = Raw::NULL;
        handle.import(|handle| {
            let descriptor = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
                type_: if cfg!(windows) {
                    CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32
                } else {
                    CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD
                },
                handle: handle_union!(
                    sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1,
                    handle
                ),
                flags: 0,
                reserved: [0; 16],
            };
            // SAFETY: the pointers are valid, and the handle is open.
            unsafe {
                cu_beside_captures!(context, cuImportExternalSemaphore(&mut raw.0, &descriptor))
            }
        })?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn signal(&self, stream: Stream) -> Result<()> {
        // SAFETY: both are alive, and a binary semaphore's parameters are all zeroes.
        unsafe {
            cu!(
                self.context,
                cuSignalExternalSemaphoresAsync(&self.raw.0, &zeroed(), 1, stream.raw)
            )
        }
    }

    pub fn wait(&self, stream: Stream) -> Result<()> {
        // SAFETY: both are alive, and a binary semaphore's parameters are all zeroes.
        unsafe {
            cu!(self.context, cuWaitExternalSemaphoresAsync(&self.raw.0, &zeroed(), 1, stream.raw))
        }
    }
}

impl Drop for ExternalSemaphore {
    fn drop(&mut self) {
        let raw = self.raw.0;
        // SAFETY: we own it.
        self.context.release(|| unsafe {
            cu_beside_captures!(self.context, cuDestroyExternalSemaphore(raw))
        });
    }
}
