//! One key group's sessions. A record opens a window as long as the gap, and windows that overlap merge.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use orientstream_runtime::{Failure, hash_key};

use super::group::{Arrivals, OpenWindows};
use super::key_map::KeyMap;
use super::ledger::{Restored, Role};
use super::placing::Placement;
use super::results::Results;
use super::slots::{Row, Slots};
use crate::stored::unreadable;

pub struct Sessions {
    lateness: i64,
    slots: Slots,
    keys: KeyMap<Visits>,
    /// When to look at a key again. A session that grows keeps its early timer, which is then set anew.
    timers: BinaryHeap<Reverse<(i64, Box<[u8]>)>>,
}

/// One key's sessions, in order.
struct Visits {
    sessions: VecDeque<Session>,
    /// Its other timers are stale.
    timer: i64,
}

#[derive(Clone, Copy)]
struct Session {
    start: i64,
    end: i64,
    slot: u32,
    emitted: bool,
}

impl Visits {
    fn new() -> Self {
        Self { sessions: VecDeque::new(), timer: i64::MAX }
    }
}

impl Session {
    fn role(&self) -> Role {
        Role::Window { start: self.start, end: self.end, emitted: self.emitted }
    }

    fn row<'a>(&self, key: &'a [u8]) -> Row<'a> {
        Row::new(key, self.start, self.end, self.slot)
    }
}

impl Sessions {
    pub fn new(lateness: i64, slots: Slots) -> Self {
        Self { lateness, slots, keys: KeyMap::default(), timers: BinaryHeap::new() }
    }

    /// Emits the sessions that have ended by `watermark`, and forgets those that can no longer change.
    fn close_up_to(&mut self, watermark: i64, results: &mut Results) -> Result<(), Failure> {
        let mut due = Vec::new();
        while self.next_due().is_some_and(|timer| timer <= watermark) {
            due.extend(self.timers.pop().map(|Reverse(timer)| timer));
        }
        let mut rows = Vec::new();
        for (timer, key) in &due {
            let Some(visits) = self.keys.get_mut(key).filter(|visits| visits.timer == *timer) else {
                continue;
            };
            let mut next = i64::MAX;
            for session in &mut visits.sessions {
                if session.end > watermark {
                    next = session.end;
                    break;
                }
                if !std::mem::replace(&mut session.emitted, true) {
                    rows.push(session.row(key));
                    self.slots.recast(session.slot, session.role());
                }
            }
            while let Some(expired) = visits.sessions.pop_front_if(|it| it.end + self.lateness <= watermark) {
                self.slots.release(expired.slot);
            }
            match visits.sessions.front() {
                Some(first) => {
                    visits.timer = next.min(first.end + self.lateness);
                    self.timers.push(Reverse((visits.timer, key.clone())));
                }
                None => self.keys.remove(key),
            }
        }
        rows.sort_by_key(|row| row.end);
        self.slots.read(&rows, false, results)?;
        self.slots.sweep();
        if self.timers.capacity() > 4 * self.timers.len() + 16 {
            self.timers.shrink_to(2 * self.timers.len());
        }
        Ok(())
    }
}

impl OpenWindows for Sessions {
    fn add(&mut self, arrivals: &Arrivals, results: &mut Results) -> Result<(), Failure> {
        let placement = Placement::reader(arrivals.batch);
        let (mut slots, mut replaced) = (Vec::with_capacity(arrivals.rows.len()), Vec::new());
        for (row, key, hash) in arrivals.iter() {
            let Placement { start, first_end: end } = placement(row);
            let visits = self.keys.entry(key, hash, Visits::new);
            let sessions = &mut visits.sessions;
            let at = sessions.partition_point(|session| session.end <= start);
            if sessions.get(at).is_none_or(|session| session.start >= end) {
                let slot = self.slots.take_for(key, Role::Window { start, end, emitted: false });
                sessions.insert(at, Session { start, end, slot, emitted: false });
            }
            let mut joined = sessions[at];
            replaced.extend(joined.emitted.then(|| joined.row(key)));
            // No session is shorter than the gap, so a record bridges at most two.
            if let Some(next) = sessions.get(at + 1).copied().filter(|next| next.start < end) {
                replaced.extend(next.emitted.then(|| next.row(key)));
                self.slots.merge(next.slot, joined.slot);
                self.slots.release(next.slot);
                sessions.remove(at + 1);
                joined.end = next.end;
            }
            joined = Session {
                start: joined.start.min(start),
                end: joined.end.max(end),
                emitted: false,
                ..joined
            };
            sessions[at] = joined;
            self.slots.recast(joined.slot, joined.role());
            slots.push(joined.slot);
            if joined.end < visits.timer {
                visits.timer = joined.end;
                self.timers.push(Reverse((joined.end, key.into())));
            }
        }
        self.slots.read(&replaced, true, results)?;
        self.slots.update(arrivals.batch, arrivals.rows, &slots)?;
        self.slots.settle();
        self.close_up_to(arrivals.event_time, results)
    }

    fn next_due(&self) -> Option<i64> {
        self.timers.peek().map(|Reverse((timer, _))| *timer)
    }

    fn close_next(&mut self, _: i64, watermark: i64, results: &mut Results) -> Result<(), Failure> {
        self.close_up_to(watermark, results)
    }

    fn has_unfinished(&self) -> bool {
        self.keys.iter().any(|(_, visits)| visits.sessions.iter().any(|session| !session.emitted))
    }

    fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    fn slots_mut(&mut self) -> &mut Slots {
        &mut self.slots
    }

    fn restore(&mut self, slots: &[Restored]) -> Result<(), Failure> {
        for &Restored { role, key, slot } in slots {
            let Role::Window { start, end, emitted } = role else { return Err(unreadable()) };
            let visits = self.keys.entry(key, hash_key(key), Visits::new);
            visits.sessions.push_back(Session { start, end, slot, emitted });
            visits.timer = visits.timer.min(if emitted { end.saturating_add(self.lateness) } else { end });
        }
        self.timers.extend(self.keys.iter().map(|(key, visits)| Reverse((visits.timer, key.into()))));
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.slots.bytes() + self.keys.bytes() + self.timers.capacity() * size_of::<(i64, Box<[u8]>)>()
    }
}
