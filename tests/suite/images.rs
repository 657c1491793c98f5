//! Levels, copies, texture objects and video frames.

use gl_cuda::{
    AddressMode, Filter, Format, ImageOptions, Layout, ReadOnly, Region, Sampler, Target,
    WriteDiscard, bytemuck,
    format::{Nv12, P010, R8, R32Ui, Rgba8, Rgba32F, Srgb8Alpha8, VideoFormat},
    glow::{self, HasContext},
    target::{Tex2d, Tex2dArray},
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, gl_objects::Level, on, pattern};

pub const TESTS: &[Test] = &[
    on!(each, regions_and_layouts_copy_exactly_their_box),
    on!(each, copies_out_of_bounds_are_refused),
    on!(default, device_memory_of_another_type_is_refused),
    on!(each, gl_draws_over_a_part_of_what_cuda_wrote),
    on!(each, base_and_max_level_choose_what_cuda_sees),
    on!(each, incomplete_chain_has_its_base_level_alone),
    on!(each, unsized_formats_are_adopted_as_what_they_are),
    on!(each, texture_objects_filter_address_and_decode),
    on!(each, texture_objects_read_levels_and_gather),
    on!(each, bad_samplers_are_refused),
    on!(each, ever_new_samplers_stay_valid_and_bounded),
    on!(each, created_textures_clamp_and_are_complete),
    on!(each, resize_keeps_the_options),
    on!(each, user_owned_texture_outlives_its_handle),
    on!(each, video_frames_are_filled_from_a_pitched_pointer),
];

fn regions_and_layouts_copy_exactly_their_box(rig: &Rig) -> Result<()> {
    let mut texture = rig.interop.create_texture(Tex2dArray, R32Ui, [7, 5, 3])?;
    let source = pattern::words(100, 1);
    // 2x2x2 texels, from word 3 on, with 5 words to a row and 4 rows to a layer.
    let region = Region::ALL.at([4, 1, 1]).size([2, 2, 2]);
    let layout = Layout::pitch(20).offset(12).rows_per_layer(4);
    let picked = [4, 5, 9, 10, 24, 25, 29, 30];
    let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
    let mut image = mapping.get();
    image.copy_from(region, &rig.stream.clone_htod(&source)?, layout)?;
    assert_eq!(image.read(region)?, picked);
    image.write(Region::ALL.size([2, 2, 2]), &source, layout)?;
    assert_eq!(image.read(Region::ALL.at([5, 2, 2]))?, [30, 0, 0, 0, 0, 0]);

    let mut device = rig.stream.alloc_zeros::<u32>(100)?;
    let mut host = [0; 100];
    image.copy_to(region, &mut device, layout)?;
    image.read_into(region, &mut host, layout)?;
    let expected: Vec<_> =
        source.iter().map(|word| if picked.contains(word) { *word } else { 0 }).collect();
    assert_eq!((rig.stream.clone_dtoh(&device)?, &host[..]), (expected.clone(), &expected[..]));
    mapping.unmap()?;

    let level = Level {
        target: Some(Target::Tex2dArray),
        ..Level::flat(texture.name(), Format::R32Ui, [7, 5, 3])
    };
    let seen: Vec<u32> = bytemuck::pod_collect_to_vec(&rig.read_image(level));
    assert_eq!((seen[0], seen[35 + 7 + 4], seen[70 + 14 + 5]), (4, 4, 30));
    assert_eq!(seen.iter().filter(|&&word| word != 0).count(), 16);
    Ok(())
}

fn copies_out_of_bounds_are_refused(rig: &Rig) -> Result<()> {
    let mut texture = rig.interop.create_texture(Tex2d, R8, [8, 4])?;
    let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
    let mut image = mapping.get();
    assert_error!(image.read(Region::level(1)), NoSuchLevel, "0..1");
    assert_error!(image.surface(u32::MAX), NoSuchLevel);
    assert_error!(image.read(Region::ALL.at([1, 0]).size([8, 1])), OutOfBounds, "8x4");
    assert_error!(image.read(Region::ALL.at([u32::MAX, 0, 0])), OutOfBounds);
    assert_error!(image.read(Region::ALL.size([0, 1])), OutOfBounds, "empty");
    assert_error!(image.write(Region::ALL, &[0; 31], Layout::PACKED), OutOfBounds, "byte 32");
    assert_error!(image.write(Region::ALL, &[1; 64], Layout::PACKED), OutOfBounds, "pitch");
    assert_error!(image.write(Region::ALL, &[0; 99], Layout::pitch(7)), OutOfBounds, "8 bytes");
    assert_error!(
        image.write(Region::ALL, &[0; 99], Layout::pitch(usize::MAX)),
        OutOfBounds,
        "overflows"
    );
    assert_error!(
        image.copy_to(
            Region::ALL,
            &mut rig.stream.alloc_zeros::<u8>(32)?,
            Layout::PACKED.offset(1)
        ),
        OutOfBounds
    );
    assert_eq!(image.read(Region::ALL)?, [0; 32]);
    Ok(())
}

