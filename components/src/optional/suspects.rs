//! The spans of event time in which a `skip` query may have missed records.
//!
//! A missed record that was not late is no earlier than the watermark before its gap, and no more than `max_delay`
//! later than the records that follow it in its partition.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{Bolt, Changes, Entry, Failure, Output, Route, SourceNews, Traits};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::lead::places_of;
use crate::places::origin_of;
use crate::plan::{Scaling, Stage, Stream, passing_all};
use crate::shape::PLACE;
use crate::stored::{put, take};

/// Beyond this many, the oldest two become one.
const MOST_SPANS: usize = 256;
/// The latest of this many records bounds a gap, since any one of them may be late itself.
const WITNESSES: usize = 8;

/// The first and the last time, in microseconds.
pub type Span = (i64, i64);

/// By the operator that found them. A span is here before any watermark that follows its gap has gone on.
#[derive(Clone, Default)]
pub struct Suspects(Arc<Mutex<BTreeMap<String, Vec<Span>>>>);

impl Suspects {
    pub fn spans(&self) -> Vec<Span> {
        self.0.lock().values().flatten().copied().collect()
    }
}

/// The stage that follows `timed`, which is the stream of an origin of watermarks.
pub fn gaps_stage(timed: Stream, max_delay: i64, idle_after: Duration, suspects: Suspects) -> Stage {
    let (shape, column) = (timed.shape.clone(), timed.shape.times[0]);
    let stage = Stage::cloning("gaps", move |opening| {
        let (id, state) = (opening.context.operator.clone(), State { newest: i64::MIN, ..State::default() });
        Ok(GapWatcher { id, column, max_delay, suspects, state, idle: BTreeSet::new(), unsaved: false })
    });
    let traits =
        Traits { ordered: true, event_time: true, idle_after: Some(idle_after), ..Traits::default() };
    let stage = stage.part("gaps").scaled(Scaling::Single).with_traits(traits).keeps(|_| Vec::new());
    stage.fed(&[timed], Route::Global, [PLACE, column]).emits(shape.clone(), passing_all(&shape))
}

#[derive(Clone)]
struct GapWatcher {
    id: String,
    column: usize,
    max_delay: i64,
    suspects: Suspects,
    state: State,
    idle: BTreeSet<Option<u64>>,
    unsaved: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    /// In order, and apart. The last has no end while some partition is `waiting`.
    spans: Vec<Span>,
    /// The partitions that have had no record since their gap.
    waiting: BTreeSet<Option<u64>>,
    /// The latest time that a missed record is measured against.
    newest: i64,
}

impl GapWatcher {
    fn publish(&mut self) {
        self.suspects.0.lock().insert(self.id.clone(), self.state.spans.clone());
        self.unsaved = true;
    }

    fn bound(&mut self, places: &[u64], times: &[i64]) {
        let State { spans, waiting, newest } = &mut self.state;
        waiting.retain(|origin| {
            let own = places
                .iter()
                .zip(times)
                .filter(|(place, _)| origin.is_none_or(|it| it == origin_of(**place)));
            let witnessed = own.take(WITNESSES).map(|(_, time)| *time).max();
            // An idle partition is taken to be no further than the others.
            let by_others = || times.iter().copied().max().filter(|_| self.idle.contains(origin));
            witnessed.or_else(by_others).inspect(|time| *newest = (*newest).max(*time)).is_none()
        });
        if let Some((_, last)) = spans.last_mut().filter(|_| waiting.is_empty()) {
            *last = newest.saturating_add(self.max_delay);
        }
        self.publish();
    }
}

impl Bolt for GapWatcher {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        if !self.state.waiting.is_empty() {
            self.bound(
                places_of(batch),
                batch.column(self.column).as_primitive::<TimestampMicrosecondType>().values(),
            );
        }
        out.emit(batch.clone());
        Ok(())
    }

    fn source_news(&mut self, news: SourceNews, out: &mut Output) -> Result<(), Failure> {
        match news {
            SourceNews::Missed { origin } => {
                let (State { spans, waiting, newest }, watermark) = (&mut self.state, out.event_time());
                let first =
                    spans.pop_if(|(_, last)| *last >= watermark).map_or(watermark, |(first, _)| first);
                spans.push((first, i64::MAX));
                if spans.len() > MOST_SPANS {
                    spans[0].0 = spans.remove(0).0;
                }
                *newest = (*newest).max(watermark.saturating_add(self.max_delay));
                waiting.insert(origin);
                self.publish();
            }
            SourceNews::Partition { origin, idle: true } => _ = self.idle.insert(origin),
            SourceNews::Partition { origin, idle: false } => _ = self.idle.remove(&origin),
            SourceNews::Ended => {}
        }
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        if std::mem::take(&mut self.unsaved) {
            changes.replace(0).put_with(&[], |out| put(out, &self.state));
        }
        Ok(())
    }

    fn restore(&mut self, _: usize, entries: &[Entry]) -> Result<(), Failure> {
        if let Some(&(_, mut value)) = entries.first() {
            self.state = take(&mut value)?;
            self.publish();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_of_format_1_is_read() {
        let State { spans, waiting, newest } = take(&mut &[1, 2, 4, 2, 0, 1, 3, 10][..]).unwrap();
        assert_eq!((spans, waiting, newest), (vec![(1, 2)], [None, Some(3)].into(), 5));
    }
}
