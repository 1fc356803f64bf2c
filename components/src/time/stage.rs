//! The stage that follows event time in the order of the input and sends watermarks.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{TimestampMicrosecondType, UInt64Type};
use orientstream_runtime::{
    Bolt, Changes, Context, Division, Entry, Failure, Output, Route, SourceNews, Traits,
};
use orientstream_spec::manifest::{Period, Placed};
use orientstream_spec::settings;

use super::partition::Doubt;
use super::progress::Progress;
use super::{Announcer, micros, show_instant, wall_clock};
use crate::dead_letters::{DeadLetters, Fault};
use crate::plan::{Inputs, Scaling, Site, Stage, Stream, passing_all};
use crate::registry::ComponentType;
use crate::shape::{PLACE, Shape, WATERMARK, block_of};
use crate::types::{TIMESTAMP, show_type};

const YEARS_0_TO_9999: Range<i64> = -62_167_219_200_000_000..253_402_300_800_000_000;
/// How far a producer's clock may be ahead of ours before its records count as from the future.
const CLOCK_SKEW: Duration = Duration::from_secs(60);
const ADVANCE_STEP: Duration = Duration::from_millis(200);

settings! {
    /// Says which field tells when a record happened, and how far out of order records may come. It is the
    /// spouts' key `event_time` as a bolt, for a time that must first be parsed or computed.
    pub struct EventTime {
        /// A field of type timestamp.
        field: Placed<String>,
        /// How far a record may be behind the latest one of its partition.
        max_delay: Duration = "0s",
        /// A partition that is caught up and has been silent this long holds no other back.
        idle_after: Period = "5s",
        /// Once the whole spout has been silent this long, event time moves on with the clock.
        advance_after: Option<Period>,
        /// A record further ahead than this moves time only if the next two follow it.
        max_jump: Period = "24h",
    }
}

impl ComponentType for EventTime {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        if !site.follows_one_spout(&inputs) {
            let message = "reads records that do not come one by one from a single spout";
            let fix = "give each spout its own, before any union, join or aggregate";
            return site.refuse(site.component.id.place, message, fix);
        }
        add_time_stage(site, &inputs, self, None)
    }
}

/// Adds the stage `id/time` behind a spout's decoder, if the spout has `event_time`.
pub fn add_event_time(site: &mut Site, decoded: Stream, settings: Option<EventTime>) -> Option<()> {
    settings.map_or(Some(()), |settings| add_time_stage(site, &decoded.into(), settings, Some("time")))
}

fn add_time_stage(site: &mut Site, inputs: &Inputs, settings: EventTime, part: Option<&str>) -> Option<()> {
    let mut shape = inputs.shape.clone();
    let column = site.column(&shape, &settings.field, "takes its event time from")?;
    if *shape.data_type(column) != TIMESTAMP {
        let (name, kind) = (shape.name(column), show_type(shape.data_type(column)));
        let message = format!("takes its event time from `{name}`, which is of type {kind}");
        let fix = "declare it as `timestamp`, which also reads counts since 1970, or convert it in a \
                   `select` bolt and put an `event_time` bolt after that";
        return site.refuse(settings.field.place, &message, fix);
    }
    (shape.times, shape.window) = (vec![column], None);
    let advance_after = settings.advance_after.map(|period| period.0);
    if advance_after.is_some() {
        site.needs_one_process(
            settings.field.place,
            "has `advance_after`, and no worker can tell that the whole spout is silent",
            "leave it out, or have the producer send a record now and then",
        );
    }
    let idle_after = settings.idle_after.0.min(advance_after.unwrap_or(Duration::MAX));
    let input = shape.clone();
    let stage = Stage::new("time", move |opening| {
        let (context, dead_letters) = (opening.context.clone(), opening.dead_letters.clone());
        let marks_rows = opening.wants(0, WATERMARK);
        Ok(move || Timekeeper {
            shape: input.clone(),
            column,
            marks_rows,
            max_jump: micros(settings.max_jump.0),
            idle_after,
            advance_after,
            progress: Progress::new(micros(settings.max_delay)),
            silence: None,
            announcer: Announcer::default(),
            warned: false,
            context: context.clone(),
            dead_letters: dead_letters.clone(),
        })
    });
    let traits =
        Traits { ordered: true, sets_watermark: true, idle_after: Some(idle_after), ..Traits::default() };
    let needs = passing_all(&shape).filter(|(output, _)| *output != WATERMARK);
    let stage = stage.scaled(Scaling::Single).with_traits(traits).can_fail(true);
    let field = shape.name(column).to_owned();
    let stage = stage.keeps(|_| vec![("event time", field)]).divided(Division::Copied(Progress::choose));
    let stage = part.into_iter().fold(stage, Stage::part);
    let timed = site.add(stage.fed(&inputs.streams, Route::Global, [column]).emits(shape, needs));
    site.watch_gaps(timed, micros(settings.max_delay), idle_after);
    Some(())
}

