//! The CUDA half of a hand-over. It is `Send`, and is used again and again, so that a steady state
//! allocates nothing. Its callers have entered the CUDA context.

use super::{Batch, Reach, View};
use crate::{
    backend::opengl::CudaSemaphores,
    backend::{Backend, Object},
    cuda::{Context, Event, OwnedStream, Stream, StreamIdentity, UserStream},
    storage::{Member, Members, Storage, StreamSet},
    types::{Result, Toward, Transport, log_failure},
};
use std::sync::Arc;

/// When CUDA tells GL that its work is done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    Now,
    /// GL may never take the objects, so `GlHalf::take` signals for CUDA if it does.
    WhenTaken,
}

pub(crate) struct CudaHalf {
    pub(super) members: Members,
    pub(super) semaphores: Option<CudaSemaphores>,
    /// The mirrors hold what GL has given.
    pub(super) are_mirrors_filled: bool,
    streams: StreamSet,
    /// Follows CUDA's last work for this half, which was on `last_stream`.
    done: Arc<Event>,
    last_stream: Option<StreamIdentity>,
}

impl CudaHalf {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            members: Members::default(),
            semaphores: None,
            are_mirrors_filled: false,
            streams: StreamSet::new(context)?,
            done: Arc::new(Event::new(context)?),
            last_stream: None,
        })
    }

    pub fn done(&self) -> &Arc<Event> {
        &self.done
    }

    /// Lists the objects of `batch`, and gives `retire` those that it had before. The user may have
    /// resized or swapped them since.
    pub fn load<B: Backend>(&mut self, batch: &Batch<B>, retire: impl FnMut(Arc<Storage>)) {
        let is_same = |((object, access), member): ((&Object<B>, _), &Member)| {
            Arc::ptr_eq(&object.storage.borrow(), &member.original) && access == member.access
        };
        let old = self.members.list();
        if batch.iter().len() != old.len() || !batch.iter().zip(old).all(is_same) {
            self.members.clear(retire);
            for (object, access) in batch.iter() {
                self.members.push(object.id, object.storage.borrow().clone(), access);
            }
        }
        self.members.lengths.clone_from(&batch.lengths);
    }

    pub fn unload(&mut self, retire: impl FnMut(Arc<Storage>)) {
        self.members.clear(retire);
    }

    /// Whether only the GL thread can reach the contents that GL has given.
    pub fn needs_gl_thread(&self) -> bool {
        self.members.has(Transport::Registered) && !self.are_mirrors_filled
    }

    pub(super) fn is_unused(&self) -> bool {
        self.last_stream.is_none()
    }

    #[inline]
    pub fn was_last_on(&self, stream: &UserStream) -> bool {
        self.last_stream.as_ref().is_some_and(|last| last.is_probably(stream))
    }

    fn was_surely_last_on(&self, stream: &UserStream) -> bool {
        self.last_stream.as_ref().is_some_and(|last| last.is_surely(stream))
    }

    /// Makes `users`, which has been checked, follow GL's half and all earlier work on this one.
    /// After an error nothing has begun.
    pub fn begin(&mut self, context: &Arc<Context>, users: UserStream, reach: Reach) -> Result<()> {
        let stream = users.get(context);
        if !self.was_surely_last_on(&users) {
            stream.wait(&self.done)?;
        }
        if let Err(error) = self.arrive(context, stream, reach) {
            // The semaphore's wait may be on this stream, and the next try on another.
            log_failure("undoing a hand-over", self.mark(stream));
            return Err(error);
        }
        self.streams.begin(users);
        Ok(())
    }

    fn arrive(&mut self, context: &Arc<Context>, stream: Stream, reach: Reach) -> Result<()> {
        let is_registered = self.members.has(Transport::Registered);
        if is_registered && reach == Reach::AnyThread {
            // This may wait for the stream, so it comes before the stream waits for GL.
            self.members.make_mirrors(context, stream)?;
        }
        if let Some(semaphores) = &mut self.semaphores {
            semaphores.wait(stream)?;
        }
        if is_registered && reach == Reach::GlThread {
            self.members.unmap(stream)?;
            self.members.drop_mirrors();
            self.are_mirrors_filled = false;
            self.members.map(stream)?;
        }
        Ok(())
    }

    /// Tells this hand-over from every other. `None` if it has ended.
    pub fn serial(&self) -> Option<u64> {
        self.streams.is_active().then(|| self.streams.serial())
    }

    pub fn also_on(&mut self, stream: UserStream) -> Result<()> {
        self.streams.also_on(stream)
    }

    pub fn object_count(&self) -> usize {
        self.members.list().len()
    }

    pub fn view(&self, index: usize) -> Option<View<'_>> {
        Some(View::new(self.members.list().get(index)?, &self.streams))
    }

    /// What typed views are made from.
    pub fn parts(&self) -> (&Members, &StreamSet) {
        (&self.members, &self.streams)
    }

    /// Closes CUDA's work. After an error it can be called again, and once it has succeeded it does
    /// nothing. Away from the GL context it leaves the unmap to `GlHalf::take`.
    pub fn end(&mut self, signal: Signal) -> Result<()> {
        if !self.streams.is_active() {
            return Ok(());
        }
        let stream = self.streams.join()?;
        if self.members.is_mapped() && self.members.are_reachable() {
            self.members.unmap(stream)?;
        }
        if let (Some(semaphores), Signal::Now) = (&mut self.semaphores, signal) {
            semaphores.signal(stream)?;
        }
        self.done.record_or_wait(stream)?;
        if !self.was_surely_last_on(self.streams.users()) {
            self.last_stream = Some(self.streams.users().identity());
        }
        for member in self.members.list() {
            member.storage().set_last_use(&self.done);
        }
        self.streams.end();
        Ok(())
    }

    /// Lets go of the streams of a hand-over that can never end.
    pub(super) fn abandon(&mut self) {
        self.streams.abandon();
    }

    /// Queues `work` between two hand-overs, on a stream of our own.
    pub(super) fn run(
        &mut self,
        stream: Stream,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        stream.wait(&self.done)?;
        let queued = work(self);
        queued.and(self.mark(stream))
    }

    fn mark(&mut self, stream: Stream) -> Result<()> {
        self.last_stream = Some(stream.identity());
        self.done.record_or_wait(stream)
    }

    /// Copies the mirrors from their objects or to them. Only the GL thread can.
    pub(super) fn copy_mirrors(&mut self, toward: Toward, stream: Stream) -> Result<()> {
        for member in self.members.list() {
            member.storage().set_last_use(&self.done);
            member.original.set_last_use(&self.done);
        }
        self.run(stream, |half| half.members.copy_mirrors(toward, stream))
    }

    fn take_last_signal(&mut self, context: &Arc<Context>) -> Result<()> {
        let _current = context.enter()?;
        self.reset(OwnedStream::new(context)?.get())
    }

    /// Readies the half for other objects, with no GL half to take it back. It can have them once
    /// `done` has finished.
    pub fn reset(&mut self, stream: Stream) -> Result<()> {
        self.run(stream, |half| {
            if half.members.are_reachable() {
                half.members.unmap(stream)?;
            }
            half.semaphores.as_mut().map_or(Ok(()), |semaphores| semaphores.reset(stream))
        })
    }
}

impl Drop for CudaHalf {
    fn drop(&mut self) {
        let context = self.streams.context().clone();
        if self.streams.is_active() {
            // Its work has no mark to wait for, and its memory may be about to go.
            context.release(|| context.synchronize());
        }
        if self.semaphores.as_ref().is_some_and(CudaSemaphores::has_signal) {
            log_failure("dropping semaphores", self.take_last_signal(&context));
        }
        self.done.synchronize_to_release();
    }
}
