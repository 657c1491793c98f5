//! Runs a picture or an animated scene through a CUDA filter, and shows it with OpenGL.
//!
//! The part to copy is `pipeline.rs`.

mod filter;
mod picture;
mod pipeline;
mod reference;
mod scene;
mod viewer;

use anyhow::Result;
use clap::Parser;
use gl_cuda::{Interop, Transport, headless::Headless};
use gl_cuda_example_support::window::{self, App};
use picture::LONGEST_SIDE;
use std::{path::PathBuf, rc::Rc};
use viewer::Viewer;

gl_cuda::prefer_nvidia_gpu!();

const DEEPEST: u8 = 8;

/// Runs a picture or an animated scene through a CUDA filter, and shows it with OpenGL.
#[derive(Parser)]
#[command(
    name = "viewer",
    after_help = "Keys: F or space for the next filter, 1 to 8 for the depth, Q or Escape to quit."
)]
struct Options {
    /// A PNG or JPEG. Without one, an animated scene is drawn
    image: Option<PathBuf>,
    /// The filter to start with [default: edges in a window, none without one]
    #[arg(long, default_value = "edges", default_value_if("headless", "true", "none"))]
    #[arg(hide_default_value = true)]
    filter: filter::Filter,
    /// Frames in flight. Depth N shows a frame N-1 frames later
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=DEEPEST as i64))]
    depth: u8,
    #[arg(long, default_value = "auto", value_parser = ["auto", "shared", "registered", "staged"])]
    transport: String,
    /// [default: the picture's, or 1280x720]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<[u32; 2]>,
    /// Stops after this many frames [default: never in a window, 10 without one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,
    /// Runs with no window
    #[arg(long)]
    headless: bool,
    /// Writes the last frame as a PNG
    #[arg(long, value_name = "FILE.png")]
    out: Option<PathBuf>,
    /// Compares every frame with a reference from the CPU
    #[arg(long)]
    verify: bool,
}

fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let side = |text: &str| text.parse().ok().filter(|side| (1..=LONGEST_SIDE).contains(side));
    let size =
        text.split_once(['x', 'X']).and_then(|(width, height)| Some([side(width)?, side(height)?]));
    size.ok_or(format!("a size looks like 1280x720, with sides from 1 to {LONGEST_SIDE}"))
}

fn main() -> std::process::ExitCode {
    gl_cuda_example_support::main(|| run(Options::parse()))
}

fn run(mut options: Options) -> Result<()> {
    options.out.as_deref().map(picture::check_writable).transpose()?;
    let photo = options.image.as_deref().map(picture::load).transpose()?;
    let own_size = photo.as_ref().map_or([1280, 720], |photo| photo.dimensions().into());
    let forced =
        Transport::ALL.iter().find(|it| it.to_string().eq_ignore_ascii_case(&options.transport));
    let builder =
        forced.map_or(Interop::builder(), |&transport| Interop::builder().transport(transport));

    if options.headless {
        let context = Headless::new()?;
        let size = options.size.unwrap_or(own_size);
        options.frames.get_or_insert(10);
        let gl = Rc::new(context.glow()?);
        let interop = builder.build_from_glutin(context.display())?;
        let mut viewer = Viewer::new(options, photo, gl, interop, size)?;
        while viewer.frame()? {}
        return viewer.close();
    }
    // A camera's picture is larger than most screens.
    let shrink = (own_size[0] as f32 / 1600.0).max(own_size[1] as f32 / 1000.0).max(1.0);
    let size = options.size.unwrap_or(own_size.map(|side| (side as f32 / shrink).ceil() as u32));
    window::run("gl-cuda viewer", size, |window| {
        Viewer::new(
            options,
            photo,
            window.gl.clone(),
            builder.build_from_glutin(&window.display)?,
            size,
        )
    })
}
