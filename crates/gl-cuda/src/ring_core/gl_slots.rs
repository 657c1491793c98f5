//! The GL halves of a ring's slots: adding them, handing each over, and retiring them.

use super::{End, Payload, Ring, SlotTicket, monitor::Whereabouts};
use crate::{
    backend::opengl::{OpenGl, Rotation},
    gl::Fence,
    hand_over::{Batch, Contents, CudaHalf, GlHalf, Reach},
    registry::Registry,
    types::{Result, log_failure},
};
use std::{rc::Rc, sync::Arc, time::Duration};

/// The handles that one slot owns.
pub(crate) trait Handles {
    fn collect(&self, registry: &Registry<OpenGl>, into: &mut Batch<OpenGl>) -> Result<()>;
}

struct GlSlotState<H> {
    id: u64,
    /// Filled while CUDA holds the slot. Before `handles`, so that those are free when they drop.
    batch: Batch<OpenGl>,
    half: GlHalf,
    handles: H,
    /// Follows GL's reads of the frame that it gave up, under `Latest`.
    draining: Option<Fence>,
}

pub(super) struct GlSlots<H, V> {
    slots: Vec<GlSlotState<H>>,
    /// The halves of retired slots. Destroying a semaphore waits for every queued kernel, so they
    /// serve new slots instead.
    spares: Vec<(GlHalf, Box<Payload<V>>)>,
    /// The values that retired slots still had.
    spent_values: Vec<V>,
    next_id: u64,
    ring: Arc<Ring<V>>,
    registry: Rc<Registry<OpenGl>>,
}

impl<H: Handles, V> GlSlots<H, V> {
    pub fn new(registry: Rc<Registry<OpenGl>>, ring: Arc<Ring<V>>) -> Self {
        Self {
            slots: Vec::new(),
            spares: Vec::new(),
            spent_values: Vec::new(),
            next_id: 0,
            ring,
            registry,
        }
    }

