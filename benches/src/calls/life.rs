//! Starting an `Interop`, and making and dropping objects.

use super::{ADOPTED, ALL, SHAPES, Shape};
use crate::{
    Case,
    gpu::Gpu,
    measure::{self, Timing, timed},
    raw::{Object, Registered},
};
use anyhow::Result;
use gl_cuda::{Format, Target, cudarc::driver::CudaContext, format::Rgba8, sys};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Create,
    Adopt,
    Resize,
    Drop,
}

pub fn cases() -> Vec<Case> {
    let mut cases = vec![Case::new("call/start", ADOPTED, start)];
    for step in [Step::Create, Step::Adopt, Step::Resize, Step::Drop] {
        for (size, shape) in SHAPES {
            let name = format!("call/{}/{size}", format!("{step:?}").to_lowercase());
            let variants = if step == Step::Adopt { ADOPTED } else { ALL };
            cases.push(Case::new(name, variants, move |gpu, it| life(gpu, it, step, shape)));
        }
    }
    cases
}

fn start(gpu: &Gpu, variant: &str) -> Result<Timing> {
    let mut found = None;
    let timing = measure::calls(gpu, || {
        let (ordinal, time) = timed(|| {
            if variant != "raw" {
                return Ok(gpu.context.interop()?.cuda().ordinal());
            }
            let _gl = gpu.context.glow()?;
            let list = sys::Driver::load()?.gl.cuGLGetDevices;
            let mut device = 0;
            unsafe { list(&mut 0, &mut device, 1, sys::CU_GL_DEVICE_LIST_ALL) }.result()?;
            Ok(CudaContext::new(device as usize)?.new_stream()?.context().ordinal())
        })?;
        found = Some(ordinal);
        Ok(time)
    })?;
    Ok(timing.verified(found == Some(gpu.cuda.ordinal())))
}

trait Alive {}
impl<T> Alive for T {}

/// Times one step of an object's life, until the GPU has done its part.
fn life(gpu: &Gpu, variant: &str, step: Step, shape: Shape) -> Result<Timing> {
    let interop = gpu.interop_for(variant)?;
    let own = || match shape {
        Shape::Buffer(bytes) => Object::buffer(gpu, bytes),
        Shape::Image(target, size) => Object::texture(gpu, target, Format::Rgba8, size),
    };
    let adopted = (step == Step::Adopt).then(own).transpose()?;
    let make = || -> Result<Box<dyn Alive + '_>> {
        Ok(match (variant, &adopted, shape) {
            ("raw", Some(object), _) => Box::new(Registered::new(gpu, [(object, 0)])?),
            ("raw", None, _) => {
                let object = own()?;
                Box::new((Registered::new(gpu, [(&object, 0)])?, object))
            }
            (_, Some(it), Shape::Buffer(_)) => Box::new(interop.adopt_buffer::<u8>(it.name)?),
            (_, Some(it), _) => Box::new(interop.adopt_texture::<Target, Rgba8>(it.name)?),
            (_, None, Shape::Buffer(bytes)) => Box::new(interop.create_buffer::<u8>(bytes)?),
            (_, None, Shape::Image(target, size)) => {
                Box::new(interop.create_texture(target, Rgba8, size)?)
            }
        })
    };
    let finished =
        |work: &mut dyn FnMut() -> Result<()>| Ok(timed(|| work().and_then(|()| gpu.finish()))?.1);
    let timing = match (step, variant, shape) {
        (Step::Resize, "raw", _) => {
            let mut alive = make()?;
            measure::calls(gpu, || {
                finished(&mut || make().map(|new| drop(std::mem::replace(&mut alive, new))))
            })
        }
        (Step::Resize, _, Shape::Buffer(bytes)) => {
            let mut buffer = interop.create_buffer::<u8>(bytes)?;
            measure::calls(gpu, || finished(&mut || Ok(buffer.resize(bytes)?)))
        }
        (Step::Resize, _, Shape::Image(target, size)) => {
            let mut texture = interop.create_texture(target, Rgba8, size)?;
            measure::calls(gpu, || finished(&mut || Ok(texture.resize(size)?)))
        }
        _ => measure::calls(gpu, || {
            let mut alive = None;
            let making = finished(&mut || make().map(|made| alive = Some(made)))?;
            let dropping = finished(&mut || {
                alive = None;
                Ok(())
            })?;
            Ok(if step == Step::Drop { dropping } else { making })
        }),
    }?;
    Ok(timing.verified(interop.registry().is_empty() && gpu.check_errors().is_ok()))
}
