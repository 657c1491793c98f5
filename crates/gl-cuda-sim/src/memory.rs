//! "Device" memory, which is the host's, and linear copies.

use crate::state::{Handle, Outcome, Sim, ensure};
use cudarc::driver::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
use gl_cuda_sys::CUresult;
use std::{
    alloc::{Layout, alloc, dealloc},
    cell::Cell,
    rc::Rc,
};

/// What fresh and discarded memory holds.
pub const POISON: u8 = 0xCD;

/// The largest allocation that succeeds.
pub const CAPACITY: usize = 1 << 30;

pub struct Bytes {
    pub start: *mut u8,
    layout: Layout,
    /// The device of the context that called `cuMemAlloc`. Other memory serves any.
    device: Cell<Option<i32>>,
}

impl Bytes {
    pub fn poisoned(len: usize) -> Outcome<Rc<Self>> {
        ensure(len > 0, CUresult::ERROR_INVALID_VALUE)?;
        let layout = Layout::from_size_align(len, 256).ok().filter(|_| len <= CAPACITY);
        let layout = layout.ok_or(CUresult::ERROR_OUT_OF_MEMORY)?;
        // SAFETY: the layout is not empty, and a pointer that is not null leads to `len` bytes.
        unsafe {
            let start = alloc(layout);
            ensure(!start.is_null(), CUresult::ERROR_OUT_OF_MEMORY)?;
            start.write_bytes(POISON, len);
            Ok(Rc::new(Self { start, layout, device: Cell::new(None) }))
        }
    }

    pub fn len(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.start, self.layout) }
    }
}

impl Sim {
    /// Makes memory reachable by its address.
    pub fn expose(&mut self, bytes: Rc<Bytes>) -> u64 {
        let address = bytes.start as u64;
        self.allocations.insert(address, bytes);
        address
    }

    /// A range of device or pinned memory.
    pub fn range(&self, address: u64, len: usize) -> Outcome<*mut u8> {
        self.stale_addresses.crash_on(address);
        let (start, allocation) = self
            .allocations
            .range(..=address)
            .next_back()
            .ok_or(CUresult::ERROR_ILLEGAL_ADDRESS)?;
        let fits = ((address - start) as usize)
            .checked_add(len)
            .is_some_and(|end| end <= allocation.len());
        ensure(fits, CUresult::ERROR_ILLEGAL_ADDRESS).map(|()| address as *mut u8)
    }

    /// Queues a copy. One that touches `pageable` host memory finishes at once, as in CUDA.
    pub fn queue_copy(
        &mut self,
        stream: Handle,
        pageable: bool,
        copy: impl Fn(&mut Sim) -> Outcome + 'static,
    ) -> Outcome {
        if !pageable {
            return self.queue(stream, move |sim, _| copy(sim)).map(drop);
        }
        let stream = self.live_stream(stream)?;
        self.finish(stream);
        self.healthy().and_then(|()| copy(self))
    }

    /// # Safety
    /// An end that is not ours is `len` bytes of the caller's.
    unsafe fn copy(
        &mut self,
        to: u64,
        from: u64,
        len: usize,
        stream: Handle,
        host: Option<u64>,
    ) -> Outcome {
        if len == 0 {
            return Ok(());
        }
        let pageable = host.filter(|&host| self.range(host, len).is_err());
        let check = move |sim: &Sim| {
            [to, from]
                .into_iter()
                .filter(|&end| Some(end) != pageable)
                .try_for_each(|end| sim.range(end, len).map(drop))
        };
        check(self).or(Err(CUresult::ERROR_INVALID_VALUE))?;
        self.queue_copy(stream, pageable.is_some(), move |sim| {
            // SAFETY: the caller's promise, and the check.
            check(sim).map(|()| unsafe { (to as *mut u8).copy_from(from as _, len) })
        })
    }

    fn free(&mut self, address: u64) -> Outcome {
        self.stale_addresses.crash_on(address);
        self.disturb_captures()?;
        self.wait_before_freeing();
        self.allocations.remove(&address).map(drop).ok_or(CUresult::ERROR_INVALID_VALUE)
    }
}

driver! { sim;
    Context fn cuMemAlloc_v2(address: *mut u64, len: usize) {
        ensure(!sim.settings.memory_is_full, CUresult::ERROR_OUT_OF_MEMORY)?;
        sim.disturb_captures()?;
        let bytes = Bytes::poisoned(len)?;
        bytes.device.set(Some(sim.context()?.device));
        *address = sim.expose(bytes);
        Ok(())
    }
    Context fn cuMemHostAlloc(address: *mut u64, len: usize, _flags: u32) {
        sim.disturb_captures()?;
        Bytes::poisoned(len).map(|bytes| *address = sim.expose(bytes))
    }
    Release fn cuMemFree_v2(address: u64) {
        sim.free(address)
    }
    Release fn cuMemFreeHost(address: u64) {
        sim.free(address)
    }
    Context fn cuPointerGetAttribute(ordinal: *mut i32, attribute: u32, address: u64) {
        ensure(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL as u32, CUresult::ERROR_NOT_SUPPORTED)?;
        sim.range(address, 1).or(Err(CUresult::ERROR_INVALID_VALUE))?;
        let owner = sim.allocations.range(..=address).next_back().and_then(|it| it.1.device.get());
        *ordinal = owner.unwrap_or(sim.context()?.device);
        Ok(())
    }
    Context fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) {
        let used: usize = sim.allocations.values().map(|it| it.len()).sum();
        (*free, *total) = (CAPACITY.saturating_sub(used), CAPACITY);
        Ok(())
    }
    Context fn cuMemsetD8Async(address: u64, value: u8, len: usize, stream: Handle) {
        sim.range(address, len).or(Err(CUresult::ERROR_INVALID_VALUE))?;
        sim.queue_copy(stream, false, move |sim| sim.range(address, len).map(|start| start.write_bytes(value, len)))
    }
    Context fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, len: usize, stream: Handle) {
        sim.copy(to, from, len, stream, Some(from))
    }
    Context fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, len: usize, stream: Handle) {
        sim.copy(to, from, len, stream, Some(to))
    }
    Context fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, stream: Handle) {
        sim.copy(to, from, len, stream, None)
    }
}
