//! Lets a shader reach the texels of a user's texture, whatever its parameters are. Each function
//! works on the texture that is bound, and its guard puts the parameters back.

use super::{Gl, Plane, state::swap};
use crate::types::format::Class;
use glow::{HasContext, NativeSampler};
use std::{mem::DropGuard, num::NonZeroU32, ops::RangeInclusive};

/// Only the compatibility profile has it.
const DEPTH_TEXTURE_MODE: u32 = 0x884B;

/// What a shader needs in order to reach some levels of a texture.
#[derive(Clone, Copy)]
pub(super) struct LevelAccess {
    /// The level from which a sampler counts.
    pub base: u32,
    pub is_immutable: bool,
    /// They go past the base level, which only a filter with mipmaps reaches.
    needs_mipmaps: bool,
}

impl LevelAccess {
    fn nearest_filter(self) -> u32 {
        if self.needs_mipmaps { glow::NEAREST_MIPMAP_NEAREST } else { glow::NEAREST }
    }
}

impl Gl {
    /// `None` if no shader can reach these levels.
    pub(super) fn level_access(
        &self,
        plane: &Plane,
        levels: RangeInclusive<u32>,
    ) -> Option<LevelAccess> {
        let get = |name| self.texture_parameter(plane.target, name);
        let is_immutable = get(glow::TEXTURE_IMMUTABLE_FORMAT) != 0;
        let base = get(glow::TEXTURE_BASE_LEVEL);
        let needs_mipmaps = *levels.end() > base;
        let is_in_range = base <= *levels.start() && *levels.end() <= get(glow::TEXTURE_MAX_LEVEL);
        let is_one_image = !needs_mipmaps && plane.target != glow::TEXTURE_CUBE_MAP;
        let can_be_complete = is_immutable
            || (is_one_image || plane.is_complete) && !self.mesa_would_move(plane, base);
        (is_in_range && can_be_complete).then_some(LevelAccess {
            base,
            is_immutable,
            needs_mipmaps,
        })
    }

    /// Mesa joins the levels of a mutable texture in new memory when a shader first uses it, and
    /// a framebuffer that has it attached goes on showing the old.
    fn mesa_would_move(&self, plane: &Plane, base: u32) -> bool {
        let has_next_level = || self.bound_plane(plane.object, plane.target, base + 1, 0).is_ok();
        self.is_mesa && has_next_level()
    }

    /// The minifying and the magnifying filter that the texture must be given to be complete. An
    /// image unit reads zeroes from an incomplete one, and `glCopyImageSubData` refuses it.
    pub(super) fn missing_filters(&self, plane: &Plane, access: LevelAccess) -> [Option<u32>; 2] {
        let get = |name| self.texture_parameter(plane.target, name);
        let can_filter = plane.format.is_some_and(|format| self.can_filter(format));
        if can_filter && access.is_immutable {
            return [None; 2];
        }
        let min = get(glow::TEXTURE_MIN_FILTER);
        let has_mipmaps = !matches!(min, glow::NEAREST | glow::LINEAR);
        let is_nearest = matches!(min, glow::NEAREST | glow::NEAREST_MIPMAP_NEAREST);
        let has_right_levels = access.is_immutable || has_mipmaps == access.needs_mipmaps;
        let is_min_right = has_right_levels && (can_filter || is_nearest);
        let is_mag_right = can_filter || get(glow::TEXTURE_MAG_FILTER) == glow::NEAREST;
        [(!is_min_right).then(|| access.nearest_filter()), (!is_mag_right).then_some(glow::NEAREST)]
    }

    /// Sets what `missing_filters` has asked for. `None` if GL refuses.
    pub(super) fn set_filters(
        &self,
        plane: &Plane,
        [min, mag]: [Option<u32>; 2],
    ) -> Option<impl Sized + use<'_>> {
        let target = plane.target;
        Some([
            self.swap_parameter(target, glow::TEXTURE_MIN_FILTER, min)?,
            self.swap_parameter(target, glow::TEXTURE_MAG_FILTER, mag)?,
        ])
    }

    /// Makes a sampler on the active unit give each texel as it is. `None` if GL refuses.
    pub(super) fn plain_sampling(
        &self,
        plane: &Plane,
        access: LevelAccess,
    ) -> Option<impl Sized + use<'_>> {
        let target = plane.target;
        let set = |name, value| self.swap_parameter(target, name, value);
        let is_depth = plane.format?.row().class == Class::Depth;
        let hides_red = is_depth
            && self.compatibility().is_some()
            && self.texture_parameter(target, DEPTH_TEXTURE_MODE) == glow::ALPHA;
        let parameters = [
            set(glow::TEXTURE_SWIZZLE_R, Some(glow::RED))?,
            set(glow::TEXTURE_SWIZZLE_G, Some(glow::GREEN))?,
            set(glow::TEXTURE_SWIZZLE_B, Some(glow::BLUE))?,
            set(glow::TEXTURE_SWIZZLE_A, Some(glow::ALPHA))?,
            set(glow::DEPTH_STENCIL_TEXTURE_MODE, is_depth.then_some(glow::DEPTH_COMPONENT))?,
            set(DEPTH_TEXTURE_MODE, hides_red.then_some(glow::LUMINANCE))?,
        ];
        // A sampler object overrides the filters, the comparison and the decoding of sRGB.
        let sampler = self.scratch_sampler(access.nearest_filter())?;
        let users_sampler = NonZeroU32::new(self.integer(glow::SAMPLER_BINDING) as u32);
        // SAFETY: the context is current.
        let exists =
            |name: &NonZeroU32| unsafe { (self.identity.queries.IsSampler)(name.get()) != 0 };
        let users_sampler = users_sampler.filter(exists);
        let unit = self.active_unit();
        // SAFETY: the context is current.
        let bind = move |sampler| unsafe { self.glow.bind_sampler(unit, sampler) };
        Some((parameters, swap(users_sampler.map(NativeSampler), Some(sampler), bind)))
    }

    /// Sets a parameter, if there is a `value`. `None` if GL refuses, as it does for a texture with
    /// a bindless handle.
    fn swap_parameter(&self, target: u32, name: u32, value: Option<u32>) -> Option<impl Sized> {
        let change = value.map(|new| (self.texture_parameter(target, name), new));
        let Some((old, new)) = change.filter(|(old, new)| old != new) else { return Some(None) };
        // SAFETY: the context is current.
        let set = move |value| unsafe { self.glow.tex_parameter_i32(target, name, value as i32) };
        self.accepts(|| set(new))?.then(|| Some(DropGuard::new(old, set)))
    }
}
