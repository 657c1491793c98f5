//! WGL and Direct3D 9. Only what Direct3D lets us lock carries data: buffers, dynamic textures, and
//! offscreen plain surfaces.

use crate::{
    array::Layout,
    gl::{ImageInfo, Info},
    graphics::Source,
    memory::Bytes,
    state::{Handle, Outcome, Sim, ensure},
};
use cudarc::driver::sys::{CUDA_ARRAY3D_CUBEMAP, CUDA_ARRAY3D_DESCRIPTOR, CUarray_format::*};
use gl_cuda_sys::CUresult;
use std::{
    ffi::{CStr, c_char, c_void},
    ptr::{null, null_mut},
};
use windows::{Win32::Graphics::Direct3D9::*, core::Interface};

/// Registration holds a reference, as the real driver's does.
struct Resource(IDirect3DResource9, Info);

fn image(
    format: D3DFORMAT,
    [Width, Height, Depth]: [usize; 3],
    Flags: u32,
    levels: u32,
) -> Option<Info> {
    let (Format, NumChannels) = match format {
        D3DFMT_L8 | D3DFMT_A8 => (CU_AD_FORMAT_UNSIGNED_INT8, 1),
        D3DFMT_A8L8 => (CU_AD_FORMAT_UNSIGNED_INT8, 2),
        D3DFMT_A8R8G8B8 | D3DFMT_X8R8G8B8 | D3DFMT_A8B8G8R8 => (CU_AD_FORMAT_UNSIGNED_INT8, 4),
        D3DFMT_L16 => (CU_AD_FORMAT_UNSIGNED_INT16, 1),
        D3DFMT_G16R16 => (CU_AD_FORMAT_UNSIGNED_INT16, 2),
        D3DFMT_A16B16G16R16 => (CU_AD_FORMAT_UNSIGNED_INT16, 4),
        D3DFMT_Q8W8V8U8 => (CU_AD_FORMAT_SIGNED_INT8, 4),
        D3DFMT_V16U16 => (CU_AD_FORMAT_SIGNED_INT16, 2),
        D3DFORMAT(half @ 111..=113) => (CU_AD_FORMAT_HALF, 1 << (half - 111)),
        D3DFORMAT(float @ 114..=116) => (CU_AD_FORMAT_FLOAT, 1 << (float - 114)),
        _ => return None,
    };
    let descriptor = CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags };
    Some(Info::Image(ImageInfo::of(Layout { descriptor, levels: levels as usize })))
}

fn describe(resource: &IDirect3DResource9) -> Option<Info> {
    let mut flat = D3DSURFACE_DESC::default();
    let mut volume = D3DVOLUME_DESC::default();
    // SAFETY: the resource is alive, and the answers go to locals. Both buffers' descriptions begin alike.
    unsafe {
        let levels = resource.cast::<IDirect3DBaseTexture9>().map_or(1, |it| it.GetLevelCount());
        let mut buffer = D3DVERTEXBUFFER_DESC::default();
        match resource.GetType() {
            D3DRTYPE_VERTEXBUFFER => {
                resource.cast::<IDirect3DVertexBuffer9>().ok()?.GetDesc(&mut buffer)
            }
            D3DRTYPE_INDEXBUFFER => {
                resource.cast::<IDirect3DIndexBuffer9>().ok()?.GetDesc((&raw mut buffer).cast())
            }
            D3DRTYPE_SURFACE => resource.cast::<IDirect3DSurface9>().ok()?.GetDesc(&mut flat),
            D3DRTYPE_TEXTURE => {
                resource.cast::<IDirect3DTexture9>().ok()?.GetLevelDesc(0, &mut flat)
            }
            D3DRTYPE_CUBETEXTURE => {
                resource.cast::<IDirect3DCubeTexture9>().ok()?.GetLevelDesc(0, &mut flat)
            }
            _ => resource.cast::<IDirect3DVolumeTexture9>().ok()?.GetLevelDesc(0, &mut volume),
        }
        .ok()?;
        let sides = |depth| [flat.Width as usize, flat.Height as usize, depth];
        match resource.GetType() {
            D3DRTYPE_VERTEXBUFFER | D3DRTYPE_INDEXBUFFER => {
                Some(Info::Buffer(buffer.Size as usize))
            }
            D3DRTYPE_VOLUMETEXTURE => image(
                volume.Format,
                [volume.Width, volume.Height, volume.Depth].map(|it| it as usize),
                0,
                levels,
            ),
            D3DRTYPE_CUBETEXTURE => image(flat.Format, sides(6), CUDA_ARRAY3D_CUBEMAP, levels),
            _ => image(flat.Format, sides(0), 0, levels),
        }
    }
}

