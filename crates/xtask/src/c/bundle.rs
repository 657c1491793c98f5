//! The bundle's folder `c`: what a GPU machine with nvcc and CMake needs to run the C++ example.

use super::{
    install::install,
    source,
    test::{PACKAGES, build_for_bundle},
};
use crate::packages;
use anyhow::Result;
use std::{fs, path::Path, process::Command};
use xtask::{root, run};

/// A machine that only computes has GL's libraries at most, and none of its headers.
const GL_HEADERS: &[&str] = &[
    "EGL/egl.h",
    "EGL/eglext.h",
    "EGL/eglplatform.h",
    "GL/gl.h",
    "GL/glcorearb.h",
    "GL/glext.h",
    "KHR/khrplatform.h",
];

/// Fills `folder`, and puts the tests and their kernels in `tests`.
pub fn make(folder: &Path, tests: &Path) -> Result<()> {
    packages::ensure(&[PACKAGES])?;
    let files = install(folder, "release", None)?;
    build_for_bundle(folder, tests)?;
    // The examples link the shared library, by its full name.
    for unused in [files.archive, files.link] {
        fs::remove_file(folder.join(unused))?;
    }
    let copy = || {
        let mut command = Command::new("cp");
        command.arg("--target-directory");
        command
    };
    run(copy().arg(folder).arg("--recursive").arg(source("examples")))?;
    run(copy()
        .arg(folder.join("include"))
        .arg("--parents")
        .args(GL_HEADERS)
        .current_dir("/usr/include"))?;
    fs::copy(root().join("crates/xtask/src/c/run.sh"), folder.join("run"))?;
    Ok(())
}
