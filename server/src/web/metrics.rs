//! Prometheus's text format.

use std::fmt::Write;

use crate::Server;
use crate::api::{OperatorStatus, Phase, Point, Status, Totals, word};

/// A name, what it means, and its value.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_TOPOLOGY: [Metric<Status>; 6] = [
    ("running", "Whether the topology is running", |it| flag(it.summary.state == Phase::Running)),
    ("tuned", "Whether a sidecar is tuning it", |it| flag(it.summary.sidecar.is_some())),
    ("held", "Whether it is held", |it| flag(it.summary.held_seconds.is_some())),
    ("recommendation_waiting", "Whether a recommendation waits", |it| {
        flag(it.summary.recommendation.is_some())
    }),
    ("slo_latency_seconds", "The promised p99", |it| Some(it.summary.slo?.latency_seconds)),
    ("saving_ratio", "Reserved cost saved in the last week, against its peak", |it| it.summary.saving),
];
const OF_LAST_SECOND: [Metric<Point>; 10] = [
    ("arrivals_per_second", "Records that its sources receive", |it| Some(it.rate)),
    ("latency_p99_seconds", "The last second's p99", |it| Some(it.latency_p99_ms / 1e3)),
    ("lag_records", "Records that have arrived and are unread", |it| Some(it.lag as f64)),
    ("cpu_cores", "Its share of the process's CPU", |it| Some(it.cores)),
    ("memory_bytes", "Its share of the process's memory", |it| Some(it.memory_bytes)),
    ("threads", "The size of its pool", |it| Some(it.threads)),
    ("block_interval_seconds", "The interval that iBLOC has chosen", |it| Some(it.block_interval_ms / 1e3)),
    ("optional_coverage_ratio", "The share that optional queries keep up with", |it| it.optional_coverage),
    ("used_cost_ratio", "Used cost, as a share of its limits", |it| Some(it.used_cost)),
    ("reserved_cost_ratio", "Reserved cost, as a share of its limits", |it| Some(it.reserved_cost)),
];
const COUNTERS: [Metric<Totals>; 7] = [
    ("records_in_total", "Records read", |it| Some(it.records_in as f64)),
    ("records_out_total", "Records written", |it| Some(it.records_out as f64)),
    ("dead_letters_total", "Records that could not be processed", |it| Some(it.dead_letters as f64)),
    ("late_records_total", "Records that came after their window had closed", |it| {
        Some(it.late_records as f64)
    }),
    ("checkpoints_total", "Checkpoints completed", |it| Some(it.checkpoints as f64)),
    ("redeploys_total", "Changes of configuration", |it| Some(it.redeploys as f64)),
    ("restarts_total", "Restarts after a failure", |it| Some(it.restarts as f64)),
];
const OF_OPERATOR: [Metric<OperatorStatus>; 5] = [
    ("operator_executors", "The operator's parallelism", |it| Some(it.executors.into())),
    ("operator_records_per_second", "Records that it takes in", |it| Some(it.rate_in)),
    ("operator_busy_ratio", "The share of the time that it works", |it| Some(it.busy)),
    ("operator_queued_records", "Records in its queues", |it| Some(it.queued_records as f64)),
    ("operator_state_bytes", "The size of its state", |it| Some(it.state_bytes as f64)),
];

fn flag(is_so: bool) -> Option<f64> {
    Some(is_so.into())
}

pub fn render(server: &Server) -> String {
    let (statuses, mut text) = (Vec::from_iter(server.all().iter().map(|it| it.status())), String::new());
    let all = Vec::from_iter(statuses.iter().map(|it| (label("topology", &it.summary.name), it)));
    let store: Metric<bool> = ("store_up", "Whether history is being stored", |is_up| flag(*is_up));
    write(&mut text, &[store], &[(String::new(), &server.services.store_outage().is_none())]);
    write(&mut text, &OF_TOPOLOGY, &all);
    let running = all.iter().filter_map(|(labels, it)| Some((labels.clone(), it.summary.now.as_ref()?)));
    write(&mut text, &OF_LAST_SECOND, &Vec::from_iter(running));
    write(&mut text, &COUNTERS, &Vec::from_iter(all.iter().map(|(labels, it)| (labels.clone(), &it.totals))));
    let operators = all.iter().flat_map(|(labels, it)| {
        it.operators.iter().map(move |it| (format!("{labels},{}", label("operator", &it.description.id)), it))
    });
    write(&mut text, &OF_OPERATOR, &Vec::from_iter(operators));
    let states =
        all.iter().map(|(labels, it)| (format!("{labels},{}", label("state", &word(it.summary.state))), &()));
    write(
        &mut text,
        &[("state", "1 for the state that the topology is in", |_| flag(true))],
        &Vec::from_iter(states),
    );
    let alarms = all.iter().flat_map(|(labels, it)| {
        it.summary.alarms.iter().map(move |it| (format!("{labels},{}", label("alarm", &it.alarm)), &()))
    });
    write(
        &mut text,
        &[("alarm", "1 for each alarm that is raised", |_| flag(true))],
        &Vec::from_iter(alarms),
    );
    text
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn write<T>(text: &mut String, metrics: &[Metric<T>], subjects: &[(String, &T)]) {
    for (name, help, value) in metrics {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP orientstream_{name} {help}.\n# TYPE orientstream_{name} {kind}");
        for (labels, value) in subjects.iter().filter_map(|(labels, subject)| Some((labels, value(subject)?)))
        {
            let labels = if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
            let _ = writeln!(text, "orientstream_{name}{labels} {value}");
        }
    }
}
