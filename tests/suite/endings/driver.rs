//! Pins the simulator and the real driver to the same signs of a fault and of a reset.

use cudarc::driver::{CudaContext, result::primary_ctx, sys as cu};
use gl_cuda::sys::{CUresult, Driver};
use gl_cuda_tests::{Result, Test, bare, kernels::Kernels, simulator, skip};
use std::time::{Duration, Instant};

pub const TESTS: &[Test] = &[
    bare!(query_of_an_idle_stream_shows_a_fault_that_nobody_waits_for).alone(),
    bare!(reset_keeps_the_handle_and_changes_the_id).alone(),
];

fn query_of_an_idle_stream_shows_a_fault_that_nobody_waits_for() -> Result<()> {
    simulator::expect_leftovers();
    let cuda = CudaContext::new(0)?;
    let stream = cuda.new_stream()?;
    let kernels = Kernels::load(&cuda)?;
    let idle = cuda.per_thread_stream();
    let query = || unsafe { cu::cuStreamQuery(idle.cu_stream()) };
    kernels.sleep(&stream, 100_000)?;
    kernels.trap(&stream)?;
    assert_eq!(query(), cu::CUresult::CUDA_SUCCESS);
    let start = Instant::now();
    while query() == cu::CUresult::CUDA_SUCCESS && start.elapsed() < Duration::from_secs(10) {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(query(), cu::CUresult::CUDA_ERROR_LAUNCH_FAILED);
    Ok(())
}

fn reset_keeps_the_handle_and_changes_the_id() -> Result<()> {
    type GetId = unsafe extern "system" fn(cu::CUcontext, *mut u64) -> CUresult;
    let cuda = CudaContext::new(0)?;
    let Ok([address]) = Driver::addresses_of(["cuCtxGetId"]) else {
        return skip("it needs a driver for CUDA 12");
    };
    let get_id = unsafe { std::mem::transmute::<*const std::ffi::c_void, GetId>(address) };
    let id = || {
        let mut id = 0;
        unsafe { get_id(cuda.cu_ctx(), &mut id) }.result().map(|()| id)
    };
    let before = id()?;
    unsafe { cu::cuDevicePrimaryCtxReset_v2(cuda.cu_device()) }.result()?;
    assert_eq!(id(), Err(CUresult::ERROR_CONTEXT_IS_DESTROYED));
    assert_eq!(unsafe { primary_ctx::retain(cuda.cu_device()) }?, cuda.cu_ctx());
    assert_ne!(id()?, before);
    Ok(unsafe { primary_ctx::release(cuda.cu_device()) }?)
}
