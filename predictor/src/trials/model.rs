//! One topology's CPU, memory and latency, and whether it meets its thresholds, in any scenario.

use orientstream_spec::Configuration;
use orientstream_spec::units::show_rate;
use serde::{Deserialize, Serialize};

use super::mechanics::Mechanics;
use super::{Figure, Scenario, Threshold, Trial};
use crate::{Example, Interval, Method, Model, Options, ThresholdClassifier, Verdict, Vote};

/// CPU is learned at this many rates, and follows the structural model between and beyond them.
const KNOTS: u32 = 10;
/// For each figure, in its own unit.
const NEGLIGIBLE: [f64; 3] = [0.005, 1e5, 1.0];
const SHORTLIST: usize = 6;
/// A configuration is proposed only if the load would fill no more of it than this.
const FULLEST: f64 = 0.85;
/// Costs closer than this share are tied, and the tie goes to fewer threads and executors.
const TIED: f64 = 0.05;

/// With [`Method::Blend`] the structural model is the prior. [`Method::Paper`] sees the features alone.
#[derive(Debug, Serialize, Deserialize)]
pub struct TopologyModel {
    method: Method,
    mechanics: Mechanics,
    lowest_rate: f64,
    /// The latest trial's, whose machine and origin a question shares.
    latest: Scenario,
    /// The fewest and the most threads and executors that were measured.
    narrowest: Configuration,
    widest: Configuration,
    figures: Vec<Model>,
    thresholds: Vec<ThresholdClassifier>,
}

/// The cheapest configuration for a rate, or the widest if none is enough.
#[derive(Clone, Debug, Serialize)]
pub struct Need {
    pub rate: f64,
    pub is_enough: bool,
    pub configuration: Configuration,
    pub capacity: f64,
    pub cores: Interval,
    pub memory_bytes: Interval,
    pub latency_p99_ms: Interval,
    /// The ranges that were measured, of each input that the question is outside of.
    pub beyond: Vec<String>,
}

impl TopologyModel {
    /// Also gives each figure's outliers, by their index. `None` if there are no trials.
    pub fn fit(options: Options, trials: &[Trial]) -> Option<(Self, [Vec<usize>; 3])> {
        let latest = trials.last()?.scenario.clone();
        let (mut narrowest, mut widest) = (latest.configuration.clone(), latest.configuration.clone());
        for Trial { scenario: Scenario { configuration, .. }, .. } in trials {
            widest = crate::cover(&widest, configuration);
            narrowest.threads = narrowest.threads.min(configuration.threads);
            for (id, fewest) in &mut narrowest.parallelism {
                *fewest = configuration.parallelism.get(id).map_or(*fewest, |it| *it.min(fewest));
            }
        }
        let mut queues = Vec::from_iter(trials.iter().map(|it| it.scenario.configuration.queue_bytes));
        queues.sort_unstable();
        (narrowest.queue_bytes, widest.queue_bytes) = (queues[queues.len() / 2], queues[queues.len() / 2]);
        let mut model = Self {
            method: options.method,
            mechanics: Mechanics::fit(trials),
            lowest_rate: trials.iter().map(|trial| trial.scenario.rate).fold(f64::MAX, f64::min),
            latest,
            narrowest,
            widest,
            figures: Vec::new(),
            thresholds: Vec::new(),
        };
        let outliers = Figure::ALL.map(|figure| {
            let examples = Vec::from_iter(trials.iter().map(|trial| model.example(figure, trial)));
            let options = Options { negligible: NEGLIGIBLE[figure as usize], ..options };
            let (fitted, verdicts) = Model::fit(options, &examples);
            model.figures.push(fitted);
            (0..trials.len()).filter(|row| verdicts[*row] == Verdict::Outlier).collect()
        });
        let features = Vec::from_iter(trials.iter().map(|trial| model.features(&trial.scenario)));
        for threshold in Threshold::ALL {
            let examples = features.iter().zip(trials).map(|(it, trial)| (&it[..], threshold.is_met(trial)));
            model.thresholds.push(ThresholdClassifier::fit(options, examples));
        }
        Some((model, outliers))
    }

