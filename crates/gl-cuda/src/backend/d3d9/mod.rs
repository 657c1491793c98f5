//! The Direct3D 9 back end. Every resource is Registered.

mod describe;
mod devices;
pub mod format;

pub use devices::{Frames, adapter_device, devices, direct3d_device};

use super::{
    Backend, Object,
    d3d9::describe::{describe, failed, identity},
};
use crate::{
    cuda::{Context, ContextSource, Driver, MipmappedArray, OwnedStream, Resource},
    storage::{Memory, Storage},
    types::{Error, ObjectId, Result, Shape, Target},
};
use gl_cuda_sys as sys;
use parking_lot::Mutex;
use std::{collections::BTreeSet, sync::Arc};
use windows::{Win32::Graphics::Direct3D9::*, core::Interface};

/// What kernels do with an image, besides copying it and reading it through texture objects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage(u32);

impl Usage {
    /// Nothing else.
    pub const NONE: Self = Self(0);
    /// They use surface objects.
    pub const SURFACE: Self = Self(sys::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST);
    /// They call `tex2Dgather`.
    pub const GATHER: Self = Self(sys::CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER);
}

impl std::ops::BitOr for Usage {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Marks handles of Direct3D 9 resources, as `Resources::Api`.
pub struct Direct3d9 {
    device: IDirect3DDevice9,
    cuda: Arc<Context>,
}

/// The resources that have a handle on any thread.
static ADOPTED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// A place in `ADOPTED`. Its reference keeps the address from being reused.
pub(crate) struct D3dEntry {
    identity: usize,
    _resource: IDirect3DResource9,
}

impl Drop for D3dEntry {
    fn drop(&mut self) {
        ADOPTED.lock().remove(&self.identity);
    }
}

/// A resource never changes, and no context has to be current, so most of this is nothing.
impl Backend for Direct3d9 {
    type Entry = D3dEntry;

    fn cuda(&self) -> &Arc<Context> {
        &self.cuda
    }

    fn enter(&self) -> Result<()> {
        Ok(())
    }

    fn verify(&self, _: &Object<Self>) -> Result<()> {
        Ok(())
    }

    fn release(&self, _: &Object<Self>) {}

    fn label(&self, _: &Object<Self>) -> String {
        String::new()
    }
}

impl Direct3d9 {
    pub(crate) fn new(device: &IDirect3DDevice9, source: ContextSource) -> Result<Self> {
        let mut made = D3DDEVICE_CREATION_PARAMETERS::default();
        // SAFETY: the pointer is valid.
        unsafe { device.GetCreationParameters(&mut made) }.map_err(failed)?;
        if made.DeviceType != D3DDEVTYPE_HAL
            || made.BehaviorFlags & D3DCREATE_HARDWARE_VERTEXPROCESSING as u32 == 0
        {
            let reason =
                "make it with D3DDEVTYPE_HAL and D3DCREATE_HARDWARE_VERTEXPROCESSING".into();
            return Err(Error::UnsupportedDirect3d { reason });
        }
        let driver = Driver::start()?;
        let drawing = devices::list(&driver, device, Frames::All)?;
        let cuda = Context::new(driver, source, &drawing, Arc::default())?;
        Ok(Self { device: device.clone(), cuda })
    }

    /// `expect` checks the resource against what its handle's type says.
    pub(crate) fn adopt(
        &self,
        resource: &IDirect3DResource9,
        usage: Usage,
        expect: impl FnOnce(ObjectId, &Shape, D3DFORMAT) -> Result<()>,
    ) -> Result<Object<Self>> {
        let cuda = &self.cuda;
        let address = identity(resource)?;
        let object = ObjectId::Direct3d9(address);
        // SAFETY: the resource is alive.
        let its_device = unsafe { resource.GetDevice() }.map_err(failed)?;
        if identity(&its_device)? != identity(&self.device)? {
            return Err(Error::Unsupported {
                object,
                reason: "it is of another Direct3D device".into(),
            });
        }
        let (shape, format) = describe(resource, object)?;
        let gather = usage.0 & Usage::GATHER.0 != 0;
        expect(object, &shape, format)?;
        MipmappedArray::check_limits(cuda, &shape, gather)?;
        if !ADOPTED.lock().insert(address) {
            return Err(Error::AlreadyAdopted { object });
        }
        let entry = D3dEntry { identity: address, _resource: resource.clone() };
        let register = devices::functions(&cuda.driver)?.cuGraphicsD3D9RegisterResource;
        // SAFETY: the pointer is valid, and the resource is alive.
        let registered = unsafe {
            Resource::register(cuda, "cuGraphicsD3D9RegisterResource", |out| {
                register(out, resource.as_raw(), usage.0)
            })
        };
        let resource = registered.map_err(|error| devices::suggest_ex(&self.device, error))?;
        let memory = match &shape {
            Shape::Image(image) if image.target == Target::Cube => {
                let stream = OwnedStream::new(cuda)?;
                Memory::Faces(MipmappedArray::zeroed(cuda, image, false, stream.get())?)
            }
            _ => Memory::Mapped { offset: 0, is_fixed: true },
        };
        Ok(Object::new(object, Storage::registered(shape, gather, memory, resource, None), entry))
    }
}
