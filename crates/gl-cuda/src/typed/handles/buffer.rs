//! Typed buffers.

use crate::{
    backend::opengl::{BufferOptions, Expectation, OpenGl},
    registry::Handle,
    typed::{BufferView, Interop},
    types::{Element, GlName, ObjectId, Result, Shape},
};
use bytemuck::Pod;
use std::{marker::PhantomData, ops::Range};

/// A GL buffer of `T`s, for any use: vertices, indices, storage, indirect commands.
///
/// ```no_run
/// # fn example(interop: &gl_cuda::Interop) -> gl_cuda::Result<()> {
/// let stream = interop.cuda().new_stream()?;
/// let mut points = interop.create_buffer::<[f32; 2]>(3)?;
///
/// let mut mapping = interop.map(&stream, &mut points)?;
/// mapping.get().write(&[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])?;
/// mapping.unmap()?;
///
/// let for_gl = gl_cuda::glow::NativeBuffer(points.name());
/// # Ok(()) }
/// ```
pub struct Buffer<T: Pod> {
    handle: Handle<OpenGl>,
    _element: PhantomData<T>,
}

gl_handle!([T: Pod] Buffer<T>, BufferView<'m, T, A>, next);

impl<T: Pod> Buffer<T> {
    /// The number of elements, as of the last hand-over or refresh.
    pub fn len(&self) -> usize {
        self.handle.object().shape().bytes() / size_of::<T>()
    }

    /// Whether it had no elements then. An empty buffer can be handed over, and has an empty view.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Replaces a created buffer with one of `len` elements, under a new name. It keeps the
    /// elements that fit, and any new ones are zeroed. The copy is made on the GPU.
    ///
    /// # Errors
    /// As for [`resize`](Self::resize).
    pub fn resize_and_keep(&mut self, len: usize) -> Result<()> {
        self.handle = self.handle.resized_copy(Element::of::<T>()?, len)?;
        Ok(())
    }

    /// Replaces a created buffer with a zeroed one of `len` elements, under a new name. To keep its
    /// contents, use [`resize_and_keep`](Self::resize_and_keep).
    ///
    /// # Errors
    /// If it is adopted, or as for creating one. It is then unchanged.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.handle = self.handle.resized_buffer(Element::of::<T>()?, len)?;
        Ok(())
    }
}

impl Interop {
    /// Creates a zeroed buffer of `len` elements.
    ///
    /// # Errors
    /// If `len` is too large, `T` has no size, or no transport works.
    pub fn create_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.create_buffer_with(len, BufferOptions::new())
    }

    /// [`create_buffer`](Self::create_buffer) with options.
    ///
    /// # Errors
    /// As there.
    pub fn create_buffer_with<T: Pod>(
        &self,
        len: usize,
        options: BufferOptions,
    ) -> Result<Buffer<T>> {
        let shape = Shape::buffer(Element::of::<T>()?, len)?;
        Ok(Buffer { handle: self.registry_core().create(shape, options.0)?, _element: PhantomData })
    }

    /// Adopts a buffer of yours. It stays yours to resize and delete.
    ///
    /// # Errors
    /// If there is no such buffer, it is no whole number of `T`, or it has a handle.
    pub fn adopt_buffer<T: Pod>(&self, name: GlName) -> Result<Buffer<T>> {
        self.adopt_elements(name, None)
    }

    /// Adopts a range of a buffer's bytes. CUDA sees nothing else of it, but GL must leave the
    /// whole buffer alone while it is mapped.
    ///
    /// # Errors
    /// As for [`adopt_buffer`](Self::adopt_buffer), or if the range is out of bounds or misaligned.
    pub fn adopt_buffer_range<T: Pod>(
        &self,
        name: GlName,
        bytes: Range<usize>,
    ) -> Result<Buffer<T>> {
        self.adopt_elements(name, Some(bytes))
    }

    fn adopt_elements<T: Pod>(
        &self,
        name: GlName,
        bytes: Option<Range<usize>>,
    ) -> Result<Buffer<T>> {
        let expectation = Expectation::Elements(Element::of::<T>()?, bytes);
        Ok(Buffer {
            handle: self.registry_core().adopt(ObjectId::Buffer(name), expectation)?,
            _element: PhantomData,
        })
    }
}
