//! Objects as existing programs make them, which CUDA reaches through a twin, or locked.

use crate::matrix::carry;
use gl_cuda::{
    AdoptOptions, Filter, Format, GlImage, Layout, ObjectId, ReadOnly, Region, Sampler, Target,
    Transport, WriteDiscard, bytemuck,
    format::{Depth32F, Rgba8, Stencil8},
    glow::*,
    headless::Profile,
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Setup, Test, assert_error, gl_objects::Level, on, pattern, simulator, skip,
};

pub const TESTS: &[Test] = &[
    on!(each, texture_parameters_change_no_texel_and_are_kept),
    on!(each, every_srgb_byte_arrives_as_it_is),
    on!(each, generated_srgb_mipmaps_arrive_as_gl_has_them),
    on!(each, unsized_textures_carry_a_pattern_whatever_was_uploaded),
    on!(each, legacy_formats_are_adopted_as_red_and_green),
    on!(each, depths_travel_and_the_stencil_stays),
    on!(each, untouched_24_bit_depths_come_back_exactly),
    on!(each, many_textures_of_many_sizes_travel_in_one_batch),
    on!(each, contents_travel_only_as_the_access_needs),
    on!(each, only_the_chosen_levels_travel),
    on!(each, locked_texture_is_respecified_through_its_handle),
    on!(each, twins_are_sampled_as_their_objects_would_be),
    on!([Shared, Registered], bindless_texture_gets_a_twin),
    on!(each, range_of_a_persistent_buffer_leaves_the_rest_alone),
];

type AnyTexture = gl_cuda::Texture<Target, Format>;

fn flat(rig: &Rig, format: Format, size: [u32; 2]) -> Level {
    rig.new_image(Some(Target::Tex2d), format, size, 1)
}

fn adopt(rig: &Rig, image: Level) -> gl_cuda::Result<AnyTexture> {
    rig.interop.adopt_texture(image.name)
}

fn texture_parameters_change_no_texel_and_are_kept(rig: &Rig) -> Result<()> {
    let changes = [
        (TEXTURE_MAX_LEVEL, 1000),
        (TEXTURE_MIN_FILTER, LINEAR),
        (TEXTURE_SWIZZLE_R, ONE),
        (TEXTURE_SWIZZLE_A, GREEN),
        (TEXTURE_COMPARE_MODE, COMPARE_REF_TO_TEXTURE),
        (DEPTH_STENCIL_TEXTURE_MODE, STENCIL_INDEX),
        (TEXTURE_MIN_LOD, 5),
    ];
    use Format::*;
    for format in [Rgba8, Rg16Ui, Srgb8Alpha8, Rgb8, Rgb32I, Depth16, Depth24Stencil8, Stencil8] {
        let image = flat(rig, format, [13, 7]);
        let mut texture = adopt(rig, image)?;
        let parameters = || {
            let names = changes.iter().map(|it| it.0).chain([TEXTURE_MAG_FILTER]);
            rig.with_texture(TEXTURE_2D, image.name, |gl| -> Vec<_> {
                names.map(|name| unsafe { gl.get_tex_parameter_i32(TEXTURE_2D, name) }).collect()
            })
        };
        for (name, value) in changes {
            rig.set_parameter(image, name, value);
            let before = parameters();
            carry(rig, &mut texture, image, 1)?;
            assert_eq!(parameters(), before, "{format}");
        }
    }
    Ok(())
}

/// A shader can only decode sRGB, and encode it again.
fn every_srgb_byte_arrives_as_it_is(rig: &Rig) -> Result<()> {
    let image = flat(rig, Format::Srgb8Alpha8, [256, 1]);
    let texels: Vec<u8> = (0..=255).flat_map(|byte| [byte; 4]).collect();
    rig.write_image(image, &texels);
    let mut texture = adopt(rig, image)?;
    assert_eq!(rig.interop.map(&rig.stream, &mut texture)?.get().read(Region::ALL)?, texels);
    assert_eq!(rig.read_image(image), texels);
    Ok(())
}

