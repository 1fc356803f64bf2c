//! What a spout's first records say about its manifest: a field may be misspelt, or the format wrong.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Fields, UInt64Type};
use orientstream_runtime::{Context, Ending, Failure};
use parking_lot::Mutex;

use super::records::Decoded;
use crate::places::Places;
use crate::shape::PLACE;

const RECORDS_JUDGED: usize = 1000;
/// Fewer bad records than this prove nothing, even if there are no others.
const FEWEST_FAILURES: usize = 10;

/// Shared by a spout's decoders.
#[derive(Clone)]
pub struct FirstRecords {
    /// `None` once they have been judged.
    tally: Arc<Mutex<Option<Tally>>>,
    fields: Fields,
    check_format: bool,
    context: Context,
    places: Places,
}

#[derive(Default)]
struct Tally {
    good: usize,
    failed: usize,
    seen: Vec<bool>,
    /// The earliest, with its place.
    fault: Option<(u64, String)>,
}

impl FirstRecords {
    pub fn new(fields: Fields, check_format: bool, context: Context, places: Places) -> Self {
        let tally = Tally { seen: vec![false; fields.len()], ..Tally::default() };
        Self { tally: Arc::new(Mutex::new(Some(tally))), fields, check_format, context, places }
    }

    /// Leaves the records unjudged.
    pub fn acquit(&self) {
        *self.tally.lock() = None;
    }

    pub fn note(&self, batch: &RecordBatch, decoded: &Decoded) -> Result<(), Failure> {
        let due = self.tally.lock().take_if(|tally| {
            tally.good += decoded.good.num_rows();
            tally.failed += decoded.faults.len();
            tally.seen.iter_mut().zip(&decoded.seen).for_each(|(so_far, seen)| *so_far |= seen);
            let places = batch.column(PLACE).as_primitive::<UInt64Type>();
            let fault = decoded.faults.first().map(|(row, reason)| (places.value(*row), reason.clone()));
            tally.fault = tally.fault.take().into_iter().chain(fault).min();
            tally.good + tally.failed >= RECORDS_JUDGED
        });
        due.map_or(Ok(()), |tally| self.judge(tally, true))
    }

    pub fn finish(&self, ending: Ending) -> Result<(), Failure> {
        let due = self.tally.lock().take();
        due.map_or(Ok(()), |tally| self.judge(tally, ending == Ending::InputEnded))
    }

    fn judge(&self, Tally { good, failed, seen, fault }: Tally, may_stop: bool) -> Result<(), Failure> {
        if let Some((place, reason)) = fault.filter(|_| self.check_format && failed >= 19 * good) {
            let message = format!(
                "{failed} of the first {} records cannot be read, so the format is probably wrong\n  {}: {reason}",
                good + failed,
                self.places.show(place)
            );
            if may_stop && failed >= FEWEST_FAILURES {
                let fix = "check `format` and `fields`, or set `check_format: false` to go on regardless";
                return Err(Failure::lasting(format!("{message}\n  {fix}")));
            }
            self.context.warn(&message);
        }
        for (field, _) in self.fields.iter().zip(seen).filter(|(_, seen)| good > 0 && !seen) {
            let records = good.min(RECORDS_JUDGED);
            self.context
                .warn(&format!("none of the first {records} records has the field `{}`", field.name()));
        }
        Ok(())
    }
}
