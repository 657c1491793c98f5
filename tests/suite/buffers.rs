//! Buffers, mappings, views and streams.

use crate::graphs::{GLOBAL, end_capture};
use cudarc::{
    cublas::{self, CudaBlas},
    driver::DevicePtrMut,
};
use gl_cuda::{
    Buffer, BufferOptions, Format, ReadOnly, Region, Transport, WriteDiscard,
    format::R32Ui,
    glow::{self, HasContext},
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Setup, Test, assert_error, bare, observe, on, pattern, simulator, skip,
};

pub const TESTS: &[Test] = &[
    on!(each, created_buffer_is_zeroed_and_carries_data_both_ways),
    on!(each, adopted_buffer_of_any_use_carries_data_both_ways),
    on!(each, adopted_range_leaves_the_rest_alone),
    on!([Registered, Staged], persistently_mapped_buffers_work),
    on!(each, resized_created_buffer_is_new_and_zeroed),
    on!(each, tuples_arrays_and_slices_give_their_views_in_order),
    on!(default, one_batch_mixes_all_transports),
    on!([Shared, Registered], many_objects_are_one_hand_over),
    on!(each, views_slice_split_and_cast_within_bounds),
    on!(each, cudarc_copies_take_views),
    on!(each, read_only_and_write_discard_carry_what_they_promise),
    on!(each, default_and_per_thread_streams_work),
    on!(each, mappings_on_changing_streams_keep_their_order),
    on!(each, safe_calls_on_another_stream_are_ordered),
    on!(each, also_on_orders_a_launch_on_another_stream),
    on!(each, two_mappings_end_in_any_order),
    on!(each, steady_state_hand_over_allocates_nothing),
    on!(each, capturing_stream_is_refused_and_nothing_is_lost),
    on!([Shared], graph_is_captured_once_and_replayed),
    on!(each, cublas_works_straight_on_a_mapped_buffer),
    bare!(staged_data_outnumbers_the_bays_of_either_kind),
    on!([Shared, Staged], buffer_past_4_gib_works_to_its_end),
];

pub fn filled(rig: &Rig, count: usize, seed: u32) -> Result<Buffer<u32>> {
    let buffer = rig.interop.create_buffer(count)?;
    rig.write_buffer(buffer.name(), &pattern::words(count, seed));
    Ok(buffer)
}

/// CUDA adds 7 to what GL wrote, and GL must see that.
pub fn assert_works(rig: &Rig, buffer: &mut Buffer<u32>) -> Result<()> {
    let before = rig.read_buffer::<u32>(buffer.name());
    let mut mapping = rig.interop.map(&rig.stream, &mut *buffer)?;
    rig.kernels.add(&rig.stream, &mut mapping.get(), 7)?;
    mapping.unmap()?;
    let expected: Vec<_> = before.iter().map(|word| word.wrapping_add(7)).collect();
    assert!(rig.read_buffer::<u32>(buffer.name()) == expected);
    Ok(())
}

fn created_buffer_is_zeroed_and_carries_data_both_ways(rig: &Rig) -> Result<()> {
    // The second round reuses the first's memory.
    for count in [1, 3, 1000, 700_001].repeat(2) {
        let mut buffer = rig.interop.create_buffer::<u32>(count)?;
        assert_eq!((buffer.len(), buffer.transport()), (count, rig.transport()));
        assert!(rig.read_buffer::<u32>(buffer.name()) == vec![0; count]);
        assert!(rig.interop.map(&rig.stream, &mut buffer)?.get().read()? == vec![0; count]);
        rig.write_buffer(buffer.name(), &pattern::words(count, 5));
        assert_works(rig, &mut buffer)?;
        let name = buffer.name();
        drop(buffer);
        assert!(!rig.is_buffer(name));
    }
    Ok(())
}

