//! What the user does to an object behind its handle's back.

use crate::buffers::{assert_works, filled};
use gl_cuda::{
    BufferOptions, Format, GlName, Interop, ObjectId, ObjectState, Region, Target,
    format::{R8, Rgba8},
    glow::{self, HasContext},
    headless::{Headless, Profile},
    target::{Tex2d, Tex3d},
};
use gl_cuda_tests::{
    Result, Rig, Setup, Test, assert_error, gl_objects::Level, observe, on, pattern,
};

pub const TESTS: &[Test] = &[
    on!(each, wrong_target_format_or_element_is_named),
    on!(each, resized_buffer_maps_with_its_new_size),
    on!([Registered, Staged], respecified_image_maps_with_its_new_storage),
    on!(each, deleted_object_is_an_error),
    on!(each, reused_name_is_never_taken_for_a_resize),
    on!(each, users_label_survives),
    on!(each, without_labels_a_change_is_an_error_until_refresh),
    on!(each, second_adoption_is_refused),
    on!(each, second_adoption_is_refused_without_labels),
    on!(each, same_name_in_another_context_is_another_object),
    on!([Registered, Staged], buffer_follows_any_sequence_of_new_storage).alone(),
    on!([Shared], buffer_of_a_later_context_follows_any_sequence),
    on!(each, another_gl_context_is_refused),
    on!(each, handle_dropped_without_its_context_goes_at_the_next_call),
    on!(each, forgotten_mapping_ends_at_the_next_use),
    on!(each, panic_while_mapped_hands_the_objects_back),
    on!(each, listing_tells_each_objects_story),
    on!(each, pending_gl_error_is_left_by_a_hand_over_and_logged_by_create),
];

fn wrong_target_format_or_element_is_named(rig: &Rig) -> Result<()> {
    let name = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [4, 4], 1).name;
    assert_error!(
        rig.interop.adopt_texture::<Tex3d, Rgba8>(name),
        WrongTarget,
        "is a TEXTURE_2D",
        "TEXTURE_3D"
    );
    assert_error!(
        rig.interop.adopt_texture::<Tex2d, R8>(name),
        WrongFormat,
        "format RGBA8",
        "but R8"
    );
    assert_error!(
        rig.interop.adopt_buffer::<[f32; 3]>(rig.new_buffer(&[0u8; 16])),
        WrongElementSize,
        "16 bytes",
        "12 bytes"
    );
    assert_eq!(rig.interop.adopt_texture::<Tex2d, Rgba8>(name)?.size(), [4, 4].into());
    Ok(())
}

fn resized_buffer_maps_with_its_new_size(rig: &Rig) -> Result<()> {
    let mut buffer = rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[0u32; 10]))?;
    for count in [1000, 3, 3, 100_000] {
        rig.respecify_buffer(buffer.name(), &pattern::words(count, 1));
        assert_works(rig, &mut buffer)?;
        assert_eq!(buffer.len(), count);
    }
    rig.respecify_buffer(buffer.name(), &[0u8; 6]);
    assert_error!(rig.interop.map(&rig.stream, &mut buffer), WrongElementSize);
    rig.respecify_buffer::<u8>(buffer.name(), &[]);
    assert!(rig.interop.map(&rig.stream, &mut buffer)?.get().is_empty());
    rig.respecify_buffer(buffer.name(), &[0u32; 4]);
    assert_works(rig, &mut buffer)
}

fn respecified_image_maps_with_its_new_storage(rig: &Rig) -> Result<()> {
    let [texture, renderbuffer] =
        [Some(Target::Tex2d), None].map(|target| rig.new_image(target, Format::Rgba8, [8, 8], 1));
    let mut handles = (
        rig.interop.adopt_texture::<Tex2d, Format>(texture.name)?,
        rig.interop.adopt_renderbuffer::<Format>(renderbuffer.name)?,
    );
    // Also the same size again, and there and back between two hand-overs, which GL cannot show us.
    for (detour, size, format) in [
        (None, [64, 32], Format::Rgba8),
        (None, [64, 32], Format::Rgba8),
        (Some([500, 500]), [64, 32], Format::Rgba8),
        (None, [5, 3], Format::R32F),
    ] {
        let [texture, renderbuffer] =
            [texture, renderbuffer].map(|old| Level { size: size.into(), format, ..old });
        for image in [texture, renderbuffer] {
            for size in detour.into_iter().chain([size]) {
                let image = Level { size: size.into(), ..image };
                rig.respecify(image, format.gl_internal_format());
                rig.write_image(image, &pattern::texels(format, image.size.texels(), 0));
            }
        }
        crate::matrix::carry(rig, &mut handles.0, texture, 1)?;
        crate::matrix::carry(rig, &mut handles.1, renderbuffer, 1)?;
    }
    drop(handles);
    let mut typed = rig.interop.adopt_texture::<Tex2d, gl_cuda::format::R32F>(texture.name)?;
    rig.respecify(texture, glow::RGBA8);
    assert_error!(rig.interop.map(&rig.stream, &mut typed), WrongFormat, "RGBA8", "R32F");
    Ok(())
}

