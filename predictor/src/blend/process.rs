//! A Gaussian process on a bounded number of the samples.

use serde::{Deserialize, Serialize};

use super::kernel::{Coordinate, Kernel, Shape};
use super::matrix::{dot, invert, times};
use super::training::Training;

/// The cost is cubic in both.
const MOST_TUNED_ON: usize = 200;
const MOST_POINTS: usize = 600;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Process {
    pub kernel: Kernel,
    points: Vec<Vec<Coordinate>>,
    weights: Vec<f64>,
}

impl Process {
    /// Also gives each sample's prediction without its fold. Tuning is brief if it goes on from `earlier`.
    pub fn fit(
        training: &Training,
        targets: &[f64],
        shape: Shape,
        earlier: Option<&Kernel>,
    ) -> (Self, Vec<f64>) {
        let (steps, stride) = if earlier.is_some() { (6, 0.15) } else { (18, 0.4) };
        let mut kernel = earlier.cloned().unwrap_or_else(|| Kernel::new(shape, training.width()));
        let tuned_on: Vec<&[f64]> = training.points.iter().take(MOST_TUNED_ON).map(Vec::as_slice).collect();
        kernel.tune(&tuned_on, &targets[..tuned_on.len()], steps, stride);

        let size = targets.len().min(MOST_POINTS);
        let points: Vec<_> = training.points[..size].iter().map(|point| kernel.prepare(point)).collect();
        let inverse = invert(kernel.covariance(&points), size);
        let process = Self { kernel, points, weights: times(&inverse, &targets[..size]) };
        let mut held_out = vec![0.0; targets.len()];
        for fold in 0..training.fold_count {
            let rows: Vec<usize> = training.rows_in(fold).collect();
            let weights = process.weights_without(&rows[..rows.partition_point(|row| *row < size)], &inverse);
            for row in rows {
                held_out[row] = process.predict_with(&weights, &training.points[row]);
            }
        }
        (process, held_out)
    }

    /// What fitting again without `rows` would give, from a block of the inverse.
    fn weights_without(&self, rows: &[usize], inverse: &[f64]) -> Vec<f64> {
        if rows.is_empty() {
            return self.weights.clone();
        }
        let size = self.weights.len();
        let cells_of = |row: usize| rows.iter().map(move |column| inverse[row * size + column]);
        let block = invert(rows.iter().flat_map(|row| cells_of(*row)).collect(), rows.len());
        let errors = times(&block, &Vec::from_iter(rows.iter().map(|row| self.weights[*row])));
        (0..size).map(|row| self.weights[row] - dot(&Vec::from_iter(cells_of(row)), &errors)).collect()
    }

    pub fn predict(&self, point: &[f64]) -> f64 {
        self.predict_with(&self.weights, point)
    }

    fn predict_with(&self, weights: &[f64], point: &[f64]) -> f64 {
        let point = self.kernel.prepare(point);
        self.points
            .iter()
            .zip(weights)
            .map(|(other, weight)| weight * self.kernel.between(&point, other))
            .sum()
    }
}
