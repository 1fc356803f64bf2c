//! The sidecar on the shipped simulator, which has workers and partitions and is quick enough for hours.

use orientstream_sidecar::Event;
use orientstream_sidecar::simulator::{Assumptions, Calibration, Costs, Point, Simulator, Trace};
use orientstream_spec::*;

use crate::simulation::Simulation;

pub struct Replay {
    pub topology: Description,
    pub calibration: Calibration,
    pub assumptions: Assumptions,
    pub samples: Vec<Sample>,
    pub events: Vec<Event>,
}

impl Replay {
    /// With the same operators and costs.
    pub fn of(Simulation { topology, truths, .. }: Simulation) -> Self {
        let costs = |seconds, per_block, cpu_share| Costs {
            points: vec![Point { rate: 1.0, records: 1.0, seconds }],
            per_block,
            cpu_share,
            ..Costs::default()
        };
        let operators = topology.operators.iter().zip(truths).map(|(operator, truth)| {
            match operator.waits && operator.role == Role::Bolt {
                true => costs(truth.per_record, 0.0, 0.005),
                false => costs(truth.per_record, truth.per_block / 10.0, 1.0),
            }
        });
        let calibration = Calibration {
            operators: operators.collect(),
            overhead: costs(1e-8, 0.0, 1.0),
            contention: 0.1,
            noise: 0.04,
            block_records: 8192.0,
            base_bytes: 40e6,
            pause_seconds: 0.002,
        };
        Self {
            topology,
            calibration,
            assumptions: Assumptions::default(),
            samples: Vec::new(),
            events: Vec::new(),
        }
    }

    pub fn on_workers(mut self, most: u32, partitions: u32) -> Self {
        (self.topology.limits.workers, self.assumptions.partitions) = (most, partitions);
        self.topology.cost.basis = CostBasis::Reserved;
        self
    }

    pub fn simulator<'a>(&'a self, trace: &'a Trace, start: Configuration) -> Simulator<'a> {
        Simulator::new(&self.topology, &self.calibration, trace, self.assumptions, start)
    }

    /// `steps` are seconds and the rate during them.
    pub fn tuned(self, steps: &[(f64, f64)]) -> Self {
        let (trace, mut samples, mut events) = (Trace(steps.into()), Vec::new(), Vec::new());
        let simulator = self.simulator(&trace, self.topology.starting_configuration());
        orientstream_sidecar::run(
            &mut simulator.watched(|sample| samples.push(sample.clone())),
            None,
            &mut |event| {
                println!("{:>5} {event}", event.at_seconds());
                events.push(event.clone());
            },
        );
        Self { samples, events, ..self }
    }

    pub fn last(&self) -> &Configuration {
        &self.samples.last().unwrap().configuration
    }

    pub fn seconds_outside_slo(&self, from: usize) -> usize {
        self.samples[from..]
            .iter()
            .filter(|it| it.latency.p99_ms > 1e3 * self.topology.slo.latency_seconds)
            .count()
    }

    pub fn redeploys_after(&self, second: f64) -> usize {
        self.events
            .iter()
            .filter(|it| matches!(it, Event::Redeployed { .. }) && it.at_seconds() > second)
            .count()
    }

    pub fn says(&self, text: &str) -> bool {
        self.events.iter().any(|event| event.to_string().contains(text))
    }
}