fn deleted_object_is_an_error(rig: &Rig) -> Result<()> {
    let mut other = filled(rig, 4, 0)?;
    let mut buffer = rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[0u32; 4]))?;
    rig.delete(&[ObjectId::Buffer(buffer.name())]);
    assert_error!(rig.interop.map(&rig.stream, (&mut other, &mut buffer)), NoSuchObject, "deleted");
    assert_error!(buffer.refresh(), NoSuchObject);
    assert_works(rig, &mut other)
}

/// Only the compatibility profile lets a test choose the name.
fn in_compatibility_profile(
    rig: &Rig,
    hidden: &'static [&'static str],
    test: impl FnOnce(&Rig) -> Result<()>,
) -> Result<()> {
    rig.run_other(Setup { profile: Profile::Compatibility, hidden, ..rig.setup }, test)
}

fn replace(rig: &Rig, name: GlName, words: &[u32]) {
    rig.delete(&[ObjectId::Buffer(name)]);
    rig.respecify_buffer(name, words);
}

fn reused_name_is_never_taken_for_a_resize(rig: &Rig) -> Result<()> {
    in_compatibility_profile(rig, &[], |rig| {
        let name = rig.new_buffer(&[1u32; 8]);
        rig.set_label(glow::BUFFER, name, "mesh");
        let mut buffer = rig.interop.adopt_buffer::<u32>(name)?;
        for count in [8, 20] {
            replace(rig, name, &vec![2; count]);
            rig.set_label(glow::BUFFER, name, "mesh");
            assert_error!(rig.interop.map(&rig.stream, &mut buffer), Replaced, "refresh()");
            assert_eq!(
                (rig.read_buffer::<u32>(name), rig.label(glow::BUFFER, name)),
                (vec![2; count], "mesh".into())
            );
            buffer.refresh()?;
            assert_works(rig, &mut buffer)?;
        }
        replace(rig, name, &[3; 5]);
        let mut successor = rig.interop.adopt_buffer(name)?;
        assert_error!(rig.interop.map(&rig.stream, &mut buffer), Replaced);
        assert_error!(buffer.refresh(), AlreadyAdopted);
        drop(buffer);
        assert_eq!(rig.interop.registry().len(), 1);
        assert_works(rig, &mut successor)
    })
}

fn users_label_survives(rig: &Rig) -> Result<()> {
    for label in ["", "terrain ✓", &"x".repeat(255)] {
        let name = rig.new_buffer(&[0u32; 4]);
        if !label.is_empty() {
            rig.set_label(glow::BUFFER, name, label);
        }
        let mut buffer = rig.interop.adopt_buffer(name)?;
        assert!(rig.label(glow::BUFFER, name).starts_with(label) && buffer.info().label == label);
        assert_works(rig, &mut buffer)?;
        drop(buffer);
        assert_eq!(rig.label(glow::BUFFER, name), label);
    }
    let mut buffer = rig.interop.adopt_buffer(rig.new_buffer(&[0u32; 4]))?;
    rig.set_label(glow::BUFFER, buffer.name(), "later");
    buffer.refresh()?;
    assert_eq!(buffer.info().label, "later");
    assert_works(rig, &mut buffer)?;
    let long = rig
        .interop
        .create_buffer_with::<u8>(1, BufferOptions::new().label("é".repeat(400) + "\0%s"))?;
    assert!(rig.label(glow::BUFFER, long.name()).starts_with("ééé"));
    Ok(())
}

fn without_labels_a_change_is_an_error_until_refresh(rig: &Rig) -> Result<()> {
    in_compatibility_profile(rig, &["glObjectLabel"], |rig| {
        let mut buffer = rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[1u32; 8]))?;
        assert_error!(rig.interop.adopt_buffer::<u32>(buffer.name()), AlreadyAdopted);
        replace(rig, buffer.name(), &[2; 20]);
        assert_error!(rig.interop.map(&rig.stream, &mut buffer), Changed, "32 bytes", "80 bytes");
        buffer.refresh()?;
        assert_eq!(rig.interop.registry().len(), 1);
        assert_works(rig, &mut buffer)
    })
}

