//! The driver functions that the library calls, besides the graphics ones of `gl-cuda-sys`.
//!
//! cudarc has them too, but returns their codes as a closed enum, for which a code from a newer
//! driver is undefined behaviour. Here a code is a plain integer. Only the types come from cudarc.

use crate::types::{Error, Result};
use cudarc::driver::sys::{
    CUDA_ARRAY3D_DESCRIPTOR, CUDA_EXTERNAL_MEMORY_BUFFER_DESC, CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC, CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, CUDA_MEMCPY3D,
    CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC, CUarray, CUcontext, CUdevice, CUdevice_attribute,
    CUevent, CUexternalMemory, CUexternalSemaphore, CUfunction, CUmipmappedArray, CUmodule,
    CUpointer_attribute, CUstream,
};
use gl_cuda_sys::{CUresult, Driver as Library};
use std::ffi::{c_char, c_void};

/// A graph, or a user object.
type Opaque = *mut c_void;

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Functions {
            $(pub $name: unsafe extern "system" fn($($type),*) -> CUresult,)*
        }

        impl Functions {
            pub fn load() -> Result<Self> {
                let found = Library::addresses_of([$(stringify!($name)),*]);
                #[allow(non_snake_case)]
                let [$($name),*] = found.map_err(Error::NoDriver)?;
                Ok(Self {$(
                    // SAFETY: the address is not null, and this is the signature in `cuda.h`.
                    $name: unsafe {
                        type Function = unsafe extern "system" fn($($type),*) -> CUresult;
                        std::mem::transmute::<*const c_void, Function>($name)
                    },
                )*})
            }
        }
    };
}

// Every driver for CUDA 11.4 or newer has all of these.
functions! {
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxSynchronize();
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice);
    cuDeviceGetCount(*mut i32);
    cuDeviceGetName(*mut c_char, i32, CUdevice);
    cuDeviceGetUuid_v2(*mut [u8; 16], CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuThreadExchangeStreamCaptureMode(*mut u32);

    cuEventCreate(*mut CUevent, u32);
    cuEventDestroy_v2(CUevent);
    cuEventQuery(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventSynchronize(CUevent);
    cuStreamCreate(*mut CUstream, u32);
    cuStreamDestroy_v2(CUstream);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamIsCapturing(CUstream, *mut u32);
    cuStreamQuery(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, u32);

    cuGraphRetainUserObject(Opaque, Opaque, u32, u32);
    cuStreamGetCaptureInfo_v2(CUstream, *mut u32, *mut u64, *mut Opaque, *mut Opaque, *mut usize);
    cuUserObjectCreate(*mut Opaque, *mut c_void, unsafe extern "system" fn(*mut c_void), u32, u32);
    cuUserObjectRelease(Opaque, u32);

    cuLaunchKernel(
        CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut *mut c_void, *mut *mut c_void
    );
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleUnload(CUmodule);

    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemFreeHost(*mut c_void);
    cuMemHostAlloc(*mut *mut c_void, usize, u32);
    cuMemcpy3DAsync_v2(*const CUDA_MEMCPY3D, CUstream);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, CUstream);
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, CUstream);
    cuMemsetD8Async(u64, u8, usize, CUstream);
    cuPointerGetAttribute(*mut c_void, CUpointer_attribute, u64);

    cuMipmappedArrayCreate(*mut CUmipmappedArray, *const CUDA_ARRAY3D_DESCRIPTOR, u32);
    cuMipmappedArrayDestroy(CUmipmappedArray);
    cuMipmappedArrayGetLevel(*mut CUarray, CUmipmappedArray, u32);
    cuSurfObjectCreate(*mut u64, *const CUDA_RESOURCE_DESC);
    cuSurfObjectDestroy(u64);
    cuTexObjectCreate(*mut u64, *const CUDA_RESOURCE_DESC, *const CUDA_TEXTURE_DESC, *const c_void);
    cuTexObjectDestroy(u64);

    cuDestroyExternalMemory(CUexternalMemory);
    cuDestroyExternalSemaphore(CUexternalSemaphore);
    cuExternalMemoryGetMappedBuffer(
        *mut u64, CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC
    );
    cuExternalMemoryGetMappedMipmappedArray(
        *mut CUmipmappedArray, CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC
    );
    cuImportExternalMemory(*mut CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
    cuImportExternalSemaphore(*mut CUexternalSemaphore, *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC);
    cuSignalExternalSemaphoresAsync(
        *const CUexternalSemaphore, *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, u32, CUstream
    );
    cuWaitExternalSemaphoresAsync(
        *const CUexternalSemaphore, *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, u32, CUstream
    );
}

/// `cuCtxGetId`, which came with CUDA 12.
pub(super) type GetContextId = unsafe extern "system" fn(CUcontext, *mut u64) -> CUresult;

pub(super) fn load_get_context_id() -> Option<GetContextId> {
    let [address] = Library::addresses_of(["cuCtxGetId"]).ok()?;
    // SAFETY: the address is not null, and this is the signature in `cuda.h`.
    Some(unsafe { std::mem::transmute::<*const c_void, GetContextId>(address) })
}
