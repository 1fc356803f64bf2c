//! The state of one topology, wherever it is kept.

use std::path::Path;

use bytes::Bytes;

use super::envelope;
use super::objects::{Objects, StateLocation, Trouble};
use super::ownership::{Claim, Lock};
use super::record::{id_in, ids_among};
use crate::Failure;

const CHECKPOINTS: &str = "checkpoints";
const OWNERS: &str = "owners";

pub struct StateStore {
    pub(super) location: StateLocation,
    pub(super) root: Objects,
    lock: Option<Lock>,
    claim: Option<Claim>,
}

impl StateStore {
    /// Opens it only to look. `None` for a folder that does not exist.
    pub fn find(location: &StateLocation) -> Result<Option<Self>, Failure> {
        if location.folder().is_some_and(|folder| !folder.is_dir()) {
            return Ok(None);
        }
        Self::at(location).map(Some)
    }

    fn at(location: &StateLocation) -> Result<Self, Failure> {
        let root = Objects::open(location)?;
        // It would pass for empty, and the topology would start from nothing.
        if !ids_among(&location.folder().map_or_else(|| root.files(), |it| Ok(names_in(it)))?).is_empty() {
            return Err(Failure::refusal(format!(
                "{location} is a savepoint or the `{CHECKPOINTS}` of a state folder. Give `--state-dir` the \
                 state folder itself, and `--from-savepoint` a savepoint"
            )));
        }
        Ok(Self { location: location.clone(), root, lock: None, claim: None })
    }

    /// Opens it to run a topology, creating a folder if need be. A folder that another process is using is
    /// refused unless `take_over` is set.
    pub fn open(location: &StateLocation, take_over: bool) -> Result<Self, Failure> {
        location.folder().map_or(Ok(()), make_folder)?;
        let store = Self::at(location)?;
        let lock = location.folder().map(|folder| Lock::take(folder, take_over)).transpose()?;
        Ok(Self { lock, ..store })
    }

    /// Like `open`, for one that many processes use at once. Each part of it is then guarded by fencing alone.
    pub fn share(location: &StateLocation) -> Result<Self, Failure> {
        location.folder().map_or(Ok(()), make_folder)?;
        Self::at(location)
    }

    /// A store within this one, under the same lock.
    pub fn within(&self, name: &str) -> Self {
        let (location, root) = (self.location.within(name), self.root.within(name));
        Self { location, root, lock: self.lock.clone(), claim: None }
    }

    pub fn location(&self) -> &StateLocation {
        &self.location
    }

    pub fn has_checkpoint(&self) -> Result<bool, Failure> {
        Ok(!ids_among(&self.checkpoints().files()?).is_empty())
    }

    /// Whether another process has taken the state over since this one last started a topology on it.
    pub fn lost_claim(&self) -> Option<Failure> {
        self.claim.as_ref()?.check().err().filter(Failure::is_lasting)
    }

    /// Stores something that is worth having after a restart, but is no part of a checkpoint.
    pub fn keep_note(&self, name: &str, note: &[u8]) -> Result<(), Failure> {
        self.root.write(name, envelope::seal([&envelope::begin(), note].concat()).0)
    }

    /// Like `keep_note`, unless the name is taken. Of several processes that try, one gets true.
    pub fn add_note(&self, name: &str, note: &[u8]) -> Result<bool, Failure> {
        self.root.create(name, envelope::seal([&envelope::begin(), note].concat()).0)
    }

    pub fn note_names(&self) -> Result<Vec<String>, Failure> {
        self.root.files()
    }

    /// Fences whoever runs on it, and removes its checkpoints.
    pub fn discard_checkpoints(&mut self) -> Result<(), Failure> {
        self.claim()?;
        let checkpoints = self.checkpoints();
        checkpoints.files()?.iter().try_for_each(|name| checkpoints.remove(name))
    }

    /// `None` if it is missing or damaged.
    pub fn note(&self, name: &str) -> Result<Option<Bytes>, Failure> {
        match self.root.read(name) {
            Ok((note, _)) => Ok(Some(note)),
            Err(Trouble::Damaged(_)) => Ok(None),
            Err(Trouble::Failed(failure)) => Err(failure),
        }
    }

    pub(super) fn checkpoints(&self) -> Objects {
        self.root.within(CHECKPOINTS)
    }

    /// Fences every earlier start.
    pub(super) fn claim(&mut self) -> Result<Claim, Failure> {
        // A copy of the checkpoints alone has no claims, and its epochs must not be used again.
        let used = self.checkpoints().files()?.iter().filter_map(|name| id_in(name)).map(|id| id.epoch).max();
        let claim = Claim::stake(self.root.within(OWNERS), used.unwrap_or(0), self.claim.as_ref())?;
        self.claim = Some(claim.clone());
        claim.check()?;
        if let Some(folder) = self.location.folder() {
            remove_unfinished_writes(&folder.join(CHECKPOINTS));
        }
        Ok(claim)
    }
}

/// The store's own listing fails on a name that it would not have written.
fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn make_folder(folder: &Path) -> Result<(), Failure> {
    let needed = [CHECKPOINTS, OWNERS].map(|name| folder.join(name));
    let why = match needed.iter().flat_map(|path| path.ancestors()).find(|path| path.is_file()) {
        Some(file) => format!("{} is a file, where a folder must be", file.display()),
        None => match create_durably(folder) {
            Ok(()) => return Ok(()),
            Err(error) => error.to_string(),
        },
    };
    Err(Failure::refusal(format!(
        "cannot write to {}: {why}. Give `--state-dir` another folder",
        folder.display()
    )))
}

fn create_durably(folder: &Path) -> std::io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let new = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    std::fs::create_dir_all(&folder)?;
    folder.ancestors().skip(1).take(new).try_for_each(|parent| std::fs::File::open(parent)?.sync_all())
}

/// A file is written as `NAME#1` and then renamed. The store's listing hides those that a kill left behind.
fn remove_unfinished_writes(folder: &Path) {
    for name in names_in(folder).iter().filter(|name| name.contains('#') && id_in(name).is_some()) {
        let _ = std::fs::remove_file(folder.join(name));
    }
}
