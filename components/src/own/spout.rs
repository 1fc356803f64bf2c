//! A user's spout. It hands over bytes, so that decoding runs in parallel and a bad record is a dead letter.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arrow::array::BinaryViewArray;
use orientstream_runtime::{Arrivals, Cut, Failure, Inlet, Position, Read, SourceBlock, Traits};
use orientstream_spec::manifest::{Placed, Settings};
use orientstream_spec::{choice_setting, settings};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::guarded;
use super::setup::Maker;
use super::{Error, Result, Setup};
use crate::formats::{Decoding, Dialect, InputFormat};
use crate::places::{Origin, raw_block};
use crate::plan::{Site, Stage};
use crate::registry::kind_of;
use crate::stored::read_position;
use crate::time::{EventTime, add_event_time};
use crate::types::Fields;

/// Between two calls to a spout that has nothing.
const NAPS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(50));
/// How soon a stop is noticed.
const PATIENCE: Duration = Duration::from_millis(100);

/// A source of records, read by one thread. The manifest says how they are decoded, with `format`, `fields`, `raw` and
/// `event_time`, as for a Kafka spout.
pub trait Spout: Sized + Send + 'static {
    /// Where it stands, which is stored as JSON with each checkpoint. With `()` it cannot go back, so a crash may lose
    /// records.
    type Position: Serialize + DeserializeOwned + 'static;

    /// Reads its keys. It is also called to check a manifest, so it should connect to nothing.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// Connects, and goes on from a checkpoint's position if there is one.
    fn open(&mut self, from: Option<Self::Position>) -> Result;

    /// It should not wait for long, since a block is cut only between two calls.
    fn read(&mut self) -> Result<Next>;

    /// Just after the last record that `read` returned.
    fn position(&self) -> Self::Position;

    /// Every effect of the records before `position` is safe, so the source may forget them.
    fn commit(&mut self, _position: Self::Position) -> Result {
        Ok(())
    }
}

/// What [`Spout::read`] found.
#[derive(Debug)]
#[non_exhaustive]
pub enum Next {
    /// One record's bytes.
    Record(Vec<u8>),
    /// Nothing yet. It is asked again within 50 ms.
    Nothing,
    /// The input has ended.
    End,
}

#[derive(Clone, Copy, Debug)]
struct Format(InputFormat);

choice_setting!(Format {
    "json" => Format(InputFormat::Json),
    "lines" => Format(InputFormat::Lines),
    "csv" => Format(InputFormat::Csv),
    "tsv" => Format(InputFormat::Tsv),
});

settings! {
    struct DecodingKeys {
        format: Placed<Format> = "json",
        fields: Option<Placed<Fields>>,
        raw: Option<Placed<String>>,
        event_time: Option<EventTime>,
        check_format: bool = "true",
    }
}

pub fn plan<S: Spout>(site: &mut Site) -> Option<()> {
    let ours =
        Vec::from_iter([DecodingKeys::keys(), Dialect::record_keys()].concat().iter().map(|key| key.name));
    let (component, made) = (site.component, Maker::plan(site, S::new, &ours));
    let keys = DecodingKeys::read_keys(&component.node, &component.title(), site.problems)?;
    let format = Placed { value: keys.format.value.0, place: keys.format.place };
    let mut decoding = Decoding::read(site, &format, keys.fields.as_ref(), keys.raw.as_ref())?;
    decoding.check_format = keys.check_format;
    let ((maker, _), id, kind, judged) = (made?, component.id.value.clone(), kind_of(site), decoding.clone());
    let reader = Stage::reader(move |opening| {
        let resumed = opening.context.keeping.as_ref().and_then(|keeping| keeping.take_resumed());
        let Position { offsets, detail } = resumed.map(|it| it.position).unwrap_or_default();
        let (mut spout, taken) = (maker.make()?, offsets.get(&0).copied().unwrap_or(0));
        let from = read_position(detail)?;
        guarded(|| spout.open(from)).map_err(Error::into_failure)?;
        if taken > 0 {
            judged.note_resumed();
        }
        let (start, context) = (position_of(&spout, taken)?, opening.context.clone());
        let shared = Arc::new(Shared {
            spout: Mutex::new(spout),
            committed: Mutex::default(),
            is_bulk: false.into(),
            context,
        });
        let origin = opening.places.origin(format!("{id}:"));
        Ok(Reader {
            shared,
            origin,
            start,
            taken,
            has_ended: false,
            nap: NAPS.0,
            handed_over: Instant::now(),
        })
    });
    let reads_once = size_of::<S::Position>() == 0;
    let reader = reader.with_traits(Traits { reads_once, ..Traits::default() });
    let decoded = decoding.add(site, reader.keeps(move |_| vec![("type", kind.to_owned())]));
    add_event_time(site, decoded, keys.event_time)
}

