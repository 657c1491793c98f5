//! Finds the driver's file and fills the function tables from it.

use crate::tables::{Core, D3d9, Gl, Graphics, Wgl};
use libloading::Library;
use std::{ffi::c_void, fmt, mem::ManuallyDrop};

/// In the order in which cudarc tries them, so that both crates talk to the same driver.
const FILE_NAMES: &[&str] =
    if cfg!(windows) { &["cuda.dll", "nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

/// Why the driver, or one of its tables, could not be loaded.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The driver's file could not be opened.
    #[error("{file} could not be loaded ({reason})")]
    NoDriver {
        /// The name under which NVIDIA installs it.
        file: &'static str,
        /// What the system's loader said.
        reason: String,
    },
    /// The driver lacks a function.
    #[error("the CUDA driver has no function {0}")]
    MissingFunction(&'static str),
}

/// Shows the message, since this is what Rust prints when `main` returns an error.
impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The loaded CUDA driver, with the tables that every platform has.
///
/// The driver starts threads of its own, so its file is never unloaded, and a function pointer
/// stays valid for the life of the process.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Driver {
    /// Start-up and error names.
    pub core: Core,
    /// The map family, common to all graphics APIs.
    pub graphics: Graphics,
    /// OpenGL.
    pub gl: Gl,
    /// `None` except on Windows.
    pub wgl: Option<Wgl>,
    /// `None` except on Windows.
    pub d3d9: Option<D3d9>,
}

impl Driver {
    /// Loads the driver. It does not call `cuInit`.
    ///
    /// # Errors
    /// If no driver is installed, or it lacks a function.
    pub fn load() -> Result<Self, LoadError> {
        let library = open()?;
        let driver = Self {
            core: Core::load(&library)?,
            graphics: Graphics::load(&library)?,
            gl: Gl::load(&library)?,
            wgl: Wgl::load(&library).ok(),
            d3d9: D3d9::load(&library).ok(),
        };
        std::mem::forget(library);
        Ok(driver)
    }

    /// The addresses of other functions of the driver, by their exported names. None is null.
    ///
    /// # Errors
    /// If no driver is installed, or it lacks one of them.
    pub fn addresses_of<const N: usize>(
        names: [&'static str; N],
    ) -> Result<[*const c_void; N], LoadError> {
        let library = ManuallyDrop::new(open()?);
        let mut addresses = [std::ptr::null(); N];
        for (address, name) in addresses.iter_mut().zip(names) {
            // SAFETY: the symbol is taken only as an address.
            let symbol = unsafe { library.get::<*const c_void>(name) };
            *address = *symbol.map_err(|_| LoadError::MissingFunction(name))?;
        }
        Ok(addresses)
    }
}

fn open() -> Result<Library, LoadError> {
    let (mut file, mut reason) = ("", String::new());
    for name in FILE_NAMES {
        // SAFETY: the driver's initialisers ask nothing of the caller.
        match unsafe { Library::new(*name) } {
            Ok(library) => return Ok(library),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                (file, reason) = (name, cause.to_string());
            }
        }
    }
    Err(LoadError::NoDriver { file, reason })
}
