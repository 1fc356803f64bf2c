//! Takes a snapshot through the steps in [`crate::commit`], and removes the files that no checkpoint needs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use orientstream_spec::units::show_seconds;
use orientstream_spec::{Configuration, Role};

use super::chain::Chain;
use super::compaction::Compaction;
use super::faults;
use super::objects::{Objects, Trouble};
use super::ownership::Claim;
use super::record::{OperatorRecord, Record, SHARED_SLOT, file_name, id_in, stem};
use super::recovery::Recovered;
use super::segment::encode;
use crate::{Changes, CheckpointId, Committer, Context, Decider, Failure, Keeping, Position, StateShape};

const RETRY_WAITS: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));
const WAIT_AFTER_FAILED_COMPACTION: Duration = Duration::from_secs(10);

/// What the engine gathered at a barrier. Operators are given by their index.
pub struct Snapshot {
    pub changes: Vec<(usize, Changes)>,
    pub shared_changes: Changes,
    pub positions: Vec<(usize, Position)>,
    pub event_times: BTreeMap<String, i64>,
    pub configuration: Configuration,
    /// A sink has written to the decider's transaction.
    pub transacts: bool,
    /// No sink has had a record since the last checkpoint.
    pub settled: bool,
    /// There is memory to spare for compacting.
    pub may_compact: bool,
}

pub struct Written {
    /// In bytes.
    pub now: u64,
    /// All that the checkpoint consists of.
    pub stored: u64,
    /// Only the decider knows that it counts.
    pub awaited_decision: bool,
}

pub struct Keeper {
    objects: Objects,
    claim: Claim,
    context: Context,
    decider: Option<Box<dyn Decider>>,
    /// For each of the record's operators: its index in the plan, and its part in a commit.
    members: Vec<(usize, Option<Box<dyn Committer>>)>,
    /// As the last checkpoint left it.
    record: Record,
    chain: Chain,
    compaction: Option<Compaction>,
    compacts_from: Instant,
    /// The files that are ours to remove.
    owned: BTreeSet<String>,
    /// The files of the checkpoint before the next, which stays as the one to fall back to.
    previous: BTreeSet<String>,
    is_first: bool,
}

fn names_of(record: &Record) -> BTreeSet<String> {
    record.files().map(|file| file.name.clone()).chain([file_name(record.id)]).collect()
}

impl Keeper {
    /// `operators` has the index, id, role, shape and link of each that keeps state, and all are open.
    pub fn new(
        recovered: Recovered,
        operators: Vec<(usize, String, Role, StateShape, Keeping)>,
        configuration: Configuration,
        context: Context,
    ) -> Self {
        let Recovered { objects, claim, lineage, decider, found, last, upgrade, .. } = recovered;
        let (stored, mut chain) = last.map(|last| (last.record, last.chain)).unzip();
        let mut next_slot = stored.as_ref().map_or(SHARED_SLOT + 1, |stored| stored.next_slot);
        let (mut members, mut records) = (Vec::new(), Vec::new());
        for (index, id, role, StateShape { facets, .. }, keeping) in operators {
            let resumed = stored.as_ref().and_then(|stored| upgrade.resumes(stored, &id));
            let slot = resumed.map_or(next_slot, |resumed| resumed.slot);
            next_slot = next_slot.max(slot + 1);
            let (is_sink, position, prepared) = (role == Role::Sink, Position::default(), Bytes::new());
            records.push(OperatorRecord { id, slot, is_sink, facets, position, prepared });
            members.push((index, keeping.committer.lock().take()));
        }
        let mut chain = chain.take().unwrap_or_default();
        chain.keep_slots(|slot| slot == SHARED_SLOT || records.iter().any(|record| record.slot == slot));
        let ids = || {
            found
                .iter()
                .filter_map(|name| Some((name, id_in(name)?)))
                .filter(|(_, id)| id.epoch <= claim.epoch)
        };
        let number = ids().map(|(_, id)| id).chain(stored.iter().map(|it| it.id)).map(|id| id.number).max();
        let record = Record {
            id: CheckpointId { epoch: claim.epoch, number: number.unwrap_or(0) },
            lineage,
            topology: context.topology.clone(),
            key_groups: context.key_groups,
            taken_at: 0,
            awaits_decision: false,
            last_decided: None,
            settled: true,
            configuration,
            operators: records,
            event_times: BTreeMap::new(),
            next_slot,
            runs: Vec::new(),
            tail: Bytes::new(),
        };
        Self {
            owned: ids().map(|(name, _)| name.clone()).collect(),
            previous: stored.as_ref().map(names_of).unwrap_or_default(),
            objects,
            claim,
            context,
            decider,
            members,
            record,
            chain,
            compaction: None,
            compacts_from: Instant::now(),
            is_first: true,
        }
    }

