//! The GL end of a presenter, which owns the textures and follows the tensors' size.

use super::{PresenterOptions, TensorPusher, spill::FrameValue};
use crate::{
    backend::opengl::{OpenGl, Recipe},
    hand_over::{Batch, Mapper},
    registry::{Handle, Registry},
    ring_core::{BoundGlEnd, Flow, GlEndCore, Handles, create_ring},
    types::{AccessMode, Error, Extent, Format, GlName, Result, Target},
};
use std::{rc::Rc, time::Duration};

/// The frame that a presenter is showing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct PresentedFrame {
    /// A `GL_TEXTURE_2D`. It holds the frame until the presenter gives another, and is not yours to
    /// delete.
    pub name: GlName,
    /// The texture's size, which is the tensor's.
    pub size: Extent,
    /// Counts pushed frames from 0. A gap means dropped frames.
    pub sequence: u64,
}

struct Slot(Handle<OpenGl>);

impl Handles for Slot {
    fn collect(&self, registry: &Registry<OpenGl>, into: &mut Batch<OpenGl>) -> Result<()> {
        into.push(registry, &self.0, AccessMode::WriteDiscard)
    }
}

/// What a presenter's slots are like.
#[derive(Clone, Copy)]
struct Textures {
    format: Format,
    size: Extent,
    count: usize,
}

impl Textures {
    fn create(self, registry: &Rc<Registry<OpenGl>>) -> Result<Vec<Slot>> {
        let shape = Recipe::default().image(Target::Tex2d, self.format, self.size)?;
        (0..self.count).map(|_| registry.create(shape, Recipe::default()).map(Slot)).collect()
    }
}

/// All that stays on the GL thread.
struct GlSide {
    end: GlEndCore<Slot, FrameValue>,
    textures: Textures,
    /// For the copy of a frame of a new size.
    mapper: Mapper<OpenGl>,
}

impl GlSide {
    /// Returns whether there was a new frame in time.
    fn receive(&mut self, timeout: Option<Duration>) -> Result<bool> {
        if !self.end.receive(timeout)? {
            return Ok(false);
        }
        if let Err(error) = self.follow_size() {
            // The slot's texture holds some older frame, which must not be shown as this one.
            return self.end.release().and(Err(error));
        }
        Ok(true)
    }

    /// If the frame has another size than its slot, this gives it, and later frames, textures that fit.
    fn follow_size(&mut self) -> Result<()> {
        let frame = self.end.current().expect("a frame has just been received");
        let Some(spill) = frame.value.take() else { return Ok(()) };
        let size = spill.size();
        let Slot(texture) = frame.handles;
        *texture = texture.resized_picture(size)?;
        spill.copy_to(texture, &self.mapper)?;
        spill.retire(&self.end.ring);
        if size != self.textures.size {
            let textures = Textures { size, ..self.textures };
            self.end.replace_slots(textures.create(&self.mapper.registry)?)?;
            self.textures = textures;
        }
        Ok(())
    }

    fn current(&mut self) -> Option<PresentedFrame> {
        let frame = self.end.current()?;
        let Slot(texture) = frame.handles;
        let size = texture.object().shape().image().size;
        Some(PresentedFrame { name: texture.name(), size, sequence: frame.sequence })
    }
}

/// Gives the GL thread a texture for each tensor of its [`TensorPusher`].
///
/// Its calls work and fail as those of the [typed presenter](crate::Presenter) do, or with
/// [`WrongThread`](crate::Error::WrongThread).
pub struct Presenter {
    gl_side: BoundGlEnd<GlSide, FrameValue>,
}

impl Presenter {
    pub(crate) fn new(
        registry: &Rc<Registry<OpenGl>>,
        size: Extent,
        options: PresenterOptions,
    ) -> Result<(Self, TensorPusher)> {
        let textures = Textures { format: options.format, size, count: options.pacing.slots(1)? };
        let slots = textures.create(registry)?;
        let (end, cuda_end) = create_ring(registry, Flow::ToGl, options.pacing.delivery, slots)?;
        let pusher = TensorPusher::new(cuda_end, size, registry.backend.gl.longest_texture_side());
        let ring = end.ring.clone();
        let gl_side = GlSide { end, textures, mapper: Mapper::new(registry.clone()) };
        Ok((Self { gl_side: BoundGlEnd::new(ring, gl_side) }, pusher))
    }

    /// The texture to draw now: see [`Presenter::texture`](crate::Presenter::texture).
    pub fn texture(&mut self) -> Result<Option<PresentedFrame>> {
        let gl_side = self.gl_side.get_mut()?;
        match gl_side.receive(Some(Duration::ZERO)) {
            Ok(_) | Err(Error::Disconnected) => Ok(gl_side.current()),
            Err(error) => Err(error),
        }
    }

    /// Waits for a new frame, and gives `None` after `timeout`, if there is one.
    pub fn next_texture(&mut self, timeout: Option<Duration>) -> Result<Option<PresentedFrame>> {
        let gl_side = self.gl_side.get_mut()?;
        let is_new = gl_side.receive(timeout)?;
        Ok(gl_side.current().filter(|_| is_new))
    }

    /// For a caller that waits in short steps, so that it can be interrupted. After a step of
    /// [`next_texture`](Self::next_texture) has timed out, this gives the
    /// [`WouldDeadlock`](crate::Error::WouldDeadlock) that one wait as long as `waited` would have.
    pub fn check_for_deadlock(&self, waited: Duration) -> Result<()> {
        // The GPU finishes a frame in flight by itself.
        if self.in_flight() > 0 { Ok(()) } else { self.gl_side.ring.check_for_deadlock(waited) }
    }

    /// Frames that are pushed, and have neither been shown nor dropped.
    pub fn in_flight(&self) -> usize {
        self.gl_side.ring.monitor.in_flight()
    }

    /// Frames that `Latest` has dropped for newer ones.
    pub fn dropped(&self) -> u64 {
        self.gl_side.ring.monitor.dropped()
    }
}

impl std::fmt::Debug for Presenter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Presenter({} in flight)", self.in_flight())
    }
}
