//! For `--check`: works out on the CPU what the window must show, and compares the two.
//!
//! It takes nothing from the texture, so a fault in the kernel, the hand-over or the shader shows.

use crate::{SIDE, TURN_RATE};
use anyhow::{Result, ensure};
use gl_cuda::glow::{self, HasContext};

/// Every so many pixels are compared, in both directions. A ray is slow on the CPU.
const SPACING: usize = 16;
/// In steps of 255. GPUs filter with few bits, and may end a ray one step sooner or later.
const TOLERANCE: f32 = 4.0;

type Vector = [f32; 3];

/// Fails unless the frame that GL has just drawn is the one for `time`.
///
/// # Safety
/// `gl`'s context is current.
pub unsafe fn frame(gl: &glow::Context, [width, height]: [u32; 2], time: f32) -> Result<()> {
    let mut pixels = vec![0; (width * height * 4) as usize];
    // SAFETY: the caller's promise, and `pixels` has room for the whole window.
    unsafe {
        let into = glow::PixelPackData::Slice(Some(&mut pixels));
        gl.read_pixels(0, 0, width as i32, height as i32, glow::RGBA, glow::UNSIGNED_BYTE, into);
    }
    for y in (0..height).step_by(SPACING) {
        for x in (0..width).step_by(SPACING) {
            let right = (x as f32 + 0.5 - width as f32 / 2.0) / height as f32;
            let up = (y as f32 + 0.5) / height as f32 - 0.5;
            let expected = colour(right, up, time).map(|it| (it.min(1.0) * 255.0).round());
            let seen = &pixels[((y * width + x) * 4) as usize..][..3];
            let is_close =
                |channel: usize| (f32::from(seen[channel]) - expected[channel]).abs() <= TOLERANCE;
            ensure!(
                (0..3).all(is_close),
                "at {time} s, pixel ({x}, {y}) is {seen:?}, but should be {expected:?}"
            );
        }
    }
    Ok(())
}

/// Follows one ray, as the shader does. `right` and `up` count window heights from the middle.
fn colour(right: f32, up: f32, time: f32) -> Vector {
    const CORE: Vector = [1.0, 0.3, 0.1];
    const RIM: Vector = [0.5, 0.9, 1.0];
    const BACKGROUND: Vector = [0.03, 0.04, 0.08];

    let (sin, cos) = (time * TURN_RATE).sin_cos();
    let turn = |[x, y, z]: Vector| [x * cos + z * sin, y, z * cos - x * sin];
    let eye = turn([0.0, 0.0, -3.0]);
    let toward = [right, up, 1.3];
    let ray = turn(toward.map(|it| it / length(toward)));

    let mut light = [0.0; 3];
    let mut clear = 1.0;
    for step in 0..100 {
        let along = 2.0 + step as f32 * 0.02;
        let at: Vector = std::array::from_fn(|axis| eye[axis] + ray[axis] * along);
        if clear <= 0.02 || length(at) >= 1.0 {
            continue;
        }
        let opacity = filtered_density(at, time) * 0.45;
        for channel in 0..3 {
            let tint = CORE[channel] + (RIM[channel] - CORE[channel]) * length(at).powi(2);
            light[channel] += clear * opacity * tint * (3.9 - along) * 0.6;
        }
        clear *= 1.0 - opacity;
    }
    std::array::from_fn(|channel| light[channel] + clear * BACKGROUND[channel])
}

/// Blends the eight texels around a point, as `GL_LINEAR` does.
fn filtered_density(at: Vector, time: f32) -> f32 {
    let position = at.map(|it| (it * 0.5 + 0.5) * SIDE as f32 - 0.5);
    let mut sum = 0.0;
    for corner in 0..8 {
        let texel: Vector =
            std::array::from_fn(|axis| position[axis].floor() + ((corner >> axis) & 1) as f32);
        let weight: f32 = (0..3).map(|axis| 1.0 - (position[axis] - texel[axis]).abs()).product();
        sum += weight * density(texel, time);
    }
    sum
}

/// What `volume.cu` must write to a texel, from 0 to 1.
fn density(texel: Vector, time: f32) -> f32 {
    let centre = texel.map(|it| 2.0 * (it + 0.5) / SIDE as f32 - 1.0);
    let [a, b, c] = [6.0 * centre[0] + time, 6.0 * centre[1], 6.0 * centre[2]];
    let gyroid = a.sin() * b.cos() + b.sin() * c.cos() + c.sin() * a.cos();
    let sheet = (1.0 - 3.0 * gyroid.abs()).max(0.0);
    let ball = ((0.95 - length(centre)) * 12.0).clamp(0.0, 1.0);
    (255.0 * sheet * ball).floor() / 255.0
}

fn length([x, y, z]: Vector) -> f32 {
    (x * x + y * y + z * z).sqrt()
}
