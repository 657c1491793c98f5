//! A handle of any kind.

use super::AccessMode;
use crate::{
    backend::opengl::OpenGl,
    gl::GlRegion,
    hand_over::Batch,
    registry::{Handle, Registry},
    types::{
        Element, Error, Extent, GlName, ObjectId, ObjectInfo, Result, Shape, ThreadBound, Transfer,
    },
};
use std::ops::Range;

/// A buffer, a pixel buffer, a texture or a renderbuffer.
///
/// If it is dropped while it is mapped, it goes when the mapping has ended. A call that does not
/// suit its kind is the error [`WrongKind`](crate::Error::WrongKind).
pub struct Object {
    handle: ThreadBound<Handle<OpenGl>>,
    /// These are copied out, so that any thread can ask.
    id: ObjectId,
    name: GlName,
}

impl Object {
    pub(super) fn new(handle: Handle<OpenGl>) -> Self {
        Self { id: handle.object().id, name: handle.name(), handle: ThreadBound::new(handle) }
    }

    pub(super) fn collect(
        &self,
        registry: &Registry<OpenGl>,
        access: AccessMode,
        into: &mut Batch<OpenGl>,
    ) -> Result<()> {
        // The registry is this thread's, so an object of another thread is not one of its own.
        let handle = self.handle.get().or(Err(Error::ForeignHandle { object: self.id }))?;
        into.push(registry, handle, access)
    }

    /// Its kind and name.
    pub fn id(&self) -> ObjectId {
        self.id
    }

    /// The GL name. A created object gets a new one when it is resized.
    pub fn name(&self) -> GlName {
        self.name
    }

    /// Its line in the registry, with its format and size as of the last hand-over or refresh.
    pub fn info(&self) -> Result<ObjectInfo> {
        Ok(self.handle.get()?.info())
    }

    /// The levels of an image that CUDA sees.
    pub fn levels(&self) -> Result<Range<u32>> {
        match self.handle.get()?.object().shape() {
            Shape::Image(image) => Ok(image.levels()),
            Shape::Buffer(_) => Err(Error::WrongKind { object: self.id, expected: "an image" }),
        }
    }

    /// See [`Buffer::refresh`](crate::Buffer::refresh).
    pub fn refresh(&mut self) -> Result<()> {
        self.handle.get_mut()?.refresh()
    }

    /// See [`Texture::respecify`](crate::Texture::respecify).
    pub fn respecify<R>(&mut self, change: impl FnOnce() -> R) -> Result<R> {
        self.handle.get_mut()?.respecify(change)
    }

    /// As [`resize_buffer`](Self::resize_buffer), but it keeps the bytes that fit.
    pub fn resize_buffer_and_keep(&mut self, bytes: usize) -> Result<()> {
        *self = Self::new(self.unmapped()?.resized_copy(Element::of::<u8>()?, bytes)?);
        Ok(())
    }

    /// Replaces a created buffer with a zeroed one of this size, under a new name.
    pub fn resize_buffer(&mut self, bytes: usize) -> Result<()> {
        *self = Self::new(self.unmapped()?.resized_buffer(Element::of::<u8>()?, bytes)?);
        Ok(())
    }

    /// Replaces a created image or pixel buffer with a zeroed one of this size, under a new name.
    pub fn resize(&mut self, size: Extent) -> Result<()> {
        *self = Self::new(self.unmapped()?.resized_picture(size)?);
        Ok(())
    }

    fn unmapped(&self) -> Result<&Handle<OpenGl>> {
        let handle = self.handle.get()?;
        let _current = handle.enter()?;
        Ok(handle)
    }

    /// Copies an image into this pixel buffer: see [`PixelBuffer::read_from`](crate::PixelBuffer::read_from).
    pub fn read_from(&self, source: impl Into<GlRegion>) -> Result<()> {
        self.handle.get()?.transfer_pixels(source.into(), Transfer::Read)
    }

    /// Copies this pixel buffer to an image: see [`PixelBuffer::write_to`](crate::PixelBuffer::write_to).
    pub fn write_to(&self, destination: impl Into<GlRegion>) -> Result<()> {
        self.handle.get()?.transfer_pixels(destination.into(), Transfer::Write)
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Object({})", self.id)
    }
}