struct Timekeeper {
    shape: Shape,
    column: usize,
    marks_rows: bool,
    max_jump: i64,
    idle_after: Duration,
    advance_after: Option<Duration>,
    progress: Progress,
    /// Since when every partition has been idle, and the watermark then.
    silence: Option<(Instant, i64)>,
    announcer: Announcer,
    warned: bool,
    context: Context,
    dead_letters: DeadLetters,
}

impl Timekeeper {
    /// The rows that have a time. The others become dead letters.
    fn timed(&self, batch: &RecordBatch, out: &mut Output) -> Result<RecordBatch, Failure> {
        let times = batch.column(self.column).as_primitive::<TimestampMicrosecondType>();
        let is_usable = |time: Option<i64>| time.is_some_and(|time| YEARS_0_TO_9999.contains(&time));
        let fault = |(row, time): (usize, Option<i64>)| {
            let why = if time.is_none() { "is missing or null" } else { "is not in the years 0 to 9999" };
            (row, format!("its event time `{}` {why}", self.shape.name(self.column)))
        };
        let faults: Vec<Fault> = times.iter().enumerate().filter(|it| !is_usable(it.1)).map(fault).collect();
        if faults.is_empty() {
            return Ok(batch.clone());
        }
        self.dead_letters.report(&self.shape, batch, &faults, out)?;
        let usable: Vec<bool> = times.iter().map(is_usable).collect();
        Ok(filter_record_batch(batch, &BooleanArray::from(usable))?)
    }

    fn send(&mut self, out: &mut Output) {
        self.announcer.send(self.progress.watermark(), self.progress.is_idle(), out);
        if self.silence.is_some() {
            out.wake_at(Instant::now() + ADVANCE_STEP);
        }
    }
}

impl Bolt for Timekeeper {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let batch = self.timed(batch, out)?;
        let places = batch
            .column(PLACE)
            .as_primitive_opt::<UInt64Type>()
            .ok_or_else(|| {
                Failure::new(
                    "its records no longer say which partition they are from; move it nearer to the spout",
                )
            })?
            .values();
        let times = batch.column(self.column).as_primitive::<TimestampMicrosecondType>().values();
        let doubt = Doubt { max_jump: self.max_jump, future: wall_clock() + micros(CLOCK_SKEW) };
        let mut columns = batch.columns().to_vec();
        if self.marks_rows {
            let mut watermarks = Vec::with_capacity(times.len());
            self.progress.observe(places, times, doubt, |watermark| watermarks.push(watermark));
            columns[WATERMARK] = Arc::new(Int64Array::from(watermarks));
        } else {
            self.progress.observe(places, times, doubt, |_| {});
        }
        if let Some(stray) = self.progress.take_stray().filter(|_| !self.warned) {
            self.warned = true;
            self.context.warn(&format!(
                "a record is stamped {}, far ahead of those around it; it is kept, but does not move event time",
                show_instant(stray)
            ));
        }
        out.emit(block_of(columns, batch.num_rows()));
        self.send(out);
        Ok(())
    }

    fn source_news(&mut self, news: SourceNews, out: &mut Output) -> Result<(), Failure> {
        match news {
            SourceNews::Partition { origin, idle } => self.progress.set_idle(origin, idle),
            SourceNews::Missed { .. } => return Ok(()),
            SourceNews::Ended => {
                self.advance_after = None;
                self.progress.set_idle(None, true);
            }
        }
        let watermark = self.progress.watermark();
        let advances = self.advance_after.is_some() && self.progress.is_idle() && watermark > i64::MIN;
        self.silence = advances.then(|| self.silence.unwrap_or((Instant::now(), watermark)));
        self.send(out);
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        // The tick that follows a rise only tells of idleness, or the two would chase each other.
        if let Some((since, watermark)) = self.silence.filter(|_| self.announcer.sent_idle) {
            let silent_for = self.idle_after + since.elapsed();
            if self.advance_after.is_some_and(|after| silent_for >= after) {
                self.progress.raise_to(watermark + micros(silent_for));
            }
        }
        self.send(out);
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        self.progress.save(changes);
        Ok(())
    }

    /// The tick that follows sends the watermark again, since no operator keeps those of its origins.
    fn restore(&mut self, _: usize, entries: &[Entry]) -> Result<(), Failure> {
        self.progress.restore(entries)
    }
}
