//! Nexmark's online auction. It is one stream of events, of which each data set keeps one kind: of every
//! 50, one is a person, three are auctions and the rest are bids.

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Event, EventType};

use crate::object::Object;
use crate::{Fields, Generator, Parameters};

pub const PERSON: Fields = &[
    ("id", "int64"),
    ("name", "string"),
    ("email_address", "string"),
    ("credit_card", "string"),
    ("city", "string"),
    ("state", "string"),
    ("date_time", "timestamp"),
    ("extra", "string"),
];

pub const AUCTION: Fields = &[
    ("id", "int64"),
    ("item_name", "string"),
    ("description", "string"),
    ("initial_bid", "int64"),
    ("reserve", "int64"),
    ("date_time", "timestamp"),
    ("expires", "timestamp"),
    ("seller", "int64"),
    ("category", "int64"),
    ("extra", "string"),
];

pub const BID: Fields = &[
    ("auction", "int64"),
    ("bidder", "int64"),
    ("price", "int64"),
    ("channel", "string"),
    ("url", "string"),
    ("date_time", "timestamp"),
    ("extra", "string"),
];

const EVENTS_AT_SCALE_1: f64 = 1e6;
/// A tenth of the crate's default, so that a small file spans many windows.
const EVENTS_A_SECOND: usize = 1000;
const MOST_AUCTIONS_IN_FLIGHT: u64 = 1_000_000;

pub struct Events {
    events: EventGenerator,
    /// Counts events of all three kinds.
    end: u64,
}

impl Events {
    pub fn new(kind: EventType, Parameters { seed, keys, scale }: Parameters) -> Self {
        let defaults = NexmarkConfig::default();
        let in_flight = |keys: u64| keys.min(MOST_AUCTIONS_IN_FLIGHT) as usize;
        let config = NexmarkConfig {
            base_time: 0,
            first_rate: EVENTS_A_SECOND,
            next_rate: EVENTS_A_SECOND,
            // The crate seeds each event with its id, so a seed picks the stretch of ids to start from.
            first_event_id: (seed % 1_000_003) as usize * 50_000_000,
            in_flight_auctions: keys.map_or(defaults.in_flight_auctions, in_flight),
            ..defaults
        };
        let end = scale.map_or(u64::MAX, |scale| (scale * EVENTS_AT_SCALE_1).round() as u64);
        Self { events: EventGenerator::new(config).with_type_filter(kind), end }
    }
}

impl Generator for Events {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        if self.events.global_offset() >= self.end {
            return false;
        }
        match self.events.next() {
            Some(Event::Person(it)) => {
                let mut object = Object::new(out, PERSON);
                object.number(it.id as u64).text(&it.name).text(&it.email_address).text(&it.credit_card);
                object.text(&it.city).text(&it.state).time(it.date_time).text(&it.extra);
            }
            Some(Event::Auction(it)) => {
                let mut object = Object::new(out, AUCTION);
                object.number(it.id as u64).text(&it.item_name).text(&it.description);
                object.number(it.initial_bid as u64).number(it.reserve as u64);
                object.time(it.date_time).time(it.expires);
                object.number(it.seller as u64).number(it.category as u64).text(&it.extra);
            }
            Some(Event::Bid(it)) => {
                let mut object = Object::new(out, BID);
                object.number(it.auction as u64).number(it.bidder as u64).number(it.price as u64);
                object.text(&it.channel).text(&it.url).time(it.date_time).text(&it.extra);
            }
            None => return false,
        }
        true
    }
}
