//! Plain OpenGL: what is drawn, and the textures that it is drawn into and shown from.
//!
//! The viewer has one context, which is current throughout, and each slice has the size that GL is
//! told. That is the safety argument for every call here.

use anyhow::{Error, Result, ensure};
use gl_cuda::{
    GlImage,
    glow::{self, *},
};
use gl_cuda_example_support::shader;
use image::RgbaImage;
use std::rc::Rc;

/// A texture with a framebuffer.
pub struct Canvas {
    gl: Rc<glow::Context>,
    texture: Texture,
    framebuffer: Framebuffer,
    pub size: [u32; 2],
}

impl Canvas {
    pub fn new(gl: &Rc<glow::Context>, size: [u32; 2]) -> Result<Self> {
        // SAFETY: see the module.
        unsafe {
            let (limit, [width, height]) = (gl.get_parameter_i32(MAX_TEXTURE_SIZE) as u32, size);
            ensure!(
                width.max(height) <= limit,
                "{width}x{height} is too large for this GL, whose limit is {limit}"
            );
            let texture = gl.create_texture().map_err(Error::msg)?;
            let framebuffer = gl.create_framebuffer().map_err(Error::msg)?;
            gl.bind_texture(TEXTURE_2D, Some(texture));
            gl.tex_image_2d(
                TEXTURE_2D,
                0,
                RGBA8 as i32,
                width as i32,
                height as i32,
                0,
                RGBA,
                UNSIGNED_BYTE,
                PixelUnpackData::Slice(None),
            );
            gl.tex_parameter_i32(TEXTURE_2D, TEXTURE_MIN_FILTER, LINEAR as i32);
            gl.bind_framebuffer(FRAMEBUFFER, Some(framebuffer));
            gl.framebuffer_texture_2d(FRAMEBUFFER, COLOR_ATTACHMENT0, TEXTURE_2D, Some(texture), 0);
            ensure!(
                gl.get_error() == NO_ERROR,
                "GL has no memory for a picture of {width}x{height}"
            );
            gl.clear(COLOR_BUFFER_BIT);
            Ok(Self { gl: gl.clone(), texture, framebuffer, size })
        }
    }

    pub fn image(&self) -> GlImage {
        GlImage::Texture(self.texture.0)
    }

    /// Paints the frame's number down both sides. A photograph does not move, and without this a
    /// stale or torn frame of it would pass for a right one.
    pub fn stamp(&self, frame: u64) {
        let gl = &self.gl;
        let [width, height] = self.size.map(|side| side as i32);
        let [low, high, ..] = frame.to_le_bytes();
        // SAFETY: see the module.
        unsafe {
            gl.bind_framebuffer(FRAMEBUFFER, Some(self.framebuffer));
            gl.enable(SCISSOR_TEST);
            for x in [0, width - 1] {
                gl.scissor(x, 0, 1, height);
                gl.clear_buffer_f32_slice(
                    COLOR,
                    0,
                    &[low.wrapping_mul(37), low.reverse_bits(), high, 255]
                        .map(|it| f32::from(it) / 255.0),
                );
            }
            gl.disable(SCISSOR_TEST);
        }
    }

    pub fn read(&self) -> RgbaImage {
        let [width, height] = self.size.map(|side| side as i32);
        let mut picture = RgbaImage::new(self.size[0], self.size[1]);
        // SAFETY: see the module.
        unsafe {
            self.gl.bind_framebuffer(READ_FRAMEBUFFER, Some(self.framebuffer));
            self.gl.read_pixels(
                0,
                0,
                width,
                height,
                RGBA,
                UNSIGNED_BYTE,
                PixelPackData::Slice(Some(&mut picture)),
            );
        }
        picture
    }

    pub fn present(&self, window_size: [u32; 2]) {
        let [[width, height], [to_width, to_height]] =
            [self.size, window_size].map(|size| size.map(|side| side as i32));
        // SAFETY: see the module.
        unsafe {
            self.gl.bind_framebuffer(READ_FRAMEBUFFER, Some(self.framebuffer));
            self.gl.bind_framebuffer(DRAW_FRAMEBUFFER, None);
            self.gl.blit_framebuffer(
                0,
                0,
                width,
                height,
                0,
                0,
                to_width,
                to_height,
                COLOR_BUFFER_BIT,
                LINEAR,
            );
        }
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        // SAFETY: see the module.
        unsafe {
            self.gl.delete_framebuffer(self.framebuffer);
            self.gl.delete_texture(self.texture);
        }
    }
}

/// A photograph, or else the animation.
pub struct Scene {
    program: Program,
    photo: Option<Canvas>,
}

impl Scene {
    pub fn new(gl: &Rc<glow::Context>, picture: Option<&RgbaImage>) -> Result<Self> {
        let source =
            if picture.is_some() { include_str!("photo.frag") } else { include_str!("scene.frag") };
        let photo =
            picture.map(|picture| Canvas::new(gl, picture.dimensions().into())).transpose()?;
        // SAFETY: see the module.
        unsafe {
            if let Some(picture) = picture {
                let (width, height) = (picture.width() as i32, picture.height() as i32);
                gl.tex_sub_image_2d(
                    TEXTURE_2D,
                    0,
                    0,
                    0,
                    width,
                    height,
                    RGBA,
                    UNSIGNED_BYTE,
                    PixelUnpackData::Slice(Some(picture)),
                );
                gl.generate_mipmap(TEXTURE_2D);
                for (name, value) in [
                    (TEXTURE_MIN_FILTER, LINEAR_MIPMAP_LINEAR),
                    (TEXTURE_WRAP_S, CLAMP_TO_EDGE),
                    (TEXTURE_WRAP_T, CLAMP_TO_EDGE),
                ] {
                    gl.tex_parameter_i32(TEXTURE_2D, name, value as i32);
                }
            }
            gl.disable(DITHER);
            Ok(Self { program: shader::program(gl, shader::COVER, source)?, photo })
        }
    }

    pub fn draw(&self, canvas: &Canvas, seconds: f32) {
        let (gl, [width, height]) = (&canvas.gl, canvas.size);
        // SAFETY: see the module.
        unsafe {
            gl.bind_framebuffer(FRAMEBUFFER, Some(canvas.framebuffer));
            gl.viewport(0, 0, width as i32, height as i32);
            gl.use_program(Some(self.program));
            gl.bind_texture(TEXTURE_2D, self.photo.as_ref().map(|photo| photo.texture));
            gl.uniform_1_f32(gl.get_uniform_location(self.program, "time").as_ref(), seconds);
            gl.uniform_2_f32(
                gl.get_uniform_location(self.program, "size").as_ref(),
                width as f32,
                height as f32,
            );
            gl.draw_arrays(TRIANGLES, 0, 3);
        }
    }
}
