//! What exists, who holds it now, and what waits for release. It is the same for every back end.

mod opengl;
mod record;

pub(crate) use record::{Holder, Loan, Record};

use crate::{
    backend::{Backend, Object},
    cuda::{Context, Current},
    types::{Error, ObjectId, ObjectInfo, Result, drop_returned_values},
};
use std::{
    cell::RefCell,
    collections::HashMap,
    rc::{Rc, Weak},
    sync::Arc,
};

pub(crate) struct Registry<B: Backend> {
    /// Mappings that could not be handed back when they ended.
    unfinished: RefCell<Vec<Rc<dyn Loan<B>>>>,
    /// All mappings, since one that has ended can still hold its objects' storage.
    loans: RefCell<Vec<Weak<dyn Loan<B>>>>,
    records: RefCell<HashMap<ObjectId, Rc<Record<B>>>>,
    /// Objects whose handles are gone, and that could not be released then.
    dropped: RefCell<Vec<Rc<Record<B>>>>,
    pub backend: B,
}

impl<B: Backend> Registry<B> {
    pub fn new(backend: B) -> Rc<Self> {
        Rc::new(Self {
            unfinished: RefCell::default(),
            loans: RefCell::default(),
            records: RefCell::default(),
            dropped: RefCell::default(),
            backend,
        })
    }

    pub fn cuda(&self) -> &Arc<Context> {
        self.backend.cuda()
    }

    /// Begins every call: checks both contexts, and catches up on what had to wait.
    pub fn enter(&self) -> Result<Current> {
        drop_returned_values();
        self.catch_up()?;
        self.cuda().enter()
    }

    /// Fails if objects cannot be released now. They can be after CUDA's context has ended.
    fn catch_up(&self) -> Result<()> {
        match self.backend.enter() {
            // Each release will see this too, and forget its object instead of calling the driver.
            Err(error) if error.is_ending() => {}
            entered => entered?,
        }
        if !self.unfinished.borrow().is_empty() {
            for loan in self.unfinished.take() {
                // It has reported its error once, and does again when one of its objects is used.
                _ = self.end_loan(loan);
            }
        }
        if !self.dropped.borrow().is_empty() {
            for record in self.dropped.take() {
                self.release(record);
            }
        }
        Ok(())
    }

    pub fn add_loan(&self, loan: Weak<dyn Loan<B>>) {
        self.loans.borrow_mut().push(loan);
    }

    /// Hands a mapping's objects back. If that fails, later calls try again.
    pub fn end_loan(&self, loan: Rc<dyn Loan<B>>) -> Result<()> {
        self.unfinished.borrow_mut().retain(|other| !Rc::ptr_eq(other, &loan));
        let ended = loan.hand_back(&self.backend);
        if ended.as_ref().is_err_and(|error| !error.is_ending()) {
            self.unfinished.borrow_mut().push(loan);
        }
        ended
    }

    /// Gets an object back for a caller who has its handle, so that no typed mapping of it is alive.
    pub fn reclaim(&self, record: &Record<B>) -> Result<()> {
        let loan = match &*record.holder.borrow() {
            Holder::Graphics => return Ok(()),
            Holder::Mapping(loan) => loan.upgrade(),
            Holder::Cuda => None,
        };
        self.end_loan(loan.ok_or(Error::HeldByCuda { object: record.object.id })?)
    }

    fn release(&self, record: Rc<Record<B>>) {
        if self.reclaim(&record).is_err_and(|error| !error.is_ending()) {
            return self.dropped.borrow_mut().push(record);
        }
        for loan in self.loans.borrow().iter().filter_map(Weak::upgrade) {
            loan.forget_last_objects();
        }
        let object = &record.object;
        if !object.is_displaced.get() {
            self.records.borrow_mut().remove(&object.id);
        }
        object.storage.borrow().unregister();
        self.backend.release(object);
    }

    /// Lists the object that `make` creates or adopts, and gives its handle.
    pub fn insert(
        self: &Rc<Self>,
        make: impl FnOnce(&B) -> Result<Object<B>>,
    ) -> Result<Handle<B>> {
        let _current = self.enter()?;
        Ok(self.add(make(&self.backend)?))
    }

    fn add(self: &Rc<Self>, object: Object<B>) -> Handle<B> {
        let record = Rc::new(Record::new(object));
        if let Some(dead) = self.records.borrow_mut().insert(record.object.id, record.clone()) {
            dead.object.is_displaced.set(true);
        }
        Handle { record: Some(record), registry: self.clone() }
    }

    fn find(&self, id: ObjectId) -> Option<Rc<Record<B>>> {
        self.records.borrow().get(&id).cloned()
    }

    pub fn list(&self) -> Vec<ObjectInfo> {
        // Without its context the list is still true, only not caught up.
        _ = self.enter();
        let records = self.records.borrow();
        let mut list: Vec<_> = records.values().map(|record| record.info(&self.backend)).collect();
        list.sort_by_key(|info| info.id);
        list
    }
}

impl<B: Backend> Drop for Registry<B> {
    fn drop(&mut self) {
        // What cannot be released in order is dropped as it is.
        _ = self.catch_up();
    }
}

/// The user's exclusive right to an object. It keeps the registry alive.
pub(crate) struct Handle<B: Backend> {
    /// `None` only while it drops.
    record: Option<Rc<Record<B>>>,
    pub registry: Rc<Registry<B>>,
}

impl<B: Backend> Handle<B> {
    pub fn record(&self) -> &Rc<Record<B>> {
        self.record.as_ref().expect("taken only by drop")
    }

    pub fn object(&self) -> &Object<B> {
        &self.record().object
    }

    /// Begins a call that works on the object on the graphics side.
    pub fn enter(&self) -> Result<Current> {
        let current = self.registry.enter()?;
        self.registry.reclaim(self.record())?;
        Ok(current)
    }

    pub fn info(&self) -> ObjectInfo {
        self.record().info(&self.registry.backend)
    }
}

impl<B: Backend> Drop for Handle<B> {
    fn drop(&mut self) {
        let Some(record) = self.record.take() else { return };
        record.is_dropped.set(true);
        match self.registry.catch_up() {
            Ok(()) => self.registry.release(record),
            Err(_) => self.registry.dropped.borrow_mut().push(record),
        }
    }
}
