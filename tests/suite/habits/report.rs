//! Compares contents, and collects a test's failing cells so that they are reported together.

use anyhow::ensure;
use gl_cuda::{
    Format,
    glow::{self, HasContext},
};
use gl_cuda_tests::Result;

const FAILURES_SHOWN: usize = 30;

/// The outcome of each cell that a test has run.
#[derive(Default)]
#[must_use = "call assert_passed"]
pub struct Report {
    cells: usize,
    failures: Vec<String>,
}

impl Report {
    pub fn record(&mut self, cell: String, outcome: Result<()>) {
        self.cells += 1;
        if let Err(error) = outcome {
            self.failures.push(format!("{cell}: {error:#}"));
        }
    }

    /// Fails unless exactly this many cells ran, and all of them passed.
    pub fn assert_passed(self, cells: usize) -> Result<()> {
        let failed = self.failures.len();
        // An even sample shows more kinds of failure than the first few would.
        let step = failed.div_ceil(FAILURES_SHOWN).max(1);
        let sample: Vec<_> = self.failures.into_iter().step_by(step).collect();
        ensure!(failed == 0, "{failed} of {} cells fail:\n{}", self.cells, sample.join("\n"));
        ensure!(self.cells == cells, "{} cells ran, and {cells} should have", self.cells);
        Ok(())
    }
}

/// Names the first texel that differs. A fourth channel that GL does not have is ignored.
pub fn compare_texels(format: Format, seen: &[u8], expected: &[u8]) -> Result<()> {
    ensure!(seen.len() == expected.len(), "{} bytes, not {}", seen.len(), expected.len());
    let size = format.texel_bytes();
    let specified = if format.is_padded() { size / 4 * 3 } else { size };
    for (index, (seen, expected)) in seen.chunks(size).zip(expected.chunks(size)).enumerate() {
        let is_same = seen[..specified] == expected[..specified];
        ensure!(is_same, "item {index} is {seen:?}, not {expected:?}");
    }
    Ok(())
}

pub fn compare_words(seen: &[u32], expected: &[u32]) -> Result<()> {
    use gl_cuda::bytemuck::cast_slice;
    compare_texels(Format::R32Ui, cast_slice(seen), cast_slice(expected))
}

/// Takes GL's error, so that it fails the cell that caused it and no other.
pub fn take_gl_error(gl: &glow::Context) -> Result<()> {
    let error = unsafe { gl.get_error() };
    ensure!(error == glow::NO_ERROR, "GL error {error:#x}");
    Ok(())
}
