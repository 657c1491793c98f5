//! Arrays, the surface and texture objects on them, and copies of boxes.

use crate::{
    memory::Bytes,
    state::{Handle, Outcome, SPACING, Sim, ensure},
};
use cudarc::driver::sys::{self, CUarray_format::*, CUmemorytype::*};
use gl_cuda_sys::CUresult;
use std::rc::Rc;

const INVALID: CUresult = CUresult::ERROR_INVALID_VALUE;

/// An image whose levels lie one after another, each tightly packed.
#[derive(Clone, Copy)]
pub struct Layout {
    pub descriptor: sys::CUDA_ARRAY3D_DESCRIPTOR,
    pub levels: usize,
}

impl Layout {
    pub fn channel_bytes(&self) -> usize {
        match self.descriptor.Format {
            CU_AD_FORMAT_UNSIGNED_INT8 | CU_AD_FORMAT_SIGNED_INT8 => 1,
            CU_AD_FORMAT_UNSIGNED_INT16 | CU_AD_FORMAT_SIGNED_INT16 | CU_AD_FORMAT_HALF => 2,
            _ => 4,
        }
    }

    pub fn texel_bytes(&self) -> usize {
        self.channel_bytes() * self.descriptor.NumChannels as usize
    }

    pub fn is_layered(&self) -> bool {
        self.descriptor.Flags & (sys::CUDA_ARRAY3D_LAYERED | sys::CUDA_ARRAY3D_CUBEMAP) != 0
    }

    pub fn size(&self, level: usize) -> [usize; 3] {
        let sys::CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, .. } = self.descriptor;
        [Width >> level, Height >> level, if self.is_layered() { Depth } else { Depth >> level }]
            .map(|side| side.max(1))
    }

    /// Where a level starts. One past the last gives the whole size.
    pub fn offset(&self, level: usize) -> usize {
        (0..level)
            .map(|level| self.size(level).iter().product::<usize>() * self.texel_bytes())
            .sum()
    }

    pub fn bytes(&self) -> usize {
        self.offset(self.levels)
    }
}

pub struct Pyramid {
    pub layout: Layout,
    pub memory: Rc<Bytes>,
    pub offset: usize,
}

impl Pyramid {
    pub fn level(&self, level: usize) -> Level {
        let [width, height, depth] = self.layout.size(level).map(|side| side as i32);
        Level {
            texels: self.memory.start.wrapping_add(self.offset + self.layout.offset(level)),
            width,
            height,
            depth,
        }
    }
}

/// These two mirror `host/images.h`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Level {
    pub texels: *mut u8,
    width: i32,
    height: i32,
    depth: i32,
}

#[repr(C)]
pub struct Image {
    levels: [Level; 20],
    counts: [i32; 3],
    format: u32,
    address: [u32; 3],
    linear: u32,
    flags: u32,
    border: [f32; 4],
}

/// One end of a copy of a box.
#[derive(Clone, Copy)]
struct End {
    kind: sys::CUmemorytype,
    address: u64,
    array: Handle,
    origin: [usize; 3],
    pitch: usize,
    rows: usize,
}

impl Sim {
    pub fn level_handle(&mut self, pyramid: Handle, level: usize) -> Outcome<Handle> {
        ensure(level < self.pyramids.get(pyramid)?.layout.levels, INVALID)
            .map(|()| pyramid + 1 + level)
    }

    fn level_of(&mut self, array: Handle) -> Outcome<(&Pyramid, usize)> {
        let level = (array % SPACING).checked_sub(1).ok_or(CUresult::ERROR_INVALID_HANDLE)?;
        Ok((self.pyramids.get(array - 1 - level)?, level))
    }

    /// The first byte of the box, and the steps to the next row and the next layer.
    fn locate(
        &mut self,
        end: End,
        size: [usize; 3],
        pageable: bool,
    ) -> Outcome<(*mut u8, usize, usize)> {
        let mut start = end.address;
        let mut pitch = end.pitch;
        let mut rows = end.rows;
        let [x, y, z] = end.origin;
        if end.kind == CU_MEMORYTYPE_ARRAY {
            let (pyramid, level) = self.level_of(end.array)?;
            let [width, height, depth] = pyramid.layout.size(level);
            (start, pitch, rows) =
                (pyramid.level(level).texels as u64, width * pyramid.layout.texel_bytes(), height);
            ensure(z + size[2] <= depth, INVALID)?;
        }
        ensure(x + size[0] <= pitch && y + size[1] <= rows, INVALID)?;
        let first = start + ((z * rows + y) * pitch + x) as u64;
        if end.kind == CU_MEMORYTYPE_DEVICE || end.kind == CU_MEMORYTYPE_HOST && !pageable {
            self.range(first, ((size[2] - 1) * rows + size[1] - 1) * pitch + size[0])?;
        }
        Ok((first as *mut u8, pitch, pitch * rows))
    }

