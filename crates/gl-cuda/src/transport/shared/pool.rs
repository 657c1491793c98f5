//! Packs small objects into common blocks, since each allocation takes half a millisecond and at
//! least 2 MiB.
//!
//! A range is never lent twice. GL keeps a deleted object alive while a framebuffer or a vertex
//! array names it, and does not tell us, so its memory can be written at any later time. Instead a
//! block fills once, and goes when its last object does.

use crate::{
    Result,
    cuda::{DeviceMemory, ExternalMemory, MipmappedArray},
    gl::Owned,
    shape::{Element, ImageShape, Shape},
    transport::OpenGl,
    vulkan::{Memory, Needs},
};
use std::{cell::RefCell, rc::Rc, sync::Arc};

/// The driver's page. A larger block would let one survivor keep more memory alive.
const BLOCK_SIZE: u64 = 2 << 20;

/// Fields drop in order: CUDA's mapping before its import.
struct Block {
    /// All of it, mapped once, if it holds buffers. Mappings that overlap are not coherent.
    buffers: Option<DeviceMemory>,
    cuda: ExternalMemory,
    _vulkan: Memory,
}

/// An object's place in a block. It keeps the block alive.
pub(super) struct Lease {
    block: Arc<Block>,
    offset: u64,
}

impl Lease {
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn address(&self) -> u64 {
        self.block.buffers.as_ref().map_or(0, |all| all.address) + self.offset
    }

    pub fn map_image(&self, shape: &ImageShape, gather: bool) -> Result<MipmappedArray> {
        self.block.cuda.map_image(self.offset, shape, gather)
    }
}

/// GL's memory object for a block. Only the GL thread may hold it.
type GlMemory = Rc<Owned<u32>>;

/// What a block can hold: buffers or images, in one of Vulkan's memory types.
#[derive(Clone, Copy, PartialEq)]
struct Contents {
    are_buffers: bool,
    memory_type: u32,
}

/// A block that still has room.
struct OpenBlock {
    block: Arc<Block>,
    gl: GlMemory,
    contents: Contents,
    used: u64,
}

/// It keeps one block open for each kind of contents.
#[derive(Default)]
pub(super) struct Pool(RefCell<Vec<OpenBlock>>);

impl Pool {
    pub fn lease(
        &self,
        graphics: &OpenGl,
        shape: &Shape,
        needs: &Needs,
    ) -> Result<(Lease, GlMemory)> {
        let are_buffers = matches!(shape, Shape::Buffer(_));
        if needs.dedicated || needs.size >= BLOCK_SIZE {
            let (block, gl) = allocate(graphics, needs, needs.size, are_buffers)?;
            return Ok((Lease { block, offset: 0 }, gl));
        }
        let contents = Contents { are_buffers, memory_type: needs.memory_type };
        let mut open_blocks = self.0.borrow_mut();
        let open = open_blocks.iter_mut().find(|open| open.contents == contents);
        let alignment = needs.alignment.max(Element::MAX_ALIGN as u64);
        let offset = open.as_ref().map_or(BLOCK_SIZE, |open| open.used.next_multiple_of(alignment));
        match open {
            Some(open) if offset + needs.size <= BLOCK_SIZE => {
                open.used = offset + needs.size;
                Ok((Lease { block: open.block.clone(), offset }, open.gl.clone()))
            }
            open => {
                let (block, gl) = allocate(graphics, needs, BLOCK_SIZE, are_buffers)?;
                let new =
                    OpenBlock { block: block.clone(), gl: gl.clone(), contents, used: needs.size };
                // Of the two, the one with more room stays open.
                match open {
                    Some(old) if old.used <= new.used => {}
                    Some(old) => *old = new,
                    None => open_blocks.push(new),
                }
                Ok((Lease { block, offset: 0 }, gl))
            }
        }
    }
}

fn allocate(
    graphics: &OpenGl,
    needs: &Needs,
    size: u64,
    for_buffers: bool,
) -> Result<(Arc<Block>, GlMemory)> {
    let (vulkan, [for_gl, for_cuda]) = Memory::allocate(needs, size)?;
    let gl = graphics.gl.import_memory(for_gl, size, needs.dedicated)?;
    let cuda = ExternalMemory::import(&graphics.cuda, for_cuda, size, needs.dedicated)?;
    let buffers = for_buffers.then(|| cuda.map_buffer(size)).transpose()?;
    Ok((Arc::new(Block { buffers, cuda, _vulkan: vulkan }), Rc::new(gl)))
}
