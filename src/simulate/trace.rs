//! From a recorded load to rates and how long each lasts.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use orientstream_components::{TraceRow, read_trace};
use orientstream_sidecar::simulator::Trace;

use crate::cli::setting;
use crate::exit::Exit;
use crate::profile::positive_rate;

const LONGEST_DAYS: f64 = 400.0;
const HIGHEST_RATE: f64 = 1e10;

#[derive(Args)]
pub struct TraceArguments {
    /// A table whose last column is the load, in records a second, and whose first is the time
    #[arg(long, value_name = "FILE")]
    pub trace: PathBuf,
    /// How long each row lasts, in place of its time
    #[arg(long, value_name = "D", value_parser = setting::<Duration>)]
    step: Option<Duration>,
    /// Scale the load so that the highest that is replayed is this, such as 2000000/s
    #[arg(long, value_name = "RATE", value_parser = positive_rate)]
    peak: Option<f64>,
    /// Replay only this much of it, such as 7d
    #[arg(long, value_name = "D", value_parser = setting::<Duration>)]
    duration: Option<Duration>,
}

impl TraceArguments {
    pub fn read(&self) -> Result<Trace, Exit> {
        self.rates()
            .map_err(|why| Exit::Usage(format!("cannot use the trace {}: {why}", self.trace.display())))
    }

    fn rates(&self) -> Result<Trace, String> {
        let rows = read_trace(&self.trace)?;
        let lengths = match self.step {
            Some(step) => vec![step.as_secs_f64(); rows.len()],
            None => lengths(&rows)?,
        };
        let whole = Trace(lengths.into_iter().zip(rows.iter().map(|row| row.load)).collect());
        let trace = whole.first(self.duration.map_or(f64::INFINITY, |it| it.as_secs_f64()));
        let (days, highest) = (trace.seconds() / 86_400.0, trace.peak());
        match self.peak.unwrap_or(highest) {
            _ if trace.seconds() < 1.0 => Err("less than a second of it would be replayed".into()),
            _ if days > LONGEST_DAYS => {
                Err(format!("it lasts {days:.0} days and the most is {LONGEST_DAYS}; give a `--duration`"))
            }
            _ if highest == 0.0 => Err("its load is 0 throughout".into()),
            peak if peak > HIGHEST_RATE => {
                Err(format!("its peak is over {HIGHEST_RATE}/s; give a lower `--peak`"))
            }
            peak => Ok(trace.scaled(peak / highest)),
        }
    }
}

/// Each row lasts until the next, and the last as long as the one before.
fn lengths(rows: &[TraceRow]) -> Result<Vec<f64>, String> {
    const FIX: &str = "say how long a row lasts with `--step`";
    let time = |TraceRow { line, time, .. }: &TraceRow| {
        time.ok_or_else(|| {
            format!("line {line} does not start with a time such as 2026-01-31 08:30:00; {FIX}")
        })
    };
    let length = |pair: &[TraceRow]| match -time(&pair[0])? + time(&pair[1])? {
        ..=0 => {
            Err(format!("line {} is not later than the row before it; sort the rows, or {FIX}", pair[1].line))
        }
        seconds => Ok(seconds as f64),
    };
    let mut lengths = rows.windows(2).map(length).collect::<Result<Vec<_>, _>>()?;
    lengths.push(*lengths.last().ok_or(format!("it has one row; {FIX}"))?);
    Ok(lengths)
}
