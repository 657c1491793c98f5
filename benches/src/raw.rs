//! The baseline: GL objects and the driver's own calls, as a careful user writes them.

use crate::gpu::Gpu;
use anyhow::{Result, anyhow};
use gl_cuda::{
    Extent, Format, GlName, Target,
    cudarc::driver::{CudaStream, sys as cu},
    glow::{self, HasContext, PixelPackData, PixelUnpackData},
    sys::{self, CUgraphicsResource},
};
use std::{
    ptr::{null, null_mut},
    sync::Arc,
};

pub const READ_ONLY: u32 = sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY;
pub const DISCARD: u32 = sys::CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD;
pub const RGBA8: (u32, u32) = (glow::RGBA, glow::UNSIGNED_BYTE);

type Clear = unsafe extern "system" fn(u32, u32, u32, u32, *const u8);
type MapOrUnmap =
    unsafe extern "system" fn(u32, *mut CUgraphicsResource, sys::CUstream) -> sys::CUresult;

/// A GL buffer, texture or renderbuffer. A buffer, and a texture with immutable storage, start
/// zeroed, as a created object does.
pub struct Object<'a> {
    gpu: &'a Gpu,
    pub name: GlName,
    /// `None` for a buffer.
    target: Option<u32>,
}

impl<'a> Object<'a> {
    pub fn buffer(gpu: &'a Gpu, bytes: usize) -> Result<Self> {
        let gl = &gpu.gl;
        unsafe {
            let buffer = gl.create_named_buffer().map_err(|it| anyhow!(it))?;
            gl.named_buffer_data_size(buffer, bytes.try_into()?, glow::DYNAMIC_COPY);
            let clear: Clear = gpu.function(c"glClearNamedBufferData");
            let format = if bytes.is_multiple_of(16) { Format::Rgba32Ui } else { Format::R8Ui };
            let (layout, ty) = format.gl_format_and_type();
            clear(buffer.0.get(), format.gl_internal_format(), layout, ty, null());
            Ok(Self { gpu, name: buffer.0, target: None })
        }
    }

    pub fn texture(
        gpu: &'a Gpu,
        target: Target,
        format: Format,
        size: impl Into<Extent>,
    ) -> Result<Self> {
        let (gl, (layout, ty)) = (&gpu.gl, format.gl_format_and_type());
        let (format, sides) = (format.gl_internal_format(), <[u32; 3]>::from(size.into()));
        let [width, height, depth] = sides.map(|it| it as i32);
        unsafe {
            let texture = gl.create_named_texture(target.gl_target()).map_err(|it| anyhow!(it))?;
            match target {
                Target::Tex1d => {
                    let store: unsafe extern "system" fn(u32, i32, u32, i32) =
                        gpu.function(c"glTextureStorage1D");
                    store(texture.0.get(), 1, format, width)
                }
                Target::Tex3d | Target::Tex2dArray => {
                    gl.texture_storage_3d(texture, 1, format, width, height, depth)
                }
                _ => gl.texture_storage_2d(texture, 1, format, width, height),
            }
            let has_both = matches!(format, glow::DEPTH24_STENCIL8 | glow::DEPTH32F_STENCIL8);
            let (layout, ty) = if has_both {
                (glow::DEPTH_STENCIL, glow::UNSIGNED_INT_24_8)
            } else {
                (layout, ty)
            };
            gpu.function::<Clear>(c"glClearTexImage")(texture.0.get(), 0, layout, ty, null());
            Ok(Self { gpu, name: texture.0, target: Some(target.gl_target()) })
        }
    }

    /// A texture from `glTexImage`, filtered as programs usually have it. `internal` is `format`, or
    /// an unsized format that stands for it.
    pub fn mutable(
        gpu: &'a Gpu,
        target: Target,
        (format, internal): (Format, u32),
        size: impl Into<Extent>,
        levels: u32,
    ) -> Result<Self> {
        let gl = &gpu.gl;
        let (layout, ty) = format.gl_format_and_type();
        let sides = <[u32; 3]>::from(size.into());
        let internal = internal as i32;
        let own = target.gl_target();
        let none = || PixelUnpackData::Slice(None);
        unsafe {
            let texture = gl.create_texture().map_err(|it| anyhow!(it))?;
            gl.bind_texture(own, Some(texture));
            let is_integer = matches!(
                layout,
                glow::RED_INTEGER | glow::RG_INTEGER | glow::RGBA_INTEGER | glow::STENCIL_INDEX
            );
            let filter = if is_integer { glow::NEAREST } else { glow::LINEAR };
            let min_filter = if levels > 1 { glow::LINEAR_MIPMAP_LINEAR } else { filter };
            gl.tex_parameter_i32(own, glow::TEXTURE_MIN_FILTER, min_filter as i32);
            gl.tex_parameter_i32(own, glow::TEXTURE_MAG_FILTER, filter as i32);
            for level in 0..levels as i32 {
                let [w, h, d] = sides.map(|side| (side >> level).max(1) as i32);
                let flat =
                    |face| gl.tex_image_2d(face, level, internal, w, h, 0, layout, ty, none());
                match target {
                    Target::Tex1d => {
                        gl.tex_image_1d(own, level, internal, w, 0, layout, ty, none())
                    }
                    Target::Tex3d | Target::Tex2dArray => {
                        gl.tex_image_3d(own, level, internal, w, h, d, 0, layout, ty, none())
                    }
                    Target::Cube => {
                        (0..6).for_each(|face| flat(glow::TEXTURE_CUBE_MAP_POSITIVE_X + face))
                    }
                    _ => flat(own),
                }
            }
            Ok(Self { gpu, name: texture.0, target: Some(own) })
        }
    }

