//! What recent samples needed, so that the topology shrinks only to what all of them would accept.

use std::collections::VecDeque;

use orientstream_predictor::{Predictor, cover};
use orientstream_spec::Configuration;

use crate::targets::Targets;

/// In samples.
const LEAST_PATIENCE: usize = 5;
const MOST_PATIENCE: usize = 640;
/// Growing again at less than this multiple of the rate that it shrank for shows the shrinking was wrong.
const SAME_LOAD: f64 = 1.5;

pub(crate) struct History {
    /// The rate and the configuration it needed, for consecutive samples with no backlog, newest last.
    needs: VecDeque<(f64, Configuration)>,
    patience: usize,
    shrank_at_rate: Option<f64>,
    /// The rate at which shrinking last proved wrong. Far below it, there is no call for more patience.
    regretted_rate: f64,
    samples_since_redeploy: usize,
}

impl History {
    pub fn new() -> Self {
        Self {
            needs: VecDeque::new(),
            patience: LEAST_PATIENCE,
            shrank_at_rate: None,
            regretted_rate: 0.0,
            samples_since_redeploy: 0,
        }
    }

    pub fn observe(&mut self, predictor: &Predictor, current: &Configuration) {
        self.samples_since_redeploy += 1;
        if self.samples_since_redeploy.is_multiple_of(2 * MOST_PATIENCE) {
            self.patience = (self.patience / 2).max(LEAST_PATIENCE);
            self.shrank_at_rate = None;
        }
        let pressure = predictor.pressure();
        if pressure.calm == 0 {
            return self.needs.clear();
        }
        let capacity = Targets::comfortable(predictor.topology(), pressure).all();
        self.needs.push_back((pressure.rate, predictor.smallest_for(capacity, current, pressure.load())));
        self.needs.drain(..self.needs.len().saturating_sub(self.patience));
    }

    /// The highest rate of the recent samples, and what covers them all, once there are enough of them.
    pub fn recent_peak(&self) -> Option<(f64, Configuration)> {
        let fell_far =
            self.needs.iter().rev().take(LEAST_PATIENCE).all(|(rate, _)| *rate < self.regretted_rate / 2.0);
        let patience = if fell_far { LEAST_PATIENCE } else { self.patience };
        let mut needs = self.needs.iter().rev().take(patience);
        let newest = needs.next().filter(|_| self.needs.len() >= patience)?.clone();
        Some(needs.fold(newest, |(peak, all), (rate, need)| (peak.max(*rate), cover(&all, need))))
    }

    pub fn redeployed(&mut self, grew: bool, rate: f64) {
        if grew && self.shrank_at_rate.is_some_and(|earlier| rate < SAME_LOAD * earlier) {
            self.patience = (4 * self.patience).min(MOST_PATIENCE);
            self.regretted_rate = rate;
        }
        self.shrank_at_rate = (!grew).then_some(rate);
        self.samples_since_redeploy = 0;
        self.needs.clear();
    }
}
