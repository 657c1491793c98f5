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
use std::{
    cell::{Ref, RefCell, RefMut},
    ops::Range,
    rc::Rc,
};

/// A buffer, a pixel buffer, a texture or a renderbuffer.
///
/// If it is dropped while it is mapped, it goes when the mapping has ended. A call that does not
/// suit its kind is the error [`WrongKind`](crate::Error::WrongKind).
pub struct Object {
    handle: ThreadBound<Rc<RefCell<Handle<OpenGl>>>>,
    /// These are copied out, so that any thread can ask.
    id: ObjectId,
    name: GlName,
}

impl Object {
    pub(super) fn new(handle: Handle<OpenGl>) -> Self {
        let (id, name) = (handle.object().id, handle.name());
        Self { id, name, handle: ThreadBound::new(Rc::new(RefCell::new(handle))) }
    }

    /// Another value for the same object, so that you can keep one while a ring has the other. The
    /// object goes with the last of them, and a resize replaces only the one that it is called on.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { handle: self.handle.derive(Rc::clone)?, ..*self })
    }

    fn handle(&self) -> Result<Ref<'_, Handle<OpenGl>>> {
        // Only a clone can meet the borrow, from inside `respecify`.
        self.handle.get()?.try_borrow().map_err(|_| self.is_being_respecified())
    }

    fn handle_mut(&self) -> Result<RefMut<'_, Handle<OpenGl>>> {
        self.handle.get()?.try_borrow_mut().map_err(|_| self.is_being_respecified())
    }

    fn is_being_respecified(&self) -> Error {
        Error::Unsupported { object: self.id, reason: "it is being respecified".into() }
    }

    pub(super) fn collect(
        &self,
        registry: &Registry<OpenGl>,
        access: AccessMode,
        into: &mut Batch<OpenGl>,
    ) -> Result<()> {
        // The registry is this thread's, so an object of another thread is not one of its own.
        self.handle.get().or(Err(Error::ForeignHandle { object: self.id }))?;
        into.push(registry, &*self.handle()?, access)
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
        Ok(self.handle()?.info())
    }

    /// The levels of an image that CUDA sees.
    pub fn levels(&self) -> Result<Range<u32>> {
        match self.handle()?.object().shape() {
            Shape::Image(image) => Ok(image.levels()),
            Shape::Buffer(_) => Err(Error::WrongKind { object: self.id, expected: "an image" }),
        }
    }

    /// See [`Buffer::refresh`](crate::Buffer::refresh).
    pub fn refresh(&mut self) -> Result<()> {
        self.handle_mut()?.refresh()
    }

    /// See [`Texture::respecify`](crate::Texture::respecify).
    pub fn respecify<R>(&mut self, change: impl FnOnce() -> R) -> Result<R> {
        self.handle_mut()?.respecify(change)
    }

    /// As [`resize_buffer`](Self::resize_buffer), but it keeps the bytes that fit.
    pub fn resize_buffer_and_keep(&mut self, bytes: usize) -> Result<()> {
        let resized = self.unmapped()?.resized_copy(Element::of::<u8>()?, bytes)?;
        *self = Self::new(resized);
        Ok(())
    }

    /// Replaces a created buffer with a zeroed one of this size, under a new name.
    pub fn resize_buffer(&mut self, bytes: usize) -> Result<()> {
        let resized = self.unmapped()?.resized_buffer(Element::of::<u8>()?, bytes)?;
        *self = Self::new(resized);
        Ok(())
    }

    /// Replaces a created image or pixel buffer with a zeroed one of this size, under a new name.
    pub fn resize(&mut self, size: Extent) -> Result<()> {
        let resized = self.unmapped()?.resized_picture(size)?;
        *self = Self::new(resized);
        Ok(())
    }

    fn unmapped(&self) -> Result<Ref<'_, Handle<OpenGl>>> {
        let handle = self.handle()?;
        let _current = handle.enter()?;
        Ok(handle)
    }

    /// Copies an image into this pixel buffer: see [`PixelBuffer::read_from`](crate::PixelBuffer::read_from).
    pub fn read_from(&self, source: impl Into<GlRegion>) -> Result<()> {
        self.handle()?.transfer_pixels(source.into(), Transfer::Read)
    }

    /// Copies this pixel buffer to an image: see [`PixelBuffer::write_to`](crate::PixelBuffer::write_to).
    pub fn write_to(&self, destination: impl Into<GlRegion>) -> Result<()> {
        self.handle()?.transfer_pixels(destination.into(), Transfer::Write)
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Object({})", self.id)
    }
}
