//! Whether memory, file handles and checkpoint storage stay level over a long run.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::Scratch;
use crate::support::broker::{Topic, brokers};
use crate::table::Figure;
use crate::{Scale, manifest, usage};

const SECONDS: u64 = 20 * 60;
const RATE: f64 = 500_000.0;
const MOST_GROWTH: f64 = 1.15;
const PERIOD: Duration = Duration::from_millis(500);

pub fn run(scale: Scale) -> Vec<Figure> {
    let (scratch, seconds, topic) = (Scratch::new(), scale.of(SECONDS), Topic::fresh("soak", 4));
    let mut running = scratch.spawn(&[
        "run",
        manifest("soak.yaml").to_str().unwrap(),
        &format!("--set=rate={RATE}/s"),
        &format!("--set=brokers={}", brokers()),
        &format!("--set=topic={}", topic.name),
        &format!("--duration={seconds}s"),
        "--set=output=hot.jsonl",
        "--state-dir=state",
        "--report=report.json",
    ]);
    let (process, started, mut readings) =
        (format!("/proc/{}", running.pid().as_raw_nonzero()), Instant::now(), Vec::new());
    while started.elapsed().as_secs() < seconds && !running.has_ended() {
        readings.extend(read(Path::new(&process), &scratch.path("state/checkpoints")));
        std::thread::sleep(PERIOD);
    }
    running.wait().succeeds();
    let report = scratch.json("report.json");
    let mut figures = vec![
        Figure::new(
            "records read, of those due",
            100.0 * report["records_in"].as_f64().unwrap() / (RATE * seconds as f64),
            "%",
        ),
        Figure::new("checkpoints", report["checkpoints"]["completed"].as_f64().unwrap(), ""),
    ];
    for (column, (what, unit)) in
        [("memory", "MiB"), ("file handles", ""), ("checkpoint storage", "MiB")].into_iter().enumerate()
    {
        let mean = |quarter: usize| {
            let readings = readings.chunks(readings.len().div_ceil(4)).nth(quarter).unwrap();
            readings.iter().map(|reading| reading[column]).sum::<f64>() / readings.len() as f64
        };
        figures.push(Figure::new(format!("{what}, mean of the second quarter"), mean(1), unit));
        figures.push(
            Figure::new(format!("{what}, last quarter over second"), mean(3) / mean(1), "×")
                .at_most(MOST_GROWTH),
        );
    }
    figures
}

/// Resident MiB, open files, and MiB of checkpoints.
fn read(process: &Path, checkpoints: &Path) -> Option<[f64; 3]> {
    let resident = usage::status_figure(&process.join("status"), "VmRSS:")?;
    let stored: u64 =
        checkpoints.read_dir().ok()?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum();
    Some([
        resident / 1024.0,
        process.join("fd").read_dir().ok()?.count() as f64,
        stored as f64 / f64::from(1 << 20),
    ])
}
