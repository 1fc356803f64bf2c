//! Where each file that takes a followed name begins in the primary's count of records.
//!
//! A `catch_up` query meets a truncation or a rotation at another record than the primary did, and may miss whole
//! files. It knows a file by its first record, and so finds its place in the primary's count again.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::{AsArray, RecordBatch};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::lead::places_of;
use crate::places::{offset_of, origin_of};
use crate::shape::RAW;

/// A query gets to the file that has the name now, or to one that it opened a while ago.
const STARTS_KEPT: usize = 4;
/// In the primary's position, each start is three offsets from this one on.
const FIRST_KEY: u32 = 3;
const HASHED_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub number: u64,
    hash: u64,
    /// The primary's place of the record before it.
    pub before: u64,
}

/// Oldest first.
#[derive(Default)]
pub struct Starts(Vec<Start>);

/// The rows of a block that come from one file.
pub struct Part {
    pub rows: Range<usize>,
    /// The hash of its first record, if that is the file's first.
    begins: Option<u64>,
    pub last: u64,
}

/// Divides a block that follows the record at the place `last`.
pub fn parts(batch: &RecordBatch, mut last: Option<u64>) -> Vec<Part> {
    let (records, mut row) = (batch.column(RAW).as_binary_view(), 0);
    let part = |run: &[u64]| {
        // A file that was renamed between two runs has another origin, and its lines go on.
        let begins = last.is_none_or(|last| match origin_of(last) == origin_of(run[0]) {
            true => offset_of(run[0]) < offset_of(last),
            false => offset_of(run[0]) <= offset_of(last),
        });
        let (first, rows) = (records.value(row), row..row + run.len());
        (row, last) = (rows.end, run.last().copied());
        let begins = begins.then(|| xxh3_64(&first[..first.len().min(HASHED_BYTES)]));
        Part { rows, begins, last: run[run.len() - 1] }
    };
    places_of(batch).chunk_by(|one, next| origin_of(*one) == origin_of(*next)).map(part).collect()
}

impl Starts {
    pub fn stored(offset: impl Fn(u32) -> Option<u64>) -> Self {
        let start =
            |key| Some(Start { number: offset(key)?, hash: offset(key + 1)?, before: offset(key + 2)? });
        Self((FIRST_KEY..).step_by(3).map_while(start).collect())
    }

    pub fn store(&self, offsets: &mut BTreeMap<u32, u64>) {
        offsets.extend((FIRST_KEY..).zip(self.0.iter().flat_map(|it| [it.number, it.hash, it.before])));
    }

    /// Takes in the primary's block, whose first record has the number `from` and follows the place `last`.
    pub fn note(&mut self, batch: &RecordBatch, from: u64, mut last: Option<u64>) {
        for part in parts(batch, last) {
            let number = from + part.rows.start as u64;
            // A run that had no optional query stored no place.
            if let Some(hash) = part.begins.filter(|_| last.is_some() || number == 0) {
                self.0.push(Start { number, hash, before: last.unwrap_or(0) });
            }
            last = Some(part.last);
        }
        self.0.drain(..self.0.len().saturating_sub(STARTS_KEPT));
    }

    pub fn latest(&self) -> Option<Start> {
        self.0.last().copied()
    }

    fn after(&self, file: Option<Start>) -> impl Iterator<Item = Start> {
        self.0.iter().copied().filter(move |start| start.number > file.map_or(0, |file| file.number))
    }
}

/// Where a query stands in the primary's count.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bearing {
    /// The first number that is neither read nor missed.
    pub next: u64,
    /// Its own place of the last record that its reader gave.
    pub last: Option<u64>,
    /// `None` if the primary has not noted it.
    file: Option<Start>,
    /// It has passed all that the primary had read, in whichever file.
    has_given_up: bool,
}

/// What becomes of a part.
pub struct Placed {
    /// The records before it that can no longer be read, and the primary's place of the last of them.
    pub missed: (u64, u64),
    /// The primary has read these of its rows, and never will the others.
    pub kept: usize,
}

impl Bearing {
    pub fn at(next: u64) -> Self {
        Self { next, ..Self::default() }
    }

    pub fn give_up(&mut self, read: u64) {
        (self.next, self.has_given_up) = (read, true);
    }

    /// The most records that it can read without passing the primary, even if the next is in the latest file.
    pub fn room(&self, starts: &Starts, read: u64) -> u64 {
        read.saturating_sub(starts.after(self.file).last().map_or(self.next, |it| it.number.max(self.next)))
    }

