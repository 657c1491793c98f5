//! The objects of one hand-over, as the graphics thread has them.

use crate::{
    backend::{Backend, Object},
    registry::{Handle, Holder, Loan, Record, Registry},
    types::{AccessMode, Error, Result, Transport},
};
use std::rc::{Rc, Weak};

/// While an object is listed here, the registry shows it as CUDA's.
pub(crate) struct Batch<B: Backend> {
    records: Vec<(Rc<Record<B>>, AccessMode)>,
    /// The length of each slice among the user's handles, in order.
    pub lengths: Vec<usize>,
}

impl<B: Backend> Default for Batch<B> {
    fn default() -> Self {
        Self { records: Vec::new(), lengths: Vec::new() }
    }
}

impl<B: Backend> Batch<B> {
    /// Checks a handle, and lists its object.
    pub fn push(
        &mut self,
        registry: &Registry<B>,
        handle: &Handle<B>,
        access: AccessMode,
    ) -> Result<()> {
        let record = handle.record();
        if !std::ptr::eq(registry, &*handle.registry) {
            return Err(Error::ForeignHandle { object: record.object.id });
        }
        registry.reclaim(record)?;
        registry.backend.verify(&record.object)?;
        record.holder.replace(Holder::Cuda);
        self.records.push((record.clone(), access));
        Ok(())
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (&Object<B>, AccessMode)> + Clone {
        self.records.iter().map(|(record, access)| (&record.object, *access))
    }

    /// The objects on one transport.
    pub(super) fn on(
        &self,
        transport: Transport,
    ) -> impl Iterator<Item = (&Object<B>, AccessMode)> {
        self.iter().filter(move |(object, _)| object.goes_by(transport))
    }

    pub fn count_hand_over(&self) {
        for (record, _) in &self.records {
            record.hand_overs.set(record.hand_overs.get() + 1);
        }
    }

    /// Lets whoever has one of the handles end `mapping`.
    pub(super) fn lend_to(&self, mapping: Weak<dyn Loan<B>>) {
        for (record, _) in &self.records {
            record.holder.replace(Holder::Mapping(mapping.clone()));
        }
    }

    /// Marks the objects as back with the graphics API, and lets go of them.
    pub fn clear(&mut self) {
        self.lengths.clear();
        for (record, _) in self.records.drain(..) {
            record.holder.replace(Holder::Graphics);
        }
    }
}

impl<B: Backend> Drop for Batch<B> {
    fn drop(&mut self) {
        self.clear();
    }
}
