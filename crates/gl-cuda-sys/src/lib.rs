#![doc = include_str!("../README.md")]
#![allow(non_camel_case_types, non_snake_case)]

mod driver;
mod result;
mod tables;
mod types;

pub use driver::{Driver, LoadError};
pub use result::CUresult;
pub use tables::{Core, D3d9, Gl, Graphics, Wgl};
pub use types::*;
