//! A Vulkan device that only allocates and exports. Its queue does nothing but signal a semaphore
//! that CUDA no longer can.
//!
//! Vulkan's driver crashes if it is called while the process exits, so every way in goes through
//! `unless_exiting`.

mod device;
mod instance;
mod memory;
mod semaphore;

pub(crate) use device::Device;
pub(crate) use instance::Driver;
pub(crate) use memory::Needs;
pub(crate) use semaphore::Semaphore;

use crate::types::{Error, OsHandle, Result, is_any_gl_stuck, unless_exiting};
use ash::vk;

fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
            Error::OutOfMemory { call }
        }
        _ => Error::System { call, reason: format!("{code:?}") },
    }
}

/// Runs a release from `Drop`. An exiting process needs none.
fn release(destroy: impl FnOnce()) {
    // Vulkan shares a driver with GL, and can wait for it.
    if is_any_gl_stuck() {
        return;
    }
    _ = unless_exiting(|| {
        destroy();
        Ok(())
    });
}

#[cfg(unix)]
mod platform {
    use super::*;
    pub use ash::khr::{external_memory_fd as memory, external_semaphore_fd as semaphore};
    use ash::prelude::VkResult;
    use std::os::fd::FromRawFd;

    pub const MEMORY: vk::ExternalMemoryHandleTypeFlags =
        vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
    pub const SEMAPHORE: vk::ExternalSemaphoreHandleTypeFlags =
        vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

    /// # Safety
    /// `memory` is alive, exportable, and of this device.
    pub unsafe fn export_memory(
        device: &memory::Device,
        memory: vk::DeviceMemory,
    ) -> VkResult<OsHandle> {
        let info = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(MEMORY);
        // SAFETY: the caller's promise; each export gives a new descriptor.
        unsafe { device.get_memory_fd(&info).map(|fd| OsHandle(FromRawFd::from_raw_fd(fd))) }
    }

    /// # Safety
    /// `semaphore` is alive, exportable, and of this device.
    pub unsafe fn export_semaphore(
        device: &semaphore::Device,
        semaphore: vk::Semaphore,
    ) -> VkResult<OsHandle> {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore).handle_type(SEMAPHORE);
        // SAFETY: the caller's promise; each export gives a new descriptor.
        unsafe { device.get_semaphore_fd(&info).map(|fd| OsHandle(FromRawFd::from_raw_fd(fd))) }
    }
}

#[cfg(windows)]
mod platform {
    use super::*;
    pub use ash::khr::{external_memory_win32 as memory, external_semaphore_win32 as semaphore};
    use ash::prelude::VkResult;
    use std::os::windows::io::FromRawHandle;

    pub const MEMORY: vk::ExternalMemoryHandleTypeFlags =
        vk::ExternalMemoryHandleTypeFlags::OPAQUE_WIN32;
    pub const SEMAPHORE: vk::ExternalSemaphoreHandleTypeFlags =
        vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_WIN32;

    /// # Safety
    /// `memory` is alive, exportable, of this device, and has not been exported before.
    pub unsafe fn export_memory(
        device: &memory::Device,
        memory: vk::DeviceMemory,
    ) -> VkResult<OsHandle> {
        let info = vk::MemoryGetWin32HandleInfoKHR::default().memory(memory).handle_type(MEMORY);
        // SAFETY: the caller's promise; an exported NT handle is ours.
        unsafe {
            let handle = device.get_memory_win32_handle(&info)?;
            Ok(OsHandle(FromRawHandle::from_raw_handle(handle as _)))
        }
    }

    /// # Safety
    /// `semaphore` is alive, exportable, of this device, and has not been exported before.
    pub unsafe fn export_semaphore(
        device: &semaphore::Device,
        semaphore: vk::Semaphore,
    ) -> VkResult<OsHandle> {
        let info = vk::SemaphoreGetWin32HandleInfoKHR::default()
            .semaphore(semaphore)
            .handle_type(SEMAPHORE);
        // SAFETY: the caller's promise; an exported NT handle is ours.
        unsafe {
            let handle = device.get_semaphore_win32_handle(&info)?;
            Ok(OsHandle(FromRawHandle::from_raw_handle(handle as _)))
        }
    }
}

/// One handle for GL and one for CUDA. Vulkan exports an NT handle only once for each object, so
/// the second is a duplicate.
fn for_both(handle: OsHandle) -> Result<[OsHandle; 2]> {
    let copy = handle.0.try_clone();
    let copy = copy.map_err(|error| Error::System { call: "dup", reason: error.to_string() })?;
    Ok([handle, OsHandle(copy)])
}