    /// After a crash, the primary may have lost the end of a file that it had read, and numbers what follows anew.
    pub fn correct(&mut self, starts: &Starts) {
        if let Some((own, latest)) = self.file.zip(starts.latest())
            && own.hash == latest.hash
            && own.number > latest.number
        {
            (self.next, self.file) = (self.next - (own.number - latest.number), Some(latest));
        }
        if let Some(later) = starts.after(self.file).last().filter(|_| !self.has_given_up) {
            self.next = self.next.min(later.number);
        }
    }

    /// Moves past `part`, or returns `None` while the primary, which has counted up to `read`, has not got as far.
    /// With `is_passed_over`, the primary has gone to another file since this one was found.
    pub fn place(&mut self, part: &Part, starts: &Starts, read: u64, is_passed_over: bool) -> Option<Placed> {
        let mut missed = (0, 0);
        if let Some(hash) = part.begins {
            let first = starts.0.first().copied().filter(|start| start.number == 0);
            let own = first.filter(|first| self.last.is_none() && self.next == 0 && first.hash == hash);
            let own = own.or_else(|| starts.after(self.file).filter(|start| start.hash == hash).last());
            if own.is_some() || self.last.is_some() || first.is_some() {
                let start = own.or(starts.latest().filter(|_| is_passed_over))?;
                missed = (start.number.saturating_sub(self.next), start.before);
                (self.next, self.file, self.has_given_up) = (start.number, own.or(self.file), false);
            }
        }
        let rows = part.rows.len() as u64;
        let kept = match starts.after(self.file).find(|start| start.number >= self.next) {
            Some(end) => rows.min(end.number - self.next),
            None if self.next + rows > read => return None,
            None => rows,
        };
        (self.next, self.last) = (self.next + kept, Some(part.last));
        Some(Placed { missed, kept: kept as usize })
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryViewArray;

    use super::*;
    use crate::places::{Origin, raw_block};

    /// Each file's number and its lines.
    fn block(files: &[(u64, Range<u64>)]) -> RecordBatch {
        let lines = files.iter().flat_map(|(file, lines)| lines.clone().map(|line| (*file, line)));
        let (places, records): (Vec<_>, Vec<_>) =
            lines.map(|(file, line)| (Origin::numbered(file).at(line), format!("{file}/{line}"))).unzip();
        raw_block(places, BinaryViewArray::from_iter_values(records))
    }

    /// The records missed and kept for each file that the query reads, as far as it need not wait.
    fn follow(primary: &[(u64, Range<u64>)], query: &[(u64, Range<u64>)]) -> Vec<(u64, usize)> {
        let (mut starts, mut bearing, read) = (Starts::default(), Bearing::default(), block(primary));
        starts.note(&read, 0, None);
        let mut offsets = BTreeMap::new();
        starts.store(&mut offsets);
        let starts = Starts::stored(|key| offsets.get(&key).copied());
        let place = |part: &Part| bearing.place(part, &starts, read.num_rows() as u64, false);
        parts(&block(query), None).iter().map_while(place).map(|it| (it.missed.0, it.kept)).collect()
    }

    #[test]
    fn a_query_finds_its_place_whichever_files_it_meets() {
        let primary = [(0, 1..11), (1, 1..6), (2, 1..4)];
        assert_eq!(follow(&primary, &primary), [(0, 10), (0, 5), (0, 3)]);
        assert_eq!(follow(&primary, &[(0, 1..5), (2, 1..4)]), [(0, 4), (11, 3)]);
        assert_eq!(follow(&primary, &[(1, 1..3)]), [(10, 2)]);
    }

    #[test]
    fn it_takes_no_record_that_the_primary_has_not() {
        let primary = [(0, 1..11), (1, 1..6)];
        assert_eq!(follow(&primary, &[(0, 1..15), (1, 1..3)]), [(0, 10), (0, 2)]);
        assert_eq!(follow(&primary, &[(0, 1..3), (1, 1..7)]), [(0, 2)]);
        assert_eq!(follow(&primary, &[(0, 1..3), (2, 1..2)]), [(0, 2)]);
    }

    #[test]
    fn it_follows_a_primary_that_numbers_a_file_anew_after_a_crash() {
        let mut starts = Starts::default();
        starts.note(&block(&[(0, 1..8), (1, 1..6)]), 0, None);
        let file = starts.latest().map(|start| Start { number: 10, ..start });
        let mut bearing = Bearing { next: 12, last: Some(2), file, has_given_up: false };
        bearing.correct(&starts);
        assert_eq!(bearing.next, 9);
    }
}
