//! An operator's slips, which must cost no data and must be named.

use std::os::unix::fs::PermissionsExt;

use super::{has_read, steady};
use crate::support::server::Served;
use crate::support::{Running, Scratch, wait_until};

fn writing(name: &str, path: &str) -> String {
    steady(name).replace("type: count,", &format!("type: file, path: {path},"))
}

#[test]
fn two_topologies_never_write_one_file() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    server.submit(&writing("first", "out.jsonl"), "").succeeds();
    wait_until("it writes", || !scratch.lines_so_far("out.jsonl").is_empty());
    let second = writing("second", "./out.jsonl");
    server.submit(&second, "--overwrite").exits_with(2).says("the topology `first` writes to");
    server.says("deactivate first");
    let written = scratch.read("out.jsonl");
    server.stop();

    let server = scratch.serve(&[]);
    server.submit(&second, "--overwrite").exits_with(2).says("`kill first`");
    assert_eq!(scratch.read("out.jsonl"), written);
    server.says("kill first");
    server.submit(&second, "--overwrite").succeeds();
    assert!(server.says("changes").contains("submit, overwriting its files"));
}

#[test]
fn what_was_not_drained_is_not_purged() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    server.submit(&steady("ids"), "").succeeds();
    server.await_status("ids", "it reads", has_read);
    server.says("deactivate ids");
    server.run("kill ids --drain --purge").exits_with(1).says("cannot be drained");
    assert!(scratch.path("state/topologies/ids/checkpoints").exists());
    server.says("activate ids");
    server.says("kill ids --drain --purge");
    assert!(!scratch.path("state/topologies/ids").exists());
}

#[test]
fn a_drain_that_fails_keeps_the_state() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    let manifest = "version: 1
name: ids
spouts: {ids: {type: generator, dataset: ids, rate: 200/s}}
bolts: {total: {type: window, from: ids, size: 1d, by: processing_time, compute: {n: count(*)}}}
sinks: {out: {type: file, from: total, path: out.jsonl}}";
    server.submit(manifest, "").succeeds();
    server.await_status("ids", "it reads", has_read);
    scratch.write("out.jsonl", "someone else's\n");
    server.run("kill ids --drain --purge").exits_with(1).says("drained");
    assert!(scratch.path("state/topologies/ids/checkpoints").exists());
}

#[test]
fn an_upgrade_keeps_the_size_and_tells_of_a_change_of_mode() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    let executors = || server.status("ids")["configuration"]["parallelism"]["even"].clone();
    server.submit(&steady("ids"), "--tuning recommend").succeeds();
    server.run("rebalance ids --queue 100000GiB").exits_with(2).says("do not fit");
    server.says("rebalance ids -e even=2");
    let longer = steady("ids") + "  all: {type: count, from: ids}\n";
    let said = server.submit(&longer, "--replace").succeeds().stdout;
    assert!(said.contains("its tuning from `recommend` to `auto`"), "{said}");
    assert_eq!(executors(), 2);
    let sized =
        |bounds: &str| longer.replace("type: filter,", &format!("type: filter, parallelism: {bounds},"));
    assert!(!server.submit(&sized("{start: 3, max: 4}"), "--replace").succeeds().stdout.contains("tuning"));
    assert_eq!(executors(), 3);
    server.submit(&sized("1"), "--replace --tuning off").succeeds();
    assert_eq!(executors(), 1);
    assert!(!server.says("status ids").contains("by the sidecar"));
    assert!(!server.says("errors ids").contains("not being stored"));
}

#[test]
fn failing_again_is_no_all_clear() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    server.submit(&writing("ids", "out.jsonl"), "").succeeds();
    wait_until("it writes", || !scratch.lines_so_far("out.jsonl").is_empty());
    server.says("deactivate ids");
    scratch.write("out.jsonl", "x");
    for _ in 0..2 {
        server.run("activate ids").exits_with(1).says("out.jsonl");
    }
    let log = server.log();
    let about_failing = |event: &str| {
        let is_of_failure = |it: &str| it.starts_with("it has");
        log.iter()
            .filter(|it| it["event"] == event && it["message"].as_str().is_some_and(is_of_failure))
            .count()
    };
    assert_eq!((about_failing("alarm"), about_failing("cleared")), (2, 0));
}

#[test]
fn a_mistyped_store_is_refused_and_an_empty_variable_is_none() {
    let scratch = Scratch::new();
    for store in ["postgres:/ada:hush@db/x", "ada:hush@db/x", "host=db password=hush"] {
        let refused = scratch.run(&["serve", "--listen=0", "--state-dir=state", "--store", store]);
        assert!(!refused.exits_with(2).says("postgres://USER").stderr.contains("hush"));
    }
    let server = scratch.serve_with(&[], &[("ORIENTSTREAM_STORE", ""), ("ORIENTSTREAM_WEBHOOK", "")]);
    assert!(scratch.path("state/sidecar.db").exists() && !scratch.path("sidecar.db").exists());
    assert_eq!(scratch.path("state").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    server.stop();
}

#[test]
fn a_port_alone_is_one_of_this_machine() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    let port = server.url.rsplit(':').next().unwrap().to_owned();
    assert!(server.says(&format!("list --server {port}")).starts_with("No topology"));
    server.stop();
    scratch.run(&["list", "--server", &port]).exits_with(1).says("start `orientstream serve`");
}

#[test]
fn a_server_that_is_started_in_the_root_says_what_that_allows() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["serve", "--listen=0", "--state-dir"]);
    command.arg(scratch.path("state")).current_dir("/");
    assert!(Served::of(&scratch, Running::start(command)).stop().stderr.contains("may use every folder"));
}
