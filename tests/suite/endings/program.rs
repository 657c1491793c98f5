//! The `main` of a process that runs one case.

use super::{
    case::{Case, Ending, Script},
    mapping, ring,
    scene::{Call, Scene},
};
use anyhow::Context;
use gl_cuda::{Interop, headless::Headless};
use gl_cuda_tests::{Result, observe, rig::build, simulator};
use std::time::{Duration, Instant};

/// Holds the name of the case that this process is to run, in place of the suite.
pub const CASE: &str = "GL_CUDA_TEST_CASE";

/// What the process prints when its ending happens.
pub const REACHED: &str = "the ending happens now";

/// A call that waits for a blocked GL can return once the driver gives up, after about 12 s. That is
/// within the process's own time limit, so it needs a shorter one.
const BLOCKED_AFTER: Duration = Duration::from_secs(5);

pub fn main(name: &str) -> Result<()> {
    let case = Case::named(name).context("no such case")?;
    abort_on_panic();
    observe::start_log();
    if simulator::is_loaded() && case.ending.ends_the_process() {
        simulator::control("shutdown-milliseconds", 200);
    }
    let context = Headless::new()?;
    let interop = build(Interop::builder().transport(case.transport), &context, &[])?;
    let scene = Scene::new(case, context, &interop)?;
    let mut bystander = interop.create_buffer::<u32>(4)?;
    let mut things = match case.script {
        Script::Mapping(origin, point) => mapping::run(&scene, &interop, origin, point)?,
        Script::Ring(direction, delivery, point, thread) => {
            ring::run(&scene, &interop, direction, delivery, point, thread)?
        }
    };
    if case.ending == Ending::Return {
        return Ok(());
    }

    let start = Instant::now();
    case.check(Call::Gl, interop.map(&scene.gpu.stream, &mut bystander));
    case.check(Call::Gl, interop.create_buffer::<u32>(4));
    things.push(Box::new(bystander));
    things.push(Box::new(interop));
    if case.frames % 4 >= 2 {
        things.reverse();
    }
    eprintln!("the handles drop now");
    drop(things);
    scene.assert_clean_ending();
    drop(scene);
    eprintln!("the process exits now");
    if case.may_block_gl() {
        let spent = start.elapsed();
        assert!(spent < BLOCKED_AFTER, "the last calls and the drops blocked for {spent:?}");
        unsafe extern "C" {
            safe fn _exit(code: i32) -> !;
        }
        // Every drop has returned, but EGL's own exit handler would wait for GL.
        _exit(0);
    }
    Ok(())
}

/// A worker's panic must fail the case too, and unwinding could hang or crash and hide the cause.
fn abort_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::abort();
    }));
}
