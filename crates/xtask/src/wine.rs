//! Builds for Windows with MinGW, and runs the suite under Wine, on the simulator.

use crate::packages;
use anyhow::Result;
use std::{ffi::OsString, process::Command};
use xtask::{artifacts, cargo, find, output, run, target_dir};

const TARGET: &str = "x86_64-pc-windows-gnu";

/// Rust's standard library imports this from a DLL that Wine 8 lacks.
const RANDOM_SHIM: &str = "#include <windows.h>\n#include <bcrypt.h>\n\
    __declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE out, SIZE_T size) {\n\
        return BCryptGenRandom(NULL, out, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;\n}\n";

pub fn test(arguments: &[OsString]) -> Result<()> {
    packages::ensure(&[packages::DEMO, packages::TESTS, packages::WINDOWS])?;
    run(Command::new("rustup").args(["target", "add", TARGET]))?;
    let build = |extra: &[&str]| {
        artifacts(
            cargo()
                .args(["build", "--workspace", "--target", TARGET])
                .args(["--exclude", "gl-cuda-egui", "--exclude", "gl-cuda-python"])
                .args(extra),
        )
    };
    let programs = find(&build(&[])?, "gl_cuda_sim")?.with_file_name("");
    let suite = find(&build(&["--test", "suite"])?, "suite")?;
    let prefix = target_dir()?.join("wine");
    let under_xvfb = || {
        let mut command = Command::new("xvfb-run");
        command
            .args(["--auto-servernum", "--server-args=-screen 0 1280x900x24"])
            .env("WINEPREFIX", &prefix)
            .env("WINEDEBUG", "-all");
        // Without these, Wine waits on dialogs that offer to install Mono and Gecko.
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=;vulkan-1=n");
        command
    };
    let shim = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !shim.exists() {
        output(under_xvfb().args(["sh", "-c", "wineboot --init && wineserver --wait"]))?;
    }
    if !shim.exists() {
        std::fs::write(prefix.join("shim.c"), RANDOM_SHIM)?;
        run(Command::new("x86_64-w64-mingw32-gcc")
            .arg("-shared")
            .arg(prefix.join("shim.c"))
            .arg("-lbcrypt")
            .arg("-o")
            .arg(shim))?;
    }
    let script = r#"wine "$@"; status=$?; wineserver --kill; exit $status"#;
    let wine = || {
        let mut command = under_xvfb();
        command.args(["sh", "-c", script, "sh"]);
        command
    };
    let programs_on_z = format!("Z:{}", programs.display());
    run(wine().arg(suite).args(arguments).env("GL_CUDA_PROGRAMS", programs_on_z))?;
    if arguments.is_empty() {
        crate::c::test::test_under_wine(TARGET, &programs.join("gl_cuda_sim.dll"), wine)?;
    }
    Ok(())
}
