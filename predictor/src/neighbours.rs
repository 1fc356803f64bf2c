//! A bounded set of points, each with a value, searched by distance.
//!
//! A steady load yields near copies without end. They replace each other, so that they cannot push out
//! what was seen under other loads and configurations.

use linfa_nn::distance::L2Dist;
use linfa_nn::{LinearSearch, NearestNeighbour};
use ndarray::{ArrayView1, ArrayView2};

const MOST_POINTS: usize = 128;
const MOST_COPIES: usize = 8;
const COPY_DISTANCE: f64 = 0.15;

/// Oldest first. Points are finite and of one length.
#[derive(Clone, Debug, Default)]
pub(crate) struct Neighbours<T> {
    coordinates: Vec<f64>,
    values: Vec<T>,
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

impl<T: Copy> Neighbours<T> {
    pub fn insert(&mut self, point: &[f64], value: T) {
        let width = point.len();
        let copies: Vec<usize> = (0..self.values.len())
            .filter(|&row| distance(self.row(row, width), point) < COPY_DISTANCE)
            .collect();
        let evicted = match copies.len() {
            MOST_COPIES.. => Some(copies[0]),
            _ => (self.values.len() == MOST_POINTS).then_some(0),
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
        let search = || {
            let points = ArrayView2::from_shape((self.values.len(), point.len()), &self.coordinates).ok()?;
            // The set changes with every sample and is small, so building a tree would cost more.
            let index = LinearSearch::new().from_batch(&points, L2Dist).ok()?;
            let found = index.k_nearest(ArrayView1::from(point), k).ok()?;
            let rows = found.into_iter().map(|(_, row)| row);
            Some(rows.map(|row| (distance(self.row(row, point.len()), point), self.values[row])).collect())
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
