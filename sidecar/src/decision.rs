//! A change of configuration with its reasons, and what became of it.

use std::fmt;

use orientstream_predictor::{Candidate, Load, Prediction, Predictor};
use orientstream_spec::Configuration;
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub from: Configuration,
    pub to: Configuration,
    pub reason: String,
    pub predicted: Prediction,
    /// All that were weighed, with why each was rejected.
    pub candidates: Vec<Candidate>,
    /// The measurements called for it although the model saw no need.
    #[serde(skip)]
    pub(crate) overrules_model: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Applied,
    /// A recommendation that waits for an answer.
    Pending,
    Approved,
    Rejected,
    Expired,
    RolledBack,
    /// It took back the one before.
    Undo,
}

impl Decision {
    /// One that was not searched for.
    pub(crate) fn direct(
        predictor: &Predictor,
        from: &Configuration,
        to: Configuration,
        reason: String,
    ) -> Self {
        let pressure = predictor.pressure();
        let predicted = predictor.predict(&to, Load { rate: pressure.level(), bulk: pressure.bulk });
        Self { from: from.clone(), to, reason, predicted, candidates: Vec::new(), overrules_model: false }
    }

    /// It adds workers, or else takes no thread or executor away. Smaller queues alone are a reduction.
    pub fn is_increase(&self) -> bool {
        let Self { from, to, .. } = self;
        if to.workers != from.workers {
            return to.workers > from.workers;
        }
        to.threads >= from.threads
            && to.parallelism.iter().all(|(id, executors)| from.parallelism.get(id) <= Some(executors))
            && (to.threads + to.executors(), to.queue_bytes)
                >= (from.threads + from.executors(), from.queue_bytes)
    }

    /// Such as `owner 1 → 12, threads 1 → 2`.
    pub fn changes(&self) -> String {
        self.from.changes_to(&self.to).join(", ")
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Prediction { load, cores, memory_bytes, latency_seconds, throughput, is_rough, .. } =
            self.predicted;
        write!(out, "{}: {}; predicted ", self.changes(), self.reason)?;
        if load.rate > 0.0 {
            write!(
                out,
                "capacity {}{}, ",
                if is_rough { "roughly " } else { "" },
                show_rate(throughput.expected)
            )?;
            if !load.bulk {
                write!(out, "p99 {}, ", show_seconds(latency_seconds.expected))?;
            }
        }
        write!(out, "{:.2} cores, {}", cores.expected, show_bytes(memory_bytes.expected as u64))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(
            ["applied", "pending", "approved", "rejected", "expired", "rolled_back", "undo"][*self as usize],
        )
    }
}
