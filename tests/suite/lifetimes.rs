//! Any order of dropping, and long runs that must stay flat.

use crate::{
    buffers::{assert_works, filled},
    ring::buffers,
};
use cudarc::driver::CudaContext;
use gl_cuda::{
    Format, Interop, Target,
    format::Rgba8,
    glow::{self, HasContext},
    headless::Headless,
    ring::{Delivery, ToGl},
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Test, gl_objects::Level, observe::Usage, on, part::Part, rig::build, simulator,
};
use std::{any::Any, time::Instant};

pub const TESTS: &[Test] = &[
    on!(each, things_drop_in_any_order).alone(),
    on!(each, things_drop_in_every_order).alone().long(),
    on!([Registered], context_destroyed_during_a_mapping_does_not_hang_later_ones).alone(),
    on!(each, new_gl_context_is_not_taken_for_a_dead_one).alone(),
    on!([Shared, Staged], drop_after_a_hand_over_frees_the_memory_at_once),
    on!(each, resizes_leak_nothing),
    on!(each, ten_thousand_resizes_leak_nothing).long(),
    on!(each, an_interop_for_each_job_leaks_nothing),
    on!(each, a_thousand_interops_leak_nothing).long(),
    on!([Shared], ten_thousand_small_objects_cost_no_more_than_twice_plain_ones),
    on!([Shared], soak).long(),
];

/// Drops a handle with a forgotten mapping, both ends of a ring, the `Interop`, a stream, and both
/// contexts, in the order of this number.
fn drop_in_order(rig: &Rig, mut order: usize) -> Result<()> {
    let context = Headless::new()?;
    let cuda = CudaContext::new(0)?;
    let interop = build(
        Interop::builder().cuda_context(cuda.clone()).transport(rig.transport()),
        &context,
        &[],
    )?;
    let stream = cuda.new_stream()?;
    let mut texture = interop.create_texture(Tex2d, Rgba8, [8, 8])?;
    let slots = [interop.create_buffer::<u32>(64)?, interop.create_buffer(64)?];
    let (mut gl_end, mut cuda_end) = interop.create_ring(ToGl, Delivery::Fifo, slots)?;
    for _ in 0..2 {
        let mut slot = cuda_end.acquire(&stream)?;
        rig.kernels.fill(&stream, &mut slot.get(), 0)?;
        slot.publish(())?;
    }
    gl_end.receive()?;
    let mut mapping = interop.map(&stream, &mut texture)?;
    mapping.get().surface(0)?;
    if order.is_multiple_of(2) {
        std::mem::forget(mapping)
    } else {
        drop(mapping)
    }
    order /= 2;

    let mut things: Vec<(&str, Box<dyn Any>)> = vec![
        ("the texture", Box::new(texture)),
        ("the GL end", Box::new(gl_end)),
        ("the CUDA end", Box::new(cuda_end)),
        ("the Interop", Box::new(interop)),
        ("the stream", Box::new(stream)),
        ("the CUDA context", Box::new(cuda)),
        ("the GL context", Box::new(context)),
    ];
    for count in (1..=things.len()).rev() {
        let (name, thing) = things.remove(order % count);
        eprintln!("  {name} drops");
        drop(thing);
        order /= count;
    }
    Ok(rig.context.make_current()?)
}

const ORDERS: usize = 2 * 5040;

fn drop_in_orders(rig: &Rig, orders: impl Iterator<Item = usize>) -> Result<()> {
    let live = || {
        simulator::control("end-other-gl-contexts", 0);
        simulator::control("live-objects", 0)
    };
    let before = simulator::is_loaded().then(live);
    let start = Instant::now();
    for order in orders {
        // The runner shows these lines after a failure or a hang.
        eprintln!("order {order} begins after {:.1?}", start.elapsed());
        drop_in_order(rig, order)?;
        // This call releases what was dropped with no GL context.
        rig.interop.registry();
        assert_eq!(simulator::is_loaded().then(live), before, "order {order}");
    }
    assert_works(rig, &mut filled(rig, 4, 0)?)
}

