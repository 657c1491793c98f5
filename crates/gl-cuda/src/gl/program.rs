//! Compiles our compute shaders, and saves and restores the state that running one changes.

use super::{Gl, state::swap};
use crate::types::GlName;
use glow::{HasContext, NativeBuffer, NativeProgram, NativeTexture};
use scopeguard::guard;

const STAGES: [u32; 6] = [
    glow::VERTEX_SHADER,
    glow::TESS_CONTROL_SHADER,
    glow::TESS_EVALUATION_SHADER,
    glow::GEOMETRY_SHADER,
    glow::FRAGMENT_SHADER,
    glow::COMPUTE_SHADER,
];

/// An indexed target, with the queries for its buffer, its start and its size.
pub(super) type IndexedTarget = (u32, [u32; 3]);

pub(super) const STORAGE: IndexedTarget = (
    glow::SHADER_STORAGE_BUFFER,
    [
        glow::SHADER_STORAGE_BUFFER_BINDING,
        glow::SHADER_STORAGE_BUFFER_START,
        glow::SHADER_STORAGE_BUFFER_SIZE,
    ],
);

pub(super) const UNIFORM: IndexedTarget = (
    glow::UNIFORM_BUFFER,
    [glow::UNIFORM_BUFFER_BINDING, glow::UNIFORM_BUFFER_START, glow::UNIFORM_BUFFER_SIZE],
);

impl Gl {
    /// Compiles a compute shader. A failure is logged, since every caller has a slower way.
    pub(super) fn compile(&self, source: &str) -> Option<glow::Program> {
        let version = if self.is_es() { "310 es" } else { "430" };
        let gl = &self.glow;
        // SAFETY: the context is current.
        unsafe {
            let shader = gl.create_shader(glow::COMPUTE_SHADER).ok()?;
            let shader = guard(shader, |shader| gl.delete_shader(shader));
            let program = gl.create_program().ok()?;
            gl.shader_source(*shader, &format!("#version {version}\n{source}"));
            gl.compile_shader(*shader);
            gl.attach_shader(program, *shader);
            gl.link_program(program);
            if gl.get_program_link_status(program) {
                return Some(program);
            }
            let log = gl.get_shader_info_log(*shader);
            log::warn!("the driver's slower copies are used, as a shader failed: {log}");
            gl.delete_program(program);
        }
        None
    }

    fn current_program(&self) -> Option<glow::Program> {
        GlName::new(self.integer(glow::CURRENT_PROGRAM) as u32).map(NativeProgram)
    }

    /// Whether GL lets us change the program now, and would let us put the user's back.
    pub(super) fn can_change_program(&self) -> bool {
        let is_capturing = self.integer(glow::TRANSFORM_FEEDBACK_ACTIVE) != 0;
        // A program stays in use after it is deleted, or fails to link again, but only until
        // another takes its place.
        let can_be_restored = |program| {
            // SAFETY: the context is current, and each answer is one integer.
            let get = |name| unsafe { self.glow.get_program_parameter_i32(program, name) };
            get(glow::DELETE_STATUS) == 0 && get(glow::LINK_STATUS) != 0
        };
        !is_capturing && self.current_program().is_none_or(can_be_restored)
    }

    /// Uses `program` until the guard drops. The caller has asked `can_change_program`.
    pub(super) fn use_program(&self, program: glow::Program) -> impl Sized {
        let users_program = self.current_program();
        let subroutines = self.keep_subroutines(users_program);
        // SAFETY: the context is current.
        let set = |program| unsafe { self.glow.use_program(program) };
        // A tuple drops from the left, so the program is back before its subroutines are set.
        (swap(users_program, Some(program), set), subroutines)
    }

