//! An edited manifest on stored state.

use serde_json::json;

use super::counting;
use crate::support::{Scratch, counts};

const TOTAL: (&str, &str) = (
    "sinks:",
    "  total: {type: aggregate, from: counts, compute: {all: sum(n)}}\n\
     sinks:\n  totals: {type: file, from: total, path: totals.jsonl}",
);

fn after_a_run(edits: &[(&str, &str)]) -> Scratch {
    let scratch = counting(edits);
    scratch.add_keys(100);
    scratch.resume(&[]).succeeds();
    scratch.add_keys(50);
    scratch
}

#[test]
fn harmless_edits_resume_and_a_new_component_starts_empty() {
    let scratch = after_a_run(&[]);
    scratch.edit(&[
        ("[line],", "[line], parallelism: 3,"),
        (
            TOTAL.0,
            &TOTAL.1.replace("from: counts, compute: {all: sum(n)}", "from: in, compute: {all: count(*)}"),
        ),
        ("spouts:", "slo: {latency: 5s}\nspouts:"),
    ]);
    scratch.resume(&["--drop-state", "counts"]).succeeds();
    scratch.assert_counted_once();
    assert_eq!(scratch.rows("totals.jsonl").last(), Some(&json!({"all": 50})));
}

#[test]
fn a_changed_aggregate_is_named_and_goes_on_only_when_told_to_drop_its_state() {
    let scratch = after_a_run(&[]);
    let before = scratch.read("out.jsonl");
    scratch.edit(&[("count(*)", "sum(2)")]);
    scratch.resume(&[]).exits_with(2).says("`counts`: its ").says("pass `--drop-state counts`");
    scratch.resume(&["--drop-state", "in"]).exits_with(2).says("`counts`: its ");
    scratch.resume(&["--drop-state", "cuonts"]).exits_with(2).says("pass `--drop-state counts`");
    scratch.resume(&["--drop-state=counts", "--drop-state=cuonts"]).exits_with(2).says("names `cuonts`");
    assert_eq!(scratch.read("out.jsonl"), before);

    scratch.resume(&["--drop-state", "counts"]).succeeds().says("`counts`: its state is dropped");
    scratch.add_keys(1);
    scratch.resume(&[]).succeeds();
    let found = counts(&scratch.rows("out.jsonl"), &["line"], "n");
    assert_eq!(["key-number-0", "key-number-1", "key-number-99"].map(|key| found[key]), [4, 2, 1]);
}

#[test]
fn a_renamed_component_does_not_lose_its_state_unasked() {
    let scratch = after_a_run(&[]);
    scratch.edit(&[("counts", "tally")]);
    scratch.resume(&[]).exits_with(2).says("`counts`: it is no longer in the manifest");
    scratch.resume(&["--drop-state", "counts"]).succeeds();
}

#[test]
fn the_reader_of_an_updating_stream_and_its_source_start_afresh_only_together() {
    let scratch = after_a_run(&[]);
    scratch.edit(&[TOTAL]);
    scratch.resume(&[]).exits_with(2).says("`counts`: ");

    let scratch = after_a_run(&[TOTAL]);
    scratch.edit(&[TOTAL, ("count(*)", "sum(2)")]);
    scratch.resume(&["--drop-state", "counts"]).exits_with(2).says("--drop-state counts --drop-state total");
    scratch.resume(&["--drop-state", "counts", "--drop-state", "total"]).succeeds();
    assert_eq!(scratch.rows("totals.jsonl").last(), Some(&json!({"all": 100})));
}

#[test]
fn a_filter_on_updates_cannot_change_under_the_aggregate_that_reads_them() {
    let filtered = |condition: &str| {
        let filter = format!("  some: {{type: filter, from: counts, where: {condition}}}\n");
        filter + &TOTAL.1.replace("from: counts", "from: some")
    };
    let scratch = after_a_run(&[(TOTAL.0, &filtered("n > 1"))]);
    scratch.edit(&[(TOTAL.0, &filtered("n > 0"))]);
    scratch.resume(&[]).exits_with(2).says("`total`: its source of updates changed");
    scratch.edit(&[(TOTAL.0, &filtered("n>1, parallelism: 2"))]);
    scratch.resume(&[]).succeeds();
    assert_eq!(scratch.rows("totals.jsonl").last(), Some(&json!({"all": 100})));
}

#[test]
fn a_sink_may_change_after_a_clean_stop_but_not_while_its_output_is_in_doubt() {
    let moved = [("out.jsonl", "other.jsonl")];
    let scratch = after_a_run(&[]);
    scratch.edit(&moved);
    scratch.resume(&[]).succeeds();
    assert_eq!(scratch.rows("other.jsonl").len(), 50);

    let scratch = after_a_run(&[]);
    assert!(scratch.spawn_with_fault(&super::RUN, "kill:published:2").wait_unless_killed().is_none());
    scratch.edit(&moved);
    scratch.resume(&[]).exits_with(2).says("`out`: ").says("before its output was known to be complete");
}

#[test]
fn another_topology_or_other_key_groups_are_refused() {
    let scratch = after_a_run(&[]);
    scratch.edit(&[("spouts:", "key_groups: 64\nspouts:")]);
    scratch.resume(&[]).exits_with(2).says("Write `key_groups: 128`");
    scratch.edit(&[]);
    scratch.write("m.yaml", scratch.read("m.yaml").replace("name: test", "name: other"));
    scratch.resume(&[]).exits_with(2).says("that of the topology `test`");
}

#[test]
fn a_renamed_sink_does_not_replace_its_earlier_results_unasked() {
    let scratch = after_a_run(&[]);
    scratch.edit(&[("  out:", "  results:")]);
    scratch.resume(&["--overwrite"]).exits_with(2).says("`results` would start afresh where it wrote");
    assert_eq!(scratch.rows("out.jsonl").len(), 100);
    scratch.edit(&[("  out:", "  results:"), ("out.jsonl", "out.jsonl, if_exists: append")]);
    scratch.resume(&["--drop-state", "out"]).succeeds();
    scratch.assert_counted_once();
}

#[test]
fn a_file_is_not_continued_in_another_format() {
    let scratch = after_a_run(&[("out.jsonl", "out.jsonl, format: csv")]);
    let before = scratch.read("out.jsonl");
    scratch.edit(&[]);
    scratch.resume(&["--overwrite"]).exits_with(2).says("`out`: its format changed from `csv` to `json`");
    assert_eq!(scratch.read("out.jsonl"), before);
    scratch.edit(&[("out.jsonl", "new.jsonl")]);
    scratch.resume(&[]).succeeds();
}

#[test]
fn an_edited_query_is_refused_in_the_words_of_what_it_did() {
    const BOLT: &str = "type: aggregate, from: in, group_by: [line], compute: {n: count(*)}";
    let query = |query: &str| format!("type: sql, query: '{query}'");
    let scratch = after_a_run(&[(BOLT, &query("SELECT line, count(*) AS n FROM \"in\" GROUP BY line"))]);
    scratch.edit(&[(BOLT, &query("SELECT line, max(line) AS n FROM \"in\" GROUP BY line"))]);
    scratch.resume(&[]).exits_with(2).says("`counts`: its aggregates changed from `count(*)` to `max(line)");
    scratch.edit(&[(BOLT, &query("SELECT line FROM \"in\""))]);
    scratch.resume(&[]).exits_with(2).says("with the key `line (string)`, aggregates `count(*)`");
}
