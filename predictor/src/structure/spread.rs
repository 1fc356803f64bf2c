//! How a load divides among executors or workers.

/// Below this, unevenness is chance.
const LEAST_SKEW: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spread {
    /// The partitions or key groups, which cannot be split. 0 stands for any number.
    pub pieces: u32,
    /// The share that stays in one place however many there are.
    pub skew: f64,
    /// The bundles of pieces that workers take whole, if they do.
    pub partitions: Option<u32>,
}

impl Spread {
    /// From the share that the busiest of `places` was seen to get.
    pub fn seen(pieces: u32, places: u32, busiest: f64) -> Self {
        let even = Self { pieces, ..Self::default() }.busiest(places);
        let skew = if even < 1.0 { ((busiest - even) / (1.0 - even)).clamp(0.0, 1.0) } else { 0.0 };
        Self { pieces, skew, partitions: None }
    }

    /// The share that the busiest of `places` gets.
    pub fn busiest(self, places: u32) -> f64 {
        let even = match self.pieces {
            0 => 1.0 / f64::from(places),
            pieces => f64::from(pieces.div_ceil(places)) / f64::from(pieces),
        };
        self.skew + (1.0 - self.skew) * even
    }

    pub fn busiest_worker(self, workers: u32) -> f64 {
        let bundled = self.partitions.map_or(0.0, |pieces| Self { pieces, ..self }.busiest(workers));
        self.busiest(workers).max(bundled)
    }

    pub fn is_skewed(self, places: u32) -> bool {
        self.skew > LEAST_SKEW.max(0.3 / f64::from(places.max(2)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_not_split_and_a_hot_one_stays_whole() {
        let even = Spread { pieces: 7, ..Spread::default() };
        assert_eq!(
            [1, 3, 4, 6, 7, 20].map(|places| (7.0 * even.busiest(places)).round()),
            [7., 3., 2., 2., 1., 1.]
        );
        let bundled = Spread { pieces: 128, skew: 0.0, partitions: Some(4) };
        assert_eq!([2, 3, 4].map(|workers| bundled.busiest_worker(workers)), [0.5, 0.5, 0.25]);
        let hot = Spread::seen(5, 5, 0.6);
        assert!((hot.busiest(2) - 0.8).abs() < 1e-9 && (hot.busiest(50) - 0.6).abs() < 1e-9);
    }
}
