//! `EXT_memory_object` and `EXT_semaphore`. A test puts `glCudaSimGlFunction` in front of its GL
//! loader; without that, GL lacks them and the library falls back to Registered.

use super::{OsHandle, Payload};
use crate::{
    context::uuid,
    gl::{Gl, Info, Object, TARGETS, current_context},
    state::{Handle, SIM, Sim},
    stream::Mark,
};
use ash::vk;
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
            let $sim = &mut *SIM.lock();
            let $gl = Gl::current().expect("a desktop GL context is current");
            let _ = &$gl;
            $sim.shared.gl_calls += 1;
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
        let handle = memory as Handle;
        // A framebuffer or a vertex array can keep a deleted object alive, unknown to the library.
        let last = self.shared.last_offsets.insert(handle, offset);
        assert!(last.is_none_or(|last| last < offset), "a range of memory is used again");
        let features = vk::ExternalMemoryFeatureFlags::from_raw(self.settings.memory_features);
        if features.contains(vk::ExternalMemoryFeatureFlags::DEDICATED_ONLY) {
            assert!(self.shared.dedicated.contains(&handle), "the memory must be dedicated");
        }
        let memory = self.shared.memory(handle).expect("an imported memory object");
        self.shared.placements.retain(|_, placement| placement.0.strong_count() > 0);
        self.shared.placements.insert(key(object), (Rc::downgrade(&memory), offset as usize));
        self.shared.stale.remove(&key(object));
    }

    /// Copies an object to its shared memory, or from it.
    fn copy_object(&mut self, gl: &Gl, object: Object, from_gl: bool) {
        let (memory, offset) = &self.shared.placements[&key(object)];
        let (memory, info) =
            memory.upgrade().zip(gl.describe(object)).expect("a live shared object");
        assert!(offset + info.bytes() <= memory.len());
        // SAFETY: the object was just described, and fits.
        unsafe {
            let start = memory.start.add(*offset);
            gl.transfer(object, &info, start, from_gl);
            // The real driver lays this format out differently for GL and for CUDA.
            if from_gl
                && matches!(info, Info::Image(image) if image.internal == glow::STENCIL_INDEX8)
            {
                std::slice::from_raw_parts_mut(start, info.bytes()).reverse();
            }
        }
    }

    /// GL waits for CUDA's signal at `mark`. The real GL cannot be held up, so this keeps count.
    fn wait_for_cuda(&mut self, semaphore: Handle, mark: Mark) {
        self.run_to(mark);
        let semaphore = self.shared.semaphore(semaphore).expect("an imported semaphore");
        let mut semaphore = semaphore.borrow_mut();
        let stream = self.streams.0.get(&mark.0);
        let context = stream.and_then(|stream| self.contexts.0.get(&stream.context));
        if self.streams.is_stale(mark.0) || context.is_some_and(|it| it.fault.is_some()) {
            semaphore.block_gl();
        } else {
            semaphore.running_waits.extend(stream.and_then(|stream| stream.busy_until));
            semaphore.forget_ended_waits();
        }
    }

    fn discard_host_copy(&mut self, gl: &Gl, object: Object) {
        let is_placed =
            self.shared.placements.get(&key(object)).is_some_and(|it| it.0.strong_count() > 0);
        if self.shared.stale.remove(&key(object)) && is_placed {
            self.copy_object(gl, object, false);
        }
    }

    /// A shader runs on the GPU, which has the new contents of all that is bound for it.
    fn show_to_shader(&mut self, gl: &Gl) {
        let bound = |query, count| {
            (0..gl.integer(count) as u32).map(move |index| {
                let mut name = 0;
                // SAFETY: a context is current, and the answer is one integer.
                unsafe { (gl.GetIntegeri_v)(query, index, &mut name) };
                name as u32
            })
        };
        let buffers =
            bound(glow::SHADER_STORAGE_BUFFER_BINDING, glow::MAX_COMPUTE_SHADER_STORAGE_BLOCKS);
        let images = bound(glow::IMAGE_BINDING_NAME, glow::MAX_COMPUTE_IMAGE_UNIFORMS);
        for object in buffers.map(Object::Buffer).chain(images.map(Object::Texture)) {
            self.discard_host_copy(gl, object);
        }
    }
}

fn key(object: Object) -> (usize, Object) {
    (current_context().unwrap_or_default(), object)
}

