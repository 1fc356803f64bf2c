//! A made-up town: an uneven grid of two-way streets, each with a speed at which everyone drives it.
//! There is only one, so that any traffic fits it whatever the seed.

use crate::Generator;
use crate::digits::{push_decimal, push_number};
use crate::random::Random;

const SIDE: usize = 16;
/// The town's south-west corner, which is in Beijing.
const CORNER_MICRODEGREES: [i64; 2] = [116_300_000, 39_900_000];
const MILLIMETRES_A_DEGREE: [i64; 2] = [85_280_000, 111_195_000];
const BLOCK: i64 = 300_000;

/// Millimetres east and north of the corner.
pub type Position = [i64; 2];

pub struct Road {
    pub ends: [usize; 2],
    pub millimetres: i64,
    pub km_per_hour: i64,
}

pub struct Town {
    pub junctions: Vec<Position>,
    pub roads: Vec<Road>,
    /// The roads that meet at each junction. There are at least two.
    pub meeting: Vec<Vec<usize>>,
}

impl Town {
    pub fn new() -> Self {
        let mut random = Random::new(0);
        let mut near = |line: usize| line as i64 * BLOCK + random.below(BLOCK as u64 / 3) as i64;
        let junctions = (0..SIDE * SIDE).map(|at| [near(at % SIDE), near(at / SIDE)]).collect();
        let mut town = Self { junctions, roads: Vec::new(), meeting: vec![Vec::new(); SIDE * SIDE] };
        for at in 0..SIDE * SIDE {
            let (column, row) = (at % SIDE, at / SIDE);
            if column + 1 < SIDE {
                town.connect([at, at + 1], &mut random);
            }
            let on_edge = column == 0 || column + 1 == SIDE;
            if row + 1 < SIDE && (on_edge || random.below(5) > 0) {
                town.connect([at, at + SIDE], &mut random);
            }
        }
        town
    }

    fn connect(&mut self, ends: [usize; 2], random: &mut Random) {
        let [a, b] = ends.map(|end| self.junctions[end]);
        let millimetres = ((a[0] - b[0]).pow(2) + (a[1] - b[1]).pow(2)).isqrt();
        ends.iter().for_each(|end| self.meeting[*end].push(self.roads.len()));
        self.roads.push(Road { ends, millimetres, km_per_hour: random.pick(&[20, 30, 40, 50, 60]) });
    }
}

/// Longitude and latitude, in millionths of a degree.
pub fn microdegrees(position: Position) -> [i64; 2] {
    [0, 1].map(|axis| CORNER_MICRODEGREES[axis] + position[axis] * 1_000_000 / MILLIMETRES_A_DEGREE[axis])
}

/// The town as one record, a GeoJSON feature collection.
pub struct Map(pub Option<Town>);

impl Generator for Map {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        let Some(town) = self.0.take() else { return false };
        out.extend_from_slice(br#"{"type":"FeatureCollection","features":["#);
        for (id, road) in town.roads.iter().enumerate() {
            out.extend_from_slice(br#"{"type":"Feature","id":"#);
            push_number(out, id as u64);
            out.extend_from_slice(br#","properties":{"maxspeed":"#);
            push_number(out, road.km_per_hour as u64);
            out.extend_from_slice(br#"},"geometry":{"type":"LineString","coordinates":[["#);
            for (end, after) in road.ends.iter().zip(["],[", "]]}},"]) {
                let [longitude, latitude] = microdegrees(town.junctions[*end]);
                push_decimal(out, longitude, 6);
                out.push(b',');
                push_decimal(out, latitude, 6);
                out.extend_from_slice(after.as_bytes());
            }
        }
        out.pop();
        out.extend_from_slice(b"]}");
        true
    }
}
