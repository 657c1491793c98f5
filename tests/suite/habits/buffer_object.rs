//! The kinds of buffer in the matrix, and the GL objects that belong to one.

use super::tools::Tools;
use anyhow::ensure;
use gl_cuda::{BufferOptions, bytemuck, glow::*};
use gl_cuda_tests::Result;
use std::cell::OnceCell;

/// The length of every buffer in the matrix.
pub const WORDS: usize = 16;
pub const BYTES: i32 = WORDS as i32 * 4;

const PERSISTENT_ACCESS: u32 = MAP_READ_BIT | MAP_WRITE_BIT | MAP_PERSISTENT_BIT | MAP_COHERENT_BIT;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BufferKind {
    Created,
    /// Created as `gl_mappable`.
    CreatedMappable,
    /// Created as `gl_mappable`, and mapped for its whole life.
    CreatedPersistent,
    /// Adopted, with storage from `glBufferData`.
    Mutable,
    /// Adopted, with storage from `glBufferStorage`.
    Immutable,
    /// Adopted, and mapped for its whole life.
    Persistent,
}

impl BufferKind {
    fn is_created(self) -> bool {
        matches!(self, Self::Created | Self::CreatedMappable | Self::CreatedPersistent)
    }

    pub fn is_persistent(self) -> bool {
        matches!(self, Self::CreatedPersistent | Self::Persistent)
    }

    /// A plain created buffer cannot be mapped, and a persistent one cannot be mapped again.
    pub fn can_be_mapped(self) -> bool {
        self != Self::Created && !self.is_persistent()
    }
}

/// GL's side of a buffer under test. It must outlive the buffer's handle.
pub struct BufferObject<'t> {
    pub tools: &'t Tools<'t>,
    pub buffer: Buffer,
    kind: BufferKind,
    /// Null unless it is persistent.
    pub pointer: *mut u32,
    vertex_array: OnceCell<VertexArray>,
    texture: OnceCell<Texture>,
}

impl<'t> BufferObject<'t> {
    /// A zeroed buffer and its handle. Only a mutable one has a use for `usage`.
    pub fn new(
        tools: &'t Tools,
        kind: BufferKind,
        usage: u32,
    ) -> Result<(Self, gl_cuda::Buffer<u32>)> {
        let interop = &tools.rig.interop;
        if kind.is_created() {
            let options = match kind {
                BufferKind::Created => BufferOptions::new(),
                _ => BufferOptions::new().gl_mappable(),
            };
            let handle = interop.create_buffer_with(WORDS, options)?;
            return Ok((Self::around(tools, kind, NativeBuffer(handle.name()))?, handle));
        }
        let gl = tools.gl;
        let zeroes = bytemuck::cast_slice(&[0u32; WORDS]);
        let buffer = unsafe { gl.create_named_buffer() }.unwrap();
        let access =
            if kind.is_persistent() { PERSISTENT_ACCESS } else { MAP_READ_BIT | MAP_WRITE_BIT };
        unsafe {
            match kind {
                BufferKind::Mutable => gl.named_buffer_data_u8_slice(buffer, zeroes, usage),
                _ => gl.named_buffer_storage(
                    buffer,
                    BYTES,
                    Some(zeroes),
                    DYNAMIC_STORAGE_BIT | access,
                ),
            }
        }
        let object = Self::around(tools, kind, buffer)?;
        Ok((object, interop.adopt_buffer(buffer.0)?))
    }

    fn around(tools: &'t Tools, kind: BufferKind, buffer: Buffer) -> Result<Self> {
        let mut object = Self {
            tools,
            buffer,
            kind,
            pointer: std::ptr::null_mut(),
            vertex_array: OnceCell::new(),
            texture: OnceCell::new(),
        };
        if kind.is_persistent() {
            object.pointer = object.map(0, BYTES, PERSISTENT_ACCESS)?;
        }
        Ok(object)
    }

    pub fn with_bound<T>(&self, target: u32, work: impl FnOnce() -> T) -> T {
        self.tools.with_bound(target, self.buffer, work)
    }

    pub fn map(&self, offset: i32, bytes: i32, access: u32) -> Result<*mut u32> {
        let pointer = self.with_bound(ARRAY_BUFFER, || unsafe {
            self.tools.gl.map_buffer_range(ARRAY_BUFFER, offset, bytes, access)
        });
        ensure!(!pointer.is_null(), "glMapBufferRange failed");
        Ok(pointer.cast())
    }

    pub fn unmap(&self) {
        self.with_bound(ARRAY_BUFFER, || unsafe { self.tools.gl.unmap_buffer(ARRAY_BUFFER) });
    }

    /// A vertex array with the buffer as attribute 0, and as its indices. Like a user's, it is set
    /// up once: doing so again could make the driver drop what it has cached.
    pub fn vertex_array(&self) -> VertexArray {
        let gl = self.tools.gl;
        *self.vertex_array.get_or_init(|| unsafe {
            let vertex_array = gl.create_vertex_array().unwrap();
            gl.bind_vertex_array(Some(vertex_array));
            self.with_bound(ARRAY_BUFFER, || {
                gl.vertex_attrib_pointer_i32(0, 1, UNSIGNED_INT, 0, 0)
            });
            gl.bind_buffer(ELEMENT_ARRAY_BUFFER, Some(self.buffer));
            vertex_array
        })
    }

    /// A buffer texture of its words, also set up once.
    pub fn texture(&self) -> Texture {
        let gl = self.tools.gl;
        *self.texture.get_or_init(|| unsafe {
            let texture = gl.create_texture().unwrap();
            gl.bind_texture(TEXTURE_BUFFER, Some(texture));
            gl.tex_buffer(TEXTURE_BUFFER, R32UI, Some(self.buffer));
            texture
        })
    }
}

impl Drop for BufferObject<'_> {
    fn drop(&mut self) {
        let gl = self.tools.gl;
        unsafe {
            if let Some(vertex_array) = self.vertex_array.take() {
                gl.delete_vertex_array(vertex_array);
            }
            if let Some(texture) = self.texture.take() {
                gl.delete_texture(texture);
            }
            if !self.kind.is_created() {
                gl.delete_buffer(self.buffer);
            }
        }
    }
}
