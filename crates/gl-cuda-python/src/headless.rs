//! Keeps headless GL contexts on their own threads, whichever thread collects their `Interop`.

use crate::{errors::Result, process::ProcessBound};
use gl_cuda::headless::{Headless, Profile};
use std::{
    cell::RefCell,
    sync::{Arc, Weak},
};

thread_local! {
    /// This thread's contexts, each with the token of the handle that keeps it.
    static CONTEXTS: RefCell<Vec<(Weak<()>, ProcessBound<Headless>)>> = RefCell::default();
}

/// If it drops on another thread, its context goes when its own thread ends or makes another.
pub struct HeadlessHandle(Option<Arc<()>>);

impl HeadlessHandle {
    /// Makes a current context, on the GPU of `device` if GL runs there.
    pub fn new(device: Option<usize>) -> Result<Self> {
        drop_unused_contexts();
        let context = match Headless::with(Profile::Core, device) {
            Err(gl_cuda::Error::Headless { .. }) if device.is_some() => Headless::new(),
            made => made,
        };
        let token = Arc::new(());
        let entry = (Arc::downgrade(&token), ProcessBound::new(context?));
        CONTEXTS.with_borrow_mut(|contexts| contexts.push(entry));
        Ok(Self(Some(token)))
    }

    pub fn with<T>(&self, work: impl FnOnce(&Headless) -> gl_cuda::Result<T>) -> Result<T> {
        let token = self.0.as_ref().map(Arc::as_ptr);
        CONTEXTS.with_borrow(|contexts| {
            let own = contexts.iter().find(|entry| Some(entry.0.as_ptr()) == token);
            Ok(work(&own.ok_or(gl_cuda::Error::WrongThread)?.1)?)
        })
    }
}

impl Drop for HeadlessHandle {
    fn drop(&mut self) {
        self.0 = None;
        drop_unused_contexts();
    }
}

fn drop_unused_contexts() {
    // A thread that is ending has dropped them all already.
    _ = CONTEXTS.try_with(|all| all.borrow_mut().retain(|entry| entry.0.strong_count() > 0));
}
