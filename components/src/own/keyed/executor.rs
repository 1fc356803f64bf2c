//! One executor of a keyed bolt, with the key groups that it owns.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use orientstream_runtime::{
    Bolt, Changes, Ending, Entry, Failure, GroupState, Keys, Output, hash_key, key_group,
};

use super::group::{CLOCK, EVENT_TIME, Group, Slot};
use super::{KeyedBolt, State};
use crate::own::Error;
use crate::own::bolt::{Results, Shared};
use crate::own::fields::Rows;
use crate::shape::{Shape, block_of_fields};

const TIMERS_PER_BLOCK: usize = 8192;
/// By this every timer is due.
const END: [i64; 2] = [i64::MAX; 2];

pub struct Keying<B: KeyedBolt> {
    pub shared: Shared<B, B::In>,
    pub key: Vec<usize>,
    pub groups: usize,
    /// Whether checkpoints are kept.
    pub tracks: bool,
    pub has_event_time: bool,
    pub clock: Box<dyn Fn() -> i64 + Send + Sync>,
}

pub struct Executor<B: KeyedBolt> {
    keying: Arc<Keying<B>>,
    bolt: Option<B>,
    groups: Vec<Option<Group<B::State>>>,
}

impl<B: KeyedBolt> Executor<B> {
    pub fn new(keying: Arc<Keying<B>>) -> Self {
        Self { groups: (0..keying.groups).map(|_| None).collect(), keying, bolt: None }
    }

    /// Fires the timers that are due by `until`. Those that they set wait.
    fn fire(&mut self, until: [i64; 2], out: &mut Output) -> Result<(), Failure> {
        let mut due = Vec::new();
        for (number, group) in
            self.groups.iter().enumerate().filter_map(|(number, it)| Some((number, it.as_ref()?)))
        {
            let timers = [CLOCK, EVENT_TIME].into_iter().flat_map(|kind| group.due(kind, until[kind]));
            due.extend(timers.map(|(time, key)| (*time, number, key.clone())));
        }
        due.sort_unstable();
        let mut seen = hashbrown::HashSet::new();
        let due = Vec::from_iter(due.iter().filter(|(.., key)| seen.insert(key)));
        let Keying {
            shared: Shared { maker, input, dead_letters, .. },
            key: columns,
            clock,
            has_event_time,
            ..
        } = &*self.keying;
        for due in due.chunks(TIMERS_PER_BLOCK) {
            let shape = Shape::new(columns.iter().map(|column| input.field(*column)));
            let values = Keys::decode(
                due.iter().map(|(.., key)| &**key),
                &Vec::from_iter(shape.fields().map(|it| it.1)),
            );
            let (bolt, keys, now) =
                (maker.fill(&mut self.bolt)?, Rows::of(&values)?, [clock(), out.event_time()]);
            let mut results = Results::default();
            for (row, (_, number, key)) in due.iter().enumerate() {
                let Some(group) = &mut self.groups[*number] else { continue };
                group.change(key, |slot| {
                    slot.timers
                        .iter_mut()
                        .zip(until)
                        .for_each(|(timer, until)| _ = timer.take_if(|time| *time <= until));
                    results.add(row, |out| {
                        bolt.timer(
                            keys.get(row)?,
                            &mut State { slot, now, input_has_ended: until == END },
                            out,
                        )?;
                        check_timers(slot, *has_event_time)
                    })
                })?;
            }
            dead_letters.report(&shape, &block_of_fields(values, due.len()), &results.emit(out), out)?;
        }
        Ok(())
    }

    /// Fires what event time has passed, and asks to be woken for the clock's next timer.
    fn settle(&mut self, out: &mut Output) -> Result<(), Failure> {
        // At the end of time a timer that sets another would never stop, so `finish` fires each once.
        if out.event_time() < i64::MAX {
            let mut earliest = i64::MIN;
            // One that is set for no later than the last waits for the next watermark, for the same reason.
            while let Some(next) =
                self.earliest(EVENT_TIME).filter(|it| *it > earliest && *it <= out.event_time())
            {
                earliest = next;
                self.fire([i64::MIN, out.event_time()], out)?;
            }
        }
        if let Some(time) = self.earliest(CLOCK) {
            out.wake_at(Instant::now() + Duration::from_micros((time - (self.keying.clock)()).max(0) as u64));
        }
        Ok(())
    }

    fn earliest(&self, kind: usize) -> Option<i64> {
        self.groups.iter().flatten().filter_map(|group| Some(group.due(kind, i64::MAX).next()?.0)).min()
    }
}

fn check_timers<T>(slot: &Slot<T>, has_event_time: bool) -> Result<(), Error> {
    match slot.timers[EVENT_TIME].is_some() && !has_event_time {
        true => Err(Error::outage("it sets a timer in event time, and its input has no `event_time`")),
        false => Ok(()),
    }
}

impl<B: KeyedBolt> Bolt for Executor<B> {
    fn process(&mut self, _: usize, block: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let Keying { shared, key, groups, tracks, has_event_time, clock } = &*self.keying;
        let (bolt, rows, keys) =
            (shared.maker.fill(&mut self.bolt)?, shared.reading.rows(block)?, Keys::of(block, key));
        // State must not gather under a key that `timer` could not be given.
        let columns = || key.iter().map(|column| block.column(*column));
        let may_have_nulls = columns().any(|it| it.null_count() > 0 || it.data_type().is_nested());
        let doubtful_keys = may_have_nulls.then(|| Rows::<B::Key>::of(columns())).transpose()?;
        let (mut results, now) = (Results::default(), [clock(), out.event_time()]);
        for row in 0..block.num_rows() {
            let key = keys.get(row);
            let group =
                self.groups[key_group(hash_key(key), *groups)].get_or_insert_with(|| Group::new(*tracks));
            group.change(key, |slot| {
                results.add(row, |out| {
                    if let Some(keys) = &doubtful_keys {
                        keys.get(row)?;
                    }
                    bolt.process(rows.get(row)?, &mut State { slot, now, input_has_ended: false }, out)?;
                    check_timers(slot, *has_event_time)
                })
            })?;
        }
        shared.dead_letters.report(&shared.input, block, &results.emit(out), out)?;
        self.settle(out)
    }

    fn watermark(&mut self, _: i64, out: &mut Output) -> Result<(), Failure> {
        self.settle(out)
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.fire([(self.keying.clock)(), i64::MIN], out)?;
        self.settle(out)
    }

    fn finish(&mut self, ending: Ending, out: &mut Output) -> Result<(), Failure> {
        if ending == Ending::InputEnded {
            self.fire(END, out)?;
        }
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        let mut groups = self.groups.iter_mut().enumerate();
        groups.try_for_each(|(number, group)| {
            group.as_mut().map_or(Ok(()), |group| group.save(number, changes))
        })
    }

    fn restore(&mut self, group: usize, entries: &[Entry]) -> Result<(), Failure> {
        self.groups[group] = Some(Group::restore(entries)?);
        Ok(())
    }

    fn take_group(&mut self, group: usize) -> Option<GroupState> {
        self.groups.get_mut(group)?.take().map(GroupState::new)
    }

    fn put_group(&mut self, group: usize, state: GroupState) {
        self.groups[group] = Some(state.into_inner());
    }

    fn state_bytes(&self) -> usize {
        self.groups.iter().flatten().map(Group::bytes).sum()
    }
}
