//! The speeds that gl-cuda must reach, and the comparison of a run's results with them.

use crate::{
    Case,
    measure::Timing,
    report::{Row, find},
};
use anyhow::{Result, ensure};

/// One row of the results: a case, and one of its variants.
#[derive(Clone, Copy)]
struct Name {
    case: &'static str,
    variant: &'static str,
}

#[derive(Clone, Copy)]
enum Rule {
    /// Our median is at least this many times as fast as the baseline's.
    Gain(f64),
    /// The same, for the host's time.
    HostGain(f64),
    /// Our host time is at most 1.1 times the baseline's, plus 2 µs.
    SameHostTime,
}

/// How one row must compare with another.
#[derive(Clone, Copy)]
pub struct Target {
    ours: Name,
    baseline: Name,
    rule: Rule,
}

const HAND_OVERS: &[Target] = &[
    gain("map/4KiB", "registered", "raw", 1.0 / 1.03),
    gain("map/4KiB", "shared", "raw", 1.0 / 1.03),
    gain("map/4KiB", "foreign-stream", "raw", 1.0 / 1.03),
    gain("map/4KiB", "dynamic", "raw", 1.0 / 1.03),
    gain("map/8MiB", "registered", "raw", 1.0 / 1.03),
    gain("map/8MiB", "shared", "raw", 1.0 / 1.03),
    gain("map/256MiB", "registered", "raw", 1.0 / 1.03),
    gain("map/256MiB", "shared", "raw", 1.0 / 1.03),
    gain("pingpong/1080p", "depth3", "raw", 4.3),
    gain("pingpong/4k", "depth3", "raw", 7.0),
    gain("pingpong/1080p", "depth1", "raw", 2.0),
    gain("pingpong/4k", "depth1", "raw", 4.0),
    gain("pingpong/1080p", "depth3", "raw-compute", 2.0),
    gain("pingpong/4k", "depth3", "raw-compute", 1.7),
    gain("stream/1080p", "depth3", "raw", 2.4),
    gain("stream/4k", "depth3", "raw", 2.1),
    gain("stream/1080p", "depth3", "raw-batched", 1.0 / 1.1),
    gain("stream/4k", "depth3", "raw-batched", 1.0 / 1.1),
    gain("capture/1080p", "depth3", "raw", 2.0),
    gain("capture/4k", "depth3", "raw", 2.0),
    gain("stream/1080p", "worker", "raw", 2.4),
    gain("capture/1080p", "worker", "raw", 2.0),
    gain("stream/1080p", "dynamic", "depth3", 1.0 / 1.03),
    gain("many/64", "dynamic", "shared", 1.0 / 1.03),
    gain("stream/1080p", "two-streams", "raw", 2.0),
    gain("stream/1080p", "worker-registered", "raw", 1.0 / 1.15),
    gain("capture/1080p", "worker-registered", "raw", 1.0 / 1.15),
    gain("many/64", "shared", "raw", 2.0),
    gain("many/256", "shared", "raw", 5.0),
    gain("many/8", "registered", "raw", 1.0 / 1.05),
    gain("many/64", "registered", "raw", 1.0 / 1.05),
    gain("many/256", "registered", "raw", 1.0 / 1.05),
    gain("latest/1080p", "latest", "alone", 0.8),
    gain("latest/1080p", "latest", "raw", 30.0),
    gain("staged/1080p", "staged", "raw", 2.0),
    gain("staged/4k", "staged", "raw", 2.0),
    gain("adopted/1080p", "default", "raw", 1.0 / 1.1),
    gain("adopted/4k", "default", "raw", 1.0 / 1.3),
    gain("adopted/1080p-mips", "default", "raw", 1.0 / 1.2),
    gain("adopted/1080p-srgb", "default", "raw", 1.0 / 1.6),
    gain("adopted/1080p-srgb", "read-only", "raw-read-only", 1.0 / 1.1),
    gain("adopted/1080p", "locked", "raw", 1.0 / 1.03),
    gain("adopted/4k", "locked", "raw", 1.0 / 1.03),
    gain("adopted/1080p-mips", "locked", "raw", 1.0 / 1.03),
    gain("adopted/1080p-srgb", "locked", "raw", 1.0 / 1.03),
    gain("adopted/64-tiles", "default", "raw", 1.3),
    gain("depth24/1080p", "default", "raw", 12.0),
    host_gain("many/64", "shared", "raw", 5.0),
    same_among_many("registered"),
    same_among_many("shared"),
];