fn things_drop_in_any_order(rig: &Rig) -> Result<()> {
    drop_in_orders(rig, (0..ORDERS).step_by(401))
}

fn things_drop_in_every_order(rig: &Rig) -> Result<()> {
    // Starting Vulkan for each order takes ten times as long as all the rest.
    let _keeps_vulkan_running = filled(rig, 4, 0)?;
    drop_in_orders(rig, Part::chosen()?.of(0..ORDERS))
}

fn context_destroyed_during_a_mapping_does_not_hang_later_ones(rig: &Rig) -> Result<()> {
    // The first order destroys the GL context while the texture is mapped, and the others destroy it
    // last. An unmap in the first would make NVIDIA's GL wait for ever in the fourth.
    const HISTORY: [usize; 4] = [2424, 2525, 2626, 2727];
    let _keeps_vulkan_running = filled(rig, 4, 0)?;
    drop_in_orders(rig, HISTORY.repeat(10).into_iter())
}

fn new_gl_context_is_not_taken_for_a_dead_one(rig: &Rig) -> Result<()> {
    simulator::expect_leftovers();
    for _ in 0..5 {
        let dead = Headless::new()?;
        let interop = build(Interop::builder().transport(rig.transport()), &dead, &[])?;
        let mut buffer = interop.create_buffer::<u32>(4)?;
        drop(dead);
        // Often with the same handle, and soon with the same names.
        let fresh = Headless::new()?;
        let gl = fresh.glow()?;
        let own =
            [(); 8].map(|()| unsafe { (gl.create_named_buffer().unwrap(), gl.create_sampler()).0 });
        gl_cuda_tests::assert_error!(interop.map(&rig.stream, &mut buffer), WrongGlContext);
        drop((buffer, interop));
        assert!(
            own.iter().all(|&buffer| unsafe { gl.is_buffer(buffer) })
                && unsafe { gl.get_error() } == glow::NO_ERROR
        );
    }
    Ok(rig.context.make_current()?)
}

fn drop_after_a_hand_over_frees_the_memory_at_once(rig: &Rig) -> Result<()> {
    const BYTES: isize = 32 << 20;
    let mut pair =
        (rig.interop.create_buffer::<u8>(BYTES as usize)?, rig.interop.create_buffer::<u32>(64)?);
    for stream in [&rig.stream, &rig.interop.cuda().new_stream()?] {
        rig.interop.map(stream, &mut pair)?.unmap()?;
    }
    let (large, mut small) = pair;
    let before = Usage::now(rig)?;
    drop(large);
    let freed = before.gpu - Usage::now(rig)?.gpu;
    assert!(freed >= BYTES / 2, "only {freed} bytes were freed");
    assert_works(rig, &mut small)
}

fn resizes(rig: &Rig, rounds: usize) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [4, 4], 1);
    let mut all = (
        rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[0u32]))?,
        rig.interop.adopt_texture::<Tex2d, Rgba8>(image.name)?,
        rig.interop.create_texture(Tex2d, Rgba8, [4, 4])?,
    );
    Usage::assert_flat(rig, rounds, |round| {
        let side = 100 + round as u32 % 20;
        rig.respecify_buffer(all.0.name(), &vec![0u32; side as usize * 100]);
        rig.respecify(Level { size: [side; 2].into(), ..image }, glow::RGBA8);
        all.2.resize([side; 2])?;
        let mut mapping = rig.interop.map(&rig.stream, &mut all)?;
        let (buffer, adopted, created) = mapping.get();
        assert_eq!(
            (buffer.len(), adopted.size(), created.size()),
            (side as usize * 100, [side; 2].into(), [side; 2].into())
        );
        adopted.surface(0).and(created.surface(0))?;
        Ok(())
    })
}

fn resizes_leak_nothing(rig: &Rig) -> Result<()> {
    resizes(rig, 200)
}

