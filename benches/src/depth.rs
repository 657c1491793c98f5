//! `depth24/*`: 24-bit depths go to CUDA as floats. GL clears them to another value at each frame,
//! and CUDA notes what it finds in the last texel.

use crate::{
    Case,
    gpu::Gpu,
    measure::{self, Timing},
    raw::{self, Object, READ_ONLY, Registered},
};
use anyhow::{Result, anyhow};
use gl_cuda::{
    Format, GlImage, ReadOnly, Region, Target,
    cudarc::driver::{CudaSlice, DevicePtr},
    format::{Depth24Stencil8, Depth32F, Rgba8},
    glow::{self, HasContext, PixelPackData},
    target::Tex2d,
};

const DEPTH: Format = Format::Depth24Stencil8;
const FLOATS: (u32, u32) = (glow::DEPTH_COMPONENT, glow::FLOAT);

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("depth24/1080p", &["raw", "default", "read-write", "pixel-buffer"], whole),
        Case::new("depth24/16-cameras", &["raw", "textures", "renderbuffers"], cameras),
    ]
}

/// A framebuffer with depths and colours, which is bound for as long as it lives.
pub struct Scene<'a> {
    gpu: &'a Gpu,
    pub framebuffer: glow::Framebuffer,
    depths: Object<'a>,
    pub colours: Object<'a>,
}

impl<'a> Scene<'a> {
    /// `are_renderbuffers` is for the colours, and for the depths.
    pub fn new(gpu: &'a Gpu, size: [u32; 2], are_renderbuffers: [bool; 2]) -> Result<Self> {
        let gl = &gpu.gl;
        let side = glow::FRAMEBUFFER;
        let framebuffer = unsafe { gl.create_framebuffer() }.map_err(|it| anyhow!(it))?;
        unsafe { gl.bind_framebuffer(side, Some(framebuffer)) };
        let attach = |point, format: Format, is_renderbuffer| -> Result<_> {
            if is_renderbuffer {
                let image = Object::renderbuffer(gpu, format, size)?;
                let name = Some(glow::NativeRenderbuffer(image.name));
                unsafe { gl.framebuffer_renderbuffer(side, point, glow::RENDERBUFFER, name) };
                return Ok(image);
            }
            let sized = (format, format.gl_internal_format());
            let image = Object::mutable(gpu, Target::Tex2d, sized, size, 1)?;
            unsafe {
                gl.framebuffer_texture(side, point, Some(glow::NativeTexture(image.name)), 0)
            };
            Ok(image)
        };
        let depths = attach(glow::DEPTH_STENCIL_ATTACHMENT, DEPTH, are_renderbuffers[1])?;
        let colours = attach(glow::COLOR_ATTACHMENT0, Format::Rgba8, are_renderbuffers[0])?;
        Ok(Self { gpu, framebuffer, depths, colours })
    }

    pub fn render(&self, frame: u32) {
        unsafe {
            self.gpu.gl.clear_buffer_depth_stencil(glow::DEPTH_STENCIL, 0, cleared_depth(frame), 0)
        };
    }
}

impl Drop for Scene<'_> {
    fn drop(&mut self) {
        unsafe { self.gpu.gl.delete_framebuffer(self.framebuffer) };
    }
}

pub fn cleared_depth(frame: u32) -> f32 {
    (frame % 1000) as f32 / 1000.0
}

/// Four words for each frame, of which the first is the depth that CUDA has seen.
struct Log<'a>(&'a Gpu, CudaSlice<f32>);

impl<'a> Log<'a> {
    const FRAMES: u32 = 10_000;

    fn new(gpu: &'a Gpu) -> Result<Self> {
        Ok(Self(gpu, gpu.stream.alloc_zeros(4 * Self::FRAMES as usize)?))
    }

    fn entry(&self, frame: u32) -> u64 {
        self.1.device_ptr(&self.0.stream).0 + 16 * u64::from(frame % Self::FRAMES)
    }

    /// The kernel adds 1 to their bits, which is far below the tolerance.
    fn note_last_of(&self, address: u64, texels: u32, frame: u32) -> Result<()> {
        let last = address + 4 * u64::from(texels - 4);
        self.0.kernels.add(&self.0.stream, last, self.entry(frame), 4)
    }

    fn is_right(&self, frames: u32) -> Result<bool> {
        let seen = self.0.stream.clone_dtoh(&self.1)?;
        let is_near = |frame| (seen[4 * frame as usize] - cleared_depth(frame)).abs() < 1e-6;
        Ok((0..frames.min(Self::FRAMES)).all(is_near))
    }
}

