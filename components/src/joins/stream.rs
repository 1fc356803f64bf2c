//! Joins two streams: each row is matched against the other side's rows so far, and then kept.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use orientstream_runtime::{Bolt, Changes, Context, Ending, Entry, Failure, GroupState, Keys, Output};

use super::condition::Condition;
use super::group::Group;
use super::keys::nulls_in;
use super::layout::{Layout, Pairs};
use super::store::Stored;
use super::{LEFT, PAIRS_AT_ONCE, RIGHT, Within};
use crate::lateness::Lateness;
use crate::packed::Packed;
use crate::shape::retractions;
use crate::time::{micros, wall_clock};

pub struct StreamJoin {
    layout: Layout,
    condition: Option<Condition>,
    lateness: Option<[Lateness; 2]>,
    context: Context,
    groups: Vec<Option<Box<Group>>>,
    joined: Pairs,
}

/// A block, as the join sees it.
struct Arrival<'a> {
    side: usize,
    rows: Packed,
    times: Option<&'a [i64]>,
    /// Where rows have a time to live.
    clock: Option<i64>,
    retracted: Option<&'a BooleanArray>,
}

/// Rows that have looked for partners, which the condition has yet to judge.
#[derive(Default)]
struct Probes {
    rows: Vec<Probe>,
    slots: Vec<u32>,
}

struct Probe {
    row: usize,
    group: usize,
    /// `None` if a null keeps it from ever matching.
    entry: Option<u32>,
    /// Where its partners are among the slots.
    partners: std::ops::Range<usize>,
}

impl Arrival<'_> {
    fn takes_back(&self, row: usize) -> bool {
        self.retracted.is_some_and(|retracted| retracted.value(row))
    }
}

impl StreamJoin {
    pub fn new(
        layout: Layout,
        condition: Option<Condition>,
        lateness: Option<[Lateness; 2]>,
        context: Context,
    ) -> Self {
        let groups = (0..context.key_groups).map(|_| None).collect();
        Self { layout, condition, lateness, context, groups, joined: Pairs::default() }
    }

    fn join(&mut self, side: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let (own, count) = (self.layout.sides[side].clone(), self.groups.len());
        let keys = Keys::of(batch, &own.keys);
        let (grouped, tracks) = (keys.by_group(count), self.context.keeping.is_some());
        for (group, ..) in grouped.iter() {
            self.groups[group].get_or_insert_with(|| Box::new(Group::new(tracks)));
        }
        // A row's number depends only on the order of its side, so it is the same at any parallelism.
        let mut numbers =
            vec![0; if own.kept.iter().any(|it| it.input.is_none()) { batch.num_rows() } else { 0 }];
        for (group, rows, _) in grouped.iter().filter(|_| own.kept.iter().any(|it| it.input.is_none())) {
            let numbered = &mut self.groups[group].get_or_insert_default().numbered[side];
            for row in rows {
                numbers[*row as usize] = *numbered * count as i64 + group as i64;
                *numbered += 1;
            }
        }
        let numbers: ArrayRef = Arc::new(Int64Array::from(numbers));
        let kept = own.kept.iter().map(|kept| kept.input.map_or(&numbers, |column| batch.column(column)));
        let arrival = Arrival {
            side,
            rows: Packed::of(kept, batch.num_rows())?,
            times: own
                .time
                .map(|it| &batch.column(it).as_primitive::<TimestampMicrosecondType>().values()[..]),
            clock: matches!(self.layout.within, Within::History { ttl: Some(_) }).then(wall_clock),
            retracted: retractions(batch).filter(|_| own.updating),
        };
        let nulls = nulls_in(batch, own.keys.iter().copied().chain(own.time));
        let mut probes = Probes::default();
        for (group, rows, hashes) in grouped.iter() {
            for (row, hash) in rows.iter().map(|row| *row as usize).zip(hashes) {
                let (state, first) = (self.groups[group].get_or_insert_default(), probes.slots.len());
                let valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                let entry = valid.then(|| state.keys.entry(keys.get(row), *hash));
                let other = &mut state.sides[1 - side];
                entry.inspect(|entry| other.slots(*entry, &mut probes.slots));
                if let (Within::Interval { lower, upper, .. }, Some(times)) =
                    (self.layout.within, arrival.times)
                {
                    let sign = if side == LEFT { 1 } else { -1 };
                    let gap = |slot: u32| {
                        other.times[slot as usize].saturating_sub(times[row]).saturating_mul(sign)
                    };
                    probes.slots.extract_if(first.., |slot| !(lower..=upper).contains(&gap(*slot))).count();
                }
                probes.rows.push(Probe { row, group, entry, partners: first..probes.slots.len() });
                if probes.slots.len() >= PAIRS_AT_ONCE {
                    self.settle(&arrival, &mut probes, out)?;
                }
            }
        }
        self.settle(&arrival, &mut probes, out)
    }

    /// For each slot of `probes`, whether the condition holds.
    fn judge(
        &self,
        arrival: &Arrival,
        probes: &Probes,
        out: &mut Output,
    ) -> Result<Option<Vec<bool>>, Failure> {
        let Some(condition) = self.condition.as_ref().filter(|_| !probes.slots.is_empty()) else {
            return Ok(None);
        };
        let mut pairs = Pairs::default();
        for probe in &probes.rows {
            let Some(group) = &self.groups[probe.group] else { continue };
            for slot in &probes.slots[probe.partners.clone()] {
                let other = group.sides[1 - arrival.side].row(*slot);
                pairs.push(arrival.side, arrival.rows.get(probe.row), other, arrival.takes_back(probe.row));
            }
        }
        condition.judge(&pairs.take(&self.layout)?, out).map(Some)
    }

