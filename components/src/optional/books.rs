//! A query's ledger of one spout as it stands and as it was last committed, with the log of its gaps.

use std::path::PathBuf;

use orientstream_spec::Gap;
use parking_lot::Mutex;

use super::gap_log::GapLog;
use super::ledger::Ledger;

/// Locks are taken in the order lead, log, ledger, and the log's never with the lead's.
#[derive(Default)]
pub struct Books {
    log_path: Option<PathBuf>,
    log: Mutex<GapLog>,
    /// `None` until the spout has opened.
    pub ledger: Mutex<Option<Ledger>>,
    committed: Mutex<Option<Ledger>>,
    /// Once the query is cut off, this counts in place of the ledger, which its reader may still move.
    settled: Mutex<Option<Ledger>>,
}

impl Books {
    pub fn new(log_path: Option<PathBuf>) -> Self {
        Self { log_path, ..Self::default() }
    }

    /// Opens the log where `stored` left it, and returns the ledger to `begin` with.
    pub fn open(&self, stored: Ledger) -> Ledger {
        let mut log = self.log.lock();
        *log = GapLog::open(self.log_path.clone(), stored.logged);
        Ledger { logged: log.logged, ..stored }
    }

    pub fn begin(&self, ledger: Ledger) {
        *self.committed.lock() = Some(ledger.clone());
        *self.ledger.lock() = Some(ledger);
    }

    /// Returns what to tell the user.
    pub fn commit(&self, mut committed: Ledger, is_last: bool) -> Vec<String> {
        let mut log = self.log.lock();
        let messages = log.commit(&committed, is_last);
        committed.note_logged(log.logged);
        self.ledger.lock().iter_mut().for_each(|ledger| ledger.note_logged(log.logged));
        *self.committed.lock() = Some(committed);
        messages
    }

    /// Goes back to what was committed, as `amend` leaves it. Returns what to tell the user.
    pub fn cut_off(&self, amend: impl FnOnce(&mut Ledger)) -> Vec<String> {
        let Some(mut last) = self.committed.lock().clone() else { return Vec::new() };
        amend(&mut last);
        let messages = self.commit(last, true);
        let last = self.committed.lock().clone();
        *self.settled.lock() = last;
        messages
    }

    pub fn settled(&self) -> Option<Ledger> {
        self.settled.lock().clone()
    }

    /// The latest of the log, and those that only `ledger` has.
    pub fn gaps(&self, ledger: &Ledger) -> Vec<Gap> {
        self.log.lock().recent.iter().chain(&ledger.closed).chain(ledger.open_gaps()).cloned().collect()
    }
}
