//! Each ending at each point of a mapping and of a ring. Each case has a process of its own.

use super::{
    case::{Case, Ending},
    program::{CASE, REACHED},
};
use gl_cuda_tests::{Result, Rig, Test, bare, on, part::Part, simulator, skip};
use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[
    on!(each, fault_is_logged_once_and_nothing_blocks),
    on!(each, reset_is_named_and_drops_are_quiet),
    on!(each, exit_gives_code_0),
    on!(each, return_from_main_gives_code_0),
    on!(each, destroyed_gl_context_is_an_error),
    on!([Shared], gl_goes_on_with_eight_hand_overs_behind_a_fault),
    on!([Registered], interop_drops_after_a_fault_on_a_buffer_that_gl_draws_from),
    on!([Shared], exit_beside_a_busy_latest_worker_gives_code_0),
    on!([Shared], handles_can_sit_idle_through_a_reset),
    on!(each, every_ending_is_clean_at_every_point).long(),
    bare!(sample_has_every_mode_point_and_count_for_each_ending),
];

/// Narrows the long test to the cases that have these words in their names.
const FILTER: &str = "GL_CUDA_ENDINGS";

const TIME_LIMIT: Duration = Duration::from_secs(if cfg!(windows) { 90 } else { 30 });

/// Runs this program again, for one case. Returns what went wrong, if anything did.
fn run_process(case: Case) -> Result<Option<String>> {
    let log = tempfile::NamedTempFile::new()?;
    let mut process = Command::new(std::env::current_exe()?)
        .env(CASE, case.name())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log.reopen()?)
        .spawn()?;
    let start = Instant::now();
    while process.try_wait()?.is_none() && start.elapsed() < TIME_LIMIT {
        std::thread::sleep(Duration::from_millis(5));
    }
    let status = process.try_wait()?;
    if status.is_none() {
        process.kill()?;
        process.wait()?;
    }
    let output = String::from_utf8_lossy(&std::fs::read(log.path())?).into_owned();
    let problem = match status {
        None => "timed out".to_owned(),
        Some(status) if !status.success() => status.to_string(),
        Some(_) if !output.contains(REACHED) => "it never reached its ending".to_owned(),
        Some(_) => return Ok(None),
    };
    Ok(Some(format!("{output}({problem})")))
}

fn assert_all_pass(cases: &[Case]) -> Result<()> {
    let mut failures = 0;
    for (index, &case) in cases.iter().enumerate() {
        if let Some(problem) = run_process(case)? {
            failures += 1;
            eprintln!("{problem}\nTo run this case alone:");
            eprintln!("{FILTER}={} cargo xtask test every_ending -- --ignored\n", case.name());
        }
        // The runner takes a long silence for a hang.
        if index % 50 == 49 {
            println!("{} of {} cases have run, and {failures} failed", index + 1, cases.len());
        }
    }
    anyhow::ensure!(failures == 0, "{failures} of {} cases failed", cases.len());
    Ok(())
}

fn assert_sample_passes(sample: [Case; 3]) -> Result<()> {
    // Wine is slow to start a process.
    let is_wine = cfg!(windows) && simulator::is_loaded();
    assert_all_pass(if is_wine { &sample[..1] } else { &sample })
}

fn assert_passes(name: &str) -> Result<()> {
    assert_all_pass(&[Case::named(name).expect("a case of the matrix")])
}

fn fault_is_logged_once_and_nothing_blocks(rig: &Rig) -> Result<()> {
    assert_sample_passes(Case::sample(Ending::Fault, rig.transport()))
}

fn reset_is_named_and_drops_are_quiet(rig: &Rig) -> Result<()> {
    let mut sample = Case::sample(Ending::Reset, rig.transport());
    sample[0].ending = Ending::ResetAndRetain;
    assert_sample_passes(sample)
}

fn exit_gives_code_0(rig: &Rig) -> Result<()> {
    assert_sample_passes(Case::sample(Ending::Exit, rig.transport()))
}

fn return_from_main_gives_code_0(rig: &Rig) -> Result<()> {
    assert_sample_passes(Case::sample(Ending::Return, rig.transport()))
}

fn destroyed_gl_context_is_an_error(rig: &Rig) -> Result<()> {
    assert_sample_passes(Case::sample(Ending::GlGone, rig.transport()))
}

fn gl_goes_on_with_eight_hand_overs_behind_a_fault(_: &Rig) -> Result<()> {
    assert_passes("Fault,Shared,Created,After,8")
}

fn interop_drops_after_a_fault_on_a_buffer_that_gl_draws_from(_: &Rig) -> Result<()> {
    assert_passes("Fault,Registered,Adopted,After,2")?;
    assert_passes("Fault,Registered,Adopted,After,8")
}

fn exit_beside_a_busy_latest_worker_gives_code_0(_: &Rig) -> Result<()> {
    assert_passes("Exit,Shared,ToGl,Latest,Between,Worker,3")
}

fn handles_can_sit_idle_through_a_reset(_: &Rig) -> Result<()> {
    assert_passes("Reset,Shared,Created,After,2")
}

fn every_ending_is_clean_at_every_point(rig: &Rig) -> Result<()> {
    let words = std::env::var(FILTER).unwrap_or_default();
    let named = Case::all(rig.transport()).into_iter().filter(|case| case.matches(&words));
    let cases: Vec<_> = Part::chosen()?.of(named).collect();
    if cases.is_empty() {
        return skip(format!("{FILTER} names no case on this transport"));
    }
    assert_all_pass(&cases)
}

fn sample_has_every_mode_point_and_count_for_each_ending() -> Result<()> {
    let modes = "ToGl,Fifo ToGl,Latest ToCuda,Fifo ToCuda,Latest RoundTrip,Fifo RoundTrip,Latest";
    let points = "Before Inside After ProducerHolds Queued ConsumerHolds Between Local Worker";
    let counts = "1 2 3 4 5 6 7 8";
    for ending in [Ending::Fault, Ending::Reset, Ending::Exit, Ending::Return, Ending::GlGone] {
        let transports = gl_cuda::Transport::ALL.iter();
        let sample: Vec<_> = transports.flat_map(|&it| Case::sample(ending, it)).collect();
        for words in [modes, points, counts].join(" ").split(' ') {
            assert!(sample.iter().any(|case| case.matches(words)), "{ending:?} lacks {words}");
        }
    }
    Ok(())
}