fn device_memory_of_another_type_is_refused(rig: &Rig) -> Result<()> {
    /// The formats that take memory of `T`, in both directions.
    fn takers<T: bytemuck::Pod>(rig: &Rig) -> Result<Vec<Format>> {
        let mut memory = rig.interop.create_buffer::<T>(64)?;
        let mut takers = Vec::new();
        for format in [Format::R8, Format::Rgba8, Format::R16F, Format::R32F, Format::R32Ui] {
            let mut texture = rig.interop.create_texture(Tex2d, format, [2, 2])?;
            let mut mapping = rig.interop.map(&rig.stream, (&mut texture, &mut memory))?;
            let (mut image, mut memory) = mapping.get();
            let written = image.copy_from(Region::ALL, &memory, Layout::PACKED);
            assert_eq!(written, image.copy_to(Region::ALL, &mut memory, Layout::PACKED));
            if written.is_ok() {
                takers.push(format);
            } else {
                let element = std::any::type_name::<T>();
                assert_error!(written, WrongElementType, element, format.texel_type());
            }
        }
        Ok(takers)
    }
    use Format::*;
    assert_eq!(takers::<f32>(rig)?, [R32F]);
    assert_eq!(takers::<u8>(rig)?, [R8, Rgba8, R16F, R32F, R32Ui]);
    assert_eq!(takers::<[u8; 4]>(rig)?, [Rgba8]);
    assert_eq!(takers::<[u8; 3]>(rig)?, []);
    assert_eq!(takers::<i32>(rig)?, [Rgba8, R32Ui]);
    assert_eq!(takers::<gl_cuda::half::f16>(rig)?, [R16F]);
    assert_eq!(takers::<gl_cuda::half::bf16>(rig)?, []);
    // A type that is not a number could be any texel of its size.
    assert_eq!(takers::<[[u8; 2]; 2]>(rig)?, [Rgba8, R32F, R32Ui]);
    Ok(())
}

/// GL compresses what it draws, tile by tile, and must not garble the rest of a tile.
fn gl_draws_over_a_part_of_what_cuda_wrote(rig: &Rig) -> Result<()> {
    let is_drawable = |&&format: &&Format| {
        crate::matrix::exists(None, format)
            && crate::matrix::carries(rig.transport(), Some(Target::Tex2d), format)
    };
    for &format in Format::ALL.iter().filter(is_drawable) {
        let mut texture = rig.interop.create_texture(Tex2d, format, [64, 64])?;
        let image = Level::flat(texture.name(), format, [64, 64]);
        let framebuffer = glow::NativeFramebuffer(rig.new_framebuffer(image));
        for frame in 0..3 {
            let mut texels = pattern::texels(format, 64 * 64, frame);
            let mut mapping = rig.interop.map(&rig.stream, WriteDiscard(&mut texture))?;
            mapping.get().write(Region::ALL, &texels, Layout::PACKED)?;
            mapping.unmap()?;
            rig.gl(|gl| unsafe {
                gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer));
                gl.enable(glow::SCISSOR_TEST);
                gl.scissor(0, 0, 1, 1);
                // Zero has the same bits in every type.
                gl.clear_buffer_u32_slice(glow::COLOR, 0, &[0; 4]);
                gl.clear_buffer_depth_stencil(glow::DEPTH_STENCIL, 0, 0.0, 0);
            });
            texels[..format.texel_bytes()].fill(0);
            pattern::assert_same(
                format,
                &rig.read_image(image),
                &texels,
                &format!("{format} in GL"),
            );
            let seen = rig.interop.map(&rig.stream, &mut texture)?.get().read(Region::ALL)?;
            pattern::assert_same(format, &seen, &texels, &format!("{format} in CUDA"));
        }
    }
    Ok(())
}

