//! What passes between the two ends with a slot: the CUDA halves of its handles, and its frame's
//! value.

use super::schedule::Payload;
use crate::{
    Result,
    cuda::{Context, Event, Stream},
    error::log_failure,
    shape::Shape,
    side::{CudaSide, Member, Members, Mode},
    transport::Baton,
};
use cudarc::driver::CudaStream;
use std::sync::{Arc, Weak};

enum Reach {
    /// Shared or Staged: any thread can use it.
    Anywhere(Arc<CudaSide>),
    /// Only the GL thread can map it, or let go of it. Elsewhere, CUDA works on `mirror`, which
    /// the GL end copies from or to.
    Registered { side: Weak<CudaSide>, shape: Shape, gather: bool, mirror: Option<Arc<CudaSide>> },
}

pub(super) struct Cargo<V> {
    pub value: Option<V>,
    objects: Vec<(Reach, Mode)>,
    lens: Vec<usize>,
    /// The mirrors, not the registered objects, are what CUDA works on for this frame.
    pub mirrored: bool,
    pub baton: Option<Baton>,
    /// Follows CUDA's last work on the slot.
    done: Event,
    known_finished: bool,
    /// The handle of the stream that it was on. Handles are reused, so this is only a hint.
    marked_on: usize,
    /// That stream itself, if it is the user's and the same on every thread.
    surely_on: Weak<CudaStream>,
    context: Arc<Context>,
}

impl<V> Cargo<V> {
    pub fn new(context: &Arc<Context>) -> Result<Box<Self>> {
        Ok(Box::new(Self {
            value: None,
            objects: Vec::new(),
            lens: Vec::new(),
            mirrored: false,
            baton: None,
            done: Event::new(context)?,
            known_finished: true,
            marked_on: 0,
            surely_on: Weak::new(),
            context: context.clone(),
        }))
    }

    /// Takes on the objects that GL is about to give. The user may have resized or swapped them.
    pub fn load(&mut self, members: &Members) -> Result<()> {
        let is_same = |(reach, mode): &(Reach, Mode), member: &Member| {
            let side = match reach {
                Reach::Anywhere(side) => Arc::as_ptr(side),
                Reach::Registered { side, .. } => side.as_ptr(),
            };
            (side, *mode) == (Arc::as_ptr(&member.side), member.mode)
        };
        let mut pairs = self.objects.iter().zip(&members.list);
        if self.objects.len() != members.list.len() || !pairs.all(|(old, new)| is_same(old, new)) {
            self.done.synchronize()?;
            let reach = |side: &Arc<CudaSide>| match side.resource() {
                None => Reach::Anywhere(side.clone()),
                Some(_) => {
                    let (shape, gather) = (side.shape, side.gather);
                    Reach::Registered { side: Arc::downgrade(side), shape, gather, mirror: None }
                }
            };
            self.objects =
                members.list.iter().map(|member| (reach(&member.side), member.mode)).collect();
        }
        self.lens.clone_from(&members.lens);
        Ok(())
    }

    pub fn has_registered(&self) -> bool {
        self.objects.iter().any(|(reach, _)| matches!(reach, Reach::Registered { .. }))
    }

    pub fn needs_gl_thread(&self) -> bool {
        !self.mirrored && self.has_registered()
    }

    /// Lists what CUDA works on: the mirrors if `mirrored`, made if need be.
    pub fn unload(&mut self, into: &mut Members, stream: Stream) -> Result<()> {
        into.clear();
        into.lens.clone_from(&self.lens);
        for (reach, mode) in &mut self.objects {
            let side = match reach {
                Reach::Anywhere(side) => side.clone(),
                Reach::Registered { side, shape, gather, mirror } => {
                    match ((!self.mirrored).then(|| side.upgrade()).flatten(), &*mirror) {
                        (Some(registered), _) => registered,
                        (None, Some(mirror)) => mirror.clone(),
                        (None, None) => mirror
                            .insert(CudaSide::plain(&self.context, *shape, *gather, stream)?)
                            .clone(),
                    }
                }
            };
            into.list.push(Member::new(side, *mode));
        }
        Ok(())
    }

    /// Frees the mirrors that the first frames used, before the CUDA end turned out to be local.
    pub fn drop_mirrors(&mut self) -> Result<()> {
        self.mirrored = false;
        for (reach, _) in &mut self.objects {
            if let Reach::Registered { mirror: mirror @ Some(_), .. } = reach {
                self.done.synchronize()?;
                *mirror = None;
            }
        }
        Ok(())
    }

    /// Whether following CUDA's last work on the slot would make `stream` wait for another.
    pub fn is_busy_elsewhere(&self, stream: Stream) -> bool {
        !self.known_finished && self.marked_on != stream.handle()
    }

    /// Makes `stream` follow CUDA's last work on the slot, which may have been on another.
    pub fn follow(&self, stream: Stream) -> Result<()> {
        if self.known_finished { Ok(()) } else { stream.wait(&self.done) }
    }

    /// Marks the end of CUDA's work so far.
    pub fn mark(&mut self, stream: Stream) -> Result<()> {
        (self.known_finished, self.marked_on) = (false, stream.handle());
        self.surely_on = Weak::new();
        self.done.record_or_wait(stream)
    }

    /// As `follow`, but it spares a quick frame the call where the stream is still the same.
    pub fn follow_users(&self, stream: &Arc<CudaStream>) -> Result<()> {
        match self.surely_on.as_ptr() == Arc::as_ptr(stream) {
            true => Ok(()),
            false => self.follow(Stream::new(&self.context, stream)),
        }
    }

    /// As `mark`, for `follow_users`.
    pub fn mark_users(&mut self, users: &Arc<CudaStream>, stream: Stream) -> Result<()> {
        self.mark(stream)?;
        if !stream.is_per_thread() {
            self.surely_on = Arc::downgrade(users);
        }
        Ok(())
    }
}

impl<V> Payload for Box<Cargo<V>> {
    fn is_finished(&mut self) -> bool {
        // If it cannot be asked, it is waited for. After a fault nothing more will run, and the
        // next call reports that.
        let wait = |error| {
            log_failure("polling a frame", Err::<(), _>(error));
            matches!(self.done.synchronize(), Ok(()) | Err(crate::Error::KernelFault { .. }))
        };
        self.known_finished = self.known_finished || self.done.is_finished().unwrap_or_else(wait);
        self.known_finished
    }
}

impl<V> Drop for Cargo<V> {
    fn drop(&mut self) {
        self.context.release(|| self.done.synchronize());
    }
}
