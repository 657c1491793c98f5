//! `--verify`: the filters on the CPU, and the comparison of every frame with them.

use crate::filter::Filter;
use anyhow::{Context, Result, bail};
use image::{Rgba, RgbaImage};
use std::collections::VecDeque;

const SMOOTH: [i32; 3] = [1, 2, 1];
const SLOPE: [i32; 3] = [-1, 0, 1];

fn filtered(filter: Filter, input: &RgbaImage) -> RgbaImage {
    let (width, height) = input.dimensions();
    RgbaImage::from_fn(width, height, |x, y| {
        let columns = [x.max(1) - 1, x, (x + 1).min(width - 1)];
        let rows = [y.max(1) - 1, y, (y + 1).min(height - 1)];
        let sums = |across: [i32; 3], up: [i32; 3]| {
            let mut sums = [0; 4];
            for index in 0..9 {
                let pixel = input[(columns[index % 3], rows[index / 3])];
                let weight = across[index % 3] * up[index / 3];
                sums.iter_mut()
                    .zip(pixel.0)
                    .for_each(|(sum, value)| *sum += weight * i32::from(value));
            }
            sums
        };
        let [red, green, blue, alpha] = input[(x, y)].0;
        Rgba(match filter {
            Filter::None => [red, green, blue, alpha],
            Filter::Invert => [!red, !green, !blue, alpha],
            Filter::Blur => sums(SMOOTH, SMOOTH).map(|sum| ((sum + 8) / 16) as u8),
            Filter::Edges => {
                let (a, b) = (sums(SLOPE, SMOOTH), sums(SMOOTH, SLOPE));
                let length = |channel: usize| {
                    f64::from(a[channel].pow(2) + b[channel].pow(2)).sqrt().round() as u8
                };
                [length(0), length(1), length(2), alpha]
            }
        })
    })
}

/// Holds what each frame in flight must come back as.
#[derive(Default)]
pub struct Verifier {
    expected: VecDeque<RgbaImage>,
    pub checked: u64,
}

impl Verifier {
    /// `scene` is read from GL's own texture, so it has been nowhere near gl-cuda.
    pub fn expect(&mut self, scene: &RgbaImage, filter: Filter) {
        self.expected.push_back(filtered(filter, scene));
    }

    pub fn check(&mut self, sequence: u64, shown: &RgbaImage) -> Result<()> {
        let expected =
            self.expected.pop_front().context("a frame came back that was never sent")?;
        if sequence != self.checked {
            bail!("frame {sequence} came back in place of frame {}", self.checked);
        }
        if *shown != expected {
            let wrong = shown
                .pixels()
                .zip(expected.pixels())
                .filter(|(shown, expected)| shown != expected)
                .count();
            bail!("frame {sequence} differs from the CPU's reference in {wrong} pixels");
        }
        self.checked += 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_stale_and_torn_frames_fail() {
        let frame = |value| RgbaImage::from_pixel(4, 4, Rgba([value; 4]));
        let torn = RgbaImage::from_fn(4, 4, |_, y| Rgba([if y < 2 { 2 } else { 1 }; 4]));
        for (sequence, shown, is_right) in
            [(0, frame(2), true), (0, frame(1), false), (0, torn, false), (1, frame(2), false)]
        {
            let mut verifier = Verifier::default();
            verifier.expect(&frame(2), Filter::Blur);
            assert_eq!(verifier.check(sequence, &shown).is_ok(), is_right);
        }
    }
}
