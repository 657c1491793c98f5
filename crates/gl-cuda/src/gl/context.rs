//! One GL context: what it can do, whether it is current, and its error flag.

use super::{
    CurrentContext, External, blit::Scratch, compute::Programs, functions as table, object::Garbage,
};
use crate::{Error, Result};
use glow::HasContext;
use std::{
    cell::RefCell,
    ffi::{CStr, c_void},
    hash::{BuildHasher, RandomState},
};

pub(crate) struct Gl {
    pub(super) glow: glow::Context,
    pub current: CurrentContext,
    /// A sampler with a random parameter. A new context can get a dead one's handle, but not this.
    witness: (glow::Sampler, f32),
    pub vendor: String,
    pub renderer: String,
    pub version: String,
    pub(super) core: table::Core,
    /// `None` on GLES.
    pub(super) desktop: Option<table::Desktop>,
    pub(super) compatibility: Option<table::Compatibility>,
    pub(super) buffer_storage: Option<table::BufferStorage>,
    pub(super) clear: Option<table::Clear>,
    pub(super) direct_access: Option<table::DirectAccess>,
    pub(super) sub_image: Option<table::SubImage>,
    pub(super) copy_image: Option<table::CopyImage>,
    pub(super) labels: Option<table::Labels>,
    pub(super) has_barriers: bool,
    /// `None` without compute shaders.
    pub(super) programs: Option<Programs>,
    /// The reason, if the context cannot import memory and semaphores.
    pub external: Result<External, String>,
    pub(super) scratch: Scratch,
    /// Objects that were dropped while the context was not current.
    pub(super) garbage: RefCell<Vec<Garbage>>,
}

impl Gl {
    /// # Safety
    /// `loader` returns null, or the named function of the current context.
    pub unsafe fn load(loader: &mut dyn FnMut(&CStr) -> *const c_void) -> Result<Self> {
        let current = CurrentContext::find().ok_or(Error::NoGlContext)?;
        if loader(c"glGetString").is_null() {
            let reason = "it has no glGetString; on WGL it must also search opengl32.dll".into();
            return Err(Error::System { call: "the GL loader", reason });
        }
        // SAFETY: the caller's promise, and a context is current.
        unsafe {
            let glow = glow::Context::from_loader_function_cstr(&mut *loader);
            let text = |name| glow.get_parameter_string(name);
            let version = text(glow::VERSION);
            let (es, number) = (glow.version().is_embedded, glow.version());
            let number = (number.major, number.minor);
            let has = |extension: &str| glow.supported_extensions().contains(extension);
            let desktop = |since, extension| !es && (number >= since || has(extension));
            let core = table::Core::load(loader, "").filter(|_| match es {
                true => number >= (3, 1),
                false => number >= (3, 3) && desktop((4, 2), "GL_ARB_texture_storage"),
            });
            let Some(core) = core else {
                let needed = "be used: GL 3.3 with ARB_texture_storage, or GLES 3.1, is needed";
                return Err(Error::UnsupportedGl { version, needed: needed.into() });
            };
            let compatibility = !es
                && glow.get_parameter_i32(glow::CONTEXT_PROFILE_MASK) as u32
                    & glow::CONTEXT_COMPATIBILITY_PROFILE_BIT
                    != 0;
            // Mesa's compatibility profile refuses to name a texture's target.
            let tells_targets = !(compatibility && version.contains("Mesa"));
            let has_barriers = es || desktop((4, 2), "GL_ARB_shader_image_load_store");
            let has_compute = es
                || desktop((4, 3), "GL_ARB_compute_shader")
                    && desktop((4, 3), "GL_ARB_shader_storage_buffer_object");
            macro_rules! optional {
                ($table:ident, $present:expr, $suffix:expr) => {
                    if $present { table::$table::load(loader, $suffix) } else { None }
                };
            }
            let witness = glow.create_sampler().map_err(|_| Error::NoGlContext)?;
            let secret = (RandomState::new().hash_one(0) % 200_000) as f32 / -256.0;
            glow.sampler_parameter_f32(witness, glow::TEXTURE_MIN_LOD, secret);
            Ok(Self {
                current,
                witness: (witness, glow.get_sampler_parameter_f32(witness, glow::TEXTURE_MIN_LOD)),
                vendor: text(glow::VENDOR),
                renderer: text(glow::RENDERER),
                version,
                core,
                desktop: optional!(Desktop, !es, ""),
                compatibility: optional!(Compatibility, compatibility, ""),
                buffer_storage: optional!(
                    BufferStorage,
                    desktop((4, 4), "GL_ARB_buffer_storage") || has("GL_EXT_buffer_storage"),
                    if es { "EXT" } else { "" }
                ),
                clear: optional!(
                    Clear,
                    desktop((4, 4), "GL_ARB_clear_texture")
                        && desktop((4, 3), "GL_ARB_clear_buffer_object"),
                    ""
                ),
                direct_access: optional!(
                    DirectAccess,
                    desktop((4, 5), "GL_ARB_direct_state_access") && tells_targets,
                    ""
                ),
                sub_image: optional!(SubImage, desktop((4, 5), "GL_ARB_get_texture_sub_image"), ""),
                copy_image: optional!(CopyImage, desktop((4, 3), "GL_ARB_copy_image"), ""),
                labels: optional!(Labels, has("GL_KHR_debug"), if es { "KHR" } else { "" }),
                has_barriers,
                programs: (has_barriers && has_compute).then(Programs::default),
                external: External::load(&glow, loader),
                scratch: Scratch::default(),
                garbage: RefCell::default(),
                glow,
            })
        }
    }

