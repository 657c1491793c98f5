//! A filter in a DLL whose host owns the GL context. It needs no static initialiser.
//!
//! ```c
//! void* plugin_open(const void* (*loader)(void* user, const char* name), void* user);
//! bool  plugin_invert(void* plugin, unsigned texture, unsigned width, unsigned height);
//! void  plugin_close(void* plugin);
//! ```
//!
//! Each needs the host's context current. After `plugin_close` the DLL can be unloaded.

use anyhow::{Context, Result};
use gl_cuda::{
    GlImage, GlName, Interop, PixelBuffer,
    cudarc::{
        driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg, result::ctx},
        nvrtc::Ptx,
    },
    format::Rgba8,
};
use std::{
    ffi::{c_char, c_void},
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

/// What `plugin_open` gives.
pub struct Plugin {
    interop: Interop,
    stream: Arc<CudaStream>,
    kernel: CudaFunction,
    pixels: PixelBuffer<Rgba8>,
}

/// Lets no error and no panic cross into the host, and puts the host's CUDA context back, which
/// gl-cuda does by itself but cudarc does not.
fn at_the_border<T>(work: impl FnOnce() -> Result<T>) -> Option<T> {
    let guarded = || {
        // cudarc would panic without a driver.
        let driver = gl_cuda::sys::Driver::load()?;
        // SAFETY: 0 is the only valid value of the flags.
        unsafe { (driver.core.cuInit)(0) }.result()?;
        let hosts = ctx::get_current()?.unwrap_or_default();
        let outcome = catch_unwind(AssertUnwindSafe(work));
        // SAFETY: it was current when the host called us.
        unsafe { ctx::set_current(hosts) }?;
        outcome.ok().context("it panicked")?
    };
    catch_unwind(AssertUnwindSafe(guarded))
        .ok()?
        // `eprintln!` panics if it cannot write, and a panic here would abort the host.
        .inspect_err(|error| _ = writeln!(std::io::stderr(), "plugin: {error:#}"))
        .ok()
}

/// Starts the plug-in, or returns null.
///
/// # Safety
/// `loader(user, name)` returns null, or the named function of the current GL context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_open(
    loader: unsafe extern "C" fn(*mut c_void, *const c_char) -> *const c_void,
    user: *mut c_void,
) -> Option<Box<Plugin>> {
    at_the_border(|| {
        // SAFETY: the caller's promise.
        let interop = unsafe { Interop::from_loader(|name| loader(user, name.as_ptr())) }?;
        let module = interop.cuda().load_module(Ptx::from_src(include_str!("invert.ptx")))?;
        let stream = interop.cuda().new_stream()?;
        let kernel = module.load_function("plugin_invert_pixels")?;
        Ok(Box::new(Plugin {
            pixels: interop.create_pixel_buffer(Rgba8, [1, 1])?,
            interop,
            stream,
            kernel,
        }))
    })
}

/// Inverts the colours of one of the host's 2D textures, and returns whether that worked.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_invert(
    plugin: Option<&mut Plugin>,
    texture: u32,
    width: u32,
    height: u32,
) -> bool {
    let inverted = at_the_border(|| {
        let Plugin { interop, stream, kernel, pixels } = plugin.context("the plug-in is null")?;
        let texture = GlImage::Texture(GlName::new(texture).context("the texture is 0")?);
        if pixels.size() != [width, height].into() {
            pixels.resize([width, height])?;
        }
        pixels.read_from(texture)?;
        let mut mapping = interop.map(stream, &mut *pixels)?;
        let count = width * height;
        // SAFETY: these are the kernel's parameters, and the buffer has `count` pixels.
        unsafe {
            stream
                .launch_builder(kernel)
                .arg(&mut mapping.get())
                .arg(&count)
                .launch(LaunchConfig::for_num_elems(count))
        }?;
        mapping.unmap()?;
        Ok(pixels.write_to(texture)?)
    });
    inverted.is_some()
}

/// Releases everything, gl-cuda's thread included.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_close(plugin: Option<Box<Plugin>>) {
    at_the_border(|| {
        drop(plugin);
        Ok(())
    });
}
