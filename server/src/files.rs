//! The server's own files.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;

const TAIL_BYTES: u64 = 4 << 20;

/// After a crash the file is as it was or as it should be. Only its owner can read it.
pub fn replace_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    sync_folders(path)
}

pub fn remove_durably(path: &Path) -> io::Result<()> {
    fs::remove_file(path)?;
    sync_folders(path)
}

/// The file's folder may be new too.
fn sync_folders(file: &Path) -> io::Result<()> {
    file.ancestors().skip(1).take(2).try_for_each(|folder| File::open(folder)?.sync_all())
}

/// Of one process, or of the partitions of the workers' latest run, which share `count` among them.
pub fn last_dead_letters<T: DeserializeOwned>(state: &Path, count: usize) -> io::Result<Vec<T>> {
    let folders = |within: &Path| {
        let entries = std::fs::read_dir(within).into_iter().flatten().flatten();
        BTreeSet::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_dir()))
    };
    let holders =
        folders(&state.join("workers")).last().map_or([state.to_owned()].into(), |run| folders(run));
    let mut by_age = Vec::new();
    for holder in holders {
        by_age.extend(last_lines(&holder.join("dead-letters.jsonl"), count)?.into_iter().rev().enumerate());
    }
    by_age.sort_by_key(|(age, _)| *age);
    Ok(by_age.into_iter().take(count).rev().map(|(_, letter)| letter).collect())
}

/// The last `count` lines that can be read as JSON, oldest first. A missing file has none.
pub fn last_lines<T: DeserializeOwned>(path: &Path, count: usize) -> io::Result<Vec<T>> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        opened => opened?,
    };
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    let lines = tail.rsplit(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    let mut lines = Vec::from_iter(lines.take(count));
    lines.reverse();
    Ok(lines)
}
