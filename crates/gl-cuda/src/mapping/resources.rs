//! Sets of handles: how one is taken apart for a hand-over, and how its views are put together.

use super::{Access, ReadOnly, ReadWrite, WriteDiscard};
use crate::{
    Result,
    registry::{Batch, Graphics, Registry},
    sealed::Sealed,
    side::{Lanes, Member, Members, Mode},
};
use std::marker::PhantomData;

/// What a mapping or a ring's slot holds: a handle, or a tuple, array, slice or `Vec` of such, each
/// owned or behind `&mut`, and each perhaps wrapped in [`ReadOnly`] or [`WriteDiscard`].
#[diagnostic::on_unimplemented(
    note = "a mapping takes `&mut handle`, or a tuple or slice of those"
)]
pub trait Resources: Sealed {
    /// The graphics API that the handles belong to.
    type Api: Graphics;

    /// The views, with access `A` wherever no wrapper says otherwise. See [`Views`].
    type Views<'m, A: Access>;

    #[doc(hidden)]
    fn collect(
        &self,
        mode: Mode,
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

#[derive(Clone)]
pub(crate) struct Cursor<'m> {
    members: std::slice::Iter<'m, Member>,
    lens: std::slice::Iter<'m, usize>,
    lanes: &'m Lanes,
}

impl<'m> Cursor<'m> {
    pub fn new(members: &'m Members, lanes: &'m Lanes) -> Self {
        Self { members: members.list.iter(), lens: members.lens.iter(), lanes }
    }

    pub fn next(&mut self) -> (&'m Member, &'m Lanes) {
        (self.members.next().expect("the same type collected the members"), self.lanes)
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
                mode: Mode,
                registry: &Registry<R::Api>,
                into: &mut Batch<R::Api>,
            ) -> Result<()> {
                R::collect(self, $mode.unwrap_or(mode), registry, into)
            }

            fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> Self::Views<'m, A> {
                R::views::<$access>(cursor)
            }
        }
    };
}

impl<R: Resources + ?Sized> Sealed for &mut R {}

holder!(&mut R, None::<Mode>, A);
holder!(ReadOnly<R>, Some(Mode::Read), ReadOnly);
holder!(WriteDiscard<R>, Some(Mode::Discard), WriteDiscard);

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

            fn collect(&self, mode: Mode, registry: &Registry<R::Api>, into: &mut Batch<R::Api>) -> Result<()> {
                into.members.lens.push(self.len());
                self.iter().try_for_each(|item| item.collect(mode, registry, into))
            }

            fn views<'m, A: Access>(cursor: &mut Cursor<'m>) -> ViewIter<'m, R, A> {
                let left = *cursor.lens.next().expect("the same type collected the lengths");
                let each = ViewIter { cursor: cursor.clone(), left, _items: PhantomData };
                (0..left).for_each(|_| drop(R::views::<A>(cursor)));
                each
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
        mode: Mode,
        registry: &Registry<R::Api>,
        into: &mut Batch<R::Api>,
    ) -> Result<()> {
        self.iter().try_for_each(|item| item.collect(mode, registry, into))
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

            fn collect(&self, mode: Mode, registry: &Registry<R0::Api>, into: &mut Batch<R0::Api>) -> Result<()> {
                self.0.collect(mode, registry, into)
                    $(.and_then(|()| self.$index.collect(mode, registry, into)))*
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
