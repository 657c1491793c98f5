//! States and kinds of context that a host program can have, and that a hand-over must survive.

use gl_cuda::{
    Format, GlImage, GlName, Interop, Layout, Region, Target,
    format::{R8, Rg8, Rgba8},
    glow::*,
    headless::Profile,
    target::{Cube, Tex2d},
};
use gl_cuda_tests::{
    Result, Rig, Setup, Test, assert_error,
    gl_objects::{Level, compute_program},
    on, pattern, rig, simulator, skip,
};
use glutin::{
    context::{ContextApi, ContextAttributesBuilder, Robustness, Version},
    display::GlDisplay,
};

pub const TESTS: &[Test] = &[
    on!(each, conditional_rendering_discards_none_of_our_copies),
    on!(each, blit_that_would_be_discarded_is_an_error),
    on!(each, running_occlusion_query_is_left_alone),
    on!(each, each_kind_of_pending_error_is_kept),
    on!(each, program_that_could_not_be_put_back_stays_current),
    on!(each, subroutine_choices_are_kept),
    on!(each, scissors_and_window_rectangles_are_kept_and_ignored),
    on!(each, no_error_context_keeps_its_bindings_and_its_texels).alone(),
    on!(each, legacy_context_scales_no_copy).alone(),
    on!(each, legacy_formats_keep_their_channels),
];

/// Four frames through each kind of object that we copy or touch with a shader. `around` gets each
/// hand-over, and runs it in the state under test.
fn frames_in_state(
    rig: &Rig,
    mut around: impl FnMut(&Context, &mut dyn FnMut() -> Result<()>) -> Result<()>,
) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [8, 8], 1);
    let screen = rig.new_fixed_texture(Target::Tex2d, Format::Rgba8, [8, 8], 1);
    let mut texture = rig.interop.adopt_texture::<Tex2d, Rgba8>(image.name)?;
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [8, 8])?;
    let mut adopted = rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[0u32; 64]))?;
    let mut created = crate::ring::buffers(rig, 20, 64)?;
    let mut made = rig.interop.create_texture(Tex2d, Format::Rgba8, [8, 8])?;
    let mut images = vec![Level::flat(made.name(), Format::Rgba8, [8, 8])];
    let mut others = Vec::new();
    for format in [Format::Srgb8Alpha8, Format::Rgb8, Format::Depth24] {
        let image = rig.new_image(Some(Target::Tex2d), format, [8, 8], 1);
        others.push(rig.interop.adopt_texture::<Tex2d, Format>(image.name)?);
        images.push(image);
    }
    rig.gl(|gl| {
        for frame in 0..4 {
            let from_gl = pattern::bytes(256, frame.into());
            let from_cuda = pattern::bytes(256, u64::from(frame) + 100);
            rig.write_image(image, &from_gl);
            around(gl, &mut || {
                let all = (&mut texture, &mut pixels, &mut adopted, &mut created);
                let mut mapping = rig.interop.map(&rig.stream, all)?;
                let (mut texture, pixels, adopted, created) = mapping.get();
                assert_eq!(texture.read(Region::ALL)?.as_flattened(), from_gl);
                let texels = gl_cuda::bytemuck::cast_slice(&from_cuda);
                texture.write(Region::ALL, texels, Layout::PACKED)?;
                pixels.cast::<u8>()?.write(&from_cuda)?;
                for mut words in created.chain([adopted]) {
                    rig.kernels.fill(&rig.stream, &mut words, frame)?;
                }
                Ok(mapping.unmap()?)
            })?;
            for (handle, &image) in [&mut made].into_iter().chain(&mut others).zip(&images) {
                let format = image.format;
                let [old, new] =
                    [0, 9].map(|it| pattern::texels(format, 64, u64::from(frame) + it));
                rig.write_image(image, &old);
                around(gl, &mut || {
                    let mut mapping = rig.interop.map(&rig.stream, &mut *handle)?;
                    pattern::assert_same(
                        format,
                        &mapping.get().read(Region::ALL)?,
                        &old,
                        "in CUDA",
                    );
                    mapping.get().write(Region::ALL, &new, Layout::PACKED)?;
                    Ok(mapping.unmap()?)
                })?;
                pattern::assert_same(format, &rig.read_image(image), &new, "in GL");
            }
            around(gl, &mut || Ok(pixels.write_to(GlImage::Texture(screen.name))?))?;
            assert_eq!(rig.read_image(image), from_cuda, "frame {frame}");
            assert_eq!(rig.read_image(screen), from_cuda, "frame {frame}");
            for buffer in created.iter().chain([&adopted]) {
                assert_eq!(rig.get_buffer_words(buffer.name(), 64), pattern::words(64, frame));
            }
        }
        Ok(())
    })
}

