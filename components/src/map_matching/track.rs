//! One vehicle's hidden Markov model, after Newson and Krumm, decoded online by Viterbi's algorithm.
//!
//! A point's states are the spots on nearby arcs. A state is likelier the nearer it is to the point, and a
//! move is likelier the nearer its route's length is to the distance between the points. Costs are negative
//! logarithms of those probabilities. Points leave in the order in which they came.
//!
//! Checkpoints hold a [`Track`] field by field, so the order of its fields and of theirs must not change.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::model::{Method, Model};
use super::network::{Network, Position, Spot, distance};
use super::routes::Routes;

/// A set of states fits the bits of a `u32`.
const MOST_STATES: usize = 24;
/// A state that costs this much more than the best is given up.
const BEAM: f64 = 20.0;
/// Bounds a vehicle's memory, however often it reports.
const MOST_UNDECIDED: usize = 256;
const KM_AN_HOUR_IN_METRES_A_MICROSECOND: f64 = 3.6e6;

#[derive(Serialize, Deserialize)]
pub struct Point {
    pub time: i64,
    pub position: Position,
    /// The packed record, which only passes through.
    pub bytes: Box<[u8]>,
}

pub struct Matched {
    pub bytes: Box<[u8]>,
    pub road: Option<u32>,
    pub speed: Option<f64>,
    /// How many of [`Matcher::entered`] are this point's.
    pub entered: usize,
}

/// What an executor's vehicles share, and where their matches gather.
pub struct Matcher {
    pub network: Arc<Network>,
    pub model: Model,
    pub matched: Vec<Matched>,
    pub entered: Vec<u32>,
    routes: Routes,
    near: Vec<(Spot, f64)>,
    path: Vec<u32>,
}

