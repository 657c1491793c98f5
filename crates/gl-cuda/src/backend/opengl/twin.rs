//! Twins. An object that CUDA cannot reach as it is gets an ordinary created one beside it. CUDA
//! works on that twin, and GL copies between the two at each hand-over.

use super::{GlEntry, OpenGl, Recipe, registered::can_register, shared::has_unequal_layers};
use crate::{
    backend::Object,
    gl::{Copier, GlObject, GlStorage, Owned},
    storage::Storage,
    types::{BufferShape, ImageShape, Result, Shape, Target, Toward, Transport},
};
use std::rc::Rc;

pub(super) struct Twin {
    object: Owned<GlObject>,
    /// The memory object of a Shared one.
    _memory: Option<Rc<Owned<u32>>>,
}

/// Whether an object with storage of GL's own is better off with a Shared twin than registered. A
/// cube map always is, since CUDA would have to copy its faces one by one.
pub(super) fn needs_twin(shape: &Shape, kind: GlStorage) -> bool {
    let is_cube = matches!(shape, Shape::Image(image) if image.target == Target::Cube);
    is_cube || !can_register(shape, kind)
}

fn shape_of_twin(shape: &Shape, transport: Transport) -> Shape {
    let Shape::Image(image) = shape else {
        return Shape::Buffer(BufferShape::whole(shape.bytes()));
    };
    let mut twin = ImageShape {
        target: if image.target.has_layers() { image.target } else { Target::Tex2d },
        level_count: image.level_count,
        ..ImageShape::flat(image.format.of_twin(), image.size)
    };
    if transport == Transport::Shared && has_unequal_layers(&twin) {
        twin.level_count = twin.full_chain();
    }
    Shape::Image(twin)
}

impl GlEntry {
    /// The twin's GL object, if it has a twin.
    pub fn twin(&self) -> Option<GlObject> {
        self.twin.borrow().as_ref().map(|twin| twin.object.raw)
    }
}

impl OpenGl {
    /// Makes a twin on Shared or on Registered. Its storage has the `shape` of the user's object.
    pub(super) fn create_twin(
        &self,
        transport: Transport,
        shape: &Shape,
        gather: bool,
    ) -> Result<(Storage, Twin)> {
        if matches!(shape, Shape::Image(image) if !self.gl.can_pack(image.format)) {
            return Err(transport.unavailable(format!("GLES cannot copy a {shape} on the GPU")));
        }
        let own_shape = shape_of_twin(shape, transport);
        let recipe = Recipe::with_gather(gather);
        let (mut storage, twin) = if transport == Transport::Shared {
            let made = self.shared()?.create(self, &own_shape, &recipe)?;
            (made.storage, Twin { object: made.owner, _memory: made.memory })
        } else {
            let object = self.with_own_storage(&own_shape, &recipe)?;
            let storage = self.register(object.raw, &own_shape, gather, GlStorage::Immutable)?;
            let refused = || transport.unavailable(format!("CUDA refuses a {own_shape}"));
            (storage.ok_or_else(refused)?, Twin { object, _memory: None })
        };
        storage.shape = *shape;
        storage.is_twin = true;
        Ok((storage, twin))
    }

    /// Has GL copy objects to their twins, or back. It passes over those that have none.
    pub(crate) fn copy_twins<'a>(
        &self,
        objects: impl Iterator<Item = &'a Object<Self>>,
        toward: Toward,
    ) -> Result<()> {
        let mut pairs =
            objects.filter_map(|object| Some((object, object.entry.twin()?))).peekable();
        if pairs.peek().is_none() {
            return Ok(());
        }
        self.gl.copy_with(|copier| {
            // On the way back, GL has waited for CUDA, which has waited for all that came before.
            if toward == Toward::Cuda {
                copier.follow_users_shaders();
            }
            pairs.try_for_each(|(object, twin)| copy(copier, object, twin, toward))
        })
    }
}

fn copy(
    copier: &mut Copier,
    object: &Object<OpenGl>,
    twin: GlObject,
    toward: Toward,
) -> Result<()> {
    let own = object.entry.object;
    match (object.shape(), twin) {
        (Shape::Image(image), GlObject::Texture(name, target)) => {
            copier.copy_image(own, &image, (name, target), toward.into())
        }
        (Shape::Buffer(buffer), _) => {
            copier.copy_bytes(own.name(), buffer.range(), twin.name(), toward.into());
            Ok(())
        }
        (Shape::Image(_), _) => unreachable!("an image's twin is a texture"),
    }
}