impl Resource {
    /// Lends `work` the first byte of a layer of a level, and its pitch.
    ///
    /// # Safety
    /// The resource has that layer and level.
    unsafe fn lock(
        &self,
        level: u32,
        layer: usize,
        work: impl FnOnce(*mut u8, usize),
    ) -> windows::core::Result<()> {
        let resource = &self.0;
        let mut rect = D3DLOCKED_RECT::default();
        let mut start = null_mut();
        macro_rules! locked {
            ($type:ty, $lock:ident($($to_lock:expr),*), $unlock:ident($($to_unlock:expr),*), $place:expr) => {{
                let typed = resource.cast::<$type>()?;
                typed.$lock($($to_lock),*)?;
                let (start, pitch): (*mut c_void, i32) = $place;
                work(start.cast(), pitch as usize);
                typed.$unlock($($to_unlock),*)
            }};
        }
        let face = D3DCUBEMAP_FACES(layer as i32);
        let mut cube = D3DLOCKED_BOX::default();
        // SAFETY: the caller's promise; the answers go to locals.
        unsafe {
            match resource.GetType() {
                D3DRTYPE_VERTEXBUFFER => {
                    locked!(IDirect3DVertexBuffer9, Lock(0, 0, &mut start, 0), Unlock(), (start, 0))
                }
                D3DRTYPE_INDEXBUFFER => {
                    locked!(IDirect3DIndexBuffer9, Lock(0, 0, &mut start, 0), Unlock(), (start, 0))
                }
                D3DRTYPE_SURFACE => locked!(
                    IDirect3DSurface9,
                    LockRect(&mut rect, null(), 0),
                    UnlockRect(),
                    (rect.pBits, rect.Pitch)
                ),
                D3DRTYPE_TEXTURE => locked!(
                    IDirect3DTexture9,
                    LockRect(level, &mut rect, null(), 0),
                    UnlockRect(level),
                    (rect.pBits, rect.Pitch)
                ),
                D3DRTYPE_CUBETEXTURE => locked!(
                    IDirect3DCubeTexture9,
                    LockRect(face, level, &mut rect, null(), 0),
                    UnlockRect(face, level),
                    (rect.pBits, rect.Pitch)
                ),
                _ => locked!(
                    IDirect3DVolumeTexture9,
                    LockBox(level, &mut cube, null(), 0),
                    UnlockBox(level),
                    (cube.pBits.add(layer * cube.SlicePitch as usize), cube.RowPitch)
                ),
            }
        }
    }
}

impl Source for Resource {
    fn check(&self) -> Outcome {
        Ok(())
    }

    fn transfer(&self, memory: &Bytes, from_graphics: bool) {
        let planes = match self.1 {
            Info::Buffer(bytes) => vec![[bytes, 1, 1]],
            Info::Image(ImageInfo { layout, .. }) => (0..layout.levels)
                .map(|level| layout.size(level))
                .map(|[width, rows, layers]| [width * layout.texel_bytes(), rows, layers])
                .collect(),
        };
        let mut ours = memory.start;
        for (level, [bytes, rows, layers]) in (0..).zip(planes) {
            for layer in 0..layers {
                // SAFETY: both sides were sized from the same description.
                unsafe {
                    let _ = self.lock(level, layer, |theirs, pitch| {
                        (0..rows).for_each(|row| {
                            let (ours, theirs) = (ours.add(row * bytes), theirs.add(row * pitch));
                            if from_graphics {
                                ours.copy_from(theirs, bytes)
                            } else {
                                ours.copy_to(theirs, bytes)
                            }
                        })
                    });
                    ours = ours.add(rows * bytes);
                }
            }
        }
    }
}

impl Sim {
    fn drawing_device(&self) -> Outcome<i32> {
        ensure(self.settings.gl_device >= 0, CUresult::ERROR_NO_DEVICE)
            .map(|()| self.settings.gl_device)
    }

