//! A GL write that follows a hand-back must land after CUDA's work, however slow that is.
//!
//! A driver may do a small write on the CPU or on a copy engine, where it could overtake a kernel.
//! The kernel would then see the new contents, or write over them.

use super::{
    buffer_object::{BufferKind, BufferObject, WORDS},
    buffer_writes::BufferWrite,
    device::{Device, Snapshot},
    image_cells::INCREMENT,
    image_object::{ImageHandle, ImageKind, ImageObject, RenderbufferHandle, TextureHandle},
    image_reads::ImageRead,
    image_writes::ImageWrite,
    report::{Report, compare_words, take_gl_error},
    route::Coverage,
    tools::Tools,
};
use anyhow::Context;
use gl_cuda::{
    Format, ReadOnly, ReadWrite, Target,
    glow::{self, HasContext},
};
use gl_cuda_tests::{Result, Rig};

/// Far longer than the host takes to hand an object back and issue a write.
const SLEEP_MICROSECONDS: u32 = 2000;

/// What the slow kernel does with the object.
#[derive(Debug, Clone, Copy)]
enum Kernel {
    Writes,
    OnlyReads,
}

/// A write habit meets each kind of kernel, with a whole write and, if it can, a partial one.
fn races(can_write_part: bool) -> impl Iterator<Item = (Kernel, Coverage)> {
    let coverages = [Coverage::Whole].into_iter().chain(can_write_part.then_some(Coverage::Part));
    coverages.flat_map(|coverage| [(Kernel::Writes, coverage), (Kernel::OnlyReads, coverage)])
}

pub fn buffers(rig: &Rig, kinds: &[BufferKind], writes: &[BufferWrite]) -> Result<Report> {
    rig.gl(|gl| {
        let tools = Tools::new(rig);
        let mut device = Device::new(rig)?;
        let mut report = Report::default();
        for &kind in kinds {
            for &write in
                writes.iter().filter(|&&it| it != BufferWrite::Nothing && it.applies_to(kind))
            {
                for race in races(write.can_write_part()) {
                    let outcome = race_on_buffer(&tools, &mut device, kind, write, race);
                    report.record(
                        format!("{:?}", (kind, write, race)),
                        take_gl_error(gl).and(outcome),
                    );
                }
            }
        }
        Ok(report)
    })
}

pub fn images(rig: &Rig, kinds: &[ImageKind]) -> Result<Report> {
    rig.gl(|gl| {
        let tools = Tools::new(rig);
        let mut device = Device::new(rig)?;
        let mut report = Report::default();
        for &kind in kinds {
            let race_on_image = match kind.is_texture() {
                true => race_on_image::<TextureHandle>,
                false => race_on_image::<RenderbufferHandle>,
            };
            let writes = ImageWrite::ALL.into_iter();
            for write in writes.filter(|&it| it != ImageWrite::Nothing && it.applies_to(kind)) {
                for &target in kind.targets() {
                    for race in races(write.can_write_part()) {
                        let outcome = race_on_image(&tools, &mut device, kind, target, write, race);
                        let cell = format!("{:?}", (kind, target, write, race));
                        report.record(cell, take_gl_error(gl).and(outcome));
                    }
                }
            }
        }
        Ok(report)
    })
}

