//! The scenarios that a profile may try.

use orientstream_predictor::Scenario;
use orientstream_spec::{Configuration, Description, OperatorDescription};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// Few enough that the furthest is not always a corner.
const CANDIDATES: usize = 12;
const QUEUE_BYTES: [u64; 3] = [512 << 10, Configuration::DEFAULT_QUEUE_BYTES, 8 << 20];

pub struct Space<'a> {
    pub topology: &'a Description,
    pub origin: String,
    pub rates: Vec<f64>,
    pub vary: &'a [(String, Vec<String>)],
}

pub fn widest(topology: &Description) -> Configuration {
    let threads = topology.limits.threads.min(topology.machine.cores).max(1);
    let most = |OperatorDescription { id, bounds, waits, .. }: &OperatorDescription| {
        (id.clone(), if *waits { bounds.max } else { threads.clamp(bounds.min, bounds.max) })
    };
    Configuration {
        threads,
        parallelism: topology.operators.iter().map(most).collect(),
        ..topology.starting_configuration()
    }
}

impl Space<'_> {
    pub fn draw(&self, seed: u64) -> Vec<Scenario> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        (0..CANDIDATES).map(|_| self.draw_one(&mut random)).collect()
    }

    fn draw_one(&self, random: &mut ChaCha8Rng) -> Scenario {
        let mut configuration = widest(self.topology);
        configuration.threads = between(1, configuration.threads, random);
        configuration.queue_bytes = *one_of(&QUEUE_BYTES, random);
        for operator in &self.topology.operators {
            let executors = between(operator.bounds.min, configuration.parallelism[&operator.id], random);
            configuration.parallelism.insert(operator.id.clone(), executors);
        }
        Scenario {
            origin: self.origin.clone(),
            rate: *one_of(&self.rates, random),
            params: self
                .vary
                .iter()
                .map(|(name, values)| (name.clone(), one_of(values, random).clone()))
                .collect(),
            configuration,
            machine: self.topology.machine,
        }
    }
}

fn one_of<'a, T>(values: &'a [T], random: &mut ChaCha8Rng) -> &'a T {
    &values[random.random_range(0..values.len() as u32) as usize]
}

/// Each doubling is as likely as any other.
fn between(least: u32, most: u32, random: &mut ChaCha8Rng) -> u32 {
    let ratio = f64::from(most) / f64::from(least);
    ((f64::from(least) * ratio.powf(random.random_range(-0.1..1.1))).round() as u32).clamp(least, most)
}
