//! Named copies of checkpoints. Each is whole by itself, and stays until it is deleted.

use serde::Serialize;

use super::envelope;
use super::objects::{Objects, StateLocation, Trouble};
use super::record::{Record, file_name, ids_among, stem};
use super::segment::{EXTENSION, File};
use super::store::StateStore;
use crate::{CheckpointId, Failure};

const SAVEPOINTS: &str = "savepoints";
const LONGEST_NAME: usize = 100;
/// A running topology may remove a file before it has been copied. What was copied is kept, so each further
/// try has less to do.
const TRIES: usize = 50;
pub const ADOPTED: &str = "-saved";

#[derive(Clone, Debug, Serialize)]
pub struct Savepoint {
    pub name: String,
    pub topology: String,
    /// The number of the checkpoint that it copies.
    pub checkpoint: u64,
    /// When that was taken, in seconds since 1970.
    pub taken_at: u64,
    pub bytes: u64,
}

impl Savepoint {
    pub(super) fn new(name: &str, record: &Record) -> Self {
        let bytes = record.files().map(|file| file.bytes).sum::<u64>() + record.encode().len() as u64;
        let Record { topology, id, taken_at, .. } = record;
        Self {
            name: name.to_owned(),
            topology: topology.clone(),
            checkpoint: id.number,
            taken_at: *taken_at,
            bytes,
        }
    }
}

impl StateStore {
    /// Copies the last checkpoint that is known to count, whether or not the topology is running.
    pub fn take_savepoint(&self, name: &str) -> Result<Savepoint, Failure> {
        let mut taken = self.take_own_savepoint(name)?;
        // Optional queries come second: one that is ahead of the primary loses nothing by it.
        let mut copy_regions = || {
            self.delete_from_regions(name)?;
            for region in self.regions()? {
                if region.has_checkpoint()? {
                    taken.bytes += region.take_own_savepoint(name)?.bytes;
                }
            }
            Ok(())
        };
        copy_regions().inspect_err(|_: &Failure| _ = self.delete_savepoint(name))?;
        Ok(taken)
    }

    pub(super) fn has_savepoint(&self, name: &str) -> Result<bool, Failure> {
        Ok(!ids_among(&self.savepoint_folder(name)?.files()?).is_empty())
    }

    fn delete_from_regions(&self, name: &str) -> Result<(), Failure> {
        for region in self.regions()? {
            if !region.savepoint_folder(name)?.files()?.is_empty() {
                region.delete_savepoint(name)?;
            }
        }
        Ok(())
    }

    /// Refuses a name that is taken, or that no savepoint can have.
    pub fn check_savepoint_name(&self, name: &str) -> Result<(), Failure> {
        match self.has_savepoint(name)? {
            true => Err(Failure::refusal(format!(
                "{} already has a savepoint `{name}`. Choose another name, or delete it",
                self.location
            ))),
            false => Ok(()),
        }
    }

    fn take_own_savepoint(&self, name: &str) -> Result<Savepoint, Failure> {
        self.check_savepoint_name(name)?;
        let target = self.savepoint_folder(name)?;
        let mut copied = Vec::new();
        let mut outcome = self.copy_last(&target, &mut copied);
        for _ in 1..TRIES {
            if matches!(outcome, Err(Trouble::Damaged(_))) {
                outcome = self.copy_last(&target, &mut copied);
            }
        }
        let is_needed =
            |name: &str| outcome.as_ref().is_ok_and(|record| record.files().any(|file| file.name == name));
        target.files()?.iter().filter(|name| !is_needed(name)).try_for_each(|name| target.remove(name))?;
        let record = outcome?;
        target.write(&file_name(record.id), record.encode())?;
        Ok(Savepoint::new(name, &record))
    }

