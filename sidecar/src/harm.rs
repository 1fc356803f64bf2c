//! Redeploys that were rolled back. Nothing like them is tried again while load and costs are as they were.

use std::collections::VecDeque;

use orientstream_predictor::{Load, Predictor};
use orientstream_spec::Configuration;

use crate::Decision;

const MOST_KEPT: usize = 16;
/// Within this factor, a rate or a capacity is the same as it was.
const ALIKE: f64 = 1.25;
const SECONDS_KEPT: f64 = 86_400.0;

#[derive(Clone, Debug)]
pub(crate) struct Harm {
    from: Configuration,
    to: Configuration,
    was_increase: bool,
    load: Load,
    /// What the structural model made of `to` beforehand. Another figure means that costs have changed.
    capacity: f64,
    at_seconds: f64,
}

#[derive(Default)]
pub(crate) struct Harms(VecDeque<Harm>);

impl Harm {
    /// What to remember of `decision` if it goes wrong.
    pub fn of(decision: &Decision, predictor: &Predictor, at_seconds: f64) -> Self {
        let (Decision { from, to, .. }, load) = (decision.clone(), decision.predicted.load);
        let capacity = predictor.capacity(&to, load).rate;
        Self { from, to, was_increase: decision.is_increase(), load, capacity, at_seconds }
    }

    /// Whether `candidate` goes half as far or more in the knobs that were changed. Any one of a cut's may have
    /// been to blame, but other ways to grow must stay open, so for an increase it takes all.
    fn is_like(&self, candidate: &Configuration) -> bool {
        let knobs = |it: &Configuration| match self.from.workers == self.to.workers {
            true => {
                let executors =
                    self.to.parallelism.keys().map(|id| it.workers * it.parallelism.get(id).unwrap_or(&0));
                Vec::from_iter(
                    executors.chain([it.all_threads()]).map(f64::from).chain([it.queue_bytes as f64]),
                )
            }
            false => vec![f64::from(it.workers)],
        };
        let [from, to, own] = [&self.from, &self.to, candidate].map(knobs);
        let mut changed = (0..own.len()).filter(|at| from[*at] != to[*at]);
        let goes_as_far = |at: usize| (own[at] - from[at].midpoint(to[at])) * (to[at] - from[at]) >= 0.0;
        if self.was_increase { changed.all(goes_as_far) } else { changed.any(goes_as_far) }
    }

    fn holds_at(&self, predictor: &Predictor, load: Load) -> bool {
        let is_alike = |one: f64, other: f64| one <= ALIKE * other && other <= ALIKE * one;
        // What was too small at one rate is too small at any higher one.
        let is_like_load = load.bulk
            || is_alike(load.rate, self.load.rate)
            || (!self.was_increase && load.rate > self.load.rate);
        load.bulk == self.load.bulk
            && is_like_load
            && is_alike(predictor.capacity(&self.to, self.load).rate, self.capacity)
    }
}

impl Harms {
    pub fn add(&mut self, harm: Harm) {
        self.0.push_back(harm);
        self.0.drain(..self.0.len().saturating_sub(MOST_KEPT));
    }

    /// The rollback did not help, so the redeploy was not to blame.
    pub fn pardon_latest(&mut self) {
        self.0.pop_back();
    }

    pub fn forget_old(&mut self, now: f64) {
        self.0.pop_front_if(|harm| now - harm.at_seconds > SECONDS_KEPT);
    }

    pub fn since(&self, at_seconds: f64) -> usize {
        self.0.iter().filter(|harm| harm.at_seconds >= at_seconds).count()
    }

    pub fn forbid(&self, predictor: &Predictor, candidate: &Configuration, load: Load) -> bool {
        self.0.iter().any(|harm| harm.is_like(candidate) && harm.holds_at(predictor, load))
    }
}
