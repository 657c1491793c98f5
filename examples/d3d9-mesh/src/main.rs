//! CUDA animates a vertex buffer that Direct3D 9 draws. It is registered once, and mapped each frame.
//!
//! With `--check`, it looks at its own window after one frame, and ends.

#[cfg(windows)]
mod mesh;

gl_cuda::prefer_nvidia_gpu!();

fn main() -> anyhow::Result<()> {
    #[cfg(windows)]
    return mesh::run(std::env::args().any(|argument| argument == "--check"));
    #[cfg(not(windows))]
    anyhow::bail!("this example needs Windows")
}