fn base_and_max_level_choose_what_cuda_sees(rig: &Rig) -> Result<()> {
    let mutable = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [37, 20], 6);
    let fixed = rig.new_fixed_texture(Target::Tex2d, Format::Rgba8, [37, 20], 5);
    for (image, count) in [(mutable, 6), (fixed, 5)] {
        let mut texture = rig.interop.adopt_texture::<Tex2d, Rgba8>(image.name)?;
        assert_eq!(texture.levels(), 0..count);
        let is_locked =
            image.name == fixed.name && texture.transport() == gl_cuda::Transport::Registered;
        for (base, max) in [(1, 1000), (2, 3), (0, 0)] {
            let texels = |level: u32, seed| {
                pattern::texels(
                    Format::Rgba8,
                    image.mip(level).size.texels(),
                    seed + u64::from(level),
                )
            };
            (0..count).for_each(|level| rig.write_image(image.mip(level), &texels(level, 0)));
            // NVIDIA's driver refuses these two on a texture that is registered itself.
            let kept = (!is_locked).then_some(texture);
            rig.set_parameter(image, glow::TEXTURE_BASE_LEVEL, base);
            rig.set_parameter(image, glow::TEXTURE_MAX_LEVEL, max);
            texture = kept.map_or_else(|| rig.interop.adopt_texture(image.name), Ok)?;
            let levels = base..count.min(max + 1);
            let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
            let view = mapping.get();
            assert_eq!((view.levels(), view.size()), (levels.clone(), image.mip(base).size));
            for level in levels.clone() {
                let before = rig.kernels.exchange(
                    &rig.stream,
                    &view,
                    Target::Tex2d,
                    level,
                    &texels(level, 100),
                )?;
                assert!(before == texels(level, 0), "level {level} of {levels:?}");
            }
            mapping.unmap()?;
            for level in 0..count {
                let seed = if levels.contains(&level) { 100 } else { 0 };
                assert!(
                    rig.read_image(image.mip(level)) == texels(level, seed),
                    "level {level} of {levels:?}"
                );
            }
        }
    }
    Ok(())
}

fn incomplete_chain_has_its_base_level_alone(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [16, 16], 2);
    rig.set_parameter(image, glow::TEXTURE_MAX_LEVEL, 1000);
    let mut texture = rig.interop.adopt_texture::<Tex2d, Rgba8>(image.name)?;
    assert_eq!(texture.levels(), 0..1);
    rig.interop.map(&rig.stream, &mut texture)?.get().write(
        Region::ALL,
        &[[9; 4]; 256],
        Layout::PACKED,
    )?;
    rig.with_texture(glow::TEXTURE_2D, image.name, |gl| unsafe {
        gl.generate_mipmap(glow::TEXTURE_2D)
    });
    assert_eq!(rig.interop.map(&rig.stream, &mut texture)?.get().read(Region::level(4))?, [[9; 4]]);
    Ok(())
}

fn unsized_formats_are_adopted_as_what_they_are(rig: &Rig) -> Result<()> {
    for (internal, format) in [
        (glow::RED, Format::R8),
        (glow::RG, Format::Rg8),
        (glow::RGB, Format::Rgb8),
        (glow::RGBA, Format::Rgba8),
    ] {
        let image = rig.new_image(Some(Target::Tex2d), format, [5, 3], 1);
        let texels = pattern::texels(format, 15, 1);
        rig.respecify(image, internal);
        rig.write_image(image, &texels);
        let mut texture = rig.interop.adopt_texture::<Target, Format>(image.name)?;
        assert_eq!(texture.format(), format);
        pattern::assert_same(
            format,
            &rig.interop.map(&rig.stream, &mut texture)?.get().read(Region::ALL)?,
            &texels,
            "unsized",
        );
    }
    Ok(())
}

#[track_caller]
fn assert_near(seen: f32, expected: f32) {
    assert!((seen - expected).abs() < 0.01, "{seen} is not {expected}");
}

