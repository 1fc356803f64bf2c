//! What the controllers estimate. A figure that is no finite number leaves an estimate as it was.

/// The weight of the newest figure. The paper does not give its α.
const FORGETTING: f64 = 0.5;
/// As shares of the time expected: how far one measurement errs, and how far costs drift between two.
const MEASUREMENT_ERROR: f64 = 0.04;
const DRIFT: f64 = 0.02;
/// The margin is this many standard deviations of the error, and a surprise this large means that costs have changed.
const DEVIATIONS: f64 = 3.0;
/// As shares of the target: the error assumed at first, the most that one error counts for, and the least margin.
const FIRST_ERROR: f64 = 0.04;
const LARGEST_ERROR: f64 = 0.12;
const LEAST_MARGIN: f64 = 0.02;
/// The weight of the newest error in the noise.
const NOISE_FORGETTING: f64 = 0.15;
/// Anything outside these is no measurement of time or of records.
const SANE: std::ops::RangeInclusive<f64> = 1e-9..=1e12;

/// An exponentially weighted moving average, built on its own previous value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Average(pub Option<f64>);

impl Average {
    pub fn observe(&mut self, value: f64) {
        if value.is_finite() && value >= 0.0 {
            self.0 = Some(self.0.map_or(value, |old| FORGETTING * value + (1.0 - FORGETTING) * old));
        }
    }
}

/// A block of `n` records takes `per_block + n · per_record`, give or take a margin.
///
/// It is a Kalman filter. Least squares would lose the two costs apart on a steady load, when all blocks have
/// one size, whereas this keeps what earlier sizes showed.
#[derive(Clone, Copy, Debug)]
pub struct BlockCost {
    pub per_block: f64,
    pub per_record: f64,
    /// The variances of the two, and their covariance.
    doubt: [f64; 3],
    target: f64,
    noise: f64,
    /// The very first block also pays for connections and cold caches, which must not pass for its fixed cost.
    is_provisional: bool,
}

impl BlockCost {
    /// Takes in that a block of `records` took `seconds`. Margins are judged against `target` seconds.
    pub fn observe(cost: &mut Option<Self>, records: f64, seconds: f64, target: f64) {
        if SANE.contains(&records) && SANE.contains(&seconds) {
            match cost {
                Some(cost) if !cost.is_provisional => cost.update(records, seconds),
                _ => {
                    *cost =
                        Some(Self { is_provisional: cost.is_none(), ..Self::first(records, seconds, target) })
                }
            }
        }
    }

    /// It could be all of either cost, but is taken to be the records', which is the safe guess for a larger block.
    fn first(records: f64, seconds: f64, target: f64) -> Self {
        let (split, error) = ((seconds / 2.0).powi(2), (MEASUREMENT_ERROR * seconds).powi(2));
        let doubt = [split, (split + error) / records.powi(2), -split / records];
        Self {
            per_block: 0.0,
            per_record: seconds / records,
            doubt,
            target,
            noise: (FIRST_ERROR * target).powi(2),
            is_provisional: false,
        }
    }

    fn update(&mut self, records: f64, seconds: f64) {
        let (expected, [mut block, mut record, both]) = (self.seconds(records), self.doubt);
        let (error, measurement) = (seconds - expected, (MEASUREMENT_ERROR * expected).powi(2));
        block += (DRIFT * self.per_block).powi(2) + (DRIFT * DRIFT * expected).powi(2);
        record += (DRIFT * self.per_record).powi(2);
        let spread =
            |record: f64| (block + 2.0 * both * records + record * records.powi(2)).max(0.0) + measurement;
        if error.powi(2) > DEVIATIONS.powi(2) * spread(record) {
            record += (error / records).powi(2);
        }
        let (spread, of_block, of_record) = (spread(record), block + both * records, both + record * records);
        self.doubt = [
            (block - of_block.powi(2) / spread).max(0.0),
            (record - of_record.powi(2) / spread).max(0.0),
            both - of_block * of_record / spread,
        ];
        // Neither cost may be negative, and together they still explain the new estimate at this size.
        let estimate = expected + error * (1.0 - measurement / spread);
        self.per_block = (self.per_block + error * of_block / spread).min(0.99 * estimate).max(0.0);
        self.per_record = (estimate - self.per_block) / records;
        // A block that took the whole target would err by that much more.
        let counted =
            (error.abs() * (self.target / expected).clamp(1.0, 2.0)).min(LARGEST_ERROR * self.target);
        self.noise += NOISE_FORGETTING * (counted.powi(2) - self.noise);
        if !(self.per_record.is_normal() && self.doubt.iter().all(|doubt| doubt.is_finite())) {
            *self = Self { noise: self.noise, ..Self::first(records, seconds, self.target) };
        }
    }

    pub fn seconds(&self, records: f64) -> f64 {
        self.per_block + self.per_record * records
    }

    /// The seconds to leave for noise.
    pub fn margin(&self) -> f64 {
        (DEVIATIONS * self.noise.sqrt()).max(LEAST_MARGIN * self.target)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Block sizes whose costs can be told apart, and then enough of one size for the margin to settle.
    pub fn sizes() -> impl Iterator<Item = f64> {
        [10.0, 400.0].into_iter().cycle().take(200).chain([100.0; 60])
    }

    fn learned(seconds: impl Fn(usize, f64) -> f64) -> BlockCost {
        let mut cost = None;
        sizes()
            .enumerate()
            .for_each(|(at, records)| BlockCost::observe(&mut cost, records, seconds(at, records), 1.0));
        cost.unwrap()
    }

    #[test]
    fn an_average_builds_on_its_previous_estimate() {
        let mut average = Average::default();
        [100.0, 300.0, f64::NAN, 600.0].into_iter().for_each(|rate| average.observe(rate));
        assert_eq!(average.0, Some(400.0));
    }

    #[test]
    fn the_two_costs_are_told_apart_and_stay_so_on_a_steady_load() {
        let cost = learned(|_, records| 0.1 + 0.002 * records);
        assert!((cost.per_block - 0.1).abs() < 1e-4 && (cost.per_record - 0.002).abs() < 1e-6, "{cost:?}");
        assert_eq!(cost.margin(), 0.02);
    }

    #[test]
    fn the_margin_is_three_deviations_of_the_noise() {
        let cost = learned(|at, records| 0.3 + 0.004 * records + if at / 2 % 2 == 0 { 0.02 } else { -0.02 });
        // Blocks of 0.7 s err by 0.02 s, and by a little more against an estimate that follows them.
        assert!((0.06 / 0.7..0.08 / 0.7).contains(&cost.margin()), "{}", cost.margin());
    }

    #[test]
    fn a_jump_in_cost_is_followed_at_once() {
        let mut cost = Some(learned(|_, records| 0.002 * records));
        BlockCost::observe(&mut cost, 100.0, 0.8, 1.0);
        assert!((cost.unwrap().seconds(100.0) - 0.8).abs() < 0.01);
    }
}
