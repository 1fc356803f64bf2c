//! Keeps two processes from using one state.
//!
//! A folder has a lock, so a second process is refused. Where there is none, or it is overridden, the later
//! process fences the earlier. Each start claims the next epoch and only then looks for checkpoints, while each
//! checkpoint is published and only then checks for a later claim. So whatever the earlier process goes on to
//! commit, the later one has seen.

use std::fs::{File, OpenOptions, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::objects::Objects;
use crate::Failure;

/// A process that was killed a moment ago may not have let go yet.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Holds a folder's lock until it is dropped.
#[derive(Clone)]
pub struct Lock {
    _file: Arc<File>,
}

impl Lock {
    pub fn take(folder: &Path, take_over: bool) -> Result<Self, Failure> {
        let cannot = |error| Failure::lasting(format!("cannot write to {}: {error}", folder.display()));
        let file = OpenOptions::new().create(true).append(true).open(folder.join("lock")).map_err(cannot)?;
        let (file, deadline) = (Arc::new(file), Instant::now() + LOCK_PATIENCE);
        loop {
            match file.try_lock() {
                // On a file system without locks, fencing alone keeps the state safe.
                Ok(()) | Err(TryLockError::Error(_)) => break,
                Err(TryLockError::WouldBlock) if take_over => {
                    let heir = file.clone();
                    std::thread::spawn(move || heir.lock());
                    break;
                }
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(Failure::lasting(format!(
                        "another process is using the state in {}. Stop it, or pass `--take-over` to fence it",
                        folder.display()
                    )));
                }
            }
        }
        Ok(Self { _file: file })
    }
}

#[derive(Clone)]
pub struct Claim {
    owners: Objects,
    pub epoch: u64,
}

fn epochs(owners: &Objects) -> Result<Vec<u64>, Failure> {
    Ok(owners.files()?.iter().filter_map(|name| name.parse().ok()).collect())
}

fn name(epoch: u64) -> String {
    format!("{epoch:010}")
}

impl Claim {
    /// Claims an epoch after every other, and after `used`. A process that restarts passes its `earlier` claim,
    /// so that it never takes back what another has taken over.
    pub fn stake(owners: Objects, used: u64, earlier: Option<&Claim>) -> Result<Self, Failure> {
        let before = epochs(&owners)?;
        earlier.map_or(Ok(()), |earlier| earlier.verdict(&before))?;
        let claim = Self { epoch: before.iter().copied().fold(used, u64::max) + 1, owners };
        if !claim.owners.create(&name(claim.epoch), Bytes::new())? {
            return Err(claim.replaced());
        }
        before.iter().for_each(|epoch| _ = claim.owners.remove(&name(*epoch)));
        Ok(claim)
    }

    /// Its failure is lasting if the claim is lost, and otherwise the store could not be asked.
    pub fn check(&self) -> Result<(), Failure> {
        self.verdict(&epochs(&self.owners)?)
    }

    fn verdict(&self, epochs: &[u64]) -> Result<(), Failure> {
        match epochs.iter().max() {
            Some(latest) if *latest == self.epoch => Ok(()),
            Some(latest) if *latest > self.epoch => Err(self.replaced()),
            _ => Err(Failure::lasting(format!("{} has been removed while the topology ran", self.owners))),
        }
    }

    fn replaced(&self) -> Failure {
        Failure::lasting(
            "another process has taken over this topology's state, so this one is fenced and stops",
        )
    }
}
