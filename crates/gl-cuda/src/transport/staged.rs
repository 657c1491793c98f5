//! The Staged transport: copies through pinned memory, a piece at a time, so that GL works on
//! one piece while CUDA moves the next.

use super::{OpenGl, Transport};
use crate::{
    Result,
    cuda::{self, Event, PinnedMemory, Place, Stream},
    gl::GlObject,
    registry::Batch,
    shape::{Shape, Slab},
    side::{CudaSide, Member, Mode},
};
use std::{cell::RefCell, sync::Arc};

/// The size of a bay, which also holds the longest row: 131,072 texels of 16 bytes.
const PIECE: usize = 2 << 20;
/// Enough for CUDA to move a 4K frame in one go, without taking turns with GL on the GPU.
const MOST_BAYS: usize = 32;

/// Bays of pinned memory, made as they are needed. They are idle between calls.
#[derive(Default)]
pub(super) struct Staged(RefCell<Vec<Bay>>);

struct Bay {
    memory: PinnedMemory,
    /// Follows CUDA's last copy from or to it.
    copied: Event,
}

#[derive(Clone, Copy)]
enum Part {
    Bytes { start: usize, len: usize },
    Texels(Slab),
}

/// A part of an object that fits a bay.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    object: GlObject,
    member: &'a Member,
    part: Part,
}

impl<'a> Piece<'a> {
    pub fn all(object: GlObject, member: &'a Member) -> impl Iterator<Item = Self> + Clone {
        let (bytes, image) = match &member.side.shape {
            Shape::Buffer(buffer) => (buffer.bytes, None),
            Shape::Image(image) => (0, Some(image)),
        };
        let ranges = (0..bytes)
            .step_by(PIECE)
            .map(move |start| Part::Bytes { start, len: PIECE.min(bytes - start) });
        let slabs = image.into_iter().flat_map(|image| Slab::split(image, PIECE)).map(Part::Texels);
        ranges.chain(slabs).map(move |part| Self { object, member, part })
    }

    pub fn bytes(&self) -> usize {
        match self.part {
            Part::Bytes { len, .. } => len,
            Part::Texels(slab) => slab.bytes(self.member.side.shape.image().format),
        }
    }

    /// Queues CUDA's copy of the piece to `host`, or from it.
    ///
    /// # Safety
    /// `host` leads to `self.bytes()` bytes, and they and the object last until the copy has run.
    pub unsafe fn cuda_copy(&self, host: *mut u8, to_host: bool, stream: Stream) -> Result<()> {
        let ends = |device| {
            if to_host { (device, Place::host(host)) } else { (Place::host(host), device) }
        };
        let side = &self.member.side;
        // SAFETY: the caller's promise; a piece lies within its object.
        unsafe {
            match self.part {
                Part::Bytes { start, len } => {
                    let (from, to) = ends(Place::device(self.member.address + start as u64));
                    cuda::copy_bytes(from, to, len, stream)
                }
                Part::Texels(Slab { level, row, layer, size }) => {
                    let (from, to) = ends(side.place(stream.context, level, [0, row, layer])?);
                    cuda::copy_box(from, to, size, side.shape.image().format.texel_bytes(), stream)
                }
            }
        }
    }

    /// Has GL copy the piece to `host`, or from it.
    pub fn gl_copy(&self, graphics: &OpenGl, host: &mut [u8], to_host: bool) -> Result<()> {
        let (gl, object, shape) = (&graphics.gl, self.object, &self.member.side.shape);
        let offset = if let Shape::Buffer(buffer) = shape { buffer.offset } else { 0 };
        match (self.part, to_host) {
            (Part::Bytes { start, .. }, true) => gl.read_bytes(object.name(), offset + start, host),
            (Part::Bytes { start, .. }, false) => {
                gl.write_bytes(object.name(), offset + start, host)
            }
            (Part::Texels(slab), true) => gl.read_slab(object, shape.image(), slab, host),
            // NVIDIA's GL is slow to upload a part of a level from the host. Mesa's would copy twice.
            (Part::Texels(slab), false)
                if graphics.policy.drawing.is_ok() && gl.can_pack_whole(shape.image()) =>
            {
                gl.stream_slab(object, shape.image(), slab, host)
            }
            (Part::Texels(slab), false) => gl.write_slab(object, shape.image(), slab, host),
        }
    }
}

