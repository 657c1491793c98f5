//! The memory behind one of our arrays, which lives as long as any tensor that is made from it.
//!
//! A DLPack deleter drops it on any thread, even after Python has ended. So it holds no Python object.

use super::{
    Gpu, Stream,
    gpu::{Block, Pending},
};
use crate::{errors::Result, process};
use gl_cuda::dynamic::View;
use pyo3::Python;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

enum Backing {
    Pooled(Block),
    /// A buffer's own memory, which the view keeps alive.
    Mapped {
        _view: View,
    },
}

pub struct Memory {
    pub address: u64,
    pub gpu: Arc<Gpu>,
    /// `None` only while it drops.
    backing: Option<Backing>,
    stream_identity: Option<usize>,
    /// A library has taken it to another stream. That may be destroyed by now, so only a wait for
    /// the whole device is sure to follow its work.
    is_on_other_streams: AtomicBool,
    /// It is a view whose mapping has ended.
    has_expired: AtomicBool,
}

impl Memory {
    fn new(gpu: &Arc<Gpu>, address: u64, backing: Backing, stream: &Stream) -> Arc<Self> {
        Arc::new(Self {
            address,
            gpu: gpu.clone(),
            backing: Some(backing),
            stream_identity: stream.identity(),
            is_on_other_streams: AtomicBool::new(false),
            has_expired: AtomicBool::new(false),
        })
    }

    pub fn allocate(
        py: Python<'_>,
        gpu: &Arc<Gpu>,
        bytes: usize,
        stream: &Stream,
    ) -> Result<Arc<Self>> {
        let block = gpu.allocate(py, bytes, stream)?;
        Ok(Self::new(gpu, block.memory.address(), Backing::Pooled(block), stream))
    }

    /// `view` must be of a Shared or a Staged buffer.
    pub fn of_view(gpu: &Arc<Gpu>, view: View, stream: &Stream) -> Result<Arc<Self>> {
        Ok(Self::new(gpu, view.address()?, Backing::Mapped { _view: view }, stream))
    }

    pub fn note_other_stream(&self) {
        self.is_on_other_streams.store(true, Relaxed);
    }

    /// Afterwards, work on its own stream follows all work on it.
    pub fn wait_for_other_streams(&self, py: Python<'_>) -> Result<()> {
        if self.is_on_other_streams.load(Relaxed) {
            self.gpu.wait_for_all_streams(py)?;
        }
        Ok(())
    }

    pub fn expire(&self) {
        self.has_expired.store(true, Relaxed);
    }

    pub fn has_expired(&self) -> bool {
        self.has_expired.load(Relaxed)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let own_stream = self.stream_identity.filter(|_| !self.is_on_other_streams.load(Relaxed));
        match self.backing.take() {
            backing if !process::may_release() => std::mem::forget(backing),
            Some(Backing::Pooled(block)) => {
                self.gpu.give_back(block, own_stream.map_or(Pending::Unknown, Pending::OnStream));
            }
            _ => {}
        }
    }
}
