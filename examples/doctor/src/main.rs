//! Prints what the drivers can do, and tries a real round trip on each transport that works.

use anstream::println;
use gl_cuda::{
    BufferOptions, Conversion, Interop, Transport,
    format::R8,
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

/// Whether some transport works, and each that is said to work does.
fn examine() -> gl_cuda::Result<bool> {
    let context = Headless::new()?;
    let gl = context.glow()?;
    let interop = context.interop()?;
    let report = interop.report();
    let mut all_are_right = true;
    println!("{report}");
    for (transport, _) in report.transports.iter().filter(|transport| transport.1.is_ok()) {
        let outcome = round_trip(&gl, &interop, *transport);
        all_are_right &= outcome == Ok(true);
        match outcome {
            Ok(right) => println!(
                "Round trip   {transport}: {}",
                if right { "correct" } else { "WRONG DATA" }
            ),
            Err(error) => println!("Round trip   {transport}: {error}"),
        }
    }
    Ok(report.chosen.is_some() && all_are_right)
}

/// GL writes a picture, CUDA converts it to floats and back upside down, and GL reads.
fn round_trip(
    gl: &glow::Context,
    interop: &Interop,
    transport: Transport,
) -> gl_cuda::Result<bool> {
    const WIDTH: usize = 101;
    const HEIGHT: usize = 99;
    let sent: Vec<u8> = (0..=255).cycle().take(WIDTH * HEIGHT).collect();
    let mut received = vec![0; sent.len()];
    let options = BufferOptions::new().transport(transport);
    let mut buffer =
        interop.create_pixel_buffer_with(R8, [WIDTH as u32, HEIGHT as u32], options)?;
    // SAFETY: the context is current, and the data fits.
    unsafe {
        gl.bind_buffer(glow::ARRAY_BUFFER, Some(glow::NativeBuffer(buffer.name())));
        gl.buffer_sub_data_u8_slice(glow::ARRAY_BUFFER, 0, &sent);
    }
    let stream = interop.cuda().new_stream()?;
    let mut tensor = stream.alloc_zeros::<f32>(sent.len())?;
    let mut mapping = interop.map(&stream, &mut buffer)?;
    mapping.get().read_tensor(&mut tensor, [HEIGHT, WIDTH], Conversion::new())?;
    mapping.get().write_tensor(&tensor, [HEIGHT, WIDTH], Conversion::new().flip(false))?;
    mapping.unmap()?;
    // SAFETY: as above.
    unsafe { gl.get_buffer_sub_data(glow::ARRAY_BUFFER, 0, &mut received) };
    Ok(received.chunks(WIDTH).eq(sent.chunks(WIDTH).rev()))
}
