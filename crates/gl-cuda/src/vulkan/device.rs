//! Finds the Vulkan device that is GL's, by its UUIDs.

use super::{failed, platform, release};
use crate::types::{Error, Result, Thread, unless_exiting, watch_for_exit};
use ash::vk;
use parking_lot::Mutex;
use std::{
    mem::ManuallyDrop,
    sync::{Arc, Once, Weak},
};

/// Destroys the instance, and then unloads Vulkan.
struct Instance {
    raw: ash::Instance,
    entry: ManuallyDrop<ash::Entry>,
}

fn cannot_start(reason: String) -> Error {
    Error::System { call: "starting Vulkan", reason }
}

impl Instance {
    fn new() -> Result<Self> {
        // SAFETY: the loader's initialisers ask nothing of us.
        let entry = unsafe { ash::Entry::load() }.map_err(|error| {
            cannot_start(format!("{error}; install the Vulkan loader (libvulkan1)"))
        })?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: both structures outlive the call.
        let raw =
            unsafe { entry.create_instance(&info, None) }.map_err(failed("vkCreateInstance"))?;
        Ok(Self { raw, entry: ManuallyDrop::new(entry) })
    }

    /// The physical device with these UUIDs, and the size of its largest allocation.
    fn find_device(
        &self,
        uuid: [u8; 16],
        driver_uuid: [u8; 16],
    ) -> Result<(vk::PhysicalDevice, u64)> {
        // SAFETY: the instance is alive.
        let devices = unsafe { self.raw.enumerate_physical_devices() };
        for physical in devices.map_err(failed("vkEnumeratePhysicalDevices"))? {
            let mut ids = vk::PhysicalDeviceIDProperties::default();
            let mut limits = vk::PhysicalDeviceMaintenance3Properties::default();
            let mut properties =
                vk::PhysicalDeviceProperties2::default().push_next(&mut ids).push_next(&mut limits);
            // SAFETY: the physical device is the instance's, and the structures outlive the call.
            unsafe { self.raw.get_physical_device_properties2(physical, &mut properties) };
            if ids.device_uuid == uuid && ids.driver_uuid == driver_uuid {
                return Ok((physical, limits.max_memory_allocation_size));
            }
        }
        Err(cannot_start(
            "no Vulkan device is the one that draws; install NVIDIA's Vulkan driver".into(),
        ))
    }

    /// # Safety
    /// `physical` is this instance's.
    unsafe fn exports_semaphores(&self, physical: vk::PhysicalDevice) -> bool {
        let question =
            vk::PhysicalDeviceExternalSemaphoreInfo::default().handle_type(platform::SEMAPHORE);
        let mut answer = vk::ExternalSemaphoreProperties::default();
        // SAFETY: the caller's promise.
        unsafe {
            self.raw.get_physical_device_external_semaphore_properties(
                physical,
                &question,
                &mut answer,
            )
        };
        answer.external_semaphore_features.contains(vk::ExternalSemaphoreFeatureFlags::EXPORTABLE)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: its device, if it has one, was destroyed first, and the entry is not used again.
        release(|| unsafe {
            self.raw.destroy_instance(None);
            ManuallyDrop::drop(&mut self.entry);
        });
    }
}

/// Keeps NVIDIA's Vulkan driver loaded for good. Vulkan unloads its drivers with the instance, and
/// unloading this one destroys every EGL context of the process, as the two share a core.
fn keep_driver_loaded() {
    if cfg!(unix) {
        // SAFETY: Vulkan is about to load the same file.
        std::mem::forget(unsafe { libloading::Library::new("libGLX_nvidia.so.0") }.ok());
    }
}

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

/// The devices that are open, by their UUIDs.
static OPEN: Mutex<Vec<([u8; 16], Weak<Device>)>> = Mutex::new(Vec::new());

impl Device {
    /// The one device that all `Interop`s on this GPU share.
    pub fn get(uuid: [u8; 16], driver_uuid: [u8; 16]) -> Result<Arc<Self>> {
        let mut open = OPEN.lock();
        let mut on_this_gpu = open.iter().filter(|(known, _)| *known == uuid);
        if let Some(device) = on_this_gpu.find_map(|(_, device)| device.upgrade()) {
            // NVIDIA's driver can deadlock if the device is destroyed while another thread destroys
            // its GL context. So once several GL threads have used it, it stays for good.
            if !device.opened_on.is_current() {
                std::mem::forget(device.clone());
            }
            return Ok(device);
        }
        let device = Arc::new(unless_exiting(|| Self::open(uuid, driver_uuid))?);
        static EXIT_HANDLER: Once = Once::new();
        watch_for_exit(&EXIT_HANDLER);
        open.push((uuid, Arc::downgrade(&device)));
        Ok(device)
    }

    fn open(uuid: [u8; 16], driver_uuid: [u8; 16]) -> Result<Self> {
        keep_driver_loaded();
        let instance = Instance::new()?;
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
