//! The streams that work on the objects of one hand-over, and the order between them.

use super::Storage;
use crate::{
    cuda::{Context, Event, Stream, UserStream},
    types::{Error, Result, Thread, Transport},
};
use cudarc::driver::{CudaStream, SyncOnDrop};
use std::{
    cell::OnceCell,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

/// Views borrow this, and all use its one event, so it must not be `Sync`.
pub(crate) struct StreamSet {
    context: Arc<Context>,
    /// The hand-over's own stream, then those of `also_on`. Empty between hand-overs.
    streams: Vec<UserStream>,
    /// cudarc's form of a raw main stream, made when a view is asked for one.
    wrapped: OnceCell<Arc<CudaStream>>,
    serial: u64,
    /// The thread that began the hand-over.
    thread: Thread,
    event: Event,
}

impl StreamSet {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            streams: Vec::new(),
            wrapped: OnceCell::new(),
            serial: 0,
            thread: Thread::current(),
            event: Event::new(context)?,
        })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Tells this hand-over from every other.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn is_active(&self) -> bool {
        !self.streams.is_empty()
    }

    #[inline]
    pub fn begin(&mut self, stream: UserStream) {
        // A set takes its numbers in blocks, since one atomic operation shows in a quick frame.
        const BLOCK: u64 = 1 << 20;
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        if self.serial.is_multiple_of(BLOCK) {
            self.serial = NEXT_BLOCK.fetch_add(BLOCK, Ordering::Relaxed);
        }
        self.serial += 1;
        self.thread = Thread::current();
        if self.wrapped.get().is_some_and(|old| old.cu_stream().cast() != stream.as_raw()) {
            self.wrapped.take();
        }
        self.streams.push(stream);
    }

    /// Dropping a cudarc stream makes its context current, so the caller has entered ours.
    #[inline]
    pub fn end(&mut self) {
        self.streams.clear();
    }

    /// As `end`, for a context that may be gone.
    pub fn abandon(&mut self) {
        self.context.release_cudarc(std::mem::take(&mut self.streams));
    }

    pub fn users(&self) -> &UserStream {
        &self.streams[0]
    }

    pub fn main(&self) -> Stream<'_> {
        self.users().get(&self.context)
    }

    pub fn main_for_cudarc(&self) -> &Arc<CudaStream> {
        // SAFETY: the stream is of this context, and its owner has promised to keep it alive.
        let wrap =
            || unsafe { self.context.cudarc().wrap_borrowed_stream(self.users().as_raw().cast()) };
        self.users().cudarc().unwrap_or_else(|| self.wrapped.get_or_init(wrap))
    }

    fn all(&self) -> impl Iterator<Item = Stream<'_>> {
        self.streams.iter().map(|stream| stream.get(&self.context))
    }

    pub fn also_on(&mut self, users: UserStream) -> Result<()> {
        let _current = self.context.enter()?;
        self.users().checked(&self.context)?;
        let stream = users.checked(&self.context)?;
        if !self.all().any(|known| known.is(stream)) {
            self.follow_others(stream)?;
            self.streams.push(users);
        }
        Ok(())
    }

    /// Makes the main stream follow the others, and gives it.
    #[inline]
    pub fn join(&self) -> Result<Stream<'_>> {
        for stream in &self.streams {
            stream.checked(&self.context)?;
        }
        let main = self.main();
        if self.streams.len() > 1 || main.is_per_thread() {
            self.follow_others(main)?;
        }
        Ok(main)
    }

    fn follow_others(&self, stream: Stream) -> Result<()> {
        // No handle names another thread's per-thread stream, so all work is waited for instead.
        if !self.thread.is_current() && self.all().any(Stream::is_per_thread) {
            self.context.synchronize()?;
        }
        for other in self.all().filter(|other| !other.is(stream)) {
            self.event.record(other)?;
            stream.wait(&self.event)?;
        }
        Ok(())
    }

    /// Makes `stream` follow the hand-over and the work since, before it uses `storage`. Returns
    /// false if the stream is capturing: the graph's launch is then the user's to order.
    fn order(&self, storage: &Arc<Storage>, stream: Stream) -> Result<bool> {
        storage.check_reachable()?;
        if !stream.is_capturing()? {
            self.follow_others(stream)?;
            return Ok(true);
        }
        if storage.transport == Transport::Registered {
            return Err(Error::NotCapturable);
        }
        stream.keep_alive_in_graph(storage)?;
        Ok(false)
    }

    /// Orders a safe call of cudarc's on `cudarc`, which may be any stream.
    ///
    /// The hand-back follows only the streams that it knows, and we cannot keep another alive. So
    /// for any other stream the guard waits until the call has finished.
    pub fn order_call<'a>(
        &self,
        storage: &Arc<Storage>,
        cudarc: &'a CudaStream,
    ) -> Result<SyncOnDrop<'a>> {
        let _current = self.context.enter()?;
        let stream = Stream::of_cudarc(&self.context, cudarc);
        let runs_now = self.order(storage, stream)?;
        let is_known = self.all().any(|known| known.is(stream));
        Ok(SyncOnDrop::Sync((runs_now && !is_known).then_some(cudarc)))
    }

    /// Queues work on an object on the main stream, after what the others have queued.
    pub fn run(
        &self,
        storage: &Arc<Storage>,
        work: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<()> {
        let _current = self.context.enter()?;
        self.order(storage, self.main())?;
        work(self.main())
    }

    /// For work on the host's memory, which a graph must not capture: it would outlive the borrow.
    pub fn run_and_wait(
        &self,
        storage: &Storage,
        work: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<()> {
        let _current = self.context.enter()?;
        storage.check_reachable()?;
        let stream = self.join()?;
        let queued = work(stream);
        queued.and(stream.synchronize())
    }
}

impl Drop for StreamSet {
    fn drop(&mut self) {
        self.abandon();
    }
}
