//! Builds the Python package's wheel, tests it, and packs it for a GPU machine.

use crate::{packages, simulator_if_needed};
use anyhow::{Context, Result, ensure};
use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use xtask::{cargo, root, run, target_dir};

const SYSTEM_PACKAGES: &[&str] = &["python3-venv", "libx11-6"];

/// A bundle has the tests' compiled dependencies for each of these.
const BUNDLED_PYTHONS: &[&str] = &["3.10", "3.11", "3.12", "3.13"];

fn package() -> PathBuf {
    root().join("crates/gl-cuda-python")
}

/// A virtual environment with the tools, under the target folder.
struct Environment(PathBuf);

impl Environment {
    fn ensure() -> Result<Self> {
        packages::ensure(&[packages::DEMO, packages::TESTS, SYSTEM_PACKAGES])?;
        let environment = Self(target_dir()?.join("python"));
        let wanted = package().join("requirements-dev.txt");
        let installed = environment.0.join("installed.txt");
        if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
            // The machine's own PyTorch, CuPy and JAX are tested too, where it has them.
            let venv = ["-m", "venv", "--clear", "--system-site-packages"];
            run(Command::new("python3").args(venv).arg(&environment.0))?;
            run(environment.pip("install").arg("--requirement").arg(&wanted))?;
            fs::copy(wanted, installed)?;
        }
        Ok(environment)
    }

    fn python(&self) -> PathBuf {
        self.0.join("bin/python")
    }

    fn pip(&self, verb: &str) -> Command {
        let mut pip = Command::new(self.python());
        pip.args(["-m", "pip", verb, "--quiet", "--disable-pip-version-check"]);
        pip
    }

    fn build_wheel(&self, profile: &str, folder: &Path) -> Result<PathBuf> {
        let mut maturin = Command::new(self.0.join("bin/maturin"));
        // It runs cargo, and so needs the same environment as our own calls of that.
        for (name, _) in cargo().get_envs() {
            maturin.env_remove(name);
        }
        maturin.args(["build", "--quiet", "--profile", profile, "--out"]).arg(folder);
        run(maturin.current_dir(package()))?;
        Ok(fs::read_dir(folder)?.next().context("maturin made no wheel")??.path())
    }
}

/// Installs a debug wheel, and runs pytest on a display of its own, on the GPU if there is one.
pub fn test(pytest_arguments: &[OsString]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the Python package's tests need Linux");
    let environment = Environment::ensure()?;
    let folder = tempfile::tempdir()?;
    let wheel = environment.build_wheel("dev", folder.path())?;
    run(environment.pip("install").arg("--force-reinstall").arg(wheel))?;

    let mut pytest = Command::new("xvfb-run");
    pytest.args(["--auto-servernum", "--server-args=-screen 0 1280x900x24"]);
    pytest.arg(environment.python()).args(["-B", "-m", "pytest", "-p", "no:cacheprovider"]);
    pytest.args(pytest_arguments).env_remove("WAYLAND_DISPLAY").current_dir(package());
    let simulator = simulator_if_needed("dev")?;
    match &simulator {
        Some(simulator) => simulator.apply(&mut pytest)?,
        // Xvfb's windows would otherwise be drawn by Mesa.
        None => _ = pytest.env("__GLX_VENDOR_LIBRARY_NAME", "nvidia"),
    }
    run(&mut pytest)
}

/// Fills `folder` with the wheel, the tests, the examples and the benchmark.
pub fn bundle(folder: &Path) -> Result<()> {
    let environment = Environment::ensure()?;
    let wheels = folder.join("wheels");
    environment.build_wheel("release", &wheels)?;
    for version in BUNDLED_PYTHONS {
        let mut pip = environment.pip("download");
        pip.args(["--no-deps", "--only-binary=:all:", "--python-version", version, "--dest"]);
        run(pip.arg(&wheels).args(["moderngl", "glcontext", "pytest-timeout"]))?;
    }
    let mut copy = Command::new("cp");
    copy.args(["-rL", "tests", "examples", "benchmarks", "pyproject.toml"]).arg(folder);
    run(copy.current_dir(package()))?;
    fs::copy(package().join("run-on-gpu"), folder.join("run"))?;
    Ok(())
}
