//! `grab/*` and `cameras/16`: what GL has drawn becomes normalised CHW tensors of halves. Every
//! element of the last frames is checked.

use crate::{
    Case,
    ages::{Ages, Side},
    depth::{Scene, cleared_depth, read_cameras},
    frames::Frames,
    gpu::{Gpu, depth_of},
    measure::Timing,
    raw::{Object, READ_ONLY, Registered},
    streams::with_worker,
};
use anyhow::{Context, Result};
use cudarc::driver::{CudaSlice, DevicePtr, DeviceRepr, ValidAsZeroBits};
use gl_cuda::{CaptureOptions, Conversion, ElementType, GlImage, RawTensor, dynamic, half::f16};

/// Frames go to this many tensors in turn.
const KEPT: u32 = 2;

pub fn cases() -> Vec<Case> {
    let variants = &["raw", "depth1", "depth3", "dynamic", "worker", "rendered"];
    let mut cases = Case::pictures("grab", variants, grab);
    cases.push(Case::new("cameras/16", &["raw", "depth1", "depth3", "renderbuffer"], cameras));
    cases
}

fn normalised() -> Conversion {
    Conversion::new().normalize(&[0.5], &[0.25])
}

/// The tensors that frames go to, with their addresses.
struct Outputs<T> {
    tensors: Vec<CudaSlice<T>>,
    addresses: Vec<u64>,
}

impl<T: DeviceRepr + ValidAsZeroBits> Outputs<T> {
    fn new(gpu: &Gpu, shape: &[usize]) -> Result<Self> {
        let allocate = |_| gpu.stream.alloc_zeros(shape.iter().product());
        let tensors = (0..KEPT).map(allocate).collect::<Result<Vec<_>, _>>()?;
        let addresses = tensors.iter().map(|tensor| tensor.device_ptr(&gpu.stream).0).collect();
        Ok(Self { tensors, addresses })
    }

    fn address(&self, frame: u32) -> u64 {
        self.addresses[(frame % KEPT) as usize]
    }

    fn tensor(&mut self, frame: u32) -> &mut CudaSlice<T> {
        &mut self.tensors[(frame % KEPT) as usize]
    }

    /// Whether `is_right(frame, elements)` holds for each of the last of `count` frames.
    fn all(&mut self, gpu: &Gpu, count: u32, is_right: impl Fn(u32, &[T]) -> bool) -> Result<bool> {
        let mut are_right = true;
        for frame in count - KEPT..count {
            are_right &= is_right(frame, &gpu.stream.clone_dtoh(self.tensor(frame))?);
        }
        Ok(are_right)
    }
}

/// Whether three upright planes with rows of `width` hold the texels that `texel(x, y)` gives.
fn holds_picture(planes: &[f16], width: u32, texel: impl Fn(u32, u32) -> u32) -> bool {
    let expected: [f16; 256] =
        std::array::from_fn(|byte| f16::from_f64((byte as f64 / 255.0 - 0.5) / 0.25));
    (0..).zip(planes.chunks(planes.len() / 3)).all(|(channel, plane): (u32, _)| {
        (0..).zip(plane.chunks(width as usize).rev()).all(|(y, row)| {
            let byte = |x| (texel(x, y) >> (8 * channel)) as u8;
            (0..).zip(row).all(|(x, half)| half.to_bits() == expected[byte(x) as usize].to_bits())
        })
    })
}

