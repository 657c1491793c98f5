//! Creates and adopts objects.

use crate::{
    arguments::{Growing, apply_if, choose, output, read_struct},
    border::call,
    failure::{Failure, Result},
    geometry::{format_of, gl_name, glcuda_extent, target_of},
    handles,
    interop::{glcuda_interop, glcuda_transport},
    object::glcuda_object,
    status::glcuda_status,
};
use gl_cuda::{
    AdoptOptions, BufferOptions, ImageOptions,
    dynamic::{Interop, Object},
};
use std::{
    ffi::{CStr, c_char},
    mem::MaybeUninit,
};

/// As a count of levels: all of them, down to one texel, also after a resize.
pub const GLCUDA_ALL_LEVELS: u32 = u32::MAX;

/// Options for a created buffer or pixel buffer.
#[repr(C)]
pub struct glcuda_buffer_options {
    struct_size: usize,
    /// Names the object in the report, and in GL debuggers.
    label: *const c_char,
    /// Uses this transport, or fails.
    transport: MaybeUninit<glcuda_transport>,
    /// Leaves deleting the GL object to you.
    user_owned: MaybeUninit<bool>,
    /// Lets `glMapBufferRange` map it, at the price of a copy in each hand-over.
    gl_mappable: MaybeUninit<bool>,
}

/// Options for a created texture or renderbuffer.
#[repr(C)]
pub struct glcuda_image_options {
    struct_size: usize,
    /// Names the object in the report, and in GL debuggers.
    label: *const c_char,
    /// Uses this transport, or fails.
    transport: MaybeUninit<glcuda_transport>,
    /// A texture's mip levels, or `GLCUDA_ALL_LEVELS`. 0 counts as 1.
    levels: u32,
    /// Leaves deleting the GL object to you.
    user_owned: MaybeUninit<bool>,
    /// Lets kernels call `tex2Dgather` on it.
    gather: MaybeUninit<bool>,
}

/// Options for an adopted texture or renderbuffer.
#[repr(C)]
pub struct glcuda_adopt_options {
    struct_size: usize,
    /// With a `level_count`, CUDA gets only those levels from this one on.
    first_level: u32,
    level_count: u32,
    /// Lets kernels call `tex2Dgather` on it.
    gather: MaybeUninit<bool>,
    /// Registers a texture from `glTexImage` as it is, which saves a copy in each hand-over. Give
    /// it new storage only through `glcuda_object_respecify`.
    locked: MaybeUninit<bool>,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_buffer_options {}
// SAFETY: as above.
unsafe impl Growing for glcuda_image_options {}
// SAFETY: as above.
unsafe impl Growing for glcuda_adopt_options {}

/// Begins a builder with the options that buffers and images have in common.
macro_rules! common_options {
    ($builder:ident, $given:ident) => {{
        let mut options = apply_if($given.user_owned, $builder::new(), $builder::user_owned);
        if let Some(transport) = choose($given.transport)? {
            options = options.transport(transport);
        }
        if !$given.label.is_null() {
            // SAFETY: the rule for pointers.
            options = options.label(unsafe { CStr::from_ptr($given.label) }.to_string_lossy());
        }
        options
    }};
}

/// # Safety
/// The rule for pointers.
unsafe fn buffer_options(pointer: *const glcuda_buffer_options) -> Result<BufferOptions> {
    // SAFETY: the caller's promise.
    let given = unsafe { read_struct(pointer) }?;
    let options = common_options!(BufferOptions, given);
    Ok(apply_if(given.gl_mappable, options, BufferOptions::gl_mappable))
}

/// # Safety
/// The rule for pointers.
unsafe fn image_options(pointer: *const glcuda_image_options) -> Result<ImageOptions> {
    // SAFETY: the caller's promise.
    let given = unsafe { read_struct(pointer) }?;
    let options = common_options!(ImageOptions, given);
    let options = apply_if(given.gather, options, ImageOptions::gather);
    Ok(match given.levels {
        0 => options,
        GLCUDA_ALL_LEVELS => options.all_levels(),
        count => options.levels(count),
    })
}

/// # Safety
/// The rule for pointers.
unsafe fn adopt_options(pointer: *const glcuda_adopt_options) -> Result<AdoptOptions> {
    // SAFETY: the caller's promise.
    let given = unsafe { read_struct(pointer) }?;
    let options = apply_if(given.gather, AdoptOptions::new(), AdoptOptions::gather);
    let options = apply_if(given.locked, options, AdoptOptions::locked);
    match (given.first_level, given.level_count) {
        (0, 0) => Ok(options),
        (_, 0) => Err(Failure::invalid("first_level needs a level_count")),
        (first, count) => Ok(options.levels(first..first.saturating_add(count))),
    }
}

/// The body of each function here.
fn make(
    interop: *const glcuda_interop,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
    make_with: impl FnOnce(&Interop) -> Result<Object>,
) -> glcuda_status {
    call(|| {
        let object = output(object, "object")?;
        let made = make_with(&handles::get(interop)?.inner)?;
        object.write(handles::insert(glcuda_object(made)));
        Ok(())
    })
}

/// Creates a zeroed buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_create_buffer(
    interop: *const glcuda_interop,
    bytes: usize,
    options: *const glcuda_buffer_options,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| {
        // SAFETY: the rule for pointers.
        let options = unsafe { buffer_options(options) }?;
        Ok(interop.create_buffer(bytes, options)?)
    })
}

