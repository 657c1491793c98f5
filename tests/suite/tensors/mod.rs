//! Conversions between tensors and pictures.

pub mod capture;
mod matrix;
mod numbers;
pub mod presenter;
mod reference;

use crate::graphs::{GLOBAL, end_capture};
use cudarc::driver::{CudaContext, DevicePtr};
use gl_cuda::{
    Conversion, ElementType, Format, GlImage, ImageOptions, RawTensor, ReadOnly, Region, Target,
    TensorLayout, TensorShape, WriteDiscard, bytemuck,
    dynamic::AccessMode,
    format::{Depth24, R8, R32Ui, Rgba8},
    half::f16,
    ring::{Delivery, ToGl},
    target::Tex2d,
};
use gl_cuda_tests::{
    Result, Rig, Test, assert_error, bare, gl_objects::Level, on, pattern, simulator, skip,
};

pub const TESTS: &[Test] = &[
    on!(each, every_combination_agrees_with_the_reference),
    on!(default, usual_combinations_agree_with_the_reference),
    on!(each, workers_tensors_arrive_upright_in_gl),
    on!(each, gls_frames_become_normalised_tensors),
    on!(each, every_byte_survives_both_directions),
    on!(each, depths_become_metres),
    on!(each, levels_convert_on_their_own),
    on!(default, bad_shapes_are_refused_and_change_nothing),
    on!(default, bad_options_are_refused),
    on!(default, bad_addresses_are_refused),
    on!(default, memory_of_another_gpu_is_refused).alone(),
    on!([Shared], graph_captures_the_first_conversion),
    on!(default, offsets_past_4_gib_work),
    bare!(kernel_needs_no_new_driver),
];

fn every_combination_agrees_with_the_reference(rig: &Rig) -> Result<()> {
    matrix::every_format(rig, rig.transport() as u64)
}

fn usual_combinations_agree_with_the_reference(rig: &Rig) -> Result<()> {
    matrix::usual_formats(rig)
}

fn workers_tensors_arrive_upright_in_gl(rig: &Rig) -> Result<()> {
    let slots = (0..3).map(|_| rig.interop.create_texture(Tex2d, Rgba8, [5, 2]).map(WriteDiscard));
    let slots = slots.collect::<Result<Vec<_>, _>>()?;
    let (mut gl_end, mut cuda_end) = rig.interop.create_ring(ToGl, Delivery::Fifo, slots)?;
    let worker = std::thread::spawn(move || -> Result<()> {
        let stream = cuda_end.cuda().new_stream()?;
        for frame in 0..8u8 {
            // The top row is red, and the bottom row has the frame's number in blue.
            let planes = [1.0, 0.0, 0.0, 0.0, 0.0, f32::from(frame) / 255.0].map(|it| [it; 5]);
            let tensor = stream.clone_htod(planes.as_flattened())?;
            let mut slot = cuda_end.acquire(&stream)?;
            slot.get().write_tensor(&tensor, [3, 2, 5], Conversion::new())?;
            slot.publish(frame)?;
        }
        Ok(cuda_end.drain()?)
    });
    for number in 0..8 {
        let frame = gl_end.receive()?;
        let rows = [[[0, 0, number, 255]; 5], [[255, 0, 0, 255]; 5]];
        let texels = rig.read_image(Level::flat(frame.name(), Format::Rgba8, [5, 2]));
        assert_eq!(texels, rows.as_flattened().as_flattened());
    }
    worker.join().unwrap()
}

fn gls_frames_become_normalised_tensors(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [1, 2], 1);
    let mut texture = rig.interop.adopt_texture::<Tex2d, Rgba8>(image.name)?;
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [1, 2])?;
    let mut tensors = [rig.stream.alloc_zeros::<f32>(6)?, rig.stream.alloc_zeros(6)?];
    let conversion = Conversion::new().bgr().normalize(&[0.0, 0.2, 1.0], &[0.5]);
    for frame in 0..4 {
        rig.write_image(image, &[255, 51, 0, 9, 0, 102, 51 * frame, 9]);
        pixels.read_from(GlImage::Texture(image.name))?;
        let mut mapping = rig.interop.map(&rig.stream, ReadOnly((&mut texture, &mut pixels)))?;
        let (texture, pixels) = mapping.get();
        texture.read_tensor(&mut tensors[0], [3, 2, 1], conversion)?;
        pixels.read_tensor(&mut tensors[1], [1, 3, 2, 1], conversion)?;
        mapping.unmap()?;
        for tensor in &tensors {
            let expected = [0.4 * f32::from(frame), 0.0, 0.4, 0.0, -2.0, 0.0];
            let found = rig.stream.clone_dtoh(tensor)?;
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
        }
    }
    Ok(())
}

