//! Prints what the drivers can do, and tries a real round trip on each transport that works.

use anstream::println;
use gl_cuda::{
    BufferOptions, Interop, Transport,
    glow::{self, HasContext},
    headless::Headless,
};
use std::process::ExitCode;

gl_cuda::prefer_nvidia_gpu!();

fn main() -> ExitCode {
    let works = examine().unwrap_or_else(|error| {
        println!("gl-cuda cannot work here: {error}");
        false
    });
    if works { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn examine() -> gl_cuda::Result<bool> {
    let context = Headless::new()?;
    let (gl, interop) = (context.glow()?, context.interop()?);
    let (report, mut any_works) = (interop.report(), false);
    println!("{report}");
    for (transport, _) in report.transports.iter().filter(|transport| transport.1.is_ok()) {
        let outcome = round_trip(&gl, &interop, *transport);
        any_works |= outcome == Ok(true);
        match outcome {
            Ok(right) => println!(
                "Round trip   {transport}: {}",
                if right { "correct" } else { "WRONG DATA" }
            ),
            Err(error) => println!("Round trip   {transport}: {error}"),
        }
    }
    Ok(any_works)
}

/// GL writes, CUDA reads that and writes it back reversed, and GL reads.
fn round_trip(
    gl: &glow::Context,
    interop: &Interop,
    transport: Transport,
) -> gl_cuda::Result<bool> {
    let (sent, mut received): (Vec<u8>, _) =
        ((0..=255).cycle().take(9999).collect(), vec![0; 9999]);
    let mut buffer =
        interop.create_buffer_with::<u8>(sent.len(), BufferOptions::new().transport(transport))?;
    // SAFETY: the context is current, and the data fits.
    unsafe {
        gl.bind_buffer(glow::ARRAY_BUFFER, Some(glow::NativeBuffer(buffer.name())));
        gl.buffer_sub_data_u8_slice(glow::ARRAY_BUFFER, 0, &sent);
    }
    let mut mapping = interop.map(&interop.cuda().new_stream()?, &mut buffer)?;
    let reversed: Vec<_> = mapping.get().read()?.into_iter().rev().collect();
    mapping.get().write(&reversed)?;
    mapping.unmap()?;
    // SAFETY: as above.
    unsafe { gl.get_buffer_sub_data(glow::ARRAY_BUFFER, 0, &mut received) };
    Ok(received.iter().eq(sent.iter().rev()))
}
