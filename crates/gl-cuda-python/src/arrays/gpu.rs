//! A CUDA device: waits for it, and a pool of its memory.
//!
//! Freeing memory waits for every queued kernel, so a frame loop must use its blocks again.

use super::Stream;
use crate::{
    calls::{call, wait_for},
    errors::Result,
    process::ProcessBound,
};
use gl_cuda::dynamic::{Device, DeviceMemory};
use parking_lot::Mutex;
use pyo3::prelude::*;
use std::sync::{Arc, mpsc};

/// Past either limit, the oldest idle blocks are freed.
const MOST_IDLE_BLOCKS: usize = 16;
const MOST_IDLE_BYTES: usize = 1 << 30;

/// With this many idle blocks that other streams may still be using, one wait for all of them is
/// better than another allocation.
const MOST_BLOCKS_IN_DOUBT: usize = 4;

pub struct Block {
    pub memory: DeviceMemory,
    bytes: usize,
}

/// What may still be queued on an idle block.
#[derive(Clone, Copy, PartialEq)]
pub enum Pending {
    Nothing,
    /// Work on the stream with this identity, which later work there follows by itself.
    OnStream(usize),
    Unknown,
}

pub struct Gpu {
    pub device: ProcessBound<Device>,
    /// Oldest first.
    idle: ProcessBound<Mutex<Vec<(Block, Pending)>>>,
}

impl Gpu {
    pub fn new(device: Device) -> Arc<Self> {
        let idle = ProcessBound::new(Mutex::default());
        Arc::new(Self { device: ProcessBound::new(device), idle })
    }

    /// Makes the later work of `then` follow what `first` has queued. Call it without the GIL.
    pub fn order(&self, first: &Stream, then: &Stream) -> Result<()> {
        if !first.is(then) {
            self.device.record(&first.raw())?.precede(&then.raw())?;
        }
        Ok(())
    }

    pub fn wait_for_stream(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        let event = call(py, || Ok(self.device.record(&stream.raw())?))?;
        wait_for(py, |slice| Ok(event.wait(Some(slice))?.then_some(())))
    }

    pub fn wait_for_all_streams(&self, py: Python<'_>) -> Result<()> {
        crate::process::check()?;
        // CUDA has no time-out for this, so a thread waits, and Ctrl-C can abandon that.
        let device = Device::clone(&self.device);
        let (sender, receiver) = mpsc::channel();
        let waiter = std::thread::Builder::new().spawn(move || sender.send(device.synchronize()));
        waiter.map_err(PyErr::from)?;
        Ok(wait_for(py, move |slice| Ok(receiver.recv_timeout(slice).ok()))??)
    }

    /// Memory that work on `stream` can use at once.
    pub fn allocate(&self, py: Python<'_>, bytes: usize, stream: &Stream) -> Result<Block> {
        crate::process::check()?;
        let own = stream.identity().map(Pending::OnStream);
        let is_ready = |pending| pending == Pending::Nothing || Some(pending) == own;
        let mut in_doubt = Vec::new();
        {
            let mut idle = self.idle.lock();
            let fits = |entry: &(Block, Pending)| entry.0.bytes == bytes;
            if let Some(index) = idle.iter().position(|it| fits(it) && is_ready(it.1)) {
                return Ok(idle.remove(index).0);
            }
            if idle.iter().filter(|it| fits(it)).count() >= MOST_BLOCKS_IN_DOUBT {
                in_doubt.extend(idle.extract_if(.., |it| fits(it)).map(|it| it.0));
            }
        }
        if in_doubt.is_empty() {
            return call(py, || self.allocate_new(bytes, stream));
        }
        let waited = self.wait_for_all_streams(py);
        let pending = if waited.is_ok() { Pending::Nothing } else { Pending::Unknown };
        in_doubt.into_iter().for_each(|block| self.give_back(block, pending));
        waited?;
        self.allocate(py, bytes, stream)
    }

    fn allocate_new(&self, bytes: usize, stream: &Stream) -> Result<Block> {
        let memory = match self.device.allocate(bytes, &stream.raw()) {
            Err(gl_cuda::Error::OutOfMemory { .. }) => {
                self.free_idle_memory();
                self.device.allocate(bytes, &stream.raw())
            }
            allocated => allocated,
        };
        Ok(Block { memory: memory?, bytes })
    }

    pub fn give_back(&self, block: Block, pending: Pending) {
        let mut idle = self.idle.lock();
        idle.push((block, pending));
        let mut surplus = Vec::new();
        let bytes = |idle: &[(Block, Pending)]| idle.iter().map(|it| it.0.bytes).sum::<usize>();
        while idle.len() > MOST_IDLE_BLOCKS || bytes(&idle) > MOST_IDLE_BYTES {
            surplus.push(idle.remove(0));
        }
        // Freeing waits, so the lock goes first.
        drop(idle);
    }

    pub fn free_idle_memory(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        drop(idle);
    }
}
