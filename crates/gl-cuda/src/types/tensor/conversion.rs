//! The options of a conversion.

use super::UpToFour;
use crate::types::{Error, Region, Result};

/// What a conversion does beside changing types and layouts. The same options serve both directions.
///
/// By default it covers the whole base level, flips, and takes the channels as RGBA. A picture's 0
/// to 1 is then 0 to 1 in floats, 0 to 255 in `u8`, and 0 to 65535 in `u16`. The values of an
/// integer format stay as they are.
///
/// ```
/// use gl_cuda::Conversion;
///
/// let for_a_classifier = Conversion::new().normalize(&[0.485, 0.456, 0.406], &[0.229, 0.224, 0.225]);
/// let from_a_generator = Conversion::new().range(-1.0, 1.0);
/// let in_millimetres = Conversion::new().metres(0.1, 50.0).range(0.0, 1000.0);
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Conversion {
    pub(crate) region: Region,
    pub(crate) flips: bool,
    pub(crate) is_bgr: bool,
    pub(crate) scaling: Option<Scaling>,
    pub(crate) tone: Option<Tone>,
}

/// How a tensor's numbers follow from a picture's values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Scaling {
    Range { low: f32, high: f32 },
    Normalized { mean: UpToFour<f32>, deviation: UpToFour<f32> },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Tone {
    EncodeSrgb,
    DecodeSrgb,
    Metres { near: f32, far: f32 },
}

impl UpToFour<f32> {
    /// A single number serves every channel.
    fn for_channel(self, channel: usize, channels: usize) -> Result<f64> {
        match self.count {
            1 => Ok(self.values[0].into()),
            count if count == channels => Ok(self.values[channel].into()),
            count => Err(Error::InvalidConversion {
                reason: format!(
                    "it has {count} means or deviations, and the tensor {channels} channels"
                ),
            }),
        }
    }
}

impl Default for Conversion {
    fn default() -> Self {
        Self { region: Region::ALL, flips: true, is_bgr: false, scaling: None, tone: None }
    }
}

impl Conversion {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Converts only this level, layer or rectangle of the picture.
    pub fn region(self, region: Region) -> Self {
        Self { region, ..self }
    }

    /// Whether the tensor's first row is the picture's last, which a window shows at the top. It is
    /// by default.
    pub fn flip(self, flips: bool) -> Self {
        Self { flips, ..self }
    }

    /// A tensor of three or four channels has blue first, as in OpenCV.
    pub fn bgr(self) -> Self {
        Self { is_bgr: true, ..self }
    }

    /// The picture's 0 is `low` in the tensor, and its 1 is `high`. This replaces
    /// [`normalize`](Self::normalize).
    pub fn range(self, low: f32, high: f32) -> Self {
        Self { scaling: Some(Scaling::Range { low, high }), ..self }
    }

    /// The tensor holds `(value - mean) / deviation`. Each list has one number, or one for each of
    /// the tensor's channels, in the tensor's order. This replaces [`range`](Self::range).
    pub fn normalize(self, mean: &[f32], deviation: &[f32]) -> Self {
        let (mean, deviation) = (UpToFour::new(mean), UpToFour::new(deviation));
        Self { scaling: Some(Scaling::Normalized { mean, deviation }), ..self }
    }

    /// The source holds linear light, and the destination gets sRGB. Alpha stays linear.
    ///
    /// A picture's format never causes this by itself: an sRGB format's bytes are taken as they are.
    pub fn encode_srgb(self) -> Self {
        Self { tone: Some(Tone::EncodeSrgb), ..self }
    }

    /// The source holds sRGB, and the destination gets linear light. Alpha stays as it is.
    pub fn decode_srgb(self) -> Self {
        Self { tone: Some(Tone::DecodeSrgb), ..self }
    }

    /// The picture holds the depths of a perspective projection, and the tensor the distances along
    /// the camera's axis. `near` is the distance at depth 0, and `far` that at depth 1, so swap them
    /// for reversed depth. One may be infinite.
    pub fn metres(self, near: f32, far: f32) -> Self {
        Self { tone: Some(Tone::Metres { near, far }), ..self }
    }
}

impl Scaling {
    /// The scale and the bias that turn a picture's value into the number in one of a tensor's
    /// channels.
    pub fn line(self, channel: usize, channels: usize) -> Result<(f64, f64)> {
        let (scale, bias) = match self {
            Self::Range { low, high } => (f64::from(high) - f64::from(low), low.into()),
            Self::Normalized { mean, deviation } => {
                let scale = 1.0 / deviation.for_channel(channel, channels)?;
                (scale, -mean.for_channel(channel, channels)? * scale)
            }
        };
        // Both directions must work in single precision.
        if [scale, bias, 1.0 / scale, bias / scale].iter().all(|&it| (it as f32).is_finite()) {
            return Ok((scale, bias));
        }
        let reason = match self {
            Self::Range { low, high } => {
                format!("the range from {low} to {high} is empty or not finite")
            }
            Self::Normalized { .. } => {
                format!(
                    "channel {channel} needs a finite mean, and a finite deviation that is not 0"
                )
            }
        };
        Err(Error::InvalidConversion { reason })
    }
}
