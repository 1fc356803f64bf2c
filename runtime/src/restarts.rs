//! When a topology that has failed is started again, and when that is given up.

use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A failure after a run this long has nothing to do with the one before.
const HEALTHY_RUN: Duration = Duration::from_secs(60);
const MOST_WITHOUT_PROGRESS: u32 = 5;
const MOST_IN_A_ROW: u32 = 20;

#[derive(Default)]
pub struct Restarts {
    in_a_row: u32,
    without_progress: u32,
}

impl Restarts {
    /// The wait before the next start, or the number of restarts that have not helped. `progressed` says that
    /// the run completed a checkpoint beyond its first.
    pub fn after(&mut self, ran_for: Duration, progressed: bool) -> Result<Duration, u32> {
        if ran_for >= HEALTHY_RUN {
            *self = Self::default();
        } else if progressed {
            self.without_progress = 0;
        }
        if self.without_progress == MOST_WITHOUT_PROGRESS || self.in_a_row == MOST_IN_A_ROW {
            return Err(self.in_a_row);
        }
        let wait = FIRST_WAIT * (1 << self.without_progress.max(self.in_a_row / 2));
        self.in_a_row += 1;
        self.without_progress += 1;
        Ok(wait.min(LONGEST_WAIT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(ran_for: u64, progressed: bool) -> Vec<u128> {
        let mut restarts = Restarts::default();
        let next = || restarts.after(Duration::from_secs(ran_for), progressed).ok();
        std::iter::from_fn(next).take(100).map(|wait| wait.as_millis()).collect()
    }

    #[test]
    fn a_loop_backs_off_and_ends() {
        assert_eq!(waits(1, false), [250, 500, 1000, 2000, 4000]);
        assert_eq!((waits(1, true).len(), waits(1, true)[19]), (20, 30_000));
    }

    #[test]
    fn rare_failures_never_add_up() {
        assert_eq!(waits(60, false), [250; 100]);
    }
}
