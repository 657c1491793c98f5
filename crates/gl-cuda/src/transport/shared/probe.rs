//! Trusts Shared for a kind of object only after it has carried a pattern both ways. The drivers
//! import some formats with no error, and then read them wrong. The pattern goes round twice, which
//! also shows whether GL has let go of its copy on the host.

use super::{Baton, Shared};
use crate::{
    Error, Extent, Format, Result, Target, Transport,
    deadline::Deadline,
    gl::Barriers,
    shape::{BufferShape, ImageShape, Shape},
    side::{Member, Mode},
    transport::{
        OpenGl, Recipe,
        availability::{unavailable, verdict},
        staged::Piece,
    },
};
use std::{cell::RefCell, collections::HashMap, time::Duration};

/// Long enough for a busy GPU, and short enough to fall back before anyone gives up.
const PATIENCE: Duration = Duration::from_secs(5);

/// Target, format, whether there are mips, and gather.
type Kind = (Target, Format, bool, bool);

#[derive(Default)]
pub(super) struct Verdicts(RefCell<HashMap<Option<Kind>, Result<(), String>>>);

impl Shared {
    /// Proves images like `image`, or buffers and the semaphores for `None`.
    pub fn prove(&self, graphics: &OpenGl, image: Option<&ImageShape>, gather: bool) -> Result<()> {
        let key = image.map(|image| (image.target, image.format, image.level_count > 1, gather));
        let known = self.verdicts.0.borrow().get(&key).cloned();
        let outcome = match known {
            Some(outcome) => outcome,
            None => {
                let outcome = verdict(self.carry(graphics, &sample_of(image), gather))?;
                self.verdicts.0.borrow_mut().insert(key, outcome.clone());
                outcome
            }
        };
        outcome.or_else(|reason| unavailable(Transport::Shared, reason))
    }

    fn carry(&self, graphics: &OpenGl, shape: &Shape, gather: bool) -> Result<()> {
        let (gl, stream) = (&graphics.gl, graphics.stream.get());
        let made =
            self.create_unproven(graphics, shape, &Recipe { gather, ..Recipe::default() })?;
        let (pair, mut baton) = Baton::new(graphics, &self.watchdog, false)?;
        let member = Member::new(made.side.clone(), Mode::ReadWrite);
        let mut barriers = Barriers::default();
        barriers.set([(made.object.raw, shape, true)].into_iter());
        let pieces = |round: u64| Piece::all(made.object.raw, &member).zip(round << 32..);
        let compare = |seen: &[u8], seed| match same(shape, seen, &pattern(seen.len(), seed)) {
            true => Ok(()),
            false => {
                unavailable(Transport::Shared, format!("it garbled a test pattern in a {shape}"))
            }
        };
        let timed_out = |baton: &Baton| {
            baton.break_waits();
            unavailable(Transport::Shared, "a semaphore between GL and CUDA timed out")
        };

        for round in 0..2 {
            gl.checked("writing a test pattern", || {
                pieces(round).try_for_each(|(it, seed)| {
                    it.gl_copy(gl, &mut pattern(it.bytes(), seed), false)
                })
            })?;
            baton.gl_gives(&pair, &barriers);
            baton.cuda_takes(stream)?;
            let deadline = Deadline::after(Some(PATIENCE));
            while !stream.is_idle()? {
                if deadline.has_passed() {
                    return timed_out(&baton);
                }
                std::thread::yield_now();
            }
            for (piece, seed) in pieces(round) {
                let (mut seen, mut answer) =
                    (vec![0; piece.bytes()], pattern(piece.bytes(), !seed));
                // SAFETY: both have the piece's size, and outlive the wait.
                let copied = unsafe {
                    (piece.cuda_copy(seen.as_mut_ptr(), true, stream))
                        .and_then(|()| piece.cuda_copy(answer.as_mut_ptr(), false, stream))
                };
                stream.synchronize().and(copied)?;
                compare(&seen, seed)?;
            }
            baton.cuda_gives(stream)?;
            baton.gl_takes(&pair, &barriers);
            if !graphics.wait_for(&gl.fence()?, Deadline::after(Some(PATIENCE)))? {
                return timed_out(&baton);
            }
            pieces(round).try_for_each(|(piece, seed)| {
                let mut seen = vec![0; piece.bytes()];
                match gl.checked("reading a test pattern", || piece.gl_copy(gl, &mut seen, true)) {
                    // GLES cannot read every format. The way there has shown that the layouts agree.
                    Err(Error::UnsupportedGl { .. }) => Ok(()),
                    read => read.and_then(|()| compare(&seen, !seed)),
                }
            })?;
        }
        Ok(())
    }
}

/// A small object of the same kind, with odd sides.
fn sample_of(image: Option<&ImageShape>) -> Shape {
    let Some(image) = image else { return Shape::Buffer(BufferShape::whole(67 * 35)) };
    let size = Extent::from(match image.target {
        Target::Cube => [67, 67, 6],
        Target::Tex3d | Target::Tex2dArray => [67, 35, 5],
        Target::Tex2d | Target::Rectangle => [67, 35, 1],
    });
    let mut sample = ImageShape { size, ..*image };
    sample.level_count = if image.level_count > 1 { sample.full_chain() } else { 1 };
    Shape::Image(sample)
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
            let (texel, kept) = (format.texel_bytes(), format.texel_bytes() / 4 * 3);
            left.chunks(texel).zip(right.chunks(texel)).all(|(a, b)| a[..kept] == b[..kept])
        }
    }
}
