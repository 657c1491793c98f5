//! A share group of GL contexts: what they can do, and whether one is current.
//!
//! Nothing that belongs to one context, such as a framebuffer or a query, is kept between calls.

use super::{
    ContextIdentity, External, WindowSystem, functions as table, object::Garbage,
    program::Programs, scratch::Scratch, witness::Witness,
};
use crate::types::{Error, Life, Result};
use glow::HasContext;
use std::{
    cell::{Cell, RefCell},
    ffi::{CStr, c_void},
    sync::Arc,
};

const CONTEXT_FLAG_NO_ERROR_BIT: u32 = 0x8;

pub(crate) struct Gl {
    pub(super) glow: glow::Context,
    pub identity: ContextIdentity,
    pub vendor: String,
    pub renderer: String,
    pub version: String,
    pub(super) core: table::Core,
    /// `None` on GLES.
    pub(super) desktop: Option<table::Desktop>,
    compatibility: Option<table::Compatibility>,
    pub(super) buffer_storage: Option<table::BufferStorage>,
    pub(super) clear: Option<table::Clear>,
    pub(super) copy_image: Option<table::CopyImage>,
    pub(super) multi_bind: Option<table::MultiBind>,
    pub(super) sub_image: Option<table::SubImage>,
    pub(super) labels: Option<table::Labels>,
    pub(super) conditional: Option<table::Conditional>,
    pub(super) subroutines: Option<table::Subroutines>,
    pub(super) viewports: Option<table::Viewports>,
    pub(super) window_rectangles: Option<table::WindowRectangles>,
    /// False in a no-error context.
    pub(super) reports_errors: bool,
    pub(super) has_debug_output: bool,
    pub(super) has_barriers: bool,
    pub(super) has_compute: bool,
    pub(super) has_views: bool,
    pub(super) is_mesa: bool,
    pub(super) programs: Programs,
    /// The reason, if the context cannot import memory and semaphores.
    pub external: Result<External, String>,
    pub(super) scratch: Scratch,
    /// GL has queued a wait for CUDA since it was last seen idle.
    pub(super) may_be_waiting: Cell<bool>,
    /// Objects that were dropped while the context was not current.
    pub(super) garbage: RefCell<Vec<Garbage>>,
}

