//! Storm's groupings: each gives the right answer, and spreads records as it says.

use std::collections::BTreeMap;

use orientstream_datasets::Dataset;
use orientstream_runtime::Ending;
use orientstream_spec::Tunable;
use serde_json::json;

use crate::support::{Scratch, counts, generate, in_process, integers, pipeline, transform};

const RECORDS: usize = 30_000;

fn passing_on(grouping: &str) -> String {
    format!("last: {{type: select, from: in, fields: [id], parallelism: 3, grouping: {grouping}}}")
}

#[test]
fn each_record_arrives_once_or_under_all_once_for_each_executor() {
    let input = generate(Dataset::Ids, 0, None, RECORDS);
    let once = ["shuffle", "none", "local_or_shuffle", "global", "{fields: [id]}", "{partial_key: [id]}"];
    for (grouping, copies) in once.map(|grouping| (grouping, 1)).into_iter().chain([("all", 3)]) {
        let mut ids = integers(&transform("id: int64", &passing_on(grouping), &input).rows, "id");
        ids.sort();
        assert!(ids.into_iter().eq((0..RECORDS as i64).flat_map(|id| vec![id; copies])), "{grouping}");
    }
}

#[test]
fn direct_delivers_each_record_once() {
    let rows =
        transform("id: int64", &passing_on("{direct: id}"), generate(Dataset::Ids, 0, Some(3), 300)).rows;
    let mut ids = integers(&rows, "id");
    ids.sort();
    assert_eq!(ids, [[0; 100], [1; 100], [2; 100]].concat());
}

/// The records that each executor of a bolt took, of ids below `keys`.
fn spread(grouping: &str, keys: u64) -> Vec<u64> {
    let scratch = Scratch::new();
    let manifest = scratch.manifest(&format!(
        "spouts: {{in: {{type: generator, dataset: ids, keys: {keys}, rate: 5000/s}}}}\n\
         bolts: {{{}}}\n\
         sinks: {{out: {{type: count, from: last}}}}\n\
         blocks: {{interval: 10ms}}",
        passing_on(grouping)
    ));
    let topology = in_process::start(manifest, &[]);
    let mut handle = topology.handle();
    let bolt = handle.describe().operators.iter().position(|operator| operator.id == "last").unwrap();
    let mut taken = vec![0; 3];
    while taken.iter().sum::<u64>() < 3000 {
        let sample = handle.sample().expect("the generator is endless");
        for (taken, executor) in taken.iter_mut().zip(&sample.operators[bolt].executors) {
            *taken += executor.records_in;
        }
    }
    handle.stop(Ending::Stopped);
    assert_eq!(topology.wait().failure, None);
    taken
}

#[test]
fn a_hot_key_goes_to_one_executor_by_fields_and_to_two_by_partial_key() {
    let at_work = |grouping, keys| spread(grouping, keys).iter().filter(|records| **records > 0).count();
    assert_eq!(at_work("{fields: [id]}", 1), 1);
    assert_eq!(at_work("{partial_key: [id]}", 1), 2);
    assert_eq!(at_work("{fields: [id]}", 1000), 3);
    assert_eq!(at_work("global", 1000), 1);
}

#[test]
fn direct_picks_the_executor_by_its_number() {
    let taken = spread("{direct: id}", 2);
    assert!(taken[0] > 0 && taken[1] > 0 && taken[2] == 0, "{taken:?}");
}

fn counting(grouping: &str) -> String {
    format!(
        "keyed: {{type: select, from: in, compute: {{a: id % 7, b: id % 2, id: id}}}}, \
         last: {{type: aggregate, from: keyed, group_by: [a, b], compute: {{n: count(*)}}, \
                 parallelism: 3, grouping: {grouping}}}"
    )
}

#[test]
fn an_aggregate_is_exact_under_every_grouping_that_it_accepts() {
    let mut expected = BTreeMap::<String, i64>::new();
    (0..RECORDS).for_each(|id| *expected.entry(format!("{}/{}", id % 7, id % 2)).or_default() += 1);
    for grouping in ["{fields: [a, b]}", "{fields: [b]}", "{partial_key: [a, b]}", "global"] {
        let rows = transform("id: int64", &counting(grouping), generate(Dataset::Ids, 0, None, RECORDS)).rows;
        assert_eq!(json!(counts(&rows, &["a", "b"], "n")), json!(expected), "{grouping}");
    }
}

#[test]
fn a_grouping_that_would_give_wrong_results_is_refused() {
    let tuned_broadcast = passing_on("all").replace("parallelism: 3, ", "");
    let scattered = ["shuffle", "all", "{direct: a}", "{fields: [id]}"].map(counting);
    for bolts in scattered.into_iter().chain([tuned_broadcast]) {
        let scratch = Scratch::new();
        scratch.manifest(&pipeline("id: int64", &bolts));
        scratch.run(&["validate", "m.yaml"]).exits_with(2).says("m.yaml:4:").says("`last`");
    }
}