/// NVIDIA's filter can change the darkest colours, so GL's own result is the measure.
fn generated_srgb_mipmaps_arrive_as_gl_has_them(rig: &Rig) -> Result<()> {
    let mut changed_by_gl = Vec::new();
    for byte in 0..64 {
        let image = rig.new_image(Some(Target::Tex2d), Format::Srgb8Alpha8, [13, 7], 2);
        let mut texture = adopt(rig, image)?;
        rig.interop.map(&rig.stream, &mut texture)?.unmap()?;
        rig.write_image(image, &[byte; 13 * 7 * 4]);
        rig.with_texture(TEXTURE_2D, image.name, |gl| unsafe { gl.generate_mipmap(TEXTURE_2D) });
        let generated = rig.read_image(image.mip(1));
        if generated.iter().any(|&channel| channel != byte) {
            changed_by_gl.push(byte);
        }
        let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
        assert_eq!(mapping.get().read(Region::level(1))?, generated);
    }
    println!("glGenerateMipmap has changed the colours {changed_by_gl:?}");
    Ok(())
}

fn unsized_textures_carry_a_pattern_whatever_was_uploaded(rig: &Rig) -> Result<()> {
    for (internal, upload) in [
        (RGBA, (RGBA, UNSIGNED_BYTE)),
        (RGBA, (BGRA, UNSIGNED_BYTE)),
        (RGBA, (BGRA, UNSIGNED_INT_8_8_8_8_REV)),
        (RGBA, (RGBA, FLOAT)),
        (RGB, (RGB, UNSIGNED_BYTE)),
        (RGB, (BGR, UNSIGNED_BYTE)),
        (RG, (RG, UNSIGNED_BYTE)),
        (RED, (RED, UNSIGNED_BYTE)),
        (SRGB, (RGB, UNSIGNED_BYTE)),
        (SRGB_ALPHA, (RGBA, UNSIGNED_BYTE)),
        (DEPTH_COMPONENT, (DEPTH_COMPONENT, FLOAT)),
        (DEPTH_STENCIL, (DEPTH_STENCIL, UNSIGNED_INT_24_8)),
    ] {
        let image = flat(rig, Format::Rgba8, [21, 9]);
        rig.respecify_as(image, internal, upload);
        let mut texture = adopt(rig, image)?;
        let image = Level { format: texture.format(), ..image };
        carry(rig, &mut texture, image, 1)?;
    }
    Ok(())
}

fn legacy_formats_are_adopted_as_red_and_green(rig: &Rig) -> Result<()> {
    use Format::*;
    const ALPHA_INTEGER: u32 = 0x8D97;
    const LUMINANCE_ALPHA_INTEGER: u32 = 0x8D9D;
    // In each row: the ALPHA, LUMINANCE, INTENSITY and LUMINANCE_ALPHA formats of one kind.
    let families = [
        ([ALPHA, LUMINANCE, 0x8049, LUMINANCE_ALPHA], R8, Rg8),
        ([0x803C, 0x8040, 0x804B, 0x8045], R8, Rg8),
        ([0x803E, 0x8042, 0x804D, 0x8048], R16, Rg16),
        ([0x881C, 0x881E, 0x881D, 0x881F], R16F, Rg16F),
        ([0x8816, 0x8818, 0x8817, 0x8819], R32F, Rg32F),
        ([0x8D7E, 0x8D80, 0x8D7F, 0x8D81], R8Ui, Rg8Ui),
        ([0x8D78, 0x8D7A, 0x8D79, 0x8D7B], R16Ui, Rg16Ui),
        ([0x8D72, 0x8D74, 0x8D73, 0x8D75], R32Ui, Rg32Ui),
        ([0x8D90, 0x8D92, 0x8D91, 0x8D93], R8I, Rg8I),
        ([0x8D8A, 0x8D8C, 0x8D8B, 0x8D8D], R16I, Rg16I),
        ([0x8D84, 0x8D86, 0x8D85, 0x8D87], R32I, Rg32I),
    ];
    rig.run_other(Setup { profile: Profile::Compatibility, ..rig.setup }, |rig| {
        for (internals, one, two) in families {
            let (red, ty) = one.gl_format_and_type();
            let layouts = match red {
                RED => [ALPHA, RED, RED, LUMINANCE_ALPHA],
                _ => [ALPHA_INTEGER, RED_INTEGER, RED_INTEGER, LUMINANCE_ALPHA_INTEGER],
            };
            let kinds = internals.into_iter().zip(layouts).zip([one, one, one, two]);
            for ((internal, layout), format) in kinds {
                let image = flat(rig, format, [7, 5]);
                rig.respecify_as(image, internal, (layout, ty));
                let mut texture = adopt(rig, image)?;
                assert_eq!(texture.format(), format, "{internal:#x}");
                for frame in 0..4 {
                    let [old, new] = [0, 9].map(|seed| pattern::texels(format, 35, frame + seed));
                    rig.write_image_as(image, (layout, ty), &old);
                    let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
                    let view = mapping.get();
                    let seen = rig.kernels.exchange(&rig.stream, &view, Target::Tex2d, 0, &new)?;
                    mapping.unmap()?;
                    assert_eq!(seen, old, "{internal:#x} in CUDA");
                    let seen = rig.read_image_as(image, (layout, ty), format.texel_bytes());
                    assert_eq!(seen, new, "{internal:#x} in GL");
                }
            }
        }
        Ok(())
    })
}

