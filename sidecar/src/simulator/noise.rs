//! Seeded chance.

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

/// What a second leaves of the load's wandering.
const PERSISTENCE: f64 = 0.8;

pub(super) struct Noise(ChaCha8Rng);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// About normal, with a deviation of 1: the sum of eight random bytes.
    pub fn normal(&mut self) -> f64 {
        let sum: u32 = self.0.next_u64().to_le_bytes().into_iter().map(u32::from).sum();
        (f64::from(sum) - 1020.0) / 209.0
    }

    /// Its mean is 1.
    pub fn factor(&mut self, deviation: f64) -> f64 {
        (1.0 + deviation * self.normal()).max(0.1)
    }
}

/// Arrivals have chance of their own, so that every policy meets the same ones.
pub(super) struct Traffic {
    noise: Noise,
    deviation: f64,
    wandering: f64,
    /// What rounding to whole records has left over.
    owed: f64,
}

impl Traffic {
    pub fn new(seed: u64, deviation: f64) -> Self {
        Self { noise: Noise::new(!seed), deviation, wandering: 0.0, owed: 0.0 }
    }

    /// The records of one second. With no deviation they are paced exactly.
    pub fn arrivals(&mut self, rate: f64) -> f64 {
        self.wandering =
            PERSISTENCE * self.wandering + (1.0 - PERSISTENCE.powi(2)).sqrt() * self.noise.normal();
        let chance = if self.deviation > 0.0 { rate.sqrt() * self.noise.normal() } else { 0.0 };
        self.owed += rate * (1.0 + self.deviation * self.wandering) + chance;
        let records = self.owed.floor().max(0.0);
        self.owed -= records;
        records
    }
}
