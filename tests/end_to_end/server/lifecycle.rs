//! Submitting, upgrading, stopping and bringing back.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::{executors, has_read, slow_service, steady, undersized};
use crate::support::server::Served;
use crate::support::{Scratch, assert_same_counts, count_words, counts, parse_rows, wait_until};

const COUNTING: &str = "version: 1
name: words
slo: {latency: 100ms}
spouts:
  lines: {type: file, path: in.txt, format: lines, rate: 400/s}
bolts:
  split: {type: split, from: lines, field: line, into: word}
  count: {type: aggregate, from: split, group_by: [word], compute: {count: count(*)}}
sinks:
  out: {type: file, from: count, path: out.jsonl}
";

#[test]
fn counts_are_exact_through_an_upgrade_a_pause_and_a_killed_server() {
    let scratch = Scratch::new();
    let text = String::from_iter((0..4000).map(|line| format!("w{} w{}\n", line % 7, line % 31)));
    scratch.write("in.txt", &text);
    let server = scratch.serve(&[]);
    server.submit(COUNTING, "").succeeds();
    server.await_status("words", "it reads", has_read);
    server.submit(COUNTING, "").exits_with(1).says("`--replace` upgrades it in place");

    let slower = COUNTING.replace("100ms", "200ms");
    let preview = server.submit(&slower, "--dry-run").succeeds().stdout;
    assert!(
        preview.contains("+slo: {latency: 200ms}") && preview.contains("`count` keeps its state"),
        "{preview}"
    );
    assert_eq!(server.status("words")["slo"]["latency_seconds"], 0.1);
    let other_key = COUNTING.replace("into: word", "into: term").replace("by: [word]", "by: [term]");
    assert!(server.submit(&other_key, "--dry-run").succeeds().stdout.contains("`count` loses its state"));
    server.submit(&other_key, "--replace").exits_with(2).says("--drop-state");
    server.submit(&slower, "--replace").succeeds();
    assert_eq!(server.status("words")["slo"]["latency_seconds"], 0.2);

    server.says("deactivate words");
    assert!(server.says("list").contains("inactive"));
    server.says("activate words");
    server.process.signal(Signal::KILL);
    drop(server);
    let server = scratch.serve(&[]);
    server.await_status("words", "it finishes", |it| it["state"] == "finished");
    assert_same_counts(&counts(&scratch.rows("out.jsonl"), &["word"], "count"), &count_words(&text));
    server.stop();
    assert_eq!(scratch.serve(&[]).status("words")["state"], "finished");
}

#[test]
fn a_failure_leaves_the_others_running() {
    let scratch = Scratch::new();
    scratch.write("in.txt", "a\n");
    let server = scratch.serve(&[]);
    for name in ["first", "damaged"] {
        server.submit(&steady(name), "").succeeds();
    }
    server.submit(COUNTING, "").succeeds();
    server.await_status("words", "it finishes", |it| it["state"] == "finished");
    server.stop();
    scratch.write("state/topologies/damaged/submission.json", "{");
    fs::remove_file(scratch.path("in.txt")).unwrap();

    let server = scratch.serve(&[]);
    server.run("activate words").exits_with(1).says("in.txt");
    for name in ["words", "damaged"] {
        assert_eq!(server.status(name)["alarms"][0]["alarm"], "topology_failed");
    }
    assert!(server.says("errors damaged").contains("submit the manifest again"));
    server.await_status("first", "it reads", has_read);
    server.submit(&steady("damaged"), "--replace").succeeds();
    assert_eq!(server.await_status("damaged", "it reads", has_read)["alarms"], json!([]));
}

#[test]
fn a_topology_that_panics_restarts_alone() {
    let scratch = Scratch::new();
    let server = scratch.serve_with(&[], &[("ORIENTSTREAM_FAULT", "panic:block:40")]);
    let names = ["first", "second"];
    names.iter().for_each(|name| _ = server.submit(&steady(name), "").succeeds());
    let restarts = || names.map(|name| server.status(name)["totals"]["restarts"].as_u64().unwrap());
    wait_until("one restarts", || restarts() != [0, 0]);
    names.iter().for_each(|name| _ = server.await_status(name, "it runs", |it| it["state"] == "running"));
    assert_eq!(restarts().iter().sum::<u64>(), 1);
}

#[test]
fn killing_keeps_the_state_unless_it_is_purged() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    server.submit(&steady("ids"), "").succeeds();
    server.await_status("ids", "it reads", has_read);
    assert!(server.says("kill ids").contains("state is kept"));
    server.run("status ids").exits_with(2).says("there is no topology `ids`");
    server.submit(&steady("ids"), "").succeeds();
    assert!(server.log().iter().any(|line| line["message"].as_str().unwrap().starts_with("resumed from")));
    server.says("kill ids --purge");
    assert!(!scratch.path("state/topologies/ids").exists());
    scratch.run(&["samples", "export", "--store=state"]).exits_with(2).says("has no samples");
    assert!(server.says("list").starts_with("No topology"));
}

