//! Shows a spout's gaps once a checkpoint has them: in a file of JSON lines in the state folder, and in the log.
//!
//! The checkpoint says how much of the file is final. The rest is written again, so a crash repeats no gap.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use orientstream_spec::Gap;

use super::ledger::Ledger;

const GAPS_KEPT: usize = 1000;
const TAIL_BYTES: u64 = 256 << 10;
/// Between two lines of the log, where the file has every gap.
const QUIET_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct GapLog {
    path: Option<PathBuf>,
    /// The gaps that are final, and their bytes.
    pub logged: (u64, u64),
    /// The latest of those.
    pub recent: VecDeque<Gap>,
    /// What follows them in the file. `None` if that is unknown.
    tail: Option<Vec<u8>>,
    /// The gaps and the records that no line has told of.
    untold: (u64, u64),
    told_at: Option<Instant>,
    failing: bool,
}

fn lines<'a>(gaps: impl IntoIterator<Item = &'a Gap>) -> Vec<u8> {
    gaps.into_iter().flat_map(|gap| format!("{}\n", serde_json::json!(gap)).into_bytes()).collect()
}

fn describe(Gap { from, to, records, .. }: &Gap) -> String {
    format!("it missed {records} records, from {from} to {to}")
}

impl GapLog {
    pub fn open(path: Option<PathBuf>, (gaps, mut bytes): (u64, u64)) -> Self {
        let mut text = Vec::new();
        if let Some(path) = &path {
            bytes = bytes.min(path.metadata().map_or(0, |found| found.len()));
            text.resize(bytes.min(TAIL_BYTES) as usize, 0);
            let start = bytes - text.len() as u64;
            let _ = File::open(path).and_then(|file| file.read_exact_at(&mut text, start));
        }
        let recent =
            text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect();
        let tail = path.as_ref().is_none_or(|path| !path.exists()).then(Vec::new);
        Self { path, logged: (gaps, bytes), recent, tail, ..Self::default() }
    }

    /// Takes in a ledger that is `committed`, and returns what to tell the user.
    pub fn commit(&mut self, committed: &Ledger, is_last: bool) -> Vec<String> {
        let new = committed
            .closed
            .get(self.logged.0.saturating_sub(committed.logged.0) as usize..)
            .unwrap_or_default();
        let (closed, open) = (lines(new), lines(committed.open_gaps()));
        if let Some(path) =
            self.path.as_ref().filter(|_| !new.is_empty() || self.tail.as_ref() != Some(&open))
        {
            let write = || -> io::Result<()> {
                let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
                file.write_all_at(&[&closed[..], &open].concat(), self.logged.1)?;
                file.set_len(self.logged.1 + (closed.len() + open.len()) as u64)?;
                file.sync_data()
            };
            if let Err(error) = write() {
                let message =
                    format!("cannot write to {}, so its gaps wait in checkpoints: {error}", path.display());
                return Vec::from_iter((!std::mem::replace(&mut self.failing, true)).then_some(message));
            }
        }
        self.logged = (self.logged.0 + new.len() as u64, self.logged.1 + closed.len() as u64);
        (self.tail, self.failing) = (Some(open), false);
        self.recent.extend(new.iter().cloned());
        self.recent.drain(..self.recent.len().saturating_sub(GAPS_KEPT));
        self.tell(new.iter().chain(committed.open_gaps().filter(|_| is_last)), is_last)
    }

    fn tell<'a>(&mut self, gaps: impl Iterator<Item = &'a Gap>, is_last: bool) -> Vec<String> {
        let Some(path) = &self.path else { return gaps.map(describe).collect() };
        let mut latest = None;
        for gap in gaps {
            (self.untold, latest) = ((self.untold.0 + 1, self.untold.1 + gap.records), Some(gap));
        }
        if self.untold.0 == 0 || !is_last && self.told_at.is_some_and(|at| at.elapsed() < QUIET_TIME) {
            return Vec::new();
        }
        self.told_at = Some(Instant::now());
        let what = match (std::mem::take(&mut self.untold), latest.or(self.recent.back())) {
            ((1, _), Some(gap)) => describe(gap),
            ((gaps, records), _) => format!("it missed {records} records in {gaps} gaps"),
        };
        vec![format!("{what}; see {}", path.display())]
    }
}
