//! How much capacity is too little, and how much to deploy. The gap between the two prevents flapping.

use orientstream_predictor::{Predictor, Rise, Wanted};
use orientstream_spec::ibloc::Budget;
use orientstream_spec::{Configuration, CostBasis};

use crate::history::History;

/// Capacity over arrivals, where spare capacity costs nothing: the least, and what is deployed.
pub(crate) const ROOMY: [f64; 2] = [1.0 / 0.85, 1.0 / 0.7];
/// Where it is paid for, each is a fixed part and a multiple of the load's noise.
const TIGHT: [(f64, f64); 2] = [(1.01, 0.0), (1.045, 1.25)];
const OVER_FORECAST: [f64; 2] = [1.0, 1.1];
const ALL_OF_IT: f64 = 0.98;
pub(crate) const OVER_PROMISE: [f64; 2] = [1.0 / 0.97, 1.0 / 0.85];
const DRAIN_SECONDS: [f64; 2] = [5.0, 2.5];
/// Paid threads run close to the load, so a backlog is soon late. The work of draining it costs the same at any speed.
const PAID_DRAIN_SECONDS: [f64; 2] = [5.0, 0.75];

/// Capacities in source records a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    pub for_arrivals: f64,
    /// The same for what is slow to add, or costs nothing.
    pub with_room: f64,
    pub for_forecast: f64,
    pub for_promise: f64,
    pub for_backlog: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Targets {
    /// Below any of these, the topology must grow.
    pub least: Needs,
    /// What a new configuration is sized for.
    pub comfortable: Wanted,
    pub rise: Option<Rise>,
}

impl Targets {
    pub fn new(
        predictor: &Predictor,
        history: &History,
        current: &Configuration,
        rise: Option<Rise>,
    ) -> Self {
        let (topology, pressure) = (predictor.topology(), predictor.pressure());
        let (slo, level) = (topology.slo, pressure.level());
        // New workers cannot drain a backlog faster than they start.
        let most_for_backlog = match topology.limits.workers > 1 && pressure.excess_backlog > 0.0 {
            true => (predictor.ceiling(current, current.workers, pressure.load()).rate * ALL_OF_IT)
                .max(level + pressure.excess_backlog / history.lead_seconds(topology)),
            false => f64::INFINITY,
        };
        // A period's records must be done within a job's time, which may be shorter.
        let haste = topology.period_seconds.map_or(1.0, |period| period / Budget::of(topology).stage);
        let drains =
            if topology.cost.basis == CostBasis::Reserved { PAID_DRAIN_SECONDS } else { DRAIN_SECONDS };
        let [least, comfortable] = [0, 1].map(|at| {
            let headroom = match topology.cost.basis {
                CostBasis::Used => ROOMY[at],
                CostBasis::Reserved => {
                    ROOMY[at].min(TIGHT[at].0 + TIGHT[at].1 * pressure.noise() + history.caution)
                }
            };
            // A lenient SLO leaves longer to catch up.
            let drain_seconds = drains[at] * slo.latency_seconds.max(1.0);
            Needs {
                for_arrivals: haste * level * headroom,
                with_room: haste * level * ROOMY[at],
                for_forecast: haste * rise.map_or(0.0, |rise| rise.rate) * OVER_FORECAST[at],
                for_promise: haste * slo.throughput.unwrap_or(0.0) * OVER_PROMISE[at],
                for_backlog: most_for_backlog.min(level + pressure.excess_backlog / drain_seconds),
            }
        });
        let Needs { for_arrivals, with_room, for_forecast, for_promise, for_backlog } = comfortable;
        let tight = for_arrivals.max(for_forecast).max(for_promise).max(for_backlog);
        Self { least, comfortable: Wanted { tight, roomy: tight.max(with_room) }, rise }
    }
}
