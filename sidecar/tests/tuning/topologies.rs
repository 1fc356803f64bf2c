//! The topologies that are simulated: a reader, a decoder, one bolt and a sink.

use orientstream_spec::*;

use crate::simulation::{Simulation, Truth};

pub const BOLT: usize = 2;
pub const SINK: usize = 3;

/// `owner` calls a service that takes 20 ms, on two cores.
pub fn lookup(steps: &[(usize, f64)]) -> Simulation {
    chain("owner", "http_lookup", 0.02, 2, steps)
}

/// `counts` is keyed and takes 10 µs of CPU a record, on eight cores.
pub fn counting(steps: &[(usize, f64)]) -> Simulation {
    chain("counts", "aggregate", 1e-5, 8, steps)
}

fn chain(bolt: &str, kind: &str, per_record: f64, cores: u32, steps: &[(usize, f64)]) -> Simulation {
    let calls_out = kind == "http_lookup";
    let stages = [
        ("events/read", "read", Role::Reader, true, 1),
        ("events", "decode", Role::Bolt, false, cores),
        (bolt, kind, Role::Bolt, calls_out, if calls_out { 32 } else { cores }),
        ("out", "file", Role::Sink, true, 1),
    ];
    let operators =
        stages.into_iter().enumerate().map(|(index, (id, kind, role, waits, max))| OperatorDescription {
            id: id.into(),
            kind: kind.into(),
            role,
            inputs: index.checked_sub(1).into_iter().collect(),
            routing: if kind == "aggregate" { Routing::Keyed } else { Routing::Shared },
            bounds: Bounds { min: 1, max, start: 1 },
            waits,
            holds: false,
            max_rate: None,
            window: None,
        });
    let topology = Description {
        key_groups: 128,
        partitions: None,
        period_seconds: None,
        name: "enrich".into(),
        slo: Slo { latency_seconds: 1.0, throughput: None },
        mode: TuningMode::Auto,
        cost: CostWeights { cpu: 0.5, memory: 0.5, basis: CostBasis::Used },
        limits: Limits { workers: 1, threads: cores, memory_bytes: 8 << 30 },
        machine: Machine { cores, memory_bytes: 8 << 30 },
        operators: operators.collect(),
    };
    let truths =
        [1e-7, 1e-6, per_record, 1e-7].map(|per_record| Truth { per_record, per_block: 2e-4, hot_key: 0.0 });
    Simulation::new(topology, truths.into(), steps)
}
