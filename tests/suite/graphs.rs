//! CUDA graphs: captures on other threads, and graphs that outlive what they have captured.

use crate::{buffers::filled, ring::buffers};
use cudarc::driver::{CudaGraph, CudaStream, sys as cu};
use gl_cuda::{
    Layout, Region,
    format::R32Ui,
    ring::{Delivery, ToGl},
    target::Tex2d,
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, observe, on, pattern, simulator};
use std::{
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[
    on!(each, gl_end_leaves_a_workers_capture_alone),
    on!([Shared, Staged], graph_keeps_what_it_copies_alive),
    on!([Registered], graph_cannot_capture_a_registered_object),
];

pub const GLOBAL: cu::CUstreamCaptureMode = cu::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;

pub fn end_capture(stream: &Arc<CudaStream>) -> Result<CudaGraph> {
    let flags = cu::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(stream.end_capture(flags)?.unwrap())
}

fn gl_end_leaves_a_workers_capture_alone(rig: &Rig) -> Result<()> {
    let (mut gl_end, mut cuda_end) =
        rig.interop.create_ring(ToGl, Delivery::Latest, buffers(rig, 3, 64)?)?;
    let kernels = rig.kernels.clone();
    let (say_capturing, is_capturing) = mpsc::channel();
    let (say_received, has_received) = mpsc::channel();
    let worker = thread::spawn(move || -> Result<()> {
        let stream = cuda_end.cuda().new_stream()?;
        let mut slot = cuda_end.acquire(&stream)?;
        kernels.sleep(&stream, 100_000)?;
        kernels.fill(&stream, &mut slot.get(), 5)?;
        slot.publish(())?;
        stream.begin_capture(GLOBAL)?;
        kernels.sleep(&stream, 50)?;
        say_capturing.send(())?;
        has_received.recv()?;
        end_capture(&stream)?.launch()?;
        Ok(stream.synchronize()?)
    });
    is_capturing.recv()?;
    while gl_end.try_receive()?.is_none() {}
    assert_eq!(rig.get_buffer_words(gl_end.current().unwrap().name(), 64), pattern::words(64, 5));
    crate::buffers::assert_works(rig, &mut filled(rig, 64, 0)?)?;
    say_received.send(())?;
    worker.join().unwrap()
}

fn graph_keeps_what_it_copies_alive(rig: &Rig) -> Result<()> {
    // Large enough to have a block to itself.
    const WORDS: usize = 1 << 20;
    let mut buffer = filled(rig, WORDS, 3)?;
    let mut out = rig.stream.alloc_zeros::<u32>(WORDS)?;
    // cudarc would otherwise capture its own waits for events that were recorded outside.
    let address = cudarc::driver::DevicePtrMut::device_ptr_mut(&mut out, &rig.stream).0;
    let mut mapping = rig.interop.map(&rig.stream, &mut buffer)?;
    rig.stream.begin_capture(GLOBAL)?;
    let source = cudarc::driver::DevicePtr::device_ptr(&mapping.get(), &rig.stream).0;
    let copy = cudarc::driver::result::memcpy_dtod_async;
    unsafe { copy(address, source, WORDS * 4, rig.stream.cu_stream()) }?;
    let graph = end_capture(&rig.stream)?;
    mapping.unmap()?;
    drop(buffer);
    graph.launch()?;
    assert!(rig.stream.clone_dtoh(&out)? == pattern::words(WORDS, 3));

    let with_graph = observe::Usage::now(rig)?.gpu;
    drop(graph);
    let start = Instant::now();
    while observe::Usage::now(rig)?.gpu >= with_graph {
        assert!(start.elapsed().as_secs() < 10, "the memory outlives the graph");
        thread::sleep(Duration::from_millis(5));
    }
    if simulator::is_loaded() {
        // The rest of it is freed on the same thread, a moment later.
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn graph_cannot_capture_a_registered_object(rig: &Rig) -> Result<()> {
    let mut both = (filled(rig, 4, 0)?, rig.interop.create_texture(Tex2d, R32Ui, [2, 2])?);
    let mut mapping = rig.interop.map(&rig.stream, &mut both)?;
    let (mut words, mut image) = mapping.get();
    rig.stream.begin_capture(GLOBAL)?;
    assert_error!(image.copy_from(Region::ALL, &words, Layout::PACKED), NotCapturable);
    assert!(rig.stream.memset_zeros(&mut words).is_err());
    assert!(rig.interop.cuda().check_err().is_err());
    assert!(observe::take_warnings()[0].contains("cannot capture"));
    assert!(end_capture(&rig.stream).is_err());
    Ok(mapping.unmap()?)
}