/// A presenter has one more texture than its depth, so `depth2` is held to `depth3`'s gain too.
const TENSOR_RINGS: &[Target] = &[
    gain("show/1080p", "depth1", "raw", 1.0 / 1.05),
    gain("show/4k", "depth1", "raw", 1.0 / 1.05),
    gain("show/1080p", "depth2", "raw", 2.2),
    gain("show/4k", "depth2", "raw", 1.9),
    gain("show/1080p", "depth3", "raw", 2.2),
    gain("show/4k", "depth3", "raw", 1.9),
    gain("grab/1080p", "depth1", "raw", 1.0 / 1.1),
    gain("grab/4k", "depth1", "raw", 1.0 / 1.1),
    gain("grab/1080p", "depth3", "raw", 2.0),
    gain("grab/4k", "depth3", "raw", 1.6),
    gain("cameras/16", "depth3", "raw", 5.0),
];

macro_rules! close_to_a_copy {
    ($($tensor:literal)*) => {&[$(
        gain(concat!("convert/write/", $tensor), "texture", "copy", 1.0 / 1.3),
        gain(concat!("convert/write/", $tensor), "pixel-buffer", "copy", 1.0 / 1.3),
        gain(concat!("convert/read/", $tensor), "texture", "copy", 1.0 / 1.3),
        gain(concat!("convert/read/", $tensor), "pixel-buffer", "copy", 1.0 / 1.3),
    )*]};
}

const CONVERSIONS: &[Target] = close_to_a_copy!(
    "u8-hw" "u8-hwc" "u8-chw" "u16-hw" "u16-hwc" "u16-chw" "u32-hw" "i32-hw"
    "f16-hw" "f16-hwc" "f16-chw" "bf16-hw" "bf16-hwc" "bf16-chw" "f32-hw" "f32-hwc" "f32-chw"
);

pub fn all() -> Vec<Target> {
    [HAND_OVERS, TENSOR_RINGS, CONVERSIONS].concat()
}

/// In `case`, the variant `ours` is at least `least` times as fast as `baseline`.
const fn gain(
    case: &'static str,
    ours: &'static str,
    baseline: &'static str,
    least: f64,
) -> Target {
    Target {
        ours: Name { case, variant: ours },
        baseline: Name { case, variant: baseline },
        rule: Rule::Gain(least),
    }
}

/// As [`gain`], for the host's time.
const fn host_gain(
    case: &'static str,
    ours: &'static str,
    baseline: &'static str,
    least: f64,
) -> Target {
    Target { rule: Rule::HostGain(least), ..gain(case, ours, baseline, least) }
}

/// A hand-over costs the same among 10,000 other objects as among none.
const fn same_among_many(variant: &'static str) -> Target {
    Target {
        ours: Name { case: "call/map-among/10000", variant },
        baseline: Name { case: "call/map-among/0", variant },
        rule: Rule::SameHostTime,
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.case, self.variant)
    }
}

/// What became of one target.
pub struct Verdict {
    is_met: bool,
    text: String,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}  {}", self.text, if self.is_met { "met" } else { "MISSED" })
    }
}

impl Rule {
    fn judge(self, ours: &Timing, baseline: &Timing) -> Verdict {
        let at_least = |gain: f64, least: f64, note: &str| Verdict {
            is_met: gain >= least,
            text: format!("{gain:6.2}x{note}, target {least:5.2}x"),
        };
        match self {
            Self::Gain(least) => at_least(baseline.median / ours.median, least, ""),
            Self::HostGain(least) => at_least(baseline.host / ours.host, least, " on the host"),
            Self::SameHostTime => {
                let most = baseline.host * 1.1 + 2.0;
                let text = format!("{:6.2} µs on the host, target {most:.2} µs", ours.host);
                Verdict { is_met: ours.host <= most, text }
            }
        }
    }
}

impl Target {
    fn judge(&self, rows: &[Row]) -> Verdict {
        let timing = |name: Name| find(rows, name.case, name.variant);
        let no_result = |name| Verdict { is_met: false, text: format!("{name} has no result") };
        let verdict = match (timing(self.ours), timing(self.baseline)) {
            (Some(ours), Some(baseline)) => self.rule.judge(ours, baseline),
            (None, _) => no_result(self.ours),
            (_, None) => no_result(self.baseline),
        };
        let is_one_case = self.ours.case == self.baseline.case;
        let against = if is_one_case { self.baseline.variant } else { self.baseline.case };
        let title = format!("{} against {against}", self.ours);
        Verdict { text: format!("{title:56} {}", verdict.text), ..verdict }
    }
}

