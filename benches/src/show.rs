//! `show/*`: a CHW tensor of floats becomes an RGBA8 texture, of which GL checks every texel.

use crate::{
    Case,
    ages::{Ages, Side},
    frames::Frames,
    gpu::{Gpu, depth_of},
    measure::Timing,
    raw::{DISCARD, Object, Registered},
    streams::with_worker,
};
use anyhow::{Context, Result};
use gl_cuda::{
    Conversion, ElementType, PresenterOptions, RawTensor, cudarc::driver::DevicePtr, dynamic,
};

/// More than any presenter here has textures, so that a stale frame shows.
const TENSORS: u32 = 5;
const OPAQUE: u32 = 0xff00_0000;

pub fn cases() -> Vec<Case> {
    Case::pictures("show", &["raw", "depth1", "depth2", "depth3", "dynamic", "worker"], show)
}

fn show(gpu: &Gpu, variant: &str, size: [u32; 2]) -> Result<Timing> {
    let (kernels, stream) = (&gpu.kernels, &gpu.stream);
    let shape = [3, size[1] as usize, size[0] as usize];
    let mut tensors = Vec::new();
    let mut addresses = Vec::new();
    for number in 0..TENSORS {
        let tensor = stream.alloc_zeros::<f32>(shape.iter().product())?;
        let address = tensor.device_ptr(stream).0;
        kernels.fill_planes(stream, address, size, number)?;
        tensors.push(tensor);
        addresses.push(address);
    }
    let frames = Frames::new(gpu, size)?;
    let ages = Ages::default();
    let begin =
        |frame| ages.born(Side::Cuda(kernels, stream), frame).map(|()| (frame % TENSORS) as usize);
    let draw = |texture, frame| {
        frames.check(texture, OPAQUE + frame % TENSORS);
        ages.done(Side::Gl(gpu), frame)
    };
    let options = PresenterOptions::new().depth(depth_of(variant)?);

    let (timing, count) = if variant == "raw" {
        let texture = Object::picture(gpu, size)?;
        let mut registered = Registered::new(gpu, [(&texture, DISCARD)])?;
        ages.measure(gpu, |frame| {
            let address = addresses[begin(frame)?];
            registered.map()?;
            kernels.show_planes(stream, address, registered.surface(0)?, size)?;
            registered.unmap()?;
            draw(texture.name, frame)
        })?
    } else if variant == "dynamic" {
        let interop = gpu.interop.dynamic();
        let (mut presenter, mut pusher) = interop.create_presenter(size.into(), options)?;
        let stream = unsafe { dynamic::Stream::from_raw(stream.cu_stream().cast()) };
        ages.measure(gpu, |frame| {
            let tensor = RawTensor::new(addresses[begin(frame)?], ElementType::F32, shape);
            unsafe { pusher.push(&stream, tensor, Conversion::new(), None) }?;
            draw(presenter.texture()?.context("no frame")?.name, frame)
        })?
    } else {
        let (mut presenter, mut pusher) = gpu.interop.create_presenter(size, options)?;
        let tensors = &tensors;
        let mut push = move |frame| -> Result<()> {
            pusher.push(stream, &tensors[begin(frame)?], shape, Conversion::new())?;
            Ok(())
        };
        let mut present = move |frame| draw(presenter.next_texture()?.name, frame);
        if variant == "worker" {
            with_worker(gpu, &ages, present, push)?
        } else {
            ages.measure(gpu, |frame| push(frame).and_then(|()| present(frame)))?
        }
    };
    Ok(timing.verified(frames.all_right(count)))
}
