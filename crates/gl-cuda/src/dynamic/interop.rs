//! Creates and adopts objects, and begins their mappings and rings.

use super::{AccessMode, CudaEnd, Delivery, Direction, GlEnd, Mapping, Object, Slot, Stream};
use crate::{
    backend::opengl::{
        AdoptOptions, BufferOptions, Expectation, ImageOptions, OpenGl, Recipe, Report,
    },
    cuda::Context,
    hand_over::Mapper,
    registry::Registry,
    ring_core::create_ring,
    tensor_ring::{
        Capture, CaptureOptions, Presenter, PresenterOptions, TensorPusher, TensorReader,
    },
    types::{
        Element, Extent, Format, GlName, ObjectId, ObjectInfo, Result, Shape, Target, ThreadBound,
    },
};
use cudarc::driver::CudaContext;
use std::{ops::Range, rc::Rc, sync::Arc};

/// Shares the objects of one share group of GL contexts with CUDA. [`crate::Interop::dynamic`] makes one.
///
/// Each call that can fail needs one of them current on the thread that made it. It fails as
/// [its typed namesake](crate::Interop) does, or with [`Error::WrongThread`](crate::Error::WrongThread).
pub struct Interop {
    mapper: ThreadBound<Rc<Mapper<OpenGl>>>,
    cuda: Arc<Context>,
}

impl Interop {
    pub(crate) fn new(registry: Rc<Registry<OpenGl>>) -> Self {
        let cuda = registry.cuda().clone();
        Self { mapper: ThreadBound::new(Rc::new(Mapper::new(registry))), cuda }
    }

    fn registry_core(&self) -> Result<&Rc<Registry<OpenGl>>> {
        Ok(&self.mapper.get()?.registry)
    }

    fn create(&self, shape: Shape, recipe: Recipe) -> Result<Object> {
        self.registry_core()?.create(shape, recipe).map(Object::new)
    }

    fn adopt(&self, id: ObjectId, expectation: Expectation) -> Result<Object> {
        self.registry_core()?.adopt(id, expectation).map(Object::new)
    }

    /// The CUDA context. Its `cu_ctx()` is the raw `CUcontext`.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.cuda.cudarc()
    }

    /// The same context, for memory and events that outlive a reset or an exit safely.
    pub fn device(&self) -> super::Device {
        super::Device(self.cuda.clone())
    }

    /// Says what was chosen, and why the others were not.
    pub fn report(&self) -> Result<Report> {
        Ok(self.registry_core()?.backend.report())
    }

    /// Lists every object, by kind and name.
    pub fn registry(&self) -> Result<Vec<ObjectInfo>> {
        Ok(self.registry_core()?.list())
    }

    /// Creates a zeroed buffer.
    pub fn create_buffer(&self, bytes: usize, options: BufferOptions) -> Result<Object> {
        self.create(Shape::buffer(Element::of::<u8>()?, bytes)?, options.0)
    }

    /// Creates a zeroed pixel buffer.
    pub fn create_pixel_buffer(
        &self,
        format: Format,
        size: Extent,
        options: BufferOptions,
    ) -> Result<Object> {
        self.create(Shape::pixel_buffer(format, size)?, options.0)
    }

    /// Creates a zeroed texture.
    pub fn create_texture(
        &self,
        target: Target,
        format: Format,
        size: Extent,
        options: ImageOptions,
    ) -> Result<Object> {
        self.create(options.0.image(target, format, size)?, options.0)
    }

    /// Creates a zeroed renderbuffer.
    pub fn create_renderbuffer(
        &self,
        format: Format,
        size: Extent,
        options: ImageOptions,
    ) -> Result<Object> {
        let recipe = options.0.for_renderbuffer();
        self.create(recipe.image(Target::Tex2d, format, size)?, recipe)
    }

    /// Adopts a buffer of yours: a range of its bytes, or all of them for `None`.
    pub fn adopt_buffer(&self, name: GlName, bytes: Option<Range<usize>>) -> Result<Object> {
        self.adopt(ObjectId::Buffer(name), Expectation::Elements(Element::of::<u8>()?, bytes))
    }

    /// Adopts a buffer of yours whose first bytes hold a picture in tightly packed rows.
    pub fn adopt_pixel_buffer(&self, name: GlName, format: Format, size: Extent) -> Result<Object> {
        let picture = *Shape::pixel_buffer(format, size)?.image();
        self.adopt(ObjectId::Buffer(name), Expectation::Picture(picture))
    }

    /// Adopts a texture of yours, of any target and format.
    pub fn adopt_texture(&self, name: GlName, options: AdoptOptions) -> Result<Object> {
        self.adopt(ObjectId::Texture(name), any_image(options))
    }

    /// Adopts a renderbuffer of yours, of any format.
    pub fn adopt_renderbuffer(&self, name: GlName, options: AdoptOptions) -> Result<Object> {
        self.adopt(ObjectId::Renderbuffer(name), any_image(options))
    }

    /// Hands objects of any kinds to CUDA, in one hand-over. An object that is mapped already, or is
    /// listed twice, is the error [`Error::HeldByCuda`](crate::Error::HeldByCuda).
    pub fn map(&self, stream: &Stream, objects: &[(&Object, AccessMode)]) -> Result<Mapping> {
        let mapper = self.mapper.get()?;
        let state = mapper.map(stream.clone(), |batch| {
            objects
                .iter()
                .try_for_each(|(object, access)| object.collect(&mapper.registry, *access, batch))
        })?;
        Mapping::new(&self.mapper, state, self.cuda.clone())
    }

    /// Makes a [ring](crate::ring) that owns `slots`. Its frames carry a number of yours.
    pub fn create_ring(
        &self,
        direction: Direction,
        delivery: Delivery,
        slots: Vec<Slot>,
    ) -> Result<(GlEnd, CudaEnd)> {
        let (gl_end, cuda_end) = create_ring(self.registry_core()?, direction, delivery, slots)?;
        Ok((GlEnd::new(gl_end), CudaEnd::new(cuda_end)))
    }

    /// Makes a [`Presenter`], and the end that pushes to it. Its textures start with `size`.
    pub fn create_presenter(
        &self,
        size: Extent,
        options: PresenterOptions,
    ) -> Result<(Presenter, TensorPusher)> {
        Presenter::new(self.registry_core()?, size, options)
    }

    /// Makes a [`Capture`], and the end that reads from it. `size` is one camera's.
    pub fn create_capture(
        &self,
        size: Extent,
        options: CaptureOptions,
    ) -> Result<(Capture, TensorReader)> {
        Capture::new(self.registry_core()?, size, options)
    }
}

fn any_image(options: AdoptOptions) -> Expectation {
    Expectation::Image { target: None, format: None, options }
}

impl std::fmt::Debug for Interop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "dynamic::Interop({})", self.cuda.device)
    }
}
