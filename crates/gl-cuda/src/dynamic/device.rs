//! The little of CUDA that a binding needs to own arrays and to order other libraries' streams.

use super::Stream;
use crate::{
    cuda::{self, Context, CopyEnd, copy_bytes},
    types::{Deadline, Result},
};
use std::{sync::Arc, time::Duration};

/// The CUDA context of an [`Interop`](super::Interop), for any thread.
///
/// Unlike cudarc's calls, these leave the thread's current context as it was, and are errors after a
/// reset or during an exit. Each also fails if the driver does, or if a stream is another context's
/// or is capturing a graph.
#[derive(Clone)]
pub struct Device(pub(super) Arc<Context>);

/// Linear memory from [`Device::allocate`]. Dropping it waits for every queued kernel.
pub struct DeviceMemory(cuda::DeviceMemory);

/// A point in a stream, from [`Device::record`].
pub struct Event {
    event: cuda::Event,
    device: Device,
}

impl Device {
    fn on<T>(&self, stream: &Stream, work: impl FnOnce(cuda::Stream) -> Result<T>) -> Result<T> {
        let _current = self.0.enter()?;
        work(stream.checked(&self.0)?)
    }

    /// CUDA's number for the device.
    pub fn ordinal(&self) -> usize {
        self.0.device.ordinal
    }

    /// Allocates at least one byte, and queues zeroes for it on `stream`.
    pub fn allocate(&self, bytes: usize, stream: &Stream) -> Result<DeviceMemory> {
        let zeroed = self.on(stream, |it| cuda::DeviceMemory::zeroed(&self.0, bytes.max(1), it));
        zeroed.map(DeviceMemory)
    }

    /// Marks the work that is queued on `stream` now.
    pub fn record(&self, stream: &Stream) -> Result<Event> {
        self.on(stream, |stream| {
            let event = cuda::Event::new(&self.0)?;
            event.record(stream)?;
            Ok(Event { event, device: self.clone() })
        })
    }

    /// Waits for the work of every stream.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.0.enter()?;
        self.0.synchronize()
    }

    /// Queues a copy between two device addresses.
    ///
    /// # Safety
    /// Both ranges are valid until the stream has passed the copy.
    pub unsafe fn copy(&self, from: u64, to: u64, bytes: usize, stream: &Stream) -> Result<()> {
        let (from, to) = (CopyEnd::device(from), CopyEnd::device(to));
        // SAFETY: the caller's promise.
        self.on(stream, |stream| unsafe { copy_bytes(from, to, bytes, stream) })
    }

    /// Copies from the host, and waits for that.
    ///
    /// # Safety
    /// `address` leads to as many bytes of device memory.
    pub unsafe fn upload(&self, data: &[u8], address: u64, stream: &Stream) -> Result<()> {
        let from = CopyEnd::host(data.as_ptr().cast_mut());
        self.on(stream, |stream| {
            // SAFETY: the caller's promise. The slice is only read, and is borrowed past the wait.
            unsafe { copy_bytes(from, CopyEnd::device(address), data.len(), stream) }?;
            stream.synchronize()
        })
    }

    /// Copies to the host, and waits for that.
    ///
    /// # Safety
    /// `address` leads to as many bytes of device memory.
    pub unsafe fn download(&self, address: u64, out: &mut [u8], stream: &Stream) -> Result<()> {
        let to = CopyEnd::host(out.as_mut_ptr());
        self.on(stream, |stream| {
            // SAFETY: the caller's promise, and the slice is borrowed past the wait.
            unsafe { copy_bytes(CopyEnd::device(address), to, out.len(), stream) }?;
            stream.synchronize()
        })
    }
}

impl DeviceMemory {
    /// Its device address.
    pub fn address(&self) -> u64 {
        self.0.address
    }
}

impl Event {
    /// Makes the later work of `stream` follow it.
    pub fn precede(&self, stream: &Stream) -> Result<()> {
        self.device.on(stream, |stream| stream.wait(&self.event))
    }

    /// Waits on the host, and returns whether the marked work finished in time.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<bool> {
        let _current = self.device.0.enter()?;
        self.event.finishes_by(Deadline::after(timeout))
    }
}
