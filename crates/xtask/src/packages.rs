//! Installs the system packages that a command needs, or names them where it cannot.

use anstream::eprintln;
use anyhow::Result;
use std::process::Command;
use xtask::run;

/// A compiler for the simulator's kernels, GL, and what a window needs.
pub const DEMO: &[&str] = &[
    "g++",
    "libegl1",
    "libegl-mesa0",
    "libgl1",
    "libglx-mesa0",
    "libgl1-mesa-dri",
    "libgles2",
    "libvulkan1",
    "libxkbcommon-x11-0",
    "libxcursor1",
    "libxi6",
    "libxrandr2",
    "libx11-xcb1",
    "libwayland-egl1",
];

/// Window servers for the tests, and pip for NVIDIA's headers.
pub const TESTS: &[&str] = &["xvfb", "xauth", "xdotool", "weston", "python3-pip"];

/// Without the preloader, the heap can land where Wine must map its own data, and a start fails.
pub const WINDOWS: &[&str] = &[
    "gcc-mingw-w64-x86-64-win32",
    "g++-mingw-w64-x86-64-win32",
    "wine",
    "wine64",
    "wine64-preloader",
];

pub fn ensure(lists: &[&[&str]]) -> Result<()> {
    if !cfg!(target_os = "linux") {
        return Ok(());
    }
    let wanted = lists.concat();
    let query = Command::new("dpkg-query")
        .args(["-Wf", "${Package} ${db:Status-Status}\n"])
        .args(&wanted)
        .output();
    let Ok(listed) = query else {
        eprintln!(
            "This is not Debian or Ubuntu, so nothing is installed. It needs the equivalents of: {}",
            wanted.join(" ")
        );
        return Ok(());
    };
    let listed = String::from_utf8_lossy(&listed.stdout);
    let is_installed = |name: &str| listed.lines().any(|line| line == format!("{name} installed"));
    let missing: Vec<_> = wanted.into_iter().filter(|name| !is_installed(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing system packages with apt-get: {}", missing.join(" "));
    let is_root = xtask::output(Command::new("id").arg("-u"))?.trim() == "0";
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command
            .args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"])
            .stdout(std::io::stderr());
        command
    };
    run(apt().arg("update"))?;
    run(apt().args(["install", "--yes", "--no-install-recommends"]).args(missing))
}
