//! Takes on the user's own objects, and follows what the user does to them.

use super::{Native, OpenGl, Transport, registered::Attachment};
use crate::{
    Error, Format, ObjectId, Result, Target,
    cuda::MipmappedArray,
    gl::{GlObject, GlStorage, NameClaim, Plane},
    registry::{Graphics, Handle, Object, Registry},
    shape::{BufferShape, Element, ImageShape, Shape},
    side::{CudaSide, Storage},
};
use std::{ops::Range, rc::Rc};

/// What a handle's type and arguments say about an object.
#[derive(Debug, Clone)]
pub(crate) enum Claim {
    /// Of all its bytes, or of a range.
    Elements(Element, Option<Range<usize>>),
    Picture(ImageShape),
    Image {
        target: Option<Target>,
        format: Option<Format>,
    },
    /// We made it, with fixed storage, and the user owns the name.
    Exactly(Shape),
}

impl Registry<OpenGl> {
    pub fn adopt(
        self: &Rc<Self>,
        id: ObjectId,
        claim: Claim,
        gather: bool,
    ) -> Result<Handle<OpenGl>> {
        self.adopt_instead_of(id, claim, gather, None)
    }

    fn adopt_instead_of(
        self: &Rc<Self>,
        id: ObjectId,
        claim: Claim,
        gather: bool,
        replacing: Option<&NameClaim>,
    ) -> Result<Handle<OpenGl>> {
        let _current = self.enter()?;
        let graphics = &self.graphics;
        let gl = &graphics.gl;
        gl.checked("describing an object", || {
            gl.require(id)?;
            let object = match id {
                ObjectId::Texture(name) => gl.texture(name)?,
                ObjectId::Renderbuffer(name) => GlObject::Renderbuffer(name),
                _ => GlObject::Buffer(id.gl_name().ok_or(Error::NoSuchObject { object: id })?),
            };
            let name_claim = gl.claim_users(object, replacing)?;
            let name_claim = scopeguard::guard(name_claim, |it| gl.remove_tag(&it, object));
            let (shape, storage) = graphics.describe(object, &claim)?;
            let (side, stand_in) = graphics.attach(object, &shape, gather, storage)?;
            let native = Native {
                object,
                recipe: None,
                claim: Some(claim),
                name_claim: scopeguard::ScopeGuard::into_inner(name_claim),
                storage: storage.into(),
                owner: None.into(),
                stand_in: stand_in.into(),
                _memory: None,
            };
            Ok(self.insert(id, side, native))
        })
    }
}

impl Handle<OpenGl> {
    /// Adopts whatever has the object's name now.
    pub fn refresh(&mut self) -> Result<()> {
        let _current = self.enter()?;
        let (registry, object) = (&self.registry, self.object());
        let (graphics, native) = (&registry.graphics, &object.native);
        let is_certain = native.name_claim.is_tagged() && graphics.is_same(object);
        let Some(claim) = native.claim.clone().filter(|_| !is_certain && native.recipe.is_none())
        else {
            return graphics.follow(object);
        };
        graphics.unregister(object);
        let gather = object.side.borrow().gather;
        *self = registry.adopt_instead_of(object.id, claim, gather, Some(&native.name_claim))?;
        Ok(())
    }
}

impl Object<OpenGl> {
    /// Whether it is a registered buffer whose storage the user can replace.
    pub(super) fn may_have_left_the_gpu(&self) -> bool {
        matches!(self.native.storage.get(), GlStorage::Hinted(_))
            && self.transport() == Transport::Registered
    }
}

impl OpenGl {
    /// Whether the name still means this object, as far as can be told.
    fn is_same(&self, object: &Object<Self>) -> bool {
        let native = &object.native;
        !object.displaced.get() && self.gl.still_holds(&native.name_claim, native.object)
    }

