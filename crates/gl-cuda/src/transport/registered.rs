//! The Registered transport. Its hand-over is `Members::map`, which is the same for every API.
//!
//! Some kinds of object go wrong when they are registered, so a buffer of ours, their *stand-in*, is
//! registered in their place, and the GPU copies between the two:
//! - a texture with mutable storage, on which the driver would refuse the user's `glTexImage`;
//! - a view of a part of a texture, for which CUDA would reach another part;
//! - a texture on imported memory, which the driver refuses;
//! - a cube map, whose faces CUDA could reach only one by one;
//! - a buffer that can be mapped persistently, which the driver would cut off from its pointer.

use super::{OpenGl, Recipe, Transport, availability::unavailable};
use crate::{
    Error, Result, Target,
    cuda::{MipmappedArray, Resource},
    gl::{GlObject, GlStorage, Owned},
    registry::Batch,
    shape::{BufferShape, Shape},
    side::{CudaSide, Mode, Storage},
};
use gl_cuda_sys::CUresult;
use std::sync::Arc;

/// The CUDA side of an object, and its stand-in if it has one.
pub(super) type Attachment = (Arc<CudaSide>, Option<Owned<GlObject>>);

impl OpenGl {
    pub(super) fn register(
        &self,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        storage: GlStorage,
    ) -> Result<Attachment> {
        if matches!(shape, Shape::Buffer(buffer) if u32::try_from(buffer.total).is_err()) {
            let reason =
                "CUDA maps only a part of a buffer of 4 GiB or more; let gl-cuda create it";
            return unavailable(Transport::Registered, reason);
        }
        let name = object.name().get();
        let fixed = storage == GlStorage::Immutable;
        let (registered, offset) = match (object, shape) {
            (GlObject::Texture(_, target), _) if !fixed || target == Target::Cube => {
                return self.register_stand_in(shape, gather);
            }
            (GlObject::Buffer(name), _) if self.gl.is_persistent(name) => {
                return self.register_stand_in(shape, gather);
            }
            (_, Shape::Buffer(buffer)) => (Resource::gl_buffer(&self.cuda, name), buffer.offset),
            _ => (Resource::gl_image(&self.cuda, name, object.gl_target(), gather), 0),
        };
        if let Err(Error::Cuda { code: CUresult::ERROR_ILLEGAL_STATE, .. }) = registered {
            return self.register_stand_in(shape, gather);
        }
        let resource = registered.map_err(|error| match error {
            // We have ruled out every cause that GL can be asked about.
            Error::Cuda {
                code: code @ (CUresult::ERROR_INVALID_VALUE | CUresult::ERROR_INVALID_HANDLE),
                ..
            } => Error::Unsupported {
                object: object.id(),
                reason: format!(
                    "CUDA refuses to register this {shape} ({code}). It does so for a texture with \
                     a bindless handle; share one that has none"
                ),
            },
            error => error,
        })?;
        Ok((
            CudaSide::new(*shape, gather, Storage::Registered { resource, offset, fixed }, None),
            None,
        ))
    }

    fn register_stand_in(&self, shape: &Shape, gather: bool) -> Result<Attachment> {
        if let Shape::Image(image) = shape
            && !self.gl.can_pack_whole(image)
        {
            let reason = format!(
                "GL cannot copy a {image} through one buffer; give it storage with glTexStorage"
            );
            return unavailable(Transport::Registered, reason);
        }
        let linear = Shape::Buffer(BufferShape::whole(shape.bytes()));
        let stand_in = self.with_own_storage(&linear, &Recipe::default())?;
        let resource = Resource::gl_buffer(&self.cuda, stand_in.raw.name().get())?;
        let storage = match shape {
            Shape::Buffer(_) => Storage::Registered { resource, offset: 0, fixed: true },
            Shape::Image(image) => Storage::Packed {
                resource,
                array: MipmappedArray::zeroed(&self.cuda, image, gather, self.stream.get())?,
            },
        };
        Ok((CudaSide::new(*shape, gather, storage, None), Some(stand_in)))
    }

    /// Has GL copy objects to their stand-ins, or back, where the access needs that.
    pub(crate) fn copy_stand_ins(&self, batch: &Batch<Self>, to_cuda: bool) -> Result<()> {
        let skip = if to_cuda { Mode::Discard } else { Mode::Read };
        let registered =
            batch.iter().filter(|(_, it)| it.mode != skip && it.side.resource().is_some());
        for (object, member) in registered {
            let Some(stand_in) = &*object.native.stand_in.borrow() else { continue };
            let (own, stand_in) = (object.native.object, stand_in.raw.name());
            match &member.side.shape {
                Shape::Buffer(range) => self.gl.copy_range(own.name(), range, stand_in, to_cuda),
                Shape::Image(image) => self.gl.copy_packed(own, image, stand_in, to_cuda)?,
            }
        }
        Ok(())
    }
}
