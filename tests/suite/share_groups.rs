//! Several GL contexts that share their objects, as the widgets of Qt and GTK have.

use gl_cuda::{
    Format, GlImage, GlName, Interop, Layout, Region,
    glow::*,
    ring::{Delivery, ToGl},
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Test, assert_error, gl_objects::compute_program, on, pattern, rig, simulator, skip,
};
use glutin::{
    api::egl::context::PossiblyCurrentContext,
    context::{ContextApi, ContextAttributesBuilder, GlProfile, Version},
    prelude::*,
};

pub const TESTS: &[Test] = &[
    on!(each, two_widgets_map_the_same_objects_while_they_paint).alone(),
    on!(each, hand_over_follows_the_other_contexts_work).alone(),
    on!(each, ring_is_received_by_each_widget_in_turn).alone(),
    on!(each, handles_outlive_the_context_that_made_them).alone(),
    on!(each, texture_of_a_loader_thread_is_adopted).alone(),
    on!(each, object_that_is_deleted_and_still_bound_elsewhere_does_no_harm).alone(),
    on!(each, each_contexts_own_state_is_minded).alone(),
];

/// A current context, which shares with `other`.
fn widget(
    rig: &Rig,
    other: Option<&PossiblyCurrentContext>,
    profile: GlProfile,
) -> Result<PossiblyCurrentContext> {
    let mut attributes = ContextAttributesBuilder::new()
        .with_context_api(ContextApi::OpenGl(Some(Version::new(4, 5))))
        .with_profile(profile);
    if let Some(other) = other {
        attributes = attributes.with_sharing(other);
    }
    let Some(context) = rig::egl_context(rig.context.display(), attributes)? else {
        return skip("it needs EGL");
    };
    if simulator::is_loaded() {
        simulator::control("join-share-group", 0);
    }
    Ok(context)
}

/// Runs `test` on two widgets, and on an `Interop` that was made in the first. It gets GL in its
/// default state.
fn with_widgets(
    rig: &Rig,
    second_profile: GlProfile,
    test: impl FnOnce(&mut Vec<PossiblyCurrentContext>, &Context, &Interop) -> Result<()>,
) -> Result<()> {
    let first = widget(rig, None, GlProfile::Core)?;
    let interop = rig::build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
    let second = widget(rig, Some(&first), second_profile)?;
    first.make_current_surfaceless()?;
    let mut widgets = vec![first, second];
    let gl = rig.unchecked_gl();
    let outcome = test(&mut widgets, gl, &interop);
    for widget in &widgets {
        widget.make_current_surfaceless()?;
        assert_eq!(unsafe { gl.get_error() }, NO_ERROR);
    }
    drop(interop);
    rig.context.make_current()?;
    outcome
}

fn new_buffer(gl: &Context, words: &[u32]) -> GlName {
    unsafe {
        let buffer = gl.create_named_buffer().unwrap();
        gl.named_buffer_data_u8_slice(buffer, gl_cuda::bytemuck::cast_slice(words), DYNAMIC_DRAW);
        buffer.0
    }
}

fn get_words(gl: &Context, name: GlName) -> Vec<u32> {
    let mut words = vec![0; 64];
    unsafe {
        gl.bind_buffer(ARRAY_BUFFER, Some(NativeBuffer(name)));
        gl.get_buffer_sub_data(ARRAY_BUFFER, 0, gl_cuda::bytemuck::cast_slice_mut(&mut words));
        gl.bind_buffer(ARRAY_BUFFER, None);
    }
    words
}

/// A mutable texture of 8×8, with texels of 4 bytes.
fn new_texture(gl: &Context, format: Format, texels: &[u8]) -> GlName {
    let (layout, ty) = format.gl_format_and_type();
    let internal = format.gl_internal_format() as i32;
    unsafe {
        let texture = gl.create_texture().unwrap();
        gl.bind_texture(TEXTURE_2D, Some(texture));
        let texels = PixelUnpackData::Slice(Some(texels));
        gl.tex_image_2d(TEXTURE_2D, 0, internal, 8, 8, 0, layout, ty, texels);
        gl.bind_texture(TEXTURE_2D, None);
        texture.0
    }
}

