//! A GL context in an awkward state, joined to CUDA. It checks that the library leaves that state
//! alone.

use crate::{Result, gl_state::Awkward, kernels::Kernels, simulator, skip};
use cudarc::driver::CudaStream;
use gl_cuda::{
    Interop, InteropBuilder, Transport,
    glow::{self, HasContext},
    headless::{Headless, Profile},
};
use glutin::display::GlDisplay;
use std::sync::Arc;

/// What a rig is made of.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setup {
    /// The kind of GL.
    pub profile: Profile,
    /// The transport to force.
    pub transport: Option<Transport>,
    /// GL functions that the library is not given, as on an older GL.
    pub hidden: &'static [&'static str],
}

/// All that GL 3.3 lacks and the library can do without.
pub const NEWER_THAN_GL_3_3: &[&str] = &[
    "glGetTextureSubImage",
    "glBindTextures",
    "glClearTexImage",
    "glObjectLabel",
    "glBufferStorage",
];

/// The fixture of most tests.
pub struct Rig {
    /// The suite's kernels.
    pub kernels: Kernels,
    /// A stream of the `Interop`'s context.
    pub stream: Arc<CudaStream>,
    /// What is tested.
    pub interop: Interop,
    /// What it was made of.
    pub setup: Setup,
    pub(crate) gl: glow::Context,
    awkward: Awkward,
    /// The GL context.
    pub context: Headless,
}

/// Builds an `Interop` for the current context, with the simulator's fake extensions if it runs.
pub fn build(
    builder: InteropBuilder,
    context: &Headless,
    hidden: &[&str],
) -> gl_cuda::Result<Interop> {
    // SAFETY: each address is the context's own function, or the simulator's stand-in for it.
    unsafe {
        builder.build_from_loader(|name| {
            match hidden.iter().any(|it| it.as_bytes() == name.to_bytes()) {
                true => std::ptr::null(),
                false => simulator::gl_function(name)
                    .unwrap_or_else(|| context.display().get_proc_address(name)),
            }
        })
    }
}

/// A current context with these attributes and no surface. `None` where the display is not EGL's.
pub fn egl_context(
    display: &glutin::display::Display,
    attributes: glutin::context::ContextAttributesBuilder,
) -> Result<Option<glutin::api::egl::context::PossiblyCurrentContext>> {
    use glutin::config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder};
    #[allow(irrefutable_let_patterns, reason = "which kinds there are depends on the features")]
    let glutin::display::Display::Egl(display) = display else {
        return Ok(None);
    };
    let template = ConfigTemplateBuilder::new()
        .with_api(Api::OPENGL)
        .with_surface_type(ConfigSurfaceTypes::empty());
    // SAFETY: no native window is involved.
    unsafe {
        let config = display.find_configs(template.build())?.next().expect("a configuration");
        let context = display.create_context(&config, &attributes.build(None))?;
        Ok(Some(context.make_current_surfaceless()?))
    }
}

/// Skips a test of a fast transport where GL is not on the CUDA GPU, unless a GPU is required.
pub fn require_drawing_gpu(context: &Headless) -> Result<()> {
    match Interop::builder().forbid_staged().build_from_glutin(context.display()) {
        Err(gl_cuda::Error::TransportUnavailable { .. }) if is_optional() => {
            skip("CUDA cannot reach this GL")
        }
        other => Ok(other.map(drop)?),
    }
}

fn is_optional() -> bool {
    std::env::var_os(xtask::simulator::REQUIRE_GPU).is_none()
}

impl Rig {
    /// Makes one, and leaves its context current.
    pub fn new(setup: Setup) -> Result<Self> {
        let context = Headless::with(setup.profile, None)?;
        let gl = context.glow()?;
        let awkward = Awkward::new(&gl, context.display(), setup.profile);
        let builder =
            setup.transport.map_or(Interop::builder(), |it| Interop::builder().transport(it));
        let interop = build(builder, &context, setup.hidden);
        if interop.is_err() || setup.transport.is_none() {
            require_drawing_gpu(&context)?;
        }
        let interop = interop?;
        let stream = interop.cuda().new_stream()?;
        let kernels = Kernels::load(interop.cuda())?;
        Ok(Self { kernels, stream, interop, setup, gl, awkward, context })
    }

    /// Runs a test on a new rig, and checks what it leaves behind.
    pub fn run(setup: Setup, test: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let rig = Self::new(setup)?;
        test(&rig)?;
        assert_eq!(rig.interop.registry(), [], "objects outlive their handles");
        let Self { kernels, stream, interop, gl, awkward, context: _context, .. } = rig;
        drop((kernels, stream, interop));
        awkward.assert_unchanged(&gl);
        Ok(())
    }

    /// As [`run`](Self::run), inside a test of this rig, whose context is current again afterwards.
    pub fn run_other(&self, setup: Setup, test: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let outcome = Self::run(setup, test);
        self.context.make_current()?;
        outcome
    }

    /// The transport that is forced.
    pub fn transport(&self) -> Transport {
        self.setup.transport.expect("the test runs on a named transport")
    }

    /// Checks GL's state, and lends GL in its default state for the test's own calls.
    #[track_caller]
    pub fn gl<T>(&self, work: impl FnOnce(&glow::Context) -> T) -> T {
        self.awkward.lend(&self.gl, || work(&self.gl))
    }

    /// Waits for GL and CUDA.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the context is current.
        unsafe { self.gl.finish() };
        Ok(self.interop.cuda().synchronize()?)
    }

    /// GL with no checks around it, for a test that leaves an error or a state there on purpose.
    pub fn unchecked_gl(&self) -> &glow::Context {
        &self.gl
    }
}
