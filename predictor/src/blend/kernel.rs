//! How alike a Gaussian process takes two points to be, and how that is learned from samples.

use serde::{Deserialize, Serialize};

use super::matrix::{invert, times};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Shape {
    /// Matérn 3/2 of one distance over all inputs.
    Radial,
    /// Matérn 1/2 of the same, which can follow a sudden turn.
    Rough,
    /// A product with one factor for each input, each part constant. It can take an effect seen under
    /// some settings to hold under all others.
    Factored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Kernel {
    shape: Shape,
    /// Logarithms of the noise, the variance and each input's rate of decay, then each input's bend, then
    /// if it is factored the log odds of each factor's varying part.
    parameters: Vec<f64>,
    /// The same, as they are used.
    values: Vec<f64>,
    width: usize,
}

/// One input of a point, made ready so that a pair of points needs no exponential of its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Coordinate {
    /// Bent, and times the input's rate.
    at: f64,
    rising: f64,
    falling: f64,
    /// How `at` moves with the bend.
    slope: f64,
}

const NOISE: usize = 0;
const VARIANCE: usize = 1;
const RATES: usize = 2;
/// Keeps the matrix well conditioned when the target has no noise.
const LEAST_NOISE: f64 = 1e-6;

impl Kernel {
    pub fn new(shape: Shape, width: usize) -> Self {
        let count = RATES + if shape == Shape::Factored { 3 * width } else { 2 * width };
        let mut kernel = Self { shape, parameters: Vec::new(), values: Vec::new(), width };
        kernel.parameters = (0..count).map(|index| kernel.prior(index).0).collect();
        kernel.derive_values();
        kernel
    }

    /// A parameter's mean and deviation before any sample. Tens of samples cannot settle them all.
    fn prior(&self, index: usize) -> (f64, f64) {
        // With many inputs, each is likely to matter less.
        let crowd = (self.width as f64 / 4.0).max(1.0).ln();
        match (index, self.shape) {
            (NOISE, _) => (-4.5, 2.0),
            (VARIANCE, _) => (0.7, 1.0),
            _ if (index - RATES) / self.width == 1 => (0.0, 2.0),
            (_, Shape::Rough) => (-1.5 - 0.5 * crowd, 1.3),
            (_, Shape::Radial) => (-0.3 - 0.5 * crowd, 1.3),
            _ if index < RATES + self.width => (0.7, 0.9),
            _ => (-1.0 - crowd, 1.8),
        }
    }

    fn derive_values(&mut self) {
        let value = |(index, log): (usize, &f64)| match index.saturating_sub(RATES) / self.width.max(1) {
            0 => log.exp(),
            1 => *log,
            _ => 1.0 / (1.0 + (-log).exp()),
        };
        self.values = self.parameters.iter().enumerate().map(value).collect();
    }

    pub fn rates(&self) -> &[f64] {
        &self.values[RATES..RATES + self.width]
    }

    fn parts(&self) -> &[f64] {
        &self.values[RATES + 2 * self.width..]
    }

    pub fn prepare(&self, point: &[f64]) -> Vec<Coordinate> {
        let inputs = point.iter().zip(self.rates()).zip(&self.values[RATES + self.width..]);
        let coordinates = inputs.map(|((x, rate), bend)| {
            let (at, slope) = bent(x - 0.5, *bend);
            let at = (at * rate).clamp(-300.0, 300.0);
            Coordinate { at, rising: at.exp(), falling: (-at).exp(), slope: slope * rate }
        });
        coordinates.collect()
    }

    pub fn between(&self, a: &[Coordinate], b: &[Coordinate]) -> f64 {
        let pairs = a.iter().zip(b);
        self.values[VARIANCE]
            * match self.shape {
                Shape::Radial => {
                    let distance = distance(a, b);
                    (1.0 + distance) * (-distance).exp()
                }
                Shape::Rough => (-distance(a, b)).exp(),
                Shape::Factored => pairs
                    .zip(self.parts())
                    .map(|((a, b), part)| 1.0 - part + part * (1.0 + (a.at - b.at).abs()) * decay(a, b))
                    .product(),
            }
    }

    /// Each input as it is bent, over about the same range.
    pub fn bend(&self, point: &[f64]) -> Vec<f64> {
        let inputs = point.iter().zip(&self.values[RATES + self.width..]);
        inputs.map(|(x, bend)| bent(x - 0.5, *bend).0).collect()
    }

    /// The lower triangle of the samples' covariance, noise included.
    pub fn covariance(&self, points: &[Vec<Coordinate>]) -> Vec<f64> {
        let mut matrix = vec![0.0; points.len() * points.len()];
        for (index, row) in matrix.chunks_exact_mut(points.len()).enumerate() {
            for (cell, other) in row.iter_mut().zip(&points[..=index]) {
                *cell = self.between(&points[index], other);
            }
            row[index] += self.values[NOISE] + LEAST_NOISE;
        }
        matrix
    }

