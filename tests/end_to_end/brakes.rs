//! An operator's commands, given to a running topology through its state folder.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::http::Service;
use crate::support::{Running, Scratch};

/// It needs several executors and starts with one.
fn start(scratch: &Scratch, service: &Service, mode: &str) -> Running {
    let manifest = format!(
        "version: 1
name: enrich
spouts:
  ids: {{type: generator, dataset: ids, rate: 100/s}}
bolts:
  owner: {{type: http_lookup, from: ids, url: '{}/owners/{{id}}', fields: {{owner: string}}}}
sinks:
  out: {{type: count, from: owner}}",
        service.url()
    );
    scratch.write("m.yaml", manifest);
    scratch.spawn(&["run", "m.yaml", "--state-dir=state", "--tuning", mode, "--report=report.json"])
}

fn slow_service() -> Service {
    Service::owners(std::time::Duration::from_millis(20))
}

fn command(line: &str) -> Vec<&str> {
    line.split(' ').chain(["--store=state"]).collect()
}

#[track_caller]
fn decisions(scratch: &Scratch, flags: &str) -> Vec<Value> {
    let answer = scratch.run(&command(&format!("recommendations {flags}"))).succeeds().stdout;
    serde_json::from_value(serde_json::from_str::<Value>(&answer).unwrap()["decisions"].take()).unwrap()
}

/// Gives the order to whatever is pending. On a busy machine a recommendation may expire first.
fn answer(scratch: &Scratch, running: &mut Running, order: &str) -> Value {
    let mut answered = None;
    running.wait_until("a recommendation is made", |it| it.stderr().contains("recommend"));
    running.wait_until("a recommendation is answered", |_| {
        answered = decisions(scratch, "--json").pop();
        answered.as_ref().is_some_and(|it| scratch.run(&command(&format!("{order} {}", it["id"]))).code == 0)
    });
    answered.unwrap()
}

fn stop(scratch: &Scratch, running: Running) -> Vec<Value> {
    running.signal(Signal::TERM);
    running.wait().succeeds();
    serde_json::from_value(scratch.json("report.json")["redeploys"].take()).unwrap()
}

#[test]
fn only_an_approved_recommendation_is_applied_and_a_rollback_undoes_it() {
    let (scratch, service) = (Scratch::new(), slow_service());
    let mut running = start(&scratch, &service, "recommend");
    let approved = answer(&scratch, &mut running, "approve");
    let id = &approved["id"];
    let shown = scratch.run(&command(&format!("recommendations {id}"))).succeeds().stdout;
    assert!(
        shown.contains("approved") && shown.contains(": chosen") && shown.contains("capacity"),
        "{shown}"
    );
    scratch.run(&command(&format!("approve {id}"))).exits_with(1).says("its status is `approved`");
    assert!(scratch.run(&command("rollback")).succeeds().stdout.contains("and held for"));
    scratch.run(&command("rollback")).exits_with(1).says("no change of the sidecar's is in force");
    let ends = Vec::from_iter(stop(&scratch, running).into_iter().map(|mut it| it["to"].take()));
    assert_eq!(ends, [approved["to"].clone(), approved["from"].clone()]);
    assert!(
        decisions(&scratch, "--history --json")
            .iter()
            .any(|it| it["id"] == *id && it["status"] == "rolled_back")
    );
}

#[test]
fn a_rejection_changes_nothing_and_a_hold_outlasts_a_restart() {
    let (scratch, service) = (Scratch::new(), slow_service());
    let mut running = start(&scratch, &service, "recommend");
    answer(&scratch, &mut running, "reject");
    assert_eq!(stop(&scratch, running), [] as [Value; 0]);
    scratch.run(&command("rollback")).exits_with(1).says("no sidecar answered, so nothing was changed");
    scratch.run(&command("approve 999")).exits_with(2).says("has no decision 999");
    scratch.run(&command("hold 2h")).succeeds();
    let mut running = start(&scratch, &service, "auto");
    running.wait_until("it recommends", |it| it.stderr().contains("recommend"));
    assert!(!running.stderr().contains("redeployed"));
    scratch.run(&command("hold --release")).succeeds();
    running.wait_until("it redeploys", |it| it.stderr().contains("redeployed owner 1 →"));
}

#[test]
fn a_store_of_format_3_opens_whole() {
    let scratch = Scratch::new();
    scratch.write("state/sidecar.db", include_bytes!("../fixtures/store-3.db"));
    let statuses =
        Vec::from_iter(decisions(&scratch, "--history --json").into_iter().map(|mut it| it["status"].take()));
    assert_eq!(statuses, ["undo", "rolled_back"]);
    let shown = |line| scratch.run(&command(line)).succeeds().stdout;
    assert!(shown("recommendations 1").contains(": chosen"));
    assert_eq!(shown("samples export").lines().count(), 1 + 12);
    assert!(shown("predict --rate 5000/s --set keys=50000").contains("it needs"));
    assert!(shown("models rollback").contains("No model is current"));
}
