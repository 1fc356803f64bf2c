//! What a crash can do to each sink's output. A guarantee that the manifest names is kept or refused, and
//! one that it leaves out is the best that each sink allows.

use orientstream_runtime::Visible;
use orientstream_spec::manifest::{Guarantee, Placed, Policy, Problems};
use orientstream_spec::units::show_seconds;
use serde::Serialize;

use super::graph::Graph;
use super::{Checkpoints, Inputs, Options, Site};
use crate::sinks::{DecidingCluster, LONGEST_TRANSACTION};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    ExactlyOnce,
    AtLeastOnce,
    /// Its input cannot be read again, so a crash may lose results.
    BestEffort,
}

impl Delivery {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ExactlyOnce => "exactly_once",
            Self::AtLeastOnce => "at_least_once",
            Self::BestEffort => "best_effort",
        }
    }

    pub(super) fn without_checkpoints(self) -> Self {
        if self == Self::ExactlyOnce { Self::AtLeastOnce } else { self }
    }
}

pub(super) struct Promise {
    pub sink: String,
    pub delivery: Delivery,
    /// Why it can get no more. It follows "it".
    pub obstacle: Option<String>,
}

#[derive(Default)]
pub(super) struct Guarantees {
    written: Option<Placed<Guarantee>>,
    /// A manifest that is only checked is planned as it would run with checkpoints.
    has_checkpoints: bool,
    pub promises: Vec<Promise>,
    pub deciding: DecidingCluster,
}

impl Guarantees {
    pub fn new(policy: &Policy, options: &Options) -> Self {
        Self {
            written: policy.guarantee.clone(),
            has_checkpoints: options.checkpoints != Checkpoints::NotKept || options.check_only,
            ..Self::default()
        }
    }
}

impl Site<'_> {
    /// What this sink must provide. `obstacle` says why it cannot be exactly once, such as "writes to a pipe".
    pub fn delivery(&mut self, inputs: &Inputs, obstacle: Option<&str>) -> Delivery {
        let (best, obstacle) = match self.graph.spout_that_reads_once(inputs) {
            Some(spout) => {
                (Delivery::BestEffort, Some(format!("is fed by `{spout}`, whose input cannot be read again")))
            }
            None if obstacle.is_some() => (Delivery::AtLeastOnce, obstacle.map(str::to_owned)),
            None => (Delivery::ExactlyOnce, None),
        };
        let written = self.graph.guarantees.written.clone();
        let asked = written.as_ref().map(|written| match written.value {
            Guarantee::ExactlyOnce => Delivery::ExactlyOnce,
            Guarantee::AtLeastOnce => Delivery::AtLeastOnce,
        });
        if let (Some(written), Some(asked), Some(obstacle)) = (&written, asked, &obstacle)
            && asked != best
        {
            let change = match best {
                Delivery::BestEffort => "read from a file or a topic",
                _ => "write to a file or a topic",
            };
            let message = format!("cannot keep `{}`, because it {obstacle}", asked.name());
            self.refuse::<()>(written.place, &message, &format!("{change}, or leave `guarantee` out"));
        }
        let guarantees = &mut self.graph.guarantees;
        let delivery = match guarantees.has_checkpoints && asked != Some(Delivery::AtLeastOnce) {
            true => best,
            false => best.without_checkpoints(),
        };
        guarantees.promises.push(Promise { sink: self.component.id.value.clone(), delivery, obstacle });
        delivery
    }

    pub fn deciding_cluster(&self) -> DecidingCluster {
        self.graph.guarantees.deciding.clone()
    }
}

impl Graph {
    fn spout_that_reads_once(&self, inputs: &Inputs) -> Option<&str> {
        let mut upstream = vec![false; self.stages.len()];
        inputs.streams.iter().for_each(|stream| upstream[stream.stage] = true);
        for (index, planned) in self.stages.iter().enumerate().rev() {
            if upstream[index] {
                if planned.stage.traits.reads_once {
                    return Some(&planned.component);
                }
                planned.stage.feeds.iter().for_each(|feed| upstream[feed.stream.stage] = true);
            }
        }
        None
    }

    /// Reports what no single sink is to blame for.
    pub(super) fn check_guarantee(&self, policy: &Policy, problems: &mut Problems) {
        let written = policy.guarantee.as_ref().filter(|written| written.value == Guarantee::ExactlyOnce);
        if let Some(written) = written.filter(|_| !self.guarantees.has_checkpoints) {
            let message = "`exactly_once` cannot be kept, because this run has nowhere to store checkpoints";
            problems.add(written.place, message, "pass `--state-dir DIR`, or leave `guarantee` out");
        }
        let waiting = self.stages.iter().find(|planned| planned.stage.traits.visible != Visible::AtOnce);
        let (Some(waiting), Some(interval)) = (waiting, policy.checkpoint_interval()) else { return };
        let (seconds, slo) = (interval.value.as_secs_f64(), policy.slo().latency_seconds);
        let [shown, shown_slo] = [seconds, slo].map(show_seconds);
        if seconds >= slo {
            let message = format!(
                "sink `{}` is exactly once, so a result would wait up to {shown} for the next checkpoint and \
                 then for its commit, and the SLO is {shown_slo}",
                waiting.component
            );
            let fix = "shorten the interval or write `auto`, raise `slo.latency`, or write \
                       `guarantee: at_least_once`";
            problems.add(interval.place, message, fix);
        } else if self.guarantees.deciding.has_sinks() && interval.value > LONGEST_TRANSACTION / 3 {
            let message = format!(
                "a Kafka transaction would stay open for {shown}, and brokers end one after {}",
                show_seconds(LONGEST_TRANSACTION.as_secs_f64())
            );
            let most = show_seconds(LONGEST_TRANSACTION.as_secs_f64() / 3.0);
            problems.add(
                interval.place,
                message,
                format!("write at most `{most}`, which leaves time to commit"),
            );
        }
    }
}
