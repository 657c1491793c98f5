//! CUDA's external memory and semaphores.

use super::OsHandle;
use crate::{
    array::{Layout, Pyramid},
    state::{Handle, Outcome, Sim, ensure},
};
use cudarc::driver::sys;
use gl_cuda_sys::CUresult;

impl Sim {
    /// # Safety
    /// `handle` is either descriptor's union, which starts with a file descriptor or an NT handle.
    unsafe fn import_to_cuda<T>(&mut self, handle: *const T) -> Outcome<Handle> {
        // SAFETY: the caller's promise.
        let payload = unsafe { self.shared.import(*handle.cast::<OsHandle>()) }?;
        let import = self.shared.payloads.add(payload);
        self.shared.cuda_imports.insert(import);
        Ok(import)
    }
}

driver! { sim;
    Context fn cuImportExternalMemory(out: *mut Handle, descriptor: *const sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC) {
        sim.import_to_cuda(&raw const (*descriptor).handle).map(|memory| *out = memory)
    }
    Context fn cuImportExternalSemaphore(out: *mut Handle, descriptor: *const sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC) {
        sim.import_to_cuda(&raw const (*descriptor).handle).map(|semaphore| *out = semaphore)
    }
    Release fn cuDestroyExternalMemory(memory: Handle) {
        sim.shared.release(memory)
    }
    Release fn cuDestroyExternalSemaphore(semaphore: Handle) {
        sim.wait_before_freeing();
        sim.shared.release(semaphore)
    }
    Context fn cuExternalMemoryGetMappedBuffer(address: *mut u64, memory: Handle, range: *const sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC) {
        let bytes = sim.shared.memory(memory)?;
        ensure((*range).offset == 0 && (*range).size as usize <= bytes.len(), CUresult::ERROR_INVALID_VALUE)?;
        *address = sim.expose(bytes);
        Ok(())
    }
    Context fn cuExternalMemoryGetMappedMipmappedArray(out: *mut Handle, memory: Handle, image: *const sys::CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC) {
        let memory = sim.shared.memory(memory)?;
        let offset = (*image).offset as usize;
        let layout = Layout { descriptor: (*image).arrayDesc, levels: (*image).numLevels as usize };
        ensure(offset + layout.bytes() <= memory.len(), CUresult::ERROR_INVALID_VALUE)?;
        *out = sim.pyramids.add(Pyramid { layout, memory, offset });
        Ok(())
    }
    Context fn cuSignalExternalSemaphoresAsync(semaphore: *const Handle, _parameters: usize, count: u32, stream: Handle) {
        ensure(count == 1, CUresult::ERROR_NOT_SUPPORTED)?;
        sim.live_stream(stream)?;
        let mark = sim.queue(stream, |_, _| Ok(()))?;
        sim.shared.signal(*semaphore, Some(mark))
    }
    Context fn cuWaitExternalSemaphoresAsync(semaphore: *const Handle, _parameters: usize, count: u32, stream: Handle) {
        ensure(count == 1, CUresult::ERROR_NOT_SUPPORTED)?;
        let id = sim.live_stream(stream)?;
        sim.streams.get(id)?.stuck |= sim.settings.lose_signals;
        let mark = sim.shared.wait(*semaphore)?;
        sim.queue_wait(stream, mark)
    }
}
