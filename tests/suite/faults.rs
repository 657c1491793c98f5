//! Kernels that fault, and driver calls that fail.

use crate::{
    buffers::{assert_works, filled},
    ring::buffers,
};
use gl_cuda::{
    Error, Format, Interop, Layout, Region, Sampler, Target, Transport,
    format::Rgba8,
    glow::{self, HasContext},
    headless::Headless,
    ring::{Delivery, RoundTrip, ToGl},
    sys::CUresult,
    target::Tex2d,
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, bare, observe, on, rig::build, simulator};
use std::time::{Duration, Instant};

pub const TESTS: &[Test] = &[
    on!(each, kernel_fault_is_named_by_every_later_call).alone(),
    on!([Shared], kernel_fault_in_a_mapping_does_not_freeze_gl).alone(),
    on!([Shared], kernel_fault_in_a_ring_does_not_freeze_gl).alone(),
    on!([Shared], dropping_a_ring_straight_after_a_fault_frees_gl).alone(),
    bare!(destroying_the_context_after_a_fault_frees_gl).alone(),
    on!([Staged], each_fatal_code_ends_the_context_and_no_other_does),
    on!(each, each_driver_call_can_fail_in_turn).alone(),
];

fn kernel_fault_is_named_by_every_later_call(rig: &Rig) -> Result<()> {
    simulator::expect_leftovers();
    let mut buffer = filled(rig, 4, 0)?;
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [4, 4])?;
    let (mut gl_end, mut cuda_end) =
        rig.interop.create_ring::<_, _, ()>(ToGl, Delivery::Fifo, buffers(rig, 2, 4)?)?;
    let mut texture = rig.interop.create_texture(Tex2d, Rgba8, [4, 4])?;
    let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
    mapping.get().surface(0)?;
    rig.kernels.trap(&rig.stream)?;
    assert_error!(mapping.get().read(Region::ALL), KernelFault, "719");
    assert_error!(mapping.unmap(), KernelFault);
    assert_error!(rig.interop.map(&rig.stream, &mut buffer), KernelFault);
    assert_error!(rig.interop.create_buffer::<u8>(1), KernelFault);
    assert_error!(pixels.read_from(&texture), KernelFault);
    assert_error!(gl_end.try_receive(), KernelFault);
    assert_error!(cuda_end.acquire(&rig.stream), KernelFault);
    assert_fault_is_logged();
    Ok(())
}

#[track_caller]
fn assert_fault_is_logged() {
    let log = observe::take_warnings();
    assert!(log.len() == 1 && log[0].contains("faulted"), "{log:?}");
}

/// Blocks this thread in GL, as a window's swap would, with no call into the library.
fn assert_gl_goes_on(rig: &Rig) {
    simulator::expect_leftovers();
    let start = Instant::now();
    let clear = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [1, 1], 1);
    rig.write_image(clear, &[1, 2, 3, 4]);
    rig.gl(|gl| unsafe { gl.finish() });
    while simulator::is_loaded()
        && simulator::control("gl-is-blocked", 0) != 0
        && start.elapsed().as_secs() < 5
    {
        std::thread::sleep(Duration::from_millis(5));
    }
    println!("GL went on after {:?}", start.elapsed());
    assert!(start.elapsed().as_secs() < 5, "GL is still waiting");
    assert_eq!(
        (rig.read_image(clear), rig.gl(|gl| unsafe { gl.get_error() })),
        (vec![1, 2, 3, 4], glow::NO_ERROR)
    );
    assert_fault_is_logged();
}

/// The fault comes late enough for the hand-back to be queued first.
fn fault_later(rig: &Rig) -> gl_cuda::Result<()> {
    rig.kernels.sleep(&rig.stream, 20_000).and_then(|()| rig.kernels.trap(&rig.stream))
}

fn kernel_fault_in_a_mapping_does_not_freeze_gl(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 4, 0)?;
    assert_works(rig, &mut buffer)?;
    let mapping = rig.interop.map(&rig.stream, &mut buffer)?;
    fault_later(rig)?;
    mapping.unmap()?;
    assert_gl_goes_on(rig);
    assert_error!(rig.interop.map(&rig.stream, &mut buffer), KernelFault, "719");
    Ok(())
}

