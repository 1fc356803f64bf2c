//! Seeded data generators. Our own use integer arithmetic alone, so a seed gives the same bytes on every
//! platform. TPC-H and Nexmark come from the `tpchgen` and `nexmark` crates.
//!
//! ```
//! let mut ids = orientstream_datasets::Dataset::Ids.generator(0, None);
//! let mut record = Vec::new();
//! ids.write_next(&mut record);
//! assert_eq!(record, br#"{"id":0}"#);
//! ```
//!
//! This crate is internal to `orientstream`, and any release may change it.

mod auctions;
mod digits;
mod ids;
mod logs;
mod object;
mod random;
mod roads;
mod sensors;
mod sentences;
mod time;
mod tpch;
mod traffic;

use std::ops::RangeInclusive;

use nexmark::event::EventType;

/// A sequence of records.
pub trait Generator: Send {
    /// Appends one record with no newline, or returns false at the end.
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool;
}

/// Names, each with its type as a manifest writes it.
pub type Fields = &'static [(&'static str, &'static str)];

/// TPC-H has no suppliers much below the first, and is not defined above the second.
const SCALES: RangeInclusive<f64> = 0.001..=100_000.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Parameters {
    pub seed: u64,
    /// The number of distinct words, codes, ids, devices, vehicles or open auctions. Zero counts as one.
    pub keys: Option<u64>,
    /// TPC-H's scale factor, which is 1 when left out. For Nexmark it is millions of events of all three
    /// kinds, and without it there is no end.
    pub scale: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dataset {
    Sentences,
    TimedSentences,
    Logs,
    LogLines,
    Ids,
    Sensors,
    Traffic,
    Roads,
    Customer,
    Orders,
    Lineitem,
    Person,
    Auction,
    Bid,
}

use Dataset::*;

impl Dataset {
    pub const ALL: &[Dataset] = &[
        Sentences,
        TimedSentences,
        Logs,
        LogLines,
        Ids,
        Sensors,
        Traffic,
        Roads,
        Customer,
        Orders,
        Lineitem,
        Person,
        Auction,
        Bid,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Sentences => "sentences",
            TimedSentences => "timed_sentences",
            Logs => "logs",
            LogLines => "log_lines",
            Ids => "ids",
            Sensors => "sensors",
            Traffic => "traffic",
            Roads => "roads",
            Customer => "customer",
            Orders => "orders",
            Lineitem => "lineitem",
            Person => "person",
            Auction => "auction",
            Bid => "bid",
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Sentences => "Lines of 10 words, drawn by Zipf's law from 50,000",
            TimedSentences => "The same lines with times, about 100 a second",
            Logs => "A web service's log, with 200 codes drawn by Zipf's law",
            LogLines => "A log as lines of text, in Log4j's layout",
            Ids => "Ids that count up from 0",
            Sensors => "Readings of 100 thermometers, with rare spikes",
            Traffic => "Noisy GPS points of 200 vehicles that drive on `roads`",
            Roads => "The road network of `traffic`, as one line of GeoJSON",
            Customer => "TPC-H's customers: 150,000 at scale 1",
            Orders => "TPC-H's orders: 1.5 million at scale 1",
            Lineitem => "TPC-H's line items: 6 million at scale 1",
            Person => "Nexmark's people: 20,000 of the million events at scale 1",
            Auction => "Nexmark's auctions: 60,000 of the million events at scale 1",
            Bid => "Nexmark's bids: 920,000 of the million events at scale 1",
        }
    }

    /// The JSON fields. `None` for plain lines.
    pub fn fields(self) -> Option<Fields> {
        Some(match self {
            Sentences | LogLines | Roads => return None,
            TimedSentences => sentences::TIMED_FIELDS,
            Logs => logs::FIELDS,
            Ids => ids::FIELDS,
            Sensors => sensors::FIELDS,
            Traffic => traffic::FIELDS,
            Customer => tpch::CUSTOMER,
            Orders => tpch::ORDERS,
            Lineitem => tpch::LINEITEM,
            Person => auctions::PERSON,
            Auction => auctions::AUCTION,
            Bid => auctions::BID,
        })
    }

    fn is_fixed(self) -> bool {
        matches!(self, Roads | Customer | Orders | Lineitem)
    }

    pub fn has_scale(self) -> bool {
        matches!(self, Customer | Orders | Lineitem | Person | Auction | Bid)
    }

    pub fn ends(self, parameters: Parameters) -> bool {
        self.is_fixed() || (self.has_scale() && parameters.scale.is_some())
    }

    /// The parameter that this data set cannot honour, if there is one, and why.
    pub fn objection(self, parameters: Parameters) -> Option<(&'static str, String)> {
        let fixed = || format!("the records of `{}` are always the same", self.name());
        match parameters {
            Parameters { seed: 1.., .. } if self.is_fixed() => Some(("seed", fixed())),
            Parameters { keys: Some(_), .. } if self.is_fixed() => Some(("keys", fixed())),
            Parameters { scale: Some(_), .. } if !self.has_scale() => {
                Some(("scale", "only the data sets of TPC-H and Nexmark have one".to_owned()))
            }
            Parameters { scale: Some(scale), .. } if !SCALES.contains(&scale) => {
                Some(("scale", format!("it must be from {} to {}", SCALES.start(), SCALES.end())))
            }
            _ => None,
        }
    }

    /// [`Dataset::generator_with`] for a data set that needs no scale.
    pub fn generator(self, seed: u64, keys: Option<u64>) -> Box<dyn Generator> {
        self.generator_with(Parameters { seed, keys, scale: None })
    }

    /// Whatever [`Dataset::objection`] names is ignored, or brought within its range.
    pub fn generator_with(self, Parameters { seed, keys, scale }: Parameters) -> Box<dyn Generator> {
        let keys = keys.map(|keys| keys.max(1));
        let scale = scale.map(|scale| scale.max(*SCALES.start()).min(*SCALES.end()));
        let events = |kind| Box::new(auctions::Events::new(kind, Parameters { seed, keys, scale }));
        match self {
            Sentences => Box::new(sentences::Sentences::new(seed, keys)),
            TimedSentences => Box::new(sentences::TimedSentences::new(seed, keys)),
            Logs => Box::new(logs::Logs::new(seed, keys)),
            LogLines => Box::new(logs::LogLines::new(seed, keys)),
            Ids => Box::new(ids::Ids::new(keys)),
            Sensors => Box::new(sensors::Sensors::new(seed, keys)),
            Traffic => Box::new(traffic::Traffic::new(seed, keys)),
            Roads => Box::new(roads::Map(Some(roads::Town::new()))),
            Customer => tpch::customer(scale.unwrap_or(1.0)),
            Orders => tpch::orders(scale.unwrap_or(1.0)),
            Lineitem => tpch::lineitem(scale.unwrap_or(1.0)),
            Person => events(EventType::Person),
            Auction => events(EventType::Auction),
            Bid => events(EventType::Bid),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn records(dataset: Dataset, seed: u64, keys: Option<u64>, count: usize) -> Vec<String> {
        let mut generator = dataset.generator(seed, keys);
        let next = |_| {
            let mut record = Vec::new();
            generator.write_next(&mut record).then(|| String::from_utf8(record).unwrap())
        };
        (0..count).map_while(next).collect()
    }

    #[test]
    fn the_seed_alone_decides_the_records() {
        for dataset in [Sentences, TimedSentences, Logs, LogLines, Sensors, Traffic, Person, Auction, Bid] {
            assert_eq!(records(dataset, 1, None, 50), records(dataset, 1, None, 50));
            assert_ne!(records(dataset, 1, None, 50), records(dataset, 2, None, 50));
        }
    }

    #[test]
    fn any_number_of_keys_gives_one_line_records() {
        for &dataset in Dataset::ALL {
            for keys in [0, 1, u64::MAX] {
                let records = records(dataset, u64::MAX, Some(keys), 500);
                assert!(records.iter().all(|record| !record.is_empty() && !record.contains('\n')));
            }
        }
    }

    #[test]
    fn ids_count_up_and_wrap_at_the_keys() {
        assert_eq!(records(Dataset::Ids, 9, Some(2), 3), [r#"{"id":0}"#, r#"{"id":1}"#, r#"{"id":0}"#]);
        assert_eq!(records(Dataset::Ids, 9, None, 1001)[1000], r#"{"id":1000}"#);
    }
}
