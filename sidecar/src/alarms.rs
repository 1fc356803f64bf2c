//! Troubles that no redeploy mends. Each is reported once, and again only after it has long been gone.

use std::collections::BTreeMap;

use orientstream_predictor::{Bottleneck, Fault, Predictor};
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};
use orientstream_spec::{Description, Sample};

/// Samples for which a trouble must last, unless it is certain at once.
const LASTING: u32 = 3;
const SAMPLES_TO_CLEAR: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trouble {
    FaultyFigure,
    RedeployFailed,
    Starved,
    ServiceFailing,
    OutOfCapacity,
    Slow,
    OutOfMemory,
}

#[derive(Default)]
struct Episode {
    last_seen: u64,
    streak: u32,
    reported: bool,
}

#[derive(Default)]
pub(crate) struct Alarms {
    samples: u64,
    episodes: BTreeMap<Trouble, Episode>,
}

impl Alarms {
    /// The warnings that `sample` newly calls for.
    pub fn review(&mut self, predictor: &Predictor, sample: &Sample, fault: Option<&Fault>) -> Vec<String> {
        self.samples += 1;
        self.episodes.retain(|_, episode| self.samples - episode.last_seen < SAMPLES_TO_CLEAR);
        let mut troubles = match fault {
            Some(Fault { spoils_sample: true, .. }) => Vec::new(),
            _ => diagnose(predictor, sample),
        };
        troubles.extend(fault.map(|Fault { figure, spoils_sample }| {
            let effect = if *spoils_sample { "nothing is decided until it is back" } else { "it is ignored" };
            (Trouble::FaultyFigure, format!("{figure} is missing or not a number, so {effect}"))
        }));
        troubles
            .into_iter()
            .filter(|(trouble, _)| self.is_news(*trouble))
            .map(|(_, message)| message)
            .collect()
    }

    /// Notes `trouble` at this sample, and says whether now is the time to report it.
    pub fn is_news(&mut self, trouble: Trouble) -> bool {
        let episode = self.episodes.entry(trouble).or_default();
        episode.streak = if episode.last_seen + 1 == self.samples { episode.streak + 1 } else { 1 };
        episode.last_seen = self.samples;
        let certain = matches!(trouble, Trouble::FaultyFigure | Trouble::RedeployFailed);
        let news = !episode.reported && (certain || episode.streak >= LASTING);
        episode.reported |= news;
        news
    }
}

fn diagnose(predictor: &Predictor, sample: &Sample) -> Vec<(Trouble, String)> {
    let (topology, pressure) = (predictor.topology(), predictor.pressure());
    let mut troubles = Vec::new();
    if let Some(operator) = pressure.failing {
        let id = &topology.operators[operator].id;
        troubles.push((
            Trouble::ServiceFailing,
            format!("the service behind `{id}` is failing; tuning waits for it"),
        ));
    } else if pressure.starved {
        let message = "input is waiting while the executors are idle; check the source and the network";
        troubles.push((Trouble::Starved, message.into()));
    } else if !pressure.bulk && !pressure.is_idle() {
        let required = pressure.rate.max(topology.slo.throughput.unwrap_or(0.0));
        let ceiling = predictor.ceiling(&sample.configuration, pressure.load());
        if ceiling.rate < required {
            let basis =
                if required > 10.0 * pressure.rate { " (a rough figure, from a light load)" } else { "" };
            let (required, most) = (show_rate(required), show_rate(ceiling.rate));
            let cause = explain(topology, ceiling.bottleneck);
            let message = format!(
                "the SLO is out of reach: it takes {required} and the most is {most}{basis}, as {cause}"
            );
            troubles.push((Trouble::OutOfCapacity, message));
        } else if pressure.slow >= LASTING {
            let [p99, slo] = [sample.latency.p99_ms / 1e3, topology.slo.latency_seconds].map(show_seconds);
            let message = format!(
                "p99 is {p99} with no backlog, over the SLO of {slo}; look for a slow service or sink"
            );
            troubles.push((Trouble::Slow, message));
        }
    }
    if sample.memory_bytes > topology.limits.memory_bytes {
        let [used, limit] = [sample.memory_bytes, topology.limits.memory_bytes].map(show_bytes);
        troubles.push((
            Trouble::OutOfMemory,
            format!("{used} is in use, over `tuning.limits.memory` of {limit}"),
        ));
    }
    troubles
}

fn explain(topology: &Description, bottleneck: Bottleneck) -> String {
    let id = |operator: usize| &topology.operators[operator].id;
    match bottleneck {
        Bottleneck::Executors(operator) => {
            format!(
                "`{}` is limited to a parallelism of {}",
                id(operator),
                topology.operators[operator].bounds.max
            )
        }
        Bottleneck::Skew(operator, share) => {
            format!(
                "skewed keys send {:.0}% of the records of `{}` to one executor",
                100.0 * share,
                id(operator)
            )
        }
        Bottleneck::MaxRate(operator) => format!("`{}` is held to its `max_rate`", id(operator)),
        Bottleneck::Threads if topology.limits.threads < topology.machine.cores => {
            format!("`tuning.limits.threads` is {}", topology.limits.threads)
        }
        Bottleneck::Threads | Bottleneck::Cores => format!("every core is busy ({})", topology.machine.cores),
    }
}
