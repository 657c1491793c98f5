//! `gl_cuda.Interop`.

use crate::{
    arguments::{self, Kind, count, gl_name},
    arrays::Dtype,
    buffer::{Buffer, Shape},
    calls::call,
    capture::{Capture, Settings},
    errors::{Error, Result, StateError},
    headless::HeadlessHandle,
    mapping::Mapping,
    presenter::Presenter,
    process,
    resource::Resource,
    session::{Handle, Session, join},
    texture::Texture,
};
use gl_cuda::{
    AdoptOptions, BufferOptions, CaptureOptions, ImageOptions, InteropBuilder, PresenterOptions,
    Target, Transport, dynamic,
};
use pyo3::{prelude::*, types::PyTuple};
use std::sync::Arc;

/// Joins the current OpenGL context to CUDA, whichever library made it.
///
/// Use it, and what it makes, on this thread while that context is current. `device` is a CUDA
/// device, by default the one that draws. `transport` forces "shared", "registered" or "staged".
#[pyclass(frozen, weakref, module = "gl_cuda")]
pub struct Interop {
    session: Resource<Arc<Session>>,
}

impl Interop {
    fn start(py: Python<'_>, start: impl FnOnce() -> Result<Arc<Session>> + Send) -> Result<Self> {
        process::claim(py)?;
        Ok(Self { session: Resource::new("Interop", call(py, start)?) })
    }

    /// Makes an object, or adopts that of `adopted`.
    fn handle(
        &self,
        py: Python<'_>,
        adopted: Option<&Bound<'_, PyAny>>,
        make: impl FnOnce(&dynamic::Interop) -> gl_cuda::Result<dynamic::Object> + Send,
    ) -> Result<Handle> {
        let session = self.session.get()?;
        let object = call(py, || Ok(make(&session.interop)?))?;
        let is_staged = call(py, || Ok(object.info()?))?.transport == Transport::Staged;
        Ok(Handle { object, adopted: adopted.map(|it| it.clone().unbind()), is_staged, session })
    }
}

#[pymethods]
impl Interop {
    #[new]
    #[pyo3(signature = (*, device=None, transport=None))]
    fn new(py: Python<'_>, device: Option<i64>, transport: Option<&str>) -> Result<Self> {
        let device = arguments::device(device)?;
        let transport = arguments::transport(transport)?;
        Self::start(py, || {
            let interop = join(device, transport, InteropBuilder::build_from_current)?;
            Ok(Session::new(interop, None))
        })
    }

    /// Makes an OpenGL context of its own, with no window, and leaves it current.
    ///
    /// It is on the GPU of CUDA device `device`, if OpenGL runs there.
    #[staticmethod]
    #[pyo3(signature = (device=None, *, transport=None))]
    fn headless(py: Python<'_>, device: Option<i64>, transport: Option<&str>) -> Result<Self> {
        let device = arguments::device(device)?;
        let transport = arguments::transport(transport)?;
        Self::start(py, || {
            let context = HeadlessHandle::new(device)?;
            let display = context.with(|it| Ok(it.display().clone()))?;
            let interop = join(device, transport, |builder| builder.build_from_glutin(&display))?;
            Ok(Session::new(interop, Some(context)))
        })
    }

    /// Makes the context of a headless Interop current again.
    fn make_current(&self, py: Python<'_>) -> Result<()> {
        let session = self.session.get()?;
        let Some(context) = &session.headless else {
            let message = "this Interop's context is not its own; its library makes it current";
            return Err(StateError::new_err(message).into());
        };
        call(py, || context.with(|context| context.make_current()))
    }

    /// The number of the CUDA device on which it works.
    #[getter]
    fn device(&self) -> Result<usize> {
        Ok(self.session.get()?.gpu.device.ordinal())
    }

    /// Says which drivers and GPUs there are, which transports work, and why the others do not.
    fn report(&self, py: Python<'_>) -> Result<String> {
        let session = self.session.get()?;
        call(py, || Ok(session.interop.report()?.to_string()))
    }

    /// Creates a zeroed 2D texture of `size`, which is (width, height), or an array of `layers`.
    #[pyo3(signature = (size, format="rgba8", *, layers=None))]
    fn texture(
        &self,
        py: Python<'_>,
        size: Vec<i64>,
        format: &str,
        layers: Option<i64>,
    ) -> Result<Texture> {
        let format = arguments::format(format)?;
        let mut size = arguments::size(&size)?;
        size.depth = count("layers", layers.unwrap_or(1))?;
        let target = if layers.is_some() { Target::Tex2dArray } else { Target::Tex2d };
        let create =
            |it: &dynamic::Interop| it.create_texture(target, format, size, ImageOptions::new());
        Ok(Texture::new(self.handle(py, None, create)?))
    }

    /// Takes a texture of yours: its GL name, or an object with that in `.glo` or `.id`.
    ///
    /// Only its base level is read and written. The texture stays yours to delete.
    fn adopt_texture(&self, py: Python<'_>, texture: &Bound<'_, PyAny>) -> Result<Texture> {
        let name = gl_name(texture, Kind::Texture)?;
        let adopt = |it: &dynamic::Interop| it.adopt_texture(name, AdoptOptions::new());
        Ok(Texture::new(self.handle(py, Some(texture), adopt)?))
    }

    /// Takes a renderbuffer of yours, as `adopt_texture` takes a texture.
    fn adopt_renderbuffer(
        &self,
        py: Python<'_>,
        renderbuffer: &Bound<'_, PyAny>,
    ) -> Result<Texture> {
        let name = gl_name(renderbuffer, Kind::Renderbuffer)?;
        let adopt = |it: &dynamic::Interop| it.adopt_renderbuffer(name, AdoptOptions::new());
        Ok(Texture::new(self.handle(py, Some(renderbuffer), adopt)?))
    }