fn adopted_buffer_of_any_use_carries_data_both_ways(rig: &Rig) -> Result<()> {
    use glow::*;
    for target in [
        ARRAY_BUFFER,
        ELEMENT_ARRAY_BUFFER,
        SHADER_STORAGE_BUFFER,
        DRAW_INDIRECT_BUFFER,
        PIXEL_PACK_BUFFER,
        UNIFORM_BUFFER,
    ] {
        let name = rig.gl(|gl| unsafe {
            let buffer = gl.create_buffer().unwrap();
            gl.bind_vertex_array(gl.create_vertex_array().ok());
            gl.bind_buffer(target, Some(buffer));
            // Storage that even GL's own calls cannot write from the host.
            gl.buffer_storage(
                target,
                4004,
                Some(gl_cuda::bytemuck::cast_slice(&pattern::words(1001, 9))),
                0,
            );
            buffer.0
        });
        assert_works(rig, &mut rig.interop.adopt_buffer(name)?)?;
        assert!(rig.is_buffer(name), "an adopted buffer outlives its handle");
    }
    Ok(())
}

fn adopted_range_leaves_the_rest_alone(rig: &Rig) -> Result<()> {
    let name = rig.new_buffer(&[1u32; 100]);
    assert_error!(rig.interop.adopt_buffer_range::<u32>(name, 2..42), Misaligned, "byte 2");
    assert_error!(rig.interop.adopt_buffer_range::<u32>(name, 40..404), OutOfBounds, "400 bytes");
    let mut range = rig.interop.adopt_buffer_range::<u32>(name, 40..80)?;
    rig.interop.map(&rig.stream, WriteDiscard(&mut range))?.get().write(&[2; 10])?;
    assert_eq!(rig.read_buffer::<u32>(name), [&[1; 10][..], &[2; 10], &[1; 80]].concat());
    Ok(())
}

fn persistently_mapped_buffers_work(rig: &Rig) -> Result<()> {
    let flags = glow::MAP_READ_BIT
        | glow::MAP_WRITE_BIT
        | glow::MAP_PERSISTENT_BIT
        | glow::MAP_COHERENT_BIT;
    let own = rig.gl(|gl| unsafe { gl.create_buffer() }).unwrap().0;
    rig.with_buffer(own, |gl| unsafe { gl.buffer_storage(glow::ARRAY_BUFFER, 64, None, flags) });
    let map = |name| {
        rig.with_buffer(name, |gl| unsafe { gl.map_buffer_range(glow::ARRAY_BUFFER, 0, 64, flags) })
            .cast::<[u32; 16]>()
    };
    let created = rig.interop.create_buffer_with(16, BufferOptions::new().gl_mappable())?;
    for (words, mut buffer) in
        [(map(created.name()), created), (map(own), rig.interop.adopt_buffer(own)?)]
    {
        unsafe { words.write([3; 16]) };
        rig.kernels.add(&rig.stream, &mut rig.interop.map(&rig.stream, &mut buffer)?.get(), 4)?;
        rig.finish()?;
        assert_eq!(unsafe { words.read_volatile() }, [7; 16]);
    }
    Ok(())
}

fn resized_created_buffer_is_new_and_zeroed(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 10, 1)?;
    let old = buffer.name();
    assert_error!(buffer.resize(usize::MAX), InvalidSize);
    assert_eq!(rig.read_buffer::<u32>(old), pattern::words(10, 1));
    buffer.resize(333)?;
    assert!(buffer.name() != old && !rig.is_buffer(old));
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), [0; 333]);
    assert_works(rig, &mut buffer)?;
    assert_error!(
        rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[0u32]))?.resize(5),
        Unsupported,
        "adopted"
    );
    Ok(())
}

fn tuples_arrays_and_slices_give_their_views_in_order(rig: &Rig) -> Result<()> {
    let mut list = (1..=4).map(|count| filled(rig, count, 0)).collect::<Result<Vec<_>>>()?;
    let mut pair = [filled(rig, 5, 0)?, filled(rig, 6, 0)?];
    let mut last = filled(rig, 7, 0)?;
    let (front, back) = list.split_at_mut(1);
    let mut mapping =
        rig.interop.map(&rig.stream, (back, &mut pair, ReadOnly(front), &mut last))?;
    let (back, [five, six], front, last) = mapping.get();
    assert_eq!(back.map(|view| view.len()).collect::<Vec<_>>(), [2, 3, 4]);
    assert_eq!((five.len(), six.len(), front.len(), last.read()?), (5, 6, 1, pattern::words(7, 0)));
    mapping.unmap()?;
    assert_eq!(rig.interop.map(&rig.stream, &mut list[..0])?.get().len(), 0);
    Ok(())
}

