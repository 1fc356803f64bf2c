//! What the tuner would choose at another rate or under another SLO, by what its latest samples teach.

use orientstream_predictor::{Candidate, Direction, Goal, Load, Predictor, Search, Wanted};
use orientstream_spec::units::{show_rate, show_seconds};
use orientstream_spec::{Configuration, Description, Sample};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::targets::{OVER_PROMISE, ROOMY};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WhatIf {
    /// Records a second.
    pub rate: f64,
    pub latency_seconds: f64,
    /// The answer in a sentence or two.
    pub message: String,
    /// The running configuration, under those conditions.
    pub current: Candidate,
    pub current_keeps_slo: bool,
    /// The cheapest that would do, or else the best within the limits.
    pub chosen: Candidate,
    pub chosen_keeps_slo: bool,
    pub candidates: Vec<Candidate>,
}

impl WhatIf {
    /// `None` if no sample has any work in it.
    pub fn ask(
        topology: Description,
        samples: Vec<Sample>,
        current: &Configuration,
        rate: f64,
        latency_seconds: f64,
    ) -> Option<Self> {
        let promised = topology.slo.throughput.unwrap_or(0.0);
        let parallelism = topology.operators.iter().map(|it| (it.id.clone(), it.bounds.min)).collect();
        let smallest = Configuration { threads: 1, parallelism, ..current.clone() };
        let mut predictor = Predictor::new(topology);
        predictor.relearn(samples);
        if !predictor.is_informed() {
            return None;
        }
        predictor.promise(latency_seconds);
        let (load, wanted) = (Load { rate, bulk: false }, (ROOMY[1] * rate).max(OVER_PROMISE[1] * promised));
        let goal = Goal {
            load,
            wanted: Wanted::exactly(wanted),
            direction: Direction::Up,
            moving: None,
            did_harm: &|_| false,
        };
        let search = Search::new(&predictor, &smallest, goal);
        let (current, candidates) = (search.judge(current.clone()), search.candidates());
        let chosen = Candidate::cheapest(&candidates).or_else(|| Candidate::best_effort(&candidates));
        let chosen = chosen.unwrap_or(&current).clone();
        let [current_keeps_slo, chosen_keeps_slo] =
            [&current, &chosen].map(|Candidate { prediction, .. }| {
                prediction.throughput.expected >= rate.max(promised)
                    && prediction.latency_seconds.expected <= latency_seconds
            });
        let message = String::new();
        let answer = Self {
            rate,
            latency_seconds,
            message,
            current,
            current_keeps_slo,
            chosen,
            chosen_keeps_slo,
            candidates,
        };
        Some(Self { message: answer.sentence(), ..answer })
    }

    fn sentence(&self) -> String {
        let (predicted, changes) = (
            self.chosen.prediction,
            self.current.configuration.changes_to(&self.chosen.configuration).join(", "),
        );
        let outcome = match predicted.throughput.expected < self.rate {
            true => format!("it would read only {}", show_rate(predicted.throughput.expected)),
            false => format!(
                "p99 would be {} on {:.2} cores",
                show_seconds(predicted.latency_seconds.expected),
                predicted.cores.expected
            ),
        };
        let verdict = match (self.current_keeps_slo, self.chosen_keeps_slo) {
            (_, false) if changes.is_empty() => {
                format!("no configuration within the limits keeps it, and {outcome}")
            }
            (_, false) => {
                format!("no configuration within the limits keeps it. The best is {changes}: {outcome}")
            }
            _ if changes.is_empty() => format!("nothing need change: {outcome}"),
            (true, true) => format!(
                "the present configuration keeps it, but the sidecar would choose {changes}: {outcome}"
            ),
            (false, true) => format!("it takes {changes}: {outcome}"),
        };
        let doubt =
            if predicted.is_rough { " This is rough, since it has run only under a light load." } else { "" };
        format!(
            "At {} with an SLO of {}, {verdict}.{doubt}",
            show_rate(self.rate),
            show_seconds(self.latency_seconds)
        )
    }
}
