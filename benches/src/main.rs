//! Times gl-cuda beside the raw driver calls, in one run. `docs/benchmarks.md` has the method.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each block is raw GL or CUDA on the one current context, with objects made beside it"
)]

mod calls;
mod frames;
mod gpu;
mod map;
mod measure;
mod pingpong;
mod raw;
mod report;
mod streams;

use anyhow::{Result, bail};
use clap::Parser;
use gpu::Gpu;
use measure::Timing;
use report::Row;
use std::{path::PathBuf, rc::Rc};

#[derive(Parser)]
struct Arguments {
    /// Runs only the cases whose names contain this. The `call/` cases run only when it asks for them
    filter: Option<String>,
    /// Also writes the results to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Runs a few frames of each, to check the results and not the speed
    #[arg(long)]
    smoke: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

type Run = dyn Fn(&Gpu, &str) -> Result<Timing>;

/// One job, done in several ways.
pub struct Case {
    name: String,
    variants: &'static [&'static str],
    run: Rc<Run>,
}

impl Case {
    fn new(
        name: impl Into<String>,
        variants: &'static [&'static str],
        run: impl Fn(&Gpu, &str) -> Result<Timing> + 'static,
    ) -> Self {
        Self { name: name.into(), variants, run: Rc::new(run) }
    }
}

const PICTURES: [(&str, [u32; 2]); 2] = [("1080p", [1920, 1080]), ("4k", [3840, 2160])];

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let filter = arguments.filter.unwrap_or_default();
    let mut cases: Vec<_> = [map::cases(), pingpong::cases(), streams::cases(), calls::cases()]
        .into_iter()
        .flatten()
        .collect();
    cases.retain(|case| {
        case.name.contains(&filter)
            && (filter.starts_with("call") || !case.name.starts_with("call/"))
    });
    if cases.is_empty() {
        bail!("no case matches {filter:?}");
    }
    let gpu = Gpu::new(arguments.smoke)?;
    let (name, driver) = gpu.names();
    println!("{name}, {driver}\n\n{}", report::HEADER);
    let mut rows: Vec<Row> = Vec::new();
    for case in cases {
        for &variant in case.variants {
            match (case.run)(&gpu, variant) {
                Ok(timing) => rows.push(Row { case: case.name.clone(), variant, timing }),
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(gl_cuda::Error::TransportUnavailable { .. })
                    ) =>
                {
                    println!("{} {variant} is skipped: {error}", case.name);
                    continue;
                }
                Err(error) => return Err(error.context(format!("{} {variant}", case.name))),
            }
            gpu.check_errors()?;
        }
        report::print_case(&rows, &case.name);
    }
    if !arguments.smoke {
        report::print_targets(&rows);
    }
    if let Some(file) = arguments.json {
        // cargo runs a benchmark in its package's folder, which is not where the user is.
        let base = std::env::var_os("PWD")
            .filter(|_| arguments.bench)
            .map(PathBuf::from)
            .unwrap_or_default();
        std::fs::write(base.join(file), report::json(&name, &driver, &rows))?;
    }
    if rows.iter().any(|row| !row.timing.verified) {
        bail!("some results were wrong");
    }
    Ok(())
}
