//! The dynamic API, raw streams, and an `Interop` with no loader.

use crate::buffers::{assert_works, filled};
use cudarc::driver::result::stream as raw_stream;
use gl_cuda::{
    BufferOptions, Error, ErrorKind, Format, GlImage, ImageOptions, Interop, Layout, ObjectState,
    Region, Sampler, Target, Transport,
    bytemuck::cast_slice,
    dynamic::{self, AccessMode::*, Delivery, Direction, Object, Slot, Stream, View},
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, gl_objects::Level, observe, on, pattern};
use std::{ffi::c_void, thread, time::Duration};

pub const TESTS: &[Test] = &[
    on!(each, one_batch_mixes_every_kind_on_a_raw_stream),
    on!(each, adopted_objects_are_followed_and_resized_ones_are_new),
    on!(each, misuse_of_objects_and_views_is_an_error),
    on!(each, gl_calls_on_another_thread_are_refused),
    on!(each, mapping_can_end_on_another_thread),
    on!(each, everything_can_be_dropped_on_another_thread),
    on!([Shared, Staged], view_keeps_its_memory_alive),
    on!(each, ring_of_any_direction_carries_frames_with_a_worker),
    on!(each, misuse_of_a_ring_is_an_error),
    on!(each, steady_state_allocates_nothing),
    on!(each, typed_mapping_takes_a_raw_stream),
    on!(default, interop_needs_no_loader),
    on!(default, error_kinds_keep_their_numbers),
];

const NOW: Option<Duration> = Some(Duration::ZERO);

/// A stream that cudarc knows nothing of, as another library's would be.
struct RawStream(*mut c_void);

impl RawStream {
    fn new(rig: &Rig) -> Result<Self> {
        rig.interop.cuda().bind_to_thread()?;
        Ok(Self(raw_stream::create(raw_stream::StreamKind::NonBlocking)?.cast()))
    }

    fn get(&self) -> Stream {
        unsafe { Stream::from_raw(self.0) }
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        unsafe { raw_stream::destroy(self.0.cast()) }.unwrap();
    }
}

fn new_buffer(interop: &dynamic::Interop) -> gl_cuda::Result<Object> {
    interop.create_buffer(16, BufferOptions::new())
}

fn new_texture(interop: &dynamic::Interop) -> gl_cuda::Result<Object> {
    interop.create_texture(Target::Tex2d, Format::R32Ui, [2, 2].into(), ImageOptions::new())
}

fn level(texture: &Object) -> Level {
    Level::flat(texture.name(), Format::R32Ui, [2, 2])
}

fn words_of(view: &View) -> gl_cuda::Result<Vec<u32>> {
    let mut words = vec![0u32; view.bytes() / 4];
    let bytes = gl_cuda::bytemuck::cast_slice_mut(&mut words);
    match view.target() {
        Some(_) => view.read_region(Region::ALL, bytes, Layout::PACKED)?,
        None => view.read_bytes(0, bytes)?,
    }
    Ok(words)
}

fn one_batch_mixes_every_kind_on_a_raw_stream(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let stream = RawStream::new(rig)?;
    let source = new_buffer(&interop)?;
    let texture = new_texture(&interop)?;
    let pixels = interop.create_pixel_buffer(Format::R32Ui, [2, 2].into(), BufferOptions::new())?;
    let registered = ImageOptions::new().transport(Transport::Registered);
    let target = interop.create_renderbuffer(Format::R32Ui, [2, 2].into(), registered)?;
    for frame in 1..5 {
        let words = pattern::words(4, frame);
        rig.write_buffer(source.name(), &words);
        let objects = [
            (&source, ReadOnly),
            (&texture, WriteDiscard),
            (&pixels, ReadWrite),
            (&target, WriteDiscard),
        ];
        let mapping = interop.map(&stream.get(), &objects)?;
        let [from, image, picture, rendered] =
            [0, 1, 2, 3].map(|index| mapping.view(index).unwrap());
        assert_eq!((picture.format(), picture.size()), (Some(Format::R32Ui), Some([2, 2].into())));
        assert_eq!((image.levels(), image.id()), (Some(0..1), texture.id()));
        unsafe {
            image.copy_from_raw(Region::ALL, from.address()?, Layout::PACKED)?;
            image.copy_to_raw(Region::ALL, picture.address()?, Layout::PACKED)?;
        }
        picture.write_bytes(4, &[frame as u8; 4])?;
        rendered.write_region(Region::ALL, cast_slice(&words), Layout::PACKED)?;
        assert_ne!((image.surface(0)?, image.texture(Sampler::new())?), (0, 0));
        mapping.unmap()?;

        assert_eq!(rig.read_image(level(&texture)), cast_slice::<u32, u8>(&words));
        assert_eq!(
            rig.get_buffer_words(pixels.name(), 4),
            [words[0], frame * 0x0101_0101, words[2], words[3]]
        );
        pixels.read_from(GlImage::Renderbuffer(target.name()))?;
        assert_eq!(rig.get_buffer_words(pixels.name(), 4), words);
    }
    assert_eq!(interop.registry()?, rig.interop.registry());
    Ok(())
}

