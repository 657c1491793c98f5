//! The Shared transport: Vulkan allocates, and GL and CUDA both import.

mod pool;
mod probe;

use super::{
    OpenGl, Recipe,
    create::Allocation,
    shared::pool::{Lease, Pool},
    shared::probe::Proofs,
};
use crate::{
    storage::{Memory, Storage},
    types::{ImageShape, Result, Shape, Target, Transport},
    vulkan::{Device, Driver, Needs},
};
use std::sync::Arc;

pub(super) struct SharedTransport {
    pool: Pool,
    proofs: Proofs,
    pub device: Arc<Device>,
}

impl SharedTransport {
    pub fn start(backend: &OpenGl) -> Result<Self> {
        let external =
            backend.gl.external.as_ref().map_err(|reason| Transport::Shared.unavailable(reason))?;
        let (device_uuid, driver_uuid) = external.uuids();
        if device_uuid != backend.cuda.uuid {
            return Err(
                Transport::Shared.unavailable("GL and CUDA give different UUIDs for the GPU")
            );
        }
        let driver = Driver::beside_gl(backend.gl.identity.is_egl());
        let device = Device::get(device_uuid, driver_uuid, driver)?;
        Ok(Self { pool: Pool::default(), proofs: Proofs::default(), device })
    }

    pub fn create(&self, backend: &OpenGl, shape: &Shape, recipe: &Recipe) -> Result<Allocation> {
        if let Some(reason) = refusal(shape, recipe) {
            return Err(Transport::Shared.unavailable(reason));
        }
        if let Shape::Image(image) = shape {
            self.prove_images(backend, image, recipe.gather)?;
        }
        self.create_unproven(backend, shape, recipe)
    }

    fn create_unproven(
        &self,
        backend: &OpenGl,
        shape: &Shape,
        recipe: &Recipe,
    ) -> Result<Allocation> {
        let needs = Needs::of(&self.device, shape)?;
        let Lease { block, gl_memory, offset } = self.pool.lease(backend, shape, &needs)?;
        let place = |object| backend.gl.place(object, shape, gl_memory.raw, offset);
        let owner = backend.with_storage(shape, recipe, place)?;
        let memory = match shape {
            Shape::Buffer(_) => Memory::Address(block.address() + offset),
            Shape::Image(image) => {
                Memory::Array(block.import.map_image(offset, image, recipe.gather)?)
            }
        };
        let storage = Storage::shared(*shape, recipe.gather, memory, block);
        Ok(Allocation { storage, owner, twin: None, memory: Some(gl_memory) })
    }
}

/// Whether GL and CUDA would space its layers differently, which they do unless it has one level or
/// all of them.
pub(super) fn has_unequal_layers(image: &ImageShape) -> bool {
    let is_layered = matches!(image.target, Target::Cube | Target::Tex2dArray);
    is_layered && (2..image.full_chain()).contains(&image.level_count)
}

/// Why no driver can put such an object in shared memory.
pub(super) fn refusal(shape: &Shape, recipe: &Recipe) -> Option<&'static str> {
    let image = if let Shape::Image(image) = shape { Some(image) } else { None };
    if recipe.renderbuffer {
        Some("GL has no renderbuffers on shared memory")
    } else if recipe.gl_mappable {
        Some("GL cannot map shared memory")
    } else if image.is_some_and(has_unequal_layers) {
        Some("GL and CUDA space a texture's layers differently unless it has one level, or all")
    } else if image
        .is_some_and(|image| image.target == Target::Tex1d || image.format.is_converted())
    {
        Some("GL stores its texels in another way than CUDA is to see them")
    } else {
        None
    }
}
