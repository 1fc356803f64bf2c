//! Fits a sum of terms whose coefficients are never negative, so that it never falls as a term grows.

const SWEEPS: usize = 1500;
const REWEIGHTINGS: usize = 3;
/// A row that is missed by more than this share has less say, so that a fault cannot bend the fit.
const ORDINARY_MISS: f64 = 0.1;

pub(super) fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// Minimises relative errors over rows of terms and a target. With no rows there are no coefficients.
pub(super) fn fit(rows: &[(Vec<f64>, f64)]) -> Vec<f64> {
    let width = rows.first().map_or(0, |(terms, _)| terms.len());
    let mean = rows.iter().map(|(_, target)| target).sum::<f64>() / rows.len() as f64;
    let mut coefficients = vec![0.0; width];
    for round in 0..REWEIGHTINGS {
        let (mut gram, mut moments) = (vec![vec![0.0; width]; width], vec![0.0; width]);
        for (terms, target) in rows {
            let fitted = if round == 0 { *target } else { dot(&coefficients, terms) };
            let size = fitted + 0.2 * mean + 1e-12;
            let weight = 1.0 / (size * size * ((target - fitted).abs() / size / ORDINARY_MISS).max(1.0));
            for (at, term) in terms.iter().enumerate() {
                moments[at] += weight * term * target;
                gram[at].iter_mut().zip(terms).for_each(|(sum, other)| *sum += weight * term * other);
            }
        }
        for at in (0..SWEEPS).flat_map(|_| 0..width).filter(|at| gram[*at][*at] > 0.0) {
            let step = (moments[at] - dot(&gram[at], &coefficients)) / gram[at][at];
            coefficients[at] = (coefficients[at] + step).max(0.0);
        }
    }
    coefficients
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_a_line_in_spite_of_a_fault_and_drops_a_falling_term() {
        let row = |x: f64| (vec![1.0, x], (2.0 + 3.0 * x) * if x == 20.0 { 3.0 } else { 1.0 });
        let line = fit(&Vec::from_iter((1..=40).map(f64::from).map(row)));
        assert!((line[0] - 2.0).abs() < 0.1 && (line[1] - 3.0).abs() < 0.03, "{line:?}");
        assert_eq!(fit(&[(vec![1.0, 1.0], 9.0), (vec![1.0, 2.0], 8.0)])[1], 0.0);
    }
}
