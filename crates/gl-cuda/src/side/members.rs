//! The CUDA sides of one hand-over, and the batched map of those that are registered.

use super::{CudaSide, Storage};
use crate::{
    Error, Result,
    cuda::{self, Place, Resource, ResourceList, Stream},
    error::log_failure,
    shape::{Shape, Slab},
};
use gl_cuda_sys as sys;
use std::sync::Arc;

/// What CUDA does with an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    ReadWrite,
    Read,
    Discard,
}

pub(crate) struct Member {
    pub side: Arc<CudaSide>,
    pub mode: Mode,
    /// Where a buffer starts, while it is with CUDA.
    pub address: u64,
}

impl Member {
    pub fn new(side: Arc<CudaSide>, mode: Mode) -> Self {
        Self { address: side.address(), side, mode }
    }

    /// Queues a copy of everything to a member of the same shape.
    ///
    /// # Safety
    /// Both are with CUDA, and stay alive until the stream has passed the copy.
    pub unsafe fn copy_to(&self, to: &Self, stream: Stream) -> Result<()> {
        let Shape::Image(image) = self.side.shape else {
            let (from, to) = (Place::device(self.address), Place::device(to.address));
            // SAFETY: the caller's promise.
            return unsafe { cuda::copy_bytes(from, to, self.side.shape.bytes(), stream) };
        };
        image.levels().try_for_each(|level| {
            let place = |member: &Self| member.side.place(stream.context, level, [0; 3]);
            let (size, texel) = (image.level_size(level), image.format.texel_bytes());
            // SAFETY: the caller's promise.
            unsafe { cuda::copy_box(place(self)?, place(to)?, size, texel, stream) }
        })
    }
}

#[derive(Default)]
pub(crate) struct Members {
    pub list: Vec<Member>,
    /// The length of each slice among the user's handles, in order.
    pub lens: Vec<usize>,
    scratch: ResourceList,
    mapped: bool,
}

fn resources(list: &[Member]) -> impl Iterator<Item = &Resource> {
    list.iter().filter_map(|member| member.side.resource())
}

impl Members {
    pub fn clear(&mut self) {
        self.list.clear();
        self.lens.clear();
        self.mapped = false;
    }

    /// On an error nothing is mapped.
    pub fn map(&mut self, stream: Stream) -> Result<()> {
        if resources(&self.list).next().is_none() {
            return Ok(());
        }
        for Member { side, mode, .. } in &self.list {
            let Some(resource) = side.resource() else { continue };
            resource.set_map_flags(match mode {
                Mode::Read => sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY,
                Mode::Discard if side.shape.is_whole() => {
                    sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD
                }
                _ => sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE,
            })?;
        }
        self.scratch.map(resources(&self.list), stream)?;
        self.mapped = true;
        let arrived = self.find_addresses().and_then(|()| self.copy_arrays(true, stream));
        arrived.inspect_err(|_| self.undo_map(stream))
    }

    /// Unmaps with nothing written, after a hand-over has failed half-way.
    pub fn undo_map(&mut self, stream: Stream) {
        if std::mem::take(&mut self.mapped) {
            log_failure("undoing a map", self.scratch.unmap(resources(&self.list), stream));
        }
    }

    /// Copies to the arrays of images that are not mapped as one, or back, where the access needs that.
    fn copy_arrays(&self, to_arrays: bool, stream: Stream) -> Result<()> {
        let skip = if to_arrays { Mode::Discard } else { Mode::Read };
        let is_due = |it: &&Member| {
            it.mode != skip
                && matches!(it.side.storage, Storage::Packed { .. } | Storage::Faces { .. })
        };
        for Member { side, address, .. } in self.list.iter().filter(is_due) {
            let (image, mut address) = (side.shape.image(), *address);
            for slab in Slab::split(image, usize::MAX) {
                let mapped = match &side.storage {
                    Storage::Faces { resource, .. } => Place::Array {
                        array: resource.face(slab.layer, slab.level)?,
                        origin: [0; 3],
                    },
                    _ => Place::device(address),
                };
                let own = side.place(stream.context, slab.level, [0, 0, slab.layer])?;
                let (from, to) = if to_arrays { (mapped, own) } else { (own, mapped) };
                // SAFETY: the resource is mapped and holds every slab, and a release waits for the GPU.
                unsafe { cuda::copy_box(from, to, slab.size, image.format.texel_bytes(), stream) }?;
                address += slab.bytes(image.format) as u64;
            }
        }
        Ok(())
    }

    fn find_addresses(&mut self) -> Result<()> {
        for Member { side, address, .. } in &mut self.list {
            let (resource, offset) = match (&side.storage, side.shape) {
                (Storage::Registered { resource, offset, .. }, Shape::Buffer(_)) => {
                    (resource, *offset)
                }
                (Storage::Packed { resource, .. }, _) => (resource, 0),
                _ => continue,
            };
            let ((start, size), needed) = (resource.pointer()?, offset + side.shape.bytes());
            if size < needed {
                let reason = format!("CUDA sees {size} bytes of a buffer that has {needed}");
                return Err(Error::System { call: "cuGraphicsMapResources", reason });
            }
            *address = start + offset as u64;
        }
        Ok(())
    }

    /// It does nothing the second time, so a hand-back that failed later can be tried again.
    pub fn unmap(&mut self, stream: Stream) -> Result<()> {
        if self.mapped {
            self.copy_arrays(false, stream)?;
            self.scratch.unmap(resources(&self.list), stream)?;
            self.mapped = false;
        }
        Ok(())
    }
}
