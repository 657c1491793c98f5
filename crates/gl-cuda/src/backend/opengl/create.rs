//! Makes objects that behave alike on every transport.

use super::{
    Expectation, GlEntry, OpenGl, Recipe, shared,
    twin::{Twin, needs_twin},
};
use crate::{
    backend::Object,
    cuda::MipmappedArray,
    gl::{GlObject, GlStorage, Owned},
    storage::Storage,
    types::{Error, Result, Shape, Transport},
};
use std::rc::Rc;

/// A new object on one transport.
pub(super) struct Allocation {
    pub storage: Storage,
    pub owner: Owned<GlObject>,
    pub twin: Option<Twin>,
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
        let Allocation { storage, owner, twin, memory } =
            self.choose(candidates, |transport| self.allocate(transport, &shape, &recipe))?;
        let object = owner.raw;
        if !recipe.label.is_empty() {
            gl.set_label(object, &recipe.label);
        }
        let mut entry = GlEntry::new(object, gl.claim_own(object), twin);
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
        let kind = if recipe.gl_mappable { GlStorage::Persistent } else { GlStorage::Immutable };
        // What cannot lie in shared memory is registered, and gets a twin only if that is no good.
        let has_own_storage = shape.bytes() == 0
            || shared::refusal(shape, recipe).is_some() && needs_twin(shape, kind);
        if transport == Transport::Shared && !has_own_storage {
            return self.shared()?.create(self, shape, recipe);
        }
        let owner = self.with_own_storage(shape, recipe)?;
        let (storage, twin) = self.attach_by(transport, owner.raw, shape, recipe.gather, kind)?;
        Ok(Allocation { storage, owner, twin, memory: None })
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
