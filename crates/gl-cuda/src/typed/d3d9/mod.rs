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

mod handles;

pub use crate::backend::d3d9::{
    Direct3d9, Frames, Usage, adapter_device, devices, direct3d_device, format,
};
pub use handles::{Index, IndexBuffer, Surface, Texture, VertexBuffer};
pub use windows;

use super::{Mapping, Resources};
use crate::{
    cuda::ContextSource,
    hand_over::Mapper,
    registry::{Handle, Registry},
    types::{ObjectId, ObjectInfo, Result, Shape},
};
use cudarc::driver::{CudaContext, CudaStream};
use std::sync::Arc;
use windows::Win32::Graphics::Direct3D9::*;

/// Shares the resources of one Direct3D 9 device with CUDA.
///
/// It stays on its thread. Give each thread its own: they all use the one primary context, and
/// the device must have been made with `D3DCREATE_MULTITHREADED`.
pub struct Interop {
    mapper: Mapper<Direct3d9>,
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
        Self::from_source(device, ContextSource::Primary)
    }

    /// As [`new`](Self::new), with your cudarc context.
    ///
    /// # Errors
    /// As there, or if the context is on another GPU.
    pub fn with_context(device: &IDirect3DDevice9, context: Arc<CudaContext>) -> Result<Self> {
        Self::from_source(device, ContextSource::Cudarc(context))
    }

    fn from_source(device: &IDirect3DDevice9, source: ContextSource) -> Result<Self> {
        let registry = Registry::new(Direct3d9::new(device, source)?);
        Ok(Self { mapper: Mapper::new(registry) })
    }

    /// The CUDA context, for streams, modules and memory.
    pub fn cuda(&self) -> &Arc<CudaContext> {
        self.mapper.registry.cuda().cudarc()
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
        Mapping::new(&self.mapper, stream.into(), resources)
    }

    /// Lists every resource.
    pub fn registry(&self) -> Vec<ObjectInfo> {
        self.mapper.registry.list()
    }

    fn adopt(
        &self,
        resource: &IDirect3DResource9,
        usage: Usage,
        check: impl FnOnce(ObjectId, &Shape, D3DFORMAT) -> Result<()>,
    ) -> Result<Handle<Direct3d9>> {
        self.mapper.registry.insert(|backend| backend.adopt(resource, usage, check))
    }
}

impl std::fmt::Debug for Interop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "d3d9::Interop({})", self.mapper.registry.cuda().device)
    }
}