/// Fails if a target names a case or a variant that does not exist, since no run would judge it.
pub fn ensure_names_exist(targets: &[Target], all_cases: &[Case]) -> Result<()> {
    for name in targets.iter().flat_map(|target| [target.ours, target.baseline]) {
        let has_it = |case: &Case| case.name == name.case && case.variants.contains(&name.variant);
        ensure!(all_cases.iter().any(has_it), "a target names {name}, which does not exist");
    }
    Ok(())
}

/// Judges each target of the cases that were chosen to run. One with no result is missed.
pub fn judge(targets: &[Target], chosen: &[Case], rows: &[Row]) -> Vec<Verdict> {
    let was_chosen = |target: &&Target| chosen.iter().any(|case| case.name == target.ours.case);
    targets.iter().filter(was_chosen).map(|target| target.judge(rows)).collect()
}

/// For `--check`: fails unless there were targets, and all were met.
pub fn ensure_met(verdicts: &[Verdict]) -> Result<()> {
    ensure!(!verdicts.is_empty(), "none of these cases has a target to check");
    let missed = verdicts.iter().filter(|verdict| !verdict.is_met).count();
    ensure!(missed == 0, "{missed} of {} targets were missed", verdicts.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{all_cases, choose};

    fn row(case: &str, variant: &'static str, median: f64, host: f64) -> Row {
        Row { case: case.into(), variant, timing: Timing { median, host, ..Timing::default() } }
    }

    /// What `--check` makes of these results, with the real cases and targets.
    fn check(filter: &str, rows: &[Row]) -> Result<()> {
        ensure_met(&judge(&all(), &choose(all_cases(), filter)?, rows))
    }

    fn assert_fails(outcome: Result<()>, words: &str) {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }

    fn many_64(shared_median: f64, shared_host: f64) -> [Row; 4] {
        [
            row("many/64", "raw", 700.0, 150.0),
            row("many/64", "registered", 700.0, 150.0),
            row("many/64", "shared", shared_median, shared_host),
            row("many/64", "dynamic", shared_median, shared_host),
        ]
    }

    #[test]
    fn every_target_names_what_exists_and_runs_by_default() -> Result<()> {
        ensure_names_exist(&all(), &choose(all_cases(), "")?)
    }

    #[test]
    fn misspelt_case_or_variant_fails() {
        for (target, words) in [
            (gain("many/46", "shared", "raw", 1.0), "many/46 shared"),
            (gain("many/64", "shard", "raw", 1.0), "many/64 shard"),
            (gain("many/64", "shared", "war", 1.0), "many/64 war"),
        ] {
            assert_fails(ensure_names_exist(&[target], &all_cases()), words);
        }
    }

    #[test]
    fn targets_that_are_just_met_pass() -> Result<()> {
        check("many/64", &many_64(350.0, 30.0))
    }

    #[test]
    fn slow_median_fails() {
        assert_fails(check("many/64", &many_64(351.0, 30.0)), "1 of 4");
    }

    #[test]
    fn slow_host_fails() {
        assert_fails(check("many/64", &many_64(350.0, 30.1)), "1 of 4");
    }

    #[test]
    fn skipped_variant_or_baseline_fails() {
        let rows = many_64(350.0, 30.0);
        assert_fails(check("many/64", &rows[..2]), "3 of 4");
        assert_fails(check("many/64", &rows[1..]), "3 of 4");
        assert_fails(check("many/64", &[]), "4 of 4");
    }

    #[test]
    fn filter_that_leaves_nothing_to_check_fails() {
        assert_fails(check("mnay", &[]), "no case matches");
        assert_fails(check("call/start", &[]), "has a target");
    }

    #[test]
    fn hand_over_must_cost_the_same_among_many_objects() -> Result<()> {
        let among = |registered, shared| {
            [
                row("call/map-among/0", "registered", 1.0, 100.0),
                row("call/map-among/0", "shared", 1.0, 10.0),
                row("call/map-among/10000", "registered", 1.0, registered),
                row("call/map-among/10000", "shared", 1.0, shared),
            ]
        };
        assert_fails(check("map-among", &among(112.1, 12.9)), "1 of 2");
        assert_fails(check("map-among", &among(111.9, 13.1)), "1 of 2");
        check("map-among", &among(111.9, 12.9))
    }
}
