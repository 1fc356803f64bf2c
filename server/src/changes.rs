//! Who changed what. A change is written down before it is made, and again with its outcome.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::Mutex;
use serde_json::json;

use crate::api::{Change, Done, Refusal};
use crate::clock::unix_seconds;
use crate::files::last_lines;
use crate::log::Log;
use crate::web::access::Caller;

const FORMAT: u32 = 1;
const KEPT_IN_MEMORY: usize = 1000;

pub struct ChangeLog {
    file: Option<File>,
    latest: Mutex<BTreeMap<u64, Change>>,
    log: Log,
}

impl ChangeLog {
    pub fn open(path: Option<&Path>, log: Log) -> io::Result<Self> {
        let Some(path) = path else { return Ok(Self { file: None, latest: Mutex::default(), log }) };
        let earlier: Vec<Change> = last_lines(path, 2 * KEPT_IN_MEMORY)?;
        let (mut file, mut last) =
            (OpenOptions::new().create(true).read(true).append(true).open(path)?, *b"\n");
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        // A crash may have torn the last line.
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
        Ok(Self {
            file: Some(file),
            latest: Mutex::new(earlier.into_iter().map(|it| (it.id, it)).collect()),
            log,
        })
    }

    /// A change that cannot be written down is not made.
    pub fn record(
        &self,
        caller: &Caller,
        topology: &str,
        action: String,
        change: impl FnOnce() -> Result<String, Refusal>,
    ) -> Result<Done, Refusal> {
        let begun = self.add(caller, topology, action, None);
        let written = self.append(&begun).and_then(|()| self.file.as_ref().map_or(Ok(()), File::sync_data));
        let outcome = written
            .map_err(|error| {
                Refusal::unavailable(format!("the change cannot be recorded, so it was not made: {error}"))
            })
            .and_then(|()| change());
        let said = outcome.clone().unwrap_or_else(|refusal| format!("refused: {}", refusal.error));
        self.log.write(Some(topology), "change", &format!("{} asked to {}: {said}", begun.who, begun.action));
        let ended = Change { outcome: Some(said), ..begun };
        let _ = self.append(&ended);
        self.latest.lock().insert(ended.id, ended);
        outcome.map(|message| Done { topology: topology.to_owned(), message })
    }

    /// For a sidecar's own change, which must not wait for a disk.
    pub fn note(&self, caller: &Caller, topology: &str, action: String, outcome: String) {
        let _ = self.append(&self.add(caller, topology, action, Some(outcome)));
    }

    pub fn latest(&self, count: u32) -> Vec<Change> {
        let latest = self.latest.lock();
        latest.values().skip(latest.len().saturating_sub(count as usize)).cloned().collect()
    }

    fn add(&self, caller: &Caller, topology: &str, action: String, outcome: Option<String>) -> Change {
        let mut latest = self.latest.lock();
        let id = latest.last_key_value().map_or(1, |(id, _)| id + 1);
        let (who, from) = (caller.name.clone(), caller.address.map(|address| address.to_string()));
        let change =
            Change { id, at: unix_seconds(), who, from, topology: topology.to_owned(), action, outcome };
        latest.insert(id, change.clone());
        if latest.len() > KEPT_IN_MEMORY {
            latest.pop_first();
        }
        change
    }

    fn append(&self, change: &Change) -> io::Result<()> {
        let mut line = json!(change);
        line["format"] = FORMAT.into();
        self.file.as_ref().map_or(Ok(()), |mut file| file.write_all(format!("{line}\n").as_bytes()))
    }
}