impl Bay {
    fn gl_copy(&self, graphics: &OpenGl, piece: Piece, to_host: bool) -> Result<()> {
        self.copied.synchronize()?;
        assert!(piece.bytes() <= self.memory.bytes, "CUDA's limits keep a row within a bay");
        // SAFETY: the memory is initialised, CUDA has finished with it, and nothing else refers to it.
        let host = unsafe { std::slice::from_raw_parts_mut(self.memory.as_ptr(), piece.bytes()) };
        piece.gl_copy(graphics, host, to_host)
    }

    fn cuda_copy(&self, piece: Piece, to_host: bool, stream: Stream) -> Result<()> {
        assert!(piece.bytes() <= self.memory.bytes, "CUDA's limits keep a row within a bay");
        // SAFETY: it fits, and `with_bays` waits for the stream before anything can be freed.
        unsafe { piece.cuda_copy(self.memory.as_ptr(), to_host, stream) }?;
        self.copied.record(stream)
    }
}

impl OpenGl {
    /// The CUDA side of a Staged object.
    pub(super) fn plain(&self, shape: &Shape, gather: bool) -> Result<Arc<CudaSide>> {
        CudaSide::plain(&self.cuda, *shape, gather, self.stream.get())
    }

    /// Copies the Staged objects whose contents CUDA will look at.
    pub(crate) fn stage_to_cuda(&self, batch: &Batch<Self>, stream: Stream) -> Result<()> {
        let pieces = pieces(batch, Mode::Discard);
        self.with_bays(pieces.clone(), stream, |bays| {
            pieces.zip(bays.iter().cycle()).try_for_each(|(piece, bay)| {
                bay.gl_copy(self, piece, true).and_then(|()| bay.cuda_copy(piece, false, stream))
            })
        })
    }

    /// Copies the Staged objects that CUDA may have written.
    pub(crate) fn stage_to_gl(&self, batch: &Batch<Self>, stream: Stream) -> Result<()> {
        let only_read = |member: &Member| {
            member.side.transport == Transport::Staged && member.mode == Mode::Read
        };
        if batch.members.list.iter().any(only_read) {
            // The next hand-over may be on another stream, and must not overwrite what is being read.
            stream.synchronize()?;
        }
        let pieces = pieces(batch, Mode::Read);
        self.with_bays(pieces.clone(), stream, |bays| {
            let mut arrived = pieces.zip(bays.iter().cycle());
            let mut requests =
                arrived.clone().map(|(piece, bay)| bay.cuda_copy(piece, true, stream));
            requests.by_ref().take(bays.len()).collect::<Result<()>>()?;
            arrived.try_for_each(|(piece, bay)| {
                bay.gl_copy(self, piece, false).and_then(|()| requests.next().unwrap_or(Ok(())))
            })
        })
    }

    fn with_bays<'a>(
        &self,
        pieces: impl Iterator<Item = Piece<'a>>,
        stream: Stream,
        copy: impl FnOnce(&[Bay]) -> Result<()>,
    ) -> Result<()> {
        let (wanted, mut bays) = (pieces.take(MOST_BAYS).count(), self.staged.0.borrow_mut());
        if wanted == 0 {
            return Ok(());
        }
        while bays.len() < wanted {
            bays.push(Bay {
                memory: PinnedMemory::zeroed(&self.cuda, PIECE)?,
                copied: Event::new(&self.cuda)?,
            });
        }
        self.gl.barrier();
        copy(&bays[..wanted]).and(stream.synchronize())
    }
}

fn pieces(batch: &Batch<OpenGl>, skip: Mode) -> impl Iterator<Item = Piece<'_>> + Clone {
    let staged = batch
        .iter()
        .filter(move |(_, it)| it.side.transport == Transport::Staged && it.mode != skip);
    staged.flat_map(|(object, member)| Piece::all(object.native.object, member))
}
