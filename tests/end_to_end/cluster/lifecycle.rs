//! A run from its first worker to its drain, and the next.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rustix::process::Signal;

use super::{Shared, WORKER, stop};
use crate::support::Running;
use crate::support::broker::client_config;
use crate::support::s3::S3;

const DRAIN: [&str; 5] = ["cluster", "drain", "m.yaml", "--state-dir=state", "--savepoint=old"];

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn another_manifest_joins_only_through_a_drain_and_the_topics_go_with_their_run() {
    let (shared, edited) = (Shared::counting(), ["worker", "edited.yaml", "--state-dir=state"]);
    let (scratch, mut first) = (&shared.scratch, shared.worker(&[]));
    shared.count_to(1, &mut first);
    assert_eq!(Vec::from_iter(shared.own_topics().into_keys()), ["1-last", "commits", "control"]);

    let more = "bolts:\n  kept: {type: filter, from: in, where: line <> 'none'}\n";
    scratch.write(
        "edited.yaml",
        scratch.read("m.yaml").replace("from: in", "from: kept").replace("bolts:\n", more),
    );
    scratch.run(&edited).exits_with(2).says("results must not mix");
    scratch.run(&["cluster", "drain", "edited.yaml", "--state-dir=state", "--savepoint=x"]).exits_with(2);
    shared.worker(&["--partitions=2"]).wait().exits_with(2).says("have 3 partitions");
    scratch.run(&["run", "m.yaml", "--state-dir=state"]).exits_with(2).says("is the state of workers");
    scratch.run(&["savepoint", "take", "x", "--state-dir=state"]).exits_with(2).says("use `cluster drain`");

    // What changes no result may differ, and the first worker keeps running what it keeps.
    scratch.write(
        "tuned.yaml",
        scratch.read("m.yaml").replace("group_by", "parallelism: 2, group_by") + "slo: {latency: 3s}\n",
    );
    let mut second = scratch.spawn(&["worker", "tuned.yaml", "--state-dir=state"]);
    second.wait_until("it has a partition", |it| {
        it.stderr().lines().any(|line| line.contains("partitions [") && !line.contains("[]"))
    });
    shared.count_to(2, &mut second);
    let starts =
        |shard| std::fs::read_dir(scratch.path(&format!("state/workers/000001/{shard}/owners"))).unwrap();
    let mut starts = [0, 1, 2].map(|shard| starts(shard).map(|it| it.unwrap().file_name()).max().unwrap());
    starts.sort();
    assert_eq!(starts, ["0000000001", "0000000001", "0000000002"]);

    let (client, topic): (BaseConsumer, _) =
        (client_config().create().unwrap(), shared.own_topics()["1-last"].clone());
    let beginning =
        |partition| client.fetch_watermarks(&topic, partition, Duration::from_secs(60)).unwrap().0;
    first
        .wait_until("the repartition topic is trimmed", |_| (0..3).all(|partition| beginning(partition) > 0));

    assert!(scratch.run(&DRAIN).succeeds().stdout.starts_with("old: "));
    [first, second].into_iter().for_each(|worker| _ = worker.wait().succeeds().says("run is being ended"));
    crate::support::wait_until("the topics are gone", || shared.own_topics().is_empty());
    scratch.run(&DRAIN).succeeds();
    scratch.run(&WORKER).exits_with(2).says("pass `--from-savepoint old`");

    let mut next = scratch.spawn(&[&edited[..], &["--from-savepoint=old", "--partitions=5"]].concat());
    shared.count_to(3, &mut next);
    scratch.write("other.yaml", scratch.read("m.yaml").replacen("name: ", "name: other-", 1));
    scratch
        .run(&["cluster", "remove", "other.yaml", "--state-dir=state"])
        .exits_with(2)
        .says("nothing was removed");
    scratch.run(&["cluster", "remove", "m.yaml", "--state-dir=state"]).succeeds();
    next.wait().succeeds();
    crate::support::wait_until("the topics are gone", || shared.own_topics().is_empty());
    scratch.run(&[&edited[..], &["--from-savepoint=old"]].concat()).exits_with(2).says("has been removed");
    shared.worker(&["--from-savepoint=old"]).wait().exits_with(2);
}

#[test]
#[ignore = "needs Kafka and an S3 server: run cargo xtask test"]
fn state_follows_its_partitions_through_s3_and_comes_back_to_one_process() {
    let (shared, s3) = (Shared::counting(), S3::start());
    let start = |arguments: &[&str], fault: &str| {
        let mut command = shared.scratch.command(arguments);
        s3.configure(command.env("ORIENTSTREAM_FAULT", fault));
        Running::start(command)
    };
    let (state, savepoint) = (format!("--state-dir={}", s3.url("many")), s3.url("many/savepoints/down"));
    let worker = |fault| start(&["worker", "m.yaml", &state, "--session-timeout=3s"], fault);
    let (mut first, mut second) = (worker(""), worker(""));
    shared.count_to(1, &mut first);
    first.signal(Signal::KILL);
    shared.count_to(2, &mut second);
    assert!(worker("kill:published:1").wait_unless_killed().is_none());
    shared.count_to(3, &mut second);

    s3.set_reachable(false);
    shared.input.produce((0..30).map(|number| format!("line {number}")));
    second.wait_until("the alarm", |it| it.stderr().contains("failed: cannot"));
    s3.set_reachable(true);
    shared.count_to(5, &mut second);
    stop(second);

    start(&["cluster", "drain", "m.yaml", &state, "--savepoint=down"], "").wait().succeeds();
    assert!(s3.has("many/workers/000001.ended"));
    let mut one = start(&["run", "m.yaml", "--state-dir=one", "--from-savepoint", &savepoint], "");
    shared.count_to(6, &mut one);
    stop(one);
    start(&["worker", "m.yaml", "--state-dir=one"], "")
        .wait()
        .exits_with(2)
        .says("is the state of one process");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_drain_finishes_what_is_on_its_way_through_several_shuffles() {
    let bolts = "  counts: {type: aggregate, from: in, group_by: [line], compute: {times: count(*)}}
  alike: {type: aggregate, from: counts, group_by: [times], compute: {lines: count(*)}}
  last: {type: aggregate, from: alike, compute: {count: sum(times * lines)}}";
    let shared = Shared::new(3, "format: lines", bolts);
    let scratch = &shared.scratch;
    // Nothing is passed on but at a stop, so each shuffle is left to the drain.
    scratch.write("slow.yaml", scratch.read("m.yaml") + "slo: {latency: 1h}\ncheckpoints: {interval: 4m}\n");
    shared.input.produce((0..100).map(|number| format!("line {}", number % 7)));
    // Their dead letters show that all has been read.
    shared.input.produce([b"\xff"; 3]);
    let mut worker = scratch.spawn(&["worker", "slow.yaml", "--state-dir=state"]);
    let letters = |shard| scratch.lines_so_far(&format!("state/workers/000001/{shard}/dead-letters.jsonl"));
    worker.wait_until("it has read all", |_| (0..3).all(|shard| letters(shard).contains("offset")));
    stop(worker);
    assert!(shared.output.rows().is_empty());
    scratch.run(&DRAIN).succeeds();
    assert_eq!(shared.last_counts("none")[""], 100);

    shared.input.produce(["line 0"]);
    let mut one =
        scratch.spawn(&["run", "m.yaml", "--state-dir=one", "--from-savepoint=state/savepoints/old"]);
    one.wait_until("all are counted", |_| shared.last_counts("none")[""] == 101);
}
