//! `PixelBuffer` must give the bytes of the driver's pack and unpack, by whichever way.

use gl_cuda::{
    Format, GlImage, ObjectId, Target, bytemuck,
    format::{Depth32F, R32Ui, Rgba8, Rgba32F},
    glow::{self, HasContext},
    target::Tex2d,
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, gl_objects::Level, on, pattern};

pub const TESTS: &[Test] = &[
    on!([Shared, Registered], every_format_moves_the_drivers_bytes),
    on!(each, filter_swizzle_and_levels_change_no_byte),
    on!(each, kernel_works_between_read_and_write),
    on!(each, framebuffers_and_renderbuffers_are_read_and_written),
    on!(each, depth_and_multisampled_sources_are_read),
    on!(each, formats_of_one_family_are_converted),
    on!(each, wrong_images_are_refused),
    on!(default, program_that_is_flagged_for_deletion_stays_current),
];

/// Reads `image`, and then writes other texels to it.
pub fn assert_moves(rig: &Rig, image: Level, through: GlImage) -> Result<()> {
    let (format, what) = (image.format, format!("{image:?} through {through:?}"));
    let mut pixels = rig.interop.create_pixel_buffer(format, image.size)?;
    let [first, second] = [1, 2].map(|seed| pattern::texels(format, image.size.texels(), seed));
    rig.write_image(image, &first);
    pixels.read_from(through)?;
    // A sampler and the driver's pack may round a 24-bit depth differently.
    let may_differ = matches!(format, Format::Depth24 | Format::Depth24Stencil8);
    let is_the_drivers = rig.read_buffer::<u8>(pixels.name()) == rig.read_image(image);
    assert!(is_the_drivers || may_differ, "reading {what}");
    pattern::assert_same(format, &rig.read_buffer(pixels.name()), &first, &what);
    rig.write_buffer(pixels.name(), &second);
    pixels.write_to(through)?;
    pattern::assert_same(format, &rig.read_image(image), &second, &format!("writing {what}"));
    Ok(())
}

fn every_format_moves_the_drivers_bytes(rig: &Rig) -> Result<()> {
    // Rows of whole words go by shader, and the others by the driver.
    for (&format, size) in
        Format::ALL.iter().flat_map(|format| [(format, [132, 41]), (format, [33, 7])])
    {
        let own = rig.new_image(Some(Target::Tex2d), format, size, 1);
        assert_moves(rig, own, GlImage::Texture(own.name))?;
        if crate::matrix::carries(rig.transport(), own.target, format) {
            let created = rig.interop.create_texture(Tex2d, format, size)?;
            assert_moves(rig, Level { name: created.name(), ..own }, (&created).into())?;
        }
    }
    Ok(())
}

fn filter_swizzle_and_levels_change_no_byte(rig: &Rig) -> Result<()> {
    use glow::*;
    for format in [Format::Rgba8, Format::Srgb8Alpha8, Format::R32Ui, Format::Rgba32F] {
        let mutable = rig.new_image(Some(Target::Tex2d), format, [40, 24], 3);
        let fixed = rig.new_fixed_texture(Target::Tex2d, format, [40, 24], 3);
        let changes = [
            (TEXTURE_MAX_LEVEL, 1000),
            (TEXTURE_SWIZZLE_R, BLUE),
            (TEXTURE_MIN_FILTER, LINEAR),
            (TEXTURE_BASE_LEVEL, 1),
            (TEXTURE_MAX_LEVEL, 1),
        ];
        for (image, (name, value)) in
            [mutable, fixed].into_iter().flat_map(|image| changes.map(|change| (image, change)))
        {
            rig.set_parameter(image, name, value);
            let filters = || {
                rig.with_texture(TEXTURE_2D, image.name, |gl| {
                    [TEXTURE_MIN_FILTER, TEXTURE_MAG_FILTER]
                        .map(|it| unsafe { gl.get_tex_parameter_i32(TEXTURE_2D, it) })
                })
            };
            let before = filters();
            (0..3).try_for_each(|level| {
                assert_moves(rig, image.mip(level), GlImage::TextureLevel(image.name, level))
            })?;
            assert_eq!(filters(), before);
        }
    }
    Ok(())
}

