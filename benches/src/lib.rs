//! Times gl-cuda beside the raw driver calls, in one run. `docs/benchmarks.md` has the method.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each block is raw GL or CUDA on the one current context, with objects made beside it"
)]

mod adopted;
mod ages;
mod calls;
mod convert;
mod depth;
mod frames;
mod gpu;
mod grab;
mod latest;
mod map;
mod measure;
mod pingpong;
mod raw;
mod report;
mod show;
mod staged;
mod streams;
mod sweep;
mod targets;

use anyhow::{Result, bail};
use clap::Parser;
use gl_cuda::Error::TransportUnavailable;
use gpu::Gpu;
use measure::Timing;
use report::Row;
use std::path::PathBuf;

#[derive(Parser)]
struct Arguments {
    /// Runs only the cases whose names contain this. Of the `call/` cases, all but `call/map-among`
    /// run only when it starts with `call`, and the `sweep/` cases only when it starts with `sweep`
    filter: Option<String>,
    /// Also writes the results to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Runs a few frames of each, to check the results and not the speed
    #[arg(long)]
    smoke: bool,
    /// Fails if a target is missed, or has no result
    #[arg(long, conflicts_with = "smoke")]
    check: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

type Run = dyn Fn(&Gpu, &str) -> Result<Timing>;

/// One job, done in several ways.
struct Case {
    name: String,
    variants: &'static [&'static str],
    run: Box<Run>,
}

impl Case {
    fn new(
        name: impl Into<String>,
        variants: &'static [&'static str],
        run: impl Fn(&Gpu, &str) -> Result<Timing> + 'static,
    ) -> Self {
        Self { name: name.into(), variants, run: Box::new(run) }
    }

    /// A case at 1080p, and one at 4K.
    fn pictures(
        kind: &str,
        variants: &'static [&'static str],
        run: fn(&Gpu, &str, [u32; 2]) -> Result<Timing>,
    ) -> Vec<Self> {
        let case = |(name, size)| {
            Self::new(format!("{kind}/{name}"), variants, move |gpu, it| run(gpu, it, size))
        };
        [("1080p", [1920, 1080]), ("4k", [3840, 2160])].map(case).into()
    }

    fn is_call(&self) -> bool {
        self.name.starts_with("call/")
    }

    /// The calls and the sweep are many and slow to time, so only those with a target do.
    fn runs_by_default(&self) -> bool {
        !self.is_call() && !self.name.starts_with("sweep/")
            || self.name.starts_with("call/map-among/")
    }

    /// A row for each variant that can run here.
    fn measure(&self, gpu: &Gpu) -> Result<Vec<Row>> {
        // The host's speed drifts, so where that is what counts, the variants take turns.
        let times_the_host = self.is_call() || self.name.starts_with("latest/");
        let rounds = if times_the_host && !gpu.smoke { 3 } else { 1 };
        let mut all: Vec<_> = self.variants.iter().map(|&it| (it, Vec::new())).collect();
        for _ in 0..rounds {
            for (variant, timings) in &mut all {
                match (self.run)(gpu, variant) {
                    Ok(timing) => timings.push(timing),
                    Err(error)
                        if matches!(error.downcast_ref(), Some(TransportUnavailable { .. })) =>
                    {
                        println!("{} {variant} is skipped: {error}", self.name)
                    }
                    Err(error) => return Err(error.context(format!("{} {variant}", self.name))),
                }
                gpu.check_errors()?;
            }
        }
        let row = |(variant, timings)| {
            Some(Row { case: self.name.clone(), variant, timing: Timing::middle(timings)? })
        };
        Ok(all.into_iter().filter_map(row).collect())
    }
}

fn all_cases() -> Vec<Case> {
    let kinds = [
        map::cases,
        pingpong::cases,
        streams::cases,
        latest::cases,
        adopted::cases,
        depth::cases,
        convert::cases,
        show::cases,
        grab::cases,
        staged::cases,
        calls::cases,
        sweep::cases,
    ];
    kinds.into_iter().flat_map(|cases| cases()).collect()
}

/// The cases that `filter` asks for: at least one.
fn choose(mut cases: Vec<Case>, filter: &str) -> Result<Vec<Case>> {
    let wants_all = filter.starts_with("call") || filter.starts_with("sweep");
    cases.retain(|case| case.name.contains(filter) && (wants_all || case.runs_by_default()));
    if cases.is_empty() {
        bail!("no case matches {filter:?}");
    }
    Ok(cases)
}

/// Runs what the command line asks for.
///
/// # Errors
/// If a case fails or gives wrong data, or if `--check` finds a target that is not met.
pub fn run() -> Result<()> {
    let arguments = Arguments::parse();
    let cases = all_cases();
    let targets = targets::all();
    targets::ensure_names_exist(&targets, &cases)?;
    let cases = choose(cases, &arguments.filter.unwrap_or_default())?;
    let gpu = Gpu::new(arguments.smoke)?;
    let (name, driver) = gpu.names();
    println!("{name}, {driver}\n\n{}", report::HEADER);
    let mut rows: Vec<Row> = Vec::new();
    for case in &cases {
        rows.extend(case.measure(&gpu)?);
        report::print_case(&rows, &case.name);
    }
    let verdicts = targets::judge(&targets, &cases, &rows);
    if !arguments.smoke {
        println!();
        for verdict in &verdicts {
            println!("{verdict}");
        }
        report::print_slow_calls(&rows);
        sweep::print_worst(&rows);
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
    if arguments.check {
        targets::ensure_met(&verdicts)?;
    }
    Ok(())
}
