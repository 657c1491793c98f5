//! Streams, events and graphs. Queued work runs only once something has to wait for it, or
//! once it is so old that a query must know whether it faults.

use crate::{
    context::Fault,
    state::{CURRENT, Handle, Outcome, Sim, ensure, thread},
};
use gl_cuda_sys::CUresult;
use std::{
    collections::VecDeque,
    rc::Rc,
    time::{Duration, Instant},
};

/// An error from it is a fault of the stream's context. Its argument is the stream.
pub type Work = Rc<dyn Fn(&mut Sim, Handle) -> Outcome>;

/// A point in a stream.
pub type Mark = (Handle, u64);

const CAPTURE_INVALIDATED: CUresult = CUresult(901);

/// A real driver's queue is finite too.
const LONGEST_QUEUE: usize = 256;

/// A query of any stream runs the work that is older than this. A test that lacks a wait reads its
/// result much sooner, and so still sees that the work was held back.
const OVERDUE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Stream {
    pub context: Handle,
    /// For a default stream: its thread, or 0 for the legacy one.
    default_of: Option<usize>,
    /// Each with the time at which it was queued.
    queue: VecDeque<(Instant, Work)>,
    done: u64,
    /// Kernels that sleep keep it busy until then.
    pub busy_until: Option<Instant>,
    /// It waits for a signal that was lost.
    pub stuck: bool,
    pub capture: Option<Capture>,
    asked: bool,
}

pub struct Capture {
    work: Vec<Work>,
    pub mode: u32,
    pub is_spoilt: bool,
}

impl Stream {
    pub fn is_owned(&self) -> bool {
        self.default_of.is_none()
    }

    pub fn has_run_to(&self, position: u64) -> bool {
        self.done >= position
    }
}

#[derive(Default)]
pub struct Event {
    /// `None` once the stream has passed it.
    pending: Option<Mark>,
    finished_at: Option<Instant>,
    asked: bool,
}

fn is_past(time: Option<Instant>) -> Outcome {
    ensure(time.is_none_or(|time| time <= Instant::now()), CUresult::ERROR_NOT_READY)
}

impl Sim {
    /// Resolves the default streams, and refuses a stream of another context.
    pub fn stream(&mut self, handle: Handle) -> Outcome<Handle> {
        let context = CURRENT.get();
        let default_of = match handle {
            0 | 1 => Some(0),
            2 => Some(thread()),
            _ => {
                return ensure(
                    self.streams.get(handle)?.context == context,
                    CUresult::ERROR_INVALID_HANDLE,
                )
                .map(|()| handle);
            }
        };
        let found = self
            .streams
            .0
            .iter()
            .find(|(_, it)| (it.context, it.default_of) == (context, default_of));
        Ok(found.map(|it| *it.0).unwrap_or_else(|| {
            self.streams.add(Stream { context, default_of, ..Stream::default() })
        }))
    }

    /// For calls that cannot be captured.
    pub fn live_stream(&mut self, handle: Handle) -> Outcome<Handle> {
        let stream = self.stream(handle)?;
        ensure(
            self.streams.get(stream)?.capture.is_none(),
            CUresult::ERROR_STREAM_CAPTURE_UNSUPPORTED,
        )?;
        Ok(stream)
    }

    pub fn queue(
        &mut self,
        handle: Handle,
        work: impl Fn(&mut Sim, Handle) -> Outcome + 'static,
    ) -> Outcome<Mark> {
        let id = self.stream(handle)?;
        let stream = self.streams.get(id)?;
        match &mut stream.capture {
            Some(capture) => capture.work.push(Rc::new(work)),
            None => stream.queue.push_back((Instant::now(), Rc::new(work))),
        }
        let end = stream.done + stream.queue.len() as u64;
        self.run_to((id, end.saturating_sub(LONGEST_QUEUE as u64)));
        Ok((id, end))
    }

    /// Makes a stream wait until another has reached `mark`.
    pub fn queue_wait(&mut self, stream: Handle, mark: Option<Mark>) -> Outcome {
        let wait = move |sim: &mut Sim, _| {
            mark.into_iter().for_each(|mark| sim.run_to(mark));
            Ok(())
        };
        self.queue(stream, wait).map(drop)
    }

    pub fn run_to(&mut self, (id, position): Mark) {
        while let Some(stream) = self.streams.0.get_mut(&id).filter(|stream| stream.done < position)
        {
            let Some((_, work)) = stream.queue.pop_front() else { return };
            stream.done += 1;
            let owner = stream.context;
            let Ok(context) = self.contexts.get(owner) else { continue };
            if let Some(fault) = context.fault {
                // The work never runs, and whoever waits for it waits until the fault shows.
                stream.busy_until = stream.busy_until.max(fault.shows_at);
            } else if let Err(code) = work(self, id) {
                let shows_at = self.streams.get(id).ok().and_then(|it| it.busy_until);
                if let Ok(context) = self.contexts.get(owner) {
                    context.fault = Some(Fault { code, shows_at });
                }
            }
        }
    }

    fn run_overdue_work(&mut self) {
        let mut marks = Vec::new();
        for (&id, stream) in &self.streams.0 {
            let overdue = stream.queue.iter().take_while(|it| it.0.elapsed() > OVERDUE).count();
            if overdue > 0 && stream.context == CURRENT.get() && !stream.stuck {
                marks.push((id, stream.done + overdue as u64));
            }
        }
        marks.into_iter().for_each(|mark| self.run_to(mark));
    }

