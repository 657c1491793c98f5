//! Contexts that go, or go out of reach, at moments that the matrix does not have.

use super::scene::{assert_gl_goes_on, is_about_the_gl_context};
use crate::{buffers::filled, contexts::raw_context, ring::buffers};
use cudarc::driver::sys as cu;
use gl_cuda::{
    Buffer, Error, Interop, Layout, Region, Transport,
    format::Rgba8,
    headless::Headless,
    ring::{Delivery, ToCuda, ToGl},
    target::Tex2d,
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, observe, on, rig::build, simulator};
use std::{
    rc::Rc,
    thread,
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[
    on!([Shared], dropping_everything_before_a_fault_shows_frees_gl).alone(),
    on!(each, map_works_after_another_thread_destroys_our_current_cuda_context).alone(),
    on!([Registered], views_refuse_once_the_gl_context_is_destroyed).alone(),
    on!(each, value_for_cuda_can_own_the_gl_context).alone(),
    on!(each, value_for_gl_can_own_the_gl_context).alone(),
    on!(each, end_with_a_forgotten_slot_can_go_to_another_thread).alone(),
    on!(each, end_with_a_forgotten_frame_can_go_to_another_thread).alone(),
];

fn dropping_everything_before_a_fault_shows_frees_gl(rig: &Rig) -> Result<()> {
    simulator::expect_leftovers();
    let interop = build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
    let mut buffer = interop.create_buffer::<u32>(4)?;
    interop.map(&rig.stream, &mut buffer)?.unmap()?;
    rig.kernels.sleep(&rig.stream, 300_000)?;
    rig.kernels.trap(&rig.stream)?;
    for _ in 0..8 {
        interop.map(&rig.stream, &mut buffer)?.unmap()?;
    }
    let start = Instant::now();
    drop(buffer);
    println!("the handle's drop met the fault after {:?}", start.elapsed());
    drop(interop);
    println!("the Interop had dropped after {:?}", start.elapsed());
    assert!(rig.stream.synchronize().is_err());
    assert_gl_goes_on(rig.unchecked_gl(), Duration::from_secs(1));

    // The rig's `Interop` may log the fault too. This call makes sure that it has done so by now.
    let nothing: [gl_cuda::Buffer<u32>; 0] = [];
    assert_error!(rig.interop.map(&rig.stream, nothing), KernelFault);
    let log = observe::take_warnings();
    let is_about_the_fault = log.iter().all(|line| line.contains("faulted"));
    assert!(is_about_the_fault && (1..=2).contains(&log.len()), "{log:?}");
    Ok(())
}

fn map_works_after_another_thread_destroys_our_current_cuda_context(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 3, 0)?;
    let address = raw_context()? as usize;
    let destroyer = thread::spawn(move || unsafe { cu::cuCtxDestroy_v2(address as _) }.result());
    destroyer.join().unwrap()?;

    // No kernel is launched, since cudarc would make another context current for it.
    let mut mapping = rig.interop.map(&rig.stream, &mut buffer)?;
    mapping.get().write(&[4, 5, 6])?;
    mapping.unmap()?;
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), [4, 5, 6]);

    let slots = buffers(rig, 2, 3)?;
    let (mut gl_end, mut cuda_end) = rig.interop.create_ring(ToGl, Delivery::Fifo, slots)?;
    let mut slot = cuda_end.acquire(&rig.stream)?;
    slot.get().write(&[7, 8, 9])?;
    slot.publish(())?;
    assert_eq!(rig.read_buffer::<u32>(gl_end.receive()?.name()), [7, 8, 9]);

    let another = build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
    assert_eq!(another.create_buffer::<u32>(3)?.len(), 3);
    Ok(())
}

/// A GL context that the test may destroy, left current, and its `Interop`.
fn own_context(rig: &Rig) -> Result<(Headless, Interop)> {
    simulator::expect_leftovers();
    let context = Headless::new()?;
    let interop = build(Interop::builder().transport(rig.transport()), &context, &[])?;
    Ok((context, interop))
}

/// Returns to the rig, once all that was of the destroyed context has been dropped.
fn leave_own_context(rig: &Rig) -> Result<()> {
    // The drops may report what they could not release.
    observe::take_warnings();
    Ok(rig.context.make_current()?)
}

#[track_caller]
fn assert_lacks_gl<T>(result: gl_cuda::Result<T>) {
    let result = result.map(drop);
    assert!(result.as_ref().is_err_and(is_about_the_gl_context), "{result:?}");
}

fn views_refuse_once_the_gl_context_is_destroyed(rig: &Rig) -> Result<()> {
    let (context, interop) = own_context(rig)?;
    let buffer = interop.create_buffer::<[u8; 4]>(4)?;
    let texture = interop.create_texture(Tex2d, Rgba8, [2, 2])?;
    let mut both = (buffer, texture);
    let mut mapping = interop.map(&rig.stream, &mut both)?;
    let (mut texels, mut image) = mapping.get();
    drop(context);
    assert_lacks_gl(texels.write(&[[1; 4]; 4]));
    assert_lacks_gl(texels.read());
    assert_lacks_gl(image.write(Region::ALL, &[[1; 4]; 4], Layout::PACKED));
    assert_lacks_gl(image.read(Region::ALL));
    assert_lacks_gl(image.copy_from(Region::ALL, &texels, Layout::PACKED));
    assert_lacks_gl(image.copy_to(Region::ALL, &mut texels, Layout::PACKED));
    assert_lacks_gl(image.surface(0));
    assert_lacks_gl(mapping.unmap());
    drop(both);
    drop(interop);
    leave_own_context(rig)
}

