//! Runs tests in worker processes, so that the simulator can take the driver's place, and so that
//! a crash or a hang fails one test only.

use crate::{Rig, Setup, programs, simulator};
use anyhow::{Context, Result};
use gl_cuda::Transport;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, ExitCode, Stdio},
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};
use tempfile::NamedTempFile;
use xtask::simulator::{REQUIRE_GPU, Staged, missing_gpu};

const WORKER: &str = "GL_CUDA_TEST_WORKER";
/// Starts the line with which a worker ends a test. A reason to skip it may follow.
const DONE: &str = "\u{1}done ";

#[derive(Clone, Copy)]
enum Body {
    Rig(fn(&Rig) -> Result<()>),
    Bare(fn() -> Result<()>),
}

/// A test, from `on!` or `bare!`.
#[derive(Clone, Copy)]
pub struct Test {
    module: &'static str,
    name: &'static str,
    body: Body,
    transports: &'static [Option<Transport>],
    alone: bool,
    long: bool,
}

impl Test {
    #[doc(hidden)]
    pub const fn with_rig(
        module: &'static str,
        name: &'static str,
        body: fn(&Rig) -> Result<()>,
        transports: &'static [Option<Transport>],
    ) -> Self {
        Self { module, name, body: Body::Rig(body), transports, alone: false, long: false }
    }

    #[doc(hidden)]
    pub const fn bare(module: &'static str, name: &'static str, body: fn() -> Result<()>) -> Self {
        Self {
            module,
            name,
            body: Body::Bare(body),
            transports: &[None],
            alone: false,
            long: false,
        }
    }

    /// It spoils its process, or needs a fresh one.
    pub const fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    /// It runs only with `--ignored` or `--include-ignored`.
    pub const fn long(self) -> Self {
        Self { long: true, ..self }
    }
}

#[derive(Debug)]
struct Skipped(String);

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skipped {}

/// Ends a test as skipped, by name and with this reason.
pub fn skip<T>(reason: impl ToString) -> Result<T> {
    Err(Skipped(reason.to_string()).into())
}

type Case = (String, Test, Option<Transport>);

/// The suite's `main`.
pub fn main(modules: &[&[Test]]) -> Result<ExitCode> {
    let name = |test: &Test, transport: Option<Transport>| {
        let suffix = transport.map(|it| format!("::{it}").to_lowercase()).unwrap_or_default();
        format!("{}::{}{suffix}", test.module.trim_start_matches("suite::"), test.name)
    };
    let cases = modules
        .iter()
        .copied()
        .flatten()
        .flat_map(|test| test.transports.iter().map(|&it| (name(test, it), *test, it)));
    let cases: Vec<Case> = cases.collect();
    if std::env::var_os(WORKER).is_some() {
        return work(&cases).map(|()| ExitCode::SUCCESS);
    }
    let mut arguments = Arguments::from_args();
    let pool =
        Arc::new(if arguments.list { Pool::default() } else { Pool::start(&mut arguments)? });
    let trial = |(name, test, _): Case| {
        let pool = pool.clone();
        Trial::ignorable_test(name.clone(), move || pool.run(&name, test))
            .with_ignored_flag(test.long)
    };
    Ok(libtest_mimic::run(&arguments, cases.into_iter().map(trial).collect()).exit_code())
}

fn work(cases: &[Case]) -> Result<()> {
    crate::observe::start_log();
    // Starting a real context takes longer than most tests do.
    let mut kept = None;
    for name in std::io::stdin().lines() {
        let name = name?;
        let (_, test, transport) =
            cases.iter().find(|case| case.0 == name).context("no such test")?;
        if !test.alone && !simulator::is_loaded() && kept.is_none() {
            kept = Some(cudarc::driver::CudaContext::new(0)?);
        }
        let outcome = match test.body {
            Body::Bare(body) => body(),
            Body::Rig(body) => Rig::run(Setup { transport: *transport, ..Setup::default() }, body),
        };
        let reason = outcome
            .map(|()| String::new())
            .or_else(|error| error.downcast().map(|Skipped(reason)| reason))?;
        crate::observe::assert_silent();
        simulator::assert_clean();
        println!("{DONE}{}", reason.replace('\n', " "));
    }
    Ok(())
}

struct Worker {
    process: Child,
    lines: mpsc::Receiver<String>,
    log: NamedTempFile,
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Without its input it ends by itself, which lets a sanitiser report leaks.
        drop(self.process.stdin.take());
        drop(self.process.wait());
    }
}

#[derive(Default)]
struct Pool {
    idle: Mutex<Vec<Worker>>,
    programs: std::path::PathBuf,
    simulator: Option<Staged>,
}

impl Pool {
    fn start(arguments: &mut Arguments) -> Result<Self> {
        let missing = missing_gpu();
        if let Some(reason) = missing.as_ref().filter(|_| std::env::var_os(REQUIRE_GPU).is_some()) {
            anyhow::bail!("{REQUIRE_GPU} is set, and there is no NVIDIA GPU: {reason}");
        }
        let programs = programs::build()?;
        let library = programs.join(libloading::library_filename("gl_cuda_sim"));
        let simulator = missing.as_ref().map(|_| Staged::new(&library)).transpose()?;
        println!(
            "The suite runs on {}.",
            if missing.is_some() { "the simulator" } else { "the GPU" }
        );
        if missing.is_none() {
            // Tests read how much of the GPU's memory is free.
            arguments.test_threads.get_or_insert(1);
        }
        Ok(Self { idle: Mutex::default(), programs, simulator })
    }

    fn spawn(&self) -> Result<Worker> {
        let mut command = Command::new(std::env::current_exe()?);
        let log = NamedTempFile::new()?;
        command.env(WORKER, "1").env(programs::FOLDER, &self.programs);
        self.simulator.iter().try_for_each(|simulator| simulator.apply(&mut command))?;
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen()?).spawn()?;
        let output = BufReader::new(process.stdout.take().context("no output")?);
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Worker { process, lines, log })
    }

    fn run(&self, name: &str, test: Test) -> Result<Completion, Failed> {
        let idle = if test.alone { None } else { self.idle.lock()?.pop() };
        let mut worker = idle.map_or_else(|| self.spawn(), Ok)?;
        let before = std::fs::read(worker.log.path())?.len();
        writeln!(worker.process.stdin.as_ref().ok_or("no input")?, "{name}")?;
        let seconds = std::env::var("GL_CUDA_TEST_TIMEOUT").ok().and_then(|it| it.parse().ok());
        let limit = Duration::from_secs(seconds.unwrap_or(if test.long { 3600 } else { 300 }));
        let ending = loop {
            match worker.lines.recv_timeout(limit) {
                Ok(line) => match line.strip_prefix(DONE) {
                    Some(reason) => break Ok(reason.to_owned()),
                    None => println!("    {line}"),
                },
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    break Err(worker.process.wait()?.to_string());
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    break Err(worker.process.kill().map(|()| "timed out".to_owned())?);
                }
            }
        };
        let log = std::fs::read(worker.log.path())?;
        let reason =
            ending.map_err(|how| format!("{}({how})", String::from_utf8_lossy(&log[before..])))?;
        if !test.alone {
            self.idle.lock()?.push(worker);
        }
        Ok(if reason.is_empty() { Completion::Completed } else { Completion::ignored_with(reason) })
    }
}
