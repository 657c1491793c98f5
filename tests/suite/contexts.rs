//! Kinds of GL context, kinds of CUDA context, and machines where the two do not meet.

use crate::{
    buffers::{assert_works, filled},
    matrix::create_and_carry,
    pixel_buffers::assert_moves,
};
use cudarc::driver::{CudaContext, result::ctx, sys as cu};
use gl_cuda::{
    Format, GlImage, Interop, Layout, Region, Target, Transport,
    format::Rgba8,
    headless::{Headless, Profile},
    sys,
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Setup, Test, assert_error, bare, observe, on,
    rig::{NEWER_THAN_GL_3_3, build, require_drawing_gpu},
    simulator, skip,
};

pub const TESTS: &[Test] = &[
    on!(each, compatibility_profile_works),
    on!(each, gl_3_3_works),
    on!(each, gles_works),
    bare!(no_current_context_is_an_error),
    on!(default, report_says_what_works),
    on!(each, current_cuda_context_is_left_as_it_was),
    on!(each, borrowed_raw_context_works_and_survives),
    bare!(users_cudarc_context_is_used),
    bare!(gl_on_another_vendor_is_staged_with_one_warning).alone(),
    bare!(gpu_that_draws_is_found_by_identity).alone(),
    bare!(context_that_cuda_will_not_register_still_has_shared).alone(),
    bare!(lost_semaphore_signals_fall_back_to_registered).alone(),
    bare!(vulkan_is_asked_what_it_can_export).alone(),
    on!(each, twenty_five_threads_share_the_primary_context).alone(),
];

/// A little of everything, on another kind of GL than the rig's.
fn tour(rig: &Rig, setup: Setup, formats: &[Format]) -> Result<()> {
    rig.run_other(Setup { transport: rig.setup.transport, ..setup }, |rig| {
        assert_works(rig, &mut filled(rig, 300_000, 1)?)?;
        assert_works(rig, &mut rig.interop.adopt_buffer(rig.new_buffer(&[4u32; 77]))?)?;
        for &format in formats {
            create_and_carry(rig, Some(Target::Tex2d), format, [36, 9].into(), 3)?;
            let own = rig.new_image(Some(Target::Tex2d), format, [36, 9], 2);
            let created = rig.interop.create_texture(Tex2d, format, [36, 9])?;
            crate::matrix::carry(
                rig,
                &mut rig.interop.adopt_texture::<Target, Format>(own.name)?,
                own,
                2,
            )?;
            assert_moves(rig, own, GlImage::Texture(own.name))?;
            assert_moves(
                rig,
                gl_cuda_tests::gl_objects::Level { name: created.name(), ..own },
                (&created).into(),
            )?;
            let renderbuffer = rig.new_image(None, format, [36, 9], 1);
            crate::matrix::carry(
                rig,
                &mut rig.interop.adopt_renderbuffer::<Format>(renderbuffer.name)?,
                renderbuffer,
                1,
            )?;
        }
        for (target, size) in
            [(Target::Cube, [5, 5, 6]), (Target::Tex3d, [5, 4, 3]), (Target::Tex2dArray, [5, 4, 3])]
        {
            let image = rig.new_image(Some(target), Format::Rgba8, size, 1);
            assert_error!(rig.interop.adopt_texture::<Tex2d, Rgba8>(image.name), WrongTarget);
            let mut texture = rig.interop.adopt_texture::<Target, Format>(image.name)?;
            let texels = gl_cuda_tests::pattern::bytes(image.size.texels() * 4, 1);
            rig.write_image(image, &texels);
            assert_eq!(
                rig.interop.map(&rig.stream, &mut texture)?.get().read(Region::ALL)?,
                texels
            );
        }
        let mut padded = rig.interop.create_texture(Tex2d, gl_cuda::format::Rgb8, [3, 1])?;
        let texels = [[1, 2, 3, 255], [4, 5, 6, 255], [7, 8, 9, 255]];
        rig.interop.map(&rig.stream, &mut padded)?.get().write(
            Region::ALL,
            &texels,
            Layout::PACKED,
        )?;
        assert_eq!(
            rig.read_image(gl_cuda_tests::gl_objects::Level::flat(
                padded.name(),
                Format::Rgb8,
                [3, 1]
            )),
            texels.as_flattened()
        );
        Ok(())
    })
}