fn second_adoption_is_refused(rig: &Rig) -> Result<()> {
    let name = rig.new_buffer(&[0u32; 4]);
    let created = filled(rig, 4, 0)?;
    let first = rig.interop.adopt_buffer::<u32>(name)?;
    let second_interop = Interop::from_glutin(rig.context.display())?;
    assert_error!(rig.interop.adopt_buffer::<u8>(name), AlreadyAdopted);
    assert_error!(second_interop.adopt_buffer::<u8>(name), AlreadyAdopted);
    assert_error!(rig.interop.adopt_buffer::<u32>(created.name()), AlreadyAdopted);
    assert_error!(second_interop.adopt_buffer::<u32>(created.name()), AlreadyAdopted);
    drop(first);
    assert_works(rig, &mut rig.interop.adopt_buffer(name)?)
}

fn second_adoption_is_refused_without_labels(rig: &Rig) -> Result<()> {
    in_compatibility_profile(rig, &["glObjectLabel"], second_adoption_is_refused)
}

fn same_name_in_another_context_is_another_object(rig: &Rig) -> Result<()> {
    let created = filled(rig, 4, 0)?;
    in_compatibility_profile(rig, &[], |other| {
        other.respecify_buffer(created.name(), &[1u32; 4]);
        assert_works(other, &mut other.interop.adopt_buffer(created.name())?)
    })
}

/// NVIDIA's driver moves a buffer between memories as its hints and its history change, and most
/// of that cannot be seen from outside.
fn buffer_follows_any_sequence_of_new_storage(rig: &Rig) -> Result<()> {
    use glow::*;
    const HINTS: [u32; 9] = [
        STREAM_DRAW,
        STREAM_READ,
        STREAM_COPY,
        STATIC_DRAW,
        STATIC_READ,
        STATIC_COPY,
        DYNAMIC_DRAW,
        DYNAMIC_READ,
        DYNAMIC_COPY,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..300 {
        let mut hint = HINTS[random.usize(..9)];
        let mut words = pattern::words(1024, 0);
        let name = rig.new_buffer(&words);
        rig.with_buffer(name, |gl| unsafe {
            gl.buffer_data_u8_slice(ARRAY_BUFFER, gl_cuda::bytemuck::cast_slice(&words), hint);
            let mut buffer = rig.interop.adopt_buffer::<u32>(name)?;
            let mut story = format!("case {case}:");
            for _ in 0..16 {
                let step = random.usize(..7);
                story += &format!(" {step}");
                if step < 4 {
                    let count = if step == 0 { 1024 * random.usize(1..3) } else { words.len() };
                    words = pattern::words(count, random.u32(..));
                }
                let bytes = gl_cuda::bytemuck::cast_slice(&words);
                match step {
                    0 | 1 => {
                        hint = if random.bool() { hint } else { HINTS[random.usize(..9)] };
                        gl.buffer_data_u8_slice(ARRAY_BUFFER, bytes, hint);
                    }
                    2 => gl.buffer_sub_data_u8_slice(ARRAY_BUFFER, 0, bytes),
                    3 => {
                        let flags = MAP_WRITE_BIT | MAP_INVALIDATE_BUFFER_BIT;
                        let mapped =
                            gl.map_buffer_range(ARRAY_BUFFER, 0, bytes.len() as i32, flags);
                        mapped.copy_from(bytes.as_ptr(), bytes.len());
                        gl.unmap_buffer(ARRAY_BUFFER);
                        // Even without CUDA, NVIDIA's next glBufferSubData could overtake this.
                        gl.finish();
                    }
                    // Straight after glBufferData and a mapping, NVIDIA's driver can read old bytes.
                    4 if story.trim_end_matches(" 4").ends_with(" 3") => {}
                    4 => assert!(rig.get_buffer_words(name, words.len()) == words, "{story}"),
                    _ => {
                        let mut mapping = rig.interop.map(&rig.stream, &mut buffer)?;
                        assert!(mapping.get().read()? == words, "{story}");
                        words = pattern::words(words.len(), random.u32(..));
                        rig.kernels.sleep(&rig.stream, 200)?;
                        rig.kernels.fill(&rig.stream, &mut mapping.get(), words[0])?;
                    }
                }
            }
            anyhow::Ok(())
        })?;
        rig.delete(&[ObjectId::Buffer(name)]);
    }
    Ok(())
}

/// The order of NVIDIA's uploads depends on Vulkan, which here starts before the GL context does.
fn buffer_of_a_later_context_follows_any_sequence(rig: &Rig) -> Result<()> {
    let _shared = rig.interop.create_buffer::<u8>(1)?;
    rig.run_other(rig.setup, buffer_follows_any_sequence_of_new_storage)
}

fn another_gl_context_is_refused(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 4, 0)?;
    let mut held = filled(rig, 4, 0)?;
    let mut mapping = rig.interop.map(&rig.stream, &mut held)?;
    rig.kernels.add(&rig.stream, &mut mapping.get(), 1)?;
    let other = Headless::new()?;
    assert_error!(rig.interop.map(&rig.stream, &mut buffer), WrongGlContext);
    assert_error!(mapping.unmap(), WrongGlContext);
    other.make_not_current()?;
    assert_error!(rig.interop.create_buffer::<u8>(1), NoGlContext);
    rig.context.make_current()?;
    assert_works(rig, &mut buffer)?;
    assert_eq!(rig.read_buffer::<u32>(held.name()), pattern::words(4, 1));
    Ok(())
}

