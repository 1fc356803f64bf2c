//! What recent samples needed, so that the topology shrinks only to what all of them would accept, and what
//! earlier redeploys have taught: patience, caution, and the price of changing workers.

use std::collections::VecDeque;

use orientstream_predictor::{Predictor, Wanted};
use orientstream_spec::{Description, Redeploy};

/// In samples.
const LEAST_PATIENCE: usize = 5;
const PROVEN_PATIENCE: usize = 60;
const MOST_PATIENCE: usize = 640;
/// A fruitless search for less is repeated after this many samples, or sooner if the need has fallen by 2%.
const SAMPLES_BETWEEN_SEARCHES: usize = 30;
/// Growing again soon, at less than this multiple of the rate that it shrank for, shows the shrinking was wrong.
const SAME_LOAD: f64 = 1.5;
const PLUNGE: f64 = 1.5;
const DEEPER: f64 = 1.1;
const SWING_IN_NOISE: f64 = 3.0;
const LEAST_PAID_SAVING: f64 = 0.02;
const RISING: f64 = 1.03;
const CAUTION_STEP: f64 = 0.05;
const MOST_CAUTION: f64 = 0.4;
/// It halves in about an hour.
const CAUTION_KEPT: f64 = 0.9998;
/// How far ahead the forecast looks, besides the time that a new worker takes.
const LEAD_SECONDS: f64 = 5.0;
/// A change of workers is expected to last this long, and its cost is spread over that.
const WORKERS_LAST_SECONDS: f64 = 600.0;

/// The most that a stretch of samples asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peak {
    pub rate: f64,
    pub wanted: Wanted,
}

pub(crate) struct History {
    /// Of consecutive samples with no backlog, newest last.
    needs: VecDeque<Peak>,
    patience: usize,
    /// The rate that it last shrank for, and how many samples ago.
    shrank: Option<(f64, usize)>,
    /// By what factor the load came back when shrinking last proved wrong. A deeper fall calls for no patience.
    swing: f64,
    /// The capacity for which nothing smaller was found, and how many samples ago.
    fruitless: Option<(f64, usize)>,
    /// Headroom to add because a configuration did worse than the model said.
    pub caution: f64,
    /// A load that needed larger queues once will again, so they are not given back to save money.
    pub have_queues_grown: bool,
    /// For a change of workers: until it is in force, and with no output.
    moving_seconds: f64,
    pause_seconds: f64,
}

impl History {
    pub fn new() -> Self {
        Self {
            needs: VecDeque::new(),
            patience: LEAST_PATIENCE,
            shrank: None,
            swing: 1.0,
            fruitless: None,
            caution: 0.0,
            have_queues_grown: false,
            moving_seconds: 30.0,
            pause_seconds: 2.0,
        }
    }

    pub fn observe(&mut self, predictor: &Predictor, wanted: Wanted) {
        self.caution *= CAUTION_KEPT;
        self.fruitless =
            self.fruitless.map(|(it, age)| (it, age + 1)).filter(|it| it.1 < SAMPLES_BETWEEN_SEARCHES);
        self.shrank = self.shrank.map(|(rate, age)| (rate, age + 1));
        if self.shrank.take_if(|(_, age)| *age > 60 + 4 * self.patience).is_some() {
            self.patience = (self.patience / 2).max(LEAST_PATIENCE);
        }
        let pressure = predictor.pressure();
        if pressure.excess_backlog > 0.0 || pressure.bulk {
            return self.needs.clear();
        }
        self.needs.push_back(Peak { rate: pressure.level(), wanted });
        self.needs.drain(..self.needs.len().saturating_sub(MOST_PATIENCE));
    }

    /// What a change of threads or executors must cover, once there are enough samples and they are worth a search.
    pub fn recent_peak(&self, predictor: &Predictor) -> Option<Peak> {
        // Over an hour of steady load, some few samples are low by chance.
        let patience =
            if predictor.pressure().is_proven() { self.patience.max(PROVEN_PATIENCE) } else { self.patience };
        let (latest, earlier) = (self.peak(LEAST_PATIENCE)?, self.peak(patience.min(self.needs.len()))?);
        let by_chance = 1.0 + SWING_IN_NOISE * predictor.pressure().noise();
        let fell_far = latest.rate * self.swing.max(by_chance) * DEEPER < earlier.rate;
        let patience = if fell_far { LEAST_PATIENCE } else { patience };
        let peak = self.peak(patience.max(predictor.cycle() as usize + 1))?;
        // What differs from that only by chance will come again.
        let alike = self.needs.iter().rev().take_while(|it| it.rate <= by_chance * peak.rate);
        let rate = alike.map(|it| it.rate).fold(peak.rate, f64::max);
        let more = if peak.rate > 0.0 { rate / peak.rate } else { 1.0 };
        let peak = Peak {
            rate,
            wanted: Wanted { tight: more * peak.wanted.tight, roomy: more * peak.wanted.roomy },
        };
        let is_news = self.fruitless.is_none_or(|(capacity, _)| peak.wanted.tight < 0.98 * capacity);
        (predictor.pressure().calm as usize >= LEAST_PATIENCE && is_news).then_some(peak)
    }

