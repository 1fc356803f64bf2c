//! The decision rule: up at once, down with patience, and otherwise leave it alone.

use orientstream_predictor::{Candidate, Direction, Goal, Load, Predictor, Search, Wanted};
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};
use orientstream_spec::{Configuration, CostBasis};

use crate::Decision;
use crate::harm::Harms;
use crate::history::{History, Peak};
use crate::targets::Targets;

/// Growing must add this much capacity, or the limit lies elsewhere.
const LEAST_GAIN: f64 = 1.02;
/// Shrinking must take the threads, or some operator's executors, to this share or less.
const LEAST_CUT: f64 = 0.8;
/// The capacity to add when measurements show trouble that the model does not.
const STEP: f64 = 1.25;
/// By chance, the modelled capacity dips to this share of the real one.
const MODEL_NOISE: f64 = 0.96;
/// Samples that such trouble must last.
const PERSISTENT: u32 = 3;
/// The share of the SLO that must be spent queueing for high latency to be blamed on the configuration.
const BLAMED_QUEUEING: f64 = 0.04;
/// Past this share of its memory, a worker's state is spread over more of them.
const FULLEST_MEMORY: f64 = 0.85;

/// All that a decision depends on.
pub(crate) struct Situation<'a> {
    pub predictor: &'a Predictor,
    pub history: &'a History,
    pub harms: &'a Harms,
    pub targets: Targets,
    pub current: &'a Configuration,
}

/// Why the configuration is too small.
struct Shortfall {
    reason: String,
    wanted: Wanted,
    overrules_model: bool,
}

