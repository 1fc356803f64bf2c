//! The rules of DS2, of Flink's autoscaler, of Kubernetes' HPA and of KEDA.
//!
//! The first two size each operator. They are also given the pool: its threads are the sum of the operators'
//! exact needs, rounded up once, which is fewer than either would reserve at home.

use std::collections::VecDeque;

use orientstream_spec::{Configuration, Role, Sample};

use super::arena::{Arena, Rule};
use super::planned::Ladder;

/// Kubernetes does nothing while the signal is within this share of its target.
const TOLERANCE: f64 = 0.1;
/// Flink scales down by this share at most.
const MOST_CUT: f64 = 0.6;

/// Sums over the latest samples.
#[derive(Default)]
struct Window {
    /// Arrivals, records read, then each operator's busy time and the pool's.
    samples: VecDeque<Vec<f64>>,
    sums: Vec<f64>,
}

impl Window {
    /// Says whether it is full.
    fn add(&mut self, arena: &Arena, sample: &Sample, seconds: usize) -> bool {
        let (mut figures, mut pool) = (vec![sample.rate(), 0.0], 0.0);
        for (operator, total) in arena.topology.operators.iter().zip(sample.totals()) {
            figures[1] += if operator.role == Role::Reader { total.records_in as f64 } else { 0.0 };
            figures.push(total.busy_seconds);
            pool += if operator.waits { 0.0 } else { total.busy_seconds };
        }
        figures.push(pool);
        self.sums.resize(figures.len(), 0.0);
        self.sums.iter_mut().zip(&figures).for_each(|(sum, figure)| *sum += figure);
        self.samples.push_back(figures);
        if self.samples.len() > seconds {
            self.sums
                .iter_mut()
                .zip(self.samples.pop_front().unwrap())
                .for_each(|(sum, figure)| *sum -= figure);
        }
        self.samples.len() == seconds
    }

    fn rate(&self) -> f64 {
        self.sums[0] / self.samples.len() as f64
    }

    /// The executors of each operator, and last the threads, that `rate` would keep busy.
    fn needs(&self, rate: f64) -> Vec<f64> {
        self.sums[2..].iter().map(|busy| rate * busy / self.sums[1].max(1.0)).collect()
    }
}

fn sized(arena: &Arena, needs: &[f64]) -> Configuration {
    arena.configuration(needs[needs.len() - 1], |operator| needs[operator])
}

#[derive(Clone, Copy, Debug)]
pub struct Ds2 {
    pub interval: usize,
    /// The rate that it sizes for, over the rate that arrives.
    pub ratio: f64,
}

impl Ds2 {
    pub const DEFAULT: Self = Self { interval: 10, ratio: 1.0 };

    pub fn settings() -> Vec<Self> {
        let ratios = |interval| [1.05, 1.1, 1.15, 1.25, 1.35, 1.5].map(|ratio| Self { interval, ratio });
        [1, 3, 10].into_iter().flat_map(ratios).collect()
    }

    pub fn rule(self, arena: &Arena) -> Rule<'_> {
        let mut window = Window::default();
        Box::new(move |sample| {
            let full = window.add(arena, sample, self.interval).then(|| std::mem::take(&mut window))?;
            Some(sized(arena, &full.needs(self.ratio * full.rate())))
        })
    }
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Flink {
    pub target: f64,
    pub band: (f64, f64),
    pub stabilise: usize,
    pub window: usize,
    pub catch_up: f64,
    pub restart: f64,
    pub down_after: usize,
}

impl Flink {
    pub const DEFAULT: Self = Self {
        target: 0.7,
        band: (0.4, 1.0),
        stabilise: 300,
        window: 900,
        catch_up: 1800.0,
        restart: 300.0,
        down_after: 3600,
    };
    pub const DOCUMENTED: Self = Self {
        target: 0.6,
        band: (0.4, 0.8),
        stabilise: 60,
        window: 300,
        catch_up: 300.0,
        restart: 120.0,
        ..Self::DEFAULT
    };
    /// Its defaults, with a second for each five minutes, since a redeploy here takes under one.
    pub const SCALED: Self =
        Self { stabilise: 1, window: 3, catch_up: 6.0, restart: 1.0, down_after: 12, ..Self::DEFAULT };

