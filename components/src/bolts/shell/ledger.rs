//! The records that a child has in hand, and the tuples that it has made of them so far.
//!
//! A tuple is released only once every record behind it is acked, so a replay never counts it twice. Records that
//! share a tuple form a *lot*, which succeeds or is replayed as a whole.

use std::collections::HashMap;

pub struct Ledger<R, T> {
    /// Each sending has an id of its own, so that a stale answer matches nothing.
    last_id: u64,
    /// The records that are neither acked nor failed, each with its lot.
    unanswered: HashMap<u64, (u64, R)>,
    lots: HashMap<u64, Lot<R, T>>,
    /// Tuples that are anchored to no record. They go with the run of acks that follows them.
    unanchored: Vec<T>,
    /// The lot of that run, while it may grow: a batch is emitted first, and then acked record by record.
    run: Option<u64>,
    released: Vec<(Option<R>, T)>,
    failed: Vec<R>,
}

struct Lot<R, T> {
    records: Vec<(u64, R)>,
    tuples: Vec<(R, T)>,
    unanswered: usize,
    has_failed: bool,
}

impl<R: Clone, T> Ledger<R, T> {
    pub fn new() -> Self {
        let (unanswered, lots, unanchored, released, failed) = Default::default();
        Self { last_id: 0, unanswered, lots, unanchored, run: None, released, failed }
    }

    /// Returns the id to send it with.
    pub fn open(&mut self, record: R) -> u64 {
        self.last_id += 1;
        let (id, tuples) = (self.last_id, Vec::new());
        self.unanswered.insert(id, (id, record.clone()));
        self.lots.insert(id, Lot { records: vec![(id, record)], tuples, unanswered: 1, has_failed: false });
        id
    }

    pub fn awaits_answers(&self) -> bool {
        !self.unanswered.is_empty()
    }

    pub fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    pub fn emit(&mut self, tuple: T, anchors: &[Option<u64>]) {
        self.end_run();
        let mut joint = None;
        for id in anchors.iter().flatten() {
            let Some((lot, record)) = self.unanswered.get(id).cloned() else { continue };
            joint = Some(joint.map_or((lot, record), |(other, first)| (self.merge(lot, other), first)));
        }
        match joint.and_then(|(lot, first)| Some((self.lots.get_mut(&lot)?, first))) {
            Some((lot, first)) => lot.tuples.push((first, tuple)),
            None if anchors.iter().all(Option::is_none) => self.unanchored.push(tuple),
            // Its anchors are records that will not come again.
            None => self.released.push((None, tuple)),
        }
    }

    fn merge(&mut self, one: u64, other: u64) -> u64 {
        let is_larger = self.lots[&one].records.len() > self.lots[&other].records.len();
        let (kept, gone) = if is_larger { (one, other) } else { (other, one) };
        if let Some(mut gone) = (kept != gone).then(|| self.lots.remove(&gone)).flatten() {
            gone.records
                .iter()
                .for_each(|(id, _)| _ = self.unanswered.entry(*id).and_modify(|it| it.0 = kept));
            self.lots.entry(kept).and_modify(|lot| {
                lot.records.append(&mut gone.records);
                lot.tuples.append(&mut gone.tuples);
                lot.unanswered += gone.unanswered;
                lot.has_failed |= gone.has_failed;
            });
        }
        kept
    }

    /// Takes an ack or a fail, and says whether `id` was waiting for one.
    pub fn answer(&mut self, id: u64, is_ack: bool) -> bool {
        let Some((mut key, record)) = self.unanswered.remove(&id) else { return false };
        match self.run {
            Some(run) if is_ack => key = self.merge(key, run),
            _ => self.end_run(),
        }
        let lot = self.lots.get_mut(&key).expect("an unanswered record has a lot");
        let starts_run = is_ack && !self.unanchored.is_empty();
        lot.tuples.extend(self.unanchored.drain(..).map(|tuple| (record.clone(), tuple)));
        lot.has_failed |= !is_ack;
        // A run holds its lot open as one more record would.
        lot.unanswered += usize::from(starts_run);
        self.run = (starts_run || self.run.is_some()).then_some(key);
        self.count_answer(key);
        if !self.awaits_answers() {
            self.end_run();
        }
        true
    }

