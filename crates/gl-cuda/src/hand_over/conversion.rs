//! Checks a conversion between a tensor and a picture, and works out the kernel's arguments.
//!
//! Both sides are scaled to and from the picture's *values*: 0 to 1 for a normalised format, and
//! the stored numbers for any other.

use crate::{
    cuda::convert::{Access, Curve, Encoding, Job, Side},
    types::{
        Axes, Conversion, ElementType, Error, Format, ImageShape, RawTensor, Result, Scaling, Slab,
        Target, Tone, Transfer,
        format::{Channel, Class},
    },
};
use std::ops::Range;

/// Where CUDA has a picture.
#[derive(Clone, Copy)]
pub(super) enum Texels {
    Surface,
    /// A pixel buffer at this address.
    Linear(u64),
}

/// A conversion that stays within its picture, and within `tensor_bytes`.
pub(super) struct Plan {
    pub level: u32,
    /// The address of a pixel buffer's first converted texel.
    pub picture_start: Option<u64>,
    pub picture: Side,
    /// The address of the element that goes with that texel.
    pub tensor_start: u64,
    pub tensor: Side,
    pub tensor_bytes: Range<u64>,
    pub job: Job,
}

impl Plan {
    /// `transfer` is what happens to the picture. `capacity` is the number of elements in the
    /// tensor's memory, if that is known.
    pub fn new(
        (image, texels): (&ImageShape, Texels),
        (tensor, capacity): (RawTensor, Option<usize>),
        conversion: &Conversion,
        transfer: Transfer,
    ) -> Result<Self> {
        let slab = conversion.region.resolve(image)?;
        Job::check_size(slab.size)?;
        let axes = tensor.shape.fit(slab.size)?;
        let tensor_bytes = checked_bytes(tensor, &axes, capacity)?;
        if transfer == Transfer::Read && axes.may_overlap() {
            let reason =
                format!("its elements overlap, so it cannot take a picture of {}", slab.size);
            return Err(tensor.shape.refusal(reason));
        }
        check_contents(tensor, axes.channels(), image.format, transfer)?;

        let (tensor_start, mut tensor_side) =
            tensor_side(tensor, &axes, image.format, conversion, transfer)?;
        let (picture_start, mut picture_side) = picture_side(image, texels, slab, transfer);
        let is_exact = have_same_integers(&tensor_side, &picture_side)
            && conversion.scaling.is_none()
            && conversion.tone.is_none();
        let opaque = match (is_exact, image.format.is_integer()) {
            (true, _) => {
                let (_, destination) = transfer.order(picture_side, tensor_side);
                destination.largest.min(picture_side.largest)
            }
            (false, true) => (largest_in_channel(&picture_side, 3) as f32).to_bits(),
            (false, false) => 1f32.to_bits(),
        };
        let (curve, inverse_planes) = curve(conversion.tone, image.format, transfer)?;
        let mut job = Job {
            size: slab.size.into(),
            takes_neighbours: false.into(),
            is_exact: is_exact.into(),
            swaps_red_and_blue: (conversion.is_bgr && axes.channels() >= 3).into(),
            opaque,
            curve,
            // Alpha is linear.
            curved_channels: 3,
            inverse_planes,
        };
        job.choose_accesses((tensor_start, &mut tensor_side), (picture_start, &mut picture_side));
        Ok(Self {
            level: slab.level,
            picture_start,
            picture: picture_side,
            tensor_start,
            tensor: tensor_side,
            tensor_bytes,
            job,
        })
    }
}

/// Whether numbers that are not scaled can go from one side to the other as bits. Those of 32 bits
/// must, since a float would round them.
fn have_same_integers(one: &Side, other: &Side) -> bool {
    let suits = |side: &Side| match side.encoding {
        Encoding::Unsigned => true,
        Encoding::Signed => side.element_bytes == 4,
        _ => false,
    };
    one.element_bytes == other.element_bytes && suits(one) && suits(other)
}

