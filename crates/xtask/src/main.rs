//! `cargo xtask`: the project's commands.

mod bundle;
mod c;
mod packages;
mod python;
mod release;
mod wine;

use anstream::eprintln;
use anyhow::{Context, Result, bail};
use clap::Parser;
use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
    process::{Command, ExitCode},
};
use xtask::{
    artifacts, cargo, find, run,
    simulator::{REQUIRE_GPU, Staged, missing_gpu},
};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs the viewer, on the simulator if there is no NVIDIA GPU
    #[command(disable_help_flag = true)]
    Demo {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        viewer_arguments: Vec<OsString>,
    },
    /// Runs another example, on the simulator if there is no NVIDIA GPU
    Example {
        name: String,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Runs a program of yours, on the simulator if there is no NVIDIA GPU
    Run {
        /// A file of your kernels, for the simulator to run. It can be repeated, and a GPU ignores it
        #[arg(long, value_name = "FILE.cu")]
        kernels: Vec<PathBuf>,
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Runs the tests, on the GPU if there is one
    Test {
        /// Fail if there is no NVIDIA GPU
        #[arg(long)]
        require_gpu: bool,
        /// Build for Windows, and run the suite under Wine
        #[arg(long, conflicts_with = "require_gpu")]
        windows: bool,
        /// Run only the tests of the C interface
        #[arg(long, conflicts_with_all = ["windows", "require_gpu", "suite_arguments"])]
        c: bool,
        /// Test only the Python package, and pass the arguments to pytest
        #[arg(long, conflicts_with_all = ["windows", "c"])]
        python: bool,
        /// Run only the suite, with these arguments, such as a filter or `-- --ignored`
        suite_arguments: Vec<OsString>,
    },
    /// Installs the libraries, headers and package files for C and C++
    InstallC {
        /// The folder that gets `include` and `lib`
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        /// Build for this system, such as x86_64-pc-windows-gnu
        #[arg(long, value_name = "TRIPLE")]
        target: Option<String>,
    },
    /// Makes gl_cuda.h anew from the C interface's source
    CHeader,
    /// Packages both crates, and uses them from outside the checkout
    CheckRelease,
    /// Reports what the real drivers can do
    Doctor,
    /// Makes a folder with every test and benchmark, for a GPU machine with no Rust
    Bundle,
    /// Compiles .cu files to the PTX beside them, with no CUDA toolkit
    Kernels {
        /// Your own files. Without any, it compiles the project's files that have changed
        #[arg(value_name = "FILE.cu")]
        files: Vec<PathBuf>,
    },
}

fn main() -> ExitCode {
    let done = |result: Result<()>| result.map(|()| ExitCode::SUCCESS);
    let outcome = match Task::parse() {
        Task::Demo { viewer_arguments } => demo(viewer_arguments),
        Task::Example { name, arguments } => example(&name, &arguments),
        Task::Run { kernels, program, arguments } => packages::ensure(&[packages::DEMO])
            .and_then(|()| run_anywhere(&program, &arguments, &kernels)),
        Task::Test { windows: true, suite_arguments, .. } if cfg!(unix) => {
            done(wine::test(&suite_arguments))
        }
        Task::Test { c: true, .. } => done(c::test::test()),
        Task::Test { require_gpu, python, suite_arguments, .. } => {
            done(test(require_gpu, python, &suite_arguments))
        }
        Task::InstallC { prefix, target } => {
            done(c::install::install(&prefix, "release", target.as_deref()).map(drop))
        }
        Task::CHeader => done(c::header::write()),
        Task::CheckRelease => done(release::check()),
        Task::Doctor => {
            exit_code(cargo().args(["run", "--quiet", "--release", "--package", "gl-cuda-doctor"]))
        }
        Task::Bundle => done(bundle::make()),
        Task::Kernels { files } if files.is_empty() => done(xtask::kernels::compile_stale()),
        Task::Kernels { files } => {
            done(files.iter().try_for_each(|file| xtask::kernels::compile_file(file)))
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn exit_code(command: &mut Command) -> Result<ExitCode> {
    let status = xtask::status(command)?;
    let code = status.code().with_context(|| format!("the program ended by {status}"))?;
    Ok(u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from))
}

fn demo(mut arguments: Vec<OsString>) -> Result<ExitCode> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has = |arguments: &[OsString], flag: &str| {
        arguments.iter().any(|it| it.to_string_lossy().split('=').next() == Some(flag))
    };
    if !(cfg!(windows)
        || is_set("DISPLAY")
        || is_set("WAYLAND_DISPLAY")
        || has(&arguments, "--headless"))
    {
        eprintln!("There is no display, so the viewer writes a picture instead.");
        if !has(&arguments, "--out") {
            arguments.splice(..0, ["--out".into(), std::path::absolute("viewer.png")?.into()]);
        }
        arguments.insert(0, "--headless".into());
    }
    example("viewer", &arguments)
}

fn example(name: &str, arguments: &[OsString]) -> Result<ExitCode> {
    packages::ensure(&[packages::DEMO])?;
    let built = build(&format!("gl-cuda-{name}"))?;
    let program = find(&built, name).or_else(|_| find(&built, &format!("{name}-host")))?;
    run_anywhere(program.as_os_str(), arguments, &[])
}

fn run_anywhere(program: &OsStr, arguments: &[OsString], kernels: &[PathBuf]) -> Result<ExitCode> {
    let mut program = Command::new(program);
    let _simulator = simulate_if_needed(&mut program, kernels)?;
    exit_code(program.args(arguments))
}

fn build(package: &str) -> Result<Vec<(String, PathBuf)>> {
    artifacts(cargo().args(["build", "--release", "--package", package]))
}

/// The simulator in cargo's `profile`, unless there is a GPU. It must outlive its programs.
fn simulator_if_needed(profile: &str) -> Result<Option<Staged>> {
    let Some(reason) = missing_gpu() else { return Ok(None) };
    eprintln!(
        "There is no NVIDIA GPU ({reason}), so this runs on the simulator. Its speed means nothing."
    );
    let built =
        artifacts(cargo().args(["build", "--profile", profile, "--package", "gl-cuda-sim"]))?;
    Staged::new(&find(&built, "gl_cuda_sim")?).map(Some)
}

/// The result must outlive the program.
fn simulate_if_needed(program: &mut Command, kernels: &[PathBuf]) -> Result<Option<Staged>> {
    let Some(staged) = simulator_if_needed("release")? else { return Ok(None) };
    let staged = staged.with_kernels(kernels)?;
    staged.apply(program)?;
    Ok(Some(staged))
}

/// A path under the target folder, with nothing left at it from an earlier run.
fn fresh_path(name: &str) -> Result<PathBuf> {
    let folder = xtask::target_dir()?.join(name);
    if folder.exists() {
        std::fs::remove_dir_all(&folder)?;
    }
    Ok(folder)
}

fn test(require_gpu: bool, only_python: bool, suite_arguments: &[OsString]) -> Result<()> {
    let mut command = cargo();
    if require_gpu {
        if let Some(reason) = missing_gpu() {
            bail!("there is no NVIDIA GPU: {reason}");
        }
        command.env(REQUIRE_GPU, "1");
    }
    if only_python {
        return python::test(suite_arguments);
    }
    packages::ensure(&[packages::DEMO, packages::TESTS])?;
    command.args(["test", "--workspace"]);
    if !suite_arguments.is_empty() {
        command.args(["--test", "suite", "--"]).args(suite_arguments);
    }
    run(&mut command)?;
    if suite_arguments.is_empty() {
        c::test::test()?;
        if cfg!(target_os = "linux") {
            python::test(&[])?;
        }
    }
    Ok(())
}
