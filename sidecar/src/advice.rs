//! The one recommendation that waits for an answer, and when it stops being good advice.

use orientstream_spec::Configuration;
use orientstream_spec::units::show_rate;

use crate::Decision;

/// The rates, over the one that it was made for, at which a recommendation still stands.
const STANDS_WITHIN: (f64, f64) = (0.7, 1.15);
/// Samples for which it must be out of date.
const LASTING: u32 = 3;
/// The same where only the reason for it has gone, which comes and goes with a backlog.
const LASTING_WITHOUT_REASON: u32 = 30;
const SECONDS_BETWEEN_RECOMMENDATIONS: f64 = 10.0;

pub(crate) struct Recommendation {
    /// Its row in the store.
    pub id: Option<i64>,
    pub decision: Decision,
}

#[derive(Default)]
pub(crate) struct Advice {
    pub pending: Option<Recommendation>,
    /// Nothing in the same direction is recommended again while this one would stand.
    rejected: Option<Decision>,
    overtaken_for: u32,
    unwanted_for: u32,
    next_at: f64,
}

/// Why `decision` no longer fits `rate` or `current`.
pub(crate) fn overtaken(decision: &Decision, current: &Configuration, rate: f64) -> Option<String> {
    let load = decision.predicted.load;
    if decision.from != *current {
        return Some("the configuration has changed".into());
    }
    let stands = load.bulk || (STANDS_WITHIN.0 * load.rate..=STANDS_WITHIN.1 * load.rate).contains(&rate);
    (!stands).then(|| format!("it was made for {}, and {} arrive", show_rate(load.rate), show_rate(rate)))
}

impl Advice {
    /// Takes the pending one back if it is out of date, with the reason. `wanted` is what would be decided now.
    pub fn review(
        &mut self,
        wanted: Option<&Decision>,
        current: &Configuration,
        rate: f64,
    ) -> Option<(Recommendation, String)> {
        self.rejected.take_if(|it| overtaken(it, current, rate).is_some());
        let pending = &self.pending.as_ref()?.decision;
        let overtaken = overtaken(pending, current, rate);
        let turned =
            wanted.filter(|it| it.is_increase() && !pending.is_increase()).map(|it| it.reason.clone());
        let why = overtaken.or(turned);
        self.overtaken_for = if why.is_some() { self.overtaken_for + 1 } else { 0 };
        self.unwanted_for = if wanted.is_some_and(|it| it.is_increase() == pending.is_increase()) {
            0
        } else {
            self.unwanted_for + 1
        };
        let why = why.filter(|_| self.overtaken_for >= LASTING);
        let why = why
            .or((self.unwanted_for >= LASTING_WITHOUT_REASON).then(|| "it is no longer called for".into()))?;
        Some((self.pending.take()?, why))
    }

    pub fn has_room_for(&self, decision: &Decision, now: f64) -> bool {
        self.pending.is_none()
            && now >= self.next_at
            && self.rejected.as_ref().is_none_or(|it| it.is_increase() != decision.is_increase())
    }

    pub fn give(&mut self, recommendation: Recommendation, now: f64) {
        let (pending, next_at) = (Some(recommendation), now + SECONDS_BETWEEN_RECOMMENDATIONS);
        *self = Self { pending, next_at, rejected: self.rejected.take(), ..Self::default() };
    }

    pub fn reject(&mut self, decision: Decision) {
        self.rejected = Some(decision);
    }
}
