//! How the storage of a GL object is reached and handed over.
//!
//! [`OpenGl`] serves the registry. It chooses a transport for each object, and runs the three of
//! them side by side in a hand-over.

mod adopt;
mod availability;
mod create;
mod registered;
mod shared;
mod staged;

pub(crate) use adopt::Claim;
pub(crate) use availability::Policy;
pub(crate) use create::{Levels, Recipe};
pub(crate) use shared::{Baton, GlSemaphores, Link};

use crate::{
    Result,
    cuda::{Context, OwnedStream, Stream},
    deadline::Deadline,
    error::log_failure,
    gl::{Barriers, Fence, Gl, GlName, GlObject, GlStorage, NameClaim, Owned},
    registry::{Batch, Graphics, Object},
    side::Mode,
};
use shared::Shared;
use staged::Staged;
use std::{
    cell::{Cell, OnceCell, RefCell},
    fmt,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

/// A way for an object to get from GL to CUDA and back. The API is the same on all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// GL and CUDA import the same memory, and a hand-over is one semaphore each way. It serves
    /// created objects, and is the one on which a ring has several frames in flight.
    Shared,
    /// The object is registered with CUDA, and a hand-over is one batched map and unmap.
    Registered,
    /// The object is copied through host memory. It works wherever GL runs.
    Staged,
}

impl Transport {
    /// Every transport, fastest first.
    pub const ALL: &[Self] = &[Self::Shared, Self::Registered, Self::Staged];
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// Marks handles of OpenGL objects, as `Resources::Api`.
pub struct OpenGl {
    /// Started when it is first needed. An error is the reason why it cannot be.
    shared: OnceCell<Result<Shared, String>>,
    staged: Staged,
    policy: Policy,
    warned: Cell<bool>,
    /// Something was handed over since GL was last waited for.
    busy: Cell<bool>,
    /// Kept for its capacity.
    names: RefCell<Vec<GlName>>,
    pub(crate) stream: OwnedStream,
    pub(crate) gl: Rc<Gl>,
    pub(crate) cuda: Arc<Context>,
}

/// The GL half of an object.
pub(crate) struct Native {
    pub object: GlObject,
    /// How it was made, if we made it.
    pub recipe: Option<Recipe>,
    /// What it must stay, if the user can change or delete it.
    claim: Option<Claim>,
    name_claim: NameClaim,
    /// As of the last hand-over.
    storage: Cell<GlStorage>,
    /// Deletes it, if it is ours.
    owner: RefCell<Option<Owned<GlObject>>>,
    /// See `registered`.
    stand_in: RefCell<Option<Owned<GlObject>>>,
    _memory: Option<Rc<Owned<u32>>>,
}

impl Native {
    /// The user can delete any other object, and its name can then mean one of another target.
    pub fn target_if_created(&self) -> Option<u32> {
        self.claim.is_none().then(|| self.object.gl_target())
    }
}

impl OpenGl {
    pub(crate) fn new(gl: Gl, cuda: Arc<Context>, policy: Policy) -> Result<Self> {
        Ok(Self {
            shared: OnceCell::new(),
            staged: Staged::default(),
            policy,
            warned: false.into(),
            busy: false.into(),
            names: RefCell::default(),
            stream: OwnedStream::new(&cuda)?,
            gl: Rc::new(gl),
            cuda,
        })
    }

    /// Says that GL or CUDA has new work queued that a release may have to wait for.
    pub(crate) fn note_work(&self) {
        self.busy.set(true);
    }

    /// Lists the Shared objects of a batch, and returns whether there are any.
    pub(crate) fn list_shared(&self, barriers: &mut Barriers, batch: &Batch<Self>) -> bool {
        self.note_work();
        let shared = batch.iter().filter(|(_, member)| member.side.transport == Transport::Shared);
        barriers.set(
            shared
                .map(|(object, it)| (object.native.object, &it.side.shape, it.mode != Mode::Read)),
        );
        !barriers.is_empty()
    }

