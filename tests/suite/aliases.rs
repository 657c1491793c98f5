//! Objects that share memory with another: views, and what GL keeps alive after it is deleted.

use gl_cuda::{
    Format, GlImage, GlName, Layout, Region, Target, WriteDiscard, format::Rgba8, glow::*,
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Test, assert_error, gl_objects::Level, observe::Usage, on, pattern,
};
use std::ops::Range;

pub const TESTS: &[Test] = &[
    on!([Registered, Staged], view_of_a_layer_reaches_that_layer_alone),
    on!([Registered, Staged], view_of_a_level_has_that_level_alone),
    on!(default, view_of_a_created_texture_can_be_adopted),
    on!(each, framebuffer_of_a_dropped_texture_touches_no_new_one),
    on!(each, vertex_array_of_a_dropped_buffer_shows_no_new_one),
    on!([Shared], few_survivors_keep_little_memory),
];

/// A 2D view.
fn view(rig: &Rig, parent: GlName, levels: Range<u32>, layer: u32) -> GlName {
    rig.gl(|gl| unsafe {
        let make: unsafe extern "system" fn(u32, u32, u32, u32, u32, u32, u32, u32) =
            rig.function(c"glTextureView");
        let name = gl.create_texture().unwrap().0;
        make(
            name.get(),
            TEXTURE_2D,
            parent.get(),
            RGBA8,
            levels.start,
            levels.len() as u32,
            layer,
            1,
        );
        name
    })
}

/// Swaps `texels` for those of the view's first level, and returns the old ones.
fn exchange(
    rig: &Rig,
    texture: &mut gl_cuda::Texture<Tex2d, Format>,
    texels: &[u8],
) -> Result<Vec<u8>> {
    let mut mapping = rig.interop.map(&rig.stream, texture)?;
    Ok(rig.kernels.exchange(&rig.stream, &mapping.get(), Target::Tex2d, 0, texels)?)
}

fn view_of_a_layer_reaches_that_layer_alone(rig: &Rig) -> Result<()> {
    const LAYER_BYTES: usize = 8 * 8 * 4;
    for (target, layers) in [(Target::Tex2dArray, 4), (Target::Cube, 6)] {
        let parent = rig.new_fixed_texture(target, Format::Rgba8, [8, 8, layers], 1);
        for layer in 0..3 {
            let mut texture = rig.interop.adopt_texture(view(rig, parent.name, 0..1, layer))?;
            let own = layer as usize * LAYER_BYTES..(layer as usize + 1) * LAYER_BYTES;
            for frame in 0..4 {
                let mut all = pattern::bytes(layers as usize * LAYER_BYTES, frame);
                let new = pattern::bytes(LAYER_BYTES, frame + 100);
                rig.write_image(parent, &all);
                if frame % 2 == 0 {
                    assert!(
                        exchange(rig, &mut texture, &new)? == all[own.clone()],
                        "layer {layer}"
                    );
                } else {
                    let mut mapping = rig.interop.map(&rig.stream, WriteDiscard(&mut texture))?;
                    mapping.get().write(Region::ALL, &new, Layout::PACKED)?;
                }
                all[own.clone()].copy_from_slice(&new);
                assert!(rig.read_image(parent) == all, "layer {layer} of a {target}");
            }
        }
    }
    Ok(())
}

fn view_of_a_level_has_that_level_alone(rig: &Rig) -> Result<()> {
    let parent = rig.new_fixed_texture(Target::Tex2d, Format::Rgba8, [64, 64], 7);
    let texels = |level: u32, seed| pattern::bytes(parent.mip(level).size.texels() * 4, seed);
    for level in [0, 2] {
        let name = view(rig, parent.name, level..level + 1, 0);
        let mut texture = rig.interop.adopt_texture::<Tex2d, Format>(name)?;
        assert_eq!((texture.levels(), texture.size()), (0..1, parent.mip(level).size));
        for frame in 0..4 {
            (0..7).for_each(|it| rig.write_image(parent.mip(it), &texels(it, frame)));
            assert!(
                exchange(rig, &mut texture, &texels(level, frame + 100))? == texels(level, frame)
            );
            for it in 0..7 {
                let seed = if it == level { frame + 100 } else { frame };
                assert!(rig.read_image(parent.mip(it)) == texels(it, seed), "level {it}");
            }
        }
        let mut pixels = rig.interop.create_pixel_buffer(Rgba8, parent.mip(level + 1).size)?;
        assert_error!(pixels.read_from(GlImage::TextureLevel(name, 1)), NoStorage);
    }
    Ok(())
}