fn texture_objects_filter_address_and_decode(rig: &Rig) -> Result<()> {
    let mut both = (
        rig.interop.create_texture(Tex2d, Rgba8, [4, 1])?,
        rig.interop.create_texture(Tex2d, Srgb8Alpha8, [1, 1])?,
    );
    rig.write_image(
        Level::flat(both.0.name(), Format::Rgba8, [4, 1]),
        [[0; 4], [51; 4], [102; 4], [255; 4]].as_flattened(),
    );
    rig.write_image(Level::flat(both.1.name(), Format::Srgb8Alpha8, [1, 1]), &[188; 4]);
    let mut mapping = rig.interop.map(&rig.stream, ReadOnly(&mut both))?;
    let (row, srgb) = mapping.get();
    let plain = Sampler::new();
    let unit = Sampler::new().normalized_coordinates();
    for (sampler, x, expected) in [
        (plain, 1.5, 0.2),
        (plain, 9.0, 1.0),
        (plain.filter(Filter::Linear), 2.0, 0.3),
        (plain.address(AddressMode::Border).border_color([0.6; 4]), -3.0, 0.6),
        (unit.address(AddressMode::Wrap), 1.375, 0.2),
        (unit.address(AddressMode::Mirror), 1.375, 0.4),
    ] {
        assert_near(
            rig.kernels.sample(&rig.stream, row.texture(sampler)?, [x, 0.5, -1.0])?[0],
            expected,
        );
    }
    assert_eq!(row.texture(plain)?.raw(), row.texture(plain)?.raw(), "it is cached");
    let decoded = rig.kernels.sample(&rig.stream, srgb.texture(plain)?, [0.5, 0.5, -1.0])?;
    assert_near(decoded[0], 0.503);
    assert_near(decoded[3], 0.737);
    Ok(())
}

fn texture_objects_read_levels_and_gather(rig: &Rig) -> Result<()> {
    let mut mips = rig.interop.create_texture_with(
        Tex2d,
        Rgba32F,
        [4, 4],
        ImageOptions::new().all_levels(),
    )?;
    let own = rig.new_image(Some(Target::Tex2d), Format::Rgba32F, [2, 2], 1);
    let mut gathered = [
        rig.interop.create_texture_with(Tex2d, Rgba32F, [2, 2], ImageOptions::new().gather())?,
        rig.interop.adopt_texture_for_gather(own.name)?,
    ];
    let mut mapping = rig.interop.map(&rig.stream, (&mut mips, &mut gathered))?;
    let (mut mips, gathered) = mapping.get();
    for level in 0..3 {
        mips.write(
            Region::level(level),
            &vec![[level as f32 + 1.0; 4]; 16 >> (2 * level)],
            Layout::PACKED,
        )?;
    }
    let sample = |texture, at| rig.kernels.sample(&rig.stream, texture, at);
    assert_eq!(
        sample(mips.texture(Sampler::new().mipmaps(Filter::Nearest))?, [0.5, 0.5, 2.0])?,
        [3.0; 4]
    );
    assert_eq!(sample(mips.texture(Sampler::new().level(1))?, [0.5, 0.5, -1.0])?, [2.0; 4]);
    for mut image in gathered {
        image.write(Region::ALL, &[1.0, 2.0, 3.0, 4.0].map(|red| [red; 4]), Layout::PACKED)?;
        assert_eq!(
            rig.kernels.sample(&rig.stream, image.texture(Sampler::new())?, [1.0, 1.0, -2.0])?,
            [3.0, 4.0, 2.0, 1.0]
        );
    }
    Ok(())
}

fn bad_samplers_are_refused(rig: &Rig) -> Result<()> {
    let mut texture = rig.interop.create_texture(Tex2d, R32Ui, [2, 2])?;
    let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
    assert_error!(
        mapping.get().texture(Sampler::new().filter(Filter::Linear)),
        InvalidSampler,
        "integers"
    );
    assert_error!(
        mapping.get().texture(Sampler::new().address(AddressMode::Wrap)),
        InvalidSampler,
        "normalized"
    );
    assert_error!(mapping.get().texture(Sampler::new().level(1)), NoSuchLevel);
    Ok(())
}

fn ever_new_samplers_stay_valid_and_bounded(rig: &Rig) -> Result<()> {
    let mut texture = rig.interop.create_texture(Tex2d, Rgba32F, [2, 2])?;
    let mut heap = Vec::with_capacity(600);
    for round in 0..600 {
        let sampler = Sampler::new().address(AddressMode::Border).border_color([round as f32; 4]);
        let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
        assert_eq!(
            rig.kernels.sample(&rig.stream, mapping.get().texture(sampler)?, [-5.0, 0.0, -1.0])?[0],
            round as f32
        );
        mapping.unmap()?;
        if round % 200 == 199 {
            heap.push(gl_cuda_tests::observe::Usage::now(rig)?.heap);
        }
    }
    assert!(heap[2] <= heap[1], "{heap:?}");
    Ok(())
}

