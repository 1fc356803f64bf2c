//! The decision rule: up at once, down with patience, and otherwise leave it alone.

use orientstream_predictor::{Candidate, Goal, Load, Prediction, Predictor, Search};
use orientstream_spec::Configuration;
use orientstream_spec::units::{show_rate, show_seconds};
use serde::Serialize;

use crate::history::History;
use crate::targets::Targets;

/// Growing must add this much capacity, or the limit lies elsewhere.
const LEAST_GAIN: f64 = 1.02;
/// Shrinking must take the threads, or some operator's executors, to this share or less.
const LEAST_CUT: f64 = 0.8;
/// The capacity to add when measurements show trouble that the model does not.
const STEP: f64 = 1.25;
/// Samples that such trouble must last.
const PERSISTENT: u32 = 3;
/// The share of the SLO that must be spent queueing for high latency to be blamed on the configuration.
const BLAMED_QUEUEING: f64 = 0.04;

/// A change of configuration, with its reasons.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Decision {
    pub from: Configuration,
    pub to: Configuration,
    pub reason: String,
    pub predicted: Prediction,
    /// All that were weighed, with why each was rejected.
    pub candidates: Vec<Candidate>,
}

impl Decision {
    /// It takes nothing away.
    pub fn is_increase(&self) -> bool {
        let Self { from, to, .. } = self;
        to.threads >= from.threads
            && to.queue_bytes >= from.queue_bytes
            && to.parallelism.iter().all(|(id, executors)| from.parallelism.get(id) <= Some(executors))
    }

    fn choosing(chosen: &Candidate, search: &Search, current: &Configuration, reason: String) -> Self {
        Self {
            from: current.clone(),
            to: chosen.configuration.clone(),
            reason,
            predicted: chosen.prediction,
            candidates: search.candidates.clone(),
        }
    }
}

/// What to change, if anything. It depends on its arguments alone.
pub(crate) fn decide(predictor: &Predictor, history: &History, current: &Configuration) -> Option<Decision> {
    let pressure = predictor.pressure();
    // No configuration mends a source or a service that is down.
    if pressure.starved || pressure.failing.is_some() {
        return None;
    }
    if pressure.is_idle() || !predictor.is_informed() {
        return shrink(predictor, history, current);
    }
    grow(predictor, current)
        .or_else(|| shrink(predictor, history, current))
        .or_else(|| resize_queues(predictor, current))
}

/// Why `current` is too small, and the capacity to aim for.
fn shortfall(predictor: &Predictor, current: &Configuration) -> Option<(String, f64)> {
    let (pressure, slo) = (predictor.pressure(), predictor.topology().slo);
    let load = pressure.load();
    if load.bulk {
        let reason = "the input is all there, so the aim is throughput".into();
        return Some((reason, 2.0 * predictor.ceiling(current, load).rate));
    }
    let predicted = predictor.predict(current, load);
    let modelled = predictor.capacity(current, load).rate;
    let capacity = modelled.min(predicted.throughput.expected);
    let (least, aim) = (
        Targets::least(predictor.topology(), pressure),
        Targets::comfortable(predictor.topology(), pressure).all(),
    );
    let (rate, can_do) = (show_rate(load.rate), show_rate(capacity));
    let backlog = pressure.excess_backlog.ceil();
    if capacity < least.for_arrivals {
        Some((format!("{rate} arrive and capacity is {can_do}"), aim))
    } else if capacity < least.for_backlog {
        Some((format!("a backlog of {backlog} records would drain too slowly at {can_do}"), aim))
    } else if capacity < least.for_promise {
        let promised = show_rate(slo.throughput.unwrap_or(0.0));
        Some((format!("the SLO promises {promised} and capacity is {can_do}"), aim))
    } else if pressure.pinned >= PERSISTENT {
        Some((format!("jobs take every slot at {rate} and need more"), aim.max(STEP * modelled)))
    } else if pressure.losing >= PERSISTENT {
        Some((format!("a backlog of {backlog} records is not draining"), aim.max(STEP * modelled)))
    } else if pressure.slow >= PERSISTENT
        && predicted.queueing_seconds > BLAMED_QUEUEING * slo.latency_seconds
    {
        let reason = format!("p99 stays over {} at {rate}", show_seconds(slo.latency_seconds));
        Some((reason, aim.max(STEP * modelled)))
    } else {
        None
    }
}

fn grow(predictor: &Predictor, current: &Configuration) -> Option<Decision> {
    let (reason, capacity) = shortfall(predictor, current)?;
    let load = predictor.pressure().load();
    let search = Search::run(predictor, current, &Goal { load, capacity, at_least: current });
    let chosen = search.cheapest().or_else(|| search.best_effort())?;
    let gain = predictor.capacity(&chosen.configuration, load).rate / predictor.capacity(current, load).rate;
    (gain >= LEAST_GAIN).then(|| Decision::choosing(chosen, &search, current, reason))
}

fn shrink(predictor: &Predictor, history: &History, current: &Configuration) -> Option<Decision> {
    let slo = predictor.topology().slo;
    if slo.throughput.is_some() && !predictor.is_informed() {
        return None;
    }
    let (rate, needed) = history.recent_peak()?;
    if !is_real_cut(current, &needed) {
        return None;
    }
    let load = Load { rate, bulk: false };
    let capacity = Targets::comfortable(predictor.topology(), predictor.pressure()).all();
    let mut search = Search::run(predictor, current, &Goal { load, capacity, at_least: &needed });
    for candidate in &mut search.candidates {
        // Growing has its own triggers, so here nothing is added.
        if trim_to(&mut candidate.configuration, current) {
            candidate.prediction = predictor.predict(&candidate.configuration, load);
        }
    }
    let chosen = search.cheapest().filter(|chosen| is_real_cut(current, &chosen.configuration))?;
    let reason = match rate > 0.0 {
        true => format!("no more than {} arrive, which needs less", show_rate(rate)),
        false => "nothing arrives".into(),
    };
    Some(Decision::choosing(chosen, &search, current, reason))
}

fn resize_queues(predictor: &Predictor, current: &Configuration) -> Option<Decision> {
    let pressure = predictor.pressure();
    if pressure.calm.max(pressure.saturated) < PERSISTENT {
        return None;
    }
    let queue_bytes = predictor.best_queue_bytes(current, pressure.load());
    let reason = match queue_bytes.cmp(&current.queue_bytes) {
        std::cmp::Ordering::Less => "memory is near its limit",
        std::cmp::Ordering::Equal => return None,
        std::cmp::Ordering::Greater => "larger blocks take less CPU",
    };
    let to = Configuration { queue_bytes, ..current.clone() };
    let predicted = predictor.predict(&to, pressure.load());
    Some(Decision { from: current.clone(), to, reason: reason.into(), predicted, candidates: Vec::new() })
}

fn is_real_cut(from: &Configuration, to: &Configuration) -> bool {
    let cut = |from: u32, to: u32| f64::from(to) <= LEAST_CUT * f64::from(from);
    cut(from.threads, to.threads)
        || to.parallelism.iter().any(|(id, to)| from.parallelism.get(id).is_some_and(|from| cut(*from, *to)))
}

/// Lowers whatever is above `most`, and says whether anything was.
fn trim_to(configuration: &mut Configuration, most: &Configuration) -> bool {
    let before = (configuration.threads, configuration.executors());
    configuration.threads = configuration.threads.min(most.threads);
    for (id, executors) in &mut configuration.parallelism {
        *executors = most.parallelism.get(id).map_or(*executors, |most| *most.min(executors));
    }
    before != (configuration.threads, configuration.executors())
}
