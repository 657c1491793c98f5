//! Compiles shaders.

use anyhow::{Error, Result, ensure};
use gl_cuda::glow::{self, HasContext};

/// A vertex shader for one triangle that covers the viewport. Draw three vertices with no buffer.
pub const COVER: &str = "
    out vec2 uv;
    void main() {
        uv = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
        gl_Position = vec4(uv * 2.0 - 1.0, 0.0, 1.0);
    }";

/// Links two GLSL 3.30 shaders, and binds a vertex array, without which the core profile draws nothing.
///
/// # Safety
/// `gl`'s context is current.
pub unsafe fn program(gl: &glow::Context, vertex: &str, fragment: &str) -> Result<glow::Program> {
    // SAFETY: the caller's promise.
    unsafe {
        let program = gl.create_program().map_err(Error::msg)?;
        for (kind, source) in [(glow::VERTEX_SHADER, vertex), (glow::FRAGMENT_SHADER, fragment)] {
            let shader = gl.create_shader(kind).map_err(Error::msg)?;
            gl.shader_source(shader, &format!("#version 330 core\n{source}"));
            gl.compile_shader(shader);
            ensure!(gl.get_shader_compile_status(shader), "{}", gl.get_shader_info_log(shader));
            gl.attach_shader(program, shader);
            gl.delete_shader(shader);
        }
        gl.link_program(program);
        ensure!(gl.get_program_link_status(program), "{}", gl.get_program_info_log(program));
        if gl.get_parameter_i32(glow::VERTEX_ARRAY_BINDING) == 0 {
            gl.bind_vertex_array(Some(gl.create_vertex_array().map_err(Error::msg)?));
        }
        Ok(program)
    }
}
