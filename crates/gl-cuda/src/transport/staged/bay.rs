//! Host memory through which one piece passes at a time.
//!
//! One of the two drivers reaches it by DMA, and the other copies with the CPU. CUDA could pin GL's
//! mapped memory too, but GL may unmap that with its context. CUDA would then go on using the old
//! pages for whatever the program next has at that address.

use super::piece::{PIECE, Piece};
use crate::{
    Result,
    cuda::{Event, PinnedMemory, Stream},
    deadline::Deadline,
    gl::{Fence, GlObject, Owned},
    transport::OpenGl,
};
use std::cell::Cell;

enum Memory {
    Cuda(PinnedMemory),
    Gl { buffer: Owned<GlObject>, address: *mut u8 },
}

pub(super) struct Bay {
    memory: Memory,
    /// Follows CUDA's last copy from or to it.
    cuda_copied: Event,
    /// Follows GL's, if that was only queued.
    gl_copied: Cell<Option<Fence>>,
}

impl Bay {
    pub fn new(graphics: &OpenGl, in_gl: bool) -> Result<Self> {
        let memory = match in_gl {
            true => graphics
                .gl
                .mapped_buffer(PIECE)
                .map(|(buffer, address)| Memory::Gl { buffer, address })?,
            false => Memory::Cuda(PinnedMemory::zeroed(&graphics.cuda, PIECE)?),
        };
        Ok(Self { memory, cuda_copied: Event::new(&graphics.cuda)?, gl_copied: Cell::default() })
    }

    /// Waits until GL has left the memory, which has room for `piece`.
    fn reach(&self, graphics: &OpenGl, piece: Piece) -> Result<*mut u8> {
        assert!(piece.bytes() <= PIECE, "CUDA's limits keep a row within a piece");
        if let Some(fence) = self.gl_copied.take()
            && let Err(error) = graphics.wait_for(&fence, Deadline::NEVER)
        {
            self.gl_copied.set(Some(fence));
            return Err(error);
        }
        Ok(match &self.memory {
            Memory::Cuda(pinned) => pinned.as_ptr(),
            Memory::Gl { address, .. } => *address,
        })
    }

    pub fn gl_copy(&self, graphics: &OpenGl, piece: Piece, to_bay: bool) -> Result<()> {
        self.cuda_copied.synchronize()?;
        if let Memory::Gl { buffer, .. } = &self.memory
            && piece.can_go_by_buffer(&graphics.gl)
        {
            let queued = piece.gl_copy_by_buffer(&graphics.gl, buffer.raw.name(), to_bay);
            self.gl_copied.set(Some(graphics.gl.fence()?));
            return queued;
        }
        // SAFETY: the memory is initialised, both drivers have left it, and nothing else refers to it.
        let host =
            unsafe { std::slice::from_raw_parts_mut(self.reach(graphics, piece)?, piece.bytes()) };
        piece.gl_copy(&graphics.gl, host, to_bay)
    }

    /// # Safety
    /// The caller waits for `stream` before the bay or the piece's object can go.
    pub unsafe fn cuda_copy(
        &self,
        graphics: &OpenGl,
        piece: Piece,
        to_bay: bool,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: the piece fits, and the caller's promise.
        unsafe { piece.cuda_copy(self.reach(graphics, piece)?, to_bay, stream) }?;
        self.cuda_copied.record(stream)
    }
}
