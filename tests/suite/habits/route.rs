//! Takes cells through their frames, by `Interop::map` or by a ring.
//!
//! The two context switches of a hand-over are most of a frame's cost, so a *group* of cells can
//! share its hand-overs. Each cell of the group still has objects of its own.

use super::{
    device::{Device, Snapshot},
    report::{Report, take_gl_error},
};
use anyhow::{Context, anyhow};
use gl_cuda::{
    GlName, OpenGl, Resources, ViewIter, Writable, WriteDiscard,
    ring::{Delivery, RoundTrip},
};
use gl_cuda_tests::{Result, Rig};
use std::{collections::HashSet, fmt::Debug};

const FRAMES: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    Map,
    /// A round trip with two slots.
    Ring,
}

impl Route {
    pub const ALL: [Self; 2] = [Self::Map, Self::Ring];
}

/// How much of an object one use of a write habit covers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Coverage {
    Whole,
    /// One part. The rest keeps what CUDA last wrote.
    Part,
    /// All of it, in several partial writes.
    AllParts,
}

#[derive(Debug, Clone, Copy)]
pub struct Frame {
    pub number: u32,
    route: Route,
}

impl Frame {
    /// The first frames are written whole, and the later ones in part if the habit can do that.
    pub fn coverage(self, can_write_part: bool) -> Coverage {
        match self.route {
            _ if !can_write_part || self.number < FRAMES / 2 => Coverage::Whole,
            Route::Map => Coverage::Part,
            // What an acquired slot holds is unspecified, so no part of it may be left unwritten.
            Route::Ring => Coverage::AllParts,
        }
    }
}

/// What a cell does with one object in each frame. In a ring, a cell has one for each slot.
pub trait Steps {
    type Handle: Resources<Api = OpenGl>;

    fn name_of(handle: &Self::Handle) -> GlName;

    fn gl_writes(&mut self, frame: Frame, handle: &mut Self::Handle) -> Result<()>;

    /// Queues CUDA's work, and returns the snapshots that it takes of what GL wrote.
    fn cuda_works<A: Writable>(
        &mut self,
        frame: Frame,
        device: &mut Device,
        view: <Self::Handle as Resources>::Views<'_, A>,
    ) -> Result<Vec<Snapshot>>;

    /// Fails unless GL sees what CUDA wrote.
    fn gl_reads(&mut self, handle: &Self::Handle) -> Result<()>;
}

/// Runs groups of cells, and keeps their outcomes.
pub struct Runner<'r> {
    rig: &'r Rig,
    device: Device,
    pub report: Report,
}

/// Cells that share their hand-overs.
pub struct Group<'c, C> {
    pub cells: &'c [C],
    pub route: Route,
    /// Whether the objects are handed over as `WriteDiscard`.
    pub discards: bool,
}

impl<'r> Runner<'r> {
    pub fn new(rig: &'r Rig) -> Result<Self> {
        Ok(Self { rig, device: Device::new(rig)?, report: Report::default() })
    }

    /// `make` gives a cell a fresh object.
    pub fn run<C: Debug, S: Steps>(
        &mut self,
        group: Group<C>,
        make: impl Fn(&C) -> Result<(S, S::Handle)>,
    ) {
        if group.cells.is_empty() {
            return;
        }
        let mut run = GroupRun {
            rig: self.rig,
            device: &mut self.device,
            slots: Vec::new(),
            snapshots: Vec::new(),
            outcomes: group.cells.iter().map(|_| Ok(())).collect(),
        };
        let frames_ran = run.run_frames(&group, make);
        let log_was_read = run.check_snapshots();
        let shared_outcome = frames_ran.and(log_was_read);
        for (cell, outcome) in group.cells.iter().zip(run.outcomes) {
            let outcome = match &shared_outcome {
                Ok(()) => outcome,
                Err(error) => outcome.and(Err(anyhow!("{error:#}"))),
            };
            self.report.record(format!("{cell:?} by {:?}", group.route), outcome);
        }
    }
}

struct GroupRun<'r, S> {
    rig: &'r Rig,
    device: &'r mut Device,
    /// For each slot, the steps of each cell. `map` has one slot.
    slots: Vec<Vec<S>>,
    /// Each with the index of its cell.
    snapshots: Vec<(usize, Frame, Snapshot)>,
    /// The first failure of each cell.
    outcomes: Vec<Result<()>>,
}

/// Gives a slot's handles back from under its wrapper, if it has one.
type Unwrap<W, H> = fn(&mut W) -> &mut Vec<H>;

