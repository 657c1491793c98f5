//! The OpenGL back end. It chooses a transport for each object, and gives a hand-over the steps of
//! each transport.

mod adopt;
mod availability;
mod create;
mod options;
mod registered;
mod report;
mod semaphores;
mod shared;
mod staged;
mod twin;

pub(crate) use adopt::Expectation;
pub(crate) use availability::Policy;
pub(crate) use options::Recipe;
pub use options::{AdoptOptions, BufferOptions, ImageOptions};
pub use report::Report;
pub(crate) use semaphores::{CudaSemaphores, GlSemaphores, Rotation};

use super::{
    Backend, Object, opengl::availability::Verdict, opengl::shared::SharedTransport,
    opengl::staged::StagingBuffer, opengl::twin::Twin, watchdog::Watch,
};
use crate::{
    cuda::{Context, ContextSource, CudaDevice, Driver, OrphanCollector, OwnedStream},
    gl::{Gl, GlObject, GlStorage, NameClaim, Owned},
    types::{GlName, Life, Result, Shape, Transport, log_failure},
};
use std::{
    cell::{Cell, OnceCell, RefCell},
    ffi::{CStr, c_void},
    rc::Rc,
    sync::Arc,
};

/// Marks handles of OpenGL objects, as `Resources::Api`.
pub struct OpenGl {
    policy: Policy,
    /// The CUDA device that draws, or the driver's reason why none does.
    drawing: Result<CudaDevice, gl_cuda_sys::CUresult>,
    shared: Verdict<SharedTransport>,
    /// Made as they are needed. CUDA is not using them between calls.
    staging_buffers: RefCell<Vec<StagingBuffer>>,
    has_warned_of_staged: Cell<bool>,
    /// Started at the first hand-over.
    watch: OnceCell<Rc<Watch>>,
    /// A list for one call's use, kept for its capacity.
    names: RefCell<Vec<GlName>>,
    orphans: OrphanCollector,
    pub(crate) stream: OwnedStream,
    pub(crate) gl: Rc<Gl>,
    cuda: Arc<Context>,
}

/// GL's side of an object.
pub(crate) struct GlEntry {
    pub object: GlObject,
    /// How it was made, if we made it.
    pub recipe: Option<Recipe>,
    /// What it must stay, if the user can change or delete it.
    expectation: Option<Expectation>,
    name_claim: NameClaim,
    /// As of the last hand-over.
    storage_kind: Cell<GlStorage>,
    /// Deletes it, if it is ours.
    owner: RefCell<Option<Owned<GlObject>>>,
    twin: RefCell<Option<Twin>>,
    /// The memory object of a Shared one.
    memory: Option<Rc<Owned<u32>>>,
}

impl GlEntry {
    fn new(object: GlObject, name_claim: NameClaim, twin: Option<Twin>) -> Self {
        Self {
            object,
            recipe: None,
            expectation: None,
            name_claim,
            storage_kind: Cell::new(GlStorage::Immutable),
            owner: RefCell::new(None),
            twin: RefCell::new(twin),
            memory: None,
        }
    }

    /// The user can delete any other object, and its name can then mean one of another target.
    pub fn target_if_created(&self) -> Option<u32> {
        self.expectation.is_none().then(|| self.object.gl_target())
    }
}

impl OpenGl {
    /// Joins the current GL context to a CUDA context.
    ///
    /// # Safety
    /// `loader` returns null, or the named function of the current context.
    pub(crate) unsafe fn new(
        loader: &mut dyn FnMut(&CStr) -> *const c_void,
        source: ContextSource,
        policy: Policy,
    ) -> Result<Self> {
        let life = Arc::new(Life::default());
        // SAFETY: the caller's promise.
        let gl = unsafe { Gl::load(loader, life.clone()) }?;
        let driver = Driver::start()?;
        let drawing = driver.gl_devices();
        let mut allowed = drawing.clone().unwrap_or_default();
        if allowed.is_empty() || policy.forced == Some(Transport::Staged) {
            allowed.extend_from_slice(&driver.devices);
        }
        let cuda = Context::new(driver, source, &allowed, life)?;
        let _current = cuda.enter()?;
        let ours_or_first = |mut all: Vec<_>| {
            if all.contains(&cuda.device) { cuda.device.clone() } else { all.remove(0) }
        };
        let backend = Self {
            policy,
            drawing: drawing.map(ours_or_first),
            shared: Verdict::default(),
            staging_buffers: RefCell::default(),
            has_warned_of_staged: Cell::new(false),
            watch: OnceCell::new(),
            names: RefCell::default(),
            orphans: OrphanCollector::default(),
            stream: OwnedStream::new(&cuda)?,
            gl: Rc::new(gl),
            cuda,
        };
        backend.check_policy()?;
        Ok(backend)
    }

    /// From now on, a fault is noticed with no call from the user.
    pub(crate) fn watch_for_faults(&self) -> Result<()> {
        self.watch().map(drop)
    }

    fn watch(&self) -> Result<&Rc<Watch>> {
        if let Some(watch) = self.watch.get() {
            return Ok(watch);
        }
        let watch = Watch::start(&self.cuda)?;
        Ok(self.watch.get_or_init(|| Rc::new(watch)))
    }

    /// Refuses to give CUDA objects to write that could not come back.
    pub(crate) fn check_writable<'a>(
        &self,
        objects: impl Iterator<Item = &'a Object<Self>>,
    ) -> Result<()> {
        self.gl.check_writable(objects.filter_map(|object| match object.shape() {
            Shape::Image(image) => Some((object.id, image.format)),
            Shape::Buffer(_) => None,
        }))
    }

    /// Calls `work` with the names of the buffers among `objects`.
    fn with_buffer_names<'a>(
        &self,
        objects: impl Iterator<Item = &'a Object<Self>>,
        work: impl FnOnce(&[GlName]),
    ) {
        let mut names = self.names.borrow_mut();
        names.clear();
        for object in objects {
            if let GlObject::Buffer(name) = object.entry.object {
                names.push(name);
            }
        }
        work(&names);
    }
}

impl Backend for OpenGl {
    type Entry = GlEntry;

    fn cuda(&self) -> &Arc<Context> {
        &self.cuda
    }

    fn enter(&self) -> Result<()> {
        self.gl.enter()?;
        self.orphans.collect(&self.cuda);
        Ok(())
    }

    fn verify(&self, object: &Object<Self>) -> Result<()> {
        self.follow(object)
    }

    fn release(&self, object: &Object<Self>) {
        let entry = &object.entry;
        if object.storage.borrow().was_used() && self.gl.identity.is_usable() {
            log_failure("waiting for GL", self.gl.outlast_waits());
        }
        // The wait may have found a fault, so this checks anew that GL may be called.
        self.gl.remove_tag(&entry.name_claim, entry.object);
        if object.is_displaced.get()
            && let Some(owner) = entry.owner.take()
        {
            owner.disown();
        }
    }

    fn label(&self, object: &Object<Self>) -> String {
        let can_ask = self.gl.identity.is_usable() && self.gl.exists(object.id);
        let asked = can_ask.then(|| self.gl.label(object.entry.object));
        let given = || object.entry.recipe.as_ref().map(|recipe| recipe.label.clone());
        asked.filter(|label| !label.is_empty()).or_else(given).unwrap_or_default()
    }
}
