//! A topology's figures over time, ever coarser with age. A coarse point keeps the worst latency and lag in it.

use std::collections::VecDeque;

use orientstream_sidecar::Store;
use orientstream_spec::{Description, OptionalSample, Sample};

use crate::api::Point;

const DAY: i64 = 86_400;
pub const WEEK: i64 = 7 * DAY;
/// Each second of this long is kept, in memory.
pub const FINEST_SECONDS: usize = 900;
/// In seconds: what one stored point covers, the longest span that is drawn with such points, and how long they are kept.
pub const TIERS: [Tier; 3] = [
    Tier { step: 10, span: 2 * 3600, kept: 3 * 3600 },
    Tier { step: 120, span: DAY, kept: 2 * DAY },
    Tier { step: 1800, span: 90 * DAY, kept: 90 * DAY },
];

#[derive(Clone, Copy)]
pub struct Tier {
    pub step: i64,
    pub span: i64,
    kept: i64,
}

impl Tier {
    /// Part of the stored format.
    fn kind(self) -> String {
        format!("points/{}", self.step)
    }

    pub fn read(self, store: &Store, topology: &str, since: i64) -> Result<Vec<Point>, String> {
        store.entries(topology, &self.kind(), since)
    }

    pub fn write(self, store: &Store, topology: &str, point: &Point) -> Result<(), String> {
        store.put_entry(topology, &self.kind(), point.at, point)
    }

    pub fn prune(self, store: &Store, topology: &str, now: i64) -> Result<(), String> {
        store.thin_entries(topology, &self.kind(), now - self.kept, None)
    }
}

#[derive(Default)]
pub struct Charts {
    pub(crate) seconds: VecDeque<Point>,
    /// The point that is being filled, for each tier. Its first second is its key, so one that a restart cuts in two
    /// stays two.
    open: [Option<Point>; 3],
    /// The coarsest tier's closed points of the last week, and their sum.
    week: VecDeque<Point>,
    closed_week: Option<Point>,
}

impl Charts {
    /// Takes the coarsest tier's stored points.
    pub(crate) fn recall(&mut self, stored: Vec<Point>) {
        let first_own = self.week.front().or(self.open[2].as_ref()).map_or(i64::MAX, |point| point.at);
        stored
            .into_iter()
            .rev()
            .filter(|point| point.at < first_own)
            .for_each(|point| self.week.push_front(point));
        self.closed_week = self.week.iter().copied().reduce(Point::then);
    }

    /// Returns the points to store: all that are open, whenever the finest closes.
    pub fn add(&mut self, point: Point) -> Vec<(Tier, Point)> {
        self.seconds.push_back(point);
        self.seconds.drain(..self.seconds.len().saturating_sub(FINEST_SECONDS));
        let ends = |open: &Point, tier: Tier| open.at / tier.step != point.at / tier.step;
        let due = if self.open[0].is_some_and(|open| ends(&open, TIERS[0])) {
            self.open_points()
        } else {
            Vec::new()
        };
        if let Some(closed) = self.open[2].filter(|open| ends(open, TIERS[2])) {
            self.week.push_back(closed);
            self.week.retain(|it| it.at > point.at - WEEK);
            self.recall(Vec::new());
        }
        for (open, tier) in self.open.iter_mut().zip(TIERS) {
            *open = Some(open.filter(|open| !ends(open, tier)).map_or(point, |open| open.then(point)));
        }
        due
    }

    pub(crate) fn open_points(&self) -> Vec<(Tier, Point)> {
        TIERS.into_iter().zip(self.open).filter_map(|(tier, open)| Some((tier, open?))).collect()
    }

    pub(crate) fn week(&self) -> Option<Point> {
        self.closed_week.into_iter().chain(self.open[2]).reduce(Point::then)
    }
}

impl Point {
    pub(crate) fn of(topology: &Description, sample: &Sample, at: i64) -> Self {
        let (seconds, configuration) = (sample.period_seconds, &sample.configuration);
        let (threads, memory_bytes) = (f64::from(configuration.all_threads()), sample.memory_bytes as f64);
        let reserved_cost = topology.cost_of(threads, topology.reserved_bytes(sample) as f64);
        let is_outside = sample.latency.p99_ms > 1e3 * topology.slo.latency_seconds;
        Self {
            at,
            seconds,
            rate: sample.rate(),
            latency_p99_ms: sample.latency.p99_ms,
            seconds_outside_slo: if is_outside { seconds } else { 0.0 },
            cores: sample.cores,
            memory_bytes,
            lag: sample.backlog(),
            block_interval_ms: sample.block_interval_ms(),
            optional_coverage: OptionalSample::coverage(&sample.optional),
            threads,
            executors: configuration.executors().into(),
            peak_executors: configuration.executors(),
            used_cost: topology.cost_of(sample.cores, memory_bytes),
            reserved_cost,
            peak_reserved_cost: reserved_cost,
        }
    }

    fn then(self, later: Self) -> Self {
        let seconds = self.seconds + later.seconds;
        let mix =
            |first: f64, second: f64| (first * self.seconds + second * later.seconds) / seconds.max(1e-9);
        let mean = |figure: fn(&Self) -> f64| mix(figure(&self), figure(&later));
        Self {
            at: self.at,
            seconds,
            rate: mean(|it| it.rate),
            latency_p99_ms: self.latency_p99_ms.max(later.latency_p99_ms),
            seconds_outside_slo: self.seconds_outside_slo + later.seconds_outside_slo,
            cores: mean(|it| it.cores),
            memory_bytes: mean(|it| it.memory_bytes),
            lag: self.lag.max(later.lag),
            block_interval_ms: mean(|it| it.block_interval_ms),
            optional_coverage: self.optional_coverage.into_iter().chain(later.optional_coverage).reduce(mix),
            threads: mean(|it| it.threads),
            executors: mean(|it| it.executors),
            peak_executors: self.peak_executors.max(later.peak_executors),
            used_cost: mean(|it| it.used_cost),
            reserved_cost: mean(|it| it.reserved_cost),
            peak_reserved_cost: self.peak_reserved_cost.max(later.peak_reserved_cost),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn coarse_points_keep_the_mean_rate_and_the_worst_latency() {
        let (mut charts, mut stored) = (Charts::default(), BTreeMap::new());
        for at in 0..=3600 {
            let latency_p99_ms = if at == 77 { 900.0 } else { 5.0 };
            let second =
                Point { at, seconds: 1.0, rate: (at % 2 * 100) as f64, latency_p99_ms, ..Point::default() };
            stored.extend(charts.add(second).into_iter().map(|(tier, point)| ((tier.step, point.at), point)));
        }
        assert_eq!(stored.len(), 360 + 30 + 2);
        for (key, seconds) in [((10, 70), 10.0), ((120, 0), 120.0), ((1800, 0), 1800.0)] {
            let point = stored[&key];
            assert_eq!((point.seconds, point.rate.round(), point.latency_p99_ms), (seconds, 50.0, 900.0));
        }
        assert_eq!(stored[&(1800, 1800)].latency_p99_ms, 5.0);
        assert_eq!((charts.week().unwrap().seconds, charts.seconds.len()), (3601.0, FINEST_SECONDS));
    }
}
