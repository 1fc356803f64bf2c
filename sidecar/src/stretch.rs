//! Gathers a running topology's samples into trials.

use orientstream_predictor::Trial;
use orientstream_spec::{Description, Sample};

const SAMPLES_IN_TRIAL: usize = 10;
/// After a change, this many samples still show what went before.
const SETTLING: usize = 2;
const STEADY_WITHIN: f64 = 1.25;

/// Consecutive samples of paced input, in one configuration and at about one rate.
#[derive(Default)]
pub(crate) struct Stretch(Vec<Sample>);

impl Stretch {
    pub fn add(&mut self, topology: &Description, sample: &Sample) -> Option<Trial> {
        let continues = |first: &Sample| {
            first.configuration == sample.configuration
                && (1.0 / STEADY_WITHIN..=STEADY_WITHIN).contains(&(sample.rate() / first.rate()))
        };
        let is_usable = !sample.redeployed && sample.sources.iter().all(|source| !source.bulk);
        if !is_usable || !self.0.first().is_some_and(continues) {
            self.0.clear();
        }
        self.0.extend(is_usable.then(|| sample.clone()));
        if self.0.len() < SETTLING + SAMPLES_IN_TRIAL {
            return None;
        }
        let trial = Trial::of(topology, &self.0[SETTLING..]);
        self.0.drain(..SAMPLES_IN_TRIAL);
        trial
    }
}
