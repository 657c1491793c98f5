#![doc = include_str!("../README.md")]
#![allow(non_camel_case_types, non_snake_case)]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("gl-cuda needs a 64-bit target, since NVIDIA's driver has no 32-bit CUDA");

mod driver;
mod result;
mod tables;
mod types;

pub use driver::{Driver, LoadError};
pub use result::CUresult;
pub use tables::{Core, D3d9, Gl, Graphics, Wgl};
pub use types::*;
