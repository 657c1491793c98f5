//! `gl_cuda.Texture`.

use crate::{
    arguments::name_of,
    arrays::{Form, Input, Output},
    calls::call,
    conversion::{Options, Picture},
    errors::Result,
    resource::Resource,
    session::Handle,
};
use gl_cuda::{Format, GlImage, ObjectId, Target, dynamic::AccessMode};
use parking_lot::Mutex;
use pyo3::{prelude::*, types::PyDict};
use std::sync::Arc;

/// An OpenGL texture or renderbuffer that arrays are written to and read from.
///
/// An array's row 0 is the top of the picture, unless `flip=False`.
#[pyclass(frozen, weakref, module = "gl_cuda")]
pub struct Texture {
    handle: Resource<Arc<Handle>>,
    /// The last write that succeeded.
    proven_write: Mutex<Option<(Form, Options)>>,
}

impl Texture {
    pub fn new(handle: Handle) -> Self {
        let session = handle.session.clone();
        Self { handle: session.child("Texture", Arc::new(handle)), proven_write: Mutex::default() }
    }

    pub fn image(&self) -> Result<GlImage> {
        let object = &self.handle.get()?.object;
        Ok(match object.id() {
            ObjectId::Renderbuffer(name) => GlImage::Renderbuffer(name),
            _ => GlImage::Texture(object.name()),
        })
    }

    fn picture(&self, py: Python<'_>) -> Result<Picture> {
        let info = self.handle.get()?.info(py)?;
        Ok(picture(info.size, info.format, info.target))
    }
}

fn picture(
    size: Option<gl_cuda::Extent>,
    format: Option<Format>,
    target: Option<Target>,
) -> Picture {
    let (size, format) = size.zip(format).expect("a texture has a size and a format");
    let is_batch = matches!(target, Some(Target::Tex2dArray | Target::Tex3d | Target::Cube));
    Picture { size, format, is_batch }
}

#[pymethods]
impl Texture {
    /// Copies an array into it, on the array's current stream. GL's next commands see the picture.
    ///
    /// The array is HW, HWC or CHW, with layers in front, and may be changed or freed afterwards.
    /// The options are `layout`, `flip`, `bgr`, `range`, `mean`, `std`, `srgb` and `planes`.
    #[pyo3(signature = (array, /, **options))]
    fn write(&self, array: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> Result<()> {
        let options = Options::for_writing(options)?;
        let handle = self.handle.get()?;
        Input::picture(array, &handle.session.gpu)?.read(|tensor, stream| {
            let raw = options.describe(tensor)?;
            handle.prepare_hand_back(array.py(), stream)?;
            let write = Some((tensor.form.clone(), options));
            call(array.py(), || {
                // A write that is refused must lose nothing, so the old texels are only discarded
                // for one that is known to fit. An adopted texture may have changed since.
                let fits = handle.adopted.is_none() && *self.proven_write.lock() == write;
                let access = if fits { AccessMode::WriteDiscard } else { AccessMode::ReadWrite };
                let mapping = handle.map(stream, access)?;
                // SAFETY: the input holds the tensor until the stream has passed this.
                unsafe { mapping.view(0)?.write_tensor_raw(raw, options.conversion) }?;
                *self.proven_write.lock() = write;
                Ok(mapping.unmap()?)
            })
        })
    }

    /// Copies it into `out` and returns that, or else into a new Array on the GPU.
    ///
    /// The options are those of `write`, and `dtype` and `channels`. By default a new array is HWC,
    /// or HW for one channel, and has the format's own type, or float32 if it is scaled.
    #[pyo3(signature = (out=None, **options))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        out: Option<&Bound<'py, PyAny>>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let options = Options::for_reading(options)?;
        let handle = self.handle.get()?;
        let output = Output::new(py, out, &handle.session.gpu)?;
        let stream = output.stream.clone();
        let mapping = call(py, || handle.map(&stream, AccessMode::ReadOnly))?;
        let view = mapping.view(0)?;
        let picture = picture(view.size(), view.format(), view.target());
        let array = options.read(output, picture, |tensor, conversion, _| {
            // SAFETY: the output holds the tensor until the stream has passed this.
            call(py, || Ok(unsafe { view.read_tensor_raw(tensor, conversion) }?))
        })?;
        call(py, || Ok(mapping.unmap()?))?;
        Ok(array)
    }

    /// Its name in OpenGL.
    #[getter]
    fn name(&self) -> Result<u32> {
        Ok(self.handle.get()?.object.name().get())
    }

    /// Its (width, height). For an adopted texture, that is as of the last read or write.
    #[getter]
    fn size(&self, py: Python<'_>) -> Result<(u32, u32)> {
        self.picture(py).map(|Picture { size, .. }| (size.width, size.height))
    }

    /// The number of its layers, slices or faces, or None if it is a plain 2D picture.
    #[getter]
    fn layers(&self, py: Python<'_>) -> Result<Option<u32>> {
        self.picture(py).map(|picture| picture.is_batch.then_some(picture.size.depth))
    }

    /// Its format, such as "rgba8".
    #[getter]
    fn format(&self, py: Python<'_>) -> Result<String> {
        self.picture(py).map(|picture| name_of(picture.format))
    }

    /// How it reaches CUDA: "shared", "registered" or "staged".
    #[getter]
    fn transport(&self, py: Python<'_>) -> Result<String> {
        Ok(name_of(self.handle.get()?.info(py)?.transport))
    }

    /// Deletes the texture, or lets go of an adopted one.
    fn close(&self, py: Python<'_>) {
        self.handle.close(py);
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        crate::session::describe(py, "Texture", &self.handle)
    }
}
