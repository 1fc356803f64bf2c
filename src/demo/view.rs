//! The live view: charts that redraw on a terminal, and a line a second anywhere else.

use std::sync::Mutex;
use std::time::Duration;

use console::{Term, style, truncate_str};
use orientstream_sidecar::Event;
use orientstream_spec::Sample;
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};

use super::scenario::{LOOKUP, SLO};
use crate::log::{show_event, to_stderr};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LABEL_WIDTH: usize = 20;

struct Series {
    name: &'static str,
    value: fn(&Sample) -> f64,
    show: fn(f64) -> String,
    /// Values above this are drawn in red.
    limit: Option<f64>,
}

const SERIES: [Series; 5] = [
    Series { name: "rate", value: Sample::rate, show: show_rate, limit: None },
    Series {
        name: "p99",
        value: |it| it.latency.p99_ms / 1e3,
        show: show_seconds,
        limit: Some(SLO.as_secs_f64()),
    },
    Series {
        name: "lookups",
        value: |it| it.configuration.parallelism[LOOKUP].into(),
        show: |it| format!("×{it}"),
        limit: None,
    },
    Series { name: "CPU", value: |it| it.cores, show: |cores| format!("{:.1}%", cores * 100.0), limit: None },
    Series {
        name: "memory",
        value: |it| it.memory_bytes as f64,
        show: |bytes| show_bytes(bytes as u64),
        limit: None,
    },
];

pub struct View {
    json: bool,
    duration: Duration,
    /// The samples so far, and whether their charts are on the screen.
    shown: Mutex<(Vec<Sample>, bool)>,
}

impl View {
    pub fn new(duration: Duration, json: bool) -> Self {
        if !json {
            to_stderr(&format!(
                "logs → filter → lookup (a 20ms service) → aggregate, with p99 promised under {}.\n\
                 The load rises twentyfold and falls again over {}. The sidecar starts with no training.\n",
                show_seconds(SLO.as_secs_f64()),
                show_seconds(duration.as_secs_f64()),
            ));
        }
        Self { json, duration, shown: Mutex::default() }
    }

    pub fn add_event(&self, event: &Event) {
        self.redraw(Some(show_event(event, self.json)), None);
    }

    pub fn add_sample(&self, sample: &Sample) {
        // The last sample covers only the moment of ending.
        if self.json || sample.period_seconds < 0.5 {
            return;
        }
        let figures =
            SERIES.map(|series| format!("{} {}", series.name, (series.show)((series.value)(sample))));
        let line = format!("[{:6.1}s] {}", sample.at_seconds, figures.join(", "));
        self.redraw((!Term::stderr().is_term()).then_some(line), Some(sample));
    }

    /// Lines scroll up and stay, and the charts keep below them.
    fn redraw(&self, line: Option<String>, sample: Option<&Sample>) {
        let (terminal, mut shown) =
            (Term::stderr(), self.shown.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
        let (samples, on_screen) = &mut *shown;
        samples.extend(sample.cloned());
        if std::mem::take(on_screen) {
            let _ = terminal.clear_last_lines(SERIES.len() + 1);
        }
        line.inspect(|line| to_stderr(line));
        let Some(last) = samples.last().filter(|_| terminal.is_term()) else { return };
        let width = usize::from(terminal.size().1).saturating_sub(1);
        let recent = &samples[samples.len().saturating_sub(width.saturating_sub(LABEL_WIDTH))..];
        let progress =
            format!("── {:.0}s of {:.0}s {}", last.at_seconds, self.duration.as_secs_f64(), "─".repeat(64));
        let rows = std::iter::once(style(progress).for_stderr().dim().to_string())
            .chain(SERIES.iter().map(|it| it.chart(last, recent)));
        to_stderr(&rows.map(|row| truncate_str(&row, width, "").into_owned()).collect::<Vec<_>>().join("\n"));
        *on_screen = true;
    }
}

impl Series {
    fn chart(&self, last: &Sample, samples: &[Sample]) -> String {
        let top = samples.iter().map(self.value).fold(self.limit.unwrap_or(f64::MIN_POSITIVE), f64::max);
        let bars = samples.iter().map(self.value).map(|value| {
            let bar = style(BARS[(value / top * 7.0).round() as usize]).for_stderr();
            if self.limit.is_some_and(|limit| value > limit) { bar.red() } else { bar.cyan() }.to_string()
        });
        format!("{:<8}{:>10}  {}", self.name, (self.show)((self.value)(last)), bars.collect::<String>())
    }
}
