//! The context, its loader, and the frame loop.

use anstream::println;
use anyhow::{Result, ensure};
use gl_cuda::{GlImage, Interop, format::Rgba8, target::Tex2d};
use gl_cuda_plasma::Plasma;
use std::ffi::{CStr, c_void};
use windows::{
    Win32::{
        Graphics::{Gdi::GetDC, OpenGL::*},
        System::LibraryLoader::{GetModuleHandleW, GetProcAddress},
    },
    core::{PCSTR, w},
};

const SIZE: [u32; 2] = [640, 400];

/// `wglGetProcAddress` knows only what came after GL 1.1. The rest is exported by opengl32.dll.
fn load(name: &CStr) -> *const c_void {
    let name = PCSTR(name.as_ptr().cast());
    // SAFETY: the name is a C string.
    let found = unsafe {
        wglGetProcAddress(name)
            .or_else(|| GetProcAddress(GetModuleHandleW(w!("opengl32.dll")).ok()?, name))
    };
    found.map_or(std::ptr::null(), |function| function as *const c_void)
}

pub fn run(checks: bool) -> Result<()> {
    let window = gl_cuda_win32::open("gl-cuda on WGL", SIZE)?;
    let format = PIXELFORMATDESCRIPTOR {
        nSize: size_of::<PIXELFORMATDESCRIPTOR>() as u16,
        nVersion: 1,
        dwFlags: PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL | PFD_DOUBLEBUFFER,
        cColorBits: 24,
        ..Default::default()
    };
    // SAFETY: the window is alive, and `load` is the loader of the context that has just become current.
    let (dc, interop) = unsafe {
        let dc = GetDC(Some(window));
        SetPixelFormat(dc, ChoosePixelFormat(dc, &format), &format)?;
        wglMakeCurrent(dc, wglCreateContext(dc)?)?;
        (dc, Interop::from_loader(load)?)
    };
    println!("{}\nAffinity     {:?}", interop.report(), gl_cuda::wgl::gpus()?);

    let plasma = Plasma::new(&interop)?;
    let mut texture = interop.create_texture(Tex2d, Rgba8, SIZE)?;
    let mut pixels = interop.create_pixel_buffer(Rgba8, SIZE)?;
    while gl_cuda_win32::is_open() {
        plasma.paint(&interop, &mut texture)?;
        pixels.read_from(&texture)?;
        pixels.write_to(GlImage::Framebuffer(None))?;
        if checks {
            let stream = interop.cuda().new_stream()?;
            let mut seen = interop.create_pixel_buffer(Rgba8, SIZE)?;
            seen.read_from(GlImage::Framebuffer(None))?;
            let mut mapping = interop.map(&stream, [&mut pixels, &mut seen])?;
            let [painted, seen] = mapping.get().map(|view| view.read());
            let painted = painted?;
            let seen = seen?;
            ensure!(
                seen == painted && seen[0] == gl_cuda_plasma::FRAME,
                "the window lacks CUDA's picture"
            );
            println!("the window shows CUDA's picture");
            break;
        }
        // SAFETY: the window is alive.
        unsafe { SwapBuffers(dc) }?;
    }
    Ok(())
}
