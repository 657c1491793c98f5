//! One suite, which runs unchanged on the simulator and on a GPU.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each block is raw GL or CUDA on the rig's current context, with arguments made beside it"
)]

mod aliases;
mod buffers;
mod contexts;
mod driver;
mod dynamic;
mod endings;
mod examples;
mod faults;
mod graphs;
mod habits;
mod host_state;
mod images;
mod layers;
mod lifetimes;
mod matrix;
mod model;
mod pixel_buffers;
mod pixel_regions;
mod refusals;
mod registry;
mod resizes;
mod ring;
mod share_groups;
mod sources;
mod stress;
mod tensors;
mod twins;
mod viewer;
#[cfg(windows)]
mod windows;

fn main() -> gl_cuda_tests::Result<std::process::ExitCode> {
    if let Ok(case) = std::env::var(endings::program::CASE) {
        endings::program::main(&case)?;
        return Ok(std::process::ExitCode::SUCCESS);
    }
    gl_cuda_tests::runner::main(&[
        driver::TESTS,
        buffers::TESTS,
        images::TESTS,
        matrix::TESTS,
        habits::TESTS,
        pixel_buffers::TESTS,
        pixel_regions::TESTS,
        twins::TESTS,
        tensors::TESTS,
        tensors::presenter::TESTS,
        tensors::capture::TESTS,
        resizes::TESTS,
        share_groups::TESTS,
        registry::TESTS,
        aliases::TESTS,
        host_state::TESTS,
        graphs::TESTS,
        refusals::TESTS,
        contexts::TESTS,
        ring::TESTS,
        dynamic::TESTS,
        stress::TESTS,
        lifetimes::TESTS,
        model::TESTS,
        faults::TESTS,
        endings::driver::TESTS,
        endings::matrix::TESTS,
        endings::lost_contexts::TESTS,
        endings::orphans::TESTS,
        endings::backlog::TESTS,
        endings::recovery::TESTS,
        sources::TESTS,
        layers::TESTS,
        viewer::TESTS,
        examples::TESTS,
        #[cfg(windows)]
        windows::TESTS,
    ])
}
