//! `EXT_memory_object` and `EXT_semaphore`: GL's side of the Shared transport.

use super::{
    Gl, GlObject, Owned,
    functions::{Imports, Loader, Sharing},
    object::{Garbage, signed},
};
use crate::types::{
    Deadline, GlName, ImageShape, OsHandle, RESCUE_TIME, Result, Shape, log_failure,
};
use glow::HasContext;
use std::{rc::Rc, time::Duration};

const TEXTURE_TILING: u32 = 0x9580;
const DEDICATED_MEMORY_OBJECT: u32 = 0x9581;
const OPTIMAL_TILING: i32 = 0x9584;
const LAYOUT_GENERAL: u32 = 0x958D;
const DEVICE_UUID: u32 = 0x9597;
const DRIVER_UUID: u32 = 0x9598;

/// `HANDLE_TYPE_OPAQUE_WIN32_EXT` or `HANDLE_TYPE_OPAQUE_FD_EXT`.
const HANDLE_TYPE: u32 = if cfg!(windows) { 0x9587 } else { 0x9586 };
const IMPORT_FUNCTION_SUFFIX: &str = if cfg!(windows) { "Win32HandleEXT" } else { "FdEXT" };
const EXTENSION_SUFFIX: &str = if cfg!(windows) { "_win32" } else { "_fd" };

pub(crate) struct External {
    sharing: Sharing,
    imports: Imports,
}

/// The objects whose memory a signal or a wait makes visible.
#[derive(Default)]
pub(crate) struct Barriers {
    buffers: Vec<u32>,
    textures: Vec<u32>,
    layouts: Vec<u32>,
    /// Those of the buffers and of the textures that CUDA may write.
    written_buffers: Vec<GlName>,
    written_textures: Vec<(GlObject, ImageShape)>,
}

impl Barriers {
    pub fn clear(&mut self) {
        self.buffers.clear();
        self.textures.clear();
        self.layouts.clear();
        self.written_buffers.clear();
        self.written_textures.clear();
    }

    /// Adds an object that GL never reads on the CPU, or that CUDA does not write.
    pub fn add(&mut self, object: GlObject) {
        if let GlObject::Buffer(name) = object {
            self.buffers.push(name.get());
        } else {
            self.textures.push(object.name().get());
            self.layouts.push(LAYOUT_GENERAL);
        }
    }

    /// Adds an object whose copy on the host a wait must discard.
    pub fn add_written(&mut self, object: GlObject, shape: &Shape) {
        self.add(object);
        match shape {
            Shape::Buffer(_) => self.written_buffers.push(object.name()),
            Shape::Image(image) => self.written_textures.push((object, *image)),
        }
    }

    /// # Safety
    /// `call` is `glSignalSemaphoreEXT` or `glWaitSemaphoreEXT` of the current context.
    unsafe fn pass_to(
        &self,
        call: unsafe extern "system" fn(u32, u32, *const u32, u32, *const u32, *const u32),
        semaphore: u32,
    ) {
        let (buffers, textures) = (&self.buffers, &self.textures);
        // SAFETY: the caller's promise; the counts are the lists', with a layout for each texture.
        unsafe {
            call(
                semaphore,
                buffers.len() as u32,
                buffers.as_ptr(),
                textures.len() as u32,
                textures.as_ptr(),
                self.layouts.as_ptr(),
            )
        }
    }
}

impl External {
    /// # Safety
    /// `loader` returns null, or the named function of the context behind `gl`.
    pub(super) unsafe fn load(gl: &glow::Context, loader: Loader) -> Result<Self, String> {
        let needed = ["GL_EXT_memory_object", "GL_EXT_semaphore"]
            .map(|name| name.to_owned() + EXTENSION_SUFFIX);
        if let Some(missing) = needed.iter().find(|&name| !gl.supported_extensions().contains(name))
        {
            return Err(format!("this GL lacks {missing}; NVIDIA's own driver has it"));
        }
        // SAFETY: the caller's promise.
        let tables = unsafe {
            Sharing::load(loader, "EXT").zip(Imports::load(loader, IMPORT_FUNCTION_SUFFIX))
        };
        let (sharing, imports) = tables.ok_or("the GL loader lacks the EXT_semaphore functions")?;
        Ok(Self { sharing, imports })
    }

    /// The UUIDs of the device and of the driver.
    pub fn uuids(&self) -> ([u8; 16], [u8; 16]) {
        let (mut device, mut driver) = ([0; 16], [0; 16]);
        // SAFETY: the context is current, and a UUID has 16 bytes.
        unsafe {
            (self.sharing.GetUnsignedBytei_v)(DEVICE_UUID, 0, device.as_mut_ptr());
            (self.sharing.GetUnsignedBytev)(DRIVER_UUID, driver.as_mut_ptr());
        }
        (device, driver)
    }

