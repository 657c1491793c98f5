//! Loads and launches the kernel of `convert.cu`, whose arguments are mirrored here.

use super::{Context, Raw, Stream};
use crate::types::{Error, Extent, Result};
use cudarc::driver::sys;
use std::{ffi::c_void, ptr::null_mut};

const PTX: &str = concat!(include_str!("convert.ptx"), "\0");

/// The pixels that one thread converts.
pub(crate) const PIXELS: u32 = 4;
const BLOCK: [u32; 2] = [32, 8];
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
    /// As many accesses as there are channels, for four neighbouring pixels with no gaps.
    Rows,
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
    /// From one of a thread's pixels to the next. See `Job::pixel_step`.
    pub pixel_step: u32,
    /// Whether both sides hold 32-bit integers, which must not pass through a float.
    pub is_exact: u32,
    pub swaps_red_and_blue: u32,
    /// The bits of a missing alpha: a float's, unless the job is exact.
    pub opaque: u32,
    pub curve: Curve,
    /// One over the distance of the near plane, and of the far.
    pub inverse_planes: [f32; 2],
}

impl Job {
    /// A thread takes neighbouring pixels if it can reach them together. Otherwise neighbouring
    /// threads do, so that the GPU can merge their accesses.
    pub fn pixel_step(moves_together: bool) -> u32 {
        if moves_together { 1 } else { BLOCK[0] }
    }

    /// The largest size that one launch takes.
    pub fn check_size(size: Extent) -> Result<()> {
        let most_rows = MOST_BLOCKS * BLOCK[1];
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

/// The kernel, in a module that its context unloads.
#[derive(Clone, Copy)]
pub(super) struct Converter {
    module: Raw<sys::CUmod_st>,
    function: Raw<sys::CUfunc_st>,
}

impl Converter {
    fn load(context: &Context) -> Result<Self> {
        let mut converter = Self { module: Raw::NULL, function: Raw::NULL };
        let Self { module, function } = &mut converter;
        // SAFETY: the pointers are valid, and both texts end with a zero.
        unsafe {
            cu_beside_captures!(context, cuModuleLoadData(&mut module.0, PTX.as_ptr().cast()))?;
            let name = c"convert".as_ptr();
            cu_beside_captures!(context, cuModuleGetFunction(&mut function.0, module.0, name))
                .inspect_err(|_| drop(converter.unload(context)))?;
        }
        Ok(converter)
    }

    /// # Safety
    /// It is not launched again.
    pub unsafe fn unload(self, context: &Context) -> Result<()> {
        // SAFETY: the caller's promise, and the driver lets queued launches finish.
        unsafe { cu_beside_captures!(context, cuModuleUnload(self.module.0)) }
    }
}

impl Context {
    /// The driver compiles the PTX here, so a program that converts nothing never waits for that.
    fn converter(&self) -> Result<Converter> {
        let mut converter = self.converter.lock();
        match *converter {
            Some(loaded) => Ok(loaded),
            None => Ok(*converter.insert(Converter::load(self)?)),
        }
    }
}

/// Queues a conversion. Each end is an address or a surface, with the side that describes it.
///
/// # Safety
/// Each end holds all that its side and the job's size describe, with the alignment that its access
/// needs, until the stream has passed the launch. The destination can be written.
pub(crate) unsafe fn convert(
    (mut source, mut from): (u64, Side),
    (mut destination, mut to): (u64, Side),
    mut job: Job,
    stream: Stream,
) -> Result<()> {
    let context = stream.context;
    let function = context.converter()?.function.0;
    let [width, height, layers] = job.size;
    let columns = width.div_ceil(BLOCK[0] * PIXELS);
    let rows = height.div_ceil(BLOCK[1]);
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
                BLOCK[0],
                BLOCK[1],
                1,
                0,
                stream.raw,
                arguments.as_mut_ptr(),
                null_mut()
            )
        )
    }
}
