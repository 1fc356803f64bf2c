//! Finds the records that a program cannot process, among those that it left unfinished. A record is given up
//! only after it has failed by itself, so none is lost for the company that it kept.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use orientstream_runtime::Failure;

use crate::dead_letters::DeadLetters;

const PAUSES: (Duration, Duration) = (Duration::from_millis(25), Duration::from_secs(5));
/// A program that fails on this many records before it has finished one is broken itself.
const FAILURES_OF_A_BROKEN_PROGRAM: u32 = 10;

pub struct Replay<R> {
    /// Records to send together, and how often they have failed so. The next is last.
    trials: Vec<(Vec<R>, u64)>,
    /// The size and the failures of the trial under way.
    current: (usize, u64),
    retries: u64,
}

impl<R> Replay<R> {
    /// `unfinished` have been sent once, and are in the order of the input.
    pub fn of(unfinished: Vec<R>, retries: u64) -> Self {
        let mut replay = Self { trials: Vec::new(), current: (0, 0), retries };
        replay.divide(unfinished);
        replay
    }

    /// The records to send next, and the pause to take first.
    pub fn next_trial(&mut self) -> Option<(Vec<R>, Duration)> {
        let (records, failures) = self.trials.pop()?;
        self.current = (records.len(), failures);
        let doubled = |times: u64| (PAUSES.0 * (1 << times.min(16))).min(PAUSES.1);
        Some((records, failures.checked_sub(1).map_or(Duration::ZERO, doubled)))
    }

    /// Takes back what that trial left unfinished. Returns a record that has had its last retry.
    pub fn take_back(&mut self, mut unfinished: Vec<R>) -> Option<R> {
        match self.current {
            _ if unfinished.is_empty() => {}
            (1, failures) if failures + 1 >= self.retries => return unfinished.pop(),
            (1, failures) => self.trials.push((unfinished, failures + 1)),
            _ => self.divide(unfinished),
        }
        None
    }

    /// The first goes alone, since a program that takes records one by one stopped at it.
    fn divide(&mut self, mut records: Vec<R>) {
        let second_half = records.split_off(records.len().div_ceil(2));
        let first_half = records.split_off(records.len().min(1));
        let parts = [second_half, first_half, records].into_iter().filter(|part| !part.is_empty());
        self.trials.extend(parts.map(|part| (part, 0)));
    }
}

/// Keeps a broken program from turning the whole input into dead letters. Shared by a bolt's executors.
#[derive(Clone)]
pub struct Probation(Arc<(AtomicBool, AtomicU32)>);

impl Probation {
    /// There is none where a component reads the dead letters.
    pub fn new(dead_letters: &DeadLetters) -> Self {
        Self(Arc::new((dead_letters.log.is_none().into(), 0.into())))
    }

    pub fn pass(&self) {
        self.0.0.store(true, Relaxed);
    }

    /// Notes that a record is about to be given up.
    pub fn note_failure(&self, reason: &str) -> Result<(), Failure> {
        let (has_passed, failures) = &*self.0;
        if has_passed.load(Relaxed) || failures.fetch_add(1, Relaxed) + 1 < FAILURES_OF_A_BROKEN_PROGRAM {
            return Ok(());
        }
        Err(Failure::lasting(format!(
            "each of its first {FAILURES_OF_A_BROKEN_PROGRAM} records has failed, the last because {reason}\n  \
             mend the program, or send this bolt's `errors` stream to a sink to go on regardless"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The records that were finished and given up, and the trials that it took.
    fn replay_all(unfinished_of: impl Fn(&[u32]) -> Vec<u32>) -> (Vec<u32>, Vec<u32>, usize) {
        let mut replay = Replay::of((0..1000).collect(), 3);
        let (mut finished, mut given_up, mut trials) = (Vec::new(), Vec::new(), 0);
        while let Some((records, _)) = replay.next_trial() {
            let unfinished = unfinished_of(&records);
            finished.extend(records.iter().filter(|record| !unfinished.contains(record)));
            given_up.extend(replay.take_back(unfinished));
            trials += 1;
        }
        (finished, given_up, trials)
    }

    #[test]
    fn a_record_that_takes_its_whole_batch_down_is_found_by_halving() {
        let is_poison = |record: &u32| [137, 800].contains(record);
        let (finished, given_up, trials) =
            replay_all(|batch| if batch.iter().any(is_poison) { batch.to_vec() } else { Vec::new() });
        assert_eq!(given_up, [137, 800]);
        assert_eq!(finished, Vec::from_iter((0..1000).filter(|record| !is_poison(record))));
        assert!(trials < 64, "{trials} trials");
    }

    #[test]
    fn the_record_at_which_a_program_stopped_is_tried_first() {
        let (finished, given_up, trials) =
            replay_all(|batch| batch.iter().copied().skip_while(|record| *record != 0).collect());
        assert_eq!((finished.len(), given_up, trials), (999, vec![0], 5));
    }
}
