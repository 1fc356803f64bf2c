//! A topology as a network of queues, for replaying days of load against the real sidecar.
//!
//! It shares no formula with the predictor. Records are let in as far as the queues have room, and capacity and
//! latency are whatever comes of that. From the runtime it takes only what that really does: iBLOC's law, the split
//! of the SLO, and that key groups are dealt whole to executors.

mod calibration;
mod layout;
mod network;
mod noise;

use std::time::Duration;

use orientstream_spec::{Configuration, Description, Redeploy, Sample, Tunable};

pub use self::calibration::{Calibration, Costs, Point};
use self::network::Network;
use self::noise::Traffic;

/// A load: each rate, with the seconds for which it holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace(pub Vec<(f64, f64)>);

impl Trace {
    pub fn seconds(&self) -> f64 {
        self.0.iter().map(|(seconds, _)| seconds).sum()
    }

    pub fn peak(&self) -> f64 {
        self.0.iter().map(|(_, rate)| *rate).fold(0.0, f64::max)
    }

    pub fn first(&self, seconds: f64) -> Self {
        let rows = self.0.iter().scan(seconds, |left, &(length, rate)| {
            let row = (*left > 0.0).then(|| (length.min(*left), rate));
            *left -= length;
            row
        });
        Self(rows.collect())
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|(seconds, rate)| (*seconds, factor * rate)).collect())
    }
}

/// What a calibration on one machine cannot tell.
#[derive(Clone, Copy, Debug)]
pub struct Assumptions {
    /// Of each source. With 0, a source divides evenly among any number of workers.
    pub partitions: u32,
    /// The share of the records in partition 0, if that is more than its even share.
    pub hot_partition: f64,
    /// How far arrivals wander from the trace's rate, as a share, on top of the chance of single records.
    pub load_noise: f64,
    /// For a change of workers: until it takes effect, and then with no work done.
    pub worker_delay_seconds: f64,
    pub worker_pause_seconds: f64,
    /// What all partitions' commits and messages take whatever the load, beyond what was calibrated.
    pub standing_cores: f64,
    /// In place of iBLOC's.
    pub block_interval: Option<Duration>,
    pub seed: u64,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self {
            partitions: 0,
            hot_partition: 0.0,
            load_noise: 0.03,
            worker_delay_seconds: 30.0,
            worker_pause_seconds: 2.0,
            standing_cores: 0.0,
            block_interval: None,
            seed: 0,
        }
    }
}

pub struct Simulator<'a> {
    network: Network<'a>,
    assumptions: Assumptions,
    traffic: Traffic,
    /// The rows to come, and how much of the first has passed.
    trace: (&'a [(f64, f64)], f64),
    /// It sees every sample, also those that pass while a redeploy is awaited.
    watch: Box<dyn FnMut(&Sample) + 'a>,
    redeploys: Vec<Redeploy>,
}

impl<'a> Simulator<'a> {
    pub fn new(
        topology: &'a Description,
        calibration: &'a Calibration,
        trace: &'a Trace,
        assumptions: Assumptions,
        start: Configuration,
    ) -> Self {
        Self {
            network: Network::new(topology, calibration, assumptions, start),
            assumptions,
            traffic: Traffic::new(assumptions.seed, assumptions.load_noise),
            trace: (&trace.0, 0.0),
            watch: Box::new(|_| {}),
            redeploys: Vec::new(),
        }
    }

    pub fn watched(self, watch: impl FnMut(&Sample) + 'a) -> Self {
        Self { watch: Box::new(watch), ..self }
    }

    pub fn into_redeploys(self) -> Vec<Redeploy> {
        self.redeploys
    }

    /// The trace's mean rate in the coming second, with the rows that the second ends and how much of the next one
    /// it takes. `None` at its end.
    fn trace_ahead(&self) -> Option<(f64, (usize, f64))> {
        let (rows, mut passed) = self.trace;
        let (mut left, mut records) = (1.0, 0.0);
        for (index, (seconds, rate)) in rows.iter().enumerate() {
            let span = (seconds - passed).min(left);
            (records, left) = (records + rate * span, left - span);
            if left <= 1e-9 {
                return Some((records, (index, passed + span)));
            }
            passed = 0.0;
        }
        None
    }
}

impl Tunable for Simulator<'_> {
    fn describe(&self) -> Description {
        self.network.topology.clone()
    }

    fn sample(&mut self) -> Option<Sample> {
        let (rate, (ended, passed)) = self.trace_ahead()?;
        self.trace = (&self.trace.0[ended..], passed);
        let sample = self.network.run_second(self.traffic.arrivals(rate));
        (self.watch)(&sample);
        Some(sample)
    }

    fn apply(&mut self, to: &Configuration, reason: &str) -> Result<Redeploy, String> {
        self.network.topology.admits(to)?;
        let (from, began) = (self.network.configuration().clone(), self.network.now);
        let mut pause_seconds = self.network.calibration.pause_seconds;
        if to.workers != from.workers {
            // The workers that are there grow at once.
            self.network.deploy(orientstream_predictor::cover(&from, to), pause_seconds);
            (0..self.assumptions.worker_delay_seconds as u32).for_each(|_| _ = self.sample());
            pause_seconds = self.assumptions.worker_pause_seconds;
        }
        self.network.deploy(to.clone(), pause_seconds);
        let redeploy = Redeploy {
            at_seconds: self.network.now,
            pause_ms: 1e3 * pause_seconds,
            in_force_ms: 1e3 * (self.network.now - began + pause_seconds),
            reason: reason.into(),
            from,
            to: to.clone(),
        };
        self.redeploys.push(redeploy.clone());
        Ok(redeploy)
    }
}
