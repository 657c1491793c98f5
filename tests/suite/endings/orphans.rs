//! What becomes of objects whose GL context, or whose GL thread, ends before their handles drop.

use crate::{
    buffers::{assert_works, filled},
    contexts::raw_context,
};
use cudarc::driver::{CudaContext, sys as cu};
use gl_cuda::{
    BufferOptions, Error, Format, ImageOptions, Interop, InteropBuilder, Target, Transport,
    dynamic::{self, AccessMode, Delivery, Direction, Stream},
    format::Rgba8,
    headless::Headless,
    target::Tex2d,
};
use gl_cuda_tests::{Result, Rig, Setup, Test, bare, observe::Usage, on, rig::build, simulator};
use std::{
    sync::{Arc, mpsc},
    thread,
};

pub const TESTS: &[Test] = &[
    on!(each, next_call_frees_their_memory).alone(),
    on!([Registered], call_on_another_thread_frees_their_memory).alone(),
    on!(each, values_that_outlive_their_gl_thread_are_freed_by_any_other).alone(),
    bare!(next_job_frees_their_memory_when_nothing_else_holds_the_cuda_context).alone(),
    bare!(next_job_frees_their_memory_from_another_cuda_context).alone(),
    bare!(next_job_frees_their_memory_in_a_borrowed_cuda_context).alone(),
    bare!(borrowed_cuda_context_can_be_destroyed_before_the_next_job).alone(),
    bare!(reset_cuda_context_is_never_given_their_handles).alone(),
];

const SIDE: u32 = 2048;
/// The size of each object.
const BYTES: usize = (SIDE * SIDE * 4) as usize;
/// It is odd, so that the last job ends with its objects unmapped.
const ROUNDS: usize = 7;

fn registered() -> InteropBuilder {
    Interop::builder().transport(Transport::Registered)
}