fn whole(gpu: &Gpu, variant: &str) -> Result<Timing> {
    const SIZE: [u32; 2] = [1920, 1080];
    const TEXELS: u32 = SIZE[0] * SIZE[1];
    let (interop, stream) = (&gpu.interop, &gpu.stream);
    let scene = Scene::new(gpu, SIZE, [false; 2])?;
    let log = Log::new(gpu)?;
    let name = scene.depths.name;
    let (timing, frames) = if variant == "raw" {
        let buffer = Object::buffer(gpu, 4 * TEXELS as usize)?;
        let mut registered = Registered::new(gpu, [(&buffer, READ_ONLY)])?;
        measure::frames(gpu, |frame| {
            scene.render(frame);
            raw::pack(gpu, name, Some(buffer.name), FLOATS, PixelPackData::BufferOffset(0));
            registered.map()?;
            log.note_last_of(registered.address(0)?, TEXELS, frame)?;
            registered.unmap()
        })?
    } else if variant == "pixel-buffer" {
        let mut pixels = interop.create_pixel_buffer(Depth32F, SIZE)?;
        measure::frames(gpu, |frame| {
            scene.render(frame);
            pixels.read_from(GlImage::Texture(name))?;
            let mut mapping = interop.map(stream, ReadOnly(&mut pixels))?;
            log.note_last_of(mapping.get().address(), TEXELS, frame)
        })?
    } else {
        let mut texture = interop.adopt_texture::<Tex2d, Depth24Stencil8>(name)?;
        measure::frames(gpu, |frame| {
            scene.render(frame);
            let last = SIZE.map(|side| side - 1);
            let peek = |surface| gpu.kernels.peek(stream, surface, last, log.entry(frame));
            if variant == "read-write" {
                return peek(interop.map(stream, &mut texture)?.get().surface(0)?.raw());
            }
            peek(interop.map(stream, ReadOnly(&mut texture))?.get().surface_for_reading(0)?.raw())
        })?
    };
    Ok(timing.verified(log.is_right(frames)?))
}

fn corner(camera: u32, side: u32) -> [u32; 2] {
    [camera % 4 * side, camera / 4 * side]
}

/// Reads sixteen tiles of the bound framebuffer into a buffer of colours and one of depths.
pub fn read_cameras(gpu: &Gpu, batches: &[Object; 2], side: u32) {
    let gl = &gpu.gl;
    for (batch, (layout, ty)) in batches.iter().zip([raw::RGBA8, FLOATS]) {
        unsafe { gl.bind_buffer(glow::PIXEL_PACK_BUFFER, Some(glow::NativeBuffer(batch.name))) };
        for camera in 0..16 {
            let [x, y] = corner(camera, side).map(|at| at as i32);
            let start = PixelPackData::BufferOffset(camera * 4 * side * side);
            unsafe { gl.read_pixels(x, y, side as i32, side as i32, layout, ty, start) };
        }
    }
    unsafe { gl.bind_buffer(glow::PIXEL_PACK_BUFFER, None) };
}

/// Sixteen tiles of one framebuffer go to a batch of colours and a batch of depths.
fn cameras(gpu: &Gpu, variant: &str) -> Result<Timing> {
    const SIDE: u32 = 256;
    const TEXELS: u32 = 16 * SIDE * SIDE;
    let scene = Scene::new(gpu, [4 * SIDE; 2], [variant == "renderbuffers"; 2])?;
    let log = Log::new(gpu)?;
    let (timing, frames) = if variant == "raw" {
        let new_batch = || Object::buffer(gpu, 4 * TEXELS as usize);
        let batches = [new_batch()?, new_batch()?];
        let mut registered = Registered::new(gpu, batches.iter().map(|it| (it, READ_ONLY)))?;
        measure::frames(gpu, |frame| {
            scene.render(frame);
            read_cameras(gpu, &batches, SIDE);
            registered.map()?;
            log.note_last_of(registered.address(1)?, TEXELS, frame)?;
            registered.unmap()
        })?
    } else {
        let mut colours = gpu.interop.create_pixel_buffer(Rgba8, [SIDE, SIDE, 16])?;
        let mut depths = gpu.interop.create_pixel_buffer(Depth32F, [SIDE, SIDE, 16])?;
        let framebuffer = GlImage::Framebuffer(Some(scene.framebuffer.0));
        measure::frames(gpu, |frame| {
            scene.render(frame);
            for camera in 0..16 {
                let tile = framebuffer.region(Region::ALL.at(corner(camera, SIDE)).size([SIDE; 2]));
                colours.read_from(tile.buffer_layer(camera))?;
                depths.read_from(tile.buffer_layer(camera))?;
            }
            let mut mapping =
                gpu.interop.map(&gpu.stream, ReadOnly((&mut colours, &mut depths)))?;
            log.note_last_of(mapping.get().1.address(), TEXELS, frame)
        })?
    };
    Ok(timing.verified(log.is_right(frames)?))
}
