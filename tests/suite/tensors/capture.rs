//! Captures, used as simulators and encoders use them.

use crate::pixel_regions::{TILE, depth_of, new_scene, on_each_window, render_cameras, tile};
use cudarc::driver::{CudaStream, DevicePtr};
use gl_cuda::{
    CaptureOptions, CapturedFrame, Conversion, ElementType, Error, Extent, Format, GlImage,
    GrabSource, Interop, RawTensor, Region, Target, TensorLayout, TensorReader, TensorShape,
    bytemuck, dynamic, glow::*, ring::Delivery,
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, observe::allocations, on, pattern, rig};
use std::{sync::Arc, time::Duration};

pub const TESTS: &[Test] = &[
    on!(each, worker_reads_every_frame_of_a_texture_that_is_redrawn),
    on!(each, tiles_of_a_framebuffer_become_two_batches),
    on!(each, tiles_of_the_window_become_two_batches).alone(),
    on!(each, cameras_come_from_layers_from_tiles_or_one_by_one),
    on!(each, frames_are_rendered_straight_into_slots),
    on!(each, separate_images_give_colours_and_metres),
    on!(each, sent_frames_keep_their_size_through_a_resize),
    on!(each, latest_gives_the_newest_frame),
    on!(default, misuse_is_refused_and_loses_nothing),
    on!(each, dynamic_capture_takes_addresses_and_drops_anywhere),
    on!([Shared], steady_grabs_allocate_nothing),
];

fn shape_of(size: Extent, channels: usize) -> TensorShape {
    let [width, height, cameras] = <[u32; 3]>::from(size).map(|side| side as usize);
    TensorShape::from([cameras, height, width, channels]).layout(TensorLayout::Hwc)
}

/// A frame's colours, in GL's order of rows.
fn colours(frame: &mut CapturedFrame, stream: &Arc<CudaStream>) -> gl_cuda::Result<Vec<u8>> {
    let mut tensor = stream.alloc_zeros::<u8>(4 * frame.size().texels())?;
    frame.read_color(&mut tensor, shape_of(frame.size(), 4), Conversion::new().flip(false))?;
    Ok(stream.clone_dtoh(&tensor)?)
}

fn next_colours(reader: &mut TensorReader, rig: &Rig) -> gl_cuda::Result<Vec<u8>> {
    colours(&mut reader.receive(&rig.stream)?, &rig.stream)
}

/// Checks that the next frame is the one that `render_cameras` has drawn as `number`.
fn assert_cameras(reader: &mut TensorReader, number: u32) -> Result<()> {
    let stream = reader.cuda().new_stream()?;
    let mut frame = reader.receive(&stream)?;
    let mut depths = stream.alloc_zeros::<f32>(frame.size().texels())?;
    frame.read_depth(&mut depths, shape_of(frame.size(), 1), Conversion::new())?;
    let colours = colours(&mut frame, &stream)?;
    frame.release()?;
    for (index, (colour, depth)) in (0..).zip(colours.chunks(4).zip(stream.clone_dtoh(&depths)?)) {
        let camera = index / (TILE * TILE);
        assert_eq!(colour, [camera as u8, number as u8, 0, 255]);
        assert!((depth - depth_of(camera, number)).abs() < 1e-6, "camera {camera}: {depth}");
    }
    Ok(())
}

fn with_depths(cameras: u32) -> CaptureOptions {
    CaptureOptions::new().cameras(cameras).depth_buffer(true)
}

fn worker_reads_every_frame_of_a_texture_that_is_redrawn(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [13, 7], 1);
    for depth in [1, 3] {
        let (mut capture, mut reader) =
            rig.interop.create_capture([13, 7], CaptureOptions::new().depth(depth))?;
        let worker = std::thread::spawn(move || -> gl_cuda::Result<u64> {
            let stream = reader.cuda().new_stream()?;
            let mut count = 0;
            loop {
                let mut frame = match reader.receive(&stream) {
                    Err(Error::Disconnected) => return Ok(count),
                    frame => frame?,
                };
                assert_eq!(frame.sequence(), count);
                assert_eq!(colours(&mut frame, &stream)?, pattern::bytes(13 * 7 * 4, count));
                count += 1;
            }
        });
        for frame in 0..20 {
            rig.write_image(image, &pattern::bytes(13 * 7 * 4, frame));
            assert_eq!(capture.grab(GlImage::Texture(image.name))?, frame);
        }
        drop(capture);
        assert_eq!(worker.join().unwrap()?, 20);
    }
    Ok(())
}

