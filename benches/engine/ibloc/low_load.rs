//! What automatic blocks save at a low load, against blocks of 1 ms.

use orientstream_datasets::Dataset;

use crate::support::{Scratch, generate};
use crate::table::Figure;
use crate::{Scale, usage};

const SHARE_OF_PEAK: f64 = 0.05;
const MOST_CPU_RATIO: f64 = 0.5;
const RECORDS: u64 = 3_000_000;
const SECONDS: u64 = 10;

pub fn run(scale: Scale) -> Vec<Figure> {
    let (scratch, records) = (Scratch::new(), scale.of(RECORDS));
    scratch.write("logs.jsonl", generate(Dataset::Logs, 1, None, records as usize));
    let run = |interval: &str, rate: &str| {
        scratch.manifest(&format!(
            "blocks: {{interval: {interval}}}\n\
             spouts: {{logs: {{type: file, path: logs.jsonl, format: json, fields: {{severity: string, code: int64}}{rate}}}}}\n\
             bolts:\n  \
               serious: {{type: filter, from: logs, where: \"severity IN ('error', 'warning')\"}}\n  \
               counts: {{type: aggregate, from: serious, group_by: [severity, code], compute: {{n: count(*)}}}}\n\
             sinks: {{out: {{type: file, from: counts, path: out.jsonl, if_exists: replace}}}}"
        ));
        usage::of_engine(&scratch, &["run", "m.yaml"])
    };
    let peak = records as f64 / run("auto", "").wall_seconds;
    let rate = format!(", rate: [{{for: {SECONDS}s, at: {:.0}/s}}]", SHARE_OF_PEAK * peak);
    let mut cores = [0.0; 2];
    for (at, interval) in ["auto", "1ms"].into_iter().enumerate().cycle().take(4) {
        let used = run(interval, &rate);
        cores[at] += used.cpu_seconds / used.wall_seconds / 2.0;
    }
    vec![
        Figure::new("a twentieth of the peak", SHARE_OF_PEAK * peak, "/s"),
        Figure::new("automatic blocks", 100.0 * cores[0], "% of a core"),
        Figure::new("blocks of 1 ms", 100.0 * cores[1], "% of a core"),
        Figure::new("the first over the second", cores[0] / cores[1], "×").at_most(MOST_CPU_RATIO),
    ]
}
