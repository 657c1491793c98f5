//! A folder that runs on a GPU machine with no Rust.

use anstream::println;
use anyhow::Result;
use std::fs;
use xtask::{artifacts, cargo, find, target_dir};

const ALWAYS: &[&str] = &["viewer", "doctor", "suite", "hand_over"];
const EXAMPLES: &[&str] =
    &["capture", "particles", "volume", "egui", "plugin-host", "gl_cuda_plugin"];

pub fn make(with_examples: bool) -> Result<()> {
    let build = |targets: &[&str]| {
        artifacts(cargo().args(["build", "--release", "--workspace"]).args(targets))
    };
    let built = [build(&[])?, build(&["--test", "suite", "--bench", "hand_over"])?].concat();
    let folder = target_dir()?.join("bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let mut bytes = 0;
    for name in ALWAYS.iter().chain(EXAMPLES.iter().filter(|_| with_examples)) {
        let file = find(&built, name)?;
        // Tests and benchmarks have a hash in their names.
        let plain = format!("{name}{}", std::env::consts::EXE_SUFFIX).into();
        let own =
            file.file_name().filter(|_| !file.parent().is_some_and(|it| it.ends_with("deps")));
        bytes += fs::copy(&file, folder.join(own.map_or(plain, std::ffi::OsStr::to_owned)))?;
    }
    if cfg!(unix) {
        bytes += crate::c::bundle::make(&folder.join("c"))?;
    }
    fs::copy(xtask::root().join("crates/xtask/src/run.sh"), folder.join("run"))?;
    if cfg!(target_os = "linux") {
        crate::python::bundle(&folder.join("python"))?;
    }
    println!(
        "{} holds {:.1} MB of programs. Copy it to the GPU machine, and start `run` there. \
         `python/run` does the same for the Python package.",
        folder.display(),
        bytes as f64 / 1e6
    );
    Ok(())
}