fn get_texels(gl: &Context, name: GlName, format: Format) -> Vec<u8> {
    let (layout, ty) = format.gl_format_and_type();
    let mut texels = vec![0; 256];
    unsafe {
        gl.bind_texture(TEXTURE_2D, Some(NativeTexture(name)));
        gl.get_tex_image(TEXTURE_2D, 0, layout, ty, PixelPackData::Slice(Some(&mut texels)));
        gl.bind_texture(TEXTURE_2D, None);
    }
    texels
}

fn two_widgets_map_the_same_objects_while_they_paint(rig: &Rig) -> Result<()> {
    with_widgets(rig, GlProfile::Core, |widgets, gl, interop| {
        let mut buffers =
            [interop.create_buffer::<u32>(64)?, interop.adopt_buffer(new_buffer(gl, &[0; 64]))?];
        let mut textures = Vec::new();
        for format in [Format::Rgba8, Format::Srgb8Alpha8, Format::Depth24Stencil8] {
            textures.push(interop.create_texture(Tex2d, format, [8, 8])?);
            textures.push(interop.adopt_texture(new_texture(gl, format, &[0; 256]))?);
        }
        for frame in 1..=6 {
            widgets[frame as usize % 2].make_current_surfaceless()?;
            let texels = |format, frame| match frame {
                0 => vec![0; 256],
                _ => pattern::texels(format, 64, u64::from(frame)),
            };
            let mut mapping = interop.map(&rig.stream, (&mut buffers, &mut textures))?;
            let (words, images) = mapping.get();
            for mut view in words {
                rig.kernels.add(&rig.stream, &mut view, 1)?;
            }
            for mut view in images {
                let format = view.format();
                let seen = view.read(Region::ALL)?;
                pattern::assert_same(format, &seen, &texels(format, frame - 1), "in CUDA");
                view.write(Region::ALL, &texels(format, frame), Layout::PACKED)?;
            }
            mapping.unmap()?;
            for buffer in &buffers {
                assert_eq!(get_words(gl, buffer.name()), [frame; 64]);
            }
            for texture in &textures {
                let format = texture.format();
                let seen = get_texels(gl, texture.name(), format);
                pattern::assert_same(format, &seen, &texels(format, frame), "in GL");
            }
        }
        rig.context.make_current()?;
        assert_error!(interop.map(&rig.stream, &mut buffers), WrongGlContext, "share group");
        Ok(widgets[0].make_current_surfaceless()?)
    })
}

/// The widgets only switch contexts, with no fence, and slow work is queued on both sides.
fn hand_over_follows_the_other_contexts_work(rig: &Rig) -> Result<()> {
    with_widgets(rig, GlProfile::Core, |widgets, gl, interop| {
        let slow_doubling = compute_program(
            gl,
            "layout(std430, binding = 0) buffer Words { uint words[]; };
            layout(location = 0) uniform uint zero;
            void main() {
                uint delay = zero;
                for (int i = 0; i < 60000; i++) delay = delay * delay + zero;
                words[gl_GlobalInvocationID.x + delay] *= 2u;
            }",
        );
        let created = interop.create_buffer::<u32>(64)?;
        for mut buffer in [created, interop.adopt_buffer(new_buffer(gl, &[0; 64]))?] {
            let mut expected = 0;
            for frame in 0..12 {
                widgets[frame % 2].make_current_surfaceless()?;
                let mut mapping = interop.map(&rig.stream, &mut buffer)?;
                rig.kernels.sleep(&rig.stream, 2000)?;
                rig.kernels.add(&rig.stream, &mut mapping.get(), 1)?;
                mapping.unmap()?;
                unsafe {
                    gl.use_program(Some(slow_doubling));
                    gl.bind_buffer_base(
                        SHADER_STORAGE_BUFFER,
                        0,
                        Some(NativeBuffer(buffer.name())),
                    );
                    gl.dispatch_compute(1, 1, 1);
                    gl.memory_barrier(ALL_BARRIER_BITS);
                }
                expected = (expected + 1) * 2;
            }
            assert_eq!(get_words(gl, buffer.name()), [expected; 64]);
        }
        Ok(())
    })
}