    /// NVIDIA does not say which code a refusal has, so the library must not count on this one.
    fn accept_direct3d(&self, device: &IDirect3DDevice9) -> Outcome {
        let is_ex = device.cast::<IDirect3DDevice9Ex>().is_ok();
        ensure(is_ex || !self.settings.refuse_plain_direct3d, CUresult::ERROR_UNKNOWN)
    }

    /// A user's driver failed from the 17th such context on.
    fn create_direct3d_context(&mut self, device: i32, direct3d: usize) -> Outcome<Handle> {
        ensure(
            self.contexts.0.values().filter(|it| it.direct3d != 0).count() < 16,
            CUresult::ERROR_UNKNOWN,
        )?;
        let context = self.create_context(device)?;
        self.contexts.get(context).map(|it| it.direct3d = direct3d).map(|()| context)
    }
}

driver! { sim;
    // A test's GPU handles count from 1.
    Nothing fn cuWGLGetDevice(device: *mut i32, gpu: usize) {
        ensure((1..=sim.settings.devices as usize).contains(&gpu), CUresult::ERROR_INVALID_VALUE).map(|()| *device = gpu as i32 - 1)
    }
    Nothing fn cuD3D9GetDevice(device: *mut i32, adapter: *const c_char) {
        ensure(CStr::from_ptr(adapter).to_bytes().starts_with(br"\\.\DISPLAY"), CUresult::ERROR_INVALID_VALUE)?;
        sim.drawing_device().map(|found| *device = found)
    }
    Nothing fn cuD3D9GetDevices(count: *mut u32, devices: *mut i32, capacity: u32, direct3d: *mut c_void, list: u32) {
        sim.accept_direct3d(IDirect3DDevice9::from_raw_borrowed(&direct3d).ok_or(CUresult::ERROR_INVALID_VALUE)?)?;
        ensure((1..=3).contains(&list), CUresult::ERROR_INVALID_VALUE)?;
        sim.drawing_device().map(|_| sim.list_drawing_device(count, devices, capacity))
    }
    Nothing fn cuD3D9CtxCreate_v2(context: *mut Handle, device: *mut i32, _flags: u32, direct3d: usize) {
        *device = sim.drawing_device()?;
        sim.create_direct3d_context(*device, direct3d).map(|made| *context = made)
    }
    Nothing fn cuD3D9CtxCreateOnDevice(context: *mut Handle, _flags: u32, direct3d: usize, device: i32) {
        sim.create_direct3d_context(device, direct3d).map(|made| *context = made)
    }
    Context fn cuD3D9GetDirect3DDevice(out: *mut usize) {
        *out = sim.context()?.direct3d;
        ensure(*out != 0, CUresult::ERROR_INVALID_GRAPHICS_CONTEXT)
    }
    Context fn cuGraphicsD3D9RegisterResource(out: *mut Handle, raw: *mut c_void, flags: u32) {
        let resource = IDirect3DResource9::from_raw_borrowed(&raw).ok_or(CUresult::ERROR_INVALID_HANDLE)?;
        sim.accept_direct3d(&resource.GetDevice().or(Err(CUresult::ERROR_INVALID_HANDLE))?)?;
        let info = describe(resource).filter(|_| flags & 3 == 0).ok_or(CUresult::ERROR_INVALID_VALUE)?;
        sim.add_resource(Box::new(Resource(resource.clone(), info)), info, flags).map(|handle| *out = handle)
    }
}

/// Windows cannot give one module two names, so the copy that is staged as Vulkan passes its
/// look-ups on to the one that is staged as CUDA. This is that one's function, if we are the copy.
pub fn original(
    own: *const c_void,
) -> Option<unsafe extern "system" fn(Handle, *const c_char) -> *const c_void> {
    let library = libloading::os::windows::Library::open_already_loaded("nvcuda.dll").ok()?;
    // SAFETY: it is this very function, in a module that is never unloaded.
    let found: unsafe extern "system" fn(Handle, *const c_char) -> *const c_void =
        *unsafe { library.get("vkGetInstanceProcAddr") }.ok()?;
    (found as *const c_void != own).then_some(found)
}
