//! The time to choose a configuration for a simulated chain of 20 operators, with a trained model in use.

use std::time::Instant;

use orientstream_predictor::{
    Direction, Goal, Load, Options, Predictor, Search, TopologyModel, Trial, Wanted,
};
use orientstream_spec::*;

use crate::Scale;
use crate::table::Figure;

const OPERATORS: usize = 20;
const CORES: u32 = 16;
const SECONDS_A_RECORD: f64 = 2e-6;
const REPEATS: u32 = 10;

pub fn choice(scale: Scale) -> Vec<Figure> {
    let topology = chain();
    let samples = Vec::from_iter((0..scale.of(512).max(20)).map(|at| sample(&topology, at as u32)));
    let trials = Vec::from_iter(samples.chunks(1).map(|sample| Trial::of(&topology, sample).unwrap()));
    let mut predictor = Predictor::new(topology);
    samples.iter().for_each(|sample| _ = predictor.learn(sample));
    let (load, current) = (Load { rate: 100e3, bulk: false }, predictor.topology().starting_configuration());
    let milliseconds = |predictor: &Predictor| {
        let (wanted, started) = (Wanted::exactly(140e3), Instant::now());
        let goal = Goal { load, wanted, direction: Direction::Up, moving: None, did_harm: &|_| false };
        (0..REPEATS).for_each(|_| assert!(Search::new(predictor, &current, goal).candidates().len() > 3));
        1e3 * started.elapsed().as_secs_f64() / f64::from(REPEATS)
    };
    let (alone, before) = (milliseconds(&predictor), predictor.predict(&current, load));
    predictor.adopt(TopologyModel::fit(Options::default(), &trials).map(|(model, _)| model));
    predictor.learn_trial(&trials[0]);
    assert_ne!(predictor.predict(&current, load).cores, before.cores, "the model has no say");
    vec![
        Figure::new("choosing for 20 operators", alone, "ms").under(100.0),
        Figure::new("the same with a promoted model", milliseconds(&predictor), "ms").under(100.0),
    ]
}

fn chain() -> Description {
    let operator = |index: usize| OperatorDescription {
        id: format!("step{index}"),
        kind: ["filter", "select", "aggregate"][index % 3].into(),
        role: if index == 0 { Role::Reader } else { Role::Bolt },
        inputs: index.checked_sub(1).into_iter().collect(),
        routing: Routing::Shared,
        bounds: Bounds { min: 1, max: if index == 0 { 1 } else { CORES }, start: 1 },
        waits: index == 0,
        holds: false,
        max_rate: None,
        window: None,
    };
    let machine = Machine { cores: CORES, memory_bytes: 8 << 30 };
    Description {
        name: "chain".into(),
        slo: Slo { latency_seconds: 1.0, throughput: None },
        mode: TuningMode::Auto,
        cost: CostWeights { cpu: 0.5, memory: 0.5, basis: CostBasis::Used },
        limits: Limits { workers: 1, threads: CORES, memory_bytes: machine.memory_bytes },
        machine,
        key_groups: 128,
        partitions: None,
        period_seconds: None,
        operators: (0..OPERATORS).map(operator).collect(),
    }
}

fn sample(topology: &Description, at: u32) -> Sample {
    let (records, noise) = (20_000 * u64::from(1 + at % 7), 0.98 + 0.004 * f64::from(at * 7 % 11));
    let (busy, mut configuration) =
        (records as f64 * SECONDS_A_RECORD * noise, topology.starting_configuration());
    configuration.threads = 6 + at % 10;
    for (index, operator) in (0..).zip(&topology.operators).skip(1) {
        configuration.parallelism.insert(operator.id.clone(), 1 + (at / index + index) % 4);
    }
    let work = ExecutorSample {
        busy_seconds: busy,
        cpu_seconds: busy,
        blocks: 3,
        records_in: records,
        ..Default::default()
    };
    Sample {
        at_seconds: f64::from(at + 1),
        period_seconds: 1.0,
        redeployed: false,
        latency: Latency { p50_ms: 300.0, p99_ms: 600.0 * noise, max_ms: 700.0 },
        cores: busy * OPERATORS as f64,
        memory_bytes: 50_000_000 + 200_000 * u64::from(configuration.executors()) + 100 * records,
        configuration,
        network_rate: 0.0,
        jobs: None,
        optional: Vec::new(),
        only_optional: false,
        workers: Vec::new(),
        worker_trouble: None,
        checkpoints: CheckpointSample::default(),
        sources: vec![SourceSample { rate: records as f64, block_interval_ms: 300.0, ..Default::default() }],
        operators: vec![
            OperatorSample { arrived: vec![records], executors: vec![work], ..Default::default() };
            OPERATORS
        ],
    }
}