impl Matcher {
    pub fn new(network: Arc<Network>, model: Model) -> Self {
        let (matched, entered, routes, near, path) = Default::default();
        Self { network, model, matched, entered, routes, near, path }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct State {
    spot: Spot,
    cost: f64,
    /// The best state of the step before.
    back: Option<u8>,
}

/// A point and its states. One that has none takes no part in the model.
#[derive(Serialize, Deserialize)]
struct Step {
    point: Point,
    states: Vec<State>,
    /// It has hardly moved from the last point with states, and so shares that one's road.
    resting: bool,
}

/// A point that has a match of its own.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Decided {
    time: i64,
    position: Position,
    spot: Spot,
    state: u8,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Track {
    undecided: VecDeque<Step>,
    /// The last point with states, and those states.
    head: Option<Position>,
    states: Vec<State>,
    decided: Option<Decided>,
    pub last_time: Option<i64>,
}

impl Track {
    /// Takes the vehicle's next point, which is no earlier than the last.
    pub fn add(&mut self, point: Point, matcher: &mut Matcher) {
        self.advance(point.time, matcher);
        self.last_time = Some(point.time);
        if matcher.model.method == Method::Nearest {
            return self.snap(point, matcher);
        }
        // A move this small may be noise, and says nothing of direction.
        let resting =
            self.head.is_some_and(|it| distance(it, point.position) < 2.0 * matcher.model.gps_error);
        let states = if resting { Vec::new() } else { self.states_for(point.position, matcher) };
        if !states.is_empty() {
            self.head = Some(point.position);
            self.states.clone_from(&states);
        }
        self.undecided.push_back(Step { point, states, resting });
        self.decide(self.converged().max(self.undecided.len().saturating_sub(MOST_UNDECIDED)), matcher);
    }

    /// No point before `time` is to come. Deciding now gives what the next point would have decided first,
    /// so results do not depend on when this is called. Returns false if nothing is left to remember.
    pub fn advance(&mut self, time: i64, matcher: &mut Matcher) -> bool {
        if self.last_time.is_some_and(|last| time.saturating_sub(last) > matcher.model.idle_timeout) {
            self.decide(self.undecided.len(), matcher);
            *self = Self::default();
        }
        let horizon = matcher.model.horizon();
        self.decide(
            self.undecided.partition_point(|it| time.saturating_sub(it.point.time) > horizon),
            matcher,
        );
        self.last_time.is_some()
    }

    /// Whether all that a restored track points to is there.
    pub fn is_sound(&self, network: &Network) -> bool {
        let layers: Vec<_> =
            self.undecided.iter().map(|step| &step.states).filter(|it| !it.is_empty()).collect();
        let fits = |states: &[State], before: usize| {
            let fits =
                |it: &State| network.has(it.spot) && it.back.is_none_or(|back| usize::from(back) < before);
            states.len() <= MOST_STATES && states.iter().all(fits)
        };
        let before = std::iter::once(MOST_STATES).chain(layers.iter().map(|states| states.len()));
        self.undecided.len() <= MOST_UNDECIDED
            && layers.iter().zip(before).all(|(states, before)| fits(states, before))
            && layers.last().is_none_or(|last| last.len() == self.states.len())
            && fits(&self.states, MOST_STATES)
            && self.decided.is_none_or(|decided| network.has(decided.spot))
    }

    fn states_for(&mut self, position: Position, matcher: &mut Matcher) -> Vec<State> {
        let Matcher { network, model, routes, near, .. } = matcher;
        network.near(position, model.radius, near);
        near.truncate(MOST_STATES);
        let unreached = |(spot, _): &(Spot, f64)| State { spot: *spot, cost: f64::INFINITY, back: None };
        let mut states: Vec<State> = near.iter().map(unreached).collect();
        let straight = self.head.map_or(0.0, |head| distance(head, position));
        // Roads bend, so routes outgrow the straight line by more when points are far apart.
        let usual_detour = model.gps_error + straight / 20.0;
        for (before, number) in self.states.iter().zip(0..) {
            routes.search(
                network,
                before.spot,
                near.iter().map(|it| it.0.arc),
                model.longest_route(straight),
            );
            for state in &mut states {
                let Some(way) = routes.way(before.spot, state.spot) else { continue };
                let cost =
                    before.cost + ((way.metres - straight).abs() + way.cost - way.metres) / usual_detour;
                if cost < state.cost {
                    (state.cost, state.back) = (cost, Some(number));
                }
            }
        }
        // With no route from any earlier state, the track has broken and starts anew.
        let broken = !states.is_empty() && states.iter().all(|state| state.back.is_none());
        for (state, (_, away)) in states.iter_mut().zip(near) {
            state.cost = if broken { 0.0 } else { state.cost } + 0.5 * (*away / model.gps_error).powi(2);
        }
        let best = states.iter().map(|state| state.cost).fold(f64::INFINITY, f64::min);
        states.retain_mut(|state| {
            state.cost -= best;
            state.cost <= BEAM
        });
        if broken {
            self.decide(self.undecided.len(), matcher);
        }
        states
    }

    /// The number of leading points on which every surviving path agrees.
    fn converged(&self) -> usize {
        let (mut alive, mut open_from) = ((1u32 << self.states.len()) - 1, self.undecided.len());
        for (index, step) in self.undecided.iter().enumerate().rev().filter(|it| !it.1.states.is_empty()) {
            if alive.count_ones() <= 1 {
                break;
            }
            let living = step.states.iter().enumerate().filter(|(number, _)| alive >> number & 1 == 1);
            alive = living.filter_map(|(_, state)| state.back).fold(0, |set, back| set | 1 << back);
            open_from = index;
        }
        open_from
    }

    /// Emits the first `count` points as the best path has them.
    fn decide(&mut self, count: usize, matcher: &mut Matcher) {
        if count == 0 {
            return;
        }
        let mut chosen = [None; MOST_UNDECIDED + 1];
        let mut best = self.states.iter().position(|state| state.cost == 0.0).map(|number| number as u8);
        for (index, step) in self.undecided.iter().enumerate().rev().filter(|it| !it.1.states.is_empty()) {
            chosen[index] = best;
            best = best.and_then(|number| step.states[usize::from(number)].back);
        }
        for (Step { point, states, resting }, number) in self.undecided.drain(..count).zip(chosen) {
            let Some(number) = number else {
                let beside = self.decided.filter(|_| resting);
                let road = beside.map(|it| matcher.network.arc(it.spot.arc).road);
                let speed = beside.and_then(|it| it.speed(distance(it.position, point.position), point.time));
                matcher.matched.push(Matched { bytes: point.bytes, road, speed, entered: 0 });
                continue;
            };
            let State { spot, back, .. } = states[usize::from(number)];
            let Matcher { network, model, routes, path, .. } = matcher;
            path.clear();
            // A point that was decided in haste may have turned out wrong, and then no route leads here.
            let metres = self.decided.filter(|before| back == Some(before.state)).and_then(|before| {
                let limit = model.longest_route(distance(before.position, point.position));
                routes.search(network, before.spot, [spot.arc].into_iter(), limit);
                path.extend(routes.backwards(spot.arc).skip(1));
                Some(routes.way(before.spot, spot)?.metres.max(0.0))
            });
            emit(&mut self.decided, point, (spot, number), metres, matcher);
        }
    }

    /// The baseline, which takes the nearest arc, and of a road's two directions the one being driven.
    fn snap(&mut self, point: Point, matcher: &mut Matcher) {
        const TIE_METRES: f64 = 0.001;
        let Matcher { network, model, near, matched, .. } = matcher;
        network.near(point.position, model.radius, near);
        let Some(&(nearest, least)) = near.first() else {
            return matched.push(Matched { bytes: point.bytes, road: None, speed: None, entered: 0 });
        };
        let before = self.decided.map(|it| it.position);
        let mut tied = near.iter().take_while(|it| it.1 - least < TIE_METRES).map(|it| it.0);
        let driven =
            tied.find(|spot| before.is_some_and(|it| network.runs_along(spot.arc, it, point.position)));
        let metres = before.map(|before| distance(before, point.position));
        emit(&mut self.decided, point, (driven.unwrap_or(nearest), 0), metres, matcher);
    }
}

/// Emits a point that was reached by the matcher's `path`, which runs backwards.
fn emit(
    last: &mut Option<Decided>,
    point: Point,
    at: (Spot, u8),
    metres: Option<f64>,
    matcher: &mut Matcher,
) {
    let (Matcher { network, path, entered, matched, .. }, (spot, state)) = (matcher, at);
    let (mut road, first) = (last.map(|it| network.arc(it.spot.arc).road), entered.len());
    for next in path.iter().rev().chain([&spot.arc]).map(|arc| network.arc(*arc).road) {
        entered.extend((road.replace(next) != Some(next)).then_some(next));
    }
    let speed = last.zip(metres).and_then(|(last, metres)| last.speed(metres, point.time));
    matched.push(Matched { bytes: point.bytes, road, speed, entered: entered.len() - first });
    *last = Some(Decided { time: point.time, position: point.position, spot, state });
}

impl Decided {
    fn speed(&self, metres: f64, time: i64) -> Option<f64> {
        (time > self.time).then(|| metres / (time - self.time) as f64 * KM_AN_HOUR_IN_METRES_A_MICROSECOND)
    }
}
