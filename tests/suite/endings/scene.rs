//! What surrounds a script: the contexts, the ending itself, and what must hold after it.

use super::{
    case::{Case, Ending},
    program::REACHED,
};
use cudarc::driver::{CudaStream, result::primary_ctx, sys as cu};
use gl_cuda::{
    Buffer, Error, Interop, Texture, Views,
    format::Rgba8,
    glow::{self, HasContext},
    headless::Headless,
    target::Tex2d,
};
use gl_cuda_tests::{Result, kernels::Kernels, observe, simulator};
use std::{
    any::Any,
    cell::{Cell, RefCell},
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

pub const WORDS: usize = 64;

/// What each script hands over: linear memory, and an array.
pub type Objects = (Buffer<u32>, Texture<Tex2d, Rgba8>);

/// What a script still holds when it is done.
pub type Things = Vec<Box<dyn Any>>;

pub fn create_objects(interop: &Interop) -> gl_cuda::Result<Objects> {
    let buffer = interop.create_buffer(WORDS)?;
    let texture = interop.create_texture(Tex2d, Rgba8, [8, 8])?;
    Ok((buffer, texture))
}

/// The program's own CUDA objects.
#[derive(Clone)]
pub struct Gpu {
    pub stream: Arc<CudaStream>,
    pub kernels: Kernels,
}

impl Gpu {
    /// A frame's work. It does not wait for the GPU.
    pub fn work_on(&self, views: Views<'_, Objects>) -> gl_cuda::Result<()> {
        let (mut words, image) = views;
        image.surface(0)?;
        self.kernels.fill(&self.stream, &mut words, 1)
    }
}

/// The kinds of call, which differ in what they need of GL.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Call {
    /// A call of an `Interop`, a mapping or a GL end.
    Gl,
    CudaEnd,
    View,
}

pub fn is_about_the_gl_context(error: &Error) -> bool {
    matches!(error, Error::NoGlContext | Error::WrongGlContext)
}

impl Case {
    /// Asserts what a call that is made after the ending must give.
    #[track_caller]
    pub fn check<T>(&self, call: Call, result: gl_cuda::Result<T>) {
        let needs_gl = call == Call::Gl || call == Call::View && self.maps_directly();
        let result = result.map(drop);
        let is_right = match (self.ending, &result) {
            (Ending::Exit | Ending::Return, _) => true,
            (Ending::GlGone, Ok(())) => !needs_gl,
            (Ending::GlGone, Err(error)) => is_about_the_gl_context(error),
            (_, Ok(())) => false,
            (Ending::Fault, Err(error)) => matches!(error, Error::KernelFault { .. }),
            (Ending::Reset | Ending::ResetAndRetain, Err(error)) => {
                error.to_string().contains("reset")
            }
        };
        assert!(is_right, "after {:?}, a {call:?} call gave {result:?}", self.ending);
    }
}

/// Returns whether `condition` came true within `limit`.
fn wait_until(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < limit {
        if condition() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    condition()
}

/// Asserts that GL gets past all that it has queued within `limit`. It never blocks in GL.
#[track_caller]
pub fn assert_gl_goes_on(gl: &glow::Context, limit: Duration) {
    let fence = unsafe { gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) }.unwrap();
    let goes_on = wait_until(limit, || {
        let status = unsafe { gl.client_wait_sync(fence, glow::SYNC_FLUSH_COMMANDS_BIT, 0) };
        let has_passed = status == glow::ALREADY_SIGNALED || status == glow::CONDITION_SATISFIED;
        let is_blocked = simulator::is_loaded() && simulator::control("gl-is-blocked", 0) != 0;
        has_passed && !is_blocked
    });
    assert!(goes_on, "GL is still waiting after {limit:?}");
    assert_eq!(unsafe { gl.get_error() }, glow::NO_ERROR);
}

const SECOND: Duration = Duration::from_secs(1);

pub struct Scene {
    pub case: Case,
    pub gpu: Gpu,
    pub gl: glow::Context,
    context: RefCell<Option<Headless>>,
    has_ended: Cell<bool>,
    /// The simulator's count of GL calls, when the fault had been logged.
    gl_calls: Cell<Option<i64>>,
}

