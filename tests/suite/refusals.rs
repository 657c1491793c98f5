//! What cannot work gets an error that says why, and leaves everything usable.

use crate::buffers::{assert_works, filled};
use gl_cuda::{
    Format, ImageOptions, Interop, Target, Transport, bytemuck,
    format::{Depth32F, Rgba8, Rgba32F},
    glow::{self, HasContext},
    headless::Profile,
    target::{Cube, Rectangle, Tex2d, Tex2dArray, Tex3d},
};
use gl_cuda_tests::{Result, Rig, Setup, Test, assert_error, on, simulator, skip};

pub const TESTS: &[Test] = &[
    on!(each, impossible_sizes_are_refused),
    on!(default, debug_form_of_an_error_is_its_message),
    on!(each, odd_element_types_are_refused),
    on!([Registered, Staged], objects_that_cuda_cannot_take_name_the_way_that_works),
    on!([Staged], bordered_texture_is_refused),
    on!(each, out_of_memory_is_an_error),
    on!(default, options_that_rule_out_a_transport_say_so),
    on!(each, handles_and_streams_of_others_are_refused),
];

fn impossible_sizes_are_refused(rig: &Rig) -> Result<()> {
    let interop = &rig.interop;
    assert_error!(interop.create_texture(Target::Tex1d, Rgba8, [4, 2]), InvalidSize, "one row");
    assert_error!(interop.create_buffer::<u32>(usize::MAX / 2), InvalidSize, "overflows");
    assert_error!(interop.create_texture(Tex2d, Rgba8, [0, 4]), InvalidSize, "0");
    assert_error!(interop.create_texture(Tex2d, Rgba8, [4, 4, 2]), InvalidSize, "no depth");
    assert_error!(interop.create_texture(Cube, Rgba8, [4, 5]), InvalidSize, "square");
    assert_error!(interop.create_texture(Tex2d, Rgba8, [1 << 20, 1]), InvalidSize, "GL's limit");
    assert_error!(interop.create_texture(Tex3d, Rgba32F, [u32::MAX; 3]), InvalidSize, "GL's limit");
    assert_error!(interop.create_texture(Tex3d, Depth32F, [4; 3]), InvalidSize, "3D depth");
    assert_error!(interop.create_pixel_buffer(Rgba32F, [u32::MAX; 2]), InvalidSize, "2 GiB");
    let levels = |count| ImageOptions::new().levels(count);
    assert_error!(
        interop.create_texture_with(Tex2d, Rgba8, [4, 4], levels(4)),
        InvalidSize,
        "1 to 3 levels"
    );
    assert_error!(interop.create_texture_with(Tex2d, Rgba8, [4, 4], levels(0)), InvalidSize);
    assert_error!(interop.create_texture_with(Rectangle, Rgba8, [4, 4], levels(2)), InvalidSize);
    assert_error!(
        interop.create_renderbuffer_with(Rgba8, [4, 4], levels(2)),
        InvalidSize,
        "only textures"
    );
    assert_error!(
        interop.create_texture_with(Tex3d, Rgba8, [4; 3], ImageOptions::new().gather()),
        InvalidSize,
        "gather"
    );
    if simulator::is_loaded() {
        assert_error!(
            interop.create_texture(Tex2dArray, Rgba8, [1, 1, 1500]),
            InvalidSize,
            "CUDA's limit"
        );
    }
    assert_works(rig, &mut filled(rig, 4, 0)?)
}

/// That is the form that Rust prints when `main` returns an error.
fn debug_form_of_an_error_is_its_message(rig: &Rig) -> Result<()> {
    let error = rig.interop.create_buffer::<u32>(usize::MAX).unwrap_err();
    assert_eq!(format!("{error:?}"), error.to_string());
    Ok(())
}

fn odd_element_types_are_refused(rig: &Rig) -> Result<()> {
    #[derive(Clone, Copy)]
    #[repr(C, align(512))]
    struct Wide([u8; 512]);
    unsafe impl bytemuck::Zeroable for Wide {}
    unsafe impl bytemuck::Pod for Wide {}
    assert_error!(rig.interop.create_buffer::<()>(4), UnsupportedElement, "no size");
    assert_error!(
        rig.interop.adopt_buffer::<[u8; 0]>(rig.new_buffer(&[0u8; 4])),
        UnsupportedElement
    );
    assert_error!(rig.interop.create_buffer::<Wide>(4), UnsupportedElement, "aligned");
    Ok(())
}

