//! Copies between host memory, device memory and arrays.

use super::{Array, Stream};
use crate::types::{Extent, Result};
use cudarc::driver::sys::{self, CUmemorytype::*};
use std::ptr::null_mut;

/// One end of a copy. `pitch` is the bytes from row to row, `rows` the rows from layer to layer.
#[derive(Clone, Copy)]
pub(crate) enum CopyEnd {
    Host { address: *mut u8, pitch: usize, rows: usize },
    Device { address: u64, pitch: usize, rows: usize },
    Array { array: Array, origin: [u32; 3] },
}

impl CopyEnd {
    pub fn host(address: *mut u8) -> Self {
        Self::Host { address, pitch: 0, rows: 0 }
    }

    pub fn device(address: u64) -> Self {
        Self::Device { address, pitch: 0, rows: 0 }
    }

    fn address(self) -> u64 {
        match self {
            Self::Host { address, .. } => address as u64,
            Self::Device { address, .. } => address,
            Self::Array { .. } => 0,
        }
    }

    /// The pitch and the rows. A stored 0 stands for those of a tightly packed box.
    fn strides(self, row_bytes: usize, height: usize) -> (usize, usize) {
        match self {
            Self::Host { pitch, rows, .. } | Self::Device { pitch, rows, .. } => {
                (pitch.max(row_bytes), rows.max(height))
            }
            Self::Array { .. } => (0, 0),
        }
    }

    /// The memory type, the array and the origin, as `CUDA_MEMCPY3D` takes them.
    fn parts(self) -> (sys::CUmemorytype, sys::CUarray, [usize; 3]) {
        match self {
            Self::Host { .. } => (CU_MEMORYTYPE_HOST, null_mut(), [0; 3]),
            Self::Device { .. } => (CU_MEMORYTYPE_DEVICE, null_mut(), [0; 3]),
            Self::Array { array, origin } => {
                (CU_MEMORYTYPE_ARRAY, array.0.0, origin.map(|at| at as usize))
            }
        }
    }
}

/// Queues a copy between two linear places, of which at most one is on the host.
///
/// # Safety
/// Both ranges are valid until the stream has passed the copy.
pub(crate) unsafe fn copy_bytes(
    from: CopyEnd,
    to: CopyEnd,
    bytes: usize,
    stream: Stream,
) -> Result<()> {
    let Stream { context, raw } = stream;
    // SAFETY: the caller's promise.
    unsafe {
        match (from, to) {
            _ if bytes == 0 => Ok(()),
            (CopyEnd::Host { address, .. }, _) => {
                cu_beside_captures!(
                    context,
                    cuMemcpyHtoDAsync_v2(to.address(), address.cast(), bytes, raw)
                )
            }
            (_, CopyEnd::Host { address, .. }) => {
                cu_beside_captures!(
                    context,
                    cuMemcpyDtoHAsync_v2(address.cast(), from.address(), bytes, raw)
                )
            }
            _ => cu!(context, cuMemcpyDtoDAsync_v2(to.address(), from.address(), bytes, raw)),
        }
    }
}

/// Queues a copy of a box of texels.
///
/// # Safety
/// Both boxes are valid until the stream has passed the copy.
pub(crate) unsafe fn copy_box(
    from: CopyEnd,
    to: CopyEnd,
    size: Extent,
    texel_bytes: usize,
    stream: Stream,
) -> Result<()> {
    let row_bytes = size.width as usize * texel_bytes;
    let height = size.height as usize;
    let (from_type, from_array, from_origin) = from.parts();
    let (to_type, to_array, to_origin) = to.parts();
    let (from_pitch, from_rows) = from.strides(row_bytes, height);
    let (to_pitch, to_rows) = to.strides(row_bytes, height);
    let copy = sys::CUDA_MEMCPY3D {
        srcXInBytes: from_origin[0] * texel_bytes,
        srcY: from_origin[1],
        srcZ: from_origin[2],
        srcLOD: 0,
        srcMemoryType: from_type,
        srcHost: from.address() as _,
        srcDevice: from.address(),
        srcArray: from_array,
        reserved0: null_mut(),
        srcPitch: from_pitch,
        srcHeight: from_rows,
        dstXInBytes: to_origin[0] * texel_bytes,
        dstY: to_origin[1],
        dstZ: to_origin[2],
        dstLOD: 0,
        dstMemoryType: to_type,
        dstHost: to.address() as _,
        dstDevice: to.address(),
        dstArray: to_array,
        reserved1: null_mut(),
        dstPitch: to_pitch,
        dstHeight: to_rows,
        WidthInBytes: row_bytes,
        Height: height,
        Depth: size.depth as usize,
    };
    // SAFETY: the caller's promise. The memory types tell the driver which fields to read.
    unsafe { cu_beside_captures!(stream.context, cuMemcpy3DAsync_v2(&copy, stream.raw)) }
}