/// The only way out that is known for a Registered object. The driver takes some 12 s over it.
///
/// It has no `Rig`, since the fault reaches every CUDA context of the process, and the rig's own
/// `Interop` would log it too.
fn destroying_the_context_after_a_fault_frees_gl() -> Result<()> {
    simulator::require_gpu()?;
    let context = Headless::new()?;
    let gl = context.glow()?;
    let raw = crate::contexts::raw_context()?;
    let interop = build(
        unsafe { Interop::builder().borrow_cuda_context(raw) }.transport(Transport::Registered),
        &context,
        &[],
    )?;
    let stream = interop.cuda().new_stream()?;
    let kernels = gl_cuda_tests::kernels::Kernels::load(interop.cuda())?;
    let mut buffer = interop.create_buffer::<u32>(4)?;
    let mapping = interop.map(&stream, &mut buffer)?;
    kernels.sleep(&stream, 20_000).and_then(|()| kernels.trap(&stream))?;
    mapping.unmap()?;
    let fence = unsafe { gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) }.unwrap();
    let passes = || unsafe { gl.client_wait_sync(fence, glow::SYNC_FLUSH_COMMANDS_BIT, 2_000_000_000) } != glow::TIMEOUT_EXPIRED;
    println!("GL goes on by itself: {}", passes());
    assert_error!(stream.synchronize().map_err(Error::from), KernelFault);
    drop((buffer, stream, kernels, interop));
    println!("GL goes on once the handles are dropped: {}", passes());
    unsafe { cudarc::driver::sys::cuCtxDestroy_v2(raw.cast()) }.result()?;
    assert!(passes());
    assert_fault_is_logged();
    Ok(())
}

fn ring_with_a_fault(rig: &Rig) -> Result<gl_cuda::ring::Ends<ToGl, gl_cuda::Buffer<u32>>> {
    let (mut gl_end, mut cuda_end) =
        rig.interop.create_ring(ToGl, Delivery::Fifo, buffers(rig, 3, 4)?)?;
    let slot = cuda_end.acquire(&rig.stream)?;
    fault_later(rig)?;
    slot.publish(())?;
    cuda_end.acquire(&rig.stream)?.publish(())?;
    gl_end.receive()?;
    gl_end.receive()?;
    Ok((gl_end, cuda_end))
}

fn kernel_fault_in_a_ring_does_not_freeze_gl(rig: &Rig) -> Result<()> {
    let (mut gl_end, _cuda_end) = ring_with_a_fault(rig)?;
    assert_gl_goes_on(rig);
    assert_error!(gl_end.try_receive(), KernelFault);
    Ok(())
}

fn dropping_a_ring_straight_after_a_fault_frees_gl(rig: &Rig) -> Result<()> {
    drop(ring_with_a_fault(rig)?);
    assert_gl_goes_on(rig);
    Ok(())
}

fn each_fatal_code_ends_the_context_and_no_other_does(rig: &Rig) -> Result<()> {
    simulator::require()?;
    // The last is a code that no driver has yet.
    for (code, is_fatal) in [(226, true), (721, true), (810, true), (911, true), (12_345, false)] {
        let interop = build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
        let mut buffer = interop.create_buffer::<u32>(4)?;
        simulator::control("fail-with", code);
        simulator::control("fail-after", 0);
        let error = interop.map(&rig.stream, &mut buffer).unwrap_err();
        assert!(error.to_string().contains(&code.to_string()), "{error}");
        assert_eq!(matches!(error, Error::KernelFault { .. }), is_fatal);
        assert_eq!(interop.map(&rig.stream, &mut buffer).is_err(), is_fatal);
        assert_eq!(observe::take_warnings().len(), usize::from(is_fatal));
    }
    Ok(())
}

