//! How far time has got in one partition. A record that leaps ahead is believed only once the records
//! after it have leapt too, so that one wrong clock cannot make everything else late.

use orientstream_runtime::Failure;

use crate::stored::{ensure, put, take};

/// This many leaps in a row are no accident.
const LEAPS_TO_BELIEVE: usize = 3;

/// What makes a record's time a leap.
#[derive(Clone, Copy)]
pub struct Doubt {
    pub max_jump: i64,
    /// Later times have not happened yet.
    pub future: i64,
}

pub struct Partition {
    /// `None` for the only partition of its source.
    pub origin: Option<u64>,
    pub idle: bool,
    /// The latest time that is believed.
    pub newest: i64,
    /// The times of the last records, if they all leapt.
    leaps: Vec<i64>,
    /// A leap that the next record did not follow.
    pub stray: Option<i64>,
    /// It has had records since the last checkpoint.
    pub unsaved: bool,
}

impl Doubt {
    #[inline]
    fn is_leap(self, newest: i64, time: i64) -> bool {
        (time > self.future && newest <= self.future) || (newest != i64::MIN && time - newest > self.max_jump)
    }
}

impl Partition {
    pub fn new(origin: Option<u64>) -> Self {
        Self { origin, idle: false, newest: i64::MIN, leaps: Vec::new(), stray: None, unsaved: false }
    }

    /// Whether it is idle is left out, since its spout says so anew in each run.
    pub fn save(&self, out: &mut Vec<u8>) {
        put(out, &(self.newest, &self.leaps));
    }

    pub fn restore(origin: Option<u64>, mut value: &[u8]) -> Result<Self, Failure> {
        let (newest, leaps): (i64, Vec<i64>) = take(&mut value)?;
        ensure(leaps.len() < LEAPS_TO_BELIEVE && value.is_empty())?;
        Ok(Self { newest, leaps, ..Self::new(origin) })
    }

    #[inline]
    pub fn observe(&mut self, time: i64, doubt: Doubt) {
        if doubt.is_leap(self.newest, time) {
            return self.observe_leap(time, doubt);
        }
        self.newest = self.newest.max(time);
        if let Some(leap) = self.leaps.pop() {
            self.stray = Some(leap).filter(|leap| doubt.is_leap(self.newest, *leap));
            self.leaps.clear();
        }
    }

    #[cold]
    fn observe_leap(&mut self, time: i64, doubt: Doubt) {
        self.leaps.push(time);
        if self.leaps.len() == LEAPS_TO_BELIEVE {
            self.newest = self.leaps.iter().copied().fold(time, i64::min);
            let landed = self.newest;
            for near in self.leaps.extract_if(.., |leap| !doubt.is_leap(landed, *leap)) {
                self.newest = self.newest.max(near);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn newest<const N: usize>(times: [i64; N]) -> [i64; N] {
        let mut partition = Partition::new(None);
        times.map(|time| {
            partition.observe(time, Doubt { max_jump: 100, future: 1000 });
            partition.newest
        })
    }

    #[test]
    fn stray_leaps_are_never_believed() {
        assert_eq!(newest([1, 500, 2, 9000, 9000, 3, 9000]), [1, 1, 2, 2, 2, 3, 3]);
        assert_eq!(newest([9000, 1]), [i64::MIN, 1]);
        assert_eq!(newest([990, 1010, 991]), [990, 990, 991]);
    }

    #[test]
    fn a_leap_that_the_data_follows_is_believed() {
        assert_eq!(newest([1, 500, 9000, 501, 502]), [1, 1, 1, 501, 502]);
        assert_eq!(newest([9000, 9001, 9002, 9003]), [i64::MIN, i64::MIN, 9002, 9003]);
        assert_eq!(newest([0, 200, 400, 600, 800]), [0, 0, 0, 200, 400]);
    }
}
