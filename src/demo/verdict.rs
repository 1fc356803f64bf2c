//! The demo's closing table.

use orientstream_spec::units::{show_bytes, show_seconds};

use crate::report::Report;

pub fn render(tuned: &Report, peak: &Report, hand: &Report) -> String {
    let row = |name: &str, cell: &dyn Fn(&Report) -> String| {
        format!("{name:<20}{:>10}{:>18}{:>17}", cell(tuned), cell(peak), cell(hand))
    };
    let against = |fixed: &Report| {
        let executors = change(tuned.mean.executors, fixed.mean.executors, "fewer");
        let cpu = change(tuned.cpu_seconds, fixed.cpu_seconds, "less");
        let memory = change(tuned.mean.memory_bytes, fixed.mean.memory_bytes, "less");
        format!("{executors} executors, {cpu} CPU, {memory} memory")
    };
    [
        format!("\nThe same {} records, at the same time, in three processes:\n", tuned.records_in),
        format!("{:<20}{:>10}{:>18}{:>17}", "", "tuned", "fixed for peak", "sized by hand"),
        row("executors, mean", &|it| format!("{:.1}", it.mean.executors)),
        row("CPU time", &|it| show_seconds(it.cpu_seconds)),
        row("memory, mean", &|it| show_bytes(it.mean.memory_bytes as u64)),
        row("time outside the SLO", &|it| format!("{:.0}s", it.seconds_outside_slo)),
        row("redeploys", &|it| it.redeploys.len().to_string()),
        format!("\nSaving against fixed for peak: {}.", against(peak)),
        "  That has just enough executors for the peak, and blocks as large as ours.".to_owned(),
        format!("Saving against sized by hand:  {}.", against(hand)),
        "  That has twice what the peak needs, every thread, and Storm's 1ms flush.".to_owned(),
    ]
    .join("\n")
}

fn change(tuned: f64, fixed: f64, less: &str) -> String {
    format!("{:.0}% {}", 100.0 * (tuned / fixed - 1.0).abs(), if tuned > fixed { "more" } else { less })
}