/// Runs `work` under conditional rendering, on a query that no sample passed.
fn while_discarding<T>(rig: &Rig, gl: &Context, work: impl FnOnce() -> T) -> T {
    unsafe {
        let begin: unsafe extern "system" fn(u32, u32) = rig.function(c"glBeginConditionalRender");
        let end: unsafe extern "system" fn() = rig.function(c"glEndConditionalRender");
        let query = gl.create_query().unwrap();
        gl.begin_query(SAMPLES_PASSED, query);
        gl.end_query(SAMPLES_PASSED);
        begin(query.0.get(), QUERY_WAIT);
        let result = work();
        // This is an error if the library has ended it.
        end();
        assert_eq!(gl.get_error(), NO_ERROR);
        gl.delete_query(query);
        result
    }
}

fn conditional_rendering_discards_none_of_our_copies(rig: &Rig) -> Result<()> {
    frames_in_state(rig, |gl, hand_over| while_discarding(rig, gl, hand_over))
}

fn blit_that_would_be_discarded_is_an_error(rig: &Rig) -> Result<()> {
    let image = rig.new_image(None, Format::Rgba8, [2, 1], 1);
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [2, 1])?;
    rig.interop.map(&rig.stream, &mut pixels)?.get().write(&[[7; 4]; 2])?;
    let write = || pixels.write_to(GlImage::Renderbuffer(image.name));
    let refused = rig.gl(|gl| while_discarding(rig, gl, write));
    assert_error!(refused, Unsupported, "glEndConditionalRender");
    write()?;
    assert_eq!(rig.read_image(image), [7; 8]);
    Ok(())
}

fn running_occlusion_query_is_left_alone(rig: &Rig) -> Result<()> {
    frames_in_state(rig, |gl, hand_over| unsafe {
        let query = gl.create_query().unwrap();
        gl.begin_query(ANY_SAMPLES_PASSED, query);
        hand_over()?;
        gl.end_query(ANY_SAMPLES_PASSED);
        assert_eq!(gl.get_query_parameter_u32(query, QUERY_RESULT), 0);
        Ok(())
    })
}

fn each_kind_of_pending_error_is_kept(rig: &Rig) -> Result<()> {
    let mut mistakes = (0..).map(|turn| turn % 4);
    frames_in_state(rig, |gl, hand_over| unsafe {
        let expected = match mistakes.next().unwrap() {
            0 => (gl.enable(0x1234), INVALID_ENUM).1,
            1 => (gl.line_width(-1.0), INVALID_VALUE).1,
            2 => (gl.end_query(SAMPLES_PASSED), INVALID_OPERATION).1,
            _ => {
                gl.bind_framebuffer(DRAW_FRAMEBUFFER, gl.create_framebuffer().ok());
                gl.clear(COLOR_BUFFER_BIT);
                INVALID_FRAMEBUFFER_OPERATION
            }
        };
        hand_over()?;
        assert_eq!([gl.get_error(), gl.get_error()], [expected, NO_ERROR]);
        Ok(())
    })
}

fn program_that_could_not_be_put_back_stays_current(rig: &Rig) -> Result<()> {
    let delete = |gl: &Context, program| unsafe { gl.delete_program(program) };
    let fail_to_relink = |gl: &Context, program| unsafe {
        gl.attach_shader(program, gl.create_shader(VERTEX_SHADER).unwrap());
        gl.link_program(program);
        assert!(!gl.get_program_link_status(program));
    };
    for spoil in [delete, fail_to_relink] {
        frames_in_state(rig, |gl, hand_over| unsafe {
            let program = compute_program(gl, "void main() {}");
            gl.use_program(Some(program));
            spoil(gl, program);
            hand_over()?;
            assert_eq!(gl.get_parameter_program(CURRENT_PROGRAM), Some(program));
            Ok(())
        })?;
    }
    Ok(())
}

fn subroutine_choices_are_kept(rig: &Rig) -> Result<()> {
    const SOURCE: &str = "layout(std430) buffer Out { uint word; };
        subroutine uint Kind();
        layout(index = 0) subroutine(Kind) uint first() { return 1u; }
        layout(index = 1) subroutine(Kind) uint second() { return 2u; }
        subroutine uniform Kind kind;
        void main() { word = kind(); }";
    let program = rig.gl(|gl| compute_program(gl, SOURCE));
    let mut choices = (0..).map(|turn: u32| turn / 2 % 2);
    frames_in_state(rig, |gl, hand_over| unsafe {
        let set: unsafe extern "system" fn(u32, i32, &u32) =
            rig.function(c"glUniformSubroutinesuiv");
        let get: unsafe extern "system" fn(u32, i32, &mut u32) =
            rig.function(c"glGetUniformSubroutineuiv");
        let chosen = choices.next().unwrap();
        gl.use_program(Some(program));
        set(COMPUTE_SHADER, 1, &chosen);
        hand_over()?;
        let mut now = 9;
        get(COMPUTE_SHADER, 0, &mut now);
        assert_eq!(now, chosen);
        Ok(())
    })
}

