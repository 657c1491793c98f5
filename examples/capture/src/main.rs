//! Headless GL renders colour and depth, and CUDA consumes them on a worker thread, as a robot
//! simulator or an encoder would. Each frame carries the true distance, so the result is checked.

use anstream::println;
use anyhow::{Error, Result, anyhow, ensure};
use gl_cuda::{
    ReadOnly, Texture,
    cudarc::{
        driver::{LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    format::{Depth32F, Rgba8},
    glow::{self, HasContext},
    headless::Headless,
    ring::{CudaEnd, Delivery, ToCuda},
    target::Tex2d,
};
use gl_cuda_example_support::shader;

gl_cuda::prefer_nvidia_gpu!();

const SIZE: [u32; 2] = [640, 480];
const FRAMES: u64 = 90;

type Camera = ReadOnly<(Texture<Tex2d, Rgba8>, Texture<Tex2d, Depth32F>)>;

/// A red triangle, which grows as it comes nearer.
const VERTEX: &str = "
    uniform float depth;
    void main() {
        vec2 corner = vec2[](vec2(-1, -1), vec2(1, -1), vec2(0, 1))[gl_VertexID];
        gl_Position = vec4(corner * (1.0 - depth), depth * 2.0 - 1.0, 1.0);
    }";
const FRAGMENT: &str = "out vec4 colour; void main() { colour = vec4(1, 0, 0, 1); }";

fn perceive(mut ring: CudaEnd<ToCuda, Camera, f32>) -> Result<()> {
    let stream = ring.cuda().new_stream()?;
    let kernel = ring
        .cuda()
        .load_module(Ptx::from_src(include_str!("capture.ptx")))?
        .load_function("capture_obstacle")?;
    let config = LaunchConfig {
        grid_dim: (SIZE[0] / 32, SIZE[1] / 8, 1),
        block_dim: (32, 8, 1),
        shared_mem_bytes: 0,
    };
    for _ in 0..FRAMES {
        let (mut frame, mut answer) = (ring.receive(&stream)?, stream.clone_htod(&[0, u32::MAX])?);
        let (sequence, truth) = (frame.sequence(), *frame.value());
        let (colour, depth) = frame.get();
        let (colour, depth, mut launch) = (
            colour.surface_for_reading(0)?,
            depth.surface_for_reading(0)?,
            stream.launch_builder(&kernel),
        );
        // SAFETY: these are the kernel's parameters, and both surfaces have this size.
        unsafe {
            launch
                .arg(&colour)
                .arg(&depth)
                .arg(&SIZE[0])
                .arg(&SIZE[1])
                .arg(&mut answer)
                .launch(config)
        }?;
        frame.release()?;

        let answer = stream.clone_dtoh(&answer)?;
        let (pixels, nearest) = (answer[0], answer[1] as f32 / 1e6);
        ensure!(
            (nearest - truth).abs() < 1e-4,
            "frame {sequence} has the depth {nearest}, not {truth}"
        );
        if sequence % 15 == 0 {
            println!("frame {sequence:2}: an obstacle of {pixels:6} pixels, at depth {nearest:.3}");
        }
    }
    println!("all {FRAMES} frames had the right depth");
    Ok(())
}

fn run() -> Result<()> {
    let context = Headless::new()?;
    let (gl, interop) = (context.glow()?, context.interop()?);
    let camera = |_| {
        Ok(ReadOnly((
            interop.create_texture(Tex2d, Rgba8, SIZE)?,
            interop.create_texture(Tex2d, Depth32F, SIZE)?,
        )))
    };
    let (mut ring, cuda_end) = interop.create_ring(
        ToCuda,
        Delivery::Fifo,
        (0..3).map(camera).collect::<Result<Vec<_>>>()?,
    )?;
    let worker = std::thread::spawn(move || perceive(cuda_end));

    // SAFETY: the context is current, and the draw reads no buffer.
    let rendered = (|| unsafe {
        let program = shader::program(&gl, VERTEX, FRAGMENT)?;
        gl.use_program(Some(program));
        gl.bind_framebuffer(glow::FRAMEBUFFER, Some(gl.create_framebuffer().map_err(Error::msg)?));
        gl.viewport(0, 0, SIZE[0] as i32, SIZE[1] as i32);
        gl.enable(glow::DEPTH_TEST);
        for frame in 0..FRAMES {
            let (slot, depth) = (ring.acquire()?, 0.95 - frame as f32 / 100.0);
            let (colour_texture, depth_texture) = &**slot;
            for (point, name) in [
                (glow::COLOR_ATTACHMENT0, colour_texture.name()),
                (glow::DEPTH_ATTACHMENT, depth_texture.name()),
            ] {
                gl.framebuffer_texture(
                    glow::FRAMEBUFFER,
                    point,
                    Some(glow::NativeTexture(name)),
                    0,
                );
            }
            gl.clear(glow::COLOR_BUFFER_BIT | glow::DEPTH_BUFFER_BIT);
            gl.uniform_1_f32(gl.get_uniform_location(program, "depth").as_ref(), depth);
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
            slot.publish(depth)?;
        }
        Ok(())
    })();
    // The worker still gets what was published. If it has failed, its error is the cause of ours.
    drop(ring);
    worker.join().map_err(|_| anyhow!("the worker panicked"))?.and(rendered)
}

fn main() -> std::process::ExitCode {
    gl_cuda_example_support::main(run)
}
