//! `convert/*`: one conversion between a tensor and a picture that CUDA holds, beside a device copy
//! that moves as many bytes.

use crate::{
    Case,
    gpu::Gpu,
    measure::{self, Timing, pattern, timed},
};
use anyhow::Result;
use gl_cuda::{
    BufferOptions, Conversion, ElementType, Format, ImageOptions, Layout, RawTensor, Region,
    Target, TensorLayout, TensorShape,
    cudarc::driver::DevicePtr,
    dynamic::{AccessMode, Stream, View},
};

const VARIANTS: &[&str] = &["copy", "texture", "pixel-buffer"];
const UHD: [u32; 2] = [3840, 2160];

#[derive(Clone, Copy)]
struct Job {
    element: ElementType,
    layout: TensorLayout,
    size: [u32; 2],
    /// From one of the tensor's columns to the next, where 1 leaves no gaps.
    column_step: usize,
    writes_picture: bool,
}

impl Job {
    fn format(self) -> Format {
        match (self.element, self.layout) {
            (ElementType::U32 | ElementType::I32, _) => Format::R16Ui,
            (_, TensorLayout::Hw) => Format::R8,
            _ => Format::Rgba8,
        }
    }

    fn pixels(self) -> usize {
        self.size[0] as usize * self.size[1] as usize
    }

    /// Without the gaps.
    fn tensor_bytes(self) -> usize {
        self.pixels() * self.format().channels().min(3) * self.element.bytes()
    }

    fn shape(self) -> TensorShape {
        let [width, height] = self.size.map(|side| side as usize);
        let step = self.column_step as isize;
        let row = width as isize * step;
        let shape = match self.layout {
            TensorLayout::Hw => TensorShape::new(&[height, width]).strides(&[row, step]),
            TensorLayout::Hwc => {
                TensorShape::new(&[height, width, 3]).strides(&[3 * row, 3 * step, 1])
            }
            _ => TensorShape::new(&[3, height, width]).strides(&[height as isize * row, row, step]),
        };
        shape.layout(self.layout)
    }
}

pub fn cases() -> Vec<Case> {
    use ElementType::{F32, I32, U8, U32};
    use TensorLayout::{Chw, Hw, Hwc};
    let mut jobs = Vec::new();
    for &element in ElementType::ALL {
        let layouts: &[_] = if matches!(element, U32 | I32) { &[Hw] } else { &[Hw, Hwc, Chw] };
        jobs.extend(layouts.iter().map(|&layout| ("", element, layout, UHD, 1)));
    }
    for (element, layout) in [(U8, Hwc), (F32, Chw)] {
        jobs.push(("-odd", element, layout, [3333, 1777], 1));
        jobs.push(("-strided", element, layout, UHD, 2));
        jobs.push(("-tiny", element, layout, [7, 5], 1));
    }
    let both_ways = |(suffix, element, layout, size, column_step): (&str, _, _, _, _)| {
        [("write", true), ("read", false)].map(|(direction, writes_picture)| {
            let job = Job { element, layout, size, column_step, writes_picture };
            let name = format!("convert/{direction}/{element}-{layout}{suffix}").to_lowercase();
            Case::new(name, VARIANTS, move |gpu, variant| match variant {
                "copy" => copy(gpu, job),
                _ => convert(gpu, variant, job),
            })
        })
    };
    jobs.into_iter().flat_map(both_ways).collect()
}

/// Times work that is queued many times over, so that the GPU never waits for a large job's launch.
fn back_to_back(gpu: &Gpu, mut queue: impl FnMut() -> Result<()>) -> Result<Timing> {
    let count = if gpu.smoke { 1 } else { 50 };
    measure::calls(gpu, || {
        let ((), time) = timed(|| {
            (0..count).try_for_each(|_| queue())?;
            Ok(gpu.stream.synchronize()?)
        })?;
        Ok(time / count)
    })
}

fn copy(gpu: &Gpu, job: Job) -> Result<Timing> {
    // A copy reads each byte and writes it.
    let moved = job.tensor_bytes() + job.pixels() * job.format().texel_bytes();
    let data = pattern(moved / 2);
    let from = gpu.stream.clone_htod(&data)?;
    let mut to = gpu.stream.alloc_zeros::<u8>(data.len())?;
    let timing = back_to_back(gpu, || Ok(gpu.stream.memcpy_dtod(&from, &mut to)?))?;
    Ok(timing.verified(gpu.stream.clone_dtoh(&to)? == data))
}

fn upload(view: &View, texels: &[u8]) -> gl_cuda::Result<()> {
    match view.target() {
        Some(_) => view.write_region(Region::ALL, texels, Layout::PACKED),
        None => view.write_bytes(0, texels),
    }
}

fn download(view: &View) -> gl_cuda::Result<Vec<u8>> {
    let mut texels = vec![0; view.bytes()];
    match view.target() {
        Some(_) => view.read_region(Region::ALL, &mut texels, Layout::PACKED)?,
        None => view.read_bytes(0, &mut texels)?,
    }
    Ok(texels)
}

/// A picture goes to the tensor, and from there to a second picture. One of the two steps is timed.
fn convert(gpu: &Gpu, variant: &str, job: Job) -> Result<Timing> {
    let interop = gpu.interop.dynamic();
    let (format, size) = (job.format(), job.size.into());
    let create = || match variant {
        "texture" => interop.create_texture(Target::Tex2d, format, size, ImageOptions::new()),
        _ => interop.create_pixel_buffer(format, size, BufferOptions::new()),
    };
    let pictures = [create()?, create()?];
    let memory = gpu.stream.alloc_zeros::<u8>(job.tensor_bytes() * job.column_step)?;
    let tensor = RawTensor::new(memory.device_ptr(&gpu.stream).0, job.element, job.shape());
    let batch = pictures.each_ref().map(|picture| (picture, AccessMode::ReadWrite));
    let mapping = interop.map(&Stream::from(&gpu.stream), &batch)?;
    let source = mapping.view(0)?;
    let destination = mapping.view(1)?;
    let mut texels = pattern(source.bytes());
    if format == Format::Rgba8 {
        texels.iter_mut().skip(3).step_by(4).for_each(|alpha| *alpha = u8::MAX);
    }
    upload(&source, &texels)?;

    let read = || Ok(unsafe { source.read_tensor_raw(tensor, Conversion::new()) }?);
    let write = || Ok(unsafe { destination.write_tensor_raw(tensor, Conversion::new()) }?);
    read()?;
    let timing = if job.writes_picture {
        back_to_back(gpu, write)?
    } else {
        back_to_back(gpu, read).and_then(|timing| write().map(|()| timing))?
    };
    let is_right = download(&destination)? == texels;
    mapping.unmap()?;
    Ok(timing.verified(is_right))
}