    /// Any change of program resets the subroutine uniforms, so the guard sets them again.
    fn keep_subroutines(&self, current: Option<glow::Program>) -> impl Sized {
        let functions = self.subroutines.as_ref()?;
        let pipeline = self.integer(glow::PROGRAM_PIPELINE_BINDING) as u32;
        // SAFETY: the context is current, and each answer is one integer.
        let choices = STAGES.map(|stage| unsafe {
            let mut program = current.map_or(0, |program| program.0.get() as i32);
            if program == 0 && pipeline != 0 {
                (functions.GetProgramPipelineiv)(pipeline, stage, &mut program);
            }
            let count = |name| {
                let mut count = 0;
                (functions.GetProgramStageiv)(program as u32, stage, name, &mut count);
                count
            };
            // Mesa refuses to count the locations of a stage that the program lacks.
            if program == 0 || count(glow::ACTIVE_SUBROUTINE_UNIFORMS) == 0 {
                return Vec::new();
            }
            let choice = |location| {
                let mut index = 0;
                (functions.GetUniformSubroutineuiv)(stage, location, &mut index);
                index
            };
            (0..count(glow::ACTIVE_SUBROUTINE_UNIFORM_LOCATIONS)).map(choice).collect()
        });
        Some(guard(choices, |choices| {
            for (stage, indices) in STAGES.into_iter().zip(choices) {
                if !indices.is_empty() {
                    let count = indices.len() as i32;
                    // SAFETY: the context is current, and the count is the list's.
                    unsafe { (functions.UniformSubroutinesuiv)(stage, count, indices.as_ptr()) }
                }
            }
        }))
    }

    /// The guard puts image unit 0 back as it is now.
    pub(super) fn keep_image_unit(&self) -> impl Sized {
        let queries = [
            glow::IMAGE_BINDING_NAME,
            glow::IMAGE_BINDING_LEVEL,
            glow::IMAGE_BINDING_LAYERED,
            glow::IMAGE_BINDING_LAYER,
            glow::IMAGE_BINDING_ACCESS,
            glow::IMAGE_BINDING_FORMAT,
        ];
        // SAFETY: the context is current, and each answer is one integer.
        let saved = queries.map(|name| unsafe { self.glow.get_parameter_indexed_i32(name, 0) });
        guard(saved, |[name, level, layered, layer, access, format]| {
            let texture = GlName::new(name as u32).map(NativeTexture);
            // An empty unit can report a format that GLES does not let us set.
            let is_unsettable = self.is_es() && texture.is_none();
            let format = if is_unsettable { glow::R32UI } else { format as u32 };
            let gl = &self.glow;
            // SAFETY: the context is current.
            unsafe {
                gl.bind_image_texture(0, texture, level, layered != 0, layer, access as u32, format)
            }
        })
    }

    /// Binds buffers to the first bindings of an indexed target. A name of 0 leaves one empty.
    pub(super) fn bind_whole_buffers(&self, target: u32, names: &[u32]) {
        // SAFETY: the context is current, and the count is the list's.
        unsafe {
            if let Some(functions) = &self.multi_bind {
                return (functions.BindBuffersBase)(target, 0, names.len() as i32, names.as_ptr());
            }
            for (index, &name) in (0..).zip(names) {
                self.glow.bind_buffer_base(target, index, GlName::new(name).map(NativeBuffer));
            }
        }
    }

    /// The guard puts the first `count` bindings of a target back as they are now, and its general
    /// binding too. `count` is at most `MOST`.
    pub(super) fn keep_bindings<const MOST: usize>(
        &self,
        (target, queries): IndexedTarget,
        count: usize,
    ) -> impl Sized {
        let general = self.bound(target);
        let mut saved = [[0; 3]; MOST];
        for (index, binding) in (0..).zip(&mut saved[..count]) {
            // SAFETY: the context is current, and each answer is one integer.
            let get = |name| unsafe { self.glow.get_parameter_indexed_i64(name, index) };
            if get(queries[0]) != 0 {
                *binding = queries.map(get);
            }
        }
        guard(saved, move |saved| {
            self.bind_whole_buffers(target, &saved.map(|[name, ..]| name as u32)[..count]);
            for (index, &[name, start, size]) in (0..).zip(&saved[..count]) {
                if size != 0 {
                    let bind = self.core.BindBufferRange;
                    // SAFETY: the context is current.
                    unsafe { bind(target, index, name as u32, start as isize, size as isize) }
                }
            }
            self.rebind(target, general);
        })
    }
}
