//! What the project's commands and its tests both need.

mod host_kernels;
pub mod kernels;
pub mod simulator;

use anyhow::{Context, Result, ensure};
use std::{
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
};

/// The workspace's folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask is in crates/")
}

/// Cargo, in the workspace.
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    // These describe the package that is running. Build scripts would rerun for each change of them.
    let is_ours =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|it| it.0.to_str().is_some_and(is_ours)) {
        command.env_remove(name);
    }
    command
}

/// Runs a command that may fail.
pub fn status(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| format!("{:?} could not be run", command.get_program()))
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let status = status(command)?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs a command that must succeed, for what it prints.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("{:?} could not be run", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Where cargo builds.
pub fn target_dir() -> Result<PathBuf> {
    let metadata = output(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"].as_str().context("cargo names no target folder")?.into())
}

/// Runs a build, and returns each program and shared library by the name of its target.
pub fn artifacts(build: &mut Command) -> Result<Vec<(String, PathBuf)>> {
    let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
    let artifact = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let is_library = message["target"]["kind"][0] == "cdylib";
        let file = if is_library { &message["filenames"][0] } else { &message["executable"] };
        Some((message["target"]["name"].as_str()?.to_owned(), file.as_str()?.into()))
    };
    Ok(messages.lines().filter_map(artifact).collect())
}

/// The artifact of this name.
pub fn find(artifacts: &[(String, PathBuf)], name: &str) -> Result<PathBuf> {
    let found = artifacts.iter().find(|artifact| artifact.0 == name);
    Ok(found.with_context(|| format!("cargo built no {name}"))?.1.clone())
}

/// Unpacks one of NVIDIA's wheels from PyPI under the target folder, once.
pub fn wheel(requirement: &str, platform: Option<&str>) -> Result<PathBuf> {
    let folder =
        target_dir()?.join("nvidia").join(requirement.replace("==", "-") + platform.unwrap_or(""));
    if !folder.exists() {
        let mut pip = Command::new(if cfg!(windows) { "python" } else { "python3" });
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
            requirement,
        ]);
        pip.args(platform.map(|platform| format!("--platform={platform}")));
        // Tests ask for a wheel side by side, so the folder appears whole or not at all.
        let parent = folder.parent().context("no folder")?;
        std::fs::create_dir_all(parent)?;
        let download = tempfile::tempdir_in(parent)?;
        run(pip.arg("--target").arg(download.path()).env("PIP_ROOT_USER_ACTION", "ignore"))?;
        let moved = std::fs::rename(&download, &folder);
        if !folder.exists() {
            moved?;
        }
    }
    Ok(folder)
}
