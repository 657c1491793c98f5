//! Trusts Shared for a kind of object only after it has carried a pattern both ways. The drivers
//! import some formats with no error, and then read them wrong. The pattern goes round twice, which
//! also shows whether GL has let go of its copy on the host.

use super::SharedTransport;
use crate::{
    backend::opengl::availability::Verdict,
    backend::opengl::staged::Chunk,
    backend::opengl::{GlSemaphores, OpenGl, Recipe, Rotation},
    cuda::{Event, Stream},
    gl::Barriers,
    types::{
        BufferShape, Deadline, Error, Extent, Format, ImageShape, Result, Shape, Target, Transfer,
        Transport,
    },
};
use std::{cell::RefCell, collections::HashMap, mem::DropGuard, sync::Arc, time::Duration};

/// Long enough for a busy GPU, and short enough to fall back before anyone gives up.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(PartialEq, Eq, Hash)]
struct ImageKind {
    target: Target,
    format: Format,
    has_levels: bool,
    gather: bool,
}

#[derive(Default)]
pub(super) struct Proofs {
    buffers: Verdict<()>,
    images: RefCell<HashMap<ImageKind, Verdict<()>>>,
}

impl SharedTransport {
    /// This proves the semaphores too.
    pub fn prove_buffers(&self, backend: &OpenGl) -> Result<()> {
        let sample = Shape::Buffer(BufferShape::whole(67 * 35));
        self.proofs.buffers.get_or_try(|| self.carry(backend, &sample, &Recipe::default())).copied()
    }

    pub(super) fn prove_images(
        &self,
        backend: &OpenGl,
        like: &ImageShape,
        gather: bool,
    ) -> Result<()> {
        let has_levels = like.level_count > 1;
        let kind = ImageKind { target: like.target, format: like.format, has_levels, gather };
        let size = Extent::from(match like.target {
            Target::Cube => [67, 67, 6],
            Target::Tex3d | Target::Tex2dArray => [67, 35, 5],
            Target::Tex2d | Target::Rectangle => [67, 35, 1],
            Target::Tex1d => [67, 1, 1],
        });
        let mut sample = ImageShape { size, ..*like };
        sample.level_count = if has_levels { sample.full_chain() } else { 1 };
        let carry = || self.carry(backend, &Shape::Image(sample), &Recipe::with_gather(gather));
        self.proofs.images.borrow_mut().entry(kind).or_default().get_or_try(carry).copied()
    }

    fn carry(&self, backend: &OpenGl, shape: &Shape, recipe: &Recipe) -> Result<()> {
        let gl = &backend.gl;
        let stream = backend.stream.get();
        let sample = self.create_unproven(backend, shape, recipe)?;
        let chunks = Chunk::all(sample.owner.raw, &sample.storage);
        let mut barriers = Barriers::default();
        barriers.add_written(sample.owner.raw, shape);
        let done = Arc::new(Event::new(&backend.cuda)?);
        let (mut gl_semaphores, cuda_semaphores) = GlSemaphores::new(backend, Rotation::One, done)?;
        // Whatever fails, CUDA must have finished with the sample and the semaphores.
        let mut cuda_semaphores = DropGuard::new(cuda_semaphores, |mut semaphores| {
            backend.cuda.release(|| semaphores.reset(stream).and(stream.synchronize()));
        });
        // GL may be waiting for a slow kernel of the user's, which must not count as a time-out.
        gl.wait_until_idle()?;

        for round in 0..2 {
            let seeded = || chunks.clone().zip(round << 32..);
            for (chunk, seed) in seeded() {
                let mut sent = pattern(chunk.bytes(), seed);
                gl.checked("writing a test pattern", || {
                    chunk.gl_copy(gl, &mut sent, Transfer::Write)
                })?;
            }
            gl_semaphores.signal(&mut cuda_semaphores, &barriers);
            cuda_semaphores.wait(stream)?;
            if !Deadline::after(Some(PATIENCE)).poll(|| stream.is_idle())? {
                return Err(time_out(&gl_semaphores));
            }
            for (chunk, seed) in seeded() {
                compare(shape, &exchange(chunk, pattern(chunk.bytes(), !seed), stream)?, seed)?;
            }
            cuda_semaphores.signal(stream)?;
            gl_semaphores.wait(&mut cuda_semaphores, &barriers)?;
            if !gl.fence()?.wait(Deadline::after(Some(PATIENCE)))? {
                return Err(time_out(&gl_semaphores));
            }
            for (chunk, seed) in seeded() {
                let mut seen = vec![0; chunk.bytes()];
                match gl.checked("reading a test pattern", || {
                    chunk.gl_copy(gl, &mut seen, Transfer::Read)
                }) {
                    // GLES cannot read every format. The way there has shown that the layouts agree.
                    Err(Error::UnsupportedGl { .. }) => {}
                    read => read.and_then(|()| compare(shape, &seen, !seed))?,
                }
            }
        }
        Ok(())
    }
}

/// Has CUDA read a chunk, and overwrite it with `answer`.
fn exchange(chunk: Chunk, mut answer: Vec<u8>, stream: Stream) -> Result<Vec<u8>> {
    let mut seen = vec![0; chunk.bytes()];
    // SAFETY: both have the chunk's size, and outlive the wait.
    let queued = unsafe {
        let read = chunk.cuda_copy(seen.as_mut_ptr(), Transfer::Read, stream);
        read.and_then(|()| chunk.cuda_copy(answer.as_mut_ptr(), Transfer::Write, stream))
    };
    stream.synchronize()?;
    queued.map(|()| seen)
}

fn time_out(semaphores: &GlSemaphores) -> Error {
    semaphores.break_waits();
    Error::System {
        call: "a test hand-over",
        reason: "a semaphore between GL and CUDA timed out".into(),
    }
}

fn compare(shape: &Shape, seen: &[u8], seed: u64) -> Result<()> {
    if same(shape, seen, &pattern(seen.len(), seed)) {
        return Ok(());
    }
    Err(Transport::Shared.unavailable(format!("it garbled a test pattern in a {shape}")))
}

/// Bytes of 0x11, 0x22 and 0x33, which every format stores exactly: as floats they are normal and
/// below 1, and four bits a channel are enough.
fn pattern(bytes: usize, seed: u64) -> Vec<u8> {
    let mut state = seed;
    let next = |_| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 33) % 3 + 1) as u8 * 0x11
    };
    (0..bytes).map(next).collect()
}

/// Equal, but for a fourth channel that GL does not have.
fn same(shape: &Shape, left: &[u8], right: &[u8]) -> bool {
    match shape.picture().map(|image| image.format).filter(|format| format.is_padded()) {
        None => left == right,
        Some(format) => {
            let texel = format.texel_bytes();
            let kept = texel / 4 * 3;
            left.chunks(texel).zip(right.chunks(texel)).all(|(a, b)| a[..kept] == b[..kept])
        }
    }
}
