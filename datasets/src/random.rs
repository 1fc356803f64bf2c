//! SplitMix64. It is written out here so that no upgrade of a library can change a seed's data.

pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Bell-shaped around zero, with this standard deviation.
    pub fn noise(&mut self, deviation: u64) -> i64 {
        (0..3).map(|_| self.below(2 * deviation + 1) as i64 - deviation as i64).sum()
    }

    /// A rank from 1 to `ranks`, with a probability proportional to `1 / rank`.
    pub fn zipf(&mut self, ranks: u64) -> u64 {
        // A uniform draw from a uniformly drawn octave has weight 1 / octave. Keeping it with
        // probability octave / rank gives the law exactly, with no table however many the ranks.
        let octaves = u64::from(ranks.ilog2()) + 1;
        loop {
            let octave = 1 << self.below(octaves);
            let rank = octave + self.below(octave);
            if rank <= ranks && self.below(rank) < octave {
                return rank;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_reference_sequence() {
        let mut random = Random::new(0);
        assert_eq!([random.next(), random.next()], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
    }

    #[test]
    fn a_rank_is_drawn_in_inverse_proportion() {
        let mut random = Random::new(1);
        let mut drawn = [0.0; 11];
        (0..200_000).for_each(|_| drawn[random.zipf(10) as usize] += 1.0);
        for rank in 2..=10 {
            let ratio = drawn[1] / drawn[rank] / rank as f64;
            assert!((0.95..1.05).contains(&ratio), "rank {rank}: {ratio}");
        }
    }
}