const COMMON: &[Format] = &[
    Format::Rgba8,
    Format::R8,
    Format::Rg16F,
    Format::Rgba32F,
    Format::Rgba32Ui,
    Format::Srgb8Alpha8,
];

fn compatibility_profile_works(rig: &Rig) -> Result<()> {
    tour(rig, Setup { profile: Profile::Compatibility, ..Setup::default() }, COMMON)
}

fn gl_3_3_works(rig: &Rig) -> Result<()> {
    tour(rig, Setup { hidden: NEWER_THAN_GL_3_3, ..Setup::default() }, COMMON)
}

fn gles_works(rig: &Rig) -> Result<()> {
    if cfg!(windows) {
        return skip("WGL has no GLES");
    }
    let setup = Setup { profile: Profile::Es, transport: rig.setup.transport, ..Setup::default() };
    tour(rig, setup, COMMON)?;
    rig.run_other(setup, |rig| {
        let name = rig.new_fixed_texture(Target::Tex2d, Format::Depth24, [4, 4], 1).name;
        let mut depths = rig.interop.adopt_texture::<Tex2d, Format>(name)?;
        assert_error!(rig.interop.map(&rig.stream, &mut depths), UnsupportedGl, "read-only");
        Ok(())
    })
}

fn no_current_context_is_an_error() -> Result<()> {
    assert_error!(
        unsafe { Interop::from_loader(|_| std::ptr::null()) },
        NoGlContext,
        "make one current"
    );
    let context = Headless::new()?;
    assert_error!(unsafe { Interop::from_loader(|_| std::ptr::null()) }, System, "glGetString");
    context.make_not_current()?;
    assert_error!(Interop::from_glutin(context.display()), NoGlContext);
    Ok(())
}

fn report_says_what_works(rig: &Rig) -> Result<()> {
    let report = rig.interop.report();
    assert_eq!(
        (report.chosen, report.drawing_device.as_ref()),
        (Some(Transport::Shared), Some(&report.device)),
        "{report}"
    );
    assert!(report.transports.iter().all(|transport| transport.1.is_ok()), "{report}");
    assert!(report.to_string().contains(&report.gl_renderer) && report.cuda_version >= (11, 4));
    let without = build(Interop::builder(), &rig.context, &["glSignalSemaphoreEXT"])?;
    assert_eq!(without.create_buffer::<u8>(1)?.transport(), Transport::Registered);
    assert!(without.report().to_string().contains("Shared       no: "), "{}", without.report());
    Ok(())
}

/// A context of its own, made current, as `cuGLCtxCreate` gives.
pub fn raw_context() -> Result<sys::CUcontext> {
    let mut context = std::ptr::null_mut();
    match unsafe { (sys::Driver::load()?.gl.cuGLCtxCreate)(&mut context, 0, 0) } {
        sys::CUresult::ERROR_OPERATING_SYSTEM => skip("cuGLCtxCreate needs NVIDIA's GL"),
        code => Ok(code.result().map(|()| context)?),
    }
}

fn current_cuda_context_is_left_as_it_was(rig: &Rig) -> Result<()> {
    for users in [raw_context()?.cast(), std::ptr::null_mut()] {
        unsafe { ctx::set_current(users) }?;
        let interop = build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
        let mut texture = interop.create_texture(Tex2d, Rgba8, [4, 4])?;
        let mut mapping = interop.map(&rig.stream, &mut texture)?;
        mapping.get().surface(0)?;
        mapping.get().read(Region::ALL)?;
        assert_eq!(ctx::get_current()?.unwrap_or_default(), users);
        drop(mapping);
        let (gl_end, mut cuda_end) =
            interop.create_ring(gl_cuda::ring::ToGl, gl_cuda::ring::Delivery::Fifo, [texture])?;
        cuda_end.acquire(&rig.stream)?.publish(())?;
        drop((interop, gl_end, cuda_end));
        assert_eq!(ctx::get_current()?.unwrap_or_default(), users);
        if !users.is_null() {
            unsafe { cu::cuCtxDestroy_v2(users) }.result()?;
        }
    }
    Ok(())
}

