//! Tells NVIDIA's GL that the GPU has used an object, since it does not count CUDA's work as a use.
//!
//! Left alone, that driver goes on reading from a copy that it has kept on the host, and lets
//! uploads overtake CUDA. No call here changes an object's contents. `docs/driver.md` has the
//! measurements behind each.

use super::{
    Gl, GlObject,
    blit::attachment_point,
    program::{STORAGE, UNIFORM},
};
use crate::types::{GlName, ImageShape, Result, Transfer};
use glow::{COPY_WRITE_BUFFER, HasContext, NativeBuffer, NativeTexture};
use std::cell::OnceCell;

/// The most buffers that one dispatch takes.
const WIDEST: usize = 16;

/// Up to this many buffers get a dispatch each, which is cheaper than saving all those bindings.
const FEW: usize = 3;

/// Shaders that could write their storage buffers, and never do: one for a single buffer, and one
/// for many. Each is compiled at its first use, and is `None` if that failed.
#[derive(Default)]
pub(super) struct IdleShaders {
    narrow: OnceCell<Option<glow::Program>>,
    wide: OnceCell<Option<glow::Program>>,
}

impl IdleShaders {
    pub fn compiled(&self) -> impl Iterator<Item = glow::Program> {
        [&self.narrow, &self.wide].into_iter().filter_map(|program| *program.get()?)
    }
}

fn idle_source(width: usize) -> String {
    let writes: String = (0..width).map(|index| format!("all[{index}].word = 0u; ")).collect();
    format!(
        "layout(local_size_x = 1) in;
        layout(binding = 0, std430) buffer Buffer {{ uint word; }} all[{width}];
        uniform bool never;
        void main() {{ if (never) {{ {writes} }} }}"
    )
}

impl Gl {
    /// Whether `touch_by_shader` would work now.
    pub fn can_touch_by_shader(&self) -> bool {
        self.has_compute && self.can_change_program() && self.idle_shader(1).is_some()
    }

    fn idle_shader(&self, width: usize) -> Option<glow::Program> {
        let shaders = &self.idle_shaders;
        let program = if width == 1 { &shaders.narrow } else { &shaders.wide };
        *program.get_or_init(|| self.compile(&idle_source(width)))
    }

    /// Gives the buffers to a shader that could write them. The driver then moves each to the GPU's
    /// memory, and discards its copy on the host. Returns false, with nothing done, if no shader
    /// can run now.
    ///
    /// It works under conditional rendering too, since the driver does both before it dispatches.
    pub fn touch_by_shader(&self, buffers: &[GlName]) -> bool {
        if buffers.is_empty() {
            return true;
        }
        if !self.can_touch_by_shader() {
            return false;
        }
        let width = match buffers.len() {
            ..=FEW => 1,
            _ => WIDEST.min(self.integer(glow::MAX_COMPUTE_SHADER_STORAGE_BLOCKS) as usize),
        };
        let Some(program) = self.idle_shader(width) else { return false };
        let _program = self.use_program(program);
        let _bindings = self.keep_bindings::<WIDEST>(STORAGE, width);
        for group in buffers.chunks(width) {
            // A short group is padded, so that the shader is given no buffer of the user's.
            let name = |index: usize| group.get(index).unwrap_or(&group[0]).get();
            let names: [u32; WIDEST] = std::array::from_fn(name);
            self.bind_whole_buffers(STORAGE.0, &names[..width]);
            // SAFETY: the context is current, and the shader touches no memory.
            unsafe { self.glow.dispatch_compute(1, 1, 1) }
        }
        true
    }

    /// Makes the driver discard its host copies of buffers that CUDA has written.
    pub fn discard_buffer_copies(&self, buffers: &[GlName]) -> Result<()> {
        if self.touch_by_shader(buffers) {
            return Ok(());
        }
        // Any write by GL does it, at 3 µs a buffer. This one takes a byte out and puts it back.
        let scratch = self.scratch_byte()?;
        for &buffer in buffers {
            self.copy_range(buffer, 0..1, scratch, Transfer::Read);
            self.copy_range(buffer, 0..1, scratch, Transfer::Write);
        }
        Ok(())
    }

    fn scratch_byte(&self) -> Result<GlName> {
        if let Some(buffer) = self.scratch.byte.get() {
            return Ok(buffer);
        }
        let buffer = self.generate_buffer()?.name();
        let _bound = self.bind(COPY_WRITE_BUFFER, Some(buffer));
        // SAFETY: the context is current.
        unsafe { self.glow.buffer_data_size(COPY_WRITE_BUFFER, 1, glow::DYNAMIC_COPY) };
        self.scratch.byte.set(Some(buffer));
        Ok(buffer)
    }

    /// Makes the driver discard its host copies of textures that CUDA has written. It does so for
    /// any level that is attached to the bound framebuffer, even if nothing is drawn.
    pub fn discard_texture_copies(&self, textures: &[(GlObject, ImageShape)]) -> Result<()> {
        // GLES reads textures only through a framebuffer, so it never sees those copies.
        if textures.is_empty() || self.is_es() {
            return Ok(());
        }
        let side = glow::DRAW_FRAMEBUFFER;
        let _framebuffer = self.bind_empty_framebuffer(side)?;
        for (texture, shape) in textures {
            let point = attachment_point(shape.format);
            let texture = Some(NativeTexture(texture.name()));
            // SAFETY: the context is current.
            unsafe {
                for level in shape.levels() {
                    self.glow.framebuffer_texture(side, point, texture, level as i32);
                }
                self.glow.framebuffer_texture(side, point, None, 0);
            }
        }
        Ok(())
    }

    /// Makes the user's next `glBufferSubData` or `glBufferData` on these buffers wait its turn.
    ///
    /// The driver runs many uploads beside its queue, where they overtake the wait for CUDA. It
    /// keeps them in the queue for a buffer that has been bound as a uniform buffer.
    pub fn order_uploads(&self, buffers: &[GlName]) {
        if buffers.is_empty() {
            return;
        }
        let _binding = self.keep_bindings::<1>(UNIFORM, 1);
        for &name in buffers {
            // SAFETY: the context is current.
            unsafe { self.glow.bind_buffer_base(UNIFORM.0, 0, Some(NativeBuffer(name))) }
        }
    }
}
