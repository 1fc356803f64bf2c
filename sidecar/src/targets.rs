//! How much capacity is too little, and how much to deploy. The gap between the two prevents flapping.

use orientstream_predictor::Pressure;
use orientstream_spec::Slo;

/// Capacities in source records a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Targets {
    pub for_arrivals: f64,
    pub for_promise: f64,
    pub for_backlog: f64,
}

impl Targets {
    /// Below any of these, the topology must grow.
    pub fn least(slo: Slo, pressure: &Pressure) -> Self {
        Self::new(slo, pressure, 0.85, 0.97, 5.0)
    }

    /// What a new configuration is sized for.
    pub fn comfortable(slo: Slo, pressure: &Pressure) -> Self {
        Self::new(slo, pressure, 0.7, 0.85, 2.5)
    }

    fn new(slo: Slo, pressure: &Pressure, busy: f64, busy_at_promise: f64, drain_seconds: f64) -> Self {
        // A lenient SLO leaves longer to catch up.
        let drain_seconds = drain_seconds * slo.latency_seconds.max(1.0);
        Self {
            for_arrivals: pressure.rate / busy,
            for_promise: slo.throughput.unwrap_or(0.0) / busy_at_promise,
            for_backlog: pressure.rate + pressure.excess_backlog / drain_seconds,
        }
    }

    pub fn all(&self) -> f64 {
        self.for_arrivals.max(self.for_promise).max(self.for_backlog)
    }
}
