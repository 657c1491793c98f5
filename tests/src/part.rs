//! Splits the longest tests into parts, for a machine that is free only for a while.

use anyhow::{Context, Result};

/// Holds a part's number, from 1 on, and the number of parts: `3/7`.
const VARIABLE: &str = "GL_CUDA_PART";

/// One of several equal shares of a test's cases.
#[derive(Clone, Copy)]
pub struct Part {
    /// Counts from 0.
    pub index: usize,
    /// The number of parts.
    count: usize,
}

impl Part {
    /// The part that `GL_CUDA_PART` names, or else the whole.
    pub fn chosen() -> Result<Self> {
        let Ok(text) = std::env::var(VARIABLE) else { return Ok(Self { index: 0, count: 1 }) };
        Self::parse(&text).with_context(|| format!("{VARIABLE} is {text:?}, and not like 3/7"))
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, count) = text.split_once('/')?;
        let (number, count): (usize, usize) = (number.parse().ok()?, count.parse().ok()?);
        (1..=count).contains(&number).then(|| Self { index: number - 1, count })
    }

    /// Its share of `cases`, which is spread evenly over them.
    pub fn of<T>(self, cases: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        cases.into_iter().skip(self.index).step_by(self.count)
    }
}
