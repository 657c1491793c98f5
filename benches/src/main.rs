//! Starts the benchmark. Its code is a library, so that its unit tests can run without a GPU.

fn main() -> anyhow::Result<()> {
    gl_cuda_benches::run()
}
