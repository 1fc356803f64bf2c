//! Topologies and their operators as columns of text.

use console::measure_text_width;
use orientstream_server::api::{Status, Summary, Topologies, word};
use orientstream_spec::TuningMode;
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};

const NONE: &str = "-";

pub fn topologies(Topologies { topologies, store_outage }: &Topologies) -> String {
    let heads = ["NAME", "STATE", "MODE", "RATE", "P99", "SLO", "CORES", "MEMORY", "SAVING", "NOTE"];
    let rows = topologies.iter().map(|it| {
        let [rate, p99, cores, memory] = figures(it);
        let mode = it.mode.map_or(NONE.into(), word);
        let slo = it.slo.map_or(NONE.into(), |slo| show_seconds(slo.latency_seconds));
        let saving = it.saving.map_or(NONE.into(), percent);
        [it.name.clone(), word(it.state), mode, rate, p99, slo, cores, memory, saving, note(it)]
    });
    let table = match topologies.is_empty() {
        true => "No topology has been submitted; `orientstream submit MANIFEST` starts one".to_owned(),
        false => columns(heads, rows),
    };
    Vec::from_iter([table].into_iter().chain(store_outage.as_deref().map(outage))).join("\n")
}

pub fn topology(status: &Status) -> String {
    let Status { summary, totals, .. } = status;
    let mut lines =
        vec![format!("{} is {} since {}", summary.name, word(summary.state), time(summary.since))];
    lines.extend(summary.failure.iter().cloned());
    if let Some((slo, mode)) = summary.slo.zip(summary.mode) {
        let held = summary.held_seconds.map(|left| format!(", held for another {}", show_seconds(left)));
        let sidecar = summary
            .sidecar
            .as_ref()
            .filter(|_| mode != TuningMode::Off)
            .map(|name| format!(", by the sidecar `{name}`"));
        let [slo, held, sidecar] =
            [Some(show_seconds(slo.latency_seconds)), held, sidecar].map(Option::unwrap_or_default);
        lines.push(format!("SLO: p99 under {slo}. Tuning: {}{sidecar}{held}", word(mode)));
    }
    if let Some((now, configuration)) = summary.now.zip(status.configuration.as_ref()) {
        let ([rate, p99, cores, memory], threads) = (figures(summary), configuration.threads);
        lines.push(format!(
            "Now: {rate}, p99 {p99}, lag {}, cores {cores}, memory {memory}, threads {threads}",
            now.lag
        ));
        lines.extend(status.partitions.map(|all| format!("\n{}", workers(status, all))));
        lines.push(format!("\n{}\n", operators(status)));
    }
    lines.push(format!(
        "Since the server started: {} in, {} out, {} dead letters, {} late, {} redeploys, {} restarts",
        totals.records_in,
        totals.records_out,
        totals.dead_letters,
        totals.late_records,
        totals.redeploys,
        totals.restarts
    ));
    lines.extend(summary.alarms.iter().map(|alarm| format!("Alarm: {}", alarm.message)));
    lines.extend(
        summary
            .recommendation
            .iter()
            .map(|it| format!("Recommendation {} waits: {}: {}", it.id, it.changes, it.reason)),
    );
    lines.extend(status.store_outage.as_deref().map(outage));
    lines.join("\n")
}

fn workers(status: &Status, all: u32) -> String {
    let list = |numbers: &[u32]| Vec::from_iter(numbers.iter().map(|number| format!("#{number}"))).join(",");
    let rows = status.workers.iter().map(|it| {
        let partitions = if it.partitions.is_empty() { NONE.to_owned() } else { list(&it.partitions) };
        [
            it.name.clone(),
            partitions,
            show_rate(it.rate),
            format!("{:.2}", it.cores),
            show_bytes(it.memory_bytes),
        ]
    });
    let table = columns(["WORKER", "PARTITIONS", "RATE", "CORES", "MEMORY"], rows);
    match Vec::from_iter(
        (0..all).filter(|number| status.workers.iter().all(|it| !it.partitions.contains(number))),
    ) {
        idle if idle.is_empty() => table,
        idle => format!("{table}\nPartitions without a worker: {}", list(&idle)),
    }
}

fn operators(status: &Status) -> String {
    let heads = ["OPERATOR", "EXECUTORS", "IN", "OUT", "BUSY", "QUEUED", "STATE", ""];
    let rows = status.operators.iter().map(|it| {
        let id = &it.description.id;
        let mark = if status.bottleneck.as_ref() == Some(id) { "← busiest" } else { "" };
        let ([rate_in, rate_out], busy) = ([it.rate_in, it.rate_out].map(show_rate), percent(it.busy));
        let (queued, state) = (it.queued_records.to_string(), show_bytes(it.state_bytes));
        [id.clone(), it.executors.to_string(), rate_in, rate_out, busy, queued, state, mark.to_owned()]
    });
    columns(heads, rows)
}

/// Rate, p99, cores and memory.
fn figures(summary: &Summary) -> [String; 4] {
    summary.now.map_or([NONE; 4].map(str::to_owned), |now| {
        let (p99, memory) = (show_seconds(now.latency_p99_ms / 1e3), show_bytes(now.memory_bytes as u64));
        [show_rate(now.rate), p99, format!("{:.2}", now.cores), memory]
    })
}

fn note(summary: &Summary) -> String {
    let mut notes = Vec::from_iter(summary.alarms.iter().map(|alarm| alarm.alarm.clone()));
    notes.extend(summary.recommendation.iter().map(|it| format!("recommendation {}", it.id)));
    notes.extend(summary.held_seconds.map(|_| "held".to_owned()));
    notes.join(", ")
}

fn outage(why: &str) -> String {
    format!("Topologies run on, but their history is not being stored: {why}")
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn time(unix_seconds: i64) -> String {
    chrono::DateTime::from_timestamp(unix_seconds, 0).unwrap_or_default().to_string()
}

pub fn columns<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter([heads.map(str::to_owned)].into_iter().chain(rows));
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - measure_text_width(cell))));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}
