//! What can be done with an object outside a hand-over.

use crate::{
    arguments::{Choice, Growing, output, write_struct},
    border::{call, call_back},
    failure::Failure,
    geometry::{glcuda_extent, glcuda_kind},
    handles::{self, Opaque},
    interop::glcuda_transport,
    status::glcuda_status,
};
use gl_cuda::{Extent, Format, ObjectId, Target, dynamic::Object};
use std::{ffi::c_void, mem::MaybeUninit, ops::Range};

/// A buffer, a pixel buffer, a texture or a renderbuffer.
pub struct glcuda_object(pub(crate) Object);

impl Opaque for glcuda_object {
    const NAME: &str = "object";
    const WHY_MISSING: &str = "it has been destroyed, or the end that lent it has left that slot";
}

/// Any function of yours that takes its data.
pub type glcuda_callback = Option<unsafe extern "C" fn(user_data: *mut c_void)>;

/// An object as CUDA sees it. What does not apply to its kind is 0.
#[repr(C)]
pub struct glcuda_description {
    struct_size: usize,
    /// In all levels.
    bytes: usize,
    kind: MaybeUninit<glcuda_kind>,
    /// An image's GL target. A renderbuffer has `GL_TEXTURE_2D`.
    target: u32,
    /// An image's or a pixel buffer's sized internal format.
    format: u32,
    texel_bytes: u32,
    /// Of a pixel buffer, or of an image's first level.
    size: glcuda_extent,
    first_level: u32,
    level_count: u32,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_description {}

impl glcuda_description {
    pub(crate) fn new(
        id: ObjectId,
        bytes: usize,
        picture: Option<(Format, Extent)>,
        image: Option<(Target, Range<u32>)>,
    ) -> Self {
        let kind = match id {
            ObjectId::Texture(_) => glcuda_kind::GLCUDA_KIND_TEXTURE,
            ObjectId::Renderbuffer(_) => glcuda_kind::GLCUDA_KIND_RENDERBUFFER,
            _ => glcuda_kind::GLCUDA_KIND_BUFFER,
        };
        let (format, size) = picture.unzip();
        let (target, levels) = image.unzip();
        let levels = levels.unwrap_or_default();
        Self {
            struct_size: 0,
            bytes,
            kind: MaybeUninit::new(kind),
            target: target.map_or(0, Target::gl_target),
            format: format.map_or(0, Format::gl_internal_format),
            texel_bytes: format.map_or(0, Format::texel_bytes) as u32,
            size: size.map(Into::into).unwrap_or_default(),
            first_level: levels.start,
            level_count: levels.end - levels.start,
        }
    }
}

/// Destroys the handle. The object goes once no mapping or ring has it. A created GL object is
/// then deleted, and an adopted one stays yours.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_object_destroy(object: *mut glcuda_object) -> glcuda_status {
    call(|| handles::destroy(object))
}

/// The GL name. A created object gets a new one when it is resized. Any thread may ask.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_object_name(
    object: *const glcuda_object,
    name: Option<&mut MaybeUninit<u32>>,
) -> glcuda_status {
    call(|| {
        output(name, "name")?.write(handles::get(object)?.0.name().get());
        Ok(())
    })
}

/// How the object reaches CUDA.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_object_transport(
    object: *const glcuda_object,
    transport: Option<&mut MaybeUninit<glcuda_transport>>,
) -> glcuda_status {
    call(|| {
        let transport = output(transport, "transport")?;
        transport.write(glcuda_transport::of(Some(handles::get(object)?.0.info()?.transport)));
        Ok(())
    })
}

/// Fills `description`, whose `struct_size` you set first, as of the last hand-over or refresh.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_object_describe(
    object: *const glcuda_object,
    description: *mut glcuda_description,
) -> glcuda_status {
    call(|| {
        let object = handles::get(object)?;
        let info = object.0.info()?;
        let picture = info.format.zip(info.size);
        let image = info.target.zip(object.0.levels().ok());
        let filled = glcuda_description::new(info.id, info.bytes, picture, image);
        // SAFETY: the rule for pointers.
        unsafe { write_struct(description, &filled, "description") }
    })
}

/// Adopts whatever has an adopted object's name now, as after `GLCUDA_ERROR_REPLACED`.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_object_refresh(object: *mut glcuda_object) -> glcuda_status {
    call(|| Ok(handles::get_mut(object)?.0.refresh()?))
}

/// Calls `change`, in which GL may give a `locked` texture new storage, and follows the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_object_respecify(
    object: *mut glcuda_object,
    change: glcuda_callback,
    user_data: *mut c_void,
) -> glcuda_status {
    call(|| {
        let change = change.ok_or_else(|| Failure::null("change"))?;
        // SAFETY: the rule for pointers.
        let run = || call_back(|| unsafe { change(user_data) });
        Ok(handles::get_mut(object)?.0.respecify(run)?)
    })
}

/// Replaces a created image or pixel buffer with a zeroed one of this size, under a new name. A
/// ring keeps the old one until `glcuda_gl_end_replace_slots`.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_object_resize(
    object: *mut glcuda_object,
    size: glcuda_extent,
) -> glcuda_status {
    call(|| Ok(handles::get_mut(object)?.0.resize(size.into())?))
}

/// The same for a created buffer.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_object_resize_buffer(
    object: *mut glcuda_object,
    bytes: usize,
) -> glcuda_status {
    call(|| Ok(handles::get_mut(object)?.0.resize_buffer(bytes)?))
}

/// As `glcuda_object_resize_buffer`, but it keeps the bytes that fit.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_object_resize_buffer_and_keep(
    object: *mut glcuda_object,
    bytes: usize,
) -> glcuda_status {
    call(|| Ok(handles::get_mut(object)?.0.resize_buffer_and_keep(bytes)?))
}
