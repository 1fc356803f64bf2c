//! Finds the checkpoint to resume. Nothing is taken from one until all of it has been checked.

use std::collections::HashMap;

use bytes::Bytes;
use orientstream_spec::{Configuration, Description, TuningMode};

use super::chain::Chain;
use super::faults;
use super::objects::{Objects, StateLocation, Trouble};
use super::ownership::Claim;
use super::record::{Record, SHARED_SLOT, ids_among};
use super::store::StateStore;
use super::upgrade::{Upgrade, check_topology};
use crate::plan::component_of;
use crate::{CheckpointId, Context, Decider, Entry, Failure, Keeping, Plan, Resumed, Shard};

/// The share of the memory limit in which checked files wait to be loaded. The rest are read again.
const SHARE_AT_HAND: u64 = 8;

/// What the user says about resuming.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// The components that may give up the state that they cannot resume.
    pub drop_state: Vec<String>,
    /// A savepoint to start from in place of the last checkpoint: the state that has it, and its name.
    pub savepoint: Option<(StateLocation, String)>,
    /// It takes only this part of the savepoint, and only while it has no checkpoint of its own.
    pub shard: Option<Shard>,
}

/// A claim on the state, and what it held.
pub struct Recovered {
    pub(super) objects: Objects,
    pub(super) claim: Claim,
    pub(super) lineage: String,
    pub(super) decider: Option<Box<dyn Decider>>,
    /// The names of the files that were there.
    pub(super) found: Vec<String>,
    pub(super) last: Option<Verified>,
    pub(super) upgrade: Upgrade,
    may_drop: Vec<String>,
}

pub(super) struct Verified {
    pub record: Record,
    pub chain: Chain,
    at_hand: HashMap<String, Bytes>,
    rewound: bool,
}

impl Verified {
    fn new(objects: &Objects, record: Record, plan: &Plan, rewound: bool) -> Result<Self, Trouble> {
        let room = plan.limits.memory_bytes / SHARE_AT_HAND;
        let (chain, at_hand) = Chain::verify(objects, &record.runs, &record.tail, room)?;
        Ok(Self { record, chain, at_hand, rewound })
    }
}

impl Recovered {
    /// Fences earlier processes, and takes the plan's decider. `context` is the topology's own.
    pub fn of(
        store: &mut StateStore,
        plan: &mut Plan,
        resume: &Resume,
        context: &Context,
    ) -> Result<Self, Failure> {
        let objects = store.checkpoints();
        // A manifest that will be refused must not fence a process that is running well.
        let known = rehearse(store, plan, resume)?.drop_state;
        if let Some(name) = resume.drop_state.iter().find(|name| !known.contains(name)) {
            return Err(unknown_component(name));
        }
        let savepoint = resume.find_savepoint()?;

        let claim = store.claim()?;
        let lineage = newest_readable(&objects)?.map_or_else(crate::random_id, |record| record.lineage);
        let keeping = Some(Keeping { lineage: lineage.clone(), ..Keeping::default() });
        let opened = plan.decider.take().map(|open| open(&Context { keeping, ..context.clone() }));
        let (decider, decided) = opened.transpose()?.unzip();
        faults::reach("recovering");
        // Asked again now that it has the claim, since another process may have run the shard meanwhile.
        let has_begun = resume.shard.is_some() && store.has_checkpoint()?;
        let last = match savepoint.filter(|_| !has_begun) {
            Some((from, record)) => {
                let id = CheckpointId { epoch: claim.epoch, number: 0 };
                let record = match resume.shard {
                    Some(shard) => super::shards::adopt_part(&from, record, &objects, id, shard, plan)?,
                    None => super::savepoints::adopt(&from, record, &objects, id)?,
                };
                Some(Verified::new(&objects, record, plan, true)?)
            }
            None => choose(&objects, plan, decided, context)?,
        };
        let upgrade =
            last.as_ref().map(|last| Upgrade::of(plan, &last.record, &resume.drop_state)).transpose()?;
        let (upgrade, found, may_drop) =
            (upgrade.unwrap_or_default(), objects.files()?, resume.drop_state.clone());
        for (component, why) in &upgrade.dropped {
            (context.notify)(&format!("`{component}`: its state is dropped, because {why}"));
        }
        Ok(Self { objects, claim, lineage, decider, found, last, upgrade, may_drop })
    }

    /// The checkpoint that it resumes.
    pub fn id(&self) -> Option<CheckpointId> {
        Some(self.last.as_ref()?.record.id)
    }

    pub fn keeping(&self, operator: &str) -> Keeping {
        let resumed = self.last.as_ref().and_then(|Verified { record, rewound, .. }| {
            let stored = self.upgrade.resumes(record, operator)?;
            let (position, prepared) = (stored.position.clone(), stored.prepared.to_vec());
            Some(Resumed { id: record.id, position, prepared, rewound: *rewound })
        });
        let may_drop = self.may_drop.iter().any(|component| component == component_of(operator));
        let keeping = Keeping { lineage: self.lineage.clone(), may_drop, ..Keeping::default() };
        *keeping.resumed.lock() = resumed;
        keeping
    }

    pub fn event_time(&self, operator: &str) -> Option<i64> {
        let stored = self.last.as_ref()?.record.event_times.get(operator);
        stored.copied().filter(|_| self.upgrade.keeps_component_of(operator))
    }

    /// What the tuner had arrived at, as far as the manifest still allows it.
    pub fn configuration(&self, description: &Description) -> Configuration {
        match self
            .last
            .as_ref()
            .filter(|_| matches!(description.mode, TuningMode::Auto | TuningMode::ScaleUp))
        {
            Some(last) => description.fitted(&last.record.configuration),
            None => description.starting_configuration(),
        }
    }

