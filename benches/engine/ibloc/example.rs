//! `primary-and-optional.yaml` on one thread, paced so that for a while only the primary fits.

use std::collections::BTreeMap;

use orientstream_datasets::Dataset;
use serde::Deserialize;

use crate::Scale;
use crate::support::{Scratch, assert_same_counts, counts, example, generate};
use crate::table::Figure;

const RECORDS: u64 = 8_000_000;
const SLO_MS: f64 = 3000.0;
/// As shares of the primary's capacity. The optional query costs more than the primary.
const HIGH: f64 = 0.7;
const LOW: f64 = 0.05;

#[derive(Deserialize)]
struct Message<'a> {
    severity: &'a str,
    code: i64,
}

pub fn run(scale: Scale) -> Vec<Figure> {
    let (scratch, records) = (Scratch::new(), scale.of(RECORDS));
    let (input, mut errors, mut others) =
        (generate(Dataset::Logs, 1, None, records as usize), BTreeMap::new(), BTreeMap::new());
    for Message { severity, code } in input.lines().map(|line| serde_json::from_str(line).unwrap()) {
        match severity {
            "error" => *errors.entry(code.to_string()).or_default() += 1,
            _ => *others.entry(format!("{severity}/{code}")).or_default() += 1,
        }
    }
    scratch.write("logs.jsonl", input);
    let manifest = std::fs::read_to_string(example("primary-and-optional.yaml")).unwrap();
    let run = |manifest: &str| {
        scratch.write("m.yaml", format!("{manifest}tuning: {{limits: {{threads: 1}}}}\n"));
        scratch.run(&["run", "m.yaml", "--overwrite", "--report=report.json"]).succeeds();
        scratch.json("report.json")
    };
    let primary =
        manifest.split("  others_out:").next().unwrap().lines().filter(|line| !line.contains("<> 'error'"));
    let primary =
        primary.map(|line| format!("{line}\n")).collect::<String>().replace("  others:\n    type: sql\n", "");
    let capacity = records as f64 / run(&primary)["wall_seconds"].as_f64().unwrap();
    let [low, high] = [LOW, HIGH].map(|share| (share * capacity).round());
    let high_seconds = (records as f64 - 8.0 * low) / high;
    let rate = format!(
        "[{{for: 4s, at: {low}/s}}, {{for: {high_seconds:.3}s, at: {high}/s}}, {{for: 1h, at: {low}/s}}]"
    );
    let report =
        run(&manifest.replace("    path: ${input}\n", &format!("    path: ${{input}}\n    rate: {rate}\n")));

    assert_same_counts(&counts(&scratch.rows("errors.jsonl"), &["code"], "messages"), &errors);
    assert_same_counts(&counts(&scratch.rows("others.jsonl"), &["severity", "code"], "messages"), &others);
    let each_second = |field: &'static str| {
        report["timeline"].as_array().unwrap().iter().filter_map(move |it| it[field].as_f64())
    };
    vec![
        Figure::new("high rate", high, "/s"),
        Figure::new(
            "least coverage in a second",
            100.0 * each_second("optional_coverage").fold(1.0, f64::min),
            "%",
        )
        .under(90.0),
        Figure::new("the primary's worst p99", each_second("latency_p99_ms").fold(0.0, f64::max), "ms")
            .under(SLO_MS),
    ]
}