    /// # Safety
    /// The descriptions are valid.
    unsafe fn add_image(
        &mut self,
        resource: &sys::CUDA_RESOURCE_DESC,
        how: &sys::CUDA_TEXTURE_DESC,
    ) -> Outcome<u64> {
        // SAFETY: the caller's promise; both kinds of array are one handle.
        let handle = unsafe { resource.res.array.hArray } as Handle;
        let owner = handle - handle % SPACING;
        let pyramid = self.pyramids.get(owner)?;
        let (layout, first) = (pyramid.layout, (handle - owner).saturating_sub(1));
        let count = if handle == owner { layout.levels } else { 1 };
        let image = Box::new(Image {
            levels: std::array::from_fn(|index| pyramid.level(first + index.min(count - 1))),
            counts: [count, layout.descriptor.NumChannels as usize, layout.channel_bytes()]
                .map(|it| it as i32),
            format: layout.descriptor.Format as u32,
            address: how.addressMode.map(|mode| mode as u32),
            linear: how.filterMode as u32,
            flags: how.flags,
            border: how.borderColor,
        });
        let address = &raw const *image as u64;
        self.images.insert(address, (image, owner));
        Ok(address)
    }

    fn remove_image(&mut self, object: u64) -> Outcome {
        self.stale_addresses.crash_on(object);
        self.images.remove(&object).map(drop).ok_or(INVALID)
    }
}

driver! { sim;
    Context fn cuMipmappedArrayCreate(out: *mut Handle, descriptor: *const sys::CUDA_ARRAY3D_DESCRIPTOR, levels: u32) {
        let layout = Layout { descriptor: *descriptor, levels: levels as usize };
        *out = sim.pyramids.add(Pyramid { layout, memory: Bytes::poisoned(layout.bytes())?, offset: 0 });
        Ok(())
    }
    Release fn cuMipmappedArrayDestroy(pyramid: Handle) {
        sim.wait_before_freeing();
        sim.pyramids.remove(pyramid).map(drop)
    }
    Context fn cuMipmappedArrayGetLevel(out: *mut Handle, pyramid: Handle, level: u32) {
        sim.level_handle(pyramid, level as usize).map(|array| *out = array)
    }
    Context fn cuArray3DGetDescriptor_v2(out: *mut sys::CUDA_ARRAY3D_DESCRIPTOR, array: Handle) {
        let (Pyramid { layout, .. }, level) = sim.level_of(array)?;
        let [Width, Height, depth] = layout.size(level);
        let Depth = depth.min(layout.descriptor.Depth);
        *out = sys::CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, ..layout.descriptor };
        Ok(())
    }
    Context fn cuSurfObjectCreate(out: *mut u64, resource: *const sys::CUDA_RESOURCE_DESC) {
        let flags = sim.level_of((*resource).res.array.hArray as Handle)?.0.layout.descriptor.Flags;
        ensure(flags & sys::CUDA_ARRAY3D_SURFACE_LDST != 0, INVALID)?;
        sim.add_image(&*resource, &std::mem::zeroed()).map(|object| *out = object)
    }
    Context fn cuTexObjectCreate(out: *mut u64, resource: *const sys::CUDA_RESOURCE_DESC, how: *const sys::CUDA_TEXTURE_DESC, _view: usize) {
        sim.add_image(&*resource, &*how).map(|object| *out = object)
    }
    Release fn cuSurfObjectDestroy(object: u64) {
        sim.remove_image(object)
    }
    Release fn cuTexObjectDestroy(object: u64) {
        sim.remove_image(object)
    }
    Context fn cuMemcpy3DAsync_v2(copy: *const sys::CUDA_MEMCPY3D, stream: Handle) {
        let c = *copy;
        let end = |kind, host: u64, device, array, origin, pitch, rows| {
            End { kind, address: if kind == CU_MEMORYTYPE_HOST { host } else { device }, array, origin, pitch, rows }
        };
        let from = end(c.srcMemoryType, c.srcHost as _, c.srcDevice, c.srcArray as _, [c.srcXInBytes, c.srcY, c.srcZ], c.srcPitch, c.srcHeight);
        let to = end(c.dstMemoryType, c.dstHost as _, c.dstDevice, c.dstArray as _, [c.dstXInBytes, c.dstY, c.dstZ], c.dstPitch, c.dstHeight);
        let size = [c.WidthInBytes, c.Height, c.Depth];
        let pageable = [from, to].iter().any(|end| end.kind == CU_MEMORYTYPE_HOST && sim.range(end.address, 1).is_err());
        ensure(!size.contains(&0), INVALID)?;
        sim.locate(from, size, pageable).and(sim.locate(to, size, pageable)).or(Err(INVALID))?;
        sim.queue_copy(stream, pageable, move |sim| {
            let ends = sim.locate(from, size, pageable).and_then(|from| Ok((from, sim.locate(to, size, pageable)?)));
            let (from, to) = ends.or(Err(CUresult::ERROR_ILLEGAL_ADDRESS))?;
            for (z, y) in (0..size[2]).flat_map(|z| (0..size[1]).map(move |y| (z, y))) {
                to.0.add(z * to.2 + y * to.1).copy_from(from.0.add(z * from.2 + y * from.1), size[0]);
            }
            Ok(())
        })
    }
}
