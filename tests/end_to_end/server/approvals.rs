//! Recommendations and their answers, with the server or a sidecar killed on the way.

use rustix::process::Signal;
use serde_json::Value;

use super::{executors, has_read, slow_service, undersized};
use crate::support::server::Served;
use crate::support::{Finished, Running, Scratch, wait_until};

fn sidecar(server: &Served, name: &str, fault: &str) -> Running {
    let mut command = server.command(&format!("sidecar --name {name}"));
    command.env("ORIENTSTREAM_FAULT", fault);
    Running::start(command)
}

/// Returns the decision and the command's outcome. On a busy machine a recommendation may expire first.
fn approve(server: &Served) -> (Value, Finished) {
    loop {
        let waiting = server.await_status("enrich", "it recommends", |it| !it["recommendation"].is_null());
        let id = &waiting["recommendation"]["id"];
        let (decision, outcome) =
            (server.get(&format!("/topologies/enrich/decisions/{id}")), server.run(&format!("approve {id}")));
        if !["expired", "not waiting"].iter().any(|why| outcome.stderr.contains(why)) {
            return (decision, outcome);
        }
    }
}

/// The configuration and the store must agree, and the decision must not be carried out again.
#[track_caller]
fn assert_settled(server: &Served, decision: &Value, is_applied: bool) {
    let (id, expected) = (&decision["id"], if is_applied { "approved" } else { "expired" });
    let stored = || server.get(&format!("/topologies/enrich/decisions/{id}"))["status"].clone();
    wait_until("the decision is settled", || stored() != "pending");
    server.await_status("enrich", "it is tuned", |it| has_read(it) && !it["sidecar"].is_null());
    server.run(&format!("approve {id}")).exits_with(1).says(&format!("its status is `{expected}`"));
    assert_eq!(server.status("enrich")["configuration"], decision[if is_applied { "to" } else { "from" }]);
}

#[test]
fn a_recommendation_is_reviewed_approved_and_rolled_back() {
    let (scratch, service) = (Scratch::new(), slow_service());
    let server = scratch.serve(&[scratch.tokens()]);
    server.submit(&undersized(&service), "--tuning recommend").succeeds();
    let (decision, outcome) = approve(&server);
    assert!(outcome.succeeds().stdout.contains("redeployed"));
    assert_settled(&server, &decision, true);
    assert!(server.says(&format!("recommendations {}", decision["id"])).contains(": chosen"));

    let needed = |query: &str| server.get(&format!("/topologies/enrich/what-if?{query}"));
    let [now, more] = ["rate=100/s", "rate=800/s"].map(|query| executors(&needed(query)["chosen"]));
    assert!(now >= 2 && more >= 16 && more > now, "{now} and {more}");

    assert!(server.says("rollback").contains("held for"));
    assert_eq!(server.status("enrich")["configuration"], decision["from"]);
    let changes = server.get("/changes")["changes"].take();
    let approval = format!("approve {}", decision["id"]);
    for action in ["submit", &approval, "roll back"] {
        assert!(
            changes.as_array().unwrap().iter().any(|it| it["action"] == action && it["who"] == "olga"),
            "{changes}"
        );
    }
}

#[test]
fn a_server_that_is_killed_in_an_approval_applies_it_once_or_not_at_all() {
    let service = slow_service();
    for (step, is_applied) in [("order-heard", false), ("order-committed", true), ("order-applied", true)] {
        let scratch = Scratch::new();
        let server =
            scratch.serve_with(&["--no-sidecar"], &[("ORIENTSTREAM_FAULT", &format!("kill:{step}:1"))]);
        let (mut survivor, address) = (sidecar(&server, "survivor", ""), server.same_address());
        server.submit(&undersized(&service), "--tuning recommend").succeeds();
        let (decision, outcome) = approve(&server);
        outcome.exits_with(1).says("no answer from");
        assert!(server.process.wait_unless_killed().is_none());

        let server = scratch.serve(&["--no-sidecar", &address]);
        assert_settled(&server, &decision, is_applied);
        assert!(!survivor.has_ended());
        assert!(server.says("changes").contains(&format!("approve {}: not known", decision["id"])));
    }
}

#[test]
fn a_sidecar_that_is_killed_in_an_approval_leaves_it_applied_once_or_not_at_all() {
    let service = slow_service();
    for (step, is_applied) in [("order-taken", false), ("redeploy-heard", true)] {
        let scratch = Scratch::new();
        let server = scratch.serve(&["--no-sidecar"]);
        let doomed = sidecar(&server, "doomed", &format!("kill:{step}:1"));
        server.submit(&undersized(&service), "--tuning recommend").succeeds();
        let (decision, outcome) = approve(&server);
        assert_eq!(outcome.code == 0, is_applied, "{outcome:?}");
        assert!(doomed.wait_unless_killed().is_none());

        let _next = sidecar(&server, "next", "");
        assert_settled(&server, &decision, is_applied);
        let totals = server.status("enrich")["totals"].take();
        assert_eq!([&totals["redeploys"], &totals["restarts"]], [u64::from(is_applied), 0]);
    }
}

#[test]
fn a_sidecar_that_was_paused_and_replaced_changes_nothing() {
    let (scratch, service) = (Scratch::new(), slow_service());
    let server = scratch.serve(&["--no-sidecar"]);
    let mut sleeper = sidecar(&server, "sleeper", "pause:order-taken:1");
    server.submit(&undersized(&service), "--tuning recommend").succeeds();
    server.await_status("enrich", "it is tuned", |it| it["sidecar"] == "sleeper");
    let mut spare = sidecar(&server, "spare", "");
    spare.wait_until("it stands by", |it| it.stderr().contains("the sidecar `sleeper` is tuning it"));

    let (decision, outcome) = approve(&server);
    outcome.exits_with(1).says("nothing was changed");
    server.await_status("enrich", "the spare takes over", |it| it["sidecar"] == "spare");
    sleeper.signal(Signal::CONT);
    sleeper.wait_until("it stands by", |it| it.stderr().contains("the sidecar `spare` is tuning it"));
    assert_settled(&server, &decision, false);
    approve(&server).1.succeeds();
    assert_eq!(server.status("enrich")["totals"]["redeploys"], 1);
}
