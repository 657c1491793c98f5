//! CUDA writes a 3D texture each frame, and GL ray-marches it. One mapping, and no ring.

mod check;

use anstream::println;
use anyhow::Result;
use clap::Parser;
use gl_cuda::{
    Interop, Texture, WriteDiscard,
    cudarc::{
        driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    format::R8,
    glow::{self, HasContext},
    target::Tex3d,
};
use gl_cuda_example_support::{
    shader,
    window::{self, App, Window},
};
use std::{sync::Arc, time::Instant};

gl_cuda::prefer_nvidia_gpu!();

const SIDE: u32 = 128;
/// How fast the eye circles the volume, in radians a second.
const TURN_RATE: f32 = 0.3;

const MARCH: &str = "
    in vec2 uv;
    out vec4 colour;
    uniform sampler3D volume;
    uniform float aspect, time;
    void main() {
        mat2 turn = mat2(cos(time), sin(time), -sin(time), cos(time));
        vec3 eye = vec3(0, 0, -3), ray = normalize(vec3((uv - 0.5) * vec2(aspect, 1), 1.3)), light = vec3(0);
        eye.xz *= turn, ray.xz *= turn;
        float clear = 1.0;
        for (float along = 2.0; along < 4.0 && clear > 0.02; along += 0.02) {
            vec3 at = eye + ray * along;
            float opacity = length(at) < 1.0 ? textureLod(volume, at * 0.5 + 0.5, 0.0).r * 0.45 : 0.0;
            light += clear * opacity * mix(vec3(1.0, 0.3, 0.1), vec3(0.5, 0.9, 1.0), dot(at, at)) * (3.9 - along) * 0.6;
            clear *= 1.0 - opacity;
        }
        colour = vec4(light + clear * vec3(0.03, 0.04, 0.08), 1);
    }";

#[derive(Parser)]
struct Options {
    /// Stops after this many frames
    #[arg(long)]
    frames: Option<u64>,
    /// Compares every frame with a reference from the CPU
    #[arg(long)]
    check: bool,
}

struct Volume {
    interop: Interop,
    texture: Texture<Tex3d, R8>,
    stream: Arc<CudaStream>,
    kernel: CudaFunction,
    program: glow::Program,
    started: Instant,
    frames_drawn: u64,
    options: Options,
}

impl App for Volume {
    fn draw(&mut self, window: &Window, [width, height]: [u32; 2]) -> Result<bool> {
        let gl = &window.gl;
        // Checked frames lie a whole second apart, so that a stale one cannot pass.
        let time = if self.options.check {
            self.frames_drawn as f32
        } else {
            self.started.elapsed().as_secs_f32()
        };
        let mut mapping = self.interop.map(&self.stream, WriteDiscard(&mut self.texture))?;
        let config = LaunchConfig {
            grid_dim: (SIDE / 32, SIDE / 8, SIDE),
            block_dim: (32, 8, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: these are the kernel's parameters, and there is a thread for each texel.
        unsafe {
            self.stream
                .launch_builder(&self.kernel)
                .arg(&mapping.get().surface(0)?)
                .arg(&SIDE)
                .arg(&time)
                .launch(config)
        }?;
        mapping.unmap()?;

        // SAFETY: the context is current, and the draw reads no buffer.
        unsafe {
            gl.viewport(0, 0, width as i32, height as i32);
            gl.use_program(Some(self.program));
            gl.bind_texture(glow::TEXTURE_3D, Some(glow::NativeTexture(self.texture.name())));
            gl.uniform_1_f32(
                gl.get_uniform_location(self.program, "aspect").as_ref(),
                width as f32 / height as f32,
            );
            gl.uniform_1_f32(
                gl.get_uniform_location(self.program, "time").as_ref(),
                time * TURN_RATE,
            );
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
        }
        if self.options.check {
            // SAFETY: the context is current.
            unsafe { check::frame(gl, [width, height], time) }?;
        }
        self.frames_drawn += 1;
        Ok(self.options.frames.is_none_or(|frames| self.frames_drawn < frames))
    }

    fn close(&mut self) -> Result<()> {
        if self.options.check {
            println!("checked {} frames against the CPU", self.frames_drawn);
        }
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    let options = Options::parse();
    gl_cuda_example_support::main(|| {
        window::run("gl-cuda volume", [720, 600], |window| {
            let interop = Interop::from_glutin(&window.display)?;
            let module = interop.cuda().load_module(Ptx::from_src(include_str!("volume.ptx")))?;
            Ok(Volume {
                texture: interop.create_texture(Tex3d, R8, [SIDE; 3])?,
                stream: interop.cuda().new_stream()?,
                kernel: module.load_function("volume_density")?,
                // SAFETY: the context is current.
                program: unsafe { shader::program(&window.gl, shader::COVER, MARCH) }?,
                started: Instant::now(),
                frames_drawn: 0,
                options,
                interop,
            })
        })
    })
}
