//! Exportable binary semaphores.

use super::{Device, failed, for_both, platform, release};
use crate::types::{OsHandle, Result, unless_exiting};
use ash::vk;
use std::sync::Arc;

pub(crate) struct Semaphore {
    device: Arc<Device>,
    raw: vk::Semaphore,
}

impl Semaphore {
    /// The semaphore, and a handle each for GL and CUDA.
    pub fn new(device: &Arc<Device>) -> Result<(Self, [OsHandle; 2])> {
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(platform::SEMAPHORE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut export);
        // SAFETY: the device is alive, and the new semaphore is exportable.
        unless_exiting(|| unsafe {
            let raw =
                device.raw.create_semaphore(&info, None).map_err(failed("vkCreateSemaphore"))?;
            let semaphore = Self { device: device.clone(), raw };
            let handle = platform::export_semaphore(&device.semaphore_export, raw);
            Ok((semaphore, for_both(handle.map_err(failed("exporting a semaphore"))?)?))
        })
    }

    /// Signals it from Vulkan's queue, and waits until that has happened.
    pub fn signal(&self) -> Result<()> {
        let device = &self.device.raw;
        let queue = self.device.queue.lock();
        let semaphores = [self.raw];
        let submit = [vk::SubmitInfo::default().signal_semaphores(&semaphores)];
        // SAFETY: the queue is locked, and the semaphore outlives the work.
        unless_exiting(|| unsafe {
            device
                .queue_submit(*queue, &submit, vk::Fence::null())
                .map_err(failed("vkQueueSubmit"))?;
            device.queue_wait_idle(*queue).map_err(failed("vkQueueWaitIdle"))
        })
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: we own it, and Vulkan has no work queued on it. Importers hold their own references.
        release(|| unsafe { self.device.raw.destroy_semaphore(self.raw, None) });
    }
}
