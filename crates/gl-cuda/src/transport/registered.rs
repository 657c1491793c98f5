//! The Registered transport. Its hand-over is `Members::map`, which is the same for every API.

use super::OpenGl;
use crate::{
    Error, Result,
    cuda::Resource,
    gl::GlObject,
    shape::Shape,
    side::{CudaSide, Storage},
};
use gl_cuda_sys::CUresult;
use std::sync::Arc;

impl OpenGl {
    pub(super) fn register(
        &self,
        object: GlObject,
        shape: &Shape,
        gather: bool,
        fixed: bool,
    ) -> Result<Arc<CudaSide>> {
        let name = object.name().get();
        let registered = match object {
            GlObject::Buffer(_) => Resource::gl_buffer(&self.cuda, name),
            _ => Resource::gl_image(&self.cuda, name, object.gl_target(), gather),
        };
        let resource = registered.map_err(|error| match error {
            // We have ruled out every cause that GL can be asked about.
            Error::Cuda { code: code @ CUresult::ERROR_INVALID_VALUE, .. } => Error::Unsupported {
                object: object.id(),
                reason: format!(
                    "CUDA refuses to register this {shape} ({code}). It does so for a texture with \
                     a bindless handle; share one that has none"
                ),
            },
            error => error,
        })?;
        Ok(CudaSide::new(*shape, gather, Storage::Registered { resource, fixed }, None))
    }
}