fn ring_is_received_by_each_widget_in_turn(rig: &Rig) -> Result<()> {
    with_widgets(rig, GlProfile::Core, |widgets, gl, interop| {
        let slots = (0..3).map(|_| interop.create_buffer::<u32>(64));
        let slots = slots.collect::<gl_cuda::Result<Vec<_>>>()?;
        let (mut gl_end, mut cuda_end) = interop.create_ring(ToGl, Delivery::Fifo, slots)?;
        let kernels = rig.kernels.clone();
        let worker = std::thread::spawn(move || -> gl_cuda::Result<()> {
            let stream = cuda_end.cuda().new_stream()?;
            for frame in 0..40 {
                let mut slot = cuda_end.acquire(&stream)?;
                kernels.fill(&stream, &mut slot.get(), frame)?;
                slot.publish(())?;
            }
            Ok(())
        });
        for frame in 0..40 {
            widgets[frame as usize % 2].make_current_surfaceless()?;
            assert_eq!(get_words(gl, gl_end.receive()?.name()), pattern::words(64, frame));
        }
        Ok(worker.join().unwrap()?)
    })
}

/// Qt destroys a widget's context when the widget moves to another window.
fn handles_outlive_the_context_that_made_them(rig: &Rig) -> Result<()> {
    with_widgets(rig, GlProfile::Core, |widgets, gl, interop| {
        let mut buffers =
            [interop.create_buffer::<u32>(64)?, interop.adopt_buffer(new_buffer(gl, &[0; 64]))?];
        let name = new_texture(gl, Format::Rgba8, &[0; 256]);
        let mut texture = interop.adopt_texture::<Tex2d, Format>(name)?;
        for frame in 1..=4 {
            let mut mapping = interop.map(&rig.stream, (&mut buffers, &mut texture))?;
            let (words, mut image) = mapping.get();
            for mut view in words {
                rig.kernels.add(&rig.stream, &mut view, 1)?;
            }
            image.write(Region::ALL, &[frame as u8; 256], Layout::PACKED)?;
            mapping.unmap()?;
            widgets[widgets.len() - 1].make_current_surfaceless()?;
            widgets.drain(..widgets.len() - 1);
            assert!(buffers.iter().all(|buffer| get_words(gl, buffer.name()) == [frame; 64]));
            assert_eq!(get_texels(gl, name, Format::Rgba8), [frame as u8; 256]);
        }
        Ok(())
    })
}

fn texture_of_a_loader_thread_is_adopted(rig: &Rig) -> Result<()> {
    with_widgets(rig, GlProfile::Core, |widgets, gl, interop| {
        let loader = widgets.remove(1).make_not_current()?;
        widgets[0].make_current_surfaceless()?;
        let display = rig.context.display().clone();
        let loading = std::thread::spawn(move || unsafe {
            let context = loader.make_current_surfaceless().unwrap();
            let gl = Context::from_loader_function_cstr(|name| display.get_proc_address(name));
            let texture = new_texture(&gl, Format::Rgba8, &pattern::bytes(256, 1));
            let buffer = new_buffer(&gl, &pattern::words(64, 5));
            gl.finish();
            drop(context.make_not_current());
            (texture, buffer)
        });
        let (texture_name, buffer_name) = loading.join().unwrap();
        let mut both = (
            interop.adopt_texture::<Tex2d, Format>(texture_name)?,
            interop.adopt_buffer::<u32>(buffer_name)?,
        );
        let mut mapping = interop.map(&rig.stream, &mut both)?;
        let (mut image, mut words) = mapping.get();
        assert_eq!(image.read(Region::ALL)?, pattern::bytes(256, 1));
        image.write(Region::ALL, &pattern::bytes(256, 2), Layout::PACKED)?;
        rig.kernels.add(&rig.stream, &mut words, 1)?;
        mapping.unmap()?;
        assert_eq!(get_texels(gl, texture_name, Format::Rgba8), pattern::bytes(256, 2));
        assert_eq!(get_words(gl, buffer_name), pattern::words(64, 6));
        Ok(())
    })
}

