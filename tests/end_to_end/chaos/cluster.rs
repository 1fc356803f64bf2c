//! The broker that the jobs share. One job's outage meets the others in whatever fault they are in.

use std::sync::{PoisonError, RwLock};

use xtask::kafka::{Broker, Distribution};

pub struct Cluster {
    pub address: String,
    broker: RwLock<Broker>,
    distribution: Distribution,
}

impl Cluster {
    pub fn start() -> Self {
        let distribution = Distribution::fetch().unwrap();
        let broker = Broker::start_temporary(&distribution).unwrap();
        Self { address: broker.address(), broker: RwLock::new(broker), distribution }
    }

    pub fn while_up<T>(&self, work: impl FnOnce() -> T) -> T {
        let _up = self.broker.read().unwrap_or_else(PoisonError::into_inner);
        work()
    }

    /// `outage` is given the means to kill the broker, which is started again when it returns.
    pub fn restart_after(&self, outage: impl FnOnce(&mut dyn FnMut())) {
        let mut broker = self.broker.write().unwrap_or_else(PoisonError::into_inner);
        // The other jobs need the broker back even if this one has failed.
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| outage(&mut || broker.kill())));
        broker.restart(&self.distribution).unwrap();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}
