//! A fake of what the Shared transport stands on: Vulkan's exports, and GL's and CUDA's imports.
//!
//! GL keeps storage of its own. A GL signal copies the objects that it names to the "shared"
//! memory, and a GL wait copies them back, so a missing semaphore or barrier shows as stale data.
//! NVIDIA's GL can go on reading its own copy on the host after a wait. Here it always does, until
//! the object is used in one of the ways that make the real driver discard that copy.

mod cuda;
mod gl_extensions;
mod vulkan;

use crate::{
    gl::Object,
    memory::Bytes,
    state::{Handle, Outcome, Table},
    stream::{Mark, Stream},
};
use gl_cuda_sys::CUresult;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{Read, Seek, Write},
    rc::Rc,
    time::Instant,
};

#[cfg(unix)]
use std::os::fd::RawFd as OsHandle;
#[cfg(windows)]
use std::os::windows::io::RawHandle as OsHandle;

#[derive(Default)]
struct Semaphore {
    /// A signal with no wait yet, and its place in a stream if it is CUDA's.
    signal: Option<Option<Mark>>,
    /// How many of GL's waits are for a signal that a faulted or reset context will never give.
    blocked_waits: usize,
    /// When each of GL's other waits ends, for those that follow a kernel that is still running.
    running_waits: Vec<Instant>,
    /// Vulkan signalled it while no wait was blocked. Such signals do not add up.
    has_spare_signal: bool,
}

impl Semaphore {
    fn block_gl(&mut self) {
        if !std::mem::take(&mut self.has_spare_signal) {
            self.blocked_waits += 1;
        }
    }

    fn forget_ended_waits(&mut self) {
        self.running_waits.retain(|&end| end > Instant::now());
    }

    /// A signal frees one wait.
    fn signal_from_vulkan(&mut self) {
        match self.blocked_waits {
            0 => self.has_spare_signal = true,
            _ => self.blocked_waits -= 1,
        }
    }
}

#[derive(Clone)]
enum Payload {
    Memory(Rc<Bytes>),
    Semaphore(Rc<RefCell<Semaphore>>),
}

#[derive(Default)]
pub struct State {
    /// Vulkan's memory and semaphores, and each import of one.
    payloads: Table<Payload>,
    /// Vulkan's other objects, each with the size that it needs.
    plain: Table<u64>,
    /// Where GL's objects lie, by context and name.
    placements: BTreeMap<(usize, Object), (std::rc::Weak<Bytes>, usize)>,
    /// The objects whose copy from the shared memory a wait has left undone.
    stale: BTreeSet<(usize, Object)>,
    /// By memory object: where the last object that was placed in it starts.
    last_offsets: BTreeMap<Handle, u64>,
    /// The memory objects that GL was told are dedicated.
    dedicated: BTreeSet<Handle>,
    /// The context of each of GL's memory objects and semaphores.
    gl_owners: BTreeMap<Handle, Option<usize>>,
    /// The payloads that are CUDA's imports.
    cuda_imports: BTreeSet<Handle>,
    /// Calls of the GL functions that the simulator stands in for.
    pub gl_calls: usize,
    pub signals: usize,
    /// Signals that got no wait, and waits that had no signal.
    pub unpaired: usize,
    abandoned_gl: bool,
}

impl State {
    pub fn live_objects(&self) -> usize {
        self.payloads.0.len() + self.plain.0.len()
    }

    pub fn gl_is_blocked(&self) -> bool {
        let blocks = |it: &Payload| matches!(it, Payload::Semaphore(semaphore) if semaphore.borrow().blocked_waits > 0);
        self.abandoned_gl || self.payloads.0.values().any(blocks)
    }

