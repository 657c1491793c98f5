//! Finds out whether there is a GPU, and puts the simulator in the driver's place if not.

use anyhow::{Context, Result};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// Set to anything, it makes a missing GPU a failure.
pub const REQUIRE_GPU: &str = "GL_CUDA_REQUIRE_GPU";

/// Tells a program that runs on the simulator where its file is.
pub const STAGED_FILE: &str = "GL_CUDA_SIMULATOR";

/// Why there is no working NVIDIA GPU, if there is none.
pub fn missing_gpu() -> Option<String> {
    match gl_cuda_sys::Driver::load() {
        Ok(driver) => {
            // SAFETY: 0 is the only valid value of the flags.
            unsafe { (driver.core.cuInit)(0) }.result().err().map(|code| code.to_string())
        }
        Err(error) => Some(error.to_string()),
    }
}

/// The simulator, under the driver's names, in a folder of its own that goes with this value.
pub struct Staged {
    folder: TempDir,
    file: PathBuf,
}

impl Staged {
    /// Stages the built `library`.
    pub fn new(library: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("simulator")
            .tempdir_in(library.parent().context("no folder")?)?;
        let file = folder.path().join(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so" });
        std::fs::copy(library, &file).with_context(|| format!("copying {}", library.display()))?;
        // Links, so that the loader sees one library with one state.
        #[cfg(unix)]
        for name in ["libcuda.so.1", "libvulkan.so.1"] {
            std::os::unix::fs::symlink("libcuda.so", folder.path().join(name))?;
        }
        #[cfg(windows)]
        std::fs::copy(library, folder.path().join("vulkan-1.dll"))?;
        Ok(Self { folder, file })
    }

    /// Lets it run the kernels of these `.cu` files. They go with this copy, so no other run has them.
    pub fn with_kernels(self, files: &[PathBuf]) -> Result<Self> {
        crate::host_kernels::compile(files, self.folder.path())?;
        Ok(self)
    }

    /// Makes `command` load it in place of the driver.
    pub fn apply(&self, command: &mut Command) -> Result<()> {
        let variable = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
        let before: OsString = std::env::var_os(variable).unwrap_or_default();
        let others = std::env::split_paths(&before).filter(|path| !path.as_os_str().is_empty());
        let paths =
            std::env::join_paths([self.folder.path().to_owned()].into_iter().chain(others))?;
        command.env(variable, paths).env(STAGED_FILE, &self.file);
        Ok(())
    }
}