fn every_byte_survives_both_directions(rig: &Rig) -> Result<()> {
    let bytes: Vec<u8> = (0..=255).collect();
    let source = rig.stream.clone_htod(&bytes)?;
    let mut texture = rig.interop.create_texture(Tex2d, Rgba8, [8, 8])?;
    let mut halves = rig.interop.create_buffer::<f16>(256)?;
    let mut result = rig.stream.alloc_zeros::<u8>(256)?;
    let mut mapping = rig.interop.map(&rig.stream, (&mut texture, &mut halves))?;
    let (mut image, mut halves) = mapping.get();
    image.write_tensor(&source, [8, 8, 4], Conversion::new().flip(false))?;
    assert_eq!(image.read(Region::ALL)?.as_flattened(), bytes);
    // A mapped buffer is a tensor's memory too, and a half tells all bytes apart.
    image.read_tensor(&mut halves, [4, 8, 8], Conversion::new().decode_srgb())?;
    image.write_tensor(&halves, [4, 8, 8], Conversion::new().encode_srgb())?;
    image.read_tensor(&mut result, [8, 8, 4], Conversion::new().flip(false))?;
    assert_eq!(rig.stream.clone_dtoh(&result)?, bytes);
    Ok(())
}

fn depths_become_metres(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Depth24, [3, 1], 1);
    rig.write_image(image, bytemuck::cast_slice(&[0.0f32, 0.75, 1.0]));
    let mut texture = rig.interop.adopt_texture::<Tex2d, Depth24>(image.name)?;
    let mut millimetres = rig.stream.alloc_zeros::<u16>(3)?;
    let mut mapping = rig.interop.map(&rig.stream, ReadOnly(&mut texture))?;
    for ((near, far), expected) in [
        ((1.0, 3.0), [1000, 2000, 3000]),
        ((1.0, f32::INFINITY), [1000, 4000, u16::MAX]),
        ((5.0, 1.0), [5000, 1250, 1000]),
    ] {
        let conversion = Conversion::new().metres(near, far).range(0.0, 1000.0);
        mapping.get().read_tensor(&mut millimetres, [1, 3], conversion)?;
        assert_eq!(rig.stream.clone_dtoh(&millimetres)?, expected);
    }
    Ok(())
}

fn levels_convert_on_their_own(rig: &Rig) -> Result<()> {
    let options = ImageOptions::new().levels(2);
    let mut texture = rig.interop.create_texture_with(Tex2d, R8, [8, 4], options)?;
    let tensor = rig.stream.clone_htod(&[1u8, 2, 3, 4, 5, 6, 7, 8])?;
    let conversion = Conversion::new().region(Region::level(1));
    rig.interop.map(&rig.stream, &mut texture)?.get().write_tensor(&tensor, [2, 4], conversion)?;
    let base = Level::flat(texture.name(), Format::R8, [8, 4]);
    assert_eq!(rig.read_image(base.mip(1)), [5, 6, 7, 8, 1, 2, 3, 4]);
    assert_eq!(rig.read_image(base), [0; 32]);
    Ok(())
}

