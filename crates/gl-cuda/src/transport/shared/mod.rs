//! The Shared transport: Vulkan allocates, and GL and CUDA both import.

mod baton;
mod link;
mod pool;
mod probe;
mod watchdog;

pub(crate) use baton::{Baton, GlSemaphores};
pub(crate) use link::Link;

use super::{OpenGl, Recipe, Transport, availability::unavailable, create::Made};
use crate::{
    Result, Target,
    shape::Shape,
    side::{CudaSide, Storage},
    vulkan::Needs,
};
use pool::Pool;
use probe::Verdicts;
use std::sync::Arc;
use watchdog::Watchdog;

pub(super) struct Shared {
    pool: Pool,
    verdicts: Verdicts,
    /// It also holds the Vulkan device.
    watchdog: Arc<Watchdog>,
}

impl Shared {
    pub fn start(graphics: &OpenGl) -> Result<Self> {
        let external =
            graphics.gl.external.as_ref().or_else(|it| unavailable(Transport::Shared, it))?;
        let (device, driver) = external.uuids();
        if device != graphics.cuda.uuid {
            return unavailable(Transport::Shared, "GL and CUDA give different UUIDs for the GPU");
        }
        let watchdog = Watchdog::of_device(device, driver)?;
        Ok(Self { pool: Pool::default(), verdicts: Verdicts::default(), watchdog })
    }

    pub fn create(&self, graphics: &OpenGl, shape: &Shape, recipe: &Recipe) -> Result<Made> {
        if let Shape::Image(image) = shape {
            let is_layered = matches!(image.target, Target::Cube | Target::Tex2dArray);
            if is_layered && (2..image.full_chain()).contains(&image.level_count) {
                return unavailable(
                    Transport::Shared,
                    "GL and CUDA space a texture's layers differently unless it has one level, or all",
                );
            }
            self.prove(graphics, Some(image), recipe.gather)?;
        }
        self.create_unproven(graphics, shape, recipe)
    }

    fn create_unproven(&self, graphics: &OpenGl, shape: &Shape, recipe: &Recipe) -> Result<Made> {
        let needs = Needs::of(&self.watchdog.device, shape)?;
        let (lease, memory) = self.pool.lease(graphics, shape, &needs)?;
        let place = |object| graphics.gl.place(object, shape, memory.raw, lease.offset());
        let object = graphics.with_storage(shape, recipe, place)?;
        let storage = match shape {
            Shape::Buffer(_) => Storage::Address(lease.address()),
            Shape::Image(image) => Storage::Array(lease.map_image(image, recipe.gather)?),
        };
        let side = CudaSide::new(*shape, recipe.gather, storage, Some(Box::new(lease)));
        Ok(Made { side, object, stand_in: None, memory: Some(memory) })
    }
}

impl OpenGl {
    pub(crate) fn new_baton(&self, rotates: bool) -> Result<(GlSemaphores, Baton)> {
        Baton::new(self, &self.shared()?.watchdog, rotates)
    }
}
