//! What can be done with GL objects outside a hand-over, for the typed and the dynamic API alike.

use super::{Handle, Registry};
use crate::{
    backend::Backend,
    backend::opengl::{Expectation, OpenGl, Recipe},
    gl::GlImage,
    types::{BufferShape, Element, Error, Extent, GlName, ObjectId, Result, Shape, Transfer},
};
use std::rc::Rc;

impl Registry<OpenGl> {
    pub fn create(self: &Rc<Self>, shape: Shape, recipe: Recipe) -> Result<Handle<OpenGl>> {
        self.insert(|backend| backend.create(shape, recipe))
    }

    pub fn adopt(
        self: &Rc<Self>,
        id: ObjectId,
        expectation: Expectation,
        gather: bool,
    ) -> Result<Handle<OpenGl>> {
        self.insert(|backend| backend.adopt(id, expectation, gather))
    }
}

impl Handle<OpenGl> {
    pub fn name(&self) -> GlName {
        self.object().entry.object.name()
    }

    /// Takes on whatever has the object's name now.
    pub fn refresh(&mut self) -> Result<()> {
        let _current = self.enter()?;
        if let Some(other) = self.registry.backend.refresh(self.object())? {
            *self = self.registry.add(other);
        }
        Ok(())
    }

    /// A new buffer, made as this one was but for its length. This one is untouched.
    pub fn resized_buffer(&self, element: Element, len: usize) -> Result<Self> {
        let recipe = self.recipe()?;
        if self.object().shape().picture().is_some() {
            return Err(self.wrong_kind("a plain buffer, so it is resized by width and height"));
        }
        self.registry.create(Shape::buffer(element, len)?, recipe)
    }

    /// A new image or pixel buffer, made as this one was but for its size. This one is untouched.
    pub fn resized_picture(&self, size: Extent) -> Result<Self> {
        let recipe = self.recipe()?;
        let shape = match self.object().shape() {
            Shape::Image(image) => recipe.image(image.target, image.format, size)?,
            Shape::Buffer(BufferShape { picture: Some(picture), .. }) => {
                Shape::pixel_buffer(picture.format, size)?
            }
            Shape::Buffer(_) => return Err(self.wrong_kind("a picture, so it is resized by bytes")),
        };
        self.registry.create(shape, recipe)
    }

    fn recipe(&self) -> Result<Recipe> {
        self.object().entry.recipe.clone().ok_or_else(|| Error::Unsupported {
            object: self.object().id,
            reason: "it is adopted; resize it with GL, and the next hand-over follows".into(),
        })
    }

    fn wrong_kind(&self, expected: &'static str) -> Error {
        Error::WrongKind { object: self.object().id, expected }
    }

    /// Reads `image` into this pixel buffer, or writes the buffer to it.
    pub fn transfer_pixels(&self, image: GlImage, transfer: Transfer) -> Result<()> {
        let registry = &self.registry;
        let _current = self.enter()?;
        let Shape::Buffer(BufferShape { picture: Some(picture), .. }) = self.object().shape()
        else {
            return Err(self.wrong_kind("a pixel buffer"));
        };
        registry.backend.verify(self.object())?;
        let gl = &registry.backend.gl;
        let known_target = |id| registry.find(id)?.object.entry.target_if_created();
        let plane = gl.plane(image, &picture, transfer, known_target)?;
        if registry.find(plane.object).is_some_and(|record| !record.is_with_graphics()) {
            return Err(Error::HeldByCuda { object: plane.object });
        }
        gl.copy_plane(&plane, &picture, self.name(), transfer)
    }
}