fn adopted_objects_are_followed_and_resized_ones_are_new(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let stream = Stream::default();
    let name = rig.new_buffer(&[1u32, 2]);
    let mut adopted = interop.adopt_buffer(name, None)?;
    let own = rig.new_image(Some(Target::Tex2d), Format::R32Ui, [2, 2], 1);
    rig.write_image(own, cast_slice(&[5u32, 6, 7, 8]));
    let image = interop.adopt_texture(own.name, gl_cuda::AdoptOptions::new())?;
    rig.respecify_buffer(name, &[3u32, 4, 5]);
    let mapping = interop.map(&stream, &[(&adopted, ReadOnly), (&image, ReadOnly)])?;
    assert_eq!(words_of(&mapping.view(0)?)?, [3, 4, 5]);
    assert_eq!(words_of(&mapping.view(1)?)?, [5, 6, 7, 8]);
    mapping.unmap()?;
    assert_error!(adopted.resize_buffer(8), Unsupported, "adopted");

    let mut buffer = new_buffer(&interop)?;
    let mut texture = new_texture(&interop)?;
    buffer.resize_buffer(8)?;
    texture.resize([3, 1].into())?;
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), [0, 0]);
    assert_eq!(texture.info()?.size, Some([3, 1].into()));
    Ok(())
}

fn misuse_of_objects_and_views_is_an_error(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let stream = Stream::from(&rig.stream);
    let mut buffer = new_buffer(&interop)?;
    let mut texture = new_texture(&interop)?;
    assert_error!(buffer.resize([1, 1].into()), WrongKind, "bytes");
    assert_error!(texture.resize_buffer(4), WrongKind, "width");
    assert_error!(buffer.read_from(GlImage::Texture(texture.name())), WrongKind, "pixel buffer");
    assert_error!(interop.map(&stream, &[(&buffer, ReadOnly), (&buffer, ReadWrite)]), HeldByCuda);

    let mapping = interop.map(&stream, &[(&buffer, ReadWrite), (&texture, ReadOnly)])?;
    assert_error!(interop.map(&stream, &[(&buffer, ReadOnly)]), HeldByCuda);
    assert_error!(buffer.resize_buffer(4), HeldByCuda);
    assert_error!(mapping.view(2), OutOfBounds, "2 objects");
    let bytes = mapping.view(0)?;
    let image = mapping.view(1)?;
    assert_error!(bytes.surface(0), WrongKind, "an image");
    assert_error!(image.address(), WrongKind, "a buffer");
    assert_error!(image.surface(0), NotWritable);
    assert_error!(image.write_region(Region::ALL, &[0; 16], Layout::PACKED), NotWritable);
    assert_error!(bytes.write_bytes(13, &[0; 4]), OutOfBounds);
    assert_error!(bytes.read_bytes(usize::MAX, &mut [0; 4]), OutOfBounds);
    bytes.write_bytes(0, &[9; 16])?;
    mapping.unmap()?;

    assert_error!(bytes.address(), StaleView);
    // The next mapping reuses the first one's state, which must not bring the view back.
    let mapping = interop.map(&stream, &[(&buffer, ReadWrite)])?;
    assert_error!(bytes.write_bytes(0, &[1; 16]), StaleView);
    assert_error!(image.texture(Sampler::new()), StaleView);
    drop(buffer);
    assert_eq!(words_of(&mapping.view(0)?)?, [0x0909_0909; 4]);
    assert!(interop.registry()?.iter().any(|info| info.state == ObjectState::Dropped));
    mapping.unmap()?;
    assert_eq!(interop.registry()?.len(), 1);
    Ok(())
}