/// The addresses that a tensor spans, if they lie in its memory.
fn checked_bytes(tensor: RawTensor, axes: &Axes, capacity: Option<usize>) -> Result<Range<u64>> {
    let RawTensor { address, element, shape } = tensor;
    let span = axes.span();
    let out_of_bounds = |bound| {
        let what = format!("a tensor of {shape}, from element {} to {},", span.start, span.end);
        Error::OutOfBounds { what, bound }
    };
    if let Some(capacity) = capacity.filter(|&it| span.start < 0 || span.end > it as i128) {
        return Err(out_of_bounds(format!("its memory has {capacity} elements")));
    }
    let align = element.bytes();
    if !address.is_multiple_of(align as u64) {
        return Err(Error::Misaligned { element: element.name(), align, offset: address as usize });
    }
    // With 63 bits, any difference between two of its addresses is a valid stride.
    let at = |index: i128| {
        let address = i64::try_from(i128::from(address) + index * align as i128).ok()?;
        u64::try_from(address).ok()
    };
    let bytes = at(span.start).zip(at(span.end)).map(|(start, end)| start..end);
    bytes.ok_or_else(|| out_of_bounds(format!("no memory at {address:#x} reaches so far")))
}

/// Refuses a tensor whose elements do not suit the format, or that would lose a colour.
fn check_contents(
    tensor: RawTensor,
    channels: usize,
    format: Format,
    transfer: Transfer,
) -> Result<()> {
    let element = tensor.element;
    let own = colour_channels(format);
    let (from, to) = transfer.order(own, channels);
    let reason = if matches!(element, ElementType::U32 | ElementType::I32) && !format.is_integer() {
        format!("`{element}` is for integer formats, and the picture is {format}; use floats")
    } else if from != to && to < 3 {
        format!("it has {channels} channels, and {format} has {own}")
    } else {
        return Ok(());
    };
    Err(tensor.shape.refusal(reason))
}

/// The channels that GL has.
fn colour_channels(format: Format) -> usize {
    match format {
        Format::R11G11B10F => 3,
        _ if format.is_packed() => 4,
        _ if format.is_padded() => 3,
        _ => format.channels(),
    }
}

fn curve(tone: Option<Tone>, format: Format, transfer: Transfer) -> Result<(Curve, [f32; 2])> {
    let is_depth = format.row().class == Class::Depth;
    let refuse = |reason| Err(Error::InvalidConversion { reason });
    match tone {
        None => Ok((Curve::None, [0.0; 2])),
        Some(Tone::Metres { .. }) if format.is_integer() || colour_channels(format) != 1 => {
            refuse(format!("metres need a picture of depths, and this is {format}"))
        }
        Some(Tone::Metres { near, far }) => {
            let inverse = [1.0 / near, 1.0 / far];
            let is_finite = inverse.iter().all(|it| it.is_finite());
            if !(near > 0.0 && far > 0.0 && is_finite && inverse[0] != inverse[1]) {
                return refuse(format!(
                    "the planes at {near} and {far} must differ, and lie past 0"
                ));
            }
            match transfer {
                Transfer::Read => Ok((Curve::ToDistance, inverse)),
                Transfer::Write => Ok((Curve::ToDepth, inverse)),
            }
        }
        Some(_) if format.is_integer() || is_depth => {
            refuse(format!("sRGB is for colours, and the picture is {format}"))
        }
        Some(Tone::EncodeSrgb) => Ok((Curve::EncodeSrgb, [0.0; 2])),
        Some(Tone::DecodeSrgb) => Ok((Curve::DecodeSrgb, [0.0; 2])),
    }
}

/// A side with these elements, which are reached one by one and are not scaled.
fn plain_side(encoding: Encoding, element_bytes: usize, element_count: usize) -> Side {
    let is_signed = encoding == Encoding::Signed;
    let largest = u32::MAX >> (32 - 8 * element_bytes + usize::from(is_signed));
    Side {
        strides: [0; 4],
        origin: [0; 3],
        access: Access::Elements,
        element_bytes: element_bytes as u32,
        element_count: element_count as u32,
        encoding,
        smallest: if is_signed { !largest as i32 } else { 0 },
        largest,
        channels: element_count as u32,
        scale: [1.0; 4],
        bias: [0.0; 4],
    }
}

/// Scales a channel whose stored number is `value * scale + bias`.
fn set_line(side: &mut Side, channel: usize, (scale, bias): (f64, f64), is_source: bool) {
    let (scale, bias) = if is_source { (1.0 / scale, -bias / scale) } else { (scale, bias) };
    side.scale[channel] = scale as f32;
    side.bias[channel] = bias as f32;
}

