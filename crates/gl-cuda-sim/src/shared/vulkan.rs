//! The few Vulkan functions that allocate and export.

use super::{OsHandle, Payload, gl_extensions::DRIVER_UUID};
use crate::{
    context::uuid,
    exit,
    memory::Bytes,
    state::{Handle, Needs, Sim, call, crash, ensure},
};
use ash::vk;
use gl_cuda_sys::CUresult;
use std::ffi::{CStr, c_char, c_void};

#[cfg(unix)]
use vk::{MemoryGetFdInfoKHR as MemoryExport, SemaphoreGetFdInfoKHR as SemaphoreExport};
#[cfg(windows)]
use vk::{
    MemoryGetWin32HandleInfoKHR as MemoryExport, SemaphoreGetWin32HandleInfoKHR as SemaphoreExport,
};

/// Defines each function, and the look-up by name. The bodies trust their caller as Vulkan does.
/// A function that Vulkan gives no result is `Never` made to fail, and its caller ignores ours.
macro_rules! functions {
    ($sim:ident; $($($name:literal)|+ => $needs:ident fn $function:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        $(unsafe extern "system" fn $function($($argument: $type),*) -> vk::Result {
            if exit::VULKAN.has_ended() {
                crash(concat!("Vulkan was called during exit: ", stringify!($($name)|+)));
            }
            // SAFETY: see the macro.
            #[allow(unused_unsafe)]
            match call(Needs::$needs, |$sim| unsafe {
                let _ = &$sim;
                $body;
                Ok(())
            }) {
                CUresult::SUCCESS => vk::Result::SUCCESS,
                CUresult::ERROR_OUT_OF_MEMORY => vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
                _ => vk::Result::ERROR_UNKNOWN,
            }
        })*

        /// # Safety
        /// `name` is a C string.
        #[unsafe(no_mangle)]
        unsafe extern "system" fn vkGetInstanceProcAddr(_owner: Handle, name: *const c_char) -> *const c_void {
            #[cfg(windows)]
            if let Some(original) = crate::windows::original(vkGetInstanceProcAddr as *const c_void) {
                // SAFETY: the caller's promise.
                return unsafe { original(_owner, name) };
            }
            // SAFETY: the caller's promise.
            match unsafe { CStr::from_ptr(name) }.to_str() {
                Ok("vkGetDeviceProcAddr") => vkGetInstanceProcAddr as *const c_void,
                $(Ok($($name)|+) => $function as *const c_void,)*
                _ => std::ptr::null(),
            }
        }
    };
}

impl Sim {
    fn memory_properties(&self) -> vk::ExternalMemoryProperties {
        let features = vk::ExternalMemoryFeatureFlags::from_raw(self.settings.memory_features);
        vk::ExternalMemoryProperties::default().external_memory_features(features)
    }
}

functions! { sim;
    "vkCreateInstance" => Nothing fn create_instance(_info: usize, _allocator: usize, out: *mut Handle) {
        exit::VULKAN.start();
        *out = sim.shared.plain.add(0);
    }
    // The code of a failure need not say that memory was the cause.
    "vkCreateDevice" => Nothing fn create_device(_physical: Handle, _info: usize, _allocator: usize, out: *mut Handle) {
        ensure(!sim.settings.memory_is_full, CUresult::ERROR_UNKNOWN)?;
        *out = sim.shared.plain.add(0);
    }
    "vkDestroyInstance" | "vkDestroyDevice" => Never fn destroy_root(object: Handle, _allocator: usize) {
        sim.shared.plain.remove(object)?;
    }
    // Listed backwards, so that matching by index would find the wrong one.
    "vkEnumeratePhysicalDevices" => Nothing fn list_devices(_instance: Handle, count: *mut u32, out: *mut Handle) {
        *count = sim.settings.devices as u32;
        (0..*count as usize).filter(|_| !out.is_null()).for_each(|index| *out.add(index) = *count as usize - index);
    }
    "vkGetPhysicalDeviceProperties2" => Never fn properties(physical: Handle, all: *mut vk::BaseOutStructure) {
        let mut next = (*all).p_next;
        while !next.is_null() {
            if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_ID_PROPERTIES {
                let ids = &mut *next.cast::<vk::PhysicalDeviceIDProperties>();
                (ids.device_uuid, ids.driver_uuid) = (uuid(physical as i32 - 1), DRIVER_UUID);
            } else if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES {
                (*next.cast::<vk::PhysicalDeviceMaintenance3Properties>()).max_memory_allocation_size = u64::MAX;
            }
            next = (*next).p_next;
        }
    }
    "vkGetPhysicalDeviceMemoryProperties" => Never fn memory_types(_physical: Handle, out: *mut vk::PhysicalDeviceMemoryProperties) {
        out.write(vk::PhysicalDeviceMemoryProperties { memory_type_count: 2, ..Default::default() });
        (*out).memory_types[1].property_flags = vk::MemoryPropertyFlags::DEVICE_LOCAL;
    }
    "vkGetPhysicalDeviceFormatProperties" => Never fn format_features(_physical: Handle, _format: i32, out: *mut vk::FormatProperties) {
        out.write(vk::FormatProperties::default().optimal_tiling_features(vk::FormatFeatureFlags::SAMPLED_IMAGE));
    }
    // The only structure that the library chains to the answer is the one about exports.
    "vkGetPhysicalDeviceImageFormatProperties2" => Never fn image_limits(_physical: Handle, _info: usize, out: *mut vk::ImageFormatProperties2) {
        (*out).image_format_properties.max_extent = vk::Extent3D { width: 16384, height: 16384, depth: 2048 };
        (*(*out).p_next.cast::<vk::ExternalImageFormatProperties>()).external_memory_properties = sim.memory_properties();
    }
    "vkGetPhysicalDeviceExternalBufferProperties" => Never fn buffer_exports(_physical: Handle, _info: usize, out: *mut vk::ExternalBufferProperties) {
        (*out).external_memory_properties = sim.memory_properties();
    }
    "vkGetPhysicalDeviceExternalSemaphoreProperties" => Never fn semaphore_exports(_physical: Handle, _info: usize, out: *mut vk::ExternalSemaphoreProperties) {
        if sim.settings.exports_semaphores {
            (*out).external_semaphore_features = vk::ExternalSemaphoreFeatureFlags::EXPORTABLE;
        }
    }
    "vkGetDeviceQueue" => Never fn queue(device: Handle, _family: u32, _index: u32, out: *mut Handle) {
        *out = device;
    }
    "vkCreateBuffer" => Nothing fn create_buffer(_device: Handle, info: *const vk::BufferCreateInfo, _allocator: usize, out: *mut Handle) {
        *out = sim.shared.plain.add((*info).size);
    }
    // Room for the largest texel, and for the levels of any chain.
    "vkCreateImage" => Nothing fn create_image(_device: Handle, info: *const vk::ImageCreateInfo, _allocator: usize, out: *mut Handle) {
        let (size, info) = ((*info).extent, &*info);
        let texels = [size.width, size.height, size.depth, info.array_layers].map(u64::from).iter().product::<u64>();
        let small = info.format.as_raw() < vk::Format::R16G16B16_UNORM.as_raw();
        *out = sim.shared.plain.add(texels * if small { 4 } else { 16 } * u64::from(info.mip_levels.min(2)));
    }
    "vkDestroyBuffer" | "vkDestroyImage" => Never fn destroy_twin(_device: Handle, object: Handle, _allocator: usize) {
        sim.shared.plain.remove(object)?;
    }
    // Both kinds of `info` have the same layout.
    "vkGetBufferMemoryRequirements2" | "vkGetImageMemoryRequirements2" => Never fn needs(_device: Handle, info: *const vk::BufferMemoryRequirementsInfo2, out: *mut vk::MemoryRequirements2) {
        let size = *sim.shared.plain.get(vk::Handle::as_raw((*info).buffer) as Handle)?;
        (*out).memory_requirements = vk::MemoryRequirements { size, alignment: 16, memory_type_bits: 0b11 };
    }
    "vkAllocateMemory" => Nothing fn allocate(_device: Handle, info: *const vk::MemoryAllocateInfo, _allocator: usize, out: *mut Handle) {
        ensure(!sim.settings.memory_is_full, CUresult::ERROR_OUT_OF_MEMORY)?;
        *out = sim.shared.payloads.add(Payload::Memory(Bytes::poisoned((*info).allocation_size as usize)?));
    }
    "vkCreateSemaphore" => Nothing fn create_semaphore(_device: Handle, _info: usize, _allocator: usize, out: *mut Handle) {
        *out = sim.shared.payloads.add(Payload::Semaphore(Default::default()));
    }
    "vkFreeMemory" | "vkDestroySemaphore" => Never fn release(_device: Handle, object: Handle, _allocator: usize) {
        sim.shared.release(object)?;
    }
    "vkGetMemoryFdKHR" | "vkGetMemoryWin32HandleKHR" => Nothing fn export_memory(_device: Handle, info: *const MemoryExport, out: *mut OsHandle) {
        *out = sim.shared.export(vk::Handle::as_raw((*info).memory) as Handle).or(Err(CUresult::ERROR_UNKNOWN))?;
    }
    "vkGetSemaphoreFdKHR" | "vkGetSemaphoreWin32HandleKHR" => Nothing fn export_semaphore(_device: Handle, info: *const SemaphoreExport, out: *mut OsHandle) {
        *out = sim.shared.export(vk::Handle::as_raw((*info).semaphore) as Handle).or(Err(CUresult::ERROR_UNKNOWN))?;
    }
    "vkQueueSubmit" => Never fn submit(_queue: Handle, count: u32, info: *const vk::SubmitInfo, _fence: u64) {
        for batch in std::slice::from_raw_parts(info, count as usize) {
            for index in 0..batch.signal_semaphore_count as usize {
                let handle = vk::Handle::as_raw(*batch.p_signal_semaphores.add(index)) as Handle;
                sim.shared.semaphore(handle)?.borrow_mut().signal_from_vulkan();
            }
        }
        sim.streams.0.values_mut().for_each(|stream| stream.stuck = false);
    }
    "vkQueueWaitIdle" => Never fn wait_idle(_queue: Handle) {}
}