    /// Creates a zeroed buffer that holds an array of this shape and dtype.
    ///
    /// `gl_mappable=True` lets GL map it, as moderngl's `read` does. Each hand-over then copies it.
    #[pyo3(signature = (shape, dtype=None, *, gl_mappable=false))]
    fn buffer(
        &self,
        py: Python<'_>,
        shape: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
        gl_mappable: bool,
    ) -> Result<Buffer> {
        let shape = Shape::new(Some(shape), dtype.map_or(Ok(Dtype::F32), Dtype::from_python)?)?;
        let bytes = shape.fixed_bytes()?;
        let plain = BufferOptions::new();
        let options = if gl_mappable { plain.gl_mappable() } else { plain };
        let handle = self.handle(py, None, |it| it.create_buffer(bytes, options))?;
        Ok(Buffer::new(handle, shape))
    }

    /// Takes a buffer of yours: its GL name, or an object with that in `.glo` or `.id`.
    ///
    /// Its first bytes are an array of this shape and dtype. One size may be -1, and then follows
    /// the buffer's. By default it is all of the buffer, as one axis of float32.
    #[pyo3(signature = (buffer, shape=None, dtype=None))]
    fn adopt_buffer(
        &self,
        py: Python<'_>,
        buffer: &Bound<'_, PyAny>,
        shape: Option<&Bound<'_, PyAny>>,
        dtype: Option<&Bound<'_, PyAny>>,
    ) -> Result<Buffer> {
        let name = gl_name(buffer, Kind::Buffer)?;
        let shape = Shape::new(shape, dtype.map_or(Ok(Dtype::F32), Dtype::from_python)?)?;
        let handle = self.handle(py, Some(buffer), |it| it.adopt_buffer(name, None))?;
        shape.fit(call(py, || Ok(handle.object.info()?.bytes))?)?;
        Ok(Buffer::new(handle, shape))
    }

    /// Lends buffers to CUDA for a `with` block, which gets an Array for each, with no copy.
    ///
    /// GL must not use them inside the block. With `access="read"` nothing travels back, and with
    /// "write" nothing travels in, so you must write every element.
    #[pyo3(signature = (*buffers, access="read_write"))]
    fn map(&self, buffers: &Bound<'_, PyTuple>, access: &str) -> Result<Mapping> {
        let as_buffer = |item: Bound<'_, PyAny>| {
            let message = "only a Buffer can be mapped; a Texture has read() and write()";
            item.cast_into().map(Bound::unbind).map_err(|_| Error::wrong_type(message))
        };
        let buffers: Vec<Py<Buffer>> = buffers.iter().map(as_buffer).collect::<Result<_>>()?;
        if buffers.is_empty() {
            return Err(Error::wrong_type("map() needs at least one Buffer"));
        }
        Ok(Mapping::new(self.session.get()?, buffers, arguments::access(access)?))
    }

    /// Makes a Presenter, which turns arrays into textures with `depth` frames in flight.
    ///
    /// `delivery` is "fifo" for every frame, or "latest" for the newest.
    #[pyo3(signature = (size, format="rgba8", *, depth=1, delivery="fifo"))]
    fn presenter(
        &self,
        py: Python<'_>,
        size: Vec<i64>,
        format: &str,
        depth: i64,
        delivery: &str,
    ) -> Result<Presenter> {
        let options = PresenterOptions::new()
            .format(arguments::format(format)?)
            .depth(count("depth", depth)?)
            .delivery(arguments::delivery(delivery)?);
        Presenter::new(py, self.session.get()?, arguments::size(&size)?, options)
    }

    /// Makes a Capture, which turns what GL has drawn into arrays with `depth` frames in flight.
    ///
    /// `size` is that of one camera. With `cameras`, the arrays have an axis for them in front.
    /// `format=None` leaves the colours out, and `depth_buffer=True` adds the depths.
    #[pyo3(signature = (
        size, format="rgba8", *, cameras=None, depth_buffer=false, depth=1, delivery="fifo"
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn capture(
        &self,
        py: Python<'_>,
        size: Vec<i64>,
        format: Option<&str>,
        cameras: Option<i64>,
        depth_buffer: bool,
        depth: i64,
        delivery: &str,
    ) -> Result<Capture> {
        let format = format.map(arguments::format).transpose()?;
        let options = CaptureOptions::new()
            .cameras(count("cameras", cameras.unwrap_or(1))?)
            .color(format)
            .depth_buffer(depth_buffer)
            .depth(count("depth", depth)?)
            .delivery(arguments::delivery(delivery)?);
        let settings = Settings { format, is_batch: cameras.is_some() };
        Capture::new(py, self.session.get()?, arguments::size(&size)?, options, settings)
    }

    /// Closes it, and all that was made from it. Arrays that were read stay valid.
    fn close(&self, py: Python<'_>) {
        _ = call(py, || Ok(self.session.take().map(|session| session.close_children())));
    }

    /// Whether it has been closed.
    #[getter]
    fn closed(&self) -> bool {
        self.session.is_closed()
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) {
        self.close(py);
    }

    fn __repr__(&self) -> String {
        match self.device() {
            Ok(device) => format!("<gl_cuda.Interop on CUDA device {device}>"),
            Err(_) => "<gl_cuda.Interop, closed>".into(),
        }
    }
}
