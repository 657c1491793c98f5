//! Builds and runs the examples, as a user would.

use crate::{Result, skip};
use std::{
    path::PathBuf,
    process::{Command, Output},
};

/// Names a folder that has the programs already, as a bundle does.
pub const FOLDER: &str = "GL_CUDA_PROGRAMS";

/// The folder with the examples and the simulator. They are built now, unless [`FOLDER`] names one
/// or this program lies in a bundle.
pub(crate) fn build() -> Result<PathBuf> {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return Ok(folder.into());
    }
    let own_folder = std::env::current_exe()?.with_file_name("");
    if own_folder.join(format!("doctor{}", std::env::consts::EXE_SUFFIX)).exists() {
        return Ok(own_folder);
    }
    let mut build = xtask::cargo();
    build
        .args(["build", "--quiet", "--workspace"])
        .args((!cfg!(debug_assertions)).then_some("--release"));
    Ok(xtask::find(&xtask::artifacts(&mut build)?, "gl_cuda_sim")?.with_file_name(""))
}

/// Skips a test that needs the source tree, which a bundle lacks, and Wine has no cargo for.
pub fn require_source() -> Result<()> {
    let has_cargo = xtask::cargo().arg("--version").output().is_ok_and(|it| it.status.success());
    if has_cargo { Ok(()) } else { skip("it needs cargo and the source tree") }
}

/// The file of an example.
pub fn path(name: &str) -> Result<PathBuf> {
    let file = PathBuf::from(std::env::var_os(FOLDER).unwrap())
        .join(format!("{name}{}", std::env::consts::EXE_SUFFIX));
    if file.exists() { Ok(file) } else { skip(format!("this bundle has no {name}")) }
}

/// An example, with no display.
pub fn headless(name: &str) -> Result<Command> {
    let mut command = Command::new(path(name)?);
    command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    Ok(command)
}

/// Whether a tool is installed.
pub fn has_tool(name: &str) -> bool {
    Command::new(name).arg("--help").output().is_ok()
}

/// A program on a display: a new Xvfb where there is one, so that no window takes the user's keys.
pub fn windowed(program: impl AsRef<std::ffi::OsStr>) -> Result<Command> {
    let has_display = cfg!(windows) || std::env::var_os("DISPLAY").is_some();
    if cfg!(unix) && has_tool("xvfb-run") && has_tool("xauth") {
        let mut command = Command::new("xvfb-run");
        // Tests run side by side, and xvfb-run's own search for a free number is a race.
        let number = format!("--server-num={}", 100 + std::process::id() % 5000 * 4);
        command.args([&number, "--auto-servernum", "--server-args=-screen 0 1280x900x24"]);
        command.arg(program).env_remove("WAYLAND_DISPLAY");
        Ok(command)
    } else if has_display {
        Ok(Command::new(program))
    } else {
        skip("it needs a display, or xvfb-run")
    }
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

/// Asserts that a program succeeds, and returns all that it printed.
pub fn succeeds(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    anyhow::ensure!(output.status.success(), "{command:?}: {}\n{}", output.status, text(&output));
    Ok(text(&output))
}

/// Asserts that a program fails in good order, with these words.
pub fn fails(command: &mut Command, words: &str) -> Result<()> {
    let output = command.output()?;
    let is_orderly =
        matches!(output.status.code(), Some(1 | 2)) && !text(&output).contains("panicked");
    anyhow::ensure!(
        is_orderly && text(&output).contains(words),
        "{command:?}: {}\n{}",
        output.status,
        text(&output)
    );
    Ok(())
}

/// Runs a program whose output and errors go to a pipe that nobody reads, as after `2>&1 | head`.
/// Returns its exit code, which is 101 after a panic.
pub fn exit_code_with_closed_pipe(command: &mut Command) -> Result<Option<i32>> {
    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    command.stdout(writer.try_clone()?).stderr(writer);
    Ok(command.status()?.code())
}