    /// Retired slots count too.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    fn index(&self, id: u64) -> usize {
        self.slots
            .iter()
            .position(|slot| slot.id == id)
            .expect("both halves of a slot are removed together")
    }

    pub fn handles(&self, id: u64) -> &H {
        &self.slots[self.index(id)].handles
    }

    pub fn handles_mut(&mut self, id: u64) -> &mut H {
        let index = self.index(id);
        &mut self.slots[index].handles
    }

    pub fn drop_spent_values(&mut self) {
        self.spent_values.clear();
    }

    /// Adds all of the slots or none, and returns their payloads for the schedule.
    pub fn add(&mut self, slots: Vec<H>) -> Result<Vec<(u64, Box<Payload<V>>)>> {
        let old_len = self.slots.len();
        let payloads: Result<Vec<_>> =
            slots.into_iter().map(|handles| self.add_one(handles)).collect();
        payloads.inspect_err(|_| self.slots.truncate(old_len))
    }

    fn add_one(&mut self, handles: H) -> Result<(u64, Box<Payload<V>>)> {
        let (half, mut payload) = self.spare_or_new_halves()?;
        let id = self.next_id;
        self.next_id += 1;
        self.slots.push(GlSlotState { id, batch: Batch::default(), half, handles, draining: None });
        if self.ring.monitor.rules.cuda_produces() {
            self.give_to_producer(id, &mut payload.cuda)?;
        } else {
            // The slot starts with GL, so this only checks its handles and prepares.
            let slot = self.load(id, &mut payload.cuda, |slot, backend, cuda| {
                slot.half.prepare(backend, cuda)
            })?;
            slot.batch.clear();
        }
        Ok((id, payload))
    }

    fn spare_or_new_halves(&mut self) -> Result<(GlHalf, Box<Payload<V>>)> {
        let is_ready =
            |(_, payload): &(_, Box<Payload<V>>)| payload.cuda.done().is_finished() == Ok(true);
        if let Some(index) = self.spares.iter().position(is_ready) {
            return Ok(self.spares.remove(index));
        }
        let rules = self.ring.monitor.rules;
        let gl_drops_frames = rules.is_latest() && !rules.cuda_produces();
        let half = GlHalf::new(if gl_drops_frames { Rotation::Three } else { Rotation::One });
        Ok((half, Box::new(Payload { cuda: CudaHalf::new(self.registry.cuda())?, value: None })))
    }

    /// Checks a slot's handles, lists them in both halves, and runs `step`. On an error GL keeps them.
    fn load(
        &mut self,
        id: u64,
        cuda: &mut CudaHalf,
        step: impl FnOnce(&mut GlSlotState<H>, &OpenGl, &mut CudaHalf) -> Result<()>,
    ) -> Result<&mut GlSlotState<H>> {
        let index = self.index(id);
        let slot = &mut self.slots[index];
        let loaded = slot.handles.collect(&self.registry, &mut slot.batch).and_then(|()| {
            cuda.load(&slot.batch, |old| self.ring.retired.add(old));
            step(slot, &self.registry.backend, cuda)
        });
        loaded.inspect_err(|_| slot.batch.clear())?;
        Ok(slot)
    }

    fn give_to_producer(&mut self, id: u64, cuda: &mut CudaHalf) -> Result<()> {
        let is_latest = self.ring.monitor.rules.is_latest();
        let reach = if is_latest { Reach::AnyThread } else { Reach::GlThread };
        let slot = self.load(id, cuda, |slot, backend, cuda| {
            if is_latest {
                slot.draining = Some(backend.gl.fence()?);
            }
            slot.half.give(backend, &slot.batch, cuda, Contents::Stay, reach)
        })?;
        slot.batch.count_hand_over();
        Ok(())
    }

    /// Frees a slot with no frame in it. Returns whether a producer would have to wait for GL's reads.
    pub fn give_empty(&mut self, ticket: &mut SlotTicket<V>) -> Result<bool> {
        let rules = self.ring.monitor.rules;
        if !rules.cuda_produces() {
            return Ok(false);
        }
        self.give_to_producer(ticket.id, &mut ticket.payload.cuda)?;
        Ok(rules.is_latest())
    }

    pub fn give_frame(&mut self, ticket: &mut SlotTicket<V>, reach: Reach) -> Result<()> {
        let slot = self.load(ticket.id, &mut ticket.payload.cuda, |slot, backend, cuda| {
            slot.half.give(backend, &slot.batch, cuda, Contents::Travel, reach)
        })?;
        slot.batch.count_hand_over();
        Ok(())
    }

    /// On an error CUDA keeps the slot.
    pub fn take(&mut self, ticket: &mut SlotTicket<V>, contents: Contents) -> Result<()> {
        let index = self.index(ticket.id);
        let slot = &mut self.slots[index];
        slot.half.take(&self.registry.backend, &slot.batch, &mut ticket.payload.cuda, contents)?;
        slot.batch.clear();
        Ok(())
    }

    /// Tells the producer which slots GL has finished reading, and clears retired ones away.
    pub fn tidy(&mut self) {
        let ring = &self.ring;
        for slot in &mut self.slots {
            if slot.draining.take_if(|fence| fence.passed(Duration::ZERO)).is_some() {
                ring.monitor.update(|state| state.schedule.set_draining(slot.id, false));
            }
        }
        if self.slots.len() == ring.monitor.depth() && ring.retired.is_empty() {
            return;
        }
        let is_idle = ring.monitor.poll_all();
        while let Some((id, payload)) =
            self.ring.monitor.update(|state| state.schedule.take_retired())
        {
            self.retire(id, payload);
        }
        // A worker could launch a kernel at any moment, so it frees the memory itself.
        let has_worker = self
            .ring
            .monitor
            .look(|state| state.cuda_end == Whereabouts::Worker && state.is_open(End::Cuda));
        if self.ring.retired.is_over_limit() || is_idle && !has_worker {
            self.ring.retired.free();
        }
    }

    fn retire(&mut self, id: u64, mut payload: Box<Payload<V>>) {
        let GlSlotState { batch, half, handles, .. } = self.slots.remove(self.index(id));
        let reset = payload.cuda.reset(self.registry.backend.stream.get());
        drop(batch);
        drop(handles);
        payload.cuda.unload(|storage| self.ring.retired.add(storage));
        self.spent_values.extend(payload.value.take());
        if reset.is_ok() {
            self.spares.push((half, payload));
        }
        log_failure("retiring a slot", reset);
    }
}