    /// Checks that an object is still what its handle says, and registers new storage.
    pub(super) fn follow(&self, object: &Object<Self>) -> Result<()> {
        let native = &object.native;
        if native.claim.is_none() && !object.displaced.get() {
            return Ok(());
        }
        let Some(claim) = native.claim.as_ref().filter(|_| self.is_same(object)) else {
            return self.gl.require(object.id).and(Err(Error::Replaced { object: object.id }));
        };
        let (shape, storage) = self.describe(native.object, claim)?;
        let before = object.shape();
        if shape != before && !native.name_claim.is_tagged() {
            let (before, now) = (before.to_string(), shape.to_string());
            return Err(Error::Changed { object: object.id, before, now });
        }
        let has_new_storage = storage != native.storage.replace(storage);
        let needs_registering = object.transport() == Transport::Registered
            && (has_new_storage
                || object.side.borrow().is_unregistered()
                // Registering also brings a buffer back to the GPU, where no shader can do that.
                || object.may_have_left_the_gpu() && !self.gl.can_touch_by_shader());
        if shape == before && !needs_registering {
            return Ok(());
        }
        let _users_error = self.gl.keep_users_error();
        self.unregister(object);
        let gather = object.side.borrow().gather;
        let (side, stand_in) = self.attach(native.object, &shape, gather, storage)?;
        self.replace_side(object, side);
        native.stand_in.replace(stand_in);
        Ok(())
    }

    /// The driver can refuse to register a buffer's new storage while its old storage is registered.
    fn unregister(&self, object: &Object<Self>) {
        if object.transport() == Transport::Registered {
            let gather = object.side.borrow().gather;
            self.replace_side(
                object,
                CudaSide::new(object.shape(), gather, Storage::Unregistered, None),
            );
        }
    }

    fn replace_side(&self, object: &Object<Self>, side: std::sync::Arc<CudaSide>) {
        if object.side.borrow().needs_idle_gpu() {
            self.settle();
        }
        object.side.replace(side);
    }

    /// What CUDA is to see of an object, and what kind of storage that has.
    fn describe(&self, object: GlObject, claim: &Claim) -> Result<(Shape, GlStorage)> {
        let (element, range, picture) = match claim {
            Claim::Exactly(shape) => return Ok((*shape, GlStorage::Immutable)),
            Claim::Image { target, format } => {
                let (image, storage) = self.gl.describe_image(object)?;
                if !image.format.is_adoptable() {
                    let reason = Plane::of(object, &image, image.base_level).refusal();
                    return Err(Error::Unsupported { object: object.id(), reason });
                }
                image.expect(object.id(), *target, *format)?;
                return Ok((Shape::Image(image), storage));
            }
            Claim::Elements(element, range) => (Some(element), range.clone(), None),
            Claim::Picture(picture) => (None, Some(0..picture.bytes()), Some(*picture)),
        };
        let (total, storage) = self.gl.describe_buffer(object.name())?;
        let range = range.unwrap_or(0..total);
        if range.is_empty() || range.end > total {
            let bound = format!("{} has {total} bytes, and a range cannot be empty", object.id());
            return Err(Error::OutOfBounds { what: format!("the byte range {range:?}"), bound });
        }
        element.map_or(Ok(()), |element| element.fits(range.start, range.len()))?;
        let shape = BufferShape { total, offset: range.start, bytes: range.len(), picture };
        Ok((Shape::Buffer(shape), storage))
    }

    fn attach(
        &self,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        storage: GlStorage,
    ) -> Result<Attachment> {
        MipmappedArray::check_limits(&self.cuda, shape, gather)?;
        self.keep_uploads_in_order(shape);
        let attempt = |transport| {
            self.check(transport)?;
            match transport {
                Transport::Staged => Ok((self.plain(shape, gather)?, None)),
                _ => self.register(object, shape, gather, storage),
            }
        };
        match self.policy.forced {
            Some(Transport::Staged) => attempt(Transport::Staged),
            // Adopted storage is GL's own, so it cannot be Shared.
            Some(_) => attempt(Transport::Registered),
            None => self.or_staged(attempt(Transport::Registered), || attempt(Transport::Staged)),
        }
    }
}