    /// Climbs the posterior by Rprop, which needs only the gradient's signs and so no line search.
    pub fn tune(&mut self, points: &[&[f64]], targets: &[f64], steps: usize, first_stride: f64) {
        let mut strides = vec![(first_stride, 0.0); self.parameters.len()];
        for _ in 0..steps {
            let gradient = self.gradient(points, targets);
            for ((parameter, (stride, last)), slope) in
                self.parameters.iter_mut().zip(&mut strides).zip(gradient)
            {
                if slope * *last < 0.0 {
                    *stride *= 0.5;
                } else if slope * *last > 0.0 {
                    *stride = (*stride * 1.2).min(1.0);
                }
                if slope.is_finite() {
                    *parameter = (*parameter + stride.copysign(slope)).clamp(-14.0, 8.0);
                    *last = slope;
                }
            }
            self.derive_values();
        }
    }

    fn gradient(&self, points: &[&[f64]], targets: &[f64]) -> Vec<f64> {
        let points: Vec<_> = points.iter().map(|point| self.prepare(point)).collect();
        let (size, covariance) = (points.len(), self.covariance(&points));
        let inverse = invert(covariance.clone(), size);
        let weights = times(&inverse, targets);
        let pull = |(index, parameter): (usize, &f64)| {
            let (mean, deviation) = self.prior(index);
            (mean - parameter) / (deviation * deviation)
        };
        let mut gradient: Vec<f64> = self.parameters.iter().enumerate().map(pull).collect();
        for (row, a) in points.iter().enumerate() {
            let misfit = |column: usize| weights[row] * weights[column] - inverse[row * size + column];
            gradient[NOISE] += 0.5 * misfit(row) * self.values[NOISE];
            gradient[VARIANCE] += 0.5 * misfit(row) * self.values[VARIANCE];
            for (column, b) in points[..row].iter().enumerate() {
                let share = misfit(column) * covariance[row * size + column];
                gradient[VARIANCE] += share;
                self.add_slopes(a, b, share, &mut gradient[RATES..]);
            }
        }
        gradient
    }

    /// Adds `share` times the slope of the pair's log covariance along each input's parameters.
    fn add_slopes(&self, a: &[Coordinate], b: &[Coordinate], share: f64, gradient: &mut [f64]) {
        let (rates, rest) = gradient.split_at_mut(self.width);
        let (bends, parts) = rest.split_at_mut(self.width);
        let slopes = rates.iter_mut().zip(bends);
        let pairs = a.iter().zip(b);
        match self.shape {
            Shape::Radial | Shape::Rough => {
                let share = share / (distance(a, b) + if self.shape == Shape::Radial { 1.0 } else { 1e-9 });
                for ((a, b), (of_rate, of_bend)) in pairs.zip(slopes) {
                    let gap = a.at - b.at;
                    *of_rate -= share * gap * gap;
                    *of_bend -= share * gap * (a.slope - b.slope);
                }
            }
            Shape::Factored => {
                let inputs = pairs.zip(self.parts()).zip(slopes.zip(parts));
                for (((a, b), part), ((of_rate, of_bend), of_part)) in inputs {
                    let (gap, decay) = (a.at - b.at, decay(a, b));
                    let varying = (1.0 + gap.abs()) * decay;
                    let share = share * part / (1.0 - part + part * varying);
                    *of_rate -= share * gap * gap * decay;
                    *of_bend -= share * gap * decay * (a.slope - b.slope);
                    *of_part += share * (1.0 - part) * (varying - 1.0);
                }
            }
        }
    }
}

/// Stretches one end of an input's range, since a setting often matters much until there is enough of it
/// and little after. Also gives the slope along `bend`. Outside the range, nothing more is bent.
fn bent(from_middle: f64, bend: f64) -> (f64, f64) {
    let inside = from_middle.clamp(-0.5, 0.5);
    if bend.abs() < 1e-4 {
        return (from_middle, 0.5 * inside * inside);
    }
    let stretch = (bend * inside).exp();
    let at = (stretch - 1.0) / bend;
    (at + stretch * (from_middle - inside), (inside * stretch - at) / bend)
}

fn distance(a: &[Coordinate], b: &[Coordinate]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a.at - b.at).powi(2)).sum::<f64>().sqrt()
}

fn decay(a: &Coordinate, b: &Coordinate) -> f64 {
    (a.rising * b.falling).min(a.falling * b.rising)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_that_does_not_matter_is_found_out() {
        let points: Vec<[f64; 2]> = (0..64).map(|at| [at % 8, at / 8].map(|x| f64::from(x) / 7.0)).collect();
        let targets: Vec<f64> = points.iter().map(|point| (6.0 * point[0]).sin()).collect();
        for shape in [Shape::Radial, Shape::Rough, Shape::Factored] {
            let mut kernel = Kernel::new(shape, 2);
            kernel.tune(&Vec::from_iter(points.iter().map(|point| &point[..])), &targets, 25, 0.4);
            let from_origin = |point| kernel.between(&kernel.prepare(&[0.0, 0.0]), &kernel.prepare(point));
            let likeness = [&[1.0, 0.0], &[0.0, 1.0]].map(|to| from_origin(to) / from_origin(&[0.0, 0.0]));
            assert!(1.0 - likeness[0] > 10.0 * (1.0 - likeness[1]), "{shape:?}: {likeness:?}");
        }
    }
}
