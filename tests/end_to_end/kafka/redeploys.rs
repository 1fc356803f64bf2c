//! Kafka → lookup → aggregate → Kafka, which must count exactly however often it is redeployed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use orientstream_runtime::Ending;
use orientstream_spec::{Configuration, Tunable};
use serde_json::{Value, json};

use super::{RUN, at, start_here, stop, topology};
use crate::support::broker::Topic;
use crate::support::http::Service;
use crate::support::{PATIENCE, Scratch, counts, wait_until};

const PARTITIONS: i64 = 5;
const OWNERS: i64 = 97;

struct Job {
    input: Topic,
    output: Topic,
    service: Service,
    scratch: Scratch,
    sent: i64,
    expected: BTreeMap<String, i64>,
}

impl Job {
    /// `parallelism` is the keys that let the aggregate and the sink scale, after a comma.
    fn new(delay: Duration, parallelism: &str) -> Self {
        let (input, output) = (Topic::fresh("events", PARTITIONS as i32), Topic::fresh("owners", 3));
        let service = Service::owners(delay);
        let scratch = topology(&format!(
            "spouts: {{events: {{{}, fields: {{id: int64}}}}}}
bolts:
  owner: {{type: http_lookup, from: events, url: '{}/owners/{{id}}', fields: {{owner: string}}}}
  counts: {{type: aggregate, from: owner, group_by: owner, compute: {{events: count(*)}}{parallelism}}}
sinks: {{out: {{{}, from: counts{parallelism}}}}}",
            at(&input),
            service.url(),
            at(&output)
        ));
        Self { input, output, service, scratch, sent: 0, expected: BTreeMap::new() }
    }

    fn send(&mut self) {
        let id = self.sent * self.sent % OWNERS;
        self.input.send((self.sent % PARTITIONS) as i32, Some(json!({"id": id}).to_string().as_bytes()));
        *self.expected.entry(format!("owner-{id}")).or_default() += 1;
        self.sent += 1;
    }

    /// Sends `rate` records a second for at least `seconds`, and then until `done`.
    fn send_paced(&mut self, rate: u32, seconds: u32, mut done: impl FnMut() -> bool) {
        let began = Instant::now();
        for count in 0.. {
            if count >= rate * seconds && count % rate == 0 && (done() || began.elapsed() > PATIENCE) {
                return;
            }
            std::thread::sleep(
                (began + Duration::from_secs(1) * count / rate).saturating_duration_since(Instant::now()),
            );
            self.send();
        }
    }

    fn counted(&self) -> BTreeMap<String, i64> {
        counts(&self.output.rows(), &["owner"], "events")
    }

    fn has_counted_all(&self) -> bool {
        self.counted().values().sum::<i64>() >= self.sent
    }

    fn assert_exact(&self) {
        assert_eq!(self.counted(), self.expected);
        assert_eq!(self.service.requests(), self.sent as u64);
    }
}

/// Whether standard error tells of a redeploy that took executors from the lookup.
fn tells_of_a_reduction(stderr: &str) -> bool {
    stderr.split("owner ").skip(1).any(|rest| {
        let words: Vec<&str> = rest.split([' ', ',', ';', ':', '\n']).take(3).collect();
        matches!(words[..], [from, "→", to] if to.parse::<u32>().is_ok_and(|to| from.parse().is_ok_and(|from: u32| to < from)))
    })
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_sidecar_follows_a_tenfold_rise_and_fall_and_the_counts_stay_exact() {
    let mut job = Job::new(Duration::from_millis(20), "");
    let mut running = job.scratch.spawn(&RUN);
    job.send_paced(30, 6, || true);
    job.send_paced(300, 15, || true);
    let told_by_the_fall = running.stderr().len();
    job.send_paced(30, 15, || tells_of_a_reduction(&running.stderr()[told_by_the_fall..]));
    job.input.flush();
    running.wait_until("every record is counted", |_| job.has_counted_all());
    let run = stop(running);

    job.assert_exact();
    let report = job.scratch.json("report.json");
    assert_eq!(report["records_in"], job.sent);
    let executors = |redeploy: &Value| redeploy["to"]["parallelism"]["owner"].as_u64().unwrap();
    let executors: Vec<u64> = report["redeploys"].as_array().unwrap().iter().map(executors).collect();
    let most = executors.iter().max();
    assert!(most >= Some(&6), "300 requests a second of 20ms need 6 executors:\n{}", run.stderr);
    assert!(executors.last() < most, "it gave no executors back:\n{}", run.stderr);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_counts_stay_exact_through_100_forced_redeploys() {
    let mut job = Job::new(Duration::from_millis(1), ", parallelism: {min: 1, max: 5}");
    let (running, warnings) = start_here(&job.scratch);
    let mut handle = running.handle();
    let description = handle.describe();
    for round in 0..100 {
        let sent_before = job.sent as u64;
        (0..100).for_each(|_| job.send());
        wait_until("the new records are in flight", || job.service.requests() > sent_before);
        let mut next = handle.configuration();
        for (index, operator) in (0..).zip(&description.operators) {
            let executors = 1 + (round * (2 * index + 1) + round / 7) % operator.bounds.max.min(13);
            next.parallelism.insert(operator.id.clone(), executors);
        }
        next.threads = 1 + round % description.limits.threads;
        next.queue_bytes = Configuration::MIN_QUEUE_BYTES << (round % 2);
        assert_eq!(handle.apply(&next, "forced").unwrap().to, next);
    }
    wait_until("every record is counted", || job.has_counted_all());
    handle.stop(Ending::Stopped);
    let outcome = running.wait();

    assert_eq!(outcome.failure, None, "{}", warnings.lock().unwrap());
    assert_eq!((outcome.redeploys.len(), outcome.records_in), (100, 10_000));
    job.assert_exact();
}