    fn copy_last(&self, target: &Objects, copied: &mut Vec<File>) -> Result<Record, Trouble> {
        let source = self.checkpoints();
        let ids = ids_among(&source.files()?);
        let mut records = ids.iter().map(|id| Record::read(&source, *id));
        let last = records.find(|record| !record.as_ref().is_ok_and(|record| !record.counts_among(&ids)));
        let none = || Failure::refusal(format!("{} has no checkpoint yet", self.location));
        let record = last.ok_or_else(none)??;
        // The newest files are the first to be compacted away.
        for file in record.runs.iter().rev().flatten() {
            if !copied.contains(file) {
                copy(&source, file, target, &file.name)?;
                copied.push(file.clone());
            }
        }
        Ok(Record { awaits_decision: false, ..record })
    }

    /// Oldest first, and then why any others cannot be read.
    pub fn savepoints(&self) -> Result<(Vec<Savepoint>, Vec<Failure>), Failure> {
        let (folder, mut all, mut unreadable) = (self.root.within(SAVEPOINTS), Vec::new(), Vec::new());
        for name in folder.list()?.1 {
            match record_in(&folder.within(&name)) {
                Ok(record) => all.extend(record.map(|record| Savepoint::new(&name, &record))),
                Err(failure) => unreadable.push(failure),
            }
        }
        for region in self.regions()? {
            for part in region.savepoints()?.0 {
                all.iter_mut()
                    .filter(|whole| whole.name == part.name)
                    .for_each(|whole| whole.bytes += part.bytes);
            }
        }
        all.sort_by_key(|savepoint| (savepoint.taken_at, savepoint.checkpoint, savepoint.name.clone()));
        Ok((all, unreadable))
    }

    pub fn delete_savepoint(&self, name: &str) -> Result<(), Failure> {
        let folder = self.savepoint_folder(name)?;
        let mut files = folder.files()?;
        if files.is_empty() {
            return Err(self.no_savepoint(name));
        }
        // Its record goes first, so that what is left is never taken for a savepoint.
        files.sort_by_key(|name| name.ends_with(EXTENSION));
        files.iter().try_for_each(|name| folder.remove(name))?;
        self.location.folder().inspect(|root| _ = std::fs::remove_dir(root.join(SAVEPOINTS).join(name)));
        self.delete_from_regions(name)
    }

    pub(super) fn find_savepoint(location: &StateLocation, name: &str) -> Result<(Objects, Record), Failure> {
        let store = Self::find(location)?
            .ok_or_else(|| Failure::refusal(format!("there is no folder {location}")))?;
        let folder = store.savepoint_folder(name)?;
        let record = record_in(&folder)?.ok_or_else(|| store.no_savepoint(name))?;
        Ok((folder, record))
    }

    pub(super) fn savepoint_folder(&self, name: &str) -> Result<Objects, Failure> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) || name.starts_with('.') {
            return Err(Failure::refusal(format!(
                "a savepoint's name is up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`, and starts with no `.`"
            )));
        }
        Ok(self.root.within(SAVEPOINTS).within(name))
    }

    fn no_savepoint(&self, name: &str) -> Failure {
        let names: Vec<_> =
            self.savepoints().unwrap_or_default().0.iter().map(|it| format!("`{}`", it.name)).collect();
        let others = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Failure::refusal(format!("{} has no savepoint `{name}`. It has {others}", self.location))
    }
}

fn record_in(folder: &Objects) -> Result<Option<Record>, Failure> {
    Ok(ids_among(&folder.files()?).first().map(|id| Record::read(folder, *id)).transpose()?)
}

/// Through memory, so that the copy is checked and shares no damage with the original.
fn copy(from: &Objects, file: &File, to: &Objects, name: &str) -> Result<u64, Trouble> {
    let (copy, checksum) = envelope::seal([&envelope::begin()[..], &file.read(from)?].concat());
    to.write(name, copy)?;
    Ok(checksum)
}

/// Copies a savepoint's files among the checkpoints, under the names of `id`.
pub fn adopt(from: &Objects, mut record: Record, to: &Objects, id: CheckpointId) -> Result<Record, Failure> {
    for (number, file) in record.runs.iter_mut().flatten().enumerate() {
        let name = format!("{}{ADOPTED}-{number}{EXTENSION}", stem(id));
        (file.checksum, file.name) = (copy(from, file, to, &name)?, name);
    }
    Ok(record)
}

pub fn is_adopted(name: &str) -> bool {
    name.contains(ADOPTED)
}
