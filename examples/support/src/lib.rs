//! What every GL program needs, and that has nothing to do with CUDA: a window, and shaders.

pub mod shader;
pub mod window;

/// An example's `main`: shows gl-cuda's warnings, and turns an error into one line and a status.
pub fn main(run: impl FnOnce() -> anyhow::Result<()>) -> std::process::ExitCode {
    env_logger::init_from_env(env_logger::Env::default().default_filter_or("gl_cuda=warn"));
    run().map_or_else(
        |error| {
            anstream::eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        },
        |()| std::process::ExitCode::SUCCESS,
    )
}
