//! Lends parts of common blocks, since each allocation costs a millisecond, a file descriptor and
//! at least 2 MiB.

use crate::{
    Result,
    cuda::{DeviceMemory, ExternalMemory, MipmappedArray},
    gl::Owned,
    shape::{Element, ImageShape, Shape},
    transport::OpenGl,
    vulkan::{Memory, Needs},
};
use parking_lot::Mutex;
use range_alloc::RangeAllocator;
use std::{
    cell::RefCell,
    ops::Range,
    rc::{self, Rc},
    sync::{Arc, Weak},
};

const PAGE: u64 = 2 << 20;
const LARGEST_BLOCK: u64 = 64 << 20;
/// A larger object has a block to itself, which a small neighbour cannot keep alive.
const LARGEST_TENANT: u64 = PAGE;

/// Fields drop in order: CUDA's mapping before its import.
struct Block {
    /// All of it, mapped once, if it holds buffers. Mappings that overlap are not coherent.
    buffers: Option<DeviceMemory>,
    cuda: ExternalMemory,
    _vulkan: Memory,
    memory_type: u32,
    size: u64,
    free: Mutex<RangeAllocator<u64>>,
}

/// A range of a block, given back on drop.
pub(super) struct Lease {
    block: Arc<Block>,
    range: Range<u64>,
}

impl Lease {
    fn take(block: &Arc<Block>, size: u64, alignment: u64) -> Option<Self> {
        let range = block.free.lock().allocate_range_aligned(size, alignment).ok()?;
        Some(Self { block: block.clone(), range })
    }

    pub fn offset(&self) -> u64 {
        self.range.start
    }

    pub fn address(&self) -> u64 {
        self.block.buffers.as_ref().map_or(0, |all| all.address) + self.offset()
    }

    pub fn map_image(&self, shape: &ImageShape, gather: bool) -> Result<MipmappedArray> {
        self.block.cuda.map_image(self.offset(), shape, gather)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.block.free.lock().free_range(self.range.clone());
    }
}

/// A block with its GL memory object, which only the GL thread may hold.
type Imported = (Arc<Block>, Rc<Owned<u32>>);
type WeakImported = (Weak<Block>, rc::Weak<Owned<u32>>);

#[derive(Default)]
pub(super) struct Pool {
    blocks: RefCell<Vec<WeakImported>>,
    /// The first block for buffers and the first for images stay, so that making and dropping one
    /// small object in a loop allocates nothing.
    first: RefCell<[Option<Imported>; 2]>,
}

impl Pool {
    pub fn lease(
        &self,
        graphics: &OpenGl,
        shape: &Shape,
        needs: &Needs,
        alone: bool,
    ) -> Result<(Lease, Rc<Owned<u32>>)> {
        let is_buffer = matches!(shape, Shape::Buffer(_));
        let alignment = needs.alignment.max(Element::MAX_ALIGN as u64);
        let rounded = needs.size.next_multiple_of(alignment);
        let shares = !alone && !needs.dedicated && rounded <= LARGEST_TENANT;
        let mut blocks = self.blocks.borrow_mut();
        let mut size = needs.size;
        if shares {
            blocks.retain(|(_, gl)| gl.strong_count() > 0);
            let mut pooled = 0;
            for (block, gl) in
                blocks.iter().rev().filter_map(|it| it.0.upgrade().zip(it.1.upgrade()))
            {
                if (block.buffers.is_some(), block.memory_type) == (is_buffer, needs.memory_type) {
                    pooled += block.size;
                    if let Some(lease) = Lease::take(&block, rounded, alignment) {
                        return Ok((lease, gl));
                    }
                }
            }
            // Growing by half keeps the blocks few, and the unused share small.
            size = (pooled / 2).next_multiple_of(PAGE).clamp(PAGE, LARGEST_BLOCK);
        }
        let (block, gl) = allocate(graphics, needs, size, is_buffer)?;
        if shares {
            blocks.push((Arc::downgrade(&block), Rc::downgrade(&gl)));
            self.first.borrow_mut()[usize::from(is_buffer)]
                .get_or_insert((block.clone(), gl.clone()));
        }
        let lease = Lease::take(&block, if shares { rounded } else { size }, 1);
        Ok((lease.expect("a new block has room for the object that it was made for"), gl))
    }
}

fn allocate(graphics: &OpenGl, needs: &Needs, size: u64, for_buffers: bool) -> Result<Imported> {
    let (vulkan, [for_gl, for_cuda]) = Memory::allocate(needs, size)?;
    let gl = graphics.gl.import_memory(for_gl, size, needs.dedicated)?;
    let cuda = ExternalMemory::import(&graphics.cuda, for_cuda, size, needs.dedicated)?;
    let buffers = for_buffers.then(|| cuda.map_buffer(size)).transpose()?;
    let (memory_type, free) = (needs.memory_type, RangeAllocator::new(0..size).into());
    Ok((Arc::new(Block { buffers, cuda, _vulkan: vulkan, memory_type, size, free }), Rc::new(gl)))
}
