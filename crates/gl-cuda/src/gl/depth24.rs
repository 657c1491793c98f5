//! Converts 24-bit depths on the host, in place, between floats and the integers that GL stores.
//!
//! Drivers round their own conversion as they like, so a depth that CUDA never touched could drift
//! a step at each hand-over. Here each depth comes back from a float exactly.

const LARGEST: f64 = 0xff_ffff as f64;

/// The layout and type with a depth's own bits on top of a stencil value. GL uploads it to any
/// depth image, and reads it only from one that has a stencil.
pub(super) const PACKED: (u32, u32) = (glow::DEPTH_STENCIL, glow::UNSIGNED_INT_24_8);

/// The layout and type in which 1 is `u32::MAX`.
pub(super) const WIDENED: (u32, u32) = (glow::DEPTH_COMPONENT, glow::UNSIGNED_INT);

fn convert(bytes: &mut [u8], convert: impl Fn(u32) -> u32) {
    for word in bytes.as_chunks_mut().0 {
        *word = convert(u32::from_ne_bytes(*word)).to_ne_bytes();
    }
}

/// From `layout`, which is one of the two above.
pub(super) fn to_floats(bytes: &mut [u8], layout: (u32, u32)) {
    let steps = |word: u32| match layout {
        PACKED => f64::from(word >> 8),
        _ => (f64::from(word) / f64::from(u32::MAX) * LARGEST).round(),
    };
    convert(bytes, |word| ((steps(word) / LARGEST) as f32).to_bits());
}

pub(super) fn to_packed(bytes: &mut [u8]) {
    let steps = |depth: f32| (f64::from(depth).clamp(0.0, 1.0) * LARGEST).round() as u32;
    convert(bytes, |bits| steps(f32::from_bits(bits)) << 8);
}
