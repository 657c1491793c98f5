//! What a kernel is given of an object that CUDA holds.

use crate::{
    arguments::{output, write_optional, write_struct},
    border::call,
    handles::{self, Opaque},
    object::glcuda_description,
    status::glcuda_status,
};
use gl_cuda::dynamic::View;
use std::{
    ffi::{c_ulonglong, c_void},
    mem::MaybeUninit,
};

/// One object while CUDA holds it. It is lent by a mapping or a ring's CUDA end, and is never
/// destroyed by you. What it gives is valid until the hand-back, on the hand-over's streams.
pub struct glcuda_view(pub(crate) View);

impl Opaque for glcuda_view {
    const NAME: &str = "view";
    const MISSING: glcuda_status = glcuda_status::GLCUDA_ERROR_STALE_VIEW;
    const WHY_MISSING: &str = "its object has been handed back; take a new view";
}

/// Fills `description`, whose `struct_size` you set first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_view_describe(
    view: *const glcuda_view,
    description: *mut glcuda_description,
) -> glcuda_status {
    call(|| {
        let view = &handles::get(view)?.0;
        let picture = view.format().zip(view.size());
        let image = view.target().zip(view.levels());
        let filled = glcuda_description::new(view.id(), view.bytes(), picture, image);
        // SAFETY: the rule for pointers.
        unsafe { write_struct(description, &filled, "description") }
    })
}

/// The device pointer of a buffer or a pixel buffer, and its size. `bytes` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_view_pointer(
    view: *const glcuda_view,
    pointer: Option<&mut MaybeUninit<*mut c_void>>,
    bytes: Option<&mut MaybeUninit<usize>>,
) -> glcuda_status {
    call(|| {
        let pointer = output(pointer, "pointer")?;
        let view = &handles::get(view)?.0;
        pointer.write(std::ptr::without_provenance_mut(view.address()? as usize));
        write_optional(bytes, view.bytes());
        Ok(())
    })
}

/// A `cudaSurfaceObject_t` over all layers or faces of an image's level. Do not destroy it.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_view_surface(
    view: *const glcuda_view,
    level: u32,
    surface: Option<&mut MaybeUninit<c_ulonglong>>,
) -> glcuda_status {
    call(|| {
        output(surface, "surface")?.write(handles::get(view)?.0.surface(level)?);
        Ok(())
    })
}

/// The same for a kernel that only reads it, which a read-only view allows too.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_view_surface_for_reading(
    view: *const glcuda_view,
    level: u32,
    surface: Option<&mut MaybeUninit<c_ulonglong>>,
) -> glcuda_status {
    call(|| {
        output(surface, "surface")?.write(handles::get(view)?.0.surface_for_reading(level)?);
        Ok(())
    })
}
