//! One sidecar over workers that it starts as processes.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use super::Shared;
use crate::support::http::Service;
use crate::support::server::Served;
use crate::support::{Running, wait_until};

pub const SERVICE_TIME: Duration = Duration::from_millis(50);

/// Each worker has two requests at once, and so answers up to 40 a second.
pub fn lookup(service: &Service) -> Shared {
    let url = service.url();
    let bolt = format!(
        "  last: {{type: http_lookup, from: in, url: '{url}/owners/{{id}}', fields: {{owner: string}}, parallelism: {{max: 2}}}}"
    );
    let shared = Shared::new(2, "fields: {id: int64}", &bolt);
    let limits = "slo: {latency: 3s}\ntuning: {limits: {workers: 2, threads: 1}}\n";
    shared.scratch.write("m.yaml", shared.scratch.read("m.yaml") + limits);
    shared
}

/// Feeds as many ids a second as `work` sets, and returns how many that came to.
pub fn feeding(shared: &Shared, work: impl FnOnce(&AtomicU32)) -> usize {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let (rate, is_done) = (AtomicU32::new(10), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let feeder = scope.spawn(|| {
            let ids = (0..).take_while(|_| !is_done.load(Relaxed)).inspect(|id| {
                shared.input.send(id % 2, Some(format!("{{\"id\": {id}}}").as_bytes()));
                std::thread::sleep(Duration::from_secs(1) / rate.load(Relaxed));
            });
            ids.count()
        });
        let done = Done(&is_done);
        work(&rate);
        drop(done);
        feeder.join().unwrap()
    })
}

pub fn at_work(status: &Value) -> usize {
    let workers = status["workers"].as_array().unwrap();
    workers.iter().filter(|worker| !worker["partitions"].as_array().unwrap().is_empty()).count()
}

#[track_caller]
pub fn await_each_once(shared: &Shared, count: usize) {
    wait_until("every id has its owner", || shared.output.rows().len() >= count);
    let mut ids = Vec::from_iter(shared.output.rows().iter().map(|row| row["id"].as_u64().unwrap() as usize));
    ids.sort();
    assert_eq!(ids, Vec::from_iter(0..count));
}

/// Ends the workers that a sidecar has left behind, even if the test fails.
struct Removal<'a>(&'a Shared);

impl Drop for Removal<'_> {
    fn drop(&mut self) {
        let _ = self.0.scratch.command(&["cluster", "remove", "m.yaml", "--state-dir=state"]).output();
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_sidecar_adds_a_worker_after_the_cheap_moves_and_its_death_changes_nothing() {
    let service = Service::owners(SERVICE_TIME);
    let shared = lookup(&service);
    let (name, _removal) = (&shared.input.name, Removal(&shared));
    let sidecar = || {
        let command =
            shared.scratch.command(&["cluster", "run", "m.yaml", "--state-dir=state", "--listen=0"]);
        Served::of(&shared.scratch, Running::start(command))
    };
    let mut served = sidecar();
    let sent = feeding(&shared, |rate| {
        served.await_status(name, "it has learned", |it| it["totals"]["records_out"].as_u64() > Some(50));
        rate.store(55, Relaxed);
        served.process.wait_until("it adds a worker", |it| it.stderr().contains("workers 1 → 2"));
        let log = served.process.stderr();
        assert!(log.find("last 1 → 2").is_some_and(|at| at < log.find("workers 1 → 2").unwrap()), "{log}");
        let status = served.await_status(name, "both report", |it| at_work(it) == 2);
        assert_eq!((&status["cost_basis"], &status["partitions"]), (&"reserved".into(), &2.into()));
        let shown = served.says(&format!("status {name}"));
        assert!(
            shown.contains("PARTITIONS") && shown.contains(status["workers"][1]["name"].as_str().unwrap()),
            "{shown}"
        );

        rate.store(10, Relaxed);
        served.process.signal(Signal::KILL);
        let answered = shared.output.rows().len();
        wait_until("the workers go on", || shared.output.rows().len() > answered + 20);
        served = sidecar();
        let adopted = served.await_status(name, "it has found them", |it| at_work(it) == 2);
        assert_eq!(adopted["workers"][0]["name"], status["workers"][0]["name"]);
        served.says(&format!("rebalance {name} --workers 1"));
        served.await_status(name, "one is left", |it| it["workers"].as_array().unwrap().len() == 1);
    });
    await_each_once(&shared, sent);
    served.stop();
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn latency_and_rates_are_measured_across_a_shuffle_and_an_absence_raises_an_alarm() {
    let shared = Shared::counting();
    let (scratch, name) = (&shared.scratch, &shared.input.name);
    scratch.write(
        "m.yaml",
        scratch.read("m.yaml")
            + "slo: {latency: 30s}\ncheckpoints: {interval: 1s}\ntuning: {limits: {workers: 2}}\n",
    );
    let worker = shared.worker(&["--name=<b>first"]);
    let command =
        scratch.command(&["cluster", "run", "m.yaml", "--state-dir=state", "--by-hand", "--listen=0"]);
    let served = Served::of(scratch, Running::start(command));
    feeding(&shared, |_| {
        let is_flowing = |it: &Value| {
            it["operators"].as_array().unwrap().iter().all(|it| it["rate_in"].as_f64() > Some(0.0))
        };
        let status = served.await_status(name, "records pass every operator", is_flowing);
        let ids = Vec::from_iter(
            status["operators"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()),
        );
        assert_eq!(ids, ["in/read", "in", "last/combine", "last/send", "last/receive", "last", "out"]);
        // A record waits for a commit on each side, and neither side alone waits this long.
        served
            .await_status(name, "both waits count", |it| it["now"]["latency_p99_ms"].as_f64() > Some(1400.0));
        assert_eq!(status["workers"][0]["name"], "<b>first");
    });
    served.run(&format!("rebalance {name} --workers 2")).exits_with(1).says("started by hand");
    served.run(&format!("rebalance {name} --workers 3")).says("set by `tuning.limits`");
    served.run(&format!("tap {name} last")).says("not those of workers");
    shared.input.produce([b"\xff"; 3]);
    wait_until("they show", || {
        served.says(&format!("errors {name}")).matches("dead letter from").count() == 3
    });
    let namesake = shared.worker(&["--name=<b>first"]);
    served.await_status(name, "it tells them apart", |it| at_work(it) == 2);
    [worker, namesake].into_iter().for_each(|worker| _ = super::stop(worker));
    let status =
        served.await_status(name, "the alarm", |it| it["alarms"].to_string().contains("workers_hindered"));
    assert!(status["alarms"].to_string().contains("no worker is running 3 of its 3 partitions"));
    served.stop();
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_sidecar_that_is_signalled_twice_leaves_no_worker() {
    let shared = Shared::counting();
    let _removal = Removal(&shared);
    let mut sidecar = shared.scratch.spawn(&["cluster", "run", "m.yaml", "--state-dir=state"]);
    shared.count_to(1, &mut sidecar);
    // Only the worker is given the manifest's whole path.
    let manifest = shared.scratch.path("m.yaml").display().to_string();
    let is_running = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        processes
            .flat_map(|it| std::fs::read_to_string(it.path().join("cmdline")))
            .any(|it| it.contains(&manifest))
    };
    assert!(is_running());
    [Signal::TERM, Signal::INT].into_iter().for_each(|signal| sidecar.signal(signal));
    wait_until("the worker ends", || !is_running());
    sidecar.wait().says("stopping: ");
}