fn borrowed_raw_context_works_and_survives(rig: &Rig) -> Result<()> {
    let raw = raw_context()?;
    let interop = build(
        unsafe { Interop::builder().borrow_cuda_context(raw) }.transport(rig.transport()),
        &rig.context,
        &[],
    )?;
    assert_eq!(interop.cuda().cu_ctx(), raw.cast());
    let stream = interop.cuda().new_stream()?;
    let mut buffer = interop.create_buffer::<u32>(3)?;
    interop.map(&stream, &mut buffer)?.get().write(&[1, 2, 3])?;
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), [1, 2, 3]);
    drop((stream, interop, buffer));
    unsafe { ctx::set_current(raw.cast()) }?;
    ctx::synchronize()?;
    Ok(unsafe { cu::cuCtxDestroy_v2(raw.cast()) }.result()?)
}

fn users_cudarc_context_is_used() -> Result<()> {
    let context = Headless::new()?;
    let cuda = CudaContext::new(0)?;
    let interop =
        Interop::builder().cuda_context(cuda.clone()).build_from_glutin(context.display())?;
    assert!(std::sync::Arc::ptr_eq(interop.cuda(), &cuda));
    Ok(())
}

fn gl_on_another_vendor_is_staged_with_one_warning() -> Result<()> {
    if simulator::is_loaded() {
        simulator::control("gl-device", -1);
    }
    let context = Headless::new()?;
    let interop = context.interop()?;
    let builder = Interop::builder;
    let report = interop.report();
    if report.drawing_device.is_some() {
        return skip("it needs a GL that is not NVIDIA's");
    }
    let stream = interop.cuda().new_stream()?;
    let mut buffers = [interop.create_buffer::<u8>(2)?, interop.create_buffer(2)?];
    interop.map(&stream, &mut buffers)?.get()[1].write(&[1, 2])?;
    assert_eq!(interop.map(&stream, &mut buffers[1])?.get().read()?, [1, 2]);
    assert_eq!(
        (buffers[0].transport(), report.chosen),
        (Transport::Staged, Some(Transport::Staged))
    );
    let warnings = observe::take_warnings();
    let remedy = if cfg!(windows) { "prefer_nvidia_gpu!" } else { "__NV_PRIME_RENDER_OFFLOAD" };
    assert!(
        warnings.len() == 1
            && warnings[0].contains(&report.gl_renderer)
            && warnings[0].contains(remedy),
        "{warnings:?}"
    );
    assert_error!(
        builder().forbid_staged().build_from_glutin(context.display()),
        TransportUnavailable,
        &report.gl_renderer
    );
    assert_error!(
        builder().transport(Transport::Shared).build_from_glutin(context.display()),
        TransportUnavailable,
        remedy
    );
    assert_error!(Headless::with(Profile::Core, Some(0)), Headless, "CUDA device 0");
    Ok(context.make_current()?)
}

fn gpu_that_draws_is_found_by_identity() -> Result<()> {
    simulator::require()?;
    simulator::control("devices", 3);
    simulator::control("gl-device", 2);
    assert_error!(Headless::with(Profile::Core, Some(1)), Headless, "CUDA device 1");
    let context = Headless::with(Profile::Core, Some(2))?;
    let interop = build(Interop::builder(), &context, &[])?;
    assert_eq!(
        (interop.cuda().ordinal(), interop.create_buffer::<u8>(1)?.transport()),
        (2, Transport::Shared)
    );
    let elsewhere = Interop::builder().cuda_context(CudaContext::new(0)?);
    assert_error!(
        build(elsewhere.clone(), &context, &[]),
        WrongDevice,
        "Simulated GPU 0",
        "Simulated GPU 2"
    );
    assert_eq!(
        build(elsewhere.transport(Transport::Staged), &context, &[])?
            .create_buffer::<u8>(1)?
            .transport(),
        Transport::Staged
    );
    simulator::control("devices", 0);
    assert_error!(context.interop(), CudaUnavailable, "CUDA_VISIBLE_DEVICES");
    simulator::control("devices", 3);
    Ok(())
}

