//! How much capacity is too little, and how much to deploy. The gap between the two prevents flapping.

use orientstream_predictor::Pressure;
use orientstream_spec::Description;
use orientstream_spec::ibloc::Budget;

/// Capacities in source records a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Targets {
    pub for_arrivals: f64,
    pub for_promise: f64,
    pub for_backlog: f64,
}

impl Targets {
    /// Below any of these, the topology must grow.
    pub fn least(topology: &Description, pressure: &Pressure) -> Self {
        Self::new(topology, pressure, 0.85, 0.97, 5.0)
    }

    /// What a new configuration is sized for.
    pub fn comfortable(topology: &Description, pressure: &Pressure) -> Self {
        Self::new(topology, pressure, 0.7, 0.85, 2.5)
    }

    fn new(
        topology: &Description,
        pressure: &Pressure,
        busy: f64,
        busy_at_promise: f64,
        drain_seconds: f64,
    ) -> Self {
        let slo = topology.slo;
        // A period's records must be done within a job's time, which may be shorter.
        let haste = topology.period_seconds.map_or(1.0, |period| period / Budget::of(topology).stage);
        // A lenient SLO leaves longer to catch up.
        let drain_seconds = drain_seconds * slo.latency_seconds.max(1.0);
        Self {
            for_arrivals: haste * pressure.rate / busy,
            for_promise: haste * slo.throughput.unwrap_or(0.0) / busy_at_promise,
            for_backlog: pressure.rate + pressure.excess_backlog / drain_seconds,
        }
    }

    pub fn all(&self) -> f64 {
        self.for_arrivals.max(self.for_promise).max(self.for_backlog)
    }
}