fn one_batch_mixes_all_transports(rig: &Rig) -> Result<()> {
    let create = |&transport| {
        rig.interop.create_buffer_with::<u32>(100, BufferOptions::new().transport(transport))
    };
    let mut buffers = Transport::ALL.iter().map(create).collect::<Result<Vec<_>, _>>()?;
    for round in 0..3 {
        buffers
            .iter()
            .for_each(|buffer| rig.write_buffer(buffer.name(), &pattern::words(100, round)));
        let mut mapping = rig.interop.map(&rig.stream, &mut buffers)?;
        mapping.get().try_for_each(|mut view| rig.kernels.add(&rig.stream, &mut view, 10))?;
        mapping.unmap()?;
        buffers.iter().for_each(|it| {
            assert_eq!(rig.read_buffer::<u32>(it.name()), pattern::words(100, round + 10))
        });
    }
    Ok(())
}

fn many_objects_are_one_hand_over(rig: &Rig) -> Result<()> {
    simulator::require()?;
    let mut tiles = (0..64).map(|_| filled(rig, 16, 0)).collect::<Result<Vec<_>>>()?;
    let count = || ["maps", "signals"].map(|what| simulator::control(what, 0));
    let [maps, signals] = count();
    rig.interop.map(&rig.stream, &mut tiles)?.unmap()?;
    assert_eq!(
        count(),
        if rig.transport() == Transport::Shared {
            [maps, signals + 2]
        } else {
            [maps + 1, signals]
        }
    );
    Ok(())
}

fn views_slice_split_and_cast_within_bounds(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 8, 0)?;
    let mut mapping = rig.interop.map(&rig.stream, &mut buffer)?;
    let mut view = mapping.get();
    assert_eq!(view.slice(2..=3)?.read()?, [2, 3]);
    assert_eq!(view.slice(8..)?.read()?, [0; 0]);
    assert_error!(view.slice(..9), OutOfBounds, "8 elements");
    assert_error!(view.slice(..=usize::MAX), OutOfBounds);
    assert_error!(view.write(&[0; 7]), OutOfBounds, "7 elements");
    assert_error!(view.slice(1..3)?.cast::<u64>(), Misaligned);
    assert_error!(view.slice(..3)?.cast::<[u32; 2]>(), WrongElementSize, "12 bytes");
    assert_error!(view.slice(..)?.cast::<()>(), UnsupportedElement);
    view.slice_mut(..1)?.cast::<u8>()?.write(&[9, 0, 0, 0])?;
    let [_, mut back] = view.split_at(6)?;
    rig.kernels.add(&rig.stream, &mut back, 100)?;
    mapping.unmap()?;
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), [9, 1, 2, 3, 4, 5, 106, 107]);
    Ok(())
}

fn cudarc_copies_take_views(rig: &Rig) -> Result<()> {
    let mut from = filled(rig, 50, 1)?;
    let mut to = filled(rig, 50, 2)?;
    let stream = &rig.stream;
    let mut mapping = rig.interop.map(stream, (&mut from, &mut to))?;
    let (mut source, mut destination) = mapping.get();
    assert_eq!(stream.clone_dtoh(&destination)?, pattern::words(50, 2));
    stream.memcpy_dtod(&source, &mut destination)?;
    stream.memset_zeros(&mut source)?;
    stream.memcpy_htod(&[8u32; 2], &mut source)?;
    mapping.unmap()?;
    assert_eq!(rig.read_buffer::<u32>(to.name()), pattern::words(50, 1));
    assert_eq!(rig.read_buffer::<u32>(from.name())[..3], [8, 8, 0]);
    Ok(())
}

