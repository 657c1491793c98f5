//! `cuDevicePrimaryCtxReset`: the context keeps its handle, and all that was made in it goes stale.

use crate::{
    array::Image,
    memory::Bytes,
    state::{Handle, Sim, crash},
};
use std::{collections::BTreeMap, rc::Rc};

/// What was known by its address before a reset. It is kept, so that nothing new gets that address.
#[derive(Default)]
pub struct StaleAddresses {
    allocations: BTreeMap<u64, Rc<Bytes>>,
    images: BTreeMap<u64, (Box<Image>, Handle)>,
}

impl StaleAddresses {
    pub fn crash_on(&self, address: u64) {
        let below = self.allocations.range(..=address).next_back();
        let is_memory = below.is_some_and(|(start, bytes)| address - start < bytes.len() as u64);
        if is_memory || self.images.contains_key(&address) {
            crash("an address from before a reset was passed to the driver");
        }
    }
}

impl Sim {
    pub fn reset_objects(&mut self) {
        // The tables do not record which context an object is of.
        assert_eq!(self.contexts.0.len(), 1, "the simulator resets only a process's one context");
        self.shared.reset_cuda(&self.streams);
        self.streams.make_all_stale();
        self.events.make_all_stale();
        self.modules.make_all_stale();
        self.pyramids.make_all_stale();
        self.resources.make_all_stale();
        self.stale_addresses.allocations.append(&mut self.allocations);
        self.stale_addresses.images.append(&mut self.images);
    }
}
