//! One key's value and timers.

use std::time::{Duration, SystemTime};

use super::group::{CLOCK, EVENT_TIME, Slot};
use crate::own::record::{from_micros, to_micros};
use crate::time::micros;

/// What a [`KeyedBolt`](super::KeyedBolt) keeps for the key at hand. A key with no value and no timer takes no memory.
pub struct State<'a, T> {
    pub(super) slot: &'a mut Slot<T>,
    /// By the clock, and in event time.
    pub(super) now: [i64; 2],
    pub(super) input_has_ended: bool,
}

impl<T> State<'_, T> {
    /// The value, if one has been set.
    pub fn get(&self) -> Option<&T> {
        self.slot.value.as_ref()
    }

    /// The value to change, if one has been set.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.slot.value.as_mut()
    }

    /// The value, which starts as its default.
    pub fn or_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.slot.value.get_or_insert_default()
    }

    /// Replaces the value.
    pub fn set(&mut self, value: T) {
        self.slot.value = Some(value);
    }

    /// Removes the value, and leaves the timers.
    pub fn take(&mut self) -> Option<T> {
        self.slot.value.take()
    }

    /// Sets the key's timer on the clock, in place of any earlier one.
    pub fn wake_after(&mut self, delay: Duration) {
        self.slot.timers[CLOCK] = Some(self.now[CLOCK] + micros(delay));
    }

    /// Sets the key's timer in event time, in place of any earlier one. It is due once the watermark has reached
    /// `time`, so records of a later time may come first. The input needs an `event_time`.
    pub fn wake_at_event_time(&mut self, time: SystemTime) {
        self.slot.timers[EVENT_TIME] = Some(to_micros(time));
    }

    /// Removes both of the key's timers.
    pub fn cancel_timers(&mut self) {
        self.slot.timers = [None; 2];
    }

    /// The time on the clock of [`wake_after`](Self::wake_after), which a [`Harness`](crate::own::Harness) controls.
    pub fn now(&self) -> SystemTime {
        from_micros(self.now[CLOCK])
    }

    /// Whether this is the key's last call of `timer`. A timer that is set now is not waited for.
    pub fn input_has_ended(&self) -> bool {
        self.input_has_ended
    }

    /// How far event time has got, once it has begun. A record of an earlier time is late.
    pub fn watermark(&self) -> Option<SystemTime> {
        Some(self.now[EVENT_TIME]).filter(|time| *time > i64::MIN).map(from_micros)
    }
}
