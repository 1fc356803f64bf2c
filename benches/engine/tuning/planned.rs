//! The policies that know the load beforehand: sized by hand, fixed for the peak, and clairvoyant.

use std::time::Duration;

use orientstream_sidecar::simulator::{Assumptions, Trace};
use orientstream_spec::{Configuration, Tunable};

use super::arena::{Arena, Course, Score};

/// An operator's executors, over its share of the threads.
const WIDTHS: [f64; 5] = [1.1, 1.3, 1.6, 2.5, f64::INFINITY];
const TRIAL_SECONDS: f64 = 200.0;
const PRECISION: f64 = 1.003;

/// For each number of threads, the configuration that keeps the SLO at the highest steady rate, with that rate.
pub struct Ladder {
    pub rungs: Vec<(f64, Configuration)>,
    /// Each operator's time for a source record.
    seconds: Vec<f64>,
}

impl Ladder {
    pub fn search(arena: &Arena) -> Self {
        let trace = Trace(vec![(TRIAL_SECONDS, highest_rate(arena, &arena.replicas(1), 1.0) / 2.0)]);
        let mut simulator = arena.simulator(&steady(&trace, arena.replicas(1)));
        let mut seconds = vec![0.0; arena.topology.operators.len()];
        while let Some(sample) = simulator.sample() {
            let each = seconds.iter_mut().zip(sample.totals());
            each.for_each(|(sum, total)| *sum += total.busy_seconds / trace.peak() / TRIAL_SECONDS);
        }
        let mut ladder = Self { rungs: Vec::new(), seconds };
        for threads in 1..=arena.cores() {
            let below = ladder.rungs.last().cloned().unwrap_or((1.0, arena.replicas(1)));
            let mut best = (below.0, Configuration { threads, ..below.1 });
            best.0 = highest_rate(arena, &best.1, best.0);
            ladder
                .shapes(arena, threads)
                .into_iter()
                .for_each(|shape| _ = challenge(arena, &mut best, shape));
            while improve(arena, &mut best) {}
            ladder.rungs.push(best);
        }
        ladder
    }

    pub fn shapes(&self, arena: &Arena, threads: u32) -> Vec<Configuration> {
        let (threads, whole) = (f64::from(threads), self.seconds.iter().sum::<f64>());
        let shape = |width: f64| {
            arena.configuration(threads, |at| (width * self.seconds[at] / whole).min(2.0) * threads)
        };
        let mut shapes = Vec::from(WIDTHS.map(shape));
        shapes.dedup();
        shapes
    }

    pub fn top_rate(&self) -> f64 {
        self.rungs[self.rungs.len() - 1].0
    }

    fn rung_for(&self, rate: f64) -> usize {
        self.rungs.partition_point(|(most, _)| *most < rate).min(self.rungs.len() - 1)
    }

    pub fn cheapest_for(&self, rate: f64) -> &Configuration {
        &self.rungs[self.rung_for(rate)].1
    }

    /// It knows each second's arrivals, noise included, and redeploys as often as it likes.
    pub fn clairvoyant(&self, arena: &Arena, course: &Course) -> Score {
        let mut ahead = arena.simulator(&Course { start: arena.replicas(1), ..course.clone() });
        let start = self.cheapest_for(ahead.sample().unwrap().rate()).clone();
        let rule = Box::new(move |_: &_| Some(self.cheapest_for(ahead.sample()?.rate()).clone()));
        arena.ruled(&Course { start, ..course.clone() }, f64::INFINITY, rule).unwrap()
    }

    pub fn fixed_for_peak(&self, arena: &Arena, course: &Course) -> Score {
        let held = |start: &Configuration, patience| {
            arena.held(&Course { start: start.clone(), ..course.clone() }, patience)
        };
        let mut enough = self.rungs[self.rung_for(course.trace.peak())..].iter();
        enough
            .find_map(|(_, it)| held(it, 0.0))
            .or_else(|| held(self.cheapest_for(f64::MAX), f64::INFINITY))
            .unwrap()
    }

    pub fn sized_by_hand(&self, arena: &Arena, course: &Course) -> Score {
        let peak = course.trace.peak();
        let start =
            arena.configuration(f64::from(arena.cores()), |at| 2.0 * (peak * self.seconds[at]).ceil());
        let assumptions =
            Assumptions { block_interval: Some(Duration::from_millis(1)), ..course.assumptions };
        arena.held(&Course { start, assumptions, trace: course.trace }, f64::INFINITY).unwrap()
    }
}

/// Tries every size of queue, and every number of executors for each operator in turn. Says whether any did better.
fn improve(arena: &Arena, best: &mut (f64, Configuration)) -> bool {
    let mut has_improved = false;
    for queue_bytes in (0..6).map(|doublings| Configuration::MIN_QUEUE_BYTES << doublings) {
        has_improved |= challenge(arena, best, Configuration { queue_bytes, ..best.1.clone() });
    }
    for operator in &arena.topology.operators {
        for executors in operator.bounds.min..=operator.bounds.max {
            let mut other = best.1.clone();
            other.parallelism.insert(operator.id.clone(), executors);
            has_improved |= challenge(arena, best, other);
        }
    }
    has_improved
}

fn challenge(arena: &Arena, best: &mut (f64, Configuration), other: Configuration) -> bool {
    let wins = holds(arena, &other, PRECISION * best.0);
    if wins {
        *best = (highest_rate(arena, &other, PRECISION * best.0), other);
    }
    wins
}

fn holds(arena: &Arena, configuration: &Configuration, rate: f64) -> bool {
    arena.held(&steady(&Trace(vec![(TRIAL_SECONDS, rate)]), configuration.clone()), 0.0).is_some()
}

fn steady(trace: &Trace, start: Configuration) -> Course<'_> {
    Course { trace, assumptions: Assumptions { load_noise: 0.0, ..Assumptions::default() }, start }
}

/// At least `low`.
fn highest_rate(arena: &Arena, configuration: &Configuration, mut low: f64) -> f64 {
    let holds = |rate| holds(arena, configuration, rate);
    let mut high = 1.1 * low;
    while holds(high) {
        (low, high) = (high, 2.0 * high);
    }
    while high > PRECISION * low {
        let middle = low.midpoint(high);
        (low, high) = if holds(middle) { (middle, high) } else { (low, middle) };
    }
    low
}
