//! Uses the crates as a stranger would: from their packages, and from a git URL of the last commit.

use crate::{packages, simulate_if_needed};
use anyhow::{Context, Result, ensure};
use std::{fs, path::Path, process::Command};
use xtask::{artifacts, cargo, find, output, root, run, target_dir};

pub fn check() -> Result<()> {
    packages::ensure(&[packages::DEMO])?;
    let outside = tempfile::tempdir()?;
    let target = target_dir()?;
    let (outside, builds) = (outside.path(), target.join("release-check"));
    let both = ["--package", "gl-cuda-sys", "--package", "gl-cuda"];
    // The packages are built below, which is all that cargo's own verification does.
    run(cargo().args(["package", "--allow-dirty", "--no-verify"]).args(both))?;
    let unpack = |name: &str| {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        run(Command::new("tar")
            .args(["-xmf"])
            .arg(target.join(format!("package/{folder}.crate")))
            .current_dir(outside))?;
        anyhow::Ok(format!("path = '{}'", outside.join(folder).display()))
    };
    let packaged = unpack("gl-cuda")?;
    let patch = format!("[patch.crates-io]\ngl-cuda-sys = {{ {} }}", unpack("gl-cuda-sys")?);
    let url = format!("file://{}", root().display());

    let readme = fs::read_to_string(root().join("README.md"))?;
    let example = readme
        .split("```rust")
        .nth(1)
        .and_then(|it| it.split_once('\n')?.1.split("```").next())
        .context("the README has no example")?;
    let user = outside.join("user");
    fs::create_dir_all(user.join("src"))?;
    fs::write(user.join("src/main.rs"), example)?;
    let with = |dependencies: String| {
        let package = "[package]\nname = 'user'\nedition = '2024'\n[profile.dev]\ndebug = false\n[dependencies]";
        fs::write(user.join("Cargo.toml"), format!("{package}\n{dependencies}\n"))?;
        let mut command = cargo();
        command.current_dir(&user).env("CARGO_TARGET_DIR", &builds);
        anyhow::Ok(command)
    };
    for (source, patch) in [(&packaged, patch.as_str()), (&format!("git = '{url}'"), "")] {
        let built = artifacts(
            with(format!("gl-cuda = {{ {source}, features = ['glutin'] }}\n{patch}"))?.arg("build"),
        )?;
        run_program(&find(&built, "user")?, &[])?;
    }

    fs::write(user.join("src/main.rs"), "use gl_cuda as _;\nfn main() {}")?;
    let tree = output(
        with(format!("gl-cuda = {{ {packaged} }}\n{patch}"))?
            .args(["tree", "--edges=normal,features"]),
    )?;
    ensure!(
        !["glutin", "winit", "x11", "wayland", "\"cuda-1"].iter().any(|it| tree.contains(it)),
        "the defaults pull in too much:\n{tree}"
    );
    // The oldest and the newest CUDA that cudarc has, and linking as candle asks for it.
    for features in ["'cuda-11040'", "'cuda-13040'", "'cuda-12080', 'dynamic-linking'"] {
        let cudarc = format!(
            "cudarc = {{ version = '0.19', default-features = false, features = [{features}] }}"
        );
        run(with(format!("gl-cuda = {{ {packaged} }}\n{cudarc}\n{patch}"))?
            .arg("check")
            // The version from .cargo/config.toml would override the feature that is being checked.
            .env_remove("CUDARC_CUDA_VERSION")
            .env("CUDA_HOME", outside))?;
    }

    run(cargo()
        .args(["install", "--debug", "--locked", "--git", &url, "gl-cuda-viewer", "--root"])
        .arg(outside)
        .env("CARGO_TARGET_DIR", &builds))?;
    let viewer = outside.join(format!("bin/viewer{}", std::env::consts::EXE_SUFFIX));
    run_program(&viewer, &["--headless", "--verify", "--size", "64x48"])
}

fn run_program(file: &Path, arguments: &[&str]) -> Result<()> {
    let mut program = Command::new(file);
    let _simulator = simulate_if_needed(&mut program, &[])?;
    run(program.args(arguments))
}
