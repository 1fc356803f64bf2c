//! When optional queries may work. There are two rules, and neither reads a clock.
//!
//! - [`Room`] decides for each task: it starts only in a slot that is free at that instant, and that no query
//!   of higher priority waits for.
//! - [`Admission`] decides over time: while the primary is in trouble or nearly fills the slots, they get none,
//!   and they return gradually.

/// Shares of the capacity that the primary takes. Between the two, things stay as they are.
const LEAVE_ABOVE: f64 = 0.9;
const RETURN_BELOW: f64 = 0.8;
/// The time over which the primary's load is averaged. It spans a job and the pause after it.
const LOAD_SECONDS: f64 = 1.0;
/// The share of the SLO for which a record of the primary may have been on its way.
const LATEST_SHARE: f64 = 0.9;
/// How long the primary must be out of trouble. It doubles while trouble follows soon after each return.
const CALM_SECONDS: (f64, f64) = (0.25, 4.0);
const RELAPSE_SECONDS: f64 = 3.0;
/// After a return they get one task, and twice as many each time that this has passed.
const DOUBLING_SECONDS: f64 = 0.05;

/// Tasks that are running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tasks {
    pub computing: u32,
    /// On something outside.
    pub waiting: u32,
}

impl Tasks {
    pub fn all(self) -> u32 {
        self.computing + self.waiting
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// For tasks that compute.
    pub threads: u32,
    /// For all tasks, where there is a period.
    pub slots: Option<u32>,
}

impl Capacity {
    fn load(self, tasks: Tasks) -> f64 {
        let share = |used: u32, of: u32| (f64::from(used) / f64::from(of.max(1))).min(1.0);
        share(tasks.computing, self.threads).max(self.slots.map_or(0.0, |slots| share(tasks.all(), slots)))
    }
}

/// The primary query at one instant.
#[derive(Clone, Copy, Debug)]
pub struct Primary {
    pub capacity: Capacity,
    pub tasks: Tasks,
    /// The age of its oldest unfinished record, as a share of the SLO.
    pub lateness: f64,
    /// A spout has long been held back, or a job is overdue.
    pub backlogged: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Admission {
    observed_at: f64,
    load: f64,
    is_full: bool,
    /// When the primary was last in trouble, and the calm that must follow.
    trouble: Option<(f64, f64)>,
    admitted_since: Option<f64>,
}

impl Admission {
    /// The most tasks that all optional queries together may have at `now`, in seconds from the start.
    pub fn allowance(&mut self, now: f64, primary: &Primary) -> u32 {
        let elapsed = (now - std::mem::replace(&mut self.observed_at, now)).max(0.0);
        self.load +=
            (primary.capacity.load(primary.tasks) - self.load) * (1.0 - (-elapsed / LOAD_SECONDS).exp());
        self.is_full = self.load > if self.is_full { RETURN_BELOW } else { LEAVE_ABOVE };
        if primary.backlogged || primary.lateness > LATEST_SHARE {
            let calm = match (self.trouble, self.admitted_since) {
                (Some((_, calm)), None) => calm,
                (Some((_, calm)), Some(since)) if now - since < RELAPSE_SECONDS => {
                    CALM_SECONDS.1.min(2.0 * calm)
                }
                _ => CALM_SECONDS.0,
            };
            self.trouble = Some((now, calm));
        }
        if self.is_full || self.trouble.is_some_and(|(at, calm)| now < at + calm) {
            self.admitted_since = None;
            return 0;
        }
        let doublings = (now - *self.admitted_since.get_or_insert(now)) / DOUBLING_SECONDS;
        2u32.saturating_pow(doublings as u32)
    }
}

/// What one optional query has, and whether it has more to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub tasks: Tasks,
    /// It has blocks for which it got no slot.
    pub wants_more: bool,
}

/// How many more tasks a query may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// Those that compute.
    pub threads: u32,
    /// Those of either kind.
    pub slots: u32,
}

impl Room {
    pub const UNLIMITED: Self = Self { threads: u32::MAX, slots: u32::MAX };

    /// For the query with this `priority` among `queries`, of which 0 is the highest.
    pub fn of(
        priority: usize,
        queries: &[Demand],
        primary: Tasks,
        capacity: Capacity,
        allowance: u32,
    ) -> Self {
        if queries[..priority].iter().any(|higher| higher.wants_more) {
            return Self { threads: 0, slots: 0 };
        }
        let sum = |count: fn(Tasks) -> u32| queries.iter().map(|query| count(query.tasks)).sum::<u32>();
        let free = capacity.slots.map_or(u32::MAX, |slots| slots.saturating_sub(primary.all()));
        Self {
            threads: capacity.threads.saturating_sub(primary.computing + sum(|tasks| tasks.computing)),
            slots: free.min(allowance).saturating_sub(sum(Tasks::all)),
        }
    }

