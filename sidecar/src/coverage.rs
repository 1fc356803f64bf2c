//! What full coverage would cost for an optional query that does not keep up. It is said once, and again only
//! when much time has passed and the figure has changed a lot.

use orientstream_spec::{OptionalSample, Sample};

use crate::Event;

/// The samples over which a query is judged.
const SPAN: u32 = 5;
const SHORT_BELOW: f64 = 0.9;
const SECONDS_BEFORE_REPEATING: f64 = 300.0;
const CHANGE_WORTH_REPEATING: f64 = 2.0;

#[derive(Default)]
pub(crate) struct FullCoverage(Vec<Query>);

#[derive(Default)]
struct Query {
    span: Span,
    /// Over the whole run, since a query that is shut out shows no cost.
    records: f64,
    cpu_seconds: f64,
    slot_seconds: f64,
    /// When it was last said, and the cores then.
    told: Option<(f64, f64)>,
}

#[derive(Default)]
struct Span {
    samples: u32,
    seconds: f64,
    offered: f64,
    records: f64,
}

impl FullCoverage {
    pub fn review(&mut self, sample: &Sample) -> Vec<Event> {
        self.0.resize_with(sample.optional.len(), Query::default);
        self.0.iter_mut().zip(&sample.optional).filter_map(|(query, own)| query.review(own, sample)).collect()
    }
}

impl Query {
    fn review(&mut self, own: &OptionalSample, sample: &Sample) -> Option<Event> {
        self.records += own.records as f64;
        self.cpu_seconds += own.cores * sample.period_seconds;
        self.slot_seconds += own.slots * sample.period_seconds;
        // Bulk input has no rate to keep up with.
        if sample.sources.iter().any(|source| source.bulk) {
            return None;
        }
        self.span.samples += 1;
        self.span.seconds += sample.period_seconds;
        self.span.offered += own.offered as f64;
        self.span.records += own.records as f64;
        let Span { seconds, offered, records, .. } =
            (self.span.samples == SPAN).then(|| std::mem::take(&mut self.span))?;
        let [cores, slots] =
            [self.cpu_seconds, self.slot_seconds].map(|spent| spent / self.records * offered / seconds);
        let is_news = self.told.is_none_or(|(at, before)| {
            sample.at_seconds - at >= SECONDS_BEFORE_REPEATING
                && cores.max(before) >= CHANGE_WORTH_REPEATING * cores.min(before)
        });
        (records < SHORT_BELOW * offered && cores.is_finite() && is_news).then(|| {
            self.told = Some((sample.at_seconds, cores));
            let (at_seconds, sink) = (sample.at_seconds, own.sink.clone());
            Event::Coverage { at_seconds, sink, coverage: records / offered, cores, slots }
        })
    }
}
