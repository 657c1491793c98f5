//! Pack and unpack by compute shader, several times faster than the driver's own.

use super::{Gl, GlName, Plane, state::swap};
use crate::{Format, shape::ImageShape};
use glow::{
    HasContext, NativeBuffer, NativeProgram, NativeTexture, SHADER_STORAGE_BUFFER, TEXTURE_2D,
};
use scopeguard::guard;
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
pub(super) struct Programs([[OnceCell<Option<glow::Program>>; 2]; VIEWS.len()]);

impl Programs {
    pub fn delete(&self, gl: &Gl) {
        for &program in self.0.iter().flatten().filter_map(OnceCell::get).flatten() {
            // SAFETY: the context is current.
            unsafe { gl.glow.delete_program(program) }
        }
    }
}

impl Gl {
    /// Returns false, with nothing done, where the shader would not give the driver's bytes.
    pub(super) fn compute_transfer(
        &self,
        plane: &Plane,
        picture: &ImageShape,
        buffer: GlName,
        unpack: bool,
    ) -> bool {
        let Some(programs) = self.programs.as_ref().filter(|_| self.shader_fits(plane, picture))
        else {
            return false;
        };
        let texel = picture.format.texel_bytes();
        let (view, per_word) = (texel.ilog2() as usize, 4 / texel.min(4) as u32);
        let program = programs.0[view][usize::from(unpack)]
            .get_or_init(|| self.compile(view, per_word, unpack));
        let _texture = self.bind(TEXTURE_2D, plane.name());
        let (Some(program), Some(_filters)) = (*program, self.complete_for_images(plane)) else {
            return false;
        };
        let Some(_program) = self.use_program(program) else { return false };
        let _bindings = (self.keep_image_unit(), self.keep_storage_binding());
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
            false => plane.level == base && base <= get(glow::TEXTURE_MAX_LEVEL) && !self.is_es(),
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

    /// `None` if the user's program could not be put back afterwards.
    fn use_program(&self, program: glow::Program) -> Option<impl Sized> {
        let gl = &self.glow;
        let current = GlName::new(self.integer(glow::CURRENT_PROGRAM) as u32).map(NativeProgram);
        let capturing = self.integer(glow::TRANSFORM_FEEDBACK_ACTIVE) != 0;
        // SAFETY: the context is current.
        unsafe {
            let doomed = current
                .is_some_and(|it| gl.get_program_parameter_i32(it, glow::DELETE_STATUS) != 0);
            (!capturing && !doomed).then(|| swap(current, Some(program), |it| gl.use_program(it)))
        }
    }

    fn keep_image_unit(&self) -> impl Sized {
        let saved = [
            glow::IMAGE_BINDING_NAME,
            glow::IMAGE_BINDING_LEVEL,
            glow::IMAGE_BINDING_LAYERED,
            glow::IMAGE_BINDING_LAYER,
            glow::IMAGE_BINDING_ACCESS,
            glow::IMAGE_BINDING_FORMAT,
        ]
        // SAFETY: the context is current, and each answer is one integer.
        .map(|name| unsafe { self.glow.get_parameter_indexed_i32(name, 0) });
        guard(saved, |[name, level, layered, layer, access, format]| {
            let texture = GlName::new(name as u32).map(NativeTexture);
            // An empty unit can report a format that GLES does not let us set.
            let format =
                if self.is_es() && texture.is_none() { glow::R32UI } else { format as u32 };
            // SAFETY: the context is current.
            unsafe {
                self.glow.bind_image_texture(
                    0,
                    texture,
                    level,
                    layered != 0,
                    layer,
                    access as u32,
                    format,
                )
            }
        })
    }

    fn keep_storage_binding(&self) -> impl Sized {
        let saved = [
            glow::SHADER_STORAGE_BUFFER_BINDING,
            glow::SHADER_STORAGE_BUFFER_START,
            glow::SHADER_STORAGE_BUFFER_SIZE,
        ]
        // SAFETY: the context is current, and each answer is one integer.
        .map(|name| unsafe { self.glow.get_parameter_indexed_i64(name, 0) });
        let generic = self.bound(SHADER_STORAGE_BUFFER);
        guard(saved, move |[name, start, size]| {
            let (target, name) = (SHADER_STORAGE_BUFFER, name as u32);
            // SAFETY: the context is current.
            unsafe {
                match size {
                    0 => self.glow.bind_buffer_base(target, 0, GlName::new(name).map(NativeBuffer)),
                    _ => {
                        (self.core.BindBufferRange)(target, 0, name, start as isize, size as isize)
                    }
                }
            }
            self.rebind(target, generic);
        })
    }

    fn compile(&self, view: usize, per_word: u32, unpack: bool) -> Option<glow::Program> {
        let (_, layout, word, channels) = VIEWS[view];
        let version = if self.is_es() { "310 es" } else { "430" };
        let source = format!(
            "#version {version}\n#define LAYOUT {layout}\n#define WORD {word}\n\
             #define CHANNELS {channels}\n#define PER_WORD {per_word}\n#define ROWS {ROWS}\n\
             #define UNPACK {}\n{}",
            u8::from(unpack),
            include_str!("transfer.comp"),
        );
        let gl = &self.glow;
        // SAFETY: the context is current.
        unsafe {
            let shader =
                guard(gl.create_shader(glow::COMPUTE_SHADER).ok()?, |it| gl.delete_shader(it));
            let program = gl.create_program().ok()?;
            gl.shader_source(*shader, &source);
            gl.compile_shader(*shader);
            gl.attach_shader(program, *shader);
            gl.link_program(program);
            if gl.get_program_link_status(program) {
                return Some(program);
            }
            let log = gl.get_shader_info_log(*shader);
            log::warn!("pixel buffers use the driver's slower copy, as a shader failed: {log}");
            gl.delete_program(program);
        }
        None
    }
}
