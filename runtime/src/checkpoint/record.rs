//! A checkpoint's own file. Once it is stored, the checkpoint exists.
//!
//! Its body is a list of parts, each after its length: the JSON of a [`Record`], the tail of the state, and
//! each operator's prepared output.

use std::collections::BTreeMap;

use bytes::Bytes;
use orientstream_spec::Configuration;
use serde::{Deserialize, Serialize};

use super::envelope;
use super::objects::{Objects, Trouble};
use super::section::{read_number, write_number};
use super::segment::File;
use crate::{CheckpointId, Facet, Position};

const EXTENSION: &str = ".checkpoint";
/// The slot of the topology's [`SharedState`](crate::SharedState).
pub const SHARED_SLOT: u32 = 0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: CheckpointId,
    pub lineage: String,
    pub topology: String,
    pub key_groups: usize,
    /// In seconds since 1970.
    pub taken_at: u64,
    /// It counts only if the decider has committed its id.
    pub awaits_decision: bool,
    /// The last id that the decider had committed before it.
    pub last_decided: Option<CheckpointId>,
    /// All the output before it had been committed when it was taken.
    pub settled: bool,
    pub configuration: Configuration,
    pub operators: Vec<OperatorRecord>,
    pub event_times: BTreeMap<String, i64>,
    /// The first that no operator has ever had.
    pub next_slot: u32,
    pub runs: Vec<Vec<File>>,
    #[serde(skip)]
    pub tail: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorRecord {
    pub id: String,
    pub slot: u32,
    pub is_sink: bool,
    pub facets: Vec<Facet>,
    pub position: Position,
    #[serde(skip)]
    pub prepared: Bytes,
}

/// What the names of a checkpoint's files start with. They sort as their ids do.
pub fn stem(id: CheckpointId) -> String {
    format!("{:010}-{:012}", id.epoch, id.number)
}

pub fn file_name(id: CheckpointId) -> String {
    format!("{}{EXTENSION}", stem(id))
}

/// The checkpoint that a record or a state file was written for.
pub fn id_in(name: &str) -> Option<CheckpointId> {
    let mut numbers = name.split(['-', '.']).map(str::parse);
    let id = CheckpointId { epoch: numbers.next()?.ok()?, number: numbers.next()?.ok()? };
    Some(id).filter(|id| name.starts_with(&stem(*id)))
}

/// The checkpoints among `names`, newest first.
pub fn ids_among(names: &[String]) -> Vec<CheckpointId> {
    let mut ids: Vec<_> =
        names.iter().filter_map(|name| id_in(name).filter(|id| file_name(*id) == *name)).collect();
    ids.sort_by(|a, b| b.cmp(a));
    ids
}

impl Record {
    pub fn encode(&self) -> Bytes {
        let json = serde_json::to_vec(self).expect("a record has only text for keys");
        let mut file = envelope::begin();
        let parts =
            || [&json[..], &self.tail].into_iter().chain(self.operators.iter().map(|it| &it.prepared[..]));
        file.reserve(parts().map(|part| part.len() + 16).sum());
        for part in parts() {
            write_number(&mut file, part.len());
            file.extend_from_slice(part);
        }
        envelope::seal(file).0
    }

    pub fn read(objects: &Objects, id: CheckpointId) -> Result<Self, Trouble> {
        let name = file_name(id);
        let record = Self::decode(&objects.read(&name)?.0).filter(|record| record.id == id);
        record.ok_or_else(|| objects.damaged(&name, "is not the checkpoint that its name says"))
    }

    fn decode(body: &Bytes) -> Option<Self> {
        let mut rest = &body[..];
        let mut part = || {
            let length = read_number(&mut rest).ok()?;
            Some(body.slice_ref(rest.split_off(..length)?))
        };
        let mut record: Self = serde_json::from_slice(&part()?).ok()?;
        record.tail = part()?;
        for operator in &mut record.operators {
            operator.prepared = part()?;
        }
        Some(record)
    }

    /// Whether it surely counts, going by the other checkpoints alone: a run takes the next only after that.
    pub fn counts_among(&self, ids: &[CheckpointId]) -> bool {
        !self.awaits_decision || ids.iter().any(|other| other.epoch == self.id.epoch && *other > self.id)
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.runs.iter().flatten()
    }

    pub fn operator(&self, id: &str) -> Option<&OperatorRecord> {
        self.operators.iter().find(|operator| operator.id == id)
    }
}
