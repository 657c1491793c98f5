//! `sweep/*`: one strict round trip, read and written, of every target and format at two sizes.
//!
//! There are hundreds of cases, so each is timed over one short run of frames, and one row of it is
//! checked in each direction afterwards. `raw` has a row only where the driver registers the image.

use crate::{
    Case,
    gpu::Gpu,
    measure::{Timing, is_filled_with, micros, percentile, texel},
    raw::{Object, Registered},
    report::Row,
};
use anyhow::Result;
use gl_cuda::{
    AdoptOptions, Extent, Format, GlImage, ImageOptions, Layout, Region, Target,
    cudarc::driver::DevicePtr,
    dynamic::{self, AccessMode, Stream},
    glow::{self, HasContext},
};
use std::time::Instant;

/// `adopted` has mutable storage, and `immutable` is adopted too.
const OF_TEXTURES: &[&str] = &["raw", "created", "adopted", "immutable"];
const FRAMES: u32 = 10;

/// The target is `None` for a renderbuffer.
#[derive(Clone, Copy)]
struct Image {
    target: Option<Target>,
    format: Format,
    size: Extent,
}

/// The small and the large size. The large one has about as many texels as 1080p.
fn sizes(target: Option<Target>) -> [[u32; 3]; 2] {
    match target {
        Some(Target::Tex1d) => [[61, 1, 1], [16_000, 1, 1]],
        Some(Target::Cube) => [[21, 21, 6], [588, 588, 6]],
        Some(Target::Tex3d) => [[19, 11, 5], [127, 127, 129]],
        Some(Target::Tex2dArray) => [[19, 11, 5], [500, 460, 9]],
        _ => [[61, 37, 1], [1920, 1080, 1]],
    }
}

fn is_colour(format: Format) -> bool {
    !matches!(format.gl_format_and_type().0, glow::DEPTH_COMPONENT | glow::STENCIL_INDEX)
}

fn exists(target: Option<Target>, format: Format) -> bool {
    let may_not_render = format.is_padded() && format != Format::Rgb8;
    match target {
        Some(Target::Tex3d) => is_colour(format),
        None => !may_not_render && !format.to_string().ends_with("SNORM"),
        _ => true,
    }
}

fn registers(Image { target, format, .. }: Image) -> bool {
    use Format::*;
    let is_refused = matches!(format, Rgb10A2 | Rgb10A2Ui | R11G11B10F | Rgb16F)
        || format.gl_format_and_type().0 == glow::DEPTH_COMPONENT
        || format.to_string().ends_with("SNORM");
    !is_refused && target != Some(Target::Tex1d)
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for target in Target::ALL.iter().copied().map(Some).chain([None]) {
        let kind = target.map_or("Renderbuffer".into(), |it| format!("{it:?}"));
        for &format in Format::ALL.iter().filter(|&&format| exists(target, format)) {
            for (name, size) in ["small", "large"].into_iter().zip(sizes(target)) {
                let image = Image { target, format, size: size.into() };
                let first = usize::from(!registers(image));
                let variants = &OF_TEXTURES[first..if target.is_some() { 4 } else { 3 }];
                let name = format!("sweep/{name}/{kind}/{format:?}");
                cases.push(Case::new(name, variants, move |gpu, it| run(gpu, it, image)));
            }
        }
    }
    cases
}

fn run(gpu: &Gpu, variant: &str, image: Image) -> Result<Timing> {
    let Image { target, format, size } = image;
    let own = match (variant, target) {
        ("created", _) => None,
        (_, None) => Some(Object::renderbuffer(gpu, format, [size.width, size.height])?),
        ("adopted", Some(target)) => {
            Some(Object::mutable(gpu, target, (format, format.gl_internal_format()), size, 1)?)
        }
        (_, Some(target)) => Some(Object::texture(gpu, target, format, size)?),
    };
    if let ("raw", Some(own)) = (variant, &own) {
        let mut registered = Registered::new(gpu, [(own, 0)])?;
        return time(gpu, |work| {
            registered.map()?;
            work()?;
            registered.unmap()
        });
    }
    let interop = gpu.interop.dynamic();
    let object = match (&own, target) {
        (None, None) => interop.create_renderbuffer(format, size, ImageOptions::new())?,
        (None, Some(target)) => {
            interop.create_texture(target, format, size, ImageOptions::new())?
        }
        (Some(own), None) => interop.adopt_renderbuffer(own.name, AdoptOptions::new())?,
        (Some(own), Some(_)) => interop.adopt_texture(own.name, AdoptOptions::new())?,
    };
    let stream = Stream::from(&gpu.stream);
    let timing = time(gpu, |work| {
        let mapping = interop.map(&stream, &[(&object, AccessMode::ReadWrite)])?;
        mapping.view(0)?.surface(0)?;
        work()?;
        Ok(mapping.unmap()?)
    })?;
    let is_right = timing.verified && carries_a_row(gpu, &interop, &object, image)?;
    Ok(timing.verified(is_right))
}