    /// Runs all of a stream's work, and has the caller wait as long as that takes.
    pub fn finish(&mut self, stream: Handle) {
        self.run_to((stream, u64::MAX));
        self.sleep_until =
            self.sleep_until.max(self.streams.get(stream).ok().and_then(|it| it.busy_until));
    }

    pub fn run_all(&mut self) {
        let own = self.streams.0.iter().filter(|(_, stream)| stream.context == CURRENT.get());
        own.map(|it| *it.0).collect::<Vec<_>>().into_iter().for_each(|stream| self.finish(stream));
    }

    /// Freeing memory, an array or a semaphore waits for every kernel of the context.
    pub fn wait_before_freeing(&mut self) {
        self.run_all();
        self.stalled_frees += usize::from(is_past(self.sleep_until).is_err());
    }

    fn reach(&mut self, event: Handle) -> Outcome<Option<Instant>> {
        self.events.get(event)?.pending.into_iter().for_each(|mark| self.run_to(mark));
        let fault = self.context()?.fault;
        let event = self.events.get(event)?;
        Ok(match fault {
            Some(fault) if event.pending.is_some() => fault.shows_at,
            _ => event.finished_at,
        })
    }
}

driver! { sim;
    Context fn cuStreamCreate(out: *mut Handle, _flags: u32) {
        *out = sim.streams.add(Stream { context: CURRENT.get(), ..Stream::default() });
        Ok(())
    }
    Release fn cuStreamDestroy_v2(stream: Handle) {
        sim.run_to((stream, u64::MAX));
        sim.streams.remove(stream).map(drop)
    }
    Release fn cuStreamSynchronize(stream: Handle) {
        sim.disturb_captures()?;
        sim.live_stream(stream).map(|stream| sim.finish(stream))
    }
    // The first question gets a no, so that callers must be able to wait.
    Context fn cuStreamQuery(stream: Handle) {
        let id = sim.stream(stream)?;
        sim.streams.get(id)?.capture.iter_mut().for_each(|capture| capture.is_spoilt = true);
        sim.disturb_captures()?;
        let id = sim.live_stream(stream)?;
        sim.run_overdue_work();
        sim.healthy()?;
        let stream = sim.streams.get(id)?;
        stream.asked = !stream.asked && !stream.queue.is_empty();
        ensure(!stream.asked && !stream.stuck, CUresult::ERROR_NOT_READY)?;
        sim.run_to((id, u64::MAX));
        is_past(sim.streams.get(id)?.busy_until)
    }
    Context fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) {
        let mark = sim.events.get(event)?.pending;
        sim.queue_wait(stream, mark)
    }
    Context fn cuEventCreate(out: *mut Handle, _flags: u32) {
        *out = sim.events.add(Event::default());
        Ok(())
    }
    Release fn cuEventDestroy_v2(event: Handle) {
        sim.events.remove(event).map(drop)
    }
    Context fn cuEventRecord(event: Handle, stream: Handle) {
        sim.events.get(event)?;
        let mark = sim.queue(stream, move |sim, id| {
            let stream = sim.streams.get(id)?;
            let (here, finished_at) = (Some((id, stream.done)), stream.busy_until);
            if let Some(event) = sim.events.0.get_mut(&event).filter(|event| event.pending == here) {
                (event.pending, event.finished_at) = (None, finished_at);
            }
            Ok(())
        })?;
        sim.events.get(event).map(|event| *event = Event { pending: Some(mark), ..Event::default() })
    }
    Context fn cuEventQuery(handle: Handle) {
        sim.disturb_captures()?;
        let event = sim.events.get(handle)?;
        ensure(event.pending.is_none() || std::mem::replace(&mut event.asked, true), CUresult::ERROR_NOT_READY)?;
        is_past(sim.reach(handle)?)
    }
    Release fn cuEventSynchronize(event: Handle) {
        sim.disturb_captures()?;
        sim.reach(event).map(|time| sim.sleep_until = time)
    }
    Context fn cuStreamIsCapturing(stream: Handle, status: *mut u32) {
        let stream = sim.stream(stream)?;
        sim.streams.get(stream).map(|stream| *status = stream.capture.is_some().into())
    }
    Context fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) {
        let stream = sim.live_stream(stream)?;
        sim.streams.get(stream).map(|stream| stream.capture = Some(Capture { work: Vec::new(), mode, is_spoilt: false }))
    }
    Context fn cuStreamEndCapture(stream: Handle, graph: *mut Handle) {
        let stream = sim.stream(stream)?;
        let capture = sim.streams.get(stream)?.capture.take().ok_or(CUresult::ERROR_INVALID_VALUE)?;
        ensure(!capture.is_spoilt, CAPTURE_INVALIDATED)?;
        *graph = sim.graphs.add(capture.work);
        Ok(())
    }
    Context fn cuGraphInstantiateWithFlags(out: *mut Handle, graph: Handle, _flags: u64) {
        let work = sim.graphs.get(graph)?.clone();
        *out = sim.graphs.add(work);
        Ok(())
    }
    Context fn cuGraphLaunch(graph: Handle, stream: Handle) {
        let all = sim.graphs.get(graph)?.clone();
        sim.queue(stream, move |sim, stream| all.iter().try_for_each(|work| work(sim, stream))).map(drop)
    }
    Nothing fn cuGraphDestroy(graph: Handle) {
        sim.graphs.remove(graph).map(drop)
    }
    Nothing fn cuGraphExecDestroy(graph: Handle) {
        sim.graphs.remove(graph).map(drop)
    }
}