fn gl_calls_on_another_thread_are_refused(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let mut buffer = new_buffer(&interop)?;
    let slots = vec![vec![(new_buffer(&interop)?, ReadOnly)]];
    let (mut gl_end, _cuda_end) = interop.create_ring(Direction::ToCuda, Delivery::Fifo, slots)?;
    let name = buffer.name();
    thread::scope(|scope| {
        scope.spawn(|| {
            assert_error!(new_buffer(&interop), WrongThread);
            assert_error!(interop.map(&Stream::default(), &[(&buffer, ReadWrite)]), WrongThread);
            assert_error!(buffer.resize_buffer(4), WrongThread);
            assert_error!(gl_end.acquire(NOW), WrongThread);
            assert_eq!((buffer.name(), gl_end.depth()), (name, 1));
        });
    });
    assert!(gl_end.acquire(NOW)?);
    Ok(())
}

fn mapping_can_end_on_another_thread(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let buffer = new_buffer(&interop)?;
    let texture = new_texture(&interop)?;
    for frame in 1..5 {
        let words = pattern::words(4, frame);
        rig.write_buffer(buffer.name(), &words);
        let stream = RawStream::new(rig)?;
        let mapping =
            interop.map(&stream.get(), &[(&buffer, ReadOnly), (&texture, WriteDiscard)])?;
        let image = mapping.view(1)?;
        unsafe { image.copy_from_raw(Region::ALL, mapping.view(0)?.address()?, Layout::PACKED) }?;
        let end = move || match frame % 2 {
            0 => drop(mapping),
            _ => assert_error!(mapping.unmap(), WrongThread),
        };
        thread::spawn(end).join().unwrap();
        drop(stream);
        assert_error!(image.surface(0), StaleView);
        assert!(interop.registry()?.iter().all(|info| info.state == ObjectState::Graphics));
        assert_eq!(rig.read_image(level(&texture)), cast_slice::<u32, u8>(&words));
    }
    Ok(())
}

/// The rig then checks that nothing is left.
fn everything_can_be_dropped_on_another_thread(rig: &Rig) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let interop = rig.interop.dynamic();
        let stream = Stream::from(&rig.stream);
        let texture = new_texture(&interop)?;
        let mapping = interop.map(&stream, &[(&texture, ReadWrite)])?;
        let view = mapping.view(0)?;
        view.surface(0)?;
        let slots = vec![vec![(new_buffer(&interop)?, WriteDiscard)]];
        let (gl_end, mut cuda_end) = interop.create_ring(Direction::ToGl, Delivery::Fifo, slots)?;
        assert!(cuda_end.acquire(&stream, None)?);
        let slots_view = cuda_end.view(0)?;
        let mut things: Vec<Box<dyn Send + Sync>> = vec![
            Box::new(interop),
            Box::new(texture),
            Box::new(mapping),
            Box::new(view),
            Box::new(gl_end),
            Box::new(cuda_end),
            Box::new(slots_view),
        ];
        random.shuffle(&mut things);
        for thing in things {
            if random.bool() {
                thread::spawn(move || drop(thing)).join().unwrap();
            }
        }
        assert_eq!(rig.interop.registry(), []);
    }
    Ok(())
}

fn view_keeps_its_memory_alive(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let buffer = interop.create_buffer(4 << 20, BufferOptions::new())?;
    let mapping = interop.map(&Stream::from(&rig.stream), &[(&buffer, ReadWrite)])?;
    let view = mapping.view(0)?;
    let address = view.address()?;
    view.write_bytes(0, b"kept")?;
    drop((mapping, buffer, interop));
    assert_eq!(rig.interop.registry(), []);
    let mut seen = [0u8; 4];
    rig.interop.cuda().bind_to_thread()?;
    unsafe {
        cudarc::driver::result::memcpy_dtoh_async(&mut seen, address, rig.stream.cu_stream())
    }?;
    rig.stream.synchronize()?;
    assert_eq!(&seen, b"kept");
    Ok(())
}

