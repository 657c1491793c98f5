//! Seeded test data that a format can hold exactly.

use gl_cuda::Format;

/// From one 24-bit depth to the next.
pub const DEPTH_STEP: f64 = 1.0 / 0xff_ffff as f64;

/// Word `i` is `seed + i`, as the kernels have it.
pub fn words(count: usize, seed: u32) -> Vec<u32> {
    (0..count as u32).map(|index| seed.wrapping_add(index)).collect()
}

/// Whether it is a depth format, with a stencil or without.
pub fn is_depth(format: Format) -> bool {
    format.gl_format_and_type().0 == gl_cuda::glow::DEPTH_COMPONENT
}

/// Random bytes.
pub fn bytes(count: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Random texels, less the values that GL may change: NaNs, denormals, depths past 1, and −128.
pub fn texels(format: Format, count: usize, seed: u64) -> Vec<u8> {
    let mut bytes = bytes(count * format.texel_bytes(), seed);
    let name = format.to_string();
    for channel in bytes.chunks_mut(format.texel_bytes() / format.channels()) {
        let top = channel.len() - 1;
        match format {
            Format::Rgba4 => channel[0] = channel[0] % 16 * 17,
            Format::Depth24 | Format::Depth24Stencil8 => {
                let steps = u32::from_le_bytes(channel.try_into().unwrap()) >> 8;
                channel.copy_from_slice(&((f64::from(steps) * DEPTH_STEP) as f32).to_le_bytes());
            }
            Format::Depth32F | Format::Depth32FStencil8 => {
                channel[top] = channel[top] & 0x0f | 0x20
            }
            Format::R11G11B10F => {
                let word = u32::from_le_bytes(channel.try_into().unwrap());
                channel.copy_from_slice(&(word & !0x8020_0400 | 0x4010_0200).to_le_bytes());
            }
            _ if name.ends_with('F') => channel[top] = channel[top] & !0x40 | 0x20,
            _ if name.ends_with("SNORM") => channel[0] |= 1,
            _ => {}
        }
    }
    bytes
}

/// Asserts that two pictures are the same, but for a fourth channel that GL does not have. GL
/// may round a 24-bit depth either way.
#[track_caller]
pub fn assert_same(format: Format, seen: &[u8], expected: &[u8], what: &str) {
    let texel = format.texel_bytes();
    let kept = if format.is_padded() { texel / 4 * 3 } else { texel };
    assert_eq!(seen.len(), expected.len(), "{what}");
    let depth = |texel: &[u8]| f64::from(f32::from_le_bytes(texel.try_into().unwrap()));
    let is_same = |seen: &[u8], expected: &[u8]| match format {
        Format::Depth24 | Format::Depth24Stencil8 => {
            (depth(seen) - depth(expected)).abs() < 2.5 * DEPTH_STEP
        }
        _ => seen[..kept] == expected[..kept],
    };
    if seen != expected {
        let mut pairs = seen.chunks(texel).zip(expected.chunks(texel)).enumerate();
        let wrong = pairs.find(|(_, (seen, expected))| !is_same(seen, expected));
        assert!(wrong.is_none(), "{what}: (texel, (seen, expected)) is {wrong:?}");
    }
}
