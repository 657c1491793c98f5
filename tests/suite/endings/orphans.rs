//! What becomes of objects whose GL context is destroyed before their handles drop.

use crate::buffers::{assert_works, filled};
use cudarc::driver::{CudaContext, sys as cu};
use gl_cuda::{Interop, Transport, format::Rgba8, headless::Headless, target::Tex2d};
use gl_cuda_tests::{Result, Rig, Setup, Test, bare, observe::Usage, on, rig::build, simulator};

pub const TESTS: &[Test] = &[
    on!(each, next_call_frees_their_memory).alone(),
    on!([Registered], call_on_another_thread_frees_their_memory).alone(),
    bare!(cuda_context_takes_their_memory_with_it).alone(),
    bare!(reset_cuda_context_is_never_given_their_handles).alone(),
];

const SIDE: u32 = 2048;
/// The size of each object.
const BYTES: usize = (SIDE * SIDE * 4) as usize;
const ROUNDS: usize = 6;

/// A program's job, which destroys its GL context first. In odd rounds its objects are mapped then.
fn run_job(transport: Transport, round: usize) -> Result<()> {
    let context = Headless::new()?;
    let interop = build(Interop::builder().transport(transport), &context, &[])?;
    let stream = interop.cuda().new_stream()?;
    let buffer = interop.create_buffer::<u8>(BYTES)?;
    let texture = interop.create_texture(Tex2d, Rgba8, [SIDE, SIDE])?;
    let mut both = (buffer, texture);
    let mut mapping = interop.map(&stream, &mut both)?;
    mapping.get().1.surface(0)?;
    if round.is_multiple_of(2) {
        mapping.unmap()?;
    } else {
        std::mem::forget(mapping);
    }
    drop(context);
    Ok(())
}

/// The first job warms the drivers up. The others together must keep less than one of them uses.
fn assert_jobs_keep_no_memory(
    mut job: impl FnMut(usize) -> Result<()>,
    gpu_bytes: impl Fn() -> Result<isize>,
) -> Result<()> {
    job(0)?;
    let before = gpu_bytes()?;
    (1..ROUNDS).try_for_each(job)?;
    let kept = gpu_bytes()? - before;
    println!("{kept} bytes were kept");
    assert!(kept < BYTES as isize, "{kept} bytes were kept");
    Ok(())
}

/// Runs jobs, and after each uses the rig's `Interop`, which has the same CUDA context.
fn assert_rig_frees_each_job(rig: &Rig, job: impl Fn(usize) -> Result<()>) -> Result<()> {
    let live_objects = || simulator::is_loaded().then(|| simulator::control("live-objects", 0));
    let mut buffer = filled(rig, 4, 0)?;
    assert_works(rig, &mut buffer)?;
    let before = live_objects();
    let job_and_frame = |round| {
        job(round)?;
        rig.context.make_current()?;
        if simulator::is_loaded() {
            simulator::control("end-other-gl-contexts", 0);
        }
        assert_works(rig, &mut buffer)?;
        assert_eq!(live_objects(), before, "round {round}");
        Ok(())
    };
    assert_jobs_keep_no_memory(job_and_frame, || Ok(Usage::now(rig)?.gpu))
}

fn next_call_frees_their_memory(rig: &Rig) -> Result<()> {
    assert_rig_frees_each_job(rig, |round| run_job(rig.transport(), round))
}

fn call_on_another_thread_frees_their_memory(rig: &Rig) -> Result<()> {
    // Vulkan's instance and device stay, once several GL threads have used them.
    simulator::expect_leftovers();
    assert_rig_frees_each_job(rig, |round| {
        std::thread::spawn(move || run_job(Transport::Registered, round)).join().unwrap()
    })
}

fn assert_new_interop_works() -> Result<()> {
    let setup = Setup { transport: Some(Transport::Registered), ..Setup::default() };
    Rig::run(setup, |rig| assert_works(rig, &mut filled(rig, 4, 0)?))
}

/// Nothing else holds the CUDA context here, so each job destroys it.
fn cuda_context_takes_their_memory_with_it() -> Result<()> {
    simulator::require_gpu()?;
    let gpu_bytes = || {
        let (free, total) = CudaContext::new(0)?.mem_get_info()?;
        Ok((total - free) as isize)
    };
    assert_jobs_keep_no_memory(|round| run_job(Transport::Registered, round), gpu_bytes)?;
    assert_new_interop_works()
}

fn reset_cuda_context_is_never_given_their_handles() -> Result<()> {
    simulator::expect_leftovers();
    for round in 0..2 {
        let cuda = CudaContext::new(0)?;
        run_job(Transport::Registered, round)?;
        unsafe { cu::cuDevicePrimaryCtxReset_v2(cuda.cu_device()) }.result()?;
        // It is stale now, so cudarc must never release it.
        std::mem::forget(cuda);
        assert_new_interop_works()?;
    }
    Ok(())
}