fn new_slots(interop: &dynamic::Interop, depth: usize) -> gl_cuda::Result<Vec<Slot>> {
    (0..depth)
        .map(|_| Ok(vec![(new_buffer(interop)?, ReadWrite), (new_texture(interop)?, ReadWrite)]))
        .collect()
}

const FRAMES: u64 = 20;

fn frames_words(frame: u64) -> Vec<u32> {
    pattern::words(4, frame as u32)
}

/// Whoever produces a frame fills the buffer. CUDA copies that to the texture.
fn work(mut end: dynamic::CudaEnd, direction: Direction) -> gl_cuda::Result<Option<u64>> {
    let stream = Stream::from(&end.cuda().new_stream()?);
    let copy = |end: &dynamic::CudaEnd| unsafe {
        end.view(1)?.copy_from_raw(Region::ALL, end.view(0)?.address()?, Layout::PACKED)
    };
    if direction == Direction::ToGl {
        for frame in 0..FRAMES {
            assert!(end.acquire(&stream, None)?);
            end.view(0)?.write_bytes(0, cast_slice(&frames_words(frame)))?;
            copy(&end)?;
            assert_eq!(end.publish(frame)?, frame);
        }
        return Ok(Some(FRAMES - 1));
    }
    let mut last = None;
    loop {
        let frame = match end.receive(&stream, None) {
            Err(Error::Disconnected) => return Ok(last),
            received => received?.expect("no time-out"),
        };
        assert_eq!(words_of(&end.view(0)?)?, frames_words(frame.value));
        copy(&end)?;
        end.release()?;
        last = Some(frame.value);
    }
}

fn show(rig: &Rig, end: &mut dynamic::GlEnd) -> Result<u64> {
    let frame = end.receive(None)?.expect("no time-out");
    assert_eq!((frame.sequence, end.current()?), (frame.value, Some(frame)));
    let (texture, _) = &end.slot()?[1];
    assert_eq!(rig.read_image(level(texture)), cast_slice::<u32, u8>(&frames_words(frame.value)));
    Ok(frame.value)
}

fn ring_of_any_direction_carries_frames_with_a_worker(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    for direction in [Direction::ToGl, Direction::ToCuda, Direction::RoundTrip] {
        for delivery in [Delivery::Fifo, Delivery::Latest] {
            let (mut gl_end, cuda_end) =
                interop.create_ring(direction, delivery, new_slots(&interop, 3)?)?;
            let worker = thread::spawn(move || work(cuda_end, direction));
            if direction == Direction::ToGl {
                while show(rig, &mut gl_end)? != FRAMES - 1 {}
            }
            for frame in (0..FRAMES).filter(|_| direction != Direction::ToGl) {
                if frame == FRAMES / 2 {
                    gl_end.replace_slots(new_slots(&interop, 4)?)?;
                }
                assert!(gl_end.acquire(None)?);
                rig.write_buffer(gl_end.slot()?[0].0.name(), &frames_words(frame));
                assert_eq!(gl_end.publish(frame)?, frame);
                if direction == Direction::RoundTrip {
                    assert_eq!(show(rig, &mut gl_end)?, frame);
                }
            }
            assert!(delivery == Delivery::Latest || gl_end.dropped() == 0);
            drop(gl_end);
            assert_eq!(worker.join().unwrap()?, Some(FRAMES - 1));
        }
    }
    Ok(())
}

fn misuse_of_a_ring_is_an_error(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let stream = Stream::from(&rig.stream);
    let ring = |direction| interop.create_ring(direction, Delivery::Fifo, new_slots(&interop, 2)?);
    let (mut gl_end, mut cuda_end) = ring(Direction::ToGl)?;
    assert_error!(gl_end.acquire(NOW), InvalidRing, "only receives");
    assert_error!(cuda_end.receive(&stream, NOW), InvalidRing, "only publishes");
    assert_error!(cuda_end.publish(0), InvalidRing, "holds no slot");
    assert_error!(cuda_end.view(0), InvalidRing, "holds no slot");
    assert_error!(gl_end.slot(), InvalidRing, "holds no slot");
    assert!(cuda_end.acquire(&stream, NOW)?);
    assert_error!(cuda_end.acquire(&stream, NOW), InvalidRing, "already");
    let view = cuda_end.view(0)?;
    cuda_end.publish(7)?;
    assert!(cuda_end.acquire(&stream, NOW)?);
    assert_error!(view.address(), StaleView);
    assert_eq!(gl_end.receive(NOW)?.map(|frame| frame.value), Some(7));
    cuda_end.release()?;
    thread::spawn(move || drop(gl_end)).join().unwrap();
    assert_error!(cuda_end.acquire(&stream, None), Disconnected);

    let (mut gl_end, mut cuda_end) = ring(Direction::ToCuda)?;
    assert_error!(gl_end.publish(0), InvalidRing, "acquire");
    assert_error!(gl_end.receive(NOW), InvalidRing, "only publishes");
    assert_error!(cuda_end.acquire(&stream, NOW), InvalidRing, "only receives");
    assert_eq!(cuda_end.receive(&stream, NOW)?, None);
    Ok(())
}

