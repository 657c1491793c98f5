//! The CUDA side of objects. It needs no graphics context, so any thread may hold it.

mod cache;
mod lanes;
mod members;

pub(crate) use cache::Reader;
pub(crate) use lanes::Lanes;
pub(crate) use members::{Member, Members, Mode};

use crate::{
    Result, Transport,
    cuda::{self, Array, Context, DeviceMemory, MipmappedArray, Place, Pyramid, Resource, Stream},
    shape::Shape,
};
use cache::Cache;
use parking_lot::Mutex;
use std::sync::Arc;

pub(crate) enum Storage {
    /// `fixed` says that the graphics API cannot swap the memory behind it.
    Registered {
        resource: Resource,
        fixed: bool,
    },
    Linear(DeviceMemory),
    Array(MipmappedArray),
    /// A part of what `CudaSide::backing` keeps alive.
    Address(u64),
}

/// Whoever drops the last reference has waited for the work that uses it.
pub(crate) struct CudaSide {
    pub shape: Shape,
    pub gather: bool,
    pub transport: Transport,
    // These three drop in this order, each before the one that it stands on.
    cache: Mutex<Cache>,
    storage: Storage,
    _backing: Option<Box<dyn Send + Sync>>,
}

impl CudaSide {
    pub fn new(
        shape: Shape,
        gather: bool,
        storage: Storage,
        backing: Option<Box<dyn Send + Sync>>,
    ) -> Arc<Self> {
        let transport = match (&storage, &backing) {
            (Storage::Registered { .. }, _) => Transport::Registered,
            (_, Some(_)) => Transport::Shared,
            (_, None) => Transport::Staged,
        };
        Arc::new(Self {
            shape,
            gather,
            transport,
            cache: Mutex::default(),
            storage,
            _backing: backing,
        })
    }

    /// Ordinary CUDA memory, zeroed so that nothing stale can be read from it.
    pub fn plain(
        context: &Arc<Context>,
        shape: Shape,
        gather: bool,
        stream: Stream,
    ) -> Result<Arc<Self>> {
        let Shape::Image(image) = shape else {
            let memory = DeviceMemory::zeroed(context, shape.bytes(), stream)?;
            stream.synchronize()?;
            return Ok(Self::new(shape, gather, Storage::Linear(memory), None));
        };
        let array = MipmappedArray::new(context, &image, gather)?;
        let side = Self::new(shape, gather, Storage::Array(array), None);
        let slabs = crate::gl::Slab::split(&image, 16 << 20);
        let largest = slabs.clone().map(|slab| slab.bytes(image.format)).max().unwrap_or(1);
        let zeroes = DeviceMemory::zeroed(context, largest, stream)?;
        let copied = slabs.into_iter().try_for_each(|slab| {
            let to = side.place(context, slab.level, [0, slab.row, slab.layer])?;
            let from = Place::device(zeroes.address);
            // SAFETY: the slab lies in both, and both outlive the wait below.
            unsafe { cuda::copy_box(from, to, slab.size, image.format.texel_bytes(), stream) }
        });
        stream.synchronize().and(copied).map(|()| side)
    }

    pub fn resource(&self) -> Option<&Resource> {
        if let Storage::Registered { resource, .. } = &self.storage { Some(resource) } else { None }
    }

    /// Whether dropping it frees something that queued kernels could still be using.
    pub fn needs_idle_gpu(&self) -> bool {
        self.transport == Transport::Shared || !self.cache.lock().is_empty()
    }

    /// A buffer's address, unless it is known only while it is mapped.
    fn address(&self) -> u64 {
        match &self.storage {
            Storage::Linear(memory) => memory.address,
            Storage::Address(address) => *address,
            Storage::Registered { .. } | Storage::Array(_) => 0,
        }
    }

    fn pyramid(&self) -> Result<Pyramid> {
        match &self.storage {
            Storage::Registered { resource, .. } => resource.pyramid(),
            Storage::Array(array) => Ok(array.pyramid),
            _ => unreachable!("only an image is asked for its levels"),
        }
    }

    /// A level by the graphics API's number. CUDA counts from the base level.
    fn level(&self, context: &Context, level: u32) -> Result<Array> {
        // SAFETY: `self` owns the pyramid, or has just been given it by its mapped resource.
        unsafe { self.pyramid()?.level(context, level - self.shape.image().base_level) }
    }

    pub fn place(&self, context: &Context, level: u32, origin: [u32; 3]) -> Result<Place> {
        Ok(Place::Array { array: self.level(context, level)?, origin })
    }
}
