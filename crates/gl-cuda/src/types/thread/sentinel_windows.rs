//! Notices the end of a thread on Windows.

use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};

/// The thread's handle, which is signalled when it ends. Without one, it never seems to end.
pub(super) struct Sentinel(Option<OwnedHandle>);

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetCurrentThread() -> BorrowedHandle<'static>;
    safe fn WaitForSingleObject(handle: BorrowedHandle, milliseconds: u32) -> u32;
}

impl Sentinel {
    pub fn new() -> Self {
        Self(GetCurrentThread().try_clone_to_owned().ok())
    }

    pub fn has_ended(&self) -> bool {
        const WAIT_OBJECT_0: u32 = 0;
        self.0.as_ref().is_some_and(|it| WaitForSingleObject(it.as_handle(), 0) == WAIT_OBJECT_0)
    }
}
