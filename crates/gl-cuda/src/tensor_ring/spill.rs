//! Holds a frame whose size is not its slot's.
//!
//! Only the GL thread can make a texture, and a pusher must not wait for that thread. So such a
//! frame travels in plain CUDA memory beside its slot, and GL copies it into a new texture.

use crate::{
    backend::opengl::OpenGl,
    cuda::Event,
    hand_over::{CudaHalf, Linear, Mapper, View},
    registry::Handle,
    ring_core::Ring,
    storage::{Member, Storage},
    types::{AccessMode, Extent, Layout, Region, Result, Shape, Transfer},
};
use std::sync::Arc;

/// What a presenter's ring carries with each frame.
pub(super) type FrameValue = Option<Spill>;

pub(super) struct Spill {
    member: Member,
    /// Follows the conversion that has filled it.
    filled: Arc<Event>,
}

impl Spill {
    /// Memory for a picture of `shape`, beside the slot that `half` holds.
    pub fn new(shape: Shape, half: &CudaHalf) -> Result<Self> {
        let (slot, streams) = half.parts();
        let _current = streams.context().enter()?;
        let storage = Storage::staged(streams.context(), shape, false, streams.main())?;
        storage.set_last_use(half.done());
        let member = Member::new(slot.list()[0].id, Arc::new(storage), AccessMode::WriteDiscard);
        Ok(Self { member, filled: half.done().clone() })
    }

    pub fn size(&self) -> Extent {
        self.member.original.shape.image().size
    }

    pub fn view<'m>(&'m self, half: &'m CudaHalf) -> View<'m> {
        View::new(&self.member, half.parts().1)
    }

    /// Copies the frame to a texture of its size, ahead of GL's next commands.
    pub fn copy_to(&self, texture: &Handle<OpenGl>, mapper: &Mapper<OpenGl>) -> Result<()> {
        let registry = &mapper.registry;
        let _current = registry.enter()?;
        let stream = &registry.backend.stream;
        stream.get().wait(&self.filled)?;
        // SAFETY: the registry keeps its stream, and ends every mapping before it drops.
        let own_stream = unsafe { stream.as_users() };
        let mapping = mapper
            .map(own_stream, |batch| batch.push(registry, texture, AccessMode::WriteDiscard))?;
        let half = mapping.cuda.lock();
        let view = half.view(0).expect("the texture has been mapped");
        let texels = Linear::Device {
            start: self.member.address(),
            capacity: self.member.original.shape.bytes(),
        };
        // SAFETY: the memory has that capacity, and freeing it waits for the GPU.
        let copied =
            unsafe { view.copy_region(Region::ALL, texels, Layout::PACKED, Transfer::Write) };
        self.member.original.set_last_use(half.done());
        drop(half);
        copied.and(registry.end_loan(mapping))
    }

    /// Leaves the memory to `ring`, which frees it when that causes no stall.
    pub fn retire(self, ring: &Ring<FrameValue>) {
        ring.retire(self.member.original);
    }
}