impl Scene {
    pub fn new(case: Case, context: Headless, interop: &Interop) -> Result<Self> {
        let stream = interop.cuda().new_stream()?;
        let kernels = Kernels::load(interop.cuda())?;
        let gpu = Gpu { stream, kernels };
        if case.ending.is_reset() {
            // They will be stale, so cudarc must never destroy them.
            std::mem::forget(gpu.clone());
        }
        let gl = context.glow()?;
        let context = RefCell::new(Some(context));
        Ok(Self { case, gpu, gl, context, has_ended: Cell::new(false), gl_calls: Cell::new(None) })
    }

    /// Launches a slow kernel, so that the next frames stay queued. A fault may follow it.
    pub fn hold_up_the_gpu(&self) -> gl_cuda::Result<()> {
        let Gpu { stream, kernels } = &self.gpu;
        if self.case.ending == Ending::Fault && self.case.can_queue_behind_a_fault() {
            kernels.sleep(stream, 300_000)?;
            kernels.trap(stream)
        } else {
            kernels.sleep(stream, 100_000)
        }
    }

    /// Takes the outcome of a script. A call that waits for the GPU can meet the fault before the
    /// script has reached its point. The ending is then there.
    pub fn finish_script(&self, outcome: gl_cuda::Result<()>) -> Result<()> {
        match outcome {
            Err(Error::KernelFault { .. }) if self.case.ending == Ending::Fault => {
                eprintln!("a call met the fault before the point");
                _ = self.end();
            }
            other => other?,
        }
        assert!(self.has_ended.get(), "the script never reached its point");
        Ok(())
    }

    /// Makes the ending happen. `Break` tells the caller to return, and so on up to `main`.
    pub fn end(&self) -> ControlFlow<()> {
        eprintln!("{REACHED}");
        self.has_ended.set(true);
        match self.case.ending {
            Ending::Fault => self.await_fault(),
            Ending::Reset | Ending::ResetAndRetain => self.reset(),
            Ending::Exit => std::process::exit(0),
            Ending::Return => return ControlFlow::Break(()),
            Ending::GlGone => drop(self.context.take()),
        }
        ControlFlow::Continue(())
    }

    /// It makes no call into the library.
    fn await_fault(&self) {
        if !self.case.can_queue_behind_a_fault() {
            self.gpu.kernels.trap(&self.gpu.stream).unwrap();
        }
        // The second starts when the driver reports the fault. To ask the simulator would run the
        // queued kernel, which the library must bring about by itself. So there the log starts it.
        let mut reported_at = None;
        if !simulator::is_loaded() {
            assert!(self.gpu.stream.synchronize().is_err());
            reported_at = Some(Instant::now());
        }
        let mut log = Vec::new();
        wait_until(if reported_at.is_some() { SECOND } else { 5 * SECOND }, || {
            log = observe::take_log();
            !log.is_empty()
        });
        if !self.case.may_block_gl() {
            let spent = reported_at.map_or(Duration::ZERO, |time| time.elapsed());
            assert_gl_goes_on(&self.gl, SECOND.saturating_sub(spent));
        } else if simulator::is_loaded() {
            self.gl_calls.set(Some(simulator::control("gl-calls", 0)));
        }
        let is_logged = matches!(&log[..], [(log::Level::Error, text)] if text.contains("faulted"));
        assert!(is_logged, "the fault must be logged once, as an error: {log:?}");
    }

    fn reset(&self) {
        let device = self.gpu.stream.context().cu_device();
        unsafe { cu::cuDevicePrimaryCtxReset_v2(device) }.result().unwrap();
        if self.case.ending == Ending::ResetAndRetain {
            unsafe { primary_ctx::retain(device) }.unwrap();
        }
        // In half of the cases the handles sit idle. In the rest, a call is the first to notice.
        if self.case.frames.is_multiple_of(2) {
            std::thread::sleep(Duration::from_millis(150));
            assert_gl_goes_on(&self.gl, SECOND);
        }
    }

    /// For when everything of the library's has been dropped.
    pub fn assert_clean_ending(&self) {
        if self.case.ending == Ending::GlGone {
            return;
        }
        if !self.case.may_block_gl() {
            assert_gl_goes_on(&self.gl, SECOND);
        }
        if let Some(before) = self.gl_calls.get() {
            assert_eq!(simulator::control("gl-calls", 0), before, "a GL call could have blocked");
        }
        let log = observe::take_warnings();
        let is_quiet = match &log[..] {
            [] => true,
            [only] => self.case.ending.is_reset() && only.contains("reset"),
            _ => false,
        };
        assert!(is_quiet, "the library is not quiet: {log:?}");
    }
}
