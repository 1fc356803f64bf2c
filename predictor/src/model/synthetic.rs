//! A seeded load whose true cost is known, for the tests and the benchmarks.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::Example;

/// Cores from a rate, executors, threads and one input that does not matter, with 8% noise.
pub fn load(seed: u64, count: usize) -> Vec<Example> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let examples = (0..count).map(|_| {
        let rate = random.random_range(1e3..5e4);
        let [executors, threads] = [8, 4].map(|most| f64::from(random.random_range(1..=most)));
        let noise: f64 = (0..3).map(|_| random.random_range(-0.08..0.08)).sum();
        let cores = 0.2 + rate * 4e-5 * (1.0 + 0.5 / threads) + 0.03 * executors;
        Example::new(vec![rate, executors, threads, random.random()], cores * noise.exp())
    });
    examples.collect()
}
