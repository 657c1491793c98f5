//! What exists, who holds it now, and what waits for release.
//!
//! It is the same for every graphics API, and reaches each through [`Graphics`].

mod hand_over;
mod object;

pub(crate) use hand_over::{Batch, HandOver};
pub(crate) use object::{Holder, Object};
pub use object::{ObjectId, ObjectInfo, ObjectState};

use crate::{
    Error, Result,
    cuda::{Context, Current, Stream},
    error::log_failure,
    side::CudaSide,
};
use hand_over::HandOvers;
use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

/// What a graphics API does for the registry.
pub(crate) trait Graphics: Sized + 'static {
    /// The API's half of an object.
    type Native;
    /// What the API keeps for one hand-over, and reuses for the next.
    type Link: Default;

    /// Checks that this thread can use the API now.
    fn enter(&self) -> Result<()>;
    /// Checks an object before a hand-over, and follows it if the user has changed it.
    fn verify(&self, object: &Object<Self>) -> Result<()>;
    /// On an error the API still holds the objects.
    fn to_cuda(&self, link: &mut Self::Link, batch: &mut Batch<Self>, stream: Stream)
    -> Result<()>;
    /// After an error it can be called again.
    fn to_graphics(
        &self,
        link: &mut Self::Link,
        batch: &mut Batch<Self>,
        stream: Stream,
    ) -> Result<()>;
    /// Gets an object ready to be dropped.
    fn release(&self, object: &Object<Self>);
    /// Waits until nothing is queued on a `Link`.
    fn settle(&self);
    fn label(&self, object: &Object<Self>) -> String;
}

pub(crate) struct Registry<G: Graphics> {
    objects: RefCell<HashMap<ObjectId, Rc<Object<G>>>>,
    /// Objects whose handles are gone, and that could not be released then.
    dropped: RefCell<Vec<Rc<Object<G>>>>,
    hand_overs: HandOvers<G>,
    pub graphics: G,
    pub cuda: Arc<Context>,
}

impl<G: Graphics> Registry<G> {
    pub fn new(graphics: G, cuda: Arc<Context>) -> Rc<Self> {
        let (objects, dropped, hand_overs) = Default::default();
        Rc::new(Self { objects, dropped, hand_overs, graphics, cuda })
    }

    /// Begins every call: checks both contexts, and catches up on what had to wait.
    pub fn enter(&self) -> Result<Current> {
        let current = self.enter_even_if_faulted()?;
        self.cuda.healthy().map(|()| current)
    }

    fn enter_even_if_faulted(&self) -> Result<Current> {
        self.graphics.enter()?;
        let current = self.cuda.bind()?;
        self.retry_hand_backs();
        if !self.dropped.borrow().is_empty() {
            self.dropped.take().into_iter().for_each(|object| self.release(object));
        }
        Ok(current)
    }

    fn release(&self, object: Rc<Object<G>>) {
        if self.reclaim(&object).is_err() {
            return self.dropped.borrow_mut().push(object);
        }
        if !object.displaced.get() {
            self.objects.borrow_mut().remove(&object.id);
        }
        self.graphics.release(&object);
    }

    pub fn find(&self, id: ObjectId) -> Option<Rc<Object<G>>> {
        self.objects.borrow().get(&id).cloned()
    }

    pub fn insert(
        self: &Rc<Self>,
        id: ObjectId,
        side: Arc<CudaSide>,
        native: G::Native,
    ) -> Handle<G> {
        let object = Rc::new(Object::new(id, side, native));
        if let Some(dead) = self.objects.borrow_mut().insert(id, object.clone()) {
            dead.displaced.set(true);
        }
        Handle { object: Some(object), registry: self.clone() }
    }

    /// Refuses an object that CUDA holds. It may be one that we do not know.
    pub fn require_with_graphics(&self, id: ObjectId) -> Result<()> {
        match self.find(id).map(|object| object.holder.get()) {
            None | Some(Holder::Graphics) => Ok(()),
            Some(_) => Err(Error::HeldByCuda { object: id }),
        }
    }

    pub fn list(&self) -> Vec<ObjectInfo> {
        // Without its context the list is still true, only not caught up.
        drop(self.enter());
        let info = |object: &Rc<Object<G>>| object.info(self.graphics.label(object));
        let mut list: Vec<_> = self.objects.borrow().values().map(info).collect();
        list.sort_by_key(|info| info.id);
        list
    }
}

impl<G: Graphics> Drop for Registry<G> {
    fn drop(&mut self) {
        let is_current = self.enter_even_if_faulted().is_ok();
        // Without the graphics context, only CUDA can say that queued work has finished.
        if !is_current || !self.objects.get_mut().is_empty() {
            let waited = self.cuda.bind().and_then(|_current| self.cuda.synchronize());
            log_failure("dropping an Interop", waited);
        }
        if is_current {
            self.graphics.settle();
        }
    }
}

/// The user's exclusive claim on an object. It keeps the registry alive.
pub(crate) struct Handle<G: Graphics> {
    /// `None` only while it drops.
    object: Option<Rc<Object<G>>>,
    pub registry: Rc<Registry<G>>,
}

impl<G: Graphics> Handle<G> {
    pub fn object(&self) -> &Rc<Object<G>> {
        self.object.as_ref().expect("taken only by drop")
    }

    /// Begins a call that works on the object on the graphics side.
    pub fn enter(&self) -> Result<Current> {
        let current = self.registry.enter()?;
        self.registry.reclaim(self.object()).map(|()| current)
    }

    pub fn info(&self) -> ObjectInfo {
        self.object().info(self.registry.graphics.label(self.object()))
    }
}

impl<G: Graphics> Drop for Handle<G> {
    fn drop(&mut self) {
        let Some(object) = self.object.take() else { return };
        object.dropped.set(true);
        match self.registry.enter_even_if_faulted() {
            Ok(_current) => self.registry.release(object),
            Err(_) => self.registry.dropped.borrow_mut().push(object),
        }
    }
}
