//! The arithmetic of tumbling and sliding windows. A window holds its start and not its end.

use std::ops::Range;

use crate::time::{LONGEST_SPAN, ProcessingTime};

/// The end of the input emits this many rows for each key at once.
const MOST_OVERLAP: i64 = 100_000;

/// Windows of one size that start at `offset` plus each multiple of `slide`, in microseconds or records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(super) size: i64,
    pub(super) slide: i64,
    pub(super) offset: i64,
}

impl Grid {
    /// An error completes "has a window that …".
    pub fn new(size: i64, slide: i64, offset: i64) -> Result<Self, &'static str> {
        match () {
            () if size <= 0 || slide <= 0 => Err("has a size or a slide of nothing"),
            () if size >= LONGEST_SPAN => Err("is 1,000 years long or more"),
            () if slide > size => Err("slides by more than its size, so some records would be in no window"),
            () if (size - 1) / slide >= MOST_OVERLAP => {
                Err("is more than 100,000 times as long as its slide")
            }
            () => Ok(Self { size, slide, offset: offset.rem_euclid(slide) }),
        }
    }

    /// The clock that closes these windows on time.
    pub fn processing_time(self) -> ProcessingTime {
        ProcessingTime { step: self.slide, phase: self.offset + self.size, horizon: self.size }
    }

    pub(super) fn tumbles(self) -> bool {
        self.size == self.slide
    }

    #[inline]
    fn last_start(self, time: i64) -> i64 {
        time - (time - self.offset).rem_euclid(self.slide)
    }

    /// The end of the last window that holds `time`.
    #[inline]
    pub(super) fn last_end(self, time: i64) -> i64 {
        self.last_start(time) + self.size
    }

    /// The first end after `time`, which is that of the first window that holds it.
    #[inline]
    pub(super) fn first_end(self, time: i64) -> i64 {
        self.last_end(time - self.size) + self.slide
    }

    /// The ends of the windows that hold `time`, from `first` on.
    pub(super) fn ends(self, first: i64, time: i64) -> impl Iterator<Item = i64> {
        (first..=self.last_end(time)).step_by(self.slide as usize)
    }

    /// The *pane* of `time`: the stretch around it in which no window starts or ends. A slide has at most two.
    pub(super) fn pane(self, time: i64) -> Range<i64> {
        let (start, end) = (self.last_start(time), self.first_end(time));
        start.max(end - self.slide)..end.min(start + self.slide)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instant_of_a_pane_is_in_the_same_windows() {
        for (size, slide, offset) in [(16, 7, 0), (6, 2, 1), (5, 5, -2), (1, 1, 0)] {
            let grid = Grid::new(size, slide, offset).unwrap();
            let ends = |time| grid.ends(grid.first_end(time), time).collect::<Vec<_>>();
            for time in -40..40 {
                let starts = (-100..100).map(|number| number * slide + offset);
                let holding = starts.filter(|start| (*start..start + size).contains(&time));
                assert_eq!(ends(time), holding.map(|start| start + size).collect::<Vec<_>>());
                let pane = grid.pane(time);
                assert!(pane.contains(&time) && pane.clone().all(|other| ends(other) == ends(time)));
                assert!(ends(pane.start - 1) != ends(time) && ends(pane.end) != ends(time));
            }
        }
    }
}
