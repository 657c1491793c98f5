//! Compiles our shaders, and saves and restores the state that running one changes.

use super::{Gl, shaders::Shader};
use crate::types::GlName;
use glow::{HasContext, NativeBuffer, NativeProgram};
use std::{cell::RefCell, mem::DropGuard};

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

/// Each shader that has been asked for, with `None` if it failed to compile.
#[derive(Default)]
pub(super) struct Programs(RefCell<Vec<(Shader, Option<glow::Program>)>>);

impl Programs {
    pub fn delete(&self, gl: &Gl) {
        for program in self.0.take().into_iter().filter_map(|(_, program)| program) {
            // SAFETY: the context is current.
            unsafe { gl.glow.delete_program(program) }
        }
    }
}

impl Gl {
    /// Compiles a shader at its first use. A failure is logged, since every caller has a slower way.
    pub(super) fn program(&self, shader: Shader) -> Option<glow::Program> {
        let mut programs = self.programs.0.borrow_mut();
        if let Some(&(_, program)) = programs.iter().find(|(known, _)| *known == shader) {
            return program;
        }
        let program = self.compile(shader).inspect_err(|log| {
            log::warn!("the driver's slower copies are used, as a shader failed: {log}");
        });
        programs.push((shader, program.clone().ok()));
        program.ok()
    }

    fn compile(&self, shader: Shader) -> Result<glow::Program, String> {
        let version = if self.is_es() { "310 es" } else { "430" };
        let gl = &self.glow;
        let mut log = String::new();
        // SAFETY: the context is current.
        unsafe {
            let program =
                DropGuard::new(gl.create_program()?, |program| gl.delete_program(program));
            for (stage, source) in shader.stages() {
                let shader = gl.create_shader(stage)?;
                gl.shader_source(shader, &format!("#version {version}\n{source}"));
                gl.compile_shader(shader);
                log += &gl.get_shader_info_log(shader);
                gl.attach_shader(*program, shader);
                // It lasts as long as the program.
                gl.delete_shader(shader);
            }
            gl.link_program(*program);
            if !gl.get_program_link_status(*program) {
                return Err(log + &gl.get_program_info_log(*program));
            }
            Ok(DropGuard::dismiss(program))
        }
    }

    fn current_program(&self) -> Option<glow::Program> {
        GlName::new(self.integer(glow::CURRENT_PROGRAM) as u32).map(NativeProgram)
    }

    /// Whether we have shaders, GL lets us change the program now, and it would let us put the
    /// user's back.
    pub(super) fn can_change_program(&self) -> bool {
        self.can_replace(self.current_program())
    }

    fn can_replace(&self, current: Option<glow::Program>) -> bool {
        // A program stays in use after it is deleted, or fails to link again, but only until
        // another takes its place.
        let can_be_restored = |program| {
            // SAFETY: the context is current, and each answer is one integer.
            let get = |name| unsafe { self.glow.get_program_parameter_i32(program, name) };
            get(glow::DELETE_STATUS) == 0 && get(glow::LINK_STATUS) != 0
        };
        self.has_compute
            && self.integer(glow::TRANSFORM_FEEDBACK_ACTIVE) == 0
            && current.is_none_or(can_be_restored)
    }

    /// Lets the caller use our programs, unless that cannot be. The guard puts the user's back.
    pub(super) fn keep_program(&self) -> Option<impl Sized + use<'_>> {
        let users = self.current_program();
        if !self.can_replace(users) {
            return None;
        }
        let subroutines = self.keep_subroutines(users);
        // SAFETY: the context is current.
        let program = DropGuard::new(users, |users| unsafe { self.glow.use_program(users) });
        // A tuple drops from the left, so the program is back before its subroutines are set.
        Some((program, subroutines))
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
        Some(DropGuard::new(choices, |choices| {
            for (stage, indices) in STAGES.into_iter().zip(choices) {
                if !indices.is_empty() {
                    let count = indices.len() as i32;
                    // SAFETY: the context is current, and the count is the list's.
                    unsafe { (functions.UniformSubroutinesuiv)(stage, count, indices.as_ptr()) }
                }
            }
        }))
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
        let general = self.restorable(target, self.bound(target));
        let mut saved = [[0; 3]; MOST];
        for (index, binding) in (0..).zip(&mut saved[..count]) {
            // SAFETY: the context is current, and each answer is one integer.
            let get = |name| unsafe { self.glow.get_parameter_indexed_i64(name, index) };
            if self.restorable(target, GlName::new(get(queries[0]) as u32)).is_some() {
                *binding = queries.map(get);
            }
        }
        DropGuard::new(saved, move |saved| {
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
