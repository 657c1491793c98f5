//! Asks Vulkan how much memory an object needs, and allocates exportable memory.

use super::{Device, failed, for_both, platform, release};
use crate::{
    types::format::Class,
    types::{Error, ImageShape, OsHandle, Result, Shape, Target, Transport, unless_exiting},
};
use ash::vk::{
    self, ExternalMemoryFeatureFlags as Export, FormatFeatureFlags as Feature,
    ImageUsageFlags as Usage,
};
use std::{mem::DropGuard, sync::Arc};

/// What an object asks of its memory, according to a Vulkan template of it.
pub(crate) struct Needs {
    pub size: u64,
    pub alignment: u64,
    pub memory_type: u32,
    /// It needs an allocation for itself alone.
    pub dedicated: bool,
    template: Template,
}

/// A Vulkan buffer or image with the shape of the GL object. The other of the two is null.
struct Template {
    device: Arc<Device>,
    buffer: vk::Buffer,
    image: vk::Image,
}

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: we own both, neither was ever used, and destroying null does nothing.
        release(|| unsafe {
            self.device.raw.destroy_buffer(self.buffer, None);
            self.device.raw.destroy_image(self.image, None);
        });
    }
}

fn unavailable(reason: String) -> Error {
    Transport::Shared.unavailable(reason)
}

impl Needs {
    pub fn of(device: &Arc<Device>, shape: &Shape) -> Result<Self> {
        unless_exiting(|| Self::ask(device, shape))
    }

    fn ask(device: &Arc<Device>, shape: &Shape) -> Result<Self> {
        let mut template = Template {
            device: device.clone(),
            buffer: vk::Buffer::null(),
            image: vk::Image::null(),
        };
        let mut dedication = vk::MemoryDedicatedRequirements::default();
        let mut answer = vk::MemoryRequirements2::default().push_next(&mut dedication);
        let export;
        // SAFETY: the device is alive, and each template is asked about after it was made.
        unsafe {
            if let Shape::Image(image) = shape {
                (template.image, export) = create_image(device, image)?;
                let info = vk::ImageMemoryRequirementsInfo2::default().image(template.image);
                device.raw.get_image_memory_requirements2(&info, &mut answer);
            } else {
                (template.buffer, export) = create_buffer(device, shape.bytes() as u64)?;
                let info = vk::BufferMemoryRequirementsInfo2::default().buffer(template.buffer);
                device.raw.get_buffer_memory_requirements2(&info, &mut answer);
            }
        }
        let vk::MemoryRequirements { size, alignment, memory_type_bits } =
            answer.memory_requirements;
        let memory_type = device_local_type(device, memory_type_bits)
            .ok_or_else(|| unavailable(format!("Vulkan has no device memory for a {shape}")))?;
        // Vulkan does not ask for this, but GL garbles depths that it draws to a common block.
        let is_depth =
            matches!(shape, Shape::Image(image) if image.format.row().class == Class::Depth);
        let dedicated = is_depth
            || dedication.requires_dedicated_allocation != 0
            || export.contains(Export::DEDICATED_ONLY);
        Ok(Self { size, alignment, memory_type, dedicated, template })
    }

    /// Allocates such memory, and gives `import` a handle each for GL and CUDA. From then on their
    /// imports keep it alive. If it is dedicated, `size` is the object's own.
    pub fn allocate<T>(
        &self,
        size: u64,
        import: impl FnOnce([OsHandle; 2]) -> Result<T>,
    ) -> Result<T> {
        let Template { device, buffer, image } = &self.template;
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(platform::MEMORY);
        let mut dedication =
            vk::MemoryDedicatedAllocateInfo::default().buffer(*buffer).image(*image);
        let mut info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .memory_type_index(self.memory_type)
            .push_next(&mut export);
        if self.dedicated {
            info = info.push_next(&mut dedication);
        }
        // SAFETY: the device and the template are alive, and the new memory is exportable. Vulkan
        // never uses it, so it can be freed at any time.
        unless_exiting(|| unsafe {
            // Try even past the stated limit, since NVIDIA's driver allocates more than it states.
            let raw = device.raw.allocate_memory(&info, None).map_err(|code| {
                if size > device.max_allocation {
                    unavailable(format!("Vulkan allocates at most {} bytes", device.max_allocation))
                } else {
                    failed("vkAllocateMemory")(code)
                }
            })?;
            let _allocated = DropGuard::new(raw, |raw| device.raw.free_memory(raw, None));
            let handle = platform::export_memory(&device.memory_export, raw);
            import(for_both(handle.map_err(failed("exporting memory"))?)?)
        })
    }
}

/// The first memory type that is on the device, among those whose bit is set in `allowed`.
fn device_local_type(device: &Device, allowed: u32) -> Option<u32> {
    (0..).zip(device.memory_types.memory_types_as_slice()).find_map(|(index, memory_type)| {
        let is_local = memory_type.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL);
        (is_local && allowed & (1 << index) != 0).then_some(index)
    })
}

/// What Vulkan can do with such an object's memory, if that includes exporting it.
fn exportable(properties: vk::ExternalMemoryProperties, what: &str) -> Result<Export> {
    let features = properties.external_memory_features;
    if !features.contains(Export::EXPORTABLE) {
        return Err(unavailable(format!("Vulkan cannot export the memory of {what}")));
    }
    Ok(features)
}