fn tiles_of_a_framebuffer_become_two_batches(rig: &Rig) -> Result<()> {
    for (samples, cameras) in [(0, 16), (4, 16), (0, 14)] {
        let framebuffer = new_scene(rig, samples);
        let (mut capture, mut reader) =
            rig.interop.create_capture([TILE; 2], with_depths(cameras).depth(2))?;
        for pair in [0..2, 2..4] {
            for frame in pair.clone() {
                rig.gl(|gl| unsafe {
                    gl.bind_framebuffer(FRAMEBUFFER, Some(framebuffer));
                    render_cameras(gl, frame);
                });
                capture.grab(GlImage::Framebuffer(Some(framebuffer.0)))?;
            }
            pair.into_iter().try_for_each(|frame| assert_cameras(&mut reader, frame))?;
        }
    }
    Ok(())
}

fn tiles_of_the_window_become_two_batches(rig: &Rig) -> Result<()> {
    on_each_window(rig, |_samples| {
        let interop = rig::build(Interop::builder().transport(rig.transport()), &rig.context, &[])?;
        let (mut capture, mut reader) = interop.create_capture([TILE; 2], with_depths(16))?;
        let window = GlImage::Framebuffer(None);
        assert_error!(capture.grab(window), Unsupported, "give a region");
        for frame in 0..4 {
            unsafe { render_cameras(rig.unchecked_gl(), frame) };
            capture.grab(window.region(Region::ALL.size([4 * TILE; 2])))?;
            assert_cameras(&mut reader, frame)?;
        }
        Ok(())
    })
}

fn cameras_come_from_layers_from_tiles_or_one_by_one(rig: &Rig) -> Result<()> {
    // A shader copies rows of whole words, and the driver the others.
    for (format, width) in [(Format::Rgba8, 5), (Format::R8, 8), (Format::R8, 5)] {
        let size = Extent::from([width, 3, 4]);
        let row = width as usize * format.texel_bytes();
        let options = CaptureOptions::new().cameras(4).color(Some(format));
        let (mut capture, mut reader) = rig.interop.create_capture([width, 3], options)?;
        let array = rig.new_image(Some(Target::Tex2dArray), format, size, 1);
        let single = rig.new_image(Some(Target::Tex2d), format, [width, 3], 1);
        let grid = rig.new_image(Some(Target::Tex2d), format, [2 * width, 6], 1);
        for frame in 0..6 {
            let batch = pattern::bytes(12 * row, frame);
            if frame % 3 == 0 {
                rig.write_image(array, &batch);
                capture.grab(GlImage::Texture(array.name))?;
            } else if frame % 3 == 1 {
                let rows = [0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11];
                rig.write_image(grid, &rows.map(|index| &batch[index * row..][..row]).concat());
                capture.grab(GlImage::Texture(grid.name))?;
            } else {
                for camera in [2, 0, 2, 3, 1] {
                    rig.write_image(single, &batch[camera as usize * 3 * row..][..3 * row]);
                    let sent = capture.grab_camera(camera, GlImage::Texture(single.name))?;
                    assert_eq!(sent, (camera == 1).then_some(frame));
                }
            }
            let mut tensor = rig.stream.alloc_zeros::<u8>(batch.len())?;
            let shape = shape_of(size, format.channels());
            let unflipped = Conversion::new().flip(false);
            reader.receive(&rig.stream)?.read_color(&mut tensor, shape, unflipped)?;
            assert_eq!(rig.stream.clone_dtoh(&tensor)?, batch, "{format}, frame {frame}");
        }
    }
    Ok(())
}

fn frames_are_rendered_straight_into_slots(rig: &Rig) -> Result<()> {
    let scene = new_scene(rig, 0);
    let own = rig.gl(|gl| unsafe { gl.create_framebuffer() }).unwrap();
    for cameras in [1, 3] {
        let (mut capture, mut reader) =
            rig.interop.create_capture([TILE; 2], with_depths(cameras).depth(2))?;
        for frame in 0..3 {
            let targets = capture.render_targets()?;
            for camera in 0..cameras {
                rig.gl(|gl| unsafe {
                    gl.bind_framebuffer(FRAMEBUFFER, Some(own));
                    for (point, name) in
                        [(COLOR_ATTACHMENT0, targets.color), (DEPTH_ATTACHMENT, targets.depth)]
                    {
                        let texture = name.map(NativeTexture);
                        if cameras == 1 {
                            gl.framebuffer_texture_2d(FRAMEBUFFER, point, TEXTURE_2D, texture, 0);
                        } else {
                            gl.framebuffer_texture_layer(
                                FRAMEBUFFER,
                                point,
                                texture,
                                0,
                                camera as _,
                            );
                        }
                    }
                    let [red, green] = [camera, frame].map(|it| it as f32 / 255.0);
                    gl.clear_buffer_f32_slice(COLOR, 0, &[red, green, 0.0, 1.0]);
                    gl.clear_buffer_f32_slice(DEPTH, 0, &[depth_of(camera, frame)]);
                });
            }
            assert_eq!(capture.render_targets()?, targets);
            assert_eq!(capture.publish()?, u64::from(frame));
            assert_cameras(&mut reader, frame)?;
        }
        // The next frame may be grabbed.
        rig.gl(|gl| unsafe {
            gl.bind_framebuffer(FRAMEBUFFER, Some(scene));
            render_cameras(gl, 3);
        });
        for camera in 0..cameras {
            capture
                .grab_camera(camera, GlImage::Framebuffer(Some(scene.0)).region(tile(camera)))?;
        }
        assert_cameras(&mut reader, 3)?;
    }
    Ok(())
}