/// Every operation, each with the data that must come out of it.
fn tour(rig: &Rig, interop: &Interop, own: gl_cuda::GlName) -> gl_cuda::Result<()> {
    let stream = &rig.stream;
    let mut all = (
        interop.adopt_buffer::<u32>(own)?,
        interop.create_texture(Tex2d, Rgba8, [4, 4])?,
        interop.create_pixel_buffer(Rgba8, [4, 4])?,
    );
    rig.respecify_buffer(own, &vec![3u32; all.0.len() % 7 + 1]);
    all.2.resize([2, 2])?;
    let mut mapping = interop.map(stream, &mut all)?;
    mapping.also_on(&interop.cuda().default_stream())?;
    let (words, mut image, mut pixels) = mapping.get();
    image.surface(0).map(drop).and(image.texture(Sampler::new()).map(drop))?;
    pixels.write(&[[7; 4]; 4])?;
    image.copy_from(Region::ALL.size([2, 2]), &pixels, Layout::PACKED)?;
    assert_eq!((words.read()?[0], image.read(Region::ALL)?[0]), (3, [7; 4]));
    mapping.unmap()?;
    assert_eq!(rig.read_buffer::<u8>(all.2.name()), [7; 16]);

    let slots = |count| {
        (0..count).map(|_| interop.create_buffer::<u32>(2)).collect::<gl_cuda::Result<Vec<_>>>()
    };
    let (mut gl_end, mut cuda_end) = interop.create_ring(RoundTrip, Delivery::Fifo, slots(1)?)?;
    let slot = gl_end.acquire()?;
    rig.write_buffer(slot.name(), &[1u32, 2]);
    slot.publish(())?;
    let mut frame = cuda_end.receive(stream)?;
    assert_eq!(frame.get().read()?, [1, 2]);
    frame.release()?;
    gl_end.replace_slots(slots(1)?)?;
    gl_end.receive()?;

    let (mut gl_end, mut cuda_end) = interop.create_ring(ToGl, Delivery::Latest, slots(3)?)?;
    let mut slot = cuda_end.acquire(stream)?;
    slot.get().write(&[5, 6])?;
    slot.publish(())?;
    assert_eq!(rig.read_buffer::<u32>(gl_end.receive()?.name()), [5, 6]);
    Ok(())
}

fn each_driver_call_can_fail_in_turn(rig: &Rig) -> Result<()> {
    simulator::require()?;
    let (own, live) = (rig.new_buffer(&[3u32; 4]), simulator::control("live-objects", 0));
    let builder =
        Interop::builder().cuda_context(rig.interop.cuda().clone()).transport(rig.transport());
    let mut unpaired = 0;
    simulator::expect_leftovers();
    for code in [CUresult::ERROR_UNKNOWN, CUresult::ERROR_OUT_OF_MEMORY] {
        simulator::control("fail-with", code.0.into());
        for call in 0.. {
            simulator::control("fail-after", call);
            let interop = build(builder.clone(), &rig.context, &[]);
            let outcome =
                interop.as_ref().map_err(Error::clone).and_then(|interop| tour(rig, interop, own));
            let was_not_reached = simulator::control("cancel-failure", 0) != 0;
            // A release cannot return its error, so it logs it.
            let is_reported = outcome.is_err() || !observe::take_warnings().is_empty();
            let needs_no_drawing_gpu =
                interop.as_ref().is_ok_and(|it| it.report().drawing_device.is_none());
            assert!(is_reported != was_not_reached || needs_no_drawing_gpu, "call {call}");
            if let Ok(interop) = &interop {
                assert_eq!(interop.registry(), [], "call {call}");
                // Only a format's failed test pattern is remembered.
                match tour(rig, interop, own) {
                    Err(Error::TransportUnavailable { transport: Transport::Shared, .. })
                        if outcome.is_err() => {}
                    again => {
                        again.map_err(|error| anyhow::anyhow!("after call {call}: {error}"))?
                    }
                }
            }
            drop((interop, observe::take_warnings()));
            // If the failed call was a semaphore's very last wait, its signal goes with it.
            unpaired += i64::from(
                outcome.is_ok()
                    && is_reported
                    && simulator::control("unpaired-signals", 0) > unpaired,
            );
            assert_eq!(simulator::control("live-objects", 0), live, "call {call}: {outcome:?}");
            assert_eq!(
                simulator::control("unpaired-signals", 0),
                unpaired,
                "call {call}: {outcome:?}"
            );
            if was_not_reached {
                assert!(call > 100 && outcome.is_ok());
                break;
            }
        }
    }
    Ok(())
}