fn objects_that_cuda_cannot_take_name_the_way_that_works(rig: &Rig) -> Result<()> {
    use glow::*;
    let adopt = |target, store: &dyn Fn(&Context)| {
        let name = rig.new_texture(target);
        rig.with_texture(target, name, store);
        rig.interop.adopt_texture::<Target, Format>(name)
    };
    let flat =
        |format| adopt(TEXTURE_2D, &|gl| unsafe { gl.tex_storage_2d(TEXTURE_2D, 1, format, 8, 8) });
    assert_error!(flat(RGB9_E5), Unsupported, "0x8c3d", "PixelBuffer::read_from");
    assert_error!(flat(COMPRESSED_RED_RGTC1), Unsupported, "compressed");
    assert_error!(adopt(TEXTURE_2D, &|_| ()), NoStorage);
    assert_error!(adopt(TEXTURE_1D_ARRAY, &|_| ()), Unsupported, "1D arrays");
    assert_error!(adopt(TEXTURE_CUBE_MAP_ARRAY, &|_| ()), Unsupported, "cube map arrays");
    assert_error!(adopt(TEXTURE_BUFFER, &|_| ()), Unsupported, "adopt the buffer");
    assert_error!(
        adopt(TEXTURE_2D_MULTISAMPLE, &|_| ()),
        Unsupported,
        "multisampled",
        "PixelBuffer::read_from"
    );
    let one_face = |gl: &Context| unsafe {
        gl.tex_image_2d(
            TEXTURE_CUBE_MAP_POSITIVE_X,
            0,
            RGBA8 as i32,
            4,
            4,
            0,
            RGBA,
            UNSIGNED_BYTE,
            PixelUnpackData::Slice(None),
        )
    };
    assert_error!(adopt(TEXTURE_CUBE_MAP, &one_face), Unsupported, "faces");
    let multisampled = rig.gl(|gl| unsafe {
        let renderbuffer = gl.create_renderbuffer().unwrap();
        gl.bind_renderbuffer(RENDERBUFFER, Some(renderbuffer));
        gl.renderbuffer_storage_multisample(RENDERBUFFER, 4, RGBA8, 8, 8);
        renderbuffer.0
    });
    assert_error!(
        rig.interop.adopt_renderbuffer::<Rgba8>(multisampled),
        Unsupported,
        "multisampled"
    );
    assert_error!(
        rig.interop.adopt_texture::<Tex2d, Rgba8>(7777.try_into()?),
        NoSuchObject,
        "texture 7777"
    );

    let mut buffer = rig.interop.adopt_buffer(rig.new_buffer(&[0u32; 4]))?;
    rig.with_buffer(buffer.name(), |gl| unsafe {
        gl.map_buffer_range(ARRAY_BUFFER, 0, 16, MAP_READ_BIT)
    });
    assert_error!(rig.interop.map(&rig.stream, &mut buffer), Unsupported, "glUnmapBuffer");
    rig.with_buffer(buffer.name(), |gl| unsafe { gl.unmap_buffer(ARRAY_BUFFER) });
    assert_works(rig, &mut buffer)
}

fn bordered_texture_is_refused(rig: &Rig) -> Result<()> {
    rig.run_other(Setup { profile: Profile::Compatibility, ..rig.setup }, |rig| {
        let (target, name) = (glow::TEXTURE_2D, rig.new_texture(glow::TEXTURE_2D));
        let border = rig.with_texture(target, name, |gl| unsafe {
            gl.tex_image_2d(
                target,
                0,
                glow::RGBA8 as i32,
                6,
                6,
                1,
                glow::RGBA,
                glow::UNSIGNED_BYTE,
                glow::PixelUnpackData::Slice(None),
            );
            gl.get_tex_level_parameter_i32(target, 0, 0x1005)
        });
        if border == 0 {
            return skip("this GL strips borders");
        }
        assert_error!(rig.interop.adopt_texture::<Tex2d, Rgba8>(name), Unsupported, "border");
        Ok(())
    })
}

fn out_of_memory_is_an_error(rig: &Rig) -> Result<()> {
    let too_much = rig.interop.cuda().mem_get_info()?.1 * 2;
    assert_error!(rig.interop.create_buffer::<u8>(too_much), OutOfMemory);
    assert_works(rig, &mut filled(rig, 4, 0)?)
}

fn options_that_rule_out_a_transport_say_so(rig: &Rig) -> Result<()> {
    assert_eq!(rig.interop.create_buffer::<u8>(4)?.transport(), Transport::Shared);
    let shared = ImageOptions::new().transport(Transport::Shared);
    assert_error!(
        rig.interop.create_renderbuffer_with(Rgba8, [4, 4], shared),
        TransportUnavailable,
        "no renderbuffers"
    );
    assert_eq!(rig.interop.create_renderbuffer(Rgba8, [4, 4])?.transport(), Transport::Registered);
    Ok(())
}

fn handles_and_streams_of_others_are_refused(rig: &Rig) -> Result<()> {
    let mut buffer = filled(rig, 4, 0)?;
    let other = Interop::from_glutin(rig.context.display())?;
    assert_error!(other.map(&rig.stream, &mut buffer), ForeignHandle);
    assert_error!(
        other.create_ring::<_, _, ()>(
            gl_cuda::ring::ToGl,
            gl_cuda::ring::Delivery::Fifo,
            [&mut buffer]
        ),
        ForeignHandle
    );
    let foreign = unsafe {
        cudarc::driver::CudaContext::from_raw_context(0, 0, crate::contexts::raw_context()?.cast())
    }?;
    let stream = foreign.new_stream()?;
    assert_error!(rig.interop.map(&stream, &mut buffer), ForeignStream);
    assert_error!(rig.interop.map(&rig.stream, &mut buffer)?.also_on(&stream), ForeignStream);
    drop((stream, foreign));
    assert_works(rig, &mut buffer)
}
