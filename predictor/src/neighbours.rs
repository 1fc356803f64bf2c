//! A bounded set of points, each with a value, searched by distance.
//!
//! A steady load yields near copies without end. They replace each other, so that they cannot push out
//! what was seen under other loads and configurations. As published, it is instead a plain window, with
//! each coordinate divided by its range.

use linfa_nn::distance::Distance;
use linfa_nn::{LinearSearch, NearestNeighbour};
use ndarray::{ArrayView, ArrayView1, ArrayView2, Dimension};
use serde::{Deserialize, Serialize};

use crate::learners::Horizon;

const MOST_POINTS: usize = 128;
const MOST_POINTS_AS_PUBLISHED: usize = 1000;
const MOST_COPIES: usize = 8;
const COPY_DISTANCE: f64 = 0.15;

/// Oldest first. Points are finite and of one length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Neighbours<T> {
    coordinates: Vec<f64>,
    values: Vec<T>,
    horizon: Horizon,
    /// The least and the most of each coordinate.
    ranges: Vec<(f64, f64)>,
}

/// Euclidean, with a factor for each coordinate.
#[derive(Clone)]
struct Scaled(Vec<f64>);

impl Distance<f64> for Scaled {
    fn distance<D: Dimension>(&self, a: ArrayView<f64, D>, b: ArrayView<f64, D>) -> f64 {
        let gaps = a.iter().zip(&b).zip(&self.0).map(|((a, b), factor)| (a - b) * factor);
        gaps.map(|gap| gap * gap).sum::<f64>().sqrt().min(f64::MAX)
    }
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

impl<T: Copy> Neighbours<T> {
    pub fn within(horizon: Horizon) -> Self {
        Self { coordinates: Vec::new(), values: Vec::new(), horizon, ranges: Vec::new() }
    }

    pub fn insert(&mut self, point: &[f64], value: T) {
        let width = point.len();
        self.ranges.resize(width, (f64::MAX, f64::MIN));
        for ((least, most), x) in self.ranges.iter_mut().zip(point) {
            (*least, *most) = (least.min(*x), most.max(*x));
        }
        let copies: Vec<usize> = (0..self.values.len())
            .filter(|&row| {
                self.horizon == Horizon::Recent && distance(self.row(row, width), point) < COPY_DISTANCE
            })
            .collect();
        let evicted = match copies.len() {
            MOST_COPIES.. => Some(copies[0]),
            _ => (self.values.len() == self.horizon.pick(MOST_POINTS, MOST_POINTS_AS_PUBLISHED)).then_some(0),
        };
        if let Some(row) = evicted {
            self.coordinates.drain(row * width..(row + 1) * width);
            self.values.remove(row);
        }
        self.coordinates.extend_from_slice(point);
        self.values.push(value);
    }

    /// Up to `k` distances and values, nearest first.
    pub fn nearest(&self, point: &[f64], k: usize) -> Vec<(f64, T)> {
        let by_range = |(least, most): &(f64, f64)| if most > least { 1.0 / (most - least) } else { 0.0 };
        let metric =
            Scaled(self.ranges.iter().map(|range| self.horizon.pick(1.0, by_range(range))).collect());
        let point = ArrayView1::from(point);
        let search = || {
            let points = ArrayView2::from_shape((self.values.len(), point.len()), &self.coordinates).ok()?;
            // The set changes with every sample and is small, so building a tree would cost more.
            let index = LinearSearch::new().from_batch(&points, metric.clone()).ok()?;
            let found = index.k_nearest(point, k).ok()?;
            Some(
                found
                    .into_iter()
                    .map(|(other, row)| (metric.distance(other, point), self.values[row]))
                    .collect(),
            )
        };
        search().unwrap_or_default()
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Row by row.
    pub fn coordinates(&self) -> &[f64] {
        &self.coordinates
    }

    fn row(&self, row: usize, width: usize) -> &[f64] {
        &self.coordinates[row * width..(row + 1) * width]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_do_not_push_out_other_points() {
        let mut set = Neighbours::default();
        set.insert(&[5.0], -1);
        (0..1000).for_each(|value| set.insert(&[0.0], value));
        assert_eq!(set.nearest(&[4.0], 1), [(1.0, -1)]);
        assert_eq!(set.values().len(), 1 + MOST_COPIES);
    }

    #[test]
    fn the_oldest_points_go_when_it_is_full() {
        let mut set = Neighbours::default();
        (0..1000).for_each(|value| set.insert(&[f64::from(value)], value));
        assert_eq!(set.nearest(&[0.0], 1)[0].1, 1000 - MOST_POINTS as i32);
    }
}
