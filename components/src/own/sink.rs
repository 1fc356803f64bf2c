//! A user's sink.

use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Failure, Output, Traits};

use super::bolt::Shared;
use super::error::{Blame, guarded};
use super::fields::Reading;
use super::setup::Maker;
use super::{Error, Record, Result, Setup};
use crate::facets;
use crate::formats::Encoder;
use crate::plan::{Site, Stage};
use crate::registry::kind_of;

/// Writes records somewhere, at least once: after a crash, those since the last checkpoint come again.
pub trait Sink: Sized + Send + 'static {
    /// The fields that it reads. Its input may have more.
    type In: Record;
    /// The key of an updating input, such as an aggregate's groups. With `()` it takes only append-only streams.
    type Key: Record;

    /// Reads its keys. It is called to check a manifest and then for each executor, so it should connect to nothing.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// In an updating stream, the record replaces the one of its key.
    fn write(&mut self, record: Self::In) -> Result;

    /// In an updating stream, the record of this key has gone.
    fn delete(&mut self, _key: Self::Key) -> Result {
        Err(Error::outage("a row of its input has gone, and its code has no `delete`"))
    }

    /// All that it was given must be safe when this returns, since the source then moves on. It follows every run of
    /// blocks.
    fn flush(&mut self) -> Result;
}

pub fn plan<S: Sink>(site: &mut Site) -> Option<()> {
    let (made, inputs) = (Maker::plan(site, S::new, &[]), site.inputs()?);
    let (input, place) = (inputs.shape.clone(), site.component.id.place);
    let (route, reading, keys) =
        (site.stateless_route(&input), Reading::plan(site, &input), Reading::plan(site, &input)?);
    let ((maker, _), reading) = (made?, reading?);
    let is_our_key =
        |key: &Vec<usize>| key.len() == keys.columns.len() && key.iter().all(|it| keys.columns.contains(it));
    if !input.key.as_ref().is_none_or(is_our_key) {
        let message = format!("reads a stream that is {}", facets::updates(&input));
        return site.refuse(place, &message, "give the sink's `Key` those fields, or window the aggregate");
    }
    site.delivery(&inputs, Some("is written in Rust, and has no transactions"));
    let (changes, tuned) =
        (Encoder::of_keys(&input, [&reading.columns[..], &keys.columns].concat()), maker.clone());
    let reads = changes.reads();
    let stage = Stage::new(kind_of(site), move |opening| {
        let shared = Arc::new((
            Shared { maker, reading, input, dead_letters: opening.dead_letters.clone() },
            keys,
            changes,
        ));
        Ok(move || Executor::<S> { shared: shared.clone(), sink: None })
    });
    site.add(tuned.tune(stage, Traits::default()).fed(&inputs.streams, route?, reads));
    Some(())
}

struct Executor<S: Sink> {
    #[expect(clippy::type_complexity, reason = "it is named in one place")]
    shared: Arc<(Shared<S, S::In>, Reading<S::Key>, Encoder)>,
    sink: Option<S>,
}

impl<S: Sink> orientstream_runtime::Bolt for Executor<S> {
    fn process(
        &mut self,
        _: usize,
        block: &RecordBatch,
        out: &mut Output,
    ) -> std::result::Result<(), Failure> {
        let (Shared { maker, reading, input, dead_letters }, keys, changes) = &*self.shared;
        let (sink, rows, keys, mut faults) =
            (maker.fill(&mut self.sink)?, reading.rows(block)?, keys.rows(block)?, Vec::new());
        changes.encode(block, false, |change| {
            let (row, is_gone) = (change.index, change.value.is_none());
            if let Err(error) =
                guarded(|| if is_gone { sink.delete(keys.get(row)?) } else { sink.write(rows.get(row)?) })
            {
                faults.push((row, error.into_reason(Blame::Outage)?));
            }
            Ok(())
        })?;
        dead_letters.report(input, block, &faults, out)
    }

    fn flush(&mut self, _: &mut Output) -> std::result::Result<(), Failure> {
        self.sink.as_mut().map_or(Ok(()), |sink| guarded(|| sink.flush()).map_err(Error::into_failure))
    }
}
