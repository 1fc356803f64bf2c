//! Bounded shortest paths between spots. Arcs carry the labels, so that turning back can have a price.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::network::{Network, Spot};

/// Turning back counts as this many metres, or noise would pass for a dash into a side street.
const U_TURN: f64 = 50.0;
/// Bounds the work for one pair of points, however dense the map.
const MOST_ARCS: usize = 20_000;

/// How far it is to somewhere.
#[derive(Clone, Copy, Default)]
pub struct Way {
    pub metres: f64,
    /// The metres, and the price of any turns.
    pub cost: f64,
}

/// One search, whose memory the next one reuses.
#[derive(Default)]
pub struct Routes {
    /// The way to each reached arc's start, and the arc before it.
    reached: HashMap<u32, (Way, u32)>,
    /// A cost's bits, which sort as it does, with its metres' bits, the arc and the arc before.
    frontier: BinaryHeap<Reverse<(u64, u64, u32, u32)>>,
}

impl Routes {
    /// Finds the ways from `from` to every one of `targets` that costs at most `limit`.
    pub fn search(
        &mut self,
        network: &Network,
        from: Spot,
        targets: impl Iterator<Item = u32> + Clone,
        limit: f64,
    ) {
        self.reached.clear();
        self.frontier.clear();
        let mut missing = targets.clone().filter(|arc| *arc != from.arc).count();
        self.leave(network, from.arc, Way { metres: -from.offset, cost: -from.offset }, limit);
        while missing > 0
            && self.reached.len() < MOST_ARCS
            && let Some(Reverse((cost, metres, arc, before))) = self.frontier.pop()
        {
            if arc != from.arc
                && let Entry::Vacant(entry) = self.reached.entry(arc)
            {
                let way = Way { metres: f64::from_bits(metres), cost: f64::from_bits(cost) };
                entry.insert((way, before));
                missing -= usize::from(targets.clone().any(|target| target == arc));
                self.leave(network, arc, way, limit);
            }
        }
    }

    fn leave(&mut self, network: &Network, number: u32, to_start: Way, limit: f64) {
        let arc = network.arc(number);
        let metres = (to_start.metres + arc.length).max(0.0);
        for next in network.after(number) {
            let turn = if network.arc(next).to == arc.from { U_TURN } else { 0.0 };
            let cost = (to_start.cost + arc.length).max(0.0) + turn;
            if cost <= limit {
                self.frontier.push(Reverse((cost.to_bits(), metres.to_bits(), next, number)));
            }
        }
    }

    /// The way to a target of the search from `from`. Backwards along one arc it is negative, and is noise.
    pub fn way(&self, from: Spot, to: Spot) -> Option<Way> {
        if from.arc == to.arc {
            return Some(Way { metres: to.offset - from.offset, cost: to.offset - from.offset });
        }
        let (way, _) = self.reached.get(&to.arc)?;
        Some(Way { metres: way.metres + to.offset, cost: way.cost + to.offset })
    }

    /// The arcs from a target back to the search's start, both included.
    pub fn backwards(&self, target: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(target), |arc| Some(self.reached.get(arc)?.1))
    }
}
