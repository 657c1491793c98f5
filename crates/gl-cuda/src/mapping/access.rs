//! What a view may do, as a type. Wrap a handle in [`ReadOnly`](crate::ReadOnly) or
//! [`WriteDiscard`](crate::WriteDiscard) to choose.

use crate::sealed::Sealed;

/// One of the three kinds of access.
pub trait Access: Sealed + 'static {}

/// Access that allows writing.
#[diagnostic::on_unimplemented(
    message = "this view is read-only",
    note = "map it without `ReadOnly`"
)]
pub trait Writable: Access {}

/// CUDA sees GL's contents, and GL sees CUDA's changes.
#[derive(Debug)]
pub enum ReadWrite {}

/// CUDA sees GL's contents, and changes nothing.
#[derive(Debug)]
pub enum Read {}

/// CUDA writes everything. What it does not write is unspecified afterwards.
#[derive(Debug)]
pub enum Write {}

impl Sealed for ReadWrite {}
impl Sealed for Read {}
impl Sealed for Write {}
impl Access for ReadWrite {}
impl Access for Read {}
impl Access for Write {}
impl Writable for ReadWrite {}
impl Writable for Write {}