fn grab(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let (kernels, stream) = (&gpu.kernels, &gpu.stream);
    let shape = [3, size[1] as usize, size[0] as usize];
    let mut outputs = Outputs::<f16>::new(gpu, &shape)?;
    let texture = Object::picture(gpu, size)?;
    let own = texture.name;
    let source = GlImage::Texture(own);
    let frames = Frames::new(gpu, size)?;
    let ages = Ages::default();
    let draw = |name, frame| ages.born(Side::Gl(gpu), frame).map(|()| frames.draw(name, frame));
    let done = |frame| ages.done(Side::Cuda(kernels, stream), frame);
    let options = CaptureOptions::new().depth(depth_of(variant)?);

    let (timing, count) = if variant == "raw" {
        let mut registered = Registered::new(gpu, [(&texture, READ_ONLY)])?;
        ages.measure(gpu, |frame| {
            draw(own, frame)?;
            registered.map()?;
            kernels.grab_planes(stream, registered.surface(0)?, outputs.address(frame), size)?;
            done(frame)?;
            registered.unmap()
        })?
    } else if variant == "dynamic" {
        let (mut capture, mut reader) =
            gpu.interop.dynamic().create_capture(size.into(), options)?;
        let stream = unsafe { dynamic::Stream::from_raw(stream.cu_stream().cast()) };
        ages.measure(gpu, |frame| {
            draw(own, frame)?;
            capture.grab(source)?;
            reader.receive(&stream, None)?;
            let tensor = RawTensor::new(outputs.address(frame), ElementType::F16, shape);
            unsafe { reader.read_color(tensor, normalised()) }?;
            done(frame)?;
            Ok(reader.release()?)
        })?
    } else {
        let (mut capture, mut reader) = gpu.interop.create_capture(size, options)?;
        let outputs = &mut outputs;
        let mut send = move |frame| -> Result<()> {
            if variant == "rendered" {
                draw(capture.render_targets()?.color.context("no colours")?, frame)?;
                capture.publish()?;
            } else {
                draw(own, frame)?;
                capture.grab(source)?;
            }
            Ok(())
        };
        let mut read = move |frame| -> Result<()> {
            let mut received = reader.receive(stream)?;
            received.read_color(outputs.tensor(frame), shape, normalised())?;
            done(frame)?;
            Ok(received.release()?)
        };
        if variant == "worker" {
            with_worker(gpu, &ages, send, read)?
        } else {
            ages.measure(gpu, |frame| send(frame).and_then(|()| read(frame)))?
        }
    };
    let is_right =
        |frame, planes: &[f16]| holds_picture(planes, size[0], |x, y| frame + x + y * size[0]);
    Ok(timing.verified(outputs.all(gpu, count, is_right)?))
}

/// Sixteen tiles of one framebuffer go to a batch of colours and a batch of depths.
fn cameras(gpu: &Gpu, variant: &str) -> Result<Timing> {
    const SIDE: u32 = 256;
    const WHOLE: [u32; 2] = [4 * SIDE; 2];
    const COLOURS: [usize; 4] = [16, 3, SIDE as usize, SIDE as usize];
    const DEPTHS: [usize; 3] = [16, SIDE as usize, SIDE as usize];
    let (kernels, stream) = (&gpu.kernels, &gpu.stream);
    let mut colours = Outputs::<f16>::new(gpu, &COLOURS)?;
    let mut depths = Outputs::<f32>::new(gpu, &DEPTHS)?;
    let scene = Scene::new(gpu, WHOLE, [false, variant == "renderbuffer"])?;
    let frames = Frames::new(gpu, WHOLE)?;
    let ages = Ages::default();
    let render = |frame| {
        ages.born(Side::Gl(gpu), frame)?;
        scene.render(frame);
        frames.draw(scene.colours.name, frame);
        anyhow::Ok(())
    };
    let done = |frame| ages.done(Side::Cuda(kernels, stream), frame);

    let (timing, count) = if variant == "raw" {
        let new_batch = || Object::buffer(gpu, 4 * DEPTHS.iter().product::<usize>());
        let batches = [new_batch()?, new_batch()?];
        let mut registered = Registered::new(gpu, batches.iter().map(|it| (it, READ_ONLY)))?;
        ages.measure(gpu, |frame| {
            render(frame)?;
            read_cameras(gpu, &batches, SIDE);
            registered.map()?;
            let pixels = [registered.address(0)?, registered.address(1)?];
            let tensors = [colours.address(frame), depths.address(frame)];
            kernels.grab_cameras(stream, pixels, tensors, [SIDE, SIDE, 16])?;
            done(frame)?;
            registered.unmap()
        })?
    } else {
        let options = CaptureOptions::new().cameras(16).depth_buffer(true);
        let (mut capture, mut reader) =
            gpu.interop.create_capture([SIDE; 2], options.depth(depth_of(variant)?))?;
        ages.measure(gpu, |frame| {
            render(frame)?;
            capture.grab(GlImage::Framebuffer(Some(scene.framebuffer.0)))?;
            let mut received = reader.receive(stream)?;
            received.read_color(colours.tensor(frame), COLOURS, normalised())?;
            received.read_depth(depths.tensor(frame), DEPTHS, Conversion::new())?;
            done(frame)?;
            Ok(received.release()?)
        })?
    };
    let has_colours = colours.all(gpu, count, |frame, batch| {
        (0..).zip(batch.chunks(batch.len() / 16)).all(|(camera, planes): (u32, _)| {
            let corner = camera % 4 * SIDE + camera / 4 * SIDE * WHOLE[0];
            holds_picture(planes, SIDE, |x, y| frame + corner + x + y * WHOLE[0])
        })
    })?;
    let has_depths = depths.all(gpu, count, |frame, batch| {
        batch.iter().all(|depth| (depth - cleared_depth(frame)).abs() < 1e-6)
    })?;
    Ok(timing.verified(has_colours && has_depths))
}
