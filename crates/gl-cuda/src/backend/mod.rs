//! What differs between the graphics APIs: how an object is made, adopted, followed and released,
//! and what each transport needs.

#[cfg(all(windows, feature = "d3d9"))]
pub(crate) mod d3d9;
pub(crate) mod opengl;
mod watchdog;

use crate::{
    cuda::Context,
    storage::Storage,
    types::{ObjectId, Result, Shape, Transport},
};
use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

pub(crate) trait Backend: Sized + 'static {
    /// The API's side of an object.
    type Entry;

    fn cuda(&self) -> &Arc<Context>;
    /// Checks that this thread can use the API now.
    fn enter(&self) -> Result<()>;
    /// Checks an object before a hand-over, and follows it if the user has changed it.
    fn verify(&self, object: &Object<Self>) -> Result<()>;
    /// Gets an object ready to be dropped.
    fn release(&self, object: &Object<Self>);
    fn label(&self, object: &Object<Self>) -> String;
}

/// Both sides of an object.
pub(crate) struct Object<B: Backend> {
    pub id: ObjectId,
    /// Before `entry`, so that CUDA lets go before the object is deleted.
    pub storage: RefCell<Arc<Storage>>,
    pub entry: B::Entry,
    /// Another object has its name now.
    pub is_displaced: Cell<bool>,
}

impl<B: Backend> Object<B> {
    fn new(id: ObjectId, storage: Storage, entry: B::Entry) -> Self {
        let storage = RefCell::new(Arc::new(storage));
        Self { id, storage, entry, is_displaced: Cell::new(false) }
    }

    pub fn shape(&self) -> Shape {
        self.storage.borrow().shape
    }

    pub fn transport(&self) -> Transport {
        self.storage.borrow().transport
    }

    pub fn goes_by(&self, transport: Transport) -> bool {
        self.storage.borrow().carrier() == Some(transport)
    }
}
