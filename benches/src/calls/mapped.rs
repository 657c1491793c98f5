//! Hand-overs in unusual company, and the objects that kernels take.

use super::ALL;
use crate::{
    Case,
    frames::Frames,
    gpu::Gpu,
    measure::{self, Timing, timed},
    raw::{self, Object, Registered},
};
use anyhow::Result;
use gl_cuda::{
    Sampler,
    cudarc::driver::{CudaStream, sys as cu},
    format::Rgba8,
    target::Tex2d,
};

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("call/surface", ALL, |gpu, it| objects(gpu, it, false)),
        Case::new("call/texture-object", ALL, |gpu, it| objects(gpu, it, true)),
        Case::new("call/map-among/0", ALL, |gpu, it| map_among(gpu, it, 0)),
        Case::new("call/map-among/10000", ALL, |gpu, it| map_among(gpu, it, 10_000)),
        Case::new("call/map-also-on", ALL, |gpu, it| two_streams(gpu, it, true)),
        Case::new("call/map-changing-streams", ALL, |gpu, it| two_streams(gpu, it, false)),
    ]
}

/// The usual code makes an object at each map and destroys it. We look one up.
fn objects(gpu: &Gpu, variant: &str, samples: bool) -> Result<Timing> {
    let interop = gpu.interop_for(variant)?;
    let own = Object::picture(gpu, [64, 64])?;
    let mut object = 0;
    let mut registered = Registered::new(gpu, [(&own, 0)])?;
    let mut texture = interop.create_texture(Tex2d, Rgba8, [64, 64])?;
    let timing = measure::calls(gpu, || {
        let time;
        if variant == "raw" {
            registered.map()?;
            (object, time) = timed(|| unsafe {
                let array = registered.array(0)?;
                let mut texture = 0;
                if !samples {
                    return raw::surface_of(array)
                        .inspect(|&surface| _ = cu::cuSurfObjectDestroy(surface));
                }
                cu::cuTexObjectCreate(
                    &mut texture,
                    &raw::describe(array),
                    &std::mem::zeroed(),
                    std::ptr::null(),
                )
                .result()?;
                Ok(cu::cuTexObjectDestroy(texture).result().map(|()| texture)?)
            })?;
            registered.unmap()?;
        } else {
            let mut mapping = interop.map(&gpu.stream, &mut texture)?;
            (object, time) = timed(|| {
                Ok(if samples {
                    mapping.get().texture(Sampler::new())?.raw()
                } else {
                    mapping.get().surface(0)?.raw()
                })
            })?;
        }
        gpu.finish().map(|()| time)
    })?;
    Ok(timing.verified(object != 0))
}

fn map_among(gpu: &Gpu, variant: &str, others: usize) -> Result<Timing> {
    let interop = gpu.interop_for(variant)?;
    let own = Object::buffer(gpu, 64)?;
    let _others = (0..others)
        .filter(|_| variant != "raw")
        .map(|_| interop.create_buffer::<u8>(64))
        .collect::<Result<Vec<_>, _>>()?;
    let raw_others = (0..others)
        .filter(|_| variant == "raw")
        .map(|_| Object::buffer(gpu, 64))
        .collect::<Result<Vec<_>>>()?;
    let _registered = Registered::new(gpu, raw_others.iter().map(|it| (it, 0)))?;
    let mut registered = Registered::new(gpu, [(&own, 0)])?;
    let mut buffer = interop.create_buffer::<u8>(64)?;
    let mut address = 0;
    let timing = measure::calls(gpu, || {
        let time;
        (address, time) = timed(|| match variant {
            "raw" => registered
                .map()
                .and_then(|()| registered.address(0))
                .and_then(|it| registered.unmap().map(|()| it)),
            _ => Ok(interop.map(&gpu.stream, &mut buffer)?.get().address()),
        })?;
        gpu.finish().map(|()| time)
    })?;
    Ok(timing.verified(address != 0))
}

/// Each kernel runs on another stream than its hand-over, or else the hand-overs take turns on two.
fn two_streams(gpu: &Gpu, variant: &str, crosses: bool) -> Result<Timing> {
    let size = [1920, 1080];
    let interop = gpu.interop_for(variant)?;
    let frames = Frames::new(gpu, size)?;
    let own = Object::picture(gpu, size)?;
    let mut registered = Registered::new(gpu, [(&own, 0)])?;
    let event = gpu.cuda.new_event(None)?;
    let mut texture = interop.create_texture(Tex2d, Rgba8, size)?;
    let streams = [gpu.stream.clone(), gpu.cuda.new_stream()?];
    let (timing, count) = measure::frames(gpu, |frame| {
        let turn = frame as usize % 2;
        let [main, worker] = if crosses { [0, 1] } else { [turn; 2] }.map(|it| &streams[it]);
        if variant == "raw" {
            let order = |from, to: &CudaStream| match crosses {
                true => event.record(from).and_then(|()| to.wait(&event)),
                false => Ok(()),
            };
            registered.stream = main.clone();
            registered.map()?;
            order(main, worker)?;
            gpu.kernels.paint(worker, registered.surface(0)?, size, frame)?;
            order(worker, main)?;
            registered.unmap()?;
        } else {
            let mut mapping = interop.map(main, &mut texture)?;
            mapping.also_on(worker)?;
            gpu.kernels.paint(worker, mapping.get().surface(0)?.raw(), size, frame)?;
        }
        frames.check(if variant == "raw" { own.name } else { texture.name() }, frame);
        Ok(())
    })?;
    Ok(timing.verified(frames.all_right(count)))
}
