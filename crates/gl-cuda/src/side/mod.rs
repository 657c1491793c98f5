//! The CUDA side of objects. It needs no graphics context, so any thread may hold it.

mod cache;
mod lanes;
mod members;

pub(crate) use cache::Reader;
pub(crate) use lanes::Lanes;
pub(crate) use members::{Member, Members, Mode};

use crate::{
    Result, Transport,
    cuda::{Array, Context, DeviceMemory, MipmappedArray, Place, Pyramid, Resource, Stream},
    shape::Shape,
};
use cache::Cache;
use parking_lot::Mutex;
use std::sync::Arc;

pub(crate) enum Storage {
    /// `fixed` says that the graphics API cannot swap the memory behind it.
    Registered {
        resource: Resource,
        offset: usize,
        fixed: bool,
    },
    /// An image whose levels arrive and leave tightly packed, in a registered buffer.
    Packed {
        resource: Resource,
        array: MipmappedArray,
    },
    /// A Direct3D cube map, whose faces CUDA reaches only one by one. They are copied to one array.
    #[cfg_attr(not(all(windows, feature = "d3d9")), expect(dead_code))]
    Faces {
        resource: Resource,
        array: MipmappedArray,
    },
    /// Its registration was undone, and the new one failed. The next hand-over tries again.
    Unregistered,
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
            (
                Storage::Registered { .. }
                | Storage::Packed { .. }
                | Storage::Faces { .. }
                | Storage::Unregistered,
                _,
            ) => Transport::Registered,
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
        let storage = match &shape {
            Shape::Image(image) => {
                Storage::Array(MipmappedArray::zeroed(context, image, gather, stream)?)
            }
            Shape::Buffer(buffer) => {
                Storage::Linear(DeviceMemory::zeroed(context, buffer.bytes, stream)?)
            }
        };
        stream.synchronize().map(|()| Self::new(shape, gather, storage, None))
    }

    pub fn resource(&self) -> Option<&Resource> {
        match &self.storage {
            Storage::Registered { resource, .. }
            | Storage::Packed { resource, .. }
            | Storage::Faces { resource, .. } => Some(resource),
            _ => None,
        }
    }

    pub fn is_unregistered(&self) -> bool {
        matches!(self.storage, Storage::Unregistered)
    }

    /// Whether CUDA's addresses and arrays for it last only until the hand-back.
    pub fn moves_when_mapped(&self) -> bool {
        self.resource().is_some()
    }

    /// Whether dropping it frees something that queued kernels could still be using.
    pub fn needs_idle_gpu(&self) -> bool {
        self.transport == Transport::Shared
            || matches!(self.storage, Storage::Packed { .. } | Storage::Faces { .. })
            || !self.cache.lock().is_empty()
    }

    /// A buffer's address, unless it is known only while it is mapped.
    fn address(&self) -> u64 {
        match &self.storage {
            Storage::Linear(memory) => memory.address,
            Storage::Address(address) => *address,
            _ => 0,
        }
    }

    fn pyramid(&self) -> Result<Pyramid> {
        match &self.storage {
            Storage::Registered { resource, .. } => resource.pyramid(),
            Storage::Array(array)
            | Storage::Packed { array, .. }
            | Storage::Faces { array, .. } => Ok(array.pyramid),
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
