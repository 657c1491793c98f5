//! A host that loads the plug-in, has it filter a texture, and unloads it, 100 times over. It checks
//! the result, its own state, and what the process holds.
//!
//! With `--leak`, each round leaks on purpose, which shows that the last check can fail.

mod holdings;

use anstream::println;
use anyhow::{Context, Error, Result, ensure};
use gl_cuda::{
    cudarc::driver::{CudaContext, result::ctx},
    glow::{self, HasContext},
    headless::Headless,
};
use glutin::display::{Display, GlDisplay};
use holdings::Holdings;
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};

const ROUNDS: usize = 100;
/// The drivers fill their caches during these first rounds.
const WARM_UP: usize = 20;
const SIDE: u32 = 64;

unsafe extern "C" fn loader(display: *const Display, name: *const c_char) -> *const c_void {
    // SAFETY: the plug-in passes back our display, and a C string.
    unsafe { (*display).get_proc_address(CStr::from_ptr(name)) }
}

/// # Safety
/// `file` is the plug-in, and `display`'s context is current.
unsafe fn round(file: &std::path::Path, display: &Display, texture: u32) -> Result<()> {
    type Loader = unsafe extern "C" fn(*const Display, *const c_char) -> *const c_void;
    // SAFETY: the caller's promise; the signatures are those in lib.rs.
    unsafe {
        let library = Library::new(file).with_context(|| format!("loading {}", file.display()))?;
        let invert = *library
            .get::<unsafe extern "C" fn(*mut c_void, u32, u32, u32) -> bool>("plugin_invert")?;
        let plugin = library
            .get::<unsafe extern "C" fn(Loader, *const Display) -> *mut c_void>("plugin_open")?(
            loader, display,
        );
        ensure!(invert(plugin, texture, SIDE, SIDE), "the plug-in failed");
        library.get::<unsafe extern "C" fn(*mut c_void)>("plugin_close")?(plugin);
        Ok(library.close()?)
    }
}

/// Leaks one of each thing that [`Holdings`] counts, as a faulty plug-in would.
fn leak() -> Result<()> {
    std::thread::spawn(|| {
        loop {
            std::thread::park();
        }
    });
    std::mem::forget(std::fs::File::open(std::env::current_exe()?)?);
    std::hint::black_box(vec![1u8; 1 << 20].leak());
    Ok(())
}

fn main() -> Result<()> {
    let leaks = std::env::args().any(|argument| argument == "--leak");
    let context = Headless::new()?;
    let file =
        std::env::current_exe()?.with_file_name(libloading::library_filename("gl_cuda_plugin"));
    // A real host keeps the primary context too. Starting it takes longer than all else here.
    let gl = context.glow()?;
    let cuda = CudaContext::new(0)?;
    let mut expected: Vec<u8> = (0..SIDE * SIDE * 4).map(|index| index as u8).collect();
    let mut seen = expected.clone();
    let mut warm = None;
    // SAFETY: the context is current, and both slices have the texture's size.
    unsafe {
        let texture = gl.create_texture().map_err(Error::msg)?;
        gl.bind_texture(glow::TEXTURE_2D, Some(texture));
        let (side, data) = (SIDE as i32, glow::PixelUnpackData::Slice(Some(&expected)));
        gl.tex_image_2d(
            glow::TEXTURE_2D,
            0,
            glow::RGBA8 as i32,
            side,
            side,
            0,
            glow::RGBA,
            glow::UNSIGNED_BYTE,
            data,
        );
        gl.pixel_store_i32(glow::UNPACK_ROW_LENGTH, 123);
        let names = [
            glow::TEXTURE_BINDING_2D,
            glow::CURRENT_PROGRAM,
            glow::UNPACK_ROW_LENGTH,
            glow::PIXEL_PACK_BUFFER_BINDING,
            glow::SHADER_STORAGE_BUFFER_BINDING,
        ];
        let state = || {
            (names.map(|name| gl.get_parameter_i32(name)), gl.get_error(), ctx::get_current().ok())
        };
        for index in 0..ROUNDS {
            ctx::set_current(if index % 2 == 0 { std::ptr::null_mut() } else { cuda.cu_ctx() })?;
            let before = state();
            round(&file, context.display(), texture.0.get())?;
            ensure!(state() == before, "the plug-in changed the host's state");
            expected
                .chunks_mut(4)
                .flat_map(|pixel| &mut pixel[..3])
                .for_each(|value| *value = !*value);
            gl.get_tex_image(
                glow::TEXTURE_2D,
                0,
                glow::RGBA,
                glow::UNSIGNED_BYTE,
                glow::PixelPackData::Slice(Some(&mut seen)),
            );
            ensure!(seen == expected, "round {index} gave wrong pixels");
            if leaks {
                leak()?;
            }
            if index == WARM_UP {
                warm = Some(Holdings::now()?);
            }
        }
    }
    let warm = warm.context("there were too few rounds to warm up")?;
    let end = Holdings::now()?;
    end.ensure_no_growth_since(warm)?;
    println!("{ROUNDS} rounds took {warm:?} to {end:?}");
    Ok(())
}
