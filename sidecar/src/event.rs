//! What the sidecar tells its user, a line each.

use std::fmt;

use orientstream_predictor::Prediction;
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};
use serde::{Deserialize, Serialize};

use crate::{Alarm, Decision, Measurement};

/// The least that two decimals show.
const LEAST_CORES: f64 = 0.01;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Redeployed {
        at_seconds: f64,
        decision: Decision,
    },
    /// What the last redeploy really did.
    Measured {
        at_seconds: f64,
        measured: Measurement,
        predicted: Prediction,
    },
    /// A change that the tuning mode or a hold does not let the sidecar make.
    Recommended {
        at_seconds: f64,
        /// What to approve or reject. `None` where there is no store to do it through.
        id: Option<i64>,
        decision: Decision,
    },
    /// The pending recommendation can no longer be approved.
    Expired {
        at_seconds: f64,
        changes: String,
        why: String,
    },
    /// A hold has begun, or with no seconds has ended.
    Held {
        at_seconds: f64,
        seconds: f64,
    },
    Alarm {
        at_seconds: f64,
        alarm: Alarm,
        message: String,
    },
    Cleared {
        at_seconds: f64,
        alarm: Alarm,
    },
    /// The topology has started from stored state, such as "checkpoint 12".
    Resumed {
        at_seconds: f64,
        from: String,
    },
    /// A run serves the console.
    Listening {
        at_seconds: f64,
        url: String,
    },
    /// A model was promoted or rolled back. `None` leaves the sidecar with what it learns by itself.
    ModelChanged {
        at_seconds: f64,
        version: Option<i64>,
    },
    /// An optional query does not keep up, and this is what it would take at the present rate.
    Coverage {
        at_seconds: f64,
        sink: String,
        /// The share of its input that it has lately kept up with.
        coverage: f64,
        /// Both are on top of what the primary takes.
        cores: f64,
        slots: f64,
    },
    Warning {
        at_seconds: f64,
        message: String,
    },
}

impl Event {
    /// Counted from the topology's start.
    pub fn at_seconds(&self) -> f64 {
        let (Self::Redeployed { at_seconds, .. }
        | Self::Measured { at_seconds, .. }
        | Self::Recommended { at_seconds, .. }
        | Self::Expired { at_seconds, .. }
        | Self::Held { at_seconds, .. }
        | Self::Alarm { at_seconds, .. }
        | Self::Cleared { at_seconds, .. }
        | Self::Resumed { at_seconds, .. }
        | Self::Listening { at_seconds, .. }
        | Self::ModelChanged { at_seconds, .. }
        | Self::Coverage { at_seconds, .. }
        | Self::Warning { at_seconds, .. }) = self;
        *at_seconds
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Redeployed { decision, .. } => write!(out, "redeployed {decision}"),
            Self::Recommended { decision, id: None, .. } => write!(out, "recommended {decision}"),
            Self::Recommended { decision, id: Some(id), .. } => {
                write!(out, "recommended {decision} (recommendation {id})")
            }
            Self::Expired { changes, why, .. } => write!(out, "no longer recommended: {changes}, as {why}"),
            Self::Held { seconds: 0.0, .. } => write!(out, "the hold has ended"),
            Self::Held { seconds, .. } => write!(out, "held for {}", show_seconds(*seconds)),
            Self::Cleared { alarm, .. } => write!(out, "cleared: {alarm}"),
            Self::Resumed { from, .. } => write!(out, "resumed from {from}"),
            Self::Listening { url, .. } => write!(out, "the console is at {url}"),
            Self::ModelChanged { version: Some(version), .. } => write!(out, "using model {version}"),
            Self::ModelChanged { version: None, .. } => write!(out, "using no trained model"),
            Self::Coverage { sink, coverage, cores, slots, .. } => {
                let percent = 100.0 * coverage;
                write!(
                    out,
                    "optional `{sink}` keeps up with {percent:.0}% of its input; all of it would take "
                )?;
                let under = if *cores < LEAST_CORES { "under " } else { "" };
                write!(out, "{under}{:.2} cores beside the primary's", cores.max(LEAST_CORES))?;
                match slots.ceil() {
                    _ if *slots <= 2.0 * cores => Ok(()),
                    ..=1.0 => write!(out, ", in 1 slot"),
                    slots => write!(out, ", in {slots:.0} slots"),
                }
            }
            Self::Warning { message, .. } | Self::Alarm { message, .. } => write!(out, "warning: {message}"),
            Self::Measured { measured, predicted, .. } => {
                write!(out, "measured at {}", show_rate(measured.rate))?;
                if predicted.load.bulk {
                    write!(out, " (predicted {}): ", show_rate(predicted.throughput.expected))?;
                } else if measured.latency_seconds == 0.0 {
                    write!(out, ": ")?;
                } else {
                    let draining = if measured.draining { " with a backlog" } else { "" };
                    let [p99, expected] =
                        [measured.latency_seconds, predicted.latency_seconds.expected].map(show_seconds);
                    write!(out, ": p99 {p99}{draining} (predicted {expected}), ")?;
                }
                let [memory, expected] =
                    [measured.memory_bytes, predicted.memory_bytes.expected as u64].map(show_bytes);
                write!(
                    out,
                    "{:.2} cores ({:.2}), {memory} ({expected})",
                    measured.cores, predicted.cores.expected
                )
            }
        }
    }
}