const PACKED_DEPTH: (u32, u32) = (DEPTH_STENCIL, UNSIGNED_INT_24_8);

fn stencil_of(rig: &Rig, image: Level) -> Vec<u8> {
    rig.read_image_as(image, PACKED_DEPTH, 4).into_iter().step_by(4).collect()
}

/// Through a handle and through a pixel buffer, to a texture and to a renderbuffer.
fn depths_travel_and_the_stencil_stays(rig: &Rig) -> Result<()> {
    let size = [19, 6];
    let formats = [Format::Depth24Stencil8, Format::Depth32FStencil8];
    for (format, target) in formats.into_iter().flat_map(|it| [(it, None), (it, Some(Tex2d))]) {
        let image = rig.new_image(target.map(Into::into), format, size, 1);
        let framebuffer = GlImage::Framebuffer(Some(rig.new_framebuffer(image)));
        let mut depths = rig.interop.create_pixel_buffer(Depth32F, size)?;
        let mut stencils = rig.interop.create_pixel_buffer(Stencil8, size)?;
        let mut texture = target.map(|_| adopt(rig, image)).transpose()?;
        let renderbuffer = || rig.interop.adopt_renderbuffer::<Format>(image.name);
        let mut renderbuffer = target.is_none().then(renderbuffer).transpose()?;
        for frame in 0..4 {
            rig.write_image_as(image, PACKED_DEPTH, &pattern::bytes(19 * 6 * 4, frame));
            let stencil = stencil_of(rig, image);
            let old = rig.read_image(image);
            let [first, second] = [1, 2].map(|it| pattern::texels(format, 19 * 6, frame * 3 + it));
            let exchange = |view: gl_cuda::ImageView<Format>| {
                rig.kernels.exchange(&rig.stream, &view, Target::Tex2d, 0, &first)
            };
            let seen = match (&mut texture, &mut renderbuffer) {
                (Some(texture), _) => exchange(rig.interop.map(&rig.stream, texture)?.get())?,
                (_, Some(other)) => exchange(rig.interop.map(&rig.stream, other)?.get())?,
                _ => unreachable!(),
            };
            pattern::assert_same(format, &seen, &old, "in CUDA");
            pattern::assert_same(format, &rig.read_image(image), &first, "through the handle");
            assert_eq!(stencil_of(rig, image), stencil);

            rig.interop.map(&rig.stream, &mut depths)?.get().cast::<u8>()?.write(&second)?;
            depths.write_to(framebuffer)?;
            pattern::assert_same(format, &rig.read_image(image), &second, "through the buffer");
            stencils.read_from(framebuffer)?;
            assert_eq!(rig.read_buffer::<u8>(stencils.name()), stencil);
        }
    }
    Ok(())
}

