//! Plain copies between a view and host or device memory. They convert nothing, and never flip.

use crate::{
    arguments::{Growing, array, read_struct},
    border::call,
    failure::{Failure, Result},
    geometry::glcuda_region,
    handles,
    status::glcuda_status,
    view::glcuda_view,
};
use gl_cuda::{Layout, Region};
use std::ffi::c_void;

/// Options for a copy between an image and linear memory.
#[repr(C)]
pub struct glcuda_copy_options {
    struct_size: usize,
    /// The bytes from one row of the memory to the next. By default rows have no gaps.
    pitch: usize,
    /// The rows from one layer of the memory to the next. By default it is the region's height.
    rows_per_layer: usize,
    /// The part of the image.
    region: glcuda_region,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_copy_options {}

impl glcuda_copy_options {
    fn split(self) -> (Region, Layout) {
        let mut layout = if self.pitch == 0 { Layout::PACKED } else { Layout::pitch(self.pitch) };
        if self.rows_per_layer > 0 {
            layout = layout.rows_per_layer(self.rows_per_layer);
        }
        (self.region.into(), layout)
    }
}

pub(crate) fn device_address(pointer: *const c_void, name: &str) -> Result<u64> {
    if pointer.is_null() { Err(Failure::null(name)) } else { Ok(pointer.addr() as u64) }
}

/// Copies a buffer's bytes from `offset` on to the host, and waits for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_read_bytes(
    view: *const glcuda_view,
    offset: usize,
    host: *mut c_void,
    bytes: usize,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let host = unsafe { &mut *array(host.cast::<u8>(), bytes, "host")? };
        Ok(handles::get(view)?.0.read_bytes(offset, host)?)
    })
}

/// Copies bytes from the host into a buffer from `offset` on, and waits for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_write_bytes(
    view: *const glcuda_view,
    offset: usize,
    host: *const c_void,
    bytes: usize,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let host = unsafe { &*array(host.cast::<u8>(), bytes, "host")? };
        Ok(handles::get(view)?.0.write_bytes(offset, host)?)
    })
}

/// Copies an image to host memory that has room for `bytes`, and waits for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_read_image(
    view: *const glcuda_view,
    host: *mut c_void,
    bytes: usize,
    options: *const glcuda_copy_options,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let (region, layout) = unsafe { read_struct(options) }?.split();
        // SAFETY: the same.
        let host = unsafe { &mut *array(host.cast::<u8>(), bytes, "host")? };
        Ok(handles::get(view)?.0.read_region(region, host, layout)?)
    })
}

/// Copies host memory of `bytes` into an image, and waits for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_write_image(
    view: *const glcuda_view,
    host: *const c_void,
    bytes: usize,
    options: *const glcuda_copy_options,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let (region, layout) = unsafe { read_struct(options) }?.split();
        // SAFETY: the same.
        let host = unsafe { &*array(host.cast::<u8>(), bytes, "host")? };
        Ok(handles::get(view)?.0.write_region(region, host, layout)?)
    })
}

/// Queues a copy of an image to device memory, which must have room for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_copy_to(
    view: *const glcuda_view,
    device: *mut c_void,
    options: *const glcuda_copy_options,
) -> glcuda_status {
    call(|| {
        let address = device_address(device, "device")?;
        // SAFETY: the rule for pointers, under which device memory lasts until the copy has run.
        unsafe {
            let (region, layout) = read_struct(options)?.split();
            Ok(handles::get(view)?.0.copy_to_raw(region, address, layout)?)
        }
    })
}

/// Queues a copy from device memory into an image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_copy_from(
    view: *const glcuda_view,
    device: *const c_void,
    options: *const glcuda_copy_options,
) -> glcuda_status {
    call(|| {
        let address = device_address(device, "device")?;
        // SAFETY: the rule for pointers, under which device memory lasts until the copy has run.
        unsafe {
            let (region, layout) = read_struct(options)?.split();
            Ok(handles::get(view)?.0.copy_from_raw(region, address, layout)?)
        }
    })
}
