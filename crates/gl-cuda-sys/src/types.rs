//! Handles and constants, under the names of NVIDIA's headers.

use std::ffi::{c_int, c_uint, c_void};

/// A device.
pub type CUdevice = c_int;
/// An address in device memory.
pub type CUdeviceptr = u64;
/// A context.
pub type CUcontext = *mut c_void;
/// A stream.
pub type CUstream = *mut c_void;
/// One level of an image.
pub type CUarray = *mut c_void;
/// All levels of an image.
pub type CUmipmappedArray = *mut c_void;
/// A registered graphics object.
pub type CUgraphicsResource = *mut c_void;
/// One of the `CU_GL_DEVICE_LIST_*` constants.
pub type CUGLDeviceList = c_uint;
/// One of the `CU_D3D9_DEVICE_LIST_*` constants.
pub type CUd3d9DeviceList = c_uint;
/// The name of a GL object.
pub type GLuint = c_uint;
/// A GL constant.
pub type GLenum = c_uint;
/// A GPU of `WGL_NV_gpu_affinity`.
pub type HGPUNV = *mut c_void;
/// The COM interface, used only behind a pointer.
pub type IDirect3DDevice9 = c_void;
/// The COM interface, used only behind a pointer.
pub type IDirect3DResource9 = c_void;

/// CUDA reads and writes the object.
pub const CU_GRAPHICS_REGISTER_FLAGS_NONE: c_uint = 0;
/// CUDA only reads the object.
pub const CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY: c_uint = 1;
/// CUDA overwrites the whole object.
pub const CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD: c_uint = 2;
/// CUDA makes surface objects of the image.
pub const CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST: c_uint = 4;
/// CUDA gathers from the image.
pub const CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER: c_uint = 8;

/// CUDA reads and writes the object.
pub const CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE: c_uint = 0;
/// CUDA only reads the object.
pub const CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY: c_uint = 1;
/// CUDA overwrites the whole object.
pub const CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD: c_uint = 2;

/// Every GPU that the GL context uses.
pub const CU_GL_DEVICE_LIST_ALL: CUGLDeviceList = 1;
/// The GPUs that draw the current frame.
pub const CU_GL_DEVICE_LIST_CURRENT_FRAME: CUGLDeviceList = 2;
/// The GPUs that will draw the next frame.
pub const CU_GL_DEVICE_LIST_NEXT_FRAME: CUGLDeviceList = 3;

/// Every GPU that the Direct3D device uses.
pub const CU_D3D9_DEVICE_LIST_ALL: CUd3d9DeviceList = 1;
/// The GPUs that draw the current frame.
pub const CU_D3D9_DEVICE_LIST_CURRENT_FRAME: CUd3d9DeviceList = 2;
/// The GPUs that will draw the next frame.
pub const CU_D3D9_DEVICE_LIST_NEXT_FRAME: CUd3d9DeviceList = 3;