    /// The names of those buffers of a batch that `filter` picks.
    fn buffer_names(
        &self,
        batch: &Batch<Self>,
        filter: impl Fn(&Object<Self>) -> bool,
    ) -> std::cell::RefMut<'_, Vec<GlName>> {
        let mut names = self.names.borrow_mut();
        names.clear();
        for (object, _) in batch.iter() {
            if let GlObject::Buffer(name) = object.native.object
                && filter(object)
            {
                names.push(name);
            }
        }
        names
    }

    /// `glBufferData` can put a registered buffer in host memory, where CUDA fails to map it.
    pub(crate) fn touch_before_map(&self, batch: &Batch<Self>) {
        // Where no shader can run, `follow` has registered these anew.
        self.gl.touch_by_shader(&self.buffer_names(batch, Object::may_have_left_the_gpu));
    }

    /// Keeps the user's next uploads behind a hand-back, where Vulkan has not seen to that.
    pub(crate) fn order_uploads(&self, batch: &Batch<Self>) {
        if matches!(self.shared.get(), Some(Ok(_))) {
            return;
        }
        let has_own_storage = |object: &Object<Self>| object.transport() != Transport::Shared;
        self.gl.order_uploads(&self.buffer_names(batch, has_own_storage));
    }

    /// Whether GL passed `fence` before `deadline`. After a kernel's fault it may never.
    pub(crate) fn wait_for(&self, fence: &Fence, deadline: Deadline) -> Result<bool> {
        const SLICE: Duration = Duration::from_millis(20);
        loop {
            let left = deadline.left().unwrap_or(SLICE);
            if fence.passed(left.min(SLICE)) {
                return Ok(true);
            }
            self.stream.get().is_idle()?;
            if left.is_zero() {
                return Ok(false);
            }
        }
    }
}

impl Graphics for OpenGl {
    type Native = Native;
    type Link = Link;

    fn enter(&self) -> Result<()> {
        self.gl.enter()
    }

    fn verify(&self, object: &Object<Self>) -> Result<()> {
        self.follow(object)
    }

    fn to_cuda(&self, link: &mut Link, batch: &mut Batch<Self>, stream: Stream) -> Result<()> {
        link.prepare(self, batch, stream)?;
        if !link.carries_all_of(batch) {
            self.stage_to_cuda(batch, stream)?;
            self.copy_stand_ins(batch, true)?;
            self.touch_before_map(batch);
            batch.members.map(stream)?;
        }
        link.pass_to_cuda(stream).inspect_err(|_| batch.members.undo_map(stream))
    }

    fn to_graphics(&self, link: &mut Link, batch: &mut Batch<Self>, stream: Stream) -> Result<()> {
        self.note_work();
        batch.members.unmap(stream)?;
        link.pass_to_gl(stream)?;
        if !link.carries_all_of(batch) {
            self.copy_stand_ins(batch, false)?;
            self.stage_to_gl(batch, stream)?;
            self.order_uploads(batch);
        }
        Ok(())
    }

    fn release(&self, object: &Object<Self>) {
        if object.hand_overs.get() > 0 && object.side.borrow().needs_idle_gpu() {
            self.settle();
        }
        let native = &object.native;
        self.gl.remove_tag(&native.name_claim, native.object);
        if object.displaced.get() {
            native.owner.take().into_iter().for_each(Owned::disown);
        }
    }

    /// GL comes after every hand-back, so once GL is idle, CUDA has finished with our objects.
    fn settle(&self) {
        if self.busy.take() {
            let waited = self
                .cuda
                .enter()
                .and_then(|_current| self.wait_for(&self.gl.fence()?, Deadline::NEVER));
            log_failure("waiting for GL", waited);
        }
    }

    fn label(&self, object: &Object<Self>) -> String {
        let can_ask = self.gl.is_current() && self.gl.exists(object.id);
        let asked = can_ask.then(|| self.gl.label(object.native.object));
        let given = || object.native.recipe.as_ref().map(|recipe| recipe.label.clone());
        asked.filter(|label| !label.is_empty()).or_else(given).unwrap_or_default()
    }
}