fn read_only_and_write_discard_carry_what_they_promise(rig: &Rig) -> Result<()> {
    let mut a = filled(rig, 5000, 1)?;
    let mut b = filled(rig, 5000, 2)?;
    for seed in [10, 20] {
        rig.write_buffer(a.name(), &pattern::words(5000, seed));
        let mut mapping = rig.interop.map(&rig.stream, (ReadOnly(&mut a), WriteDiscard(&mut b)))?;
        let (source, mut destination) = mapping.get();
        rig.stream.memcpy_dtod(&source, &mut destination)?;
        mapping.unmap()?;
        assert!(
            [&a, &b]
                .iter()
                .all(|it| rig.read_buffer::<u32>(it.name()) == pattern::words(5000, seed))
        );
        std::mem::swap(&mut a, &mut b);
    }
    assert_works(rig, &mut a)
}

fn default_and_per_thread_streams_work(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 100, 0)?;
    for stream in [rig.interop.cuda().default_stream(), rig.interop.cuda().per_thread_stream()] {
        rig.kernels.add(&stream, &mut rig.interop.map(&stream, &mut buffer)?.get(), 1)?;
    }
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), pattern::words(100, 2));
    Ok(())
}

/// The host runs ahead, so that several streams wait for GL at once.
fn mappings_on_changing_streams_keep_their_order(rig: &Rig) -> Result<()> {
    const ROUNDS: usize = 120;
    let mut buffer = filled(rig, 64, 0)?;
    for count in [2, 11] {
        let streams =
            (0..count).map(|_| rig.interop.cuda().new_stream()).collect::<Result<Vec<_>, _>>()?;
        let log = rig.new_buffer(&[0u32; ROUNDS]);
        rig.with_buffer(log, |gl| {
            unsafe {
                gl.bind_buffer(glow::COPY_READ_BUFFER, Some(glow::NativeBuffer(buffer.name())))
            };
            streams.iter().cycle().zip(0..ROUNDS as i32).try_for_each(|(stream, round)| {
                rig.kernels.fill(
                    stream,
                    &mut rig.interop.map(stream, &mut buffer)?.get(),
                    round as u32,
                )?;
                unsafe {
                    gl.copy_buffer_sub_data(
                        glow::COPY_READ_BUFFER,
                        glow::ARRAY_BUFFER,
                        0,
                        4 * round,
                        4,
                    )
                };
                anyhow::Ok(())
            })
        })?;
        assert_eq!(rig.read_buffer::<u32>(log), pattern::words(ROUNDS, 0), "{count} streams");
    }
    Ok(())
}

/// NVIDIA's GL lends its own memory for this, and any other, or one without buffer storage, does not.
fn staged_data_outnumbers_the_bays_of_either_kind() -> Result<()> {
    [&[][..], &["glBufferStorage"]].into_iter().try_for_each(|hidden| {
        Rig::run(Setup { transport: Some(Transport::Staged), hidden, ..Setup::default() }, |rig| {
            assert_works(rig, &mut filled(rig, 17_500_001, 3)?)
        })
    })
}

fn safe_calls_on_another_stream_are_ordered(rig: &Rig) -> Result<()> {
    let mut from = filled(rig, 9000, 0)?;
    let mut to = filled(rig, 9000, 0)?;
    let other = rig.interop.cuda().new_stream()?;
    let mut mapping = rig.interop.map(&rig.stream, (&mut from, &mut to))?;
    let (mut source, mut destination) = mapping.get();
    rig.kernels.sleep(&rig.stream, 5000)?;
    rig.kernels.add(&rig.stream, &mut source, 1)?;
    rig.kernels.sleep(&other, 1000)?;
    other.memcpy_dtod(&source, &mut destination)?;
    rig.kernels.add(&rig.stream, &mut destination, 1)?;
    mapping.unmap()?;
    assert!(rig.read_buffer::<u32>(to.name()) == pattern::words(9000, 2));
    Ok(())
}

