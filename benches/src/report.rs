//! The table, the targets and the JSON.

use crate::measure::Timing;
use serde_json::json;

pub struct Row {
    pub case: String,
    pub variant: &'static str,
    pub timing: Timing,
}

pub const HEADER: &str = "case                       variant            median µs      p99 µs    host µs     age µs    vs raw  verified";

fn find<'a>(rows: &'a [Row], case: &str, variant: &str) -> Option<&'a Timing> {
    rows.iter().find(|row| row.case == case && row.variant == variant).map(|row| &row.timing)
}

pub fn print_case(rows: &[Row], name: &str) {
    for Row { case, variant, timing } in rows.iter().filter(|row| row.case == name) {
        let Timing { median, p99, host, age, verified } = timing;
        let gain = find(rows, case, "raw")
            .map(|raw| format!("{:.2}x", raw.median / median))
            .unwrap_or_default();
        let (age, verified) = (
            age.map(|age| format!("{age:.0}")).unwrap_or_default(),
            if *verified { "yes" } else { "NO" },
        );
        println!(
            "{case:26} {variant:17} {median:10.2} {p99:11.2} {host:10.2} {age:>10} {gain:>9}  {verified}"
        );
    }
}

/// The case, our variant, its baseline, and how many times as fast it must be.
const TARGETS: &[(&str, &str, &str, f64)] = &[
    ("map/4KiB", "registered", "raw", 1.0 / 1.03),
    ("map/4KiB", "shared", "raw", 1.0 / 1.03),
    ("map/8MiB", "registered", "raw", 1.0 / 1.03),
    ("map/8MiB", "shared", "raw", 1.0 / 1.03),
    ("map/256MiB", "registered", "raw", 1.0 / 1.03),
    ("map/256MiB", "shared", "raw", 1.0 / 1.03),
    ("pingpong/1080p", "depth3", "raw", 4.3),
    ("pingpong/4k", "depth3", "raw", 7.0),
    ("pingpong/1080p", "depth1", "raw", 2.0),
    ("pingpong/4k", "depth1", "raw", 4.0),
    ("pingpong/1080p", "depth3", "raw-compute", 2.0),
    ("pingpong/4k", "depth3", "raw-compute", 1.7),
    ("stream/1080p", "depth3", "raw", 2.4),
    ("stream/4k", "depth3", "raw", 2.1),
    ("stream/1080p", "depth3", "raw-batched", 1.0 / 1.1),
    ("stream/4k", "depth3", "raw-batched", 1.0 / 1.1),
    ("capture/1080p", "depth3", "raw", 2.0),
    ("capture/4k", "depth3", "raw", 2.0),
    ("stream/1080p", "worker", "raw", 2.4),
    ("capture/1080p", "worker", "raw", 2.0),
    ("stream/1080p", "two-streams", "raw", 2.0),
    ("stream/1080p", "worker-registered", "raw", 1.0 / 1.15),
    ("capture/1080p", "worker-registered", "raw", 1.0 / 1.15),
    ("many/64", "shared", "raw", 2.0),
    ("many/256", "shared", "raw", 5.0),
    ("many/8", "registered", "raw", 1.0 / 1.05),
    ("many/64", "registered", "raw", 1.0 / 1.05),
    ("many/256", "registered", "raw", 1.0 / 1.05),
    ("latest/1080p", "latest", "alone", 0.8),
    ("latest/1080p", "latest", "raw", 30.0),
    ("staged/1080p", "staged", "raw", 2.0),
    ("staged/4k", "staged", "raw", 2.0),
];

pub fn print_targets(rows: &[Row]) {
    let print = |what: String, gain: f64, least: f64| {
        println!(
            "{what:48} {gain:6.2}x, target {least:5.2}x  {}",
            if gain >= least { "met" } else { "MISSED" }
        );
    };
    println!();
    for &(case, ours, baseline, least) in TARGETS {
        if let Some((timing, base)) = find(rows, case, ours).zip(find(rows, case, baseline)) {
            print(format!("{case} {ours} against {baseline}"), base.median / timing.median, least);
        }
    }
    if let Some((shared, raw)) = find(rows, "many/64", "shared").zip(find(rows, "many/64", "raw")) {
        print("many/64 shared against raw, host time".into(), raw.host / shared.host, 10.0);
    }
    for row in rows.iter().filter(|row| row.case.starts_with("call/") && row.variant != "raw") {
        if let Some(raw) =
            find(rows, &row.case, "raw").filter(|raw| row.timing.median > raw.median * 1.1 + 2.0)
        {
            println!(
                "{} {} takes {:.1} µs, over 1.1 x {:.1} + 2",
                row.case, row.variant, row.timing.median, raw.median
            );
        }
    }
}

pub fn json(gpu: &str, driver: &str, rows: &[Row]) -> String {
    let result = |Row { case, variant, timing }: &Row| {
        json!({
            "case": case, "variant": variant, "median_us": timing.median, "p99_us": timing.p99,
            "host_us": timing.host, "age_us": timing.age, "verified": timing.verified,
        })
    };
    format!(
        "{:#}\n",
        json!({ "gpu": gpu, "driver": driver, "results": rows.iter().map(result).collect::<Vec<_>>() })
    )
}