    /// CUDA's imports go stale, and the signals that its `streams` have not reached never come.
    pub fn reset_cuda(&mut self, streams: &Table<Stream>) {
        for import in std::mem::take(&mut self.cuda_imports) {
            if let Ok(semaphore) = self.semaphore(import) {
                let mut semaphore = semaphore.borrow_mut();
                semaphore.forget_ended_waits();
                semaphore.blocked_waits += std::mem::take(&mut semaphore.running_waits).len();
                if let Some(Some((stream, position))) = semaphore.signal
                    && streams.0.get(&stream).is_none_or(|it| it.has_run_to(position))
                {
                    semaphore.signal = Some(None);
                }
            }
            self.payloads.make_stale(import);
        }
    }

    /// Releases what GL would have with each context but the current one.
    pub fn end_other_gl_contexts(&mut self) {
        let current = crate::gl::current_context();
        let dead: Vec<_> =
            self.gl_owners.iter().filter(|it| *it.1 != current).map(|it| *it.0).collect();
        dead.into_iter().for_each(|handle| self.release(handle).expect("a live GL object"));
    }

    /// A real file that holds the object's handle, so that leaks and double closes are real too.
    fn export(&self, object: Handle) -> std::io::Result<OsHandle> {
        let mut file = tempfile::tempfile()?;
        file.write_all(&object.to_ne_bytes())?;
        #[cfg(unix)]
        return Ok(std::os::fd::IntoRawFd::into_raw_fd(file));
        #[cfg(windows)]
        return Ok(std::os::windows::io::IntoRawHandle::into_raw_handle(file));
    }

    /// Consumes a file descriptor, and only borrows an NT handle.
    ///
    /// # Safety
    /// The handle is open, and came from `export`.
    unsafe fn import(&mut self, handle: OsHandle) -> Outcome<Payload> {
        // SAFETY: the caller's promise.
        #[cfg(unix)]
        let file: File = unsafe { std::os::fd::FromRawFd::from_raw_fd(handle) };
        // SAFETY: the caller's promise.
        #[cfg(windows)]
        let file = std::mem::ManuallyDrop::<File>::new(unsafe {
            std::os::windows::io::FromRawHandle::from_raw_handle(handle)
        });
        let (mut file, mut object): (&File, _) = (&file, [0; size_of::<Handle>()]);
        file.rewind()
            .and_then(|()| file.read_exact(&mut object))
            .or(Err(CUresult::ERROR_INVALID_HANDLE))?;
        self.payloads.get(Handle::from_ne_bytes(object)).cloned()
    }

    fn memory(&mut self, handle: Handle) -> Outcome<Rc<Bytes>> {
        let Payload::Memory(bytes) = self.payloads.get(handle)? else {
            return Err(CUresult::ERROR_INVALID_HANDLE);
        };
        Ok(bytes.clone())
    }

    fn semaphore(&mut self, handle: Handle) -> Outcome<Rc<RefCell<Semaphore>>> {
        let Payload::Semaphore(it) = self.payloads.get(handle)? else {
            return Err(CUresult::ERROR_INVALID_HANDLE);
        };
        Ok(it.clone())
    }

    fn signal(&mut self, handle: Handle, mark: Option<Mark>) -> Outcome {
        self.signals += 1;
        self.unpaired +=
            usize::from(self.semaphore(handle)?.borrow_mut().signal.replace(mark).is_some());
        Ok(())
    }

    fn wait(&mut self, handle: Handle) -> Outcome<Option<Mark>> {
        let signal = self.semaphore(handle)?.borrow_mut().signal.take();
        self.unpaired += usize::from(signal.is_none());
        Ok(signal.flatten())
    }

    fn release(&mut self, handle: Handle) -> Outcome {
        self.gl_owners.remove(&handle);
        self.cuda_imports.remove(&handle);
        self.last_offsets.remove(&handle);
        self.dedicated.remove(&handle);
        if let Payload::Semaphore(semaphore) = self.payloads.remove(handle)?
            && let Some(last) = Rc::into_inner(semaphore).map(RefCell::into_inner)
        {
            self.unpaired += usize::from(last.signal.is_some());
            self.abandoned_gl |= last.blocked_waits > 0;
        }
        Ok(())
    }
}