    /// The structural model's costs stay as they were fitted, and the learners follow the difference.
    pub fn learn(&mut self, trial: &Trial) {
        for figure in Figure::ALL {
            let example = self.example(figure, trial);
            self.figures[figure as usize].learn(&example);
        }
        let (features, group) = (self.features(&trial.scenario), Some(trial.scenario.group()));
        for threshold in Threshold::ALL {
            self.thresholds[threshold as usize].learn(&features, threshold.is_met(trial), group);
        }
    }

    /// The parameters that it takes as inputs, and the operators whose parallelism it does.
    pub fn varied(&self) -> (Vec<String>, &[String]) {
        (self.mechanics.inputs.param_names().cloned().collect(), &self.mechanics.inputs.operators)
    }

    /// Says what it would understand, if it does not understand `value`.
    pub fn check_param(&self, name: &str, value: &str) -> Result<(), String> {
        self.mechanics.inputs.check_param(name, value)
    }

    /// A scenario like those it learned, for a question to start from.
    pub fn usual_scenario(&self) -> Scenario {
        Scenario { configuration: self.narrowest.clone(), params: Default::default(), ..self.latest.clone() }
    }

    pub fn structural(&self, figure: Figure, scenario: &Scenario) -> f64 {
        self.mechanics.predict(figure, scenario)
    }

    pub fn votes(&self, figure: Figure, scenario: &Scenario) -> Vec<Vote> {
        self.figures[figure as usize].votes(&self.features(scenario), self.prior(figure, scenario))
    }

    pub fn meets(&self, threshold: Threshold, scenario: &Scenario) -> bool {
        let is_beyond_trials = self.method == Method::Blend && scenario.rate > self.mechanics.top_rate;
        // Trees say past the data what they say at its edge.
        !(is_beyond_trials && self.mechanics.utilisation(scenario) > 1.0)
            && self.thresholds[threshold as usize].chance(&self.features(scenario)).is_some_and(|it| it > 0.5)
    }

    pub fn predict(&self, figure: Figure, scenario: &Scenario) -> Option<Interval> {
        let learned = self.learned(figure, scenario)?;
        if figure != Figure::Cores || self.method == Method::Paper {
            return Some(learned);
        }
        let expected = self.rising_cores(scenario)?;
        let moved = |bound: f64| (bound - learned.expected + expected).max(0.0);
        // Where the two disagree, either may be right.
        Some(Interval {
            low: moved(learned.low).min(learned.low),
            expected,
            high: moved(learned.high).max(learned.high),
        })
    }

    /// The nearest rising curve through fixed rates, so that more load never needs less CPU. It goes by the
    /// structural model's figure, which stops rising at the configuration's capacity.
    fn rising_cores(&self, scenario: &Scenario) -> Option<f64> {
        let (span, mut knot) = (self.mechanics.top_rate - self.lowest_rate, scenario.clone());
        // Each has the structural figure, the sum of the learned ones, and their count.
        let mut knots: Vec<(f64, f64, f64)> = Vec::new();
        for step in 0..KNOTS {
            knot.rate = self.lowest_rate + span * f64::from(step) / f64::from(KNOTS - 1);
            let (prior, cores) =
                (self.structural(Figure::Cores, &knot), self.learned(Figure::Cores, &knot)?.expected);
            match knots.last_mut().filter(|last| prior <= last.0) {
                Some(last) => *last = (last.0, last.1 + cores, last.2 + 1.0),
                None => knots.push((prior, cores, 1.0)),
            }
        }
        // Isotonic regression, by its max-min formula.
        let mean = |run: &[(f64, f64, f64)]| {
            run.iter().map(|it| it.1).sum::<f64>() / run.iter().map(|it| it.2).sum::<f64>()
        };
        let least_from = |from: usize, at: usize| {
            (at..knots.len()).map(|to| mean(&knots[from..=to])).fold(f64::MAX, f64::min)
        };
        let level = |at: usize| (0..=at).map(|from| least_from(from, at)).fold(0.0, f64::max);
        let (prior, negligible) =
            (self.structural(Figure::Cores, scenario), NEGLIGIBLE[Figure::Cores as usize]);
        let above = knots.partition_point(|knot| knot.0 < prior);
        if above == 0 || above == knots.len() {
            let end = above.saturating_sub(1);
            return Some(level(end) * (prior + negligible) / (knots[end].0 + negligible));
        }
        let along = (prior - knots[above - 1].0) / (knots[above].0 - knots[above - 1].0);
        Some(level(above - 1) + along * (level(above) - level(above - 1)))
    }

