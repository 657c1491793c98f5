//! The Staged transport: copies through host memory, a piece at a time, so that one driver works
//! on a piece while the other moves the next.

mod bay;
mod piece;

pub(super) use piece::Piece;

use super::{OpenGl, Transport};
use crate::{
    Result,
    cuda::Stream,
    registry::Batch,
    shape::Shape,
    side::{CudaSide, Member, Mode},
};
use bay::Bay;
use std::{cell::RefCell, sync::Arc};

/// Enough for a 4K frame to move in one go, without CUDA and GL taking turns on the GPU.
const MOST_BAYS: usize = 32;

/// The bays, made as they are needed. CUDA is not using them between calls.
#[derive(Default)]
pub(super) struct Staged(RefCell<Vec<Bay>>);

impl OpenGl {
    /// The CUDA side of a Staged object.
    pub(super) fn plain(&self, shape: &Shape, gather: bool) -> Result<Arc<CudaSide>> {
        CudaSide::plain(&self.cuda, *shape, gather, self.stream.get())
    }

    /// Copies the Staged objects whose contents CUDA will look at.
    pub(crate) fn stage_to_cuda(&self, batch: &Batch<Self>, stream: Stream) -> Result<()> {
        self.stage(batch, true, stream)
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
        self.stage(batch, false, stream)
    }

    fn stage(&self, batch: &Batch<Self>, to_cuda: bool, stream: Stream) -> Result<()> {
        let skip = if to_cuda { Mode::Discard } else { Mode::Read };
        let pieces = batch
            .iter()
            .filter(|(_, it)| it.side.transport == Transport::Staged && it.mode != skip)
            .flat_map(|(object, member)| Piece::all(object.native.object, member));
        let wanted = pieces.clone().take(MOST_BAYS).count();
        if wanted == 0 {
            return Ok(());
        }
        // NVIDIA's GL is several times slower with the host's memory than with a buffer of its own.
        let in_gl = self.policy.drawing.is_ok() && self.gl.can_keep_buffers_mapped();
        let mut bays = self.staged.0.borrow_mut();
        while bays.len() < wanted {
            bays.push(Bay::new(self, in_gl)?);
        }
        self.gl.barrier();

        let copy = |(piece, bay): (Piece, &Bay), to_bay: bool| match to_bay == to_cuda {
            true => bay.gl_copy(self, piece, to_bay),
            // SAFETY: the stream is waited for below.
            false => unsafe { bay.cuda_copy(self, piece, to_bay, stream) },
        };
        let mut leaving = pieces.zip(bays[..wanted].iter().cycle());
        let mut arriving = leaving.clone().map(|it| copy(it, true));
        // A driver that fills the bays by DMA can be given all of them at once.
        let ahead = if in_gl == to_cuda { wanted } else { 1 };
        let copied = arriving.by_ref().take(ahead).collect::<Result<()>>().and_then(|()| {
            leaving
                .try_for_each(|it| copy(it, false).and_then(|()| arriving.next().unwrap_or(Ok(()))))
        });
        copied.and(stream.synchronize())
    }
}
