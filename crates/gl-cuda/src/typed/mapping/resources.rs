//! Sets of handles: how one is taken apart for a hand-over, and how its views are put together.

use super::{Access, ReadOnly, ReadWrite, WriteDiscard};
use crate::{
    hand_over::{Batch, CudaHalf, GraphicsApi, View},
    registry::Registry,
    storage::{Member, StreamSet},
    types::{AccessMode, Result, Sealed},
};
use std::marker::PhantomData;

/// What a mapping or a ring's slot holds: a handle, or a tuple, array, slice or `Vec` of such, each
/// owned or behind `&mut`, and each perhaps wrapped in [`ReadOnly`] or [`WriteDiscard`].
#[diagnostic::on_unimplemented(
    note = "a mapping takes `&mut handle`, or a tuple or slice of those"
)]
pub trait Resources: Sealed {
    /// The graphics API that the handles belong to.
    type Api: GraphicsApi;

    /// The views, with access `A` wherever no wrapper says otherwise. See [`Views`].
    type Views<'m, A: Access>;

    #[doc(hidden)]
    fn collect(
        &self,
        access: AccessMode,
        registry: &Registry<Self::Api>,
        into: &mut Batch<Self::Api>,
    ) -> Result<()>;

    /// Takes from `cursor` exactly what `collect` put in.
    #[doc(hidden)]
    fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> Self::Views<'m, A>;
}

/// The views of `R`: a view for a handle, a tuple for a tuple, an array for an array, and [`ViewIter`]
/// for a slice or a `Vec`.
pub type Views<'m, R> = <R as Resources>::Views<'m, ReadWrite>;

/// Walks a hand-over's objects in the order in which they were collected.
#[derive(Clone)]
pub(crate) struct Cursor<'m> {
    members: std::slice::Iter<'m, Member>,
    lengths: std::slice::Iter<'m, usize>,
    streams: &'m StreamSet,
}

impl<'m> Cursor<'m> {
    pub fn new(half: &'m CudaHalf) -> Self {
        let (members, streams) = half.parts();
        Self { members: members.list().iter(), lengths: members.lengths.iter(), streams }
    }

    #[inline]
    pub fn next(&mut self) -> View<'m> {
        View::new(self.members.next().expect("the same type collected the members"), self.streams)
    }
}

/// Implements `Resources` for a type that holds one other.
macro_rules! holder {
    ($holder:ty, $mode:expr, $access:ty) => {
        impl<R: Resources + ?Sized> Resources for $holder {
            type Api = R::Api;
            type Views<'m, A: Access> = R::Views<'m, $access>;

            fn collect(
                &self,
                access: AccessMode,
                registry: &Registry<R::Api>,
                into: &mut Batch<R::Api>,
            ) -> Result<()> {
                R::collect(self, $mode.unwrap_or(access), registry, into)
            }

            fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> Self::Views<'m, A> {
                R::views::<$access>(cursor)
            }
        }
    };
}

impl<R: Resources + ?Sized> Sealed for &mut R {}

holder!(&mut R, None::<AccessMode>, A);
holder!(ReadOnly<R>, Some(AccessMode::ReadOnly), ReadOnly);
holder!(WriteDiscard<R>, Some(AccessMode::WriteDiscard), WriteDiscard);

/// The views of a slice's or a `Vec`'s items, in order.
pub struct ViewIter<'m, R, A = ReadWrite> {
    cursor: Cursor<'m>,
    left: usize,
    _items: PhantomData<fn() -> (R, A)>,
}

impl<'m, R: Resources, A: Access> Iterator for ViewIter<'m, R, A> {
    type Item = R::Views<'m, A>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(R::views(&mut self.cursor))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<R: Resources, A: Access> ExactSizeIterator for ViewIter<'_, R, A> {}

impl<R, A> std::fmt::Debug for ViewIter<'_, R, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ViewIter({} views left)", self.left)
    }
}

macro_rules! list {
    ($($list:ty),*) => {$(
        impl<R: Resources> Sealed for $list {}

        impl<R: Resources> Resources for $list {
            type Api = R::Api;
            type Views<'m, A: Access> = ViewIter<'m, R, A>;

            fn collect(&self, access: AccessMode, registry: &Registry<R::Api>, into: &mut Batch<R::Api>) -> Result<()> {
                into.lengths.push(self.len());
                self.iter().try_for_each(|item| item.collect(access, registry, into))
            }

            fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> ViewIter<'m, R, A> {
                let left = *cursor.lengths.next().expect("the same type collected the lengths");
                let views = ViewIter { cursor: cursor.clone(), left, _items: PhantomData };
                // The iterator has its own cursor. Move the caller's past the list's items.
                for _ in 0..left {
                    R::views::<A>(cursor);
                }
                views
            }
        }
    )*};
}

list!([R], Vec<R>);

impl<R: Resources, const N: usize> Sealed for [R; N] {}

impl<R: Resources, const N: usize> Resources for [R; N] {
    type Api = R::Api;
    type Views<'m, A: Access> = [R::Views<'m, A>; N];

    fn collect(
        &self,
        access: AccessMode,
        registry: &Registry<R::Api>,
        into: &mut Batch<R::Api>,
    ) -> Result<()> {
        self.iter().try_for_each(|item| item.collect(access, registry, into))
    }

    fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> Self::Views<'m, A> {
        std::array::from_fn(|_| R::views(cursor))
    }
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<R0: Resources, $($item),*> Sealed for (R0, $($item),*) {}

        impl<R0: Resources, $($item: Resources<Api = R0::Api>),*> Resources for (R0, $($item),*) {
            type Api = R0::Api;
            type Views<'m, A: Access> = (R0::Views<'m, A>, $($item::Views<'m, A>),*);

            fn collect(&self, access: AccessMode, registry: &Registry<R0::Api>, into: &mut Batch<R0::Api>) -> Result<()> {
                self.0.collect(access, registry, into)?;
                $(self.$index.collect(access, registry, into)?;)*
                Ok(())
            }

            fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> Self::Views<'m, A> {
                (R0::views(cursor), $($item::views(cursor)),*)
            }
        }
    )*};
}

tuples! {
    (R1 1)
    (R1 1, R2 2)
    (R1 1, R2 2, R3 3)
    (R1 1, R2 2, R3 3, R4 4)
    (R1 1, R2 2, R3 3, R4 4, R5 5)
    (R1 1, R2 2, R3 3, R4 4, R5 5, R6 6)
    (R1 1, R2 2, R3 3, R4 4, R5 5, R6 6, R7 7)
}
