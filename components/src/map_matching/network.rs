//! Roads as a directed graph of straight arcs, with a spatial index.
//!
//! Positions are metres from the centre of a spherical Earth, so that no latitude and no meridian is a
//! special case.

use orientstream_runtime::hash_key;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Line};
use serde::{Deserialize, Serialize};

use crate::stored::put;

const EARTH_RADIUS: f64 = 6_371_008.8;
/// A chord of this length is within 8 cm of the ground. Longer arcs are cut up.
const LONGEST_ARC: f64 = 2000.0;

pub type Position = [f64; 3];

/// The error says which of the two is wrong.
pub fn position(longitude: f64, latitude: f64) -> Result<Position, String> {
    if !(-90.0..=90.0).contains(&latitude) {
        return Err(format!("the latitude {latitude} is not from -90 to 90"));
    }
    if !(-180.0..=180.0).contains(&longitude) {
        return Err(format!("the longitude {longitude} is not from -180 to 180"));
    }
    let ((east, ahead), (north, around)) =
        (longitude.to_radians().sin_cos(), latitude.to_radians().sin_cos());
    Ok([around * ahead, around * east, north].map(|part| part * EARTH_RADIUS))
}

fn minus(a: Position, b: Position) -> Position {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Position, b: Position) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn distance(a: Position, b: Position) -> f64 {
    let between = minus(a, b);
    dot(between, between).sqrt()
}

pub struct Arc {
    pub from: u32,
    pub to: u32,
    pub road: u32,
    pub length: f64,
}

/// A place on an arc.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spot {
    pub arc: u32,
    /// Metres from the arc's start.
    pub offset: f64,
}

#[derive(Default)]
pub struct NetworkBuilder {
    nodes: Vec<Position>,
    arcs: Vec<Arc>,
    roads: Vec<String>,
}

impl NetworkBuilder {
    pub fn node(&mut self, position: Position) -> u32 {
        self.nodes.push(position);
        self.nodes.len() as u32 - 1
    }

    /// Starts a road, to which the next arcs belong.
    pub fn road(&mut self, id: String) {
        self.roads.push(id);
    }

    /// Joins two nodes in one direction, or in both.
    pub fn connect(&mut self, from: u32, to: u32, both_ways: bool) {
        let (a, b) = (self.nodes[from as usize], self.nodes[to as usize]);
        let (length, road) = (distance(a, b), self.roads.len() as u32 - 1);
        let sum = [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
        let height = dot(sum, sum).sqrt();
        // Opposite ends of the Earth have no middle.
        if length > LONGEST_ARC && height > 1.0 {
            let middle = self.node(sum.map(|part| part / height * EARTH_RADIUS));
            self.connect(from, middle, both_ways);
            return self.connect(middle, to, both_ways);
        }
        self.arcs.push(Arc { from, to, road, length });
        self.arcs.extend(both_ways.then_some(Arc { from: to, to: from, road, length }));
    }

    /// `None` if there are no arcs.
    pub fn build(self) -> Option<Network> {
        let Self { nodes, mut arcs, roads } = self;
        arcs.sort_by_key(|arc| arc.from);
        let first_leaving = |node| arcs.partition_point(|arc| (arc.from as usize) < node) as u32;
        let leaving = (0..=nodes.len()).map(first_leaving).collect();
        let line = |arc: &Arc| Line::new(nodes[arc.from as usize], nodes[arc.to as usize]);
        // An arc of no length connects, but nothing can be on it.
        let lines = arcs.iter().zip(0..).filter(|(arc, _)| arc.length > 0.0);
        let index =
            RTree::bulk_load(lines.map(|(arc, number)| GeomWithData::new(line(arc), number)).collect());
        (index.size() > 0).then_some(Network { nodes, arcs, roads, leaving, index })
    }
}

pub struct Network {
    nodes: Vec<Position>,
    /// In order of the node that they leave.
    arcs: Vec<Arc>,
    roads: Vec<String>,
    /// Each node's first arc.
    leaving: Vec<u32>,
    index: RTree<GeomWithData<Line<Position>, u32>>,
}

impl Network {
    pub fn arc(&self, arc: u32) -> &Arc {
        &self.arcs[arc as usize]
    }

    pub fn has(&self, spot: Spot) -> bool {
        (spot.arc as usize) < self.arcs.len()
    }

    /// Tells it from any network in which a [`Spot`] would mean something else. Positions count to the metre,
    /// since machines differ in the last digits of a sine.
    pub fn fingerprint(&self) -> String {
        let mut bytes = Vec::new();
        self.nodes.iter().for_each(|node| put(&mut bytes, &node.map(|metres| metres.round() as i64)));
        self.arcs.iter().for_each(|arc| put(&mut bytes, &(arc.from, arc.to, arc.road)));
        format!("{} roads with the checksum {:016x}", self.roads.len(), hash_key(&bytes))
    }

    pub fn road_id(&self, road: u32) -> &str {
        &self.roads[road as usize]
    }

    /// The arcs that start where `arc` ends.
    pub fn after(&self, arc: u32) -> std::ops::Range<u32> {
        let node = self.arc(arc).to as usize;
        self.leaving[node]..self.leaving[node + 1]
    }

    /// Fills `found` with the nearest spot of each arc within `radius`, and its distance, nearest first.
    pub fn near(&self, point: Position, radius: f64, found: &mut Vec<(Spot, f64)>) {
        found.clear();
        found.extend(self.index.locate_within_distance(point, radius * radius).map(|entry| {
            let nearest = entry.geom().nearest_point(&point);
            (Spot { arc: entry.data, offset: distance(entry.geom().from, nearest) }, distance(point, nearest))
        }));
        found.sort_unstable_by(|a, b| a.1.total_cmp(&b.1).then(a.0.arc.cmp(&b.0.arc)));
    }

    /// Whether a move from `from` to `to` goes the way that `arc` does.
    pub fn runs_along(&self, arc: u32, from: Position, to: Position) -> bool {
        let arc = self.arc(arc);
        dot(minus(self.nodes[arc.to as usize], self.nodes[arc.from as usize]), minus(to, from)) > 0.0
    }
}
