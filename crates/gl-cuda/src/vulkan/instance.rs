//! Starts Vulkan on one of NVIDIA's drivers, and finds GL's GPU there by its UUIDs.

use super::{failed, platform, release};
use crate::types::{Error, Result};
use ash::vk;
use libloading::Library;
use std::mem::ManuallyDrop;

/// On Linux, NVIDIA's EGL and GLX each load a core library of their own (`libnvidia-eglcore` and
/// `libnvidia-glcore`), with a Vulkan driver in it. GL keeps its uploads in order only once Vulkan
/// has started in the same one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Driver {
    /// The one that Vulkan's loader finds: GLX's if there is an X display, and otherwise EGL's.
    Installed,
    Egl,
}

impl Driver {
    /// The one in the core that serves a GL context.
    pub fn beside_gl(is_egl: bool) -> Self {
        if cfg!(unix) && is_egl { Self::Egl } else { Self::Installed }
    }
}

/// Destroys the instance, and then unloads Vulkan.
pub(super) struct Instance {
    pub raw: ash::Instance,
    entry: ManuallyDrop<ash::Entry>,
}

pub(super) fn cannot_start(reason: String) -> Error {
    Error::System { call: "starting Vulkan", reason }
}

impl Instance {
    pub fn new(driver: Driver) -> Result<Self> {
        let entry = match driver {
            Driver::Installed => open_loader()?,
            Driver::Egl => open_egl_driver()?,
        };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: both structures outlive the call.
        let raw =
            unsafe { entry.create_instance(&info, None) }.map_err(failed("vkCreateInstance"))?;
        Ok(Self { raw, entry: ManuallyDrop::new(entry) })
    }

    /// The physical device with these UUIDs, and the size of its largest allocation.
    pub fn find_device(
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
    pub unsafe fn exports_semaphores(&self, physical: vk::PhysicalDevice) -> bool {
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

/// Vulkan unloads its drivers with the instance, and unloading NVIDIA's destroys every EGL context of
/// the process.
fn load_for_good(file: &str) -> Result<ManuallyDrop<Library>, libloading::Error> {
    // SAFETY: it is one of NVIDIA's Vulkan drivers, whose initialisers ask nothing of us.
    unsafe { Library::new(file) }.map(ManuallyDrop::new)
}

fn open_loader() -> Result<ash::Entry> {
    if cfg!(unix) {
        _ = load_for_good("libGLX_nvidia.so.0");
    }
    // SAFETY: the loader's initialisers ask nothing of us.
    unsafe { ash::Entry::load() }
        .map_err(|error| cannot_start(format!("{error}; install the Vulkan loader (libvulkan1)")))
}

/// Calls the driver with no loader between, since those of Debian 12 and Ubuntu 22.04 do not let a
/// program choose its driver.
fn open_egl_driver() -> Result<ash::Entry> {
    type Negotiate = unsafe extern "system" fn(version: *mut u32) -> vk::Result;
    let unusable = |error: libloading::Error| cannot_start(error.to_string());
    let library = load_for_good("libEGL_nvidia.so.0").map_err(unusable)?;
    // From this version of the loader's interface on, a driver takes requests for Vulkan 1.1.
    let mut version = 5;
    // SAFETY: these are the signatures in that interface, and the library stays loaded.
    unsafe {
        let negotiate = library.get::<Negotiate>("vk_icdNegotiateLoaderICDInterfaceVersion");
        let negotiate = negotiate.map_err(unusable)?;
        let agreed = negotiate(&mut version);
        agreed.result().map_err(failed("vk_icdNegotiateLoaderICDInterfaceVersion"))?;
        let get_instance_proc_addr = *library.get("vk_icdGetInstanceProcAddr").map_err(unusable)?;
        Ok(ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }))
    }
}