    pub fn renderbuffer(gpu: &'a Gpu, format: Format, [width, height]: [u32; 2]) -> Result<Self> {
        let gl = &gpu.gl;
        let target = glow::RENDERBUFFER;
        unsafe {
            let renderbuffer = gl.create_renderbuffer().map_err(|it| anyhow!(it))?;
            gl.bind_renderbuffer(target, Some(renderbuffer));
            gl.renderbuffer_storage(
                target,
                format.gl_internal_format(),
                width as i32,
                height as i32,
            );
            Ok(Self { gpu, name: renderbuffer.0, target: Some(target) })
        }
    }

    /// A buffer that stays mapped for writing, as a program streams vertices through one.
    pub fn persistent(gpu: &'a Gpu, bytes: usize) -> Result<Self> {
        let gl = &gpu.gl;
        let flags = glow::MAP_WRITE_BIT | glow::MAP_PERSISTENT_BIT | glow::MAP_COHERENT_BIT;
        unsafe {
            let buffer = gl.create_buffer().map_err(|it| anyhow!(it))?;
            gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
            gl.buffer_storage(glow::ARRAY_BUFFER, bytes.try_into()?, Some(&vec![0; bytes]), flags);
            gl.map_buffer_range(glow::ARRAY_BUFFER, 0, bytes as i32, flags);
            Ok(Self { gpu, name: buffer.0, target: None })
        }
    }

    pub fn picture(gpu: &'a Gpu, size: [u32; 2]) -> Result<Self> {
        Self::texture(gpu, Target::Tex2d, Format::Rgba8, size)
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        match self.target {
            None => unsafe { self.gpu.gl.delete_buffer(glow::NativeBuffer(self.name)) },
            Some(glow::RENDERBUFFER) => unsafe {
                self.gpu.gl.delete_renderbuffer(glow::NativeRenderbuffer(self.name))
            },
            Some(_) => unsafe { self.gpu.gl.delete_texture(glow::NativeTexture(self.name)) },
        }
    }
}

/// Objects that are registered once, and mapped together.
pub struct Registered<'a> {
    gpu: &'a Gpu,
    pub stream: Arc<CudaStream>,
    resources: Vec<CUgraphicsResource>,
    /// Each image's surface, kept for as long as its array stays the same.
    surfaces: Vec<Option<(cu::CUarray, u64)>>,
}

impl<'a> Registered<'a> {
    /// Each object comes with its `CU_GRAPHICS_MAP_RESOURCE_FLAGS`.
    pub fn new<'o>(
        gpu: &'a Gpu,
        objects: impl IntoIterator<Item = (&'o Object<'o>, u32)>,
    ) -> Result<Self> {
        let mut all =
            Self { gpu, stream: gpu.stream.clone(), resources: Vec::new(), surfaces: Vec::new() };
        let gl = gpu.driver.gl;
        for (object, flags) in objects {
            let mut resource = null_mut();
            let name = object.name.get();
            unsafe {
                match object.target {
                    None => (gl.cuGraphicsGLRegisterBuffer)(&mut resource, name, flags),
                    Some(it) => (gl.cuGraphicsGLRegisterImage)(
                        &mut resource,
                        name,
                        it,
                        sys::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST,
                    ),
                }
                .result()?;
                (gpu.driver.graphics.cuGraphicsResourceSetMapFlags)(resource, flags).result()?;
            }
            all.resources.push(resource);
            all.surfaces.push(None);
        }
        Ok(all)
    }

    pub fn map(&mut self) -> Result<()> {
        self.on_all(self.gpu.driver.graphics.cuGraphicsMapResources)
    }

    pub fn unmap(&mut self) -> Result<()> {
        self.on_all(self.gpu.driver.graphics.cuGraphicsUnmapResources)
    }

    fn on_all(&mut self, function: MapOrUnmap) -> Result<()> {
        let (count, stream) = (self.resources.len() as u32, self.stream.cu_stream().cast());
        Ok(unsafe { function(count, self.resources.as_mut_ptr(), stream) }.result()?)
    }

    pub fn address(&self, index: usize) -> Result<u64> {
        let mut address = 0;
        let mut size = 0;
        unsafe {
            (self.gpu.driver.graphics.cuGraphicsResourceGetMappedPointer)(
                &mut address,
                &mut size,
                self.resources[index],
            )
        }
        .result()?;
        Ok(address)
    }

    pub fn array(&self, index: usize) -> Result<cu::CUarray> {
        let mut pyramid = null_mut();
        let mut array = null_mut();
        unsafe {
            (self.gpu.driver.graphics.cuGraphicsResourceGetMappedMipmappedArray)(
                &mut pyramid,
                self.resources[index],
            )
            .result()?;
            cu::cuMipmappedArrayGetLevel(&mut array, pyramid.cast(), 0).result()?;
        }
        Ok(array)
    }

    pub fn surface(&mut self, index: usize) -> Result<u64> {
        let array = self.array(index)?;
        match self.surfaces[index] {
            Some((known, surface)) if known == array => return Ok(surface),
            Some((_, old)) => unsafe { cu::cuSurfObjectDestroy(old) }.result()?,
            None => {}
        }
        Ok(self.surfaces[index].insert((array, surface_of(array)?)).1)
    }
}

