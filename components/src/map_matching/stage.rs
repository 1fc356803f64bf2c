//! The stage that matches points to roads. With event time it sorts each vehicle's points by the
//! watermark. Without, it takes them as they come.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, ListArray, RecordBatch, StringViewArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, TimestampMicrosecondType};
use orientstream_runtime::{Bolt, Changes, Ending, Entry, Failure, GroupState, Keys, Output, Route, Traits};

use super::files::RoadFiles;
use super::fleet::Fleet;
use super::model::Model;
use super::network::position;
use super::track::{Matcher, Point};
use crate::dead_letters::DeadLetters;
use crate::facets::{fields, wanted_fields};
use crate::packed::{Packed, unpack};
use crate::plan::{Inputs, Site, Stage, Stream, passing_all};
use crate::shape::{PLACE, RAW, Shape, WATERMARK, block_of, placeholder};
use crate::time::{LATE, LateRecords, RowWatermarks, wall_clock};
use crate::types::list_of;

pub const ADDED_FIELDS: [&str; 3] = ["road", "speed", "roads"];

const ROWS_PER_BLOCK: usize = 8192;
const SHORTEST_TICK: Duration = Duration::from_millis(100);
const OUT_OF_ORDER: &str =
    "its vehicle has had a later point; sort the input, or give the spout `event_time`";

pub struct MapMatching {
    pub files: RoadFiles,
    pub model: Model,
    pub vehicle: usize,
    pub latitude: usize,
    pub longitude: usize,
    pub time: usize,
    /// What the [`ADDED_FIELDS`] are called.
    pub names: [String; 3],
}

/// What every executor knows of its input.
struct Layout {
    shape: Shape,
    vehicle: usize,
    coordinates: [usize; 2],
    time: usize,
    has_event_time: bool,
    /// The columns that a point keeps, and whether each is read. Its place and its bytes are always among
    /// them, if only as nulls, so that stored points do not depend on what can fail downstream.
    carried: Vec<(usize, bool)>,
    dead_letters: DeadLetters,
    late: LateRecords,
    /// Whether checkpoints are kept.
    tracks: bool,
}

impl MapMatching {
    pub fn add(self, site: &mut Site, inputs: &Inputs, route: Route) -> Stream {
        let Self { files, model, vehicle, latitude, longitude, time, names } = self;
        let (input, shape) = (&inputs.shape, inputs.shape.clone());
        let has_event_time = input.times.contains(&time);
        let types = [DataType::Utf8View, DataType::Float64, list_of(DataType::Utf8View)];
        let mut matched = Shape::new(input.fields().chain(names.into_iter().zip(types)));
        matched.times.extend(has_event_time.then_some(time));

        let network = Arc::new(LazyLock::new(move || files.read().map(Arc::new)));
        let (roads, stored, check_only) = (network.clone(), input.clone(), site.options.check_only);
        let facets = move |wanted: &[Vec<bool>]| {
            let roads = (!check_only).then(|| match &**roads {
                Ok(network) => network.fingerprint(),
                Err(why) => format!("unreadable: {why}"),
            });
            let order = if has_event_time { "event time" } else { "arrival" };
            let own = [
                ("road network", roads.unwrap_or_default()),
                ("key", fields(&stored, [vehicle])),
                ("point", [latitude, longitude, time].map(|column| stored.name(column)).join(", ")),
                ("order", order.to_owned()),
                ("stored fields", fields(&stored, wanted_fields(&stored, wanted))),
            ];
            own.into_iter().chain(model.facets()).collect()
        };
        let stage = Stage::new("map_match", move |opening| {
            let network = LazyLock::force(&network).clone().map_err(Failure::new)?;
            let passing = [PLACE, RAW].into_iter().chain(wanted_fields(&shape, &opening.wanted));
            let carried = passing.map(|column| (column, opening.wants(0, column))).collect();
            let layout = Arc::new(Layout {
                late: LateRecords::new(opening, shape.clone()),
                dead_letters: opening.dead_letters.clone(),
                coordinates: [longitude, latitude],
                tracks: opening.context.keeping.is_some(),
                shape,
                vehicle,
                time,
                has_event_time,
                carried,
            });
            let groups = opening.context.key_groups;
            Ok(move || Matching {
                layout: layout.clone(),
                matcher: Matcher::new(network.clone(), model),
                fleets: (0..groups).map(|_| None).collect(),
            })
        });
        let tick = Duration::from_micros(model.sweep_interval() as u64).max(SHORTEST_TICK);
        let traits = match has_event_time {
            true => Traits { event_time: true, time_lag: model.max_lag, ..Traits::default() },
            false => Traits { tick: Some(tick), ..Traits::default() },
        };
        let reads =
            [vehicle, latitude, longitude, time].into_iter().chain(has_event_time.then_some(WATERMARK));
        let stage = stage.fed(&inputs.streams, route, reads).can_fail(true).stateful().with_traits(traits);
        let stage =
            stage.emits(matched, passing_all(input)).also_emits("late", input.clone(), passing_all(input));
        let main = site.add(stage.keeps(facets));
        site.publish("late", site.sibling(&main, LATE));
        main
    }
}

struct Matching {
    layout: Arc<Layout>,
    matcher: Matcher,
    fleets: Vec<Option<Box<Fleet>>>,
}

