//! `gl_cuda.Mapping`, the `with` block in which CUDA has buffers.

use crate::{
    arrays::{Array, Form, Memory, Stream},
    buffer::Buffer,
    calls::call,
    errors::{Error, Result, StateError},
    process,
    resource::Resource,
    session::{Handle, Session},
};
use gl_cuda::{
    Transport,
    dynamic::{self, AccessMode, View},
};
use parking_lot::Mutex;
use pyo3::{prelude::*, types::PyTuple};
use std::sync::{Arc, Weak};

/// A mapping that has begun. Its fields drop in this order, each before those that it needs.
struct Active {
    loans: Vec<Loan>,
    mapping: dynamic::Mapping,
    stream: Stream,
    session: Arc<Session>,
}

/// One buffer, as the block sees it.
struct Loan {
    memory: Arc<Memory>,
    form: Form,
    handle: Arc<Handle>,
    /// The buffer that `memory` is a copy of. A Registered buffer's own address dies at the unmap,
    /// and a tensor could outlive that.
    original: Option<View>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.memory.expire();
    }
}

/// What `Interop.map` returns, for a `with` statement.
#[pyclass(frozen, module = "gl_cuda")]
pub struct Mapping {
    session: Weak<Session>,
    buffers: Vec<Py<Buffer>>,
    access: AccessMode,
    /// Only the holder of the GIL takes this lock.
    active: Mutex<Option<Resource<Active>>>,
}

impl Mapping {
    pub fn new(session: Arc<Session>, buffers: Vec<Py<Buffer>>, access: AccessMode) -> Self {
        Self { session: Arc::downgrade(&session), buffers, access, active: Mutex::default() }
    }

    fn begin(&self, py: Python<'_>) -> Result<Active> {
        let handles = self.buffers.iter().map(|buffer| buffer.get().handle.get());
        let handles: Vec<_> = handles.collect::<Result<_>>()?;
        let session = self.session.upgrade().ok_or_else(|| Error::closed("Interop"))?;
        let stream = Stream::current(py, session.gpu.device.ordinal())?;
        let accesses = self.buffers.iter().map(|buffer| buffer.get().safe_access(self.access));
        let objects: Vec<_> = handles.iter().map(|handle| &handle.object).zip(accesses).collect();
        let mapping = call(py, || Ok(session.interop.map(&stream.raw(), &objects)?))?;
        let mut active = Active { loans: Vec::new(), mapping, stream, session };
        for (index, handle) in handles.iter().enumerate() {
            let loan = self.lend(py, &active, index, handle.clone())?;
            active.loans.push(loan);
        }
        Ok(active)
    }

    fn lend(
        &self,
        py: Python<'_>,
        active: &Active,
        index: usize,
        handle: Arc<Handle>,
    ) -> Result<Loan> {
        let Active { mapping, stream, session, .. } = active;
        let view = mapping.view(index)?;
        let form = self.buffers[index].get().shape.fit(view.bytes())?;
        if handle.info(py)?.transport != Transport::Registered {
            let memory = Memory::of_view(&session.gpu, view, stream)?;
            return Ok(Loan { memory, form, handle, original: None });
        }
        let bytes = form.bytes()?;
        let memory = Memory::allocate(py, &session.gpu, bytes, stream)?;
        if self.access != AccessMode::WriteDiscard {
            // SAFETY: both have these bytes, and keep them until the stream has passed this.
            call(py, || unsafe {
                Ok(session.gpu.device.copy(
                    view.address()?,
                    memory.address,
                    bytes,
                    &stream.raw(),
                )?)
            })?;
        }
        Ok(Loan { memory, form, handle, original: Some(view) })
    }
}

impl Active {
    fn end(self) -> Result<()> {
        let Self { loans, stream, session, .. } = &self;
        for Loan { memory, form, original, .. } in loans {
            if let Some(view) = original.as_ref().filter(|it| it.access() != AccessMode::ReadOnly) {
                let address = view.address()?;
                let bytes = form.bytes()?;
                // SAFETY: both have these bytes, and keep them until the stream has passed this.
                unsafe { session.gpu.device.copy(memory.address, address, bytes, &stream.raw()) }?;
            }
        }
        Ok(self.mapping.unmap()?)
    }
}

#[pymethods]
impl Mapping {
    fn __enter__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        process::check()?;
        if self.active.lock().is_some() {
            return Err(StateError::new_err("this Mapping has been entered already").into());
        }
        let active = self.begin(py)?;
        let view =
            |loan: &Loan| Array::new(loan.memory.clone(), loan.form.clone(), active.stream.clone());
        let views = PyTuple::new(py, active.loans.iter().map(view))?;
        *self.active.lock() = Some(active.session.clone().child("Mapping", active));
        Ok(if views.len() == 1 { views.get_item(0)? } else { views.into_any() })
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> Result<()> {
        if process::is_forked() {
            return Ok(());
        }
        let resource = self.active.lock().take();
        let Some(active) = call(py, || Ok(resource.as_ref().and_then(Resource::take)))? else {
            return Ok(());
        };
        let waited = active.loans.iter().try_for_each(|loan| {
            loan.memory.wait_for_other_streams(py)?;
            loan.handle.prepare_hand_back(py, &active.stream)
        });
        waited.and(call(py, || active.end()))
    }
}
