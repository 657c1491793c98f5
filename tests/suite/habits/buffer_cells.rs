//! Crosses the writes of a buffer with its reads.

use super::{
    buffer_object::{BufferKind, BufferObject, WORDS},
    buffer_reads::BufferRead,
    buffer_writes::BufferWrite,
    device::{Device, Snapshot},
    report::{Report, compare_words},
    route::{Frame, Group, Route, Runner, Steps},
    tools::Tools,
};
use gl_cuda::{
    Buffer, BufferView, Format, GlName, Writable,
    glow::{self, HasContext},
};
use gl_cuda_tests::{Result, Rig, pattern};

/// Runs each of `writes` with every read, by both routes, as far as they apply to `kind`.
pub fn run(rig: &Rig, kind: BufferKind, writes: &[BufferWrite]) -> Result<Report> {
    rig.gl(|_| {
        let tools = Tools::new(rig);
        let mut runner = Runner::new(rig)?;
        for route in Route::ALL {
            for &write in writes.iter().filter(|write| write.applies_to(kind)) {
                for read in BufferRead::ALL.into_iter().filter(|read| read.applies_to(kind)) {
                    let discards = write == BufferWrite::Nothing;
                    runner.run(Group { cells: &[(write, read)], route, discards }, |_| {
                        let (object, handle) =
                            BufferObject::new(&tools, kind, write.first_usage())?;
                        Ok((BufferSteps { object, write, read, contents: vec![0; WORDS] }, handle))
                    });
                }
            }
        }
        Ok(runner.report)
    })
}

struct BufferSteps<'t> {
    object: BufferObject<'t>,
    write: BufferWrite,
    read: BufferRead,
    /// What the buffer should hold now.
    contents: Vec<u32>,
}

impl BufferSteps<'_> {
    /// What CUDA adds to each word. No result equals the contents of an earlier moment.
    fn increment(&self, frame: Frame) -> u32 {
        // A conversion may keep only the high byte, so where it is harmless, every byte changes.
        if self.read.needs_small_words() { 4 } else { 0x0101_0101 * (frame.number + 1) }
    }
}

impl Steps for BufferSteps<'_> {
    type Handle = Buffer<u32>;

    fn name_of(handle: &Buffer<u32>) -> GlName {
        handle.name()
    }

    fn gl_writes(&mut self, frame: Frame, _: &mut Buffer<u32>) -> Result<()> {
        if self.write == BufferWrite::Nothing {
            return Ok(());
        }
        let coverage = frame.coverage(self.write.can_write_part());
        self.write.write(&self.object, frame.number, coverage, &mut self.contents)
    }

    fn cuda_works<A: Writable>(
        &mut self,
        frame: Frame,
        device: &mut Device,
        mut view: BufferView<'_, u32, A>,
    ) -> Result<Vec<Snapshot>> {
        let rig = self.object.tools.rig;
        let increment = self.increment(frame);
        if self.write == BufferWrite::Nothing {
            let seed = increment + frame.number + 1;
            rig.kernels.fill(&rig.stream, &mut view, seed)?;
            self.contents = pattern::words(WORDS, seed);
            return Ok(Vec::new());
        }
        let snapshot = device.snapshot_buffer(&view, Format::R32Ui, &self.contents)?;
        rig.kernels.add(&rig.stream, &mut view, increment)?;
        self.contents.iter_mut().for_each(|word| *word += increment);
        Ok(vec![snapshot])
    }

    fn gl_reads(&mut self, _: &Buffer<u32>) -> Result<()> {
        if self.write == BufferWrite::Shader {
            // GL orders a shader's stores before this read, and the next stores, only if asked.
            let barriers = self.read.barrier() | glow::SHADER_STORAGE_BARRIER_BIT;
            unsafe { self.object.tools.gl.memory_barrier(barriers) };
        }
        compare_words(&self.read.read(&self.object)?, &self.read.expected(&self.contents))
    }
}
