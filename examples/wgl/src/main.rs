//! gl-cuda in a program with a bare Win32 window and WGL context: no winit, and no glutin.
//!
//! With `--check`, it looks at its own window after one frame, and ends.

#[cfg(windows)]
mod tool;

gl_cuda::prefer_nvidia_gpu!();

fn main() -> anyhow::Result<()> {
    #[cfg(windows)]
    return tool::run(std::env::args().any(|argument| argument == "--check"));
    #[cfg(not(windows))]
    anyhow::bail!("this example needs Windows")
}