    /// Emits what the probes found, and keeps or removes their rows.
    fn settle(&mut self, arrival: &Arrival, probes: &mut Probes, out: &mut Output) -> Result<(), Failure> {
        let holds = self.judge(arrival, probes, out)?;
        let (side, pads) = (arrival.side, self.layout.pads);
        // Otherwise a left row is padded only once nothing can match it any more.
        let pads_at_once = pads && self.layout.updating;
        for Probe { row, group, entry, partners } in probes.rows.drain(..) {
            let stores = &mut self.groups[group].get_or_insert_default().sides;
            let (bytes, retracted) = (arrival.rows.get(row), arrival.takes_back(row));
            let (other, mut matches) = (&mut stores[1 - side], 0);
            for at in partners.filter(|at| holds.as_ref().is_none_or(|holds| holds[*at])) {
                let slot = probes.slots[at];
                matches += 1;
                let mut only_match = false;
                if pads && side == RIGHT {
                    only_match = other.count_match(slot, retracted) == u32::from(retracted) && pads_at_once;
                }
                if only_match && !retracted {
                    self.joined.push(LEFT, other.row(slot), &[], true);
                }
                self.joined.push(side, bytes, other.row(slot), retracted);
                if only_match && retracted {
                    self.joined.push(LEFT, other.row(slot), &[], false);
                }
            }
            if pads && side == LEFT && matches == 0 && (pads_at_once || entry.is_none()) {
                self.joined.push(LEFT, bytes, &[], retracted);
            }
            match entry {
                Some(entry) if !retracted => {
                    let time = arrival.times.map(|times| times[row]).or(arrival.clock);
                    let (matches, retractable) =
                        ((pads && side == LEFT).then_some(matches), self.layout.sides[side].updating);
                    stores[side].insert(entry, Stored { bytes, time, matches, retractable });
                }
                Some(_) if !stores[side].retract(bytes) => {
                    return Err(Failure::new(
                        "an update takes back a row that the join never got; between an aggregate and a join, \
                         compute nothing that changes from call to call, such as now() or random()",
                    ));
                }
                _ => {}
            }
        }
        probes.slots.clear();
        // A retraction stays in one block with its replacement.
        if !self.layout.updating && self.joined.rows() >= PAIRS_AT_ONCE {
            out.emit(self.joined.take(&self.layout)?);
        }
        Ok(())
    }

    /// Drops the rows that nothing from `event_time` on can match, or whose time to live is over.
    fn expire(&mut self, event_time: i64, out: &mut Output) -> Result<(), Failure> {
        let before = match self.layout.within {
            Within::History { ttl } => {
                [ttl.map_or(i64::MIN, |ttl| wall_clock().saturating_sub(micros(ttl))); 2]
            }
            _ if event_time == i64::MIN || event_time == i64::MAX => [event_time; 2],
            Within::Interval { lower, upper, .. } => {
                [event_time.saturating_sub(upper), event_time.saturating_add(lower)]
            }
            Within::Window => [event_time + 1; 2],
        };
        for group in self.groups.iter_mut().flatten() {
            for (store, before) in group.sides.iter_mut().zip(before) {
                while let Some(slot) = store.expire_one(before) {
                    if !self.layout.updating && store.stored(slot).matches == Some(0) {
                        self.joined.push(LEFT, store.row(slot), &[], false);
                    }
                }
            }
            group.shrink();
            if !self.layout.updating && self.joined.rows() >= PAIRS_AT_ONCE {
                out.emit(self.joined.take(&self.layout)?);
            }
        }
        if self.joined.rows() > 0 {
            out.emit(self.joined.take(&self.layout)?);
        }
        Ok(())
    }
}

impl Bolt for StreamJoin {
    fn process(&mut self, input: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let side = usize::from(input >= self.layout.first_right_input);
        let timely = match &self.lateness {
            Some(lateness) => lateness[side].timely(batch, out)?,
            None => batch.clone(),
        };
        if matches!(self.layout.within, Within::History { ttl: Some(_) }) {
            self.tick(out)?;
        }
        self.join(side, &timely, out)?;
        self.expire(out.event_time(), out)
    }

    fn watermark(&mut self, time: i64, out: &mut Output) -> Result<(), Failure> {
        self.expire(time, out)
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.expire(out.event_time(), out)
    }

    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        if !self.layout.pads || self.layout.updating {
            return Ok(());
        }
        let waiting: usize = self.groups.iter().flatten().map(|group| group.sides[LEFT].unmatched()).sum();
        match ending {
            Ending::InputEnded => self.expire(i64::MAX, out)?,
            Ending::Stopped if waiting == 0 || self.context.keeping.is_some() => {}
            Ending::Stopped => self
                .context
                .warn(&format!("discarded {waiting} left rows that were still waiting for a match")),
        }
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        for (number, group) in self.groups.iter_mut().enumerate() {
            group.iter_mut().for_each(|group| group.save(number, changes));
        }
        Ok(())
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        self.groups[group] = Some(Box::new(Group::restore(&self.layout, entries)?));
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        self.groups[group].take().map(GroupState::new)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = Some(state.into_inner());
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().flatten().map(|group| group.bytes()).sum()
    }
}
