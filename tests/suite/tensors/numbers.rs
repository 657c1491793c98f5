//! How tensors and pictures store numbers, worked out from GL's tables in plain `f64`.

use gl_cuda::{
    ElementType, Format, glow,
    half::{bf16, f16},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    /// With this many bits of mantissa, and of exponent. Any bit left over is a sign.
    Float(u32, u32),
}

const HALF: Kind = Kind::Float(10, 5);
const BFLOAT: Kind = Kind::Float(7, 8);
const SINGLE: Kind = Kind::Float(23, 8);

/// One number, some bits into a texel or an element.
#[derive(Debug, Clone, Copy)]
pub struct Field {
    pub kind: Kind,
    shift: u32,
    pub bits: u32,
    /// Its largest integer means 1.
    pub is_normalized: bool,
}

impl Field {
    pub fn of_element(element: ElementType) -> Self {
        let kind = match element {
            ElementType::I32 => Kind::Signed,
            ElementType::F16 => HALF,
            ElementType::Bf16 => BFLOAT,
            ElementType::F32 => SINGLE,
            _ => Kind::Unsigned,
        };
        Self { kind, shift: 0, bits: 8 * element.bytes() as u32, is_normalized: false }
    }

    /// One for each channel that GL has.
    pub fn of_format(format: Format) -> Vec<Self> {
        let count = if format.is_padded() { 3 } else { format.channels() };
        let plain =
            |kind| vec![(kind, 8 * (format.texel_bytes() / format.channels()) as u32); count];
        let parts = match format.gl_format_and_type().1 {
            glow::UNSIGNED_INT_2_10_10_10_REV => {
                [10, 10, 10, 2].map(|it| (Kind::Unsigned, it)).into()
            }
            glow::UNSIGNED_INT_10F_11F_11F_REV => {
                [6, 6, 5].map(|it| (Kind::Float(it, 5), it + 5)).into()
            }
            glow::BYTE | glow::SHORT | glow::INT => plain(Kind::Signed),
            glow::HALF_FLOAT => plain(HALF),
            glow::FLOAT => plain(SINGLE),
            _ => plain(Kind::Unsigned),
        };
        let mut end = 0;
        let field = |(kind, bits): (Kind, u32)| {
            end += bits;
            let is_normalized = !is_integer(format) && !matches!(kind, Kind::Float(..));
            Self { kind, shift: end - bits, bits, is_normalized }
        };
        parts.into_iter().map(field).collect()
    }

    fn mask(self) -> u128 {
        (1 << self.bits) - 1
    }

    pub fn get(self, bytes: &[u8]) -> u32 {
        (widen(bytes) >> self.shift & self.mask()) as u32
    }

    pub fn set(self, bytes: &mut [u8], bits: u32) {
        let others = widen(bytes) & !(self.mask() << self.shift);
        let word = others | (u128::from(bits) & self.mask()) << self.shift;
        bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
    }

    /// The lowest and the highest finite number.
    pub fn limits(self) -> (f64, f64) {
        let power = |exponent: u32| 2f64.powi(exponent as i32);
        match self.kind {
            Kind::Unsigned => (0.0, power(self.bits) - 1.0),
            Kind::Signed => {
                let size = power(self.bits - 1);
                (f64::from(self.is_normalized) - size, size - 1.0)
            }
            Kind::Float(mantissa, exponent) => {
                let size = (2.0 - 1.0 / power(mantissa)) * power((1 << (exponent - 1)) - 1);
                (if self.bits > mantissa + exponent { -size } else { 0.0 }, size)
            }
        }
    }

    pub fn number(self, bits: u32) -> f64 {
        let unused = 32 - self.bits;
        match self.kind {
            Kind::Unsigned => bits.into(),
            Kind::Signed => f64::from((bits << unused) as i32 >> unused).max(self.limits().0),
            BFLOAT => bf16::from_bits(bits as u16).into(),
            SINGLE => f32::from_bits(bits).into(),
            Kind::Float(mantissa, _) => f16::from_bits((bits << (10 - mantissa)) as u16).into(),
        }
    }

    /// The bits of a number that is about `number`, to make inputs with.
    pub fn bits_near(self, number: f64) -> u32 {
        let (low, high) = self.limits();
        match self.kind {
            Kind::Unsigned | Kind::Signed => number.clamp(low, high) as i64 as u32,
            HALF => f16::from_f64(number).to_bits().into(),
            BFLOAT => bf16::from_f64(number).to_bits().into(),
            SINGLE => (number as f32).to_bits(),
            Kind::Float(mantissa, _) => {
                u32::from(f16::from_f64(number.abs()).to_bits()) >> (10 - mantissa)
            }
        }
    }

    /// Whether `bits` are the nearest to some number within `slack` of `exact`.
    pub fn is_nearest(self, bits: u32, exact: f64, slack: f64) -> bool {
        let stored = self.number(bits);
        let (low, high) = self.limits();
        let Kind::Float(mantissa, exponent) = self.kind else {
            let saturated = if exact.is_nan() { 0.0 } else { exact.clamp(low, high) };
            let slack = if exact.is_finite() { slack } else { 0.0 };
            return (stored - saturated).abs() <= 0.5 + slack;
        };
        if exact.is_nan() {
            return stored.is_nan();
        }
        if exact.is_infinite() {
            return stored == if low == 0.0 { exact.max(0.0) } else { exact };
        }
        let saturated = exact.clamp(low, high);
        let lowest_exponent = f64::from(2 - (1 << (exponent - 1)));
        let step =
            (saturated.abs().log2().floor().max(lowest_exponent) - f64::from(mantissa)).exp2();
        (stored - saturated).abs() <= step / 2.0 + slack
    }
}

fn widen(bytes: &[u8]) -> u128 {
    let mut word = [0; 16];
    word[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(word)
}

pub fn is_integer(format: Format) -> bool {
    use glow::{RED_INTEGER, RG_INTEGER, RGBA_INTEGER, STENCIL_INDEX};
    matches!(format.gl_format_and_type().0, RED_INTEGER | RG_INTEGER | RGBA_INTEGER | STENCIL_INDEX)
}

pub fn is_depth(format: Format) -> bool {
    format.gl_format_and_type().0 == glow::DEPTH_COMPONENT
}