fn bad_shapes_are_refused_and_change_nothing(rig: &Rig) -> Result<()> {
    let mut texture = rig.interop.create_texture(Tex2d, Rgba8, [3, 3])?;
    let bytes = pattern::bytes(27, 1);
    let mut tensor = rig.stream.clone_htod(&bytes)?;
    let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
    let mut image = mapping.get();
    let mut read = |shape: TensorShape| image.read_tensor(&mut tensor, shape, Conversion::new());
    let chw = TensorShape::new(&[3, 3, 3]).layout(TensorLayout::Chw);
    assert_error!(read([3, 4, 2].into()), InvalidTensor, "[3, 4, 2]", "3x3", "[C, 3, 3]");
    assert_error!(read([5, 3, 3].into()), InvalidTensor, "C is 1 to 4");
    assert_error!(read([3, 3, 3].into()), InvalidTensor, "as HWC and as CHW");
    assert_error!(read([3, 3].into()), InvalidTensor, "1 channels", "RGBA8 has 4");
    assert_error!(read([27].into()), InvalidTensor, "1 axes");
    assert_error!(read([1, 1, 3, 3, 3].into()), InvalidTensor, "5 axes");
    assert_error!(read([usize::MAX; 4].into()), InvalidTensor, "3x3");
    assert_error!(read([0, 3, 3].into()), InvalidTensor, "[0, 3, 3]");
    assert_error!(read([4, 3, 3].into()), OutOfBounds, "0 to 36", "27 elements");
    assert_error!(read(chw.strides(&[9, 3])), InvalidTensor, "2 strides");
    assert_error!(read(chw.offset(1)), OutOfBounds, "1 to 28");
    assert_error!(read(chw.offset(usize::MAX)), OutOfBounds, "27 elements");
    assert_error!(read(chw.strides(&[9, -3, 1])), OutOfBounds, "-6 to 21");
    assert_error!(read(chw.strides(&[isize::MAX, isize::MIN, 1])), OutOfBounds, "27 elements");
    assert_error!(read(chw.strides(&[0, 3, 1])), InvalidTensor, "overlap", "[0, 3, 1]");
    assert_error!(read(chw.strides(&[9, 2, 1])), InvalidTensor, "overlap");
    assert_eq!(rig.stream.clone_dtoh(&tensor)?, bytes);

    // A source may repeat its elements.
    image.write_tensor(&tensor, chw.strides(&[1, 0, 0]), Conversion::new())?;
    assert_eq!(image.read(Region::ALL)?, [[bytes[0], bytes[1], bytes[2], 255]; 9]);
    Ok(())
}

fn bad_options_are_refused(rig: &Rig) -> Result<()> {
    let mut all = (
        rig.interop.create_texture(Tex2d, Rgba8, [5, 5])?,
        rig.interop.create_texture(Tex2d, R32Ui, [5, 5])?,
        rig.interop.create_texture(Tex2d, Depth24, [5, 5])?,
    );
    let tensor = rig.stream.alloc_zeros::<f32>(75)?;
    let mut mapping = rig.interop.map(&rig.stream, &mut all)?;
    let (mut colours, mut labels, mut depths) = mapping.get();
    let plain = Conversion::new();
    let mut write = |conversion| colours.write_tensor(&tensor, [3, 5, 5], conversion);
    assert_error!(write(plain.range(1.0, 1.0)), InvalidConversion, "from 1 to 1");
    assert_error!(write(plain.range(0.0, f32::NAN)), InvalidConversion, "NaN");
    assert_error!(
        write(plain.normalize(&[0.0; 4], &[1.0])),
        InvalidConversion,
        "4 means",
        "3 channels"
    );
    assert_error!(write(plain.normalize(&[0.0], &[])), InvalidConversion, "0 means or deviations");
    assert_error!(write(plain.normalize(&[0.0], &[1.0, 0.0, 1.0])), InvalidConversion, "channel 1");
    assert_error!(write(plain.metres(1.0, 2.0)), InvalidConversion, "RGBA8");
    assert_error!(write(plain.region(Region::level(1))), NoSuchLevel);
    assert_error!(
        labels.write_tensor(&tensor, [5, 5], plain.encode_srgb()),
        InvalidConversion,
        "R32UI"
    );
    for (near, far) in [(0.0, 1.0), (2.0, 2.0), (-1.0, 1.0), (1.0, f32::NAN)] {
        assert_error!(
            depths.write_tensor(&tensor, [5, 5], plain.metres(near, far)),
            InvalidConversion,
            "planes"
        );
    }
    Ok(())
}

fn bad_addresses_are_refused(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let pixels = interop.create_pixel_buffer(Format::R32F, [5, 5].into(), Default::default())?;
    let other = interop.create_pixel_buffer(Format::R32F, [5, 5].into(), Default::default())?;
    let plain = interop.create_buffer(100, Default::default())?;
    let batch = [
        (&pixels, AccessMode::ReadWrite),
        (&other, AccessMode::ReadOnly),
        (&plain, AccessMode::ReadWrite),
    ];
    let mapping = interop.map(&(&rig.stream).into(), &batch)?;
    let write = |index, address| unsafe {
        let tensor = RawTensor::new(address, ElementType::F32, [5, 5]);
        mapping.view(index)?.write_tensor_raw(tensor, Conversion::new())
    };
    let on_host = [0f32; 25];
    let good = mapping.view(2)?.address()?;
    assert_error!(write(0, on_host.as_ptr() as u64), InvalidTensor, "not device memory");
    assert_error!(write(0, 0), InvalidTensor, "not device memory");
    assert_error!(write(0, good + 2), Misaligned, "f32");
    assert_error!(write(0, u64::MAX - 3), OutOfBounds, "reaches so far");
    assert_error!(write(0, mapping.view(0)?.address()?), InvalidTensor, "the other side");
    assert_error!(write(1, good), NotWritable);
    assert_error!(write(2, good), WrongKind, "an image or a pixel buffer");
    Ok(write(0, good)?)
}

