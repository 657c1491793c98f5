//! The interop, and its report.

use crate::{
    arguments::{Choice, Growing, apply_if, choose, output, read_struct, write_struct},
    border::{c_string, call, call_back},
    failure::Result,
    handles::{self, Opaque},
    status::glcuda_status,
};
use gl_cuda::{InteropBuilder, Transport, dynamic::Interop};
use parking_lot::Mutex;
use std::{
    ffi::{CStr, CString, c_char, c_void},
    mem::MaybeUninit,
};

/// What a `CUcontext` points to. The header declares it as CUDA's headers do.
pub struct CUctx_st;

/// A `CUcontext`.
pub type glcuda_context = *mut CUctx_st;

/// Shares the objects of one share group of GL contexts with CUDA.
pub struct glcuda_interop {
    pub(crate) inner: Interop,
    /// The last report points into these.
    report_strings: Mutex<[CString; 6]>,
}

impl Opaque for glcuda_interop {
    const NAME: &str = "interop";
}

/// The way in which CUDA reaches a GL object's memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_transport {
    /// In options, the fastest that works. In a report, none works.
    GLCUDA_TRANSPORT_DEFAULT = 0,
    /// GL and CUDA import the same memory.
    GLCUDA_TRANSPORT_SHARED = 1,
    /// The object is registered with CUDA, and mapped.
    GLCUDA_TRANSPORT_REGISTERED = 2,
    /// The object is copied through host memory.
    GLCUDA_TRANSPORT_STAGED = 3,
}

impl Choice for glcuda_transport {
    type Meaning = Option<Transport>;
    const VALUES: &[(Self, Self::Meaning)] = &[
        (Self::GLCUDA_TRANSPORT_DEFAULT, None),
        (Self::GLCUDA_TRANSPORT_SHARED, Some(Transport::Shared)),
        (Self::GLCUDA_TRANSPORT_REGISTERED, Some(Transport::Registered)),
        (Self::GLCUDA_TRANSPORT_STAGED, Some(Transport::Staged)),
    ];
}

/// Gives the address of a GL function, or null.
pub type glcuda_loader =
    Option<unsafe extern "C" fn(name: *const c_char, user_data: *mut c_void) -> *mut c_void>;

/// Options for `glcuda_interop_create`.
#[repr(C)]
pub struct glcuda_interop_options {
    struct_size: usize,
    /// Uses this transport, or fails.
    transport: MaybeUninit<glcuda_transport>,
    /// Fails where the only way would be through host memory.
    forbid_staged: MaybeUninit<bool>,
    /// A context of yours, which must outlive every handle. By default it is the primary context
    /// of the GPU that draws, which is what CUDA's runtime uses.
    cuda_context: glcuda_context,
    /// By default, the current context's EGL, GLX or WGL is asked.
    loader: glcuda_loader,
    loader_user_data: *mut c_void,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_interop_options {}

impl glcuda_interop_options {
    /// # Safety
    /// The context and the loader are as the header describes them.
    unsafe fn build(self) -> Result<gl_cuda::Interop> {
        let mut builder = gl_cuda::Interop::builder();
        builder = apply_if(self.forbid_staged, builder, InteropBuilder::forbid_staged);
        if let Some(transport) = choose(self.transport)? {
            builder = builder.transport(transport);
        }
        if !self.cuda_context.is_null() {
            // SAFETY: the caller's promise.
            builder = unsafe { builder.borrow_cuda_context(self.cuda_context.cast()) };
        }
        let Some(loader) = self.loader else { return Ok(builder.build_from_current()?) };
        let load = |name: &CStr| {
            // SAFETY: the caller's promise, and the name is a C string.
            call_back(|| unsafe { loader(name.as_ptr(), self.loader_user_data) }).cast_const()
        };
        // SAFETY: the caller's promise.
        Ok(unsafe { builder.build_from_loader(load) }?)
    }
}

/// What the drivers are, and what was chosen. Its strings are valid until the interop's next
/// report, or its end.
#[repr(C)]
pub struct glcuda_report {
    struct_size: usize,
    /// All of the report in words, with the reason why a transport does not work.
    text: *const c_char,
    /// A line for each object: its size, its transport, and who holds it.
    objects: *const c_char,
    gl_vendor: *const c_char,
    gl_renderer: *const c_char,
    gl_version: *const c_char,
    device_name: *const c_char,
    /// The device that CUDA runs on, as `cudaSetDevice` takes it.
    device: i32,
    /// The device that draws, or -1 if GL runs on none.
    drawing_device: i32,
    /// The newest CUDA that the driver supports.
    cuda_major: u32,
    cuda_minor: u32,
    /// The transport that a created buffer gets.
    transport: MaybeUninit<glcuda_transport>,
    shared_works: MaybeUninit<bool>,
    registered_works: MaybeUninit<bool>,
    staged_works: MaybeUninit<bool>,
}

// SAFETY: the size comes first, and each field takes any bytes.
unsafe impl Growing for glcuda_report {}

/// The library's version, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes an interop for the current GL context. The calling thread becomes its GL thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_interop_create(
    options: *const glcuda_interop_options,
    interop: Option<&mut MaybeUninit<*mut glcuda_interop>>,
) -> glcuda_status {
    call(|| {
        let interop = output(interop, "interop")?;
        // SAFETY: the rule for pointers, which covers those in the options too.
        let inner = unsafe { read_struct(options)?.build() }?.dynamic();
        interop.write(handles::insert(glcuda_interop { inner, report_strings: Mutex::default() }));
        Ok(())
    })
}

