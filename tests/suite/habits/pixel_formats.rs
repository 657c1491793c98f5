//! `PixelBuffer::read_from` and `write_to`, for every pair of formats.
//!
//! The right answer is the driver's own conversion of the same data, between host memory and a
//! plain texture. All the pairs of one buffer format share their hand-overs.

use super::{
    device::{Device, Snapshot},
    report::{Report, compare_texels},
    route::{Frame, Group, Route, Runner, Steps},
};
use anyhow::{anyhow, ensure};
use gl_cuda::{
    Error, Format, GlImage, GlName, ObjectId, PixelBuffer, PixelView, Target, Writable, glow::*,
};
use gl_cuda_tests::{Result, Rig, gl_objects::Level, pattern};
use std::collections::HashMap;

/// Rows are whole words in every format, so the library's shader is used wherever it can be.
const SIZE: [u32; 2] = [8, 2];
const TEXELS: usize = (SIZE[0] * SIZE[1]) as usize;

/// GL converts between two formats only if they are of one family.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    Colour,
    Integer,
    Depth,
    Stencil,
}

impl Family {
    fn of(format: Format) -> Self {
        match format.gl_format_and_type().0 {
            RED_INTEGER | RG_INTEGER | RGBA_INTEGER => Self::Integer,
            DEPTH_COMPONENT => Self::Depth,
            STENCIL_INDEX => Self::Stencil,
            _ => Self::Colour,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transfer {
    ReadFrom,
    WriteTo,
}

#[derive(Debug, Clone, Copy)]
struct Pair {
    buffer: Format,
    transfer: Transfer,
    texture: Format,
}

fn all_formats() -> impl Iterator<Item = Format> {
    Format::ALL.iter().copied()
}

fn new_texture(rig: &Rig, format: Format) -> Level {
    rig.new_image(Some(Target::Tex2d), format, SIZE, 1)
}

fn texture_of_each_format(rig: &Rig) -> HashMap<Format, Level> {
    all_formats().map(|format| (format, new_texture(rig, format))).collect()
}

/// Runs every pair of formats within each of these families.
pub fn run(rig: &Rig, transfer: Transfer, families: &[Family]) -> Result<Report> {
    rig.gl(|_| {
        let mut runner = Runner::new(rig)?;
        let references = texture_of_each_format(rig);
        for buffer in all_formats().filter(|&it| families.contains(&Family::of(it))) {
            let textures = all_formats().filter(|&it| Family::of(it) == Family::of(buffer));
            let cells: Vec<_> =
                textures.map(|texture| Pair { buffer, transfer, texture }).collect();
            let discards = transfer == Transfer::WriteTo;
            runner.run(Group { cells: &cells, route: Route::Map, discards }, |&pair| {
                let handle = rig.interop.create_pixel_buffer(pair.buffer, SIZE)?;
                let texture = new_texture(rig, pair.texture);
                let reference = references[&pair.texture];
                let steps = PixelSteps {
                    rig,
                    pair,
                    texture,
                    reference,
                    source: Vec::new(),
                    expected: Vec::new(),
                };
                Ok((steps, handle))
            });
        }
        Ok(runner.report)
    })
}

/// Tries both transfers on every pair of formats from different families.
pub fn run_refusals(rig: &Rig) -> Result<Report> {
    rig.gl(|_| {
        let mut report = Report::default();
        let textures = texture_of_each_format(rig);
        for buffer in all_formats() {
            let mut pixels = rig.interop.create_pixel_buffer(buffer, SIZE)?;
            // The stencil beside a depth can be read, as `twins::` shows.
            let holds_it = |texture: Format| {
                Family::of(texture) == Family::of(buffer)
                    || buffer == Format::Stencil8 && texture.to_string().contains("STENCIL")
            };
            for texture in all_formats().filter(|&it| !holds_it(it)) {
                let image = GlImage::Texture(textures[&texture].name);
                let read = (Transfer::ReadFrom, pixels.read_from(image));
                let write = (Transfer::WriteTo, pixels.write_to(image));
                for (transfer, result) in [read, write] {
                    let outcome = match result {
                        Err(Error::WrongFormat { .. }) => Ok(()),
                        other => Err(anyhow!("expected WrongFormat, got {other:?}")),
                    };
                    report.record(format!("{:?}", Pair { buffer, transfer, texture }), outcome);
                }
            }
        }
        Ok(report)
    })
}

struct PixelSteps<'r> {
    rig: &'r Rig,
    pair: Pair,
    texture: Level,
    /// A texture of the same format, which the library never sees.
    reference: Level,
    /// What the transfer's source holds in this frame.
    source: Vec<u8>,
    /// What the transfer's destination should hold in this frame.
    expected: Vec<u8>,
}

impl PixelSteps<'_> {
    /// From a new buffer of GL's own. From the host's memory, NVIDIA's driver converts a signed
    /// 16-bit zero by an older rule, which does not give zero.
    fn unpack_to_reference(&self, texels: &[u8]) {
        let buffer = self.rig.new_buffer(texels);
        let (layout, ty) = self.pair.buffer.gl_format_and_type();
        let [width, height] = SIZE.map(|side| side as i32);
        self.rig.with_texture(TEXTURE_2D, self.reference.name, |gl| unsafe {
            gl.bind_buffer(PIXEL_UNPACK_BUFFER, Some(NativeBuffer(buffer)));
            let start = PixelUnpackData::BufferOffset(0);
            gl.tex_sub_image_2d(TEXTURE_2D, 0, 0, 0, width, height, layout, ty, start);
            gl.delete_buffer(NativeBuffer(buffer));
        });
    }

    /// Sets `source` and `expected` for a frame.
    fn prepare(&mut self, frame: Frame) -> Result<()> {
        let (from, to) = match self.pair.transfer {
            Transfer::ReadFrom => (self.pair.texture, self.pair.buffer),
            Transfer::WriteTo => (self.pair.buffer, self.pair.texture),
        };
        let source = exactly_convertible(from, to, frame.number.into());
        // These helpers take a level's format as the layout of the host's memory.
        match self.pair.transfer {
            Transfer::ReadFrom => {
                self.rig.write_image(Level { format: from, ..self.reference }, &source)
            }
            Transfer::WriteTo => self.unpack_to_reference(&source),
        }
        let expected = self.rig.read_image(Level { format: to, ..self.reference });
        let is_new = compare_texels(to, &expected, &self.expected).is_err();
        ensure!(is_new, "the driver's answer is that of the last frame, so a stale one would pass");
        self.expected = expected;
        self.source = source;
        Ok(())
    }
}

impl Steps for PixelSteps<'_> {
    type Handle = PixelBuffer<Format>;