fn handle_dropped_without_its_context_goes_at_the_next_call(rig: &Rig) -> Result<()> {
    let buffer = filled(rig, 4, 0)?;
    let name = buffer.name();
    rig.context.make_not_current()?;
    drop(buffer);
    assert_eq!(rig.interop.registry()[0].state, ObjectState::Dropped);
    rig.context.make_current()?;
    assert!(rig.is_buffer(name));
    assert!(rig.interop.registry().is_empty() && !rig.is_buffer(name));
    Ok(())
}

fn forgotten_mapping_ends_at_the_next_use(rig: &Rig) -> Result<()> {
    let mut a = filled(rig, 4, 0)?;
    let mut b = filled(rig, 4, 0)?;
    for round in 1..=2 {
        let mut mapping = rig.interop.map(&rig.stream, (&mut a, &mut b))?;
        rig.kernels.add(&rig.stream, &mut mapping.get().1, 1)?;
        std::mem::forget(mapping);
        assert_eq!(b.info().state, ObjectState::Cuda);
        if round == 1 {
            assert_works(rig, &mut a)?
        } else {
            a.resize(9)?
        }
        assert_eq!(rig.read_buffer::<u32>(b.name()), pattern::words(4, round));
    }
    std::mem::forget(rig.interop.map(&rig.stream, &mut a)?);
    Ok(())
}

fn panic_while_mapped_hands_the_objects_back(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 4, 0)?;
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let mut mapping = rig.interop.map(&rig.stream, &mut buffer).unwrap();
        rig.kernels.add(&rig.stream, &mut mapping.get(), 1).unwrap();
        std::panic::resume_unwind(Box::new(()))
    }));
    assert!(outcome.is_err());
    assert_eq!(rig.read_buffer::<u32>(buffer.name()), pattern::words(4, 1));
    Ok(())
}

fn listing_tells_each_objects_story(rig: &Rig) -> Result<()> {
    let buffer = rig.interop.create_buffer_with::<u32>(10, BufferOptions::new().label("points"))?;
    let mut texture = rig.interop.adopt_texture::<Tex2d, Rgba8>(
        rig.new_image(Some(Target::Tex2d), Format::Rgba8, [4, 2], 2).name,
    )?;
    rig.interop.map(&rig.stream, &mut texture)?.get().read(Region::ALL)?;
    let _mapping = rig.interop.map(&rig.stream, &mut texture)?;
    let [first, second] = &rig.interop.registry()[..] else { panic!("two objects") };
    assert_eq!(
        first.to_string(),
        format!(
            "buffer {} \"points\": 40 bytes, {}, held by GL, hand-overs: 0",
            buffer.name(),
            rig.transport()
        )
    );
    assert_eq!(
        (second.target, second.format, second.size),
        (Some(Target::Tex2d), Some(Format::Rgba8), Some([4, 2].into()))
    );
    assert_eq!(
        (second.bytes, second.transport, second.state, second.hand_overs),
        (40, rig.transport(), ObjectState::Cuda, 2)
    );
    Ok(())
}

fn pending_gl_error_is_left_by_a_hand_over_and_logged_by_create(rig: &Rig) -> Result<()> {
    let mut all = (
        rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[0u32; 4]))?,
        rig.interop.create_texture(Tex2d, Rgba8, [4, 4])?,
        rig.interop.create_pixel_buffer(Rgba8, [4, 4])?,
    );
    rig.interop.map(&rig.stream, &mut all)?.unmap()?;
    let gl = rig.unchecked_gl();
    unsafe { gl.enable(0x1234) };
    all.2.read_from(&all.1)?;
    rig.interop.map(&rig.stream, &mut all)?.unmap()?;
    assert_eq!(unsafe { [gl.get_error(), gl.get_error()] }, [glow::INVALID_ENUM, glow::NO_ERROR]);
    unsafe { gl.enable(0x1234) };
    assert_works(rig, &mut filled(rig, 4, 0)?)?;
    assert_eq!(
        observe::take_warnings(),
        ["GL error 0x0500 was already pending, and has been cleared"]
    );
    Ok(())
}