    pub(super) fn delete_memory(&self, name: u32) {
        // SAFETY: the context is current, and the list has one name.
        unsafe { (self.sharing.DeleteMemoryObjects)(1, &name) }
    }

    pub(super) fn delete_semaphore(&self, name: u32) {
        // SAFETY: the context is current, and the list has one name.
        unsafe { (self.sharing.DeleteSemaphores)(1, &name) }
    }
}

impl Gl {
    fn external(&self) -> Result<&External> {
        self.external.as_ref().map_err(|reason| self.lacks(format!("share memory: {reason}")))
    }

    pub fn import_memory(
        self: &Rc<Self>,
        handle: OsHandle,
        size: u64,
        dedicated: bool,
    ) -> Result<Owned<u32>> {
        let External { sharing, imports } = self.external()?;
        let mut name = 0;
        // SAFETY: the context is current, the pointers are valid, and the handle is open.
        unsafe {
            (sharing.CreateMemoryObjects)(1, &mut name);
            let memory = Owned::new(self, name, Garbage::Memory(name));
            (sharing.MemoryObjectParameteriv)(name, DEDICATED_MEMORY_OBJECT, &i32::from(dedicated));
            handle.import(|raw| {
                self.checked("glImportMemoryEXT", || {
                    (imports.ImportMemory)(name, size, HANDLE_TYPE, raw);
                    Ok(())
                })
            })?;
            Ok(memory)
        }
    }

    pub fn import_semaphore(self: &Rc<Self>, handle: OsHandle) -> Result<Owned<u32>> {
        let _users_error = self.keep_users_error();
        let External { sharing, imports } = self.external()?;
        let mut name = 0;
        // SAFETY: the context is current, the pointer is valid, and the handle is open.
        unsafe {
            (sharing.GenSemaphores)(1, &mut name);
            let semaphore = Owned::new(self, name, Garbage::Semaphore(name));
            handle.import(|raw| {
                self.checked("glImportSemaphoreEXT", || {
                    (imports.ImportSemaphore)(name, HANDLE_TYPE, raw);
                    Ok(())
                })
            })?;
            Ok(semaphore)
        }
    }

    /// Gives a new object its storage in imported memory.
    pub fn place(&self, object: GlObject, shape: &Shape, memory: u32, offset: u64) -> Result<()> {
        let sharing = &self.external()?.sharing;
        let _bound = self.bind_object(object);
        let target = object.gl_target();
        // SAFETY: the context is current.
        unsafe {
            let Shape::Image(image) = shape else {
                (sharing.BufferStorageMem)(target, shape.bytes() as isize, memory, offset);
                return Ok(());
            };
            let format = image.format.row().gl;
            let levels = image.level_count as i32;
            let [width, height, depth] = signed(image.size);
            self.glow.tex_parameter_i32(target, TEXTURE_TILING, OPTIMAL_TILING);
            if image.target.has_depth() {
                (sharing.TexStorageMem3D)(
                    target, levels, format, width, height, depth, memory, offset,
                );
            } else {
                (sharing.TexStorageMem2D)(target, levels, format, width, height, memory, offset);
            }
        }
        Ok(())
    }

    /// GL must have submitted the signal before CUDA queues its wait. `EXT_semaphore` sees to that,
    /// since it has each signal flush.
    pub fn signal(&self, semaphore: u32, barriers: &Barriers) {
        if let Ok(external) = &self.external {
            // SAFETY: the context is current.
            unsafe { barriers.pass_to(external.sharing.SignalSemaphore, semaphore) }
        }
    }

    /// Returns once GL is past its waits for CUDA, or has had every chance to be.
    ///
    /// Deleting an object that such a wait names blocks inside the driver, and keeps Vulkan out
    /// too. After a fault the watchdog could then not free GL, for 15 s.
    pub fn outlast_waits(self: &Rc<Self>) -> Result<()> {
        if self.may_be_waiting.take() {
            let fence = self.fence()?;
            if fence.wait(Deadline::NEVER).is_err() && self.identity.life.check_gl().is_ok() {
                Deadline::after(Some(RESCUE_TIME)).poll(|| Ok(fence.passed(Duration::ZERO)))?;
            }
        }
        Ok(())
    }

    pub fn wait(&self, semaphore: u32, barriers: &Barriers) {
        self.may_be_waiting.set(true);
        if let Ok(external) = &self.external {
            // SAFETY: the context is current.
            unsafe { barriers.pass_to(external.sharing.WaitSemaphore, semaphore) }
        }
        // The wait does not discard the copies that NVIDIA's driver keeps on the host.
        let buffers = self.discard_buffer_copies(&barriers.written_buffers);
        let textures = self.discard_texture_copies(&barriers.written_textures);
        log_failure("showing GL what CUDA wrote", buffers.and(textures));
    }
}
