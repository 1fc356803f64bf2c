//! The manifest's `blocks`: how spouts cut them, and whether they are released as periodic jobs.

use std::time::Duration;

use super::{Count, Period, Placed, Problems};
use crate::ibloc::{LONGEST_SHARE, PIECES_A_PERIOD};
use crate::units::{parse_duration, show_seconds};
use crate::{scalar_setting, settings};

const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
/// A job needs at least this long, whatever it holds.
const SHORTEST_JOB_SECONDS: f64 = 0.001;

settings! {
    /// How spouts cut blocks.
    pub(super) struct BlockSettings {
        /// How long a block gathers records.
        interval: Placed<BlockInterval> = "auto",
        /// Releases blocks together, as one job this often.
        period: Option<Placed<Period>>,
        /// The most blocks of a job that are worked on at once.
        slots: Option<Placed<Count>>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blocks {
    pub interval: BlockInterval,
    pub period: Option<Duration>,
    pub slots: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockInterval {
    #[default]
    Auto,
    /// iBLOC's law as it was published.
    Paper,
    Fixed(Duration),
}

scalar_setting!(BlockInterval, "`auto`, `paper`, or a duration above 0 such as `100ms`", |text| match text {
    "auto" => Some(BlockInterval::Auto),
    "paper" => Some(BlockInterval::Paper),
    _ => parse_duration(text).filter(|interval| !interval.is_zero()).map(BlockInterval::Fixed),
});

impl BlockSettings {
    pub(super) fn blocks(&self) -> Blocks {
        let (period, slots) =
            (self.period.as_ref().map(|it| it.value.0), self.slots.as_ref().map(|it| it.value.0));
        Blocks { interval: self.interval.value, period, slots }
    }

    /// Refuses what would make a record wait for longer than the SLO of `slo` seconds.
    pub(super) fn check(&self, slo: f64, problems: &mut Problems) {
        let Some(Placed { value: Period(period), place }) = self.period else {
            if let Some(slots) = &self.slots {
                let message = "`slots` limits the blocks of a job, and without a `period` there are no jobs";
                problems.add(slots.place, message, "add `period: 1s`, or bound `parallelism` instead");
            }
            if let BlockInterval::Fixed(interval) = self.interval.value
                && interval.as_secs_f64() >= slo
            {
                let [interval, slo] = [interval.as_secs_f64(), slo].map(show_seconds);
                let message = format!("a record would wait {interval} in its block, and the SLO is {slo}");
                problems.add(self.interval.place, message, "shorten the interval, or write `auto`");
            }
            return;
        };
        if period < SHORTEST_PERIOD {
            return problems.add(
                place,
                "a period under 10ms cannot be kept",
                "write `10ms` or more, or leave it out",
            );
        }
        let period = period.as_secs_f64();
        let in_block = match self.interval.value {
            BlockInterval::Auto => period / PIECES_A_PERIOD,
            BlockInterval::Paper => LONGEST_SHARE * period,
            BlockInterval::Fixed(interval) => interval.as_secs_f64(),
        };
        let waited = period + in_block.max(period / PIECES_A_PERIOD);
        if waited + SHORTEST_JOB_SECONDS > slo {
            let [in_block, period, waited, slo, enough] =
                [waited - period, period, waited, slo, (waited + period) * 1.25].map(show_seconds);
            let message = format!(
                "a record may wait {in_block} to be cut and {period} for its job, and {in_block} + {period} = \
                 {waited} leaves the job no time within the SLO of {slo}"
            );
            problems.add(
                place,
                message,
                format!("shorten the period, or raise `slo.latency`, say to `{enough}`"),
            );
        }
    }
}
