//! The GL half of a hand-over. It runs the three transports side by side. Its callers have entered
//! both contexts, and have loaded the CUDA half with the same batch.

use super::{Batch, Contents, CudaHalf, Reach};
use crate::{
    backend::opengl::{CudaSemaphores, GlSemaphores, OpenGl, Rotation},
    backend::{Backend, Object},
    gl::Barriers,
    storage::Member,
    types::{Result, Toward, Transport},
};

#[derive(Default)]
pub(crate) struct GlHalf {
    rotation: Rotation,
    /// Made for the first Shared object.
    semaphores: Option<GlSemaphores>,
    barriers: Barriers,
}

impl GlHalf {
    pub fn new(rotation: Rotation) -> Self {
        Self { rotation, ..Self::default() }
    }

    /// Makes what a hand-over of these objects needs, so that a ring does not at its first frame.
    pub fn prepare(&mut self, backend: &OpenGl, cuda: &mut CudaHalf) -> Result<()> {
        backend.watch_for_faults()?;
        if cuda.members.has(Transport::Shared) && self.semaphores.is_none() {
            let (gl_semaphores, cuda_semaphores) =
                GlSemaphores::new(backend, self.rotation, cuda.done().clone())?;
            self.semaphores = Some(gl_semaphores);
            cuda.semaphores = Some(cuda_semaphores);
        }
        Ok(())
    }

    /// Gives the objects to CUDA, after all that GL was told to do so far. On an error GL keeps them.
    pub fn give(
        &mut self,
        backend: &OpenGl,
        batch: &Batch<OpenGl>,
        cuda: &mut CudaHalf,
        contents: Contents,
        reach: Reach,
    ) -> Result<()> {
        self.prepare(backend, cuda)?;
        backend.check_writable(travelling(batch, Toward::Graphics))?;
        if contents == Contents::Travel && cuda.members.has_twins() {
            backend.copy_twins(travelling(batch, Toward::Cuda), Toward::Cuda)?;
        }
        if cuda.members.has(Transport::Staged) {
            // Nothing on the GPU orders this hand-over after the last, which may still be reading.
            for member in cuda.members.list().iter().filter(|member| member.is(Transport::Staged)) {
                member.original.wait_for_last_use()?;
            }
            if contents == Contents::Travel {
                stage(backend, batch, cuda, Toward::Cuda)?;
            }
        }
        if cuda.members.has(Transport::Registered) {
            cuda.are_mirrors_filled = false;
            backend.move_to_gpu(batch.iter().map(|(object, _)| object));
            match (reach, contents) {
                (Reach::GlThread, _) => {}
                (Reach::AnyThread, Contents::Travel) => Self::reach_any_thread(backend, cuda)?,
                // Making a mirror waits for a stream, which is better done here than by a producer.
                (Reach::AnyThread, Contents::Stay) => {
                    cuda.members.make_mirrors(backend.cuda(), backend.stream.get())?
                }
            }
        }
        if cuda.members.has(Transport::Shared)
            && let (Some(gl_semaphores), Some(cuda_semaphores)) =
                (&self.semaphores, &mut cuda.semaphores)
        {
            list_shared(&mut self.barriers, batch, cuda.members.list());
            gl_semaphores.signal(cuda_semaphores, &self.barriers);
        }
        Ok(())
    }

    /// Lets any thread reach contents that were given for the GL thread.
    pub fn reach_any_thread(backend: &OpenGl, cuda: &mut CudaHalf) -> Result<()> {
        let stream = backend.stream.get();
        cuda.members.make_mirrors(backend.cuda(), stream)?;
        cuda.copy_mirrors(Toward::Cuda, stream)?;
        cuda.are_mirrors_filled = true;
        Ok(())
    }

    /// Makes GL's next commands follow CUDA's work. After an error it can be called again.
    pub fn take(
        &mut self,
        backend: &OpenGl,
        batch: &Batch<OpenGl>,
        cuda: &mut CudaHalf,
        contents: Contents,
    ) -> Result<()> {
        let stream = backend.stream.get();
        let has_staged = cuda.members.has(Transport::Staged);
        let has_registered = cuda.members.has(Transport::Registered);
        if cuda.members.is_mapped() {
            cuda.run(stream, |half| half.members.unmap(stream))?;
        }
        if has_staged && contents == Contents::Travel {
            cuda.done().synchronize()?;
            stage(backend, batch, cuda, Toward::Graphics)?;
        }
        if contents == Contents::Travel && cuda.members.has_mirrors() {
            cuda.copy_mirrors(Toward::Graphics, stream)?;
        }
        if cuda.semaphores.as_ref().is_some_and(CudaSemaphores::is_cudas_turn) {
            let signal = |semaphores: &mut CudaSemaphores| semaphores.signal(stream);
            cuda.run(stream, |half| half.semaphores.as_mut().map_or(Ok(()), signal))?;
        }
        if let (Some(gl_semaphores), Some(cuda_semaphores)) =
            (&mut self.semaphores, &mut cuda.semaphores)
        {
            gl_semaphores.wait(cuda_semaphores, &self.barriers)?;
        }
        if contents == Contents::Travel && cuda.members.has_twins() {
            backend.copy_twins(travelling(batch, Toward::Graphics), Toward::Graphics)?;
        }
        if has_staged || has_registered {
            let unshared = batch.on(Transport::Registered).chain(batch.on(Transport::Staged));
            backend.order_uploads(unshared.map(|(object, _)| object));
        }
        Ok(())
    }
}

fn stage(backend: &OpenGl, batch: &Batch<OpenGl>, cuda: &CudaHalf, toward: Toward) -> Result<()> {
    let is_due = |member: &Member| member.is(Transport::Staged) && member.access.travels(toward);
    let due = batch.iter().zip(cuda.members.list()).filter(|(_, member)| is_due(member));
    backend.stage(due.map(|((object, _), member)| (object.entry.object, &*member.original)), toward)
}

/// The objects whose contents make this trip.
fn travelling(batch: &Batch<OpenGl>, toward: Toward) -> impl Iterator<Item = &Object<OpenGl>> {
    batch.iter().filter(move |(_, access)| access.travels(toward)).map(|(object, _)| object)
}

fn list_shared(barriers: &mut Barriers, batch: &Batch<OpenGl>, members: &[Member]) {
    barriers.clear();
    let shared = batch.iter().zip(members).filter(|(_, member)| member.is(Transport::Shared));
    for ((object, access), member) in shared {
        let own = object.entry.object;
        match object.entry.twin() {
            Some(twin) => barriers.add(twin),
            None if access.travels(Toward::Graphics) => {
                barriers.add_written(own, &member.original.shape)
            }
            None => barriers.add(own),
        }
    }
}