fn steady_state_allocates_nothing(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let stream = RawStream::new(rig)?;
    let buffer = new_buffer(&interop)?;
    let slots = new_slots(&interop, 2)?;
    let (mut gl_end, mut cuda_end) = interop.create_ring(Direction::ToGl, Delivery::Fifo, slots)?;
    let mut frame = |number| -> Result<()> {
        let mapping = interop.map(&stream.get(), &[(&buffer, ReadWrite)])?;
        mapping.view(0)?.address()?;
        mapping.unmap()?;
        cuda_end.acquire(&stream.get(), None)?;
        cuda_end.view(1)?.surface(0)?;
        cuda_end.publish(number)?;
        gl_end.receive(None)?;
        Ok(())
    };
    (0..100).try_for_each(&mut frame)?;
    let before = observe::allocations();
    (0..100).try_for_each(&mut frame)?;
    assert_eq!(observe::allocations(), before);
    Ok(())
}

fn typed_mapping_takes_a_raw_stream(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 1000, 0)?;
    for frame in 1..20 {
        // The driver gives each of these the last one's handle, while that one still has work.
        let stream = RawStream::new(rig)?;
        let same = unsafe { rig.interop.cuda().wrap_borrowed_stream(stream.0.cast()) };
        let mut mapping = unsafe { rig.interop.map_raw(stream.0, &mut buffer) }?;
        rig.kernels.sleep(&same, 300)?;
        rig.kernels.add(&same, &mut mapping.get(), 1)?;
        assert_eq!(
            cudarc::driver::DeviceSlice::stream(&mapping.get()).cu_stream().cast(),
            stream.0
        );
        mapping.unmap()?;
        if frame % 4 == 3 {
            assert_eq!(rig.get_buffer_words(buffer.name(), 1000), pattern::words(1000, frame));
        }
    }
    let other = crate::contexts::raw_context()?;
    let foreign = raw_stream::create(raw_stream::StreamKind::NonBlocking)?;
    assert_error!(unsafe { rig.interop.map_raw(foreign.cast(), &mut buffer) }, ForeignStream);
    unsafe {
        raw_stream::destroy(foreign)?;
        cudarc::driver::sys::cuCtxDestroy_v2(other.cast()).result()?;
    }
    Ok(())
}

fn interop_needs_no_loader(rig: &Rig) -> Result<()> {
    let interop = Interop::from_current()?;
    let mut buffer = interop.create_buffer::<u32>(2)?;
    interop.map(&rig.stream, &mut buffer)?.get().write(&[1, 2])?;
    assert_eq!(rig.get_buffer_words(buffer.name(), 2), [1, 2]);
    assert_eq!(interop.report().gl_version, rig.interop.report().gl_version);
    rig.context.make_not_current()?;
    assert_error!(Interop::from_current(), NoGlContext);
    rig.context.make_current()?;
    assert_works(rig, &mut filled(rig, 4, 0)?)
}

fn error_kinds_keep_their_numbers(rig: &Rig) -> Result<()> {
    assert!(ErrorKind::ALL.iter().map(|&kind| kind as usize).eq(1..=ErrorKind::ALL.len()));
    let pinned = [ErrorKind::NoDriver, ErrorKind::Disconnected, ErrorKind::System];
    assert_eq!(pinned.map(|kind| kind as u32), [1, 37, 45]);
    let error = rig.interop.create_buffer::<u8>(usize::MAX).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidSize);
    Ok(())
}
