//! Makes objects that behave alike on every transport.

use super::{Claim, Native, OpenGl, Transport, availability::unavailable};
use crate::{
    Error, Result,
    cuda::MipmappedArray,
    deadline::Deadline,
    gl::{GlObject, GlStorage, Owned},
    registry::{Handle, Registry},
    shape::Shape,
    side::CudaSide,
};
use std::{rc::Rc, sync::Arc};

/// All that decides a created object but its shape, kept for a resize.
#[derive(Debug, Clone, Default)]
pub(crate) struct Recipe {
    pub label: String,
    pub transport: Option<Transport>,
    pub renderbuffer: bool,
    pub gather: bool,
    pub gl_mappable: bool,
    pub user_owned: bool,
    pub levels: Levels,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum Levels {
    #[default]
    One,
    Count(u32),
    All,
}

pub(super) struct Made {
    pub side: Arc<CudaSide>,
    pub object: Owned<GlObject>,
    pub stand_in: Option<Owned<GlObject>>,
    pub memory: Option<Rc<Owned<u32>>>,
}

impl Registry<OpenGl> {
    pub fn create(self: &Rc<Self>, shape: Shape, recipe: Recipe) -> Result<Handle<OpenGl>> {
        let (_current, graphics) = (self.enter()?, &self.graphics);
        let gl = &graphics.gl;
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
        let Made { side, object: owner, stand_in, memory } = graphics
            .choose(recipe.transport, |transport| graphics.make(transport, &shape, &recipe))?;
        let object = owner.raw;
        if !recipe.label.is_empty() {
            gl.set_label(object, &recipe.label);
        }
        let mut name_claim = gl.claim_own(object);
        let (owner, claim) = match recipe.user_owned {
            true => {
                name_claim = gl.claim_users(object, Some(&name_claim))?;
                owner.disown();
                (None, Some(Claim::Exactly(shape)))
            }
            false => (Some(owner), None),
        };
        let (recipe, owner) = (Some(recipe), owner.into());
        Ok(self.insert(
            object.id(),
            side,
            Native {
                object,
                recipe,
                claim,
                name_claim,
                storage: GlStorage::Immutable.into(),
                owner,
                stand_in: stand_in.into(),
                _memory: memory,
            },
        ))
    }
}

impl OpenGl {
    fn make(&self, transport: Transport, shape: &Shape, recipe: &Recipe) -> Result<Made> {
        let refusal = match (transport, shape) {
            (Transport::Shared, _) if recipe.renderbuffer => {
                "GL has no renderbuffers on shared memory"
            }
            (Transport::Shared, _) if recipe.gl_mappable => "GL cannot map shared memory",
            (Transport::Shared, _) => return self.shared()?.create(self, shape, recipe),
            (Transport::Registered, Shape::Image(image)) if !image.format.is_adoptable() => {
                return unavailable(transport, format!("CUDA does not register {}", image.format));
            }
            _ => {
                self.keep_uploads_in_order(shape);
                let object = self.with_own_storage(shape, recipe)?;
                let (side, stand_in) = match transport {
                    Transport::Staged => (self.plain(shape, recipe.gather)?, None),
                    _ => self.register(object.raw, shape, recipe.gather, GlStorage::Immutable)?,
                };
                return Ok(Made { side, object, stand_in, memory: None });
            }
        };
        unavailable(transport, refusal)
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
            self.wait_for(&self.gl.fence()?, Deadline::NEVER)?;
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
