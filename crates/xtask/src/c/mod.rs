//! The C interface: its header, its installation, its tests, and its part of the bundle.

pub mod bundle;
pub mod header;
pub mod install;
pub mod test;

use std::path::PathBuf;

/// A file or a folder of the C interface's crate.
fn source(path: &str) -> PathBuf {
    xtask::root().join("crates/gl-cuda-c").join(path)
}