fn ten_thousand_resizes_leak_nothing(rig: &Rig) -> Result<()> {
    resizes(rig, 10_000)
}

fn jobs(rig: &Rig, rounds: usize) -> Result<()> {
    Usage::assert_flat(rig, rounds, |_| {
        let interop = build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
        let mut both = (
            interop.create_pixel_buffer(Rgba8, [256, 256])?,
            interop.create_texture(Tex2d, Rgba8, [256, 256])?,
        );
        both.0.read_from(&both.1)?;
        Ok(interop.map(&rig.stream, &mut both)?.get().1.surface(0).map(drop)?)
    })
}

fn an_interop_for_each_job_leaks_nothing(rig: &Rig) -> Result<()> {
    jobs(rig, 30)
}

fn a_thousand_interops_leak_nothing(rig: &Rig) -> Result<()> {
    jobs(rig, 1000)
}

fn ten_thousand_small_objects_cost_no_more_than_twice_plain_ones(rig: &Rig) -> Result<()> {
    simulator::require_gpu()?;
    let grown = |before: Usage| {
        Usage::now(rig).map(|after| (after.gpu - before.gpu, after.files - before.files))
    };
    let mut kept_buffers = Vec::new();
    let mut kept_textures = Vec::new();
    for bytes in [64, 4096] {
        let before = Usage::now(rig)?;
        let copy = rig.new_buffer(&[0u8; 64]);
        // A buffer takes GPU memory only once the GPU has used it.
        rig.with_buffer(copy, |gl| {
            (0..10_000).for_each(|_| unsafe {
                gl.bind_buffer(glow::COPY_WRITE_BUFFER, gl.create_buffer().ok());
                gl.buffer_storage(glow::COPY_WRITE_BUFFER, bytes as i32, None, 0);
                gl.copy_buffer_sub_data(glow::ARRAY_BUFFER, glow::COPY_WRITE_BUFFER, 0, 0, 64);
            })
        });
        let plain = grown(before)?.0;
        let before = Usage::now(rig)?;
        kept_buffers.push(buffers(rig, 10_000, bytes / 4)?);
        let (ours, files) = grown(before)?;
        println!(
            "10,000 buffers of {bytes} bytes: {plain} bytes plain, {ours} ours, and {files} files"
        );
        // Memory is counted in pages of 2 MiB.
        assert!(ours <= 2 * plain.max(2 << 20) && files < 50);
    }
    let before = Usage::now(rig)?;
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [16, 16])?;
    let plain = || {
        gl_cuda::GlImage::Texture(
            rig.new_fixed_texture(Target::Tex2d, Format::Rgba8, [16, 16], 1).name,
        )
    };
    rig.gl(|_| (0..10_000).try_for_each(|_| pixels.read_from(plain())))?;
    let plain = grown(before)?.0;
    let before = Usage::now(rig)?;
    (0..10_000).try_for_each(|_| {
        rig.interop.create_texture(Tex2d, Rgba8, [16, 16]).map(|it| kept_textures.push(it))
    })?;
    let (ours, files) = grown(before)?;
    println!("10,000 textures of 16x16: {plain} bytes plain, {ours} ours, and {files} files");
    assert!(ours <= 2 * plain.max(2 << 20) && files < 50);
    assert_works(rig, &mut kept_buffers[0][9999])
}

fn soak(rig: &Rig) -> Result<()> {
    Usage::assert_flat(rig, 10_000, |round| {
        let mut both = (
            rig.interop.create_buffer::<u32>(1 + round * 997 % 900_000)?,
            rig.interop.create_texture(Tex2d, Rgba8, [64, 1 + round as u32 % 99])?,
        );
        Ok(rig.interop.map(&rig.stream, &mut both)?.get().1.surface(0).map(drop)?)
    })?;
    Usage::assert_flat(rig, 10, |round| {
        crate::stress::to_gl(rig, [Delivery::Fifo, Delivery::Latest][round % 2], 50_000).map(drop)
    })
}
