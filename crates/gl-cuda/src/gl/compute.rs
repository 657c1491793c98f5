//! Pack and unpack by compute shader, several times faster than the driver's own.

use super::{Gl, Plane, program::STORAGE, state::swap};
use crate::types::{Format, GlName, ImageShape, Transfer};
use glow::{HasContext, NativeBuffer, NativeTexture, SHADER_STORAGE_BUFFER, TEXTURE_2D};
use std::cell::OnceCell;

/// The rows that one invocation moves.
const ROWS: u32 = 4;

/// For texels of 1, 2, 4, 8 and 16 bytes: image format, its GLSL name, word type, and swizzle.
const VIEWS: [(u32, &str, &str, &str); 5] = [
    (glow::R8UI, "r8ui", "uint", "x"),
    (glow::R16UI, "r16ui", "uint", "x"),
    (glow::R32UI, "r32ui", "uint", "x"),
    (glow::RG32UI, "rg32ui", "uvec2", "xy"),
    (glow::RGBA32UI, "rgba32ui", "uvec4", "xyzw"),
];

/// By view and direction. Each is compiled at its first use, and is `None` if that failed.
#[derive(Default)]
pub(super) struct CopyShaders([[OnceCell<Option<glow::Program>>; 2]; VIEWS.len()]);

impl CopyShaders {
    pub fn compiled(&self) -> impl Iterator<Item = glow::Program> {
        self.0.iter().flatten().filter_map(|program| *program.get()?)
    }
}

impl Gl {
    /// Returns false, with nothing done, where the shader would not give the driver's bytes.
    pub(super) fn compute_transfer(
        &self,
        plane: &Plane,
        picture: &ImageShape,
        buffer: GlName,
        transfer: Transfer,
    ) -> bool {
        let unpack = transfer == Transfer::Write;
        let can_run = self.has_compute
            && self.shader_fits(plane, picture)
            && self.can_change_program()
            && !self.may_be_conditional();
        if !can_run {
            return false;
        }
        let texel = picture.format.texel_bytes();
        let (view, per_word) = (texel.ilog2() as usize, 4 / texel.min(4) as u32);
        let program = self.copy_shaders.0[view][usize::from(unpack)]
            .get_or_init(|| self.compile(&source(view, per_word, unpack)));
        let _texture = self.bind(TEXTURE_2D, plane.name());
        let (Some(program), Some(_filters)) = (*program, self.complete_for_images(plane)) else {
            return false;
        };
        let _program = self.use_program(program);
        let _image_unit = self.keep_image_unit();
        let _binding = self.keep_bindings::<1>(STORAGE, 1);
        let access = if unpack { glow::WRITE_ONLY } else { glow::READ_ONLY };
        let (gl, texture, size) = (&self.glow, plane.name().map(NativeTexture), picture.size);
        // SAFETY: the context is current, and the buffer holds the whole picture.
        unsafe {
            gl.bind_image_texture(0, texture, plane.level as i32, false, 0, access, VIEWS[view].0);
            gl.bind_buffer_base(SHADER_STORAGE_BUFFER, 0, Some(NativeBuffer(buffer)));
            gl.memory_barrier(
                glow::SHADER_IMAGE_ACCESS_BARRIER_BIT | glow::SHADER_STORAGE_BARRIER_BIT,
            );
            gl.dispatch_compute(
                (size.width / per_word).div_ceil(32),
                size.height.div_ceil(8 * ROWS),
                1,
            );
        }
        self.barrier();
        true
    }

    fn shader_fits(&self, plane: &Plane, picture: &ImageShape) -> bool {
        use Format::*;
        let format = picture.format;
        let on_es = [Rgba8, Rgba8Ui, Rgba8I, R32F, R32Ui, R32I, Rgba32F, Rgba32Ui, Rgba32I];
        // SAFETY: the context is current, and the answer is one integer.
        let limit = unsafe { self.glow.get_parameter_i64(glow::MAX_SHADER_STORAGE_BLOCK_SIZE) };
        plane.target == TEXTURE_2D
            // An unsized format is no image format, even where it is stored as one.
            && plane.internal == format.row().gl
            && format.is_glsl_image()
            && (!self.is_es() || on_es.contains(&format))
            && (picture.size.width as usize * format.texel_bytes()).is_multiple_of(4)
            && picture.bytes() as i64 <= limit
    }

    /// An image unit reads zeroes from an incomplete texture, so this sets filters that make the
    /// bound one complete. `None` if none can.
    fn complete_for_images(&self, plane: &Plane) -> Option<impl Sized> {
        let get = |name| self.texture_parameter(TEXTURE_2D, name);
        let fixed = get(glow::TEXTURE_IMMUTABLE_FORMAT) != 0;
        let base = get(glow::TEXTURE_BASE_LEVEL);
        let reachable = match fixed {
            true => (base..=get(glow::TEXTURE_MAX_LEVEL)).contains(&plane.level),
            false => {
                plane.level == base
                    && base <= get(glow::TEXTURE_MAX_LEVEL)
                    && !self.is_es()
                    && !self.mesa_would_move(plane)
            }
        };
        let unfilterable = !self.can_filter(plane.format?);
        reachable.then(|| {
            [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER].map(|name| {
                let filter = get(name);
                let harmless = !unfilterable && (fixed || filter == glow::LINEAR);
                // SAFETY: the context is current.
                let set =
                    move |to| unsafe { self.glow.tex_parameter_i32(TEXTURE_2D, name, to as i32) };
                swap(filter, if harmless { filter } else { glow::NEAREST }, set)
            })
        })
    }

    /// Mesa joins the levels of a mutable texture in new memory when a shader first uses it, and
    /// a framebuffer that has it attached goes on showing the old.
    fn mesa_would_move(&self, plane: &Plane) -> bool {
        let has_next_level =
            || self.bound_plane(plane.object, TEXTURE_2D, plane.level + 1, 0).is_ok();
        self.version.contains("Mesa") && has_next_level()
    }
}

fn source(view: usize, per_word: u32, unpack: bool) -> String {
    let (_, layout, word, channels) = VIEWS[view];
    format!(
        "#define LAYOUT {layout}\n#define WORD {word}\n#define CHANNELS {channels}\n\
         #define PER_WORD {per_word}\n#define ROWS {ROWS}\n#define UNPACK {}\n{}",
        u8::from(unpack),
        include_str!("transfer.comp"),
    )
}
