//! `gl_cuda.Array`, which other libraries take without a copy.

use super::{Dtype, Form, Memory, Stream, Tensor, foreign::Foreign, host};
use crate::{
    calls::call,
    errors::{ClosedError, Error, Result},
    process,
};
use dlpark::{
    DlpackFlags, Managed, ManagedTensorBase,
    ffi::DLDevice,
    metadata::Dynamic,
    python::{CudaStreamRequest, ExportRequest},
};
use pyo3::{
    exceptions::{PyAttributeError, PyBufferError},
    prelude::*,
    types::{PyDict, PyTuple},
};
use std::sync::Arc;

/// A contiguous array on the GPU: the result of a read, or a view of a mapped buffer.
///
/// `torch.from_dlpack`, `cupy.from_dlpack`, `jax.numpy.from_dlpack`, `warp.from_dlpack` and
/// `numba.cuda.as_cuda_array` take it with no copy. Its memory lasts as long as any of their arrays.
#[pyclass(frozen, weakref, module = "gl_cuda")]
pub struct Array {
    memory: Arc<Memory>,
    form: Form,
    /// Where our work on it is queued.
    stream: Stream,
}

impl Array {
    pub fn new(memory: Arc<Memory>, form: Form, stream: Stream) -> Self {
        Self { memory, form, stream }
    }

    fn check(&self) -> Result<()> {
        if self.memory.has_expired() {
            let message = "this view's mapping has ended; map the buffer again";
            return Err(ClosedError::new_err(message).into());
        }
        process::check()
    }

    /// Its memory, and a stream whose next work follows all work on that.
    pub(super) fn settle(&self, py: Python<'_>) -> Result<(Tensor, Stream)> {
        self.check()?;
        self.memory.wait_for_other_streams(py)?;
        Ok((Tensor::contiguous(self.memory.address, self.form.clone()), self.stream.clone()))
    }

    fn dlpack_device(&self) -> DLDevice {
        DLDevice::cuda(self.device() as i32)
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let described = Dynamic::compact(self.form.shape.as_slice());
        let mut tensor = (described.initialize_as::<M>(self.memory.clone()))
            .map_err(|error| PyBufferError::new_err(error.to_string()))?;
        tensor.set_data(std::ptr::with_exposed_provenance_mut(self.memory.address as usize));
        tensor.set_device(self.dlpack_device());
        tensor.set_dtype(self.form.dtype.dlpack);
        // SAFETY: the description is that of the memory, which the tensor keeps alive.
        Ok(unsafe { tensor.finish() })
    }

    /// Makes it ready on the stream that a consumer has asked for.
    fn lend_to(&self, py: Python<'_>, request: CudaStreamRequest) -> Result<()> {
        let handle = match request {
            CudaStreamRequest::NoSync => {
                self.memory.note_other_stream();
                return Ok(());
            }
            CudaStreamRequest::Omitted | CudaStreamRequest::LegacyDefault => 1,
            CudaStreamRequest::PerThreadDefault => 2,
            CudaStreamRequest::Pointer(handle) => handle,
        };
        // SAFETY: DLPack has the consumer keep its stream through this call.
        let consumer = unsafe { Stream::new(handle, None) };
        if consumer.is(&self.stream) {
            return Ok(());
        }
        self.memory.note_other_stream();
        call(py, || self.memory.gpu.order(&self.stream, &consumer))
    }
}

#[pymethods]
impl Array {
    /// The size of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.form.shape)
    }

    /// The name of the elements' type, such as "float32".
    #[getter]
    fn dtype(&self) -> &'static str {
        self.form.dtype.name()
    }

    /// The number of the CUDA device that holds it.
    #[getter]
    pub fn device(&self) -> usize {
        self.memory.gpu.device.ordinal()
    }

    /// Waits for the array, and copies it into a new NumPy array.
    fn numpy<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        if self.form.dtype == Dtype::BF16 {
            return Err(Error::argument("NumPy has no bfloat16; read it as float32"));
        }
        let (tensor, stream) = self.settle(py)?;
        let copy = py.import("numpy")?.call_method1("empty", (self.shape(py)?, self.dtype()))?;
        let out = Foreign::new(&copy, &self.memory.gpu)?;
        // SAFETY: NumPy has just made a writable array of the same form.
        unsafe { host::download(py, &self.memory.gpu, tensor.address, &out.tensor, &stream) }?;
        Ok(copy)
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(Error::argument("NumPy cannot have an array on the GPU without a copy"));
        }
        Ok(py.import("numpy")?.call_method1("asarray", (self.numpy(py)?, dtype))?)
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> Result<Py<PyAny>> {
        self.check()?;
        let request = ExportRequest::parse(stream, max_version, dl_device, copy)?;
        self.lend_to(py, request.cuda_stream()?)?;
        let (device, flags) = (self.dlpack_device(), DlpackFlags::empty());
        Ok(request.export_zero_copy(py, device, flags, || self.export(), || self.export())?)
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        self.dlpack_device().into()
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        self.check()?;
        let no_typestr = || PyAttributeError::new_err("only DLPack can describe bfloat16");
        let interface = PyDict::new(py);
        interface.set_item("typestr", self.form.dtype.typestr.ok_or_else(no_typestr)?)?;
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item("strides", py.None())?;
        interface.set_item("data", (self.memory.address, false))?;
        interface.set_item("stream", self.stream.protocol_number())?;
        // This protocol does not tell us where the consumer works.
        self.memory.note_other_stream();
        Ok(interface)
    }

    fn __repr__(&self) -> String {
        format!("<gl_cuda.Array {} on CUDA device {}>", self.form, self.device())
    }
}
