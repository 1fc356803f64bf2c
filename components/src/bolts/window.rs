use std::time::Duration;

use orientstream_spec::manifest::{Named, Placed, suggest};
use orientstream_spec::{choice_setting, scalar_setting, settings, units};

use super::aggregate::read_aggregation;
use crate::plan::{Inputs, Site};
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::time::{ProcessingTime, micros};
use crate::windows::{CLOCK_FIELD, Grid, WINDOW_FIELDS, Windowed, Windows};

settings! {
    /// Emits aggregates for each key and window, after `window_start`, `window_end` and `window_time`.
    /// Records that come too late go to the stream `id.late`.
    pub struct Window {
        /// What windows are measured in.
        by: Placed<Measure> = "event_time",
        /// The length of a tumbling or sliding window.
        size: Option<Placed<Length>>,
        /// The distance between the starts of sliding windows. Left out, windows tumble.
        slide: Option<Placed<Length>>,
        /// Windows start this long after the multiples of their slide since 1970 in UTC.
        offset: Option<Placed<Duration>>,
        /// Instead of `size`, the silence that ends a key's session. Not with `by: count`.
        gap: Option<Placed<Duration>>,
        /// The event time to go by, where the input has several.
        field: Option<Placed<String>>,
        /// For this long after a window has closed, a record still counts and its row is emitted again.
        allowed_lateness: Option<Placed<Duration>>,
        /// The fields of the key. Left out, each window has one row.
        group_by: Option<Vec<Placed<String>>>,
        /// The results, each a SQL expression over aggregates.
        compute: Named<Placed<String>>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Measure {
    EventTime,
    ProcessingTime,
    Count,
}

choice_setting!(Measure {
    "event_time" => Measure::EventTime,
    "processing_time" => Measure::ProcessingTime,
    "count" => Measure::Count
});

#[derive(Clone, Copy, Debug)]
enum Length {
    Time(Duration),
    Records(u32),
}

scalar_setting!(Length, "a duration such as `10s`, or under `by: count` a number of records", |text| {
    text.trim().parse().ok().map(Length::Records).or_else(|| units::parse_duration(text).map(Length::Time))
});

/// The windows, apart from the time that they go by.
enum Extent {
    Grid(Grid),
    Gap(i64),
}

impl Window {
    fn length(&self, site: &mut Site, length: &Placed<Length>) -> Option<i64> {
        match (length.value, self.by.value == Measure::Count) {
            (Length::Records(records), true) => Some(records.into()),
            (Length::Time(span), false) => Some(micros(span)),
            (Length::Records(_), false) => site.refuse(
                length.place,
                "has a length with no unit",
                "write a duration such as `10s`, or add `by: count` for a number of records",
            ),
            (Length::Time(_), true) => site.refuse(
                length.place,
                "counts records, but has a duration as a length",
                "write a number of records, or remove `by: count`",
            ),
        }
    }

    fn refuse_unused_keys(&self, site: &mut Site) -> Option<()> {
        let (by_count, by_clock) =
            (self.by.value == Measure::Count, self.by.value == Measure::ProcessingTime);
        let rules = [
            (self.gap.is_some(), "has sessions", &["size", "slide", "offset"][..]),
            (by_count, "counts records", &["gap", "offset", "field", "allowed_lateness"]),
            (by_clock, "goes by the clock", &["field", "allowed_lateness"]),
        ];
        let (component, mut sound) = (site.component, Some(()));
        for (_, what, keys) in rules.into_iter().filter(|(applies, ..)| *applies) {
            for entry in component.node.entries().iter().filter(|it| keys.contains(&it.key.as_str())) {
                sound = site.refuse(
                    entry.place,
                    &format!("{what}, so `{}` has no meaning", entry.key),
                    "remove it",
                );
            }
        }
        sound
    }

    fn extent(&self, site: &mut Site) -> Option<Extent> {
        self.refuse_unused_keys(site)?;
        if let Some(gap) = &self.gap {
            return match micros(gap.value) {
                0 => site.refuse(gap.place, "has a `gap` of nothing", "write a duration above 0"),
                gap => Some(Extent::Gap(gap)),
            };
        }
        let Some(written) = &self.size else {
            // One that is written but wrong has been reported already.
            let node = &site.component.node;
            node.get("size").or(node.get("gap")).is_none().then_some(())?;
            let fix =
                "add `size:` for tumbling windows, with `slide:` for sliding ones, or `gap:` for sessions";
            return site.refuse(site.component.id.place, "needs `size` or `gap`", fix);
        };
        let size = self.length(site, written)?;
        let slide = self.slide.as_ref().map_or(Some(size), |slide| self.length(site, slide))?;
        match Grid::new(size, slide, self.offset.as_ref().map_or(0, |offset| micros(offset.value))) {
            Ok(grid) => Some(Extent::Grid(grid)),
            Err(why) => {
                site.refuse(written.place, &format!("has a window that {why}"), "change `size` or `slide`")
            }
        }
    }

    fn event_time(&self, site: &mut Site, shape: &Shape) -> Option<usize> {
        let times = || shape.times.iter().map(|column| shape.name(*column));
        match (&self.field, &shape.times[..]) {
            (_, []) => site.refuse(
                site.component.id.place,
                "goes by event time, which its input does not have",
                "add `event_time: {field: NAME}` to the spout and pass that field on unchanged, \
                 or write `by: processing_time`",
            ),
            (None, [only]) => Some(*only),
            (None, _) => {
                let fix = suggest("add `field:` with one of", "", times());
                site.refuse(site.component.id.place, "has an input with several event times", &fix)
            }
            (Some(field), known) => match site.column(shape, field, "goes by")? {
                column if known.contains(&column) => Some(column),
                _ => {
                    let message = format!("goes by `{}`, which is not an event time", field.value);
                    site.refuse(field.place, &message, &suggest("its input has", &field.value, times()))
                }
            },
        }
    }
}

impl ComponentType for Window {
    fn plan(self, site: &mut Site) -> Option<()> {
        let extent = self.extent(site);
        let mut inputs = site.inputs()?;
        site.require_append_only(&inputs.shape)?;
        let group_by = self.group_by.clone().unwrap_or_default();
        let read = read_aggregation(site, &inputs.shape, &group_by, &self.compute);
        let mut names = group_by.iter().chain(self.compute.0.iter().map(|(name, _)| name));
        if let Some(name) = names.find(|it| WINDOW_FIELDS.contains(&it.value.to_lowercase().as_str())) {
            let message = format!("already emits `{}` for its own windows", name.value);
            return site.refuse(name.place, &message, "leave it out, or give it another name first");
        }
        let time = match self.by.value {
            Measure::EventTime => self.event_time(site, &inputs.shape)?,
            Measure::ProcessingTime | Measure::Count => inputs.shape.width(),
        };
        let (aggregation, route) = read?;
        let (windows, clock) = match extent? {
            Extent::Grid(grid) if self.by.value == Measure::Count => (Windows::Counted(grid), None),
            Extent::Grid(grid) => (Windows::Fixed { time, grid }, Some(grid.processing_time())),
            Extent::Gap(gap) => (Windows::Sessions { time, gap }, Some(ProcessingTime::within(gap))),
        };
        if let Some(clock) = clock.filter(|_| self.by.value == Measure::ProcessingTime) {
            inputs = Inputs::from(clock.add(site, &inputs, CLOCK_FIELD));
        }
        let allowed_lateness = self.allowed_lateness.map_or(0, |lateness| micros(lateness.value));
        Windowed { aggregation, windows, allowed_lateness, route }.add(site, &inputs);
        Some(())
    }
}
