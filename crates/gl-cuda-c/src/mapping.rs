//! Maps objects, and hands them back.

use crate::{
    arguments::{Choice, array, choose, output},
    border::call,
    failure::Result,
    handles::{self, Lent, Opaque},
    interop::glcuda_interop,
    object::glcuda_object,
    status::glcuda_status,
    view::glcuda_view,
};
use gl_cuda::dynamic::{AccessMode, Mapping, Stream};
use std::mem::MaybeUninit;

/// What a `CUstream` points to. The header declares it as CUDA's headers do.
pub struct CUstream_st;

/// A `cudaStream_t` or a `CUstream`. Null is the legacy default stream, whatever nvcc's options are.
/// It must live until the mapping has ended, or the slot has been passed on.
pub type glcuda_stream = *mut CUstream_st;

/// # Safety
/// The stream lives as long as the header says that it must.
pub(crate) unsafe fn stream_of(stream: glcuda_stream) -> Stream {
    // SAFETY: the caller's promise.
    unsafe { Stream::from_raw(stream.cast()) }
}

/// What CUDA does with an object while it holds it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_access {
    GLCUDA_ACCESS_READ_WRITE = 0,
    /// Nothing has to travel back to GL.
    GLCUDA_ACCESS_READ_ONLY = 1,
    /// CUDA overwrites it whole, so nothing has to travel to CUDA.
    GLCUDA_ACCESS_WRITE_DISCARD = 2,
}

impl Choice for glcuda_access {
    type Meaning = AccessMode;
    const VALUES: &[(Self, AccessMode)] = &[
        (Self::GLCUDA_ACCESS_READ_WRITE, AccessMode::ReadWrite),
        (Self::GLCUDA_ACCESS_READ_ONLY, AccessMode::ReadOnly),
        (Self::GLCUDA_ACCESS_WRITE_DISCARD, AccessMode::WriteDiscard),
    ];
}

/// One object of a mapping or of a ring's slot.
#[repr(C)]
pub struct glcuda_resource {
    pub(crate) object: *const glcuda_object,
    pub(crate) access: MaybeUninit<glcuda_access>,
}

/// Objects that CUDA holds. GL must not use them meanwhile.
pub struct glcuda_mapping {
    views: Lent<glcuda_view>,
    inner: Mapping,
}

impl Opaque for glcuda_mapping {
    const NAME: &str = "mapping";
    const WHY_MISSING: &str = "it has been unmapped, or was never made";
}

/// Hands `count` objects to CUDA at once. Work on `stream` then follows GL's work on them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_map(
    interop: *const glcuda_interop,
    stream: glcuda_stream,
    resources: *const glcuda_resource,
    count: usize,
    mapping: Option<&mut MaybeUninit<*mut glcuda_mapping>>,
) -> glcuda_status {
    call(|| {
        let mapping = output(mapping, "mapping")?;
        let interop = handles::get(interop)?;
        // SAFETY: the rule for pointers.
        let resources = unsafe { &*array(resources, count, "resources")? };
        let hold = |it: &glcuda_resource| Ok((handles::get(it.object)?, choose(it.access)?));
        let held: Vec<_> = resources.iter().map(hold).collect::<Result<_>>()?;
        let objects: Vec<_> = held.iter().map(|(object, access)| (&object.0, *access)).collect();
        // SAFETY: the header's rule for streams.
        let inner = interop.inner.map(&unsafe { stream_of(stream) }, &objects)?;
        mapping.write(handles::insert(glcuda_mapping { views: Lent::default(), inner }));
        Ok(())
    })
}

/// Lends a view of the object at `index` of the mapped list, until the unmap.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_mapping_view(
    mapping: *const glcuda_mapping,
    index: usize,
    view: Option<&mut MaybeUninit<*const glcuda_view>>,
) -> glcuda_status {
    call(|| {
        let view = output(view, "view")?;
        let mapping = handles::get(mapping)?;
        view.write(mapping.views.lend(index, glcuda_view(mapping.inner.view(index)?)));
        Ok(())
    })
}

/// Lets work on one more stream use the objects. The unmap follows that work too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_mapping_also_on(
    mapping: *const glcuda_mapping,
    stream: glcuda_stream,
) -> glcuda_status {
    // SAFETY: the header's rule for streams.
    call(|| Ok(handles::get(mapping)?.inner.also_on(&unsafe { stream_of(stream) })?))
}

/// Hands the objects back, and destroys the mapping and its views. GL's next commands follow CUDA's
/// work.
///
/// The handle is gone after any status but `GLCUDA_ERROR_BUSY`. After `GLCUDA_ERROR_WRONG_THREAD`,
/// GL has the objects back at its own thread's next call into gl-cuda.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_unmap(mapping: *mut glcuda_mapping) -> glcuda_status {
    call(|| {
        let glcuda_mapping { views, inner } = handles::take(mapping)?;
        drop(views);
        Ok(inner.unmap()?)
    })
}
