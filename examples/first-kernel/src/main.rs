//! Runs the kernel `paint` on a GL texture, and saves what GL then sees.

use anyhow::Context;
use gl_cuda::cudarc::driver::{LaunchConfig, PushKernelArg};
use gl_cuda::glow::{self, HasContext};
use gl_cuda::{WriteDiscard, format::Rgba8, headless::Headless, target::Tex2d};

const WIDTH: u32 = 320;
const HEIGHT: u32 = 200;

fn main() -> anyhow::Result<()> {
    let ptx_file = std::env::args().nth(1).context("usage: first-kernel FILE.ptx")?;
    let ptx = std::fs::read_to_string(&ptx_file).with_context(|| format!("reading {ptx_file}"))?;

    // 1. Make a GL context with no window, and join it to CUDA.
    let context = Headless::new()?;
    let gl = context.glow()?;
    let interop = context.interop()?;
    let stream = interop.cuda().new_stream()?;
    let kernel = interop.cuda().load_module(ptx.into())?.load_function("paint")?;

    // 2. Create a texture, and hand it to CUDA. The kernel will overwrite all of it.
    let mut texture = interop.create_texture(Tex2d, Rgba8, [WIDTH, HEIGHT])?;
    let mut mapping = interop.map(&stream, WriteDiscard(&mut texture))?;

    // 3. Launch one thread for each pixel, and hand the texture back to GL.
    let view = mapping.get();
    let surface = view.surface(0)?;
    let config = LaunchConfig {
        grid_dim: (WIDTH.div_ceil(16), HEIGHT.div_ceil(16), 1),
        block_dim: (16, 16, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: these are the kernel's parameters, and the size is the surface's.
    unsafe {
        stream.launch_builder(&kernel).arg(&surface).arg(&WIDTH).arg(&HEIGHT).launch(config)
    }?;
    mapping.unmap()?;

    // 4. It is a plain GL texture again. A window would draw it; this reads it back.
    let mut picture = image::RgbaImage::new(WIDTH, HEIGHT);
    let pixels = glow::PixelPackData::Slice(Some(&mut picture));
    // SAFETY: the context is current, and the picture has the texture's size and format.
    unsafe {
        gl.bind_texture(glow::TEXTURE_2D, Some(glow::NativeTexture(texture.name())));
        gl.get_tex_image(glow::TEXTURE_2D, 0, glow::RGBA, glow::UNSIGNED_BYTE, pixels);
    }
    Ok(picture.save("picture.png")?)
}
