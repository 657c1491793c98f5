//! Takes on the user's own objects, and follows what the user does to them.

use super::{Native, OpenGl, Transport, registered::Attachment};
use crate::{
    Error, Format, ObjectId, Result, Target,
    cuda::MipmappedArray,
    gl::{GlObject, Plane},
    registry::{Graphics, Handle, Object, Registry},
    shape::{BufferShape, Element, ImageShape, Shape},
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
        let (_current, graphics) = (self.enter()?, &self.graphics);
        let gl = &graphics.gl;
        let (object, (side, stand_in)) = gl.checked("describing an object", || {
            gl.require(id)?;
            let object = match id {
                ObjectId::Texture(name) => gl.texture(name)?,
                ObjectId::Renderbuffer(name) => GlObject::Renderbuffer(name),
                _ => GlObject::Buffer(id.gl_name().ok_or(Error::NoSuchObject { object: id })?),
            };
            let has_handle = self.find(id).is_some_and(|known| graphics.is_same(&known));
            if has_handle || gl.has_live_tag(object) {
                return Err(Error::AlreadyAdopted { object: id });
            }
            let (shape, fixed) = graphics.describe(object, &claim)?;
            Ok((object, graphics.attach(object, &shape, gather, fixed)?))
        })?;
        let (claim, tag, owner) = (Some(claim), gl.tag(object).into(), None.into());
        Ok(self.insert(
            id,
            side,
            Native {
                object,
                recipe: None,
                claim,
                tag,
                owner,
                stand_in: stand_in.into(),
                _memory: None,
            },
        ))
    }
}

impl Handle<OpenGl> {
    /// Adopts whatever has the object's name now.
    pub fn refresh(&mut self) -> Result<()> {
        let _current = self.enter()?;
        let (registry, object) = (&self.registry, self.object());
        let (graphics, native) = (&registry.graphics, &object.native);
        let is_certain = native.tag.borrow().is_some() && graphics.is_same(object);
        let Some(claim) = native.claim.clone().filter(|_| !is_certain && native.recipe.is_none())
        else {
            return graphics.follow(object);
        };
        // An object without a tag counts as the same one, which must not stop this adoption.
        let was_displaced = object.displaced.replace(true);
        let gather = object.side.borrow().gather;
        let adopted = registry.adopt(object.id, claim, gather);
        *self = adopted.inspect_err(|_| object.displaced.set(was_displaced))?;
        Ok(())
    }
}

impl OpenGl {
    /// Whether the name still means this object, as far as can be told.
    fn is_same(&self, object: &Object<Self>) -> bool {
        let native = &object.native;
        !object.displaced.get()
            && self.gl.exists(object.id)
            && native.tag.borrow().as_ref().is_none_or(|tag| self.gl.has_tag(native.object, tag))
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
        let ((shape, fixed), before) = (self.describe(native.object, claim)?, object.shape());
        if shape == before {
            return Ok(());
        }
        if native.tag.borrow().is_none() {
            let (before, now) = (before.to_string(), shape.to_string());
            return Err(Error::Changed { object: object.id, before, now });
        }
        let gather = object.side.borrow().gather;
        let (side, stand_in) = self.attach(native.object, &shape, gather, fixed)?;
        if object.side.borrow().needs_idle_gpu() {
            self.settle();
        }
        object.side.replace(side);
        native.stand_in.replace(stand_in);
        Ok(())
    }

    /// What CUDA is to see of an object, and whether its storage is fixed.
    fn describe(&self, object: GlObject, claim: &Claim) -> Result<(Shape, bool)> {
        let (element, range, picture) = match claim {
            Claim::Exactly(shape) => return Ok((*shape, true)),
            Claim::Image { target, format } => {
                let (image, fixed) = self.gl.describe_image(object)?;
                if !image.format.is_adoptable() {
                    let reason = Plane::of(object, &image, image.base_level).refusal();
                    return Err(Error::Unsupported { object: object.id(), reason });
                }
                image.expect(object.id(), *target, *format)?;
                return Ok((Shape::Image(image), fixed));
            }
            Claim::Elements(element, range) => (Some(element), range.clone(), None),
            Claim::Picture(picture) => (None, Some(0..picture.bytes()), Some(*picture)),
        };
        let total = self.gl.describe_buffer(object.name())?;
        let range = range.unwrap_or(0..total);
        if range.is_empty() || range.end > total {
            let bound = format!("{} has {total} bytes, and a range cannot be empty", object.id());
            return Err(Error::OutOfBounds { what: format!("the byte range {range:?}"), bound });
        }
        element.map_or(Ok(()), |element| element.fits(range.start, range.len()))?;
        let shape = BufferShape { total, offset: range.start, bytes: range.len(), picture };
        Ok((Shape::Buffer(shape), false))
    }

    fn attach(
        &self,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        fixed: bool,
    ) -> Result<Attachment> {
        MipmappedArray::check_limits(&self.cuda, shape, gather)?;
        let attempt = |transport| {
            self.check(transport)?;
            match transport {
                Transport::Staged => Ok((self.plain(shape, gather)?, None)),
                _ => self.register(object, shape, gather, fixed),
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
