//! Records out for each record in, where the output may come in bursts.

const KEPT: f64 = 0.7;

/// Input counts only once output follows it, so the ratio is the same just before a window fires as just
/// after.
#[derive(Clone, Debug, Default)]
pub(super) struct Ratio {
    output: f64,
    input: f64,
    unanswered: f64,
}

impl Ratio {
    pub fn add(&mut self, output: f64, input: f64) {
        self.unanswered += input;
        if output > 0.0 {
            self.output = KEPT * self.output + output;
            self.input = KEPT * self.input + std::mem::take(&mut self.unanswered);
        }
    }

    /// One, until there has been input.
    pub fn value(&self) -> f64 {
        // A silence longer than all that is remembered means that the output has dried up.
        let input = self.input.max(self.unanswered);
        if input > 0.0 { self.output / input } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bursty_output_gives_a_steady_ratio() {
        let mut ratio = Ratio::default();
        for second in 1..=300 {
            ratio.add(if second % 60 == 0 { 600.0 } else { 0.0 }, 100.0);
            assert!(second < 60 || (ratio.value() - 0.1).abs() < 1e-9, "at {second}");
        }
    }
}
