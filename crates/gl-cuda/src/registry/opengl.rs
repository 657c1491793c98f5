//! What can be done with GL objects outside a hand-over, for the typed and the dynamic API alike.

use super::{Handle, Registry};
use crate::{
    backend::Backend,
    backend::opengl::{Expectation, OpenGl, Recipe},
    gl::{Copier, GlRegion, Plane},
    types::{
        BufferShape, Element, Error, Extent, GlName, ImageShape, ObjectId, Result, Shape, Slab,
        Transfer, Transport,
    },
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
    ) -> Result<Handle<OpenGl>> {
        self.insert(|backend| backend.adopt(id, expectation))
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

    /// Runs the user's `change` while the object is not registered, and takes on the result.
    pub fn respecify<T>(&mut self, change: impl FnOnce() -> T) -> Result<T> {
        let current = self.enter()?;
        let object = self.object();
        if object.entry.recipe.is_some() {
            let reason = "gl-cuda has created it, so its storage is fixed; call resize".into();
            return Err(Error::Unsupported { object: object.id, reason });
        }
        if object.entry.twin().is_none() {
            object.storage.borrow().unregister();
        }
        // The user's code runs under the user's own CUDA context.
        drop(current);
        let result = change();
        self.refresh()?;
        Ok(result)
    }

    /// As `resized_buffer`, with as many of this one's first bytes as fit.
    pub fn resized_copy(&self, element: Element, len: usize) -> Result<Self> {
        let _current = self.enter()?;
        let backend = &self.registry.backend;
        let new = self.resized_buffer(element, len)?;
        backend.verify(self.object())?;
        let bytes = self.object().shape().bytes().min(new.object().shape().bytes());
        backend.gl.copy_with(|copier| {
            copier.follow_users_shaders();
            copier.copy_bytes(self.name(), 0..bytes, new.name(), Transfer::Read);
            Ok(())
        })?;
        if new.object().transport() != Transport::Shared {
            // NVIDIA's driver would let the user's next glBufferSubData overtake the copy.
            backend.gl.wait_until_idle()?;
        }
        Ok(new)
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

    /// Reads `place` into this pixel buffer, or writes the buffer to it.
    pub fn transfer_pixels(&self, place: GlRegion, transfer: Transfer) -> Result<()> {
        self.copy_with(place, transfer, |copier, (plane, slab), picture| {
            let offset = offset_in(picture, place.buffer_layer, slab, plane.object)?;
            copier.copy_pixels((plane, slab), picture.format, (self.name(), offset), transfer)
        })
    }

    /// Fills one layer of this pixel buffer from a flat image.
    pub fn read_layer(&self, place: GlRegion, layer: u32) -> Result<()> {
        self.copy_with(place, Transfer::Read, |copier, (plane, slab), picture| {
            let flat = ImageShape::flat(picture.format, Extent { depth: 1, ..picture.size });
            offset_in(&flat, None, slab, plane.object)?;
            let start = (self.name(), layer * flat.bytes() as u32);
            copier.copy_pixels((plane, slab), picture.format, start, Transfer::Read)
        })
    }

    /// Fills all layers of this pixel buffer: from as many layers, or from as many tiles of one.
    pub fn read_layers_or_tiles(&self, place: GlRegion) -> Result<()> {
        self.copy_with(place, Transfer::Read, |copier, (plane, slab), picture| {
            if slab.size.depth == 1 && picture.size.depth > 1 {
                check_tiles(picture.size, slab.size, plane.object)?;
                return copier.read_tiles((plane, slab), picture, self.name());
            }
            let offset = offset_in(picture, None, slab, plane.object)?;
            copier.copy_pixels((plane, slab), picture.format, (self.name(), offset), Transfer::Read)
        })
    }

    /// Finds and checks the texels at `place`, and runs `copy` on them and this pixel buffer's picture.
    fn copy_with(
        &self,
        place: GlRegion,
        transfer: Transfer,
        copy: impl FnOnce(&mut Copier, (&Plane, Slab), &ImageShape) -> Result<()>,
    ) -> Result<()> {
        let registry = &self.registry;
        let _current = self.enter()?;
        let Shape::Buffer(BufferShape { picture: Some(picture), .. }) = self.object().shape()
        else {
            return Err(self.wrong_kind("a pixel buffer"));
        };
        registry.backend.verify(self.object())?;
        let gl = &registry.backend.gl;
        let known_target = |id| registry.find(id)?.object.entry.target_if_created();
        let (plane, slab) = gl.find_texels(place, &picture, transfer, known_target)?;
        if registry.find(plane.object).is_some_and(|record| !record.is_with_graphics()) {
            return Err(Error::HeldByCuda { object: plane.object });
        }
        gl.check_transfer(&plane, picture.format, transfer)?;
        gl.copy_with(|copier| {
            copier.follow_users_shaders();
            copy(copier, (&plane, slab), &picture)
        })
    }
}

/// Fails unless an image of size `whole` is a grid with a tile for each layer of `batch`. Only its
/// top row may have spare tiles, so that an image of the wrong size is not cropped in silence.
fn check_tiles(batch: Extent, whole: Extent, image: ObjectId) -> Result<()> {
    let Extent { width, height, depth: tiles } = batch;
    let columns = (whole.width / width).clamp(1, tiles);
    let expected = [columns * width, tiles.div_ceil(columns) * height].into();
    if whole == expected {
        return Ok(());
    }
    let reason = format!(
        "it is {whole}, and {tiles} tiles of {width}x{height} in {columns} columns are {expected}; \
         give a region that is their grid"
    );
    Err(Error::Unsupported { object: image, reason })
}

/// Where a slab of `image` starts in a pixel buffer: at `first_layer`, or else it must fill it.
fn offset_in(
    picture: &ImageShape,
    first_layer: Option<u32>,
    slab: Slab,
    image: ObjectId,
) -> Result<u32> {
    let layers = picture.size.depth;
    let expected =
        Extent { depth: first_layer.map_or(layers, |_| slab.size.depth), ..picture.size };
    if slab.size != expected {
        return Err(Error::WrongSize { object: image, expected, actual: slab.size });
    }
    let first = first_layer.unwrap_or(0);
    let end = u64::from(first) + u64::from(slab.size.depth);
    if end > u64::from(layers) {
        return Err(Error::OutOfBounds {
            what: format!("the range of layers {first}..{end}"),
            bound: format!("the pixel buffer has {layers}"),
        });
    }
    // A pixel buffer has less than 2 GiB.
    Ok(first * (picture.bytes() as u32 / layers))
}
