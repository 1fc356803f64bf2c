//! The vehicles of one key group.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::track::{Matcher, Point, Track};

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
}

struct Waiting {
    key: Box<[u8]>,
    point: Point,
}

impl Waiting {
    fn bytes(&self) -> usize {
        size_of::<((i64, u64), Self)>() + self.key.len() + self.point.bytes.len()
    }
}

#[derive(Default)]
struct Vehicle {
    track: Track,
    /// The wall clock at its last point, in a stream with no event time.
    heard: i64,
}

impl Fleet {
    /// Matches a point at once, unless its vehicle has had a later one.
    pub fn add(&mut self, key: &[u8], point: Point, clock: i64, matcher: &mut Matcher) -> bool {
        let vehicle = self.vehicles.entry_ref(key).or_default();
        let in_order = vehicle.track.last_time <= Some(point.time);
        if in_order {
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
        self.waiting.insert((waiting.point.time, self.arrivals), waiting);
    }

    /// No point before `time` is to come.
    pub fn reach(&mut self, time: i64, matcher: &mut Matcher) {
        while let Some(first) = self.waiting.first_entry().filter(|first| first.key().0 < time) {
            let waiting = first.remove();
            self.waiting_bytes -= waiting.bytes();
            self.add(&waiting.key, waiting.point, 0, matcher);
        }
        let due = self.swept.map(|swept| swept.saturating_add(matcher.model.sweep_interval()));
        if due <= Some(time) {
            self.swept = Some(time);
            self.retain(|vehicle| vehicle.track.advance(time, matcher));
        }
    }

    /// With no event time, each vehicle's own time is taken to have kept up with the wall clock.
    pub fn notice_silence(&mut self, clock: i64, matcher: &mut Matcher) {
        self.retain(|Vehicle { track, heard }| {
            track.last_time.is_some_and(|last| track.advance(last.saturating_add(clock - *heard), matcher))
        });
    }

    fn retain(&mut self, mut keeps: impl FnMut(&mut Vehicle) -> bool) {
        self.vehicles.retain(|_, vehicle| keeps(vehicle));
        self.vehicles.shrink_to(2 * self.vehicles.len());
    }

    pub fn bytes(&self) -> usize {
        self.vehicles.len() * BYTES_A_VEHICLE + self.waiting_bytes
    }
}
