//! The table and the JSON.

use crate::measure::Timing;
use serde_json::json;

pub struct Row {
    pub case: String,
    pub variant: &'static str,
    pub timing: Timing,
}

pub const HEADER: &str = "case                       variant            median µs      p99 µs    host µs     age µs    vs raw  verified";

pub fn find<'a>(rows: &'a [Row], case: &str, variant: &str) -> Option<&'a Timing> {
    rows.iter().find(|row| row.case == case && row.variant == variant).map(|row| &row.timing)
}

pub fn print_case(rows: &[Row], name: &str) {
    for Row { case, variant, timing } in rows.iter().filter(|row| row.case == name) {
        let Timing { median, p99, host, age, verified } = timing;
        let gain = find(rows, case, "raw")
            .map(|raw| format!("{:.2}x", raw.median / median))
            .unwrap_or_default();
        let age = age.map(|age| format!("{age:.0}")).unwrap_or_default();
        let verified = if *verified { "yes" } else { "NO" };
        println!(
            "{case:26} {variant:17} {median:10.2} {p99:11.2} {host:10.2} {age:>10} {gain:>9}  {verified}"
        );
    }
}

/// Lists the calls that are slow beside raw. That is an aim and no target: some are known to pass it.
pub fn print_slow_calls(rows: &[Row]) {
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