    fn name_of(handle: &Self::Handle) -> GlName {
        handle.name()
    }

    fn gl_writes(&mut self, frame: Frame, pixels: &mut Self::Handle) -> Result<()> {
        self.prepare(frame)?;
        if self.pair.transfer == Transfer::ReadFrom {
            self.rig.write_image(self.texture, &self.source);
            pixels.read_from(GlImage::Texture(self.texture.name))?;
        }
        Ok(())
    }

    fn cuda_works<A: Writable>(
        &mut self,
        _: Frame,
        device: &mut Device,
        mut view: PixelView<'_, Format, A>,
    ) -> Result<Vec<Snapshot>> {
        if self.pair.transfer == Transfer::ReadFrom {
            return Ok(vec![device.snapshot_buffer(&view, self.pair.buffer, &self.expected)?]);
        }
        view.write(&self.source)?;
        Ok(Vec::new())
    }

    fn gl_reads(&mut self, pixels: &Self::Handle) -> Result<()> {
        if self.pair.transfer == Transfer::ReadFrom {
            return Ok(());
        }
        pixels.write_to(GlImage::Texture(self.texture.name))?;
        compare_texels(self.pair.texture, &self.rig.read_image(self.texture), &self.expected)
    }
}

impl Drop for PixelSteps<'_> {
    fn drop(&mut self) {
        self.rig.delete(&[ObjectId::Texture(self.texture.name)]);
    }
}

/// Random texels of format `from` that need no rounding to become `to`. A driver may round
/// differently on the CPU and on the GPU.
fn exactly_convertible(from: Format, to: Format, seed: u64) -> Vec<u8> {
    let has_same_layout = from.gl_format_and_type() == to.gl_format_and_type();
    // Hardly any 24-bit depth is a float exactly.
    let rounds =
        [from, to].iter().any(|it| matches!(it, Format::Depth24 | Format::Depth24Stencil8));
    if !rounds && (from == to || has_same_layout && !from.is_padded() && to != Format::Rgba4) {
        return pattern::texels(from, TEXELS, seed);
    }
    // Every colour and depth format holds 0 and 1, and every integer channel holds 0 to 3.
    let largest = if Family::of(from) == Family::Integer { 3 } else { 1 };
    let mut random = fastrand::Rng::with_seed(seed);
    let texel = |_| {
        let mut channels = [(); 4].map(|()| random.u32(0..=largest));
        if from.is_padded() {
            // This is also GL's value for a missing alpha, so it does not matter which is taken.
            channels[3] = 1;
        }
        encode(from, channels)
    };
    (0..TEXELS).flat_map(texel).collect()
}

/// The bytes of a texel with these small values, of which a format may use only the first.
fn encode(format: Format, channels: [u32; 4]) -> Vec<u8> {
    let ty = format.gl_format_and_type().1;
    let is_integer = Family::of(format) == Family::Integer;
    // The bits that stand for 1 in each channel of a packed texel.
    let packed_ones = match ty {
        UNSIGNED_INT_2_10_10_10_REV if is_integer => Some([1, 1 << 10, 1 << 20, 1 << 30]),
        UNSIGNED_INT_2_10_10_10_REV => Some([0x3ff, 0x3ff << 10, 0x3ff << 20, 3 << 30]),
        UNSIGNED_INT_10F_11F_11F_REV => Some([0x3c0, 0x3c0 << 11, 0x1e0 << 22, 0]),
        _ => None,
    };
    if let Some(ones) = packed_ones {
        let word: u32 = channels.iter().zip(ones).map(|(value, one)| value * one).sum();
        return word.to_le_bytes().to_vec();
    }
    let one = match ty {
        _ if is_integer => 1,
        UNSIGNED_BYTE => 0xff,
        BYTE => 0x7f,
        UNSIGNED_SHORT => 0xffff,
        SHORT => 0x7fff,
        HALF_FLOAT => 0x3c00,
        FLOAT => 1f32.to_bits(),
        _ => unreachable!("{format} has a type that is not listed"),
    };
    let channel_bytes = format.texel_bytes() / format.channels();
    let bytes = |value: &u32| (value * one).to_le_bytes().into_iter().take(channel_bytes);
    channels[..format.channels()].iter().flat_map(bytes).collect()
}