fn position_of(spout: &impl Spout, taken: u64) -> std::result::Result<Position, Failure> {
    let detail = guarded(|| Ok(serde_json::to_value(spout.position())?)).map_err(Error::into_failure)?;
    Ok(Position { offsets: [(0, taken)].into(), detail: Some(detail) })
}

struct Reader<S> {
    shared: Arc<Shared<S>>,
    origin: Origin,
    start: Position,
    taken: u64,
    has_ended: bool,
    nap: Duration,
    handed_over: Instant,
}

/// The last commit comes after the reader has gone, so the spout belongs to the inlet.
struct Shared<S> {
    spout: Mutex<S>,
    /// What the spout has not been told yet.
    committed: Mutex<Option<serde_json::Value>>,
    /// It always has another record, and the topology is what holds it back.
    is_bulk: AtomicBool,
    context: orientstream_runtime::Context,
}

impl<S: Spout> Shared<S> {
    fn tell_commit(&self, spout: &mut S) -> Result {
        let committed = self.committed.lock().take();
        committed.map_or(Ok(()), |position| guarded(|| spout.commit(serde_json::from_value(position)?)))
    }
}

impl<S: Spout> orientstream_runtime::Spout for Reader<S> {
    fn starting_position(&self) -> Position {
        self.start.clone()
    }

    fn read(&mut self, cut: &Cut) -> std::result::Result<Read, Failure> {
        let (began, mut spout) = (Instant::now(), self.shared.spout.lock());
        self.shared.tell_commit(&mut spout).map_err(Error::into_failure)?;
        let (mut records, mut bytes, mut oldest, mut has_run_dry) = (Vec::new(), 0, None, false);
        while records.len() < cut.max_records
            && bytes < cut.max_bytes
            && !self.has_ended
            && !cut.stop.is_requested()
        {
            let until = oldest.map_or(began + PATIENCE, |oldest| oldest + cut.interval);
            if Instant::now() >= until {
                break;
            }
            match guarded(|| spout.read()).map_err(Error::into_failure)? {
                Next::Record(record) => {
                    oldest.get_or_insert_with(Instant::now);
                    (bytes, self.nap) = (bytes + record.len(), NAPS.0);
                    records.push(record);
                }
                Next::Nothing => {
                    cut.stop.sleep_until(until.min(Instant::now() + self.nap));
                    (has_run_dry, self.nap) = (true, (2 * self.nap).min(NAPS.1));
                }
                Next::End => self.has_ended = true,
            }
        }
        let was_held_back = began - self.handed_over > began.elapsed() / 4;
        self.shared.is_bulk.store(was_held_back && !has_run_dry && !records.is_empty(), Relaxed);
        self.handed_over = Instant::now();
        let Some(oldest) = oldest else { return Ok(if self.has_ended { Read::End } else { Read::Nothing }) };
        let places = (self.taken + 1..).take(records.len()).map(|number| self.origin.at(number)).collect();
        self.taken += records.len() as u64;
        Ok(Read::Block(SourceBlock {
            batch: raw_block(places, BinaryViewArray::from_iter_values(records)),
            available: (oldest, self.handed_over),
            position: position_of(&*spout, self.taken)?,
        }))
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.shared.clone()
    }
}

impl<S: Spout> Inlet for Shared<S> {
    fn arrivals(&self, _: Instant) -> Arrivals {
        Arrivals { bulk: self.is_bulk.load(Relaxed), partitions: 1, ..Arrivals::default() }
    }

    fn commit(&self, position: &Position, last: bool) {
        *self.committed.lock() = position.detail.clone();
        if last && let Err(error) = self.tell_commit(&mut self.spout.lock()) {
            self.context.warn(&format!("its last commit failed: {error}"));
        }
    }
}
