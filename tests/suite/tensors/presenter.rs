//! Presenters, used as viewers use them.

use cudarc::driver::{CudaStream, DevicePtr};
use gl_cuda::{
    Conversion, ElementType, Error, Format, PresentedFrame, PresenterOptions, RawTensor, Region,
    TensorLayout, TensorPusher, TensorShape, bytemuck, dynamic, ring::Delivery,
};
use gl_cuda_tests::{
    Result, Rig, Test, assert_error,
    gl_objects::Level,
    observe::{Usage, allocations},
    on, pattern,
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[
    on!(each, default_shows_the_frame_that_was_just_pushed),
    on!(each, every_frame_of_a_worker_arrives_at_its_own_size),
    on!(each, latest_never_waits_for_gl_and_ends_on_the_last_frame),
    on!(each, float_textures_keep_high_values),
    on!(default, full_presenter_refuses_or_times_out_and_loses_nothing),
    on!(default, bad_tensors_are_refused_and_the_picture_stays),
    on!(each, dynamic_presenter_takes_addresses_and_drops_anywhere),
    on!([Shared], steady_pushes_allocate_nothing),
    on!(each, changing_sizes_leak_nothing).alone(),
];

/// Pushes an HWC tensor of bytes that depend on `seed`, and overwrites it straight away.
fn push(
    pusher: &mut TensorPusher,
    stream: &Arc<CudaStream>,
    [width, height]: [u32; 2],
    seed: u64,
) -> gl_cuda::Result<u64> {
    let shape = [height as usize, width as usize, 4];
    let mut tensor = stream.clone_htod(&pattern::bytes(shape.iter().product(), seed))?;
    let sequence = pusher.push(stream, &tensor, shape, Conversion::new())?;
    stream.memset_zeros(&mut tensor)?;
    Ok(sequence)
}

#[track_caller]
fn assert_shows(rig: &Rig, frame: PresentedFrame, size: [u32; 2], seed: u64) {
    assert_eq!(frame.size, size.into());
    let tensor = pattern::bytes(4 * frame.size.texels(), seed);
    let upside_down: Vec<_> = tensor.rchunks(4 * size[0] as usize).flatten().copied().collect();
    let texels = rig.read_image(Level::flat(frame.name, Format::Rgba8, size));
    assert!(texels == upside_down, "{frame:?} is not the picture of seed {seed}");
}

/// Each size lasts for one to four frames, and comes back later.
fn size_of_frame(frame: u64) -> [u32; 2] {
    let sizes = [[8, 6], [33, 5], [8, 6], [64, 64], [5, 70]];
    sizes[[0, 0, 1, 2, 3, 3, 3, 3, 4, 1, 1][frame as usize % 11]]
}

fn default_shows_the_frame_that_was_just_pushed(rig: &Rig) -> Result<()> {
    let (mut presenter, mut pusher) =
        rig.interop.create_presenter([8, 6], PresenterOptions::new())?;
    assert_eq!(presenter.texture()?, None);
    for frame in 0..24 {
        assert_eq!(push(&mut pusher, &rig.stream, size_of_frame(frame), frame)?, frame);
        let shown = presenter.texture()?.unwrap();
        assert_eq!(shown.sequence, frame);
        assert_shows(rig, shown, size_of_frame(frame), frame);
        assert_eq!(presenter.texture()?, Some(shown));
    }
    drop(pusher);
    assert_shows(rig, presenter.texture()?.unwrap(), size_of_frame(23), 23);
    assert_error!(presenter.next_texture(), Disconnected);
    Ok(())
}

fn every_frame_of_a_worker_arrives_at_its_own_size(rig: &Rig) -> Result<()> {
    for depth in [1, 3] {
        let (mut presenter, mut pusher) =
            rig.interop.create_presenter([1, 1], PresenterOptions::new().depth(depth))?;
        let worker = std::thread::spawn(move || -> gl_cuda::Result<()> {
            let stream = pusher.cuda().new_stream()?;
            (0..40).try_for_each(|it| push(&mut pusher, &stream, size_of_frame(it), it).map(drop))
        });
        for frame in 0..40 {
            assert_shows(rig, presenter.next_texture()?, size_of_frame(frame), frame);
        }
        assert_error!(presenter.next_texture(), Disconnected);
        worker.join().unwrap()?;
    }
    Ok(())
}

fn latest_never_waits_for_gl_and_ends_on_the_last_frame(rig: &Rig) -> Result<()> {
    let options = PresenterOptions::new().delivery(Delivery::Latest);
    let (mut presenter, mut pusher) = rig.interop.create_presenter([8, 6], options)?;
    let push_all = |pusher: &mut TensorPusher, frames: std::ops::Range<u64>| {
        let stream = pusher.cuda().new_stream()?;
        frames.into_iter().try_for_each(|it| push(pusher, &stream, size_of_frame(it), it).map(drop))
    };
    // GL does not look, as when its window is minimised.
    std::thread::scope(|scope| scope.spawn(|| push_all(&mut pusher, 0..30)).join().unwrap())?;
    let worker = std::thread::spawn(move || push_all(&mut pusher, 30..100));
    let mut last = None;
    loop {
        let frame = match presenter.next_texture() {
            Err(Error::Disconnected) => break,
            frame => frame?,
        };
        assert!(last < Some(frame.sequence));
        assert_shows(rig, frame, size_of_frame(frame.sequence), frame.sequence);
        last = Some(frame.sequence);
    }
    worker.join().unwrap()?;
    assert_eq!(last, Some(99));
    assert!(presenter.dropped() >= 27);
    Ok(())
}

fn float_textures_keep_high_values(rig: &Rig) -> Result<()> {
    let options = PresenterOptions::new().format(Format::Rgba32F);
    let (mut presenter, mut pusher) = rig.interop.create_presenter([2, 1], options)?;
    for width in [2, 2, 5, 5] {
        let grey = rig.stream.clone_htod(&vec![width as f32; width])?;
        pusher.push(&rig.stream, &grey, [1, width], Conversion::new())?;
        let frame = presenter.texture()?.unwrap();
        let texels = rig.read_image(Level::flat(frame.name, Format::Rgba32F, frame.size));
        let texel = [width as f32, width as f32, width as f32, 1.0];
        assert_eq!(texels, bytemuck::cast_slice::<_, u8>(&vec![texel; width]));
    }
    Ok(())
}

fn full_presenter_refuses_or_times_out_and_loses_nothing(rig: &Rig) -> Result<()> {
    const SIZE: [u32; 2] = [8, 6];
    let (mut presenter, mut pusher) =
        rig.interop.create_presenter(SIZE, PresenterOptions::new().depth(2))?;
    push(&mut pusher, &rig.stream, SIZE, 0)?;
    let first = presenter.next_texture()?;
    push(&mut pusher, &rig.stream, SIZE, 1)?;
    push(&mut pusher, &rig.stream, SIZE, 2)?;
    assert_eq!(pusher.in_flight(), 2);

    let tensor = rig.stream.alloc_zeros::<u8>(48)?;
    let push_within = |pusher: &mut TensorPusher, timeout| {
        pusher.push_timeout(&tensor.stream().clone(), &tensor, [6, 8], Conversion::new(), timeout)
    };
    assert_error!(push(&mut pusher, &rig.stream, SIZE, 3), WouldDeadlock);
    assert_error!(push_within(&mut pusher, Duration::from_secs(60)), WouldDeadlock);
    assert_eq!(push_within(&mut pusher, Duration::ZERO)?, None);
    let timeout = Duration::from_millis(20);
    let start = Instant::now();
    let elsewhere =
        std::thread::scope(|scope| scope.spawn(|| push_within(&mut pusher, timeout)).join());
    assert_eq!(elsewhere.unwrap()?, None);
    assert!(start.elapsed() >= timeout);

    assert_shows(rig, first, SIZE, 0);
    assert_shows(rig, presenter.texture()?.unwrap(), SIZE, 1);
    assert_shows(rig, presenter.texture()?.unwrap(), SIZE, 2);
    assert_eq!(presenter.next_texture_timeout(Duration::ZERO)?, None);
    drop(presenter);
    assert_error!(push(&mut pusher, &rig.stream, SIZE, 3), Disconnected);
    Ok(())
}

fn bad_tensors_are_refused_and_the_picture_stays(rig: &Rig) -> Result<()> {
    let create = |size: [u32; 3], depth| {
        rig.interop.create_presenter(size, PresenterOptions::new().depth(depth))
    };
    assert_error!(create([8, 6, 1], 0), InvalidRing, "1 to 64");
    assert_error!(create([8, 6, 1], usize::MAX), InvalidRing, "1 to 64");
    assert_error!(create([8, 0, 1], 1), InvalidSize);
    assert_error!(create([8, 6, 2], 1), InvalidSize);

    let (mut presenter, mut pusher) = create([8, 6, 1], 1)?;
    push(&mut pusher, &rig.stream, [8, 6], 7)?;
    let shown = presenter.texture()?;
    let tensor = rig.stream.alloc_zeros::<u8>(1 << 20)?;
    let mut try_push =
        |shape: TensorShape, conversion| pusher.push(&rig.stream, &tensor, shape, conversion);
    let plain = Conversion::new();
    assert_error!(try_push([3, 9, 4].into(), plain), InvalidTensor, "9x3 as HWC", "4x9 as CHW");
    assert_error!(try_push([5, 9, 9].into(), plain), InvalidTensor, "C is 1 to 4");
    assert_error!(try_push([2, 3, 9, 9].into(), plain), InvalidTensor, "one picture");
    assert_error!(try_push([0, 9].into(), plain), InvalidTensor, "no side is 0");
    assert_error!(try_push([usize::MAX, 9].into(), plain), InvalidTensor);
    assert_error!(try_push([1, 1 << 20].into(), plain), InvalidTensor, "longest side");
    assert_error!(try_push([2000, 2000].into(), plain), OutOfBounds, "1048576 elements");
    assert_error!(try_push([6, 8].into(), plain.range(1.0, 1.0)), InvalidConversion);
    assert_error!(try_push([6, 8].into(), plain.region(Region::level(0))), InvalidConversion);
    assert_eq!(presenter.texture()?, shown);
    assert_shows(rig, shown.unwrap(), [8, 6], 7);

    assert_eq!(try_push(TensorShape::from([3, 9, 4]).layout(TensorLayout::Chw), plain)?, 1);
    assert_eq!(presenter.texture()?.unwrap().size, [4, 9].into());
    // The size that is being shown settles the layout.
    assert_eq!(try_push([3, 9, 4].into(), plain)?, 2);
    Ok(())
}

fn dynamic_presenter_takes_addresses_and_drops_anywhere(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let (mut presenter, mut pusher) =
        interop.create_presenter([8, 6].into(), PresenterOptions::new())?;
    let stream = unsafe { dynamic::Stream::from_raw(rig.stream.cu_stream().cast()) };
    let mut push = |[width, height]: [u32; 2], seed| {
        let shape = [height as usize, width as usize, 4];
        let memory = rig.stream.clone_htod(&pattern::bytes(shape.iter().product(), seed))?;
        let tensor = RawTensor::new(memory.device_ptr(&rig.stream).0, ElementType::U8, shape);
        let pushed = unsafe { pusher.push(&stream, tensor, Conversion::new(), None) }?;
        rig.stream.synchronize()?;
        gl_cuda::Result::Ok(pushed)
    };
    for frame in 0..6 {
        assert_eq!(push(size_of_frame(frame), frame)?, Some(frame));
        assert_shows(rig, presenter.next_texture(None)?.unwrap(), size_of_frame(frame), frame);
    }
    std::thread::spawn(move || assert_error!(presenter.texture(), WrongThread)).join().unwrap();
    assert_error!(push([8, 6], 0), Disconnected);
    Ok(())
}

fn steady_pushes_allocate_nothing(rig: &Rig) -> Result<()> {
    let (mut presenter, mut pusher) =
        rig.interop.create_presenter([1, 1], PresenterOptions::new().depth(2))?;
    let tensor = rig.stream.alloc_zeros::<f32>(3 * 6 * 8)?;
    let mut run = |frames| {
        (0..frames).try_for_each(|_| {
            pusher.push(&rig.stream, &tensor, [3, 6, 8], Conversion::new())?;
            presenter.texture().map(drop)
        })
    };
    run(40)?;
    let before = allocations();
    run(40)?;
    assert_eq!(allocations(), before);
    Ok(())
}

fn changing_sizes_leak_nothing(rig: &Rig) -> Result<()> {
    let (mut presenter, mut pusher) =
        rig.interop.create_presenter([1, 1], PresenterOptions::new())?;
    let tensor = rig.stream.alloc_zeros::<u8>(256 * 257)?;
    Usage::assert_flat(rig, 100, |round| {
        pusher.push(&rig.stream, &tensor, [256, 256 + round % 2], Conversion::new())?;
        assert_eq!(presenter.texture()?.unwrap().size.width as usize, 256 + round % 2);
        Ok(())
    })
}
