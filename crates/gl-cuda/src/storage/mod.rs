//! The CUDA side of objects. It needs no graphics context, so any thread may hold it and drop it.

mod cache;
mod members;
mod streams;

pub(crate) use cache::Reader;
pub(crate) use members::{Member, Members};
pub(crate) use streams::StreamSet;

use crate::{
    cuda::{
        Array, Context, CopyEnd, DeviceMemory, Event, MipmappedArray, Pyramid, Resource, Stream,
    },
    gl::ContextIdentity,
    storage::cache::Cache,
    types::{Error, Result, Shape, Transport},
};
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

/// Where kernels find an object's contents.
pub(crate) enum Memory {
    /// In the registered object itself, while that is mapped. `is_fixed` says that the graphics
    /// API cannot swap the memory behind it.
    Mapped {
        offset: usize,
        is_fixed: bool,
    },
    /// In an array of ours, since CUDA reaches a registered cube map's faces only one by one.
    Faces(MipmappedArray),
    Linear(DeviceMemory),
    Array(MipmappedArray),
    /// In a part of a block of shared memory.
    Address(u64),
    /// Nowhere, as it is a buffer of no bytes.
    Empty,
}

/// What CUDA has of one object. Dropping it waits for the work that has used it.
pub(crate) struct Storage {
    pub shape: Shape,
    pub gather: bool,
    pub transport: Transport,
    /// It is the storage of the object's twin.
    pub is_twin: bool,
    /// The context that a Registered object of GL's needs current.
    gl_context: Option<ContextIdentity>,
    /// Follows the last hand-over's work on it.
    last_use: Mutex<Option<Arc<Event>>>,
    /// That event's address, so that a hand-over with the same event takes no lock.
    last_use_address: AtomicUsize,
    // These four drop in this order, each before those that it stands on.
    cache: Mutex<Cache>,
    resource: Mutex<Option<Resource>>,
    memory: Memory,
    block: Option<Arc<dyn Send + Sync>>,
}

impl Storage {
    fn new(transport: Transport, shape: Shape, gather: bool, memory: Memory) -> Self {
        Self {
            shape,
            gather,
            transport,
            is_twin: false,
            gl_context: None,
            last_use: Mutex::default(),
            last_use_address: AtomicUsize::default(),
            cache: Mutex::default(),
            resource: Mutex::default(),
            memory,
            block: None,
        }
    }

    /// `block` is the shared memory that `memory` lies in.
    pub fn shared(shape: Shape, gather: bool, memory: Memory, block: Arc<dyn Send + Sync>) -> Self {
        let mut storage = Self::new(Transport::Shared, shape, gather, memory);
        storage.block = Some(block);
        storage
    }

    pub fn registered(
        shape: Shape,
        gather: bool,
        memory: Memory,
        resource: Resource,
        gl_context: Option<ContextIdentity>,
    ) -> Self {
        let mut storage = Self::new(Transport::Registered, shape, gather, memory);
        storage.resource = Mutex::new(Some(resource));
        storage.gl_context = gl_context;
        storage
    }

    /// Ordinary CUDA memory, zeroed so that nothing stale can be read from it.
    pub fn staged(
        context: &Arc<Context>,
        shape: Shape,
        gather: bool,
        stream: Stream,
    ) -> Result<Self> {
        let memory = match &shape {
            Shape::Image(image) => {
                Memory::Array(MipmappedArray::zeroed(context, image, gather, stream)?)
            }
            Shape::Buffer(buffer) => {
                Memory::Linear(DeviceMemory::zeroed(context, buffer.bytes, stream)?)
            }
        };
        stream.synchronize()?;
        Ok(Self::new(Transport::Staged, shape, gather, memory))
    }

    /// A buffer of no bytes, which would otherwise be on `transport`.
    pub fn empty(transport: Transport, shape: Shape) -> Self {
        Self::new(transport, shape, false, Memory::Empty)
    }

    /// The transport by which a hand-over carries it. An empty buffer needs none.
    pub fn carrier(&self) -> Option<Transport> {
        (!matches!(self.memory, Memory::Empty)).then_some(self.transport)
    }

    pub fn is_registered(&self) -> bool {
        self.resource.lock().is_some()
    }

    /// Undoes the registration now, on the graphics thread, whoever else still holds the storage.
    /// One that is mapped stays until the storage drops.
    pub fn unregister(&self) {
        if self.with_resource(|resource| Ok(resource.is_mapped)) == Ok(false) {
            self.wait_to_release();
            *self.cache.lock() = Cache::default();
            *self.resource.lock() = None;
        }
    }

    /// Fails if the memory is GL's, and GL's context may have gone with it.
    pub fn check_reachable(&self) -> Result<()> {
        self.gl_context.as_ref().map_or(Ok(()), ContextIdentity::check)
    }

    fn with_resource<T>(&self, work: impl FnOnce(&mut Resource) -> Result<T>) -> Result<T> {
        // Only a ring's GL end unregisters what a hand-over still lists, as that end drops.
        work(self.resource.lock().as_mut().ok_or(Error::Disconnected)?)
    }

    #[inline]
    pub fn set_last_use(&self, event: &Arc<Event>) {
        let address = Arc::as_ptr(event).addr();
        if self.last_use_address.load(Ordering::Relaxed) != address {
            *self.last_use.lock() = Some(event.clone());
            self.last_use_address.store(address, Ordering::Relaxed);
        }
    }

    pub fn was_used(&self) -> bool {
        self.last_use.lock().is_some()
    }

    /// Waits on the host for the last hand-over's work.
    pub fn wait_for_last_use(&self) -> Result<()> {
        self.last_use.lock().as_ref().map_or(Ok(()), |event| event.synchronize())
    }

    fn wait_to_release(&self) {
        if let Some(event) = &*self.last_use.lock() {
            event.synchronize_to_release();
        }
    }

    /// A buffer's address, unless it is known only while the buffer is mapped.
    #[inline]
    pub fn fixed_address(&self) -> Option<u64> {
        match &self.memory {
            Memory::Linear(memory) => Some(memory.address),
            Memory::Address(address) => Some(*address),
            Memory::Empty => Some(0),
            _ => None,
        }
    }

    fn pyramid(&self) -> Result<Pyramid> {
        match &self.memory {
            Memory::Mapped { .. } => self.with_resource(|resource| resource.pyramid()),
            Memory::Array(array) | Memory::Faces(array) => Ok(array.pyramid),
            _ => unreachable!("only an image is asked for its levels"),
        }
    }

    /// A level by the graphics API's number. CUDA counts from the base level.
    fn level(&self, context: &Context, level: u32) -> Result<Array> {
        // SAFETY: `self` owns the pyramid, or has just been given it by its mapped resource.
        unsafe { self.pyramid()?.level(context, level - self.shape.image().base_level) }
    }

    /// The end of a copy that starts at this texel of an image.
    pub fn texel(&self, context: &Context, level: u32, origin: [u32; 3]) -> Result<CopyEnd> {
        Ok(CopyEnd::Array { array: self.level(context, level)?, origin })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.wait_to_release();
    }
}