fn context_that_cuda_will_not_register_still_has_shared() -> Result<()> {
    simulator::require()?;
    simulator::control("refuse-gl", 1);
    Rig::run(Setup { transport: Some(Transport::Shared), ..Setup::default() }, |rig| {
        let mut created = filled(rig, 4, 0)?;
        assert_eq!(created.transport(), Transport::Shared);
        assert_works(rig, &mut created)?;

        let interop = build(Interop::builder(), &rig.context, &[])?;
        let mut adopted = interop.adopt_buffer::<u32>(rig.new_buffer(&[7u32; 4]))?;
        assert_eq!(adopted.transport(), Transport::Staged);
        assert_eq!(interop.map(&rig.stream, &mut adopted)?.get().read()?, [7; 4]);
        let warnings = observe::take_warnings();
        assert!(warnings.len() == 1 && warnings[0].contains("mixes EGL and GLX"), "{warnings:?}");
        Ok(())
    })
}

fn lost_semaphore_signals_fall_back_to_registered() -> Result<()> {
    simulator::require()?;
    simulator::control("lose-signals", 1);
    Rig::run(Setup::default(), |rig| {
        let mut buffer = filled(rig, 4, 0)?;
        assert_eq!(buffer.transport(), Transport::Registered);
        assert!(rig.interop.report().to_string().contains("timed out"));
        assert_works(rig, &mut buffer)
    })
}

fn vulkan_is_asked_what_it_can_export() -> Result<()> {
    const DEDICATED_ONLY: i64 = 1;
    const EXPORTABLE: i64 = 2;
    simulator::require()?;
    for (memory, semaphores, expected) in [
        (EXPORTABLE | DEDICATED_ONLY, 1, Transport::Shared),
        (0, 1, Transport::Registered),
        (EXPORTABLE, 0, Transport::Registered),
    ] {
        simulator::control("memory-features", memory);
        simulator::control("exports-semaphores", semaphores);
        Rig::run(Setup::default(), |rig| {
            let mut buffer = filled(rig, 4, 0)?;
            let texture = rig.interop.create_texture(Tex2d, Rgba8, [4, 4])?;
            assert_eq!([buffer.transport(), texture.transport()], [expected; 2]);
            assert_works(rig, &mut buffer)
        })?;
    }
    Ok(())
}

fn twenty_five_threads_share_the_primary_context(rig: &Rig) -> Result<()> {
    if cfg!(windows) && simulator::is_loaded() {
        return skip("under Wine, 25 GL threads can abort in the host's allocator");
    }
    if rig.transport() != Transport::Staged {
        require_drawing_gpu(&rig.context)?;
    }
    let setup = rig.setup;
    let primary = rig.interop.cuda().cu_ctx() as usize;
    let all_there = std::sync::Barrier::new(25);
    let work = || {
        let rig = Rig::new(setup);
        all_there.wait();
        let rig = rig?;
        assert_eq!(rig.interop.cuda().cu_ctx() as usize, primary);
        let mut buffers =
            [filled(&rig, 1000, 0)?, rig.interop.adopt_buffer(rig.new_buffer(&[0u32; 1000]))?];
        (0..10).try_for_each(|round| assert_works(&rig, &mut buffers[round % 2]))
    };
    let live_objects = || simulator::is_loaded().then(|| simulator::control("live-objects", 0));
    let before = live_objects();
    std::thread::scope(|scope| {
        [(); 25]
            .map(|()| scope.spawn(work))
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    // Vulkan's instance and device stay, once several GL threads have used them.
    assert!(live_objects() <= before.map(|count| count + 2));
    simulator::expect_leftovers();
    Ok(())
}