fn also_on_orders_a_launch_on_another_stream(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 9000, 0)?;
    let other = rig.interop.cuda().new_stream()?;
    let mut mapping = rig.interop.map(&rig.stream, &mut buffer)?;
    rig.kernels.sleep(&rig.stream, 2000)?;
    rig.kernels.fill(&rig.stream, &mut mapping.get(), 50)?;
    mapping.also_on(&other)?;
    rig.kernels.sleep(&other, 5000)?;
    rig.kernels.add(&other, &mut mapping.get(), 1)?;
    drop(other);
    mapping.unmap()?;
    assert!(rig.read_buffer::<u32>(buffer.name()) == pattern::words(9000, 51));
    Ok(())
}

fn two_mappings_end_in_any_order(rig: &Rig) -> Result<()> {
    let mut a = filled(rig, 10, 0)?;
    let mut b = filled(rig, 10, 0)?;
    let other = rig.interop.cuda().new_stream()?;
    let mut first = rig.interop.map(&rig.stream, &mut a)?;
    let mut second = rig.interop.map(&other, &mut b)?;
    rig.kernels.add(&rig.stream, &mut first.get(), 1)?;
    rig.kernels.add(&other, &mut second.get(), 2)?;
    first.unmap()?;
    assert_eq!(rig.read_buffer::<u32>(a.name()), pattern::words(10, 1));
    second.unmap()?;
    assert_eq!(rig.read_buffer::<u32>(b.name()), pattern::words(10, 2));
    Ok(())
}

fn steady_state_hand_over_allocates_nothing(rig: &Rig) -> Result<()> {
    let mut list =
        vec![filled(rig, 10, 0)?, rig.interop.adopt_buffer(rig.new_buffer(&[0u32; 10]))?];
    let mut texture = rig.interop.create_texture(Tex2d, R32Ui, [8, 8])?;
    let mut pixels = rig.interop.create_pixel_buffer(R32Ui, [8, 8])?;
    let adopt = |format| {
        let image = rig.new_image(Some(Tex2d.into()), format, [8, 8], 1);
        rig.interop.adopt_texture::<Tex2d, Format>(image.name)
    };
    let mut twinned =
        [adopt(Format::Rgba8)?, adopt(Format::Srgb8Alpha8)?, adopt(Format::Depth24Stencil8)?];
    let mut round = || -> Result<()> {
        rig.interop.map(&rig.stream, &mut twinned)?.unmap()?;
        pixels.read_from(&texture)?;
        let mut mapping =
            rig.interop.map(&rig.stream, (&mut list, &mut texture, ReadOnly(&mut pixels)))?;
        let (list, mut image, pixels) = mapping.get();
        image.copy_from(Region::ALL, &pixels, gl_cuda::Layout::PACKED)?;
        assert!(list.len() == 2 && image.surface(0)?.raw() != 0);
        Ok(mapping.unmap()?)
    };
    (0..50).try_for_each(|_| round())?;
    let before = observe::allocations();
    (0..100).try_for_each(|_| round())?;
    assert_eq!(observe::allocations(), before);
    Ok(())
}

fn capturing_stream_is_refused_and_nothing_is_lost(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 10, 0)?;
    rig.stream.begin_capture(GLOBAL)?;
    assert_error!(rig.interop.map(&rig.stream, &mut buffer), Capturing);
    end_capture(&rig.stream)?;

    let mut mapping = rig.interop.map(&rig.stream, &mut buffer)?;
    rig.kernels.add(&rig.stream, &mut mapping.get(), 1)?;
    rig.stream.begin_capture(GLOBAL)?;
    assert_error!(mapping.get().read(), Capturing);
    assert_error!(mapping.unmap(), Capturing);
    end_capture(&rig.stream)?;
    assert_eq!(rig.interop.registry()[0].state, gl_cuda::ObjectState::Graphics);
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), pattern::words(10, 1));
    assert_works(rig, &mut buffer)
}

