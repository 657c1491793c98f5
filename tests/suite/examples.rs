//! The other examples.

use gl_cuda_tests::{
    Result, Test, bare,
    programs::{exit_code_with_closed_pipe, fails, headless, path, succeeds, windowed},
    skip,
};
use std::process::Command;

pub const TESTS: &[Test] = &[
    bare!(doctor_reports_a_correct_round_trip),
    bare!(capture_finds_the_right_depths),
    bare!(particles_shows_steps_of_its_worker),
    bare!(volume_shows_the_pixels_that_the_cpu_expects),
    bare!(egui_shows_what_cuda_drew),
    bare!(plugin_loads_and_unloads_a_hundred_times),
    bare!(plugin_host_notices_each_kind_of_leak),
    bare!(wgl_filters_in_a_bare_window),
    bare!(d3d9_mesh_draws_what_cuda_wrote),
    bare!(examples_finish_with_a_closed_pipe),
];

fn says(mut command: Command, arguments: &[&str], words: &str) -> Result<()> {
    let output = succeeds(command.args(arguments))?;
    anyhow::ensure!(output.contains(words), "{output:?} lacks {words:?}");
    Ok(())
}

fn doctor_reports_a_correct_round_trip() -> Result<()> {
    says(headless("doctor")?, &[], "Staged: correct")
}

fn capture_finds_the_right_depths() -> Result<()> {
    says(headless("capture")?, &[], "all 90 frames had the right depth")
}

fn particles_shows_steps_of_its_worker() -> Result<()> {
    says(windowed(path("particles")?)?, &["--points", "5000", "--frames", "10"], "showed 10 steps")
}

fn volume_shows_the_pixels_that_the_cpu_expects() -> Result<()> {
    says(windowed(path("volume")?)?, &["--check", "--frames", "3"], "checked 3 frames")
}

fn egui_shows_what_cuda_drew() -> Result<()> {
    if cfg!(windows) {
        return skip("it is not built for Wine");
    }
    says(windowed(path("egui")?)?, &["--check"], "the window shows CUDA's picture")
}

fn plugin_loads_and_unloads_a_hundred_times() -> Result<()> {
    says(headless("plugin-host")?, &[], "100 rounds")
}

fn plugin_host_notices_each_kind_of_leak() -> Result<()> {
    fails(headless("plugin-host")?.arg("--leak"), "leaked threads, handles, memory")
}

fn on_windows(name: &str, words: &str) -> Result<()> {
    if cfg!(windows) {
        says(windowed(path(name)?)?, &["--check"], words)
    } else {
        skip("it needs Windows")
    }
}

fn wgl_filters_in_a_bare_window() -> Result<()> {
    on_windows("wgl", "the window shows CUDA's picture")
}

fn d3d9_mesh_draws_what_cuda_wrote() -> Result<()> {
    on_windows("d3d9-mesh", "the window shows CUDA's mesh")
}

fn examples_finish_with_a_closed_pipe() -> Result<()> {
    let finishes = |mut command: Command, arguments: &[&str]| -> Result<()> {
        let code = exit_code_with_closed_pipe(command.args(arguments))?;
        anyhow::ensure!(code == Some(0), "{command:?} ended with {code:?}");
        Ok(())
    };
    for name in ["doctor", "capture", "plugin-host"] {
        finishes(headless(name)?, &[])?;
    }
    finishes(windowed(path("particles")?)?, &["--points", "5000", "--frames", "2"])?;
    finishes(windowed(path("volume")?)?, &["--check", "--frames", "1"])?;
    let with_check: &[&str] = if cfg!(windows) { &["wgl", "d3d9-mesh"] } else { &["egui"] };
    for name in with_check {
        finishes(windowed(path(name)?)?, &["--check"])?;
    }
    Ok(())
}