fn scissors_and_window_rectangles_are_kept_and_ignored(rig: &Rig) -> Result<()> {
    const INCLUSIVE: u32 = 0x8F10;
    const EXCLUSIVE: u32 = 0x8F11;
    const RECTANGLE_COUNT: u32 = 0x8F15;
    let image = rig.new_image(None, Format::Rgba8, [4, 4], 1);
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [4, 4])?;
    rig.gl(|gl| unsafe {
        let is_enabled: unsafe extern "system" fn(u32, u32) -> u8 = rig.function(c"glIsEnabledi");
        let has_rectangles = gl.supported_extensions().contains("GL_EXT_window_rectangles");
        let set_rectangles: Option<unsafe extern "system" fn(u32, i32, &[i32; 4])> =
            has_rectangles.then(|| rig.function(c"glWindowRectanglesEXT"));
        for viewport in [0, 1] {
            let texels = [[viewport as u8 + 1; 4]; 16];
            rig.interop.map(&rig.stream, &mut pixels)?.get().write(&texels)?;
            // glow's name for glEnablei.
            gl.enable_draw_buffer(SCISSOR_TEST, viewport);
            set_rectangles.inspect(|set| set(INCLUSIVE, 1, &[0, 0, 1, 1]));
            pixels.write_to(GlImage::Renderbuffer(image.name))?;
            assert_eq!(
                [0, 1, 2].map(|it| is_enabled(SCISSOR_TEST, it) != 0),
                [0, 1, 2].map(|it| it == viewport)
            );
            gl.disable(SCISSOR_TEST);
            if let Some(set) = set_rectangles {
                assert_eq!(gl.get_parameter_i32(RECTANGLE_COUNT), 1);
                set(EXCLUSIVE, 0, &[0; 4]);
            }
            assert_eq!(rig.read_image(image), texels.as_flattened());
        }
        Ok(())
    })
}

/// Runs `test` in a context of a kind that `Headless` does not make.
fn in_context(
    rig: &Rig,
    attributes: ContextAttributesBuilder,
    test: impl FnOnce(&Context, &Interop) -> Result<()>,
) -> Result<()> {
    let Some(context) = rig::egl_context(rig.context.display(), attributes)? else {
        return skip("it needs EGL");
    };
    let display = rig.context.display();
    let gl = unsafe { Context::from_loader_function_cstr(|name| display.get_proc_address(name)) };
    let builder = Interop::builder().transport(rig.transport());
    let outcome = test(&gl, &rig::build(builder, &rig.context, &[])?);
    rig.context.make_current()?;
    drop(context);
    outcome
}

/// An RGBA8 texture of 4×4 from `glTexImage2D`, with each face filled with `byte`. It stays bound.
unsafe fn mutable_texture(
    gl: &Context,
    target: u32,
    faces: std::ops::Range<u32>,
    byte: u8,
) -> GlName {
    unsafe {
        let texture = gl.create_texture().unwrap();
        gl.bind_texture(target, Some(texture));
        let bytes = [byte; 64];
        for face in faces {
            let texels = PixelUnpackData::Slice(Some(&bytes));
            gl.tex_image_2d(face, 0, RGBA8 as i32, 4, 4, 0, RGBA, UNSIGNED_BYTE, texels);
        }
        texture.0
    }
}

unsafe fn get_face(gl: &Context, face: u32) -> [u8; 64] {
    let mut texels = [0; 64];
    unsafe {
        gl.get_tex_image(face, 0, RGBA, UNSIGNED_BYTE, PixelPackData::Slice(Some(&mut texels)))
    };
    texels
}

fn no_error_context_keeps_its_bindings_and_its_texels(rig: &Rig) -> Result<()> {
    let attributes = ContextAttributesBuilder::new()
        .with_context_api(ContextApi::OpenGl(Some(Version::new(4, 5))))
        .with_profile(glutin::context::GlProfile::Compatibility)
        .with_robustness(Robustness::NoError);
    in_context(rig, attributes, |gl, interop| unsafe {
        assert_ne!(gl.get_parameter_i32(CONTEXT_FLAGS) & 8, 0, "it is a no-error context");
        let faces = TEXTURE_CUBE_MAP_POSITIVE_X..TEXTURE_CUBE_MAP_POSITIVE_X + 6;
        let cube = mutable_texture(gl, TEXTURE_CUBE_MAP, faces.clone(), 1);
        let users = mutable_texture(gl, TEXTURE_CUBE_MAP, faces, 2);
        let flat = mutable_texture(gl, TEXTURE_2D, TEXTURE_2D..TEXTURE_2D + 1, 3);
        let mut both = (
            interop.adopt_texture::<Cube, Rgba8>(cube)?,
            interop.adopt_texture::<Tex2d, Rgba8>(flat)?,
        );
        for frame in 4..8 {
            while_discarding(rig, gl, || -> Result<()> {
                let mut mapping = interop.map(&rig.stream, &mut both)?;
                let (cube, mut flat) = mapping.get();
                assert_eq!(cube.read(Region::ALL)?, [[1; 4]; 96]);
                assert_eq!(flat.read(Region::ALL)?, [[frame - 1; 4]; 16]);
                Ok(flat.write(Region::ALL, &[[frame; 4]; 16], Layout::PACKED)?)
            })?;
            assert_eq!(gl.get_parameter_i32(TEXTURE_BINDING_CUBE_MAP) as u32, users.get());
            assert_eq!(get_face(gl, TEXTURE_2D), [frame; 64]);
        }
        Ok(())
    })
}

