//! Installs the C interface, and builds and runs its tests and its C example as a user would.

use super::{header, install::install, source};
use crate::{fresh_path, packages, simulator_if_needed};
use anyhow::{Result, ensure};
use std::{
    collections::BTreeSet,
    env::consts::EXE_SUFFIX,
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use xtask::{output, root, run};

/// Build tools, and the headers of GL and EGL.
pub const PACKAGES: &[&str] = &["cmake", "make", "pkg-config", "libegl-dev", "libgl-dev"];

const TEST_PROGRAMS: [&str; 2] = ["c_tests", "cpp_tests"];

/// The tests launch the suite's kernels, which the simulator has built in.
fn kernels() -> PathBuf {
    root().join("tests/src/kernels.ptx")
}

/// Builds one of the crate's CMake projects beside `prefix`, and returns the folder of its programs.
fn build_with_cmake(project: &str, prefix: &Path, options: &[&str]) -> Result<PathBuf> {
    let folder = prefix.with_file_name(project);
    output(
        Command::new("cmake")
            .arg("-S")
            .arg(source(project))
            .arg("-B")
            .arg(&folder)
            .arg(format!("-DCMAKE_PREFIX_PATH={}", prefix.display()))
            .arg(format!("-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_DEBUG={}", prefix.join("bin").display()))
            .arg("-DCMAKE_BUILD_TYPE=Debug")
            .args(options),
    )?;
    output(Command::new("cmake").arg("--build").arg(&folder).args(["--parallel", "4"]))?;
    Ok(prefix.join("bin"))
}

/// Builds the tests against `prefix`, into `folder`. They have no sanitizer, since the GPU machine
/// may lack its library.
pub fn build_for_bundle(prefix: &Path, folder: &Path) -> Result<()> {
    let build = tempfile::tempdir()?;
    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(source("tests")).arg("-B").arg(build.path());
    configure.arg(format!("-DCMAKE_PREFIX_PATH={}", prefix.display()));
    output(configure.args([
        "-DSANITIZE=OFF",
        "-DCMAKE_SKIP_RPATH=ON",
        "-DCMAKE_EXE_LINKER_FLAGS=-s",
    ]))?;
    output(Command::new("cmake").arg("--build").arg(build.path()).args(["--parallel", "4"]))?;
    for name in TEST_PROGRAMS {
        fs::copy(build.path().join(name), folder.join(name))?;
    }
    fs::copy(kernels(), folder.join("kernels.ptx"))?;
    Ok(())
}

/// Builds the C example with nothing but what pkg-config says, and returns the program.
fn build_with_pkg_config(prefix: &Path, name: &str, libraries: &str) -> Result<PathBuf> {
    let program = prefix.join("bin").join(name);
    let script = format!(
        "cc -std=c99 planes.c support/headless_gl.c -Isupport -o \"$0\" \
         $(pkg-config --cflags gl-cuda) {libraries} -lEGL"
    );
    run(Command::new("sh")
        .args(["-c", &script])
        .arg(&program)
        .current_dir(source("examples"))
        .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")))?;
    Ok(program)
}

fn check_exports(library: &Path, table: &str) -> Result<()> {
    let listed = output(Command::new("nm").args(["--defined-only", table]).arg(library))?;
    let name = |line: &str| line.split_whitespace().nth(2).map(str::to_owned);
    let exported: BTreeSet<_> = listed.lines().filter_map(name).collect();
    let declared = header::functions()?;
    let odd: Vec<_> = exported.symmetric_difference(&declared).collect();
    ensure!(!declared.is_empty(), "no function was found in the header");
    ensure!(odd.is_empty(), "{} and the header differ in {odd:?}", library.display());
    Ok(())
}

/// Tests on this system, and on its GPU if it has one.
pub fn test() -> Result<()> {
    packages::ensure(&[packages::DEMO, PACKAGES])?;
    header::check()?;
    let prefix = fresh_path("c")?.join("prefix");
    let files = install(&prefix, "dev", None)?;
    let programs = build_with_cmake("tests", &prefix, &[])?;
    build_with_cmake("examples", &prefix, &[])?;
    let program = |name| programs.join(format!("{name}{EXE_SUFFIX}"));
    let mut examples = vec![program("planes")];
    if cfg!(unix) {
        check_exports(&prefix.join(files.shared), "--dynamic")?;
        check_exports(&prefix.join(files.archive), "--extern-only")?;
        let shared = "$(pkg-config --libs gl-cuda) -Wl,-rpath,'$ORIGIN/../lib'";
        let archive = "$(pkg-config --static --libs gl-cuda | sed s/-lglcuda/-l:libglcuda.a/)";
        examples.push(build_with_pkg_config(&prefix, "planes_shared", shared)?);
        examples.push(build_with_pkg_config(&prefix, "planes_static", archive)?);
    }

    let simulator = simulator_if_needed("dev")?;
    let start = |command: &mut Command| {
        match &simulator {
            Some(staged) => staged.apply(command)?,
            // NVIDIA's driver maps memory in AddressSanitizer's gap, and its leaks are not ours.
            None => _ = command.env("ASAN_OPTIONS", "protect_shadow_gap=0:detect_leaks=0"),
        }
        run(command)
    };
    for name in TEST_PROGRAMS {
        start(Command::new(program(name)).arg(kernels()))?;
    }
    examples.into_iter().try_for_each(|example| start(&mut Command::new(example)))
}

/// Builds with MinGW for `target`. `wine` makes a command that runs the arguments added to it.
pub fn test_under_wine(target: &str, simulator: &Path, wine: impl Fn() -> Command) -> Result<()> {
    packages::ensure(&[PACKAGES])?;
    let prefix = fresh_path("c-windows")?.join("prefix");
    install(&prefix, "dev", Some(target))?;
    let mingw = [
        "-DCMAKE_SYSTEM_NAME=Windows",
        "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc",
        "-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++",
        "-DCMAKE_EXE_LINKER_FLAGS=-static-libgcc -static-libstdc++",
    ];
    let programs = build_with_cmake("tests", &prefix, &mingw)?;
    // Windows looks for a DLL beside the program first.
    for name in ["nvcuda.dll", "vulkan-1.dll"] {
        fs::copy(simulator, programs.join(name))?;
    }
    for name in TEST_PROGRAMS {
        let kernels = format!("Z:{}", kernels().display());
        run(wine().arg(programs.join(name).with_extension("exe")).arg(kernels))?;
    }
    Ok(())
}
