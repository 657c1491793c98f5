//! Copies between a pixel buffer and GL's images.

use crate::{
    arguments::{Growing, is_set, read_struct},
    border::call,
    failure::Result,
    geometry::{glcuda_gl_image, glcuda_region},
    handles,
    object::glcuda_object,
    status::glcuda_status,
};
use gl_cuda::GlRegion;
use std::mem::MaybeUninit;

/// Options for a copy between a pixel buffer and a GL image.
#[repr(C)]
pub struct glcuda_pixel_options {
    struct_size: usize,
    /// The part of the image.
    region: glcuda_region,
    /// The buffer is used from this layer on, for as many layers as the region has.
    buffer_layer: u32,
    /// Lets the region fill only some of the buffer's layers. A `buffer_layer` above 0 implies it.
    some_layers: MaybeUninit<bool>,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_pixel_options {}

impl glcuda_pixel_options {
    fn part_of(self, image: glcuda_gl_image) -> Result<GlRegion> {
        let part = image.region(self.region)?;
        let takes_some_layers = is_set(self.some_layers) || self.buffer_layer > 0;
        Ok(if takes_some_layers { part.buffer_layer(self.buffer_layer) } else { part })
    }
}

/// Copies an image of the same size into a pixel buffer, on the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_object_read_from(
    pixel_buffer: *const glcuda_object,
    source: glcuda_gl_image,
    options: *const glcuda_pixel_options,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let source = unsafe { read_struct(options) }?.part_of(source)?;
        Ok(handles::get(pixel_buffer)?.0.read_from(source)?)
    })
}

/// Copies a pixel buffer to an image of the same size, on the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_object_write_to(
    pixel_buffer: *const glcuda_object,
    destination: glcuda_gl_image,
    options: *const glcuda_pixel_options,
) -> glcuda_status {
    call(|| {
        // SAFETY: the rule for pointers.
        let destination = unsafe { read_struct(options) }?.part_of(destination)?;
        Ok(handles::get(pixel_buffer)?.0.write_to(destination)?)
    })
}