fn view_of_a_created_texture_can_be_adopted(rig: &Rig) -> Result<()> {
    let created = rig.interop.create_texture(Tex2d, Rgba8, [2, 1])?;
    let mut texture = rig.interop.adopt_texture(view(rig, created.name(), 0..1, 0))?;
    for frame in 0..4 {
        assert_eq!(exchange(rig, &mut texture, &[frame + 1; 8])?, [frame; 8]);
        assert_eq!(
            rig.read_image(Level::flat(created.name(), Format::Rgba8, [2, 1])),
            [frame + 1; 8]
        );
    }
    Ok(())
}

fn framebuffer_of_a_dropped_texture_touches_no_new_one(rig: &Rig) -> Result<()> {
    let level = |name| Level::flat(name, Format::Rgba8, [64, 64]);
    for resizes in [false, true] {
        let mut old = rig.interop.create_texture(Tex2d, Rgba8, [64, 64])?;
        let framebuffer = rig.new_framebuffer(level(old.name()));
        rig.interop.map(&rig.stream, &mut old)?.unmap()?;
        let _resized = resizes.then(move || old.resize([32, 32]).map(|()| old)).transpose()?;
        let mut new = rig.interop.create_texture(Tex2d, Rgba8, [64, 64])?;
        rig.gl(|gl| unsafe {
            gl.bind_framebuffer(FRAMEBUFFER, Some(NativeFramebuffer(framebuffer)));
            gl.clear_buffer_f32_slice(COLOR, 0, &[1.0; 4]);
        });
        assert!(rig.read_image(level(new.name())) == [0; 64 * 64 * 4]);
        assert!(
            rig.interop.map(&rig.stream, &mut new)?.get().read(Region::ALL)? == [[0; 4]; 64 * 64]
        );
    }
    Ok(())
}

fn vertex_array_of_a_dropped_buffer_shows_no_new_one(rig: &Rig) -> Result<()> {
    let old = crate::buffers::filled(rig, 64, 7)?;
    let captured = rig.new_buffer(&[0u32; 64]);
    let vertex_array = rig.with_buffer(old.name(), |gl| unsafe {
        let vertex_array = gl.create_vertex_array().ok();
        gl.bind_vertex_array(vertex_array);
        gl.vertex_attrib_pointer_i32(0, 1, UNSIGNED_INT, 0, 0);
        gl.enable_vertex_attrib_array(0);
        gl.bind_vertex_array(None);
        vertex_array
    });
    drop(old);
    let _new = crate::buffers::filled(rig, 64, 1000)?;
    let framebuffer = rig.new_framebuffer(rig.new_image(None, Format::Rgba8, [1, 1], 1));
    rig.gl(|gl| unsafe {
        let program = gl.create_program().unwrap();
        let shader = gl.create_shader(VERTEX_SHADER).unwrap();
        gl.shader_source(
            shader,
            "#version 330\nin uint word; flat out uint copy; void main() { copy = word; }",
        );
        gl.compile_shader(shader);
        gl.attach_shader(program, shader);
        gl.transform_feedback_varyings(program, &["copy"], INTERLEAVED_ATTRIBS);
        gl.link_program(program);
        gl.use_program(Some(program));
        gl.bind_framebuffer(FRAMEBUFFER, Some(NativeFramebuffer(framebuffer)));
        gl.bind_vertex_array(vertex_array);
        gl.bind_buffer_base(TRANSFORM_FEEDBACK_BUFFER, 0, Some(NativeBuffer(captured)));
        gl.enable(RASTERIZER_DISCARD);
        gl.begin_transform_feedback(POINTS);
        gl.draw_arrays(POINTS, 0, 64);
        gl.end_transform_feedback();
    });
    assert_eq!(rig.get_buffer_words(captured, 64), pattern::words(64, 7));
    Ok(())
}

fn few_survivors_keep_little_memory(rig: &Rig) -> Result<()> {
    // The simulator's memory is the host's, so there a tenth as many will do.
    let count = if gl_cuda_tests::simulator::is_loaded() { 200 } else { 2000 };
    let before = Usage::now(rig)?.gpu;
    let all = crate::ring::buffers(rig, count, (1 << 20) / 4)?;
    let survivors: Vec<_> = all.into_iter().step_by(100).collect();
    let grown = Usage::now(rig)?.gpu - before;
    assert!(grown < (survivors.len() as isize * 5) << 20, "{grown} bytes for {}", survivors.len());
    Ok(())
}
