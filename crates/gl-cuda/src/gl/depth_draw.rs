//! Writes depths by drawing them. No shader can store to a depth image, and the driver's unpack
//! converts 24-bit depths on the CPU, forty times more slowly. A draw also leaves the stencil alone.

use super::{
    Gl, Plane,
    image_units::{ImageBinding, ImageUnits},
    object::{no_name, signed},
    shaders::Shader,
    state::swap,
};
use crate::types::{Format, GlName, Result, Slab};
use glow::{HasContext, NativeUniformLocation, NativeVertexArray};
use std::mem::DropGuard;

/// The queries that would count our draw.
const COUNTING_QUERIES: [u32; 4] = [
    glow::SAMPLES_PASSED,
    glow::ANY_SAMPLES_PASSED,
    glow::ANY_SAMPLES_PASSED_CONSERVATIVE,
    glow::PRIMITIVES_GENERATED,
];

/// `ALPHA_TEST` and `POLYGON_STIPPLE`.
const COMPATIBILITY_TESTS: [u32; 2] = [0x0BC0, 0x0B42];

/// Each extension that could discard or merge our fragments, with its switch.
const EXTENSION_TESTS: [(&str, u32); 2] =
    [("GL_EXT_depth_bounds_test", 0x8890), ("GL_NV_shading_rate_image", 0x9563)];

impl Gl {
    /// Draws a slab of `source`, a texture of a twin's `format`, to a slab of `plane`. The caller
    /// has checked that shaders can run, and restores the user's program. Returns false, with
    /// nothing done, if the draw would show in one of the user's queries, or cannot be made.
    pub(super) fn draw_depths(
        &self,
        units: &mut ImageUnits,
        (source, source_slab): (&Plane, Slab),
        (plane, slab): (&Plane, Slab),
        format: Format,
    ) -> Result<bool> {
        // A window may be multisampled, and its colours would need a mask.
        if self.is_es() || plane.name().is_none() || self.is_counting_draws() {
            return Ok(false);
        }
        let Some(program) = self.program(Shader::Depth(format)) else { return Ok(false) };
        let _vertices = self.bind_empty_vertex_array()?;
        let _framebuffer = self.plain_framebuffer();
        let _tests = self.pass_every_fragment();
        let [x, y, _] = slab.origin.map(|at| at as i32);
        let [width, height, _] = signed(slab.size);
        let _viewport = self.swap_viewport([x, y, width, height].map(|value| value as f32));
        for (from, to) in source_slab.layers().zip(slab.layers()) {
            let _target = self.attach(glow::DRAW_FRAMEBUFFER, plane, to, Format::Depth32F)?;
            let depths = ImageBinding {
                texture: source.name(),
                level: from.level,
                layer: Some(from.layer()),
                access: glow::READ_ONLY,
                format: format.row().gl,
            };
            units.bind(0, depths);
            // SAFETY: the context is current, and the shaders read no vertices.
            unsafe {
                self.glow.use_program(Some(program));
                self.glow.uniform_2_i32(Some(&NativeUniformLocation(0)), x, y);
                self.glow.draw_arrays(glow::TRIANGLES, 0, 3);
            }
        }
        Ok(true)
    }

    fn is_counting_draws(&self) -> bool {
        let is_active = |&target: &u32| {
            let mut query = 0;
            if let Some(desktop) = &self.desktop {
                // SAFETY: the context is current, and the answer is one integer.
                unsafe { (desktop.GetQueryiv)(target, glow::CURRENT_QUERY, &mut query) };
            }
            query != 0
        };
        COUNTING_QUERIES.iter().any(is_active)
    }

    fn bind_empty_vertex_array(&self) -> Result<impl Sized> {
        let gl = &self.glow;
        let users = GlName::new(self.integer(glow::VERTEX_ARRAY_BINDING) as u32);
        // SAFETY: the context is current.
        unsafe {
            let empty = gl.create_vertex_array().map_err(no_name)?;
            gl.bind_vertex_array(Some(empty));
            Ok(DropGuard::new(empty, move |empty| {
                gl.bind_vertex_array(users.map(NativeVertexArray));
                gl.delete_vertex_array(empty);
            }))
        }
    }

    /// Makes each fragment of a triangle write its depth.
    fn pass_every_fragment(&self) -> impl Sized {
        let gl = &self.glow;
        let disable = |test| self.switch(test, false);
        let tests = [glow::CULL_FACE, glow::STENCIL_TEST, glow::DEPTH_CLAMP].map(disable);
        let clip_planes: [_; 8] =
            std::array::from_fn(|index| disable(glow::CLIP_DISTANCE0 + index as u32));
        let old_tests = self.compatibility().map(|_| COMPATIBILITY_TESTS.map(disable));
        let extensions =
            EXTENSION_TESTS.map(|(name, test)| self.has_extension(name).then(|| disable(test)));
        // SAFETY: the context is current.
        let depth = unsafe {
            let function = self.integer(glow::DEPTH_FUNC) as u32;
            let writes = self.integer(glow::DEPTH_WRITEMASK) != 0;
            (
                self.switch(glow::DEPTH_TEST, true),
                swap(function, glow::ALWAYS, |function| gl.depth_func(function)),
                swap(writes, true, |writes| gl.depth_mask(writes)),
            )
        };
        (tests, clip_planes, old_tests, extensions, depth, self.fill_polygons())
    }

    fn fill_polygons(&self) -> impl Sized {
        let gl = &self.glow;
        // The core profile may give one mode for both sides.
        let mut modes = [0; 2];
        // SAFETY: the context is current, and the answer has at most two values.
        unsafe {
            gl.get_parameter_i32_slice(glow::POLYGON_MODE, &mut modes);
            swap(modes.map(|mode| mode as u32), [glow::FILL; 2], move |[front, back]| {
                gl.polygon_mode(glow::FRONT_AND_BACK, front);
                if back != front && back != 0 {
                    gl.polygon_mode(glow::BACK, back);
                }
            })
        }
    }

    /// Sets the first viewport alone, since `glViewport` would change them all.
    fn swap_viewport(&self, rectangle: [f32; 4]) -> impl Sized {
        let mut users = [0.0; 4];
        // SAFETY: the context is current, and a viewport has four values.
        unsafe {
            self.glow.get_parameter_f32_slice(glow::VIEWPORT, &mut users);
            swap(users, rectangle, |rectangle| self.glow.viewport_f32_slice(0, 1, &[rectangle]))
        }
    }
}