impl Drop for Registered<'_> {
    fn drop(&mut self) {
        self.surfaces.iter().flatten().for_each(|it| _ = unsafe { cu::cuSurfObjectDestroy(it.1) });
        self.resources.iter().for_each(|&it| {
            _ = unsafe { (self.gpu.driver.graphics.cuGraphicsUnregisterResource)(it) }
        });
    }
}

pub fn describe(array: cu::CUarray) -> cu::CUDA_RESOURCE_DESC {
    let mut resource: cu::CUDA_RESOURCE_DESC = unsafe { std::mem::zeroed() };
    resource.res.array.hArray = array;
    resource
}

pub fn surface_of(array: cu::CUarray) -> Result<u64> {
    let mut surface = 0;
    unsafe { cu::cuSurfObjectCreate(&mut surface, &describe(array)) }.result()?;
    Ok(surface)
}

/// Copies a whole RGBA8 array to or from tightly packed device or host memory.
pub fn copy_array(
    gpu: &Gpu,
    array: cu::CUarray,
    size: Extent,
    (address, on_host): (u64, bool),
    to_array: bool,
) -> Result<()> {
    use cu::CUmemorytype::*;
    let linear = if on_host { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE };
    let row = size.width as usize * 4;
    let (from, to) =
        if to_array { (linear, CU_MEMORYTYPE_ARRAY) } else { (CU_MEMORYTYPE_ARRAY, linear) };
    let mut copy = std::mem::MaybeUninit::<cu::CUDA_MEMCPY3D>::zeroed();
    unsafe {
        let raw = copy.as_mut_ptr();
        (&raw mut (*raw).srcMemoryType).write(from);
        (&raw mut (*raw).dstMemoryType).write(to);
        let (c, rows) = (copy.assume_init_mut(), size.height as usize);
        (c.srcArray, c.srcHost, c.srcDevice, c.srcPitch, c.srcHeight) =
            (array, address as _, address, row, rows);
        (c.dstArray, c.dstHost, c.dstDevice, c.dstPitch, c.dstHeight) =
            (array, address as _, address, row, rows);
        (c.WidthInBytes, c.Height, c.Depth) = (row, rows, size.depth as usize);
        Ok(cu::cuMemcpy3DAsync_v2(c, gpu.stream.cu_stream()).result()?)
    }
}

pub fn pack(
    gpu: &Gpu,
    texture: GlName,
    buffer: Option<GlName>,
    (format, ty): (u32, u32),
    data: PixelPackData,
) {
    let gl = &gpu.gl;
    unsafe {
        gl.bind_buffer(glow::PIXEL_PACK_BUFFER, buffer.map(glow::NativeBuffer));
        gl.bind_texture(glow::TEXTURE_2D, Some(glow::NativeTexture(texture)));
        gl.get_tex_image(glow::TEXTURE_2D, 0, format, ty, data);
        gl.bind_buffer(glow::PIXEL_PACK_BUFFER, None);
    }
}

pub fn unpack(
    gpu: &Gpu,
    texture: GlName,
    size: [u32; 2],
    buffer: Option<GlName>,
    (format, ty): (u32, u32),
    data: PixelUnpackData,
) {
    let gl = &gpu.gl;
    unsafe {
        gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, buffer.map(glow::NativeBuffer));
        gl.texture_sub_image_2d(
            glow::NativeTexture(texture),
            0,
            0,
            0,
            size[0] as i32,
            size[1] as i32,
            format,
            ty,
            data,
        );
        gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, None);
    }
}
