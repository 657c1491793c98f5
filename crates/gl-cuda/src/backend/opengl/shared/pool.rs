//! Packs small objects into common blocks, since each allocation takes half a millisecond and at
//! least 2 MiB.
//!
//! A range is never lent twice. GL keeps a deleted object alive while a framebuffer or a vertex
//! array names it, and does not tell us, so its memory can be written at any later time. Instead a
//! block fills once, and goes when its last object does.

use crate::{
    backend::opengl::OpenGl,
    cuda::{DeviceMemory, ExternalMemory},
    gl::Owned,
    types::{Element, Result, Shape},
    vulkan::Needs,
};
use std::{cell::RefCell, rc::Rc, sync::Arc};

/// The driver's page. A larger block would let one survivor keep more memory alive.
const BLOCK_SIZE: u64 = 2 << 20;

/// CUDA's side of one allocation. Fields drop in order: the mapping before its import.
pub(super) struct Block {
    /// All of it, mapped once, if it holds buffers. Mappings that overlap are not coherent.
    buffers: Option<DeviceMemory>,
    pub import: ExternalMemory,
}

impl Block {
    pub fn address(&self) -> u64 {
        self.buffers.as_ref().map_or(0, |all| all.address)
    }
}

/// An object's place in a block. It keeps the block alive.
#[derive(Clone)]
pub(super) struct Lease {
    pub block: Arc<Block>,
    pub gl_memory: Rc<Owned<u32>>,
    pub offset: u64,
}

/// What a block can hold: buffers or images, in one of Vulkan's memory types.
#[derive(Clone, Copy, PartialEq)]
struct Contents {
    are_buffers: bool,
    memory_type: u32,
}

/// A block that still has room.
struct OpenBlock {
    start: Lease,
    contents: Contents,
    used: u64,
}

/// It keeps one block open for each kind of contents.
#[derive(Default)]
pub(super) struct Pool(RefCell<Vec<OpenBlock>>);

impl Pool {
    pub fn lease(&self, backend: &OpenGl, shape: &Shape, needs: &Needs) -> Result<Lease> {
        let are_buffers = matches!(shape, Shape::Buffer(_));
        let contents = Contents { are_buffers, memory_type: needs.memory_type };
        if needs.dedicated || needs.size >= BLOCK_SIZE {
            return allocate(backend, needs, needs.size, contents);
        }
        let mut open_blocks = self.0.borrow_mut();
        let mut open = open_blocks.iter_mut().find(|open| open.contents == contents);
        if let Some(open) = &mut open {
            let offset = open.used.next_multiple_of(needs.alignment.max(Element::MAX_ALIGN as u64));
            if offset + needs.size <= BLOCK_SIZE {
                open.used = offset + needs.size;
                return Ok(Lease { offset, ..open.start.clone() });
            }
        }
        let start = allocate(backend, needs, BLOCK_SIZE, contents)?;
        let new = OpenBlock { start: start.clone(), contents, used: needs.size };
        // Of the two, the one with more room stays open.
        match open {
            Some(old) if old.used <= new.used => {}
            Some(old) => *old = new,
            None => open_blocks.push(new),
        }
        Ok(start)
    }
}

fn allocate(backend: &OpenGl, needs: &Needs, size: u64, contents: Contents) -> Result<Lease> {
    let (gl_memory, import) = needs.allocate(size, |[for_gl, for_cuda]| {
        let gl_memory = backend.gl.import_memory(for_gl, size, needs.dedicated)?;
        Ok((gl_memory, ExternalMemory::import(&backend.cuda, for_cuda, size, needs.dedicated)?))
    })?;
    let buffers = contents.are_buffers.then(|| import.map_buffer(size)).transpose()?;
    Ok(Lease {
        block: Arc::new(Block { buffers, import }),
        gl_memory: Rc::new(gl_memory),
        offset: 0,
    })
}
