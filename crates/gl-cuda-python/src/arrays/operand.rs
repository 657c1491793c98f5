//! The array that a call reads or fills, as device memory on one stream.

use super::{
    Array, Form, Gpu, Memory, Stream, Tensor,
    foreign::{Foreign, Place},
    host,
};
use crate::errors::{Error, Result};
use pyo3::prelude::*;
use std::sync::Arc;

/// An array that a call reads.
pub struct Input<'py> {
    gpu: Arc<Gpu>,
    foreign: Foreign<'py>,
}

impl<'py> Input<'py> {
    /// For a conversion, which takes any strides.
    pub fn picture(array: &Bound<'py, PyAny>, gpu: &Arc<Gpu>) -> Result<Self> {
        let mut foreign = Foreign::new(array, gpu)?;
        let dtype = foreign.tensor.form.dtype;
        if dtype != dtype.for_pictures() {
            foreign = foreign.converted(dtype.for_pictures(), gpu)?;
        }
        Ok(Self { gpu: gpu.clone(), foreign })
    }

    /// For a plain copy into elements of `dtype`.
    pub fn contiguous(
        array: &Bound<'py, PyAny>,
        dtype: super::Dtype,
        gpu: &Arc<Gpu>,
    ) -> Result<Self> {
        let mut foreign = Foreign::new(array, gpu)?;
        let own = foreign.tensor.form.dtype;
        if own.is_float() != dtype.is_float() {
            return Err(Error::argument(format!("the array holds {own}, and the buffer {dtype}")));
        }
        let is_usable = |foreign: &Foreign| {
            let can_copy = matches!(foreign.place, Place::Host) || foreign.tensor.is_contiguous();
            can_copy && foreign.tensor.form.dtype == dtype
        };
        if !is_usable(&foreign) {
            foreign = foreign.converted(dtype, gpu)?;
        }
        if !is_usable(&foreign) {
            return Err(Error::argument(format!("the array must be contiguous, and of {dtype}")));
        }
        Ok(Self { gpu: gpu.clone(), foreign })
    }

    /// Runs `work`, which queues its reading on the stream that it is given.
    pub fn read<T>(self, work: impl FnOnce(&Tensor, &Stream) -> Result<T>) -> Result<T> {
        let Self { gpu, foreign } = self;
        let py = foreign.array.py();
        let stream = foreign.stream(&gpu)?;
        if !matches!(foreign.place, Place::Host) {
            let outcome = work(&foreign.tensor, &stream)?;
            foreign.release(&gpu)?;
            return Ok(outcome);
        }
        let form = foreign.tensor.form.clone();
        let memory = Memory::allocate(py, &gpu, form.bytes()?, &stream)?;
        // SAFETY: `foreign` keeps its memory, and ours has the same size.
        unsafe { host::upload(py, &gpu, &foreign.tensor, memory.address, &stream) }?;
        work(&Tensor::contiguous(memory.address, form), &stream)
    }
}

/// The `out` of a read, or the lack of one.
pub struct Output<'py> {
    py: Python<'py>,
    gpu: Arc<Gpu>,
    given: Option<Foreign<'py>>,
    pub stream: Stream,
}

impl<'py> Output<'py> {
    pub fn new(py: Python<'py>, out: Option<&Bound<'py, PyAny>>, gpu: &Arc<Gpu>) -> Result<Self> {
        crate::process::check()?;
        let given = out.map(|out| Foreign::new(out, gpu)).transpose()?;
        let stream = match &given {
            Some(out) if out.is_read_only => {
                return Err(Error::argument("out is read-only; leave it out to get a new array"));
            }
            Some(out) => out.stream(gpu)?,
            None => Stream::current(py, gpu.device.ordinal())?,
        };
        Ok(Self { py, gpu: gpu.clone(), given, stream })
    }

    /// The form of `out`.
    pub fn form(&self) -> Option<Form> {
        self.given.as_ref().map(|out| out.tensor.form.clone())
    }

    /// Runs `work`, which queues its writing on the stream that it is given, and returns the array.
    /// `form` is that of `out`, if there is one.
    pub fn fill(
        self,
        form: Form,
        work: impl FnOnce(&Tensor, &Stream) -> Result<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let Self { py, gpu, given, stream } = self;
        let on_host = match given {
            Some(out) if !matches!(out.place, Place::Host) => {
                work(&out.tensor, &stream)?;
                let array = out.array.clone();
                return out.release(&gpu).map(|()| array);
            }
            other => other,
        };
        let memory = Memory::allocate(py, &gpu, form.bytes()?, &stream)?;
        work(&Tensor::contiguous(memory.address, form.clone()), &stream)?;
        let Some(out) = on_host else {
            return Ok(Bound::new(py, Array::new(memory, form, stream))?.into_any());
        };
        assert!(out.tensor.form == form, "the caller passes the form of `out`");
        // SAFETY: `out` keeps its memory and is writable, and ours has the same size.
        unsafe { host::download(py, &gpu, memory.address, &out.tensor, &stream) }?;
        Ok(out.array)
    }
}
