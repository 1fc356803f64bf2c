//! From a savepoint to shards, and from shards to a savepoint.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

use super::chain::Chain;
use super::objects::{Objects, Trouble};
use super::record::{Record, SHARED_SLOT, file_name, ids_among, stem};
use super::savepoints::{ADOPTED, Savepoint};
use super::section::{Section, merge, visit_latest, write_entry};
use super::segment::{RunWriter, Scan};
use super::store::StateStore;
use crate::{CheckpointId, Division, Failure, Plan, Shard};

/// Shards number the origins of records alike, unless they found new partitions of several topics in different orders.
const SHARED: Division = Division::Copied(|_, _| 0);

/// `None` for an operator that the plan does not have.
fn division_of(plan: &Plan, operator: &str) -> Option<Division> {
    Some(plan.operators.iter().find(|it| it.id == operator)?.state.as_ref()?.division)
}

fn division_at(plan: &Plan, record: &Record, slot: u32) -> Option<Division> {
    match slot {
        SHARED_SLOT => Some(SHARED),
        _ => division_of(plan, &record.operators.iter().find(|it| it.slot == slot)?.id),
    }
}

/// Gives `visit` each place of a checkpoint as one section, in order.
fn scan(
    objects: &Objects,
    record: &Record,
    mut visit: impl FnMut(Section<Bytes>) -> Result<(), Trouble>,
) -> Result<(), Trouble> {
    let (chain, _) = Chain::verify(objects, &record.runs, &record.tail, 0)?;
    let mut scan = Scan::new(objects, &chain.runs, &chain.tail, HashMap::new());
    while let Some(sections) = scan.next_place()? {
        merge(&sections, true)?.map_or(Ok(()), &mut visit)?;
    }
    Ok(())
}

/// Copies a shard's part of a savepoint among its checkpoints, under the names of `id`.
pub fn adopt_part(
    from: &Objects,
    mut record: Record,
    to: &Objects,
    id: CheckpointId,
    shard: Shard,
    plan: &Plan,
) -> Result<Record, Failure> {
    let name = format!("{}{ADOPTED}", stem(id));
    let mut writer = RunWriter::new(to, &name);
    scan(from, &record, |section| {
        let is_own = match division_at(plan, &record, section.slot) {
            Some(Division::ByKeyGroup) => {
                Shard::of_group(section.group as usize, record.key_groups, shard.of) == shard
            }
            Some(Division::First) => shard.number == 0,
            Some(Division::Copied(_) | Division::Position(_)) => true,
            Some(Division::Transient) | None => false,
        };
        if is_own { writer.push(&section).map_err(Trouble::from) } else { Ok(()) }
    })?;
    (record.runs, record.tail) = (vec![writer.finish()?.files], Bytes::new());
    // Output that the savepoint still owes must be written once.
    record.operators.retain(|operator| !operator.is_sink || shard.number == 0);
    Ok(record)
}

/// The values that shards have for each key of the places that they all copy.
#[derive(Default)]
struct Copies(BTreeMap<u32, BTreeMap<Vec<u8>, Vec<Vec<u8>>>>);

impl Copies {
    fn agree(&self) -> bool {
        self.0.values().flat_map(BTreeMap::values).all(|values| values.iter().all(|it| *it == values[0]))
    }

    fn add(&mut self, section: Section<Bytes>) -> Result<(), Trouble> {
        let entries = self.0.entry(section.group).or_default();
        Ok(visit_latest(&[section], |(key, value)| {
            entries.entry(key.to_vec()).or_default().extend(value.map(<[u8]>::to_vec))
        })?)
    }

    fn write(
        self,
        slot: u32,
        choose: fn(&[u8], &[&[u8]]) -> usize,
        to: &mut RunWriter,
    ) -> Result<(), Failure> {
        self.0.into_iter().try_for_each(|(group, all)| {
            let mut entries = Vec::new();
            for (key, values) in all {
                let values = Vec::from_iter(values.iter().map(Vec::as_slice));
                write_entry(&mut entries, &key, Some(values[choose(&key, &values)]));
            }
            to.push(&Section { slot, group, replaces: true, entries: entries.into() })
        })
    }
}