    /// What paid threads must cover once the load has fallen far below their `capacity`. Giving them back is not
    /// worth any patience, unless the load has come back from such a fall before.
    pub fn peak_after_plunge(&self, predictor: &Predictor, capacity: f64) -> Option<Peak> {
        let samples = predictor.cycle() as usize + 1;
        let peak = self.peak(samples).filter(|_| predictor.pressure().calm as usize >= samples)?;
        let is_news = self.fruitless.is_none_or(|(tried, _)| peak.wanted.tight < 0.98 * tried);
        (is_news && PLUNGE * self.swing * peak.wanted.tight < capacity).then_some(peak)
    }

    /// The same for giving up workers, which waits long enough for its pause to be a hundredth of the time,
    /// and for the load to stop rising.
    pub fn lasting_peak(&self) -> Option<Peak> {
        let samples = self.patience.max((100.0 * (1.0 + self.pause_seconds)) as usize).min(MOST_PATIENCE);
        let (peak, first) = (self.peak(samples)?, self.needs.len() - samples);
        let earlier = self.needs.range(first..first + samples / 2).map(|it| it.rate).fold(0.0, f64::max);
        (peak.rate <= RISING * earlier).then_some(peak)
    }

    fn peak(&self, samples: usize) -> Option<Peak> {
        let highest = |one: Peak, other: Peak| Peak {
            rate: one.rate.max(other.rate),
            wanted: Wanted {
                tight: one.wanted.tight.max(other.wanted.tight),
                roomy: one.wanted.roomy.max(other.wanted.roomy),
            },
        };
        self.needs.range(self.needs.len().checked_sub(samples.min(MOST_PATIENCE))?..).copied().reduce(highest)
    }

    /// The share of its paid threads that is worth giving up. It is larger where the load has come back before.
    pub fn least_paid_saving(&self) -> f64 {
        LEAST_PAID_SAVING * (1.0 + (self.patience / LEAST_PATIENCE).ilog(4) as f64)
    }

    pub fn found_nothing_smaller(&mut self, peak: Peak) {
        self.fruitless = Some((peak.wanted.tight, 0));
    }

    pub fn lead_seconds(&self, topology: &Description) -> f64 {
        LEAD_SECONDS + if topology.limits.workers > 1 { self.moving_seconds } else { 0.0 }
    }

    /// What a change of workers costs, as a share of the configuration's cost.
    pub fn moving_cost(&self) -> f64 {
        ((self.moving_seconds + self.pause_seconds) / WORKERS_LAST_SECONDS).clamp(0.02, 0.25)
    }

    pub fn be_more_cautious(&mut self) {
        self.caution = (self.caution + CAUTION_STEP).min(MOST_CAUTION);
    }

    pub fn redeployed(&mut self, redeploy: &Redeploy, grew: bool, rate: f64) {
        if let Some((earlier, _)) = self.shrank.filter(|(earlier, _)| grew && rate < SAME_LOAD * earlier) {
            (self.patience, self.swing) = ((4 * self.patience).min(MOST_PATIENCE), (rate / earlier).max(1.0));
        } else if !grew {
            // What it has now fits the samples since the load fell, so those before say nothing more.
            let since = self.needs.iter().rev().take_while(|it| it.rate <= rate).count();
            self.needs.drain(..self.needs.len() - since);
        }
        self.have_queues_grown |= redeploy.to.queue_bytes > redeploy.from.queue_bytes;
        if redeploy.from.workers != redeploy.to.workers {
            self.moving_seconds = self.moving_seconds.midpoint(redeploy.in_force_ms / 1e3);
            self.pause_seconds = self.pause_seconds.midpoint(redeploy.pause_ms / 1e3);
        }
        (self.shrank, self.fruitless) = ((!grew).then_some((rate, 0)), None);
    }
}
