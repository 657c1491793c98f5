//! The streams that work on the objects of one hand-over, and the order between them.

use super::CudaSide;
use crate::{
    Error, Result,
    cuda::{Context, Event, Stream},
};
use cudarc::driver::{CudaStream, SyncOnDrop};
use std::{
    cell::Cell,
    marker::PhantomData,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

pub(crate) struct Lanes {
    pub context: Arc<Context>,
    /// Tells this hand-over from every other.
    pub serial: u64,
    /// The hand-over's own stream, then those of `also_on`. Empty between hand-overs.
    streams: Vec<Arc<CudaStream>>,
    event: Event,
    /// Views borrow this. They share `event`, and the per-thread stream differs between threads.
    _not_sync: PhantomData<Cell<()>>,
}

impl Lanes {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let (context, event) = (context.clone(), Event::new(context)?);
        Ok(Self { context, serial: 0, streams: Vec::new(), event, _not_sync: PhantomData })
    }

    pub fn begin(&mut self, stream: &Arc<CudaStream>) {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        self.serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        self.streams.clear();
        self.streams.push(stream.clone());
    }

    /// Dropping a stream makes its context current, so ours must be already.
    pub fn end(&mut self) {
        self.streams.clear();
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.streams[0]
    }

    pub fn main(&self) -> Stream<'_> {
        Stream::new(&self.context, self.stream())
    }

    pub fn also_on(&mut self, stream: &Arc<CudaStream>) -> Result<()> {
        let _current = self.context.enter()?;
        Stream::for_hand_over(&self.context, self.stream())?;
        Stream::for_hand_over(&self.context, stream)?;
        if !self.streams.contains(stream) {
            self.follow_others(stream)?;
            self.streams.push(stream.clone());
        }
        Ok(())
    }

    /// Makes the main stream follow the others, and gives it for the hand-back.
    pub fn join(&self) -> Result<Stream<'_>> {
        for stream in &self.streams {
            Stream::for_hand_over(&self.context, stream)?;
        }
        self.follow_others(self.stream()).map(|()| self.main())
    }

    fn follow_others(&self, stream: &CudaStream) -> Result<()> {
        self.streams.iter().filter(|other| ***other != *stream).try_for_each(|other| {
            self.event.record(Stream::new(&self.context, other))?;
            Stream::new(&self.context, stream).wait(&self.event)
        })
    }

    /// Orders a safe call on `stream` after the hand-over and the work since.
    ///
    /// The hand-back follows only the streams that it knows, and we cannot keep another alive. So
    /// for any other stream the guard waits until the call has finished.
    pub fn order<'a>(
        &self,
        side: &Arc<CudaSide>,
        stream: &'a CudaStream,
    ) -> Result<SyncOnDrop<'a>> {
        let _current = self.context.enter()?;
        let own = Stream::new(&self.context, stream);
        // A captured call runs when its graph is launched, and that launch is the user's to order.
        if own.is_capturing()? {
            if side.moves_when_mapped() {
                return Err(Error::NotCapturable);
            }
            own.keep_alive_in_graph(side)?;
            return Ok(SyncOnDrop::Sync(None));
        }
        self.follow_others(stream)?;
        let known = self.streams.iter().any(|known| **known == *stream);
        Ok(SyncOnDrop::Sync((!known).then_some(stream)))
    }

    /// Queues work on an object on the main stream, after what the others have queued.
    pub fn run(&self, side: &Arc<CudaSide>, work: impl FnOnce(Stream) -> Result<()>) -> Result<()> {
        let _current = self.context.enter()?;
        drop(self.order(side, self.stream())?);
        work(self.main())
    }

    /// For work on the host's memory, which a graph must not capture: it would outlive the borrow.
    pub fn run_and_wait(&self, work: impl FnOnce(Stream) -> Result<()>) -> Result<()> {
        let _current = self.context.enter()?;
        let stream = self.join()?;
        work(stream).and(stream.synchronize())
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        let _current = self.context.bind();
        self.end();
    }
}
