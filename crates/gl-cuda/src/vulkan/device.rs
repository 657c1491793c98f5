//! The Vulkan device on GL's GPU, which all `Interop`s there share.

use super::{
    failed,
    instance::{Driver, Instance, cannot_start},
    platform, release,
};
use crate::types::{Result, Thread, unless_exiting, watch_for_exit};
use ash::vk;
use parking_lot::Mutex;
use std::sync::{Arc, Once, Weak};

pub(crate) struct Device {
    opened_on: Thread,
    pub(super) raw: ash::Device,
    pub(super) physical: vk::PhysicalDevice,
    pub(super) memory_export: platform::memory::Device,
    pub(super) semaphore_export: platform::semaphore::Device,
    pub(super) memory_types: vk::PhysicalDeviceMemoryProperties,
    pub(super) max_allocation: u64,
    pub(super) queue: Mutex<vk::Queue>,
    instance: Instance,
}

/// A GPU's UUID, and the driver that was asked for.
type Key = ([u8; 16], Driver);

static OPEN: Mutex<Vec<(Key, Weak<Device>)>> = Mutex::new(Vec::new());

impl Device {
    pub fn get(uuid: [u8; 16], driver_uuid: [u8; 16], driver: Driver) -> Result<Arc<Self>> {
        let mut open = OPEN.lock();
        let mut on_this_gpu = open.iter().filter(|(known, _)| *known == (uuid, driver));
        if let Some(device) = on_this_gpu.find_map(|(_, device)| device.upgrade()) {
            // NVIDIA's driver can deadlock if the device is destroyed while another thread destroys
            // its GL context. So once several GL threads have used it, it stays for good.
            if !device.opened_on.is_current() {
                std::mem::forget(device.clone());
            }
            return Ok(device);
        }
        let open_on = |driver| unless_exiting(|| Self::open(uuid, driver_uuid, driver));
        let device = match open_on(driver) {
            // The installed driver shares memory just as well. Only the order of uploads is lost.
            Err(error) if driver != Driver::Installed => {
                log::debug!("the Vulkan driver in NVIDIA's EGL cannot be used: {error}");
                open_on(Driver::Installed)?
            }
            opened => opened?,
        };
        let device = Arc::new(device);
        // Each driver has an exit handler of its own, which ours must precede.
        static EXIT_HANDLERS: [Once; 2] = [const { Once::new() }; 2];
        watch_for_exit(&EXIT_HANDLERS[driver as usize]);
        open.push(((uuid, driver), Arc::downgrade(&device)));
        Ok(device)
    }

    fn open(uuid: [u8; 16], driver_uuid: [u8; 16], driver: Driver) -> Result<Self> {
        let instance = Instance::new(driver)?;
        let (physical, max_allocation) = instance.find_device(uuid, driver_uuid)?;
        // SAFETY: the physical device is the instance's, and every structure that is passed
        // outlives its call.
        unsafe {
            if !instance.exports_semaphores(physical) {
                return Err(cannot_start("it cannot export semaphores".into()));
            }
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let extensions = [platform::memory::NAME.as_ptr(), platform::semaphore::NAME.as_ptr()];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions);
            let raw = instance
                .raw
                .create_device(physical, &info, None)
                .map_err(failed("vkCreateDevice"))?;
            Ok(Self {
                opened_on: Thread::current(),
                physical,
                memory_export: platform::memory::Device::new(&instance.raw, &raw),
                semaphore_export: platform::semaphore::Device::new(&instance.raw, &raw),
                memory_types: instance.raw.get_physical_device_memory_properties(physical),
                max_allocation,
                queue: Mutex::new(raw.get_device_queue(0, 0)),
                raw,
                instance,
            })
        }
    }

    pub(super) fn instance(&self) -> &ash::Instance {
        &self.instance.raw
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: everything made from it holds an `Arc` of it, so all of that is gone.
        release(|| unsafe { self.raw.destroy_device(None) });
        // Free the list's memory with its last device, or a plug-in would leak it at each unload.
        let mut open = OPEN.lock();
        open.retain(|(_, device)| device.strong_count() > 0);
        open.shrink_to_fit();
    }
}
