//! Shared comes back once a passing cause of its failure has gone.

use crate::buffers::assert_works;
use cudarc::driver::result::{free_sync, malloc_sync};
use gl_cuda::{BufferOptions, Transport};
use gl_cuda_tests::{Result, Rig, Test, observe, on, simulator};
use std::time::{Duration, Instant};

pub const TESTS: &[Test] = &[
    on!(default, shared_returns_once_memory_is_no_longer_full).alone(),
    on!(default, shared_returns_once_its_semaphores_no_longer_time_out).alone(),
    on!(default, shared_returns_once_gl_no_longer_waits_for_a_long_kernel).alone().long(),
];

/// Creates the first object, which may fail or fall back. Returns its transport, if it has one.
fn create_first_object(rig: &Rig) -> Option<Transport> {
    let outcome = rig.interop.create_buffer::<u32>(4).map(|buffer| buffer.transport());
    println!("the first object gave {outcome:?}");
    outcome.ok()
}

fn assert_shared_returns(rig: &Rig) -> Result<()> {
    let start = Instant::now();
    let mut buffer = rig.interop.create_buffer::<u32>(4)?;
    while buffer.transport() != Transport::Shared && start.elapsed() < Duration::from_secs(3) {
        std::thread::sleep(Duration::from_millis(50));
        buffer = rig.interop.create_buffer(4)?;
    }
    assert_eq!(buffer.transport(), Transport::Shared, "{}", rig.interop.report());
    // The library may have said why it fell back.
    observe::take_warnings();
    assert_works(rig, &mut buffer)
}

/// Allocates all of the GPU's memory, and returns the addresses.
fn fill_the_gpu(rig: &Rig) -> Result<Vec<u64>> {
    rig.interop.cuda().bind_to_thread()?;
    let mut addresses = Vec::new();
    for bytes in [1 << 30, 1 << 25, 1 << 21] {
        while let Ok(address) = unsafe { malloc_sync(bytes) } {
            addresses.push(address);
        }
    }
    Ok(addresses)
}

fn shared_returns_once_memory_is_no_longer_full(rig: &Rig) -> Result<()> {
    if simulator::is_loaded() {
        simulator::control("memory-is-full", 1);
        assert_ne!(create_first_object(rig), Some(Transport::Shared));
        simulator::control("memory-is-full", 0);
    } else if cfg!(windows) {
        return gl_cuda_tests::skip("Windows pages GPU memory out, so it is never full");
    } else {
        let addresses = fill_the_gpu(rig)?;
        create_first_object(rig);
        for address in addresses {
            unsafe { free_sync(address) }?;
        }
    }
    assert_shared_returns(rig)
}

/// The simulator's GL never waits for a kernel. A lost signal gives the same time-out.
fn shared_returns_once_its_semaphores_no_longer_time_out(rig: &Rig) -> Result<()> {
    simulator::require()?;
    simulator::control("lose-signals", 1);
    assert_ne!(create_first_object(rig), Some(Transport::Shared));
    simulator::control("lose-signals", 0);
    assert_shared_returns(rig)
}

fn shared_returns_once_gl_no_longer_waits_for_a_long_kernel(rig: &Rig) -> Result<()> {
    simulator::require_gpu()?;
    let registered = BufferOptions::new().transport(Transport::Registered);
    let mut buffer = rig.interop.create_buffer_with::<u32>(4, registered)?;
    let mapping = rig.interop.map(&rig.stream, &mut buffer)?;
    rig.kernels.sleep(&rig.stream, 6_000_000)?;
    mapping.unmap()?;
    create_first_object(rig);
    rig.finish()?;
    assert_shared_returns(rig)
}