fn memory_of_another_gpu_is_refused(rig: &Rig) -> Result<()> {
    if simulator::is_loaded() {
        simulator::control("devices", 2);
    } else if CudaContext::device_count()? < 2 {
        return skip("it needs two GPUs");
    }
    let ordinal = usize::from(rig.interop.cuda().ordinal() == 0);
    let stream = CudaContext::new(ordinal)?.default_stream();
    let tensor = stream.alloc_zeros::<u8>(25)?;
    let raw = RawTensor::new(tensor.device_ptr(&stream).0, ElementType::U8, [5, 5]);
    let mut texture = rig.interop.create_texture(Tex2d, R8, [5, 5])?;
    let mut mapping = rig.interop.map(&rig.stream, &mut texture)?;
    for refused in [mapping.get().write_tensor(&tensor, [5, 5], Conversion::new()), unsafe {
        mapping.get().write_tensor_raw(raw, Conversion::new())
    }] {
        assert_error!(refused, InvalidTensor, "CUDA device 0", "CUDA device 1");
    }
    Ok(())
}

fn graph_captures_the_first_conversion(rig: &Rig) -> Result<()> {
    let mut both =
        (rig.interop.create_texture(Tex2d, R8, [2, 1])?, rig.interop.create_buffer::<f32>(2)?);
    let mut mapping = rig.interop.map(&rig.stream, &mut both)?;
    let (mut image, tensor) = mapping.get();
    rig.stream.begin_capture(GLOBAL)?;
    image.write_tensor(&tensor, [1, 2], Conversion::new())?;
    let graph = end_capture(&rig.stream)?;
    mapping.unmap()?;
    for frame in 0..4 {
        rig.write_buffer(both.1.name(), &[0.2 * f32::from(frame), 1.0]);
        let mapping = rig.interop.map(&rig.stream, &mut both)?;
        graph.launch()?;
        mapping.unmap()?;
        assert_eq!(
            rig.read_image(Level::flat(both.0.name(), Format::R8, [2, 1])),
            [51 * frame, 255]
        );
    }
    Ok(())
}

fn offsets_past_4_gib_work(rig: &Rig) -> Result<()> {
    const PLANE: usize = (2 << 30) + 64;
    simulator::require_gpu()?;
    if rig.interop.cuda().mem_get_info()?.0 < 5 << 30 {
        return skip("it needs 5 GiB of free GPU memory");
    }
    let mut tensor = rig.stream.alloc_zeros::<u8>(2 * PLANE + 4)?;
    let mut pixels = rig.interop.create_pixel_buffer(Rgba8, [4, 1])?;
    let mut mapping = rig.interop.map(&rig.stream, &mut pixels)?;
    let mut pixels = mapping.get();
    let shape = TensorShape::new(&[3, 1, 4]).strides(&[PLANE as isize, 4, 1]);
    pixels.write(&[[1, 2, 3, 4]; 4])?;
    pixels.read_tensor(&mut tensor, shape, Conversion::new())?;
    assert_eq!(rig.stream.clone_dtoh(&tensor.slice(2 * PLANE..))?, [3; 4]);
    pixels.write_tensor(&tensor, shape, Conversion::new().bgr())?;
    assert_eq!(pixels.read()?, [[3, 2, 1, 255]; 4]);
    Ok(())
}

/// A driver for CUDA 11.4 takes PTX of up to version 7.4.
fn kernel_needs_no_new_driver() -> Result<()> {
    let ptx = include_str!("../../../crates/gl-cuda/src/cuda/convert.ptx");
    assert!(ptx.contains("\n.version 7.0\n.target sm_50\n"));
    Ok(())
}
