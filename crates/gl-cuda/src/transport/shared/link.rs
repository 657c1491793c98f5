//! The semaphores of a mapping, kept from one to the next.

use super::{Baton, GlSemaphores};
use crate::{OpenGl, Result, cuda::Stream, gl::Barriers, registry::Batch};

/// A baton that changes streams makes one wait for the other, which can cost the GPU a time slice
/// of 2 ms. So up to this many streams have one each.
const MOST_BATONS: usize = 8;

#[derive(Default)]
pub(crate) struct Link {
    /// Each with the handle of its last stream. The one in use is last, and the stalest first.
    batons: Vec<(usize, GlSemaphores, Baton)>,
    barriers: Barriers,
    with_cuda: bool,
}

impl Link {
    /// Lists the Shared objects, and chooses a baton for them.
    pub fn prepare(
        &mut self,
        graphics: &OpenGl,
        batch: &Batch<OpenGl>,
        stream: Stream,
    ) -> Result<()> {
        self.with_cuda = false;
        if graphics.list_shared(&mut self.barriers, batch) {
            let (_, names, baton) = match self.batons.iter().position(|it| it.0 == stream.handle())
            {
                Some(own) => self.batons.remove(own),
                None if self.batons.len() == MOST_BATONS => self.batons.remove(0),
                None => graphics.new_baton(false).map(|(names, baton)| (0, names, baton))?,
            };
            self.batons.push((stream.handle(), names, baton));
        }
        Ok(())
    }

    /// Whether every object is Shared, so that the other transports have nothing to do.
    pub fn carries_all_of(&self, batch: &Batch<OpenGl>) -> bool {
        self.barriers.len() == batch.objects.len()
    }

    pub fn pass_to_cuda(&mut self, stream: Stream) -> Result<()> {
        if let Some((_, names, baton)) =
            self.batons.last_mut().filter(|_| !self.barriers.is_empty())
        {
            baton.gl_gives(names, &self.barriers);
            baton.cuda_takes(stream)?;
            self.with_cuda = true;
        }
        Ok(())
    }

    /// It does nothing the second time, so a hand-back that failed later can be tried again.
    pub fn pass_to_gl(&mut self, stream: Stream) -> Result<()> {
        if let Some((_, names, baton)) = self.batons.last_mut().filter(|_| self.with_cuda) {
            baton.cuda_gives(stream)?;
            baton.gl_takes(names, &self.barriers);
            self.with_cuda = false;
        }
        Ok(())
    }
}
