//! Pixel buffers with layers, and copies of a part of an image.

use gl_cuda::{
    Extent, Format, GlImage, Interop, ReadOnly, Region, Target, bytemuck,
    format::{Depth32F, Rgba8},
    glow::*,
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, gl_objects::Level, on, pattern, rig, skip};
use glutin::{
    config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder},
    context::ContextAttributesBuilder,
    display::Display,
    prelude::*,
    surface::{PbufferSurface, SurfaceAttributesBuilder},
};

pub const TESTS: &[Test] = &[
    on!(each, any_box_of_any_image_moves_to_any_layer),
    on!(each, whole_array_fills_a_layered_buffer),
    on!(each, sixteen_cameras_fill_two_batches),
    on!(each, window_is_read_and_written_in_tiles).alone(),
    on!(each, regions_and_layers_out_of_bounds_are_refused),
];

/// The byte ranges of the rows of a box, in an image of the size `whole`.
fn rows(
    whole: Extent,
    [x, y, z]: [u32; 3],
    size: Extent,
    texel: usize,
) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts = (z..z + size.depth).flat_map(move |layer| {
        (y..y + size.height).map(move |row| (layer * whole.height + row) * whole.width + x)
    });
    starts.map(move |start| start as usize * texel..(start + size.width) as usize * texel)
}

fn any_box_of_any_image_moves_to_any_layer(rig: &Rig) -> Result<()> {
    use Format::*;
    let formats = [Rgba8, R8, Rgba32F, Srgb8Alpha8, Rgb8, Rgb16Ui, Depth16, Depth24Stencil8];
    let mut random = fastrand::Rng::with_seed(3);
    for (target, format) in crate::matrix::targets().flat_map(|it| formats.map(|of| (it, of))) {
        if !crate::matrix::exists(target, format) {
            continue;
        }
        let size = match target {
            Some(Target::Tex1d) => [40, 1, 1],
            Some(Target::Cube) => [24, 24, 6],
            Some(Target::Tex3d | Target::Tex2dArray) => [40, 18, 6],
            _ => [40, 18, 1],
        };
        let levels = if matches!(target, None | Some(Target::Rectangle)) { 1 } else { 2 };
        let mutable = rig.new_image(target, format, size, levels);
        let fixed = target.map(|target| rig.new_fixed_texture(target, format, size, levels));
        for image in [Some(mutable), fixed].into_iter().flatten() {
            for level in (0..levels).chain([0]) {
                let moved = rig.gl(|_| move_a_box(rig, image.mip(level), &mut random));
                anyhow::Context::context(moved, format!("{image:?}, level {level}"))?;
            }
        }
    }
    Ok(())
}

/// Reads a random box into the middle of a buffer, and writes another back from there.
fn move_a_box(rig: &Rig, image: Level, random: &mut fastrand::Rng) -> Result<()> {
    let format = image.format;
    let texel = format.texel_bytes();
    let whole = <[u32; 3]>::from(image.size);
    let mut sides = whole.map(|side| random.u32(1..=side));
    if random.bool() {
        // Rows of whole words go by shader.
        sides[0] = sides[0].next_multiple_of(4).min(whole[0]);
    }
    let origin = [0, 1, 2].map(|axis| random.u32(0..=whole[axis] - sides[axis]));
    let size = Extent::from(sides);
    let named =
        image.target.map_or(GlImage::Renderbuffer(image.name), |_| GlImage::Texture(image.name));
    let place = named.region(Region::level(image.level).at(origin).size(size)).buffer_layer(1);
    let what = format!("{image:?}, {place:?}");

    let mut in_image = pattern::texels(format, image.size.texels(), random.u64(..));
    let batch = Extent { depth: size.depth + 2, ..size };
    let mut in_buffer = pattern::texels(format, batch.texels(), random.u64(..));
    let mut pixels = rig.interop.create_pixel_buffer(format, batch)?;
    let pairs = || rows(image.size, origin, size, texel).zip(rows(batch, [0, 0, 1], size, texel));
    rig.write_image(image, &in_image);
    rig.interop.map(&rig.stream, &mut pixels)?.get().write(&in_buffer)?;

    pixels.read_from(place)?;
    pairs().for_each(|(from, to)| in_buffer[to].copy_from_slice(&in_image[from]));
    let mut mapping = rig.interop.map(&rig.stream, &mut pixels)?;
    assert_eq!(mapping.get().size(), batch);
    pattern::assert_same(format, &mapping.get().read()?, &in_buffer, &format!("reading {what}"));

    let in_buffer = pattern::texels(format, batch.texels(), random.u64(..));
    mapping.get().write(&in_buffer)?;
    mapping.unmap()?;
    pixels.write_to(place)?;
    pairs().for_each(|(to, from)| in_image[to].copy_from_slice(&in_buffer[from]));
    pattern::assert_same(format, &rig.read_image(image), &in_image, &format!("writing {what}"));
    Ok(())
}

