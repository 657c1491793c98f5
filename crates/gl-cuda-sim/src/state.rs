//! All of the simulator's state, behind one lock, and the checks that every call begins with.

use crate::{
    array, capture, context, control::Settings, graphics, kernel, memory, reset, shared, stream,
};
use gl_cuda_sys::CUresult;
use parking_lot::Mutex;
use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

pub type Outcome<T = ()> = Result<T, CUresult>;

/// Any driver handle. None is ever used twice, so a stale one is always caught.
pub type Handle = usize;

/// Handles lie this far apart, which leaves room to name an array's levels.
pub const SPACING: usize = 64;

pub const DEINITIALIZED: CUresult = CUresult(4);

/// Ends the process, for a mistake on which the real driver crashes or hangs.
pub fn crash(mistake: &str) -> ! {
    eprintln!("the real driver would crash or hang here: {mistake}");
    eprintln!("{}", std::backtrace::Backtrace::capture());
    std::process::abort()
}

pub fn ensure(condition: bool, otherwise: CUresult) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// The live objects of one kind, and the handles that a reset has made stale.
pub struct Table<T>(pub BTreeMap<Handle, T>, BTreeSet<Handle>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new(), BTreeSet::new())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, item: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let handle = NEXT.fetch_add(SPACING, Ordering::Relaxed);
        self.0.insert(handle, item);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Outcome<&mut T> {
        self.crash_if_stale(handle);
        self.0.get_mut(&handle).ok_or(CUresult::ERROR_INVALID_HANDLE)
    }

    pub fn remove(&mut self, handle: Handle) -> Outcome<T> {
        self.crash_if_stale(handle);
        self.0.remove(&handle).ok_or(CUresult::ERROR_INVALID_HANDLE)
    }

    pub fn make_stale(&mut self, handle: Handle) {
        self.0.remove(&handle);
        self.1.insert(handle);
    }

    pub fn make_all_stale(&mut self) {
        self.1.extend(std::mem::take(&mut self.0).into_keys());
    }

    pub fn is_stale(&self, handle: Handle) -> bool {
        self.1.contains(&handle)
    }

    pub fn crash_if_stale(&self, handle: Handle) {
        if self.is_stale(handle) {
            let kind = std::any::type_name::<T>();
            crash(&format!("a {kind} from before a reset was passed to the driver"));
        }
    }
}

#[derive(Default)]
pub struct Sim {
    pub settings: Settings,
    pub contexts: Table<context::Context>,
    pub streams: Table<stream::Stream>,
    pub events: Table<stream::Event>,
    pub graphs: Table<Vec<stream::Work>>,
    pub user_objects: Table<Rc<capture::UserObject>>,
    pub modules: Table<kernel::Module>,
    pub allocations: BTreeMap<u64, Rc<memory::Bytes>>,
    pub pyramids: Table<array::Pyramid>,
    /// Surface and texture objects, by address, each with its pyramid.
    pub images: BTreeMap<u64, (Box<array::Image>, Handle)>,
    pub resources: Table<graphics::Resource>,
    /// Resources whose unregistering was refused.
    pub abandoned: usize,
    /// Calls of `cuGraphicsMapResources` that succeeded.
    pub maps: usize,
    /// Calls that free something, and had to wait for a kernel that was still running.
    pub stalled_frees: usize,
    /// Calls that were refused because their thread had no GL context.
    pub calls_without_gl: usize,
    /// The contexts that `cuCtxDestroy` has ended.
    pub destroyed_contexts: BTreeSet<Handle>,
    pub stale_addresses: reset::StaleAddresses,
    pub shared: shared::State,
    /// The call in progress returns no sooner than this. It sleeps once the lock is free.
    pub sleep_until: Option<Instant>,
}

// SAFETY: its raw pointers lead to memory that it owns, and are used only under the lock.
unsafe impl Send for Sim {}

pub static SIM: LazyLock<Mutex<Sim>> = LazyLock::new(Mutex::default);

thread_local! {
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const"))]
    pub static CURRENT: Cell<Handle> = const { Cell::new(0) };
    /// The contexts below the current one. An array leaves no destructor on a plug-in's thread.
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const"))]
    pub static PUSHED_DOWN: Cell<[Handle; 16]> = const { Cell::new([0; 16]) };
}

/// Tells threads apart.
pub fn thread() -> usize {
    CURRENT.with(|current| current.as_ptr() as usize)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    /// Not even a working driver: it is never made to fail.
    Never,
    Nothing,
    /// A current context that has not faulted.
    Context,
    /// A current context. The object goes even if the call reports a failure.
    Release,
}

pub fn call(needs: Needs, body: impl FnOnce(&mut Sim) -> Outcome) -> CUresult {
    let mut sim = SIM.lock();
    let injected = if needs == Needs::Never { Ok(()) } else { sim.settings.count_call() };
    let outcome = match needs {
        Needs::Never | Needs::Nothing => injected.and_then(|()| body(&mut sim)),
        Needs::Context | Needs::Release if sim.context().is_ok_and(|it| it.is_reset) => {
            // The body runs only so that it crashes on a stale handle.
            _ = body(&mut sim);
            Err(CUresult::ERROR_CONTEXT_IS_DESTROYED)
        }
        Needs::Context => {
            injected.and(sim.healthy()).and_then(|()| body(&mut sim)).and(sim.healthy())
        }
        Needs::Release => {
            sim.context().map(drop).and_then(|()| body(&mut sim)).and(injected).and(sim.healthy())
        }
    };
    sim.calls_without_gl += usize::from(outcome == Err(CUresult::ERROR_INVALID_GRAPHICS_CONTEXT));
    let pause = sim.sleep_until.take().map(|until| until.saturating_duration_since(Instant::now()));
    drop(sim);
    pause.into_iter().for_each(std::thread::sleep);
    outcome.err().unwrap_or(CUresult::SUCCESS)
}

impl Sim {
    pub fn context(&mut self) -> Outcome<&mut context::Context> {
        self.contexts.get(CURRENT.get()).or(Err(CUresult::ERROR_INVALID_CONTEXT))
    }

    /// Fails if the context will have faulted by the time that the call in progress returns.
    pub fn healthy(&mut self) -> Outcome {
        let Some(fault) = self.context()?.fault else { return Ok(()) };
        let returns_at = self.sleep_until.max(Some(Instant::now()));
        ensure(returns_at < fault.shows_at, fault.code)
    }

    /// Everything that the application has made and not destroyed, but contexts.
    pub fn live_objects(&self) -> usize {
        let streams = self.streams.0.values().filter(|stream| stream.is_owned()).count();
        let tables = [
            self.events.0.len(),
            self.graphs.0.len(),
            self.user_objects.0.len(),
            self.modules.0.len(),
            self.resources.0.len(),
        ];
        let memory = self.allocations.len() + self.pyramids.0.len() + self.images.len();
        self.abandoned
            + streams
            + tables.iter().sum::<usize>()
            + memory
            + self.shared.live_objects()
    }
}
