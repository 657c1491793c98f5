//! One table of function pointers for each API.

use crate::{CUresult, LoadError, types::*};
use libloading::Library;
use std::ffi::{c_char, c_int, c_uint};

macro_rules! tables {
    ($($(#[$doc:meta])* $table:ident {
        $($function:ident = $symbol:literal ($($argument:ident: $type:ty),*);)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy)]
        #[non_exhaustive]
        pub struct $table {$(
            #[doc = concat!("The driver's `", $symbol, "`.")]
            pub $function: unsafe extern "system" fn($($argument: $type),*) -> CUresult,
        )*}

        impl $table {
            pub(crate) fn load(library: &Library) -> Result<Self, LoadError> {
                Ok(Self {$(
                    // SAFETY: the field's type is the function's signature in NVIDIA's header.
                    $function: *unsafe { library.get($symbol) }
                        .map_err(|_| LoadError::MissingFunction($symbol))?,
                )*})
            }
        }
    )*};
}

tables! {
    /// What a caller needs to find out, with no risk of a panic, whether the driver works.
    Core {
        cuInit = "cuInit" (flags: c_uint);
        cuDriverGetVersion = "cuDriverGetVersion" (version: *mut c_int);
        cuGetErrorName = "cuGetErrorName" (error: CUresult, name: *mut *const c_char);
    }

    /// The `cuGraphics*` functions of `cuda.h`.
    Graphics {
        cuGraphicsUnregisterResource = "cuGraphicsUnregisterResource" (resource: CUgraphicsResource);
        cuGraphicsResourceSetMapFlags = "cuGraphicsResourceSetMapFlags_v2"
            (resource: CUgraphicsResource, flags: c_uint);
        cuGraphicsMapResources = "cuGraphicsMapResources"
            (count: c_uint, resources: *mut CUgraphicsResource, stream: CUstream);
        cuGraphicsUnmapResources = "cuGraphicsUnmapResources"
            (count: c_uint, resources: *mut CUgraphicsResource, stream: CUstream);
        cuGraphicsResourceGetMappedPointer = "cuGraphicsResourceGetMappedPointer_v2"
            (address: *mut CUdeviceptr, size: *mut usize, resource: CUgraphicsResource);
        cuGraphicsResourceGetMappedMipmappedArray = "cuGraphicsResourceGetMappedMipmappedArray"
            (array: *mut CUmipmappedArray, resource: CUgraphicsResource);
        cuGraphicsSubResourceGetMappedArray = "cuGraphicsSubResourceGetMappedArray"
            (array: *mut CUarray, resource: CUgraphicsResource, layer: c_uint, level: c_uint);
    }

    /// The functions of `cudaGL.h` that every platform has.
    Gl {
        cuGLCtxCreate = "cuGLCtxCreate_v2" (context: *mut CUcontext, flags: c_uint, device: CUdevice);
        cuGLGetDevices = "cuGLGetDevices_v2"
            (count: *mut c_uint, devices: *mut CUdevice, capacity: c_uint, list: CUGLDeviceList);
        cuGraphicsGLRegisterBuffer = "cuGraphicsGLRegisterBuffer"
            (resource: *mut CUgraphicsResource, buffer: GLuint, flags: c_uint);
        cuGraphicsGLRegisterImage = "cuGraphicsGLRegisterImage"
            (resource: *mut CUgraphicsResource, image: GLuint, target: GLenum, flags: c_uint);
    }

    /// The function of `cudaGL.h` that only Windows has.
    Wgl {
        cuWGLGetDevice = "cuWGLGetDevice" (device: *mut CUdevice, gpu: HGPUNV);
    }

    /// The current functions of `cudaD3D9.h`.
    D3d9 {
        cuD3D9GetDevice = "cuD3D9GetDevice" (device: *mut CUdevice, adapter_name: *const c_char);
        cuD3D9GetDevices = "cuD3D9GetDevices" (count: *mut c_uint, devices: *mut CUdevice,
            capacity: c_uint, d3d_device: *mut IDirect3DDevice9, list: CUd3d9DeviceList);
        cuD3D9CtxCreate = "cuD3D9CtxCreate_v2" (context: *mut CUcontext, device: *mut CUdevice,
            flags: c_uint, d3d_device: *mut IDirect3DDevice9);
        cuD3D9CtxCreateOnDevice = "cuD3D9CtxCreateOnDevice" (context: *mut CUcontext,
            flags: c_uint, d3d_device: *mut IDirect3DDevice9, device: CUdevice);
        cuD3D9GetDirect3DDevice = "cuD3D9GetDirect3DDevice" (d3d_device: *mut *mut IDirect3DDevice9);
        cuGraphicsD3D9RegisterResource = "cuGraphicsD3D9RegisterResource"
            (resource: *mut CUgraphicsResource, d3d_resource: *mut IDirect3DResource9, flags: c_uint);
    }
}