fn whole_array_fills_a_layered_buffer(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2dArray), Format::Rgba8, [5, 3, 4], 1);
    let name = rig.new_buffer(&[0u8; 240]);
    let mut pixels = rig.interop.adopt_pixel_buffer(name, Format::Rgba8, [5, 3, 4])?;
    for frame in 0..4 {
        rig.write_image(image, &pattern::bytes(240, frame));
        pixels.read_from(GlImage::Texture(image.name))?;
        let mut mapping = rig.interop.map(&rig.stream, ReadOnly(&mut pixels))?;
        assert_eq!(mapping.get().read()?, pattern::bytes(240, frame));
    }
    Ok(())
}

pub const TILE: u32 = 8;

pub fn tile(camera: u32) -> Region {
    Region::ALL.at([camera % 4 * TILE, camera / 4 * TILE]).size([TILE; 2])
}

/// Clears each tile of the bound framebuffer to a colour and a depth of its own.
pub unsafe fn render_cameras(gl: &Context, frame: u32) {
    unsafe {
        gl.enable(SCISSOR_TEST);
        for camera in 0..16 {
            let [x, y, side] = [camera % 4 * TILE, camera / 4 * TILE, TILE].map(|it| it as i32);
            gl.scissor(x, y, side, side);
            let [red, green] = [camera, frame].map(|it| it as f32 / 255.0);
            gl.clear_buffer_f32_slice(COLOR, 0, &[red, green, 0.0, 1.0]);
            gl.clear_buffer_f32_slice(DEPTH, 0, &[depth_of(camera, frame)]);
        }
        gl.disable(SCISSOR_TEST);
    }
}

pub fn depth_of(camera: u32, frame: u32) -> f32 {
    (camera + 16 * frame) as f32 / 64.0
}

/// Reads the tiles into two batches, and checks that they are those of `frame`.
fn assert_cameras(interop: &Interop, framebuffer: GlImage, frame: u32) -> Result<()> {
    let mut colours = interop.create_pixel_buffer(Rgba8, [TILE, TILE, 16])?;
    let mut depths = interop.create_pixel_buffer(Depth32F, [TILE, TILE, 16])?;
    for camera in 0..16 {
        let place = framebuffer.region(tile(camera)).buffer_layer(camera);
        colours.read_from(place)?;
        depths.read_from(place)?;
    }
    let stream = interop.cuda().default_stream();
    let mut mapping = interop.map(&stream, ReadOnly((&mut colours, &mut depths)))?;
    let (colours, depths) = mapping.get();
    for (index, (colour, depth)) in (0..).zip(colours.read()?.into_iter().zip(depths.read()?)) {
        let camera = index / (TILE * TILE);
        assert_eq!(colour, [camera as u8, frame as u8, 0, 255]);
        assert!((depth - depth_of(camera, frame)).abs() < 1e-6, "camera {camera}: {depth}");
    }
    Ok(())
}

/// A framebuffer of renderbuffers, with colours and 24-bit depths for sixteen tiles.
pub fn new_scene(rig: &Rig, samples: i32) -> NativeFramebuffer {
    let side = 4 * TILE as i32;
    rig.gl(|gl| unsafe {
        let framebuffer = gl.create_framebuffer().unwrap();
        gl.bind_framebuffer(FRAMEBUFFER, Some(framebuffer));
        for (point, format) in
            [(COLOR_ATTACHMENT0, RGBA8), (DEPTH_STENCIL_ATTACHMENT, DEPTH24_STENCIL8)]
        {
            let renderbuffer = gl.create_renderbuffer().ok();
            gl.bind_renderbuffer(RENDERBUFFER, renderbuffer);
            gl.renderbuffer_storage_multisample(RENDERBUFFER, samples, format, side, side);
            gl.framebuffer_renderbuffer(FRAMEBUFFER, point, RENDERBUFFER, renderbuffer);
        }
        framebuffer
    })
}

fn sixteen_cameras_fill_two_batches(rig: &Rig) -> Result<()> {
    for samples in [0, 4] {
        let framebuffer = new_scene(rig, samples);
        for frame in 0..4 {
            rig.gl(|gl| unsafe {
                gl.bind_framebuffer(FRAMEBUFFER, Some(framebuffer));
                render_cameras(gl, frame);
            });
            assert_cameras(&rig.interop, GlImage::Framebuffer(Some(framebuffer.0)), frame)?;
        }
    }
    Ok(())
}

fn window_is_read_and_written_in_tiles(rig: &Rig) -> Result<()> {
    on_each_window(rig, |samples| use_window(rig, samples))
}