fn largest_in_channel(side: &Side, channel: usize) -> u32 {
    match (side.encoding, channel) {
        (Encoding::Rgb10A2, 3) => 3,
        (Encoding::Rgb10A2, _) => 1023,
        _ => side.largest,
    }
}

/// The caller has checked the tensor's span, so no address or stride overflows.
fn tensor_side(
    tensor: RawTensor,
    axes: &Axes,
    format: Format,
    conversion: &Conversion,
    transfer: Transfer,
) -> Result<(u64, Side)> {
    let encoding = match tensor.element {
        ElementType::U8 | ElementType::U16 | ElementType::U32 => Encoding::Unsigned,
        ElementType::I32 => Encoding::Signed,
        ElementType::F16 => Encoding::Half,
        ElementType::Bf16 => Encoding::BFloat,
        ElementType::F32 => Encoding::Float,
    };
    let element_bytes = tensor.element.bytes();
    let mut side = plain_side(encoding, element_bytes, axes.channels());
    side.strides = axes.strides.map(|stride| (stride * element_bytes as isize) as i64);
    let mut start = tensor.address + (axes.offset * element_bytes) as u64;
    if conversion.flips {
        let last_row = axes.sizes[1] as i64 - 1;
        start = start.wrapping_add_signed(last_row * side.strides[1]);
        side.strides[1] = -side.strides[1];
    }

    let is_in_metres = matches!(conversion.tone, Some(Tone::Metres { .. }));
    let spans_its_type = encoding == Encoding::Unsigned && !format.is_integer() && !is_in_metres;
    let high = if spans_its_type { side.largest as f32 } else { 1.0 };
    let scaling = conversion.scaling.unwrap_or(Scaling::Range { low: 0.0, high });
    for channel in 0..axes.channels() {
        let line = scaling.line(channel, axes.channels())?;
        set_line(&mut side, channel, line, transfer == Transfer::Write);
    }
    Ok((start, side))
}

fn picture_side(
    image: &ImageShape,
    texels: Texels,
    slab: Slab,
    transfer: Transfer,
) -> (Option<u64>, Side) {
    let mut side = side_of_format(image.format, transfer == Transfer::Read);
    let Texels::Linear(address) = texels else {
        side.origin = slab.origin;
        side.access = match image.target {
            Target::Tex1d | Target::Tex2d | Target::Rectangle => Access::Surface2d,
            Target::Tex3d => Access::Surface3d,
            Target::Tex2dArray => Access::SurfaceLayered,
            Target::Cube => Access::SurfaceCube,
        };
        return (None, side);
    };
    let column = image.format.texel_bytes() as i64;
    let row = column * i64::from(image.size.width);
    side.strides = [column, row, row * i64::from(image.size.height), side.element_bytes.into()];
    let offsets = slab.origin.iter().zip(side.strides).map(|(&at, stride)| i64::from(at) * stride);
    let start = address.wrapping_add_signed(offsets.sum());
    side.access = Access::Texels;
    (Some(start), side)
}

fn side_of_format(format: Format, is_source: bool) -> Side {
    let row = format.row();
    let encoding = match row.channel {
        _ if format == Format::R11G11B10F => Encoding::SmallFloats,
        _ if format.is_packed() => Encoding::Rgb10A2,
        Channel::U8 | Channel::U16 | Channel::U32 => Encoding::Unsigned,
        Channel::I8 | Channel::I16 | Channel::I32 => Encoding::Signed,
        Channel::F16 => Encoding::Half,
        Channel::F32 => Encoding::Float,
    };
    let mut side = plain_side(encoding, row.channel.bytes(), format.channels());
    side.channels = colour_channels(format) as u32;
    if row.class == Class::Snorm {
        // The lowest integer means -1 too.
        side.smallest += 1;
    }
    let holds_integers =
        matches!(encoding, Encoding::Unsigned | Encoding::Signed | Encoding::Rgb10A2);
    if holds_integers && !format.is_integer() {
        for channel in 0..4 {
            let scale = largest_in_channel(&side, channel).into();
            set_line(&mut side, channel, (scale, 0.0), is_source);
        }
    }
    side
}
