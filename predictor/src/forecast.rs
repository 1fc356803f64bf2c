//! Foresees a rise in the load from its trend, and from the same time on earlier days.
//!
//! Each method's calls are scored against "it stays as it is", and one that does worse has no say.

use std::collections::VecDeque;

const DAY_SECONDS: f64 = 86_400.0;
const BIN_SECONDS: f64 = 5.0;
const BINS: usize = (DAY_SECONDS / BIN_SECONDS) as usize;
/// A trend is this many rises in a row, so one step is none.
const RISES: usize = 6;
const STRIDES_AHEAD: f64 = 5.0;
/// Smaller rises are left to the headroom.
const LEAST_RISE: f64 = 0.1;
/// In units of the noise: a smaller trend or foreseen rise may be nothing else.
const BEYOND_NOISE: f64 = 8.0;
const SKILL_KEPT: f64 = 0.9;

/// The highest rate that is expected soon.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub rate: f64,
    pub within_seconds: f64,
    /// It was seen at this time on earlier days. Otherwise it follows the trend.
    pub is_daily: bool,
}

#[derive(Default)]
pub struct Forecast {
    /// The latest rates, newest last.
    recent: VecDeque<f64>,
    season: Season,
    /// Of the trend, and of the season.
    records: [Record; 2],
}

#[derive(Default)]
struct Season {
    /// The mean rate at each time of day, counted from the start. It fills during the first day.
    bins: Vec<f32>,
    /// The bin that is being measured, counted over all days, with its sum and its samples.
    open: (usize, f64, f64),
}

/// How one method's calls have turned out.
#[derive(Default)]
struct Record {
    calls: VecDeque<Call>,
    skill: f64,
}

struct Call {
    due: f64,
    from: f64,
    foreseen: f64,
    peak: f64,
}

impl Forecast {
    /// Takes a sample's rate, the level that it is about and the noise around that, and looks `lead_seconds` ahead.
    pub fn observe(&mut self, at: f64, rate: f64, level: f64, noise: f64, lead_seconds: f64) -> Option<Rise> {
        let stride = (lead_seconds / STRIDES_AHEAD).ceil().max(1.0) as usize;
        self.recent.push_back(rate);
        self.recent.drain(..self.recent.len().saturating_sub(RISES * stride + 1));
        self.season.add(at, rate);
        let foreseen = [
            self.slope(stride)
                .filter(|_| rate > (1.0 + BEYOND_NOISE * noise) * self.recent[0])
                .map(|slope| rate + slope * lead_seconds),
            self.season.growth(at, lead_seconds).map(|growth| level * growth),
        ];
        let least = level * (1.0 + LEAST_RISE.max(BEYOND_NOISE * noise));
        let mut highest = None::<Rise>;
        for ((record, foreseen), is_daily) in self.records.iter_mut().zip(foreseen).zip([false, true]) {
            record.settle(at, rate);
            let Some(foreseen) = foreseen.filter(|it| level > 0.0 && *it > least) else { continue };
            record.calls.push_back(Call {
                due: at + lead_seconds + BIN_SECONDS,
                from: level,
                foreseen,
                peak: rate,
            });
            if record.skill >= 0.0 && highest.is_none_or(|it| it.rate < foreseen) {
                highest = Some(Rise { rate: foreseen, within_seconds: lead_seconds, is_daily });
            }
        }
        highest
    }

    /// The median rise a sample.
    fn slope(&self, stride: usize) -> Option<f64> {
        if self.recent.len() <= RISES * stride {
            return None;
        }
        let mut rises: [f64; RISES] =
            std::array::from_fn(|step| self.recent[(step + 1) * stride] - self.recent[step * stride]);
        rises.sort_by(f64::total_cmp);
        (rises[0] > 0.0).then(|| rises[RISES / 2] / stride as f64)
    }
}

impl Season {
    fn add(&mut self, at: f64, rate: f64) {
        let (bin, (open, sum, samples)) = ((at / BIN_SECONDS) as usize, self.open);
        if bin != open && samples > 0.0 {
            let mean = (sum / samples) as f32;
            match self.bins.get_mut(open % BINS) {
                Some(earlier) => *earlier = earlier.midpoint(mean),
                None => self.bins.resize(open % BINS + 1, mean),
            }
            self.open = (bin, 0.0, 0.0);
        }
        self.open = (bin, self.open.1 + rate, self.open.2 + 1.0);
    }

    /// How many times higher it went on earlier days.
    fn growth(&self, at: f64, lead_seconds: f64) -> Option<f64> {
        let [now, last] = [at, at + lead_seconds].map(|at| (at / BIN_SECONDS) as usize);
        let rate = |bin: usize| Some(f64::from(*self.bins.get(bin.checked_sub(BINS)? % BINS)?));
        let (before, highest) = (rate(now)?, (now..=last).filter_map(rate).fold(0.0, f64::max));
        (before > 0.0).then(|| highest / before)
    }
}

impl Record {
    fn settle(&mut self, at: f64, rate: f64) {
        self.calls.iter_mut().for_each(|call| call.peak = call.peak.max(rate));
        while let Some(Call { from, foreseen, peak, .. }) = self.calls.pop_front_if(|call| call.due <= at) {
            // Only a rise that did not come does harm, so a higher peak is as good as the one foreseen.
            let came = (peak.clamp(from, foreseen) / from).ln() / (foreseen / from).ln();
            self.skill = SKILL_KEPT * self.skill + came - 0.5;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which a rise is foreseen, with its rate.
    fn calls(seconds: u32, load: impl Fn(u32) -> f64) -> Vec<(u32, f64)> {
        let mut forecast = Forecast::default();
        let call = |at: u32| Some((at, forecast.observe(f64::from(at), load(at), load(at), 0.0, 5.0)?.rate));
        (0..seconds).filter_map(call).collect()
    }

    #[test]
    fn a_ramp_is_extended_and_a_step_is_not() {
        assert_eq!(calls(8, |at| 100.0 + 10.0 * f64::from(at)), [(6, 210.0), (7, 220.0)]);
        assert_eq!(calls(100, |at| if at < 50 { 100.0 } else { 400.0 }), []);
    }

    #[test]
    fn a_trend_that_keeps_breaking_off_is_ignored_until_it_is_right_again() {
        let saw = |at: u32| 100.0 + 10.0 * f64::from(if at < 70 { at % 7 } else { at - 70 });
        let times = Vec::from_iter(calls(100, saw).into_iter().map(|(at, _)| at));
        assert_eq!(times[..2], [6, 13]);
        assert!((87..100).contains(&times[2]), "{times:?}");
    }

    #[test]
    fn a_daily_rise_is_foreseen_from_the_second_day() {
        let load = |at: u32| if (40_000..41_000).contains(&(at % 86_400)) { 300.0 } else { 100.0 };
        assert_eq!(calls(2 * 86_400, load), Vec::from_iter((126_395..126_400).map(|at| (at, 300.0))));
    }

    #[test]
    fn one_day_s_accidents_mislead_it_only_once() {
        let load = |at: u32| if at < 86_400 && at % 1000 >= 900 { 300.0 } else { 100.0 };
        assert_eq!(calls(2 * 86_400, load).len(), 5);
    }
}
