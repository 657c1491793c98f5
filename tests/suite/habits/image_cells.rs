//! Crosses the writes of an image with its reads. The targets of one pair share their hand-overs.

use super::{
    device::{Device, Snapshot},
    image_object::{
        Contents, ImageHandle, ImageKind, ImageObject, RenderbufferHandle, TextureHandle,
    },
    image_reads::{ImageRead, TextureView},
    image_writes::ImageWrite,
    report::{Report, compare_words},
    route::{Frame, Group, Route, Runner, Steps},
    tools::Tools,
};
use anyhow::Context;
use gl_cuda::{
    GlName, Writable,
    glow::{self, HasContext},
};
use gl_cuda_tests::{Result, Rig, pattern};
use std::{cell::RefCell, marker::PhantomData};

/// What CUDA adds to each texel. It changes every channel.
pub const INCREMENT: u32 = 0x1020_3040;

/// Runs every write with every read, on each target and by both routes, as far as they apply.
pub fn run(rig: &Rig, kind: ImageKind) -> Result<Report> {
    rig.gl(|_| match kind.is_texture() {
        true => run_with::<TextureHandle>(rig, kind),
        false => run_with::<RenderbufferHandle>(rig, kind),
    })
}

fn run_with<H: ImageHandle>(rig: &Rig, kind: ImageKind) -> Result<Report> {
    let tools = Tools::new(rig);
    let mut runner = Runner::new(rig)?;
    let seeds = RefCell::new(fastrand::Rng::with_seed(1));
    for route in Route::ALL {
        for write in ImageWrite::ALL.into_iter().filter(|write| write.applies_to(kind)) {
            for read in ImageRead::ALL {
                let targets =
                    kind.targets().iter().filter(|&&target| read.applies_to(kind, target));
                let cells: Vec<_> = targets.map(|&target| (target, write, read)).collect();
                let discards = write == ImageWrite::Nothing;
                runner.run(Group { cells: &cells, route, discards }, |&(target, ..)| {
                    let (object, handle) = ImageObject::new::<H>(&tools, kind, target)?;
                    let steps = ImageSteps {
                        view: read.view_of().map(|of| TextureView::new(&object, of)),
                        contents: object.blank_contents(),
                        object,
                        write,
                        read,
                        random: seeds.borrow_mut().fork(),
                        handle: PhantomData::<H>,
                    };
                    Ok((steps, handle))
                });
            }
        }
    }
    Ok(runner.report)
}

struct ImageSteps<'t, H> {
    object: ImageObject<'t>,
    /// What is read in place of the object. It is made once, before the first frame.
    view: Option<TextureView<'t>>,
    write: ImageWrite,
    read: ImageRead,
    /// What the image should hold now.
    contents: Contents,
    random: fastrand::Rng,
    handle: PhantomData<H>,
}

impl<H: ImageHandle> Steps for ImageSteps<'_, H> {
    type Handle = H;

    fn name_of(handle: &H) -> GlName {
        handle.gl_name()
    }

    fn gl_writes(&mut self, frame: Frame, _: &mut H) -> Result<()> {
        if self.write != ImageWrite::Nothing {
            let coverage = frame.coverage(self.write.can_write_part());
            self.write.write(&self.object, &mut self.random, coverage, &mut self.contents);
        }
        Ok(())
    }

    fn cuda_works<A: Writable>(
        &mut self,
        _: Frame,
        device: &mut Device,
        view: H::Views<'_, A>,
    ) -> Result<Vec<Snapshot>> {
        let view = H::image_view::<A>(view);
        let target = self.object.target;
        let mut snapshots = Vec::new();
        for (level, texels) in (0..).zip(&mut self.contents) {
            if self.write == ImageWrite::Nothing {
                let seed = self.random.u32(..);
                device.fill_level(&view, target, level, seed)?;
                *texels = pattern::words(texels.len(), seed);
            } else {
                snapshots.push(device.add_to_level(&view, target, level, texels, INCREMENT)?);
                texels.iter_mut().for_each(|texel| *texel = texel.wrapping_add(INCREMENT));
            }
        }
        Ok(snapshots)
    }

    fn gl_reads(&mut self, _: &H) -> Result<()> {
        if self.write == ImageWrite::ImageStore {
            // GL orders a shader's stores before this read, and the next stores, only if asked.
            let barriers = self.read.barrier() | glow::SHADER_IMAGE_ACCESS_BARRIER_BIT;
            unsafe { self.object.tools.gl.memory_barrier(barriers) };
        }
        let levels = self.view.as_ref().map_or(&self.object.levels, |view| &view.levels);
        let expected = self.read.expected(&self.object, &self.contents);
        for &level in levels {
            let seen = self.read.read(&self.object, level);
            compare_words(&seen, &expected[level.level as usize])
                .with_context(|| format!("level {}", level.level))?;
        }
        Ok(())
    }
}
