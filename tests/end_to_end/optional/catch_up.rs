use orientstream_spec::Tunable;
use rustix::process::Signal;

use super::{FIELDS, Gate, RESUME, first_query, gate_bolt, numbers, records};
use crate::support::{Scratch, counts, in_process, integers};

#[test]
fn it_reads_nothing_while_the_primary_has_the_only_slot_and_then_ends_exact() {
    let (scratch, gate) = (Scratch::new(), Gate::shut());
    scratch.write("in.jsonl", records(0..1000, 300, 0));
    let manifest = scratch.manifest(&format!(
        "slo: {{latency: 1m}}\nblocks: {{period: 200ms, slots: 1}}\n\
         spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}, rate: 200/s}}}}\nbolts: {{{}}}\n\
         sinks: {{one: {{type: file, from: gate, path: one.jsonl}}, two: {{type: file, from: in, path: two.jsonl, optional: catch_up}}}}",
        gate_bolt(&gate.service)
    ));
    let topology = in_process::start(manifest, &[]);
    let mut handle = topology.handle();
    let mut next = || handle.sample().unwrap().optional.remove(0);
    while !gate.is_reached() {
        next();
    }
    let [_, _, held, later] = [(); 4].map(|()| next());
    assert!(held.so_far.behind > 0, "{held:?}");
    assert_eq!((later.tasks, later.slots, later.so_far.records), (0, 0.0, held.so_far.records));

    gate.open();
    let outcome = topology.wait();
    assert_eq!((outcome.failure, outcome.optional[0].coverage), (None, 1.0));
    assert_eq!(
        [numbers(&scratch, "one.jsonl"), numbers(&scratch, "two.jsonl")],
        [(); 2].map(|()| Vec::from_iter(0..1000))
    );
}

const RECORDS: i64 = 20_000;

/// The optional query sums `n` in windows of 100 records, behind a gate at its first record.
fn gated_windows(gate: &Gate, follow: bool) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", records(0..RECORDS, 0, 0));
    scratch.manifest(&format!(
        "spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}, follow: {follow}}}}}\n\
         bolts:\n  {}\n  timed: {{type: event_time, from: gate, field: at}}\n  \
           sums: {{type: window, from: timed, size: 100s, compute: {{n: sum(n)}}}}\n\
         sinks: {{all: {{type: file, from: in, path: all.jsonl}}, out: {{type: file, from: sums, path: sums.jsonl, optional: catch_up}}}}",
        gate_bolt(&gate.service)
    ));
    scratch
}

fn all_sums() -> Vec<i64> {
    Vec::from_iter(0..RECORDS).chunks(100).map(|window| window.iter().sum()).collect()
}

fn is_committed(scratch: &Scratch) -> bool {
    scratch.lines_so_far("all.jsonl").lines().count() == RECORDS as usize
}

#[test]
fn while_it_is_stuck_the_primary_commits_and_ends_and_a_savepoint_has_both() {
    let gate = Gate::shut();
    let scratch = gated_windows(&gate, false);
    let mut running = scratch.spawn(&RESUME);
    running
        .wait_until("the primary has committed everything", |_| gate.is_reached() && is_committed(&scratch));
    scratch.run(&["savepoint", "take", "early", "--state-dir", "state"]).succeeds();
    assert!(numbers(&scratch, "sums.jsonl").is_empty());
    gate.open();
    running.wait().succeeds();
    assert_eq!(numbers(&scratch, "sums.jsonl"), all_sums());

    scratch
        .run(&[&RESUME[..], &["--from-savepoint", "early"]].concat())
        .succeeds()
        .says("sums.jsonl is cut back");
    assert_eq!((numbers(&scratch, "sums.jsonl"), gate.service.requests()), (all_sums(), 2));
    scratch.run(&["savepoint", "delete", "early", "--state-dir", "state"]).succeeds();
    assert!(!scratch.path("state/optional/out/savepoints/early").exists());
}

#[test]
fn a_drain_waits_until_it_has_caught_up() {
    let gate = Gate::shut();
    let scratch = gated_windows(&gate, true);
    let mut running = scratch.spawn(&[&RESUME[..], &["--drain"]].concat());
    running
        .wait_until("the primary has committed everything", |_| gate.is_reached() && is_committed(&scratch));
    running.signal(Signal::INT);
    gate.open();
    running.wait().succeeds();
    assert_eq!(numbers(&scratch, "sums.jsonl"), all_sums());
}

#[test]
fn a_stop_says_how_far_behind_it_is_and_the_next_run_goes_on() {
    let scratch = Scratch::new();
    let manifest = |rate: &str| {
        let service = crate::support::http::Service::owners(std::time::Duration::ZERO);
        scratch.manifest(&format!(
            "spouts: {{in: {{type: generator, dataset: ids, count: 600}}}}\n\
             bolts: {{owner: {{type: http_lookup, from: in, url: '{}/owners/{{id}}', fields: {{owner: string}}{rate}}}}}\n\
             sinks: {{all: {{type: count, from: in}}, out: {{type: file, from: owner, path: out.jsonl, optional: catch_up}}}}",
            service.url()
        ));
        service
    };
    let slow = manifest(", max_rate: 40/s, parallelism: 1");
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("it has begun", |_| slow.requests() > 0);
    running.signal(Signal::INT);
    let (finished, query) = (running.wait().succeeds(), first_query(&scratch));
    finished.says(&format!("optional `out`: it stopped {} records behind", query["behind"]));
    assert_eq!(query["records"], scratch.rows("out.jsonl").len());

    let _fast = manifest("");
    scratch.run(&RESUME).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "id"), Vec::from_iter(0..600));
}

fn counting(key: &str) -> String {
    format!(
        "checkpoints: {{interval: 20ms}}\n\
         spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}, rate: 2000/s}}}}\n\
         bolts: {{counts: {{type: sql, query: 'SELECT n % 3 AS {key}, count(*) AS n FROM \"in\" GROUP BY 1'}}}}\n\
         sinks: {{all: {{type: file, from: in, path: all.jsonl}}, out: {{type: file, from: counts, path: out.jsonl, optional: catch_up}}}}"
    )
}

#[test]
fn it_is_exact_through_kills_and_an_edit_needs_consent() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", records(0..6000, -1, 0));
    scratch.manifest(&counting("k"));
    assert!(scratch.run_through_kills(&RESUME, 4).1 >= 2);
    assert_eq!(numbers(&scratch, "all.jsonl"), Vec::from_iter(0..6000));
    assert_eq!(Vec::from_iter(counts(&scratch.rows("out.jsonl"), &["k"], "n").into_values()), [2000; 3]);

    scratch.manifest(&counting("k").replace("n % 3", "gate"));
    scratch.run(&RESUME).exits_with(2).says("optional `out`").says("--drop-state counts");
    let dropping =
        |name| scratch.run(&[&RESUME[..], &["--drop-state", "counts", "--drop-state", name]].concat());
    dropping("cuonts").exits_with(2).says("`--drop-state` names `cuonts`");
    dropping("all").succeeds().says("`counts`: its state is dropped");
}