/// Makes a buffer with every use that GL could put it to.
fn create_buffer(device: &Device, size: u64) -> Result<(vk::Buffer, Export)> {
    use vk::BufferUsageFlags as Use;
    let usage = Use::TRANSFER_SRC
        | Use::TRANSFER_DST
        | Use::UNIFORM_TEXEL_BUFFER
        | Use::STORAGE_TEXEL_BUFFER
        | Use::UNIFORM_BUFFER
        | Use::STORAGE_BUFFER
        | Use::INDEX_BUFFER
        | Use::VERTEX_BUFFER
        | Use::INDIRECT_BUFFER;
    let question =
        vk::PhysicalDeviceExternalBufferInfo::default().usage(usage).handle_type(platform::MEMORY);
    let mut answer = vk::ExternalBufferProperties::default();
    let instance = device.instance();
    // SAFETY: the physical device is the instance's.
    unsafe {
        instance.get_physical_device_external_buffer_properties(
            device.physical,
            &question,
            &mut answer,
        )
    };
    let export = exportable(answer.external_memory_properties, "a buffer")?;
    let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(platform::MEMORY);
    let info = vk::BufferCreateInfo::default().size(size).usage(usage).push_next(&mut external);
    // SAFETY: the device is alive, and the size is not 0.
    let buffer = unsafe { device.raw.create_buffer(&info, None) };
    Ok((buffer.map_err(failed("vkCreateBuffer"))?, export))
}

/// Every usage that the device supports for images of this format.
fn supported_usage(device: &Device, format: vk::Format) -> Usage {
    // SAFETY: the physical device is the instance's.
    let features =
        unsafe { device.instance().get_physical_device_format_properties(device.physical, format) };
    [
        (Feature::TRANSFER_SRC, Usage::TRANSFER_SRC),
        (Feature::TRANSFER_DST, Usage::TRANSFER_DST),
        (Feature::SAMPLED_IMAGE, Usage::SAMPLED),
        (Feature::STORAGE_IMAGE, Usage::STORAGE),
        (Feature::COLOR_ATTACHMENT, Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT),
        (
            Feature::DEPTH_STENCIL_ATTACHMENT,
            Usage::DEPTH_STENCIL_ATTACHMENT | Usage::INPUT_ATTACHMENT,
        ),
    ]
    .into_iter()
    .filter(|&(feature, _)| features.optimal_tiling_features.contains(feature))
    .fold(Usage::empty(), |all, (_, usage)| all | usage)
}

/// Makes an image with every supported usage and a mutable format, as `EXT_external_objects` asks.
fn create_image(device: &Device, shape: &ImageShape) -> Result<(vk::Image, Export)> {
    let instance = device.instance();
    let format = shape.format.row().vulkan;
    let size = shape.size;
    let usage = supported_usage(device, format);
    let (kind, depth, layers) = match shape.target {
        Target::Tex3d => (vk::ImageType::TYPE_3D, size.depth, 1),
        _ => (vk::ImageType::TYPE_2D, 1, size.depth),
    };
    let flags = vk::ImageCreateFlags::MUTABLE_FORMAT
        | match shape.target {
            Target::Cube => vk::ImageCreateFlags::CUBE_COMPATIBLE,
            Target::Tex3d => vk::ImageCreateFlags::TYPE_2D_ARRAY_COMPATIBLE,
            _ => vk::ImageCreateFlags::empty(),
        };
    let tiling = vk::ImageTiling::OPTIMAL;
    let mut handle_type =
        vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(platform::MEMORY);
    let question = vk::PhysicalDeviceImageFormatInfo2::default()
        .format(format)
        .ty(kind)
        .tiling(tiling)
        .usage(usage)
        .flags(flags)
        .push_next(&mut handle_type);
    let mut export = vk::ExternalImageFormatProperties::default();
    let mut answer = vk::ImageFormatProperties2::default().push_next(&mut export);
    // SAFETY: the physical device is the instance's, and the usage is not empty.
    let exists = !usage.is_empty()
        && unsafe {
            instance
                .get_physical_device_image_format_properties2(
                    device.physical,
                    &question,
                    &mut answer,
                )
                .is_ok()
        };
    let limits = answer.image_format_properties;
    let extent = limits.max_extent;
    let largest = [extent.width, extent.height, extent.depth.max(limits.max_array_layers)];
    if !exists || !size.fits_in(largest.into()) {
        return Err(unavailable(format!("Vulkan cannot make a {shape}")));
    }
    let export = exportable(export.external_memory_properties, &format!("a {shape}"))?;
    let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(platform::MEMORY);
    let info = vk::ImageCreateInfo::default()
        .flags(flags)
        .image_type(kind)
        .format(format)
        .extent(vk::Extent3D { width: size.width, height: size.height, depth })
        .mip_levels(shape.level_count)
        .array_layers(layers)
        .samples(vk::SampleCountFlags::TYPE_1)
        .tiling(tiling)
        .usage(usage)
        .push_next(&mut external);
    // SAFETY: the device is alive, and has just said that it supports this image.
    let image = unsafe { device.raw.create_image(&info, None) };
    Ok((image.map_err(failed("vkCreateImage"))?, export))
}