    /// Returns once the checkpoint counts and its output is visible. `on_failure` hears of each failed write,
    /// which is then tried again.
    pub fn commit(&mut self, snapshot: Snapshot, on_failure: &dyn Fn()) -> Result<Written, Failure> {
        faults::reach("barrier");
        self.record.id.number += 1;
        let (id, may_compact) = (self.record.id, snapshot.may_compact);
        self.prepare(snapshot)?;
        faults::reach("prepared");
        if let Some((decider, last)) =
            self.decider.as_mut().zip(self.record.last_decided).filter(|_| faults::misorders())
        {
            decider.commit(last)?;
        }
        let written = self.store(on_failure)?;
        if let Some(decider) = self.decider.as_mut().filter(|_| self.record.awaits_decision || self.is_first)
        {
            decider.commit(id)?;
            self.record.last_decided = Some(id);
        }
        faults::reach("decided");
        for ((_, committer), operator) in self.members.iter_mut().zip(&mut self.record.operators) {
            let prepared = std::mem::take(&mut operator.prepared);
            committer
                .iter_mut()
                .try_for_each(|it| it.commit(id, &prepared))
                .map_err(|it| it.within(&operator.id))?;
        }
        faults::reach("committed");
        self.is_first = false;
        if self.compaction.is_none() && may_compact && Instant::now() >= self.compacts_from {
            self.compaction = Compaction::start(&self.chain, &self.objects, format!("{}-merged", stem(id)));
        }
        Ok(written)
    }

    fn prepare(&mut self, snapshot: Snapshot) -> Result<(), Failure> {
        let mut sections: Vec<_> = snapshot.shared_changes.into_sections(SHARED_SLOT).collect();
        let member = |index: usize| self.members.iter().position(|(member, _)| *member == index);
        for (index, changes) in snapshot.changes {
            let slot = member(index).map(|member| self.record.operators[member].slot);
            sections.extend(slot.map(|slot| changes.into_sections(slot)).into_iter().flatten());
        }
        for (index, position) in snapshot.positions {
            if let Some(member) = member(index) {
                self.record.operators[member].position = position;
            }
        }
        for ((_, committer), operator) in self.members.iter_mut().zip(&mut self.record.operators) {
            if let Some(committer) = committer {
                operator.prepared =
                    committer.prepare().map_err(|failure| failure.within(&operator.id))?.into();
            }
        }
        if let Some(compaction) = self.compaction.take_if(|compaction| compaction.is_finished()) {
            self.adopt(compaction)?;
        }
        self.chain.add(sections)?;
        let transacts = snapshot.transacts || self.decider.as_ref().is_some_and(|it| it.has_output());
        debug_assert!(
            !(transacts && self.is_first),
            "recovery could not tell whether this checkpoint counts"
        );
        let record = &mut self.record;
        record.taken_at = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        (record.awaits_decision, record.settled) = (transacts, snapshot.settled);
        (record.configuration, record.event_times) = (snapshot.configuration, snapshot.event_times);
        Ok(())
    }

