//! Asks Direct3D what a resource really is, and refuses by name what the driver would.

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
    query(&mut answer).map(|()| answer).map_err(failed)
}

fn is_inside<Container: Interface>(surface: &IDirect3DSurface9) -> bool {
    let mut raw = std::ptr::null_mut();
    // SAFETY: the pointers are valid, and a success gives us a reference to release.
    unsafe {
        surface.GetContainer(&Container::IID, &mut raw).map(|()| Container::from_raw(raw)).is_ok()
    }
}

pub(super) fn describe(
    resource: &IDirect3DResource9,
    object: ObjectId,
) -> Result<(Shape, D3DFORMAT)> {
    let refuse = |reason: &str| Err(Error::Unsupported { object, reason: reason.into() });
    let flat =
        |it: D3DSURFACE_DESC, depth| (it.Format, it.Usage, it.Pool, [it.Width, it.Height, depth]);
    // SAFETY: the resource is alive, and each answer goes to a local.
    let ((format, usage, pool, size), target) = unsafe {
        if let Ok(buffer) = resource.cast::<IDirect3DVertexBuffer9>() {
            (
                ask(|out| buffer.GetDesc(out))
                    .map(|it: D3DVERTEXBUFFER_DESC| (it.Format, it.Usage, it.Pool, [it.Size; 3]))?,
                None,
            )
        } else if let Ok(buffer) = resource.cast::<IDirect3DIndexBuffer9>() {
            (
                ask(|out| buffer.GetDesc(out))
                    .map(|it: D3DINDEXBUFFER_DESC| (it.Format, it.Usage, it.Pool, [it.Size; 3]))?,
                None,
            )
        } else if let Ok(texture) = resource.cast::<IDirect3DTexture9>() {
            (flat(ask(|out| texture.GetLevelDesc(0, out))?, 1), Some(Target::Tex2d))
        } else if let Ok(texture) = resource.cast::<IDirect3DCubeTexture9>() {
            (flat(ask(|out| texture.GetLevelDesc(0, out))?, 6), Some(Target::Cube))
        } else if let Ok(texture) = resource.cast::<IDirect3DVolumeTexture9>() {
            let it: D3DVOLUME_DESC = ask(|out| texture.GetLevelDesc(0, out))?;
            ((it.Format, it.Usage, it.Pool, [it.Width, it.Height, it.Depth]), Some(Target::Tex3d))
        } else {
            let surface = resource.cast::<IDirect3DSurface9>().map_err(failed)?;
            let it: D3DSURFACE_DESC = ask(|out| surface.GetDesc(out))?;
            if is_inside::<IDirect3DSwapChain9>(&surface) {
                return refuse(
                    "it is the primary render target; draw to a surface of your own, and StretchRect that",
                );
            } else if is_inside::<IDirect3DBaseTexture9>(&surface) {
                return refuse("it is one level or face of a texture; adopt the texture");
            } else if it.MultiSampleType != D3DMULTISAMPLE_NONE {
                return refuse("it is multisampled; StretchRect it to a plain surface");
            }
            (flat(it, 1), Some(Target::Tex2d))
        }
    };
    let layout = super::format::ALL.iter().find(|known| known.0 == format).map(|known| known.2);
    let shape = match (target, layout) {
        _ if usage & D3DUSAGE_DEPTHSTENCIL as u32 != 0 => {
            return refuse("it is a depth or stencil buffer; render depth to an R32F target");
        }
        _ if usage & SHARED != 0 => {
            return refuse("it is a shared resource; copy it to one that is not");
        }
        _ if pool != D3DPOOL_DEFAULT => {
            return refuse("it is in another pool than D3DPOOL_DEFAULT");
        }
        (None, _) => Shape::Buffer(BufferShape::whole(size[0] as usize)),
        (_, None) => {
            return refuse(&format!(
                "CUDA does not take {}; see gl_cuda::d3d9::format",
                super::format::name(format)
            ));
        }
        (Some(target), Some(layout)) => {
            // SAFETY: the resource is alive.
            let levels = resource
                .cast::<IDirect3DBaseTexture9>()
                .map_or(1, |texture| unsafe { texture.GetLevelCount() });
            Shape::Image(ImageShape::new(target, layout, size.into(), levels)?)
        }
    };
    Ok((shape, format))
}
