//! State that expires by the clock. Each test waits for what it observes, so a slow machine passes too.

use serde_json::json;

use crate::support::{Running, Scratch, integers, parse_rows};

fn spawn(scratch: &Scratch, bolts: &str) -> Running {
    scratch.manifest(&format!(
        "spouts: {{in: {{type: file, path: '-', format: json, fields: {{k: int64, x: int64}}}}}}\n\
         bolts: {{{bolts}}}\nsinks: {{out: {{type: file, from: last, path: '-'}}}}\nslo: {{latency: 100ms}}"
    ));
    scratch.spawn(&["run", "m.yaml"])
}

#[test]
fn a_key_passes_again_once_it_is_forgotten() {
    let scratch = Scratch::new();
    let mut running = spawn(&scratch, "last: {type: deduplicate, from: in, by: k, ttl: 300ms}");
    running.feed("{\"k\": 1, \"x\": 1}\n{\"k\": 1, \"x\": 2}\n");
    running.wait_until("the first has passed", |it| !it.stdout().is_empty());
    std::thread::sleep(std::time::Duration::from_millis(400));
    running.feed("{\"k\": 1, \"x\": 3}\n");
    running.close_input();
    assert_eq!(integers(&parse_rows(&running.wait().succeeds().stdout), "x"), [1, 3]);
}

#[test]
fn a_last_row_is_deleted_when_it_expires() {
    let scratch = Scratch::new();
    let mut running = spawn(&scratch, "last: {type: deduplicate, from: in, by: k, keep: last, ttl: 100ms}");
    running.feed("{\"k\": 1, \"x\": 1}\n");
    running.wait_until("the row is deleted", |it| it.stdout().contains("_deleted"));
    assert_eq!(parse_rows(&running.stdout()), [json!({"k": 1, "x": 1}), json!({"k": 1, "_deleted": true})]);
}

#[test]
fn a_join_matches_only_rows_that_are_still_alive() {
    let bolts = "side: {type: filter, from: in, where: x > 0}, \
                 last: {type: join, from: [side, side.rejected], on: k, prefix: r_, ttl: 1s}";
    let scratch = Scratch::new();
    let mut running = spawn(&scratch, bolts);
    running.feed("{\"k\": 1, \"x\": 1}\n{\"k\": 1, \"x\": -1}\n");
    running.wait_until("the first pair is joined", |it| !it.stdout().is_empty());
    std::thread::sleep(std::time::Duration::from_millis(1100));
    running.feed("{\"k\": 1, \"x\": 2}\n{\"k\": 1, \"x\": -2}\n");
    running.close_input();
    let rows = parse_rows(&running.wait().succeeds().stdout);
    assert_eq!((integers(&rows, "x"), integers(&rows, "r_x")), (vec![1, 2], vec![-1, -2]));
}
