//! Several topologies in one process. Its cores and memory go to them by need, and each is charged its own use.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use orientstream_spec::{Configuration, Description, Machine, Redeploy, Sample, Tunable};

/// What each topology is taken to hold besides its state and queues, when the rest of memory is divided.
const OWN_BYTES: f64 = (8 << 20) as f64;
const OWN_CORES: f64 = 1e-3;

#[derive(Clone)]
pub struct Commons {
    machine: Machine,
    /// `None` where a topology has left.
    accounts: Arc<Mutex<Vec<Option<Account>>>>,
}

#[derive(Clone, Copy, Default)]
struct Account {
    /// What its executors have measured of themselves.
    cores: f64,
    bytes: f64,
    needed_cores: u64,
    needed_bytes: u64,
}

impl Account {
    /// Every topology has a thread, so one that needs no more takes only what it uses of a core.
    fn millicores(self) -> u64 {
        if self.needed_cores > 1 { 1000 * self.needed_cores } else { (1e3 * self.cores.min(1.0)) as u64 }
    }
}

/// A topology in the commons, until it is dropped.
pub struct Tenant<T> {
    topology: T,
    commons: Commons,
    number: usize,
}

impl Commons {
    pub fn new(machine: Machine) -> Self {
        Self { machine, accounts: Arc::default() }
    }

    pub fn join<T: Tunable>(&self, topology: T) -> Tenant<T> {
        let mut accounts = self.accounts();
        let number = accounts.iter().position(Option::is_none).unwrap_or(accounts.len());
        let length = accounts.len().max(number + 1);
        accounts.resize(length, None);
        accounts[number] = Some(Account::default());
        Tenant { topology, commons: self.clone(), number }
    }

    fn accounts(&self) -> MutexGuard<'_, Vec<Option<Account>>> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Tunable> Tunable for Tenant<T> {
    fn describe(&self) -> Description {
        self.topology.describe()
    }

    /// The process's CPU and memory are divided in proportion to what each topology accounts for.
    fn sample(&mut self) -> Option<Sample> {
        let mut sample = self.topology.sample()?;
        let (totals, mut accounts) = (sample.totals(), self.commons.accounts());
        let own = accounts[self.number].get_or_insert_default();
        let seconds: f64 = totals.iter().map(|total| total.cpu_seconds).sum();
        let cores = seconds / sample.period_seconds + sample.optional.iter().map(|it| it.cores).sum::<f64>();
        own.cores = if cores.is_finite() { OWN_CORES + cores } else { own.cores };
        let state =
            totals.iter().map(|it| it.state_bytes).chain(sample.optional.iter().map(|it| it.state_bytes));
        own.bytes =
            OWN_BYTES + state.chain(sample.operators.iter().map(|it| it.queued_bytes)).sum::<u64>() as f64;
        let (own, all) = (*own, accounts.iter().flatten());
        // The others' samples end at other moments, so what they leave unexplained may be less than nothing.
        let charge = |whole: f64, part: fn(&Account) -> f64| {
            part(&own) * (whole / all.clone().map(part).sum::<f64>()).max(1.0)
        };
        sample.cores = charge(sample.cores, |it| it.cores);
        sample.memory_bytes = charge(sample.memory_bytes as f64, |it| it.bytes) as u64;
        Some(sample)
    }

    fn apply(&mut self, configuration: &Configuration, reason: &str) -> Result<Redeploy, String> {
        self.topology.apply(configuration, reason)
    }

    fn claim(&mut self, need: Machine) -> Option<Machine> {
        let (mut accounts, machine) = (self.commons.accounts(), self.commons.machine);
        let own = accounts[self.number].get_or_insert_default();
        (own.needed_cores, own.needed_bytes) = (u64::from(need.cores), need.memory_bytes);
        let others =
            accounts.iter().enumerate().filter(|(at, _)| *at != self.number).filter_map(|(_, it)| *it);
        let millicores =
            left_by(others.clone().map(Account::millicores).collect(), 1000 * u64::from(machine.cores));
        Some(Machine {
            cores: (millicores as f64 / 1e3).round() as u32,
            memory_bytes: left_by(others.map(|it| it.needed_bytes).collect(), machine.memory_bytes),
        })
    }
}

impl<T> Drop for Tenant<T> {
    fn drop(&mut self) {
        self.commons.accounts()[self.number] = None;
    }
}

/// What others leave of `whole`, if each gets its need but none more than an even share of what smaller needs leave.
fn left_by(mut needs: Vec<u64>, whole: u64) -> u64 {
    needs.sort_unstable();
    let claimants = (2..=needs.len() as u64 + 1).rev();
    needs.iter().zip(claimants).fold(whole, |left, (need, claimants)| left - (left / claimants).min(*need))
}

#[cfg(test)]
mod tests {
    use super::left_by;

    #[test]
    fn small_needs_are_met_and_large_ones_share_the_rest() {
        let left = [vec![], vec![1, 2], vec![2, 100], vec![100, 100]].map(|needs| left_by(needs, 12));
        assert_eq!(left, [12, 9, 5, 4]);
    }
}
