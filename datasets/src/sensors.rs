//! Thermometers that each report once a second. Each stays near a level of its own, but for rare spikes.

use crate::object::Object;
use crate::random::Random;
use crate::{Fields, Generator};

pub const FIELDS: Fields = &[("device", "int64"), ("time", "timestamp"), ("value", "float64")];

const DEVICES: u64 = 100;
const READINGS_A_SPIKE: u64 = 500;

pub struct Sensors {
    random: Random,
    devices: u64,
    written: u64,
}

impl Sensors {
    pub fn new(seed: u64, keys: Option<u64>) -> Self {
        Self { random: Random::new(seed), devices: keys.unwrap_or(DEVICES), written: 0 }
    }
}

impl Generator for Sensors {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        let device = self.written % self.devices;
        let millis = self.written * 1000 / self.devices;
        // In hundredths of a degree.
        let mut value = 1800 + Random::new(device).below(800) as i64 + self.random.noise(15);
        if self.random.below(READINGS_A_SPIKE) == 0 {
            value += self.random.pick(&[-1, 1]) * (400 + self.random.below(800) as i64);
        }
        Object::new(out, FIELDS).number(device).time(millis).decimal(value, 2);
        self.written += 1;
        true
    }
}
