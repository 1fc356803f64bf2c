//! The bolt that adds fields from an HTTP service to each record.

mod cache;
mod pacer;
mod resolver;
mod service;
mod url;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Field, Fields};
use orientstream_runtime::{Bolt, Context, Ending, Failure, Output, Traits};
use orientstream_spec::manifest::{Named, Period, Placed, Rate};
use orientstream_spec::settings;
use parking_lot::Mutex;
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use self::cache::{Cache, CacheKeys};
use self::pacer::Pacer;
use self::service::{Reply, Service};
use self::url::Template;
use crate::dead_letters::DeadLetters;
use crate::formats::{JsonReader, TextWriter};
use crate::plan::{Scaling, Site, Stage, passing_all};
use crate::registry::ComponentType;
use crate::shape::{Shape, block_of};
use crate::types;

/// A field that none of this many replies has is probably misspelt.
const REPLIES_BEFORE_WARNING: usize = 1000;
/// One request a day.
const LOWEST_RATE: f64 = 1.0 / 86_400.0;

settings! {
    /// Sends a GET request for each record, and adds fields of the JSON reply to it. A 404 gives nulls, and
    /// an outage holds the stream back. Each executor has one request in flight.
    pub struct HttpLookup {
        /// The address, with `{field}` in its path or query for a value of the record.
        url: Placed<String>,
        /// The fields to take from the reply, and their types.
        fields: types::Fields,
        /// Headers to send with every request.
        headers: Option<Named<String>>,
        /// How long one attempt may take before it is made again.
        timeout: Period = "5s",
        /// The most requests that all its executors send together, retries included.
        max_rate: Option<Placed<Rate>>,
        /// Reuses each reply, and each 404, for `ttl`. All executors share one cache of `size`, by default 16MiB.
        cache: Option<CacheKeys>,
    }
}

impl ComponentType for HttpLookup {
    fn plan(self, site: &mut Site) -> Option<()> {
        let template = Template::parse(&self.url.value)
            .map_or_else(|(message, fix)| site.refuse(self.url.place, message, fix), Some);
        let headers = header_map(site, self.headers);
        if let Some(rate) = self.max_rate.as_ref().filter(|rate| rate.value.0 < LOWEST_RATE) {
            site.refuse::<()>(
                rate.place,
                "could send nothing at this `max_rate`",
                "raise it, or leave it out",
            );
        }
        let inputs = site.inputs()?;
        let input = inputs.shape;
        site.require_append_only(&input)?;
        for (name, _) in self.fields.0.iter().filter(|(name, _)| input.names().any(|it| it == name.value)) {
            let message = format!("adds the field `{}`, which its input already has", name.value);
            site.refuse::<()>(name.place, &message, "rename the input's field with a `select` bolt first");
        }
        let template = template?;
        let holes: Vec<_> =
            template.fields().map(|it| Placed { value: it.to_owned(), place: self.url.place }).collect();
        let holes = site.key_columns(&input, &holes, "fills its `url` with")?;
        let (route, headers) = (site.stateless_route(&input)?, headers?);

        let added = types::declared(&self.fields);
        let output = Shape::new(input.fields().chain(added.iter().cloned())).with_times_of(&input, Some);
        let (reads, needs, width) = (holes.clone(), passing_all(&input), output.width());
        let max_rate = self.max_rate.map(|rate| rate.value.0);
        let shards = site.options.sharing.as_ref().map_or(1.0, |it| f64::from(it.shard.of));
        let pacer = site.among_regions(|| Pacer::new(max_rate.map(|rate| rate / shards)));
        let gives_way = site.optional_sink().is_some();
        // Records that the cache answers are not held to the rate.
        let max_rate = max_rate.filter(|_| self.cache.is_none());
        let stage = Stage::cloning("http_lookup", move |opening| {
            Ok(Lookup {
                service: Arc::new(Service::new(
                    &template,
                    headers,
                    self.timeout.0,
                    (pacer, gives_way),
                    opening.context,
                )),
                cache: self.cache.map(|keys| Arc::new(Cache::new(keys))),
                wanted: (input.width()..width).map(|column| opening.wants(0, column)).collect(),
                unseen: Arc::new(Mutex::new((0, (0..added.len()).collect()))),
                fields: added.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect(),
                template,
                holes,
                input,
                context: opening.context.clone(),
                dead_letters: opening.dead_letters.clone(),
            })
        });
        let traits = Traits { waits: true, slow_per_record: true, max_rate, ..Traits::default() };
        let stage = stage.fed(&inputs.streams, route, reads).emits(output, needs).can_fail(true);
        site.add(stage.with_traits(traits).scaled(Scaling::UpTo(64)));
        Some(())
    }
}

