//! The Staged transport: copies through host memory, a chunk at a time, so that one driver works
//! on a chunk while the other moves the next.

mod buffer;
mod chunk;

pub(super) use buffer::StagingBuffer;
pub(super) use chunk::Chunk;

use super::OpenGl;
use crate::{
    gl::GlObject,
    storage::Storage,
    types::{Result, Toward, Transfer},
};

/// Enough for a 4K frame to move in one go, without CUDA and GL taking turns on the GPU.
const MOST_BUFFERS: usize = 32;

impl OpenGl {
    /// Copies objects that CUDA has no work queued on, and waits until CUDA's part is done.
    pub(crate) fn stage<'a>(
        &self,
        objects: impl Iterator<Item = (GlObject, &'a Storage)> + Clone,
        toward: Toward,
    ) -> Result<()> {
        let chunks = objects.flat_map(|(object, storage)| Chunk::all(object, storage));
        let wanted = chunks.clone().take(MOST_BUFFERS).count();
        if wanted == 0 {
            return Ok(());
        }
        // NVIDIA's GL is several times slower with the host's memory than with a buffer of its own.
        let is_nvidias = self.drawing.is_ok() && self.gl.can_keep_buffers_mapped();
        let mut buffers = self.staging_buffers.borrow_mut();
        while buffers.len() < wanted {
            let buffer = if is_nvidias {
                StagingBuffer::in_gl(self)?
            } else {
                StagingBuffer::in_cuda(self)?
            };
            buffers.push(buffer);
        }
        self.gl.barrier();

        let stream = self.stream.get();
        // The side that the contents come from reads its chunk, and the other writes it.
        let copy = |(chunk, buffer): (Chunk, &StagingBuffer), transfer| match (toward, transfer) {
            (Toward::Cuda, Transfer::Read) | (Toward::Graphics, Transfer::Write) => {
                buffer.gl_copy(&self.gl, chunk, transfer)
            }
            // SAFETY: the stream is waited for below.
            _ => unsafe { buffer.cuda_copy(chunk, transfer, stream) },
        };
        // A driver that fills the buffers by DMA can be given all of them at once.
        let fills_by_dma = is_nvidias == (toward == Toward::Cuda);
        let ahead = if fills_by_dma { wanted } else { 1 };
        let copied = pipeline(chunks.zip(buffers[..wanted].iter().cycle()), ahead, copy);
        copied.and(stream.synchronize())
    }
}

/// Reads each item and then writes it, with the reads `ahead` items before the writes.
fn pipeline<T>(
    items: impl Iterator<Item = T> + Clone,
    ahead: usize,
    copy: impl Fn(T, Transfer) -> Result<()>,
) -> Result<()> {
    let mut unread = items.clone();
    for item in unread.by_ref().take(ahead) {
        copy(item, Transfer::Read)?;
    }
    for item in items {
        copy(item, Transfer::Write)?;
        if let Some(next) = unread.next() {
            copy(next, Transfer::Read)?;
        }
    }
    Ok(())
}
