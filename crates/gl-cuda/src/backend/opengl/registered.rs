//! The Registered transport. Its hand-over is `Members::map`, which is the same for every API.

use super::OpenGl;
use crate::{
    backend::Object,
    cuda::{MipmappedArray, Resource},
    gl::{GlObject, GlStorage},
    storage::{Memory, Storage},
    types::{Error, Result, Shape, StoredAs, Target, Transport},
};
use gl_cuda_sys::CUresult;

/// Whether an object works when it is registered as it is. These do not:
/// - a mutable texture, on which the driver would refuse the user's `glTexImage`;
/// - a part of a texture, for which CUDA would reach another part;
/// - a buffer that can be mapped persistently, which the driver would cut off from its pointer;
/// - a target or a format that CUDA refuses.
pub(super) fn can_register(shape: &Shape, kind: GlStorage) -> bool {
    if matches!(kind, GlStorage::Mutable | GlStorage::Part | GlStorage::Persistent) {
        return false;
    }
    let Shape::Image(image) = shape else { return true };
    let has_usable_target = match image.target {
        Target::Tex1d => false,
        Target::Cube => kind == GlStorage::Immutable && image.base_level == 0,
        _ => true,
    };
    has_usable_target
        && image.format.is_registrable()
        && !matches!(image.stored_as, StoredAs::Legacy(_))
}

impl Object<OpenGl> {
    /// Whether it is a registered buffer whose storage the user can replace. `glBufferData` can
    /// put that in host memory, where CUDA fails to map it.
    pub(super) fn may_have_left_the_gpu(&self) -> bool {
        matches!(self.entry.storage_kind.get(), GlStorage::Hinted(_))
            && self.goes_by(Transport::Registered)
    }
}

impl OpenGl {
    /// Registers an object that `can_register`. `None` if the driver refuses it all the same, as it
    /// does a texture on imported memory or with a bindless handle. GL cannot be asked about those.
    pub(super) fn register(
        &self,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        kind: GlStorage,
    ) -> Result<Option<Storage>> {
        let name = object.name().get();
        let (registered, offset) = match shape {
            Shape::Buffer(buffer) if u32::try_from(buffer.total).is_err() => {
                let reason =
                    "CUDA maps only a part of a buffer of 4 GiB or more; let gl-cuda create it";
                return Err(Transport::Registered.unavailable(reason));
            }
            Shape::Buffer(buffer) => (Resource::gl_buffer(&self.cuda, name), buffer.offset),
            Shape::Image(_) => {
                (Resource::gl_image(&self.cuda, name, object.gl_target(), gather), 0)
            }
        };
        let resource = match registered {
            Err(Error::Cuda {
                code:
                    CUresult::ERROR_ILLEGAL_STATE
                    | CUresult::ERROR_INVALID_VALUE
                    | CUresult::ERROR_INVALID_HANDLE,
                ..
            }) => return Ok(None),
            other => other?,
        };
        let memory = match shape {
            Shape::Image(cube) if cube.target == Target::Cube => {
                Memory::Faces(MipmappedArray::zeroed(&self.cuda, cube, false, self.stream.get())?)
            }
            _ => {
                let is_fixed = matches!(kind, GlStorage::Immutable | GlStorage::Locked);
                Memory::Mapped { offset, is_fixed }
            }
        };
        let gl_context = Some(self.gl.identity.clone());
        Ok(Some(Storage::registered(*shape, gather, memory, resource, gl_context)))
    }

    /// Makes sure that buffers are in the GPU's memory before they are mapped. Where no shader can
    /// run, `follow` has registered them anew.
    pub(crate) fn move_to_gpu<'a>(&self, objects: impl Iterator<Item = &'a Object<Self>>) {
        let suspects = objects.filter(|object| object.may_have_left_the_gpu());
        self.with_buffer_names(suspects, |names| _ = self.gl.touch_by_shader(names));
    }
}