fn kernel_works_between_read_and_write(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::R32Ui, [67, 35], 1);
    let adopted = rig.interop.adopt_pixel_buffer(rig.new_buffer(&[0u32; 3000]), R32Ui, [67, 35])?;
    let mut created = rig.interop.create_pixel_buffer(R32Ui, [1, 1])?;
    created.resize([67, 35])?;
    for mut pixels in [adopted, created] {
        rig.write_image(image, bytemuck::cast_slice(&pattern::words(67 * 35, 4)));
        pixels.read_from(GlImage::Texture(image.name))?;
        let mut mapping = rig.interop.map(&rig.stream, &mut pixels)?;
        assert_eq!((mapping.get().size(), mapping.get().len()), (image.size, 67 * 35));
        rig.kernels.add(&rig.stream, &mut mapping.get(), 5)?;
        mapping.unmap()?;
        pixels.write_to(GlImage::Texture(image.name))?;
        assert!(
            rig.read_image(image) == bytemuck::cast_slice::<_, u8>(&pattern::words(67 * 35, 9))
        );
    }
    Ok(())
}

fn framebuffers_and_renderbuffers_are_read_and_written(rig: &Rig) -> Result<()> {
    for format in [Format::Rgba8, Format::Srgb8Alpha8, Format::Rg16Ui, Format::Depth32F] {
        for target in [None, Some(Target::Tex2d), Some(Target::Rectangle)] {
            let image = rig.new_image(target, format, [20, 9], 1);
            assert_moves(rig, image, GlImage::Framebuffer(Some(rig.new_framebuffer(image))))?;
            assert_moves(
                rig,
                image,
                target.map_or(GlImage::Renderbuffer(image.name), |_| GlImage::Texture(image.name)),
            )?;
        }
    }
    let array = rig.new_image(Some(Target::Tex2dArray), Format::R32Ui, [2, 1, 3], 1);
    let mut pixels = rig.interop.create_pixel_buffer(R32Ui, [2, 1])?;
    rig.write_image(array, bytemuck::cast_slice(&pattern::words(6, 0)));
    let framebuffer = rig.gl(|gl| unsafe {
        let framebuffer = gl.create_framebuffer().unwrap();
        gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer));
        gl.framebuffer_texture_layer(
            glow::FRAMEBUFFER,
            glow::COLOR_ATTACHMENT0,
            Some(glow::NativeTexture(array.name)),
            0,
            2,
        );
        framebuffer.0
    });
    pixels.read_from(GlImage::Framebuffer(Some(framebuffer)))?;
    assert_eq!(rig.read_buffer::<u32>(pixels.name()), [4, 5]);
    Ok(())
}

fn depth_and_multisampled_sources_are_read(rig: &Rig) -> Result<()> {
    use glow::*;
    for samples in [0, 4] {
        let (framebuffer, colour) = rig.gl(|gl| unsafe {
            let framebuffer = gl.create_framebuffer().unwrap();
            let colour = gl.create_texture().unwrap();
            let depth = gl.create_renderbuffer().unwrap();
            let target = if samples == 0 { TEXTURE_2D } else { TEXTURE_2D_MULTISAMPLE };
            gl.bind_texture(target, Some(colour));
            match samples {
                0 => gl.tex_storage_2d(target, 1, RGBA8, 9, 5),
                _ => gl.tex_image_2d_multisample(target, samples, RGBA8 as i32, 9, 5, true),
            }
            gl.bind_renderbuffer(RENDERBUFFER, Some(depth));
            gl.renderbuffer_storage_multisample(RENDERBUFFER, samples, DEPTH24_STENCIL8, 9, 5);
            gl.bind_framebuffer(FRAMEBUFFER, Some(framebuffer));
            gl.framebuffer_texture_2d(FRAMEBUFFER, COLOR_ATTACHMENT0, target, Some(colour), 0);
            gl.framebuffer_renderbuffer(
                FRAMEBUFFER,
                DEPTH_STENCIL_ATTACHMENT,
                RENDERBUFFER,
                Some(depth),
            );
            gl.clear_buffer_f32_slice(COLOR, 0, &[1.0, 0.2, 0.0, 1.0]);
            gl.clear_buffer_depth_stencil(DEPTH_STENCIL, 0, 0.25, 0);
            (GlImage::Framebuffer(Some(framebuffer.0)), GlImage::Texture(colour.0))
        });
        let mut depths = rig.interop.create_pixel_buffer(Depth32F, [9, 5])?;
        depths.read_from(framebuffer)?;
        assert!(
            rig.interop
                .map(&rig.stream, &mut depths)?
                .get()
                .read()?
                .iter()
                .all(|depth| (depth - 0.25).abs() < 1e-6)
        );
        for source in [framebuffer, colour] {
            let mut colours = rig.interop.create_pixel_buffer(Rgba8, [9, 5])?;
            colours.read_from(source)?;
            assert_eq!(
                rig.interop.map(&rig.stream, &mut colours)?.get().read()?,
                [[255, 51, 0, 255]; 45]
            );
            if samples != 0 {
                assert_error!(colours.write_to(source), Unsupported, "multisampled");
            }
        }
    }
    Ok(())
}

