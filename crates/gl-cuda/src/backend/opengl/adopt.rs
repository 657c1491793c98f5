//! Takes on the user's own objects, and follows what the user does to them.

use super::{
    AdoptOptions, GlEntry, OpenGl,
    registered::can_register,
    twin::{Twin, needs_twin},
};
use crate::{
    backend::Object,
    cuda::MipmappedArray,
    gl::{GlObject, GlStorage, NameClaim},
    storage::Storage,
    types::{
        BufferShape, Element, Error, Format, ImageShape, ObjectId, Result, Shape, Target, Transport,
    },
};
use std::{mem::DropGuard, ops::Range, sync::Arc};

/// The CUDA side of an object, and its twin if it has one.
type Attachment = (Storage, Option<Twin>);

/// What a handle's type and arguments say about an object.
#[derive(Debug, Clone)]
pub(crate) enum Expectation {
    /// Of all its bytes, or of a range.
    Elements(Element, Option<Range<usize>>),
    Picture(ImageShape),
    Image {
        target: Option<Target>,
        format: Option<Format>,
        options: AdoptOptions,
    },
    /// We made it, with fixed storage, and the user owns the name.
    Exactly(Shape),
}

impl OpenGl {
    pub(crate) fn adopt(&self, id: ObjectId, expectation: Expectation) -> Result<Object<Self>> {
        self.adopt_instead_of(None, id, expectation)
    }

    fn adopt_instead_of(
        &self,
        old_claim: Option<&NameClaim>,
        id: ObjectId,
        expectation: Expectation,
    ) -> Result<Object<Self>> {
        let gather = matches!(&expectation, Expectation::Image { options, .. } if options.gather);
        let gl = &self.gl;
        gl.checked("describing an object", || {
            gl.require(id)?;
            let object = match id {
                ObjectId::Buffer(name) => GlObject::Buffer(name),
                ObjectId::Texture(name) => gl.texture(name)?,
                ObjectId::Renderbuffer(name) => GlObject::Renderbuffer(name),
                _ => return Err(Error::NoSuchObject { object: id }),
            };
            let name_claim = gl.claim_users(object, old_claim)?;
            // A refused object gets its label back.
            let name_claim = DropGuard::new(name_claim, |claim| gl.remove_tag(&claim, object));
            let (shape, storage_kind) = self.describe(object, &expectation)?;
            let (storage, twin) = self.attach(object, &shape, gather, storage_kind)?;
            let mut entry = GlEntry::new(object, DropGuard::dismiss(name_claim), twin);
            entry.expectation = Some(expectation);
            entry.storage_kind.set(storage_kind);
            Ok(Object::new(id, storage, entry))
        })
    }

    /// Takes on whatever has the object's name now. If that may be another object, it is returned.
    pub(crate) fn refresh(&self, object: &Object<Self>) -> Result<Option<Object<Self>>> {
        let entry = &object.entry;
        let is_surely_same = entry.name_claim.is_tagged() && self.is_same(object);
        let expectation = match &entry.expectation {
            Some(expectation) if entry.recipe.is_none() && !is_surely_same => expectation.clone(),
            _ => return self.follow(object).map(|()| None),
        };
        object.storage.borrow().unregister();
        self.adopt_instead_of(Some(&entry.name_claim), object.id, expectation).map(Some)
    }

    /// Whether the name still means this object, as far as can be told.
    fn is_same(&self, object: &Object<Self>) -> bool {
        let entry = &object.entry;
        !object.is_displaced.get() && self.gl.still_holds(&entry.name_claim, entry.object)
    }

    /// Checks that an object is still what its handle says, and registers new storage.
    pub(super) fn follow(&self, object: &Object<Self>) -> Result<()> {
        let entry = &object.entry;
        if entry.expectation.is_none() && !object.is_displaced.get() {
            return Ok(());
        }
        let Some(expectation) = entry.expectation.as_ref().filter(|_| self.is_same(object)) else {
            self.gl.require(object.id)?;
            return Err(Error::Replaced { object: object.id });
        };
        let (shape, storage_kind) = self.describe(entry.object, expectation)?;
        let old_shape = object.shape();
        if shape != old_shape && !entry.name_claim.is_tagged() {
            let (before, now) = (old_shape.to_string(), shape.to_string());
            return Err(Error::Changed { object: object.id, before, now });
        }
        let has_new_kind = storage_kind != entry.storage_kind.replace(storage_kind);
        let needs_registering = object.goes_by(Transport::Registered)
            && (has_new_kind
                // An earlier attempt has failed half-way.
                || !object.storage.borrow().is_registered()
                // Registering also brings a buffer back to the GPU, where no shader can do that.
                || object.may_have_left_the_gpu() && !self.gl.can_touch_by_shader());
        if shape == old_shape && !needs_registering {
            return Ok(());
        }
        let _users_error = self.gl.keep_users_error();
        if entry.twin().is_some() {
            self.gl.outlast_waits()?;
        }
        // The driver can refuse to register new storage while the old is registered.
        object.storage.borrow().unregister();
        let gather = object.storage.borrow().gather;
        let (storage, twin) = self.attach(entry.object, &shape, gather, storage_kind)?;
        object.storage.replace(Arc::new(storage));
        entry.twin.replace(twin);
        Ok(())
    }