/// `hand_over` runs its argument while CUDA has the image. Each side does a trifle at each frame,
/// so that the GPU must really change hands.
fn time(
    gpu: &Gpu,
    mut hand_over: impl FnMut(&dyn Fn() -> Result<()>) -> Result<()>,
) -> Result<Timing> {
    let (program, count) = gpu.trifle()?;
    let before = gpu.stream.clone_dtoh(count)?[0];
    let address = count.device_ptr(&gpu.stream).0;
    let mut frames = |count| -> Result<f64> {
        let start = Instant::now();
        for _ in 0..count {
            hand_over(&|| gpu.kernels.add(&gpu.stream, address, address, 4))?;
            unsafe {
                gpu.gl.use_program(Some(*program));
                gpu.gl.dispatch_compute(1, 1, 1);
            }
        }
        gpu.finish()?;
        Ok(micros(start.elapsed()) / f64::from(count))
    };
    frames(2)?;
    let each = frames(FRAMES)?;
    let has_run = gpu.stream.clone_dtoh(count)?[0] == before + 2 + FRAMES;
    Ok(Timing::of(vec![each], vec![0.0]).verified(has_run))
}

/// Sends the last row to CUDA, and another back.
fn carries_a_row(
    gpu: &Gpu,
    interop: &dynamic::Interop,
    object: &dynamic::Object,
    Image { target, format, size }: Image,
) -> Result<bool> {
    let stream = Stream::from(&gpu.stream);
    let last_row = Region::ALL.at([0, size.height - 1, size.depth - 1]);
    let name = object.name();
    let place = target.map_or(GlImage::Renderbuffer(name), |_| GlImage::Texture(name));
    let place = place.region(last_row);
    let row = |byte| texel(format, byte).repeat(size.width as usize);
    let pixels = interop.create_pixel_buffer(format, [size.width, 1].into(), Default::default())?;
    let map = |object| interop.map(&stream, &[(object, AccessMode::ReadWrite)]);
    let mut in_cuda = row(0);
    let mut in_gl = row(0);

    map(&pixels)?.view(0)?.write_bytes(0, &row(0x11))?;
    pixels.write_to(place)?;
    let mapping = map(object)?;
    mapping.view(0)?.read_region(last_row, &mut in_cuda, Layout::PACKED)?;
    mapping.view(0)?.write_region(last_row, &row(0x22), Layout::PACKED)?;
    mapping.unmap()?;
    pixels.read_from(place)?;
    map(&pixels)?.view(0)?.read_bytes(0, &mut in_gl)?;
    Ok(is_filled_with(&in_cuda, format, 0x11) && is_filled_with(&in_gl, format, 0x22))
}

/// For each size and variant: the typical time, and the slowest cases.
pub fn print_worst(rows: &[Row]) {
    for size in ["sweep/small/", "sweep/large/"] {
        for &variant in OF_TEXTURES {
            let is_wanted = |row: &&Row| row.case.starts_with(size) && row.variant == variant;
            let mut all: Vec<_> = rows.iter().filter(is_wanted).collect();
            if all.is_empty() {
                continue;
            }
            all.sort_by(|a, b| b.timing.median.total_cmp(&a.timing.median));
            let mut times: Vec<_> = all.iter().map(|row| row.timing.median).collect();
            let typical = percentile(&mut times, 0.5);
            println!("{size} {variant}: {typical:.0} µs is typical, and the slowest are");
            for row in all.iter().take(3) {
                println!("    {:7.0} {}", row.timing.median, row.case);
            }
        }
    }
}
