//! A folder that runs on a GPU machine with no Rust.

use anstream::println;
use anyhow::{Result, ensure};
use std::{
    env::consts::{DLL_EXTENSION, DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX},
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use xtask::{artifacts, cargo, find, run};

const PROGRAMS: &[&str] = &["doctor", "suite", "hand_over"];
/// These are packed, which keeps the folder within its limit.
const EXAMPLES: &[&str] =
    &["viewer", "capture", "particles", "volume", "egui", "plugin-host", "gl_cuda_plugin"];

const MOST_BYTES: u64 = 40_000_000;

/// Copies the built programs of these names into `folder`.
fn copy(built: &[(String, PathBuf)], names: &[&str], folder: &Path) -> Result<()> {
    for name in names {
        let file = find(built, name)?;
        let is_library = file.extension().is_some_and(|extension| extension == DLL_EXTENSION);
        // The files of tests and benchmarks have a hash in their names, so the name is made anew.
        let file_name = if is_library {
            format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")
        } else {
            format!("{name}{EXE_SUFFIX}")
        };
        fs::copy(&file, folder.join(file_name))?;
    }
    Ok(())
}

fn bytes_in(folder: &Path) -> Result<u64> {
    let everything = format!("{}/**/*", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&everything)?.map(|path| Ok(path?.metadata()?.len())).sum()
}

pub fn make() -> Result<()> {
    let build = |targets: &[&str]| {
        artifacts(cargo().args(["build", "--release", "--workspace"]).args(targets))
    };
    let built = [build(&[])?, build(&["--test", "suite", "--bench", "hand_over"])?].concat();
    let folder = crate::fresh_path("bundle")?;
    fs::create_dir_all(&folder)?;
    copy(&built, PROGRAMS, &folder)?;
    fs::copy(xtask::root().join("crates/xtask/src/run.sh"), folder.join("run"))?;

    let packed = tempfile::tempdir()?;
    copy(&built, EXAMPLES, packed.path())?;
    if cfg!(target_os = "linux") {
        crate::c::bundle::make(&folder.join("c"), packed.path())?;
        crate::python::bundle(&folder.join("python"))?;
    }
    let mut tar = Command::new("tar");
    tar.arg("-czf").arg(folder.join("more.tar.gz")).arg("-C").arg(packed.path());
    for entry in fs::read_dir(packed.path())? {
        tar.arg(entry?.file_name());
    }
    run(&mut tar)?;

    let bytes = bytes_in(&folder)?;
    let size = format!("{} holds {:.1} MB", folder.display(), bytes as f64 / 1e6);
    ensure!(bytes < MOST_BYTES, "{size}, and must stay under 40");
    println!("{size}. Copy it to the GPU machine, and start `run` there.");
    Ok(())
}
