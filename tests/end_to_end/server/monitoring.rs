//! Metrics, the webhook, and a database that goes down.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use xtask::postgres::{PASSWORD, Postgres};

use super::{executors, has_read, slow_service, steady, undersized};
use crate::support::http::{Response, Service};
use crate::support::{Running, Scratch, wait_until};

/// It turns the first call away.
struct Receiver {
    service: Service,
    calls: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    fn start() -> Self {
        let calls = Arc::<Mutex<Vec<Value>>>::default();
        let taken = calls.clone();
        let service = Service::start(Duration::ZERO, move |request| {
            if request.number == 0 {
                return Response::status(503);
            }
            taken.lock().unwrap().push(serde_json::from_str(&request.body).unwrap());
            Response::status(200)
        });
        Self { service, calls }
    }

    #[track_caller]
    fn awaits(&self, event: &str, alarm: &str) -> Value {
        let find = || {
            self.calls.lock().unwrap().iter().find(|it| it["event"] == event && it["alarm"] == alarm).cloned()
        };
        wait_until(&format!("{event} {alarm}"), || find().is_some());
        find().unwrap()
    }
}

#[test]
#[ignore = "fetches promtool"]
fn promtool_accepts_the_metrics_and_an_alarm_reaches_the_webhook() {
    let (scratch, service, receiver) = (Scratch::new(), slow_service(), Receiver::start());
    let server = scratch.serve(&["--webhook", &receiver.service.url()]);
    server.submit(&steady("ids"), "").succeeds();
    server.submit(&undersized(&service), "--tuning recommend").succeeds();
    assert_eq!(receiver.awaits("alarm", "slo_broken")["topology"], "enrich");

    let metrics = server.read("/metrics").body;
    for line in [
        r#"orientstream_alarm{topology="enrich",alarm="slo_broken"} 1"#,
        r#"orientstream_operator_executors{topology="enrich",operator="owner"} 1"#,
        r#"orientstream_running{topology="ids"} 1"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in\n{metrics}");
    }
    let check = |metrics: &str| {
        let mut promtool = Command::new(xtask::promtool::fetch().unwrap());
        promtool.args(["check", "metrics"]);
        let mut running = Running::start(promtool);
        running.feed(metrics);
        running.close_input();
        running.wait()
    };
    check(&metrics).succeeds();
    assert_ne!(check(&metrics.replace("_total", "")).code, 0);

    server.says("rebalance enrich -e owner=16");
    receiver.awaits("cleared", "slo_broken");
    assert!(
        server
            .log()
            .iter()
            .any(|it| it["level"] == "warn" && it["topology"] == "enrich" && it["event"] == "alarm")
    );
}

#[test]
#[ignore = "starts PostgreSQL"]
fn with_the_database_down_topologies_run_on_and_say_so() {
    let (scratch, service, receiver, mut database) =
        (Scratch::new(), slow_service(), Receiver::start(), Postgres::start().unwrap());
    let (url, webhook) = (database.url(), receiver.service.url());
    let variables = [("ORIENTSTREAM_STORE", &*url), ("ORIENTSTREAM_WEBHOOK", &*webhook)];
    let samples = |database: &Postgres| {
        database.query("SELECT count(*) FROM samples").unwrap().trim().parse::<u64>().unwrap()
    };
    let server = scratch.serve_with(&[], &variables);
    server.submit(&steady("ids"), "").succeeds();
    wait_until("a sample is stored", || samples(&database) > 0);

    database.kill();
    receiver.awaits("alarm", "store_down");
    let before = server.status("ids")["totals"]["records_in"].as_u64();
    server.await_status("ids", "it reads on", |it| it["totals"]["records_in"].as_u64() > before);
    assert!(server.says("list").contains("history is not being stored"));
    assert!(server.read("/metrics").body.contains("orientstream_store_up 0"));
    server.run("recommendations --history").exits_with(1).says("PostgreSQL at 127.0.0.1");
    let mut log = server.stop().stderr;

    let server = scratch.serve_with(&[], &variables);
    server.await_status("ids", "it is back", has_read);
    server.submit(&undersized(&service), "").succeeds();
    server.await_status("enrich", "it is tuned", |it| executors(it) > 1);
    assert_eq!(server.read("/readyz").body, r#"{"ready":true,"store":"down"}"#);
    server.await_status("ids", "the outage is told", |_| {
        server.process.stderr().contains("is not being stored: Postg")
    });

    database.resume().unwrap();
    let stored = samples(&database);
    receiver.awaits("cleared", "store_down");
    wait_until("samples are stored again", || samples(&database) > stored);
    log += &server.stop().stderr;
    assert!(!log.contains(PASSWORD));
    scratch.run(&["models", "list", "--topology=ids", "--store", &url]).succeeds();
}
