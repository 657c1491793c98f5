//! The state of each mapping. It lives here, so that a mapping that was forgotten, or that could
//! not end, is ended by a later call.

use super::{Graphics, Handle, Holder, Object, Registry};
use crate::{
    Error, Resources, Result,
    cuda::Stream,
    side::{Lanes, Member, Members, Mode},
};
use cudarc::driver::CudaStream;
use std::{
    cell::{RefCell, UnsafeCell},
    rc::Rc,
    sync::Arc,
};

/// The objects of one hand-over, each beside its CUDA side.
pub(crate) struct Batch<G: Graphics> {
    pub objects: Vec<Rc<Object<G>>>,
    pub members: Members,
}

impl<G: Graphics> Default for Batch<G> {
    fn default() -> Self {
        Self { objects: Vec::new(), members: Members::default() }
    }
}

impl<G: Graphics> Batch<G> {
    /// Checks each handle of `resources`, and lists it.
    pub fn fill(
        &mut self,
        registry: &Registry<G>,
        resources: &impl Resources<Api = G>,
    ) -> Result<()> {
        self.clear();
        resources.collect(Mode::ReadWrite, registry, self).inspect_err(|_| self.clear())
    }

    pub fn push(&mut self, registry: &Registry<G>, handle: &Handle<G>, mode: Mode) -> Result<()> {
        let object = handle.object();
        if !std::ptr::eq(registry, &*handle.registry) {
            return Err(Error::ForeignHandle { object: object.id });
        }
        registry.reclaim(object)?;
        registry.graphics.verify(object)?;
        self.members.list.push(Member::new(object.side.borrow().clone(), mode));
        self.objects.push(object.clone());
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Object<G>, &Member)> + Clone {
        self.objects.iter().map(Rc::as_ref).zip(&self.members.list)
    }

    pub fn lend(&self, holder: Holder) {
        for object in &self.objects {
            object.holder.set(holder);
            object.hand_overs.set(object.hand_overs.get() + 1);
        }
    }

    /// Marks the objects as back with the graphics API, and lets go of them.
    pub fn clear(&mut self) {
        self.members.clear();
        self.objects.drain(..).for_each(|object| object.holder.set(Holder::Graphics));
    }
}

pub(crate) struct HandOver<G: Graphics> {
    pub batch: Batch<G>,
    pub lanes: Lanes,
    link: G::Link,
}

/// Used again and again, so a steady state allocates nothing.
///
/// While a `Mapping` lives, it alone touches its `HandOver`. The registry reaches one only when it
/// is free, when it is listed as unfinished, or through a handle of it, which that mapping borrows.
pub(super) struct HandOvers<G: Graphics> {
    all: RefCell<Vec<Rc<UnsafeCell<HandOver<G>>>>>,
    free: RefCell<Vec<usize>>,
    unfinished: RefCell<Vec<usize>>,
}

impl<G: Graphics> Default for HandOvers<G> {
    fn default() -> Self {
        let (all, free, unfinished) = Default::default();
        Self { all, free, unfinished }
    }
}

impl<G: Graphics> Registry<G> {
    /// The pointer is valid as long as the registry.
    pub fn hand_over(&self, index: usize) -> *mut HandOver<G> {
        self.hand_overs.all.borrow()[index].get()
    }

    /// Hands `resources` to CUDA, and returns the index of the hand-over.
    pub fn begin(
        &self,
        stream: &Arc<CudaStream>,
        resources: &impl Resources<Api = G>,
    ) -> Result<usize> {
        let _current = self.enter()?;
        let main = Stream::for_hand_over(&self.cuda, stream)?;
        let free = self.hand_overs.free.borrow_mut().pop();
        let index = free.map_or_else(|| self.add_hand_over(), Ok)?;
        // SAFETY: it was free, and no object names it yet.
        let HandOver { batch, lanes, link } = unsafe { &mut *self.hand_over(index) };
        let given =
            batch.fill(self, resources).and_then(|()| self.graphics.to_cuda(link, batch, main));
        if let Err(error) = given {
            batch.clear();
            self.hand_overs.free.borrow_mut().push(index);
            return Err(error);
        }
        batch.lend(Holder::Mapping(index));
        lanes.begin(stream);
        Ok(index)
    }

    fn add_hand_over(&self) -> Result<usize> {
        let lanes = Lanes::new(&self.cuda)?;
        let mut all = self.hand_overs.all.borrow_mut();
        all.push(Rc::new(
            HandOver { batch: Batch::default(), lanes, link: G::Link::default() }.into(),
        ));
        Ok(all.len() - 1)
    }

    /// Ends a hand-over whose `Mapping` is gone. If that fails, later calls try again.
    pub fn end(&self, index: usize) -> Result<()> {
        self.hand_overs.unfinished.borrow_mut().retain(|&other| other != index);
        // SAFETY: its mapping is gone, and nothing below reaches a hand-over.
        let HandOver { batch, lanes, link } = unsafe { &mut *self.hand_over(index) };
        let current = self.cuda.bind();
        let ended = current.as_ref().map_err(Error::clone).and_then(|_| {
            self.graphics.enter()?;
            self.cuda.healthy()?;
            self.graphics.to_graphics(link, batch, lanes.join()?)
        });
        // After a fault nothing can be handed back, and nothing is left to wait for.
        if let Ok(()) | Err(Error::KernelFault { .. }) = ended {
            batch.clear();
            lanes.end();
            self.hand_overs.free.borrow_mut().push(index);
        } else {
            self.hand_overs.unfinished.borrow_mut().push(index);
        }
        ended
    }

    pub(super) fn retry_hand_backs(&self) {
        if !self.hand_overs.unfinished.borrow().is_empty() {
            // Each has reported its error once, and does again when one of its objects is used.
            self.hand_overs.unfinished.take().into_iter().for_each(|index| drop(self.end(index)));
        }
    }

    /// Gets an object back for a caller who has its handle, so that no mapping of it is alive.
    pub fn reclaim(&self, object: &Object<G>) -> Result<()> {
        match object.holder.get() {
            Holder::Graphics => Ok(()),
            Holder::Mapping(index) => self.end(index),
            Holder::Ring => Err(Error::HeldByCuda { object: object.id }),
        }
    }
}
