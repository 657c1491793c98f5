//! Launches the kernels of `convert.cu`, whose arguments are mirrored here.

mod access;
mod kernels;

pub(super) use kernels::LoadedKernel;

use super::Stream;
use crate::types::{Error, Extent, Result, Transfer};
use kernels::Kernel;
use std::{ffi::c_void, ptr::null_mut};

/// The pixels that one thread converts.
const PIXELS: u32 = 4;
/// Each has `THREADS` threads, and its rows lie within a warp. A surface is stored in small tiles,
/// which the tall one's warps move whole. Single elements fill whole sectors only in long rows.
const WIDE_BLOCK: [u32; 2] = [32, 8];
const TALL_BLOCK: [u32; 2] = [8, 32];
/// The most blocks that a grid has along y or z.
const MOST_BLOCKS: u32 = 65_535;

/// How a thread reaches its pixels on one side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Access {
    /// One element at a time, which suits any strides.
    Elements,
    /// One access for each channel of four neighbouring pixels.
    Planes,
    /// Three accesses for four neighbouring pixels of three channels, with no gaps.
    Triples,
    /// One access for each pixel in linear memory.
    Texels,
    Surface2d,
    Surface3d,
    SurfaceLayered,
    SurfaceCube,
}

/// What an element's bits mean. The last two hold all of a pixel's channels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Encoding {
    Unsigned,
    Signed,
    Half,
    BFloat,
    Float,
    Rgb10A2,
    SmallFloats,
}

/// What is done to each colour or depth between the two sides' scales.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Curve {
    None,
    EncodeSrgb,
    DecodeSrgb,
    ToDistance,
    ToDepth,
}

/// The source or the destination.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub(crate) struct Side {
    /// The bytes from one column, row, layer and channel to the next, in linear memory.
    pub strides: [i64; 4],
    /// The first texel, on a surface.
    pub origin: [u32; 3],
    pub access: Access,
    pub element_bytes: u32,
    /// The elements that are stored for a pixel, padding included.
    pub element_count: u32,
    pub encoding: Encoding,
    /// The range of an integer element.
    pub smallest: i32,
    pub largest: u32,
    /// The channels that have a meaning.
    pub channels: u32,
    /// Applied to each channel after it is decoded from a source, or before it is encoded.
    pub scale: [f32; 4],
    pub bias: [f32; 4],
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub(crate) struct Job {
    pub size: [u32; 3],
    /// Whether a thread's pixels are neighbours. Rows are then a multiple of four pixels, and one
    /// access takes four of the picture's texels.
    pub takes_neighbours: u32,
    /// Whether the two sides' integers mean the same, so that they need not pass through a float.
    pub is_exact: u32,
    pub swaps_red_and_blue: u32,
    /// The bits of a missing alpha: a float's, unless the job is exact.
    pub opaque: u32,
    pub curve: Curve,
    /// How many channels the curve is for, from the first on.
    pub curved_channels: u32,
    /// One over the distance of the near plane, and of the far.
    pub inverse_planes: [f32; 2],
}

impl Job {
    /// The largest size that one launch takes.
    pub fn check_size(size: Extent) -> Result<()> {
        let most_rows = MOST_BLOCKS * WIDE_BLOCK[1];
        if size.height > most_rows || size.depth > MOST_BLOCKS {
            return Err(Error::OutOfBounds {
                what: format!("a conversion of {size}"),
                bound: format!(
                    "one takes {most_rows} rows and {MOST_BLOCKS} layers; give a region"
                ),
            });
        }
        Ok(())
    }
}

/// Queues a conversion. Each end is an address or a surface, with the side that describes it.
/// `transfer` is what happens to the picture.
///
/// # Safety
/// Each end holds all that its side and the job's size describe, with the alignment that its access
/// needs, until the stream has passed the launch. The destination can be written.
pub(crate) unsafe fn convert(
    tensor: (u64, Side),
    picture: (u64, Side),
    mut job: Job,
    transfer: Transfer,
    stream: Stream,
) -> Result<()> {
    let context = stream.context;
    let function = context.function(Kernel::choose(&tensor.1, &picture.1, &job, transfer))?;
    let ((mut source, mut from), (mut destination, mut to)) = transfer.order(picture, tensor);
    let [width, height, layers] = job.size;
    let is_surface = picture.1.access != Access::Texels;
    let is_tall = is_surface && to.access != Access::Elements;
    let [block_width, block_height] = if is_tall { TALL_BLOCK } else { WIDE_BLOCK };
    let columns = width.div_ceil(block_width * PIXELS);
    let rows = height.div_ceil(block_height);
    let mut arguments: [*mut c_void; 5] = [
        (&raw mut source).cast(),
        (&raw mut destination).cast(),
        (&raw mut from).cast(),
        (&raw mut to).cast(),
        (&raw mut job).cast(),
    ];
    // SAFETY: the caller's promise, and these are the kernel's arguments.
    unsafe {
        cu!(
            context,
            cuLaunchKernel(
                function,
                columns,
                rows,
                layers,
                block_width,
                block_height,
                1,
                0,
                stream.raw,
                arguments.as_mut_ptr(),
                null_mut()
            )
        )
    }
}