fn separate_images_give_colours_and_metres(rig: &Rig) -> Result<()> {
    let colour = rig.new_image(None, Format::Rgba8, [1, 2], 1);
    let depth = rig.new_image(Some(Target::Tex2d), Format::Depth24, [1, 2], 1);
    let (mut both, mut reader) = rig.interop.create_capture([1, 2], with_depths(1))?;
    let (mut only_depth, mut depth_reader) =
        rig.interop.create_capture([1, 2], with_depths(1).color(None))?;
    let mut rgb = rig.stream.alloc_zeros::<u8>(6)?;
    let mut metres = rig.stream.alloc_zeros::<f32>(4)?;
    let in_metres = Conversion::new().metres(1.0, 3.0);
    for frame in 0..4 {
        rig.write_image(colour, &[1, 2, 3, 0, 4, 5, frame, 0]);
        rig.write_image(depth, bytemuck::cast_slice(&[f32::from(frame % 2), 0.75]));
        let depths = GlImage::Texture(depth.name);
        both.grab(GrabSource::separate(GlImage::Renderbuffer(colour.name), depths))?;
        only_depth.grab(depths)?;

        let mut received = reader.receive(&rig.stream)?;
        received.read_color(&mut rgb, [3, 2, 1], Conversion::new())?;
        received.read_depth(&mut metres.slice_mut(..2), [2, 1], in_metres)?;
        let mut received = depth_reader.receive(&rig.stream)?;
        received.read_depth(&mut metres.slice_mut(2..), [2, 1], in_metres)?;
        assert_error!(
            received.read_color(&mut rgb, [3, 2, 1], in_metres),
            InvalidRing,
            "no colours"
        );
        assert_eq!(rig.stream.clone_dtoh(&rgb)?, [4, 1, 5, 2, frame, 3]);
        let expected = [2.0, 1.0 + 2.0 * f32::from(frame % 2)].repeat(2);
        let found = rig.stream.clone_dtoh(&metres)?;
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
    }
    Ok(())
}

fn sent_frames_keep_their_size_through_a_resize(rig: &Rig) -> Result<()> {
    let (mut capture, mut reader) =
        rig.interop.create_capture([1, 1], CaptureOptions::new().depth(2))?;
    for sides in [[4, 9], [9, 9], [2, 30]] {
        for side in sides {
            let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [side, 3], 1);
            rig.write_image(image, &pattern::bytes(12 * side as usize, side.into()));
            capture.resize([side, 3])?;
            capture.grab(GlImage::Texture(image.name))?;
        }
        for side in sides {
            assert_eq!(
                next_colours(&mut reader, rig)?,
                pattern::bytes(12 * side as usize, side.into())
            );
        }
    }
    Ok(())
}

fn latest_gives_the_newest_frame(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [4, 4], 1);
    let options = CaptureOptions::new().delivery(Delivery::Latest);
    let (mut capture, mut reader) = rig.interop.create_capture([4, 4], options)?;
    for frame in 0..20 {
        rig.write_image(image, &pattern::bytes(64, frame));
        capture.grab(GlImage::Texture(image.name))?;
        if frame % 5 == 4 {
            assert_eq!(next_colours(&mut reader, rig)?, pattern::bytes(64, frame));
        }
    }
    assert_eq!(reader.dropped(), 16);
    Ok(())
}

