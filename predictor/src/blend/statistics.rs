//! Summaries of a list of numbers, which must not be empty.

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub(crate) fn deviation(values: &[f64]) -> f64 {
    let middle = mean(values);
    (values.iter().map(|value| (value - middle).powi(2)).sum::<f64>() / values.len() as f64).sqrt()
}

/// The value that a new one stays under with at least the chance `share`, or else the largest.
pub(crate) fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let rank = ((share * (values.len() + 1) as f64).ceil() as usize).clamp(1, values.len());
    *values.select_nth_unstable_by(rank - 1, f64::total_cmp).1
}

/// The weighted mean of values, leaving out the share `trimmed` of the weight at each end.
pub(crate) fn trimmed_mean(mut weighted: Vec<(f64, f64)>, trimmed: f64) -> f64 {
    weighted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total: f64 = weighted.iter().map(|(_, weight)| weight).sum();
    let (low, high) = (trimmed * total, (1.0 - trimmed) * total);
    let (mut passed, mut sum) = (0.0f64, 0.0);
    for (value, weight) in weighted {
        sum += value * ((passed + weight).clamp(low, high) - passed.clamp(low, high));
        passed += weight;
    }
    sum / (high - low)
}

/// The `count` least of `distances`, least first. Of equals, the earlier wins.
pub(crate) fn nearest(distances: impl Iterator<Item = (f64, usize)>, count: usize) -> Vec<(f64, usize)> {
    let mut found: Vec<(f64, usize)> = Vec::with_capacity(count + 1);
    for candidate in distances {
        if found.len() < count || candidate.0 < found[count - 1].0 {
            found.insert(found.partition_point(|other| other.0 <= candidate.0), candidate);
            found.truncate(count);
        }
    }
    found
}