/// Creates a zeroed buffer that holds a picture in tightly packed rows. `format` is a sized
/// internal format, such as `GL_RGBA8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_create_pixel_buffer(
    interop: *const glcuda_interop,
    format: u32,
    size: glcuda_extent,
    options: *const glcuda_buffer_options,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| {
        // SAFETY: the rule for pointers.
        let options = unsafe { buffer_options(options) }?;
        Ok(interop.create_pixel_buffer(format_of(format)?, size.into(), options)?)
    })
}

/// Creates a zeroed texture. `target` is GL's, such as `GL_TEXTURE_2D`, and `format` is a sized
/// internal format, such as `GL_RGBA8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_create_texture(
    interop: *const glcuda_interop,
    target: u32,
    format: u32,
    size: glcuda_extent,
    options: *const glcuda_image_options,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| {
        // SAFETY: the rule for pointers.
        let options = unsafe { image_options(options) }?;
        Ok(interop.create_texture(target_of(target)?, format_of(format)?, size.into(), options)?)
    })
}

/// Creates a zeroed renderbuffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_create_renderbuffer(
    interop: *const glcuda_interop,
    format: u32,
    size: glcuda_extent,
    options: *const glcuda_image_options,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| {
        // SAFETY: the rule for pointers.
        let options = unsafe { image_options(options) }?;
        Ok(interop.create_renderbuffer(format_of(format)?, size.into(), options)?)
    })
}

/// Adopts a buffer of yours. If you resize it with GL, the next hand-over follows.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_adopt_buffer(
    interop: *const glcuda_interop,
    name: u32,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| Ok(interop.adopt_buffer(gl_name(name)?, None)?))
}

/// Adopts some bytes of a buffer of yours.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_adopt_buffer_range(
    interop: *const glcuda_interop,
    name: u32,
    offset: usize,
    bytes: usize,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    let range = offset..offset.saturating_add(bytes);
    make(interop, object, |interop| Ok(interop.adopt_buffer(gl_name(name)?, Some(range))?))
}

/// Adopts a buffer of yours whose first bytes hold a picture in tightly packed rows.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_adopt_pixel_buffer(
    interop: *const glcuda_interop,
    name: u32,
    format: u32,
    size: glcuda_extent,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| {
        Ok(interop.adopt_pixel_buffer(gl_name(name)?, format_of(format)?, size.into())?)
    })
}

/// Adopts a texture of yours, of any target and format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_adopt_texture(
    interop: *const glcuda_interop,
    name: u32,
    options: *const glcuda_adopt_options,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| {
        // SAFETY: the rule for pointers.
        let options = unsafe { adopt_options(options) }?;
        Ok(interop.adopt_texture(gl_name(name)?, options)?)
    })
}

/// Adopts a renderbuffer of yours, of any format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_adopt_renderbuffer(
    interop: *const glcuda_interop,
    name: u32,
    options: *const glcuda_adopt_options,
    object: Option<&mut MaybeUninit<*mut glcuda_object>>,
) -> glcuda_status {
    make(interop, object, |interop| {
        // SAFETY: the rule for pointers.
        let options = unsafe { adopt_options(options) }?;
        Ok(interop.adopt_renderbuffer(gl_name(name)?, options)?)
    })
}
