//! Real logs, against the tables that their publishers parsed them into.

use std::collections::BTreeMap;

use crate::support::{Scratch, counts, shared_data};

const LOG_ANALYSIS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/topologies/log-analysis.yaml");

/// `Level` follows `Time`, which is the first cell in quotes.
fn published_counts(table: &str) -> BTreeMap<String, i64> {
    assert!(table.starts_with("LineId,Date,Time,Level,"));
    let mut counts = BTreeMap::new();
    for row in table.lines().skip(1) {
        let level = row.split_once("\",").unwrap().1.split(',').next().unwrap();
        *counts.entry(level.to_owned()).or_default() += 1;
    }
    counts
}

#[test]
fn counts_by_level_on_shared_data_equal_the_publishers() {
    for name in ["Hadoop", "Zookeeper"] {
        let Some(log) = shared_data(&format!("logs/{name}_2k.log")) else { return };
        let table = log.with_extension("log_structured.csv");
        let expected = published_counts(&std::fs::read_to_string(&table).unwrap());
        assert_eq!(expected.values().sum::<i64>(), 2000);

        let (scratch, input) = (Scratch::new(), format!("input={}", log.display()));
        let settings = ["--set", &input, "--set", "output=levels.jsonl", "--set", "serious=serious.csv"];
        scratch.run(&[&["run", LOG_ANALYSIS][..], &settings].concat()).succeeds();
        assert_eq!(counts(&scratch.rows("levels.jsonl"), &["level"], "lines"), expected);
        let serious: i64 = ["ERROR", "FATAL"].iter().filter_map(|level| expected.get(*level)).sum();
        assert_eq!(scratch.read("serious.csv").lines().count() as i64, 1 + serious);

        let manifest = format!(
            "spouts: {{in: {{type: file, path: '{}', format: csv, fields: {{level: string}}, parallelism: 3}}}}\n\
             bolts: {{n: {{type: aggregate, from: in, group_by: [level], compute: {{n: count(*)}}}}}}\n\
             sinks: {{out: {{type: file, from: n, path: out.jsonl}}}}",
            table.display()
        );
        scratch.run_manifest(&manifest, &[]).succeeds();
        assert_eq!(counts(&scratch.rows("out.jsonl"), &["level"], "n"), expected);
    }
}
