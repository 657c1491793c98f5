//! Tells NVIDIA's GL that the GPU has used an object, since it does not count CUDA's work as a use.
//!
//! Left alone, that driver goes on reading from a copy that it has kept on the host, and lets
//! uploads overtake CUDA. No call here changes an object's contents. `docs/driver.md` has the
//! measurements behind each.

use super::{
    Gl, GlObject, Plane,
    blit::attachment_point,
    image_units::{IMAGE_UNITS, ImageBinding, ImageUnits},
    program::{STORAGE, UNIFORM},
    shaders::{RawView, Shader},
};
use crate::types::{GlName, ImageShape, Result};
use glow::{HasContext, NativeBuffer, NativeTexture};

/// The most buffers that one dispatch takes.
const WIDEST: usize = 16;

/// Up to this many objects get a dispatch each, which is cheaper than saving all those bindings.
const FEW: usize = 3;

impl Gl {
    /// Whether `touch_by_shader` would work now.
    pub fn can_touch_by_shader(&self) -> bool {
        self.can_change_program() && self.program(Shader::IdleBuffers(1)).is_some()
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
        let Some(_users_program) = self.keep_program() else { return false };
        let width = match buffers.len() {
            ..=FEW => 1,
            _ => WIDEST.min(self.integer(glow::MAX_COMPUTE_SHADER_STORAGE_BLOCKS) as usize),
        };
        let Some(program) = self.program(Shader::IdleBuffers(width)) else { return false };
        let _bindings = self.keep_bindings::<WIDEST>(STORAGE, width);
        // SAFETY: the context is current.
        unsafe { self.glow.use_program(Some(program)) };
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
        let scratch = self.scratch_buffer(1)?;
        for &buffer in buffers {
            self.copy_between([(buffer, 0), (scratch, 0)], 1);
            self.copy_between([(scratch, 0), (buffer, 0)], 1);
        }
        Ok(())
    }

    /// Makes the driver discard its host copies of textures that CUDA has written.
    pub fn discard_texture_copies(&self, textures: &[(GlObject, ImageShape)]) -> Result<()> {
        // GLES reads textures only through a framebuffer, so it never sees those copies.
        if textures.is_empty() || self.is_es() {
            return Ok(());
        }
        let level_count: u32 = textures.iter().map(|(_, shape)| shape.level_count).sum();
        let width = if level_count as usize <= FEW { 1 } else { IMAGE_UNITS };
        let users_program = self.keep_program();
        let idle = users_program.as_ref().and_then(|_| self.program(Shader::IdleImages(width)));
        let mut units = ImageUnits::new(self);
        let mut bound = 0;
        // SAFETY: the context is current, and the shader touches no memory.
        let dispatch = || unsafe {
            self.glow.use_program(idle);
            self.glow.dispatch_compute(1, 1, 1);
        };
        for (texture, shape) in textures {
            let plane = Plane::of(*texture, shape);
            if idle.is_none() || !self.is_valid_image(&plane, shape) {
                shape.levels().try_for_each(|level| self.discard_level_copy(&plane, level))?;
                continue;
            }
            let format = RawView::of(shape.format.texel_bytes()).gl;
            for level in shape.levels() {
                let (texture, access) = (plane.name(), glow::WRITE_ONLY);
                units.bind(bound, ImageBinding { texture, level, layer: Some(0), access, format });
                bound = (bound + 1) % width;
                if bound == 0 {
                    dispatch();
                }
            }
        }
        if bound != 0 {
            dispatch();
        }
        Ok(())
    }

    /// Whether an image unit takes each level of a texture as it is now.
    fn is_valid_image(&self, plane: &Plane, shape: &ImageShape) -> bool {
        let _bound = self.bind(plane.target, plane.name());
        let access = self.level_access(plane, shape.base_level..=shape.levels().end - 1);
        shape.format.is_glsl_image()
            && access.is_some_and(|access| self.missing_filters(plane, access) == [None; 2])
    }

    /// Discards the host copy of one level of any texture, by attaching it to a bound framebuffer.
    /// That costs the GPU 6 µs, even though nothing is drawn.
    pub(super) fn discard_level_copy(&self, plane: &Plane, level: u32) -> Result<()> {
        let Some(format) = plane.format.filter(|_| !self.is_es()) else { return Ok(()) };
        let side = glow::DRAW_FRAMEBUFFER;
        let _framebuffer = self.bind_empty_framebuffer(side)?;
        let texture = plane.name().map(NativeTexture);
        // SAFETY: the context is current.
        unsafe {
            self.glow.framebuffer_texture(side, attachment_point(format), texture, level as i32)
        };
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