impl Matching {
    fn each_fleet(
        &mut self,
        out: &mut Output,
        act: impl Fn(&mut Fleet, &mut Matcher),
    ) -> Result<(), Failure> {
        for group in 0..self.fleets.len() {
            if let Some(fleet) = &mut self.fleets[group] {
                act(fleet, &mut self.matcher);
            }
            if self.matcher.matched.len() >= ROWS_PER_BLOCK {
                self.emit(out)?;
            }
        }
        self.emit(out)
    }

    fn emit(&mut self, out: &mut Output) -> Result<(), Failure> {
        let (matched, entered) =
            (std::mem::take(&mut self.matcher.matched), std::mem::take(&mut self.matcher.entered));
        let (Layout { shape, carried, .. }, network) = (&*self.layout, &self.matcher.network);
        let mut entered = entered.into_iter();
        for points in matched.chunks(ROWS_PER_BLOCK) {
            let mut columns = vec![placeholder(points.len()); shape.width()];
            let types = carried.iter().map(|(column, _)| shape.data_type(*column));
            let values = carried.iter().zip(unpack(points.iter().map(|point| &*point.bytes), types)?);
            values
                .filter(|((_, is_read), _)| *is_read)
                .for_each(|((column, _), values)| columns[*column] = values);
            let road: StringViewArray = points.iter().map(|it| Some(network.road_id(it.road?))).collect();
            let speed: Float64Array = points.iter().map(|point| point.speed).collect();
            let offsets = OffsetBuffer::<i32>::from_lengths(points.iter().map(|point| point.entered));
            let ids = entered.by_ref().take(offsets[points.len()] as usize).map(|it| network.road_id(it));
            let item = Arc::new(Field::new_list_field(DataType::Utf8View, true));
            let roads =
                ListArray::try_new(item, offsets, Arc::new(StringViewArray::from_iter_values(ids)), None)?;
            columns.extend([Arc::new(road) as ArrayRef, Arc::new(speed), Arc::new(roads)]);
            out.emit(block_of(columns, points.len()));
        }
        Ok(())
    }
}

impl Bolt for Matching {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let Self { layout, matcher, fleets } = self;
        let typed = |column: &usize| match batch.column(*column) {
            absent if absent.data_type().is_null() => {
                new_null_array(layout.shape.data_type(*column), absent.len())
            }
            present => present.clone(),
        };
        let unread = placeholder(batch.num_rows());
        let carried =
            layout.carried.iter().map(|(at, is_read)| if *is_read { batch.column(*at) } else { &unread });
        let records = Packed::of(carried, batch.num_rows())?;
        let [longitudes, latitudes] = layout.coordinates.map(|it| cast(batch.column(it), &DataType::Float64));
        let (longitudes, latitudes, times) = (longitudes?, latitudes?, typed(&layout.time));
        let point = |row: usize| {
            let mut needed = [layout.vehicle, layout.time].into_iter().chain(layout.coordinates);
            if let Some(column) = needed.find(|column| batch.column(*column).is_null(row)) {
                return Err(format!("it has no `{}`", layout.shape.name(column)));
            }
            let degrees = |column: &ArrayRef| column.as_primitive::<Float64Type>().value(row);
            let position = position(degrees(&longitudes), degrees(&latitudes))?;
            let time = times.as_primitive::<TimestampMicrosecondType>().value(row);
            Ok(Point { time, position, bytes: records.get(row).into() })
        };

        let (keys, watermarks) = (Keys::of(batch, &[layout.vehicle]), RowWatermarks::of(batch, out));
        let (mut faults, mut late, clock) = (Vec::new(), Vec::new(), wall_clock());
        for (group, rows, _) in keys.by_group(fleets.len()).iter() {
            let fleet = fleets[group].get_or_insert_with(|| Box::new(Fleet::new(layout.tracks)));
            for row in rows.iter().map(|row| *row as usize) {
                match point(row) {
                    Err(reason) => faults.push((row, reason)),
                    Ok(point) if !layout.has_event_time => {
                        let in_order = fleet.add(keys.get(row), point, clock, matcher);
                        faults.extend((!in_order).then(|| (row, OUT_OF_ORDER.to_owned())));
                    }
                    Ok(point) if point.time < watermarks.at(row) => late.push(row as u32),
                    Ok(point) => fleet.keep(keys.get(row), point),
                }
            }
        }
        faults.sort_unstable();
        late.sort_unstable();
        layout.dead_letters.report(&layout.shape, batch, &faults, out)?;
        layout.late.report(batch, late, out)?;
        self.emit(out)
    }

    fn watermark(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        self.each_fleet(out, |fleet, matcher| fleet.reach(time, matcher))
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        if self.layout.has_event_time {
            return Ok(());
        }
        let clock = wall_clock();
        self.each_fleet(out, |fleet, matcher| fleet.notice_silence(clock, matcher))
    }

    /// After a stop with no checkpoints too: the best match so far is better than losing the point.
    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        if ending == Ending::Stopped && self.layout.tracks { Ok(()) } else { self.watermark(i64::MAX, out) }
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        for (group, fleet) in self.fleets.iter_mut().enumerate() {
            fleet.iter_mut().for_each(|fleet| fleet.save(group, changes));
        }
        Ok(())
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        self.fleets[group] = Some(Box::new(Fleet::restore(entries, &self.matcher.network)?));
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        self.fleets[group].take().map(GroupState::new)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.fleets[group] = Some(state.into_inner());
    }

    fn state_bytes(&self) -> usize {
        self.fleets.iter().flatten().map(|fleet| fleet.bytes()).sum()
    }
}
