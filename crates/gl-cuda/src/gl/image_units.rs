//! Binds textures to the first image units, and puts the user's back afterwards.

use super::Gl;
use crate::types::GlName;
use glow::{HasContext, NativeTexture};

/// Every desktop GL has this many, and lets a compute shader use them all.
pub(super) const IMAGE_UNITS: usize = 8;

/// What an image unit shows.
#[derive(Clone, Copy)]
pub(super) struct ImageBinding {
    pub texture: Option<GlName>,
    pub level: u32,
    /// `None` for all layers.
    pub layer: Option<u32>,
    pub access: u32,
    pub format: u32,
}

/// Saves each unit at its first use, and restores them when it drops.
pub(super) struct ImageUnits<'g> {
    gl: &'g Gl,
    /// The arguments of `glBindImageTexture`, after the unit.
    saved: [Option<[i32; 6]>; IMAGE_UNITS],
}

impl<'g> ImageUnits<'g> {
    pub fn new(gl: &'g Gl) -> Self {
        Self { gl, saved: [None; IMAGE_UNITS] }
    }

    pub fn bind(&mut self, unit: usize, binding: ImageBinding) {
        let glow = &self.gl.glow;
        let queries = [
            glow::IMAGE_BINDING_NAME,
            glow::IMAGE_BINDING_LEVEL,
            glow::IMAGE_BINDING_LAYERED,
            glow::IMAGE_BINDING_LAYER,
            glow::IMAGE_BINDING_ACCESS,
            glow::IMAGE_BINDING_FORMAT,
        ];
        let ImageBinding { texture, level, layer, access, format } = binding;
        // SAFETY: the context is current, and each answer is one integer.
        unsafe {
            let ask = |name| glow.get_parameter_indexed_i32(name, unit as u32);
            self.saved[unit].get_or_insert_with(|| queries.map(ask));
            glow.bind_image_texture(
                unit as u32,
                texture.map(NativeTexture),
                level as i32,
                layer.is_none(),
                layer.unwrap_or(0) as i32,
                access,
                format,
            );
        }
    }
}

impl Drop for ImageUnits<'_> {
    fn drop(&mut self) {
        for (unit, saved) in (0..).zip(self.saved) {
            let Some([name, level, layered, layer, access, format]) = saved else { continue };
            let texture = self.gl.restorable(glow::TEXTURE_2D, GlName::new(name as u32));
            let texture = texture.map(NativeTexture);
            // An empty unit can report a format that GLES does not let us set.
            let is_unsettable = self.gl.is_es() && texture.is_none();
            let format = if is_unsettable { glow::R32UI } else { format as u32 };
            let (is_layered, access) = (layered != 0, access as u32);
            let glow = &self.gl.glow;
            // SAFETY: the context is current.
            unsafe {
                glow.bind_image_texture(unit, texture, level, is_layered, layer, access, format)
            }
        }
    }
}
