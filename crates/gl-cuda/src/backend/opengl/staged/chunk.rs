//! Cuts an object into chunks, and has CUDA or GL copy one to the host or from it.

use crate::{
    cuda::{CopyEnd, Stream, copy_box, copy_bytes},
    gl::{Gl, GlObject, Pixels},
    storage::Storage,
    types::{BufferShape, Format, GlName, ImageShape, Result, Shape, Slab, Transfer},
};

/// The most bytes in a chunk. It also holds the longest row: 131,072 texels of 16 bytes.
pub(super) const CHUNK_BYTES: usize = 2 << 20;

#[derive(Clone, Copy)]
enum Part {
    Bytes { gl_offset: usize, cuda_address: u64, len: usize },
    Texels(Slab),
}

#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    object: GlObject,
    storage: &'a Storage,
    part: Part,
}

impl<'a> Chunk<'a> {
    /// `storage` is Staged or Shared.
    pub fn all(object: GlObject, storage: &'a Storage) -> impl Iterator<Item = Self> + Clone {
        let (buffer, image) = match &storage.shape {
            Shape::Buffer(buffer) => (*buffer, None),
            Shape::Image(image) => (BufferShape::whole(0), Some(image)),
        };
        let address = storage.fixed_address().unwrap_or_default();
        let ranges = (0..buffer.bytes).step_by(CHUNK_BYTES).map(move |start| Part::Bytes {
            gl_offset: buffer.offset + start,
            cuda_address: address + start as u64,
            len: CHUNK_BYTES.min(buffer.bytes - start),
        });
        let slabs = image.into_iter().flat_map(|image| Slab::split(image, CHUNK_BYTES));
        ranges.chain(slabs.map(Part::Texels)).map(move |part| Self { object, storage, part })
    }

    fn image(&self) -> &'a ImageShape {
        self.storage.shape.image()
    }

    pub fn bytes(&self) -> usize {
        match self.part {
            Part::Bytes { len, .. } => len,
            Part::Texels(slab) => slab.bytes(self.image().format),
        }
    }

    /// Queues CUDA's copy of the chunk to `host`, or from it.
    ///
    /// # Safety
    /// `host` leads to `self.bytes()` bytes, and they and the object last until the copy has run.
    pub unsafe fn cuda_copy(
        &self,
        host: *mut u8,
        transfer: Transfer,
        stream: Stream,
    ) -> Result<()> {
        let host = CopyEnd::host(host);
        // SAFETY: the caller's promise; a chunk lies within its object.
        unsafe {
            match self.part {
                Part::Bytes { cuda_address, len, .. } => {
                    let (from, to) = transfer.order(CopyEnd::device(cuda_address), host);
                    copy_bytes(from, to, len, stream)
                }
                Part::Texels(Slab { level, origin, size }) => {
                    let texel = self.storage.texel(stream.context, level, origin)?;
                    let (from, to) = transfer.order(texel, host);
                    copy_box(from, to, size, self.image().format.texel_bytes(), stream)
                }
            }
        }
    }

    /// Has GL copy the chunk to `host`, or from it.
    pub fn gl_copy(&self, gl: &Gl, host: &mut [u8], transfer: Transfer) -> Result<()> {
        let name = self.object.name();
        match (self.part, transfer) {
            (Part::Bytes { gl_offset, .. }, Transfer::Read) => gl.read_bytes(name, gl_offset, host),
            (Part::Bytes { gl_offset, .. }, Transfer::Write) => {
                gl.write_bytes(name, gl_offset, host)
            }
            (Part::Texels(slab), _) => {
                gl.copy_slab(self.object, self.image(), slab, Pixels::Host(host), transfer)
            }
        }
    }

    pub fn can_go_by_buffer(&self, gl: &Gl) -> bool {
        // 24-bit depths are converted on the host.
        let is_plain = |format: Format| gl.can_pack(format) && !format.is_24_bit();
        matches!(self.part, Part::Bytes { .. }) || is_plain(self.image().format)
    }

    /// Queues GL's copy of the chunk to the start of `buffer`, or from there.
    pub fn gl_copy_by_buffer(&self, gl: &Gl, buffer: GlName, transfer: Transfer) -> Result<()> {
        match self.part {
            Part::Bytes { gl_offset, len, .. } => {
                let (from, to) = transfer.order((self.object.name(), gl_offset), (buffer, 0));
                gl.copy_between([from, to], len);
                Ok(())
            }
            Part::Texels(slab) => {
                gl.copy_slab(self.object, self.image(), slab, Pixels::Buffer(buffer, 0), transfer)
            }
        }
    }
}
