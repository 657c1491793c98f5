//! Asks Direct3D what a resource really is, and says why if CUDA's driver would refuse it.

use crate::types::{BufferShape, Error, ImageShape, ObjectId, Result, Shape, Target};
use windows::{
    Win32::Graphics::Direct3D9::*,
    core::{IUnknown, Interface},
};

/// `D3DUSAGE_RESTRICT_SHARED_RESOURCE` and `_DRIVER`: the only sign of sharing that Direct3D gives.
const SHARED: u32 = 0x3000;

pub(super) fn failed(error: windows::core::Error) -> Error {
    Error::System { call: "a Direct3D call", reason: error.to_string() }
}

/// The address of `IUnknown` is a COM object's identity.
pub(super) fn identity(object: &impl Interface) -> Result<usize> {
    object.cast::<IUnknown>().map(|unknown| unknown.as_raw() as usize).map_err(failed)
}

fn ask<T: Default>(query: impl FnOnce(&mut T) -> windows::core::Result<()>) -> Result<T> {
    let mut answer = T::default();
    query(&mut answer).map_err(failed)?;
    Ok(answer)
}

fn is_inside<Container: Interface>(surface: &IDirect3DSurface9) -> bool {
    let mut raw = std::ptr::null_mut();
    // SAFETY: the pointers are valid, and a success gives us a reference to release.
    unsafe {
        surface.GetContainer(&Container::IID, &mut raw).map(|()| Container::from_raw(raw)).is_ok()
    }
}

/// What Direct3D says of any kind of resource.
struct Description {
    /// `None` for a buffer.
    target: Option<Target>,
    format: D3DFORMAT,
    usage: u32,
    pool: D3DPOOL,
    /// An image's size in texels. A buffer has its size in bytes as the width.
    size: [u32; 3],
}

impl Description {
    fn of_surface(surface: D3DSURFACE_DESC, target: Target) -> Self {
        let depth = if target == Target::Cube { 6 } else { 1 };
        Self {
            target: Some(target),
            format: surface.Format,
            usage: surface.Usage,
            pool: surface.Pool,
            size: [surface.Width, surface.Height, depth],
        }
    }

    fn of_buffer(format: D3DFORMAT, usage: u32, pool: D3DPOOL, bytes: u32) -> Self {
        Self { target: None, format, usage, pool, size: [bytes, 1, 1] }
    }

    fn of(resource: &IDirect3DResource9, object: ObjectId) -> Result<Self> {
        // SAFETY: the resource is alive, and each answer goes to a local.
        unsafe {
            if let Ok(buffer) = resource.cast::<IDirect3DVertexBuffer9>() {
                let desc: D3DVERTEXBUFFER_DESC = ask(|out| buffer.GetDesc(out))?;
                Ok(Self::of_buffer(desc.Format, desc.Usage, desc.Pool, desc.Size))
            } else if let Ok(buffer) = resource.cast::<IDirect3DIndexBuffer9>() {
                let desc: D3DINDEXBUFFER_DESC = ask(|out| buffer.GetDesc(out))?;
                Ok(Self::of_buffer(desc.Format, desc.Usage, desc.Pool, desc.Size))
            } else if let Ok(texture) = resource.cast::<IDirect3DTexture9>() {
                Ok(Self::of_surface(ask(|out| texture.GetLevelDesc(0, out))?, Target::Tex2d))
            } else if let Ok(texture) = resource.cast::<IDirect3DCubeTexture9>() {
                Ok(Self::of_surface(ask(|out| texture.GetLevelDesc(0, out))?, Target::Cube))
            } else if let Ok(texture) = resource.cast::<IDirect3DVolumeTexture9>() {
                let desc: D3DVOLUME_DESC = ask(|out| texture.GetLevelDesc(0, out))?;
                Ok(Self {
                    target: Some(Target::Tex3d),
                    format: desc.Format,
                    usage: desc.Usage,
                    pool: desc.Pool,
                    size: [desc.Width, desc.Height, desc.Depth],
                })
            } else {
                let surface = resource.cast::<IDirect3DSurface9>().map_err(failed)?;
                let desc: D3DSURFACE_DESC = ask(|out| surface.GetDesc(out))?;
                if let Some(reason) = surface_refusal(&surface, &desc) {
                    return Err(Error::Unsupported { object, reason: reason.into() });
                }
                Ok(Self::of_surface(desc, Target::Tex2d))
            }
        }
    }
}

/// Why CUDA cannot take this surface, if it cannot.
fn surface_refusal(surface: &IDirect3DSurface9, desc: &D3DSURFACE_DESC) -> Option<&'static str> {
    if is_inside::<IDirect3DSwapChain9>(surface) {
        Some("it is the primary render target; draw to a surface of your own, and StretchRect that")
    } else if is_inside::<IDirect3DBaseTexture9>(surface) {
        Some("it is one level or face of a texture; adopt the texture")
    } else if desc.MultiSampleType != D3DMULTISAMPLE_NONE {
        Some("it is multisampled; StretchRect it to a plain surface")
    } else {
        None
    }
}

pub(super) fn describe(
    resource: &IDirect3DResource9,
    object: ObjectId,
) -> Result<(Shape, D3DFORMAT)> {
    let Description { target, format, usage, pool, size } = Description::of(resource, object)?;
    let refuse = |reason: &str| Err(Error::Unsupported { object, reason: reason.into() });
    if usage & D3DUSAGE_DEPTHSTENCIL as u32 != 0 {
        return refuse("it is a depth or stencil buffer; render depth to an R32F target");
    }
    if usage & SHARED != 0 {
        return refuse("it is a shared resource; copy it to one that is not");
    }
    if pool != D3DPOOL_DEFAULT {
        return refuse("it is in another pool than D3DPOOL_DEFAULT");
    }
    let Some(target) = target else {
        return Ok((Shape::Buffer(BufferShape::whole(size[0] as usize)), format));
    };
    let Some(&(_, _, layout)) = super::format::ALL.iter().find(|&&(known, ..)| known == format)
    else {
        let name = super::format::name(format);
        return refuse(&format!("CUDA does not take {name}; see gl_cuda::d3d9::format"));
    };
    let levels = match resource.cast::<IDirect3DBaseTexture9>() {
        // SAFETY: the resource is alive.
        Ok(texture) => unsafe { texture.GetLevelCount() },
        Err(_) => 1,
    };
    Ok((Shape::Image(ImageShape::new(target, layout, size.into(), levels)?), format))
}
