//! Tells a share group of GL contexts from any other.

use super::functions::SamplerQueries;
use crate::types::{Error, Result};
use glow::HasContext;
use std::hash::{BuildHasher, RandomState};

/// A sampler with a random parameter. A context of another group can have a sampler of the same
/// name, but not this one.
#[derive(Clone, Copy)]
pub(super) struct Witness {
    pub sampler: glow::Sampler,
    secret: f32,
}

impl Witness {
    /// # Safety
    /// The context of `gl` is current.
    pub unsafe fn new(gl: &glow::Context) -> Result<Self> {
        // Any whole number of this size is exact as a float. GL keeps the parameter as it is given.
        let secret = (RandomState::new().hash_one(0) % (1 << 24)) as f32 / -16384.0;
        // SAFETY: the caller's promise.
        unsafe {
            let sampler = gl.create_sampler().map_err(|_| Error::NoGlContext)?;
            gl.sampler_parameter_f32(sampler, glow::TEXTURE_MIN_LOD, secret);
            let secret = gl.get_sampler_parameter_f32(sampler, glow::TEXTURE_MIN_LOD);
            Ok(Self { sampler, secret })
        }
    }

    /// Whether the current context is in its share group. The caller has checked that a
    /// context is current.
    pub fn is_seen(self, gl: &SamplerQueries) -> bool {
        let name = self.sampler.0.get();
        let mut value = f32::NAN;
        // SAFETY: a context is current, and the parameter is asked only of a sampler that exists.
        unsafe {
            if (gl.IsSampler)(name) != 0 {
                (gl.GetSamplerParameterfv)(name, glow::TEXTURE_MIN_LOD, &mut value);
            }
        }
        value == self.secret
    }
}