fn misuse_is_refused_and_loses_nothing(rig: &Rig) -> Result<()> {
    let plain = CaptureOptions::new();
    let create = |options| rig.interop.create_capture([4, 4], options);
    assert_error!(create(plain.color(None)), InvalidRing, "colours, a depth buffer");
    assert_error!(create(plain.color(Some(Format::Depth32F))), InvalidRing, "depth buffer");
    assert_error!(create(plain.depth(0)), InvalidRing, "1 to 64");
    assert_error!(create(plain.cameras(0)), InvalidSize);
    assert_error!(create(plain.cameras(u32::MAX)), InvalidSize, "2 GiB");
    assert_error!(rig.interop.create_capture([4, 4, 2], plain), InvalidSize, "one camera's");

    let (mut capture, mut reader) = create(plain.cameras(2))?;
    let texture = |size: [u32; 2]| {
        let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, size, 1);
        rig.write_image(image, &vec![7; 4 * image.size.texels()]);
        GlImage::Texture(image.name)
    };
    assert_error!(reader.receive(&rig.stream), WouldDeadlock);
    assert!(reader.receive_timeout(&rig.stream, Duration::ZERO)?.is_none());
    assert_error!(capture.grab(texture([9, 4])), Unsupported, "9x4", "8x4");
    assert_error!(capture.grab(texture([8, 8])), Unsupported, "8x8", "8x4");
    assert_error!(capture.grab(texture([4, 4])), Unsupported, "2 tiles of 4x4");
    assert_error!(capture.grab_camera(0, texture([8, 4])), WrongSize, "8x4", "4x4");
    assert_error!(capture.grab_camera(2, texture([4, 4])), OutOfBounds, "camera 2", "has 2");
    assert_error!(capture.resize([0, 4]), InvalidSize);
    assert_eq!(capture.grab_camera(1, texture([4, 4]))?, None);
    assert_error!(capture.publish(), InvalidRing, "once it is whole");
    assert_error!(capture.render_targets(), InvalidRing, "grabbed or rendered");
    assert_eq!(capture.grab_camera(0, texture([4, 4]))?, Some(0));
    assert!(!capture.wait_for_slot(Duration::ZERO)?);

    let mut frame = reader.receive(&rig.stream)?;
    let mut tensor = rig.stream.alloc_zeros::<f32>(128)?;
    let conversion = Conversion::new();
    assert_error!(frame.read_color(&mut tensor, [3, 4, 4], conversion), InvalidTensor, "4x4x2");
    assert_error!(frame.read_depth(&mut tensor, [2, 4, 4], conversion), InvalidRing, "no depths");
    assert_eq!(colours(&mut frame, &rig.stream)?, [7; 128]);
    drop(frame);
    drop(reader);
    assert_error!(capture.grab(texture([8, 4])), Disconnected);
    Ok(())
}

fn dynamic_capture_takes_addresses_and_drops_anywhere(rig: &Rig) -> Result<()> {
    let image = rig.new_image(Some(Target::Tex2d), Format::Rgba8, [5, 1], 1);
    let (mut capture, mut reader) =
        rig.interop.dynamic().create_capture([5, 1].into(), CaptureOptions::new())?;
    let stream = unsafe { dynamic::Stream::from_raw(rig.stream.cu_stream().cast()) };
    let memory = rig.stream.alloc_zeros::<u8>(20)?;
    let tensor = RawTensor::new(memory.device_ptr(&rig.stream).0, ElementType::U8, [1, 5, 4]);
    assert_error!(unsafe { reader.read_color(tensor, Conversion::new()) }, InvalidRing, "no frame");
    for frame in 0..4 {
        rig.write_image(image, &pattern::bytes(20, frame));
        capture.grab(GlImage::Texture(image.name))?;
        let info = reader.receive(&stream, None)?.unwrap();
        assert_eq!((info.sequence, info.size), (frame, [5, 1].into()));
        unsafe { reader.read_color(tensor, Conversion::new()) }?;
        reader.release()?;
        assert_eq!(rig.stream.clone_dtoh(&memory)?, pattern::bytes(20, frame));
    }
    std::thread::spawn(move || assert_error!(capture.render_targets(), WrongThread))
        .join()
        .unwrap();
    assert_error!(reader.receive(&stream, None), Disconnected);
    Ok(())
}

fn steady_grabs_allocate_nothing(rig: &Rig) -> Result<()> {
    let scene = GlImage::Framebuffer(Some(new_scene(rig, 0).0));
    let (mut capture, mut reader) = rig.interop.create_capture([TILE; 2], with_depths(16))?;
    let mut tensor = rig.stream.alloc_zeros::<f32>(16 * 64)?;
    let mut run = |frames| {
        (0..frames).try_for_each(|_| {
            capture.grab(scene)?;
            reader.receive(&rig.stream)?.read_depth(&mut tensor, [16, 8, 8], Conversion::new())
        })
    };
    run(20)?;
    let before = allocations();
    run(20)?;
    assert_eq!(allocations(), before);
    Ok(())
}