fn three_buffers(interop: &Interop) -> gl_cuda::Result<Vec<Buffer<u32>>> {
    (0..3).map(|_| interop.create_buffer(4)).collect()
}

/// Runs frames until one fails. The first frame's value owns the GL context, and the ring drops it
/// in one of its calls. `frame` gets the value, and a way to ask whether the context is gone.
fn run_until_the_context_goes(
    context: Headless,
    mut frame: impl FnMut(Option<Rc<Headless>>, &dyn Fn() -> bool) -> gl_cuda::Result<()>,
) {
    let context = Rc::new(context);
    let weak = Rc::downgrade(&context);
    let is_gone = || weak.strong_count() == 0;
    let mut value = Some(context);
    let outcome = (0..20).try_for_each(|_| frame(value.take(), &is_gone));
    assert!(is_gone(), "the ring kept the value, and gave {outcome:?}");
    assert_lacks_gl(outcome);
}

fn value_for_cuda_can_own_the_gl_context(rig: &Rig) -> Result<()> {
    for delivery in [Delivery::Fifo, Delivery::Latest] {
        let (context, interop) = own_context(rig)?;
        let slots = three_buffers(&interop)?;
        let (mut gl_end, mut cuda_end) = interop.create_ring(ToCuda, delivery, slots)?;
        let maps_directly = rig.transport() == Transport::Registered;
        run_until_the_context_goes(context, |value, is_gone| {
            gl_end.acquire()?.publish(value)?;
            if delivery == Delivery::Latest {
                // This one replaces the frame before it.
                gl_end.acquire()?.publish(None)?;
            }
            let mut frame = match cuda_end.receive(&rig.stream) {
                // A frame that needs the GL context never comes once that is gone.
                Err(Error::WouldDeadlock) if is_gone() => return Ok(()),
                received => received?,
            };
            frame.get().write(&[1; 4])?;
            assert!(!(maps_directly && is_gone()), "a view reached a destroyed context's memory");
            frame.release()
        });
    }
    leave_own_context(rig)
}

fn value_for_gl_can_own_the_gl_context(rig: &Rig) -> Result<()> {
    for delivery in [Delivery::Fifo, Delivery::Latest] {
        let (context, interop) = own_context(rig)?;
        let slots = three_buffers(&interop)?;
        let (mut gl_end, mut cuda_end) = interop.create_ring(ToGl, delivery, slots)?;
        let maps_directly = rig.transport() == Transport::Registered && delivery == Delivery::Fifo;
        run_until_the_context_goes(context, |value, is_gone| {
            let mut slot = cuda_end.acquire(&rig.stream)?;
            slot.get().write(&[1; 4])?;
            assert!(!(maps_directly && is_gone()), "a view reached a destroyed context's memory");
            slot.publish(value)?;
            gl_end.receive().map(drop)
        });
    }
    leave_own_context(rig)
}

/// Runs `work` on a thread with no GL context. It may work or fail, but must not need GL. The
/// runner then checks that nothing has leaked.
fn assert_needs_no_gl(work: impl FnOnce() -> gl_cuda::Result<()> + Send) {
    let refusals = || simulator::is_loaded().then(|| simulator::control("calls-without-gl", 0));
    let before = refusals();
    let outcome = thread::scope(|scope| scope.spawn(work).join().unwrap());
    assert!(!matches!(outcome, Err(Error::Cuda { .. })), "the driver was asked: {outcome:?}");
    assert_eq!(refusals(), before, "the driver was asked for what needs the GL thread");
}

fn end_with_a_forgotten_slot_can_go_to_another_thread(rig: &Rig) -> Result<()> {
    for is_used_there in [false, true] {
        let slots = buffers(rig, 2, 4)?;
        let (mut gl_end, mut cuda_end) = rig.interop.create_ring(ToGl, Delivery::Fifo, slots)?;
        std::mem::forget(cuda_end.acquire(&rig.stream)?);
        let stream = rig.stream.clone();
        assert_needs_no_gl(move || {
            if is_used_there && let Some(mut slot) = cuda_end.try_acquire(&stream)? {
                slot.get().write(&[5; 4])?;
                slot.publish(())?;
            }
            Ok(())
        });
        match gl_end.receive() {
            Ok(frame) => assert_eq!(rig.read_buffer::<u32>(frame.name()), [5; 4]),
            Err(error) => assert!(matches!(error, Error::Disconnected), "{error}"),
        }
    }
    Ok(())
}

fn end_with_a_forgotten_frame_can_go_to_another_thread(rig: &Rig) -> Result<()> {
    for is_used_there in [false, true] {
        let slots = buffers(rig, 2, 4)?;
        let (mut gl_end, mut cuda_end) = rig.interop.create_ring(ToCuda, Delivery::Fifo, slots)?;
        for word in [4u32, 5] {
            let slot = gl_end.acquire()?;
            rig.write_buffer(slot.name(), &[word; 4]);
            slot.publish(())?;
        }
        std::mem::forget(cuda_end.receive(&rig.stream)?);
        let stream = rig.stream.clone();
        assert_needs_no_gl(move || {
            if is_used_there && let Some(mut frame) = cuda_end.try_receive(&stream)? {
                assert_eq!(frame.get().read()?, [5; 4]);
                frame.release()?;
            }
            Ok(())
        });
        assert_error!(gl_end.try_acquire(), Disconnected);
    }
    Ok(())
}