/// Each trip converts them to floats and back, and a depth that drifted would fail `GL_EQUAL`.
fn untouched_24_bit_depths_come_back_exactly(rig: &Rig) -> Result<()> {
    // Mesa's software renderer rounds the depths that it draws or blits, as a GPU does not.
    simulator::require_gpu()?;
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&pattern::bytes(4 << 16, 1));
    words[..6].copy_from_slice(&[0, 0x100, 0x7fff_ff00, 0x8000_0000, 0xffff_fe00, 0xffff_ff00]);
    for (format, layout) in [
        (Format::Depth24Stencil8, PACKED_DEPTH),
        (Format::Depth24, (DEPTH_COMPONENT, UNSIGNED_INT)),
    ] {
        let image = flat(rig, format, [256, 256]);
        let read = || bytemuck::pod_collect_to_vec::<u8, u32>(&rig.read_image_as(image, layout, 4));
        rig.write_image_as(image, layout, bytemuck::cast_slice(&words));
        let before = read();
        let mut texture = adopt(rig, image)?;
        for _ in 0..4 {
            rig.interop.map(&rig.stream, &mut texture)?.unmap()?;
        }
        let changed: Vec<_> = before.into_iter().zip(read()).filter(|it| it.0 != it.1).collect();
        assert!(changed.is_empty(), "{format}: {} changed: {:x?}", changed.len(), changed[0]);
    }
    Ok(())
}

/// Small textures share a dispatch, and each must still be copied whole.
fn many_textures_of_many_sizes_travel_in_one_batch(rig: &Rig) -> Result<()> {
    use Format::*;
    let mut random = fastrand::Rng::with_seed(12);
    let images: Vec<_> = (0..40)
        .map(|index| {
            let format = [Rgba8, Rgba8, R32F, Rgba8, Rg8Ui, Srgb8Alpha8, Depth16][index / 3 % 7];
            let side = if index == 4 { 600..700 } else { 1..80 };
            let image = flat(rig, format, [random.u32(side.clone()), random.u32(side)]);
            if random.u32(..5) != 0 {
                rig.set_parameter(image, TEXTURE_MIN_FILTER, NEAREST);
            }
            image
        })
        .collect();
    let mut textures =
        images.iter().map(|&image| adopt(rig, image)).collect::<gl_cuda::Result<Vec<_>>>()?;
    let texels = |image: &Level, seed| {
        pattern::texels(image.format, image.size.texels(), seed + u64::from(image.name.get()))
    };
    for frame in [0, 1000, 2000, 3000] {
        rig.gl(|_| images.iter().for_each(|image| rig.write_image(*image, &texels(image, frame))));
        let mut mapping = rig.interop.map(&rig.stream, &mut textures)?;
        for (mut view, image) in mapping.get().zip(&images) {
            assert!(view.read(Region::ALL)? == texels(image, frame), "{image:?}");
            view.write(Region::ALL, &texels(image, frame + 500), Layout::PACKED)?;
        }
        mapping.unmap()?;
        for image in &images {
            assert!(rig.read_image(*image) == texels(image, frame + 500), "{image:?}");
        }
    }
    Ok(())
}

fn contents_travel_only_as_the_access_needs(rig: &Rig) -> Result<()> {
    let image = flat(rig, Format::Rgba8, [2, 1]);
    let mut texture = rig.interop.adopt_texture::<Tex2d, Rgba8>(image.name)?;
    rig.write_image(image, &[1; 8]);
    let mut mapping = rig.interop.map(&rig.stream, ReadOnly(&mut texture))?;
    assert_eq!(mapping.get().read(Region::ALL)?, [[1; 4]; 2]);
    // A program must not do this, but it shows that nothing is copied back over it.
    rig.write_image(image, &[2; 8]);
    mapping.unmap()?;
    assert_eq!(rig.read_image(image), [2; 8]);

    let mut mapping = rig.interop.map(&rig.stream, WriteDiscard(&mut texture))?;
    assert_ne!(mapping.get().read(Region::ALL)?, [[2; 4]; 2]);
    mapping.get().write(Region::ALL, &[[3; 4]; 2], Layout::PACKED)?;
    mapping.unmap()?;
    assert_eq!(rig.read_image(image), [3; 8]);
    Ok(())
}