    pub fn is_current(&self) -> bool {
        let (sampler, secret) = self.witness;
        // SAFETY: a context is current, and neither call can fail.
        self.current.is_current()
            && unsafe {
                (self.core.IsSampler)(sampler.0.get()) != 0
                    && self.glow.get_sampler_parameter_f32(sampler, glow::TEXTURE_MIN_LOD) == secret
            }
    }

    /// Checks that the context is current, and deletes what was waiting for that.
    pub fn enter(&self) -> Result<()> {
        if !self.is_current() {
            let other = CurrentContext::find();
            return Err(other.map_or(Error::NoGlContext, |_| Error::WrongGlContext));
        }
        self.garbage.borrow_mut().drain(..).for_each(|garbage| self.delete(garbage));
        Ok(())
    }

    pub(super) fn is_es(&self) -> bool {
        self.desktop.is_none()
    }

    pub(super) fn integer(&self, name: u32) -> i32 {
        // SAFETY: the context is current, and callers ask for single values.
        unsafe { self.glow.get_parameter_i32(name) }
    }

    /// Clears the error flags, and returns the first. A lost context never stops reporting.
    pub(super) fn take_error(&self) -> Option<u32> {
        // SAFETY: the context is current.
        let errors = (0..8).map(|_| unsafe { self.glow.get_error() });
        errors.take_while(|&code| code != glow::NO_ERROR).reduce(|first, _| first)
    }

    /// Runs `work`, and turns a GL error that it raised into ours. Never for a hand-over.
    pub fn checked<T>(&self, call: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(code) = self.take_error() {
            log::warn!("GL error {code:#06x} was already pending, and has been cleared");
        }
        let result = work();
        match self.take_error() {
            Some(glow::OUT_OF_MEMORY) => Err(Error::OutOfMemory { call }),
            Some(code) => result.and(Err(Error::Gl { call, code })),
            None => result,
        }
    }

    pub fn finish(&self) {
        // SAFETY: the context is current.
        unsafe { self.glow.finish() }
    }

    /// Orders shaders' earlier writes before all that follows.
    pub fn barrier(&self) {
        if self.has_barriers {
            // SAFETY: the context is current.
            unsafe { self.glow.memory_barrier(glow::ALL_BARRIER_BITS) }
        }
    }
}

impl Drop for Gl {
    fn drop(&mut self) {
        if self.enter().is_ok() {
            self.scratch.delete(self);
            self.programs.iter().for_each(|programs| programs.delete(self));
            // SAFETY: the context is current.
            unsafe { self.glow.delete_sampler(self.witness.0) }
        }
    }
}