    /// The structural model shortlists configurations within those measured, and the learners judge them.
    pub fn need(&self, question: &Scenario) -> Option<Need> {
        let with = |configuration: &Configuration| Scenario {
            configuration: configuration.clone(),
            ..question.clone()
        };
        let margins = (0..SHORTLIST).map(|step| 1.25_f64.powi(step as i32) / FULLEST);
        let mut shortlist = Vec::from_iter(margins.map(|it| self.smallest_for(it * question.rate, question)));
        shortlist.dedup();
        let passes = |scenario: &Scenario| {
            self.mechanics.utilisation(scenario) <= FULLEST
                && self
                    .predict(Figure::Memory, scenario)
                    .is_some_and(|it| it.expected <= scenario.machine.memory_bytes as f64)
                && Threshold::ALL.iter().all(|threshold| self.meets(*threshold, scenario))
        };
        let passed = shortlist.iter().map(with).filter(passes).filter_map(|it| self.describe(&it, true));
        let cost = |need: &Need| {
            need.cores.expected / f64::from(question.machine.cores.max(1))
                + need.memory_bytes.expected / question.machine.memory_bytes.max(1) as f64
        };
        let best =
            passed.reduce(|best, next| if cost(&next) < (1.0 - TIED) * cost(&best) { next } else { best });
        best.or_else(|| self.describe(&with(&self.widest), passes(&with(&self.widest))))
    }

    fn smallest_for(&self, capacity: f64, question: &Scenario) -> Configuration {
        let mut scenario = Scenario { configuration: self.widest.clone(), ..question.clone() };
        let wanted = capacity.min(self.mechanics.capacity(&scenario));
        let mut narrow = |fewest: u32, most: u32, set: &dyn Fn(&mut Configuration, u32)| {
            let (mut low, mut high) = (fewest, most);
            while low < high {
                let middle = low.midpoint(high);
                set(&mut scenario.configuration, middle);
                (low, high) = if self.mechanics.capacity(&scenario) >= wanted {
                    (low, middle)
                } else {
                    (middle + 1, high)
                };
            }
            set(&mut scenario.configuration, high);
        };
        for (id, most) in &self.widest.parallelism {
            narrow(self.narrowest.parallelism[id], *most, &|it, count| {
                _ = it.parallelism.insert(id.clone(), count)
            });
        }
        narrow(self.narrowest.threads, self.widest.threads, &|it, count| it.threads = count);
        scenario.configuration
    }

    fn describe(&self, scenario: &Scenario, is_enough: bool) -> Option<Need> {
        let top_rate = self.mechanics.top_rate;
        let rate = (scenario.rate > top_rate).then(|| format!("rates up to {}", show_rate(top_rate)));
        Some(Need {
            beyond: rate.into_iter().chain(self.mechanics.inputs.exceeded(scenario)).collect(),
            rate: scenario.rate,
            is_enough,
            configuration: scenario.configuration.clone(),
            capacity: self.mechanics.capacity(scenario),
            cores: self.predict(Figure::Cores, scenario)?,
            memory_bytes: self.predict(Figure::Memory, scenario)?,
            latency_p99_ms: self.predict(Figure::Latency, scenario)?,
        })
    }

    fn learned(&self, figure: Figure, scenario: &Scenario) -> Option<Interval> {
        self.figures[figure as usize].predict(&self.features(scenario), self.prior(figure, scenario))
    }

    fn prior(&self, figure: Figure, scenario: &Scenario) -> Option<f64> {
        (self.method == Method::Blend).then(|| self.structural(figure, scenario))
    }

    fn features(&self, scenario: &Scenario) -> Vec<f64> {
        let mut features = self.mechanics.inputs.features(scenario);
        features.extend((self.method == Method::Blend).then(|| self.mechanics.utilisation(scenario)));
        features
    }

    fn example(&self, figure: Figure, trial: &Trial) -> Example {
        let scenario = &trial.scenario;
        let (features, prior) = (self.features(scenario), self.prior(figure, scenario));
        Example { features, prior, target: figure.of(trial), group: Some(scenario.group()) }
    }
}
