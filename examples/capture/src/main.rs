//! Headless GL renders colour and depth, and a worker thread reads them as tensors, as a robot
//! simulator would for its model. The true distance of each frame is known, so the result is checked.

use anstream::println;
use anyhow::{Error, Result, anyhow, ensure};
use gl_cuda::{
    Capture, CaptureOptions, Conversion, GlImage, TensorReader,
    glow::{self, HasContext},
    headless::Headless,
};
use gl_cuda_example_support::shader;

gl_cuda::prefer_nvidia_gpu!();

const WIDTH: usize = 320;
const HEIGHT: usize = 240;
const FRAMES: u64 = 90;
/// The camera's near and far planes, in metres.
const NEAR: f32 = 0.5;
const FAR: f32 = 20.0;

/// A red triangle that faces the camera from `distance` metres.
const VERTEX: &str = "
    uniform float distance, near, far;
    void main() {
        vec2 corner = vec2[](vec2(-1, -1), vec2(1, -1), vec2(0, 1))[gl_VertexID];
        float z = (distance * (far + near) - 2.0 * far * near) / (far - near);
        gl_Position = vec4(corner, z, distance);
    }";
const FRAGMENT: &str = "out vec4 colour; void main() { colour = vec4(1, 0, 0, 1); }";

fn true_distance(frame: u64) -> f32 {
    10.0 - frame as f32 / 10.0
}

fn perceive(mut reader: TensorReader) -> Result<()> {
    let stream = reader.cuda().new_stream()?;
    let mut colours = stream.alloc_zeros::<f32>(3 * HEIGHT * WIDTH)?;
    let mut distances = stream.alloc_zeros::<f32>(HEIGHT * WIDTH)?;
    for _ in 0..FRAMES {
        let mut frame = reader.receive(&stream)?;
        let sequence = frame.sequence();
        frame.read_color(&mut colours, [3, HEIGHT, WIDTH], Conversion::new())?;
        frame.read_depth(&mut distances, [HEIGHT, WIDTH], Conversion::new().metres(NEAR, FAR))?;
        frame.release()?;

        // A model would take the two tensors here, on the same stream. This looks at them on the host.
        let red = stream.clone_dtoh(&colours.slice(..HEIGHT * WIDTH))?;
        let pixels = red.iter().filter(|&&red| red > 0.5).count();
        let nearest = stream.clone_dtoh(&distances)?.into_iter().fold(FAR, f32::min);
        let truth = true_distance(sequence);
        ensure!(
            (nearest - truth).abs() < 1e-3,
            "frame {sequence} is at {nearest} m, not {truth} m"
        );
        ensure!(pixels > 0, "frame {sequence} shows no obstacle");
        if sequence % 15 == 0 {
            println!("frame {sequence:2}: an obstacle of {pixels:5} pixels, at {nearest:5.2} m");
        }
    }
    println!("all {FRAMES} frames had the right depth");
    Ok(())
}

/// Binds a framebuffer as programs usually have it: multisampled, with 24-bit depth.
///
/// # Safety
/// The context is current.
unsafe fn bind_new_framebuffer(gl: &glow::Context) -> Result<glow::Framebuffer> {
    let attachments = [
        (glow::COLOR_ATTACHMENT0, glow::RGBA8),
        (glow::DEPTH_STENCIL_ATTACHMENT, glow::DEPTH24_STENCIL8),
    ];
    // SAFETY: the caller's promise.
    unsafe {
        let framebuffer = gl.create_framebuffer().map_err(Error::msg)?;
        gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer));
        for (point, format) in attachments {
            let target = glow::RENDERBUFFER;
            let renderbuffer = gl.create_renderbuffer().map_err(Error::msg)?;
            gl.bind_renderbuffer(target, Some(renderbuffer));
            gl.renderbuffer_storage_multisample(target, 4, format, WIDTH as i32, HEIGHT as i32);
            gl.framebuffer_renderbuffer(glow::FRAMEBUFFER, point, target, Some(renderbuffer));
        }
        Ok(framebuffer)
    }
}

fn render(gl: &glow::Context, mut capture: Capture) -> Result<()> {
    // SAFETY: the context is current, and the draw reads no buffer.
    unsafe {
        let framebuffer = bind_new_framebuffer(gl)?;
        let program = shader::program(gl, VERTEX, FRAGMENT)?;
        let set =
            |name, value| gl.uniform_1_f32(gl.get_uniform_location(program, name).as_ref(), value);
        gl.use_program(Some(program));
        set("near", NEAR);
        set("far", FAR);
        gl.viewport(0, 0, WIDTH as i32, HEIGHT as i32);
        gl.enable(glow::DEPTH_TEST);
        for frame in 0..FRAMES {
            gl.clear(glow::COLOR_BUFFER_BIT | glow::DEPTH_BUFFER_BIT);
            set("distance", true_distance(frame));
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
            capture.grab(GlImage::Framebuffer(Some(framebuffer.0)))?;
        }
    }
    Ok(())
}

fn run() -> Result<()> {
    let context = Headless::new()?;
    let gl = context.glow()?;
    // With three frames in flight, GL draws the next while the worker reads the last.
    let options = CaptureOptions::new().depth_buffer(true).depth(3);
    let size = [WIDTH as u32, HEIGHT as u32];
    let (capture, reader) = context.interop()?.create_capture(size, options)?;

    let worker = std::thread::spawn(move || perceive(reader));
    let rendered = render(&gl, capture);
    // The worker still gets what was sent. If it has failed, its error is the cause of ours.
    worker.join().map_err(|_| anyhow!("the worker panicked"))?.and(rendered)
}

fn main() -> std::process::ExitCode {
    gl_cuda_example_support::main(run)
}