fn created_textures_clamp_and_are_complete(rig: &Rig) -> Result<()> {
    use glow::*;
    for (format, levels, filters) in [
        (Format::Rgba8, 1, [LINEAR, LINEAR]),
        (Format::R32F, 3, [LINEAR_MIPMAP_LINEAR, LINEAR]),
        (Format::R32Ui, 3, [NEAREST_MIPMAP_NEAREST, NEAREST]),
    ] {
        let options = ImageOptions::new().levels(levels);
        let texture = rig.interop.create_texture_with(Tex2d, format, [4, 4], options)?;
        let seen = rig.with_texture(TEXTURE_2D, texture.name(), |gl| {
            [[TEXTURE_MIN_FILTER, TEXTURE_MAG_FILTER], [TEXTURE_WRAP_S, TEXTURE_WRAP_T]].map(
                |names| names.map(|it| unsafe { gl.get_tex_parameter_i32(TEXTURE_2D, it) } as u32),
            )
        });
        assert_eq!(seen, [filters, [CLAMP_TO_EDGE; 2]], "{format}");
    }
    Ok(())
}

fn resize_keeps_the_options(rig: &Rig) -> Result<()> {
    let mut texture = rig.interop.create_texture_with(
        Tex2d,
        Rgba8,
        [4, 4],
        ImageOptions::new().all_levels().label("sky"),
    )?;
    texture.resize([33, 9])?;
    assert_eq!((texture.levels(), texture.info().label.as_str()), (0..6, "sky"));
    assert_eq!(
        rig.interop.map(&rig.stream, &mut texture)?.get().read(Region::level(1))?,
        [[0; 4]; 64]
    );
    Ok(())
}

fn user_owned_texture_outlives_its_handle(rig: &Rig) -> Result<()> {
    let create =
        || rig.interop.create_texture_with(Tex2d, R8, [4, 4], ImageOptions::new().user_owned());
    let mut texture = create()?;
    rig.interop.map(&rig.stream, &mut texture)?.get().write(
        Region::ALL,
        &[5; 16],
        Layout::PACKED,
    )?;
    let image = Level::flat(texture.name(), Format::R8, [4, 4]);
    drop(texture);
    let mut next = create()?;
    assert_eq!(
        (rig.read_image(image), rig.label(glow::TEXTURE, image.name)),
        (vec![5; 16], String::new())
    );
    rig.delete(&[next.info().id]);
    assert_error!(rig.interop.map(&rig.stream, &mut next), NoSuchObject);
    Ok(())
}

fn video_frames_are_filled_from_a_pitched_pointer(rig: &Rig) -> Result<()> {
    fn check<V: VideoFormat>(rig: &Rig, format: V, sample: usize) -> Result<()> {
        let (pitch, rows, decoded) = (256, 48, pattern::bytes(256 * 72, 3));
        let device = rig.stream.clone_htod(&decoded)?;
        let mut frame = rig.interop.create_video_frame(format, [2, 2])?;
        frame.resize([67, 35])?;
        let mut mapping = rig.interop.map(&rig.stream, WriteDiscard(&mut frame))?;
        let mut view = mapping.get();
        let coded = |rows| Layout::pitch(pitch).rows_per_layer(rows);
        assert_error!(view.copy_from(&device, coded(34)), OutOfBounds, "35 rows");
        assert_error!(view.copy_from(&device, coded(60)), OutOfBounds, "chroma", "from byte 15360");
        assert_error!(
            view.copy_from(&device, Layout::pitch(67 * sample)),
            OutOfBounds,
            "chroma",
            "each of its rows"
        );
        let address = cudarc::driver::DevicePtr::device_ptr(&device, &rig.stream).0;
        unsafe { view.copy_from_raw(address, coded(rows)) }?;
        let mut packed = rig.stream.alloc_zeros::<u8>((67 * 35 + 68 * 18) * sample)?;
        view.copy_to(&mut packed, Layout::PACKED)?;
        mapping.unmap()?;
        let plane = |first: usize, count, bytes: usize| {
            decoded
                .chunks(pitch)
                .skip(first)
                .take(count)
                .flat_map(|row| &row[..bytes])
                .copied()
                .collect::<Vec<_>>()
        };
        assert!(
            rig.read_image(Level::flat(frame.luma().name(), frame.luma().format(), [67, 35]))
                == plane(0, 35, 67 * sample)
        );
        assert!(
            rig.read_image(Level::flat(frame.chroma().name(), frame.chroma().format(), [34, 18]))
                == plane(rows, 18, 68 * sample)
        );
        assert!(
            rig.stream.clone_dtoh(&packed)?
                == [plane(0, 35, 67 * sample), plane(rows, 18, 68 * sample)].concat()
        );
        Ok(())
    }
    check(rig, Nv12, 1)?;
    check(rig, P010, 2)
}