impl Gl {
    /// # Safety
    /// `loader` returns null, or the named function of the current context.
    pub unsafe fn load(
        loader: &mut dyn FnMut(&CStr) -> *const c_void,
        life: Arc<Life>,
    ) -> Result<Self> {
        let window_system = WindowSystem::current()?;
        if loader(c"glGetString").is_null() {
            let reason = "it has no glGetString; on WGL it must also search opengl32.dll".into();
            return Err(Error::System { call: "the GL loader", reason });
        }
        // SAFETY: the caller's promise, and a context is current.
        unsafe {
            let glow = glow::Context::from_loader_function_cstr(&mut *loader);
            let text = |name| glow.get_parameter_string(name);
            let version = text(glow::VERSION);
            let es = glow.version().is_embedded;
            let number = (glow.version().major, glow.version().minor);
            let has = |extension: &str| glow.supported_extensions().contains(extension);
            // Whether this is desktop GL, and has a feature by its version or by an extension.
            let desktop = |since, extension| !es && (number >= since || has(extension));
            let is_new_enough = if es {
                number >= (3, 1)
            } else {
                number >= (3, 3) && desktop((4, 2), "GL_ARB_texture_storage")
            };
            let core = table::Core::load(loader, "").filter(|_| is_new_enough);
            let Some((core, queries)) = core.zip(table::SamplerQueries::load(loader, "")) else {
                let needed = "be used: GL 3.3 with ARB_texture_storage, or GLES 3.1, is needed";
                return Err(Error::UnsupportedGl { version, needed: needed.into() });
            };
            let integer = |name| glow.get_parameter_i32(name) as u32;
            let has_debug_output = has("GL_KHR_debug");
            let flags = if !es || has_debug_output { integer(glow::CONTEXT_FLAGS) } else { 0 };
            let has_barriers = es || desktop((4, 2), "GL_ARB_shader_image_load_store");
            let has_compute = es
                || desktop((4, 3), "GL_ARB_compute_shader")
                    && desktop((4, 3), "GL_ARB_shader_storage_buffer_object");
            macro_rules! optional {
                ($table:ident, $present:expr, $suffix:expr) => {
                    if $present { table::$table::load(loader, $suffix) } else { None }
                };
            }
            Ok(Self {
                identity: ContextIdentity {
                    window_system,
                    witness: Witness::new(&glow)?,
                    queries,
                    life,
                },
                vendor: text(glow::VENDOR),
                renderer: text(glow::RENDERER),
                is_mesa: version.contains("Mesa"),
                version,
                core,
                desktop: optional!(Desktop, !es, ""),
                compatibility: optional!(Compatibility, !es, ""),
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
                copy_image: optional!(
                    CopyImage,
                    desktop((4, 3), "GL_ARB_copy_image") || es && number >= (3, 2),
                    ""
                ),
                multi_bind: optional!(MultiBind, desktop((4, 4), "GL_ARB_multi_bind"), ""),
                sub_image: optional!(SubImage, desktop((4, 5), "GL_ARB_get_texture_sub_image"), ""),
                labels: optional!(Labels, has_debug_output, if es { "KHR" } else { "" }),
                conditional: optional!(
                    Conditional,
                    !es || has("GL_NV_conditional_render"),
                    if es { "NV" } else { "" }
                ),
                subroutines: optional!(
                    Subroutines,
                    desktop((4, 0), "GL_ARB_shader_subroutine")
                        && desktop((4, 0), "GL_ARB_tessellation_shader")
                        && desktop((4, 1), "GL_ARB_separate_shader_objects"),
                    ""
                ),
                viewports: optional!(
                    Viewports,
                    desktop((4, 1), "GL_ARB_viewport_array") || has("GL_OES_viewport_array"),
                    if es { "OES" } else { "" }
                ),
                window_rectangles: optional!(WindowRectangles, has("GL_EXT_window_rectangles"), ""),
                reports_errors: flags & CONTEXT_FLAG_NO_ERROR_BIT == 0,
                has_debug_output,
                has_barriers,
                has_compute: has_barriers && has_compute,
                has_views: desktop((4, 3), "GL_ARB_texture_view")
                    || has("GL_OES_texture_view")
                    || has("GL_EXT_texture_view"),
                programs: Programs::default(),
                external: External::load(&glow, loader),
                scratch: Scratch::default(),
                may_be_waiting: Cell::new(false),
                garbage: RefCell::default(),
                glow,
            })
        }
    }

    /// Checks that a context of the group is current, and deletes what was waiting for that.
    pub fn enter(&self) -> Result<()> {
        self.identity.check()?;
        for garbage in self.garbage.borrow_mut().drain(..) {
            self.delete(garbage);
        }
        Ok(())
    }

    pub(super) fn is_es(&self) -> bool {
        self.desktop.is_none()
    }

    /// The functions from before GL 3, if the current context has them. The contexts of one share
    /// group can differ in that.
    pub(super) fn compatibility(&self) -> Option<&table::Compatibility> {
        // A context that was made with no version has the old functions, and may name no profile.
        let has = |name, bit| self.integer(name) as u32 & bit != 0;
        self.compatibility.as_ref().filter(|_| {
            !has(glow::CONTEXT_PROFILE_MASK, glow::CONTEXT_CORE_PROFILE_BIT)
                && !has(glow::CONTEXT_FLAGS, glow::CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT)
        })
    }

    pub(super) fn integer(&self, name: u32) -> i32 {
        // SAFETY: the context is current, and callers ask for single values.
        unsafe { self.glow.get_parameter_i32(name) }
    }

    pub(super) fn has_extension(&self, name: &str) -> bool {
        self.glow.supported_extensions().contains(name)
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
            self.programs.delete(self);
            // SAFETY: the context is current.
            unsafe { self.glow.delete_sampler(self.identity.witness.sampler) }
        }
    }
}
