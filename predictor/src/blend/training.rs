//! The samples that one fit sees, scaled and dealt into folds.

use std::collections::BTreeMap;

const MOST_FOLDS: usize = 10;

/// The points are in random order, so any first few of them are a fair sample.
pub(super) struct Training {
    pub points: Vec<Vec<f64>>,
    pub folds: Vec<usize>,
    pub fold_count: usize,
}

impl Training {
    /// A group stays within one fold, unless it is the only one.
    pub fn new(points: Vec<Vec<f64>>, groups: &[u64]) -> Self {
        let mut numbers = BTreeMap::new();
        let mut number = |group: &u64| {
            let next = numbers.len();
            *numbers.entry(*group).or_insert(next)
        };
        let mut folds: Vec<usize> = groups.iter().map(|group| number(group) % MOST_FOLDS).collect();
        if numbers.len() == 1 {
            folds = (0..points.len()).map(|row| row % MOST_FOLDS).collect();
        }
        Self { fold_count: folds.iter().max().map_or(0, |last| last + 1), points, folds }
    }

    pub fn width(&self) -> usize {
        self.points[0].len()
    }

    pub fn rows_in(&self, fold: usize) -> impl Iterator<Item = usize> {
        (0..self.folds.len()).filter(move |row| self.folds[*row] == fold)
    }

    /// A lone sample cannot be held out.
    pub fn rows_outside(&self, fold: usize) -> Vec<usize> {
        (0..self.folds.len()).filter(|row| self.folds[*row] != fold || self.fold_count == 1).collect()
    }
}