    /// What CUDA is to see of an object, and what kind of storage that has.
    fn describe(&self, object: GlObject, expectation: &Expectation) -> Result<(Shape, GlStorage)> {
        match expectation {
            Expectation::Exactly(shape) => Ok((*shape, GlStorage::Immutable)),
            Expectation::Image { target, format, options } => {
                let (all, mut storage_kind) = self.gl.describe_image(object)?;
                all.expect(object.id(), *target, *format)?;
                let image =
                    options.levels.as_ref().map_or(Ok(all), |part| all.with_levels(part))?;
                if image.base_level != all.base_level {
                    storage_kind = GlStorage::Part;
                } else if options.is_locked && storage_kind == GlStorage::Mutable {
                    storage_kind = GlStorage::Locked;
                }
                Ok((Shape::Image(image), storage_kind))
            }
            Expectation::Elements(element, range) => {
                let (buffer, storage_kind) = self.describe_range(object, range.clone())?;
                element.fits(buffer.offset, buffer.bytes)?;
                Ok((Shape::Buffer(buffer), storage_kind))
            }
            Expectation::Picture(picture) => {
                let (buffer, storage_kind) =
                    self.describe_range(object, Some(0..picture.bytes()))?;
                Ok((Shape::Buffer(BufferShape { picture: Some(*picture), ..buffer }), storage_kind))
            }
        }
    }

    fn describe_range(
        &self,
        buffer: GlObject,
        range: Option<Range<usize>>,
    ) -> Result<(BufferShape, GlStorage)> {
        let (total, storage_kind) = self.gl.describe_buffer(buffer.name())?;
        let range = range.unwrap_or(0..total);
        if range.start > range.end || range.end > total {
            let bound = format!("{} has {total} bytes", buffer.id());
            return Err(Error::OutOfBounds { what: format!("the byte range {range:?}"), bound });
        }
        Ok((
            BufferShape { total, offset: range.start, bytes: range.len(), picture: None },
            storage_kind,
        ))
    }

    fn attach(
        &self,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        kind: GlStorage,
    ) -> Result<Attachment> {
        MipmappedArray::check_limits(&self.cuda, shape, gather)?;
        // Adopted storage is GL's own, so only a twin can be Shared.
        let fastest =
            if needs_twin(shape, kind) { Transport::Shared } else { Transport::Registered };
        let candidates = self.candidates(fastest, None);
        self.choose(candidates, |transport| self.attach_by(transport, object, shape, gather, kind))
    }

    /// Gives CUDA a way to an object that has storage of GL's own.
    pub(super) fn attach_by(
        &self,
        transport: Transport,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        kind: GlStorage,
    ) -> Result<Attachment> {
        if shape.bytes() == 0 {
            return Ok((Storage::empty(transport, *shape), None));
        }
        if let Shape::Buffer(_) = shape {
            self.keep_uploads_in_order();
        }
        if transport == Transport::Staged {
            return Ok((Storage::staged(&self.cuda, *shape, gather, self.stream.get())?, None));
        }
        if transport == Transport::Registered
            && can_register(shape, kind)
            && let Some(storage) = self.register(object, shape, gather, kind)?
        {
            return Ok((storage, None));
        }
        let (storage, twin) = self.create_twin(transport, shape, gather)?;
        Ok((storage, Some(twin)))
    }

    /// NVIDIA's driver runs uploads to a buffer beside its queue, where they overtake the wait for
    /// CUDA, but only until Vulkan has started.
    fn keep_uploads_in_order(&self) {
        let is_nvidias = self.check(Transport::Registered).is_ok() && self.gl.external.is_ok();
        if is_nvidias
            && self.shared.is_untried()
            && let Err(error) = self.shared()
        {
            log::info!("NVIDIA's GL may swap two uploads in a row to one buffer, since {error}");
        }
    }

    /// Keeps the user's next upload behind a hand-back. Nothing tells whether Vulkan has seen to
    /// that, so this is always done.
    pub(crate) fn order_uploads<'a>(&self, objects: impl Iterator<Item = &'a Object<Self>>) {
        self.with_buffer_names(objects, |names| self.gl.order_uploads(names));
    }
}