impl<S: Steps> GroupRun<'_, S> {
    fn run_frames<C>(
        &mut self,
        group: &Group<C>,
        make: impl Fn(&C) -> Result<(S, S::Handle)>,
    ) -> Result<()> {
        let mut new_slot = || -> Result<Vec<S::Handle>> {
            let (steps, handles) = group.cells.iter().map(&make).collect::<Result<_>>()?;
            self.slots.push(steps);
            Ok(handles)
        };
        let first = new_slot()?;
        match group.route {
            Route::Map if group.discards => self.by_map(WriteDiscard(first), |it| &mut it.0),
            Route::Map => self.by_map(first, |it| it),
            Route::Ring => {
                let slots = [first, new_slot()?];
                match group.discards {
                    true => self.by_ring(slots.map(WriteDiscard), |it| &mut it.0),
                    false => self.by_ring(slots, |it| it),
                }
            }
        }
    }

    fn by_map<W, A: Writable>(&mut self, mut slot: W, handles: Unwrap<W, S::Handle>) -> Result<()>
    where
        W: for<'m> Resources<
                Api = OpenGl,
                Views<'m, gl_cuda::ReadWrite> = ViewIter<'m, S::Handle, A>,
            >,
    {
        for number in 0..FRAMES {
            let frame = Frame { number, route: Route::Map };
            self.gl_writes(frame, 0, handles(&mut slot));
            let mut mapping = self.rig.interop.map(&self.rig.stream, &mut slot)?;
            self.cuda_works(frame, 0, mapping.get());
            mapping.unmap()?;
            self.gl_reads(frame, 0, handles(&mut slot));
        }
        Ok(())
    }

    fn by_ring<W, A: Writable>(
        &mut self,
        mut slots: [W; 2],
        handles: Unwrap<W, S::Handle>,
    ) -> Result<()>
    where
        W: for<'m> Resources<
                Api = OpenGl,
                Views<'m, gl_cuda::ReadWrite> = ViewIter<'m, S::Handle, A>,
            >,
    {
        let first_slots_name = S::name_of(&handles(&mut slots[0])[0]);
        let (mut gl_end, mut cuda_end) =
            self.rig.interop.create_ring(RoundTrip, Delivery::Fifo, slots)?;
        for number in 0..FRAMES {
            let frame = Frame { number, route: Route::Ring };
            let mut slot = gl_end.acquire()?;
            let index = usize::from(S::name_of(&handles(&mut slot)[0]) != first_slots_name);
            self.gl_writes(frame, index, handles(&mut slot));
            slot.publish((frame, index))?;

            let mut received = cuda_end.receive(&self.rig.stream)?;
            self.cuda_works(frame, index, received.get());
            received.release()?;

            let is_last = number + 1 == FRAMES;
            let left_in_flight = if is_last { 0 } else { gl_end.depth() - 1 };
            while gl_end.in_flight() > left_in_flight {
                let mut returned = gl_end.receive()?;
                let (frame, index) = *returned.value();
                self.gl_reads(frame, index, handles(&mut returned));
            }
        }
        Ok(())
    }

    /// Only the last write and the first read of a frame can race with CUDA, so cells take turns.
    fn cells_in_turn(&self, frame: Frame) -> impl Iterator<Item = usize> + use<S> {
        let count = self.outcomes.len();
        (0..count).map(move |cell| (cell + frame.number as usize) % count)
    }

    fn gl_writes(&mut self, frame: Frame, slot: usize, handles: &mut [S::Handle]) {
        for cell in self.cells_in_turn(frame) {
            let outcome = self.slots[slot][cell].gl_writes(frame, &mut handles[cell]);
            self.note(cell, frame, "GL's write", outcome);
        }
    }

    fn cuda_works<A: Writable>(
        &mut self,
        frame: Frame,
        slot: usize,
        views: ViewIter<S::Handle, A>,
    ) {
        for (cell, view) in views.enumerate() {
            let outcome = self.slots[slot][cell].cuda_works::<A>(frame, self.device, view);
            let outcome = outcome.map(|snapshots| {
                self.snapshots.extend(snapshots.into_iter().map(|it| (cell, frame, it)));
            });
            self.note(cell, frame, "CUDA's work", outcome);
        }
    }

    fn gl_reads(&mut self, frame: Frame, slot: usize, handles: &[S::Handle]) {
        for cell in self.cells_in_turn(frame) {
            let outcome = self.slots[slot][cell].gl_reads(&handles[cell]);
            self.note(cell, frame, "GL's read", outcome);
        }
    }

    fn check_snapshots(&mut self) -> Result<()> {
        let log = self.device.take_log()?;
        let mut reported = HashSet::new();
        for (cell, frame, snapshot) in &self.snapshots {
            let Err(error) = snapshot.check(&log) else { continue };
            if reported.insert(cell) {
                // Either failure may be the cause of the other, so both are told.
                let in_cuda = format!("frame {}, CUDA's read: {error}", frame.number);
                self.outcomes[*cell] = Err(match &self.outcomes[*cell] {
                    Ok(()) => anyhow!(in_cuda),
                    Err(other) => anyhow!("{in_cuda}; and {other:#}"),
                });
            }
        }
        Ok(())
    }

    fn note(&mut self, cell: usize, frame: Frame, step: &str, outcome: Result<()>) {
        let outcome = take_gl_error(self.rig.unchecked_gl()).and(outcome);
        if self.outcomes[cell].is_ok() {
            self.outcomes[cell] =
                outcome.with_context(|| format!("frame {}, {step}", frame.number));
        }
    }
}
