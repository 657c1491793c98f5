//! A mapping: the four steps back to back. Its state is kept here and used again, so one that was
//! forgotten, or that could not end, is ended by a later call.

use super::{Batch, Contents, CudaHalf, GlHalf, Reach, Signal};
use crate::{
    backend::Backend,
    backend::opengl::OpenGl,
    cuda::UserStream,
    registry::{Loan, Registry},
    types::{Result, drop_returned_values, log_failure},
};
use parking_lot::Mutex;
use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
};

/// A state that changes streams makes one wait for the other, which can cost the GPU a time slice
/// of 2 ms. So up to this many streams have a state each.
const MOST_IDLE_STATES: usize = 8;

/// A back end, with its half of a mapping. An API that only registers has nothing to do there.
pub(crate) trait GraphicsApi: Backend {
    type Half: Default;

    fn give(&self, _: &mut Self::Half, _: &Batch<Self>, _: &mut CudaHalf) -> Result<()> {
        Ok(())
    }

    fn take(
        &self,
        _: &mut Self::Half,
        _: &Batch<Self>,
        _: &mut CudaHalf,
        _: Contents,
    ) -> Result<()> {
        Ok(())
    }
}

impl GraphicsApi for OpenGl {
    type Half = GlHalf;

    fn give(&self, half: &mut GlHalf, batch: &Batch<Self>, cuda: &mut CudaHalf) -> Result<()> {
        half.give(self, batch, cuda, Contents::Travel, Reach::GlThread)
    }

    fn take(
        &self,
        half: &mut GlHalf,
        batch: &Batch<Self>,
        cuda: &mut CudaHalf,
        contents: Contents,
    ) -> Result<()> {
        half.take(self, batch, cuda, contents)
    }
}

#[cfg(all(windows, feature = "d3d9"))]
impl GraphicsApi for crate::backend::d3d9::Direct3d9 {
    type Half = ();
}

pub(crate) struct MappingState<B: GraphicsApi> {
    pub cuda: Arc<Mutex<CudaHalf>>,
    graphics: RefCell<B::Half>,
    batch: RefCell<Batch<B>>,
    /// What the hand-back is to carry. `None` if the state is idle.
    owed: Cell<Option<Contents>>,
}

impl<B: GraphicsApi> MappingState<B> {
    /// Lets whoever has one of the handles end the mapping, as its owner borrows them all.
    pub fn allow_reclaiming(self: &Rc<Self>) {
        self.batch.borrow().lend_to(Rc::<Self>::downgrade(self));
    }

    fn is_idle(&self) -> bool {
        self.owed.get().is_none()
    }

    fn become_idle(&self, cuda: &mut CudaHalf) {
        // Most programs map the same objects again, and listing them anew is a tenth of the cost.
        if !cuda.members.are_created_shared() {
            cuda.unload(drop);
        }
        self.batch.borrow_mut().clear();
        self.owed.set(None);
    }

    fn end_and_take(&self, backend: &B, cuda: &mut CudaHalf, contents: Contents) -> Result<()> {
        let _current = backend.cuda().enter()?;
        cuda.end(Signal::Now)?;
        backend.enter()?;
        backend.take(&mut self.graphics.borrow_mut(), &self.batch.borrow(), cuda, contents)
    }
}

impl<B: GraphicsApi> Loan<B> for MappingState<B> {
    fn hand_back(&self, backend: &B) -> Result<()> {
        let Some(contents) = self.owed.get() else { return Ok(()) };
        let cuda = &mut *self.cuda.lock();
        let ended = self.end_and_take(backend, cuda, contents);
        match &ended {
            Ok(()) => self.become_idle(cuda),
            Err(error) if error.is_ending() => {
                cuda.abandon();
                self.become_idle(cuda);
            }
            Err(_) => {}
        }
        ended
    }

    fn forget_last_objects(&self) {
        if self.is_idle() {
            self.cuda.lock().unload(drop);
        }
    }
}

/// Begins an `Interop`'s mappings.
pub(crate) struct Mapper<B: GraphicsApi> {
    states: RefCell<Vec<Rc<MappingState<B>>>>,
    pub registry: Rc<Registry<B>>,
}

impl<B: GraphicsApi> Mapper<B> {
    pub fn new(registry: Rc<Registry<B>>) -> Self {
        Self { states: RefCell::default(), registry }
    }

    /// Hands the objects that `collect` lists to CUDA. `Registry::end_loan` ends the mapping.
    pub fn map(
        &self,
        stream: UserStream,
        collect: impl FnOnce(&mut Batch<B>) -> Result<()>,
    ) -> Result<Rc<MappingState<B>>> {
        let backend = &self.registry.backend;
        let _current = self.registry.enter()?;
        stream.checked(backend.cuda())?;
        let state = self.idle_state(&stream)?;
        let mut cuda = state.cuda.lock();
        let mut batch = state.batch.borrow_mut();
        let given = collect(&mut batch).and_then(|()| {
            cuda.load(&batch, drop);
            backend.give(&mut state.graphics.borrow_mut(), &batch, &mut cuda)
        });
        drop(batch);
        given.inspect_err(|_| state.become_idle(&mut cuda))?;
        let begun = cuda.begin(backend.cuda(), stream, Reach::GlThread);
        drop(cuda);
        if let Err(error) = begun {
            // CUDA has written nothing, so GL takes the objects back as they are.
            state.owed.set(Some(Contents::Stay));
            log_failure("undoing a hand-over", self.registry.end_loan(state));
            return Err(error);
        }
        state.owed.set(Some(Contents::Travel));
        state.batch.borrow().count_hand_over();
        Ok(state)
    }

    /// Ends a mapping that keeps no `Rc` of its state, which forgetting it would leak.
    pub fn end(&self, state: &MappingState<B>) -> Result<()> {
        let own = self.states.borrow().iter().find(|own| std::ptr::eq(&***own, state)).cloned();
        self.registry.end_loan(own.expect("a mapper keeps its states until it drops"))
    }

    fn idle_state(&self, stream: &UserStream) -> Result<Rc<MappingState<B>>> {
        let mut states = self.states.borrow_mut();
        let mut idle = states.iter().enumerate().filter(|(_, state)| state.is_idle());
        if let Some((_, own)) =
            idle.clone().find(|(_, state)| state.cuda.lock().was_last_on(stream))
        {
            return Ok(own.clone());
        }
        let is_full = idle.clone().count() >= MOST_IDLE_STATES;
        let unused = idle.clone().find(|(_, state)| state.cuda.lock().is_unused());
        let state = match unused.or(idle.next().filter(|_| is_full)) {
            Some((index, _)) => states.remove(index),
            None => self.new_state()?,
        };
        // The one that has gone longest without a new stream stays first.
        states.push(state.clone());
        Ok(state)
    }

    fn new_state(&self) -> Result<Rc<MappingState<B>>> {
        let state = Rc::new(MappingState {
            cuda: Arc::new(Mutex::new(CudaHalf::new(self.registry.cuda())?)),
            graphics: RefCell::default(),
            batch: RefCell::default(),
            owed: Cell::new(None),
        });
        self.registry.add_loan(Rc::<MappingState<B>>::downgrade(&state));
        Ok(state)
    }
}

impl<B: GraphicsApi> Drop for Mapper<B> {
    fn drop(&mut self) {
        drop_returned_values();
        for state in self.states.take() {
            // If a forgotten mapping cannot end yet, the registry keeps it.
            _ = self.registry.end_loan(state.clone());
            state.forget_last_objects();
        }
    }
}
