//! `EXT_memory_object` and `EXT_semaphore`. A test puts `glCudaSimGlFunction` in front of its GL
//! loader; without that, GL lacks them and the library falls back to Registered.

use super::{OsHandle, Payload};
use crate::{
    context::uuid,
    gl::{Gl, Info, Object, TARGETS, current_context},
    state::{Handle, SIM, Sim},
};
use std::{
    ffi::{CStr, c_char, c_void},
    rc::Rc,
};

const EXTENSIONS: [&CStr; 2] = if cfg!(windows) {
    [c"GL_EXT_memory_object_win32", c"GL_EXT_semaphore_win32"]
} else {
    [c"GL_EXT_memory_object_fd", c"GL_EXT_semaphore_fd"]
};
const TEXTURE_TILING: u32 = 0x9580;
pub const DRIVER_UUID: [u8; 16] = [0xD0; 16];

/// Defines each function, and the look-up by name. The bodies trust their caller as GL does.
macro_rules! functions {
    ($sim:ident, $gl:ident; $($($name:literal)|+ => fn $function:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        $(unsafe extern "system" fn $function($($argument: $type),*) $(-> $result)? {
            let ($sim, $gl) = (&mut *SIM.lock(), Gl::current().expect("a desktop GL context is current"));
            let _ = (&$sim, &$gl);
            // SAFETY: see the macro.
            #[allow(unused_unsafe)]
            unsafe { $body }
        })*

        /// Our function of this name, or null.
        ///
        /// # Safety
        /// `name` is a C string.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn glCudaSimGlFunction(name: *const c_char) -> *const c_void {
            // SAFETY: the caller's promise.
            match unsafe { CStr::from_ptr(name) }.to_str() {
                _ if Gl::current().is_none() => std::ptr::null(),
                $(Ok($($name)|+) => $function as *const c_void,)*
                _ => std::ptr::null(),
            }
        }
    };
}

impl Sim {
    fn place(&mut self, object: Object, memory: u32, offset: u64) {
        let memory = self.shared.memory(memory as Handle).expect("an imported memory object");
        self.shared.placements.retain(|_, placement| placement.0.strong_count() > 0);
        let key = (current_context().unwrap_or_default(), object);
        self.shared.placements.insert(key, (Rc::downgrade(&memory), offset as usize));
    }

    /// # Safety
    /// The lists have these lengths.
    unsafe fn barrier(
        &mut self,
        gl: &Gl,
        buffers: (u32, *const u32),
        textures: (u32, *const u32),
        from_gl: bool,
    ) {
        let list = |(count, names): (u32, *const u32)| {
            // SAFETY: the caller's promise.
            (0..count as usize).map(move |index| unsafe { *names.add(index) })
        };
        for object in list(buffers).map(Object::Buffer).chain(list(textures).map(Object::Texture)) {
            let (memory, offset) =
                &self.shared.placements[&(current_context().unwrap_or_default(), object)];
            let (memory, info) =
                memory.upgrade().zip(gl.describe(object)).expect("a live shared object");
            assert!(offset + info.bytes() <= memory.len());
            // SAFETY: the object was just described, and fits.
            unsafe {
                let start = memory.start.add(*offset);
                gl.transfer(object, &info, start, from_gl);
                // The real driver lays these formats out differently for GL and for CUDA.
                if from_gl
                    && matches!(info, Info::Image(image) if [glow::DEPTH_COMPONENT16, glow::STENCIL_INDEX8].contains(&image.internal))
                {
                    std::slice::from_raw_parts_mut(start, info.bytes()).reverse();
                }
            }
        }
    }
}

fn bound_texture(gl: &Gl, target: u32) -> Object {
    let binding =
        TARGETS.iter().find(|known| known.0 == target).expect("a target that CUDA takes").1;
    Object::Texture(gl.integer(binding) as u32)
}

