//! The memory of replaced slots, until it can be freed without a stall.
//!
//! Freeing CUDA memory waits for every queued kernel, and blocks other threads' CUDA calls
//! meanwhile. So the ends free it only when the ring has no work queued, or too much is waiting.

use crate::{cuda::Context, storage::Storage};
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

const MOST_BYTES: usize = 1 << 30;

/// A small object can be the last that keeps a block of this size alive.
const LEAST_WEIGHT: usize = 2 << 20;

pub(super) struct RetiredMemory {
    list: Mutex<Vec<Arc<Storage>>>,
    /// What the list holds, so that a frame with nothing to free takes no lock.
    bytes: AtomicUsize,
    limit: usize,
}

impl RetiredMemory {
    pub fn new(context: &Context) -> Self {
        let limit = MOST_BYTES.min(context.total_memory / 16);
        Self { list: Mutex::default(), bytes: AtomicUsize::new(0), limit }
    }

    /// Takes a reference that may be the last.
    pub fn add(&self, storage: Arc<Storage>) {
        if Arc::strong_count(&storage) == 1 {
            let mut list = self.list.lock();
            self.bytes.fetch_add(storage.shape.bytes().max(LEAST_WEIGHT), Ordering::Relaxed);
            list.push(storage);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) == 0
    }

    pub fn is_over_limit(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) > self.limit
    }

    pub fn free(&self) {
        let mut list = self.list.lock();
        let all = std::mem::take(&mut *list);
        self.bytes.store(0, Ordering::Relaxed);
        // Freeing can take long, and the other end may want to add more.
        drop(list);
        drop(all);
    }
}