fn race_on_buffer(
    tools: &Tools,
    device: &mut Device,
    kind: BufferKind,
    write: BufferWrite,
    (kernel, coverage): (Kernel, Coverage),
) -> Result<()> {
    let rig = tools.rig;
    let (object, mut handle) = BufferObject::new(tools, kind, write.first_usage())?;
    let mut contents = vec![0; WORDS];
    let barrier_after_shader = |barrier| {
        if write == BufferWrite::Shader {
            unsafe { tools.gl.memory_barrier(barrier) };
        }
    };
    // This also compiles the habit's shader, which would otherwise outlast the kernel.
    write.write(&object, 0, Coverage::Whole, &mut contents)?;
    barrier_after_shader(glow::SHADER_STORAGE_BARRIER_BIT);

    let snapshot;
    match kernel {
        Kernel::Writes => {
            let mut mapping = rig.interop.map(&rig.stream, &mut handle)?;
            rig.kernels.sleep(&rig.stream, SLEEP_MICROSECONDS)?;
            snapshot = device.snapshot_buffer(&mapping.get(), Format::R32Ui, &contents)?;
            rig.kernels.add(&rig.stream, &mut mapping.get(), INCREMENT)?;
            contents.iter_mut().for_each(|word| *word += INCREMENT);
            mapping.unmap()?;
        }
        Kernel::OnlyReads => {
            let mut mapping = rig.interop.map(&rig.stream, ReadOnly(&mut handle))?;
            rig.kernels.sleep(&rig.stream, SLEEP_MICROSECONDS)?;
            snapshot = device.snapshot_buffer(&mapping.get(), Format::R32Ui, &contents)?;
            mapping.unmap()?;
        }
    }
    write.write(&object, 1, coverage, &mut contents)?;

    check_what_the_kernel_saw(tools, device, &[snapshot])?;
    barrier_after_shader(glow::BUFFER_UPDATE_BARRIER_BIT);
    compare_words(&tools.get_words(object.buffer, WORDS), &contents).context("GL's read")?;
    // The driver may have written only its copy on the host, so CUDA must agree with GL.
    let seen = rig.interop.map(&rig.stream, ReadOnly(&mut handle))?.get().read()?;
    compare_words(&seen, &contents).context("the next hand-over")
}

fn race_on_image<H: ImageHandle>(
    tools: &Tools,
    device: &mut Device,
    kind: ImageKind,
    target: Target,
    write: ImageWrite,
    (kernel, coverage): (Kernel, Coverage),
) -> Result<()> {
    let rig = tools.rig;
    let (object, mut handle) = ImageObject::new::<H>(tools, kind, target)?;
    let mut contents = object.blank_contents();
    let mut random = fastrand::Rng::with_seed(1);
    let barrier_after_shader = |barrier| {
        if write == ImageWrite::ImageStore {
            unsafe { tools.gl.memory_barrier(barrier) };
        }
    };
    // This also compiles the habit's shader, which would otherwise outlast the kernel.
    write.write(&object, &mut random, Coverage::Whole, &mut contents);
    barrier_after_shader(glow::SHADER_IMAGE_ACCESS_BARRIER_BIT);

    let mut snapshots = Vec::new();
    match kernel {
        Kernel::Writes => {
            let mut mapping = rig.interop.map(&rig.stream, &mut handle)?;
            let view = H::image_view::<ReadWrite>(mapping.get());
            rig.kernels.sleep(&rig.stream, SLEEP_MICROSECONDS)?;
            for (level, texels) in (0..).zip(&mut contents) {
                snapshots.push(device.add_to_level(&view, target, level, texels, INCREMENT)?);
                texels.iter_mut().for_each(|texel| *texel = texel.wrapping_add(INCREMENT));
            }
            mapping.unmap()?;
        }
        Kernel::OnlyReads => {
            let mut mapping = rig.interop.map(&rig.stream, ReadOnly(&mut handle))?;
            let view = H::image_view::<ReadOnly>(mapping.get());
            rig.kernels.sleep(&rig.stream, SLEEP_MICROSECONDS)?;
            for (level, texels) in (0..).zip(&contents) {
                snapshots.push(device.snapshot_level(&view, level, texels)?);
            }
            mapping.unmap()?;
        }
    }
    write.write(&object, &mut random, coverage, &mut contents);

    check_what_the_kernel_saw(tools, device, &snapshots)?;
    let read = ImageRead::ReadPixels;
    barrier_after_shader(read.barrier());
    for (&level, expected) in object.levels.iter().zip(&contents) {
        compare_words(&read.read(&object, level), expected).context("GL's read")?;
    }
    Ok(())
}

/// Waits for the kernel. GL gets its write first, or the write would have no chance to overtake.
fn check_what_the_kernel_saw(
    tools: &Tools,
    device: &mut Device,
    snapshots: &[Snapshot],
) -> Result<()> {
    unsafe { tools.gl.flush() };
    let log = device.take_log()?;
    snapshots.iter().try_for_each(|snapshot| snapshot.check(&log)).context("the kernel's read")
}