    pub fn restore_shared(&self, shared: &dyn crate::SharedState) -> Result<(), Failure> {
        let Some(Verified { chain, at_hand, .. }) = &self.last else { return Ok(()) };
        // Its slot comes first, so this reads no further than the first file of each run.
        let visit = |slot, _, entries: &[Entry]| match slot {
            SHARED_SLOT => shared.restore(entries).map(|()| false),
            _ => Ok(false),
        };
        Ok(chain.load(&self.objects, at_hand.clone(), visit)?)
    }

    /// Gives `restore` each resumed operator's id with one of its groups.
    pub fn restore_operators(
        &mut self,
        mut restore: impl FnMut(&str, usize, &[Entry]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Some(Verified { record, chain, at_hand, .. }) = &mut self.last else { return Ok(()) };
        let visit = |slot, group, entries: &[Entry]| {
            let stored = record.operators.iter().find(|operator| operator.slot == slot);
            let resumed = stored.filter(|operator| self.upgrade.keeps_component_of(&operator.id));
            resumed.map_or(Ok(()), |operator| restore(&operator.id, group, entries)).map(|()| true)
        };
        Ok(chain.load(&self.objects, std::mem::take(at_hand), visit)?)
    }
}

impl Resume {
    fn find_savepoint(&self) -> Result<Option<(Objects, Record)>, Failure> {
        self.savepoint.as_ref().map(|(location, name)| StateStore::find_savepoint(location, name)).transpose()
    }
}

/// Refuses a plan that cannot resume what is stored, and changes nothing. Returns `resume` without the
/// components that neither the plan nor the state has.
pub(super) fn rehearse(store: &StateStore, plan: &Plan, resume: &Resume) -> Result<Resume, Failure> {
    let savepoint = resume.find_savepoint()?.map(|(_, record)| record);
    let newest = newest_readable(&store.checkpoints())?;
    // Starting from a savepoint would replace the other topology's checkpoints.
    newest.iter().try_for_each(|record| check_topology(plan, record))?;
    let stored = newest.iter().chain(&savepoint).flat_map(|record| &record.operators).map(|it| &*it.id);
    let ids: Vec<&str> = plan.operators.iter().map(|operator| &*operator.id).chain(stored).collect();
    let mut known = resume.clone();
    known.drop_state.retain(|name| ids.iter().any(|id| component_of(id) == name));
    if let Some(record) = savepoint.as_ref().or(newest.as_ref()) {
        Upgrade::of(plan, record, &resume.drop_state)?;
    }
    Ok(known)
}

pub(super) fn unknown_component(name: &str) -> Failure {
    Failure::refusal(format!(
        "`--drop-state` names `{name}`, which is a component of neither the manifest nor the stored state"
    ))
}

pub(super) fn newest_readable(objects: &Objects) -> Result<Option<Record>, Failure> {
    for id in ids_among(&objects.files()?) {
        match Record::read(objects, id) {
            Ok(record) => return Ok(Some(record)),
            Err(Trouble::Damaged(_)) => {}
            Err(Trouble::Failed(failure)) => return Err(failure),
        }
    }
    Ok(None)
}

const WAYS_ON: &str = "To accept that results may be repeated, run once with `guarantee: at_least_once`, or \
                       start from a savepoint with `--from-savepoint`";

/// `decided` is what the decider has committed, if the plan has one.
fn choose(
    objects: &Objects,
    plan: &Plan,
    decided: Option<Option<CheckpointId>>,
    context: &Context,
) -> Result<Option<Verified>, Failure> {
    let names = objects.files()?;
    let (ids, mut damage, mut rewound) = (ids_among(&names), Vec::new(), false);
    for id in ids.iter().copied() {
        if let Some(ahead) = decided.flatten().filter(|decided| *decided > id) {
            let lost =
                damage.first().cloned().unwrap_or_else(|| format!("{objects} goes only as far as {id}"));
            return Err(Failure::lasting(format!(
                "Kafka has committed the output of {ahead}, which cannot be resumed: {lost}. {WAYS_ON}"
            )));
        }
        let candidate = Record::read(objects, id).and_then(|record| match decided {
            _ if record.counts_among(&ids) || decided == Some(Some(id)) => {
                Verified::new(objects, record, plan, rewound).map(Some)
            }
            Some(decided) if decided != record.last_decided => Err(Trouble::Failed(Failure::lasting(format!(
                "Kafka no longer knows whether it committed {id}: this is another cluster, or the topic that \
                 holds the topology's commits has been deleted. {WAYS_ON}"
            )))),
            // Its transaction never committed, or there is nobody left to ask.
            _ => {
                rewound |= decided.is_none();
                Ok(None)
            }
        });
        match candidate {
            Ok(Some(verified)) => {
                if let Some(how) = damage.first() {
                    (context.notify)(&format!("the last checkpoint is damaged, so it resumes {id}: {how}"));
                }
                return Ok(Some(verified));
            }
            Ok(None) => {}
            Err(Trouble::Damaged(how)) => {
                damage.push(how);
                rewound = true;
            }
            Err(Trouble::Failed(failure)) => return Err(failure),
        }
    }
    // A run's first checkpoint has no files of its own, so these are what is left of later ones.
    let remains = names
        .iter()
        .any(|name| name.ends_with(super::segment::EXTENSION) && !super::savepoints::is_adopted(name));
    if ids.is_empty() && !remains {
        return Ok(None);
    }
    let why = damage.first().cloned().unwrap_or_else(|| format!("files are missing from {objects}"));
    Err(Failure::lasting(format!(
        "no stored checkpoint is whole: {why}. Restore the state from a backup, start from a savepoint with \
         `--from-savepoint`, or use an empty state folder to start again"
    )))
}