/// Runs `test` with its number of samples on a plain and on a multisampled pbuffer, which is a
/// window's framebuffer with no window.
pub fn on_each_window(rig: &Rig, test: impl Fn(u8) -> Result<()>) -> Result<()> {
    #[allow(irrefutable_let_patterns, reason = "which kinds there are depends on the features")]
    let Display::Egl(display) = rig.context.display() else {
        return skip("it needs EGL");
    };
    let template = ConfigTemplateBuilder::new()
        .with_api(Api::OPENGL)
        .with_depth_size(24)
        .with_surface_type(ConfigSurfaceTypes::PBUFFER);
    let configs: Vec<_> = unsafe { display.find_configs(template.build()) }?.collect();
    let is_usual = |config: &&glutin::api::egl::config::Config| {
        config.alpha_size() == 8 && config.depth_size() == 24 && config.stencil_size() == 8
    };
    let with = |samples| configs.iter().filter(is_usual).find(|it| it.num_samples() == samples);
    if rig.interop.report().gl_version.contains("Mesa") {
        return skip("Mesa's pbuffers on an EGL device hold nothing");
    }
    let Some(plain) = with(0) else { return skip("EGL has no such pbuffers") };
    for config in [Some(plain), with(4)].into_iter().flatten() {
        let side = (4 * TILE).try_into()?;
        let attributes = SurfaceAttributesBuilder::<PbufferSurface>::new().build(side, side);
        let surface = unsafe { display.create_pbuffer_surface(config, &attributes) }?;
        let attributes = ContextAttributesBuilder::new().build(None);
        let context = unsafe { display.create_context(config, &attributes) }?;
        let _context = context.make_current(&surface)?;
        let outcome = test(config.num_samples());
        rig.context.make_current()?;
        anyhow::Context::context(outcome, format!("{} samples", config.num_samples()))?;
    }
    Ok(())
}

fn use_window(rig: &Rig, samples: u8) -> Result<()> {
    let gl = rig.unchecked_gl();
    let window = GlImage::Framebuffer(None);
    let interop = rig::build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
    for frame in 0..3 {
        unsafe { render_cameras(gl, frame) };
        assert_cameras(&interop, window, frame)?;
    }
    if samples == 0 {
        let mut colours = interop.create_pixel_buffer(Rgba8, [TILE; 2])?;
        let mut depths = interop.create_pixel_buffer(Depth32F, [TILE; 2])?;
        for camera in 0..16 {
            let mut mapping = interop.map(&rig.stream, (&mut colours, &mut depths))?;
            mapping.get().0.write(&[[camera as u8, 3, 0, 255]; 64])?;
            mapping.get().1.write(&[depth_of(camera, 3); 64])?;
            mapping.unmap()?;
            colours.write_to(window.region(tile(camera)))?;
            depths.write_to(window.region(tile(camera)))?;
        }
        assert_cameras(&interop, window, 3)?;
    }
    assert_eq!(unsafe { gl.get_error() }, NO_ERROR);
    Ok(())
}

fn regions_and_layers_out_of_bounds_are_refused(rig: &Rig) -> Result<()> {
    let level = rig.new_image(Some(Target::Tex2dArray), Format::Rgba8, [8, 8, 3], 1);
    let image = GlImage::Texture(level.name);
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [4, 4, 2])?;
    let at = |origin: [u32; 3]| image.region(Region::ALL.at(origin).size([4, 4]));
    rig.write_image(level, &[7; 768]);
    assert_error!(pixels.read_from(at([5, 0, 0]).buffer_layer(0)), OutOfBounds, "8x8x3");
    assert_error!(pixels.read_from(at([0, 0, 3]).buffer_layer(0)), OutOfBounds, "8x8x3");
    assert_error!(pixels.write_to(at([u32::MAX; 3]).buffer_layer(0)), OutOfBounds);
    assert_error!(pixels.read_from(at([0; 3]).buffer_layer(2)), OutOfBounds, "has 2");
    assert_error!(pixels.read_from(at([0; 3]).buffer_layer(u32::MAX)), OutOfBounds, "has 2");
    assert_error!(pixels.read_from(at([0; 3])), WrongSize, "4x4x2");
    assert_error!(pixels.read_from(image.buffer_layer(0)), WrongSize, "8x8x3");
    assert_error!(pixels.read_from(image.region(Region::level(1))), NoStorage);
    assert_error!(rig.interop.create_pixel_buffer(Rgba8, [4, 4, 0]), InvalidSize);
    assert_error!(rig.interop.create_pixel_buffer(Rgba8, [4096, 4096, 32]), InvalidSize, "2 GiB");
    let seen = rig.interop.map(&rig.stream, &mut pixels)?.get().read()?;
    assert_eq!(bytemuck::cast_slice::<_, u32>(&seen), [0; 32]);
    assert_eq!(rig.read_image(level), [7; 768]);
    Ok(())
}
