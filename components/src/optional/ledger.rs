//! What a query has read and missed of one spout. It is part of the query's position in each checkpoint.
//!
//! For `skip`, a gap is whatever lies between where the query stands and where the tap goes on. So a full tap, a restart and a
//! crash are all one case, and a gap is known for as long as both positions are stored.

use std::collections::BTreeMap;

use orientstream_spec::Gap;
use serde::{Deserialize, Serialize};

use super::tap::Stretch;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub lanes: BTreeMap<u32, Lane>,
    pub records: u64,
    pub missed: u64,
    /// The gaps that are in the log, and their bytes there.
    pub logged: (u64, u64),
    /// Those that have ended since.
    pub closed: Vec<Gap>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lane {
    /// The first number that is neither read nor missed.
    pub next: u64,
    /// The place of the record before it.
    pub last: Option<u64>,
    /// The gap that ends there, and may grow.
    pub open: Option<Gap>,
}

impl Ledger {
    /// Moves a lane to the end of `passed`, and says whether it missed anything. `place` names a gap's first
    /// record when that is not known, and `show` names any other.
    pub fn pass(
        &mut self,
        spout: &str,
        lane: u32,
        passed: &Stretch,
        place: impl FnOnce(&Lane) -> Option<u64>,
        show: impl Fn(u64) -> String,
    ) -> bool {
        let own = self.lanes.entry(lane).or_default();
        if own.next >= passed.to {
            return false;
        }
        let first = passed.first.filter(|_| own.next == passed.from).or_else(|| place(own));
        let records = (passed.from.saturating_sub(own.next) + passed.records).min(passed.to - own.next);
        if records > 0 {
            let name =
                |place: Option<u64>, number: u64| place.map_or_else(|| format!("record {number}"), &show);
            let (spout, from) = (spout.to_owned(), name(first, own.next + 1));
            let gap = own.open.get_or_insert(Gap { spout, from, to: String::new(), records: 0 });
            (gap.to, gap.records) = (name(passed.last, passed.to), gap.records + records);
            self.missed += records;
        }
        (own.next, own.last) = (passed.to, passed.last);
        records > 0
    }

    /// Takes in records that were read, of which the last has the number before `next`.
    pub fn read(&mut self, lane: u32, places: &[u64], next: impl FnOnce(u64) -> u64) {
        let own = self.lanes.entry(lane).or_default();
        (own.next, own.last) = (next(own.next), places.last().copied());
        self.closed.extend(own.open.take());
        self.records += places.len() as u64;
    }

    pub fn advance(&mut self, offsets: &BTreeMap<u32, u64>) {
        offsets.iter().for_each(|(lane, next)| self.lanes.entry(*lane).or_default().next = *next);
    }

    /// Forgets the gaps that the log has taken.
    pub fn note_logged(&mut self, logged: (u64, u64)) {
        self.closed.drain(..self.closed.len().min(logged.0.saturating_sub(self.logged.0) as usize));
        self.logged = logged;
    }

    pub fn open_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.lanes.values().filter_map(|lane| lane.open.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pass(ledger: &mut Ledger, from: u64, to: u64) -> bool {
        let passed = Stretch { from, to, records: to - from, first: Some(from + 1), last: Some(to) };
        ledger.pass("in", 0, &passed, |lane| lane.last.map(|last| last + 1), |line| format!("a:{line}"))
    }

    #[test]
    fn adjacent_gaps_are_one_whatever_left_them() {
        let mut ledger = Ledger::default();
        ledger.read(0, &[1, 2], |next| next + 2);
        // The tap overflows, a crash loses the tap, and the primary reads a part of that again.
        assert_eq!(
            [(2, 5), (9, 9), (6, 8), (6, 12)].map(|(from, to)| pass(&mut ledger, from, to)),
            [true, true, false, true]
        );
        ledger.read(0, &[13], |next| next + 1);
        let gap = Gap { spout: "in".into(), from: "a:3".into(), to: "a:12".into(), records: 10 };
        assert_eq!((&ledger.closed[..], ledger.records, ledger.missed), (&[gap][..], 3, 10));
    }

    #[test]
    fn the_first_stored_form_is_read() {
        let stored = r#"{"lanes":{"0":{"next":9,"last":9,"open":{"spout":"in","from":"a:5","to":"a:9","records":5}}},
            "records":3,"missed":6,"logged":[0,0],"closed":[{"spout":"in","from":"a:1","to":"a:1","records":1}]}"#;
        let mut ledger: Ledger = serde_json::from_str(stored).unwrap();
        pass(&mut ledger, 9, 10);
        assert_eq!(ledger.open_gaps().map(|gap| (&*gap.from, gap.records)).collect::<Vec<_>>(), [("a:5", 6)]);
    }
}
