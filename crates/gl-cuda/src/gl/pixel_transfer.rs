//! The compatibility profile's pixel transfer operations, which would change texels on their way
//! into and out of an image.

use super::{Gl, functions::Compatibility, state::swap};
use glow::HasContext;

/// The scales of red, green, blue, alpha and depth. Each one's bias has the next number.
const SCALES: [u32; 5] = [0x0D14, 0x0D18, 0x0D1A, 0x0D1C, 0x0D1E];
/// `MAP_COLOR`, `MAP_STENCIL`, `INDEX_SHIFT` and `INDEX_OFFSET`.
const LOOK_UPS: [u32; 4] = [0x0D10, 0x0D11, 0x0D12, 0x0D13];

/// `ARB_imaging` scales and biases twice more: after its convolution, and after its colour matrix.
/// From each of these numbers on come four scales, and then four biases.
const IMAGING_SCALES: [u32; 2] = [0x801C, 0x80B4];
/// Its three colour tables, two 2D convolutions, histogram and minmax.
const IMAGING_STAGES: [u32; 7] = [0x80D0, 0x80D1, 0x80D2, 0x8011, 0x8012, 0x8024, 0x802E];
const COLOR_MATRIX: u32 = 0x80B1;
const MATRIX_MODE: u32 = 0x0BA0;
const IDENTITY: [f32; 16] = [1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1.];

impl Gl {
    /// Makes every operation neutral until the guard drops.
    pub(super) fn no_pixel_transfer(&self) -> impl Sized {
        let functions = self.compatibility()?;
        let set = move |name, neutral| self.swap_pixel_transfer(functions, name, neutral);
        let scales = SCALES.map(|scale| [set(scale, 1.0), set(scale + 1, 0.0)]);
        let look_ups = LOOK_UPS.map(|name| set(name, 0.0));
        let imaging = self.has_extension("GL_ARB_imaging").then(|| {
            let scales = IMAGING_SCALES.map(|first| {
                [0, 1, 2, 3]
                    .map(|channel| [set(first + channel, 1.0), set(first + channel + 4, 0.0)])
            });
            let stages = IMAGING_STAGES.map(|stage| self.disable(stage));
            (scales, stages, self.no_colour_matrix(functions))
        });
        Some((scales, look_ups, imaging))
    }

    fn swap_pixel_transfer(&self, functions: &Compatibility, name: u32, value: f32) -> impl Sized {
        // SAFETY: the context is current, and each name has one value.
        unsafe {
            let set = move |value| (functions.PixelTransferf)(name, value);
            swap(self.glow.get_parameter_f32(name), value, set)
        }
    }

    fn no_colour_matrix(&self, functions: &Compatibility) -> impl Sized {
        let mut users_matrix = [0.0; 16];
        // SAFETY: the context is current, and a matrix has 16 values.
        unsafe {
            self.glow.get_parameter_f32_slice(COLOR_MATRIX, &mut users_matrix);
            swap(users_matrix, IDENTITY, move |matrix| {
                let set_mode = |mode| (functions.MatrixMode)(mode);
                let _mode = swap(self.integer(MATRIX_MODE) as u32, glow::COLOR, set_mode);
                (functions.LoadMatrixf)(matrix.as_ptr());
            })
        }
    }
}