/// A context keeps an object bound, under its old name, when another context deletes it.
fn object_that_is_deleted_and_still_bound_elsewhere_does_no_harm(rig: &Rig) -> Result<()> {
    with_widgets(rig, GlProfile::Core, |widgets, gl, interop| unsafe {
        let dead_texture = NativeTexture(new_texture(gl, Format::Depth32F, &[0; 256]));
        let dead_buffer = NativeBuffer(new_buffer(gl, &[0; 4]));
        gl.bind_texture(TEXTURE_2D, Some(dead_texture));
        gl.bind_image_texture(0, Some(dead_texture), 0, false, 0, READ_ONLY, R32F);
        gl.bind_buffer(COPY_WRITE_BUFFER, Some(dead_buffer));
        gl.bind_buffer_base(SHADER_STORAGE_BUFFER, 0, Some(dead_buffer));

        widgets[1].make_current_surfaceless()?;
        gl.delete_texture(dead_texture);
        gl.delete_buffer(dead_buffer);
        // Most drivers give it the dead one's name.
        let name = new_texture(gl, Format::Rgba8, &[7; 256]);

        widgets[0].make_current_surfaceless()?;
        let mut both = (
            interop.adopt_texture::<Tex2d, gl_cuda::format::Rgba8>(name)?,
            interop.create_buffer::<u32>(64)?,
        );
        assert_eq!(interop.map(&rig.stream, &mut both)?.get().0.read(Region::ALL)?, [[7; 4]; 64]);
        Ok(())
    })
}

/// Framebuffers belong to one context, and so does the compatibility profile's pixel transfer.
fn each_contexts_own_state_is_minded(rig: &Rig) -> Result<()> {
    const RED_SCALE: u32 = 0x0D14;
    with_widgets(rig, GlProfile::Compatibility, |widgets, gl, interop| unsafe {
        let mut created = interop.create_texture(Tex2d, Format::Srgb8Alpha8, [8, 8])?;
        let mut floats = interop.create_pixel_buffer(gl_cuda::format::Rgba32F, [8, 8])?;
        interop.map(&rig.stream, &mut created)?.unmap()?;
        floats.write_to(&created)?;

        widgets[1].make_current_surfaceless()?;
        let name = new_texture(gl, Format::Rgba8, &[51; 256]);
        // These get the names that any framebuffer of ours has had in the first context.
        let framebuffers = [(); 4].map(|()| gl.create_named_framebuffer().unwrap());
        for framebuffer in framebuffers {
            let texture = Some(NativeTexture(name));
            gl.named_framebuffer_texture(Some(framebuffer), COLOR_ATTACHMENT0, texture, 0);
        }
        let set: unsafe extern "system" fn(u32, f32) = rig.function(c"glPixelTransferf");
        set(RED_SCALE, 2.0);
        interop.map(&rig.stream, &mut created)?.unmap()?;
        for framebuffer in framebuffers {
            floats.read_from(GlImage::Framebuffer(Some(framebuffer.0)))?;
            let seen = interop.map(&rig.stream, &mut floats)?.get().read()?;
            assert!(seen.as_flattened().iter().all(|value| (value - 0.2).abs() < 1e-4));
        }
        assert_eq!(gl.get_parameter_f32(RED_SCALE), 2.0);
        Ok(())
    })
}