fn graph_is_captured_once_and_replayed(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 64, 0)?;
    let mut texture = rig.interop.create_texture(Tex2d, R32Ui, [8, 8])?;
    let mut mapping = rig.interop.map(&rig.stream, (&mut buffer, &mut texture))?;
    let (mut words, mut image) = mapping.get();
    rig.stream.begin_capture(GLOBAL)?;
    rig.kernels.add(&rig.stream, &mut words, 3)?;
    image.copy_from(Region::ALL, &words, gl_cuda::Layout::PACKED)?;
    // The watchdog looks at the context meanwhile, and must not break the capture.
    std::thread::sleep(std::time::Duration::from_millis(250));
    let graph = end_capture(&rig.stream)?;
    mapping.unmap()?;
    for seed in [10, 20, 30] {
        rig.write_buffer(buffer.name(), &pattern::words(64, seed));
        let mapping = rig.interop.map(&rig.stream, (&mut buffer, &mut texture))?;
        graph.launch()?;
        mapping.unmap()?;
        let seen = rig.read_image(gl_cuda_tests::gl_objects::Level::flat(
            texture.name(),
            texture.format(),
            [8, 8],
        ));
        assert_eq!(seen, gl_cuda::bytemuck::cast_slice::<_, u8>(&pattern::words(64, seed + 3)));
    }
    Ok(())
}

fn cublas_works_straight_on_a_mapped_buffer(rig: &Rig) -> Result<()> {
    simulator::require_gpu()?;
    if !unsafe { cublas::sys::is_culib_present() } {
        return skip("cuBLAS is not installed");
    }
    let mut points =
        rig.interop.adopt_buffer::<[f32; 3]>(rig.new_buffer(&[[1f32, 2.0, 3.0]; 100]))?;
    let mut scaled = rig.interop.create_buffer::<f32>(300)?;
    let blas = CudaBlas::new(rig.stream.clone())?;
    let mut mapping = rig.interop.map(&rig.stream, (ReadOnly(&mut points), &mut scaled))?;
    let (points, mut out) = mapping.get();
    // A 300x1 matrix, times the vector [2].
    let config = cublas::GemvConfig {
        trans: cublas::sys::cublasOperation_t::CUBLAS_OP_N,
        m: 300,
        n: 1,
        alpha: 1f32,
        lda: 300,
        incx: 1,
        beta: 0.0,
        incy: 1,
    };
    unsafe {
        cublas::Gemv::gemv(
            &blas,
            config,
            &points.cast::<f32>()?,
            &rig.stream.clone_htod(&[2f32])?,
            &mut out,
        )
    }?;
    assert_eq!(out.device_ptr_mut(&rig.stream).0 % 256, 0);
    mapping.unmap()?;
    assert_eq!(rig.read_buffer::<[f32; 3]>(scaled.name()), [[2.0, 4.0, 6.0]; 100]);
    Ok(())
}

fn buffer_past_4_gib_works_to_its_end(rig: &Rig) -> Result<()> {
    simulator::require_gpu()?;
    gl_cuda_tests::rig::require_drawing_gpu(&rig.context)?;
    if rig.interop.cuda().mem_get_info()?.0 < 16 << 30 {
        return skip("it needs 16 GiB of free GPU memory");
    }
    let count = (1 << 30) + 1024;
    let mut buffer = rig.interop.create_buffer::<u32>(count)?;
    if rig.transport() == Transport::Shared {
        let registered = BufferOptions::new().transport(Transport::Registered);
        assert_error!(
            rig.interop.create_buffer_with::<u32>(count, registered),
            TransportUnavailable,
            "4 GiB"
        );
    }
    rig.interop
        .map(&rig.stream, WriteDiscard(&mut buffer))?
        .get()
        .slice_mut(count - 4..)?
        .write(&[1, 2, 3, 4])?;
    let address = glutin::display::GlDisplay::get_proc_address(
        rig.context.display(),
        c"glGetNamedBufferSubData",
    );
    let read: unsafe extern "system" fn(u32, isize, isize, *mut [u32; 4]) =
        unsafe { std::mem::transmute(address) };
    let mut end = [0; 4];
    unsafe { read(buffer.name().get(), (count as isize - 4) * 4, 16, &mut end) };
    assert_eq!((end, buffer.len()), ([1, 2, 3, 4], count));
    Ok(())
}
