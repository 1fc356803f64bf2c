//! GPS points of vehicles that wander through the town of `roads`. Each reports every five seconds.

use crate::digits::push_number;
use crate::object::Object;
use crate::random::Random;
use crate::roads::{Town, microdegrees};
use crate::{Fields, Generator};

/// `true_road` is where the vehicle really is, against which a matcher can be scored.
pub const FIELDS: Fields = &[
    ("vehicle", "string"),
    ("time", "timestamp"),
    ("latitude", "float64"),
    ("longitude", "float64"),
    ("true_road", "int64"),
];

const VEHICLES: u64 = 200;
const MOST_VEHICLES: u64 = 1_000_000;
const REPORT_MILLIS: u64 = 5000;
const NOISE_MILLIMETRES: u64 = 6000;

pub struct Traffic {
    random: Random,
    town: Town,
    vehicles: Vec<Vehicle>,
    fleet: u64,
    written: u64,
}

struct Vehicle {
    road: usize,
    /// Which end of the road it came in by.
    entry: usize,
    millimetres: i64,
}

impl Traffic {
    pub fn new(seed: u64, keys: Option<u64>) -> Self {
        let fleet = keys.unwrap_or(VEHICLES).min(MOST_VEHICLES);
        Self { random: Random::new(seed), town: Town::new(), vehicles: Vec::new(), fleet, written: 0 }
    }
}

impl Vehicle {
    fn anywhere(town: &Town, random: &mut Random) -> Self {
        let road = random.below(town.roads.len() as u64) as usize;
        let millimetres = random.below(town.roads[road].millimetres as u64) as i64;
        Self { road, entry: random.pick(&[0, 1]), millimetres }
    }

    /// At a junction it takes any road but the one it came by.
    fn drive(&mut self, mut millis: i64, town: &Town, random: &mut Random) {
        loop {
            let road = &town.roads[self.road];
            let to_end = (road.millimetres - self.millimetres) * 36 / (road.km_per_hour * 10);
            if millis < to_end {
                self.millimetres += millis * road.km_per_hour * 10 / 36;
                return;
            }
            millis -= to_end;
            let (junction, came_by) = (road.ends[1 - self.entry], self.road);
            while self.road == came_by {
                self.road = random.pick(&town.meeting[junction]);
            }
            (self.entry, self.millimetres) = (usize::from(town.roads[self.road].ends[1] == junction), 0);
        }
    }
}

impl Generator for Traffic {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        let Self { random, town, vehicles, fleet, written } = self;
        let number = *written % *fleet;
        if *written < *fleet {
            vehicles.push(Vehicle::anywhere(town, random));
        }
        let vehicle = &mut vehicles[number as usize];
        vehicle.drive(REPORT_MILLIS as i64, town, random);
        let road = &town.roads[vehicle.road];
        let [from, to] = [vehicle.entry, 1 - vehicle.entry].map(|end| town.junctions[road.ends[end]]);
        let along =
            |axis: usize| from[axis] + (to[axis] - from[axis]) * vehicle.millimetres / road.millimetres;
        let seen = [0, 1].map(|axis| along(axis) + random.noise(NOISE_MILLIMETRES));
        let [longitude, latitude] = microdegrees(seen);
        let mut object = Object::new(out, FIELDS);
        object.quoted(|out| {
            out.extend_from_slice(b"car-");
            push_number(out, number);
        });
        object.time(*written * REPORT_MILLIS / *fleet).decimal(latitude, 6).decimal(longitude, 6);
        object.number(vehicle.road as u64);
        *written += 1;
        true
    }
}