/// The objects that a signal or a wait names.
///
/// # Safety
/// The lists have these lengths.
unsafe fn barriers(
    buffers: (u32, *const u32),
    textures: (u32, *const u32),
) -> impl Iterator<Item = Object> {
    let list = |(count, names): (u32, *const u32)| {
        // SAFETY: the caller's promise.
        (0..count as usize).map(move |index| unsafe { *names.add(index) })
    };
    list(buffers).map(Object::Buffer).chain(list(textures).map(Object::Texture))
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
        if name == glow::CONTEXT_PROFILE_MASK && sim.settings.name_no_profile {
            *value = 0;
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
    "glMemoryObjectParameterivEXT" => fn memory_parameter(memory: u32, _name: u32, is_dedicated: *const i32) {
        if *is_dedicated != 0 {
            sim.shared.dedicated.insert(memory as Handle);
        }
    }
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
        let is_depth = format == glow::DEPTH_COMPONENT32F;
        assert!(!is_depth || sim.shared.dedicated.contains(&(memory as Handle)), "the real driver garbles depth in common memory");
        (gl.TexStorage2D)(target, levels, format, width, height);
        sim.place(bound_texture(gl, target), memory, offset);
    }
    "glTexStorageMem3DEXT" => fn place_3d(target: u32, levels: i32, format: u32, width: i32, height: i32, depth: i32, memory: u32, offset: u64) {
        (gl.TexStorage3D)(target, levels, format, width, height, depth);
        sim.place(bound_texture(gl, target), memory, offset);
    }
    "glSignalSemaphoreEXT" => fn signal(semaphore: u32, buffer_count: u32, buffers: *const u32, texture_count: u32, textures: *const u32, _layouts: usize) {
        for object in barriers((buffer_count, buffers), (texture_count, textures)) {
            sim.shared.stale.remove(&key(object));
            sim.copy_object(gl, object, true);
        }
        sim.shared.signal(semaphore as Handle, None).expect("an imported semaphore");
    }
    "glWaitSemaphoreEXT" => fn wait(semaphore: u32, buffer_count: u32, buffers: *const u32, texture_count: u32, textures: *const u32, _layouts: usize) {
        let handle = semaphore as Handle;
        if let Some(mark) = sim.shared.wait(handle).expect("an imported semaphore") {
            sim.wait_for_cuda(handle, mark);
        }
        sim.shared.stale.extend(barriers((buffer_count, buffers), (texture_count, textures)).map(key));
    }
    // These four are here only to be counted.
    "glFlush" => fn flush() {
        (gl.Flush)();
    }
    "glFinish" => fn finish() {
        (gl.Finish)();
    }
    "glDeleteBuffers" => fn delete_buffers(count: i32, names: *const u32) {
        (gl.DeleteBuffers)(count, names);
    }
    "glDeleteTextures" => fn delete_textures(count: i32, names: *const u32) {
        (gl.DeleteTextures)(count, names);
    }
    "glDispatchCompute" => fn dispatch(x: u32, y: u32, z: u32) {
        sim.show_to_shader(gl);
        (gl.DispatchCompute)(x, y, z);
    }
    "glDrawArrays" => fn draw(mode: u32, first: i32, count: i32) {
        sim.show_to_shader(gl);
        (gl.DrawArrays)(mode, first, count);
    }
    "glCopyImageSubData" => fn copy_image(from: u32, from_target: u32, from_level: i32, x: i32, y: i32, z: i32, to: u32, to_target: u32, to_level: i32, u: i32, v: i32, w: i32, width: i32, height: i32, depth: i32) {
        if from_target != glow::RENDERBUFFER {
            sim.discard_host_copy(gl, Object::Texture(from));
        }
        (gl.CopyImageSubData)(from, from_target, from_level, x, y, z, to, to_target, to_level, u, v, w, width, height, depth);
    }
    "glFramebufferTexture2D" => fn attach_2d(side: u32, point: u32, target: u32, texture: u32, level: i32) {
        sim.discard_host_copy(gl, Object::Texture(texture));
        (gl.FramebufferTexture2D)(side, point, target, texture, level);
    }
    "glFramebufferTextureLayer" => fn attach_layer(side: u32, point: u32, texture: u32, level: i32, layer: i32) {
        sim.discard_host_copy(gl, Object::Texture(texture));
        (gl.FramebufferTextureLayer)(side, point, texture, level, layer);
    }
    "glCopyBufferSubData" => fn copy_buffer(from: u32, to: u32, from_offset: isize, to_offset: isize, size: isize) {
        // The copy runs on the GPU, which has the new bytes.
        sim.discard_host_copy(gl, Object::Buffer(gl.integer(from) as u32));
        (gl.CopyBufferSubData)(from, to, from_offset, to_offset, size);
    }
    "glFramebufferTexture" => fn attach(side: u32, point: u32, texture: u32, level: i32) {
        sim.discard_host_copy(gl, Object::Texture(texture));
        (gl.FramebufferTexture)(side, point, texture, level);
    }
}
