//! The vehicles of one key group.
//!
//! A checkpoint has each vehicle under its key, and each waiting point under its time and arrival.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use orientstream_runtime::{Changes, Entry, Failure};
use serde::{Deserialize, Serialize};

use super::network::Network;
use super::track::{Matcher, Point, Track};
use crate::packed::Packed;
use crate::stored::{ensure, put, take, unreadable};
use crate::unsaved::open;

const VEHICLE: u8 = 0;
const WAITING: u8 = 1;

/// An estimate of a vehicle's states and undecided points, which are few.
const BYTES_A_VEHICLE: usize = 2048;

#[derive(Default)]
pub struct Fleet {
    vehicles: HashMap<Vec<u8>, Vehicle>,
    /// Points that the watermark has not passed, by time and then by arrival.
    waiting: BTreeMap<(i64, u64), Waiting>,
    waiting_bytes: usize,
    arrivals: u64,
    /// When silent vehicles were last looked for.
    swept: Option<i64>,
    unsaved: Option<Unsaved>,
}

#[derive(Default)]
struct Unsaved {
    /// The keys of the vehicles that have changed or gone.
    vehicles: Packed,
    /// The points that have begun to wait, and the stored ones that have ceased to.
    waiting: Vec<(i64, u64)>,
    /// Later arrivals are not in the checkpoint.
    arrivals: u64,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    key: Box<[u8]>,
    point: Point,
}

impl Waiting {
    fn bytes(&self) -> usize {
        size_of::<((i64, u64), Self)>() + self.key.len() + self.point.bytes.len()
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Vehicle {
    track: Track,
    /// The wall clock at its last point, in a stream with no event time.
    heard: i64,
    #[serde(skip)]
    is_unsaved: bool,
}

impl Vehicle {
    fn touch(&mut self, key: &[u8], unsaved: &mut Option<Unsaved>) {
        if let Some(unsaved) = unsaved.as_mut().filter(|_| !self.is_unsaved) {
            self.is_unsaved = true;
            unsaved.vehicles.push(key);
        }
    }
}

impl Fleet {
    /// `tracks` says whether checkpoints are kept.
    pub fn new(tracks: bool) -> Self {
        Self { unsaved: tracks.then(Unsaved::default), ..Self::default() }
    }

    /// Matches a point at once, unless its vehicle has had a later one.
    pub fn add(&mut self, key: &[u8], point: Point, clock: i64, matcher: &mut Matcher) -> bool {
        let vehicle = self.vehicles.entry_ref(key).or_default();
        let in_order = vehicle.track.last_time <= Some(point.time);
        if in_order {
            vehicle.touch(key, &mut self.unsaved);
            vehicle.heard = clock;
            vehicle.track.add(point, matcher);
        }
        in_order
    }

    /// Keeps a point until no earlier one can come.
    pub fn keep(&mut self, key: &[u8], point: Point) {
        let waiting = Waiting { key: key.into(), point };
        self.waiting_bytes += waiting.bytes();
        self.arrivals += 1;
        self.unsaved.iter_mut().for_each(|unsaved| unsaved.waiting.push((waiting.point.time, self.arrivals)));
        self.waiting.insert((waiting.point.time, self.arrivals), waiting);
    }

    /// No point before `time` is to come.
    pub fn reach(&mut self, time: i64, matcher: &mut Matcher) {
        while let Some(first) = self.waiting.first_entry().filter(|first| first.key().0 < time) {
            let (place, waiting) = first.remove_entry();
            if let Some(unsaved) = self.unsaved.as_mut().filter(|unsaved| place.1 <= unsaved.arrivals) {
                unsaved.waiting.push(place);
            }
            self.waiting_bytes -= waiting.bytes();
            self.add(&waiting.key, waiting.point, 0, matcher);
        }
        let due = self.swept.map(|swept| swept.saturating_add(matcher.model.sweep_interval()));
        if due <= Some(time) {
            self.swept = Some(time);
            self.advance(|_| time, matcher);
        }
    }

    /// With no event time, each vehicle's own time is taken to have kept up with the wall clock.
    pub fn notice_silence(&mut self, clock: i64, matcher: &mut Matcher) {
        let silence = |vehicle: &Vehicle| clock.saturating_sub(vehicle.heard);
        self.advance(|it| it.track.last_time.unwrap_or_default().saturating_add(silence(it)), matcher);
    }

    fn advance(&mut self, time: impl Fn(&Vehicle) -> i64, matcher: &mut Matcher) {
        self.vehicles.retain(|key, vehicle| {
            let before = matcher.matched.len();
            let stays = vehicle.track.advance(time(vehicle), matcher);
            if !stays || matcher.matched.len() > before {
                vehicle.touch(key, &mut self.unsaved);
            }
            stays
        });
        self.vehicles.shrink_to(2 * self.vehicles.len());
    }

    pub fn save(&mut self, group: usize, changes: &mut Changes) {
        let Some(unsaved) = self.unsaved.as_mut().filter(|it| it.vehicles.rows() + it.waiting.len() > 0)
        else {
            return;
        };
        let unsaved = std::mem::replace(unsaved, Unsaved { arrivals: self.arrivals, ..Unsaved::default() });
        let anew = self.vehicles.is_empty() && self.waiting.is_empty();
        let (mut changes, mut name) = (open(changes, group, anew), Vec::new());
        if anew {
            return;
        }
        for key in unsaved.vehicles.iter() {
            name.clear();
            put(&mut name, &(VEHICLE, key));
            match self.vehicles.get_mut(key) {
                Some(vehicle) => {
                    vehicle.is_unsaved = false;
                    changes.put_with(&name, |value| put(value, vehicle));
                }
                None => changes.remove(&name),
            }
        }
        for place in unsaved.waiting {
            name.clear();
            put(&mut name, &(WAITING, place));
            match self.waiting.get(&place) {
                Some(waiting) => changes.put_with(&name, |value| put(value, waiting)),
                None if place.1 <= unsaved.arrivals => changes.remove(&name),
                None => {}
            }
        }
    }

    pub fn restore(entries: &[Entry], network: &Network) -> Result<Self, Failure> {
        let mut fleet = Self::default();
        for &(mut name, mut value) in entries {
            match take(&mut name)? {
                VEHICLE => {
                    let vehicle: Vehicle = take(&mut value)?;
                    ensure(vehicle.track.is_sound(network))?;
                    fleet.vehicles.insert(take(&mut name)?, vehicle);
                }
                WAITING => {
                    let (place, waiting): ((i64, u64), Waiting) = (take(&mut name)?, take(&mut value)?);
                    fleet.arrivals = fleet.arrivals.max(place.1);
                    fleet.waiting_bytes += waiting.bytes();
                    fleet.waiting.insert(place, waiting);
                }
                _ => return Err(unreadable()),
            }
        }
        Ok(Self { unsaved: Some(Unsaved { arrivals: fleet.arrivals, ..Unsaved::default() }), ..fleet })
    }

    pub fn bytes(&self) -> usize {
        self.vehicles.len() * BYTES_A_VEHICLE + self.waiting_bytes
    }
}