/// A program's job, which destroys its GL context first. In odd rounds its objects are mapped then.
fn run_job(builder: InteropBuilder, round: usize) -> Result<()> {
    let context = Headless::new()?;
    let interop = build(builder, &context, &[])?;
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

/// The first job warms the drivers up. The others together must keep less than one object's memory.
/// After a job that ends while mapped, the driver can free one object late, so the limit is two
/// objects until the last job.
fn assert_jobs_keep_no_memory(
    mut job: impl FnMut(usize) -> Result<()>,
    gpu_bytes: impl Fn() -> Result<isize>,
) -> Result<()> {
    job(0)?;
    let before = gpu_bytes()?;
    let mut kept = Vec::new();
    for round in 1..ROUNDS {
        job(round)?;
        kept.push(gpu_bytes()? - before);
    }
    println!("bytes kept after each job: {kept:?}");
    assert!(kept.iter().all(|&bytes| bytes < 2 * BYTES as isize));
    assert!(kept.last().is_some_and(|&bytes| bytes < BYTES as isize));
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
    assert_rig_frees_each_job(rig, |round| {
        run_job(Interop::builder().transport(rig.transport()), round)
    })
}

fn call_on_another_thread_frees_their_memory(rig: &Rig) -> Result<()> {
    // Vulkan's instance and device stay, once several GL threads have used them.
    simulator::expect_leftovers();
    assert_rig_frees_each_job(rig, |round| {
        thread::spawn(move || run_job(registered(), round)).join().unwrap()
    })
}

type Things = Vec<Box<dyn Send>>;

/// A value of each kind, in the middle of its work.
fn start_work(interop: &dynamic::Interop) -> Result<Things> {
    let stream = Stream::default();
    let size = [SIDE, SIDE].into();
    let texture =
        interop.create_texture(Target::Tex2d, Format::Rgba8, size, ImageOptions::new())?;
    let mapping = interop.map(&stream, &[(&texture, AccessMode::ReadWrite)])?;
    let view = mapping.view(0)?;
    view.surface(0)?;
    let buffer = interop.create_buffer(BYTES, BufferOptions::new())?;
    let slots = vec![vec![(buffer, AccessMode::WriteDiscard)]];
    let (gl_end, mut cuda_end) = interop.create_ring(Direction::ToGl, Delivery::Fifo, slots)?;
    assert!(cuda_end.acquire(&stream, None)?);
    Ok(vec![
        Box::new(texture),
        Box::new(mapping),
        Box::new(view),
        Box::new(gl_end),
        Box::new(cuda_end),
    ])
}

/// A program whose render thread ends before its main thread has dropped everything.
fn run_job_with_render_thread(transport: Transport, round: usize) -> Result<()> {
    let (outbox, inbox) = mpsc::channel();
    let (stop, stopped) = mpsc::channel::<()>();
    let render_thread = thread::spawn(move || -> Result<()> {
        let context = Headless::new()?;
        let interop = build(Interop::builder().transport(transport), &context, &[])?;
        let dynamic = interop.dynamic();
        let things = start_work(&dynamic)?;
        outbox.send((interop.cuda().clone(), dynamic, things)).unwrap();
        drop(interop);
        _ = stopped.recv();
        Ok(())
    });
    let Ok((cuda, interop, mut things)) = inbox.recv() else {
        return render_thread.join().unwrap();
    };
    fastrand::Rng::with_seed(round as u64).shuffle(&mut things);
    // Some values drop here, while the render thread still runs. The rest drop after it has ended.
    things.truncate(round);
    drop(stop);
    render_thread.join().unwrap()?;

    thread::scope(|scope| {
        // A new thread often reuses the stack of one that has ended. It must still be refused.
        let newcomer = scope.spawn(|| interop.create_buffer(4, BufferOptions::new()).err());
        assert_eq!(newcomer.join().unwrap(), Some(Error::WrongThread));
    });
    things.push(Box::new(interop));
    let droppers: Vec<_> = things.into_iter().map(|it| thread::spawn(|| drop(it))).collect();
    for dropper in droppers {
        dropper.join().unwrap();
    }
    if transport == Transport::Registered {
        // The registrations keep the CUDA context until some call has a GL context.
        assert_new_interop_works()?;
    }
    assert_eq!(Arc::strong_count(&cuda), 1, "the library still holds the CUDA context");
    Ok(())
}

fn values_that_outlive_their_gl_thread_are_freed_by_any_other(rig: &Rig) -> Result<()> {
    // Vulkan's instance and device stay, once several GL threads have used them.
    simulator::expect_leftovers();
    assert_rig_frees_each_job(rig, |round| run_job_with_render_thread(rig.transport(), round))
}

fn assert_new_interop_works() -> Result<()> {
    let setup = Setup { transport: Some(Transport::Registered), ..Setup::default() };
    Rig::run(setup, |rig| assert_works(rig, &mut filled(rig, 4, 0)?))
}

/// Runs jobs with no other `Interop` beside them. Each measurement includes the newest job's
/// memory, which only the next job frees.
fn assert_each_job_frees_the_last(builder: impl Fn() -> Result<InteropBuilder>) -> Result<()> {
    let gpu_bytes = || {
        let (free, total) = CudaContext::new(0)?.mem_get_info()?;
        Ok((total - free) as isize)
    };
    assert_jobs_keep_no_memory(|round| run_job(builder()?, round), gpu_bytes)?;
    assert_new_interop_works()
}

fn next_job_frees_their_memory_when_nothing_else_holds_the_cuda_context() -> Result<()> {
    assert_each_job_frees_the_last(|| Ok(registered()))
}

/// A context that is not the primary one, and is destroyed with its last reference.
fn own_cuda_context() -> Result<Arc<CudaContext>> {
    let _gl_context = Headless::new()?;
    Ok(unsafe { CudaContext::from_raw_context(0, 0, raw_context()?.cast()) }?)
}

fn next_job_frees_their_memory_from_another_cuda_context() -> Result<()> {
    assert_each_job_frees_the_last(|| Ok(registered().cuda_context(own_cuda_context()?)))
}

fn borrowing(cuda: &CudaContext) -> InteropBuilder {
    unsafe { registered().borrow_cuda_context(cuda.cu_ctx().cast()) }
}

fn next_job_frees_their_memory_in_a_borrowed_cuda_context() -> Result<()> {
    let cuda = CudaContext::new(0)?;
    assert_each_job_frees_the_last(|| Ok(borrowing(&cuda)))
}

fn borrowed_cuda_context_can_be_destroyed_before_the_next_job() -> Result<()> {
    simulator::expect_leftovers();
    for round in 0..2 {
        let cuda = own_cuda_context()?;
        run_job(borrowing(&cuda), round)?;
        drop(cuda);
        assert_new_interop_works()?;
    }
    Ok(())
}

fn reset_cuda_context_is_never_given_their_handles() -> Result<()> {
    simulator::expect_leftovers();
    for round in 0..2 {
        let cuda = CudaContext::new(0)?;
        run_job(registered(), round)?;
        unsafe { cu::cuDevicePrimaryCtxReset_v2(cuda.cu_device()) }.result()?;
        // It is stale now, so cudarc must never release it.
        std::mem::forget(cuda);
        assert_new_interop_works()?;
    }
    Ok(())
}
