//! Finds the memory and the stream of any library's array.

use super::{Array, Dtype, Form, Gpu, Stream, Tensor, libraries};
use crate::errors::{Error, Result};
use dlpark::{
    DlpackFlags,
    ffi::DLDeviceType,
    python::{ImportedDlpack, consumer::exchange::ExchangeApi, from_dlpack},
};
use pyo3::{exceptions::PyBufferError, intern, prelude::*, pybacked::PyBackedStr};

#[derive(Clone)]
pub enum Place {
    Host,
    /// Its library is using this stream now, so work there is in order with all of the library's.
    OnStream(Stream),
    /// It is ready on the default stream, and its library's next use could be on any.
    OnUnknownStream,
}

/// An array whose memory stays valid for as long as this lives.
pub struct Foreign<'py> {
    pub array: Bound<'py, PyAny>,
    pub tensor: Tensor,
    pub place: Place,
    pub is_read_only: bool,
    _export: Export<'py>,
}

/// What keeps the memory, beside the array itself.
#[expect(dead_code, reason = "they are only held")]
enum Export<'py> {
    None,
    Dlpack(ImportedDlpack),
    Interface(Bound<'py, PyAny>),
}

/// `gl_cuda._libraries.Export`.
#[derive(FromPyObject)]
struct Exported<'py> {
    memory: Bound<'py, PyAny>,
    stream: Option<usize>,
    stream_owner: Option<Py<PyAny>>,
    is_read_only: bool,
}

/// `gl_cuda._libraries.Interface`.
#[derive(FromPyObject)]
struct Interface {
    address: u64,
    shape: Vec<usize>,
    strides: Option<Vec<isize>>,
    typestr: PyBackedStr,
    is_on_host: bool,
}

impl<'py> Foreign<'py> {
    pub fn new(array: &Bound<'py, PyAny>, gpu: &Gpu) -> Result<Self> {
        crate::process::check()?;
        let foreign = if let Some(api) = ExchangeApi::from_object(array.as_borrowed())? {
            let (managed, stream) = api.import_managed_no_sync(array.as_borrowed())?.into_parts();
            // SAFETY: DLPack's exchange API names a stream that its library keeps.
            let stream = unsafe { Stream::new(stream.expose_provenance(), None) };
            Self::from_dlpack(array, ImportedDlpack::Versioned(managed), Some(stream), gpu)?
        } else if let Ok(ours) = array.cast::<Array>() {
            let (tensor, stream) = ours.get().settle(array.py())?;
            check_device(ours.get().device(), gpu)?;
            let (array, place) = (array.clone(), Place::OnStream(stream));
            Self { array, tensor, place, is_read_only: false, _export: Export::None }
        } else {
            Self::from_protocols(array, gpu)?
        };
        let Tensor { address, form, strides } = &foreign.tensor;
        if strides.len() != form.shape.len() || *address == 0 && form.bytes()? > 0 {
            return Err(Error::argument(format!("the array of {form} has no memory to read")));
        }
        Ok(foreign)
    }

    fn from_protocols(array: &Bound<'py, PyAny>, gpu: &Gpu) -> Result<Self> {
        let py = array.py();
        let exported: Exported =
            libraries(py)?.call_method1(intern!(py, "export"), (array,))?.extract()?;
        let Exported { memory, stream, stream_owner, is_read_only } = exported;
        // SAFETY: the array's library has just named it, and this is the object that keeps it.
        let stream = stream.map(|handle| unsafe { Stream::new(handle, stream_owner) });
        if memory.is_instance_of::<pyo3::types::PyCapsule>() {
            let imported = from_dlpack(memory.as_borrowed(), None, None)?;
            let foreign = Self::from_dlpack(array, imported, stream, gpu)?;
            return Ok(Self { is_read_only: is_read_only || foreign.is_read_only, ..foreign });
        }
        let Interface { address, shape, strides, typestr, is_on_host } = memory.extract()?;
        let mut tensor =
            Tensor::contiguous(address, Form { shape, dtype: Dtype::from_typestr(&typestr)? });
        if let Some(strides) = strides {
            tensor.strides = strides;
        }
        let place = if is_on_host { Place::Host } else { on_device(stream) };
        Ok(Self {
            array: array.clone(),
            tensor,
            place,
            is_read_only,
            _export: Export::Interface(memory),
        })
    }

    fn from_dlpack(
        array: &Bound<'py, PyAny>,
        imported: ImportedDlpack,
        stream: Option<Stream>,
        gpu: &Gpu,
    ) -> Result<Self> {
        let view =
            imported.validate().map_err(|error| PyBufferError::new_err(error.to_string()))?;
        let device = view.device();
        let place = match device.device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => Place::Host,
            DLDeviceType::CUDA => {
                check_device(device.device_id as usize, gpu)?;
                on_device(stream)
            }
            DLDeviceType::CUDAMANAGED => on_device(stream),
            DLDeviceType(other) => {
                return Err(Error::argument(format!(
                    "the array is on a device of DLPack's type {other}; move it to CUDA or the host"
                )));
            }
        };
        let dtype = Dtype::from_dlpack(view.dtype())?;
        let shape = view.shape().iter().map(|&size| size as usize).collect();
        let address = (view.data_ptr().expose_provenance() as u64).wrapping_add(view.byte_offset());
        let mut tensor = Tensor::contiguous(address, Form { shape, dtype });
        for (bytes, &elements) in tensor.strides.iter_mut().zip(view.strides().unwrap_or_default())
        {
            *bytes = (elements as isize).saturating_mul(dtype.bytes() as isize);
        }
        let is_read_only = imported.flags().contains(DlpackFlags::READ_ONLY);
        Ok(Self {
            array: array.clone(),
            tensor,
            place,
            is_read_only,
            _export: Export::Dlpack(imported),
        })
    }

    /// A copy with no gaps and of this type, which the array's own library makes.
    pub fn converted(&self, dtype: Dtype, gpu: &Gpu) -> Result<Self> {
        let py = self.array.py();
        Self::new(&libraries(py)?.call_method1("converted", (&self.array, dtype.name()))?, gpu)
    }

    /// The stream on which to work with it.
    pub fn stream(&self, gpu: &Gpu) -> Result<Stream> {
        match &self.place {
            Place::Host => Stream::current(self.array.py(), gpu.device.ordinal()),
            Place::OnStream(stream) => Ok(stream.clone()),
            Place::OnUnknownStream => Ok(Stream::default()),
        }
    }

    /// Lets its library change or free the array, now that our work on it is queued.
    pub fn release(self, gpu: &Gpu) -> Result<()> {
        let py = self.array.py();
        match &self.place {
            Place::Host => Ok(()),
            Place::OnStream(stream) => {
                let arguments = (&self.array, gpu.device.ordinal(), stream.protocol_number());
                libraries(py)?.call_method1(intern!(py, "record_use"), arguments)?;
                Ok(())
            }
            Place::OnUnknownStream => gpu.wait_for_stream(py, &Stream::default()),
        }
    }
}

fn on_device(stream: Option<Stream>) -> Place {
    stream.map_or(Place::OnUnknownStream, Place::OnStream)
}

fn check_device(device: usize, gpu: &Gpu) -> Result<()> {
    let own = gpu.device.ordinal();
    if device == own {
        return Ok(());
    }
    Err(Error::argument(format!(
        "the array is on CUDA device {device}, and gl_cuda works on device {own}; move the array, \
         or pass device={device} to the Interop or the Window"
    )))
}
