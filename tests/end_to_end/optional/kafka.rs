use std::collections::BTreeSet;

use rustix::process::Signal;

use super::{FIELDS, Gate, RESUME, gate_bolt, numbers, records};
use crate::support::broker::{Topic, brokers};
use crate::support::{Scratch, integers};

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn after_a_crash_one_query_has_every_record_once_and_the_other_its_gaps_by_offset() {
    let (scratch, gate) = (Scratch::new(), Gate::shut());
    let [input, primary, caught_up] = [3, 1, 1].map(|partitions| Topic::fresh("optional", partitions));
    let at = |topic: &Topic| format!("type: kafka, brokers: '{}', topic: {}", brokers(), topic.name);
    scratch.manifest(&format!(
        "slo: {{latency: 3m}}\nblocks: {{interval: 50ms}}\ncheckpoints: {{interval: 200ms}}\n\
         spouts: {{in: {{{}, {FIELDS}, group: {}}}}}\nbolts: {{{}}}\nsinks:\n  all: {{{}, from: in}}\n  \
           some: {{type: file, from: gate, path: some.jsonl, optional: skip}}\n  later: {{{}, from: gate, optional: catch_up}}",
        at(&input),
        input.name,
        gate_bolt(&gate.service),
        at(&primary),
        at(&caught_up)
    ));
    // Record `n` is at offset `n / 3` of partition `n % 3`.
    let send = |numbers: std::ops::Range<i64>| {
        for n in numbers {
            input.send(n as i32 % 3, Some(records(n..n + 1, 0, 0).as_bytes()));
        }
        input.flush();
    };
    send(0..300);
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("both are stuck", |_| gate.service.requests() == 2 && primary.rows().len() == 300);
    drop(running);

    gate.open();
    let mut running = scratch.spawn(&RESUME);
    send(300..600);
    running.wait_until("all have read on", |_| {
        let some: BTreeSet<_> = numbers(&scratch, "some.jsonl").into_iter().collect();
        (300..600).all(|n| some.contains(&n))
            && [&primary, &caught_up].iter().all(|it| it.rows().len() >= 600)
    });
    running.signal(Signal::INT);
    running.wait().succeeds();

    let mut accounted = numbers(&scratch, "some.jsonl");
    let gaps = scratch.rows("state/optional/some/gaps-in.jsonl");
    for gap in &gaps {
        let [from, to] = ["from", "to"].map(|end| {
            let words: Vec<_> = gap[end].as_str().unwrap().split([' ', ',']).collect();
            3 * words[7].parse::<i64>().unwrap() + words[4].parse::<i64>().unwrap()
        });
        accounted.extend((from..=to).step_by(3));
    }
    assert_eq!(
        integers(&gaps, "records").iter().sum::<i64>() as usize,
        600 - numbers(&scratch, "some.jsonl").len()
    );
    assert!(!gaps.is_empty());
    for mut numbers in [accounted, integers(&primary.rows(), "n"), integers(&caught_up.rows(), "n")] {
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..600));
    }
}
