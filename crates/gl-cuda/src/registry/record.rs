//! One line of the registry: an object, and who holds it.

use crate::{
    backend::{Backend, Object},
    types::{ObjectInfo, ObjectState, Result, Shape},
};
use std::{
    cell::{Cell, RefCell},
    rc::Weak,
};

/// A mapping, as far as the registry must know one in order to end it.
pub(crate) trait Loan<B> {
    /// After an error it can be called again, unless CUDA's context has ended. The objects then
    /// count as handed back.
    fn hand_back(&self, backend: &B) -> Result<()>;

    /// Lets go of any storage that it has kept since its hand-back.
    fn forget_last_objects(&self);
}

pub(crate) enum Holder<B> {
    Graphics,
    /// A mapping that borrows the handle. Whoever else has the handle may end it.
    Mapping(Weak<dyn Loan<B>>),
    /// A ring or a dynamic mapping, which only its owner can end.
    Cuda,
}

pub(crate) struct Record<B: Backend> {
    pub object: Object<B>,
    pub holder: RefCell<Holder<B>>,
    pub hand_overs: Cell<u64>,
    pub(super) is_dropped: Cell<bool>,
}

impl<B: Backend> Record<B> {
    pub(super) fn new(object: Object<B>) -> Self {
        Self {
            object,
            holder: RefCell::new(Holder::Graphics),
            hand_overs: Cell::new(0),
            is_dropped: Cell::new(false),
        }
    }

    pub(super) fn is_with_graphics(&self) -> bool {
        matches!(*self.holder.borrow(), Holder::Graphics)
    }

    pub(super) fn info(&self, backend: &B) -> ObjectInfo {
        let shape = self.object.shape();
        let state = if self.is_dropped.get() {
            ObjectState::Dropped
        } else if self.is_with_graphics() {
            ObjectState::Graphics
        } else {
            ObjectState::Cuda
        };
        ObjectInfo {
            id: self.object.id,
            label: backend.label(&self.object),
            target: matches!(shape, Shape::Image(_)).then(|| shape.image().target),
            format: shape.picture().map(|picture| picture.format),
            size: shape.picture().map(|picture| picture.size),
            bytes: shape.bytes(),
            transport: self.object.transport(),
            state,
            hand_overs: self.hand_overs.get(),
        }
    }
}
