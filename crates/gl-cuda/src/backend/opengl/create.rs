//! Makes objects that behave alike on every transport.

use super::{Expectation, GlEntry, OpenGl, Recipe};
use crate::{
    backend::Object,
    cuda::MipmappedArray,
    gl::{GlObject, GlStorage, Owned},
    storage::Storage,
    types::{Error, Result, Shape, Transport},
};
use std::{rc::Rc, sync::Arc};

/// A new object on one transport.
pub(super) struct Allocation {
    pub storage: Arc<Storage>,
    pub owner: Owned<GlObject>,
    pub stand_in: Option<Owned<GlObject>>,
    pub memory: Option<Rc<Owned<u32>>>,
}

impl OpenGl {
    pub(crate) fn create(&self, shape: Shape, recipe: Recipe) -> Result<Object<Self>> {
        let gl = &self.gl;
        if let Shape::Image(image) = &shape {
            gl.check_limits(image, recipe.renderbuffer)?;
        }
        MipmappedArray::check_limits(&self.cuda, &shape, recipe.gather)?;
        // GL would promise it, and then take minutes to find out.
        if shape.bytes() > self.cuda.total_memory {
            return Err(Error::OutOfMemory {
                call: "creating an object larger than the GPU's memory",
            });
        }
        let candidates = self.candidates(Transport::Shared, recipe.transport);
        let Allocation { storage, owner, stand_in, memory } =
            self.choose(candidates, |transport| self.allocate(transport, &shape, &recipe))?;
        let object = owner.raw;
        if !recipe.label.is_empty() {
            gl.set_label(object, &recipe.label);
        }
        let mut entry = GlEntry::new(object, gl.claim_own(object), stand_in);
        if recipe.user_owned {
            entry.name_claim = gl.claim_users(object, Some(&entry.name_claim))?;
            entry.expectation = Some(Expectation::Exactly(shape));
            owner.disown();
        } else {
            entry.owner.replace(Some(owner));
        }
        entry.memory = memory;
        entry.recipe = Some(recipe);
        Ok(Object::new(object.id(), storage, entry))
    }

    fn allocate(&self, transport: Transport, shape: &Shape, recipe: &Recipe) -> Result<Allocation> {
        match (transport, shape) {
            (Transport::Shared, _) => return self.shared()?.create(self, shape, recipe),
            (Transport::Registered, Shape::Image(image)) if !image.format.is_adoptable() => {
                return Err(
                    transport.unavailable(format!("CUDA does not register {}", image.format))
                );
            }
            _ => {}
        }
        let owner = self.with_own_storage(shape, recipe)?;
        let (storage, stand_in) =
            self.attach_by(transport, owner.raw, shape, recipe.gather, GlStorage::Immutable)?;
        Ok(Allocation { storage, owner, stand_in, memory: None })
    }

    /// A zeroed GL object in memory of GL's own.
    pub(super) fn with_own_storage(
        &self,
        shape: &Shape,
        recipe: &Recipe,
    ) -> Result<Owned<GlObject>> {
        let object = self.with_storage(shape, recipe, |object| {
            self.gl.allocate(object, shape, recipe.gl_mappable);
            Ok(())
        })?;
        if let Shape::Buffer(_) = shape {
            // NVIDIA's driver lets a glBufferSubData overtake the clearing of a new buffer.
            self.gl.wait_until_idle()?;
        }
        Ok(object)
    }

    /// A zeroed GL object, to which `store` gives its storage.
    pub(super) fn with_storage(
        &self,
        shape: &Shape,
        recipe: &Recipe,
        store: impl FnOnce(GlObject) -> Result<()>,
    ) -> Result<Owned<GlObject>> {
        let gl = &self.gl;
        let object = gl.generate(shape, recipe.renderbuffer)?;
        match gl.checked("allocating GL storage", || store(object.raw)) {
            Err(Error::Gl { code: glow::INVALID_ENUM, .. }) => {
                Err(gl.lacks(format!("make a {shape}")))
            }
            stored => stored,
        }?;
        gl.checked("clearing a new object", || {
            gl.set_sampling(object.raw, shape);
            gl.zero(object.raw, shape)
        })?;
        Ok(object)
    }
}