fn only_the_chosen_levels_travel(rig: &Rig) -> Result<()> {
    let shapes = [
        (Target::Tex2d, [16, 8, 1]),
        (Target::Tex2dArray, [16, 8, 3]),
        (Target::Cube, [16, 16, 6]),
    ];
    for ((target, size), range) in shapes.into_iter().flat_map(|it| [(it, 0..1), (it, 1..3)]) {
        let mutable = rig.new_image(Some(target), Format::Rgba8, size, 5);
        let srgb = rig.new_image(Some(target), Format::Srgb8Alpha8, size, 5);
        for image in [mutable, srgb, rig.new_fixed_texture(target, Format::Rgba8, size, 5)] {
            let texels = |level, seed| pattern::bytes(image.mip(level).size.texels() * 4, seed);
            (0..5).for_each(|level| rig.write_image(image.mip(level), &texels(level, 1)));
            let with = |levels| {
                let options = AdoptOptions::new().levels(levels);
                rig.interop.adopt_texture_with::<Target, Format>(image.name, options)
            };
            assert_error!(with(3..6), NoSuchLevel, "level 5");
            assert_error!(with(2..2), OutOfBounds, "empty");
            let mut texture = with(range.clone())?;
            assert_eq!(texture.size(), image.mip(range.start).size);
            let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
            assert_eq!(mapping.get().levels(), range);
            assert_error!(mapping.get().surface(3), NoSuchLevel);
            for level in range.clone() {
                let new = texels(level, 2);
                let seen =
                    rig.kernels.exchange(&rig.stream, &mapping.get(), target, level, &new)?;
                assert_eq!(seen, texels(level, 1), "{image:?}");
            }
            mapping.unmap()?;
            for level in 0..5 {
                let expected = texels(level, if range.contains(&level) { 2 } else { 1 });
                assert_eq!(rig.read_image(image.mip(level)), expected, "{image:?}, {level}");
            }
        }
    }
    Ok(())
}

fn locked_texture_is_respecified_through_its_handle(rig: &Rig) -> Result<()> {
    let mut image = flat(rig, Format::Rgba8, [8, 8]);
    let options = AdoptOptions::new().locked();
    let mut texture = rig.interop.adopt_texture_with::<Tex2d, Format>(image.name, options)?;
    let is_staged = rig.transport() == Transport::Staged;
    assert_eq!(texture.transport() == Transport::Registered, !is_staged);
    for size in [[8, 8], [33, 5], [300, 200], [1, 1]] {
        image.size = size.into();
        texture.respecify(|| rig.respecify(image, RGBA8))?;
        assert_eq!(texture.size(), image.size);
        carry(rig, &mut texture, image, 1)?;
    }
    assert_error!(texture.respecify(|| rig.respecify(image, RGB9_E5)), Unsupported);
    // It is not locked until it fits again.
    rig.respecify(image, RGBA8);
    carry(rig, &mut texture, image, 1)?;

    if !is_staged && !simulator::is_loaded() {
        for side in [1, 9] {
            let code = rig.with_texture(TEXTURE_2D, image.name, |gl| unsafe {
                let none = PixelUnpackData::Slice(None);
                let internal = RGBA8 as i32;
                gl.tex_image_2d(TEXTURE_2D, 0, internal, side, side, 0, RGBA, UNSIGNED_BYTE, none);
                gl.get_error()
            });
            // The driver may take the same size again, but must then keep the memory.
            assert!(side == 1 || code == INVALID_OPERATION, "it is refused outside respecify");
            carry(rig, &mut texture, image, 1)?;
        }
    }
    drop(texture);
    rig.respecify(image, RGBA8);

    let mut created = rig.interop.create_texture(Tex2d, Rgba8, [1, 1])?;
    assert_error!(created.respecify(|| unreachable!()), Unsupported, "resize");
    Ok(())
}

