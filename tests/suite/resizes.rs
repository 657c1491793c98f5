//! Buffers that grow, shrink, and are sometimes empty.

use crate::buffers::{assert_works, filled};
use gl_cuda::{
    BufferOptions,
    dynamic::{AccessMode, Stream},
    ring::{Delivery, RoundTrip},
};
use gl_cuda_tests::{Result, Rig, Test, assert_error, on, pattern};

pub const TESTS: &[Test] = &[
    on!(each, growing_point_cloud_keeps_its_points),
    on!(each, kept_bytes_need_not_be_whole_words),
    on!(each, empty_buffers_leave_the_rest_of_a_batch_alone),
    on!(each, ring_carries_a_buffer_that_is_sometimes_empty),
];

fn growing_point_cloud_keeps_its_points(rig: &Rig) -> Result<()> {
    for options in [BufferOptions::new(), BufferOptions::new().gl_mappable()] {
        let mut points = rig.interop.create_buffer_with::<u32>(0, options)?;
        let mut expected = Vec::new();
        for len in [5, 1000, 1000, 300_001, 77, 0, 9] {
            // The last kernel is still queued.
            points.resize_and_keep(len)?;
            expected.resize(len, 0);
            if let Some(first) = expected.first_mut() {
                *first += 100;
                rig.write_buffer(points.name(), &[*first]);
            }
            let mut mapping = rig.interop.map(&rig.stream, &mut points)?;
            rig.kernels.sleep(&rig.stream, 2000)?;
            if len > 0 {
                rig.kernels.add(&rig.stream, &mut mapping.get(), len as u32)?;
            }
            mapping.unmap()?;
            expected.iter_mut().for_each(|word| *word += len as u32);
            if len != 1000 {
                assert!(rig.get_buffer_words(points.name(), len) == expected, "{len}");
            }
        }
        assert_error!(points.resize_and_keep(usize::MAX), InvalidSize);
        assert_eq!(rig.get_buffer_words(points.name(), 9), expected);
    }
    let mut adopted = rig.interop.adopt_buffer::<u32>(rig.new_buffer(&[1u32]))?;
    assert_error!(adopted.resize_and_keep(2), Unsupported, "adopted");
    Ok(())
}

fn kept_bytes_need_not_be_whole_words(rig: &Rig) -> Result<()> {
    let interop = rig.interop.dynamic();
    let mut buffer = interop.create_buffer(37, BufferOptions::new())?;
    let mut expected = pattern::bytes(37, 1);
    let mapping = interop.map(&Stream::default(), &[(&buffer, AccessMode::ReadWrite)])?;
    mapping.view(0)?.write_bytes(0, &expected)?;
    assert_error!(buffer.resize_buffer_and_keep(50), HeldByCuda);
    mapping.unmap()?;
    for bytes in [50, 19, 3] {
        buffer.resize_buffer_and_keep(bytes)?;
        expected.resize(bytes, 0);
        assert_eq!(rig.read_buffer::<u8>(buffer.name()), expected);
    }
    Ok(())
}

fn empty_buffers_leave_the_rest_of_a_batch_alone(rig: &Rig) -> Result<()> {
    let mut adopted = rig.interop.adopt_buffer::<u32>(rig.new_buffer::<u32>(&[]))?;
    let mut created = rig.interop.create_buffer::<u32>(0)?;
    let mut other = filled(rig, 8, 0)?;
    for (frame, len) in (1..).zip([0, 6, 0, 0, 3]) {
        rig.respecify_buffer(adopted.name(), &pattern::words(len, frame));
        let mut mapping = rig.interop.map(&rig.stream, (&mut adopted, &mut created, &mut other))?;
        let (sometimes, mut never, mut always) = mapping.get();
        assert_eq!(sometimes.read()?, pattern::words(len, frame));
        assert_eq!(rig.stream.clone_dtoh(&sometimes)?, pattern::words(len, frame));
        assert!(never.is_empty());
        never.write(&[])?;
        rig.kernels.add(&rig.stream, &mut always, 1)?;
        mapping.unmap()?;
        assert_eq!(adopted.is_empty(), len == 0);
        assert_eq!(rig.get_buffer_words(other.name(), 8), pattern::words(8, frame));
    }
    rig.interop.map(&rig.stream, &mut created)?.unmap()?;
    created.resize(4)?;
    assert_works(rig, &mut created)
}

fn ring_carries_a_buffer_that_is_sometimes_empty(rig: &Rig) -> Result<()> {
    let slots = [filled(rig, 4, 0)?, filled(rig, 0, 0)?];
    let (mut gl_end, mut cuda_end) = rig.interop.create_ring(RoundTrip, Delivery::Fifo, slots)?;
    for (frame, len) in (0..).zip([4, 0, 0, 7, 2, 0, 0, 1]) {
        let mut slot = gl_end.acquire()?;
        slot.resize(len)?;
        rig.write_buffer(slot.name(), &pattern::words(len, frame));
        slot.publish(())?;
        let mut received = cuda_end.receive(&rig.stream)?;
        assert_eq!(received.get().read()?, pattern::words(len, frame));
        received.get().write(&pattern::words(len, frame + 50))?;
        received.release()?;
        let name = gl_end.receive()?.name();
        assert_eq!(rig.get_buffer_words(name, len), pattern::words(len, frame + 50));
    }
    Ok(())
}
