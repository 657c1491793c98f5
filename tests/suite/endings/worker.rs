//! A thread that has a ring's CUDA end, and takes each step when the script says so.
//!
//! It makes no call between two steps, since no thread may be in the driver during a reset. When
//! the process is about to end, it is left to run by itself.

use super::{
    case::Case,
    ring_ends::{AnyCudaEnd, AtPoint},
    scene::Gpu,
};
use std::{
    ops::ControlFlow,
    sync::mpsc::{Receiver, Sender, channel},
    thread::{self, JoinHandle},
    time::Duration,
};

/// How long a step waits for a slot or a frame that must come.
pub const PATIENCE: Duration = Duration::from_secs(10);

enum Order {
    PassFrame,
    /// As `PassFrame`, but it stops with the frame in hand until the next order.
    HoldFrame,
    GoOn,
    CheckCalls,
    RunFree,
    Quit,
}

enum Reply {
    Holding,
    Done(gl_cuda::Result<bool>),
}

pub struct Worker {
    case: Case,
    orders: Sender<Order>,
    replies: Receiver<Reply>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    pub fn start(end: AnyCudaEnd, gpu: Gpu, case: Case) -> Self {
        let (orders, inbox) = channel();
        let (outbox, replies) = channel();
        let thread = thread::spawn(move || serve(end, &gpu, case, &inbox, &outbox));
        Self { case, orders, replies, thread: Some(thread) }
    }

    fn ask(&self, order: Order) -> Reply {
        self.orders.send(order).unwrap();
        self.replies.recv().unwrap()
    }

    /// As `AnyCudaEnd::pass_frame`. `at_point` runs on the caller's thread.
    pub fn pass_frame(&self, at_point: AtPoint) -> gl_cuda::Result<bool> {
        let mut order = if at_point.is_some() { Order::HoldFrame } else { Order::PassFrame };
        loop {
            match self.ask(order) {
                Reply::Done(result) => return result,
                Reply::Holding if at_point.is_some_and(|it| it().is_break()) => return Ok(true),
                Reply::Holding => order = Order::GoOn,
            }
        }
    }

    pub fn check_calls(&self) {
        self.ask(Order::CheckCalls);
    }

    /// From now on it passes frames without being told, and drops its end at the first error.
    pub fn run_free(&self) {
        self.orders.send(Order::RunFree).unwrap();
        thread::sleep(Duration::from_millis(2));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if !self.case.ending.ends_the_process() {
            self.orders.send(Order::Quit).unwrap();
            self.thread.take().unwrap().join().unwrap();
        }
    }
}

fn serve(
    mut end: AnyCudaEnd,
    gpu: &Gpu,
    case: Case,
    inbox: &Receiver<Order>,
    outbox: &Sender<Reply>,
) {
    // Each case meets the drivers at another moment of their shutdown.
    let delay = Duration::from_millis(4 * case.frames as u64);
    let hold = || {
        outbox.send(Reply::Holding).unwrap();
        if let Ok(Order::RunFree) = inbox.recv() {
            thread::sleep(delay);
        }
        ControlFlow::Continue(())
    };
    loop {
        let result = match inbox.recv() {
            Ok(Order::PassFrame) => end.pass_frame(gpu, case, PATIENCE, None),
            Ok(Order::HoldFrame) => {
                let result = end.pass_frame(gpu, case, PATIENCE, Some(&hold));
                if case.ending.ends_the_process() && matches!(result, Ok(true)) {
                    break;
                }
                result
            }
            Ok(Order::CheckCalls) => {
                end.check_calls(gpu, case);
                Ok(true)
            }
            Ok(Order::RunFree) => break,
            Ok(Order::GoOn) => unreachable!("no frame is held"),
            Ok(Order::Quit) | Err(_) => return,
        };
        outbox.send(Reply::Done(result)).unwrap();
    }
    // A busy worker has a slot in hand most of the time.
    let think = || {
        thread::sleep(Duration::from_millis(2));
        ControlFlow::Continue(())
    };
    while end.pass_frame(gpu, case, Duration::from_millis(1), Some(&think)).is_ok() {}
    thread::sleep(delay);
}