/// A twin has another GL format than its object, and CUDA must not go by that.
fn twins_are_sampled_as_their_objects_would_be(rig: &Rig) -> Result<()> {
    let cases: [(Format, &[u8], f32); 4] = [
        (Format::Rgba8, &[0, 0, 0, 0, 255, 0, 0, 0], 0.5),
        (Format::Srgb8Alpha8, &[188, 0, 0, 0, 188, 0, 0, 0], 0.503),
        (Format::Rgba8Snorm, &[129, 0, 0, 0, 0, 0, 0, 0], -0.5),
        (Format::Depth24, bytemuck::cast_slice(&[0.25f32, 0.5]), 0.375),
    ];
    // The simulator samples only these.
    let can_sample = |format| matches!(format, Format::Rgba8 | Format::Depth24);
    let cases = cases.into_iter().filter(|case| can_sample(case.0) || !simulator::is_loaded());
    for (format, texels, expected) in cases {
        let image = flat(rig, format, [2, 1]);
        rig.write_image(image, texels);
        let options = AdoptOptions::new().gather();
        let mut texture = rig.interop.adopt_texture_with::<Tex2d, Format>(image.name, options)?;
        let mut mapping = rig.interop.map(&rig.stream, ReadOnly(&mut texture))?;
        let view = mapping.get();
        let between = view.texture(Sampler::new().filter(Filter::Linear))?;
        let seen = rig.kernels.sample(&rig.stream, between, [1.0, 0.5, -1.0])?[0];
        assert!((seen - expected).abs() < 0.01, "{format}: {seen}");
    }
    Ok(())
}

/// CUDA refuses to register it, and GL to change its parameters.
fn bindless_texture_gets_a_twin(rig: &Rig) -> Result<()> {
    if !rig.gl(|gl| gl.supported_extensions().contains("GL_ARB_bindless_texture")) {
        return skip("this GL has no bindless textures");
    }
    for format in [Format::Rgba8, Format::Srgb8Alpha8] {
        let image = rig.new_fixed_texture(Target::Tex2d, format, [8, 8], 1);
        rig.set_parameter(image, TEXTURE_SWIZZLE_R, BLUE);
        unsafe {
            let get_handle: unsafe extern "system" fn(u32) -> u64 =
                rig.function(c"glGetTextureHandleARB");
            assert_ne!(get_handle(image.name.get()), 0);
        }
        carry(rig, &mut adopt(rig, image)?, image, 1)?;
        rig.delete(&[ObjectId::Texture(image.name)]);
    }
    Ok(())
}

/// A shader copies whole steps of 16 bytes, and the driver the rest.
fn range_of_a_persistent_buffer_leaves_the_rest_alone(rig: &Rig) -> Result<()> {
    const BYTES: usize = 5000;
    let flags = MAP_READ_BIT | MAP_WRITE_BIT | MAP_PERSISTENT_BIT | MAP_COHERENT_BIT;
    let name = rig.gl(|gl| unsafe { gl.create_buffer() }).unwrap().0;
    let mapped = rig.with_buffer(name, |gl| unsafe {
        gl.buffer_storage(ARRAY_BUFFER, BYTES as i32, None, flags);
        gl.map_buffer_range(ARRAY_BUFFER, 0, BYTES as i32, flags)
    });
    for range in [0..BYTES, 32..4096, 16..45, 3..4001, 48..53] {
        let mut buffer = rig.interop.adopt_buffer_range::<u8>(name, range.clone())?;
        for frame in 0..4 {
            let mut expected = pattern::bytes(BYTES, frame);
            unsafe { mapped.copy_from(expected.as_ptr(), BYTES) };
            let mut mapping = rig.interop.map(&rig.stream, &mut buffer)?;
            assert!(mapping.get().read()? == expected[range.clone()], "{range:?}");
            expected[range.clone()].reverse();
            mapping.get().write(&expected[range.clone()])?;
            mapping.unmap()?;
            rig.finish()?;
            assert!(unsafe { std::slice::from_raw_parts(mapped, BYTES) } == expected, "{range:?}");
        }
    }
    Ok(())
}
