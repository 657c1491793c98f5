//! `gl_cuda.Buffer`.

use crate::{
    arguments::{count, name_of},
    arrays::{Dtype, Form, Input, Output},
    calls::call,
    errors::{Error, Result},
    resource::Resource,
    session::Handle,
};
use gl_cuda::dynamic::AccessMode;
use pyo3::{prelude::*, types::PyTuple};
use std::sync::Arc;

/// The array that a buffer's bytes are taken for.
pub struct Shape {
    /// The free axis has the size 1 here.
    form: Form,
    /// The axis whose size follows the buffer's.
    free_axis: Option<usize>,
}

impl Shape {
    pub fn new(sizes: Option<&Bound<'_, PyAny>>, dtype: Dtype) -> Result<Self> {
        let mut sizes: Vec<i64> = match sizes {
            None => vec![-1],
            Some(sizes) => sizes.extract().map(|one| vec![one]).or_else(|_| sizes.extract())?,
        };
        let free_axis = sizes.iter().position(|&size| size == -1);
        if let Some(axis) = free_axis {
            sizes[axis] = 1;
        }
        let shape = sizes.into_iter().map(|size| count("a size", size)).collect::<Result<_>>()?;
        Ok(Self { form: Form { shape, dtype }, free_axis })
    }

    pub fn fixed_bytes(&self) -> Result<usize> {
        match self.free_axis {
            Some(_) => Err(Error::argument("only an adopted buffer can have a size of -1")),
            None => self.form.bytes(),
        }
    }

    /// The array in a buffer of this many bytes.
    pub fn fit(&self, bytes: usize) -> Result<Form> {
        let mut form = self.form.clone();
        let own = form.bytes()?;
        let problem = match self.free_axis {
            None if own <= bytes => return Ok(form),
            None => format!("{form} needs {own}"),
            Some(axis) if own > 0 && bytes.is_multiple_of(own) => {
                form.shape[axis] = bytes / own;
                return Ok(form);
            }
            Some(_) => format!("that is no whole number of {form}"),
        };
        Err(Error::argument(format!("the buffer has {bytes} bytes, and {problem}")))
    }
}

/// An OpenGL buffer that holds an array. `Interop.map` lends it out with no copy.
#[pyclass(frozen, weakref, module = "gl_cuda")]
pub struct Buffer {
    pub(crate) handle: Resource<Arc<Handle>>,
    pub(crate) shape: Shape,
    /// An adopted buffer may have more bytes than its array.
    is_all_array: bool,
}

impl Buffer {
    pub fn new(handle: Handle, shape: Shape) -> Self {
        let session = handle.session.clone();
        let is_all_array = handle.adopted.is_none() || shape.free_axis.is_some();
        Self { handle: session.child("Buffer", Arc::new(handle)), shape, is_all_array }
    }

    /// `wanted`, unless that would discard bytes that lie past the array.
    pub fn safe_access(&self, wanted: AccessMode) -> AccessMode {
        match wanted {
            AccessMode::WriteDiscard if !self.is_all_array => AccessMode::ReadWrite,
            other => other,
        }
    }
}

fn check_form(array: &Form, buffer: &Form) -> Result<()> {
    if array == buffer {
        return Ok(());
    }
    Err(Error::argument(format!("the array is {array}, and the buffer is {buffer}")))
}

#[pymethods]
impl Buffer {
    /// Copies an array of its shape into it, on the array's current stream.
    ///
    /// Floats of another width are converted, and so are integers. The array may be changed or
    /// freed afterwards.
    #[pyo3(signature = (array, /))]
    fn write(&self, array: &Bound<'_, PyAny>) -> Result<()> {
        let handle = self.handle.get()?;
        let gpu = &handle.session.gpu;
        Input::contiguous(array, self.shape.form.dtype, gpu)?.read(|tensor, stream| {
            handle.prepare_hand_back(array.py(), stream)?;
            // Only a buffer of ours is known to be overwritten whole before it is mapped.
            let is_whole = handle.adopted.is_none() && tensor.form == self.shape.form;
            let access = if is_whole { AccessMode::WriteDiscard } else { AccessMode::ReadWrite };
            call(array.py(), || {
                let mapping = handle.map(stream, access)?;
                let view = mapping.view(0)?;
                check_form(&tensor.form, &self.shape.fit(view.bytes())?)?;
                let bytes = tensor.form.bytes()?;
                // SAFETY: both have these bytes, and keep them until the stream has passed this.
                unsafe { gpu.device.copy(tensor.address, view.address()?, bytes, &stream.raw()) }?;
                Ok(mapping.unmap()?)
            })
        })
    }

    /// Copies it into `out` and returns that, or else into a new Array on the GPU.
    ///
    /// An `out` on the GPU must be contiguous.
    #[pyo3(signature = (out=None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        out: Option<&Bound<'py, PyAny>>,
    ) -> Result<Bound<'py, PyAny>> {
        let handle = self.handle.get()?;
        let gpu = &handle.session.gpu;
        let output = Output::new(py, out, gpu)?;
        let stream = output.stream.clone();
        let mapping = call(py, || handle.map(&stream, AccessMode::ReadOnly))?;
        let view = mapping.view(0)?;
        let form = self.shape.fit(view.bytes())?;
        output.form().map_or(Ok(()), |out| check_form(&out, &form))?;
        let bytes = form.bytes()?;
        let array = output.fill(form, |tensor, stream| {
            if !tensor.is_contiguous() {
                return Err(Error::argument("out must be contiguous; map the buffer instead"));
            }
            // SAFETY: both have these bytes, and keep them until the stream has passed this.
            call(py, || unsafe {
                Ok(gpu.device.copy(view.address()?, tensor.address, bytes, &stream.raw())?)
            })
        })?;
        call(py, || Ok(mapping.unmap()?))?;
        Ok(array)
    }

    /// Its name in OpenGL.
    #[getter]
    fn name(&self) -> Result<u32> {
        Ok(self.handle.get()?.object.name().get())
    }

    /// The size of each axis. A size that was given as -1 is as of the last use.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        let form = self.shape.fit(self.handle.get()?.info(py)?.bytes)?;
        Ok(PyTuple::new(py, form.shape)?)
    }

    /// The name of the elements' type, such as "float32".
    #[getter]
    fn dtype(&self) -> &'static str {
        self.shape.form.dtype.name()
    }

    /// How it reaches CUDA: "shared", "registered" or "staged".
    #[getter]
    fn transport(&self, py: Python<'_>) -> Result<String> {
        Ok(name_of(self.handle.get()?.info(py)?.transport))
    }

    /// Deletes the buffer, or lets go of an adopted one.
    fn close(&self, py: Python<'_>) {
        self.handle.close(py);
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        crate::session::describe(py, "Buffer", &self.handle)
    }
}
