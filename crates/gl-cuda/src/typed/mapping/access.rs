//! What a view may do, as a type.

use crate::types::Sealed;
use std::ops::{Deref, DerefMut};

/// The last parameter of a view: [`ReadWrite`], [`ReadOnly`] or [`WriteDiscard`].
///
/// ```
/// use gl_cuda::{Access, ImageView, Region, format::Rgba8};
///
/// fn corner(image: &ImageView<Rgba8, impl Access>) -> gl_cuda::Result<[u8; 4]> {
///     Ok(image.read(Region::ALL.size([1, 1]))?[0])
/// }
/// ```
pub trait Access: Sealed + 'static {}

/// Access that allows writing.
#[diagnostic::on_unimplemented(
    message = "this view is read-only",
    note = "map it without `ReadOnly`"
)]
pub trait Writable: Access {}

/// The default access: CUDA sees GL's contents, and GL sees CUDA's changes.
#[derive(Debug)]
pub enum ReadWrite {}

macro_rules! wrappers {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        ///
        /// Wrap handles in it. With no parameter, it names the [`Access`] of their views.
        #[derive(Debug)]
        pub struct $name<R: ?Sized = ()>(pub R);

        impl<R: ?Sized> Sealed for $name<R> {}
        impl Access for $name {}

        impl<R: ?Sized> Deref for $name<R> {
            type Target = R;

            fn deref(&self) -> &R {
                &self.0
            }
        }

        impl<R: ?Sized> DerefMut for $name<R> {
            fn deref_mut(&mut self) -> &mut R {
                &mut self.0
            }
        }
    )*};
}

wrappers! {
    /// CUDA only reads these objects, so nothing has to travel back.
    ReadOnly
    /// CUDA overwrites these objects whole, so nothing has to travel to it. What it does not write
    /// is unspecified afterwards.
    WriteDiscard
}

impl Sealed for ReadWrite {}
impl Access for ReadWrite {}
impl Writable for ReadWrite {}
impl Writable for WriteDiscard {}