    pub fn allows(self, waits: bool) -> bool {
        self.slots > 0 && (waits || self.threads > 0)
    }

    pub fn take(&mut self, waits: bool) {
        self.slots -= 1;
        self.threads -= u32::from(!waits);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOTS: Capacity = Capacity { threads: 2, slots: Some(20) };
    const STEP: f64 = 1.0 / 64.0;

    fn waiting(waiting: u32) -> Tasks {
        Tasks { computing: 0, waiting }
    }

    fn taking(slots: u32) -> Primary {
        Primary { capacity: SLOTS, tasks: waiting(slots), lateness: 0.5, backlogged: false }
    }

    /// The moments at which the queries were let in or shut out, starting with the first time in.
    fn switches(seconds: f64, primary: impl Fn(f64, bool) -> Primary) -> Vec<f64> {
        let (mut admission, mut admitted, mut switches) = (Admission::default(), false, Vec::new());
        for now in (0..(seconds / STEP) as u32).map(|step| f64::from(step) * STEP) {
            if (admission.allowance(now, &primary(now, admitted)) > 0) != admitted {
                admitted = !admitted;
                switches.push(now);
            }
        }
        switches
    }

    #[test]
    fn jobs_that_take_every_slot_for_half_of_each_period_leave_them_in() {
        assert_eq!(switches(60.0, |now, _| taking(if now.fract() < 0.5 { 20 } else { 0 })), [0.0]);
    }

    #[test]
    fn a_load_between_the_two_thresholds_changes_nothing() {
        let slots = |now: f64| [17, 20, 17, 10, 17][(now / 20.0) as usize];
        let [_, left, returned] = switches(100.0, |now, _| taking(slots(now)))[..] else {
            panic!("it flapped")
        };
        // The mean goes from 0.85 towards 1 and passes 0.9, and later from 0.85 towards 0.5 and passes 0.8.
        assert!((left - 20.0 - (0.15f64 / 0.1).ln()).abs() <= STEP, "{left}");
        assert!((returned - 60.0 - (0.35f64 / 0.3).ln()).abs() <= STEP, "{returned}");
    }

    #[test]
    fn trouble_shuts_them_out_at_once() {
        for trouble in [Primary { lateness: 0.95, ..taking(1) }, Primary { backlogged: true, ..taking(1) }] {
            let primary = |now, _| if (5.0..=6.0).contains(&now) { trouble } else { taking(1) };
            assert_eq!(switches(10.0, primary), [0.0, 5.0, 6.25]);
        }
    }

    #[test]
    fn trouble_that_follows_each_return_makes_returns_rarer() {
        let switches = switches(13.0, |_, admitted| Primary { backlogged: admitted, ..taking(1) });
        let absences: Vec<f64> = switches[1..].chunks_exact(2).map(|pair| pair[1] - pair[0]).collect();
        assert_eq!(absences, [0.25, 0.5, 1.0, 2.0, 4.0, 4.0]);
    }

    #[test]
    fn they_return_one_task_first() {
        let mut admission = Admission::default();
        let allowances = [0.0, 0.06, 0.11, 0.21, 1e9].map(|now| admission.allowance(now, &taking(1)));
        assert_eq!(allowances, [1, 2, 4, 16, u32::MAX]);
    }

    #[test]
    fn a_task_needs_a_slot_that_nobody_has_and_no_earlier_query_wants() {
        let demand = |tasks, wants_more| Demand { tasks: waiting(tasks), wants_more };
        let queries = [demand(3, false), demand(2, true), demand(1, false)];
        let primary = Tasks { computing: 1, waiting: 9 };
        let slots = [0, 1, 2].map(|priority| Room::of(priority, &queries, primary, SLOTS, 100).slots);
        assert_eq!(slots, [4, 4, 0]);
        assert_eq!(Room::of(0, &queries, primary, SLOTS, 7), Room { threads: 1, slots: 1 });
        assert!(!Room::of(0, &queries, waiting(20), SLOTS, 100).allows(true));
    }

    #[test]
    fn without_a_period_only_computing_takes_capacity() {
        let (threads, busy) = (Capacity { slots: None, ..SLOTS }, Tasks { computing: 2, waiting: 50 });
        let room = Room::of(0, &[Demand::default()], busy, threads, 100);
        assert_eq!([room.allows(true), room.allows(false)], [true, false]);
    }
}