    fn adopt(&mut self, compaction: Compaction) -> Result<(), Failure> {
        match compaction.finish(&mut self.chain) {
            Ok(files) => self.owned.extend(files.into_iter().map(|file| file.name)),
            // Every later checkpoint would rest on the damaged file, so the sooner the user knows the better.
            Err(damaged @ Trouble::Damaged(_)) => {
                return Err(self.check_claim().err().unwrap_or(damaged.into()));
            }
            Err(Trouble::Failed(failure)) => {
                (self.context.notify)(&format!(
                    "checkpoints could not be compacted, and will be later: {failure}"
                ));
                self.compacts_from = Instant::now() + WAIT_AFTER_FAILED_COMPACTION;
            }
        }
        Ok(())
    }

    /// The same checkpoint is tried until it is stored, since a write that failed may yet have arrived.
    fn store(&mut self, on_failure: &dyn Fn()) -> Result<Written, Failure> {
        let (id, mut wait, mut failing_since) = (self.record.id, RETRY_WAITS.0, None);
        loop {
            let failure = match self.try_store() {
                Ok(written) => {
                    if let Some(since) = failing_since.as_ref().map(Instant::elapsed) {
                        let after = show_seconds(since.as_secs_f64());
                        (self.context.notify)(&format!("checkpoints are stored again, after {after}"));
                    }
                    return Ok(written);
                }
                Err(failure) if failure.is_lasting() => return Err(failure),
                Err(failure) => failure,
            };
            self.check_claim()?;
            on_failure();
            if failing_since.is_none() {
                failing_since = Some(Instant::now());
                (self.context.notify)(&format!(
                    "{id} failed: {failure}; it is tried again, output that needs it waits, and nothing is lost"
                ));
            }
            if !self.context.abort.sleep(wait) {
                return Err(failure);
            }
            wait = (2 * wait).min(RETRY_WAITS.1);
        }
    }

    fn try_store(&mut self) -> Result<Written, Failure> {
        let spilled = self.chain.spill(&self.objects, &stem(self.record.id))?;
        faults::reach("written");
        let mut tail = Vec::new();
        self.chain.tail.iter().for_each(|section| encode(section, &mut tail));
        self.record.tail = tail.into();
        self.record.runs = self.chain.runs.iter().map(|run| run.files.clone()).collect();
        let file = self.record.encode();
        let own = file.len() as u64;
        self.objects.write(&file_name(self.record.id), file)?;
        faults::reach("published");
        self.claim.check()?;
        Ok(Written {
            awaited_decision: self.record.awaits_decision,
            now: spilled + own,
            stored: own + self.chain.files().map(|file| file.bytes).sum::<u64>(),
        })
    }

    /// Fails only if another process has the state.
    pub fn check_claim(&self) -> Result<(), Failure> {
        self.claim.check().or_else(|failure| if failure.is_lasting() { Err(failure) } else { Ok(()) })
    }

    /// After a commit, removes what neither it nor the checkpoint before needs.
    pub fn tidy(&mut self) {
        let current = names_of(&self.record);
        self.owned.extend(current.iter().cloned());
        let previous = std::mem::replace(&mut self.previous, current);
        let is_read =
            |name: &str| self.compaction.iter().flat_map(Compaction::reads).any(|file| file.name == name);
        let is_needed =
            |name: &String| previous.contains(name) || self.previous.contains(name) || is_read(name);
        let mut unneeded: Vec<String> = self.owned.iter().filter(|name| !is_needed(name)).cloned().collect();
        // Records go first, so that none is left without its files.
        unneeded.sort_by_key(|name| name.ends_with(super::segment::EXTENSION));
        for name in unneeded {
            if self.objects.remove(&name).is_err() {
                break;
            }
            self.owned.remove(&name);
        }
        faults::reach("cleaned");
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some(compaction) = self.compaction.take() {
            compaction.cancel();
            for unused in compaction.finish(&mut self.chain).into_iter().flatten() {
                let _ = self.objects.remove(&unused.name);
            }
        }
    }
}
