//! The handle through which Vulkan's memory and semaphores reach GL and CUDA.

#[cfg(unix)]
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd as Owned, RawFd as Platform};
#[cfg(windows)]
use std::os::windows::io::{AsRawHandle, OwnedHandle as Owned, RawHandle as Platform};

use super::Result;

pub(crate) type RawOsHandle = Platform;

/// An opaque file descriptor, or an NT handle on Windows.
pub(crate) struct OsHandle(pub Owned);

impl OsHandle {
    /// A successful import consumes a file descriptor. An NT handle always stays ours to close.
    pub fn import<E>(self, import: impl FnOnce(RawOsHandle) -> Result<(), E>) -> Result<(), E> {
        cfg_select! {
            unix => {
                import(self.0.as_raw_fd())?;
                // The importer owns the descriptor now, so we must not close it.
                _ = self.0.into_raw_fd();
            }
            windows => {
                import(self.0.as_raw_handle())?;
            }
        }
        Ok(())
    }
}
