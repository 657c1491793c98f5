//! The GL half of a slot, and its two moves: to CUDA and back.

use super::{cargo::Cargo, schedule::Rules};
use crate::{
    OpenGl, Resources, Result,
    gl::{Barriers, Fence},
    registry::{Batch, Holder, Registry},
    side::{Member, Members, Mode},
    transport::GlSemaphores,
};

pub(super) struct GlHalf<S> {
    pub id: u64,
    /// Filled while CUDA holds the slot. Before `resources`, so that their handles drop last.
    batch: Batch<OpenGl>,
    pub resources: S,
    barriers: Barriers,
    pair: Option<GlSemaphores>,
    /// Follows GL's reads of the frame that it gave up, under `Latest`.
    pub draining: Option<Fence>,
    /// Scratch lists for the copies to and from the mirrors.
    lists: [Members; 2],
}

impl<S: Resources<Api = OpenGl>> GlHalf<S> {
    pub fn new(id: u64, resources: S) -> Self {
        let (batch, barriers, lists) = Default::default();
        Self { id, batch, resources, barriers, pair: None, draining: None, lists }
    }

    /// Readies a slot that starts with GL.
    pub fn check<V>(
        &mut self,
        registry: &Registry<OpenGl>,
        cargo: &mut Cargo<V>,
        rules: Rules,
    ) -> Result<()> {
        let prepared = self.prepare(registry, cargo, rules);
        self.batch.clear();
        prepared
    }

    /// Checks the handles, and makes what a hand-over of them needs.
    fn prepare<V>(
        &mut self,
        registry: &Registry<OpenGl>,
        cargo: &mut Cargo<V>,
        rules: Rules,
    ) -> Result<()> {
        self.batch.fill(registry, &self.resources)?;
        cargo.load(&self.batch.members)?;
        if registry.graphics.list_shared(&mut self.barriers, &self.batch) && self.pair.is_none() {
            let (pair, baton) =
                registry.graphics.new_baton(rules.latest && !rules.cuda_produces)?;
            (self.pair, cargo.baton) = (Some(pair), Some(baton));
        }
        Ok(())
    }

    /// On an error GL keeps the slot. `mirror` says that the CUDA end may be on another thread.
    pub fn give<V>(
        &mut self,
        registry: &Registry<OpenGl>,
        cargo: &mut Cargo<V>,
        rules: Rules,
        mirror: bool,
    ) -> Result<()> {
        let graphics = &registry.graphics;
        let given = self.prepare(registry, cargo, rules).and_then(|()| {
            cargo.mirrored = false;
            graphics.touch_before_map(&self.batch);
            if rules.cuda_produces {
                if rules.latest {
                    // Made here, since making one waits for the stream, and the producer must not.
                    cargo.mirrored = true;
                    let made = cargo.unload(&mut self.lists[1], graphics.stream.get());
                    self.lists[1].clear();
                    self.draining = Some(made.and_then(|()| graphics.gl.fence())?);
                }
                return Ok(());
            }
            if self.has_staged() {
                cargo.follow(graphics.stream.get())?;
                graphics.stage_to_cuda(&self.batch, graphics.stream.get())?;
            }
            graphics.copy_stand_ins(&self.batch, true)?;
            if mirror { self.fill_mirrors(graphics, cargo) } else { Ok(()) }
        });
        given.inspect_err(|_| self.batch.clear())?;
        if let Some((pair, baton)) = self.pair.as_ref().zip(cargo.baton.as_mut()) {
            baton.gl_gives(pair, &self.barriers);
        }
        self.batch.lend(Holder::Ring);
        Ok(())
    }

    pub fn fill_mirrors<V>(&mut self, graphics: &OpenGl, cargo: &mut Cargo<V>) -> Result<()> {
        if cargo.needs_gl_thread() {
            cargo.mirrored = true;
            self.copy_mirrors(graphics, cargo, true).inspect_err(|_| cargo.mirrored = false)?;
        }
        Ok(())
    }

    /// On an error CUDA keeps the slot. `has_frame` says that GL is to see what CUDA wrote.
    pub fn take<V>(
        &mut self,
        graphics: &OpenGl,
        cargo: &mut Cargo<V>,
        rules: Rules,
        has_frame: bool,
    ) -> Result<()> {
        let stream = graphics.stream.get();
        if has_frame && self.has_staged() {
            cargo.follow(stream)?;
            graphics.stage_to_gl(&self.batch, stream)?;
        }
        if has_frame && cargo.mirrored && cargo.has_registered() {
            self.copy_mirrors(graphics, cargo, false)?;
        }
        if has_frame {
            graphics.copy_stand_ins(&self.batch, false)?;
        }
        if rules.latest
            && rules.cuda_produces
            && let Some(baton) = &mut cargo.baton
        {
            // Publishing recorded only an event. That has finished, so any stream can signal.
            baton.cuda_gives(stream)?;
            cargo.mark(stream)?;
        }
        if let Some((pair, baton)) = self.pair.as_ref().zip(cargo.baton.as_mut()) {
            baton.gl_takes(pair, &self.barriers);
        }
        graphics.order_uploads(&self.batch);
        self.batch.clear();
        graphics.note_work();
        Ok(())
    }

    fn has_staged(&self) -> bool {
        self.batch
            .members
            .list
            .iter()
            .any(|member| member.side.transport == crate::Transport::Staged)
    }

    /// One batched map, and a device copy for each registered object that has something to carry.
    fn copy_mirrors<V>(
        &mut self,
        graphics: &OpenGl,
        cargo: &mut Cargo<V>,
        to_cuda: bool,
    ) -> Result<()> {
        let (stream, [registered, mirrors]) = (graphics.stream.get(), &mut self.lists);
        let (skip, mode) =
            if to_cuda { (Mode::Discard, Mode::Read) } else { (Mode::Read, Mode::Discard) };
        let carries = |member: &Member| member.side.resource().is_some() && member.mode != skip;
        let all = &self.batch.members.list;
        let copied = (|| {
            cargo.unload(mirrors, stream)?;
            registered.list.extend(
                all.iter().filter(|it| carries(it)).map(|it| Member::new(it.side.clone(), mode)),
            );
            cargo.follow(stream)?;
            registered.map(stream)?;
            let wanted =
                mirrors.list.iter().zip(all).filter(|pair| carries(pair.1)).map(|pair| pair.0);
            let copied = registered.list.iter().zip(wanted).try_for_each(|(object, mirror)| {
                let (from, to) = if to_cuda { (object, mirror) } else { (mirror, object) };
                // SAFETY: one is mapped until after the copy, and the cargo waits for its mark.
                unsafe { from.copy_to(to, stream) }
            });
            let marked = cargo.mark(stream);
            registered.unmap(stream).and(copied).and(marked)
        })();
        // Nothing else would come back to an unmap that failed.
        registered.undo_map(stream);
        registered.clear();
        mirrors.clear();
        copied
    }
}

impl<S> Drop for GlHalf<S> {
    fn drop(&mut self) {
        self.batch.clear();
    }
}
