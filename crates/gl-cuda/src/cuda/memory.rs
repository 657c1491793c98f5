//! Linear device memory and pinned host memory.

use super::{Context, Raw, Stream};
use crate::types::{Error, Result};
use cudarc::driver::sys::CUpointer_attribute;
use gl_cuda_sys::CUresult;
use std::{ffi::c_void, sync::Arc};

impl Context {
    /// The ordinal of the device that `address` was allocated for, or `None` if CUDA does not know it.
    pub fn device_of(&self, address: u64) -> Result<Option<usize>> {
        let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        let mut ordinal = 0i32;
        let answer = (&raw mut ordinal).cast();
        // SAFETY: the answer is one integer, and the driver takes any address.
        match unsafe { cu!(self, cuPointerGetAttribute(answer, attribute, address)) } {
            Err(Error::Cuda { code: CUresult::ERROR_INVALID_VALUE, .. }) => Ok(None),
            asked => asked.map(|()| usize::try_from(ordinal).ok()),
        }
    }
}

pub(crate) struct DeviceMemory {
    pub(super) context: Arc<Context>,
    pub address: u64,
}

impl DeviceMemory {
    /// The zeroes are queued on `stream`.
    pub fn zeroed(context: &Arc<Context>, bytes: usize, stream: Stream) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is valid.
        unsafe { cu_beside_captures!(context, cuMemAlloc_v2(&mut address, bytes)) }?;
        let memory = Self { context: context.clone(), address };
        // SAFETY: the range was just allocated, and freeing it waits for the work.
        unsafe { cu!(context, cuMemsetD8Async(address, 0, bytes, stream.raw)) }?;
        Ok(memory)
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: we own it.
        self.context
            .release(|| unsafe { cu_beside_captures!(self.context, cuMemFree_v2(self.address)) });
    }
}

pub(crate) struct PinnedMemory {
    context: Arc<Context>,
    raw: Raw<c_void>,
}

impl PinnedMemory {
    pub fn zeroed(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let mut raw = Raw::NULL;
        // SAFETY: the pointer is valid, and on success leads to `bytes` writable bytes.
        unsafe {
            cu_beside_captures!(context, cuMemHostAlloc(&mut raw.0, bytes, 0))?;
            raw.0.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self { context: context.clone(), raw })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.raw.0.cast()
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: we own it.
        self.context
            .release(|| unsafe { cu_beside_captures!(self.context, cuMemFreeHost(self.raw.0)) });
    }
}