fn formats_of_one_family_are_converted(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [1, 1], 1);
    let mut floats = rig.interop.create_pixel_buffer(Rgba32F, [1, 1])?;
    rig.write_image(image, &[0, 255, 0, 255]);
    floats.read_from(GlImage::Texture(image.name))?;
    assert_eq!(rig.read_buffer::<f32>(floats.name()), [0.0, 1.0, 0.0, 1.0]);
    rig.write_buffer(floats.name(), &[1f32, 0.2, 0.0, 0.0]);
    floats.write_to(GlImage::Texture(image.name))?;
    assert_eq!(rig.read_image(image), [255, 51, 0, 0]);
    Ok(())
}

fn wrong_images_are_refused(rig: &Rig) -> Result<()> {
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [8, 8])?;
    let texture = |target, format, size: [u32; 3]| {
        GlImage::Texture(rig.new_image(Some(target), format, size, 1).name)
    };
    assert_error!(
        pixels.read_from(texture(Target::Tex2d, Format::Rgba8, [9, 8, 1])),
        WrongSize,
        "9x8",
        "8x8"
    );
    assert_error!(
        pixels.read_from(texture(Target::Tex2d, Format::Rgba8Ui, [8, 8, 1])),
        WrongFormat,
        "RGBA8UI"
    );
    assert_error!(
        pixels.write_to(texture(Target::Tex2d, Format::Depth32F, [8, 8, 1])),
        WrongFormat,
        "DEPTH"
    );
    assert_error!(
        pixels.read_from(texture(Target::Tex3d, Format::Rgba8, [8, 8, 2])),
        WrongSize,
        "8x8x2"
    );
    assert_error!(pixels.read_from(GlImage::Texture(7777.try_into()?)), NoSuchObject);
    assert_error!(pixels.read_from(GlImage::Framebuffer(Some(7777.try_into()?))), NoSuchObject);
    assert_error!(pixels.read_from(GlImage::Texture(rig.new_texture(glow::TEXTURE_2D))), NoStorage);
    assert_error!(
        rig.interop.adopt_pixel_buffer(rig.new_buffer(&[0u8; 255]), Rgba8, [8, 8]),
        OutOfBounds,
        "255 bytes"
    );

    let mut held = rig.interop.create_texture(Tex2d, Rgba8, [8, 8])?;
    let name = held.name();
    assert_error!(pixels.read_from(GlImage::TextureLevel(name, 99)), NoStorage);
    let mapping = rig.interop.map(&rig.stream, &mut held)?;
    assert_eq!(
        pixels.read_from(GlImage::Texture(name)),
        Err(gl_cuda::Error::HeldByCuda { object: ObjectId::Texture(name) })
    );
    mapping.unmap()?;
    Ok(pixels.read_from(&held)?)
}

fn program_that_is_flagged_for_deletion_stays_current(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [8, 8], 1);
    rig.gl(|gl| unsafe {
        let program = gl_cuda_tests::gl_objects::compute_program(gl, "void main() {}");
        gl.use_program(Some(program));
        gl.delete_program(program);
        assert_moves(rig, image, GlImage::Texture(image.name))?;
        assert_eq!(gl.get_parameter_program(glow::CURRENT_PROGRAM), Some(program));
        Ok(())
    })
}
