//! Aggregates over a moving frame, as steps on entries of fold state.
//!
//! A frame is a queue made of two stacks. Each of its older rows holds the fold of itself and all the older
//! rows after it, and one more entry holds the fold of the newer rows. So a row costs three merges however
//! long the frame is, and since nothing is subtracted, a float keeps no trace of a row that has left.

use std::collections::VecDeque;

use super::Frame;
use crate::aggregation::Step;

/// Hands out entries, and gathers the steps to apply to them.
#[derive(Default)]
pub struct Entries {
    pub count: u32,
    free: Vec<u32>,
    /// These are free once the steps have been applied.
    freed: Vec<u32>,
    pub steps: Vec<Step>,
}

impl Entries {
    pub fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }

    pub fn release(&mut self, entry: u32) {
        self.steps.push(Step::Clear(entry));
        self.freed.push(entry);
    }

    /// The steps so far, which the caller must apply before it takes another entry.
    pub fn take_steps(&mut self) -> Vec<Step> {
        self.free.append(&mut self.freed);
        std::mem::take(&mut self.steps)
    }

    /// Roughly, with the rows of the frames that hold them.
    pub fn bytes(&self) -> usize {
        self.count as usize * size_of::<(i64, u32)>()
    }
}

#[derive(Default)]
pub struct Queue {
    /// Each row's time and entry. Empty in a frame that never drops a row.
    pub rows: VecDeque<(i64, u32)>,
    pub older: usize,
    pub newer: Option<u32>,
}

impl Queue {
    /// Adds a row, whose entry holds its own values, and drops those that fall out of the frame.
    pub fn push(&mut self, frame: Frame, time: i64, entry: u32, entries: &mut Entries) {
        // Starting afresh, as a forgotten key does, makes floats add up alike whether or not it was forgotten.
        if let (Frame::Range(Some(span)), Some(latest)) = (frame, self.latest())
            && latest < time.saturating_sub(span)
        {
            std::mem::take(self).release(entries);
        }
        let newer = *self.newer.get_or_insert_with(|| entries.take());
        entries.steps.push(Step::Merge { from: entry, into: newer });
        if matches!(frame, Frame::Rows(None) | Frame::Range(None)) {
            return entries.release(entry);
        }
        self.rows.push_back((time, entry));
        while match frame {
            Frame::Rows(rows) => rows.is_some_and(|rows| self.rows.len() as u64 - 1 > rows),
            Frame::Range(span) => span.is_some_and(|span| self.rows[0].0 < time.saturating_sub(span)),
        } {
            if self.older == 0 {
                let merge = |at: usize| Step::Merge { from: self.rows[at].1, into: self.rows[at - 1].1 };
                entries.steps.extend((2..self.rows.len()).rev().map(merge).chain([Step::Clear(newer)]));
                self.older = self.rows.len();
            }
            self.older -= 1;
            self.rows.pop_front().into_iter().for_each(|(_, entry)| entries.release(entry));
        }
    }

    /// A new entry that will hold the fold of the frame as it is now.
    pub fn fold(&self, entries: &mut Entries) -> u32 {
        let (into, older) = (entries.take(), self.rows.front().filter(|_| self.older > 0));
        let parts = older.map(|(_, entry)| *entry).into_iter().chain(self.newer);
        entries.steps.extend(parts.map(|from| Step::Merge { from, into }));
        into
    }

    pub fn latest(&self) -> Option<i64> {
        self.rows.back().map(|(time, _)| *time)
    }

    pub fn release(self, entries: &mut Entries) {
        self.rows.into_iter().map(|(_, entry)| entry).chain(self.newer).for_each(|it| entries.release(it));
    }
}