#[test]
fn a_rebalance_holds_the_sidecar_and_outlasts_a_restart() {
    let (scratch, service) = (Scratch::new(), slow_service());
    let server = scratch.serve(&[]);
    server.submit(&undersized(&service), "").succeeds();
    server.run("rebalance enrich -e onwer=2").exits_with(2).says("`owner`");
    server.run("rebalance enrich -e owner=0").exits_with(2);
    assert!(server.says("rebalance enrich -e owner=13").contains("held for"));
    server.stop();
    let server = scratch.serve(&[]);
    let status = server.await_status("enrich", "it reads", has_read);
    assert!(executors(&status) == 13 && status["held_seconds"].as_f64() > Some(3000.0), "{status}");
    scratch.run(&["hold", "1h", "--store=state"]).exits_with(2).says("--server");
    assert!(server.says("hold --release").contains("`enrich` is not held"));
    assert!(server.status("enrich")["held_seconds"].is_null());
}

#[test]
fn records_and_dead_letters_can_be_seen_and_cannot_drive_the_terminal() {
    let scratch = Scratch::new();
    let good = String::from_iter((0..20_000).map(|id| format!("{{\"id\":{}}}\n", (1_i64 << 60) + id)));
    scratch.write("in.jsonl", format!("\u{1b}[2J broken\n{good}"));
    let server = scratch.serve(&[]);
    let spout = "{type: file, path: in.jsonl, format: json, fields: {id: int64}, rate: 100/s}";
    server
        .submit(&steady("ids").replace("{type: generator, dataset: ids, rate: 200/s}", spout), "")
        .succeeds();
    let mut tapped = Vec::new();
    wait_until("a record is tapped", || {
        tapped = parse_rows(&server.says("tap ids even -n 3"));
        !tapped.is_empty()
    });
    assert!(
        tapped.len() <= 3
            && tapped.iter().all(|it| it["id"].as_i64().is_some_and(|id| id % 2 == 0 && id >> 60 == 1))
    );
    server.run("tap ids evn").exits_with(2).says("`even`");
    let errors = server.says("errors ids");
    assert!(errors.contains("\\u001b[2J broken") && !errors.contains('\u{1b}'), "{errors}");
    server.await_status("ids", "it reads", has_read);
    assert!(server.says("top ids -n 1").contains("OPERATOR"));
    assert_eq!(parse_rows(&server.says("top -n 2 --json")).len(), 2);
}

#[test]
fn a_bad_manifest_is_refused_at_its_line_and_a_state_folder_has_one_server() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    server.submit(&steady("ids").replace("from: even", "from: evn"), "").exits_with(2).says("m.yaml:8:");
    let saved = format!("\u{feff}{}", steady("ids").replace('\n', "\r\n"));
    scratch.write("saved.yaml", Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes)));
    server.says("submit saved.yaml");
    scratch.run(&["serve", "--listen=0", "--state-dir=state"]).exits_with(2).says("another process is using");
    let flag = format!("--server={}", server.url);
    server.stop();
    scratch.run(&["list", &flag]).exits_with(1).says("no answer from");
}

#[test]
fn a_run_serves_its_own_console() {
    let scratch = Scratch::new();
    scratch.write("m.yaml", steady("ids"));
    let server = Served::of(&scratch, scratch.spawn(&["run", "m.yaml", "--listen=0"]));
    server.await_status("ids", "it is tuned", |it| has_read(it) && !it["sidecar"].is_null());
    assert!(server.read("/").body.contains("<html"));
    server.run("kill ids").exits_with(1).says("only shows one run");
    server.stop();
}

#[test]
fn a_state_folder_of_format_1_opens() {
    let scratch = Scratch::new();
    let submission = include_str!("../../fixtures/server-1/submission.json");
    scratch.write("state/topologies/ids/submission.json", submission);
    scratch.write("state/changes.jsonl", include_str!("../../fixtures/server-1/changes.jsonl"));
    scratch.write("state/sidecar.db", include_bytes!("../../fixtures/server-1/sidecar.db"));
    let server = scratch.serve(&[]);
    let status = server.await_status("ids", "it reads", has_read);
    assert_eq!(
        (&status["mode"], &status["configuration"]["parallelism"]["even"]),
        (&json!("recommend"), &json!(2))
    );
    assert!(server.says("changes").contains("olga"));
    assert!(server.says("errors ids").contains("no sidecar is tuning it"));
    server.stop();

    scratch
        .write("state/topologies/ids/submission.json", submission.replace("\"format\": 1", "\"format\": 2"));
    assert!(scratch.serve(&[]).says("status ids").contains("it has format 2"));
}