    fn end_run(&mut self) {
        if let Some(key) = self.run.take() {
            self.count_answer(key);
        }
    }

    fn count_answer(&mut self, key: u64) {
        let lot = self.lots.get_mut(&key).expect("a lot lasts until its last answer");
        lot.unanswered -= 1;
        match (lot.unanswered == 0).then(|| self.lots.remove(&key)).flatten() {
            Some(lot) if lot.has_failed => self.failed.extend(lot.records.into_iter().map(|(_, it)| it)),
            Some(lot) => self.released.extend(lot.tuples.into_iter().map(|(of, tuple)| (Some(of), tuple))),
            None => {}
        }
    }

    /// The child has finished a tick or all that it was sent, so its unanchored tuples came from no one record.
    pub fn release_unanchored(&mut self) {
        self.end_run();
        self.released.extend(self.unanchored.drain(..).map(|tuple| (None, tuple)));
    }

    /// The child is gone, so every record that it had not finished has failed.
    pub fn abandon(&mut self) {
        if !self.awaits_answers() {
            self.release_unanchored();
        }
        self.run = None;
        self.unanchored.clear();
        self.unanswered.clear();
        self.failed.extend(self.lots.drain().flat_map(|(_, lot)| lot.records).map(|(_, record)| record));
    }

    /// Each tuple comes with one of the records behind it.
    pub fn take_released(&mut self) -> Vec<(Option<R>, T)> {
        std::mem::take(&mut self.released)
    }

    pub fn take_failed(&mut self) -> Vec<R> {
        std::mem::take(&mut self.failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The records `a`, `b` and `c` have the ids 1, 2 and 3.
    fn ledger() -> Ledger<char, &'static str> {
        let mut ledger = Ledger::new();
        assert_eq!(['a', 'b', 'c'].map(|record| ledger.open(record)), [1, 2, 3]);
        ledger
    }

    fn failed(ledger: &mut Ledger<char, &str>) -> String {
        let mut failed = ledger.take_failed();
        failed.sort_unstable();
        String::from_iter(failed)
    }

    #[test]
    fn a_tuple_waits_for_its_ack_and_goes_with_a_fail() {
        let mut ledger = ledger();
        ledger.emit("of a", &[Some(1)]);
        ledger.emit("of b", &[Some(2)]);
        assert_eq!(ledger.take_released(), []);
        assert!(ledger.answer(1, true) && ledger.answer(2, false));
        assert!(!ledger.answer(2, true), "the first answer counts");
        assert_eq!((ledger.take_released(), failed(&mut ledger)), (vec![(Some('a'), "of a")], "b".into()));
    }

    #[test]
    fn records_that_share_a_tuple_are_replayed_together_even_if_acked() {
        let mut ledger = ledger();
        ledger.emit("of a", &[Some(1)]);
        ledger.emit("of a and b", &[Some(1), Some(2)]);
        ledger.answer(1, true);
        ledger.answer(3, true);
        ledger.abandon();
        assert_eq!((ledger.take_released(), failed(&mut ledger)), (vec![], "ab".into()));
    }

    #[test]
    fn an_unanchored_tuple_shares_the_fate_of_the_next_answer() {
        let mut ledger = ledger();
        for (id, tuple, is_ack) in [(1, "dropped", false), (2, "kept", true)] {
            ledger.emit(tuple, &[]);
            ledger.answer(id, is_ack);
        }
        ledger.emit("of a tick", &[None]);
        ledger.release_unanchored();
        ledger.emit("cut short", &[]);
        ledger.abandon();
        assert_eq!(ledger.take_released(), [(Some('b'), "kept"), (None, "of a tick")]);
        assert_eq!(failed(&mut ledger), "ac");
    }

    #[test]
    fn a_batch_that_is_not_anchored_to_its_records_counts_only_once_all_are_acked() {
        for anchors in [&[][..], &[None]] {
            for (acked, released, replayed) in [(2, vec![], "abc"), (3, vec![(Some('a'), "of all")], "")] {
                let mut ledger = ledger();
                ledger.emit("of all", anchors);
                (1..=acked).for_each(|id| assert!(ledger.answer(id, true)));
                ledger.abandon();
                assert_eq!((ledger.take_released(), failed(&mut ledger)), (released, replayed.into()));
            }
        }
    }
}