    pub fn settings() -> Vec<Self> {
        let bands = [
            (0.7, (0.4, 1.0)),
            (0.7, (0.55, 0.85)),
            (0.8, (0.7, 0.9)),
            (0.88, (0.8, 0.96)),
            (0.93, (0.87, 1.0)),
        ];
        let timers = |(target, band)| {
            [(1, 12), (3, 12), (3, 120)].map(|(window, down_after)| Self {
                target,
                band,
                stabilise: 0,
                window,
                restart: 0.0,
                down_after,
                ..Self::SCALED
            })
        };
        bands.into_iter().flat_map(timers).collect()
    }

    pub fn rule(self, arena: &Arena) -> Rule<'_> {
        let (mut window, mut stabilising) = (Window::default(), 0_usize);
        // For each operator and the pool: how long it has wanted less, and the most that it wanted meanwhile.
        let mut falling = vec![(0, 0.0_f64); arena.topology.operators.len() + 1];
        Box::new(move |sample| {
            stabilising = stabilising.saturating_sub(1);
            if stabilising > 0 || !window.add(arena, sample, self.window) {
                return None;
            }
            let extra = (sample.backlog() as f64 + window.rate() * self.restart) / self.catch_up;
            let [wanted, most, least] =
                [self.target, self.band.0, self.band.1].map(|it| window.needs(window.rate() / it + extra));
            let counts = sample.operators.iter().map(|it| it.executors.len() as f64);
            let mut next = Vec::from_iter(counts.chain([f64::from(sample.configuration.threads)]));
            let mut is_outside_band = false;
            for (at, (count, (waited, peak))) in next.iter_mut().zip(&mut falling).enumerate() {
                let (now, wanted) = (*count, wanted[at].ceil().max(1.0));
                (*waited, *peak) = if wanted < now { (*waited + 1, peak.max(wanted)) } else { (0, 0.0) };
                *count = if *waited >= self.down_after {
                    peak.max((1.0 - MOST_CUT) * now)
                } else {
                    wanted.max(now)
                };
                is_outside_band |= *count != now && !(least[at]..=most[at]).contains(&now);
            }
            let next =
                is_outside_band.then(|| sized(arena, &next)).filter(|next| *next != sample.configuration)?;
            (window, stabilising) = (Window::default(), self.stabilise + 1);
            falling.iter_mut().filter(|(waited, _)| *waited >= self.down_after).for_each(|it| *it = (0, 0.0));
            Some(next)
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    /// HPA: the share of its core that a replica should use.
    Cpu(f64),
    /// KEDA: the lag that a replica should have.
    Lag(f64),
}

/// A replica is a thread, and the executors are the best for that many. There is a partition for each core.
#[derive(Clone, Copy, Debug)]
pub struct Horizontal {
    pub signal: Signal,
    pub period: usize,
    pub down_window: usize,
}

impl Horizontal {
    pub const HPA: Self = Self { signal: Signal::Cpu(0.8), period: 15, down_window: 300 };
    pub const KEDA: Self = Self { signal: Signal::Lag(10.0), ..Self::HPA };

    pub fn settings(signals: impl IntoIterator<Item = Signal>) -> Vec<Self> {
        let timers = |signal| {
            [(1, 5), (1, 60), (5, 300)].map(|(period, down_window)| Self { signal, period, down_window })
        };
        signals.into_iter().flat_map(timers).collect()
    }

    pub fn rule(self, ladder: &Ladder) -> Rule<'_> {
        let (mut cores, mut wishes) = (Vec::new(), VecDeque::new());
        Box::new(move |sample| {
            cores.push(sample.cores);
            let cores =
                (cores.len() == self.period).then(|| cores.drain(..).sum::<f64>() / self.period as f64)?;
            let (now, exact) = match self.signal {
                Signal::Cpu(target) => (sample.configuration.threads, cores / target),
                Signal::Lag(threshold) => (sample.configuration.threads, sample.backlog() as f64 / threshold),
            };
            let wish =
                if (exact / f64::from(now) - 1.0).abs() <= TOLERANCE { now } else { exact.ceil() as u32 };
            wishes.push_back(wish);
            wishes.drain(..wishes.len().saturating_sub(self.down_window.div_ceil(self.period)));
            let next =
                if wish > now { wish.min((2 * now).max(now + 4)) } else { now.min(*wishes.iter().max()?) };
            (next != now).then(|| ladder.rungs[(next as usize).clamp(1, ladder.rungs.len()) - 1].1.clone())
        })
    }
}
