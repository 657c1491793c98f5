//! A ring's ends with their direction as a value, so that one script serves all three.

use super::{
    case::{Case, Direction},
    scene::{Call, Gpu, Objects, WORDS},
};
use gl_cuda::{
    Interop, Result,
    ring::{CudaEnd, Delivery, GlEnd, GlProduces, GlReceives, RoundTrip, ToCuda, ToGl},
};
use std::{ops::ControlFlow, time::Duration};

/// Called while a slot or a frame is in hand, to let the ending happen. See `Scene::end`.
pub type AtPoint<'a> = Option<&'a dyn Fn() -> ControlFlow<()>>;

pub enum AnyGlEnd {
    ToGl(GlEnd<ToGl, Objects>),
    ToCuda(GlEnd<ToCuda, Objects>),
    RoundTrip(GlEnd<RoundTrip, Objects>),
}

pub enum AnyCudaEnd {
    ToGl(CudaEnd<ToGl, Objects>),
    ToCuda(CudaEnd<ToCuda, Objects>),
    RoundTrip(CudaEnd<RoundTrip, Objects>),
}

pub fn create_ring(
    interop: &Interop,
    direction: Direction,
    delivery: Delivery,
    slots: Vec<Objects>,
) -> Result<(AnyGlEnd, AnyCudaEnd)> {
    Ok(match direction {
        Direction::ToGl => {
            let (gl_end, cuda_end) = interop.create_ring(ToGl, delivery, slots)?;
            (AnyGlEnd::ToGl(gl_end), AnyCudaEnd::ToGl(cuda_end))
        }
        Direction::ToCuda => {
            let (gl_end, cuda_end) = interop.create_ring(ToCuda, delivery, slots)?;
            (AnyGlEnd::ToCuda(gl_end), AnyCudaEnd::ToCuda(cuda_end))
        }
        Direction::RoundTrip => {
            let (gl_end, cuda_end) = interop.create_ring(RoundTrip, delivery, slots)?;
            (AnyGlEnd::RoundTrip(gl_end), AnyCudaEnd::RoundTrip(cuda_end))
        }
    })
}

impl AnyGlEnd {
    pub fn publish(&mut self, case: Case, at_point: AtPoint) -> Result<()> {
        match self {
            Self::ToGl(_) => unreachable!("CUDA produces"),
            Self::ToCuda(end) => publish(end, case, at_point),
            Self::RoundTrip(end) => publish(end, case, at_point),
        }
    }

    /// Returns whether a frame came. GL then holds it until the next.
    pub fn receive(&mut self, timeout: Duration) -> Result<bool> {
        match self {
            Self::ToGl(end) => Ok(end.receive_timeout(timeout)?.is_some()),
            Self::ToCuda(_) => unreachable!("CUDA consumes"),
            Self::RoundTrip(end) => Ok(end.receive_timeout(timeout)?.is_some()),
        }
    }

    /// Gives up the frame that GL holds, if it receives any.
    pub fn release(&mut self) -> Result<()> {
        match self {
            Self::ToGl(end) => end.release(),
            Self::ToCuda(_) => Ok(()),
            Self::RoundTrip(end) => end.release(),
        }
    }

    /// Makes each call that the direction has, after the ending.
    pub fn check_calls(&mut self, case: Case, new_slots: Vec<Objects>) {
        match self {
            Self::ToGl(end) => {
                check_consumer(end, case);
                case.check(Call::Gl, end.replace_slots(new_slots));
            }
            Self::ToCuda(end) => {
                check_producer(end, case);
                case.check(Call::Gl, end.replace_slots(new_slots));
            }
            Self::RoundTrip(end) => {
                check_producer(end, case);
                check_consumer(end, case);
                case.check(Call::Gl, end.replace_slots(new_slots));
            }
        }
    }
}

fn publish(end: &mut GlEnd<impl GlProduces, Objects>, case: Case, at_point: AtPoint) -> Result<()> {
    let slot = end.acquire()?;
    let Some(at_point) = at_point else { return slot.publish(()).map(drop) };
    if at_point().is_continue() {
        case.check(Call::Gl, slot.publish(()));
    }
    Ok(())
}

fn check_producer(end: &mut GlEnd<impl GlProduces, Objects>, case: Case) {
    case.check(Call::Gl, end.acquire());
    case.check(Call::Gl, end.drain());
}

fn check_consumer(end: &mut GlEnd<impl GlReceives, Objects>, case: Case) {
    case.check(Call::Gl, end.receive());
    case.check(Call::Gl, end.release());
}

/// The body of `AnyCudaEnd::pass_frame`, for a slot and for a frame, which share no trait.
macro_rules! work_and_pass_on {
    ($taken:expr, $pass_on:ident($($value:expr)?), $gpu:ident, $case:ident, $at_point:ident) => {{
        let Some(mut guard) = $taken else { return Ok(false) };
        $gpu.work_on(guard.get())?;
        match $at_point {
            None => _ = guard.$pass_on($($value)?)?,
            Some(at_point) => {
                let (mut words, _) = guard.get();
                if at_point().is_continue() {
                    $case.check(Call::View, words.write(&[7; WORDS]));
                    $case.check(Call::CudaEnd, guard.$pass_on($($value)?));
                }
            }
        }
        Ok(true)
    }};
}

impl AnyCudaEnd {
    /// Takes a slot or a frame, works on it, and passes it on. Returns whether there was one.
    pub fn pass_frame(
        &mut self,
        gpu: &Gpu,
        case: Case,
        timeout: Duration,
        at_point: AtPoint,
    ) -> Result<bool> {
        match self {
            Self::ToGl(end) => {
                let slot = end.acquire_timeout(&gpu.stream, timeout)?;
                work_and_pass_on!(slot, publish(()), gpu, case, at_point)
            }
            Self::ToCuda(end) => {
                let frame = end.receive_timeout(&gpu.stream, timeout)?;
                work_and_pass_on!(frame, release(), gpu, case, at_point)
            }
            Self::RoundTrip(end) => {
                let frame = end.receive_timeout(&gpu.stream, timeout)?;
                work_and_pass_on!(frame, release(), gpu, case, at_point)
            }
        }
    }

    /// Asks for a slot or a frame after the ending. It launches nothing: the stream may be stale.
    pub fn check_calls(&mut self, gpu: &Gpu, case: Case) {
        match self {
            Self::ToGl(end) => case.check(Call::CudaEnd, end.try_acquire(&gpu.stream)),
            Self::ToCuda(end) => case.check(Call::CudaEnd, end.try_receive(&gpu.stream)),
            Self::RoundTrip(end) => case.check(Call::CudaEnd, end.try_receive(&gpu.stream)),
        }
    }
}