impl Situation<'_> {
    /// What to change, if anything.
    pub fn decide(&self) -> Option<Decision> {
        let pressure = self.predictor.pressure();
        // No configuration mends a source or a service that is down.
        if pressure.starved || pressure.failing.is_some() {
            return None;
        }
        if pressure.is_idle() || !self.predictor.is_informed() {
            return self.shrink();
        }
        self.give_way().or_else(|| self.grow()).or_else(|| self.shrink()).or_else(|| self.resize_queues())
    }

    fn load(&self) -> Load {
        Load { rate: self.predictor.pressure().level(), bulk: self.predictor.pressure().bulk }
    }

    /// To other topologies, or to a service that is crowded.
    fn give_way(&self) -> Option<Decision> {
        let (Self { predictor, current, .. }, mut to) = (self, self.current.clone());
        let (topology, allowed) = (predictor.topology(), predictor.allowance().cores);
        let reason =
            if current.threads > allowed && allowed < topology.limits.threads.min(topology.machine.cores) {
                to.threads = allowed;
                "other topologies need the cores".to_owned()
            } else {
                let (operator, useful) = predictor.past_knee(current)?;
                let id = &topology.operators[operator].id;
                to.parallelism.insert(id.clone(), useful);
                format!("more requests at once only slow the service behind `{id}`")
            };
        Some(Decision::direct(predictor, current, to, reason))
    }

    fn shortfall(&self) -> Option<Shortfall> {
        let Self { predictor, current, targets: Targets { least, comfortable, rise }, .. } = *self;
        let (pressure, topology, load) = (predictor.pressure(), predictor.topology(), self.load());
        let seen_by_model = |reason| Some(Shortfall { reason, wanted: comfortable, overrules_model: false });
        if load.bulk {
            let wanted =
                Wanted::exactly(2.0 * predictor.ceiling(current, topology.limits.workers, load).rate);
            return Some(Shortfall {
                wanted,
                ..seen_by_model("the input is all there, so the aim is throughput".into())?
            });
        }
        let modelled = predictor.capacity(current, load).rate;
        let capacity = modelled * predictor.capacity_factor().min(1.0);
        let unforeseen = |reason| {
            let tight = comfortable.tight.max(STEP * modelled);
            Some(Shortfall {
                reason,
                wanted: Wanted { tight, roomy: comfortable.roomy.max(tight) },
                overrules_model: true,
            })
        };
        let (rate, can_do, backlog) =
            (|| show_rate(load.rate), || show_rate(capacity), pressure.excess_backlog.ceil());
        let may_add_workers = current.workers < topology.limits.workers;
        // Close to the edge, the model's own noise would buy a thread and give it back. A backlog shows if it is right.
        let is_doubted = topology.cost.basis == CostBasis::Reserved
            && pressure.is_proven()
            && capacity > MODEL_NOISE * least.for_arrivals;
        if capacity < least.for_arrivals && !is_doubted {
            seen_by_model(format!("{} arrive and capacity is {}", rate(), can_do()))
        } else if capacity < least.for_backlog && !is_doubted {
            seen_by_model(format!("a backlog of {backlog} records would drain too slowly at {}", can_do()))
        } else if let Some(rise) = rise.filter(|_| capacity < least.for_forecast) {
            let (soon, within) = (show_rate(rise.rate), show_seconds(rise.within_seconds));
            let basis = if rise.is_daily { "as on earlier days" } else { "by the trend" };
            seen_by_model(format!(
                "{soon} will arrive within {within}, {basis}, and capacity is {}",
                can_do()
            ))
        } else if capacity < least.for_promise {
            let promised = show_rate(topology.slo.throughput.unwrap_or(0.0));
            seen_by_model(format!("the SLO promises {promised} and capacity is {}", can_do()))
        } else if pressure.pinned >= PERSISTENT {
            unforeseen(format!("jobs take every slot at {} and need more", rate()))
        } else if pressure.losing >= PERSISTENT {
            unforeseen(format!("a backlog of {backlog} records is not draining"))
        } else if pressure.slow >= PERSISTENT
            && predictor.predict(current, load).queueing_seconds
                > BLAMED_QUEUEING * topology.slo.latency_seconds
        {
            unforeseen(format!("p99 stays over {} at {}", show_seconds(topology.slo.latency_seconds), rate()))
        } else if may_add_workers && predictor.ceiling(current, current.workers, load).rate < least.with_room
        {
            seen_by_model(format!("{} arrive, which leaves the workers little room", rate()))
        } else if may_add_workers && self.is_short_of_memory() {
            seen_by_model(format!("each worker holds {}", show_bytes(predictor.memory_bytes(current) as u64)))
        } else {
            None
        }
    }

    fn is_short_of_memory(&self) -> bool {
        self.predictor.memory_bytes(self.current)
            > FULLEST_MEMORY * self.predictor.allowance().memory_bytes as f64
    }

    fn grow(&self) -> Option<Decision> {
        let (Self { predictor, current, targets, .. }, shortfall) = (self, self.shortfall()?);
        let ceiling = || predictor.ceiling(current, current.workers, self.load()).rate;
        let needs_workers = current.workers < predictor.topology().limits.workers
            && (ceiling() < targets.least.with_room.max(shortfall.wanted.tight) || self.is_short_of_memory());
        if !needs_workers {
            return self.grow_to(&shortfall, shortfall.wanted, None);
        }
        // New workers are slow to come, so those that are there first get all that they can use.
        self.grow_to(&shortfall, Wanted::exactly(shortfall.wanted.roomy), None)
            .or_else(|| self.grow_to(&shortfall, shortfall.wanted, Some(self.history.moving_cost())))
    }

    fn grow_to(&self, shortfall: &Shortfall, wanted: Wanted, moving: Option<f64>) -> Option<Decision> {
        let (Self { predictor, current, .. }, load) = (self, self.load());
        let Shortfall { reason, overrules_model, .. } = shortfall;
        let helps = |to: &Configuration| {
            let [before, after] = [*current, to].map(|it| predictor.capacity(it, load).rate);
            to.workers > current.workers
                || after
                    >= before * if before < wanted.tight && after >= wanted.tight { 1.0 } else { LEAST_GAIN }
        };
        let did_harm = |to: &Configuration| self.harms.forbid(predictor, to, load);
        let search = Search::new(
            predictor,
            current,
            Goal { load, wanted, direction: Direction::Up, moving, did_harm: &did_harm },
        );
        let could_gain = search.ceiling() >= LEAST_GAIN * predictor.capacity(current, load).rate;
        if !could_gain && !search.sketches().iter().any(helps) {
            return None;
        }
        let candidates = search.candidates();
        let chosen =
            Candidate::cheapest(&candidates).or_else(|| Candidate::best_effort(&candidates))?.clone();
        helps(&chosen.configuration).then(|| Decision {
            overrules_model: *overrules_model,
            ..self.choosing(chosen, candidates, reason.clone())
        })
    }

    fn shrink(&self) -> Option<Decision> {
        if self.predictor.topology().slo.throughput.is_some() && !self.predictor.is_informed() {
            return None;
        }
        let recent = self.peak_to_cover()?;
        let lasting = self.history.lasting_peak().filter(|_| self.current.workers > 1);
        let moved = lasting.and_then(|peak| self.shrink_to(peak, Some(self.history.moving_cost())));
        moved.or_else(|| self.shrink_to(recent, None))
    }

    /// What a smaller configuration would have to cover, if it is time to look for one.
    pub fn peak_to_cover(&self) -> Option<Peak> {
        let Self { predictor, history, current, .. } = self;
        let is_paid = predictor.topology().cost.basis == CostBasis::Reserved
            && current.threads > 1
            && predictor.is_informed();
        let plunged = is_paid
            .then(|| history.peak_after_plunge(predictor, predictor.capacity(current, self.load()).rate));
        plunged.flatten().or_else(|| history.recent_peak(predictor))
    }

    fn shrink_to(&self, Peak { rate, wanted }: Peak, moving: Option<f64>) -> Option<Decision> {
        let load = Load { rate, bulk: false };
        let did_harm = |to: &Configuration| self.harms.forbid(self.predictor, to, load);
        let goal = Goal { load, wanted, direction: Direction::Down, moving, did_harm: &did_harm };
        let search = Search::new(self.predictor, self.current, goal);
        let candidates =
            search.sketches().iter().any(|it| self.is_real_cut(it)).then(|| search.candidates())?;
        let chosen =
            Candidate::cheapest(&candidates).filter(|it| self.is_real_cut(&it.configuration))?.clone();
        let reason = match rate > 0.0 {
            true => format!("no more than {} arrive, which needs less", show_rate(rate)),
            false => "nothing arrives".into(),
        };
        Some(self.choosing(chosen, candidates, reason))
    }

    fn is_real_cut(&self, to: &Configuration) -> bool {
        let (from, is_paid) = (self.current, self.predictor.topology().cost.basis == CostBasis::Reserved);
        let cut = |from: u32, to: u32, share: f64| f64::from(to) <= share * f64::from(from);
        if to.workers != from.workers {
            return cut(from.workers, to.workers, LEAST_CUT)
                || (is_paid && to.workers < from.workers && to.all_threads() < from.all_threads());
        }
        cut(
            from.threads,
            to.threads,
            if is_paid { 1.0 - self.history.least_paid_saving() } else { LEAST_CUT },
        ) || to.parallelism.iter().any(|(id, to)| {
            from.parallelism
                .get(id)
                .is_some_and(|from| cut(*from, *to, if is_paid { 0.6 } else { LEAST_CUT }))
        })
    }

    fn resize_queues(&self) -> Option<Decision> {
        let (Self { predictor, current, .. }, pressure) = (self, self.predictor.pressure());
        // It takes several predictions, and is in no hurry.
        if pressure.calm.max(pressure.saturated) % PERSISTENT != 0
            || pressure.calm.max(pressure.saturated) == 0
        {
            return None;
        }
        let mut queue_bytes = predictor.best_queue_bytes(current, pressure.load());
        let reason = match queue_bytes.cmp(&current.queue_bytes) {
            std::cmp::Ordering::Less => "memory is near its limit",
            std::cmp::Ordering::Equal if self.history.have_queues_grown => return None,
            std::cmp::Ordering::Equal => {
                queue_bytes = predictor.cheapest_queue_bytes(current, pressure.load());
                (queue_bytes < current.queue_bytes).then_some("smaller queues reserve less memory")?
            }
            std::cmp::Ordering::Greater => "larger blocks take less CPU",
        };
        let to = Configuration { queue_bytes, ..(*current).clone() };
        let is_safe = queue_bytes < current.queue_bytes || !self.harms.forbid(predictor, &to, self.load());
        is_safe.then(|| Decision::direct(predictor, current, to, reason.into()))
    }

    fn choosing(&self, chosen: Candidate, candidates: Vec<Candidate>, reason: String) -> Decision {
        let Candidate { configuration: to, prediction: predicted, .. } = chosen;
        Decision { from: self.current.clone(), to, reason, predicted, candidates, overrules_model: false }
    }
}
