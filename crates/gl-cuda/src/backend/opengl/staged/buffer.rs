//! Host memory through which one chunk passes at a time.
//!
//! One of the two drivers reaches it by DMA, and the other copies with the CPU. CUDA could pin GL's
//! mapped memory too, but GL may unmap that with its context. CUDA would then go on using the old
//! pages for whatever the program next has at that address.

use super::{Chunk, chunk::CHUNK_BYTES};
use crate::{
    backend::opengl::OpenGl,
    cuda::{Event, PinnedMemory, Stream},
    gl::{Fence, Gl, GlObject, Owned},
    types::{Deadline, Result, Transfer},
};
use std::{cell::RefCell, rc::Rc};

enum HostMemory {
    Cuda(PinnedMemory),
    Gl { buffer: Owned<GlObject>, address: *mut u8 },
}

pub(crate) struct StagingBuffer {
    memory: HostMemory,
    /// Follows CUDA's last copy from or to it.
    cuda_copied: Event,
    /// Follows GL's, if that was only queued.
    gl_copied: RefCell<Option<Fence>>,
}

impl StagingBuffer {
    pub(super) fn in_gl(backend: &OpenGl) -> Result<Self> {
        let (buffer, address) = backend.gl.mapped_buffer(CHUNK_BYTES)?;
        Self::new(backend, HostMemory::Gl { buffer, address })
    }

    pub(super) fn in_cuda(backend: &OpenGl) -> Result<Self> {
        Self::new(backend, HostMemory::Cuda(PinnedMemory::zeroed(&backend.cuda, CHUNK_BYTES)?))
    }

    fn new(backend: &OpenGl, memory: HostMemory) -> Result<Self> {
        Ok(Self { memory, cuda_copied: Event::new(&backend.cuda)?, gl_copied: RefCell::default() })
    }

    /// Waits until GL has left the memory, which has room for `chunk`.
    fn address_for(&self, chunk: Chunk) -> Result<*mut u8> {
        assert!(chunk.bytes() <= CHUNK_BYTES, "CUDA's limits keep a row within a chunk");
        if let Some(fence) = &*self.gl_copied.borrow() {
            fence.wait(Deadline::NEVER)?;
        }
        self.gl_copied.take();
        Ok(match &self.memory {
            HostMemory::Cuda(pinned) => pinned.as_ptr(),
            HostMemory::Gl { address, .. } => *address,
        })
    }

    pub(super) fn gl_copy(&self, gl: &Rc<Gl>, chunk: Chunk, transfer: Transfer) -> Result<()> {
        self.cuda_copied.synchronize()?;
        if let HostMemory::Gl { buffer, .. } = &self.memory
            && chunk.can_go_by_buffer(gl)
        {
            let queued = chunk.gl_copy_by_buffer(gl, buffer.raw.name(), transfer);
            self.gl_copied.replace(Some(gl.fence()?));
            return queued;
        }
        // SAFETY: the memory is initialised, both drivers have left it, and nothing else refers to it.
        let host =
            unsafe { std::slice::from_raw_parts_mut(self.address_for(chunk)?, chunk.bytes()) };
        chunk.gl_copy(gl, host, transfer)
    }

    /// # Safety
    /// The caller waits for `stream` before this buffer or the chunk's object can go.
    pub(super) unsafe fn cuda_copy(
        &self,
        chunk: Chunk,
        transfer: Transfer,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: the chunk fits, and the caller's promise.
        unsafe { chunk.cuda_copy(self.address_for(chunk)?, transfer, stream) }?;
        self.cuda_copied.record(stream)
    }
}
