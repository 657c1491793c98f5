//! What an `Interop` shares with all that is made from it.

use crate::{
    arrays::{Gpu, Stream},
    calls::call,
    errors::{Error, Result},
    headless::HeadlessHandle,
    resource::{Close, Resource},
};
use gl_cuda::{
    InteropBuilder, ObjectInfo, Transport,
    cudarc::driver::{CudaContext, result::ctx},
    dynamic,
};
use parking_lot::Mutex;
use pyo3::prelude::*;
use std::{
    mem::DropGuard,
    sync::{Arc, Weak},
};

pub struct Session {
    pub interop: dynamic::Interop,
    pub gpu: Arc<Gpu>,
    children: Mutex<Vec<Weak<dyn Close>>>,
    /// Last, so that GL's objects go before their context.
    pub headless: Option<HeadlessHandle>,
}

/// A texture or a buffer.
pub struct Handle {
    pub object: dynamic::Object,
    /// The object of another library that was adopted. Collecting it could delete GL's.
    pub adopted: Option<Py<PyAny>>,
    /// A hand-back then waits for CUDA on the host.
    pub is_staged: bool,
    pub session: Arc<Session>,
}

impl Handle {
    pub fn info(&self, py: Python<'_>) -> Result<ObjectInfo> {
        call(py, || Ok(self.object.info()?))
    }

    /// Does the long part of a hand-back's wait ahead of it, where Ctrl-C can end that.
    pub fn prepare_hand_back(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        if self.is_staged { self.session.gpu.wait_for_stream(py, stream) } else { Ok(()) }
    }

    /// Maps it alone. Call it without the GIL, and keep `stream` until the mapping has ended.
    pub fn map(&self, stream: &Stream, access: dynamic::AccessMode) -> Result<dynamic::Mapping> {
        Ok(self.session.interop.map(&stream.raw(), &[(&self.object, access)])?)
    }
}

/// The `repr` of a texture or a buffer, on any thread.
pub fn describe(py: Python<'_>, class: &str, handle: &Resource<Arc<Handle>>) -> String {
    let Ok(handle) = handle.get() else { return format!("<gl_cuda.{class}, closed>") };
    let about =
        handle.info(py).map_or_else(|_| handle.object.id().to_string(), |it| it.to_string());
    format!("<gl_cuda.{class}, {about}>")
}

impl Session {
    pub fn new(interop: dynamic::Interop, headless: Option<HeadlessHandle>) -> Arc<Self> {
        let gpu = Gpu::new(interop.device());
        Arc::new(Self { interop, gpu, children: Mutex::default(), headless })
    }

    /// A resource that is closed with the `Interop`.
    pub fn child<T: Send>(&self, class: &'static str, value: T) -> Resource<T> {
        let resource = Resource::new(class, value);
        let mut children = self.children.lock();
        // Clearing out only when the list would grow keeps this cheap among many objects.
        if children.len() == children.capacity() {
            children.retain(|child| child.strong_count() > 0);
        }
        children.push(resource.downgrade());
        resource
    }

    /// Closes the newest first, so that a mapping ends before its buffers.
    pub fn close_children(&self) {
        let children = std::mem::take(&mut *self.children.lock());
        children.iter().rev().filter_map(Weak::upgrade).for_each(|child| child.close());
        self.gpu.free_idle_memory();
    }
}

/// Joins the current GL context to CUDA, on `device` or else on the GPU that draws.
pub fn join(
    device: Option<usize>,
    transport: Option<Transport>,
    build: impl Fn(InteropBuilder) -> gl_cuda::Result<gl_cuda::Interop>,
) -> Result<dynamic::Interop> {
    let builder = transport.into_iter().fold(InteropBuilder::default(), InteropBuilder::transport);
    let default = build(builder.clone())?;
    let Some(device) = device.filter(|&device| device != default.cuda().ordinal()) else {
        return Ok(default.dynamic());
    };
    let count = default.report().devices.len();
    if device >= count {
        return Err(Error::argument(format!(
            "there is no CUDA device {device}; CUDA sees {count}"
        )));
    }
    // cudarc makes its context current, which would change PyTorch's current device.
    let before = ctx::get_current().map_err(gl_cuda::Error::from)?;
    let _restore = DropGuard::new(before, |before| {
        // SAFETY: it was this thread's context a moment ago, or is null.
        _ = unsafe { ctx::set_current(before.unwrap_or(std::ptr::null_mut())) };
    });
    let builder = builder.cuda_context(CudaContext::new(device).map_err(gl_cuda::Error::from)?);
    let chosen = match build(builder.clone()) {
        Err(gl_cuda::Error::WrongDevice { cuda, graphics }) if transport.is_none() => {
            log::warn!("{graphics} draws, so the arrays of {cuda} pass through host memory");
            build(builder.transport(Transport::Staged))
        }
        built => built,
    };
    Ok(chosen?.dynamic())
}