fn header_map(site: &mut Site, headers: Option<Named<String>>) -> Option<HeaderMap> {
    let parse = |(name, value): (Placed<String>, String)| match (
        HeaderName::try_from(&name.value),
        HeaderValue::try_from(value.trim()),
    ) {
        (Ok(header), Ok(value)) => Some((header, value)),
        _ => {
            let message = format!("cannot send the header `{}`", name.value);
            site.refuse(
                name.place,
                &message,
                "write its name without spaces or `:`, and its value on one line",
            )
        }
    };
    headers.into_iter().flat_map(|named| named.0).map(parse).collect::<Vec<_>>().into_iter().collect()
}

#[derive(Clone)]
struct Lookup {
    service: Arc<Service>,
    cache: Option<Arc<Cache>>,
    template: Template,
    /// The column that fills each hole of the template.
    holes: Vec<usize>,
    input: Shape,
    fields: Fields,
    wanted: Vec<bool>,
    /// The replies so far, and the fields that none of them had and that no warning has named.
    unseen: Arc<Mutex<(usize, Vec<usize>)>>,
    context: Context,
    dead_letters: DeadLetters,
}

impl Lookup {
    fn warn_of_unseen_fields(&self, after_replies: usize) {
        let (replies, unseen) = &mut *self.unseen.lock();
        if *replies >= after_replies {
            for field in unseen.drain(..) {
                let name = self.fields[field].name();
                self.context.warn(&format!("none of the first {replies} replies has the field `{name}`"));
            }
        }
    }
}

impl Bolt for Lookup {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut values: Vec<_> =
            self.holes.iter().map(|column| TextWriter::new(batch.column(*column))).collect();
        let mut reader = JsonReader::new(&self.fields, &self.wanted, batch.num_rows());
        let (mut faults, mut replies) = (Vec::new(), 0);
        for row in 0..batch.num_rows() {
            let values: Option<Vec<&[u8]>> = values.iter_mut().map(|value| value.get(row)).collect();
            let (reply, asked) = match values.map(|values| self.template.fill(&values)) {
                None => (Reply::Absent, None),
                Some(Ok(url)) => {
                    match self.cache.as_ref().and_then(|cache| cache.get(&url, Instant::now())) {
                        Some(reply) => (reply, None),
                        None => (self.service.get(&url, out)?, Some(url)),
                    }
                }
                Some(Err(reason)) => (Reply::Refused(reason), None),
            };
            self.context.progress.fetch_add(1, Ordering::Relaxed);
            let pushed = match &reply {
                Reply::Found(body) => {
                    reader.push(body).map_err(|reason| format!("cannot decode the reply: {reason}"))
                }
                Reply::Absent => {
                    reader.push_nulls();
                    Ok(())
                }
                Reply::Refused(reason) => Err(reason.clone()),
            };
            replies += usize::from(pushed.is_ok() && matches!(reply, Reply::Found(_)));
            match (pushed, self.cache.as_ref().zip(asked)) {
                (Err(reason), _) => faults.push((row, reason)),
                (Ok(()), Some((cache, url))) => cache.put(url, reply, Instant::now()),
                (Ok(()), None) => {}
            }
        }
        {
            let (so_far, unseen) = &mut *self.unseen.lock();
            *so_far += replies;
            unseen.retain(|field| !reader.seen()[*field]);
        }
        self.warn_of_unseen_fields(REPLIES_BEFORE_WARNING);
        self.dead_letters.report(&self.input, batch, &faults, out)?;
        let mut good = batch.clone();
        if !faults.is_empty() {
            let mut keep = vec![true; batch.num_rows()];
            faults.iter().for_each(|(row, _)| keep[*row] = false);
            good = filter_record_batch(batch, &BooleanArray::from(keep))?;
        }
        out.emit(block_of(good.columns().iter().cloned().chain(reader.finish()).collect(), good.num_rows()));
        Ok(())
    }

    fn finish(&mut self, _: Ending, _: &mut Output) -> Result<(), Failure> {
        self.warn_of_unseen_fields(1);
        Ok(())
    }
}
