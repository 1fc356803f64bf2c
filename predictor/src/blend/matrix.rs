//! Symmetric positive definite matrices, stored whole and row by row.
//!
//! Inverting one is most of a Gaussian process's cost, so every inner loop is a dot product of slices.

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        sums = [sums[0] + a[0] * b[0], sums[1] + a[1] * b[1], sums[2] + a[2] * b[2], sums[3] + a[3] * b[3]];
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The inverse, by Cholesky's method. Only the lower triangle of `matrix` is read.
pub(super) fn invert(mut matrix: Vec<f64>, size: usize) -> Vec<f64> {
    for row in 0..size {
        let (above, own) = matrix.split_at_mut(row * size);
        for (column, other) in above.chunks_exact(size).enumerate() {
            own[column] = (own[column] - dot(&own[..column], &other[..column])) / other[column];
        }
        own[row] = (own[row] - dot(&own[..row], &own[..row])).max(1e-12).sqrt();
    }
    // Row i holds column i of the factor's inverse.
    let mut columns = vec![0.0; size * size];
    for (first, column) in columns.chunks_exact_mut(size).enumerate() {
        for (row, factor) in matrix.chunks_exact(size).enumerate().skip(first) {
            let known = dot(&factor[first..row], &column[first..row]);
            column[row] = (f64::from(row == first) - known) / factor[row];
        }
    }
    for (row, own) in columns.chunks_exact(size).enumerate() {
        for (column, other) in columns.chunks_exact(size).enumerate().take(row + 1) {
            let value = dot(&own[row..], &other[row..]);
            (matrix[row * size + column], matrix[column * size + row]) = (value, value);
        }
    }
    matrix
}

pub(super) fn times(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    matrix.chunks_exact(vector.len()).map(|row| dot(row, vector)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_undoes_the_matrix() {
        let matrix: Vec<f64> = (0..49).map(|at: i32| 0.6f64.powi((at / 7 - at % 7).abs())).collect();
        let vector = [3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 2.0];
        let back = times(&invert(matrix.clone(), 7), &times(&matrix, &vector));
        assert!(back.iter().zip(vector).all(|(a, b)| (a - b).abs() < 1e-9), "{back:?}");
    }
}
