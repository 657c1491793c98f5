//! Direct3D 9 resources in CUDA, with the same registry, mappings, views and errors as OpenGL's.
//!
//! ```no_run
//! use gl_cuda::d3d9::{self, windows::Win32::Graphics::Direct3D9::*};
//! # fn example(device: &IDirect3DDevice9, buffer: &IDirect3DVertexBuffer9) -> gl_cuda::Result<()> {
//! let interop = d3d9::Interop::new(device)?;
//! let stream = interop.cuda().new_stream()?;
//! let mut vertices = interop.adopt_vertex_buffer::<[f32; 3]>(buffer)?;
//!
//! let mut mapping = interop.map(&stream, &mut vertices)?;
//! mapping.get().slice_mut(..1)?.write(&[[0.0, 1.0, 0.0]])?;
//! mapping.unmap()?;
//! # Ok(()) }
//! ```

mod describe;
mod devices;
pub mod format;
mod handles;

pub use devices::{Frames, adapter_device, devices, direct3d_device};
pub use handles::{Index, IndexBuffer, Surface, Texture, VertexBuffer};
pub use windows;

use crate::{
    Error, Mapping, ObjectId, ObjectInfo, Resources, Result, Target,
    cuda::{Context, Driver, MipmappedArray, OwnedStream, Resource, Source, Stream},
    registry::{Batch, Graphics, Handle, Object, Registry},
    shape::Shape,
    side::{CudaSide, Storage},
};
use cudarc::driver::{CudaContext, CudaStream};
use describe::{describe, failed, identity};
use gl_cuda_sys as sys;
use parking_lot::Mutex;
use std::{collections::BTreeSet, rc::Rc, sync::Arc};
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
pub(crate) struct Claim {
    identity: usize,
    _resource: IDirect3DResource9,
}

impl Drop for Claim {
    fn drop(&mut self) {
        ADOPTED.lock().remove(&self.identity);
    }
}

/// A resource never changes, and no context has to be current, so most of this is nothing.
impl Graphics for Direct3d9 {
    type Native = Claim;
    type Link = ();

    fn enter(&self) -> Result<()> {
        Ok(())
    }

    fn verify(&self, _: &Object<Self>) -> Result<()> {
        Ok(())
    }

    fn to_cuda(&self, _: &mut (), batch: &mut Batch<Self>, stream: Stream) -> Result<()> {
        batch.members.map(stream)
    }

    fn to_graphics(&self, _: &mut (), batch: &mut Batch<Self>, stream: Stream) -> Result<()> {
        batch.members.unmap(stream)
    }

    fn release(&self, object: &Object<Self>) {
        if object.side.borrow().needs_idle_gpu() {
            self.cuda.release(|| self.cuda.synchronize());
        }
    }

    fn settle(&self) {}

    fn label(&self, _: &Object<Self>) -> String {
        String::new()
    }
}

/// Shares the resources of one Direct3D 9 device with CUDA.
///
/// It stays on its thread. Give each thread its own: they all use the one primary context, and
/// the device must have been made with `D3DCREATE_MULTITHREADED`.
pub struct Interop {
    registry: Rc<Registry<Direct3d9>>,
}

impl Interop {
    /// Joins a device to the primary CUDA context of the GPU that it draws on.
    ///
    /// Pass an `IDirect3DDevice9Ex`, the only kind that CUDA promises to take. A plain device is
    /// tried too, and the driver may refuse it here or when a resource is adopted.
    ///
    /// # Errors
    /// If it is no HAL device with hardware vertex processing on a CUDA GPU, or CUDA does not start.
    pub fn new(device: &IDirect3DDevice9) -> Result<Self> {
        Self::from_source(device, Source::Primary)
    }

    /// As [`new`](Self::new), with your cudarc context.
    ///
    /// # Errors
    /// As there, or if the context is on another GPU.
    pub fn with_context(device: &IDirect3DDevice9, context: Arc<CudaContext>) -> Result<Self> {
        Self::from_source(device, Source::Cudarc(context))
    }

    fn from_source(device: &IDirect3DDevice9, source: Source) -> Result<Self> {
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
        let cuda = Context::new(driver, source, &drawing, false)?;
        Ok(Self {
            registry: Registry::new(Direct3d9 { device: device.clone(), cuda: cuda.clone() }, cuda),
        })
    }

    /// The CUDA context, for streams, modules and memory.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.registry.cuda.cudarc()
    }

    /// See [`crate::Interop::map`].
    ///
    /// # Errors
    /// As there.
    pub fn map<R: Resources<Api = Direct3d9>>(
        &self,
        stream: &Arc<CudaStream>,
        resources: R,
    ) -> Result<Mapping<'_, R>> {
        Mapping::new(&self.registry, stream, resources)
    }

    /// Lists every resource.
    pub fn registry(&self) -> Vec<ObjectInfo> {
        self.registry.list()
    }

    fn adopt(
        &self,
        resource: &IDirect3DResource9,
        usage: Usage,
        check: impl FnOnce(ObjectId, &Shape, D3DFORMAT) -> Result<()>,
    ) -> Result<Handle<Direct3d9>> {
        let (_current, cuda, address) =
            (self.registry.enter()?, &self.registry.cuda, identity(resource)?);
        let object = ObjectId::Direct3d9(address);
        // SAFETY: the resource is alive.
        if identity(&unsafe { resource.GetDevice() }.map_err(failed)?)?
            != identity(&self.registry.graphics.device)?
        {
            return Err(Error::Unsupported {
                object,
                reason: "it is of another Direct3D device".into(),
            });
        }
        let (shape, format) = describe(resource, object)?;
        let gather = usage.0 & Usage::GATHER.0 != 0;
        check(object, &shape, format)
            .and_then(|()| MipmappedArray::check_limits(cuda, &shape, gather))?;
        if !ADOPTED.lock().insert(address) {
            return Err(Error::AlreadyAdopted { object });
        }
        let (claim, register) = (
            Claim { identity: address, _resource: resource.clone() },
            devices::functions(&cuda.driver)?.cuGraphicsD3D9RegisterResource,
        );
        // SAFETY: the pointer is valid, and the resource is alive.
        let resource = unsafe {
            Resource::register(cuda, "cuGraphicsD3D9RegisterResource", |out| {
                register(out, resource.as_raw(), usage.0)
            })
        }
        .map_err(|error| devices::suggest_ex(&self.registry.graphics.device, error))?;
        let storage = match &shape {
            Shape::Image(image) if image.target == Target::Cube => Storage::Faces {
                resource,
                array: MipmappedArray::zeroed(cuda, image, false, OwnedStream::new(cuda)?.get())?,
            },
            _ => Storage::Registered { resource, offset: 0, fixed: true },
        };
        Ok(self.registry.insert(object, CudaSide::new(shape, gather, storage, None), claim))
    }
}

impl std::fmt::Debug for Interop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "d3d9::Interop({})", self.registry.cuda.device)
    }
}
