//! Cuts an object into pieces, and has CUDA or GL copy one to the host or from it.

use crate::{
    Result,
    cuda::{self, Place, Stream},
    gl::{Gl, GlName, GlObject, Pixels},
    shape::{BufferShape, Shape, Slab},
    side::Member,
};

/// The most bytes in a piece. It also holds the longest row: 131,072 texels of 16 bytes.
pub(super) const PIECE: usize = 2 << 20;

#[derive(Clone, Copy)]
enum Part {
    Bytes { start: usize, len: usize },
    Texels(Slab),
}

#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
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
    pub fn gl_copy(&self, gl: &Gl, host: &mut [u8], to_host: bool) -> Result<()> {
        let (object, shape) = (self.object, &self.member.side.shape);
        match (self.part, to_host) {
            (Part::Bytes { start, .. }, true) => {
                gl.read_bytes(object.name(), self.offset() + start, host)
            }
            (Part::Bytes { start, .. }, false) => {
                gl.write_bytes(object.name(), self.offset() + start, host)
            }
            (Part::Texels(slab), _) => {
                gl.copy_slab(object, shape.image(), slab, Pixels::Host(host), to_host)
            }
        }
    }

    pub fn can_go_by_buffer(&self, gl: &Gl) -> bool {
        match &self.member.side.shape {
            Shape::Buffer(_) => true,
            Shape::Image(image) => gl.can_pack(image.format),
        }
    }

    /// Queues GL's copy of the piece to the start of `buffer`, or from there.
    pub fn gl_copy_by_buffer(&self, gl: &Gl, buffer: GlName, to_buffer: bool) -> Result<()> {
        match self.part {
            Part::Bytes { start, len } => {
                let range =
                    BufferShape { offset: self.offset() + start, ..BufferShape::whole(len) };
                gl.copy_range(self.object.name(), &range, buffer, to_buffer);
                Ok(())
            }
            Part::Texels(slab) => {
                let (image, pixels) = (self.member.side.shape.image(), Pixels::Buffer(buffer, 0));
                gl.copy_slab(self.object, image, slab, pixels, to_buffer)
            }
        }
    }

    /// Where CUDA's part of a buffer starts in GL's.
    fn offset(&self) -> usize {
        if let Shape::Buffer(buffer) = self.member.side.shape { buffer.offset } else { 0 }
    }
}
