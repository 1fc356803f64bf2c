//! The thread that watches the primary, admits optional queries, hands freed slots on and sees stops through.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_spec::admission::{Admission, Demand};
use orientstream_spec::manifest::BlockInterval;

use super::{Region, Regions};
use crate::Ending;
use crate::engine::Engine;

/// Shorter than an optional task, so that trouble is seen within one.
const BUSY_TICK: Duration = Duration::from_millis(20);
const IDLE_TICK: Duration = Duration::from_millis(100);

impl Regions {
    pub(super) fn govern(&self, primary: &Arc<Engine>) {
        self.slots.governor.get_or_init(std::thread::current);
        let (started, mut admission) = (Instant::now(), Admission::default());
        let (mut next_tick, mut stopping_since) = (started, None);
        while !self.have_ended() {
            let now = Instant::now();
            if now >= next_tick {
                let is_busy = self.admit(primary, &mut admission, (now - started).as_secs_f64());
                next_tick = now + if is_busy { BUSY_TICK } else { IDLE_TICK };
            }
            let stopping = self.stopping.lock().filter(|_| self.are_alone());
            if let Some(ending) = stopping {
                let waited = now - *stopping_since.get_or_insert(now);
                // Draining makes windows final, which they must not be while some of their records are unread.
                let must_stop = waited >= self.grace && ending == Ending::Stopped;
                self.all.iter().for_each(|region| region.stop_if_level(ending, must_stop));
                if must_stop && waited >= 2 * self.grace {
                    self.all.iter().for_each(Region::cut_off);
                }
            }
            self.all.iter().filter_map(|region| region.engine()).for_each(|engine| engine.offer_slots());
            std::thread::park_timeout(next_tick.saturating_duration_since(Instant::now()));
        }
    }

    /// Sets the allowance, and says whether any query has work.
    fn admit(&self, primary: &Engine, admission: &mut Admission, now: f64) -> bool {
        let condition = primary.condition(self.blocks.slots);
        let mut table = self.slots.table.lock();
        match condition {
            None => table.open_up(),
            Some((primary, low_load)) => {
                table.capacity = primary.capacity;
                table.allowance = match self.blocks.interval {
                    BlockInterval::Paper if low_load => u32::MAX,
                    BlockInterval::Paper => 0,
                    BlockInterval::Auto | BlockInterval::Fixed(_) => admission.allowance(now, &primary),
                };
            }
        }
        table.demands.iter().any(|demand| *demand != Demand::default())
    }
}
