//! The end of a GL object's registration.

use crate::{cuda::Resource, gl::ContextIdentity};

/// A resource whose storage has dropped. It is released on the GL thread, which may be later, so
/// only its own drop can tell whether a GL context is current.
pub(super) struct DepartingResource {
    pub resource: Resource,
    pub gl_context: ContextIdentity,
}

impl Drop for DepartingResource {
    fn drop(&mut self) {
        // With no context current, NVIDIA's driver fails an unmap halfway. A context that is made
        // later then waits for ever after its first hand-over. An unmap works under any
        // context. `is_usable` would be too strict: it is false once the `Interop` has gone.
        if !self.gl_context.has_any_context() {
            self.resource.leave_mapped();
        }
    }
}