/// Destroys the handle. What was made from it goes on working.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_interop_destroy(interop: *mut glcuda_interop) -> glcuda_status {
    call(|| handles::destroy(interop))
}

/// The CUDA context that your streams and memory must belong to. Any thread may ask.
#[unsafe(no_mangle)]
pub extern "C" fn glcuda_interop_cuda_context(
    interop: *const glcuda_interop,
    context: Option<&mut MaybeUninit<glcuda_context>>,
) -> glcuda_status {
    call(|| {
        output(context, "context")?.write(handles::get(interop)?.inner.cuda().cu_ctx().cast());
        Ok(())
    })
}

/// Fills `report`, whose `struct_size` you set first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_interop_report(
    interop: *const glcuda_interop,
    report: *mut glcuda_report,
) -> glcuda_status {
    call(|| {
        let interop = handles::get(interop)?;
        let facts = interop.inner.report()?;
        let lines: Vec<_> = interop.inner.registry()?.iter().map(ToString::to_string).collect();
        let strings = [
            c_string(&facts.to_string()),
            c_string(&lines.join("\n")),
            c_string(&facts.gl_vendor),
            c_string(&facts.gl_renderer),
            c_string(&facts.gl_version),
            c_string(&facts.device.name),
        ];
        let [text, objects, gl_vendor, gl_renderer, gl_version, device_name] =
            strings.each_ref().map(|string| string.as_ptr());
        let works = |transport| MaybeUninit::new(facts.transports.contains(&(transport, Ok(()))));
        let filled = glcuda_report {
            struct_size: 0,
            text,
            objects,
            gl_vendor,
            gl_renderer,
            gl_version,
            device_name,
            device: facts.device.ordinal as i32,
            drawing_device: facts.drawing_device.as_ref().map_or(-1, |it| it.ordinal as i32),
            cuda_major: facts.cuda_version.0,
            cuda_minor: facts.cuda_version.1,
            transport: MaybeUninit::new(glcuda_transport::of(facts.chosen)),
            shared_works: works(Transport::Shared),
            registered_works: works(Transport::Registered),
            staged_works: works(Transport::Staged),
        };
        // SAFETY: the rule for pointers.
        unsafe { write_struct(report, &filled, "report") }?;
        *interop.report_strings.lock() = strings;
        Ok(())
    })
}
