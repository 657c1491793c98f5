//! `map/*` and `many/*`: one strict round trip. CUDA adds 1 to the start of a buffer, and then GL does.

use crate::{
    Case,
    gpu::Gpu,
    measure::{self, Timing, micros, percentile, timed},
    raw::{Object, Registered},
};
use anyhow::Result;
use gl_cuda::{
    BufferOptions, GlName,
    dynamic::{AccessMode, Stream},
    glow::{self, HasContext},
};
use std::time::Duration;

const VARIANTS: &[&str] = &["raw", "registered", "shared"];
/// These add another library's stream, through the typed API and through the dynamic one.
const EVERY_INTERFACE: &[&str] = &["raw", "registered", "shared", "foreign-stream", "dynamic"];
pub const WORDS: u32 = 1024;

pub fn cases() -> Vec<Case> {
    let maps = [("map/4KiB", 1, 4 << 10), ("map/8MiB", 1, 8 << 20), ("map/256MiB", 1, 256 << 20)];
    let many = [("many/8", 8, 1 << 20), ("many/64", 64, 1 << 20), ("many/256", 256, 1 << 20)];
    let case = |(name, count, bytes)| {
        let variants =
            if matches!(name, "map/4KiB" | "many/64") { EVERY_INTERFACE } else { VARIANTS };
        Case::new(name, variants, move |gpu, variant| run(gpu, variant, count, bytes))
    };
    maps.into_iter().chain(many).map(case).collect()
}

pub fn run(gpu: &Gpu, variant: &str, count: usize, bytes: usize) -> Result<Timing> {
    let launch = |address| gpu.kernels.add(&gpu.stream, address, address, WORDS);
    if variant == "raw" {
        let buffers = (0..count).map(|_| Object::buffer(gpu, bytes)).collect::<Result<Vec<_>>>()?;
        let mut all = Registered::new(gpu, buffers.iter().map(|it| (it, 0)))?;
        return round_trips(gpu, buffers[count - 1].name, || {
            let (last, there) = timed(|| {
                all.map().and_then(|()| (0..count).try_fold(0, |_, index| all.address(index)))
            })?;
            launch(last)?;
            Ok(there + timed(|| all.unmap())?.1)
        });
    }
    let interop = gpu.interop_for(variant)?;
    let raw_stream = gpu.stream.cu_stream().cast();
    if variant == "dynamic" {
        let interop = interop.dynamic();
        let buffers = (0..count).map(|_| interop.create_buffer(bytes, BufferOptions::new()));
        let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
        let objects: Vec<_> =
            buffers.iter().map(|buffer| (buffer, AccessMode::ReadWrite)).collect();
        let stream = unsafe { Stream::from_raw(raw_stream) };
        return round_trips(gpu, buffers[count - 1].name(), || {
            let ((mapping, last), there) = timed(|| {
                let mapping = interop.map(&stream, &objects)?;
                let last = (0..count).try_fold(0, |_, index| mapping.view(index)?.address())?;
                Ok((mapping, last))
            })?;
            launch(last)?;
            Ok(there + timed(|| Ok(mapping.unmap()?))?.1)
        });
    }
    // Registered objects are adopted here, so that the registry's checks are timed too.
    let own = (0..count)
        .filter(|_| variant == "registered")
        .map(|_| Object::buffer(gpu, bytes))
        .collect::<Result<Vec<_>>>()?;
    let handle = |index: usize| {
        own.get(index)
            .map_or_else(|| interop.create_buffer::<u8>(bytes), |it| interop.adopt_buffer(it.name))
    };
    let mut buffers = (0..count).map(handle).collect::<Result<Vec<_>, _>>()?;
    round_trips(gpu, buffers[count - 1].name(), || {
        let ((mapping, last), there) = timed(|| {
            let mut mapping = match variant {
                "foreign-stream" => unsafe { interop.map_raw(raw_stream, &mut buffers) }?,
                _ => interop.map(&gpu.stream, &mut buffers)?,
            };
            let last = mapping.get().fold(0, |_, view| view.address());
            Ok((mapping, last))
        })?;
        launch(last)?;
        Ok(there + timed(|| Ok(mapping.unmap()?))?.1)
    })
}

/// `cuda_turn` returns the host's time in the hand-over, without the launch.
pub fn round_trips(
    gpu: &Gpu,
    buffer: GlName,
    mut cuda_turn: impl FnMut() -> Result<Duration>,
) -> Result<Timing> {
    let program = gpu.program(
        "layout(local_size_x = 256) in; layout(binding = 0, std430) buffer Words { uint words[]; };
        void main() { words[gl_GlobalInvocationID.x] += 1; }",
    )?;
    let gl = &gpu.gl;
    let mut host = Vec::new();
    let (timing, count) = measure::frames(gpu, |_| {
        host.push(micros(cuda_turn()?));
        unsafe {
            gl.use_program(Some(program));
            gl.bind_buffer_range(
                glow::SHADER_STORAGE_BUFFER,
                0,
                Some(glow::NativeBuffer(buffer)),
                0,
                WORDS as i32 * 4,
            );
            gl.dispatch_compute(WORDS / 256, 1, 1);
        }
        Ok(())
    })?;
    let host = percentile(&mut host, 0.5);
    Ok(Timing { host, ..timing }.verified(gpu.read(buffer) == [2 * count; WORDS as usize]))
}
