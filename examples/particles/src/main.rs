//! A million points are simulated on a worker thread, as fast as the GPU goes. The window draws the
//! newest finished step from a vertex buffer, at the display's rate.

use anstream::println;
use anyhow::{Result, anyhow};
use clap::Parser;
use gl_cuda::{
    Buffer, Error, Interop, WriteDiscard,
    cudarc::{
        driver::{LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    glow::{self, HasContext},
    ring::{CudaEnd, Delivery, GlEnd, ToGl},
};
use gl_cuda_example_support::{
    shader,
    window::{self, App, Window},
};
use std::time::Instant;

gl_cuda::prefer_nvidia_gpu!();

type Vertices = WriteDiscard<Buffer<[f32; 4]>>;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1_000_000)]
    points: u32,
    /// Stops after showing this many steps
    #[arg(long)]
    frames: Option<u64>,
}

/// The worker. It has no GL context, and ends with `Disconnected` when the window closes.
fn simulate(mut ring: CudaEnd<ToGl, Vertices>, count: u32) -> gl_cuda::Result<()> {
    let stream = ring.cuda().new_stream()?;
    let kernel = ring
        .cuda()
        .load_module(Ptx::from_src(include_str!("particles.ptx")))?
        .load_function("particles_step")?;
    let mut state = stream.alloc_zeros::<[f32; 4]>(count as usize)?;
    let mut last = Instant::now();
    loop {
        let mut slot = ring.acquire(&stream)?;
        // The simulation runs at half speed, and a pause must not make it leap.
        let dt = last.elapsed().as_secs_f32().min(0.03) * 0.5;
        last = Instant::now();
        let mut launch = stream.launch_builder(&kernel);
        let mut vertices = slot.get();
        // SAFETY: these are the kernel's parameters, and both buffers have `count` points.
        unsafe {
            launch
                .arg(&mut state)
                .arg(&mut vertices)
                .arg(&count)
                .arg(&dt)
                .launch(LaunchConfig::for_num_elems(count))
        }?;
        slot.publish(())?;
    }
}

const VERTEX: &str = "
    layout(location = 0) in vec4 point;
    uniform float aspect, brightness;
    out vec3 light;
    void main() {
        gl_Position = vec4(point.x / aspect, (point.z - 0.7) * 0.93 + point.y * 0.37, 0.0, 1.9);
        light = mix(vec3(1.0, 0.45, 0.12), vec3(0.15, 0.45, 1.0), smoothstep(1.0, 4.5, point.w)) * brightness;
    }";
const FRAGMENT: &str = "in vec3 light; out vec4 colour; void main() { colour = vec4(light, 1.0); }";

struct Particles {
    ring: GlEnd<ToGl, Vertices>,
    program: glow::Program,
    shown: u64,
    options: Options,
}

impl App for Particles {
    fn draw(&mut self, window: &Window, [width, height]: [u32; 2]) -> Result<bool> {
        match self.ring.try_receive() {
            // The worker has failed, and `main` says how.
            Err(Error::Disconnected) => return Ok(false),
            received => self.shown += u64::from(received?.is_some()),
        }
        let gl = &window.gl;
        // SAFETY: the context is current, and the buffer has as many points as are drawn.
        unsafe {
            gl.viewport(0, 0, width as i32, height as i32);
            gl.clear(glow::COLOR_BUFFER_BIT);
            if let Some(frame) = self.ring.current() {
                gl.uniform_1_f32(
                    gl.get_uniform_location(self.program, "aspect").as_ref(),
                    width as f32 / height as f32,
                );
                gl.uniform_1_f32(
                    gl.get_uniform_location(self.program, "brightness").as_ref(),
                    (8e4 / frame.len() as f32).clamp(0.02, 1.0),
                );
                gl.bind_buffer(glow::ARRAY_BUFFER, Some(glow::NativeBuffer(frame.name())));
                gl.vertex_attrib_pointer_f32(0, 4, glow::FLOAT, false, 0, 0);
                gl.draw_arrays(glow::POINTS, 0, frame.len() as i32);
            }
        }
        Ok(self.options.frames.is_none_or(|frames| self.shown < frames))
    }

    fn close(&mut self) -> Result<()> {
        println!("showed {} steps, and skipped {}", self.shown, self.ring.dropped());
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    gl_cuda_example_support::main(|| {
        let options = Options::parse();
        let mut worker = None;
        window::run("gl-cuda particles", [1100, 800], |window| {
            let gl = &window.gl;
            let interop = Interop::from_current()?;
            let count = options.points;
            let slots = (0..4).map(|_| interop.create_buffer(count as usize).map(WriteDiscard));
            let (ring, cuda_end) = interop.create_ring(
                ToGl,
                Delivery::Latest,
                slots.collect::<Result<Vec<_>, _>>()?,
            )?;
            worker = Some(std::thread::spawn(move || simulate(cuda_end, count)));
            // SAFETY: the context is current.
            let program = unsafe {
                let program = shader::program(gl, VERTEX, FRAGMENT)?;
                gl.use_program(Some(program));
                gl.enable_vertex_attrib_array(0);
                gl.enable(glow::BLEND);
                gl.blend_func(glow::ONE, glow::ONE_MINUS_SRC_COLOR);
                program
            };
            Ok(Particles { ring, program, shown: 0, options })
        })?;
        match worker.map(|worker| worker.join()) {
            None | Some(Ok(Err(Error::Disconnected))) => Ok(()),
            Some(ended) => Ok(ended.map_err(|_| anyhow!("the worker panicked"))??),
        }
    })
}
