//! The script of a program that has a ring.

use super::{
    case::{Direction, RingPoint, Thread},
    ring_ends::{AnyCudaEnd, AnyGlEnd, AtPoint, create_ring},
    scene::{Objects, Scene, Things, create_objects},
    worker::{PATIENCE, Worker},
};
use gl_cuda::{Interop, ring::Delivery};
use gl_cuda_tests::Result;
use std::{ops::ControlFlow, rc::Rc, time::Duration};

pub fn run(
    scene: &Scene,
    interop: &Interop,
    direction: Direction,
    delivery: Delivery,
    point: RingPoint,
    thread: Thread,
) -> Result<Things> {
    let case = scene.case;
    // Besides the queued frames, each end may hold one.
    let slots = create_slots(interop, case.frames + 2)?;
    let new_slots = create_slots(interop, 3)?;
    let (gl_end, cuda_end) = create_ring(interop, direction, delivery, slots)?;
    let cuda_side = match thread {
        Thread::Local => CudaSide::Local(Box::new(cuda_end)),
        Thread::Worker => {
            CudaSide::Worker(Rc::new(Worker::start(cuda_end, scene.gpu.clone(), case)))
        }
    };
    let mut script = Script { scene, direction, delivery, gl_end, cuda_side };
    script.whole_frame()?;
    scene.finish_script(script.run_to(point))?;
    if !case.ending.ends_the_process() {
        match &mut script.cuda_side {
            CudaSide::Local(end) => end.check_calls(&scene.gpu, case),
            CudaSide::Worker(worker) => worker.check_calls(),
        }
        script.gl_end.check_calls(case, new_slots);
    }
    Ok(vec![Box::new(script.gl_end), Box::new(script.cuda_side)])
}

fn create_slots(interop: &Interop, count: usize) -> gl_cuda::Result<Vec<Objects>> {
    (0..count).map(|_| create_objects(interop)).collect()
}

enum CudaSide {
    Local(Box<AnyCudaEnd>),
    Worker(Rc<Worker>),
}

struct Script<'a> {
    scene: &'a Scene,
    direction: Direction,
    delivery: Delivery,
    gl_end: AnyGlEnd,
    cuda_side: CudaSide,
}

impl<'a> Script<'a> {
    fn cuda_passes(&mut self, at_point: AtPoint) -> gl_cuda::Result<()> {
        let Scene { gpu, case, .. } = self.scene;
        let has_passed = match &mut self.cuda_side {
            CudaSide::Local(end) => end.pass_frame(gpu, *case, PATIENCE, at_point)?,
            CudaSide::Worker(worker) => worker.pass_frame(at_point)?,
        };
        assert!(has_passed, "the CUDA end got nothing");
        Ok(())
    }

    fn produce(&mut self, at_point: AtPoint) -> gl_cuda::Result<()> {
        match self.direction {
            Direction::ToGl => self.cuda_passes(at_point),
            _ => self.gl_end.publish(self.scene.case, at_point),
        }
    }

    fn whole_frame(&mut self) -> gl_cuda::Result<()> {
        self.produce(None)?;
        if self.direction != Direction::ToGl {
            self.cuda_passes(None)?;
        }
        if self.direction != Direction::ToCuda {
            assert!(self.gl_end.receive(PATIENCE)?, "the GL end got nothing");
        }
        Ok(())
    }

    /// What happens at the point.
    fn ending(&self) -> impl Fn() -> ControlFlow<()> + use<'a> {
        let scene = self.scene;
        let worker = match &self.cuda_side {
            CudaSide::Worker(worker) if scene.case.ending.ends_the_process() => {
                Some(worker.clone())
            }
            _ => None,
        };
        move || {
            if let Some(worker) = &worker {
                worker.run_free();
            }
            scene.end()
        }
    }

    fn run_to(&mut self, point: RingPoint) -> gl_cuda::Result<()> {
        let frames = self.scene.case.frames;
        // A `Latest` producer does not run far ahead, so only its last frame can stay queued.
        let first_held_up = if self.delivery == Delivery::Latest { frames - 1 } else { 0 };
        for frame in 0..frames {
            if frame == first_held_up {
                self.scene.hold_up_the_gpu()?;
            }
            if point == RingPoint::Between {
                self.whole_frame()?;
                continue;
            }
            self.produce(None)?;
            // A round trip has a queue each way.
            if self.direction == Direction::RoundTrip && frame < frames / 2 {
                self.cuda_passes(None)?;
            }
        }
        let ending = self.ending();
        match point {
            RingPoint::ProducerHolds => return self.produce(Some(&ending)),
            RingPoint::ConsumerHolds if self.direction != Direction::ToGl => {
                return self.cuda_passes(Some(&ending));
            }
            // If no newer frame has finished, GL goes on holding the first.
            RingPoint::ConsumerHolds => _ = self.gl_end.receive(Duration::ZERO)?,
            RingPoint::Between => self.gl_end.release()?,
            RingPoint::Queued => {}
        }
        _ = ending();
        Ok(())
    }
}
