//! The C interface: a thin layer on [`gl_cuda::dynamic`], which converts arguments and errors.
//!
//! `cargo xtask c-header` makes `include/gl_cuda.h` from these files, with their doc comments. So
//! the exported items have their C names, and their comments speak to a C programmer.
//!
//! # Safety
//! The header states one rule for all pointers: each is null, or valid for what the call does with
//! it. The unsafe blocks here call that "the rule for pointers". Handles are never dereferenced.

#![allow(non_camel_case_types, reason = "exported types have their C names")]

mod arguments;
mod border;
mod failure;
mod handles;
mod status;

mod geometry;
mod interop;
mod logging;

mod create;
mod object;
mod pixel_buffer;

mod copy;
mod mapping;
mod sampler;
mod tensor;
mod view;

mod cuda_end;
mod gl_end;
mod ring;

mod capture;
mod presenter;