functions! { sim, gl;
    "glGetIntegerv" => fn get_integer(name: u32, value: *mut i32) {
        (gl.GetIntegerv)(name, value);
        if name == glow::NUM_EXTENSIONS {
            *value += EXTENSIONS.len() as i32;
        }
    }
    "glGetStringi" => fn get_string(name: u32, index: u32) -> *const c_char {
        match index.checked_sub(gl.integer(glow::NUM_EXTENSIONS) as u32) {
            Some(ours) if name == glow::EXTENSIONS => EXTENSIONS[ours as usize].as_ptr(),
            _ => (gl.GetStringi)(name, index),
        }
    }
    "glTexParameteri" => fn texture_parameter(target: u32, name: u32, value: i32) {
        if name != TEXTURE_TILING {
            (gl.TexParameteri)(target, name, value);
        }
    }
    "glGetUnsignedBytevEXT" => fn driver_uuid(_name: u32, out: *mut [u8; 16]) {
        *out = DRIVER_UUID;
    }
    "glGetUnsignedBytei_vEXT" => fn device_uuid(_name: u32, _index: u32, out: *mut [u8; 16]) {
        *out = uuid(sim.settings.gl_device);
    }
    "glCreateMemoryObjectsEXT" | "glGenSemaphoresEXT" => fn create(_count: i32, name: *mut u32) {
        *name = sim.shared.payloads.add(Payload::Semaphore(Rc::default())) as u32;
        sim.shared.gl_owners.insert(*name as Handle, current_context());
    }
    "glDeleteMemoryObjectsEXT" | "glDeleteSemaphoresEXT" => fn delete(_count: i32, name: *const u32) {
        sim.shared.release(*name as Handle).expect("a live memory object or semaphore");
    }
    "glMemoryObjectParameterivEXT" => fn memory_parameter(_memory: u32, _name: u32, _value: *const i32) {}
    "glImportMemoryFdEXT" | "glImportMemoryWin32HandleEXT" => fn import_memory(name: u32, _size: u64, _kind: u32, handle: OsHandle) {
        let payload = sim.shared.import(handle).expect("an exported handle");
        sim.shared.payloads.0.insert(name as Handle, payload);
    }
    "glImportSemaphoreFdEXT" | "glImportSemaphoreWin32HandleEXT" => fn import_semaphore(name: u32, _kind: u32, handle: OsHandle) {
        let payload = sim.shared.import(handle).expect("an exported handle");
        sim.shared.payloads.0.insert(name as Handle, payload);
    }
    "glBufferStorageMemEXT" => fn place_buffer(target: u32, size: isize, memory: u32, offset: u64) {
        (gl.BufferStorage)(target, size, std::ptr::null(), glow::DYNAMIC_STORAGE_BIT);
        sim.place(Object::Buffer(gl.integer(target) as u32), memory, offset);
    }
    "glTexStorageMem2DEXT" => fn place_2d(target: u32, levels: i32, format: u32, width: i32, height: i32, memory: u32, offset: u64) {
        (gl.TexStorage2D)(target, levels, format, width, height);
        sim.place(bound_texture(gl, target), memory, offset);
    }
    "glTexStorageMem3DEXT" => fn place_3d(target: u32, levels: i32, format: u32, width: i32, height: i32, depth: i32, memory: u32, offset: u64) {
        (gl.TexStorage3D)(target, levels, format, width, height, depth);
        sim.place(bound_texture(gl, target), memory, offset);
    }
    "glSignalSemaphoreEXT" => fn signal(semaphore: u32, buffer_count: u32, buffers: *const u32, texture_count: u32, textures: *const u32, _layouts: usize) {
        sim.barrier(gl, (buffer_count, buffers), (texture_count, textures), true);
        sim.shared.signal(semaphore as Handle, None).expect("an imported semaphore");
    }
    "glWaitSemaphoreEXT" => fn wait(semaphore: u32, buffer_count: u32, buffers: *const u32, texture_count: u32, textures: *const u32, _layouts: usize) {
        let handle = semaphore as Handle;
        if let Some(mark) = sim.shared.wait(handle).expect("an imported semaphore") {
            sim.run_to(mark);
            let context = sim.streams.get(mark.0).map(|stream| stream.context);
            let faulted = context.and_then(|context| sim.contexts.get(context)).is_ok_and(|it| it.fault.is_some());
            sim.shared.semaphore(handle).into_iter().for_each(|it| it.borrow_mut().blocks_gl = faulted);
        }
        sim.barrier(gl, (buffer_count, buffers), (texture_count, textures), false);
    }
}