impl StateStore {
    /// Makes one savepoint of all `shards`, in their order. They have stopped cleanly, with nothing on its way between
    /// them. `plan` is any one's.
    pub fn gather_savepoint(&self, name: &str, shards: &[Self], plan: &Plan) -> Result<Savepoint, Failure> {
        self.check_savepoint_name(name)?;
        let target = self.savepoint_folder(name)?;
        let records = shards.iter().map(Self::settled_record).collect::<Result<Vec<_>, _>>()?;
        let mut whole = joined(&records, plan)?;
        let slots = Vec::from_iter([SHARED_SLOT].into_iter().chain(whole.operators.iter().map(|it| it.slot)));
        let names = Vec::from_iter(slots.iter().map(|slot| format!("{}-slot{slot}", stem(whole.id))));
        // Shards have rising runs of the key groups, so a run for each operator comes out sorted.
        let parts = names.iter().map(|name| (RunWriter::new(&target, name), Copies::default()));
        let mut parts: BTreeMap<u32, _> = slots.into_iter().zip(parts).collect();
        for (number, (shard, record)) in shards.iter().zip(&records).enumerate() {
            scan(&shard.checkpoints(), record, |section| {
                let owner = record.operators.iter().find(|it| it.slot == section.slot);
                let slot = match section.slot {
                    SHARED_SLOT => Some(SHARED_SLOT),
                    _ => owner.and_then(|it| whole.operator(&it.id)).map(|it| it.slot),
                };
                let Some((slot, (writer, copies))) = slot.and_then(|it| Some((it, parts.get_mut(&it)?)))
                else {
                    return Ok(());
                };
                match division_at(plan, &whole, slot) {
                    Some(Division::Copied(_)) => copies.add(section),
                    Some(Division::ByKeyGroup) => Ok(writer.push(&Section { slot, ..section })?),
                    _ if number == 0 => Ok(writer.push(&Section { slot, ..section })?),
                    _ => Ok(()),
                }
            })?;
        }
        let (mut runs, origins_agree) = (Vec::new(), parts[&SHARED_SLOT].1.agree());
        for (slot, (mut writer, mut copies)) in parts {
            if !origins_agree && slot != SHARED_SLOT {
                copies.0.values_mut().for_each(|entries| entries.retain(|key, _| key.is_empty()));
            }
            if let Some(Division::Copied(choose)) = division_at(plan, &whole, slot) {
                copies.write(slot, choose, &mut writer)?;
            }
            runs.extend(Some(writer.finish()?.files).filter(|files| !files.is_empty()));
        }
        whole.runs = runs;
        target.write(&file_name(whole.id), whole.encode())?;
        Ok(Savepoint::new(name, &whole))
    }

    fn settled_record(&self) -> Result<Record, Failure> {
        let objects = self.checkpoints();
        let newest =
            ids_among(&objects.files()?).first().map(|id| Record::read(&objects, *id)).transpose()?;
        let unfinished =
            || Failure::new(format!("{} has output that is not known to be complete", self.location));
        newest.filter(|record| record.settled && !record.awaits_decision).ok_or_else(unfinished)
    }
}

/// The record of all shards together, as yet without state.
fn joined(records: &[Record], plan: &Plan) -> Result<Record, Failure> {
    let mut whole = Record { runs: Vec::new(), tail: Bytes::new(), ..records[0].clone() };
    let is_transient = |id: &str| matches!(division_of(plan, id), Some(Division::Transient));
    whole.operators.retain(|operator| !is_transient(&operator.id));
    for operator in &mut whole.operators {
        if let Some(Division::Position(join)) = division_of(plan, &operator.id) {
            let each = records.iter().filter_map(|record| record.operator(&operator.id));
            operator.position = join(each.map(|it| it.position.clone()).collect())?;
        }
    }
    whole.event_times.clear();
    for (id, time) in records.iter().flat_map(|it| &it.event_times).filter(|(id, _)| !is_transient(id)) {
        // What any shard has made final stays so, and no record is turned away that its own shard would take.
        let pick = if division_of(plan, id).is_some() { i64::max } else { i64::min };
        whole.event_times.entry(id.clone()).and_modify(|known| *known = pick(*known, *time)).or_insert(*time);
    }
    Ok(whole)
}
