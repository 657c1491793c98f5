//! One random conversion, and what docs/tensors.md says that it gives.

use super::numbers::{Field, Kind, is_depth, is_integer};
use fastrand::Rng;
use gl_cuda::{Conversion, ElementType, Extent, Format, Region, TensorLayout, TensorShape};
use std::ops::Range;

const PLANES: (f64, f64) = (0.5, 20.0);

/// What each case of the matrix fixes. The rest is random.
#[derive(Debug, Clone, Copy)]
pub struct Combination {
    pub format: Format,
    pub element: ElementType,
    pub layout: TensorLayout,
    pub channels: usize,
    pub reads_picture: bool,
}

impl Combination {
    pub fn is_allowed(self) -> bool {
        let own = Field::of_format(self.format).len();
        let (from, to) =
            if self.reads_picture { (own, self.channels) } else { (self.channels, own) };
        let is_wide_integer = matches!(self.element, ElementType::U32 | ElementType::I32);
        (from == to || to >= 3) && (is_integer(self.format) || !is_wide_integer)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Tone {
    Plain,
    Encode,
    Decode,
    Metres,
}

#[derive(Debug)]
pub struct Case {
    pub combination: Combination,
    picture_size: [usize; 3],
    origin: [usize; 3],
    /// The columns, rows, layers and channels, and their strides.
    sizes: [usize; 4],
    strides: [isize; 4],
    offset: usize,
    pub tensor_len: usize,
    flips: bool,
    is_bgr: bool,
    is_scaled: bool,
    /// The scale and the bias from a value to each of the tensor's channels.
    lines: [(f64, f64); 4],
    tone: Tone,
    pub shape: TensorShape,
    pub conversion: Conversion,
}

/// Where a channel is stored, and the scale and the bias from its value to its number.
struct Slot {
    bytes: Range<usize>,
    field: Field,
    line: (f64, f64),
}

impl Case {
    pub fn new(combination: Combination, picture: Extent, random: &mut Rng) -> Self {
        let picture_size = <[u32; 3]>::from(picture).map(|side| side as usize);
        let is_whole = random.bool();
        let origin = picture_size.map(|side| if is_whole { 0 } else { random.usize(..side) });
        let [width, height, layers] = [0, 1, 2].map(|axis| {
            let room = picture_size[axis] - origin[axis];
            if is_whole { room } else { random.usize(1..=room) }
        });
        let region = Region::ALL.at(origin.map(|it| it as u32));
        let region = region.size([width, height, layers].map(|it| it as u32));
        let mut case = Self {
            combination,
            picture_size,
            origin,
            sizes: [width, height, layers, combination.channels],
            strides: [0; 4],
            offset: 0,
            tensor_len: 0,
            flips: random.bool(),
            is_bgr: random.bool(),
            is_scaled: false,
            lines: [(1.0, 0.0); 4],
            tone: Tone::Plain,
            shape: TensorShape::new(&[]),
            conversion: Conversion::new().region(region),
        };
        case.lay_out(random);
        case.choose_options(random);
        case
    }

    /// Half of the tensors have no gaps. The others are sliced, permuted and reversed views.
    fn lay_out(&mut self, random: &mut Rng) {
        let mut axes = match self.combination.layout {
            TensorLayout::Hw => vec![1, 0],
            TensorLayout::Hwc => vec![1, 0, 3],
            _ => vec![3, 1, 0],
        };
        if self.sizes[2] > 1 || random.bool() {
            axes.insert(0, 2);
        }
        let is_view = random.bool();
        let now_and_then = |random: &mut Rng| is_view && random.u8(..4) == 0;
        let mut in_memory = axes.clone();
        if now_and_then(random) {
            random.shuffle(&mut in_memory);
        }
        self.offset = if now_and_then(random) { random.usize(..9) } else { 0 };
        self.tensor_len = self.offset;
        let mut stride = 1;
        for &axis in in_memory.iter().rev() {
            stride += if now_and_then(random) { random.usize(1..=4) } else { 0 };
            let is_reversed = now_and_then(random);
            self.strides[axis] = if is_reversed { -(stride as isize) } else { stride as isize };
            self.offset += if is_reversed { stride * (self.sizes[axis] - 1) } else { 0 };
            stride *= self.sizes[axis];
        }
        self.tensor_len += stride;
        let sizes: Vec<_> = axes.iter().map(|&axis| self.sizes[axis]).collect();
        let strides: Vec<_> = axes.iter().map(|&axis| self.strides[axis]).collect();
        self.shape = TensorShape::new(&sizes).layout(self.combination.layout);
        if is_view {
            self.shape = self.shape.strides(&strides).offset(self.offset);
        }
    }

    fn choose_options(&mut self, random: &mut Rng) {
        let Combination { format, element, channels, .. } = self.combination;
        let mut conversion = self.conversion.flip(self.flips);
        if self.is_bgr {
            conversion = conversion.bgr();
        }
        (self.tone, conversion) = match random.u8(..4) {
            _ if is_integer(format) => (Tone::Plain, conversion),
            0 | 1 if is_depth(format) => {
                (Tone::Metres, conversion.metres(PLANES.0 as f32, PLANES.1 as f32))
            }
            0 => (Tone::Encode, conversion.encode_srgb()),
            1 => (Tone::Decode, conversion.decode_srgb()),
            _ => (Tone::Plain, conversion),
        };
        let field = Field::of_element(element);
        let spans_its_type =
            field.kind == Kind::Unsigned && !is_integer(format) && self.tone != Tone::Metres;
        let full = if spans_its_type { field.limits().1 as f32 } else { 1.0 };
        let choice = random.u8(..4);
        self.is_scaled = choice < 2;
        if choice == 0 {
            let (low, high) = (-random.f32() * full, (0.5 + random.f32()) * full);
            conversion = conversion.range(low, high);
            self.lines = [(f64::from(high) - f64::from(low), low.into()); 4];
        } else if choice == 1 {
            let mean = [(); 4].map(|()| random.f32() / 2.0);
            let deviation = [(); 4].map(|()| (0.2 + random.f32()) / full);
            conversion = conversion.normalize(&mean[..channels], &deviation[..channels]);
            self.lines = [0, 1, 2, 3].map(|channel| {
                let scale = 1.0 / f64::from(deviation[channel]);
                (scale, -f64::from(mean[channel]) * scale)
            });
        } else {
            self.lines = [(full.into(), 0.0); 4];
        }
        self.conversion = conversion;
    }

    /// The source's and the destination's channels of each pixel, in the order RGBA.
    fn pixels(&self) -> impl Iterator<Item = (Vec<Slot>, Vec<Slot>)> {
        let Combination { format, element, reads_picture, .. } = self.combination;
        let [width, height, layers, channels] = self.sizes;
        let fields = Field::of_format(format);
        (0..width * height * layers).map(move |index| {
            let [x, y, z] = [index % width, index / width % height, index / width / height];
            let [left, bottom, front] = self.origin;
            let texel =
                ((front + z) * self.picture_size[1] + bottom + y) * self.picture_size[0] + left + x;
            let in_picture = fields.iter().map(|&field| Slot {
                bytes: texel * format.texel_bytes()..(texel + 1) * format.texel_bytes(),
                field,
                line: (if field.is_normalized { field.limits().1 } else { 1.0 }, 0.0),
            });
            let row = if self.flips { height - 1 - y } else { y };
            let in_tensor = (0..channels).map(|colour| {
                let channel =
                    if self.is_bgr && channels >= 3 { [2, 1, 0, 3][colour] } else { colour };
                let steps = [x, row, z, channel].into_iter().zip(self.strides);
                let distance: isize = steps.map(|(index, stride)| index as isize * stride).sum();
                let start = self.offset.checked_add_signed(distance).unwrap() * element.bytes();
                let field = Field::of_element(element);
                Slot { bytes: start..start + element.bytes(), field, line: self.lines[channel] }
            });
            let (picture, tensor) = (in_picture.collect(), in_tensor.collect());
            if reads_picture { (picture, tensor) } else { (tensor, picture) }
        })
    }

    /// Puts values in and around the usual range into the source's floats, and a few wild ones. Its
    /// integers stay as they are, which is random.
    pub fn fill_source(&self, source: &mut [u8], random: &mut Rng) {
        const WILD: [f64; 7] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 7e4, -5e9, 5e9, 3e-6];
        let Combination { format, reads_picture, .. } = self.combination;
        for slot in self.pixels().flat_map(|(from, _)| from) {
            let value = match self.tone {
                Tone::Metres if reads_picture => random.f64(),
                Tone::Metres => random.f64() * 25.0,
                _ if random.u8(..16) == 0 => WILD[random.usize(..WILD.len())],
                _ if is_integer(format) => random.f64() * 400.0 - 100.0,
                _ => random.f64() * 1.5 - 0.25,
            };
            if matches!(slot.field.kind, Kind::Float(..)) || random.bool() {
                let bits = slot.field.bits_near(value * slot.line.0 + slot.line.1);
                slot.field.set(&mut source[slot.bytes], bits);
            }
        }
    }

    fn curve(&self, value: f64) -> f64 {
        let (near, far) = PLANES;
        match self.tone {
            Tone::Plain => value,
            Tone::Encode if value <= 0.003_130_8 => value * 12.92,
            Tone::Encode => 1.055 * value.powf(1.0 / 2.4) - 0.055,
            Tone::Decode if value <= 0.040_45 => value / 12.92,
            Tone::Decode => ((value + 0.055) / 1.055).powf(2.4),
            Tone::Metres if self.combination.reads_picture => {
                near * far / (far - value * (far - near))
            }
            Tone::Metres => {
                let distance = value.clamp(near, far);
                far * (distance - near) / (distance * (far - near))
            }
        }
    }

    /// Checks each converted number, and that nothing else of the destination has changed.
    pub fn check(&self, source: &[u8], before: &[u8], after: &[u8]) {
        let format = self.combination.format;
        let mut expected = before.to_vec();
        for (from, to) in self.pixels() {
            for (colour, slot) in to.iter().enumerate() {
                let given =
                    if from.len() == 1 && colour < 3 { from.first() } else { from.get(colour) };
                // The value, and the size of the terms that single precision had to add for it.
                let (value, size) = match given {
                    Some(Slot { bytes, field, line: (scale, bias) }) => {
                        let number = field.number(field.get(&source[bytes.clone()]));
                        let value = (number - bias) / scale;
                        (if colour < 3 { self.curve(value) } else { value }, (bias / scale).abs())
                    }
                    None if colour < 3 => (0.0, 0.0),
                    None if is_integer(format) => {
                        (Field::of_format(format).last().unwrap().limits().1, 0.0)
                    }
                    None => (1.0, 0.0),
                };
                let (scale, bias) = slot.line;
                let precision = match self.tone {
                    Tone::Plain if is_integer(format) && !self.is_scaled => 0.0,
                    Tone::Plain => 4e-7,
                    _ => 1e-5,
                };
                let slack = precision * ((value.abs() + size) * scale.abs() + bias.abs());
                let exact = value * scale + bias;
                // A float has 24 bits, so a wider integer is rounded twice on its way to a half.
                let slack = if matches!(slot.field.kind, Kind::Float(..)) {
                    slack + exact.abs() * 6e-8
                } else {
                    slack
                };
                let bits = slot.field.get(&after[slot.bytes.clone()]);
                assert!(
                    slot.field.is_nearest(bits, exact, slack),
                    "channel {colour} at byte {} is {}, and not {exact}, in {self:?}",
                    slot.bytes.start,
                    slot.field.number(bits),
                );
                // This takes in a texel's padding, which is unspecified.
                expected[slot.bytes.clone()].copy_from_slice(&after[slot.bytes.clone()]);
            }
        }
        assert!(expected == after, "something else has changed in {self:?}");
    }
}