fn legacy_context_scales_no_copy(rig: &Rig) -> Result<()> {
    const RED_SCALE: u32 = 0x0D14;
    const POST_COLOR_MATRIX_GREEN_SCALE: u32 = 0x80B5;
    if simulator::is_loaded() {
        simulator::control("name-no-profile", 1);
    }
    let attributes = ContextAttributesBuilder::new()
        .with_context_api(ContextApi::OpenGl(Some(Version::new(2, 1))));
    in_context(rig, attributes, |gl, interop| unsafe {
        let set: unsafe extern "system" fn(u32, f32) = rig.function(c"glPixelTransferf");
        let has_imaging = gl.supported_extensions().contains("GL_ARB_imaging");
        let scales = &[RED_SCALE, POST_COLOR_MATRIX_GREEN_SCALE][..1 + usize::from(has_imaging)];
        let name = mutable_texture(gl, TEXTURE_2D, TEXTURE_2D..TEXTURE_2D + 1, 10);
        // Floats from bytes, and back, are the driver's to convert.
        let mut floats = interop.create_pixel_buffer(gl_cuda::format::Rgba32F, [4, 4])?;
        let mut texture = interop.adopt_texture::<Tex2d, Rgba8>(name)?;
        scales.iter().for_each(|&scale| set(scale, 2.0));
        floats.read_from(&texture)?;
        floats.write_to(&texture)?;
        assert_eq!(interop.map(&rig.stream, &mut texture)?.get().read(Region::ALL)?, [[10; 4]; 16]);
        for &scale in scales {
            assert_eq!(gl.get_parameter_f32(scale), 2.0);
            set(scale, 1.0);
        }
        assert_eq!(get_face(gl, TEXTURE_2D), [10; 64]);
        Ok(())
    })
}

fn legacy_formats_keep_their_channels(rig: &Rig) -> Result<()> {
    const INTENSITY8: u32 = 0x804B;
    rig.run_other(Setup { profile: Profile::Compatibility, ..rig.setup }, |rig| {
        let texture = |internal: u32, layout| {
            let name = rig.new_texture(TEXTURE_2D);
            rig.with_texture(TEXTURE_2D, name, |gl| unsafe {
                let texel = PixelUnpackData::Slice(Some(&[10, 20]));
                gl.tex_image_2d(
                    TEXTURE_2D,
                    0,
                    internal as i32,
                    1,
                    1,
                    0,
                    layout,
                    UNSIGNED_BYTE,
                    texel,
                )
            });
            name
        };
        let mut one = rig.interop.create_pixel_buffer(R8, [1, 1])?;
        let mut two = rig.interop.create_pixel_buffer(Rg8, [1, 1])?;

        let name = texture(LUMINANCE_ALPHA, LUMINANCE_ALPHA);
        two.read_from(GlImage::Texture(name))?;
        assert_eq!(rig.interop.map(&rig.stream, &mut two)?.get().read()?, [[10, 20]]);
        rig.interop.map(&rig.stream, &mut two)?.get().write(&[[30, 40]])?;
        two.write_to(GlImage::Texture(name))?;
        assert_eq!(rig.read_image(Level::flat(name, Format::Rgba8, [1, 1])), [30, 0, 0, 40]);
        assert_error!(one.read_from(GlImage::Texture(name)), WrongFormat, "LUMINANCE_ALPHA");

        for (internal, layout) in [(ALPHA, ALPHA), (LUMINANCE, LUMINANCE), (INTENSITY8, LUMINANCE)]
        {
            let image = GlImage::Texture(texture(internal, layout));
            rig.interop.map(&rig.stream, &mut one)?.get().write(&[0])?;
            one.read_from(image)?;
            assert_eq!(rig.interop.map(&rig.stream, &mut one)?.get().read()?, [10]);
            assert_error!(two.read_from(image), WrongFormat);
        }
        Ok(())
    })
}
