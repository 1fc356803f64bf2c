//! What an outside service can take. Past its knee, more requests at once only make each one slower.
//!
//! A service that has become slower for all looks the same until the executors change, so a knee is a guess that
//! backing off then tests.

/// Executors that are busier than this are all in use.
const FULL: f64 = 0.8;
/// Samples for which a rate must hold.
const WITNESSES: u32 = 2;
/// Requests that began while it was crowded are still slow, so backing off takes longer to show.
const WITNESSES_AFTER_BACKING_OFF: u32 = 5;
const AVERAGED: u32 = 8;
const SLOWED: f64 = 1.5;
/// A few more than the knee's executors, so that they find out when it moves.
const PROBING: f64 = 1.1;
/// The usual time follows a slower service by this much a sample.
const CREEP: f64 = 1.002;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Knee {
    /// Requests a second.
    pub rate: f64,
    pub executors: u32,
}

/// Samples in a row with the same executors, all in use.
#[derive(Clone, Copy, Debug)]
struct Spell {
    executors: u32,
    rate: f64,
    /// A request's time in its last two samples, so that one slow sample shows nothing.
    seconds: [f64; 2],
    samples: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Service {
    /// The time of a request when the service is not crowded.
    pub usual_seconds: Option<f64>,
    pub latest_seconds: f64,
    pub knee: Option<Knee>,
    /// The executors with which the usual time was seen.
    usual_with: u32,
    spell: Option<Spell>,
    narrower: Option<Spell>,
}

impl Service {
    /// `rate` is requests a second, each of `seconds`. `is_widest` says that no executor can be added.
    pub fn learn(&mut self, executors: u32, is_widest: bool, rate: f64, seconds: f64) {
        self.latest_seconds = seconds;
        let usual = self.usual_seconds.get_or_insert(seconds);
        if seconds <= *usual {
            (*usual, self.usual_with) = (usual.midpoint(seconds), executors);
        } else if self.knee.is_none() {
            *usual = (CREEP * *usual).min(seconds);
        }
        let usual = *usual;
        if let Some(knee) = self.knee.as_mut().filter(|knee| rate > 1.07 * knee.rate) {
            *knee = Knee::at(knee.rate.midpoint(rate), usual);
        }
        if rate * seconds < FULL * f64::from(executors) {
            return (self.spell, self.narrower) = (None, None);
        }
        let spell = match self.spell {
            Some(it) if it.executors == executors => Spell {
                rate: it.rate + (rate - it.rate) / f64::from((it.samples + 1).min(AVERAGED)),
                seconds: [seconds, it.seconds[0]],
                samples: it.samples + 1,
                ..it
            },
            earlier => {
                self.narrower = earlier.filter(|it| 5 * it.executors <= 4 * executors);
                Spell { executors, rate, seconds: [seconds; 2], samples: 1 }
            }
        };
        self.spell = Some(spell);
        if spell.samples >= WITNESSES {
            self.judge(spell, is_widest, usual);
        }
    }

    fn judge(&mut self, Spell { executors, rate, seconds, samples }: Spell, is_widest: bool, usual: f64) {
        match self.knee {
            Some(knee) if executors <= knee.executors => {
                let is_slow = samples >= WITNESSES_AFTER_BACKING_OFF && self.latest_seconds > SLOWED * usual;
                if is_slow && rate < FULL * knee.rate.min(f64::from(executors) / usual) {
                    // Backing off did not bring the usual time back, so crowding was not the cause.
                    let seconds = self.latest_seconds;
                    *self = Self { usual_seconds: Some(seconds), usual_with: executors, ..Self::default() };
                    self.latest_seconds = seconds;
                }
            }
            None if seconds.iter().all(|it| *it > SLOWED * usual) => {
                let gained_nothing = self.narrower.take().filter(|it| rate < PROBING * it.rate);
                if gained_nothing.is_some() || (is_widest && self.usual_with < executors) {
                    self.knee = Some(Knee::at(gained_nothing.map_or(rate, |it| it.rate.max(rate)), usual));
                }
            }
            _ => {}
        }
    }
}

impl Knee {
    fn at(rate: f64, usual_seconds: f64) -> Self {
        Self { rate, executors: (PROBING * rate * usual_seconds).ceil() as u32 }
    }
}
