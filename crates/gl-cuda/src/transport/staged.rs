//! The Staged transport: copies through pinned memory, a piece at a time, so that GL works on
//! one piece while CUDA moves the next.

use super::{OpenGl, Transport};
use crate::{
    Result,
    cuda::{self, Event, PinnedMemory, Place, Stream},
    gl::{GlObject, Slab},
    registry::Batch,
    shape::Shape,
    side::{CudaSide, Member, Mode},
};
use std::{cell::OnceCell, sync::Arc};

/// Small enough to stay in the processor's cache, and large enough to hide a copy's start-up.
const PIECE: usize = 1 << 20;
/// Room for a piece, or for the longest row: 131,072 texels of 16 bytes.
const ROOM: usize = 2 << 20;

/// Two bays of pinned memory, made at the first use. They are idle between calls.
#[derive(Default)]
pub(super) struct Staged(OnceCell<[Bay; 2]>);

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
    pub fn all(object: GlObject, member: &'a Member) -> impl Iterator<Item = Self> {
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
        // SAFETY: it fits, and `OpenGl::stage` waits for the stream before anything can be freed.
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
        self.stage(batch, Mode::Discard, stream, |pieces, bays| {
            for (piece, bay) in pieces.zip(bays.iter().cycle()) {
                bay.gl_copy(self, piece, true)?;
                bay.cuda_copy(piece, false, stream)?;
            }
            Ok(())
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
        self.stage(batch, Mode::Read, stream, |pieces, bays| {
            let mut arriving: Option<(Piece, &Bay)> = None;
            for (piece, bay) in pieces.zip(bays.iter().cycle()) {
                bay.cuda_copy(piece, true, stream)?;
                if let Some((piece, bay)) = arriving.replace((piece, bay)) {
                    bay.gl_copy(self, piece, false)?;
                }
            }
            arriving.map_or(Ok(()), |(piece, bay)| bay.gl_copy(self, piece, false))
        })
    }

    fn stage<'a>(
        &'a self,
        batch: &'a Batch<Self>,
        skip: Mode,
        stream: Stream,
        copy: impl FnOnce(&mut dyn Iterator<Item = Piece<'a>>, &'a [Bay; 2]) -> Result<()>,
    ) -> Result<()> {
        let mut pieces = batch
            .iter()
            .filter(|(_, member)| member.side.transport == Transport::Staged && member.mode != skip)
            .flat_map(|(object, member)| Piece::all(object.native.object, member))
            .peekable();
        if pieces.peek().is_none() {
            return Ok(());
        }
        let bay = || {
            Ok::<_, crate::Error>(Bay {
                memory: PinnedMemory::zeroed(&self.cuda, ROOM)?,
                copied: Event::new(&self.cuda)?,
            })
        };
        let bays = match self.staged.0.get() {
            Some(bays) => bays,
            None => {
                let bays = [bay()?, bay()?];
                self.staged.0.get_or_init(|| bays)
            }
        };
        self.gl.barrier();
        let copied = copy(&mut pieces, bays);
        copied.and(stream.synchronize())
    }
}
