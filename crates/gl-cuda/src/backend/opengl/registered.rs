//! The Registered transport. Its hand-over is `Members::map`, which is the same for every API.
//!
//! Some kinds of object go wrong when they are registered, so a buffer of ours, their *stand-in*, is
//! registered in their place, and the GPU copies between the two:
//! - a texture with mutable storage, on which the driver would refuse the user's `glTexImage`;
//! - a view of a part of a texture, for which CUDA would reach another part;
//! - a texture on imported memory, which the driver refuses;
//! - a cube map, whose faces CUDA could reach only one by one;
//! - a buffer that can be mapped persistently, which the driver would cut off from its pointer.

use super::{OpenGl, Recipe};
use crate::{
    backend::Object,
    cuda::{MipmappedArray, Resource},
    gl::{GlObject, GlStorage, Owned},
    storage::{Memory, Storage},
    types::{BufferShape, Error, Result, Shape, Target, Toward, Transport},
};
use gl_cuda_sys::CUresult;
use std::sync::Arc;

/// The CUDA side of an object, and its stand-in if it has one.
pub(super) type Attachment = (Arc<Storage>, Option<Owned<GlObject>>);

impl Object<OpenGl> {
    /// Whether it is a registered buffer whose storage the user can replace. `glBufferData` can
    /// put that in host memory, where CUDA fails to map it.
    pub(super) fn may_have_left_the_gpu(&self) -> bool {
        matches!(self.entry.storage_kind.get(), GlStorage::Hinted(_))
            && self.transport() == Transport::Registered
    }
}

impl OpenGl {
    pub(super) fn register(
        &self,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        kind: GlStorage,
    ) -> Result<Attachment> {
        if matches!(shape, Shape::Buffer(buffer) if u32::try_from(buffer.total).is_err()) {
            let reason =
                "CUDA maps only a part of a buffer of 4 GiB or more; let gl-cuda create it";
            return Err(Transport::Registered.unavailable(reason));
        }
        let is_fixed = kind == GlStorage::Immutable;
        let needs_stand_in = match object {
            GlObject::Texture(_, target) => !is_fixed || target == Target::Cube,
            GlObject::Buffer(name) => self.gl.is_persistent(name),
            GlObject::Renderbuffer(_) => false,
        };
        if needs_stand_in {
            return self.register_stand_in(shape, gather);
        }
        let name = object.name().get();
        let (registered, offset) = match shape {
            Shape::Buffer(buffer) => (Resource::gl_buffer(&self.cuda, name), buffer.offset),
            Shape::Image(_) => {
                (Resource::gl_image(&self.cuda, name, object.gl_target(), gather), 0)
            }
        };
        let resource = match registered {
            // It is a texture on imported memory.
            Err(Error::Cuda { code: CUresult::ERROR_ILLEGAL_STATE, .. }) => {
                return self.register_stand_in(shape, gather);
            }
            // We have ruled out every cause that GL can be asked about.
            Err(Error::Cuda {
                code: code @ (CUresult::ERROR_INVALID_VALUE | CUresult::ERROR_INVALID_HANDLE),
                ..
            }) => {
                let reason = format!(
                    "CUDA refuses to register this {shape} ({code}). It does so for a texture with \
                     a bindless handle; share one that has none"
                );
                return Err(Error::Unsupported { object: object.id(), reason });
            }
            other => other?,
        };
        let memory = Memory::Mapped { offset, is_fixed };
        let gl_context = Some(self.gl.identity.clone());
        Ok((Storage::registered(*shape, gather, memory, resource, gl_context), None))
    }

    fn register_stand_in(&self, shape: &Shape, gather: bool) -> Result<Attachment> {
        if let Shape::Image(image) = shape
            && !self.gl.can_pack_whole(image)
        {
            let reason = format!(
                "GL cannot copy a {image} through one buffer; give it storage with glTexStorage"
            );
            return Err(Transport::Registered.unavailable(reason));
        }
        let linear = Shape::Buffer(BufferShape::whole(shape.bytes()));
        let stand_in = self.with_own_storage(&linear, &Recipe::default())?;
        let resource = Resource::gl_buffer(&self.cuda, stand_in.raw.name().get())?;
        let memory = match shape {
            Shape::Buffer(_) => Memory::Mapped { offset: 0, is_fixed: true },
            Shape::Image(image) => Memory::Packed(MipmappedArray::zeroed(
                &self.cuda,
                image,
                gather,
                self.stream.get(),
            )?),
        };
        let gl_context = Some(self.gl.identity.clone());
        Ok((Storage::registered(*shape, gather, memory, resource, gl_context), Some(stand_in)))
    }

    /// Has GL copy an object to its stand-in, or back, if it has one.
    pub(crate) fn copy_stand_in(&self, object: &Object<Self>, toward: Toward) -> Result<()> {
        let Some(stand_in) = &*object.entry.stand_in.borrow() else { return Ok(()) };
        let own = object.entry.object;
        match object.shape() {
            Shape::Buffer(buffer) => {
                self.gl.barrier();
                self.gl.copy_range(own.name(), buffer.range(), stand_in.raw.name(), toward.into());
                Ok(())
            }
            Shape::Image(image) => {
                self.gl.copy_packed(own, &image, stand_in.raw.name(), toward.into())
            }
        }
    }

    /// Makes sure that buffers are in the GPU's memory before they are mapped. Where no shader can
    /// run, `follow` has registered them anew.
    pub(crate) fn move_to_gpu<'a>(&self, objects: impl Iterator<Item = &'a Object<Self>>) {
        let suspects = objects.filter(|object| object.may_have_left_the_gpu());
        self.with_buffer_names(suspects, |names| _ = self.gl.touch_by_shader(names));
    }
}
